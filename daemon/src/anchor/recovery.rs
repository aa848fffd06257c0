//! Goes on from a log that is damaged or behind an anchor, without destroying it.

use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use approvald_core::Home;
use approvald_log::{Demands, Error, Log, Reader, Roster, Source};
use approvald_schema::Time;
use approvald_schema::approver::Approver;
use approvald_schema::record::Body;

use super::local;

pub struct Diagnosis {
    pub why: String,
    /// As far as the log is sound.
    pub roster: Roster,
}

/// What keeps a daemon from using its log, if anything does.
pub fn diagnose(home: &Home) -> anyhow::Result<Option<Diagnosis>> {
    let demands = Demands { checkpoints: local::read(home).into_iter().collect(), ..Demands::default() };
    let mut roster = Roster::default();
    let checked = Reader::open(&home.database()).and_then(|log| {
        let verdict = Source::Database(&log).verify(&demands, |checked| {
            if matches!(checked.stored.record.body, Body::FirstApprover(_) | Body::Decision(_)) {
                roster.clone_from(checked.roster);
            }
        });
        verdict.and_then(|_| demands.checkpoints.iter().try_for_each(|known| log.extends(known)))?;
        log.checkpoint(&home.keys())
    });
    match checked {
        Ok(_) => Ok(None),
        Err(Error::NoLog(_)) if !demands.checkpoints.is_empty() => {
            Ok(Some(Diagnosis { why: "it is missing".into(), roster }))
        }
        Err(error) if error.is_unsound() => Ok(Some(Diagnosis { why: error.to_string(), roster })),
        Err(error) => Err(error.into()),
    }
}

pub struct Recovered {
    /// The folder with the log as it was found.
    pub evidence: PathBuf,
    /// Rebuilding the indexes was not enough.
    pub began_anew: bool,
}

/// No daemon may be running. `approver` becomes the first approver if a new log has to begin.
pub fn recover(home: &Home, why: &str, approver: Approver) -> anyhow::Result<Recovered> {
    let database = home.database();
    let files = ["", "-wal", "-shm"].map(|suffix| database.with_extension(format!("db{suffix}")));
    let files = [files.as_slice(), &[local::path(home)]].concat();
    let evidence = home.dir().join(format!("set-aside-{}", Time::now().0));
    let keep = || {
        fs::create_dir(&evidence)?;
        for file in files.iter().filter(|file| file.exists()) {
            let copy = evidence.join(file.file_name().unwrap_or_default());
            fs::copy(file, &copy)?;
            fs::File::open(copy)?.sync_all()?;
        }
        fs::File::open(&evidence)?.sync_all()
    };
    keep().with_context(|| format!("cannot copy the log to {}, so it was left as it is", evidence.display()))?;

    if Log::reindex(&database).is_ok() && diagnose(home)?.is_none() {
        return Ok(Recovered { evidence, began_anew: false });
    }
    let earlier = local::read(home).map_or_else(|| "the earlier log".to_owned(), |known| format!("log {}", known.log));
    for file in files.iter().filter(|file| file.exists()) {
        fs::remove_file(file).with_context(|| format!("cannot remove {}", file.display()))?;
    }
    let mut log = Log::open_after(&database, &home.keys(), Some(format!("{earlier} was set aside: {why}")))?;
    log.append(Body::FirstApprover(approver), Vec::new())?;
    log.commit()?;
    Ok(Recovered { evidence, began_anew: true })
}

//! The daemon, its service, its approvers and its log.

use std::path::PathBuf;
use std::time::Duration;

use approvald_core::client;
use approvald_core::settings::Service;
use approvald_log::{Demands, Reader, Source, ssh};
use approvald_schema::Time;
use approvald_schema::approver::{Approver, ApproverKey};
use approvald_schema::config::Span;
use approvald_schema::wire::Query;
use ssh_key::PrivateKey;

use super::{Patient, Report, SETUP, State, files};
use crate::setup::hook::VERSION;
use crate::setup::{keys, service};

/// A clock that is being corrected steps back by less than this.
const DRIFT: Duration = Duration::from_secs(60);

pub fn check(report: &mut Report, patient: &Patient) {
    daemon(report, patient);
    service(report, patient);
    match patient.status.as_ref().ok().and_then(|_| client::ask::<Vec<Approver>>(patient.home, &Query::Approvers).ok())
    {
        Some(enrolled) if enrolled.is_empty() && crate::team::Account::file(patient.home).exists() => {
            for check in ["approvers", "notifiers"] {
                report.ok_unless(check, "those of its team, which it joined with a token".to_owned(), |_| {});
            }
        }
        Some(enrolled) => {
            approvers(report, patient, &enrolled);
            notifiers(report, patient, &enrolled);
        }
        None => {
            for check in ["approvers", "notifiers"] {
                report.note(State::Unchecked, check, "only the daemon knows, and it does not answer", SETUP);
            }
        }
    }
    log(report, patient);
}

fn daemon(report: &mut Report, patient: &Patient) {
    let status = match &patient.status {
        Ok(status) => status,
        Err(client::Error::Down { socket, .. }) => {
            let detail = format!("not running at {}, so every call that needs you is denied", socket.display());
            return report.fail("daemon", detail, SETUP);
        }
        Err(client::Error::Silent) => return report.fail("daemon", "it is running, but does not answer", SETUP),
        Err(error) => return report.fail("daemon", error.to_string(), SETUP),
    };
    report.ok_unless("daemon", format!("version {VERSION} answers, as process {}", status.pid), |report| {
        if status.version != VERSION {
            report.fail("daemon", format!("it is version {}, and this program is {VERSION}", status.version), SETUP);
        } else if !service::is_current(patient.home, status) {
            report.note(State::Warn, "daemon", "approvald has been installed anew since it started", SETUP);
        }
        if !service::knows_displaced(patient.home, patient.user_home) {
            report.fail("daemon", "a host's settings have moved since it started, and are not protected there", SETUP);
        }
        if status.frozen {
            report.note(State::Warn, "daemon", "every agent is frozen", "run `approvald thaw`");
        }
        for problem in &status.problems {
            let (detail, fix) = problem.rsplit_once("; ").unwrap_or((problem, "see `approvald status`"));
            report.fail("daemon", detail, fix);
        }
    });
}

fn service(report: &mut Report, patient: &Patient) {
    let service = patient.installed.as_ref().map_or(&Service::Detached, |installed| &installed.service);
    let Ok(Some(definition)) = service::definition(service, patient.home) else {
        let fix = "run `approvald setup` after each reboot, or once with `--service systemd` or `launchd`";
        return report.note(State::Warn, "service", "nothing starts the daemon after a reboot or a crash", fix);
    };
    let path = definition.path.display();
    report.ok_unless("service", format!("{path} is running, and starts by itself"), |report| {
        if definition.before != definition.after {
            report.fail("service", format!("{path} is missing, or is not this release's"), SETUP);
        } else if !service::is_active(service) {
            report.fail("service", format!("{path} is stopped or disabled"), SETUP);
        } else if matches!(service, Service::Systemd { .. }) && service::lingers() != Some(true) {
            report.note(State::Warn, "service", "the daemon stops when you log out", "run `loginctl enable-linger`");
        }
    });
}

fn approvers(report: &mut Report, patient: &Patient, enrolled: &[Approver]) {
    let names: Vec<&str> = enrolled.iter().map(|approver| approver.name.as_str()).collect();
    let folders = [patient.home.keys(), patient.user_home.join(".ssh")];
    let candidates = folders.iter().flat_map(|dir| dir.read_dir()).flatten().flatten().map(|entry| entry.path());
    let approves = |path: PathBuf| {
        let key = PrivateKey::from_openssh(approvald_core::settings::read(&path).ok()??).ok()?;
        let id = ssh::approver_key(key.public_key()).ok()?;
        enrolled.iter().any(|approver| approver.key == id).then_some((path, key.is_encrypted()))
    };
    report.ok_unless("approvers", names.join(", "), |report| {
        match enrolled.iter().filter(|approver| !matches!(approver.key, ApproverKey::Telegram { .. })).count() {
            0 => report.fail("approvers", "nobody is enrolled, so nothing can be approved", SETUP),
            1 => {
                let fix = "run `approvald setup --recovery-key KEY.pub`";
                report.note(State::Warn, "approvers", "if the only key is lost, nobody can approve or enrol", fix);
            }
            _ => {}
        }
        for (path, locked) in candidates.filter_map(approves) {
            let shown = path.display();
            if !locked {
                let detail = format!("{shown} has no passphrase, so a program that reads it can approve");
                report.note(
                    State::Warn,
                    "approvers",
                    detail,
                    format!("run `ssh-keygen -p -f {}`", files::quoted(&path)),
                );
            } else if path == keys::recovery_path(patient.home) {
                report.note(State::Warn, "approvers", format!("{shown} is still on this machine"), "move it elsewhere");
            }
        }
    });
}

/// Sends nothing, so no route is ever called sound.
fn notifiers(report: &mut Report, patient: &Patient, enrolled: &[Approver]) {
    let Ok(config) = &patient.config else {
        return report.note(State::Unchecked, "notifiers", "config.toml cannot be read", "correct it");
    };
    let has = |kind: fn(&ApproverKey) -> bool| enrolled.iter().any(|approver| kind(&approver.key));
    let routes = [
        (config.notify.desktop, "desktop"),
        (config.notify.ntfy.is_some(), "ntfy"),
        (has(|key| matches!(key, ApproverKey::Telegram { .. })), "Telegram"),
        (has(|key| matches!(key, ApproverKey::Passkey { .. })), "push to paired browsers"),
    ];
    let routes: Vec<&str> = routes.into_iter().filter_map(|(on, name)| on.then_some(name)).collect();
    if routes.is_empty() {
        let detail = "none, so you see a request only while `approvald review` or the inbox is open";
        report.note(State::Warn, "notifiers", detail, "see `approvald notify --help`");
    } else {
        let detail = format!("set up, and not tried here: {}", routes.join(", "));
        report.note(State::Unchecked, "notifiers", detail, "run `approvald notify test`");
    }
}

fn log(report: &mut Report, patient: &Patient) {
    let mut latest = Time::default();
    let verdict = Reader::open(&patient.home.database()).and_then(|reader| {
        Source::Database(&reader).verify(&Demands::default(), |checked| latest = latest.max(checked.stored.record.time))
    });
    match &verdict {
        Ok(verdict) => report.ok("log", format!("all {} records verify", verdict.checked)),
        Err(error) if error.is_unsound() => {
            report.fail("log", error.to_string(), "keep a copy of the home, and run `approvald log verify`");
        }
        Err(error) => report.note(State::Unchecked, "log", error.to_string(), "run `approvald log verify`"),
    }
    let (state, detail) = judge_clock(Time::now(), verdict.is_ok().then_some(latest));
    match state {
        State::Ok => report.ok("clock", detail),
        _ => report.note(state, "clock", detail, "make sure that the system's time is right: grants expire by it"),
    }
}

fn judge_clock(now: Time, latest_record: Option<Time>) -> (State, String) {
    match latest_record {
        None => (State::Unchecked, format!("it reads {now}, and there is no sound log to compare that with")),
        Some(latest) if latest.since(now) > DRIFT => {
            let behind = String::from(Span(Duration::from_secs(latest.since(now).as_secs())));
            (State::Fail, format!("it reads {now}, which is {behind} before a record in the log"))
        }
        Some(_) => (State::Ok, format!("it reads {now}, and no record in the log is later")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_behind_the_log_fails() {
        let state = |now, latest: Option<u64>| judge_clock(Time(now), latest.map(Time)).0;
        assert_eq!([state(900_000, Some(5)), state(900_000, Some(930_000))], [State::Ok; 2]);
        assert_eq!([state(900_000, Some(990_000)), state(900_000, None)], [State::Fail, State::Unchecked]);
    }
}

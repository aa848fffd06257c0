//! The database.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use approvald_log::{Demands, Error, Log, Reader, Source, Verification, ssh, summary};
use approvald_schema::Time;
use approvald_schema::record::Body;
use approvald_schema::request::Topic;
use rusqlite::Connection;

use crate::story::Story;

impl Story {
    fn sql(&mut self, sql: &str) -> rusqlite::Result<()> {
        self.log.commit().unwrap();
        Connection::open(self.path("approvald.db")).unwrap().execute_batch(sql)
    }

    fn reopen(&mut self) {
        self.log.commit().unwrap();
        self.log = Log::open(&self.path("approvald.db"), &self.path("keys")).unwrap();
    }

    fn verify(&self) -> Result<Verification, Error> {
        Source::Database(&self.log).verify(&Demands::default(), |_| {})
    }

    fn live(&self) -> Vec<u64> {
        self.log.live().unwrap().iter().map(|stored| stored.record.seq).collect()
    }
}

#[test]
fn sql_can_only_append() {
    let mut story = Story::told();
    for sql in [
        "UPDATE records SET record = ''",
        "DELETE FROM records WHERE seq = 3",
        "REPLACE INTO records VALUES (3, '', x'')",
        "INSERT INTO records VALUES (999, '', x'')",
    ] {
        assert!(story.sql(sql).unwrap_err().to_string().contains("append-only"), "{sql}");
    }
    assert!(story.sql("UPDATE contents SET text = ''").is_err());
    for file in [story.path("approvald.db"), story.path("approvald.db-wal"), story.path("keys")] {
        assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn damage_behind_the_triggers_is_named() {
    for (sql, saying) in [
        ("UPDATE records SET record = replace(record, 'shop', 'shed') WHERE seq = 6", "record 6 is not what"),
        ("UPDATE records SET signature = x'00' WHERE seq = 5", "record 5 is not what"),
        ("DELETE FROM records WHERE seq = 7", "record 7 is missing"),
        ("UPDATE contents SET text = '{}' WHERE seq = 4", "record 4 has content"),
        ("UPDATE contents SET secret = 0", "record 4 has content"),
    ] {
        let mut story = Story::told();
        story
            .sql("DROP TRIGGER records_never_change; DROP TRIGGER records_never_go; DROP TRIGGER contents_never_change")
            .unwrap();
        story.sql(sql).unwrap();
        let error = story.verify().unwrap_err();
        assert!(error.is_unsound() && error.to_string().starts_with(saying), "{sql}: {error}");
    }
}

#[test]
fn indexes_are_rebuilt_from_the_records() {
    let mut story = Story::told();
    let (head, request) = (story.log.head().unwrap(), story.log.get(4).unwrap().hash);
    story.sql("UPDATE tree SET hashes = randomblob(length(hashes)); DELETE FROM marks").unwrap();
    assert!(story.verify().unwrap_err().to_string().contains("the records are sound, but the index"));
    Log::reindex(&story.path("approvald.db")).unwrap();
    story.reopen();
    assert_eq!(story.verify().unwrap().head, head);
    assert_eq!(story.log.find(request).unwrap().unwrap().record.seq, 4);
    assert_eq!(story.log.answers(request).unwrap().iter().map(|stored| stored.record.seq).collect::<Vec<_>>(), [5, 6]);
}

#[test]
fn others_see_only_what_is_committed_and_a_rollback_undoes_a_rotation() {
    let mut story = Story::new();
    story.reopen();
    let reader = Reader::open(&story.path("approvald.db")).unwrap();
    story.rotate();
    assert_eq!((story.log.size().unwrap(), reader.size().unwrap()), (3, 2));
    story.log.rollback().unwrap();
    story.add(Body::Passes { count: 1 });
    story.reopen();
    assert_eq!(story.verify().unwrap().head, reader.head().unwrap());
    let page =
        |seqs| reader.records(seqs).unwrap().rev().take(2).map(|stored| stored.unwrap().record.seq).collect::<Vec<_>>();
    assert_eq!((page(0..u64::MAX), page(0..1)), (vec![2, 1], vec![0]));
}

#[test]
fn a_rotation_deletes_the_old_key_and_old_records_still_verify() {
    let mut story = Story::told();
    story.reopen();
    let keys: Vec<_> = fs::read_dir(story.path("keys")).unwrap().collect();
    assert_eq!(keys.len(), 1);
    story.add(Body::Passes { count: 1 });
    assert_eq!(story.verify().unwrap().checked as usize, story.live().len());
    story.log.commit().unwrap();
    fs::remove_file(keys[0].as_ref().unwrap().path()).unwrap();
    let error = Log::open(&story.path("approvald.db"), &story.path("keys")).err().unwrap();
    assert!(error.to_string().ends_with(".key is missing"), "{error}");
}

#[test]
fn a_statement_is_taken_once_and_only_for_this_history() {
    let (mut story, other) = (Story::new(), Story::new());
    story.log.commit().unwrap();
    story.add(Body::Passes { count: 1 });
    let forked = story.draft(Vec::new());
    story.log.rollback().unwrap();
    let mut offer = |statement: &str| {
        let signed = ssh::sign(&story.owner, statement.into()).unwrap();
        story.log.append(Body::Decision(signed), Vec::new()).map(drop).map_err(|error| error.to_string())
    };
    assert!(offer(&other.draft(Vec::new())).unwrap_err().contains("another log"));
    assert!(offer(&forked).unwrap_err().contains("does not have"));
    let fresh = story.draft(Vec::new());
    let mut offer = |statement: &str| {
        story.log.append(Body::Decision(ssh::sign(&story.owner, statement.into()).unwrap()), Vec::new())
    };
    offer(&fresh).unwrap();
    assert!(offer(&fresh).unwrap_err().to_string().contains("used already"));
    assert!(offer(&forked).unwrap_err().to_string().contains("another history"));
}

#[test]
fn the_live_list_is_believed_only_while_it_is_intact() {
    let mut story = Story::new();
    (0..3).for_each(|count| drop(story.add(Body::Passes { count })));
    story.log.keep_live(&BTreeSet::from([1, 3])).unwrap();
    story.rotate();
    story.reopen();
    assert_eq!(story.live(), [1, 3, 5]);
    story.sql("UPDATE live SET seqs = '[1]'").unwrap();
    assert_eq!(story.live(), [0, 1, 2, 3, 4, 5]);
}

#[test]
fn erasing_spares_what_is_open_and_leaves_no_trace_on_disk() {
    let mut story = Story::new();
    story.ask(Topic::Command, &[]);
    story.ask(Topic::Edit, &["still open"]);
    story.log.keep_live(&BTreeSet::from([3])).unwrap();
    story.add(Body::Erase { before: Time(1) });
    story.log.commit().unwrap();
    let on_disk = |story: &Story| {
        let bytes = [fs::read(story.path("approvald.db")).unwrap(), fs::read(story.path("approvald.db-wal")).unwrap()];
        String::from_utf8_lossy(&bytes.concat()).contains("git push --force")
    };
    assert!(on_disk(&story));
    story.add(Body::Erase { before: Time(u64::MAX) });
    story.log.commit().unwrap();
    assert!(!on_disk(&story));
    assert_eq!([2, 3].map(|seq| story.log.entry(seq).unwrap().content.len()), [0, 2]);
    assert_eq!(story.verify().unwrap().checked, 6);
    let line = summary(&story.log, &story.log.get(2).unwrap().record.body).unwrap();
    assert_eq!(line, "Claude Code asked: a call whose text was erased");
}

#[test]
fn a_database_from_a_later_version_is_left_alone() {
    let mut story = Story::new();
    story.sql("PRAGMA user_version = 99").unwrap();
    let error = Log::open(&story.path("approvald.db"), &story.path("keys")).err().unwrap();
    assert!(!error.is_unsound() && error.to_string().contains("later approvald"), "{error}");
}

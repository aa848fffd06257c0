-- The log itself. `record` holds the exact bytes that are hashed.
CREATE TABLE records (
    seq       INTEGER PRIMARY KEY,
    record    TEXT NOT NULL,
    signature BLOB NOT NULL
) STRICT;

-- INSERT OR REPLACE deletes without firing a delete trigger, so inserts are guarded too.
CREATE TRIGGER records_in_order BEFORE INSERT ON records
WHEN NEW.seq IS NOT (SELECT coalesce(max(seq) + 1, 0) FROM records)
BEGIN SELECT raise(ABORT, 'the log is append-only'); END;

CREATE TRIGGER records_never_change BEFORE UPDATE ON records
BEGIN SELECT raise(ABORT, 'the log is append-only'); END;

CREATE TRIGGER records_never_go BEFORE DELETE ON records
BEGIN SELECT raise(ABORT, 'the log is append-only'); END;

-- What the records name by salted digest. A row may be erased, and never changed.
CREATE TABLE contents (
    seq    INTEGER NOT NULL,
    digest BLOB NOT NULL,
    time   INTEGER NOT NULL,
    secret INTEGER NOT NULL,
    salt   BLOB NOT NULL,
    text   TEXT NOT NULL
) STRICT;

CREATE INDEX contents_by_record ON contents (seq);
CREATE INDEX contents_by_digest ON contents (digest);
CREATE INDEX contents_by_age ON contents (time);

CREATE TRIGGER contents_never_change BEFORE UPDATE ON contents
BEGIN SELECT raise(ABORT, 'content can be erased but not changed'); END;

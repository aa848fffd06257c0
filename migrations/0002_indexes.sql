-- Everything here can be rebuilt from `records`.

-- The roots of the complete Merkle subtrees that end at a record, 32 bytes each, from its leaf upwards.
CREATE TABLE tree (
    seq    INTEGER PRIMARY KEY,
    hashes BLOB NOT NULL
) STRICT;

-- Records that are looked up by something other than their number: see `Mark` in the log's source.
CREATE TABLE marks (
    mark TEXT NOT NULL,
    id   BLOB NOT NULL,
    seq  INTEGER NOT NULL,
    PRIMARY KEY (mark, id, seq)
) STRICT, WITHOUT ROWID;

-- At most one row: which of the first `size` records still bear on the daemon's state, as a JSON list.
CREATE TABLE live (
    only      INTEGER PRIMARY KEY CHECK (only = 0),
    size      INTEGER NOT NULL,
    seqs      TEXT NOT NULL,
    signature BLOB NOT NULL
) STRICT;

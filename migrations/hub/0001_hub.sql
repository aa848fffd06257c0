-- The hub's tables, in PostgreSQL. Ids are digests in hex. What is signed is kept as the exact text.

CREATE TABLE witness (
    only_one boolean PRIMARY KEY DEFAULT true CHECK (only_one),
    seed     text NOT NULL
);

CREATE TABLE teams (
    id     text PRIMARY KEY,
    latest bigint NOT NULL
);

CREATE TABLE versions (
    team   text NOT NULL REFERENCES teams ON DELETE CASCADE,
    number bigint NOT NULL,
    signed text NOT NULL,
    PRIMARY KEY (team, number)
);

-- Next versions that too few admins have signed.
CREATE TABLE proposals (
    team   text NOT NULL REFERENCES teams ON DELETE CASCADE,
    digest text NOT NULL,
    signed text NOT NULL,
    made   timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (team, digest)
);

CREATE TABLE machines (
    team         text NOT NULL REFERENCES teams ON DELETE CASCADE,
    log          text NOT NULL,
    enrolment    text NOT NULL,
    has_left     boolean NOT NULL DEFAULT false,
    seen         timestamptz NOT NULL DEFAULT now(),
    -- How many records are stored, and what the next must extend.
    size         bigint NOT NULL DEFAULT 0,
    tail         text NOT NULL,
    checkpoint   text,
    repositories text[] NOT NULL DEFAULT '{}',
    PRIMARY KEY (team, log)
);

CREATE TABLE entries (
    team    text NOT NULL,
    log     text NOT NULL,
    seq     bigint NOT NULL,
    -- A line of an export, without its content, which is erased in time.
    entry   text NOT NULL,
    content text,
    stored  timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (team, log, seq),
    FOREIGN KEY (team, log) REFERENCES machines ON DELETE CASCADE
);
CREATE INDEX entries_with_content ON entries (stored) WHERE content IS NOT NULL;

CREATE TABLE requests (
    team        text NOT NULL,
    id          text COLLATE "C" NOT NULL,
    log         text NOT NULL,
    number      bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    report      text NOT NULL,
    is_open     boolean NOT NULL,
    is_finished boolean NOT NULL,
    changed     timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (team, id),
    FOREIGN KEY (team, log) REFERENCES machines ON DELETE CASCADE
);
CREATE INDEX open_requests ON requests (team, number) WHERE is_open;
CREATE INDEX requests_of_machines ON requests (team, log, is_finished);

CREATE TABLE votes (
    team      text NOT NULL,
    -- The digest of its statement.
    id        text NOT NULL,
    number    bigint GENERATED ALWAYS AS IDENTITY,
    log       text NOT NULL,
    request   text COLLATE "C" NOT NULL,
    person    text NOT NULL,
    is_yes    boolean NOT NULL,
    signature text NOT NULL,
    -- Null until the machine has collected it.
    result    text,
    PRIMARY KEY (team, id),
    FOREIGN KEY (team, request) REFERENCES requests ON DELETE CASCADE
);
CREATE INDEX uncollected_votes ON votes (team, log, number) WHERE result IS NULL;
CREATE INDEX votes_on_requests ON votes (team, request);

CREATE TABLE passkeys (
    id         text PRIMARY KEY,
    team       text NOT NULL REFERENCES teams ON DELETE CASCADE,
    credential bytea NOT NULL,
    -- The signed statement that enrols it.
    enrolment  text NOT NULL
);
CREATE INDEX passkeys_by_credential ON passkeys (credential);

-- Pairing links that are open.
CREATE TABLE invitations (
    id        text PRIMARY KEY,
    team      text NOT NULL REFERENCES teams ON DELETE CASCADE,
    applicant text,
    until     timestamptz NOT NULL
);

CREATE TABLE challenges (
    id    text PRIMARY KEY,
    until timestamptz NOT NULL
);

CREATE TABLE logins (
    -- The digest of the cookie's value.
    id      text PRIMARY KEY,
    passkey text NOT NULL REFERENCES passkeys ON DELETE CASCADE,
    until   timestamptz NOT NULL
);

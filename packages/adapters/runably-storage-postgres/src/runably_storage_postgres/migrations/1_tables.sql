-- Ids and keys are UTF-8 in `bytea`, since `text` cannot hold NUL. They are indexed by a hash,
-- since a B-tree cannot hold a long one. `seq` is the order of creation, and `body` is the JSON of
-- one of the port's codecs.

CREATE TABLE workspaces (
    seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id bytea NOT NULL,
    body bytea NOT NULL,
    EXCLUDE USING hash (id WITH =)
);

CREATE TABLE sessions (
    seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id bytea NOT NULL,
    workspace bigint REFERENCES workspaces ON DELETE CASCADE,
    pairs bytea[] NOT NULL,  -- A digest of each pair of its metadata.
    body bytea NOT NULL,
    EXCLUDE USING hash (id WITH =)
);
CREATE INDEX ON sessions (workspace, seq);
CREATE INDEX ON sessions USING gin (pairs);

-- This row is the lock on a conversation's journal, waits, queue and lease. No column that a run
-- changes is indexed, and pages are left with room, so its updates touch no index.
CREATE TABLE conversations (
    seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id bytea NOT NULL,
    session bigint NOT NULL REFERENCES sessions ON DELETE CASCADE,
    status text NOT NULL DEFAULT 'idle',
    length bigint NOT NULL DEFAULT 0,
    token bigint,
    expires_at double precision,
    watched boolean NOT NULL DEFAULT false,  -- Whether its next change is to be announced.
    body bytea NOT NULL,
    EXCLUDE USING hash (id WITH =)
) WITH (fillfactor = 70);
CREATE INDEX ON conversations (session, seq);
CREATE SEQUENCE tokens;

CREATE TABLE entries (
    conversation bigint REFERENCES conversations ON DELETE CASCADE,
    position bigint,
    body bytea NOT NULL,
    PRIMARY KEY (conversation, position)
);

CREATE TABLE waits (
    conversation bigint REFERENCES conversations ON DELETE CASCADE,
    position bigint,
    id bytea NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (conversation, position)
);

CREATE TABLE queue (
    seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    conversation bigint NOT NULL REFERENCES conversations ON DELETE CASCADE,
    id bytea NOT NULL,
    body bytea NOT NULL
);
CREATE UNIQUE INDEX ON queue (conversation, sha256(id));

CREATE TABLE attachments (
    conversation bigint REFERENCES conversations ON DELETE CASCADE,
    digest bytea,
    data bytea NOT NULL,
    PRIMARY KEY (conversation, digest)
);

CREATE TABLE records (
    address bytea PRIMARY KEY,  -- A digest of the namespace and the key.
    namespace bytea NOT NULL,
    key bytea NOT NULL,
    value bytea NOT NULL,
    version bigint NOT NULL
);
CREATE INDEX ON records (sha256(namespace), substr(key, 1, 256));
CREATE SEQUENCE versions;

-- The last write of each writer, which makes one write at a time and numbers them.
CREATE TABLE receipts (
    writer bigint PRIMARY KEY,
    serial bigint NOT NULL,
    outcome bigint NOT NULL,
    written_at timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 20);

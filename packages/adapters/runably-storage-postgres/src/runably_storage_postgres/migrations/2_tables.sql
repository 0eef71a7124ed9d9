DROP TRIGGER announce ON conversations;
DROP FUNCTION announce;

-- Of these, a run changes `updated_at` and `due_at` as it starts and ends, and no turn between.
ALTER TABLE conversations
    DROP watched,
    ADD parent bytea,
    ADD updated_at double precision NOT NULL DEFAULT 0,
    ADD due_at double precision,
    ADD owner bigint,
    ADD searched bigint NOT NULL DEFAULT 0;  -- How many of its entries are in `passages`.
CREATE INDEX ON conversations USING hash (parent) WHERE parent IS NOT NULL;
CREATE INDEX ON conversations (session, updated_at, seq) WHERE parent IS NULL;
CREATE INDEX ON conversations (due_at, seq) WHERE due_at IS NOT NULL AND parent IS NULL;

CREATE TABLE messages (
    conversation bigint REFERENCES conversations ON DELETE CASCADE,
    position bigint,
    id bytea NOT NULL,
    PRIMARY KEY (conversation, position)
);

-- It has no foreign key, whose lock on the session could deadlock an append with a deletion.
CREATE TABLE usage (
    session bigint NOT NULL,
    at double precision NOT NULL,
    input bigint NOT NULL,
    output bigint NOT NULL,
    cache_read bigint NOT NULL,
    cache_write bigint NOT NULL,
    reasoning bigint NOT NULL,
    cost double precision NOT NULL
);
CREATE INDEX ON usage (session, at);
CREATE FUNCTION drop_usage() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$ BEGIN
    DELETE FROM usage WHERE session = old.seq;
    RETURN NULL;
END $$;
CREATE TRIGGER drop_usage AFTER DELETE ON sessions FOR EACH ROW EXECUTE FUNCTION drop_usage();

CREATE TABLE passages (
    conversation bigint REFERENCES conversations ON DELETE CASCADE,
    position bigint,
    piece bigint,
    words tsvector NOT NULL,
    text bytea NOT NULL,
    PRIMARY KEY (conversation, position, piece)
);
CREATE INDEX ON passages USING gin (words);

CREATE TABLE contents (digest bytea PRIMARY KEY, data bytea NOT NULL);
INSERT INTO contents SELECT digest, data FROM attachments ON CONFLICT DO NOTHING;
ALTER TABLE attachments DROP data;
CLUSTER attachments USING attachments_pkey;  -- A dropped column's bytes stay until a rewrite.
CREATE INDEX ON attachments (digest);

-- The connection that vouches for each holder of leases. A crash or a failover empties this.
CREATE UNLOGGED TABLE owners (
    id bigint PRIMARY KEY,
    backend integer NOT NULL,
    server_started_at timestamptz NOT NULL,
    seen_at timestamptz NOT NULL
);

ALTER TABLE conversations ADD due_at double precision;
CREATE INDEX ON conversations (due_at, seq) WHERE due_at IS NOT NULL;

-- Format 1's functions stay where their arguments differ from these. A process of that release can
-- then still prepare its statements, and so hears from `is_new` that it has to upgrade.

CREATE OR REPLACE PROCEDURE watch(_id bytea, INOUT _length bigint)
LANGUAGE plpgsql AS $$ BEGIN PERFORM is_new(0, 0, 1); END $$;

-- Behind a pooler the client opens the transaction, and so has to commit it.
CREATE PROCEDURE settle(_writer bigint, _serial bigint, _commit boolean, INOUT _outcome bigint)
LANGUAGE plpgsql AS $$ BEGIN
    IF _outcome IS NULL THEN
        SELECT CASE WHEN serial = _serial THEN outcome ELSE 0 END INTO _outcome
        FROM receipts WHERE writer = _writer;
    ELSE
        INSERT INTO receipts VALUES (_writer, _serial, _outcome) ON CONFLICT (writer)
        DO UPDATE SET serial = _serial, outcome = _outcome, written_at = now();
    END IF;
    IF _commit THEN COMMIT; END IF;
END $$;

CREATE FUNCTION create_conversation(
    _id bytea, _session bytea, _parent bytea, _body bytea, _created_at double precision
) RETURNS bigint LANGUAGE plpgsql AS $$ DECLARE _seq bigint; BEGIN
    SELECT seq INTO _seq FROM sessions WHERE id = _session FOR KEY SHARE;
    IF NOT found THEN RETURN 0; END IF;
    PERFORM take_turn('conversations');
    INSERT INTO conversations (id, session, parent, body, updated_at)
    VALUES (_id, _seq, _parent, _body, _created_at) ON CONFLICT DO NOTHING;
    RETURN CASE WHEN found THEN 1 ELSE -1 END;
END $$;

CREATE FUNCTION update_conversation(_id bytea, _session bytea, _parent bytea, _body bytea)
RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN
    UPDATE conversations SET parent = _parent, body = _body
    WHERE id = _id AND _session = (SELECT id FROM sessions WHERE seq = session);
    RETURN found::integer;
END $$;

CREATE FUNCTION vouch(_owner bigint) RETURNS void
LANGUAGE plpgsql AS $$ BEGIN
    DELETE FROM owners WHERE id = _owner OR seen_at < now() - interval '1 day';
    INSERT INTO owners VALUES (_owner, pg_backend_pid(), pg_postmaster_start_time(), now());
END $$;

-- Only a connection that left this very server proves it. In any doubt a lease has to run out.
CREATE FUNCTION is_gone(_owner bigint) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$ BEGIN
    RETURN EXISTS (
        SELECT FROM owners WHERE id = _owner AND server_started_at = pg_postmaster_start_time()
        AND NOT EXISTS (SELECT FROM pg_stat_get_activity(backend))
    );
END $$;

-- An outcome of -2 says that the holder is gone, and that `_take_over` would get the lease.
CREATE FUNCTION acquire_lease(_id bytea, _ttl double precision, _take_over boolean, _owner bigint)
RETURNS bigint LANGUAGE plpgsql AS $$ DECLARE _row record; _token bigint; BEGIN
    SELECT seq, expires_at, owner INTO _row FROM conversations WHERE id = _id FOR NO KEY UPDATE;
    IF NOT found THEN RETURN 0; END IF;
    IF _row.expires_at > clock() THEN
        IF _row.owner = _owner OR NOT is_gone(_row.owner) THEN RETURN -1; END IF;
        IF NOT _take_over THEN RETURN -2; END IF;
    END IF;
    UPDATE conversations SET token = nextval('tokens'), expires_at = clock() + _ttl, owner = _owner
    WHERE seq = _row.seq RETURNING token INTO _token;
    RETURN _token;
END $$;

CREATE FUNCTION renew_lease(_id bytea, _token bigint, _ttl double precision, _owner bigint)
RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN
    UPDATE conversations SET expires_at = clock() + _ttl, owner = _owner
    WHERE id = _id AND token = _token;
    RETURN found::integer;
END $$;

-- The rows given have no conversation yet, and their positions count from the first of `_entries`.
CREATE FUNCTION append(
    _id bytea, _token bigint, _entries bytea[], _status text, _due_at double precision,
    _updated_at double precision, _waits waits[], _messages messages[], _usage usage[]
) RETURNS bigint LANGUAGE plpgsql AS $$ DECLARE _seq bigint; _start bigint; BEGIN
    UPDATE conversations SET
        length = length + cardinality(_entries),
        status = coalesce(_status, status),
        due_at = CASE WHEN _status IS NULL THEN due_at ELSE _due_at END,
        updated_at = greatest(updated_at, _updated_at)
    WHERE id = _id AND token = _token RETURNING seq, length - cardinality(_entries) INTO _seq, _start;
    IF NOT found THEN RETURN 0; END IF;
    INSERT INTO entries
    SELECT _seq, _start + n, body FROM unnest(_entries) WITH ORDINALITY AS given (body, n);
    IF cardinality(_messages) > 0 THEN
        INSERT INTO messages SELECT _seq, _start + position, id FROM unnest(_messages);
    END IF;
    IF cardinality(_usage) > 0 THEN
        INSERT INTO usage
        SELECT conversations.session, at, input, output, cache_read, cache_write, reasoning, cost
        FROM unnest(_usage), conversations WHERE seq = _seq;
    END IF;
    IF _waits IS NOT NULL THEN
        DELETE FROM waits WHERE conversation = _seq;
        INSERT INTO waits SELECT _seq, position, id, body FROM unnest(_waits);
    END IF;
    RETURN 1;
END $$;

-- Locks the conversations. Gives NULL if every lease holds, or else minus the index of a lost one.
CREATE FUNCTION first_lost(_ids bytea[], _tokens bigint[]) RETURNS bigint
LANGUAGE plpgsql AS $$ BEGIN
    PERFORM FROM conversations WHERE id = ANY (_ids) ORDER BY seq FOR NO KEY UPDATE;
    RETURN 1 - min(n) FROM unnest(_ids, _tokens) WITH ORDINALITY AS given (id, token, n)
    WHERE NOT EXISTS (SELECT FROM conversations WHERE id = given.id AND token = given.token);
END $$;

-- Indexes the entries after the first `_from`, up to `_to`, unless another search just did.
CREATE FUNCTION add_passages(
    _seq bigint, _from bigint, _to bigint, _positions bigint[], _words text[], _texts bytea[]
) RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN
    UPDATE conversations SET searched = _to WHERE seq = _seq AND searched = _from;
    IF NOT found THEN RETURN 0; END IF;
    INSERT INTO passages SELECT _seq, at, n, array_to_tsvector(string_to_array(words, ' ')), text
    FROM unnest(_positions, _words, _texts) WITH ORDINALITY AS given (at, words, text, n);
    RETURN 1;
END $$;

-- A content's row is the lock on who holds it.
CREATE OR REPLACE FUNCTION put_attachment(_id bytea, _digest bytea, _data bytea) RETURNS bigint
LANGUAGE plpgsql AS $$ DECLARE _seq bigint; BEGIN
    SELECT seq INTO _seq FROM conversations WHERE id = _id FOR KEY SHARE;
    IF NOT found THEN RETURN 0; END IF;
    LOOP
        PERFORM FROM contents WHERE digest = _digest FOR KEY SHARE;
        EXIT WHEN found;
        INSERT INTO contents VALUES (_digest, _data) ON CONFLICT DO NOTHING;
    END LOOP;
    INSERT INTO attachments VALUES (_seq, _digest) ON CONFLICT DO NOTHING;
    RETURN 1;
END $$;

CREATE FUNCTION drop_content() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$ BEGIN
    PERFORM FROM contents WHERE digest = OLD.digest FOR UPDATE;
    DELETE FROM contents WHERE digest = OLD.digest
    AND NOT EXISTS (SELECT FROM attachments WHERE digest = OLD.digest);
    RETURN NULL;
END $$;

CREATE TRIGGER drop_content AFTER DELETE ON attachments
FOR EACH ROW EXECUTE FUNCTION drop_content();

-- As in format 1, but with no notice.
CREATE OR REPLACE FUNCTION swap_record(
    _address bytea, _namespace bytea, _key bytea, _value bytea, _expected numeric
) RETURNS bigint LANGUAGE plpgsql AS $$ DECLARE _version bigint; BEGIN
    -- An absent record has no row to lock.
    PERFORM pg_advisory_xact_lock('records'::regclass::oid::integer, hashtext(_address::text));
    IF _expected <> coalesce((SELECT version FROM records WHERE address = _address), 0) THEN
        RETURN 0;
    END IF;
    _version := nextval('versions');
    IF _value IS NULL THEN
        DELETE FROM records WHERE address = _address;
    ELSE
        INSERT INTO records VALUES (_address, _namespace, _key, _value, _version)
        ON CONFLICT (address) DO UPDATE SET value = _value, version = _version;
    END IF;
    RETURN _version;
END $$;

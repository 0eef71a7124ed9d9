-- Each write is a function whose outcome is a number: 0 if what it needs is not there (the parent,
-- the lease, the expected version), negative for another refusal, and positive if it was done.
-- A client runs one as
--
--     CALL settle(writer, serial, CASE WHEN is_new(writer, serial, format) THEN the_write(...) END)
--
-- so that, however often it is sent, it happens once and has the same outcome.

CREATE FUNCTION is_new(_writer bigint, _serial bigint, _format integer) RETURNS boolean
LANGUAGE plpgsql AS $$ BEGIN
    IF (SELECT version FROM runably_format) > _format THEN
        RAISE 'a newer release has migrated the store, so upgrade Runably';
    END IF;
    PERFORM pg_advisory_xact_lock(_writer);  -- An earlier attempt may still be running.
    RETURN NOT EXISTS (SELECT FROM receipts WHERE writer = _writer AND serial >= _serial);
END $$;

-- It commits by itself, so no lock ever waits on a client, which may be frozen.
CREATE PROCEDURE settle(_writer bigint, _serial bigint, INOUT _outcome bigint)
LANGUAGE plpgsql AS $$ BEGIN
    IF _outcome IS NULL THEN
        SELECT outcome INTO _outcome FROM receipts WHERE writer = _writer;
    ELSE
        INSERT INTO receipts VALUES (_writer, _serial, _outcome) ON CONFLICT (writer)
        DO UPDATE SET serial = _serial, outcome = _outcome, written_at = now();
    END IF;
    COMMIT;
END $$;

CREATE FUNCTION clock() RETURNS double precision
LANGUAGE sql AS $$ SELECT date_part('epoch', clock_timestamp()) $$;

-- Creations in a table commit in the order of their `seq`, or a reader of pages could miss one.
CREATE FUNCTION take_turn(_table regclass) RETURNS void
LANGUAGE sql AS $$ SELECT pg_advisory_xact_lock(_table::oid::integer, 0) $$;

CREATE FUNCTION create_workspace(_id bytea, _body bytea) RETURNS bigint
LANGUAGE plpgsql AS $$ BEGIN
    PERFORM take_turn('workspaces');
    INSERT INTO workspaces (id, body) VALUES (_id, _body) ON CONFLICT DO NOTHING;
    RETURN CASE WHEN found THEN 1 ELSE -1 END;
END $$;

CREATE FUNCTION create_session(_id bytea, _workspace bytea, _pairs bytea[], _body bytea)
RETURNS bigint LANGUAGE plpgsql AS $$ DECLARE _parent bigint; BEGIN
    SELECT seq INTO _parent FROM workspaces WHERE id = _workspace FOR KEY SHARE;
    IF NOT found AND _workspace IS NOT NULL THEN RETURN 0; END IF;
    PERFORM take_turn('sessions');
    INSERT INTO sessions (id, workspace, pairs, body) VALUES (_id, _parent, _pairs, _body)
    ON CONFLICT DO NOTHING;
    RETURN CASE WHEN found THEN 1 ELSE -1 END;
END $$;

CREATE FUNCTION create_conversation(_id bytea, _session bytea, _body bytea) RETURNS bigint
LANGUAGE plpgsql AS $$ DECLARE _parent bigint; BEGIN
    SELECT seq INTO _parent FROM sessions WHERE id = _session FOR KEY SHARE;
    IF NOT found THEN RETURN 0; END IF;
    PERFORM take_turn('conversations');
    INSERT INTO conversations (id, session, body) VALUES (_id, _parent, _body)
    ON CONFLICT DO NOTHING;
    RETURN CASE WHEN found THEN 1 ELSE -1 END;
END $$;

CREATE FUNCTION update_workspace(_id bytea, _body bytea) RETURNS bigint
LANGUAGE plpgsql AS $$ BEGIN
    UPDATE workspaces SET body = _body WHERE id = _id;
    RETURN found::integer;
END $$;

CREATE FUNCTION update_session(_id bytea, _workspace bytea, _pairs bytea[], _body bytea)
RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN
    UPDATE sessions SET pairs = _pairs, body = _body WHERE id = _id
    AND _workspace IS NOT DISTINCT FROM (SELECT id FROM workspaces WHERE seq = workspace);
    RETURN found::integer;
END $$;

CREATE FUNCTION update_conversation(_id bytea, _session bytea, _body bytea) RETURNS bigint
LANGUAGE plpgsql AS $$ BEGIN
    UPDATE conversations SET body = _body
    WHERE id = _id AND _session = (SELECT id FROM sessions WHERE seq = session);
    RETURN found::integer;
END $$;

CREATE FUNCTION delete_from(_table text, _id bytea) RETURNS bigint
LANGUAGE plpgsql AS $$ BEGIN
    EXECUTE format('DELETE FROM %I WHERE id = $1', _table) USING _id;
    RETURN 1;
END $$;

CREATE FUNCTION acquire_lease(_id bytea, _ttl double precision) RETURNS bigint
LANGUAGE plpgsql AS $$ DECLARE _seq bigint; _token bigint; BEGIN
    SELECT seq INTO _seq FROM conversations WHERE id = _id FOR NO KEY UPDATE;
    IF NOT found THEN RETURN 0; END IF;
    UPDATE conversations SET token = nextval('tokens'), expires_at = clock() + _ttl
    WHERE seq = _seq AND (token IS NULL OR expires_at <= clock()) RETURNING token INTO _token;
    RETURN coalesce(_token, -1);
END $$;

CREATE FUNCTION renew_lease(_id bytea, _token bigint, _ttl double precision) RETURNS bigint
LANGUAGE plpgsql AS $$ BEGIN
    UPDATE conversations SET expires_at = clock() + _ttl WHERE id = _id AND token = _token;
    RETURN found::integer;
END $$;

CREATE FUNCTION release_lease(_id bytea, _token bigint) RETURNS bigint
LANGUAGE plpgsql AS $$ BEGIN
    UPDATE conversations SET token = NULL, expires_at = NULL WHERE id = _id AND token = _token;
    RETURN found::integer;
END $$;

CREATE FUNCTION append(
    _id bytea, _token bigint, _entries bytea[], _status text, _wait_ids bytea[], _waits bytea[]
) RETURNS bigint LANGUAGE plpgsql AS $$ DECLARE _seq bigint; _start bigint; BEGIN
    UPDATE conversations
    SET length = length + cardinality(_entries), status = coalesce(_status, status), watched = false
    WHERE id = _id AND token = _token RETURNING seq, length - cardinality(_entries) INTO _seq, _start;
    IF NOT found THEN RETURN 0; END IF;
    INSERT INTO entries
    SELECT _seq, _start + n, body FROM unnest(_entries) WITH ORDINALITY AS given (body, n);
    IF _waits IS NOT NULL THEN
        DELETE FROM waits WHERE conversation = _seq;
        INSERT INTO waits SELECT _seq, n, id, body
        FROM unnest(_wait_ids, _waits) WITH ORDINALITY AS given (id, body, n);
    END IF;
    RETURN 1;
END $$;

-- An outcome of -N says that the Nth answer's wait is not open.
CREATE FUNCTION claim_waits(_id bytea, _token bigint, _wait_ids bytea[], _entries bytea[])
RETURNS bigint LANGUAGE plpgsql AS $$ DECLARE _seq bigint; _refused bigint; BEGIN
    SELECT seq INTO _seq FROM conversations WHERE id = _id AND token = _token FOR NO KEY UPDATE;
    IF NOT found THEN RETURN 0; END IF;
    SELECT min(n) INTO _refused FROM unnest(_wait_ids) WITH ORDINALITY AS given (id, n)
    WHERE n > array_position(_wait_ids, id)
    OR id NOT IN (SELECT id FROM waits WHERE conversation = _seq);
    IF _refused IS NOT NULL THEN RETURN -_refused; END IF;
    DELETE FROM waits WHERE conversation = _seq AND id = ANY (_wait_ids);
    RETURN append(_id, _token, _entries, 'unfinished', NULL, NULL);
END $$;

CREATE FUNCTION enqueue(_id bytea, _item bytea, _body bytea) RETURNS bigint
LANGUAGE plpgsql AS $$ DECLARE _seq bigint; BEGIN
    SELECT seq INTO _seq FROM conversations WHERE id = _id FOR NO KEY UPDATE;
    IF NOT found THEN RETURN 0; END IF;
    INSERT INTO queue (conversation, id, body) VALUES (_seq, _item, _body) ON CONFLICT DO NOTHING;
    RETURN CASE WHEN found THEN 1 ELSE -1 END;
END $$;

CREATE FUNCTION dequeue(_id bytea, _item bytea) RETURNS bigint
LANGUAGE plpgsql AS $$ BEGIN
    DELETE FROM queue
    WHERE conversation = (SELECT seq FROM conversations WHERE id = _id) AND id = _item;
    RETURN found::integer;
END $$;

CREATE FUNCTION put_attachment(_id bytea, _digest bytea, _data bytea) RETURNS bigint
LANGUAGE plpgsql AS $$ DECLARE _seq bigint; BEGIN
    SELECT seq INTO _seq FROM conversations WHERE id = _id FOR KEY SHARE;
    IF NOT found THEN RETURN 0; END IF;
    INSERT INTO attachments VALUES (_seq, _digest, _data) ON CONFLICT DO NOTHING;
    RETURN 1;
END $$;

-- A value of NULL deletes. The outcome is the new version.
CREATE FUNCTION swap_record(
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
    PERFORM pg_notify(current_schema(), encode(_address, 'hex'));
    RETURN _version;
END $$;

-- Commits that notify take turns across the whole server, so a journal announces a change only if
-- a watcher has asked since the last. `_length` goes in as what was seen, and comes out as what is.
CREATE PROCEDURE watch(_id bytea, INOUT _length bigint)
LANGUAGE plpgsql AS $$ BEGIN
    SET LOCAL synchronous_commit = off;  -- After a crash, every watcher asks again.
    -- Under the row's lock, an append either came before this or will see the mark.
    UPDATE conversations SET watched = watched OR length <= _length WHERE id = _id
    RETURNING length INTO _length;
    COMMIT;
END $$;

CREATE FUNCTION announce() RETURNS trigger
LANGUAGE plpgsql AS $$ BEGIN
    PERFORM pg_notify(TG_TABLE_SCHEMA, encode(sha256(OLD.id), 'hex'));
    RETURN NULL;
END $$;

CREATE TRIGGER announce AFTER UPDATE OF length OR DELETE ON conversations
FOR EACH ROW WHEN (OLD.watched) EXECUTE FUNCTION announce();

CREATE FUNCTION append(
    _id bytea, _token bigint, _entries bytea[], _status text, _due_at double precision,
    _wait_ids bytea[], _waits bytea[]
) RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN
    UPDATE conversations SET due_at = _due_at
    WHERE id = _id AND token = _token AND _status IS NOT NULL;
    RETURN append(_id, _token, _entries, _status, _wait_ids, _waits);
END $$;

-- Locks the conversations. Gives NULL if every lease holds, or else minus the index of a lost one.
CREATE FUNCTION first_lost(_ids bytea[], _tokens bigint[]) RETURNS bigint
LANGUAGE plpgsql AS $$ BEGIN
    PERFORM FROM conversations WHERE id = ANY (_ids) ORDER BY seq FOR NO KEY UPDATE;
    RETURN 1 - min(n) FROM unnest(_ids, _tokens) WITH ORDINALITY AS given (id, token, n)
    WHERE NOT EXISTS (SELECT FROM conversations WHERE id = given.id AND token = given.token);
END $$;

-- An erasure looks for the children that a parent ever had.
CREATE INDEX links_by_last_parent ON links (tenant, kind, last_parent);

-- All that a cache miss needs, from one snapshot. A session plans it once, also behind a pooler, and the tables may be
-- tiny then. So it may not sort or scan, and each ORDER BY leaves it only the right index.
--
-- `keys` is JSON in hex: [[tenant, kind, id, user], ...]. A null user asks for the mark and the read, and any other for
-- that user's memories. `place` counts the keys from 1. A row with no place says that the log holds the cursor.
CREATE FUNCTION load_records(at_seq BIGINT, at_nonce BIGINT, keys TEXT, most BIGINT)
RETURNS TABLE (
    place BIGINT, mark TEXT, read TEXT,
    id TEXT, chain TEXT, prev TEXT, author TEXT, at BIGINT, body TEXT, grounding TEXT, acts TEXT
)
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_sort = off
SET jit = off
AS $$
BEGIN
    IF NOT EXISTS (SELECT 1 FROM log l WHERE l.seq = at_seq AND l.nonce = at_nonce) THEN
        RETURN;
    END IF;
    RETURN NEXT;
    RETURN QUERY
    WITH asked AS MATERIALIZED (
        SELECT k.n, k.key ->> 0 AS tenant, k.key ->> 1 AS kind, k.key ->> 2 AS id, k.key ->> 3 AS user_id
        FROM jsonb_array_elements(convert_from(decode(keys, 'hex'), 'UTF8')::jsonb) WITH ORDINALITY AS k (key, n)
    )
    SELECT a.n,
        (SELECT encode(m.mark, 'hex') FROM marks m WHERE m.tenant = a.tenant AND m.kind = a.kind AND m.id = a.id),
        (SELECT encode(r.read, 'hex') FROM reads r WHERE r.tenant = a.tenant AND r.kind = a.kind AND r.id = a.id),
        NULL::TEXT, NULL::TEXT, NULL::TEXT, NULL::TEXT, NULL::BIGINT, NULL::TEXT, NULL::TEXT, NULL::TEXT
    FROM asked a
    WHERE a.user_id IS NULL
    UNION ALL
    SELECT a.n, NULL, NULL, e.id, e.chain, e.prev, e.author, e.at,
        (SELECT encode(b.body, 'hex') FROM bodies b WHERE b.tenant = a.tenant AND b.entry = e.id),
        (SELECT encode(g.grounding, 'hex') FROM groundings g WHERE g.tenant = a.tenant AND g.entry = e.id),
        (SELECT string_agg(encode(x.act, 'hex'), ',' ORDER BY x.n) FROM acts x WHERE x.tenant = a.tenant AND x.entry = e.id)
    FROM asked a,
        LATERAL (
            SELECT c.entry FROM chains c
            WHERE c.tenant = a.tenant AND c.subject = a.kind || ':' || a.id AND c.user_id = a.user_id AND c.state = 'active'
            ORDER BY c.rank DESC, c.entry DESC
            LIMIT most
        ) best,
        LATERAL (SELECT * FROM entries n WHERE n.tenant = a.tenant AND n.id >= best.entry ORDER BY n.id LIMIT 1) e
    WHERE a.user_id IS NOT NULL AND e.id = best.entry;
END
$$;

-- How many active shared memories an entity has, held to the right index in the same way. An import asks this again
-- and again, in a transaction whose rows no statistics have seen.
CREATE FUNCTION count_shared(of_tenant TEXT, home TEXT) RETURNS BIGINT
LANGUAGE plpgsql STABLE
SET enable_sort = off
SET jit = off
AS $$
BEGIN
    RETURN (
        SELECT count(*) FROM (
            SELECT 1 FROM chains
            WHERE tenant = of_tenant AND subject = home AND user_id = '' AND state = 'active'
            ORDER BY rank
        ) AS counted
    );
END
$$;

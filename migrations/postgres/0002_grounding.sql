-- What a memory's text states. It lies outside the body, since it may come later, and an erasure may take from it.
-- `deps` has a `mention ENTITY` row for each entity in it.
CREATE TABLE groundings (
    tenant    TEXT COLLATE "C" NOT NULL,
    entry     TEXT COLLATE "C" NOT NULL,
    grounding BYTEA NOT NULL,
    PRIMARY KEY (tenant, entry)
);

-- A foreign key would do, but a session keeps its first plan for that check, and one that was made while `entries` was
-- small makes a large import quadratic.
CREATE FUNCTION drop_grounding() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    DELETE FROM groundings WHERE tenant = OLD.tenant AND entry = OLD.id;
    RETURN NULL;
END
$$;
CREATE TRIGGER drop_grounding AFTER DELETE ON entries FOR EACH ROW EXECUTE FUNCTION drop_grounding();

-- Values that were served and then replaced, kept for an hour.
CREATE TABLE former_values (
    tenant TEXT COLLATE "C" NOT NULL,
    kind   TEXT COLLATE "C" NOT NULL,
    id     TEXT COLLATE "C" NOT NULL,
    at     BIGINT NOT NULL,
    former BYTEA NOT NULL,
    PRIMARY KEY (tenant, kind, id, at)
);
CREATE INDEX former_values_by_age ON former_values (at);

-- What can make each active memory dirty. A target is a kind, a space and a keyed digest.
CREATE TABLE watches (
    tenant TEXT COLLATE "C" NOT NULL,
    target TEXT COLLATE "C" NOT NULL,
    entry  TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (tenant, target, entry)
);
CREATE INDEX watches_by_entry ON watches (tenant, entry);

-- The active memories that may be stale. `seq` is the place in the log at which that was last found.
CREATE TABLE dirty (
    tenant         TEXT COLLATE "C" NOT NULL,
    entry          TEXT COLLATE "C" NOT NULL,
    since          BIGINT NOT NULL,
    -- Since when it has been dirty by more than a mention.
    declared_since BIGINT,
    proven         BIGINT NOT NULL,
    seq            BIGINT NOT NULL,
    PRIMARY KEY (tenant, entry)
);
CREATE INDEX dirty_by_age ON dirty (since);

CREATE TABLE dirty_totals (
    tenant TEXT COLLATE "C" PRIMARY KEY,
    total  BIGINT NOT NULL
);

-- The indexer's place in the log, and what it last knew of each type.
CREATE TABLE index_state (
    name  TEXT COLLATE "C" PRIMARY KEY,
    value TEXT NOT NULL
);

-- Work for the indexer: `judge` or `ground` an entry. `due` is a time, 1 for at once, or 0 for when there is room.
CREATE TABLE jobs (
    id     BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant TEXT COLLATE "C" NOT NULL,
    entry  TEXT COLLATE "C" NOT NULL,
    task   TEXT COLLATE "C" NOT NULL,
    due    BIGINT NOT NULL
);
CREATE INDEX jobs_by_due ON jobs (task, due);
CREATE INDEX jobs_by_entry ON jobs (tenant, entry);

-- A trigger, so that the writes of a replica that does not know these tables are indexed too.
CREATE FUNCTION queue_chain() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP <> 'DELETE' THEN
        INSERT INTO jobs (tenant, entry, task, due) VALUES (NEW.tenant, NEW.entry, 'judge', 1);
    END IF;
    IF TG_OP = 'DELETE' OR (TG_OP = 'UPDATE' AND OLD.entry <> NEW.entry) THEN
        INSERT INTO jobs (tenant, entry, task, due) VALUES (OLD.tenant, OLD.entry, 'judge', 1);
    END IF;
    RETURN NULL;
END
$$;
CREATE TRIGGER queue_chain AFTER INSERT OR UPDATE OR DELETE ON chains FOR EACH ROW EXECUTE FUNCTION queue_chain();

INSERT INTO jobs (tenant, entry, task, due) SELECT tenant, entry, 'judge', 0 FROM chains WHERE state = 'active';

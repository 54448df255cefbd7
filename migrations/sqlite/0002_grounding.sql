-- The same tables as in ../postgres, where they are explained.

CREATE TABLE groundings (
    tenant    TEXT NOT NULL,
    entry     TEXT NOT NULL,
    grounding BLOB NOT NULL,
    PRIMARY KEY (tenant, entry),
    FOREIGN KEY (tenant, entry) REFERENCES entries (tenant, id) ON DELETE CASCADE
);

CREATE TABLE former_values (
    tenant TEXT NOT NULL,
    kind   TEXT NOT NULL,
    id     TEXT NOT NULL,
    at     INTEGER NOT NULL,
    former BLOB NOT NULL,
    PRIMARY KEY (tenant, kind, id, at)
);
CREATE INDEX former_values_by_age ON former_values (at);

CREATE TABLE watches (
    tenant TEXT NOT NULL,
    target TEXT NOT NULL,
    entry  TEXT NOT NULL,
    PRIMARY KEY (tenant, target, entry)
);
CREATE INDEX watches_by_entry ON watches (tenant, entry);

CREATE TABLE dirty (
    tenant         TEXT NOT NULL,
    entry          TEXT NOT NULL,
    since          INTEGER NOT NULL,
    declared_since INTEGER,
    proven         INTEGER NOT NULL,
    seq            INTEGER NOT NULL,
    PRIMARY KEY (tenant, entry)
);
CREATE INDEX dirty_by_age ON dirty (since);

CREATE TABLE dirty_totals (
    tenant TEXT PRIMARY KEY,
    total  INTEGER NOT NULL
);

CREATE TABLE index_state (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE jobs (
    id     INTEGER PRIMARY KEY,
    tenant TEXT NOT NULL,
    entry  TEXT NOT NULL,
    task   TEXT NOT NULL,
    due    INTEGER NOT NULL
);
CREATE INDEX jobs_by_due ON jobs (task, due);
CREATE INDEX jobs_by_entry ON jobs (tenant, entry);

CREATE TRIGGER queue_new_chain AFTER INSERT ON chains BEGIN
    INSERT INTO jobs (tenant, entry, task, due) VALUES (NEW.tenant, NEW.entry, 'judge', 1);
END;
CREATE TRIGGER queue_changed_chain AFTER UPDATE ON chains BEGIN
    INSERT INTO jobs (tenant, entry, task, due) VALUES (NEW.tenant, NEW.entry, 'judge', 1);
    INSERT INTO jobs (tenant, entry, task, due) SELECT OLD.tenant, OLD.entry, 'judge', 1 WHERE OLD.entry <> NEW.entry;
END;
CREATE TRIGGER queue_erased_chain AFTER DELETE ON chains BEGIN
    INSERT INTO jobs (tenant, entry, task, due) VALUES (OLD.tenant, OLD.entry, 'judge', 1);
END;

INSERT INTO jobs (tenant, entry, task, due) SELECT tenant, entry, 'judge', 0 FROM chains WHERE state = 'active';

-- What is left to do about an entity that has ended: move its memories after a merge, or erase it. `due` is a time.
CREATE TABLE chores (
    tenant TEXT NOT NULL,
    task   TEXT NOT NULL,
    entity TEXT NOT NULL,
    due    BIGINT NOT NULL,
    PRIMARY KEY (tenant, task, entity)
);
CREATE INDEX chores_by_due ON chores (due);

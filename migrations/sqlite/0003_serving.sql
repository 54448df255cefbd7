-- An erasure looks for the children that a parent ever had.
CREATE INDEX links_by_last_parent ON links (tenant, kind, last_parent);

-- The entries whose search terms release 0.1.0 made. They are indexed again in the background.
CREATE INDEX terms_to_renew ON terms (tenant, entry) WHERE term = '' AND count = 0;

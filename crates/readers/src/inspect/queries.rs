//! Each engine's catalog, as rows of text in one common shape. A flag is `1` or `0`.

pub(super) struct Queries {
    /// Name, value. `database` and `user` are among the names.
    pub settings: &'static str,
    /// Microseconds since 1970.
    pub clock: Option<&'static str>,
    /// Schema, table, kind, readable, writable, hides rows, logs whole old rows, a part with no events.
    pub tables: &'static str,
    /// Schema, table, column, type, nullable, generated, has a default, ignores case (empty if not text); in the table's order.
    pub columns: &'static str,
    /// Schema, table, index, primary, replica identity, column (empty for an expression); in the index's order.
    pub indexes: &'static str,
    /// Schema, table, constraint, parent's schema, parent, acts on delete, acts on update, column, parent's column.
    /// In the constraint's order. The actions are empty if the role is not shown them.
    pub foreign_keys: &'static str,
    /// Name, all tables, all operations, qualified table (empty if it has none), what is filtered (`rows`, `columns` or nothing).
    pub publications: Option<&'static str>,
    /// Schema, table, index, column, expression; in the index's order.
    pub searchable: &'static str,
    /// Schema, view, input's schema, input. A server may not have it.
    pub view_inputs: Option<&'static str>,
}

macro_rules! postgres_tables {
    () => {
        " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
          AND n.nspname !~ '^(pg_|information_schema$)' "
    };
}

pub(super) const POSTGRES: Queries = Queries {
    settings: "SELECT 'database', current_database()::text UNION ALL SELECT 'user', current_user::text
               UNION ALL SELECT 'wal_level', current_setting('wal_level')
               UNION ALL SELECT 'server_version_num', current_setting('server_version_num')",
    clock: Some("SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::int8"),
    tables: concat!(
        "SELECT n.nspname, c.relname,
                CASE c.relkind WHEN 'r' THEN 'table' WHEN 'p' THEN 'partitioned' ELSE 'view' END,
                (has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT'))::int,
                (has_table_privilege(c.oid, 'INSERT') AND has_table_privilege(c.oid, 'UPDATE'))::int,
                row_security_active(c.oid)::int, (c.relreplident = 'f')::int,
                (WITH RECURSIVE tree (oid) AS (
                     SELECT inhrelid FROM pg_inherits WHERE inhparent = c.oid
                     UNION ALL SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid
                 ) SELECT min(part.relname::text) FROM tree JOIN pg_class part USING (oid)
                   WHERE part.relpersistence <> 'p' OR part.relkind = 'f' OR NOT part.relispartition)",
        postgres_tables!(),
        "WHERE NOT c.relispartition"
    ),
    columns: concat!(
        "SELECT n.nspname, c.relname, a.attname,
                CASE t.typtype WHEN 'e' THEN 'enum' WHEN 'd' THEN format_type(t.typbasetype, t.typtypmod)
                               ELSE format_type(a.atttypid, a.atttypmod) END,
                (NOT a.attnotnull)::int, (a.attgenerated <> '')::int, a.atthasdef::int,
                (SELECT (t.typname = 'citext' OR NOT collisdeterministic)::int FROM pg_collation WHERE oid = a.attcollation)",
        postgres_tables!(),
        "JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
         JOIN pg_type t ON t.oid = a.atttypid WHERE NOT c.relispartition ORDER BY c.oid, a.attnum"
    ),
    indexes: concat!(
        "SELECT n.nspname, c.relname, i.indexrelid, i.indisprimary::int,
                (CASE c.relreplident WHEN 'd' THEN i.indisprimary AND i.indimmediate ELSE i.indisreplident END)::int,
                a.attname",
        postgres_tables!(),
        "JOIN pg_index i ON i.indrelid = c.oid AND i.indisunique AND i.indisvalid AND i.indpred IS NULL
         JOIN unnest(i.indkey::int2[]) WITH ORDINALITY k(attnum, place) ON k.place <= i.indnkeyatts
         LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.attnum
         ORDER BY i.indexrelid, k.place"
    ),
    foreign_keys: concat!(
        "SELECT n.nspname, c.relname, f.oid, pn.nspname, p.relname,
                (f.confdeltype NOT IN ('a', 'r'))::int, (f.confupdtype NOT IN ('a', 'r'))::int, a.attname, pa.attname",
        postgres_tables!(),
        "JOIN pg_constraint f ON f.conrelid = c.oid AND f.contype = 'f'
         JOIN pg_class p ON p.oid = f.confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace
         JOIN unnest(f.conkey, f.confkey) WITH ORDINALITY k(own, other, place) ON true
         JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.own
         JOIN pg_attribute pa ON pa.attrelid = p.oid AND pa.attnum = k.other
         ORDER BY f.oid, k.place"
    ),
    // Of partial indexes, only those of living rows.
    searchable: concat!(
        "SELECT n.nspname, c.relname, i.indexrelid, a.attname, pg_get_indexdef(i.indexrelid, k.place::int, true)",
        postgres_tables!(),
        "JOIN pg_index i ON i.indrelid = c.oid AND i.indisvalid AND NOT i.indisprimary
              AND (i.indpred IS NULL OR pg_get_expr(i.indpred, c.oid) ~* '^[(]\"?deleted_?(at|on)\"? IS NULL[)]$')
         JOIN pg_class own ON own.oid = i.indexrelid JOIN pg_am am ON am.oid = own.relam AND am.amname IN ('btree', 'hash')
         JOIN unnest(i.indkey::int2[]) WITH ORDINALITY k(attnum, place) ON k.place <= i.indnkeyatts
         LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.attnum
         ORDER BY i.indexrelid, k.place"
    ),
    view_inputs: Some(concat!(
        "WITH RECURSIVE direct AS (
             SELECT r.ev_class AS view, d.refobjid AS input
             FROM pg_rewrite r JOIN pg_class v ON v.oid = r.ev_class AND v.relkind = 'v' AND v.oid >= 16384
             JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
                             AND d.refclassid = 'pg_class'::regclass AND d.refobjid <> r.ev_class
         ), feeds AS (
             SELECT view, input FROM direct UNION SELECT feeds.view, direct.input FROM feeds JOIN direct ON direct.view = feeds.input
         )
         SELECT n.nspname, c.relname, tn.nspname, t.relname",
        postgres_tables!(),
        "JOIN feeds ON feeds.view = c.oid JOIN pg_class t ON t.oid = feeds.input AND t.relkind <> 'v'
         JOIN pg_namespace tn ON tn.oid = t.relnamespace ORDER BY t.oid"
    )),
    // Row filters and column lists came with version 15. Through JSON, a column that is not there is only null.
    publications: Some(
        "SELECT p.pubname, p.puballtables::int, (p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate)::int,
                t.schemaname || '.' || t.tablename,
                CASE WHEN to_jsonb(r) ->> 'prqual' IS NOT NULL THEN 'rows'
                     WHEN to_jsonb(r) ->> 'prattrs' IS NOT NULL THEN 'columns' END
         FROM pg_publication p LEFT JOIN pg_publication_tables t ON t.pubname = p.pubname
         LEFT JOIN pg_namespace n ON n.nspname = t.schemaname
         LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = t.tablename
         LEFT JOIN pg_publication_rel r ON r.prpubid = p.oid AND r.prrelid = c.oid
         ORDER BY 1",
    ),
};

macro_rules! mysql_own {
    () => {
        " WHERE table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema') "
    };
}

pub(super) const MYSQL: Queries = Queries {
    settings: "SELECT 'database', DATABASE(); SELECT 'user', CURRENT_USER();
               SHOW GLOBAL VARIABLES
               WHERE variable_name IN ('log_bin', 'binlog_format', 'binlog_row_image', 'binlog_row_value_options',
                                       'gtid_mode', 'innodb_native_foreign_keys');
               SHOW GLOBAL STATUS LIKE 'Com_xa_prepare'",
    clock: Some("SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))"),
    tables: concat!(
        "SELECT table_schema, table_name, IF(table_type = 'VIEW', 'view', 'table'), 1, 1, 0, 1, NULL
         FROM information_schema.tables",
        mysql_own!()
    ),
    // MySQL's `timestamp` is an instant, unlike the standard's.
    columns: concat!(
        "SELECT table_schema, table_name, column_name,
                CASE data_type WHEN 'enum' THEN 'enum' WHEN 'timestamp' THEN 'timestamptz' ELSE column_type END,
                is_nullable = 'YES', 0, COALESCE(column_default, 'NULL') <> 'NULL', collation_name NOT LIKE '%_bin'
         FROM information_schema.columns",
        mysql_own!(),
        "ORDER BY ordinal_position"
    ),
    indexes: concat!(
        "SELECT table_schema, table_name, index_name, index_name = 'PRIMARY', 0, column_name
         FROM information_schema.statistics",
        mysql_own!(),
        "AND non_unique = 0 ORDER BY BINARY table_schema, BINARY table_name, index_name, seq_in_index"
    ),
    foreign_keys: concat!(
        "SELECT table_schema, table_name, constraint_name, referenced_table_schema, referenced_table_name,
                delete_rule NOT IN ('RESTRICT', 'NO ACTION'), update_rule NOT IN ('RESTRICT', 'NO ACTION'),
                column_name, referenced_column_name
         FROM information_schema.key_column_usage
         LEFT JOIN (SELECT constraint_schema, constraint_name, table_name, delete_rule, update_rule
                    FROM information_schema.referential_constraints) rules
         USING (constraint_schema, constraint_name, table_name)",
        mysql_own!(),
        "AND referenced_table_name IS NOT NULL
         ORDER BY BINARY table_schema, BINARY table_name, constraint_name, ordinal_position"
    ),
    searchable: concat!(
        "SELECT table_schema, table_name, index_name, column_name, '' FROM information_schema.statistics",
        mysql_own!(),
        "AND index_name <> 'PRIMARY' AND index_type IN ('BTREE', 'HASH')
         ORDER BY BINARY table_schema, BINARY table_name, index_name, seq_in_index"
    ),
    view_inputs: Some(concat!(
        "SELECT view_schema, view_name, table_schema, table_name FROM information_schema.view_table_usage",
        mysql_own!()
    )),
    publications: None,
};

// A virtual table has no root page, and cannot be described without its module.
macro_rules! sqlite_tables {
    () => {
        "WITH t AS MATERIALIZED (SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0
                                 AND substr(name, 1, 7) <> 'sqlite_'
                                 AND name NOT IN (SELECT name FROM pragma_table_list WHERE type = 'shadow')) "
    };
}

pub(super) const SQLITE: Queries = Queries {
    settings: "SELECT 'database', ''",
    clock: None,
    tables: concat!(sqlite_tables!(), "SELECT '', name, 'table', 1, 1, 0, 1, NULL FROM t"),
    columns: concat!(
        sqlite_tables!(),
        "SELECT '', t.name, c.name, lower(c.type), NOT c.\"notnull\", 0, 0, NULL
         FROM t, pragma_table_xinfo(t.name) c ORDER BY t.name, c.cid"
    ),
    // An INTEGER PRIMARY KEY has no index, so primary keys are taken from the columns.
    indexes: concat!(
        sqlite_tables!(),
        "SELECT '', t.name, '', 1, 0, c.name, c.pk FROM t, pragma_table_info(t.name) c WHERE c.pk > 0
         UNION ALL
         SELECT '', t.name, i.name, 0, 0, c.name, c.seqno
         FROM t, pragma_index_list(t.name) i, pragma_index_info(i.name) c
         WHERE i.\"unique\" AND NOT i.partial AND i.origin <> 'pk'
         ORDER BY 2, 3, 7"
    ),
    // A reference may spell names in any case, and with no columns it means the primary key.
    foreign_keys: concat!(
        sqlite_tables!(),
        "SELECT '', t.name, f.id, '', p.name, 0, 0, f.\"from\",
                (SELECT c.name FROM pragma_table_info(p.name) c
                 WHERE iif(f.\"to\" IS NULL, c.pk = f.seq + 1, c.name = f.\"to\" COLLATE NOCASE))
         FROM t, pragma_foreign_key_list(t.name) f JOIN t p ON p.name = f.\"table\" COLLATE NOCASE
         ORDER BY t.name, f.id, f.seq"
    ),
    searchable: concat!(
        sqlite_tables!(),
        "SELECT '', t.name, i.name, c.name, '' FROM t, pragma_index_list(t.name) i, pragma_index_info(i.name) c
         WHERE NOT i.partial AND i.origin <> 'pk' ORDER BY t.name, i.name, c.seqno"
    ),
    view_inputs: None,
    publications: None,
};

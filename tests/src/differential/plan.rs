//! What a seed decides before the first statement: the database, its tables, and the connector's settings.

use fastrand::Rng;

use crate::streamed::{Database, Options, both_ways};

/// Each table's keys are drawn from this many.
pub const KEYS: usize = 24;
const ODD_COLUMNS: usize = 7;

/// A SQL type, and values of it. NULL is drawn too.
pub type ColumnKind = (&'static str, &'static [&'static str]);

const POSTGRES_COLUMNS: &[ColumnKind] = &[
    ("numeric", &["1.50", "-7", "'Infinity'", "'NaN'"]),
    ("numeric(12,2)", &["60419.76", "0", "'NaN'"]),
    (
        "int[]",
        &[
            "'{1,2}'",
            "'{}'",
            "'{1,NULL}'",
            "'{{1,2},{3,4}}'",
            "'{{5,6},{7,8}}'",
            "(SELECT array_agg((random() * 1e9)::int) FROM generate_series(1, 900))",
        ],
    ),
    (
        "text[]",
        &[
            "'{a,b}'",
            "'{{a,b},{c,d}}'",
            "'{{e},{f}}'",
            "(SELECT array_agg(md5(n::text)) FROM generate_series(1, 200) n)",
        ],
    ),
    (
        "float8[]",
        &["'{0.5}'", "'{{0.5},{1.5}}'", "(SELECT array_agg(round(sqrt(n) * 1e6) / 64) FROM generate_series(1, 900) n)"],
    ),
    ("int2[]", &["'{3}'", "(SELECT array_agg((random() * 3e4)::int2) FROM generate_series(1, 2000))"]),
    (
        "numeric(9,2)[]",
        &["'{1.25}'", "'{2.50,NULL}'", "(SELECT array_agg(round(sqrt(n)::numeric, 2)) FROM generate_series(1, 900) n)"],
    ),
    ("boolean[]", &["'{t,f}'", "'{{t},{f}}'", "'{{f},{t}}'"]),
    ("text", &["'Zoë'", "''", "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 200) n)"]),
    ("jsonb", &[r#"'{"a": 1}'"#, "'[]'", "(SELECT jsonb_agg(md5(n::text)) FROM generate_series(1, 200) n)"]),
    ("bytea", &[r"'\x00fffe'", "(SELECT decode(string_agg(md5(n::text), ''), 'hex') FROM generate_series(1, 300) n)"]),
    ("timestamptz", &["'2026-03-04 10:15:02.000001+02'", "'2026-03-04 10:15:02.000002+02'"]),
    ("date", &["'1969-03-04'", "'0001-01-01'", "'2001-01-01'"]),
    ("interval", &["'1 day'", "'1.5 seconds'"]),
    ("tier", &["'free'", "'pro'"]),
    ("char(4)", &["'a'", "'ab'"]),
];

const MYSQL_COLUMNS: &[ColumnKind] = &[
    ("decimal(12,2)", &["60419.76", "0", "-0.01"]),
    ("double", &["0.1", "1e300"]),
    ("date", &["'1969-03-04'", "'0001-01-01'", "'2001-01-01'"]),
    ("datetime(6)", &["'2026-03-04 10:15:02.000001'", "'2026-03-04 10:15:02.000002'"]),
    ("time(6)", &["'21:35:11.936977'", "'00:00:00'"]),
    ("enum('free','pro')", &["'free'", "'pro'"]),
    ("set('mail','sms')", &["'mail'", "'mail,sms'", "''"]),
    ("mediumtext", &["'Zoë'", "''", "REPEAT('long ', 4000)"]),
    ("json", &[r#"'{"a": 1}'"#, "'[]'"]),
    ("varbinary(16)", &["x'00fffe'", "x'01'"]),
    ("bit(12)", &["b'100000000101'", "b'1'"]),
    ("year", &["2026", "1999"]),
];

/// The key of the table `odd`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyKind {
    Integer,
    Decimal,
    Guid,
    /// Text that is compared without regard to case.
    Caseless,
}

impl KeyKind {
    /// Some kinds have a second spelling of each key.
    pub fn spell(self, key: usize, otherwise: bool) -> String {
        let text = match self {
            Self::Integer => key.to_string(),
            Self::Decimal => format!("{key}.5"),
            Self::Guid => format!("a0eebc99-9c0b-4ef8-bb6d-{key:012x}"),
            Self::Caseless => format!("ann{key}"),
        };
        if otherwise { text.to_uppercase() } else { text }
    }

    fn sql_type(self, database: Database) -> &'static str {
        match (self, database) {
            (Self::Integer, _) => "bigint",
            (Self::Decimal, _) => "decimal(8,1)",
            (Self::Guid, Database::Postgres) => "uuid",
            (Self::Caseless, Database::Postgres) => "citext",
            (Self::Guid | Self::Caseless, _) => "varchar(36)",
        }
    }
}

#[derive(Debug)]
pub struct Plan {
    pub database: Database,
    pub key: KeyKind,
    pub columns: Vec<ColumnKind>,
    /// What the foreign key of `children` does, on a delete and on an update.
    action: &'static str,
    has_schemas: bool,
    whole_old_rows: bool,
    pub compresses: bool,
    connector: Vec<(&'static str, &'static str)>,
    watches_connector: bool,
}

impl Plan {
    pub fn draw(seed: u64, rng: &mut Rng) -> Self {
        let database = [Database::Postgres, Database::MySql, Database::MariaDb][seed as usize % 3];
        let kinds = if database == Database::Postgres { POSTGRES_COLUMNS } else { MYSQL_COLUMNS };
        let has_schemas = rng.u8(..4) > 0;
        let schemas = if has_schemas { "true" } else { "false" };
        let mut connector = vec![
            ("key.converter.schemas.enable", schemas),
            ("value.converter.schemas.enable", schemas),
            ("value.converter.replace.null.with.default", "false"),
            ("enable.time.adjuster", "false"),
            ("decimal.handling.mode", ["precise", "string"][rng.usize(..2)]),
            ("provide.transaction.metadata", ["false", "true"][rng.usize(..2)]),
            ("publish.via.partition.root", ["true", "true", "false"][rng.usize(..3)]),
        ];
        let garbler = [None, Some("column.mask.with.8.chars"), Some("column.truncate.to.3.chars")][rng.usize(..3)];
        connector.extend(garbler.map(|setting| (setting, r".*\.odd\.secret")));
        connector.extend((database == Database::Postgres && rng.bool()).then_some(("skipped.operations", "t")));
        Self {
            database,
            key: [KeyKind::Integer, KeyKind::Decimal, KeyKind::Guid, KeyKind::Caseless][rng.usize(..4)],
            columns: (0..ODD_COLUMNS).map(|_| kinds[rng.usize(..kinds.len())]).collect(),
            action: ["CASCADE", "CASCADE", "SET NULL", "RESTRICT"][rng.usize(..4)],
            has_schemas,
            whole_old_rows: rng.bool(),
            compresses: database == Database::MySql && rng.bool(),
            // With no schemas, only the connector's settings show a mask.
            watches_connector: garbler.is_some() && !has_schemas || rng.u8(..4) == 0,
            connector,
        }
    }

    pub fn options(&self) -> Options<'static> {
        Options { connector: self.connector.clone(), watches_connector: self.watches_connector, ..Options::default() }
    }

    pub fn schema(&self) -> String {
        let columns: Vec<_> =
            self.columns.iter().enumerate().map(|(n, (sql_type, _))| format!("c{n} {sql_type}")).collect();
        let (key, action) = (self.key.sql_type(self.database), self.action);
        let common = format!(
            "CREATE TABLE plain (id int PRIMARY KEY, n int, s varchar(20));
             CREATE TABLE odd (id {key} PRIMARY KEY, n int, secret varchar(20), {});
             CREATE TABLE parents (id int PRIMARY KEY, n int);
             CREATE TABLE children (id int PRIMARY KEY, n int, parent_id int,
                 FOREIGN KEY (parent_id) REFERENCES parents (id) ON DELETE {action} ON UPDATE {action});
             CREATE TABLE toys (id int PRIMARY KEY, n int, parent_id int,
                 FOREIGN KEY (parent_id) REFERENCES children (id) ON DELETE CASCADE);",
            columns.join(", ")
        );
        if self.database != Database::Postgres {
            return format!(
                "{common} CREATE TABLE loose (id int PRIMARY KEY, n int);
                 CREATE TABLE parts (id int PRIMARY KEY, n int)
                     PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (8), PARTITION high VALUES LESS THAN MAXVALUE);"
            );
        }
        let identity = if self.whole_old_rows { "FULL" } else { "DEFAULT" };
        format!(
            "CREATE EXTENSION citext; CREATE TYPE tier AS ENUM ('free', 'pro'); {common}
             ALTER TABLE odd REPLICA IDENTITY {identity}; ALTER TABLE children REPLICA IDENTITY {identity};
             CREATE TABLE loose (id int PRIMARY KEY DEFERRABLE, n int); ALTER TABLE loose REPLICA IDENTITY FULL;
             CREATE TABLE parts (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
             CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (8);
             CREATE TABLE high PARTITION OF parts FOR VALUES FROM (8) TO (MAXVALUE);
             CREATE PUBLICATION dbz_publication FOR TABLE cdc_heartbeat, plain, odd, parents, children, toys, loose, parts
                 WITH (publish_via_partition_root = {});",
            self.connector.contains(&("publish.via.partition.root", "true"))
        )
    }

    pub fn entities(&self) -> String {
        let child_of = |parent| format!(r#", belongs_to.{parent}_{{way}} = {{ by = "parent_id", as = "children" }}"#);
        let mut entities = ["plain", "odd", "parents", "loose", "parts"].map(|table| both_ways(table, "")).concat();
        entities += &both_ways("children", &child_of("parents"));
        entities + &both_ways("toys", &child_of("children"))
    }

    pub fn has_decimals_as_text(&self) -> bool {
        self.connector.contains(&("decimal.handling.mode", "string"))
    }

    /// With no schemas, the other columns' feed values are served as they came.
    pub fn is_plain(&self, table: &str, column: &str) -> bool {
        table != "odd" || matches!(column, "n" | "secret") || self.has_schemas && column == "id"
    }
}

//! Where and when a change happened: an envelope's `source` block, or the same facts as another dialect carries them.

use std::borrow::Cow;
use std::str::FromStr;

use driftline_core::{SourcePosition, Timestamp};

use crate::json::Object;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Connector {
    Postgres,
    /// MySQL and MariaDB.
    Binlog,
    MongoDb,
    SqlServer,
    Oracle,
    Other,
}

/// Facts as text, since CloudEvents and headers write numbers so. A null one is still listed.
#[derive(Default)]
pub(super) struct Origin<'a>(Vec<(Cow<'a, str>, Option<Cow<'a, str>>)>);

impl<'a> Origin<'a> {
    pub fn of(source: Object<'a>) -> Self {
        Self(source.into_members().map(|(name, json)| (name, (!json.is_null()).then(|| json.word()))).collect())
    }

    /// The first fact of a name counts.
    pub fn add(&mut self, name: &'static str, value: Option<Cow<'a, str>>) {
        self.0.push((name.into(), value));
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(known, _)| known == name)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| known == name)?.1.as_deref().filter(|text| !text.is_empty())
    }

    /// A tool that has passed the file through floats writes `5.0`.
    pub fn number<T: FromStr>(&self, name: &str) -> Option<T> {
        self.text(name).and_then(|text| text.strip_suffix(".0").unwrap_or(text).parse().ok())
    }

    pub fn connector(&self) -> Connector {
        match self.text("connector") {
            Some("postgresql") => Connector::Postgres,
            Some("mysql" | "mariadb") => Connector::Binlog,
            Some("mongodb") => Connector::MongoDb,
            Some("sqlserver") => Connector::SqlServer,
            Some("oracle") => Connector::Oracle,
            // Others use the same member names for other things.
            Some(_) => Connector::Other,
            None if self.has("file") => Connector::Binlog,
            None if self.has("collection") => Connector::MongoDb,
            None if self.has("commit_lsn") => Connector::SqlServer,
            None if self.has("scn") => Connector::Oracle,
            None if self.has("lsn") || self.has("sequence") => Connector::Postgres,
            None => Connector::Other,
        }
    }

    /// The commit time or a lower bound of it. `Err` if it is there and is no number.
    pub fn time(&self) -> Result<Option<Timestamp>, &'static str> {
        let units = [("commit_ts_ms", 1000), ("ts_us", 1), ("ts_ms", 1000)];
        let Some((name, unit)) = units.into_iter().find(|(name, _)| self.text(name).is_some()) else { return Ok(None) };
        let count = self.number::<i64>(name).ok_or("source.ts_ms")?;
        // Old versions date snapshot rows 0.
        Ok((count != 0).then(|| Timestamp::from_micros(count.saturating_mul(unit))))
    }

    /// Whether the commit may be later than `time`. A binlog without MySQL 8's GTIDs has the second in which the
    /// statement began, Oracle that of the change, and MongoDB's oplog that of the commit.
    pub fn is_rough(&self, time: Timestamp) -> bool {
        match self.connector() {
            Connector::Postgres | Connector::SqlServer => false,
            Connector::Oracle => true,
            Connector::Binlog | Connector::MongoDb | Connector::Other => time.micros() % 1_000_000 == 0,
        }
    }

    pub fn position(&self) -> Option<SourcePosition> {
        let parts = match self.connector() {
            Connector::Postgres => self.sequence().or_else(|| Some(vec![None, Some(self.number("lsn")?)]))?,
            Connector::Binlog => return self.binlog_position(),
            // `ord` counts within a second of the cluster's clock, so it means nothing beside the wall clock's time.
            Connector::MongoDb => {
                let ord = self.number("ord").filter(|_| self.text("wallTime") != self.text("ts_ms"));
                vec![Some(self.number("ts_ms")?), ord]
            }
            Connector::SqlServer => {
                let lsn = |name| sql_server_lsn(self.text(name)?);
                vec![Some(lsn("commit_lsn")?), lsn("change_lsn"), self.number("event_serial_no")]
            }
            Connector::Oracle => vec![self.number("commit_scn"), Some(self.number("scn")?)],
            Connector::Other => return None,
        };
        Some(SourcePosition { log: 0, parts })
    }

    /// The parts of a position that rise from one commit to the next. A row's own LSN does not.
    pub fn commit_of(&self, position: &SourcePosition) -> Option<SourcePosition> {
        let count = match self.connector() {
            Connector::Postgres | Connector::SqlServer | Connector::Oracle => 1,
            Connector::Binlog => 2,
            Connector::MongoDb | Connector::Other => return None,
        };
        let parts = position.parts.get(..count).filter(|parts| parts.iter().all(Option::is_some))?;
        Some(SourcePosition { log: position.log, parts: parts.to_vec() })
    }

    /// What all rows of one snapshot share, and those of another are unlikely to.
    pub fn snapshot_marks(&self) -> [Option<u128>; 3] {
        let last = |position: SourcePosition| position.parts.into_iter().flatten().next_back();
        let marks = match self.connector() {
            // With no `ord`, each row has its own time and nothing is shared.
            Connector::MongoDb if self.number::<u32>("ord").is_none() => return [None; 3],
            Connector::MongoDb | Connector::Other => [None, None],
            Connector::Postgres => [self.position().and_then(last), self.number("txId")],
            Connector::Binlog => [self.position().and_then(|position| position.parts[0]), self.number("pos")],
            Connector::SqlServer => [self.text("commit_lsn").and_then(sql_server_lsn), None],
            Connector::Oracle => [self.number("scn"), None],
        };
        // Some versions give each row its own time, so the time is the last resort.
        let time = self.time().ok().flatten().filter(|_| marks == [None, None]);
        [marks[0], marks[1], time.map(|time| time.micros().cast_unsigned().into())]
    }

    /// A string of JSON: the previous commit's LSN, then the change's own.
    fn sequence(&self) -> Option<Vec<Option<u128>>> {
        let (commit, change) = self.text("sequence")?.strip_prefix('[')?.strip_suffix(']')?.split_once(',')?;
        let [commit, change] = [commit, change].map(|lsn| lsn.trim().trim_matches('"').parse().ok());
        commit.or(change).map(|_| vec![commit, change])
    }

    /// A file's suffix outgrows its padding, so it is compared as a number. Each server has files of its own.
    fn binlog_position(&self) -> Option<SourcePosition> {
        let (stem, suffix) = self.text("file")?.rsplit_once('.')?;
        let server = self.text("server_id").unwrap_or_default();
        let parts = vec![Some(suffix.parse().ok()?), Some(self.number("pos")?), self.number("row")];
        Some(SourcePosition { log: stored_hash(format!("{server} {stem}").as_bytes()), parts })
    }
}

/// Reads `00000027:00000758:0005`.
fn sql_server_lsn(text: &str) -> Option<u128> {
    let parts = text.split(':').map(|part| u32::from_str_radix(part, 16).ok()).collect::<Option<Vec<_>>>()?;
    (parts.len() == 3).then(|| parts.into_iter().fold(0, |lsn, part| lsn << 32 | u128::from(part)))
}

/// The result is stored, so it must never change.
pub(super) fn stored_hash(bytes: &[u8]) -> u64 {
    let [a, b, c, d, e, f, g, h, ..] = *blake3::hash(bytes).as_bytes();
    u64::from_le_bytes([a, b, c, d, e, f, g, h])
}

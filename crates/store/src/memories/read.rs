//! Finding entries.

use driftline_core::Timestamp;

use super::{EVERY, EntryRow, LAST, select};
use crate::db::{Arg, Db, Tx, args};
use crate::{Result, Store};

/// A condition on the chain `c`.
const IS_DIRTY: &str = "EXISTS (SELECT 1 FROM dirty x WHERE x.tenant = $1 AND x.entry = c.entry)";

#[derive(Clone, Copy, Debug)]
pub enum StateFilter<'a> {
    /// Last entries of chains in this state.
    Latest(&'a str),
    Superseded,
    Any,
    /// The entry that was each chain's last at this time.
    LatestAt(Timestamp),
}

/// The entities whose shared memories a caller may see (A1).
#[derive(Clone, Debug, Default)]
pub struct Homes {
    pub entities: Vec<String>,
    /// Each is a type's name and a colon, and stands for all of its entities.
    pub prefixes: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct EntryFilter<'a> {
    pub state: StateFilter<'a>,
    pub home: Option<&'a str>,
    /// Of shared memories, only those with one of these homes.
    pub shared_within: Option<&'a Homes>,
    /// Any of these; an empty string stands for no user.
    pub user_ids: Option<Vec<&'a str>>,
    pub agent_id: Option<&'a str>,
    pub run_id: Option<&'a str>,
    /// All of these are among the entry's targets.
    pub targets: &'a [String],
    /// In a search, only entries that are in the index of dirty ones.
    pub only_dirty: bool,
    /// In a search, only these entries.
    pub among: Option<&'a [String]>,
    /// Only ids below this one.
    pub before: Option<&'a str>,
    pub limit: i64,
}

impl<'a> EntryFilter<'a> {
    /// The conditions and their arguments, the tenant first.
    pub(super) fn sql(&self, store: &Store, tenant: &'a str) -> (String, Vec<Arg<'a>>) {
        let mut values = vec![Arg::from(tenant)];
        let mut bind = |value: Arg<'a>| {
            values.push(value);
            values.len()
        };
        let (order, mut sql) = match self.state {
            StateFilter::Latest(state) => ("c.entry", format!("{LAST} AND c.state = ${}", bind(state.into()))),
            StateFilter::Superseded => ("e.id", format!("{EVERY} AND (e.id <> c.entry OR c.state = 'superseded')")),
            StateFilter::Any => ("e.id", EVERY.into()),
            StateFilter::LatestAt(at) => {
                let n = bind(at.micros().into());
                let replaced =
                    format!("SELECT 1 FROM entries s WHERE s.tenant = $1 AND s.prev = e.id AND s.at <= ${n}");
                ("e.id", format!("{EVERY} AND e.at <= ${n} AND NOT EXISTS ({replaced})"))
            }
        };
        let only_user = self.user_ids.as_deref().and_then(|users| <[&str; 1]>::try_from(users).ok()).map(|[user]| user);
        if let Some(user) = only_user {
            sql += &format!(" AND c.user_id = ${}", bind(user.into()));
        }
        if let Some(before) = self.before {
            // Said of both sides, so that a merge join starts each at the page.
            sql += &format!(" AND {order} < ${0} AND e.id < ${0}", bind(before.into()));
        }
        if let (Some(users), None) = (&self.user_ids, only_user) {
            sql += &format!(" AND c.user_id {}", store.db.among(bind(users.clone().into())));
        }
        let limit = bind(self.limit.into());
        sql += &self.narrowing(&store.db, "e.id", &mut values);
        (format!("{sql} ORDER BY {order} DESC LIMIT ${limit}"), values)
    }

    /// A search's conditions on the chain `c`, but for its user. It binds their arguments.
    pub(super) fn searching(&self, db: &Db, values: &mut Vec<Arg<'a>>) -> String {
        let mut sql = self.narrowing(db, "c.entry", values);
        if let StateFilter::Latest(state) = self.state {
            values.push(state.into());
            sql += &format!(" AND c.state = ${}", values.len());
        }
        if let Some(entries) = self.among {
            values.push(entries.iter().map(String::as_str).collect::<Vec<_>>().into());
            sql += &format!(" AND c.entry {}", db.among(values.len()));
        }
        if self.only_dirty {
            sql += &format!(" AND {IS_DIRTY}");
        }
        sql
    }

    /// The users that a search covers.
    pub(super) fn users(&self) -> Vec<&'a str> {
        self.user_ids.clone().unwrap_or_else(|| vec![""])
    }

    pub(crate) fn narrowing(&self, db: &Db, entry: &str, values: &mut Vec<Arg<'a>>) -> String {
        let mut sql = String::new();
        for (column, value) in [("subject", self.home), ("agent_id", self.agent_id), ("run_id", self.run_id)] {
            if let Some(value) = value {
                values.push(value.into());
                sql += &format!(" AND c.{column} = ${}", values.len());
            }
        }
        if let Some(Homes { entities, prefixes }) = self.shared_within {
            values.push(entities.iter().map(String::as_str).collect::<Vec<_>>().into());
            sql += &format!(" AND (c.user_id <> '' OR c.subject {}", db.among(values.len()));
            for prefix in prefixes {
                values.push(prefix.as_str().into());
                sql += &format!(" OR substr(c.subject, 1, {}) = ${}", prefix.chars().count(), values.len());
            }
            sql += ")";
        }
        for target in self.targets {
            values.push(target.as_str().into());
            let n = values.len();
            sql += &format!(" AND {entry} IN (SELECT d.entry FROM deps d WHERE d.tenant = $1 AND d.target = ${n})");
        }
        sql
    }
}

fn by_dirt(dirty: bool) -> String {
    format!("AND {} {IS_DIRTY}", if dirty { "" } else { "NOT" })
}

/// The `limit` highest-ranked active entries of one user, or of none, for each of some subjects.
pub(crate) struct Best<'a> {
    pub tenant: &'a str,
    pub homes: &'a [String],
    pub user_id: &'a str,
    pub limit: i64,
    /// Only among those that are in the index of dirty ones, or only among those that are not.
    pub dirty: Option<bool>,
}

impl Best<'_> {
    pub async fn select(&self, db: &Db, tx: &mut Tx) -> Result<Vec<EntryRow>> {
        let best = format!(
            "SELECT entry FROM chains c WHERE tenant = $1 AND subject = s.value AND user_id = $3 AND state = 'active' \
             {} ORDER BY rank DESC, entry DESC LIMIT $4",
            self.dirty.map(by_dirt).unwrap_or_default()
        );
        let best = match db {
            // As an array it is no part of the join, which halves the time to plan.
            Db::Postgres(_) => format!("= ANY(ARRAY(SELECT n.entry FROM unnest($2) AS s (value), LATERAL ({best}) n))"),
            Db::Sqlite { .. } => format!(
                "IN (SELECT n.entry FROM json_each($2) s CROSS JOIN chains n ON n.tenant = $1 AND n.entry IN ({best}))"
            ),
        };
        let homes: Vec<_> = self.homes.iter().map(String::as_str).collect();
        select(db, tx, &format!("{LAST} AND c.entry {best}"), &args![self.tenant, homes, self.user_id, self.limit])
            .await
    }
}

impl Store {
    pub async fn entries(&self, tenant: &str, ids: Vec<&str>) -> Result<Vec<EntryRow>> {
        self.select(&format!("{EVERY} AND e.id {}", self.db.among(2)), &args![tenant, ids]).await
    }

    /// The newest first.
    pub async fn list_entries(&self, tenant: &str, filter: &EntryFilter<'_>) -> Result<Vec<EntryRow>> {
        let (sql, values) = filter.sql(self, tenant);
        self.select(&sql, &values).await
    }

    /// The `limit` highest-ranked active entries of a user, whatever they are about, among the dirty or the others.
    pub async fn entries_of_user(&self, tenant: &str, user_id: &str, limit: i64, dirty: bool) -> Result<Vec<EntryRow>> {
        let best = format!(
            "SELECT entry FROM chains c WHERE tenant = $1 AND user_id = $2 AND state = 'active' {} \
             ORDER BY rank DESC, entry DESC LIMIT $3",
            by_dirt(dirty)
        );
        self.select(&format!("{LAST} AND c.entry IN ({best})"), &args![tenant, user_id, limit]).await
    }

    /// Every entry of these chains, in no order.
    pub async fn chains(&self, tenant: &str, chains: Vec<&str>) -> Result<Vec<EntryRow>> {
        self.select(&format!("{EVERY} AND c.chain {}", self.db.among(2)), &args![tenant, chains]).await
    }

    /// Up to `limit` active entries, in the order of their fingerprints from `from`, and round again. That order is random.
    pub async fn sample_entries(&self, tenant: &str, from: &str, limit: i64) -> Result<Vec<EntryRow>> {
        let mut found = Vec::new();
        for side in [">=", "<"] {
            let drawn = format!(
                "SELECT id FROM entries WHERE tenant = $1 AND fingerprint {side} $2 ORDER BY fingerprint LIMIT $3"
            );
            let sql = format!("{LAST} AND c.state = 'active' AND e.id IN ({drawn})");
            found.extend(self.select(&sql, &args![tenant, from, limit - found.len() as i64]).await?);
        }
        Ok(found)
    }

    /// The tenants that have memories.
    pub async fn tenants(&self) -> Result<Vec<String>> {
        self.db.query("SELECT DISTINCT tenant FROM chains", &[]).await?.iter().map(|row| row.get(0)).collect()
    }

    async fn select(&self, conditions: &str, values: &[Arg<'_>]) -> Result<Vec<EntryRow>> {
        let mut tx = self.db.read().await?;
        let entries = select(&self.db, &mut tx, conditions, values).await?;
        tx.finish().await;
        Ok(entries)
    }
}

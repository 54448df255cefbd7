//! Embeddings of the last entry of each chain.
//!
//! A row is made with its entry and only ever updated, so an embedding that arrives after an erasure has nowhere to go.
//! Vectors are plain arrays, so a store moves freely between servers that have pgvector and those that do not.

use std::collections::{HashMap, HashSet};

use super::EntryFilter;
use crate::db::{Tx, args};
use crate::{Result, Store, now};

/// An entry that has no embedding from the current model.
pub struct Unembedded {
    pub tenant: String,
    pub entry: String,
    pub body: Vec<u8>,
    /// It has been put off before.
    pub retry: bool,
}

pub enum Embedded {
    As(Vec<f32>),
    /// The model will not take the text.
    Refused,
    /// It goes to the back of the queue.
    Later,
}

/// The most vectors of another size that one search sends to be embedded again.
const MISFITS: usize = 10_000;
/// With the time, it stands for the model of an entry that was put off. It sorts after every name.
const PUT_OFF: char = char::MAX;

#[derive(Default)]
pub struct Nearest {
    /// Cosine similarities, by entry.
    pub similarity: HashMap<String, f64>,
    /// How many entries of the scope wait for an embedding.
    pub pending: i64,
    /// The scope is larger than can be scored without pgvector, so only its newest entries were.
    pub cut: bool,
}

impl Store {
    /// Entries that were never embedded, the newest first, then those that another model embedded, then those put off.
    pub async fn unembedded(&self, model: &str, limit: i64) -> Result<Vec<Unembedded>> {
        // Each is one range of the index.
        for (which, order) in [("model = '' AND $1 <> ''", "DESC"), ("model < $1", "DESC"), ("model > $1", "ASC")] {
            let sql = format!(
                "SELECT v.tenant, v.entry, b.body, v.model FROM \
                 (SELECT tenant, entry, model FROM vectors WHERE {which} ORDER BY model {order}, entry {order} LIMIT $2) v \
                 JOIN bodies b ON b.tenant = v.tenant AND b.entry = v.entry ORDER BY v.model {order}"
            );
            let rows = self.db.query(&sql, &args![model, limit]).await?;
            if !rows.is_empty() {
                let entries = rows.iter();
                return entries
                    .map(|row| {
                        Ok(Unembedded {
                            tenant: row.get(0)?,
                            entry: row.get(1)?,
                            body: row.get(2)?,
                            retry: row.get::<&str>(3)?.starts_with(PUT_OFF),
                        })
                    })
                    .collect();
            }
        }
        Ok(Vec::new())
    }

    pub async fn is_unembedded(&self, tenant: &str, entry: &str, model: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM vectors WHERE tenant = $1 AND entry = $2 AND model <> $3";
        Ok(!self.db.query(sql, &args![tenant, entry, model]).await?.is_empty())
    }

    pub async fn embed(&self, model: &str, entries: &[(Unembedded, Embedded)]) -> Result<()> {
        let mut tx = self.db.write().await?;
        for (Unembedded { tenant, entry, .. }, outcome) in entries {
            let later = format!("{PUT_OFF}{}", now().micros());
            let (model, vector) = match outcome {
                Embedded::As(vector) => (model, Some(&vector[..])),
                Embedded::Refused => (model, None),
                Embedded::Later => (&*later, None),
            };
            let sql = "UPDATE vectors SET model = $3, vector = $4 WHERE tenant = $1 AND entry = $2";
            tx.execute(sql, &args![&**tenant, &**entry, model, vector]).await?;
        }
        tx.commit().await
    }

    /// The similarities of the `count` entries nearest to `query`, and of those in `also`. The filter's `limit` bounds
    /// how many vectors leave the database when it cannot score them itself.
    pub async fn nearest(
        &self,
        tenant: &str,
        filter: &EntryFilter<'_>,
        (model, query): (&str, &[f32]),
        count: usize,
        also: &[&str],
    ) -> Result<Nearest> {
        let mut values = args![tenant, filter.users(), model].to_vec();
        let from = format!(
            "FROM chains c CROSS JOIN vectors v WHERE c.tenant = $1 AND v.tenant = $1 AND v.entry = c.entry AND c.user_id {} {}",
            self.db.among(2),
            filter.searching(&self.db, &mut values)
        );
        let mut tx = self.db.read().await?;
        let pending = tx.first(&format!("SELECT count(*) {from} AND v.model <> $3"), &values).await?;
        let mut nearest = Nearest { pending: pending.map_or(Ok(0), |row| row.get(0))?, ..Nearest::default() };
        let (from, n) = (format!("{from} AND v.model = $3 AND v.vector IS NOT NULL"), values.len());
        // The endpoint may have changed what it serves under one name.
        let size = if self.engine() == "postgres" { "cardinality(v.vector)" } else { "length(v.vector) / 4" };
        let misfits =
            tx.query(&format!("SELECT v.entry {from} AND {size} <> {} LIMIT {MISFITS}", query.len()), &values).await?;
        nearest.pending += misfits.len() as i64;

        if let Some(schema) = self.pgvector(&mut tx).await? {
            values.extend(args![query, also.to_vec(), (count + also.len()) as i64]);
            let [query, also, limit] = [n + 1, n + 2, n + 3];
            let sql = format!(
                "SELECT v.entry, {schema}.inner_product(v.vector::{schema}.vector, (SELECT ${query}::{schema}.vector)) AS similarity \
                 {from} AND cardinality(v.vector) = cardinality(${query}) \
                 ORDER BY v.entry = ANY(${also}) DESC, similarity DESC, v.entry DESC LIMIT ${limit}"
            );
            for row in tx.query(&sql, &values).await? {
                nearest.similarity.insert(row.get(0)?, row.get(1)?);
            }
        } else {
            values.push(filter.limit.into());
            let rows = tx
                .query(&format!("SELECT v.entry, v.vector {from} ORDER BY c.entry DESC LIMIT ${}", n + 1), &values)
                .await?;
            nearest.cut = rows.len() as i64 == filter.limit;
            let mut scored = Vec::<(String, f64)>::new();
            for row in rows {
                let vector = row.floats(1)?;
                if vector.len() == query.len() {
                    scored.push((row.get(0)?, vector.iter().zip(query).map(|(a, b)| a * b).sum::<f32>().into()));
                }
            }
            let also: HashSet<_> = also.iter().copied().collect();
            scored.sort_by(|a, b| also.contains(&*b.0).cmp(&also.contains(&*a.0)).then(b.1.total_cmp(&a.1)));
            nearest.similarity.extend(scored.into_iter().take(count + also.len()));
        }
        tx.finish().await;
        if !misfits.is_empty() {
            let ids = misfits.iter().map(|row| row.get(0)).collect::<Result<Vec<&str>>>()?;
            let sql = format!(
                "UPDATE vectors SET model = '', vector = NULL WHERE tenant = $1 AND entry {}",
                self.db.among(2)
            );
            let mut tx = self.db.write().await?;
            tx.execute(&sql, &args![tenant, ids]).await?;
            tx.commit().await?;
        }
        Ok(nearest)
    }

    /// The quoted name of the schema that pgvector is installed in, if it is.
    async fn pgvector(&self, tx: &mut Tx) -> Result<Option<String>> {
        if self.engine() != "postgres" {
            return Ok(None);
        }
        let sql = "SELECT extnamespace::regnamespace::text FROM pg_extension \
                   WHERE extname = 'vector' AND has_schema_privilege(extnamespace, 'USAGE')";
        tx.first(sql, &[]).await?.map(|row| row.get(0)).transpose()
    }
}

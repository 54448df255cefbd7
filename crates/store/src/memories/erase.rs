//! Erasure, the only removal (M1). All of it is in one transaction (M6).

use std::collections::{BTreeSet, HashMap};

use driftline_core::{EntityId, EntityKey, EntityType, Mark, Relation, Source, Timestamp};

use super::MemoryTx;
use crate::db::{Arg, args};
use crate::{Part, RecordId, RecordKey, Result, Store, blob, former, now};

impl Store {
    /// Call after an erasure has committed. Says whether the engine's own files could be cleared of old versions.
    pub async fn scrub(&self) -> Result<bool> {
        self.db.scrub().await
    }

    /// A page of the users who have memories, in order.
    pub async fn users(&self, tenant: &str, after: &str, limit: i64) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT user_id FROM chains WHERE tenant = $1 AND user_id > $2 ORDER BY user_id LIMIT $3";
        self.db.query(sql, &args![tenant, after, limit]).await?.iter().map(|row| row.get(0)).collect()
    }
}

impl MemoryTx<'_> {
    /// The chains of a user.
    pub async fn chains_of_user(&mut self, user_id: &str) -> Result<BTreeSet<String>> {
        self.texts("SELECT chain FROM chains WHERE tenant = $1 AND user_id = $2", user_id.into()).await
    }

    /// The chains with any revision that is about, or rests on, any of these entities or entries.
    pub async fn chains_touching(&mut self, targets: Vec<&str>) -> Result<BTreeSet<String>> {
        let sql = format!(
            "SELECT e.chain FROM deps d JOIN entries e ON e.tenant = $1 AND e.id = d.entry WHERE d.tenant = $1 AND d.target {}",
            self.store.db.among(2)
        );
        self.texts(&sql, targets.into()).await
    }

    /// The ids of every revision of these chains.
    pub async fn revisions(&mut self, chains: Vec<&str>) -> Result<BTreeSet<String>> {
        let sql = format!("SELECT id FROM entries WHERE tenant = $1 AND chain {}", self.store.db.among(2));
        self.texts(&sql, chains.into()).await
    }

    /// Removes whole chains, given the ids of all their revisions, and records each id as of this `kind`.
    pub async fn erase_entries(&mut self, ids: Vec<&str>, kind: &str) -> Result<()> {
        let sql = format!(
            "SELECT DISTINCT subject, user_id FROM chains WHERE tenant = $1 AND entry {}",
            self.store.db.among(2)
        );
        for row in self.tx.query(&sql, &args![self.tenant, ids.clone()]).await? {
            if let Some(key) = RecordKey::of_memories(&self.logged.tenant, row.get(0)?, row.get(1)?) {
                self.erased_records.push(key.id(self.store.digester()));
            }
        }
        for (table, column) in [
            ("bodies", "entry"),
            ("deps", "entry"),
            ("acts", "entry"),
            ("terms", "entry"),
            ("vectors", "entry"),
            ("chains", "entry"),
            ("entries", "id"),
        ] {
            let sql = format!("DELETE FROM {table} WHERE tenant = $1 AND {column} {}", self.store.db.among(2));
            self.tx.execute(&sql, &args![self.tenant, ids.clone()]).await?;
        }
        self.forbid(&ids.iter().map(|id| [kind, id]).collect::<Vec<_>>()).await
    }

    /// Removes what is known of these entities of a type, and leaves marks that keep the feed and readers from bringing them back.
    pub async fn erase_entities(&mut self, ty: &EntityType, keys: &[&EntityKey]) -> Result<()> {
        self.lock_ledger(&ty.source).await?;
        let (tenant, kind) = (self.tenant, &*ty.name);
        let ids: Vec<_> = keys.iter().map(|key| key.id.as_str()).collect();
        let of_them = args![tenant, kind, ids.clone()];
        let sql = self.store.db.for_each("SELECT id, mark FROM marks WHERE tenant = $1 AND kind = $2 AND id", 3);
        let mut known = HashMap::<String, Mark>::new();
        for row in self.tx.query(&sql, &of_them).await? {
            known.insert(row.get(0)?, blob::decode_mark(row.get(1)?)?);
        }
        for relation in ty.belongs_to.iter().filter(|relation| !relation.is_finder()) {
            let parents = ids.iter().map(|id| known.get(*id)?.parent(&relation.kind));
            self.erase_relation_reads(ty, relation, parents.collect()).await?;
        }
        let erased = |id: &&str| {
            let mut mark = known.remove(*id).unwrap_or_default();
            mark.erase(now());
            blob::encode_mark(&mark)
        };
        let marks: Vec<_> = ids.iter().map(erased).collect();
        let rows: Vec<_> = ids.iter().zip(&marks).map(|(id, mark)| args![tenant, kind, *id, &mark[..]]).collect();
        let replace = "ON CONFLICT (tenant, kind, id) DO UPDATE SET mark = excluded.mark";
        self.tx.insert("marks", &rows, replace).await?;

        former::lock(&mut self.tx).await?;
        let among = self.store.db.among(3);
        self.tx
            .execute(&format!("DELETE FROM former_values WHERE tenant = $1 AND kind = $2 AND id {among}"), &of_them)
            .await?;
        // Newer than any read can be, so that one still on its way from a replica is not stored.
        let rows: Vec<_> = ids.iter().map(|id| args![tenant, kind, *id, i64::MAX, i64::MAX, &[0u8][..]]).collect();
        let replace = "ON CONFLICT (tenant, kind, id) DO UPDATE SET version = excluded.version, at = excluded.at, read = excluded.read";
        self.tx.insert("reads", &rows, replace).await?;
        for finder in ty.belongs_to.iter().filter(|relation| relation.is_finder()) {
            let sql = format!("DELETE FROM links WHERE tenant = $1 AND kind = $2 AND child {among}");
            self.tx.execute(&sql, &args![tenant, &*finder.kind, ids.clone()]).await?;
        }
        self.erased_records.extend(keys.iter().map(|key| RecordId::new(self.store.digester(), key, &Part::Facts)));
        Ok(())
    }

    /// The read of a relation has digests of its children's values. If any child's parent is unknown, all reads go.
    async fn erase_relation_reads(
        &mut self,
        child: &EntityType,
        relation: &Relation,
        parents: Option<BTreeSet<Option<&EntityId>>>,
    ) -> Result<()> {
        let of_relation = "FROM reads WHERE tenant = $1 AND kind = $2";
        let parents: BTreeSet<String> = match parents {
            Some(parents) => parents.into_iter().flatten().map(ToString::to_string).collect(),
            None => self.texts(&format!("SELECT id {of_relation}"), (&*relation.kind).into()).await?,
        };
        let ids: Vec<_> = parents.iter().map(String::as_str).collect();
        let sql = format!("DELETE {of_relation} AND id {}", self.store.db.among(3));
        self.tx.execute(&sql, &args![self.tenant, &*relation.kind, ids]).await?;
        for parent in &parents {
            let key = child.relation(relation, EntityId::stored(parent));
            self.erased_records.push(RecordId::new(self.store.digester(), &key, &Part::Facts));
        }
        Ok(())
    }

    /// Removes what may hold an erased entity's values without naming it: payloads, and marks of values no longer found.
    pub async fn erase_leftovers(&mut self, ty: &EntityType) -> Result<()> {
        let sql = "UPDATE dead_letters SET payload = NULL WHERE tenant = $1 AND source = $2 AND payload IS NOT NULL";
        self.tx.execute(sql, &args![self.tenant, &*ty.source.name]).await?;
        for finder in ty.belongs_to.iter().filter(|relation| relation.is_finder()) {
            let sql = "DELETE FROM marks WHERE tenant = $1 AND kind = $2 \
                       AND NOT EXISTS (SELECT 1 FROM links l WHERE l.tenant = $1 AND l.kind = $2 AND l.parent = marks.id)";
            self.tx.execute(sql, &args![self.tenant, &*finder.kind]).await?;
        }
        Ok(())
    }

    /// Records that these were erased. Each is `user`, `entity`, `entry`, `said` or `deleted`, and its name.
    pub async fn forbid(&mut self, names: &[[&str; 2]]) -> Result<()> {
        self.logged.erased = true;
        self.has_erasures = Some(true);
        let (digests, at): (Vec<_>, _) =
            (names.iter().map(|&name| self.store.digester().hex(name)).collect(), now().micros());
        let rows: Vec<_> = digests.iter().map(|digest| args![self.tenant, &**digest, at]).collect();
        self.tx
            .insert(
                "erasures (tenant, digest, at)",
                &rows,
                "ON CONFLICT (tenant, digest) DO UPDATE SET at = excluded.at",
            )
            .await
    }

    /// When any of these was last erased.
    pub async fn erased_at(&mut self, names: &[[&str; 2]]) -> Result<Option<Timestamp>> {
        if self.has_erasures.is_none() {
            let any = self.tx.first("SELECT at FROM erasures WHERE tenant = $1 LIMIT 1", &args![self.tenant]).await?;
            self.has_erasures = Some(any.is_some());
        }
        if self.has_erasures == Some(false) {
            return Ok(None);
        }
        let digests: Vec<_> = names.iter().map(|&name| self.store.digester().hex(name)).collect();
        let sql = format!("SELECT max(at) FROM erasures WHERE tenant = $1 AND digest {}", self.store.db.among(2));
        let row =
            self.tx.first(&sql, &args![self.tenant, digests.iter().map(String::as_str).collect::<Vec<_>>()]).await?;
        Ok(row.map(|row| row.get::<Option<i64>>(0)).transpose()?.flatten().map(Timestamp::from_micros))
    }

    async fn lock_ledger(&mut self, source: &Source) -> Result<()> {
        let blank = blob::encode(&driftline_core::Ledger::default());
        let sql = "INSERT INTO ledgers VALUES ($1, $2, $3) ON CONFLICT (tenant, source) DO UPDATE SET source = $2";
        self.tx.execute(sql, &args![self.tenant, &*source.name, &blank[..]]).await.map(drop)
    }

    async fn texts(&mut self, sql: &str, value: Arg<'_>) -> Result<BTreeSet<String>> {
        self.insert_held_back().await?;
        self.tx.query(sql, &args![self.tenant, value]).await?.iter().map(|row| row.get(0)).collect()
    }
}

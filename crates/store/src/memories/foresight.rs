//! What a transaction learns in a few statements about many writes, so that placing each needs none.

use std::collections::HashMap;

use super::MemoryTx;
use crate::Result;
use crate::db::args;

fn count_active(condition: &str) -> String {
    format!("SELECT count(*) FROM chains WHERE tenant = $1 AND {condition} AND state = 'active'")
}

impl MemoryTx<'_> {
    /// Finds out which of these fingerprints and topics no entry has. Their users must be locked.
    pub async fn expect(&mut self, fingerprints: Vec<&str>, topics: Vec<&str>) -> Result<()> {
        self.insert_held_back().await?;
        let by_fingerprint = "SELECT 1 FROM entries WHERE tenant = $1 AND fingerprint = asked.value";
        let by_topic =
            "SELECT 1 FROM chains WHERE tenant = $1 AND topic <> '' AND topic = asked.value AND state || '' = 'active'";
        for (keys, users) in [(fingerprints, by_fingerprint), (topics, by_topic)] {
            if keys.is_empty() {
                continue;
            }
            let sql =
                format!("SELECT asked.value FROM {} WHERE ({users} LIMIT 1) IS NULL", self.store.db.each(2, "asked"));
            for row in self.tx.query(&sql, &args![self.tenant, keys]).await? {
                self.unused_keys.insert(row.get(0)?);
            }
        }
        Ok(())
    }

    /// How many active chains each of these users has.
    pub async fn count_of_users(&mut self, users: Vec<&str>) -> Result<HashMap<String, i64>> {
        self.count_each(&count_active("user_id = asked.value"), users).await
    }

    /// How many active shared chains each of these subjects has.
    pub async fn count_of_homes(&mut self, homes: Vec<&str>) -> Result<HashMap<String, i64>> {
        if self.tx.is_postgres() {
            return self.count_each("count_shared($1, asked.value)", homes).await;
        }
        self.count_each(&count_active("subject = asked.value AND user_id = ''"), homes).await
    }

    async fn count_each(&mut self, count: &str, keys: Vec<&str>) -> Result<HashMap<String, i64>> {
        if keys.is_empty() {
            return Ok(HashMap::new());
        }
        self.insert_held_back().await?;
        let sql = format!("SELECT asked.value, ({count}) FROM {}", self.store.db.each(2, "asked"));
        let rows = self.tx.query(&sql, &args![self.tenant, keys]).await?;
        rows.iter().map(|row| Ok((row.get(0)?, row.get(1)?))).collect()
    }
}

//! Turns at background work, so that one replica does it at a time. A session lock would not survive a pooler.

use std::time::Duration;

use crate::db::{Tx, args};
use crate::{Result, Store, now};

pub struct Lease {
    name: String,
    holder: i64,
}

impl Lease {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), holder: fastrand::i64(..) }
    }

    /// Whether nobody else has taken it, even if its term has run out.
    pub(crate) async fn is_held(&self, tx: &mut Tx) -> Result<bool> {
        let sql = "SELECT holder FROM leases WHERE name = $1 AND holder = $2";
        Ok(tx.first(sql, &args![&*self.name, self.holder]).await?.is_some())
    }
}

impl Store {
    /// Takes or renews the lease, unless another holds it. A term of zero gives it up.
    pub async fn hold(&self, lease: &Lease, term: Duration) -> Result<bool> {
        let sql = "INSERT INTO leases VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET holder = $2, ends_at = $3 \
                   WHERE leases.holder = $2 OR leases.ends_at <= $4";
        let (mut tx, now) = (self.db.write().await?, now());
        let taken = tx.execute(sql, &args![&*lease.name, lease.holder, (now + term).micros(), now.micros()]).await?;
        tx.commit().await?;
        Ok(taken == 1)
    }
}

//! Each tenant's writers of memories get a share of the connections. They wait for each other's locks while they hold
//! one, so without this a tenant that imports and writes would leave none for the rest.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{Result, StoreError};

const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub(crate) struct Writers {
    share: usize,
    tenants: Mutex<HashMap<String, Arc<Semaphore>>>,
}

impl Writers {
    pub fn new(connections: u32) -> Self {
        Self { share: (connections as usize / 4).max(2), tenants: Mutex::default() }
    }

    pub async fn turn(&self, tenant: &str) -> Result<OwnedSemaphorePermit> {
        let turns = self.of(tenant);
        let turn = tokio::time::timeout(LONGEST_WAIT, turns.acquire_owned()).await.ok().and_then(Result::ok);
        turn.ok_or_else(|| {
            StoreError::Unavailable("this tenant's other writes, such as an import, took too long".into())
        })
    }

    fn of(&self, tenant: &str) -> Arc<Semaphore> {
        let mut tenants = self.tenants.lock().unwrap_or_else(PoisonError::into_inner);
        tenants.entry(tenant.into()).or_insert_with(|| Arc::new(Semaphore::new(self.share))).clone()
    }
}

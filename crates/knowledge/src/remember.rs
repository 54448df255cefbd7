//! Writes to memory, as this replica's next lookup will see them.

use driftline_core::Timestamp;
use driftline_fields::Policy;
use driftline_memory::{Action, Caller, Memory, MemoryError, NewMemory, Statement, Written};
use driftline_store::Receipt;

use crate::{Knowledge, KnowledgeError};

pub struct Remembered {
    pub written: Written,
    /// Absent if the store failed just after the commit. The memory is saved all the same.
    pub memory: Option<Memory>,
    pub awaits_embedding: bool,
}

impl Knowledge {
    pub async fn remember(
        &self,
        caller: &Caller,
        new: NewMemory,
        idempotency_key: Option<&str>,
        started: Timestamp,
    ) -> Result<Remembered, KnowledgeError> {
        let written = self.memories.write(caller, new, idempotency_key, started).await?;
        // The write has just refreshed what its memory depends on, so the source is not asked again.
        let read_back = async {
            self.follower.catch_up().await?;
            self.memories.written(caller, &written, Policy::as_known(started)).await
        };
        match read_back.await {
            // The retry of a write that has been erased since must not be told that it is saved.
            Err(erased @ MemoryError::NotFound(_)) => Err(erased.into()),
            memory => {
                let awaits_embedding = self.memories.awaits_embedding(&caller.tenant, &written).await;
                Ok(Remembered { memory: memory.ok(), written, awaits_embedding })
            }
        }
    }

    /// Confirms, disputes, retracts or approves a memory.
    pub async fn review(
        &self,
        caller: &Caller,
        id: &str,
        action: Action,
        statement: Statement,
        started: Timestamp,
    ) -> Result<(Receipt, Option<Memory>), KnowledgeError> {
        let receipt = self.memories.review(caller, id, action, statement, started).await?;
        Ok((receipt, self.read_back(caller, id, started).await.ok()))
    }

    /// Call after a commit. It stands whatever happens here, and a replica that falls behind flags its memories.
    pub async fn reflect(&self) {
        let _ = self.follower.catch_up().await;
    }

    async fn read_back(&self, caller: &Caller, id: &str, started: Timestamp) -> Result<Memory, MemoryError> {
        self.follower.catch_up().await?;
        self.memories.get(caller, id, Policy::as_known(started)).await
    }
}

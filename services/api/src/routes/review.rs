//! Evidence for and against one memory, its retraction and its approval.

use axum::extract::State as AppState;
use driftline_core::{Freshness, Reason};
use driftline_memory::{Action, Change, Memory, State, Statement};
use driftline_store::Receipt;
use serde::Serialize;
use utoipa::ToSchema;

use super::{ReceiptBody, Reply, Shared};
use crate::access::{Access, HoldsValues};
use crate::extract::{Json, Path};
use crate::keys::Scope;

/// The memory afterwards. Only the receipt is there if the store failed just after the commit.
#[derive(Serialize, ToSchema)]
pub struct Reviewed {
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<State>,
    #[serde(skip_serializing_if = "Option::is_none")]
    confidence: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    freshness: Option<Freshness>,
    /// Why it is not fresh, even now.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    changes: Vec<Change>,
    receipt: ReceiptBody,
}

impl Reviewed {
    fn new(id: String, receipt: Receipt, memory: Option<Memory>) -> Self {
        Self {
            id,
            state: memory.as_ref().map(Memory::state),
            confidence: memory.as_ref().map(|memory| memory.confidence),
            freshness: memory.as_ref().map(|memory| memory.freshness),
            reason: memory.as_ref().and_then(|memory| memory.reason),
            changes: memory.map(|memory| memory.changes).unwrap_or_default(),
            receipt: receipt.into(),
        }
    }
}

impl HoldsValues for Reviewed {
    fn without_values(self) -> Self {
        Self { changes: Vec::new(), ..self }
    }
}

macro_rules! review {
    ($(#[$doc:meta])* $name:ident, $path:literal, $operation:literal, $action:ident, $scope:ident) => {
        $(#[$doc])*
        #[utoipa::path(post, path = $path, tag = "memories", operation_id = $operation, params(("id" = String, Path)),
            request_body = Option<Statement>, responses((status = 200, description = "Committed", body = Reviewed)))]
        pub async fn $name(
            AppState(app): Shared,
            access: Access,
            Path(id): Path<String>,
            Json(statement): Json<Statement>,
        ) -> Reply<Reviewed> {
            let caller = access.require_within_reach(&Scope::$scope)?;
            let done = app.knowledge.review(caller, &id, Action::$action, statement, access.started).await;
            Ok(access.screen(done.map(|(receipt, memory)| Reviewed::new(id, receipt, memory)))?.into())
        }
    };
}

review!(
    /// Say that a memory holds now. It is pinned to the present values, and independent evidence raises its confidence.
    confirm, "/v1/memories/{id}/confirm", "confirm_memory", Confirm, Write
);
review!(
    /// Give evidence against a memory. If that is independent, it lowers the confidence.
    dispute, "/v1/memories/{id}/dispute", "dispute_memory", Dispute, Write
);
review!(
    /// Withdraw a memory. It stays in its history, and memories that rest on it go stale.
    retract, "/v1/memories/{id}/retract", "retract_memory", Retract, Write
);
review!(
    /// Release a memory from quarantine.
    approve, "/v1/memories/{id}/approve", "approve_memory", Approve, Admin
);

//! Why a memory was not written or found.

use driftline_core::Value;
use driftline_fields::FieldsError;
use driftline_store::StoreError;

use crate::State;

#[derive(Clone, Debug, thiserror::Error)]
pub enum MemoryError {
    #[error("{0}")]
    Invalid(String),
    #[error("there is no memory {0:?} that this key can see")]
    NotFound(String),
    #[error("this key is bound to one user, and cannot act for another or change shared memories")]
    OtherUser,
    /// It is the same for all that lies outside, whether or not that exists.
    #[error("this key or token is held to one entity, and that is outside its reach")]
    Outside,
    #[error("{0} has too many descendants to go through; give `about`")]
    TooManyDescendants(String),
    #[error("memory {id} has been superseded by {latest}; read that one, and act on it instead (M1)")]
    Superseded { id: String, latest: String },
    #[error("memory {id} is {}; write a new one instead", .state.code())]
    Ended { id: String, state: State },
    #[error("this Idempotency-Key was used for a different request; use a new key for each memory")]
    KeyReused,
    #[error("the source contradicts the claim about {field} of {entity}; `current` is its value (M4)")]
    Contradicted { entity: String, field: String, current: Option<Value> },
    #[error("{target} is not as it was shown; look again, and send what you see as `observed` (M12)")]
    Moved { target: String, current: Option<Value> },
    #[error("approving it would now replace {}; look again, and send that as `replaces` (M12)", .0.as_deref().unwrap_or("nothing"))]
    ReplacesAnother(Option<String>),
    #[error("{entity} does not exist, so there is no value to pin (M2)")]
    Gone { entity: String },
    #[error("no value of {target} is known to pin ({cause}); send the one that you saw as `observed` (M2)")]
    NothingToPin { target: String, cause: String },
    /// It never quotes what matched.
    #[error("the do-not-store rule {rule:?} refuses this memory: {advice}")]
    Refused { rule: String, advice: String },
    #[error("memory {explicit} was saved on purpose in this turn, which suppresses automatic saves")]
    Suppressed { explicit: String },
    #[error("memory {id} stands, because {why}; retract it first if it is wrong")]
    Outranked { id: String, why: &'static str },
    #[error(
        "this scope has its cap of {cap} memories; retract some, such as the lowest-ranked in `drop`, or raise memory.scope_cap"
    )]
    Full { cap: u32, drop: Vec<String> },
    #[error("nothing was imported:\n{}", .0.join("\n"))]
    BadImport(Vec<String>),
    #[error("nothing was saved, because the extraction endpoint failed: {0}")]
    Extraction(String),
    #[error("{0} needs the scope admin")]
    NeedsAdmin(&'static str),
    #[error("another replica is doing this work on the tenant's memories; try again when it has finished")]
    Busy,
    #[error(transparent)]
    Fields(#[from] FieldsError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

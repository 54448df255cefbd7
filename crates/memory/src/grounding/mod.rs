//! Grounding (M8): a text is tied to the values that it states, so that it goes stale when they change.
//!
//! `surroundings` collects the records around a text, and `matching` finds their values in it. Each find
//! becomes a `Pin`, which callers see as a [`Mention`]. `baseline` keeps digests of the entity's other fields (M9).
//! `later` has all that happens after the write: the first minute, a source that was down, and a confirmation.

mod baseline;
mod later;
mod matching;
mod pin;
mod surroundings;

use std::time::Duration;

pub(crate) use baseline::Baseline;
use driftline_core::{Name, Timestamp};
use driftline_fields::{OnStale, Policy, Reads, Selection, Target, Want};
use driftline_store::{StoreError, StoredGrounding, now};
pub use pin::Mention;
pub(crate) use pin::Pin;
use serde::{Deserialize, Serialize};
pub(crate) use surroundings::IdPatterns;
use utoipa::ToSchema;

use crate::body::{self, Body};
use crate::{Kind, Memories};

/// How long after a write a stated value may still arrive.
const OPEN_FOR: Duration = Duration::from_secs(60);
/// How long before the end of that the source is asked.
const LAST_LOOK: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum GroundingStatus {
    #[default]
    Done,
    /// Some records could not be read, so more mentions may follow.
    Pending,
    /// Its writer or its kind rules mentions out.
    Off,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Grounding {
    pub status: GroundingStatus,
    pub pins: Vec<Pin>,
    pub baseline: Option<Baseline>,
    /// Until then, a value that the text states and that arrives in the source becomes a pin.
    pub open_until: Option<Timestamp>,
    /// The entities and relations in which it could arrive, each with the version of its mark.
    pub around: Vec<(String, u64)>,
    /// No event tells of a change to some of those.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_feed: bool,
}

/// How one pass over the records is made.
#[derive(Clone, Copy)]
pub(crate) struct Pass {
    pub reads: Reads,
    pub max_age: Option<Duration>,
    /// Whether values that were replaced a short while ago count too.
    pub with_former: bool,
    /// Whether a value that the text denies counts too. It must not when it has just arrived, as it makes the text false.
    pub with_denied: bool,
}

impl Pass {
    pub const WRITE: Self = Self { reads: Reads::Kept, max_age: None, with_former: true, with_denied: true };
    pub const PRESENT: Self = Self { with_former: false, ..Self::WRITE };
    pub const ARRIVALS: Self = Self { with_denied: false, ..Self::PRESENT };
}

impl Grounding {
    pub fn of_status(status: GroundingStatus) -> Self {
        Self { status, ..Self::default() }
    }

    pub fn stored(&self) -> StoredGrounding {
        StoredGrounding {
            bytes: body::encode(self),
            entities: self.pins.iter().map(|pin| pin.entity.clone()).collect(),
        }
    }

    /// When to read the source for values that have arrived, and that no lookup has found.
    pub fn last_look(&self) -> Option<Timestamp> {
        self.open_until.map(|until| until - LAST_LOOK)
    }

    pub fn is_open(&self, now: Timestamp) -> bool {
        self.open_until.is_some_and(|until| now <= until)
    }
}

impl Memories {
    /// The entity that a user is, if `memory.user_entity` says so and the id fits.
    pub fn user_entity(&self, tenant: &str, user_id: &str) -> Option<Target> {
        self.fields.target(tenant, self.settings.user_entity.as_deref()?, user_id).ok()
    }

    /// `asked` is the writer's `ground`. With `at_once` false, the work is left to the background.
    pub(crate) async fn ground_new(
        &self,
        tenant: &Name,
        body: &Body,
        asked: Option<bool>,
        at_once: bool,
    ) -> Result<Grounding, StoreError> {
        if !asked.unwrap_or(self.settings.ground) || body.kind == Kind::Narrative {
            return self.leave_ungrounded(tenant, body).await;
        }
        if !at_once {
            return Ok(Grounding::of_status(GroundingStatus::Pending));
        }
        let grounding = self.ground(tenant, body, Pass::WRITE).await?;
        let open_until = (!grounding.around.is_empty()).then(|| now() + OPEN_FOR);
        Ok(Grounding { open_until, ..grounding })
    }

    pub(crate) async fn ground(&self, tenant: &Name, body: &Body, pass: Pass) -> Result<Grounding, StoreError> {
        let started = now();
        let surroundings = self.surroundings(tenant, body, pass).await?;
        let own = surroundings.own_entity();
        Ok(Grounding {
            status: if surroundings.is_partial { GroundingStatus::Pending } else { GroundingStatus::Done },
            pins: surroundings.pins(body, started, pass).await,
            baseline: own.map(|resolved| Baseline::take(resolved, self.store.digester(), started)),
            open_until: None,
            around: surroundings.versions(),
            lacks_feed: surroundings.rows.iter().any(|row| row.resolved.want.target.ty.source.feed.is_none()),
        })
    }

    /// No mentions, and a baseline from what is known without asking the source.
    async fn leave_ungrounded(&self, tenant: &Name, body: &Body) -> Result<Grounding, StoreError> {
        let policy = Policy { max_age: None, on_stale: OnStale::Flag, started: now() };
        let wants = self.own_entity(tenant, body).map(|target| Want { target, fields: Selection::All, policy });
        let known = self.fields.gather(wants.into_iter().collect()).await?;
        let baseline = known.first().map(|resolved| Baseline::take(resolved, self.store.digester(), policy.started));
        Ok(Grounding { baseline, ..Grounding::of_status(GroundingStatus::Off) })
    }

    /// The entity whose changes the memory reports.
    fn own_entity(&self, tenant: &str, body: &Body) -> Option<Target> {
        match body.home() {
            Some(home) => self.fields.entity(tenant, home).ok(),
            None => self.user_entity(tenant, body.user_id.as_deref()?),
        }
    }
}

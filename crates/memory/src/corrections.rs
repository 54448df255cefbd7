//! M4: when the source overtakes a claim, its value is appended as a revision, once and off the read path.

use std::sync::Arc;

use crate::body::{Body, Dependency};
use crate::committing::Write;
use crate::grounding::Grounding;
use crate::transaction::Prepared;
use crate::verdict::Correction;
use crate::{Entry, GroundingStatus, Kind, Memories, MemoryError, Provenance, State};

/// Past this many at once, a correction waits for the next read that finds it due.
const MAX_PENDING: usize = 1000;

impl Memories {
    pub(crate) fn correct_later(self: &Arc<Self>, entry: &Arc<Entry>, correction: &Correction) {
        let Some(body) = corrected(entry, correction) else { return };
        let mut pending = self.correcting.lock();
        if pending.len() >= MAX_PENDING || !pending.insert(entry.id.clone()) {
            return;
        }
        let (memories, entry) = (self.clone(), entry.clone());
        tokio::spawn(async move {
            // One at a time, so that corrections leave the store's connections to requests.
            let turn = memories.correcting_turn.lock().await;
            let grounding = Grounding::of_status(GroundingStatus::Off);
            let prepared = Prepared { body, grounding, replaced: Some(entry.clone()) };
            let write =
                Write { author: crate::SYSTEM.into(), prepared, attempt: None, started: driftline_store::now() };
            match memories.commit(&entry.tenant, write).await {
                // Another replica, or a person, got there first.
                Ok(_) | Err(MemoryError::Superseded { .. } | MemoryError::Ended { .. }) => {}
                Err(error) => tracing::warn!(%error, "a correction was not appended; the next read will try again"),
            }
            drop(turn);
            memories.correcting.lock().remove(&entry.id);
        });
    }
}

fn corrected(entry: &Entry, Correction { claim, watermark, as_of }: &Correction) -> Option<Body> {
    let about = entry.body.about.as_ref().filter(|_| entry.state == State::Active)?;
    let pinned = entry.body.depends_on.iter().find(|dependency| dependency.is_on(about, &claim.field))?;
    // Evidence from before the memory was written may be older than what its writer saw.
    if Some(watermark.0) <= pinned.watermark && *as_of < entry.row.at {
        return None;
    }
    let dependency = Dependency {
        observed: Some(claim.value.clone()),
        watermark: Some(watermark.0),
        as_of: Some(*as_of),
        any_change: false,
        ..pinned.clone()
    };
    Some(Body {
        text: format!("The {} of {about} is {}.", claim.field, claim.value.as_json()),
        claim: Some(claim.clone()),
        depends_on: vec![dependency],
        depth: 0,
        kind: Kind::Observation,
        confidence: 1.0,
        provenance: Some(Provenance {
            origin: Some("source".into()),
            reference: Some(about.clone()),
            ..Provenance::default()
        }),
        ambiguous: false,
        ceiling: None,
        turn_id: None,
        quarantine: None,
        replaces: None,
        ..entry.body.clone()
    })
}

//! M12: an act covers what its author saw.

use driftline_core::{Timestamp, Value};

use crate::body::Dependency;
use crate::grounding::Grounding;
use crate::request::Sighting;
use crate::{Caller, Entry, Memories, MemoryError, NewDependency};

const MOST_SIGHTINGS: usize = 1000;

/// What a confirmation is about to pin.
pub(crate) struct Pinned<'a> {
    pub dependencies: &'a [Dependency],
    pub grounding: Option<&'a Grounding>,
}

fn moved(entity: &str, name: &str, current: Option<&Value>) -> MemoryError {
    MemoryError::Moved { target: format!("{name} of {entity}"), current: current.cloned() }
}

impl Memories {
    /// Fails if a value is no longer as it was shown, or if a pin would move to one that was never shown.
    pub(crate) async fn check_sightings(
        &self,
        caller: &Caller,
        entry: &Entry,
        shown: &[Sighting],
        pinned: Pinned<'_>,
        started: Timestamp,
    ) -> Result<(), MemoryError> {
        if shown.len() > MOST_SIGHTINGS || shown.iter().any(|seen| seen.field.is_some() == seen.relation.is_some()) {
            let form = "each with entity, observed, and either field or relation";
            return Err(MemoryError::Invalid(format!("observed takes up to {MOST_SIGHTINGS} items, {form}")));
        }
        let wanted = |seen: &Sighting| {
            let Sighting { entity, field, relation, .. } = seen.clone();
            NewDependency { entity: Some(entity), field, relation, ..NewDependency::default() }
        };
        let present = self.pin(caller, &shown.iter().map(wanted).collect::<Vec<_>>(), None, started).await?;
        for (seen, now) in shown.iter().zip(&present) {
            if !now.observed.as_ref().is_some_and(|value| value.means(&seen.observed)) {
                let name = seen.field.as_deref().or(seen.relation.as_deref()).unwrap_or_default();
                return Err(moved(&seen.entity, name, now.observed.as_ref()));
            }
        }

        let was_shown = |entity: &str, field: &str, value: &Value| {
            present.iter().any(|now| now.is_on(entity, field) && now.observed.as_ref() == Some(value))
        };
        for (new, old) in pinned.dependencies.iter().zip(&entry.body.depends_on) {
            if let (Some(entity), Some(field), Some(value)) = (&new.entity, &new.field, &new.observed)
                && new.observed != old.observed
                && !was_shown(entity, field, value)
            {
                return Err(moved(entity, field, Some(value)));
            }
        }
        // A held caller is not told of what lies outside, so it cannot have been shown that.
        let pins: Vec<_> = pinned.grounding.iter().flat_map(|grounding| &grounding.pins).collect();
        let inside = self.inside(caller, pins.iter().map(|pin| &*pin.entity).collect::<Vec<_>>()).await?;
        for new in pins.into_iter().filter(|pin| inside.contains(&pin.entity)) {
            let has_moved = entry.served_pins().any(|old| old.is_on_field_of(new) && old.observed != new.observed);
            if has_moved && !was_shown(&new.entity, &new.field, &new.observed) {
                return Err(moved(&new.entity, &new.field, Some(&new.observed)));
            }
        }
        Ok(())
    }
}

//! What happens to a grounding after the write.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use driftline_core::{Name, Timestamp, ValuesFrom};
use driftline_fields::{OnStale, Policy, Reads, Selection, Target, Want};
use driftline_store::{Among, StoreError, now};
use tokio::time::Instant;

use super::{Grounding, GroundingStatus, Pass, Pin};
use crate::body::Body;
use crate::{Entry, Kind, Memories, MemoryError, SYSTEM};

const CONFIRMATION_PATIENCE: Duration = Duration::from_secs(2);

impl Grounding {
    /// Takes the pins of a later pass. Words that another field has claimed stay that field's, so a change to one order
    /// cannot hand "pending" to the next. A field's own pin gives way only if `may_move`.
    fn adopt(&mut self, later: Grounding, may_move: bool) {
        let earlier = self.pins.clone();
        let mut has_adopted = false;
        // A foreign key comes after the pins that it led to, and counts only if one of those does.
        for pin in later.pins {
            let is_claimed = earlier.iter().any(|old| old.shares_words_with(&pin) && !old.is_on_field_of(&pin));
            let own = self.pins.iter_mut().find(|old| old.is_on_field_of(&pin));
            match (own, pin.words.is_some()) {
                (Some(old), true) if may_move && !is_claimed && old.observed != pin.observed => *old = pin,
                (None, true) if !is_claimed => {
                    has_adopted = true;
                    self.pins.push(pin);
                }
                (None, false) if has_adopted => self.pins.push(pin),
                _ => {}
            }
        }
        if self.baseline.as_ref().is_none_or(|baseline| baseline.is_blank()) {
            self.baseline = later.baseline;
        }
        self.around = if self.open_until.is_some() { later.around } else { Vec::new() };
        if self.status == GroundingStatus::Pending {
            self.status = later.status;
        }
    }
}

impl Memories {
    /// The entities and relations around an open grounding that have changed since, each with its version now.
    async fn changed_around(&self, entry: &Entry, now: Timestamp) -> Result<Vec<(Target, u64)>, StoreError> {
        let open = entry.grounding.iter().filter(|grounding| grounding.is_open(now));
        let around = open.flat_map(|grounding| &grounding.around);
        let (targets, seen): (Vec<_>, Vec<_>) =
            around.filter_map(|(key, version)| Some((self.keyed(&entry.tenant, key)?, *version))).unzip();
        let versions = self.fields.versions(targets.clone()).await?;
        let changed = targets.into_iter().zip(versions).zip(seen).filter(|((_, version), seen)| version.0 > *seen);
        Ok(changed.map(|((target, version), _)| (target, version.0)).collect())
    }

    /// The entity `customer:42`, or the relation `customer/tickets:42`.
    pub(crate) fn keyed(&self, tenant: &str, key: &str) -> Option<Target> {
        let (kind, id) = key.split_once(':')?;
        match kind.split_once('/') {
            Some((parent, name)) => self.fields.relation(&self.fields.target(tenant, parent, id).ok()?, name).ok(),
            None => self.fields.target(tenant, kind, id).ok(),
        }
    }

    /// For a read during the first minute: the entry with the stated values that have arrived, if any have.
    pub(crate) async fn with_arrivals(&self, entry: &Entry, policy: Policy) -> Result<Option<Arc<Entry>>, MemoryError> {
        let versions = self.changed_around(entry, policy.started).await?.iter().map(|(_, version)| version).sum();
        // A request with its own `max_age` may read, for a pin, what no event has reported yet.
        let may_lead_feed = policy.max_age.is_some() && entry.pins().next().is_some();
        if versions <= entry.versions_looked_at.load(Ordering::Relaxed) && !may_lead_feed {
            return Ok(None);
        }
        let Some(mut grounding) = entry.grounding.clone() else { return Ok(None) };
        let pass = Pass { max_age: policy.max_age, ..Pass::ARRIVALS };
        let pins = grounding.pins.clone();
        let later = self.ground(&entry.tenant, &entry.body, pass).await?;
        let is_whole = later.status == GroundingStatus::Done;
        grounding.adopt(later, true);
        if grounding.pins == pins {
            entry.versions_looked_at.fetch_max(if is_whole { versions } else { 0 }, Ordering::Relaxed);
            return Ok(None);
        }
        self.save_grounding(entry, &grounding).await?;
        Ok(self.load(&entry.tenant, vec![&entry.id]).await?.pop())
    }

    /// Whether there is anything for [`Memories::ground_later`] to do.
    pub(crate) async fn awaits_grounding(&self, entry: &Entry) -> Result<bool, StoreError> {
        let Some(grounding) = &entry.grounding else { return Ok(self.settings.ground) };
        let now = now();
        if grounding.status == GroundingStatus::Pending {
            return Ok(true);
        }
        // What costs a read of the source is looked at once, as late as it can be.
        let is_last_look = grounding.is_open(now) && grounding.last_look().is_some_and(|at| at <= now);
        let changed = self.changed_around(entry, now).await?;
        let is_known = changed.iter().any(|(target, _)| target.ty.values == ValuesFrom::Feed);
        Ok(is_known || is_last_look && (grounding.lacks_feed || !changed.is_empty()))
    }

    /// Grounds against present values. Returns false if it must be tried again.
    pub(crate) async fn ground_later(&self, entry: &Entry) -> Result<bool, MemoryError> {
        let grounding = match entry.grounding.clone() {
            None if entry.body.kind == Kind::Narrative || entry.row.author == SYSTEM => {
                self.leave_ungrounded(&entry.tenant, &entry.body).await?
            }
            known => {
                let pass = match known.as_ref().map(|grounding| grounding.status) {
                    None => Pass { reads: Reads::Dropped, ..Pass::PRESENT },
                    Some(GroundingStatus::Pending) => Pass::PRESENT,
                    Some(_) => Pass { reads: Reads::Dropped, ..Pass::ARRIVALS },
                };
                let mut grounding = known.unwrap_or_else(|| Grounding::of_status(GroundingStatus::Pending));
                let may_move = grounding.is_open(now());
                let later = self.ground(&entry.tenant, &entry.body, pass).await?;
                if later.status == GroundingStatus::Pending {
                    return Ok(false);
                }
                grounding.adopt(later, may_move);
                // That was the last look.
                grounding.lacks_feed &= grounding.last_look().is_some_and(|at| now() < at);
                grounding
            }
        };
        self.save_grounding(entry, &grounding).await
    }

    /// Returns false, and saves nothing, if the entry's grounding has changed since it was loaded.
    pub(crate) async fn save_grounding(&self, entry: &Entry, grounding: &Grounding) -> Result<bool, MemoryError> {
        let mut transaction = self.begin(&entry.tenant, SYSTEM, false).await?;
        let work = async {
            transaction.store.lock_user(&entry.row.user_id).await?;
            let held = transaction.store.find(Among::Id(&entry.id)).await?.pop();
            let Some(held) = held.filter(|held| held.grounding == entry.row.grounding) else { return Ok(false) };
            transaction.store.reground(&held, &grounding.stored()).await?;
            Ok(true)
        };
        let work = work.await;
        Ok(transaction.close(work, false).await?.0)
    }

    /// Whoever confirms a memory says that it holds given the present values. What cannot be read keeps its pin.
    pub(crate) async fn ground_confirmed(&self, entry: &Entry) -> Result<Grounding, StoreError> {
        let is_off = entry.grounding.as_ref().map_or(!self.settings.ground, |old| old.status == GroundingStatus::Off);
        if is_off || entry.body.kind == Kind::Narrative {
            return self.leave_ungrounded(&entry.tenant, &entry.body).await;
        }
        let policy = Policy { max_age: Some(Duration::ZERO), on_stale: OnStale::Refresh, started: now() };
        let want = |(_, target): (&Pin, &Target)| Want { target: target.clone(), fields: Selection::All, policy };
        let deadline = Instant::now() + CONFIRMATION_PATIENCE;
        let evidence = self.fields.glance(entry.pins().map(want).collect(), Reads::Kept, deadline).await?;
        let pass = Pass { max_age: policy.max_age, ..Pass::PRESENT };
        let mut grounding = self.ground(&entry.tenant, &entry.body, pass).await?;
        grounding.around = Vec::new();

        let stated = grounding.pins.clone();
        for ((old, _), resolved) in entry.pins().zip(&evidence) {
            if stated.iter().any(|new| new.is_on_field_of(old) || new.shares_words_with(old)) {
                continue;
            }
            if resolved.is_unreachable() {
                grounding.pins.push(old.clone());
            } else if let Some(value) = resolved.field(&old.field).value {
                let outgrown = old.outgrown || value != old.observed;
                grounding
                    .pins
                    .push(Pin { outgrown, ..Pin::new(resolved, old.field.clone(), value, old.words.clone()) });
            }
        }
        Ok(grounding)
    }

    /// An edit vouches for nothing, so what the new text still states in the same words keeps its pin.
    pub(crate) async fn ground_edited(&self, tenant: &Name, old: &Entry, body: &Body) -> Result<Grounding, StoreError> {
        let Some(earlier) = &old.grounding else { return self.ground_new(tenant, body, None, true).await };
        if earlier.status == GroundingStatus::Off || body.kind == Kind::Narrative {
            return Ok(Grounding { baseline: earlier.baseline.clone(), ..Grounding::of_status(GroundingStatus::Off) });
        }
        if body.text == old.body.text {
            return Ok(earlier.clone());
        }
        let mut kept = Grounding { status: GroundingStatus::Pending, ..Grounding::default() };
        for pin in &earlier.pins {
            let words = pin.words.clone().and_then(|words| old.body.text.get(words));
            let place = words.and_then(|words| body.text.find(words).map(|start| start..start + words.len()));
            kept.pins.extend(place.map(|place| Pin { words: Some(place), ..pin.clone() }));
        }
        kept.adopt(self.ground(tenant, body, Pass::WRITE).await?, true);
        Ok(kept)
    }
}

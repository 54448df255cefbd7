//! An entry and its life. The body never changes (M1); its state and confidence follow from the acts done to it, so
//! replaying the acts up to some time gives what was believed then.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use driftline_core::{ByVolatility, Name, Timestamp, Value};
use driftline_fields::{Fields, Target};
use driftline_store::{EntryRow, StoreError, now};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::body::{self, Body, Dependency};
use crate::grounding::{Grounding, Pin};
use crate::{Claim, Mention, Move, State, redaction};

/// Independent evidence multiplies or divides the odds by this.
const WEIGHT: f64 = 3.0;
/// Evidence never makes a memory certain, and a certain one can still be disputed.
const MOST_CERTAIN: f64 = 0.99;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Confirm,
    Dispute,
    Retract,
    Approve,
    Expire,
    /// A memory of another chain has taken its place: a duplicate, or one that was approved.
    Replace,
    /// It was moved to another entity or user.
    Merge,
}

impl Action {
    pub(crate) fn code(self) -> &'static str {
        ["confirm", "dispute", "retract", "approve", "expire", "replace", "merge"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Act {
    pub action: Action,
    pub author: String,
    pub at: Timestamp,
    /// For `replace`, the id of the other memory.
    pub note: Option<String>,
    /// Who or what vouched for it, if that was independent of all before.
    pub witness: Option<String>,
    /// What a confirmation saw, which replaces the pins.
    pub pins: Option<Vec<Dependency>>,
    /// An approval that only brings an expired memory back for the confirmation after it. Every release knows approvals.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub revival: bool,
    /// A move is stored as a dispute that weighs nothing, since every release knows those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved: Option<Move>,
}

impl Act {
    pub fn new(action: Action, author: &str, note: Option<&str>) -> Self {
        Self {
            action,
            author: author.into(),
            at: now(),
            note: note.map(String::from),
            witness: None,
            pins: None,
            revival: false,
            moved: None,
        }
    }

    /// What it is to callers.
    pub fn shown_action(&self) -> Action {
        if self.moved.is_some() { Action::Merge } else { self.action }
    }

    fn weigh(&self, confidence: f64) -> f64 {
        let factor = if self.action == Action::Confirm { WEIGHT } else { WEIGHT.recip() };
        if self.witness.is_some() { weighed(confidence, factor) } else { confidence }
    }
}

#[derive(Debug)]
pub(crate) struct EarlierPin {
    /// The place of its dependency.
    pub place: usize,
    pub value: Value,
    pub replaced_at: Timestamp,
}

#[derive(Debug)]
pub struct Entry {
    pub id: String,
    pub(crate) tenant: Name,
    pub(crate) row: EntryRow,
    /// With the pins of its last confirmation.
    pub(crate) body: Body,
    pub(crate) acts: Vec<Act>,
    /// Its row holds values that have been excluded since. `body` and `acts` are without them.
    pub(crate) has_excluded: bool,
    /// The values that confirmations have replaced, the oldest first.
    pub(crate) earlier_pins: Vec<EarlierPin>,
    pub(crate) state: State,
    pub(crate) superseded_by: Option<String>,
    pub(crate) confidence: f64,
    pub(crate) verified_at: Timestamp,
    pub(crate) needs_confirmation: bool,
    /// For each dependency, its field's entity or its relation, if the catalog still has that.
    pub(crate) targets: Vec<Option<Target>>,
    /// Absent if nothing has grounded it yet.
    pub(crate) grounding: Option<Grounding>,
    /// For each pin, its entity, if the catalog still has that.
    pub(crate) pin_targets: Vec<Option<Target>>,
    pub(crate) baseline_target: Option<Target>,
    /// The pins that callers see.
    pub(crate) mentions: Arc<[Mention]>,
    /// In its first minute: the sum of the changed versions around it, when a read last found nothing new in them.
    pub(crate) versions_looked_at: AtomicU64,
}

fn weighed(confidence: f64, factor: f64) -> f64 {
    let prior = confidence.clamp(1.0 - MOST_CERTAIN, MOST_CERTAIN);
    let odds = prior / (1.0 - prior) * factor;
    let moved = ((odds / (1.0 + odds)).clamp(1.0 - MOST_CERTAIN, MOST_CERTAIN) * 1e4).round() / 1e4;
    if factor > 1.0 { moved.max(confidence) } else { moved.min(confidence) }
}

/// Sorts as rank does at any moment: the time at which a memory of full confidence would have had the same rank.
pub(crate) fn order(pinned: bool, confidence: f64, verified_at: Timestamp, half_life: Duration) -> i64 {
    let penalty = (confidence.max(1e-6).log2() * half_life.as_micros() as f64) as i64;
    if pinned { i64::MAX } else { verified_at.micros() }.saturating_add(penalty)
}

impl Entry {
    pub(crate) fn load(fields: &Fields, tenant: &Name, row: EntryRow) -> Result<Arc<Self>, StoreError> {
        Self::as_of(fields, tenant, row, None)
    }

    /// With a time, the row must be of an entry that was its chain's last then.
    pub(crate) fn as_of(
        fields: &Fields,
        tenant: &Name,
        row: EntryRow,
        time: Option<Timestamp>,
    ) -> Result<Arc<Self>, StoreError> {
        let unreadable = || StoreError::Unreadable("a memory");
        let mut body: Body = body::decode(&row.body).ok_or_else(unreadable)?;
        let mut acts = row
            .acts
            .iter()
            .map(|act| body::decode::<Act>(act).ok_or_else(unreadable))
            .collect::<Result<Vec<_>, _>>()?;
        let mut has_excluded = redaction::withhold_excluded(fields, tenant, &row.author, &mut body);
        for pins in acts.iter_mut().filter_map(|act| act.pins.as_mut()) {
            has_excluded |= redaction::withhold_from_pins(fields, tenant, pins);
        }
        let mut entry = Self {
            has_excluded,
            id: row.id.clone(),
            tenant: tenant.clone(),
            acts: Vec::new(),
            earlier_pins: Vec::new(),
            state: if body.quarantine.is_some() { State::Quarantined } else { State::Active },
            superseded_by: None,
            confidence: body.confidence.min(body.ceiling.unwrap_or(1.0)),
            verified_at: row.at,
            needs_confirmation: body.ambiguous,
            targets: Vec::new(),
            grounding: row.grounding.as_deref().map(|bytes| body::decode(bytes).ok_or_else(unreadable)).transpose()?,
            pin_targets: Vec::new(),
            baseline_target: None,
            mentions: Arc::default(),
            versions_looked_at: AtomicU64::new(0),
            body,
            row,
        };
        acts.into_iter().filter(|act| time.is_none_or(|time| act.at <= time)).for_each(|act| entry.undergo(act));
        if entry.row.latest != entry.id && time.is_none() {
            (entry.state, entry.superseded_by) = (State::Superseded, Some(entry.row.latest.clone()));
        }
        let target = |dependency: &Dependency| {
            let entity = fields.entity(tenant, dependency.entity.as_deref()?).ok()?;
            dependency.relation.as_ref().map_or(Some(entity.clone()), |name| fields.relation(&entity, name).ok())
        };
        entry.body.depends_on.shrink_to_fit();
        entry.targets = entry.body.depends_on.iter().map(target).collect();
        if let Some(Grounding { pins, baseline, .. }) = &entry.grounding {
            entry.pin_targets = pins.iter().map(|pin| fields.entity(tenant, &pin.entity).ok()).collect();
            entry.baseline_target = baseline.as_ref().and_then(|baseline| fields.entity(tenant, &baseline.entity).ok());
        }
        entry.rename_fields();
        if entry.grounding.is_some() {
            entry.mentions = entry.served_pins().filter_map(|pin| pin.mention(&entry.body.text)).collect();
        }
        Ok(Arc::new(entry))
    }

    /// Gives each field that has been renamed its present name.
    fn rename_fields(&mut self) {
        let new_name = |target: &Option<Target>, field: &str| target.as_ref()?.ty.new_name_of(field);
        for (dependency, target) in self.body.depends_on.iter_mut().zip(&self.targets) {
            let Some(field) = &mut dependency.field else { continue };
            let Some(name) = new_name(target, field) else { continue };
            let is_claimed = |claim: &&mut Claim| claim.field == *field && dependency.entity == self.body.about;
            if let Some(claim) = self.body.claim.as_mut().filter(is_claimed) {
                claim.field = name.clone();
            }
            *field = name;
        }
        for (pin, target) in self.grounding.iter_mut().flat_map(|grounding| &mut grounding.pins).zip(&self.pin_targets)
        {
            if let Some(name) = new_name(target, &pin.field) {
                pin.field = name;
            }
        }
    }

    pub fn stored_bytes(&self) -> usize {
        self.row.body.len() + self.row.grounding.as_ref().map_or(0, Vec::len)
    }

    /// The pins whose entities the catalog has.
    pub(crate) fn pins(&self) -> impl Iterator<Item = (&Pin, &Target)> {
        let pins = self.grounding.iter().flat_map(|grounding| &grounding.pins);
        pins.zip(&self.pin_targets).filter_map(|(pin, target)| Some((pin, target.as_ref()?)))
    }

    pub(crate) fn served_pins(&self) -> impl Iterator<Item = &Pin> {
        self.pins().filter(|(pin, target)| target.ty.serves(&pin.field)).map(|(pin, _)| pin)
    }

    pub(crate) fn baseline_entity(&self) -> Option<&str> {
        Some(&self.grounding.as_ref()?.baseline.as_ref()?.entity)
    }

    pub(crate) fn is_past_its_time(&self, now: Timestamp) -> bool {
        self.body.expires_at.is_some_and(|at| at <= now)
    }

    fn undergo(&mut self, act: Act) {
        match act.action {
            Action::Confirm => (self.verified_at, self.needs_confirmation) = (act.at, false),
            Action::Dispute | Action::Merge => {}
            Action::Retract => self.state = State::Retracted,
            Action::Approve => self.state = State::Active,
            Action::Expire => self.state = State::Expired,
            Action::Replace => (self.state, self.superseded_by) = (State::Superseded, act.note.clone()),
        }
        if act.revival && self.is_past_its_time(act.at) {
            self.body.expires_at = None;
        }
        self.confidence = act.weigh(self.confidence).min(self.body.ceiling.unwrap_or(1.0));
        if let Some(pins) = &act.pins {
            let earlier = std::mem::replace(&mut self.body.depends_on, pins.clone()).into_iter().enumerate();
            let replaced_at = act.at;
            self.earlier_pins
                .extend(earlier.filter_map(|(place, on)| Some(EarlierPin { place, value: on.observed?, replaced_at })));
        }
        if let Some(moved) = &act.moved {
            moved.apply(&mut self.body);
        }
        self.acts.push(act);
    }

    /// It went to quarantine, and nobody has released it, whatever has happened to it since.
    pub(crate) fn is_unapproved(&self) -> bool {
        self.body.quarantine.is_some() && !self.acts.iter().any(|act| act.action == Action::Approve)
    }

    pub(crate) fn ever_had_confidence(&self, confidence: f64) -> bool {
        let later = self.acts.iter().scan(self.body.confidence, |current, act| {
            *current = act.weigh(*current).min(self.body.ceiling.unwrap_or(1.0));
            Some(*current)
        });
        [self.body.confidence].into_iter().chain(later).any(|past| past == confidence)
    }

    pub(crate) fn rank(&self, half_life: Duration, now: Timestamp) -> f64 {
        let halvings = if self.body.pinned { 0.0 } else { now.since(self.verified_at).div_duration_f64(half_life) };
        (self.confidence * 0.5f64.powf(halvings) * 1e4).round() / 1e4
    }

    pub(crate) fn order(&self, half_life: Duration) -> i64 {
        order(self.body.pinned, self.confidence, self.verified_at, half_life)
    }

    /// When consolidation will end it, if nothing else does.
    pub(crate) fn end(&self, lifetimes: &ByVolatility) -> Option<Timestamp> {
        let by_age = self.body.lifetime(lifetimes).map(|lifetime| self.verified_at + lifetime);
        by_age.into_iter().chain(self.body.expires_at).min()
    }

    /// Whether it has nothing to be checked against, and has gone unverified for longer than its class allows.
    pub(crate) fn has_outlived(&self, lifetimes: &ByVolatility, now: Timestamp) -> bool {
        let lifetime =
            lifetimes.of(self.body.volatility).filter(|_| !self.body.pinned && self.body.depends_on.is_empty());
        lifetime.is_some_and(|lifetime| self.verified_at + lifetime < now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn evidence_moves_the_odds_threefold_and_never_to_certainty() {
        assert_eq!([weighed(0.5, WEIGHT), weighed(0.75, WEIGHT.recip()), weighed(0.98, WEIGHT)], [0.75, 0.5, 0.99]);
        assert_eq!(
            [weighed(1.0, WEIGHT), weighed(1.0, WEIGHT.recip()), weighed(0.0, WEIGHT.recip())],
            [1.0, 0.9706, 0.0]
        );
    }

    #[test]
    fn half_the_confidence_ranks_like_one_half_life_of_age() {
        let (half_life, at) = (Duration::from_secs(100), Timestamp::from_millis(1_000_000));
        assert_eq!(order(false, 0.5, at, half_life), order(false, 1.0, at - half_life, half_life));
        assert!(order(true, 0.1, at - half_life * 9, half_life) > order(false, 1.0, at, half_life));
    }
}

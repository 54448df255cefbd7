//! M9: which fields of a memory's entity have changed since it was written. Only digests are kept for that.

use std::collections::BTreeMap;

use driftline_core::{Digester, EntityType, Freshness, Name, Reason, Timestamp};
use driftline_fields::Resolved;
use driftline_grounding::is_bookkeeping;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Baseline {
    pub entity: String,
    at: Timestamp,
    /// The version of the entity's mark.
    version: u64,
    digests: Digests,
}

/// Of each field's value, and of the feed's spelling of it if that differs. They stay JSON until the entity changes,
/// which keeps a cached memory small and quick to unpack.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Digests(Box<RawValue>);

impl Digests {
    fn new(by_field: &BTreeMap<Name, Vec<u64>>) -> Self {
        Self(serde_json::value::to_raw_value(by_field).expect("the keys are strings"))
    }

    fn by_field(&self) -> BTreeMap<Name, Vec<u64>> {
        serde_json::from_str(self.0.get()).unwrap_or_default()
    }
}

impl PartialEq for Digests {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}

/// Whether a column says something about the entity, rather than about its row.
pub(super) fn is_telling(ty: &EntityType, column: &Name) -> bool {
    !ty.key.contains(column) && ty.version_field.as_ref() != Some(column) && !is_bookkeeping(column)
}

/// The digest of a field's value, unless that is known to be outdated.
fn digest_of_value(resolved: &Resolved, name: &str, digester: &Digester) -> Option<u64> {
    let judged = resolved.field(name);
    let value = judged.value.filter(|_| judged.verdict.freshness() != Freshness::Stale)?;
    Some(digester.field(&resolved.want.target.key, name, &value).number())
}

fn digest_of_event(resolved: &Resolved, name: &str) -> Option<u64> {
    Some(resolved.evidence().mark.field(name)?.digest?.number())
}

impl Baseline {
    /// `resolved` is for all fields.
    pub fn take(resolved: &Resolved, digester: &Digester, at: Timestamp) -> Self {
        let target = &resolved.want.target;
        let mut digests = BTreeMap::new();
        for field in resolved.fields().iter().filter(|field| is_telling(&target.ty, &field.name)) {
            let mut known = Vec::from_iter(digest_of_value(resolved, &field.name, digester));
            known.extend(digest_of_event(resolved, &field.name));
            known.dedup();
            if !known.is_empty() {
                digests.insert(field.name.clone(), known);
            }
        }
        Self {
            entity: target.key.to_string(),
            at,
            version: resolved.evidence().mark.version.0,
            digests: Digests::new(&digests),
        }
    }

    /// Nothing was known of the entity then.
    pub fn is_blank(&self) -> bool {
        self.digests.0.get() == "{}"
    }

    pub fn changed_fields(&self, resolved: &Resolved, digester: &Digester) -> Vec<Name> {
        let (evidence, want) = (resolved.evidence(), &resolved.want);
        let leads_feed = want.target.ty.source.feed.is_none() || want.policy.max_age.is_some();
        let has_later_read = leads_feed && evidence.read.is_some_and(|read| read.started > self.at);
        if evidence.mark.version.0 <= self.version && !has_later_read || resolved.existence().value == Some(false) {
            return Vec::new();
        }
        let has_advanced = |name: &str| {
            let advance = evidence.mark.advance(Some(name));
            // An event that was on its way during the write is no change since.
            advance.watermark.0 > self.version && advance.cause.as_ref().is_none_or(|cause| cause.at >= self.at)
        };
        // All fields advance when a row is first seen. One advances alone only if it differs.
        let has_advanced_alone = |name: &str| evidence.mark.field(name).is_some_and(|field| field.advance.is_some());
        let differs = |name: &str, known: &[u64]| match digest_of_value(resolved, name, digester) {
            Some(digest) => (has_later_read || has_advanced(name)) && !known.contains(&digest),
            None if !has_advanced(name) => false,
            None => digest_of_event(resolved, name).map_or(has_advanced_alone(name), |digest| !known.contains(&digest)),
        };

        let digests = self.digests.by_field();
        let mut names = Vec::new();
        if digests.is_empty() {
            names.extend(evidence.mark.fields.iter().map(|field| &field.name));
            names.retain(|name| has_advanced(name) && has_advanced_alone(name) && is_telling(&want.target.ty, name));
        } else {
            names.extend(digests.iter().filter(|(name, known)| differs(name, known)).map(|(name, _)| name));
        }
        names.retain(|name| !matches!(resolved.field(name).verdict.reason(), Some(Reason::NotServed | Reason::Erased)));
        names.into_iter().cloned().collect()
    }
}

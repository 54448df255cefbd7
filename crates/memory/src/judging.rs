//! Judging a set of memories in two steps, so that their evidence is gathered with the rest of a request's.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use driftline_core::{Freshness, Name, Reason};
use driftline_fields::{OnStale, Policy, Resolved, Selection, Target, Want};
use driftline_store::now;

use crate::pinning::MAX_DEPTH;
use crate::verdict::Finding;
use crate::{Change, Entry, Memories, Memory, MemoryError, State};

const ARRIVALS_PATIENCE: Duration = Duration::from_secs(2);

pub struct MemorySet {
    policy: Policy,
    /// The memories asked about, then those that they rest on.
    entries: Vec<Arc<Entry>>,
    asked: usize,
    /// Where each of the latter is.
    places: HashMap<String, usize>,
    /// The memories that they rest on could not all be loaded.
    incomplete: bool,
}

/// The memories that some others rest on, directly or not, by id.
#[derive(Default)]
pub struct Premises {
    loaded: HashMap<String, Arc<Entry>>,
    incomplete: bool,
}

impl MemorySet {
    pub fn count_wants(&self) -> usize {
        self.entries.iter().map(|entry| entry.count_wants()).sum()
    }

    /// The evidence that [`Memories::conclude`] needs, in this order.
    pub fn wants(&self) -> impl Iterator<Item = Want> {
        self.entries.iter().flat_map(|entry| entry.wants(self.policy))
    }
}

impl Entry {
    /// For its dependencies, then its pins, then its baseline.
    fn wants(&self, policy: Policy) -> impl Iterator<Item = Want> {
        let want = |target: &Target, field: Option<&Name>, policy| Want {
            target: target.clone(),
            fields: Selection::Named(field.into_iter().cloned().collect()),
            policy,
        };
        let dependencies = self.body.depends_on.iter().zip(&self.targets);
        let dependencies =
            dependencies.filter_map(move |(on, target)| Some(want(target.as_ref()?, on.field.as_ref(), policy)));
        let pins = self.pins().map(move |(pin, target)| want(target, Some(&pin.field), policy));
        let baseline = self.baseline_target.iter().map(move |target| {
            // Events tell which fields have changed, so that is worth no read.
            let is_told = target.ty.source.feed.is_some() && policy.max_age.is_none();
            want(target, None, if is_told { Policy { on_stale: OnStale::Flag, ..policy } } else { policy })
        });
        dependencies.chain(pins).chain(baseline)
    }

    fn premise_ids(&self) -> impl Iterator<Item = &str> {
        self.body.depends_on.iter().filter_map(|dependency| dependency.memory.as_deref())
    }

    fn count_wants(&self) -> usize {
        self.targets.iter().chain(&self.pin_targets).chain([&self.baseline_target]).flatten().count()
    }
}

struct Judge<'a> {
    memories: &'a Memories,
    set: &'a MemorySet,
    /// For each entry, the evidence for its wants.
    evidence: Vec<&'a [Resolved]>,
    /// For each premise that has been judged, its finding without changes, and the changes that are its own.
    findings: BTreeMap<usize, (Finding, Vec<Change>)>,
}

impl Memories {
    /// Loads the memories that these rest on. Those always come from the store, so their state is the present one.
    pub async fn set_of(&self, entries: Vec<Arc<Entry>>, policy: Policy) -> MemorySet {
        let premises = self.premises(entries.iter().collect()).await;
        self.set_among(entries, &premises, policy).await
    }

    /// The same, given premises that were loaded for these memories, and perhaps for others too.
    pub async fn set_among(&self, mut entries: Vec<Arc<Entry>>, premises: &Premises, policy: Policy) -> MemorySet {
        let asked = entries.len();
        let mut places = HashMap::new();
        let mut searched = 0;
        while let Some(entry) = entries.get(searched).filter(|_| !premises.loaded.is_empty()).cloned() {
            searched += 1;
            for premise in entry.premise_ids().filter_map(|id| premises.loaded.get(id)) {
                if !places.contains_key(&premise.id) {
                    places.insert(premise.id.clone(), entries.len());
                    entries.push(premise.clone());
                }
            }
        }
        if policy.on_stale != OnStale::Flag {
            let is_open = |entry: &Entry| entry.grounding.as_ref().is_some_and(|it| it.is_open(policy.started));
            for entry in entries.iter_mut().filter(|entry| entry.state == State::Active && is_open(entry)) {
                // Each may wait for a source or a store that is away.
                if now() > policy.started + ARRIVALS_PATIENCE {
                    break;
                }
                // If this fails, the memory keeps the pins that it had.
                if let Ok(Some(moved)) = Box::pin(self.with_arrivals(entry, policy)).await {
                    *entry = moved;
                }
            }
        }
        MemorySet { policy, entries, asked, places, incomplete: premises.incomplete }
    }

    /// One query for each level, however many memories there are. All are of one tenant.
    pub async fn premises(&self, entries: Vec<&Arc<Entry>>) -> Premises {
        let mut premises = Premises::default();
        let mut wanted: BTreeSet<String> =
            entries.iter().flat_map(|entry| entry.premise_ids()).map(String::from).collect();
        // Writes keep to the depth, but an import brings entries that were never checked together.
        for _ in 0..MAX_DEPTH {
            if wanted.is_empty() {
                break;
            }
            let found = Box::pin(self.load(&entries[0].tenant, wanted.iter().map(String::as_str).collect())).await;
            premises.incomplete |= found.is_err();
            let found = found.unwrap_or_default();
            premises.loaded.extend(found.iter().map(|entry| (entry.id.clone(), entry.clone())));
            let next = found.iter().flat_map(|entry| entry.premise_ids());
            wanted = next.filter(|id| !premises.loaded.contains_key(*id)).map(String::from).collect();
        }
        premises.incomplete |= !wanted.is_empty();
        premises
    }

    /// The verdicts, given the evidence for the inquiry's wants. Claims that the source has overtaken get corrected.
    pub fn conclude(self: &Arc<Self>, set: &MemorySet, resolved: &[Resolved]) -> Vec<Memory> {
        let mut judge = Judge::new(self, set, resolved);
        let conclude = |(n, entry): (usize, &Arc<Entry>)| {
            let finding = judge.judge(n);
            if let Some(correction) = &finding.correction {
                self.correct_later(entry, correction);
            }
            Memory::new(entry, finding, entry.rank(self.settings.half_life, set.policy.started))
        };
        set.entries[..set.asked].iter().enumerate().map(conclude).collect()
    }

    /// By what is known already. It reads no source, and corrects nothing.
    pub(crate) async fn judge_quietly(
        &self,
        entries: Vec<Arc<Entry>>,
    ) -> Result<Vec<(Arc<Entry>, Finding)>, MemoryError> {
        self.findings(entries, Policy { max_age: None, on_stale: OnStale::Flag, started: now() }).await
    }

    /// Those that hold personal values, by id. Only a verdict tells whether such a value is an earlier one.
    pub(crate) async fn judge_personal(&self, entries: &[Arc<Entry>]) -> Result<HashMap<String, Memory>, MemoryError> {
        let personal = entries.iter().filter(|entry| entry.has_personal_values()).cloned().collect();
        let judged = self.findings(personal, Policy::refreshing(now())).await?.into_iter();
        Ok(judged.map(|(entry, finding)| (entry.id.clone(), Memory::new(&entry, finding, 0.0))).collect())
    }

    pub(crate) async fn findings(
        &self,
        entries: Vec<Arc<Entry>>,
        policy: Policy,
    ) -> Result<Vec<(Arc<Entry>, Finding)>, MemoryError> {
        let set = self.set_of(entries, policy).await;
        let resolved = match policy.on_stale {
            OnStale::Flag => self.fields.gather(set.wants().collect()).await?,
            _ => self.fields.resolve(set.wants().collect()).await?,
        };
        let mut judge = Judge::new(self, &set, &resolved);
        Ok((0..set.asked).map(|n| (set.entries[n].clone(), judge.judge(n))).collect())
    }

    pub async fn judge(self: &Arc<Self>, entries: Vec<Arc<Entry>>, policy: Policy) -> Result<Vec<Memory>, MemoryError> {
        let set = self.set_of(entries, policy).await;
        let resolved = self.fields.resolve(set.wants().collect()).await?;
        Ok(self.conclude(&set, &resolved))
    }
}

impl<'a> Judge<'a> {
    fn new(memories: &'a Memories, set: &'a MemorySet, mut resolved: &'a [Resolved]) -> Self {
        let evidence = set.entries.iter().map(|entry| resolved.split_off(..entry.count_wants()).unwrap_or_default());
        Self { memories, set, evidence: evidence.collect(), findings: BTreeMap::new() }
    }

    /// With the changes of all that it rests on, each once.
    fn judge(&mut self, n: usize) -> Finding {
        let mut finding = self.judge_alone(n);
        let mut reached = vec![n];
        let mut seen = HashSet::new();
        while let Some(n) = reached.pop() {
            for place in self.set.entries[n].premise_ids().filter_map(|id| self.set.places.get(id)) {
                if let Some((_, changes)) = self.findings.get(place).filter(|_| seen.insert(*place)) {
                    finding.changes.extend(changes.iter().cloned());
                    reached.push(*place);
                }
            }
        }
        if finding.changes.len() > 1 {
            let mut seen = HashSet::new();
            finding.changes.retain(|change| seen.insert(serde_json::to_string(change).unwrap_or_default()));
        }
        finding
    }

    /// With its own changes only.
    fn judge_alone(&mut self, n: usize) -> Finding {
        let entry = &self.set.entries[n];
        let now = self.set.policy.started;
        let mut evidence = self.evidence[n].iter();
        let claimed = entry.body.claim.as_ref().map(|claim| (&entry.body.about, Some(&claim.field)));
        let findings = entry.body.depends_on.iter().zip(&entry.targets).map(|(dependency, target)| {
            let mut finding = match (&dependency.memory, target.as_ref().and_then(|_| evidence.next())) {
                (Some(id), _) => self.judge_premise(id),
                (None, Some(resolved)) => dependency.judge(resolved),
                (None, None) => Finding::new(Freshness::Unverified, Reason::NotServed),
            };
            finding.correction =
                finding.correction.filter(|_| claimed == Some((&dependency.entity, dependency.field.as_ref())));
            finding
        });
        let mut finding = findings.reduce(Finding::and).unwrap_or_else(|| {
            match entry.has_outlived(&self.memories.fields.catalog().lifetimes, now) {
                true => Finding::new(Freshness::Unverified, Reason::LifetimeExceeded),
                false => Finding::new(Freshness::Unsourced, Reason::NoDependencies),
            }
        });
        for (applies, freshness, reason) in [
            (entry.needs_confirmation, Freshness::Unverified, Reason::NeedsConfirmation),
            (entry.is_past_its_time(now), Freshness::Stale, Reason::Overturned),
        ] {
            if applies {
                finding = Finding { as_of: finding.as_of, ..finding.and(Finding::new(freshness, reason)) };
            }
        }

        let mut withdrawn = Vec::new();
        for ((pin, _), resolved) in entry.pins().zip(evidence.by_ref()) {
            if pin.is_withdrawn(resolved) {
                withdrawn.push(pin.clone());
            } else if let Some(stale) = pin.judge(resolved) {
                finding = Finding { as_of: finding.as_of, ..finding.and(stale) };
            }
        }
        let changed_since = evidence.next().map(|resolved| self.changed_since(entry, resolved)).unwrap_or_default();
        Finding { confidence: finding.confidence.min(entry.confidence), withdrawn, changed_since, ..finding }
    }

    /// The changed fields of its entity that it neither declares nor mentions.
    fn changed_since(&self, entry: &Entry, resolved: &Resolved) -> Vec<Name> {
        let Some(baseline) = entry.grounding.as_ref().and_then(|grounding| grounding.baseline.as_ref()) else {
            return Vec::new();
        };
        let mut fields = baseline.changed_fields(resolved, self.memories.store.digester());
        let is_pinned =
            |field: &Name| entry.pins().any(|(pin, _)| pin.entity == baseline.entity && pin.field == *field);
        fields.retain(|field| !is_pinned(field) && !entry.body.declares(&baseline.entity, field));
        fields
    }

    /// A memory that another rests on passes on its verdict.
    fn judge_premise(&mut self, id: &str) -> Finding {
        let MemorySet { entries, places, incomplete, .. } = self.set;
        let ended = |reason| {
            Finding::new(Freshness::Stale, reason).with(Change { memory: Some(id.into()), ..Change::default() })
        };
        let Some(n) = places.get(id).copied() else {
            return if *incomplete {
                Finding::new(Freshness::Unverified, Reason::StoreUnreachable)
            } else {
                ended(Reason::Retracted)
            };
        };
        match entries[n].state {
            State::Active => {}
            State::Superseded => return ended(Reason::Superseded),
            State::Retracted | State::Expired | State::Quarantined => return ended(Reason::Retracted),
        }
        if let Some((known, _)) = self.findings.get(&n) {
            return known.clone();
        }
        // Only a doctored import can make a circle, and this ends it.
        self.findings.insert(n, (ended(Reason::Retracted), Vec::new()));
        let mut finding = self.judge_alone(n);
        let changes = std::mem::take(&mut finding.changes);
        self.findings.insert(n, (finding.clone(), changes));
        finding
    }
}

//! The agent: it asks, remembers what it was told, and holds every fresh answer up to the oracle.

use std::cmp::Ordering;
use std::sync::Arc;

use driftline_core::{Basis, Evidence, Timestamp, Value, ValuesFrom, Verdict, Watermark};

use crate::oracle::{Claim, History, Members};
use crate::plan::{Target, World, shown};
use crate::replica::Gathered;
use crate::run::Failure;
use crate::source::{A, CHILD, COLUMNS};
use crate::store::Store;

const PINS_KEPT: usize = 12;

/// A memory that depends on a field or relation with `any_change`.
struct Pin {
    target: Target,
    claim: Claim,
    saw: (Watermark, Timestamp),
    written: Timestamp,
}

/// How many fresh answers of each kind were checked.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub fields: u64,
    pub present: u64,
    pub gone: u64,
    pub relations: u64,
    pub untouched: u64,
    pub by_feed: u64,
    pub audits: u64,
    /// Pairs of answers that held together.
    pub whole: u64,
    pub views_by_feed: u64,
}

#[derive(Default)]
pub struct Agent {
    pins: Vec<Pin>,
}

pub type Answer = Vec<(Claim, Verdict)>;

fn number(value: &Value) -> Option<u16> {
    value.as_json().parse().ok()
}

/// With feed values, the children and the relation's mark come from the store, whatever the replica has followed.
fn stored_children(w: &World, store: &Store, gathered: &mut Gathered, parent: usize) -> Members {
    gathered.mark = Arc::new(store.mark(&w.key(gathered.target)));
    std::array::from_fn(|key| {
        store.links.get(&w.ids[key])?.as_ref().filter(|id| **id == w.ids[parent])?;
        let mark = store.marks.get(&w.key(Target::Row(CHILD, key)))?;
        let survives = gathered.state.against_truncate(mark) == Ordering::Greater && !gathered.state.uncounted(mark);
        number(&mark.field(COLUMNS[A]).filter(|_| survives && mark.exists == Some(true))?.held.as_ref()?.value)
    })
}

/// Everything that Driftline would say about the target, fresh or not.
pub fn answer(w: &World, store: &Store, gathered: &mut Gathered, oldest: Timestamp) -> Answer {
    match gathered.target {
        Target::Row(table, key) => {
            let evidence = gathered.evidence(w);
            let existence = evidence.existence(oldest);
            let fields = COLUMNS.iter().enumerate().filter_map(|(column, name)| {
                let judged = evidence.field(name, oldest);
                Some((Claim::Field { table, key, column, value: number(judged.value?)? }, judged.verdict))
            });
            let exists = Claim::Exists { table, key, exists: existence.value == Some(true) };
            [(exists, existence.verdict)].into_iter().chain(fields).collect()
        }
        Target::Children(parent) => {
            let members = match w.plan.values {
                ValuesFrom::Feed => stored_children(w, store, gathered, parent),
                ValuesFrom::Reader => w.ids.each_ref().map(|id| number(gathered.read.as_ref()?.value(id.as_str())?)),
            };
            vec![(Claim::Children { parent, members }, gathered.evidence(w).relation(w.relation(), oldest))]
        }
    }
}

fn watermark(evidence: &Evidence<'_>, claim: Claim) -> Option<Watermark> {
    match claim {
        Claim::Field { column, .. } => Some(evidence.watermark(Some(COLUMNS[column]))),
        Claim::Children { .. } => Some(evidence.relation_watermark()),
        Claim::Exists { .. } => None,
    }
}

impl Agent {
    /// The promise, for an answer and for the memories that depend on its target.
    pub fn check(
        &self,
        w: &World,
        history: &History,
        (gathered, answer): (&Gathered, &Answer),
        oldest: Timestamp,
        tally: &mut Tally,
    ) -> Result<(), Failure> {
        let fresh = |verdict: Verdict| verdict.dated().filter(|_| verdict.is_fresh());
        let broken = |what: String| Failure::FalseFresh(format!("{what}\n{:?}\n{:?}", gathered.state, gathered.mark));
        for (claim, dated) in answer.iter().filter_map(|&(claim, verdict)| Some((claim, fresh(verdict)?))) {
            if dated.as_of < oldest || !history.held(claim, dated.as_of, w.now) {
                return Err(broken(format!("{claim:?} as of {} by {:?}", shown(dated.as_of), dated.basis)));
            }
            tally.by_feed += u64::from(dated.basis == Basis::Feed);
            *match claim {
                Claim::Field { .. } => &mut tally.fields,
                Claim::Exists { exists: true, .. } => &mut tally.present,
                Claim::Exists { exists: false, .. } => &mut tally.gone,
                Claim::Children { .. } => &mut tally.relations,
            } += 1;
        }
        let evidence = gathered.evidence(w);
        for &Pin { claim, saw, written, .. } in self.pins.iter().filter(|pin| pin.target == gathered.target) {
            let verdict = match claim {
                Claim::Field { column, .. } => evidence.untouched(COLUMNS[column], saw, oldest),
                _ => evidence.relation_untouched(w.relation(), saw, oldest),
            };
            let Some(as_of) = fresh(verdict).map(|dated| dated.as_of) else { continue };
            if as_of < oldest || as_of > w.now || !history.held_until(claim, saw.1, written, as_of) {
                let [seen, written, as_of] = [saw.1, written, as_of].map(shown);
                return Err(broken(format!("{claim:?}, seen at {written} as of {seen}, untouched as of {as_of}")));
            }
            tally.untouched += 1;
        }
        Ok(())
    }

    /// Writes a memory about one fresh part of the answer.
    pub fn remember(&mut self, w: &mut World, gathered: &Gathered, answer: &Answer) {
        let (claim, verdict) = answer[w.rng.usize(..answer.len())];
        let as_of = verdict.dated().filter(|_| verdict.is_fresh()).map(|dated| dated.as_of);
        if let Some(saw) = watermark(&gathered.evidence(w), claim).zip(as_of) {
            if self.pins.len() == PINS_KEPT {
                self.pins.swap_remove(w.rng.usize(..PINS_KEPT));
            }
            self.pins.push(Pin { target: gathered.target, claim, saw, written: w.now });
        }
    }
}

//! An API replica: the service's own view and cache, which lag, with loads and reads in flight, and the auditor.

use std::collections::BTreeMap;
use std::sync::Arc;

use driftline_core::{
    Audit, ByVolatility, Catalog, Difference, Evidence, Mark, Read, Stamp, Timestamp, TypeState, Value, Visibility,
};
use driftline_fields::{CacheSize, Ticket, View};
use driftline_store::{Facts, Part, RecordKey, StartingPoint};

use crate::oracle::members;
use crate::plan::{START, Sabotage, Target, World, shown};
use crate::run::Failure;
use crate::source::{Database, Tables};
use crate::store::{Store, cursor};

/// Room for every packed record, and for only some unpacked ones.
const CACHE: CacheSize = CacheSize(200_000);

/// What a verdict is computed from.
pub struct Gathered {
    pub target: Target,
    pub state: Arc<TypeState>,
    pub mark: Arc<Mark>,
    pub read: Option<Arc<Read>>,
}

impl Gathered {
    fn new(w: &World, view: &View, target: Target, Facts { mark, read }: Facts) -> Self {
        let mut state = view.state(&w.types[target.table()]).clone();
        if w.sabotage == Some(Sabotage::WipeDoubts) {
            state = Arc::new(TypeState { doubt: None, reads_from: Timestamp::NEVER, ..TypeState::clone(&state) });
        }
        Self { target, state, mark, read }
    }

    pub fn evidence<'a>(&'a self, w: &'a World) -> Evidence<'a> {
        Evidence { ty: &w.types[self.target.table()], state: &self.state, mark: &self.mark, read: self.read.as_deref() }
    }

    fn stamp(&self, w: &World) -> Stamp {
        Stamp { key: w.key(self.target), state: self.state.clone(), mark: self.mark.clone(), started: w.now }
    }
}

struct Flight {
    before: Gathered,
    stamp: Stamp,
    audit: bool,
    found: Option<(Tables, Visibility)>,
}

/// A lookup that missed the cache, and waits for the store.
struct Load {
    target: Target,
    /// As it was when the lookup began.
    view: View,
    ticket: Ticket,
    found: Option<Facts>,
}

/// An auditor's read, waiting for the frontier to pass its end.
struct Check {
    served: Gathered,
    read: Arc<Read>,
    ended: Timestamp,
}

pub struct Replica {
    pub stalled_until: Timestamp,
    pub audits: u64,
    pub view: View,
    loads: Vec<Load>,
    flights: Vec<Flight>,
    checks: Vec<Check>,
    discoveries: Vec<(Target, Difference, Arc<Read>)>,
}

fn keep_newer(reads: &mut BTreeMap<Target, Arc<Read>>, target: Target, read: &Arc<Read>) {
    if reads.get(&target).is_none_or(|known| read.supersedes(known)) {
        reads.insert(target, read.clone());
    }
}

impl Replica {
    pub fn new(w: &World) -> Self {
        let catalog = Catalog {
            sources: vec![w.types[0].source.clone()],
            types: w.all_types(),
            lifetimes: ByVolatility::LIFETIMES,
        };
        let snapshot = StartingPoint { cursor: cursor(), ledgers: Vec::new() };
        Self {
            stalled_until: START,
            audits: 0,
            view: View::start(&Arc::new(catalog), &snapshot, CACHE, &w.digester),
            loads: Vec::new(),
            flights: Vec::new(),
            checks: Vec::new(),
            discoveries: Vec::new(),
        }
    }

    /// A cache miss is filled from the store as it is now, which may be ahead of this replica's view.
    pub fn gather(&mut self, w: &World, store: &Store, target: Target) -> Gathered {
        let cache = &self.view.cache;
        let cached = cache.facts(&w.key(target));
        let facts = cached.unwrap_or_else(|ticket| cache.fill_facts(&w.real(target), ticket, store.facts(w, target)));
        Gathered::new(w, &self.view, target, facts)
    }

    /// Starts a lookup whose load takes some steps. Says whether it did miss the cache.
    pub fn load_slowly(&mut self, w: &World, target: Target) -> bool {
        let Err(ticket) = self.view.cache.facts(&w.key(target)) else { return false };
        self.loads.push(Load { target, view: self.view.clone(), ticket, found: None });
        true
    }

    /// The slow lookups that end at this step.
    pub fn finish_loads(&mut self, w: &mut World, store: &Store) -> Vec<Gathered> {
        let mut finished = Vec::new();
        for mut load in std::mem::take(&mut self.loads) {
            if load.found.is_none() && w.acts() {
                load.found = Some(store.facts(w, load.target));
            }
            let Some(facts) = load.found.take_if(|_| w.calm || w.one_in(3)) else {
                self.loads.push(load);
                continue;
            };
            let Load { target, view, mut ticket, .. } = load;
            if w.sabotage == Some(Sabotage::FillLate) {
                ticket = view.cache.facts(&w.key(target)).err().unwrap_or(ticket);
            }
            let facts = view.cache.fill_facts(&w.real(target), ticket, facts);
            finished.push(Gathered::new(w, &view, target, facts));
        }
        finished
    }

    pub fn evict(&mut self, w: &World, target: Target) {
        self.view.cache.remove(&RecordKey { entity: w.key(target), part: Part::Facts });
    }

    pub fn forget_reads(&mut self, w: &World, store: &mut Store) {
        Target::all().for_each(|target| self.evict(w, target));
        store.reads.clear();
    }

    /// Starts a refresh or an audit, unless one is running.
    pub fn read(&mut self, w: &World, before: Gathered, audit: bool) {
        if !self.flights.iter().any(|flight| flight.before.target == before.target && flight.audit == audit) {
            self.flights.push(Flight { stamp: before.stamp(w), before, audit, found: None });
        }
    }

    pub fn step(&mut self, w: &mut World, db: &Database, store: &mut Store) -> Result<(), Failure> {
        if w.now >= self.stalled_until && w.acts() {
            self.report(w, store);
            self.follow(w, store);
        }
        for mut flight in std::mem::take(&mut self.flights) {
            if flight.found.is_none() && w.acts() {
                flight.found = Some(db.select(w));
            }
            match flight.found.take_if(|_| w.calm || w.rng.bool()) {
                Some((tables, visibility)) => self.land(w, store, flight, &tables, &visibility),
                None => self.flights.push(flight),
            }
        }
        for check in std::mem::take(&mut self.checks) {
            let target = check.served.target;
            let after = Gathered { read: check.served.read.clone(), ..self.gather(w, store, target) };
            match after.evidence(w).audit(&check.read, check.ended) {
                Audit::Pending => self.checks.push(check),
                Audit::Void => {}
                Audit::Agrees => {
                    self.audits += 1;
                    self.keep(w, store, after, check.read);
                }
                Audit::Miss(miss) => {
                    return Err(Failure::FalseMiss(format!(
                        "{target:?} {miss:?}: {:?} against {:?}",
                        after.read, check.read
                    )));
                }
            }
        }
        Ok(())
    }

    fn follow(&mut self, w: &mut World, store: &mut Store) {
        let count = if w.acts() { store.log.len() } else { w.rng.usize(..=store.log.len()) };
        let entries: Vec<_> = store.log.drain(..count).collect();
        self.view = self.view.follow(&entries, w.now).0;
    }

    fn land(&mut self, w: &mut World, store: &mut Store, flight: Flight, tables: &Tables, visibility: &Visibility) {
        let target = flight.before.target;
        let late = w.sabotage == Some(Sabotage::StampLate);
        let stamp = if late { self.gather(w, store, target).stamp(w) } else { flight.stamp };
        let ty = &w.types[target.table()];
        let mut read = match target {
            Target::Row(table, key) => {
                stamp.entity_read(ty, tables[table][key].map(|row| w.values(&row)), visibility, &w.digester)
            }
            Target::Children(parent) => {
                let children = w.ids.iter().zip(members(tables, parent));
                let values = children.filter_map(|(id, a)| Some((id.as_str().into(), Value::from(i64::from(a?)))));
                stamp.relation_read(ty, values.collect(), visibility)
            }
        };
        read.ended = Some(w.now);
        if w.sabotage == Some(Sabotage::ClaimProof) {
            (read.existence_proven, read.unproven) = (true, Vec::new());
        }
        let Read { at, version, values, existence_proven, unproven, .. } = &read;
        let (kind, at) = (if flight.audit { "audit" } else { "read" }, shown(*at));
        w.note(format_args!(
            "{kind} of {target:?} as of {at}, {version:?}: {values:?}, proven {existence_proven} but for {unproven:?}"
        ));
        if flight.audit {
            self.checks.push(Check { served: flight.before, read: Arc::new(read), ended: w.now });
        } else {
            self.keep(w, store, flight.before, Arc::new(read));
        }
    }

    fn keep(&mut self, w: &World, store: &mut Store, before: Gathered, read: Arc<Read>) {
        let target = before.target;
        let cached = self.view.cache.keep_read(&w.key(target), &read);
        let mark = cached.as_ref().map_or(&before.mark, |facts| &facts.mark);
        let discovery = Evidence { mark, ..before.evidence(w) }.discovery(&read);
        match discovery.filter(|_| matches!(target, Target::Row(..))) {
            Some(_) if w.plan.drops_discoveries => {}
            Some(difference) => self.discoveries.push((target, difference, read)),
            None => keep_newer(&mut store.reads, target, &read),
        }
    }

    fn report(&mut self, w: &mut World, store: &mut Store) {
        for (target, difference, read) in self.discoveries.drain(..) {
            let (ty, id) = (w.types[target.table()].clone(), w.key(target).id);
            let restamped = store.transact(w, |batch, _| batch.discover(&ty, &id, &difference, &read));
            w.note(format_args!("discovery in {target:?}: {difference:?}, restamped {}", restamped.is_some()));
            keep_newer(&mut store.reads, target, &restamped.map_or(read, Arc::new));
        }
    }
}

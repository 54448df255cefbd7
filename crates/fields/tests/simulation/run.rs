//! One run: a storm of writes, faults and questions, and then a calm in which every answer must recover.

use driftline_core::{Basis, Timestamp, Transport, ValuesFrom};

use crate::agent::{Agent, Answer, Tally, answer};
use crate::broker::Broker;
use crate::connector::Connector;
use crate::consumer::Consumer;
use crate::oracle::{Claim, History};
use crate::plan::{Fault, START, Target, World, ms, shown};
use crate::replica::{Gathered, Replica};
use crate::source::{Database, EXTRA, KEYS, NOTE, Write};
use crate::store::Store;
use crate::{derived, whole};

const STORM_STEPS: usize = 130;
const CALM_ROUNDS: usize = 16;

#[derive(Debug)]
pub enum Failure {
    FalseFresh(String),
    FalseMiss(String),
    NoRecovery(String),
}

pub struct Run<'a> {
    w: &'a mut World,
    tally: &'a mut Tally,
    db: Database,
    connectors: Vec<Connector>,
    broker: Broker,
    consumer: Consumer,
    store: Store,
    replica: Replica,
    agent: Agent,
    subscribed: bool,
    /// Something happened that feed values recover from only by a snapshot.
    needs_snapshot: bool,
}

impl<'a> Run<'a> {
    pub fn new(w: &'a mut World, tally: &'a mut Tally) -> Self {
        let broker = Broker::new(w);
        Self {
            db: Database::new(w),
            connectors: (0..w.plan.connectors).map(|number| Connector::new(w, number)).collect(),
            consumer: Consumer::new(&broker),
            broker,
            store: Store::default(),
            replica: Replica::new(w),
            agent: Agent::default(),
            subscribed: false,
            needs_snapshot: w.plan.retention || !w.plan.initial_snapshot,
            w,
            tally,
        }
    }

    pub fn storm(&mut self) -> Result<(), Failure> {
        let targets: Vec<_> = Target::all().collect();
        for step in 0..STORM_STEPS {
            if step == self.w.plan.subscribe_at {
                self.subscribe();
            }
            let pause = self.w.rng.u64(1..60);
            self.pass(pause);
            if self.w.one_in(self.w.plan.write_every) {
                self.db.write(self.w);
            }
            self.pass(1);
            if self.w.one_in(12)
                && let Some(&fault) = self.w.rng.choice(&self.w.plan.faults)
            {
                self.inject(fault);
            }
            self.work()?;
            for _ in 0..3 {
                let target = targets[self.w.rng.usize(..targets.len())];
                let budget = ms([0, 300, 1000, 1000, 60_000, 60_000][self.w.rng.usize(..6)]);
                if self.w.one_in(10) {
                    self.replica.evict(self.w, target);
                }
                if !(self.w.one_in(3) && self.replica.load_slowly(self.w, target)) {
                    self.ask(target, self.w.now - budget)?;
                }
            }
            derived::ask(self.w, &self.db, &self.store, &self.replica.view, step % KEYS, self.tally)?;
            if step % 4 == 0 {
                self.ask_all_at_once()?;
            }
        }
        Ok(())
    }

    /// Every answer must become fresh, on the feed's word, as of a time after the last write.
    pub fn calm(&mut self) -> Result<(), Failure> {
        self.w.calm = true;
        self.w.note(format_args!("faults stop"));
        // The feed vouches for no table that it has never shown.
        for table in 0..2 {
            while !self.db.migrate(self.w, table, false) {
                self.rest(1)?;
            }
        }
        let mut lacking = None;
        let quiet = self.w.now + self.w.plan.timing.max_commit_wait;
        // A key change leaves a placeholder that no later event need fill.
        let rekeyed = self.db.log.iter().flat_map(|tx| &tx.writes).any(|write| matches!(write, Write::Rekey(..)));
        let holes = rekeyed && self.w.plan.placeholders;
        for round in 0..CALM_ROUNDS {
            self.rest(3)?;
            self.needs_snapshot |= self.connectors.iter().any(|connector| connector.omitted_a_table);
            if round == 3 && self.needs_snapshot && self.w.plan.values == ValuesFrom::Feed {
                self.connectors.iter_mut().for_each(|connector| connector.lose_offsets(self.w));
            }
            lacking = None;
            for target in Target::all() {
                let answer = self.ask(target, quiet)?;
                if !self.is_recovered(target, &answer, holes) {
                    lacking = Some((target, answer));
                }
                // Not at every round, so that the frontier has time to pass the read.
                if round % 4 == 1 && self.w.plan.values == ValuesFrom::Reader {
                    let gathered = self.replica.gather(self.w, &self.store, target);
                    self.replica.read(self.w, gathered, false);
                }
            }
            if lacking.is_none() {
                self.tally.audits += self.replica.audits;
                return Ok(());
            }
        }
        Err(Failure::NoRecovery(format!("{lacking:?}\n{:?}", self.store.ledger.types)))
    }

    fn is_recovered(&self, target: Target, answer: &Answer, holes: bool) -> bool {
        let vouched = |wanted: Claim| {
            let mut fresh = answer.iter().filter(|(claim, verdict)| *claim == wanted && verdict.is_fresh());
            fresh.any(|(_, verdict)| verdict.dated().is_some_and(|dated| dated.basis == Basis::Feed))
        };
        let Target::Row(table, key) = target else { return vouched(answer[0].0) };
        let row = History::latest(&self.db.history.committed)[table][key];
        let is_lacking =
            |column| column == NOTE && holes && !self.needs_snapshot || column == EXTRA && self.w.plan.masked;
        let excused = |column| self.w.plan.values == ValuesFrom::Feed && is_lacking(column);
        let cells = row.iter().flat_map(|row| row.0).enumerate().filter(|(column, _)| !excused(*column));
        let mut fields = cells.filter_map(|(column, value)| Some(Claim::Field { table, key, column, value: value? }));
        vouched(Claim::Exists { table, key, exists: row.is_some() }) && fields.all(vouched)
    }

    fn subscribe(&mut self) {
        self.subscribed = true;
        if self.w.plan.retention {
            let from = START + self.w.delay(self.w.now.since(START));
            self.w.note(format_args!("the log is retained from {}", shown(from)));
            self.broker.retain_from(from);
        }
    }

    fn rest(&mut self, steps: usize) -> Result<(), Failure> {
        (0..steps).try_for_each(|_| {
            self.pass(110);
            self.work()
        })
    }

    fn pass(&mut self, millis: u64) {
        self.w.now = self.w.now + ms(millis);
        self.db.advance(self.w);
        self.connectors.iter_mut().for_each(|connector| connector.flush(self.w, &mut self.broker));
    }

    fn work(&mut self) -> Result<(), Failure> {
        self.pass(1);
        if self.w.calm || self.w.one_in(3) {
            self.db.heartbeat(self.w);
        }
        self.pass(1);
        self.connectors.iter_mut().for_each(|connector| connector.step(self.w, &self.db));
        self.pass(1);
        if self.subscribed {
            self.consumer.step(self.w, &self.broker, &mut self.store);
        }
        self.replica.step(self.w, &self.db, &mut self.store)?;
        for gathered in self.replica.finish_loads(self.w, &self.store) {
            self.judge(gathered, self.w.now - ms(60_000))?;
        }
        Ok(())
    }

    fn ask(&mut self, target: Target, oldest: Timestamp) -> Result<Answer, Failure> {
        let gathered = self.replica.gather(self.w, &self.store, target);
        self.judge(gathered, oldest)
    }

    fn ask_all_at_once(&mut self) -> Result<(), Failure> {
        let mut all = Vec::new();
        for target in Target::all() {
            let mut gathered = self.replica.gather(self.w, &self.store, target);
            let answer = answer(self.w, &self.store, &mut gathered, self.w.now - ms(60_000));
            all.push((gathered, answer));
        }
        whole::check(self.w, &self.db.history, &all, self.tally)
    }

    fn judge(&mut self, mut gathered: Gathered, oldest: Timestamp) -> Result<Answer, Failure> {
        let w = &mut *self.w;
        let answer = answer(w, &self.store, &mut gathered, oldest);
        self.agent.check(w, &self.db.history, (&gathered, &answer), oldest, self.tally)?;
        if w.one_in(3) {
            self.agent.remember(w, &gathered, &answer);
        }
        if w.plan.values == ValuesFrom::Reader && !w.calm {
            let fresh = answer.iter().all(|(_, verdict)| verdict.is_fresh());
            let by_feed = answer.iter().all(|(_, verdict)| verdict.dated().is_some_and(|at| at.basis == Basis::Feed));
            if !fresh && w.one_in(2) {
                self.replica.read(w, gathered, false);
            } else if fresh && by_feed && matches!(gathered.target, Target::Row(..)) && w.one_in(4) {
                self.replica.read(w, gathered, true);
            }
        }
        Ok(answer)
    }

    fn inject(&mut self, fault: Fault) {
        let w = &mut *self.w;
        let (table, partition) = (w.rng.usize(..2), w.rng.usize(..self.broker.logs.len()));
        let until = w.now + w.delay(ms(1200));
        w.note(format_args!("FAULT {fault:?}"));
        self.needs_snapshot |=
            matches!(fault, Fault::Expire | Fault::Recreate | Fault::ResetPositions | Fault::AlterTable);
        self.needs_snapshot |= matches!(fault, Fault::Restore | Fault::ShiftKeys);
        let connector = &mut self.connectors[table % w.plan.connectors];
        let known = self.consumer.knows(&self.store, &self.broker, partition);
        match fault {
            Fault::Crash => connector.crash(w),
            Fault::LoseOffsets => connector.lose_offsets(w),
            Fault::StallConnector => connector.stalled_until = until,
            Fault::IncrementalSnapshot => connector.request_incremental(&self.db, table),
            Fault::ResetPositions => {
                self.db.reset_positions();
                self.connectors.iter_mut().for_each(|connector| connector.change_log(w, &self.db));
            }
            Fault::Restore if self.db.is_idle() => {
                self.connectors.iter_mut().for_each(|connector| connector.change_log(w, &self.db));
                self.db.restore(w);
                // The source is away for longer than any commit takes.
                self.pass(700);
            }
            Fault::Restore => {}
            Fault::ShiftKeys => self.db.shift_keys(w, table),
            Fault::AlterTable => drop(self.db.migrate(w, table, true)),
            Fault::Truncate => self.db.truncate(w, table),
            Fault::StallPartition => self.consumer.tenures[partition].stalled_until = Some(until),
            Fault::Expire if known || w.plan.transport == Transport::Kafka => self.broker.expire(w, partition),
            Fault::Recreate if known => self.broker.recreate(w, partition),
            // These would leave no sign in the offsets.
            Fault::Expire | Fault::Recreate => {}
            Fault::StallReplica => self.replica.stalled_until = until,
            Fault::ForgetReads => self.replica.forget_reads(w, &mut self.store),
            Fault::Invalidate => {
                let key = w.rng.usize(..KEYS);
                self.store.transact(w, |batch, w| batch.invalidate(&w.types[table], &w.ids[key], None));
            }
        }
    }
}

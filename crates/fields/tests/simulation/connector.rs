//! Debezium: it snapshots, streams the log through buffers, crashes, and starts again from a stored offset.

use std::fmt::Arguments;
use std::time::Duration;

use driftline_core::{Cell, Column, Event, Op, Phase, RowChange, SourcePosition, Timestamp, Transport};

use crate::broker::{Broker, HEARTBEAT_ROWS, OWN_HEARTBEATS};
use crate::plan::{START, Sabotage, World, ms, shown};
use crate::source::{Database, EXTRA, KEYS, NOTE, Row, Tables, Transaction, Write};

struct Buffered {
    partition: usize,
    due: Timestamp,
    event: Event,
    label: String,
    /// The transaction to start again from if this is lost.
    resume: usize,
}

pub struct Connector {
    /// Its place among the source's connectors.
    number: usize,
    run: u64,
    down_until: Timestamp,
    /// It reads nothing from the source until then, but goes on sending heartbeats of its own.
    pub stalled_until: Timestamp,
    /// The next transaction and write to stream.
    next: (usize, usize),
    stored: usize,
    needs_snapshot: bool,
    /// A snapshot had no row of some table, so it did not show that the table is captured.
    pub omitted_a_table: bool,
    /// A table whose rows go out when the stream reaches this place in the log.
    incremental: Option<(usize, usize)>,
    buffer: Vec<Buffered>,
}

fn row(w: &World, key: usize, row: &Row, before: Option<&Row>, toasted: bool) -> driftline_core::Row {
    let columns = |row: &Row, toasted: bool| {
        let column = |(name, value)| {
            let cell = if toasted && name == w.columns[NOTE] { Cell::Placeholder } else { Cell::Typed(value) };
            let cell = match w.sabotage {
                _ if !w.plan.masked || name != w.columns[EXTRA] => cell,
                Some(Sabotage::TrustMasks) => Cell::Typed(0.into()),
                _ => Cell::Invalid(0.into()),
            };
            Column { name, declared: None, cell, one_to_one: true }
        };
        w.values(row).into_iter().map(column).collect::<Vec<_>>()
    };
    let before = before.filter(|_| w.plan.before_images).map(|row| columns(row, false)).unwrap_or_default();
    let columns = columns(row, toasted && w.plan.placeholders);
    driftline_core::Row { before, ..driftline_core::Row::new(w.ids[key].clone(), columns) }
}

fn rows(tables: &Tables, table: usize) -> impl Iterator<Item = (usize, usize, Row)> {
    (0..KEYS).filter_map(move |key| Some((table, key, tables[table][key]?)))
}

impl Connector {
    pub fn new(w: &World, number: usize) -> Self {
        Self {
            number,
            run: 0,
            down_until: START,
            stalled_until: START,
            next: (0, 0),
            stored: 0,
            needs_snapshot: w.plan.initial_snapshot,
            omitted_a_table: false,
            incremental: None,
            buffer: Vec::new(),
        }
    }

    /// Loses the buffers. The next run repeats the log from an offset no later than the first record lost.
    pub fn crash(&mut self, w: &mut World) {
        self.needs_snapshot |= self.buffer.iter().any(|lost| matches!(lost.event.phase, Phase::Snapshot { .. }));
        let flushed = self.buffer.drain(..).map(|lost| lost.resume).fold(self.next.0, usize::min).max(self.stored);
        self.stored = w.rng.usize(self.stored.max(flushed.saturating_sub(20))..=flushed);
        (self.run, self.next, self.incremental) = (self.run + 1, (self.stored, 0), None);
        self.down_until = w.now + w.delay(ms(600));
        w.note(format_args!("connector is down until {}", shown(self.down_until)));
    }

    pub fn lose_offsets(&mut self, w: &mut World) {
        self.crash(w);
        self.needs_snapshot = true;
    }

    /// The source's log starts over. The old one cannot be read again, so what is not yet sent needs a snapshot.
    pub fn change_log(&mut self, w: &mut World, db: &Database) {
        if self.next.0 == db.log.len() && self.buffer.is_empty() {
            self.stored = self.next.0;
            self.crash(w);
        } else {
            self.lose_offsets(w);
        }
    }

    pub fn request_incremental(&mut self, db: &Database, table: usize) {
        self.incremental = Some((table, db.log.len()));
    }

    pub fn flush(&mut self, w: &World, broker: &mut Broker) {
        for sent in self.buffer.extract_if(.., |record| record.due <= w.now) {
            broker.append(sent.partition, sent.event, sent.label);
        }
    }

    pub fn step(&mut self, w: &mut World, db: &Database) {
        if w.now < self.down_until {
            return;
        }
        if self.needs_snapshot {
            return self.snapshot(w, db);
        }
        if w.one_in(12) {
            self.emit(w, (OWN_HEARTBEATS, 0), Event::default(), None, format_args!("own heartbeat"));
        }
        let pace = if w.calm { usize::MAX } else { w.rng.usize(..5) };
        for _ in 0..if w.now < self.stalled_until { 0 } else { pace } {
            if let Some((table, at)) = self.incremental.take_if(|(_, at)| (*at, 0) == self.next) {
                for (table, key, cells) in rows(&db.log[at - 1].after, table) {
                    let committed_at = Some(w.connector_time());
                    let event = Event { phase: Phase::Incremental, committed_at, ..Event::default() };
                    let op = Op::Update(row(w, key, &cells, None, false));
                    self.emit(w, (table, key), event, Some(op), format_args!("incremental {table} {key} {cells:?}"));
                }
            }
            let Some(tx) = db.log.get(self.next.0) else { break };
            self.stream(w, tx, self.next.1);
            let (n, write) = self.next;
            self.next = if write + 1 == tx.writes.len() { (n + 1, 0) } else { (n, write + 1) };
        }
    }

    fn captures(&self, w: &World, table: usize) -> bool {
        table % w.plan.connectors == self.number
    }

    fn snapshot(&mut self, w: &mut World, db: &Database) {
        let Some(cut) = db.snapshot_point() else { return };
        (self.needs_snapshot, self.stored, self.next, self.incremental) = (false, cut, (cut, 0), None);
        w.note(format_args!("connector takes a snapshot"));
        let tables = &db.log[cut - 1].after;
        self.omitted_a_table |= tables.contains(&[None; KEYS]);
        let mut all: Vec<_> =
            (0..2).filter(|&table| self.captures(w, table)).flat_map(|table| rows(tables, table)).map(Some).collect();
        // The heartbeat table always has its row.
        all.insert(if w.rng.bool() { 0 } else { all.len() }, None);
        for (n, found) in all.iter().enumerate() {
            let phase =
                Phase::Snapshot { id: self.run * 2 + self.number as u64, first: n == 0, last: n + 1 == all.len() };
            let event = Event { phase, committed_at: Some(w.source_time(w.now)), ..Event::default() };
            let place = found.map_or((HEARTBEAT_ROWS, 0), |(table, key, _)| (table, key));
            let op = found.map(|(_, key, cells)| Op::Update(row(w, key, &cells, None, false)));
            self.emit(w, place, event, op, format_args!("{phase:?} {found:?}"));
        }
    }

    fn stream(&mut self, w: &mut World, tx: &Transaction, n: usize) {
        let write = tx.writes[n];
        let delete = |table, key: usize| {
            [Op::Delete, Op::Tombstone].map(|op| (table, key, Some(op(w.ids[key].clone())))).to_vec()
        };
        let records = match write {
            Write::Insert(table, key, new) => vec![(table, key, Some(Op::Create(row(w, key, &new, None, false))))],
            Write::Update(table, key, old, new) => {
                vec![(table, key, Some(Op::Update(row(w, key, &new, Some(&old), old.0[NOTE] == new.0[NOTE]))))]
            }
            Write::Delete(table, key) => delete(table, key),
            Write::Rekey(table, from, to, new) => {
                let moved = driftline_core::Row { moved: true, ..row(w, to, &new, None, true) };
                [delete(table, from), vec![(table, to, Some(Op::Create(moved)))]].concat()
            }
            // With a null key, it may go to any partition.
            Write::Truncate(table) => vec![(table, w.rng.usize(..KEYS), Some(Op::Truncate))],
            Write::Unlogged => Vec::new(),
            Write::Heartbeat => vec![(HEARTBEAT_ROWS, 0, None)],
        };
        for (topic, key, op) in records {
            if let Some(Op::Tombstone(_)) = op {
                self.emit(w, (topic, key), Event::default(), op, format_args!("tombstone {topic} {key}"));
                continue;
            }
            let place = if w.plan.falling_positions { tx.writes.len() - n } else { n };
            let commit = SourcePosition { log: 0, parts: vec![Some(tx.position)] };
            let event = Event {
                phase: Phase::Streamed,
                commit_position: Some(commit).filter(|_| w.sabotage != Some(Sabotage::HideCommits)),
                in_arrival_order: w.plan.falling_positions,
                committed_at: Some(w.source_time(tx.at)),
                position: Some(SourcePosition { log: 0, parts: vec![Some(tx.position), Some(place as u128)] }),
                tx: Some(tx.id),
                ..Event::default()
            };
            self.emit(w, (topic, key), event, op, format_args!("{write:?} of {}", shown(tx.at)));
        }
    }

    /// A record keeps its partition's order, and leaves the buffer within `settle`.
    fn emit(&mut self, w: &mut World, (topic, key): (usize, usize), event: Event, op: Option<Op>, what: Arguments<'_>) {
        if topic < HEARTBEAT_ROWS && !self.captures(w, topic) {
            return;
        }
        let partition = Broker::route(w, topic, key);
        let named = if w.sabotage == Some(Sabotage::MergeConnectors) { 0 } else { self.number };
        let ahead = self.buffer.iter().filter(|record| record.partition == partition).map(|record| record.due);
        let due = ahead.fold(w.now + w.delay(w.plan.timing.settle), Timestamp::max);
        let input =
            op.as_ref().filter(|_| topic == crate::source::CHILD).and_then(|op| crate::derived::input_change(w, op));
        let own = op.map(|op| RowChange { entity_type: w.types[topic].name.clone(), op });
        let of_view = input.map(|op| RowChange { entity_type: w.derived.name.clone(), op });
        let event = Event {
            connector: format!("crm{named}").into(),
            run: Some(format!("{}.{}", self.number, self.run).into()),
            // Records are emitted one after another, and dated to the microsecond.
            emitted_at: Some(w.connector_time() + Duration::from_micros(self.buffer.len() as u64)),
            own_topic: w.plan.transport == Transport::Kafka,
            changes: own.into_iter().chain(of_view).collect(),
            ..event
        };
        let label = w.trace.as_ref().map(|_| format!("{what} (run {}, sent {})", self.run, shown(w.now)));
        self.buffer.push(Buffered { partition, due, event, label: label.unwrap_or_default(), resume: self.next.0 });
    }
}

//! The source database: two tables, a commit log, and commits that become visible late.

use std::fmt;

use driftline_core::{Lag, Timestamp, TxId, TxSnapshot, ValuesFrom, Visibility};

use crate::oracle::History;
use crate::plan::{ReadProof, START, Server, World, shown};

pub const KEYS: usize = 3;
pub const CHILD: usize = 1;
/// Sorted. `extra` comes and goes, and `note` is stored out of line.
pub const COLUMNS: [&str; 5] = ["a", "extra", "note", "parent", "version"];
pub const A: usize = 0;
pub const EXTRA: usize = 1;
pub const NOTE: usize = 2;
pub const PARENT: usize = 3;
pub const VERSION: usize = 4;
/// Close to where 32-bit ids wrap.
const FIRST_TX: u64 = u32::MAX as u64 - 20;

#[derive(Clone, Copy, PartialEq)]
pub struct Row(pub [Option<u16>; COLUMNS.len()]);

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        COLUMNS.iter().zip(self.0).try_for_each(|(name, cell)| cell.map_or(Ok(()), |cell| write!(f, "{name}={cell};")))
    }
}

pub type Tables = [[Option<Row>; KEYS]; 2];

/// Each names its table and then its key.
#[derive(Clone, Copy, Debug)]
pub enum Write {
    Insert(usize, usize, Row),
    /// With the row before and after.
    Update(usize, usize, Row, Row),
    Delete(usize, usize),
    /// From one key to another.
    Rekey(usize, usize, usize, Row),
    Truncate(usize),
    /// A change that the log does not show.
    Unlogged,
    Heartbeat,
}

pub struct Transaction {
    pub id: TxId,
    pub at: Timestamp,
    pub position: u128,
    pub writes: Vec<Write>,
    pub after: Tables,
    visible_at: Timestamp,
    /// One bit for each row that it holds until it is visible.
    locks: u8,
}

#[derive(Default)]
pub struct Database {
    pub log: Vec<Transaction>,
    pub history: History,
    /// Committed and not yet visible, by place in the log.
    pending: Vec<usize>,
    /// How much of the log the standby has.
    replayed: usize,
    position: u128,
    has_extra: [bool; 2],
}

fn lock(table: usize, key: usize) -> u8 {
    1 << (table * KEYS + key)
}

fn table_lock(table: usize) -> u8 {
    (0..KEYS).map(|key| lock(table, key)).sum()
}

impl Database {
    pub fn new(w: &mut World) -> Self {
        let mut db = Self { position: 1_000_000, has_extra: [w.rng.bool(), w.rng.bool()], ..Self::default() };
        let tables = [0, CHILD].map(|table| [(); KEYS].map(|()| w.rng.bool().then(|| db.new_row(w, table))));
        w.note(format_args!("source starts with {tables:?}"));
        db.history = History { committed: vec![(START, tables)], visible: vec![(START, tables)] };
        db.heartbeat(w);
        db
    }

    /// Makes visible what is due, and lets the standby replay.
    pub fn advance(&mut self, w: &mut World) {
        self.pending.sort_by_key(|&n| self.log[n].visible_at);
        let due = self.pending.partition_point(|&n| self.log[n].visible_at <= w.now);
        for tx in self.pending.drain(..due).map(|n| &self.log[n]) {
            let seen = History::latest(&self.history.visible);
            let cell = |table, key| if tx.locks & lock(table, key) == 0 { seen } else { tx.after }[table][key];
            let tables = [0, CHILD].map(|table| std::array::from_fn(|key| cell(table, key)));
            self.history.visible.push((tx.visible_at, tables));
        }
        if w.calm || w.one_in(8) {
            self.replayed = if w.calm { self.log.len() } else { w.rng.usize(self.replayed..=self.log.len()) };
        }
        if w.plan.server == Server::MuteStandby {
            self.replayed = self.replayed.max(self.log.partition_point(|tx| tx.at + w.plan.timing.max_lag <= w.now));
        }
    }

    pub fn heartbeat(&mut self, w: &mut World) {
        self.commit(w, vec![Write::Heartbeat], History::latest(&self.history.committed), 0);
    }

    /// A transaction of up to three writes. Values are few, so A→B→A is common.
    pub fn write(&mut self, w: &mut World) {
        let (mut tables, mut writes, mut locks) = (History::latest(&self.history.committed), Vec::new(), 0);
        for _ in 0..[1, 1, 2, 3][w.rng.usize(..4)] {
            let (table, key, other) = (w.rng.usize(..2), w.rng.usize(..KEYS), w.rng.usize(..KEYS));
            // Feed values show each write of a transaction as it arrives, so there a row is written once.
            let held = self.held() | if w.plan.values == ValuesFrom::Feed { locks } else { 0 };
            if held & lock(table, key) != 0 {
                continue;
            }
            let rows = &mut tables[table];
            locks |= lock(table, key);
            writes.push(match (rows[key].take(), w.rng.u8(..8)) {
                (Some(_), 0) => Write::Delete(table, key),
                (Some(old), 1) if other != key && rows[other].is_none() && held & lock(table, other) == 0 => {
                    locks |= lock(table, other);
                    Write::Rekey(table, key, other, *rows[other].insert(self.versioned(old)))
                }
                (old, _) => self.put(w, table, key, old, rows),
            });
        }
        self.commit(w, writes, tables, locks);
    }

    /// Empties a table, and may fill it again in the same transaction.
    pub fn truncate(&mut self, w: &mut World, table: usize) {
        if self.held() & table_lock(table) == 0 {
            let (mut tables, key) = (History::latest(&self.history.committed), w.rng.usize(..KEYS));
            tables[table] = [None; KEYS];
            // Where positions fall within a commit, a truncate is a commit by itself.
            let refill =
                (w.rng.bool() && !w.plan.falling_positions).then(|| self.put(w, table, key, None, &mut tables[table]));
            self.commit(w, [Write::Truncate(table)].into_iter().chain(refill).collect(), tables, table_lock(table));
        }
    }

    /// Adds or drops `extra`, if asked, and writes a row. Without that write the feed would never mention the change.
    pub fn migrate(&mut self, w: &mut World, table: usize, alter: bool) -> bool {
        if self.held() & table_lock(table) != 0 {
            return false;
        }
        let (mut tables, key) = (History::latest(&self.history.committed), w.rng.usize(..KEYS));
        if alter {
            self.has_extra[table] ^= true;
            tables[table].iter_mut().flatten().for_each(|row| row.0[EXTRA] = self.has_extra[table].then_some(0));
        }
        let write = self.put(w, table, key, tables[table][key], &mut tables[table]);
        self.commit(w, vec![write], tables, table_lock(table));
        true
    }

    /// `SET id = id + 1` under a deferred key, if the first two keys have rows and the third has none.
    pub fn shift_keys(&mut self, w: &mut World, table: usize) {
        let mut tables = History::latest(&self.history.committed);
        if let ([Some(first), Some(second), None], 0) = (tables[table], self.held() & table_lock(table)) {
            let [first, second] = [first, second].map(|row| self.versioned(row));
            tables[table] = [None, Some(first), Some(second)];
            let writes = vec![Write::Rekey(table, 0, 1, first), Write::Rekey(table, 1, 2, second)];
            self.commit(w, writes, tables, table_lock(table));
        }
    }

    pub fn is_idle(&self) -> bool {
        self.held() == 0
    }

    /// Puts other rows in the place of all. The source must be idle.
    pub fn restore(&mut self, w: &mut World) {
        let tables = [0, CHILD].map(|table| [(); KEYS].map(|()| w.rng.bool().then(|| self.new_row(w, table))));
        self.reset_positions();
        self.commit(w, vec![Write::Unlogged], tables, table_lock(0) | table_lock(CHILD));
    }

    pub fn reset_positions(&mut self) {
        self.position -= 10_000;
    }

    /// How much of the log a consistent snapshot would hold, if one can be taken now.
    pub fn snapshot_point(&self) -> Option<usize> {
        let cut = self.pending.iter().copied().min().unwrap_or(self.log.len());
        (cut > 0 && cut + self.pending.len() == self.log.len()).then_some(cut)
    }

    /// What the reader finds at this instant.
    pub fn select(&self, w: &World) -> (Tables, Visibility) {
        let id = |n: usize| FIRST_TX + n as u64;
        let last = &self.log[self.replayed.max(1) - 1];
        let (tables, xmax, running) = match w.plan.server {
            Server::Primary => (History::latest(&self.history.visible), self.log.len(), &self.pending[..]),
            Server::Standby | Server::MuteStandby => (last.after, self.replayed.max(1), &[][..]),
        };
        let snapshot = TxSnapshot { xmax: id(xmax), running: running.iter().copied().map(id).collect() };
        let lag = if w.plan.server == Server::Standby { Lag::ReplayedTo(w.source_time(last.at)) } else { Lag::Unknown };
        (tables, Visibility { snapshot: (w.plan.proof == ReadProof::StartingPoint).then_some(snapshot), lag })
    }

    fn put(&self, w: &mut World, table: usize, key: usize, old: Option<Row>, rows: &mut [Option<Row>]) -> Write {
        let mut row = self.new_row(w, table);
        if let Some(old) = old {
            let changed = w.rng.usize(..VERSION);
            (0..VERSION).filter(|&n| n != changed && !w.one_in(4)).for_each(|n| row.0[n] = old.0[n]);
        }
        rows[key] = Some(row);
        old.map_or(Write::Insert(table, key, row), |old| Write::Update(table, key, old, row))
    }

    fn new_row(&self, w: &mut World, table: usize) -> Row {
        let [a, extra, note, parent] = [2, 2, 2, KEYS as u16].map(|bound| Some(w.rng.u16(..bound)));
        self.versioned(Row([a, extra.filter(|_| self.has_extra[table]), note, parent, None]))
    }

    /// Like `updated_at`, the version never falls for a key, even across a delete.
    fn versioned(&self, mut row: Row) -> Row {
        row.0[VERSION] = Some(self.log.len() as u16);
        row
    }

    fn held(&self) -> u8 {
        self.pending.iter().fold(0, |held, &n| held | self.log[n].locks)
    }

    fn commit(&mut self, w: &mut World, writes: Vec<Write>, after: Tables, locks: u8) {
        if writes.is_empty() {
            return;
        }
        let (n, mut visible_at) = (self.log.len(), w.now);
        if locks != 0 {
            visible_at = w.now + w.delay(w.plan.timing.max_commit_wait);
            w.note(format_args!("source commits {writes:?}, visible at {}", shown(visible_at)));
            self.history.committed.push((w.now, after));
            self.pending.push(n);
        }
        self.position += 1;
        let id = TxId((FIRST_TX + n as u64) as u32);
        self.log.push(Transaction { id, at: w.now, position: self.position, writes, after, visible_at, locks });
    }
}

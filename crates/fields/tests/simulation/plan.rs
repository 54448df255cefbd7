//! What a seed decides before a run starts, and what every part of the run shares.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use driftline_core::{Digester, EntityId, EntityKey, EntityType, Input, Name, Relation, Source, Timestamp, Timing};
use driftline_core::{Transport, Value, ValuesFrom};
use fastrand::Rng;

use crate::source::{CHILD, COLUMNS, KEYS, Row, VERSION};

pub const START: Timestamp = Timestamp::from_millis(0);

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// A time in a trace, in milliseconds since the start.
pub fn shown(time: Timestamp) -> i64 {
    time.micros() / 1000
}

/// A rule that the simulation defeats from outside, to show that the oracle notices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    /// F1: digests from before the epoch are dated to it.
    RedateDigests,
    /// F3: a partition attests the latest commit seen anywhere, with no settling and no listing.
    AttestAtOnce,
    /// F4: the replica is never told of a doubt.
    WipeDoubts,
    /// F5: a read is stamped when it returns.
    StampLate,
    /// F6: every read claims proof.
    ClaimProof,
    /// F7: a load is cached as valid, whatever was invalidated while it ran.
    FillLate,
    /// F9: a row's last position and commit time are forgotten before each event.
    ForgetPositions,
    /// F9: a mark forgets that two rows have its key.
    ForgetOccupancy,
    /// F11: every connector's events bear the first one's name.
    MergeConnectors,
    /// F11: events do not give the position of their commit.
    HideCommits,
    /// F13: a masked value passes for the column's own.
    TrustMasks,
    /// F14: answers that are each fresh are taken to hold together.
    FreshIsWhole,
    /// F15: an event of an input dirties only the row that it is part of now.
    ForgetOldInputs,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Crash,
    LoseOffsets,
    StallConnector,
    IncrementalSnapshot,
    ResetPositions,
    AlterTable,
    Truncate,
    StallPartition,
    Expire,
    Recreate,
    StallReplica,
    Invalidate,
    /// Cached and stored reads expire, so the next refresh has nothing to compare with.
    ForgetReads,
    /// The source goes back to an earlier state, with no event, and its log starts over.
    Restore,
    /// A row takes a key before the row that has it moves on.
    ShiftKeys,
}

const FAULTS: [Fault; 15] = [
    Fault::Crash,
    Fault::LoseOffsets,
    Fault::StallConnector,
    Fault::IncrementalSnapshot,
    Fault::ResetPositions,
    Fault::AlterTable,
    Fault::Truncate,
    Fault::StallPartition,
    Fault::Expire,
    Fault::Recreate,
    Fault::StallReplica,
    Fault::Invalidate,
    Fault::ForgetReads,
    Fault::Restore,
    Fault::ShiftKeys,
];

/// The server that reads go to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Server {
    Primary,
    /// It lags without bound, and says what it has replayed.
    Standby,
    /// It lags by less than `max_lag`, and cannot be asked.
    MuteStandby,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReadProof {
    StartingPoint,
    Version,
    Plain,
}

#[derive(Debug)]
pub struct Plan {
    pub transport: Transport,
    pub values: ValuesFrom,
    pub server: Server,
    pub proof: ReadProof,
    pub timing: Timing,
    /// How many milliseconds these clocks are ahead of Driftline's. No two of the three differ by the skew or more.
    pub source_clock: i64,
    pub connector_clock: i64,
    pub partitions: usize,
    pub before_images: bool,
    pub placeholders: bool,
    pub initial_snapshot: bool,
    /// With two, each captures one table.
    pub connectors: usize,
    /// The column `extra` arrives as a constant.
    pub masked: bool,
    /// Positions fall within a commit, so that only arrival orders its events.
    pub falling_positions: bool,
    /// The step at which Driftline first reads the feed, and whether the log has lost its start by then.
    pub subscribe_at: usize,
    pub retention: bool,
    /// Each run has only some kinds of fault, so that one kind's doubts do not always hide another's errors.
    pub faults: Vec<Fault>,
    /// One step in this many has a write.
    pub write_every: u32,
    /// What refreshes discover never reaches the store, as when the backlog of writes is full.
    pub drops_discoveries: bool,
}

impl Plan {
    fn draw(rng: &mut Rng) -> Self {
        let server = [Server::Primary, Server::Primary, Server::Standby, Server::MuteStandby][rng.usize(..4)];
        let skew = [0, 30, 80][rng.usize(..3)];
        let spread = (skew as i64 - 1).max(0);
        let [own, source, connector] = [(); 3].map(|()| [0, spread, rng.i64(0..=spread)][rng.usize(..3)]);
        let subscribe_at = if rng.u8(..4) == 0 { rng.usize(10..60) } else { 0 };
        Self {
            transport: if rng.u8(..4) == 0 { Transport::Push } else { Transport::Kafka },
            values: if rng.bool() { ValuesFrom::Feed } else { ValuesFrom::Reader },
            server,
            proof: [ReadProof::StartingPoint, ReadProof::Version, ReadProof::Plain][rng.usize(..3)],
            timing: Timing {
                settle: ms(100),
                max_clock_skew: ms(skew),
                max_commit_wait: ms([20, 150, 400][rng.usize(..3)]),
                reverify_after: ms(if rng.u8(..4) == 0 { 2000 } else { 3_600_000 }),
                max_lag: ms(if server == Server::MuteStandby { 200 } else { 0 }),
            },
            source_clock: source - own,
            connector_clock: connector - own,
            partitions: rng.usize(1..=3),
            before_images: rng.bool(),
            placeholders: rng.bool(),
            initial_snapshot: rng.u8(..5) > 0,
            connectors: if rng.u8(..4) == 0 { 2 } else { 1 },
            masked: rng.u8(..4) == 0,
            falling_positions: rng.u8(..4) == 0,
            subscribe_at,
            retention: subscribe_at > 0 && rng.bool(),
            faults: FAULTS.into_iter().filter(|_| rng.u8(..3) == 0).collect(),
            drops_discoveries: false,
            write_every: [2, 4, 8][rng.usize(..3)],
        }
    }
}

/// What can be asked for: a row, or the children of a parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Row(usize, usize),
    Children(usize),
}

impl Target {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..KEYS).flat_map(|key| [Self::Row(0, key), Self::Row(CHILD, key), Self::Children(key)])
    }

    /// The table whose state judges it.
    pub fn table(self) -> usize {
        if let Self::Row(table, _) = self { table } else { CHILD }
    }
}

pub struct World {
    pub plan: Plan,
    pub sabotage: Option<Sabotage>,
    pub rng: Rng,
    /// True time, which is also Driftline's clock.
    pub now: Timestamp,
    /// Faults have stopped, and nothing dawdles.
    pub calm: bool,
    pub types: [Arc<EntityType>; 2],
    /// A view of the child table.
    pub derived: Arc<EntityType>,
    pub columns: [Name; COLUMNS.len()],
    pub ids: [EntityId; KEYS],
    pub digester: Digester,
    pub trace: Option<Vec<String>>,
}

impl World {
    pub fn new(seed: u64, sabotage: Option<Sabotage>, traced: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let plan = Plan::draw(&mut rng);
        let (feed, timing) = (Some(plan.transport), plan.timing);
        let source = Arc::new(Source { name: "crm".into(), tenant: "t".into(), feed, heartbeat_table: None, timing });
        let mut types = ["parent", "child"].map(|name| EntityType {
            version_field: (plan.proof == ReadProof::Version).then(|| COLUMNS[VERSION].into()),
            ..EntityType::new(name, source.clone(), name, &["id"], plan.values)
        });
        types[CHILD].belongs_to.push(Relation::new("parent", "children", vec!["parent".into()]));
        let derived = EntityType {
            changes_with: vec![Input { table: types[CHILD].table.clone(), by: vec!["parent".into()] }],
            ..EntityType::new("derived", source, "derived", &["id"], ValuesFrom::Reader)
        };
        Self {
            derived: Arc::new(derived),
            trace: traced.then(|| vec![format!("{plan:?}")]),
            plan,
            sabotage,
            rng,
            now: START,
            calm: false,
            types: types.map(Arc::new),
            columns: COLUMNS.map(Name::from),
            ids: std::array::from_fn(|key| EntityId::stored(&key.to_string())),
            digester: Digester::new([7; 32]),
        }
    }

    pub fn all_types(&self) -> Vec<Arc<EntityType>> {
        self.types.iter().chain([&self.derived]).cloned().collect()
    }

    pub fn note(&mut self, line: fmt::Arguments<'_>) {
        if let Some(trace) = &mut self.trace {
            trace.push(format!("{:>6} {line}", shown(self.now)));
        }
    }

    pub fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }

    /// Whether a process that may dawdle acts at this step.
    pub fn acts(&mut self) -> bool {
        self.calm || !self.one_in(3)
    }

    /// Less than `bound`, and often at either extreme.
    pub fn delay(&mut self, bound: Duration) -> Duration {
        let most = (bound.as_millis() as u64).saturating_sub(1);
        ms([0, 0, most, self.rng.u64(..=most)][self.rng.usize(..4)])
    }

    pub fn source_time(&self, time: Timestamp) -> Timestamp {
        Timestamp::from_micros(time.micros() + self.plan.source_clock * 1000)
    }

    pub fn connector_time(&self) -> Timestamp {
        Timestamp::from_micros(self.now.micros() + self.plan.connector_clock * 1000)
    }

    pub fn relation(&self) -> &Relation {
        &self.types[CHILD].belongs_to[0]
    }

    /// As the service names it.
    pub fn real(&self, target: Target) -> driftline_fields::Target {
        let relation = matches!(target, Target::Children(_)).then(|| Arc::new(self.relation().clone()));
        driftline_fields::Target { ty: self.types[target.table()].clone(), relation, key: self.key(target) }
    }

    pub fn key(&self, target: Target) -> EntityKey {
        match target {
            Target::Row(table, key) => self.types[table].entity(self.ids[key].clone()),
            Target::Children(parent) => self.types[CHILD].relation(self.relation(), self.ids[parent].clone()),
        }
    }

    pub fn values(&self, row: &Row) -> Vec<(Name, Value)> {
        let cells = self.columns.iter().zip(row.0);
        cells.filter_map(|(name, cell)| Some((name.clone(), Value::from(i64::from(cell?))))).collect()
    }
}

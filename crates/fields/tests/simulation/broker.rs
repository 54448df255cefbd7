//! The partitions between the connector and Driftline. A push feed is one partition that carries everything.

use driftline_core::{Delivery, Event, PartitionId, Timestamp, Transport};

use crate::plan::World;
use crate::source::CHILD;

/// The topics after those of the two tables.
pub const HEARTBEAT_ROWS: usize = 2;
pub const OWN_HEARTBEATS: usize = 3;
const TOPICS: [&str; 4] = ["crm.parent", "crm.child", "crm.heartbeat", "__debezium-heartbeat.crm"];

pub struct Record {
    pub delivery: Delivery,
    /// For the trace.
    pub label: String,
}

pub struct Log {
    pub id: PartitionId,
    /// A topic comes into being with its first record.
    pub exists: bool,
    /// How many times the topic has been re-created.
    pub generation: u32,
    /// Records below this offset have expired.
    pub start: usize,
    pub records: Vec<Record>,
}

pub struct Broker {
    pub logs: Vec<Log>,
    appended: u64,
}

impl Broker {
    pub fn new(w: &World) -> Self {
        let log = |topic: &str, number: usize| Log {
            id: PartitionId { topic: topic.into(), number: number as i32 },
            exists: false,
            generation: 0,
            start: 0,
            records: Vec::new(),
        };
        let width = |topic| if topic <= CHILD { w.plan.partitions } else { 1 };
        let logs = match w.plan.transport {
            Transport::Push => vec![log("push", 0)],
            Transport::Kafka => {
                (0..4).flat_map(|topic| (0..width(topic)).map(move |n| log(TOPICS[topic], n))).collect()
            }
        };
        Self { logs, appended: 0 }
    }

    pub fn route(w: &World, topic: usize, key: usize) -> usize {
        match w.plan.transport {
            Transport::Push => 0,
            Transport::Kafka if topic <= CHILD => topic * w.plan.partitions + key % w.plan.partitions,
            Transport::Kafka => 2 * w.plan.partitions + topic - HEARTBEAT_ROWS,
        }
    }

    pub fn append(&mut self, partition: usize, event: Event, label: String) {
        let id = self.logs[partition].id.clone();
        self.logs.iter_mut().filter(|log| log.id.topic == id.topic).for_each(|log| log.exists = true);
        self.appended += 1;
        let records = &mut self.logs[partition].records;
        let (offset, timestamp) = (records.len() as i64, event.emitted_at);
        let delivery = Delivery { partition: id, offset, timestamp, fingerprint: self.appended, event };
        records.push(Record { delivery, label });
    }

    pub fn expire(&mut self, w: &mut World, partition: usize) {
        let log = &mut self.logs[partition];
        log.start = if w.rng.bool() { log.records.len() } else { w.rng.usize(log.start..=log.records.len()) };
        w.note(format_args!("{}/{} now starts at {}", log.id.topic, log.id.number, log.start));
    }

    pub fn retain_from(&mut self, time: Timestamp) {
        for log in &mut self.logs {
            log.start = log.start.max(log.records.partition_point(|record| record.delivery.timestamp < Some(time)));
        }
    }

    pub fn recreate(&mut self, w: &mut World, partition: usize) {
        let topic = self.logs[partition].id.topic.clone();
        w.note(format_args!("{topic} is re-created"));
        for log in self.logs.iter_mut().filter(|log| log.id.topic == topic) {
            (log.generation, log.start, log.records) = (log.generation + 1, 0, Vec::new());
        }
    }
}

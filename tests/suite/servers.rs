//! The tests that need Postgres, Kafka or Debezium. `tests/run servers` runs them.

mod costs;
mod debezium;
mod differential;
mod faults;
mod kafka;
mod mysql;
mod parity;
mod pgvector;
mod races;
mod readers;
mod reading;
mod replicas;
mod rollout;
mod scenarios;
#[path = "setup/servers.rs"]
mod setup;
mod tls;
mod transfers;
mod watch;

const STORAGE: driftline_tests::world::Storage = driftline_tests::world::Storage::Postgres;

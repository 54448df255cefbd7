//! Real servers for tests: Postgres, MySQL, Kafka, and Kafka Connect with Debezium.
//!
//! Each runs on loopback ports and in a temporary folder of its own. Both go when its value is dropped, or when
//! the test process ends, however it ends. `tests/run setup` installs the programs.
//!
//! Faults take `&mut self`, so no test can break a server that it shares with others.

mod apicurio;
mod collector;
mod connect;
mod debezium;
pub(crate) mod installed;
mod java;
mod kafka;
mod mysql;
mod pgbouncer;
mod ports;
mod postgres;
pub mod process;
mod proxy;
mod scratch;
pub mod tls;
mod topics;
mod trips;
mod wait;
mod watchdog;

pub use apicurio::Apicurio;
pub use collector::Collector;
pub use connect::Connect;
pub use kafka::Kafka;
pub use mysql::MySql;
pub use pgbouncer::PgBouncer;
pub use ports::free_port;
pub use postgres::Postgres;
pub use process::Child;
pub use proxy::Proxy;
pub use scratch::{Scratch, unique_name};
pub use trips::TripCounter;
pub use wait::eventually;

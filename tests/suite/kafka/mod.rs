//! The consumer against a real broker, with hand-made records.

mod avro;
mod frontier;
mod gaps;
mod managed;
mod replicas;
mod topics;
mod transport;

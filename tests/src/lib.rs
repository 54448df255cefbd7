//! Scenarios, the real stack and benchmarks.

pub mod bench;
pub mod differential;
pub mod embeddings;
pub mod faults;
pub mod service;
pub mod stack;
pub mod streamed;
pub mod subscription;
pub mod world;

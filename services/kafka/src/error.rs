//! What interrupts consumption. After any of these the consumer takes its place from the store again.

use driftline_ingest::registry::SetupError;
use driftline_store::StoreError;
use rdkafka::error::KafkaError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ConsumerError {
    #[error("Kafka: {0}")]
    Kafka(#[from] KafkaError),
    #[error("cannot list the topics: {0}; check kafka.brokers and the security settings")]
    Listing(String),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Registry(#[from] SetupError),
    #[error("another consumer has taken over a partition, or the store was restored")]
    Fenced,
    #[error("a partition no longer holds what was read from it")]
    Displaced,
    #[error("kafka.topics: {0}")]
    Pattern(#[from] regex::Error),
}

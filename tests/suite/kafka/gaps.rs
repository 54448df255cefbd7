//! F4: logs that have lost records, and logs that were there before Driftline.

use std::ops::Range;

use anyhow::{Result, ensure};
use driftline_tests::service::{Driftline, PATIENCE};
use driftline_tests::stack::{Kafka, eventually};
use driftline_tests::world::Event;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Message, Offset, TopicPartitionList};
use serde_json::json;

use super::topics::{Topics, doubts, is_extended, plan};

async fn send_all(topics: &Topics, ids: Range<i32>, plan: &str) -> Result<i64> {
    topics.send(&ids.map(|id| topics.update(id, plan)).collect::<Vec<_>>()).await
}

/// Customer 1 is in doubt until a new snapshot shows it.
async fn recovers_by_snapshot(topics: &Topics, service: &Driftline) -> Result<()> {
    ensure!(!is_extended(service, 1).await?, "the feed vouches for a value from before the gap");
    topics.snapshot([(1, "Enterprise")]).await?;
    topics.catch_up(service).await?;
    assert_eq!(plan(service, 1).await?, ["fresh", "Enterprise"]);
    assert!(is_extended(service, 1).await?);
    assert_eq!(plan(service, 2).await?[0], "gone");
    Ok(())
}

#[tokio::test]
async fn expired_offsets_raise_a_doubt_and_consumption_goes_on() -> Result<()> {
    let kafka = Kafka::shared().await;
    let topics = Topics::create(kafka, 1).await?;
    let (mut service, topic) = (topics.follow().await?, topics.of("customers"));
    send_all(&topics, 2..11, "Old").await?;
    topics.wait_for_commit(&topic, 10).await?;

    service.process.terminate().await?;
    send_all(&topics, 1..41, "Expired").await?;
    send_all(&topics, 50..60, "Kept").await?;
    kafka.delete_records(&topic, 0, 50).await?;
    service.start_again().await?;

    topics.catch_up(&service).await?;
    assert_eq!(doubts(&service, "skipped_offsets").await?, 1);
    assert_eq!([&plan(&service, 50).await?[1], &plan(&service, 59).await?[1]], ["Kept", "Kept"]);
    recovers_by_snapshot(&topics, &service).await
}

#[derive(PartialEq)]
enum Absence {
    Stopped,
    Paused,
}

async fn recreate_topic_during(absence: Absence) -> Result<()> {
    let kafka = Kafka::shared().await;
    let topics = Topics::create(kafka, 1).await?;
    let (mut service, topic) = (topics.follow().await?, topics.of("customers"));
    send_all(&topics, 2..101, "Old").await?;
    topics.wait_for_commit(&topic, 100).await?;

    match absence {
        Absence::Stopped => drop(service.process.terminate().await?),
        Absence::Paused => service.process.pause()?,
    }
    kafka.delete_topic(&topic).await?;
    let deleted = async || {
        ensure!(kafka.partitions(&topic).await? == 0, "it is still there");
        Ok(())
    };
    eventually("the topic to go", PATIENCE, deleted).await?;
    kafka.create_topic(&topic, 1).await?;
    assert_eq!(send_all(&topics, 1000..1150, "New").await?, 150);
    match absence {
        Absence::Stopped => service.start_again().await?,
        Absence::Paused => service.process.resume()?,
    }

    topics.catch_up(&service).await?;
    assert_eq!(doubts(&service, "topic_recreated").await?, 1);
    for id in 1000..1150 {
        assert_eq!(plan(&service, id).await?[1], "New", "customer {id} was skipped");
    }
    recovers_by_snapshot(&topics, &service).await
}

#[tokio::test]
async fn a_topic_recreated_while_stopped_raises_a_doubt_and_nothing_is_skipped() -> Result<()> {
    recreate_topic_during(Absence::Stopped).await
}

#[tokio::test]
async fn a_topic_recreated_while_paused_raises_a_doubt_and_nothing_is_skipped() -> Result<()> {
    recreate_topic_during(Absence::Paused).await
}

#[tokio::test]
async fn a_first_install_on_existing_topics_needs_no_new_snapshot() -> Result<()> {
    for partitions in [1, 3] {
        let topics = Topics::create(Kafka::shared().await, partitions).await?;
        let rows = (0..9).map(|id| ("customers", json!({ "id": id, "plan": "Growth" })));
        let mut events = topics.feed.snapshot(rows.collect());
        events.extend([topics.update(0, "Scale"), topics.feed.event("d", "customers", json!({ "id": 1 }))]);
        for (id, event) in (0..9).chain(0..2).zip(&mut events) {
            event.partition = id % i32::try_from(partitions)?;
        }
        topics.send(&events).await?;

        let service = Driftline::start(&topics.config).await?;
        topics.catch_up(&service).await?;
        assert_eq!(plan(&service, 0).await?, ["fresh", "Scale"]);
        for id in 2..9 {
            assert!(is_extended(&service, id).await?, "customer {id}, with {partitions} partitions");
        }
        assert_eq!([&plan(&service, 1).await?[0], &plan(&service, 99).await?[0]], ["gone", "gone"]);
    }
    Ok(())
}

#[tokio::test]
async fn a_first_install_on_a_trimmed_log_vouches_only_for_what_every_partition_retains() -> Result<()> {
    let kafka = Kafka::shared().await;
    let topics = Topics::create(kafka, 2).await?;
    let second = |event| Event { partition: 1, ..event };
    topics.send(&[topics.update(1, "Early"), second(topics.update(2, "Expired"))]).await?;
    topics.send(&[second(topics.update(3, "Kept")), topics.update(4, "Late")]).await?;
    kafka.delete_records(&topics.of("customers"), 1, 1).await?;

    let service = Driftline::start(&topics.config).await?;
    topics.catch_up(&service).await?;
    assert!(is_extended(&service, 3).await? && is_extended(&service, 4).await?);
    assert!(!is_extended(&service, 1).await?);
    assert_eq!(plan(&service, 2).await?[0], "unverified");
    Ok(())
}

/// Whether the first partition still has a record with this key.
fn has_key(kafka: &Kafka, topic: &str, key: &str) -> Result<bool> {
    let mut config = kafka.client_config();
    let consumer: BaseConsumer = config.set("group.id", "nobody").set("enable.partition.eof", "true").create()?;
    let mut start = TopicPartitionList::new();
    start.add_partition_offset(topic, 0, Offset::Beginning)?;
    consumer.assign(&start)?;
    let mut records = std::iter::from_fn(|| consumer.poll(PATIENCE)?.ok());
    Ok(records.any(|record| record.key() == Some(key.as_bytes())))
}

#[tokio::test]
async fn a_delete_that_was_compacted_away_during_an_outage_is_a_doubt() -> Result<()> {
    let eager = [
        ("log.cleanup.policy", "compact"),
        ("log.roll.ms", "100"),
        ("log.cleaner.backoff.ms", "100"),
        ("log.cleaner.delete.retention.ms", "100"),
        ("log.cleaner.min.cleanable.ratio", "0"),
    ];
    let kafka = Kafka::start_with(&eager).await?;
    let topics = Topics::create(&kafka, 1).await?;
    let mut service = topics.follow().await?;
    send_all(&topics, 2..3, "Doomed").await?;
    topics.catch_up(&service).await?;
    assert!(is_extended(&service, 2).await?);

    service.process.terminate().await?;
    let delete = topics.feed.event("d", "customers", json!({ "id": 2 }));
    topics.send(&[delete.clone(), delete.tombstone()]).await?;
    let compacted = async || {
        send_all(&topics, 9..10, "Busy").await?;
        ensure!(!has_key(&kafka, &topics.of("customers"), r#"{"id":2}"#)?, "it is still there");
        Ok(())
    };
    eventually("the tombstone to go", PATIENCE, compacted).await?;
    service.start_again().await?;
    topics.catch_up(&service).await?;
    assert!(doubts(&service, "compacted").await? > 0);
    assert!(!is_extended(&service, 2).await?);
    Ok(())
}

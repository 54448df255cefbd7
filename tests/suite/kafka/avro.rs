//! Avro from Apicurio's converter, through a real broker, with the real registry and with a stand-in that can fail.

use std::future::IntoFuture;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use axum::http::{HeaderMap, StatusCode, Uri};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use driftline_tests::service::{Driftline, PATIENCE};
use driftline_tests::stack::{Apicurio, Kafka};
use driftline_tests::world::{now, pass};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::FutureRecord;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpSocket};

use super::topics::{Topics, doubts, frontier, is_extended, plan, records};

const SCHEMAS: &str = include_str!("../../../crates/feeds/src/avro/samples/schemas.jsonl");
const SAMPLES: &str = include_str!("../../../crates/feeds/src/avro/samples/customers.jsonl");
const GROWTH_1: usize = 0;
/// The only one with its schema.
const ENTERPRISE_1: usize = 1;
const STARTER_2: usize = 2;
const SCALE_3: usize = 3;
const PASSWORD: &str = "registry-password";
/// In place of a status: take the request, and never answer.
const SILENT: u16 = 0;

struct Registry {
    url: String,
    status: Arc<AtomicU16>,
}

impl Registry {
    async fn start() -> Result<Self> {
        let (listener, status) = (TcpListener::bind("127.0.0.1:0").await?, Arc::new(AtomicU16::new(200)));
        let registry = Self { url: format!("http://{}", listener.local_addr()?), status: status.clone() };
        let serve = move |uri: Uri, headers: HeaderMap| {
            let status = status.load(Ordering::SeqCst);
            async move {
                let basic = format!("Basic {}", STANDARD.encode(format!("u:{PASSWORD}")));
                let given = headers.get("authorization").and_then(|value| value.to_str().ok()).unwrap_or_default();
                let (status, body) = match status {
                    SILENT => std::future::pending().await,
                    200 if given != basic && given != format!("Bearer {PASSWORD}") => (401, Value::Null),
                    200 => answer(uri.path()).unwrap_or((404, json!({ "error_code": 404 }))),
                    _ => (status, json!({ "message": given })),
                };
                (StatusCode::from_u16(status).unwrap_or_default(), body.to_string())
            }
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
        Ok(registry)
    }

    fn setting(&self, path: &str) -> String {
        let url = format!("{}{path}", self.url);
        format!(
            "kafka.schema_registry = {{ url = {url:?}, username = 'u', password = '{PASSWORD}', timeout = '3s' }}\n"
        )
    }
}

/// An envelope's schema is served with its `source` block as a reference.
fn answer(path: &str) -> Option<(u16, Value)> {
    const SOURCE: &str = "/fields/2/type";
    let whole = |id: usize| Some(serde_json::from_str::<Value>(SCHEMAS.lines().nth(id - 1)?).ok()?["schema"].take());
    let schema = |id: &str| {
        let mut schema = whole(id.rsplit('-').next()?.parse().ok()?)?;
        if let Some(source) = schema.pointer_mut(SOURCE) {
            *source = "io.debezium.connector.postgresql.Source".into();
        }
        Some(schema)
    };
    let source = whole(2)?.pointer(SOURCE)?.clone();
    let body = match path.split('/').skip(1).collect::<Vec<_>>()[..] {
        ["schemas", "ids" | "guids", id] => match schema(id) {
            Some(own) => json!({ "schema": own.to_string(), "references": [{ "subject": "a/b", "version": 1 }] }),
            None => return Some((404, json!({ "error_code": 40403 }))),
        },
        ["subjects", "a%2Fb", "versions", "1"] => json!({ "schema": source.to_string() }),
        ["apis", "registry", version, ref rest @ ..] => match (version, rest) {
            ("v2", ["ids", "globalIds", id]) | ("v3", ["ids", "contentIds", id]) => schema(id)?,
            (_, ["ids", _, _, "references"]) => json!([{ "artifactId": "s", "version": "1" }]),
            (_, ["groups", "default", "artifacts", "s", "versions", "1", rest @ ..]) => match (version, rest) {
                ("v2", []) | ("v3", ["content"]) => source,
                (_, ["references"]) => json!([]),
                _ => return None,
            },
            _ => return None,
        },
        _ => return None,
    };
    Some((200, body))
}

#[derive(Clone, Copy, Debug)]
enum Frame {
    FourBytes,
    EightBytes,
    Guid,
    ApicurioHeaders,
}

struct Message {
    parts: Vec<Vec<u8>>,
    headers: OwnedHeaders,
}

fn sample(n: usize, frame: Frame) -> Result<Message> {
    let sample: Value = serde_json::from_str(SAMPLES.lines().nth(n).context("no such sample")?)?;
    let bytes = |value: &Value| anyhow::Ok(STANDARD.decode(value.as_str().context("no bytes")?)?);
    let (mut parts, mut headers) = (Vec::new(), OwnedHeaders::new());
    for (part, member) in [("key", "key"), ("value", "payload")] {
        let name = format!("apicurio.{part}.globalId");
        let id = bytes(&sample["headers"][&name])?;
        let (prefix, header) = match frame {
            Frame::FourBytes => ([&[0], &id[4..]].concat(), None),
            Frame::EightBytes => ([&[0], &id[..]].concat(), None),
            Frame::Guid => (vec![], Some((format!("__{part}_schema_id"), [&[1][..], &[0; 8], &id].concat()))),
            Frame::ApicurioHeaders => (vec![], Some((name, id))),
        };
        if let Some((key, value)) = header {
            headers = headers.insert(Header { key: &key, value: Some(&value) });
        }
        parts.push([prefix, bytes(&sample[member])?].concat());
    }
    Ok(Message { parts, headers })
}

async fn send(topics: &Topics, partition: i32, message: Message) -> Result<()> {
    let (topic, producer) = (topics.of("customers"), Kafka::shared().await.producer(&[])?);
    let record = FutureRecord::to(&topic).partition(partition).key(&message.parts[0]).payload(&message.parts[1]);
    producer.send(record.headers(message.headers), PATIENCE).await.map_err(|(error, _)| error)?;
    Ok(())
}

async fn until_down(service: &Driftline, cause: &str) -> Result<Value> {
    let says_so = |status: &Value| status["sources"][0]["consumer"]["error"].to_string().contains(cause);
    let status = service.api.until("/v1/status", says_so).await?;
    assert_eq!(service.api.metric("driftline_consumer_up", &[]).await?, 0.0);
    Ok(status)
}

async fn until_up(service: &Driftline) -> Result<()> {
    service.api.until("/v1/status", |status| status["sources"][0]["consumer"]["up"] == true).await.map(drop)
}

#[tokio::test]
async fn every_framing_gives_exact_values() -> Result<()> {
    let registry = Registry::start().await?;
    for (path, frames) in [
        ("", [Frame::FourBytes, Frame::Guid]),
        ("/apis/registry/v2", [Frame::ApicurioHeaders, Frame::EightBytes]),
        ("/apis/registry/v3/", [Frame::FourBytes; 2]),
    ] {
        let topics = Topics::create(Kafka::shared().await, 1).await?;
        send(&topics, 0, sample(GROWTH_1, frames[0])?).await?;
        send(&topics, 0, sample(ENTERPRISE_1, frames[1])?).await?;
        let service = Driftline::start(&(topics.config.clone() + &registry.setting(path))).await?;
        topics.catch_up(&service).await?;
        assert_eq!(plan(&service, 1).await?, ["fresh", "Enterprise"], "{path}");
        let fields = &service.api.look("customer/1").await?["fields"];
        let values = ["balance", "big", "score"].map(|name| fields[name]["value"].to_string());
        assert_eq!(values, ["60419.76", "9223372036854775807", "0.1"]);
        assert_eq!(records(&service, "applied").await?, 2);
    }
    Ok(())
}

#[tokio::test]
async fn the_real_registry_is_read_through_its_own_api_and_through_confluent_s() -> Result<()> {
    let registry = Apicurio::start().await?;
    for (line, id) in SCHEMAS.lines().zip(1..) {
        registry.register(&serde_json::from_str::<Value>(line)?["schema"], id).await?;
    }
    for (path, frame) in
        [("registry/v2", Frame::ApicurioHeaders), ("registry/v2", Frame::EightBytes), ("ccompat/v6", Frame::FourBytes)]
    {
        let topics = Topics::create(Kafka::shared().await, 1).await?;
        send(&topics, 0, sample(ENTERPRISE_1, frame)?).await?;
        let service =
            Driftline::start(&format!("{}kafka.schema_registry = '{}/apis/{path}'", topics.config, registry.url()))
                .await?;
        topics.catch_up(&service).await?;
        assert_eq!(plan(&service, 1).await?, ["fresh", "Enterprise"], "{path}");
        assert_eq!(service.api.look("customer/1").await?["fields"]["balance"]["value"].to_string(), "60419.76");
    }
    Ok(())
}

#[tokio::test]
async fn an_outage_pauses_one_partition_holds_the_frontier_and_skips_nothing() -> Result<()> {
    let (registry, topics) = (Registry::start().await?, Topics::create(Kafka::shared().await, 2).await?);
    send(&topics, 0, sample(GROWTH_1, Frame::FourBytes)?).await?;
    let mut service = Driftline::start(&(topics.config.clone() + &registry.setting(""))).await?;
    topics.catch_up(&service).await?;

    registry.status.store(503, Ordering::SeqCst);
    send(&topics, 0, sample(ENTERPRISE_1, Frame::FourBytes)?).await?;
    let sent = now();
    send(&topics, 0, sample(STARTER_2, Frame::FourBytes)?).await?;
    for status in [503, 401, 429, 404, 302, SILENT] {
        registry.status.store(status, Ordering::SeqCst);
        let cause = if status == SILENT { "no answer in time".into() } else { format!("answers {status}") };
        let shown = until_down(&service, &cause).await?.to_string() + &service.process.log();
        assert!(!shown.contains(PASSWORD) && !shown.contains("Basic "), "{shown}");
    }
    send(&topics, 1, sample(SCALE_3, Frame::FourBytes)?).await?;
    service.api.until("/v1/knowledge/customer/3", |answer| answer["fields"]["plan"]["value"] == "Scale").await?;
    for _ in 0..2 {
        pass(now() + Duration::from_millis(60)).await?;
        topics.beat().await?;
    }
    topics.idle().await?;
    assert!(frontier(&service).await? < sent);
    assert_eq!([records(&service, "applied").await?, records(&service, "dead_letter").await?], [2, 0]);

    registry.status.store(200, Ordering::SeqCst);
    topics.catch_up(&service).await?;
    until_up(&service).await?;
    assert_eq!([plan(&service, 1).await?[1].take(), plan(&service, 2).await?[1].take()], ["Enterprise", "Starter"]);
    assert_eq!([records(&service, "applied").await?, records(&service, "dead_letter").await?], [4, 0]);

    // A new tenure knows its last records by their own bytes, and needs no registry for that.
    registry.status.store(503, Ordering::SeqCst);
    service.reconfigure(|config| config).await?;
    topics.catch_up(&service).await?;
    assert_eq!(service.api.metric("driftline_doubts_total", &[]).await?, 0.0);
    Ok(())
}

#[tokio::test]
async fn avro_waits_for_a_registry_and_only_what_can_never_be_read_is_a_dead_letter() -> Result<()> {
    let (registry, topics) = (Registry::start().await?, Topics::create(Kafka::shared().await, 1).await?);
    for n in [GROWTH_1, STARTER_2, SCALE_3] {
        send(&topics, 0, sample(n, Frame::FourBytes)?).await?;
    }
    let mut service = Driftline::start(&topics.config).await?;
    until_down(&service, "set kafka.schema_registry").await?;
    // Bound and not listening, so connections to it are refused.
    let closed = TcpSocket::new_v4()?;
    closed.bind("127.0.0.1:0".parse()?)?;
    let dead = format!("http://{}", closed.local_addr()?);
    let table = format!("kafka.schema_registry = {{ url = {dead:?}, token = '{PASSWORD}' }}\n");
    service.reconfigure(|config| config + &table).await?;
    until_down(&service, "cannot be reached").await?;
    service.reconfigure(|config| config.replace(&dead, &registry.url)).await?;
    topics.catch_up(&service).await?;
    assert_eq!(records(&service, "applied").await?, 3);
    let url = registry.url.replace("//", &format!("//u:{PASSWORD}@"));
    let property = format!("kafka.properties.schema_registry = {url:?}\n");
    service.reconfigure(|config| config.replace(&table.replace(&dead, &registry.url), &property)).await?;

    let (mut unknown, mut cut) = (sample(GROWTH_1, Frame::FourBytes)?, sample(STARTER_2, Frame::FourBytes)?);
    unknown.parts[1][4] = 99;
    cut.parts[1].pop();
    send(&topics, 0, unknown).await?;
    send(&topics, 0, cut).await?;
    topics.catch_up(&service).await?;
    assert_eq!([plan(&service, 1).await?, plan(&service, 2).await?], [["stale", "Growth"], ["stale", "Starter"]]);
    assert!(is_extended(&service, 3).await?);
    let letters = service.api.get("/v1/feeds/crm/dead-letters").await?.to_string();
    assert!(letters.contains("lacks its schema") && letters.contains("do not fit its schema"), "{letters}");

    let mut nameless = sample(SCALE_3, Frame::FourBytes)?;
    nameless.parts.iter_mut().for_each(|part| part[4] = 99);
    send(&topics, 0, nameless).await?;
    topics.catch_up(&service).await?;
    assert_eq!(doubts(&service, "undecodable").await?, 1);
    assert!(!is_extended(&service, 3).await?);
    Ok(())
}

#[tokio::test]
async fn the_consumer_stays_down_while_fetches_fail_and_listings_succeed() -> Result<()> {
    let cluster = MockCluster::new(1)?;
    cluster.create_topic("crm.customers", 1, 1)?;
    let refusals = [RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED; 5000];
    cluster.request_errors(RDKafkaApiKey::Fetch, &refusals);
    let config = format!(
        "entities.customer = {{ source = 'crm', table = 'customers', key = 'id', expose = 'all', values = 'feed' }}\n\
         sources.crm = {{ format = 'debezium', kafka = {{ brokers = '{}', topics = 'crm.customers' }} }}",
        cluster.bootstrap_servers()
    );
    let service = Driftline::start(&config).await?;
    until_down(&service, "uthorization").await?;
    // Long enough for several rounds.
    let end = now() + Duration::from_secs(2);
    while now() < end {
        assert_eq!(service.api.metric("driftline_consumer_up", &[]).await?, 0.0);
    }
    cluster.clear_request_errors(RDKafkaApiKey::Fetch);
    until_up(&service).await
}

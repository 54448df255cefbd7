//! What managed brokers ask for: the system's authorities, OAUTHBEARER and the new consumer protocol.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Result;
use axum::http::{HeaderMap, StatusCode};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use driftline_tests::service::Driftline;
use driftline_tests::stack::{Kafka, Scratch};
use driftline_tests::world::{now, pass};
use serde_json::json;

use super::topics::{Topics, is_extended, plan};

/// The broker ends a session with its token, so whatever is read later than this took a new one.
const TOKEN_LIFE: Duration = Duration::from_secs(20);

/// The broker's own validator for tests takes a token with no signature.
fn token() -> String {
    let seconds = now().micros() / 1_000_000;
    let claims = json!({ "sub": "driftline", "iat": seconds - 1, "exp": seconds + TOKEN_LIFE.as_secs() as i64 });
    [json!({ "alg": "none" }), claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()) + ".").concat()
}

async fn is_read(topics: &Topics, service: &Driftline, value: &str) -> Result<()> {
    topics.send(&[topics.update(1, value)]).await?;
    topics.catch_up(service).await?;
    assert_eq!(plan(service, 1).await?, ["fresh", value]);
    Ok(())
}

/// `more` are properties, and `settings` lines of the source's table. Only the environment names the authority.
async fn start(kafka: &Kafka, topics: &Topics, more: &[(&str, &str)], settings: &str) -> Result<Driftline> {
    let authority = kafka.sasl_ssl_properties().into_iter().find(|(name, _)| *name == "ssl.ca.location");
    let properties = [&[("security.protocol", "SASL_SSL"), ("sasl.mechanism", "OAUTHBEARER")], more].concat();
    let config = topics.config_with(&properties).replace(kafka.brokers(), kafka.sasl_ssl_brokers()) + settings;
    Driftline::start_in(&[("SSL_CERT_FILE", &authority.unwrap_or_default().1)], "all", &config).await
}

#[tokio::test]
async fn tokens_by_client_credentials_are_renewed() -> Result<()> {
    let issued = Arc::new(AtomicUsize::new(0));
    let count = issued.clone();
    let issue = async move |headers: HeaderMap| {
        if headers["authorization"] != format!("Basic {}", BASE64_STANDARD.encode("app:hunter2")) {
            return Err(StatusCode::UNAUTHORIZED);
        }
        count.fetch_add(1, Ordering::SeqCst);
        Ok(json!({ "access_token": token(), "expires_in": TOKEN_LIFE.as_secs() }).to_string())
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(issue)).into_future());

    let kafka = Kafka::shared().await;
    let topics = Topics::create(kafka, 1).await?;
    let properties = [
        ("sasl.oauthbearer.method", "oidc"),
        ("sasl.oauthbearer.token.endpoint.url", &url),
        ("sasl.oauthbearer.client.id", "app"),
        ("sasl.oauthbearer.client.secret", "hunter2"),
    ];
    let mut service = start(kafka, &topics, &properties, "").await?;
    is_read(&topics, &service, "Growth").await?;
    let at_first = issued.load(Ordering::SeqCst);
    pass(now() + TOKEN_LIFE).await?;
    is_read(&topics, &service, "Scale").await?;
    assert!(issued.load(Ordering::SeqCst) > at_first);

    service.reconfigure(|config| config.replace("hunter2", "hunter3")).await?;
    service.api.until("/v1/status", |status| status["sources"][0]["consumer"].to_string().contains("401")).await?;
    assert!(!service.process.log().contains("hunter"));
    Ok(())
}

#[tokio::test]
async fn a_token_file_is_read_again_as_something_else_renews_it() -> Result<()> {
    let (kafka, folder) = (Kafka::shared().await, Scratch::new("token")?);
    let topics = Topics::create(kafka, 1).await?;
    let file = folder.join("token");
    let service = start(kafka, &topics, &[], &format!("kafka.token_file = '{}'", file.display())).await?;
    service
        .api
        .until("/v1/status", |status| status["sources"][0]["consumer"].to_string().contains("token_file"))
        .await?;
    let renew = async {
        loop {
            std::fs::rename(folder.write("next", token() + "\n")?, &file)?;
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    let read = async {
        is_read(&topics, &service, "Growth").await?;
        pass(now() + TOKEN_LIFE).await?;
        is_read(&topics, &service, "Scale").await
    };
    tokio::select! { failure = renew => failure, outcome = read => outcome }
}

#[tokio::test]
async fn the_new_consumer_protocol_hands_partitions_over() -> Result<()> {
    let topics = Topics::create(Kafka::shared().await, 2).await?;
    let config = topics.config_with(&[("group.protocol", "consumer")]);
    let mut first = Driftline::start(&config).await?;
    is_read(&topics, &first, "Growth").await?;
    let second = Driftline::start(&config).await?;
    is_read(&topics, &second, "Scale").await?;
    first.process.terminate().await?;
    is_read(&topics, &second, "Enterprise").await?;
    assert!(is_extended(&second, 1).await?);
    Ok(())
}

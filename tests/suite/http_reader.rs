//! The HTTP reader against a scripted API on loopback.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use axum::body::Body;
use axum::http::{HeaderMap, Response, Uri};
use driftline_core::{Endpoint, EntityId, EntityType, Lag, Source, Timing, ValuesFrom};
use driftline_readers::{OAuth, ReadError, Reader, Reading, Settings};
use driftline_tests::service::{Driftline, PATIENCE};
use driftline_tests::world::now;
use serde_json::json;
use tokio::task::JoinSet;

const TICKET: &str = r#"{"ticket": {"id": 42, "refund": 9007199254740993.10}}"#;

#[derive(Clone)]
struct Request {
    /// The path and query.
    target: String,
    headers: HeaderMap,
    body: String,
}

impl Request {
    fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }
}

struct Mock {
    url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    _server: JoinSet<std::io::Result<()>>,
}

impl Mock {
    /// `script` is also told how many requests came before.
    async fn start(script: fn(&Request, usize) -> Response<Body>) -> Result<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let (url, requests) = (format!("http://{}", listener.local_addr()?), Arc::new(Mutex::new(Vec::new())));
        let log = requests.clone();
        let app = axum::Router::new().fallback(move |uri: Uri, headers: HeaderMap, body: String| {
            let request = Request { target: uri.to_string(), headers, body };
            let mut log = log.lock().unwrap_or_else(PoisonError::into_inner);
            log.push(request.clone());
            std::future::ready(script(&request, log.len() - 1))
        });
        let mut server = JoinSet::new();
        server.spawn(axum::serve(listener, app).into_future());
        Ok(Self { url, requests, _server: server })
    }

    fn requests(&self) -> MutexGuard<'_, Vec<Request>> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn targets(&self) -> Vec<String> {
        self.requests().iter().map(|request| request.target.clone()).collect()
    }

    fn reader(&self, edit: impl FnOnce(&mut Settings)) -> Result<Reader> {
        let mut settings = Settings { timeout: PATIENCE, ..Settings::new(format!("{}/v2/", self.url)) };
        edit(&mut settings);
        Ok(Reader::open("desk", &settings)?)
    }

    fn oauth(&self) -> Option<OAuth> {
        Some(OAuth {
            token_url: format!("{}/token", self.url).into(),
            client_id: "app".into(),
            client_secret: "hunter2:&".into(),
            scope: Some("read all".into()),
            audience: None,
            credentials_in_body: false,
        })
    }
}

fn reply(status: u16, headers: &[(&str, &str)], body: impl Into<Body>) -> Response<Body> {
    let response = Response::builder().status(status);
    let response = headers.iter().fold(response, |response, (name, value)| response.header(*name, *value));
    response.body(body.into()).expect("a valid response")
}

fn entity(path: &str, key: &[&str]) -> EntityType {
    let (name, tenant, timing) = ("desk".into(), "default".into(), Timing::default());
    let source = Arc::new(Source { name, tenant, feed: None, heartbeat_table: None, timing });
    let endpoint = Some(Endpoint { path: path.into(), record: "/ticket".into() });
    EntityType { endpoint, ..EntityType::new("ticket", source, "ticket", key, ValuesFrom::Reader) }
}

async fn read(reader: &Reader, ids: &[&str]) -> Result<Reading, ReadError> {
    reader.read(&entity("/t/{id}", &["id"]), &ids.iter().map(|id| EntityId::stored(id)).collect::<Vec<_>>()).await
}

#[tokio::test]
async fn lookups_are_served_under_the_source_s_id_with_exact_numbers() -> Result<()> {
    let api = Mock::start(|request, _| match (request.header("x-api-key"), &*request.target) {
        ("hunter2", "/t/42.json" | "/t/042.json") => reply(200, &[], TICKET),
        ("hunter2", "/t/7.json") => reply(200, &[], r#"{"ticket": {"id": 7, "note": "Hi", "token": "private"}}"#),
        ("hunter2", "/t/8.json") => reply(200, &[("age", "600")], r#"{"ticket": {"id": 8}}"#),
        ("hunter2", "/t/9.json") => reply(404, &[], ""),
        ("", "/token") if request.body.ends_with("&audience=desk&client_id=app&client_secret=hunter2") => {
            reply(200, &[], r#"{"access_token": "hunter2"}"#)
        }
        _ => reply(500, &[], "hunter2"),
    })
    .await?;
    let config = r#"
        [sources.desk.reader]
        url = "URL"
        timeout = "60s"
        headers = { X-Api-Key = "hunter2" }
        [sources.desk.reader.oauth]
        token_url = "URL/token"
        client_id = "app"
        client_secret = "hunter2"
        audience = "desk"
        credentials_in = "body"
        [entities.ticket]
        source = "desk"
        path = "/t/{id}.json"
        record = "/ticket"
        key = "id"
        expose = "all"
        fields.token.exclude = true"#;
    let service = Driftline::start(&config.replace("URL", &api.url)).await?;
    assert_eq!(api.targets(), [""; 0]);

    let padded = service.api.look("ticket/042").await?;
    assert_eq!([&padded["entity"], &padded["freshness"]], ["ticket:42", "fresh"]);
    assert_eq!(padded["fields"]["refund"]["value"].to_string(), "9007199254740993.1");
    let other = service.api.look("ticket/7").await?;
    assert_eq!([&other["freshness"], &other["fields"]["note"]["value"]], ["fresh", "Hi"]);
    assert_eq!([other["fields"].get("token"), other["fields"].get("refund")], [None, None]);
    assert_eq!(service.api.look("ticket/8?max_age=1h").await?["freshness"], "fresh");
    assert_eq!(service.api.look("ticket/8?on_stale=flag").await?["freshness"], "unverified");
    assert_eq!(service.api.look("ticket/9?fields=note").await?["freshness"], "gone");
    let failed = service.api.look("ticket/10").await?;
    assert_eq!(failed["freshness"], "unverified");
    assert!(!format!("{failed}{}", service.process.log()).contains("hunter2"));
    Ok(())
}

#[tokio::test]
async fn an_answer_under_another_id_is_a_merge_only_if_that_id_has_the_record_too() -> Result<()> {
    let api = Mock::start(|request, before| match &*request.target {
        "/t/41" if before == 0 => reply(200, &[], r#"{"ticket": {"id": 41}}"#),
        "/t/41" | "/t/42" => reply(200, &[], TICKET),
        "/t/7" => reply(200, &[], r#"{"ticket": {"id": 8}}"#),
        _ => reply(404, &[], ""),
    })
    .await?;
    let config = r#"
        sources.desk.reader = { url = "URL", timeout = "60s" }
        entities.ticket = { source = "desk", path = "/t/{id}", record = "/ticket", key = "id", expose = "all" }"#;
    let service = Driftline::start(&config.replace("URL", &api.url)).await?;
    let promise = json!({ "text": "Promised a call.", "about": "ticket:41" });
    let promise = service.api.post("/v1/memories", promise).await?["id"].take();

    let old = service.api.look("ticket/41?max_age=0s").await?;
    assert_eq!([&old["entity"], &old["merged_from"], &old["freshness"]], ["ticket:42", "ticket:41", "fresh"]);
    service.api.until("/v1/knowledge/ticket/42", |answer| answer["memories"][0]["id"] == promise).await?;
    let wrong = service.api.look("ticket/7").await?;
    assert_eq!([&wrong["entity"], &wrong["freshness"]], ["ticket:7", "unverified"]);
    assert!(wrong["refresh_error"].to_string().contains("not the one asked for"), "{wrong}");
    Ok(())
}

#[tokio::test]
async fn a_used_up_salesforce_quota_pauses_the_whole_source() -> Result<()> {
    let api = Mock::start(|_, _| reply(403, &[], r#"[{"errorCode": "REQUEST_LIMIT_EXCEEDED"}]"#)).await?;
    let reader = api.reader(|_| ())?;
    for id in ["1", "2"] {
        assert!(matches!(read(&reader, &[id]).await, Err(ReadError::Throttled(_))));
    }
    assert_eq!(api.targets().len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_busy_embeddings_endpoint_is_left_alone_and_then_gets_the_whole_text() -> Result<()> {
    let api = Mock::start(|_, before| match before {
        0 => reply(429, &[("retry-after", "2")], ""),
        _ => reply(200, &[], r#"{"data": [{"embedding": [1.0]}]}"#),
    })
    .await?;
    let service = Driftline::start(&format!("embeddings = {{ url = '{}', model = 'any' }}", api.url)).await?;
    let text = "A long note. ".repeat(50) + "The end.";
    service.api.post("/v1/memories", json!({ "text": text })).await?;
    let has_two = async || api.requests().get(1).cloned().ok_or_else(|| anyhow::anyhow!("not asked again"));
    let second = driftline_tests::stack::eventually("a second request", PATIENCE, has_two).await?;
    assert!(second.body.contains("The end."), "{}", second.body);
    Ok(())
}

#[tokio::test]
async fn bad_settings_stop_the_start_and_quote_no_secret() {
    let config = r#"
        sources.desk.reader.url = "http://127.0.0.1:1"
        sources.desk.reader.headers = { X-Key = "hunter2\nx", Cache-Control = "max-stale" }
        sources.desk.reader.oauth = { token_url = "hunter2", client_id = "app" }
        entities.ticket = { source = "desk", key = "id", expose = "all", record = "ticket" }"#;
    let error = Driftline::start(config).await.err().unwrap().to_string();
    for problem in [
        "headers.X-Key: holds a line break",
        "headers.Cache-Control: is a header that the reader controls",
        "oauth.token_url: the URL is not",
        "oauth.client_secret: is missing",
        "ticket.path: is missing",
        "ticket.record: must start with",
    ] {
        assert!(error.contains(problem) && !error.contains("hunter2"), "{problem}: {error}");
    }
}

#[tokio::test]
async fn only_404_and_410_mean_gone() -> Result<()> {
    let api = Mock::start(|request, _| match request.target.trim_start_matches("/v2/t/") {
        "42" => reply(200, &[], TICKET),
        "html" => reply(200, &[], "<p>Sign in</p>"),
        "empty" => reply(200, &[], ""),
        "elsewhere" => reply(200, &[], r#"{"error": "not found"}"#),
        "null" => reply(200, &[], r#"{"ticket": null}"#),
        "nameless" => reply(200, &[], r#"{"ticket": {}}"#),
        "endless" => reply(200, &[], Body::from_stream(futures::stream::repeat_with(|| anyhow::Ok(" ".repeat(4096))))),
        status => reply(status.parse().unwrap_or(500), &[("location", "/v2/t/42")], ""),
    })
    .await?;
    let reader = api.reader(|_| ())?;
    for id in ["html", "empty", "elsewhere", "null", "nameless", "endless", "204", "301", "304", "307", "403"] {
        let outcome = read(&reader, &[id]).await;
        assert!(matches!(outcome, Err(ReadError::Mapping(_))), "{id}: {outcome:?}");
    }
    for id in ["401", "500", "503"] {
        assert!(matches!(read(&reader, &[id]).await, Err(ReadError::Unavailable(_))), "{id}");
    }
    assert!(!api.targets().contains(&"/v2/t/42".into()), "a redirect was followed");
    let rows = read(&reader, &["404", "42", "410"]).await?.rows;
    assert_eq!(rows.iter().map(|row| (row.asked, row.id.as_str())).collect::<Vec<_>>(), [(Some(1), "42")]);
    Ok(())
}

#[tokio::test]
async fn an_id_stays_in_its_place_in_the_url() -> Result<()> {
    let api = Mock::start(|_, _| reply(404, &[], "")).await?;
    let reader = api.reader(|_| ())?;
    for id in ["", ".", "..", "../users", r"a\..\b", "..;"] {
        assert!(matches!(read(&reader, &[id]).await, Err(ReadError::Mapping(_))), "{id}");
    }
    for id in ["a/b", "?x=1", "#W1", "%2e%2e", "é \n", "{id}"] {
        read(&reader, &[id]).await?;
    }
    let composite = entity("/{org}/t?number={number}", &["number", "org"]);
    reader.read(&composite, &[EntityId::stored(r"1&x=2,a\,b")]).await?;
    let tails = [
        "t/a%2Fb",
        "t/%3Fx%3D1",
        "t/%23W1",
        "t/%252e%252e",
        "t/%C3%A9%20%0A",
        "t/%7Bid%7D",
        "a%2Cb/t?number=1%26x%3D2",
    ];
    assert_eq!(api.targets(), tails.map(|tail| format!("/v2/{tail}")));
    Ok(())
}

#[tokio::test]
async fn what_an_api_cannot_do_is_refused_without_a_request() -> Result<()> {
    let api = Mock::start(|_, _| reply(200, &[], TICKET)).await?;
    let reader = api.reader(|_| ())?;
    for (path, problem) in [("/t/{org}", "add {number}"), ("/{org}/{id}", "{id} is not a column"), ("/{org", "no `}`")]
    {
        let error = reader.describe(&entity(path, &["org", "number"])).await.unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
    let search = reader.read_where(&entity("/t/{id}", &["id"]), &[("status".into(), "open".into())], 5).await;
    assert!(matches!(search, Err(ReadError::Mapping(why)) if why.contains("only by id")));
    assert_eq!(api.targets(), [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_304_is_a_new_read_unless_a_cache_sent_it() -> Result<()> {
    let api = Mock::start(|request, n| match (n, request.header("if-none-match")) {
        (0, "") => reply(200, &[("etag", "W/\"1\"")], TICKET),
        (1, "W/\"1\"") => reply(304, &[], ""),
        (2, "W/\"1\"") => reply(304, &[("age", "30")], ""),
        (3, "W/\"1\"") => reply(200, &[], r#"{"ticket": {"id": 42, "note": null}}"#),
        _ => reply(304, &[], ""),
    })
    .await?;
    let reader = api.reader(|_| ())?;
    let (first, confirmed) = (read(&reader, &["42"]).await?, read(&reader, &["42"]).await?);
    assert_eq!(confirmed.rows, first.rows);
    let cached = read(&reader, &["42"]).await?;
    assert!(matches!(cached.visibility.lag, Lag::ReplayedTo(time) if time < now() - Duration::from_secs(30)));
    let changed = read(&reader, &["42"]).await?;
    assert!(changed.rows != first.rows && changed.columns == first.columns);
    assert!(read(&reader, &["42"]).await.is_err(), "the old record should have been forgotten");
    assert!(api.requests().iter().all(|request| request.header("cache-control") == "no-cache"));
    Ok(())
}

#[tokio::test]
async fn retry_after_pauses_the_whole_source() -> Result<()> {
    for status in ["429", "503"] {
        let api = Mock::start(|request, _| {
            reply(if request.target.ends_with("429") { 429 } else { 503 }, &[("retry-after", "900")], "")
        })
        .await?;
        let reader = api.reader(|_| ())?;
        assert_eq!(read(&reader, &[status]).await, Err(ReadError::Throttled(Duration::from_secs(900))));
        assert!(matches!(read(&reader, &["42"]).await, Err(ReadError::Throttled(_))));
        assert_eq!((api.targets().len(), reader.breaker_open()), (1, false));
    }
    Ok(())
}

#[tokio::test]
async fn each_request_of_a_batch_counts_against_the_limits() -> Result<()> {
    let api = Mock::start(|_, _| reply(404, &[], "")).await?;
    let slow = api.reader(|settings| (settings.max_rate, settings.timeout) = (1, Duration::from_secs(1)))?;
    assert_eq!(read(&slow, &["1", "2", "3"]).await, Err(ReadError::RateLimited));

    let api =
        Mock::start(|_, _| reply(200, &[], Body::from_stream(futures::stream::pending::<Result<String>>()))).await?;
    let narrow = api.reader(|settings| (settings.max_concurrency, settings.timeout) = (2, Duration::from_secs(1)))?;
    assert!(matches!(read(&narrow, &["1", "2", "3"]).await, Err(ReadError::Overloaded | ReadError::Timeout)));
    assert!(api.targets().len() <= 2);
    Ok(())
}

#[tokio::test]
async fn a_token_is_shared_and_renewed_once_when_it_is_refused() -> Result<()> {
    let api = Mock::start(|request, n| match (&*request.target, request.header("authorization")) {
        ("/token", _) => reply(200, &[], json!({ "access_token": format!("t{n}"), "expires_in": "3600" }).to_string()),
        ("/v2/t/never", _) => reply(401, &[], ""),
        (_, "Bearer t0") if n > 3 => reply(401, &[], ""),
        (target, _) => reply(200, &[], json!({ "ticket": { "id": target.strip_prefix("/v2/t/") } }).to_string()),
    })
    .await?;
    let reader = api.reader(|settings| settings.http.oauth = api.oauth())?;
    let tokens = || api.targets().iter().filter(|target| *target == "/token").count();
    assert_eq!((read(&reader, &["1", "2", "3"]).await?.rows.len(), tokens()), (3, 1));
    assert_eq!((read(&reader, &["1", "2", "3"]).await?.rows.len(), tokens()), (3, 2));
    let before = api.targets().len();
    assert!(matches!(read(&reader, &["never"]).await, Err(ReadError::Unavailable(why)) if why.contains("401")));
    assert_eq!(api.targets()[before..], ["/v2/t/never", "/token", "/v2/t/never"]);

    let grant = api.requests()[0].clone();
    assert_eq!(grant.body, "grant_type=client_credentials&scope=read+all");
    // The base64 of `app:hunter2%3A%26`.
    assert_eq!(grant.header("authorization"), "Basic YXBwOmh1bnRlcjIlM0ElMjY=");
    Ok(())
}

#[tokio::test]
async fn an_expired_token_is_replaced_and_a_refusal_quotes_no_secret() -> Result<()> {
    let api = Mock::start(|request, n| match n {
        0 => reply(200, &[], r#"{"access_token": "brief", "expires_in": 0}"#),
        1 => reply(200, &[], TICKET),
        _ => reply(400, &[], json!({ "error": "invalid_client", "error_description": request.body }).to_string()),
    })
    .await?;
    let oauth = api.oauth().map(|oauth| OAuth { credentials_in_body: true, ..oauth });
    let reader = api.reader(|settings| settings.http.oauth = oauth)?;
    read(&reader, &["42"]).await?;
    let error = read(&reader, &["42"]).await.unwrap_err().to_string();
    assert!(error.contains("invalid_client") && !error.contains("hunter2"), "{error}");
    assert!(api.requests()[2].body.ends_with("&client_id=app&client_secret=hunter2%3A%26"));

    let closed = format!("http://127.0.0.1:{}/?key=hunter2", driftline_tests::stack::free_port()?);
    let error = read(&Reader::open("desk", &Settings::new(closed))?, &["42"]).await.unwrap_err();
    assert!(error.is_source_failure() && !error.to_string().contains("hunter2"), "{error}");
    Ok(())
}

#[tokio::test]
async fn a_404_for_a_login_that_failed_is_no_answer() -> Result<()> {
    let api = Mock::start(|request, _| match &*request.target {
        "/v2/t/1" => reply(404, &[("x-seraph-loginreason", "AUTHENTICATED_FAILED")], ""),
        "/v2/t/2" => reply(404, &[("www-authenticate", "Bearer")], ""),
        _ => reply(404, &[("x-seraph-loginreason", "OK")], ""),
    })
    .await?;
    let reader = api.reader(|_| {})?;
    assert!(read(&reader, &["3"]).await?.rows.is_empty());
    for id in ["1", "2"] {
        assert!(matches!(read(&reader, &[id]).await, Err(ReadError::Unavailable(why)) if why.contains("credentials")));
    }
    Ok(())
}

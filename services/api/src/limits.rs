//! What one replica takes on at once. Past a limit a request is turned away before any work is done on it.

use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroU32;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use driftline_fields::Requester;
use futures::StreamExt;
use parking_lot::Mutex;
use prometheus::{IntCounterVec, register_int_counter_vec};
use tokio::time::{Instant, timeout_at};

use crate::problem::Problem;
use crate::shares::{Share, Shared};
use crate::turns::Turns;

/// A body has this long to arrive, and a second more for each `BYTES_A_SECOND` that has.
const BODY_WAIT: Duration = Duration::from_secs(30);
const BYTES_A_SECOND: f64 = 65_536.0;
/// An overloaded replica is still alive, and must be seen to be overloaded.
const EXEMPT: [&str; 3] = ["/healthz", "/readyz", "/metrics"];

static SHED: LazyLock<IntCounterVec> = LazyLock::new(|| {
    register_int_counter_vec!("driftline_requests_shed_total", "Requests that were turned away, by limit.", &["limit"])
        .expect("a valid metric")
});

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub connections: u32,
    pub concurrent_requests: u32,
    pub buffered_bytes: u32,
    /// Requests a second.
    pub rate_per_key: NonZeroU32,
}

impl Default for Limits {
    fn default() -> Self {
        let rate_per_key = const { NonZeroU32::new(200_000).expect("it is not zero") };
        Self { connections: 4096, concurrent_requests: 1024, buffered_bytes: 32 << 20, rate_per_key }
    }
}

/// Counts a request that this setting turned away, and gives its answer.
pub(crate) fn shed(limit: &str) -> Problem {
    SHED.with_label_values(&[limit]).inc();
    match limit {
        "rate_per_key" => Problem::new(
            StatusCode::TOO_MANY_REQUESTS,
            "rate_limited",
            "this key is past limits.rate_per_key; slow down, or raise it",
        ),
        "processor" => Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "overloaded",
            "this replica's processor is full, and it did nothing with the request; retry it, or add replicas",
        ),
        _ => Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "overloaded",
            format!("this replica is at limits.{limit}, and did nothing with the request; retry it, or add replicas"),
        ),
    }
}

/// What the requests of one connection share.
pub(crate) struct Connection {
    /// It is past the limit, and is closed after one request.
    is_surplus: bool,
    /// It counts against the caller of its first request.
    share: OnceLock<Share>,
}

impl Connection {
    pub fn new(is_surplus: bool) -> Arc<Self> {
        Arc::new(Self { is_surplus, share: OnceLock::new() })
    }
}

pub(crate) struct Gate {
    pub limits: Limits,
    connections: Arc<Shared>,
    turns: Turns,
    requests: Arc<Shared>,
    bytes: Arc<Shared>,
    hasher: RandomState,
}

/// What a request's body has taken of the buffer, or why it was not read to its end.
type Upload = Arc<Mutex<Result<Share, Problem>>>;

impl Gate {
    pub fn new(limits: Limits) -> Self {
        for limit in ["connections", "concurrent_requests", "buffered_bytes", "rate_per_key", "processor"] {
            SHED.with_label_values(&[limit]);
        }
        Self {
            limits,
            connections: Shared::new(limits.connections),
            turns: Turns::new(),
            requests: Shared::new(limits.concurrent_requests),
            bytes: Shared::new(limits.buffered_bytes),
            hasher: RandomState::new(),
        }
    }

    /// For work that can fill the processor. It is not begun if its turn is too long in coming.
    pub async fn in_turn<T>(&self, work: impl Future<Output = T>) -> Result<T, Problem> {
        self.turns.run(Requester::current(), work).await.ok_or_else(|| shed("processor"))
    }

    pub fn in_flight(&self) -> usize {
        self.requests.total()
    }

    pub async fn run(&self, request: Request, next: Next) -> Result<Response, Problem> {
        if EXEMPT.contains(&request.uri().path()) {
            return Ok(next.run(request).await);
        }
        // The key has not been checked yet, but a request with a wrong one ends at once.
        let caller = Requester(self.hasher.hash_one(crate::access::presented_key(request.headers())));
        if let Some(connection) = request.extensions().get::<Arc<Connection>>() {
            let share = connection.share.get_or_init(|| self.connections.one_regardless(caller));
            if connection.is_surplus && !share.is_modest() {
                return Err(shed("connections"));
            }
        }
        let mut place = self.requests.share(caller);
        if !place.grow(1) {
            return Err(shed("concurrent_requests"));
        }
        if request.method() == Method::GET || request.body().is_end_stream() {
            return Ok(caller.run(next.run(request)).await);
        }
        let upload: Upload = Arc::new(Mutex::new(Ok(self.bytes.share(caller))));
        let response = caller.run(next.run(request.map(|body| self.metered(body, upload.clone())))).await;
        let failure = upload.lock().as_ref().err().cloned();
        failure.map_or(Ok(response), Err)
    }

    fn metered(&self, body: Body, upload: Upload) -> Body {
        let most = self.limits.buffered_bytes as usize;
        let state = (body.into_data_stream(), Instant::now() + BODY_WAIT);
        Body::from_stream(futures::stream::try_unfold(state, move |(mut chunks, deadline)| {
            let upload = upload.clone();
            async move {
                let fail = |problem| {
                    *upload.lock() = Err(problem);
                    axum::Error::new("the body was not read")
                };
                let late = || {
                    Problem::new(
                        StatusCode::REQUEST_TIMEOUT,
                        "body_too_slow",
                        "the body did not arrive in time; send it again",
                    )
                };
                let Some(chunk) = timeout_at(deadline, chunks.next()).await.map_err(|_| fail(late()))?.transpose()?
                else {
                    return Ok::<_, axum::Error>(None);
                };
                hold(&upload, chunk.len(), most).map_err(fail)?;
                let deadline = deadline + Duration::from_secs_f64(chunk.len() as f64 / BYTES_A_SECOND);
                Ok(Some((chunk, (chunks, deadline))))
            }
        }))
    }
}

fn hold(upload: &Upload, count: usize, most: usize) -> Result<(), Problem> {
    let mut upload = upload.lock();
    let held = upload.as_mut().map_err(|problem| problem.clone())?;
    if held.amount + count > most {
        let detail = "the body is larger than limits.buffered_bytes; send it in parts, or raise that";
        return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", detail));
    }
    if held.grow(count) { Ok(()) } else { Err(shed("buffered_bytes")) }
}

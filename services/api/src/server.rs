//! Connections: how many, how long they may idle, and their orderly end.

use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use prometheus::{IntGauge, register_int_gauge};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower_service::Service;

use crate::App;
use crate::limits::Connection;

/// Longer than load balancers and clients usually keep an idle connection, so that they are the ones to close it.
const IDLE: Duration = Duration::from_secs(620);
const SURPLUS_IDLE: Duration = Duration::from_secs(2);
/// The most that a request's line and headers can take.
const BUFFER_BYTES: usize = 128 << 10;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

static CONNECTIONS: LazyLock<IntGauge> =
    LazyLock::new(|| register_int_gauge!("driftline_connections", "Open HTTP connections.").expect("a valid metric"));

impl App {
    /// Serves until `closing`, and then until the requests in progress have been answered.
    pub async fn serve(self: Arc<Self>, listener: TcpListener, for_agents: bool) {
        let (router, open) = (self.router(for_agents), TaskTracker::new());
        while let Some(accepted) = self.closing.run_until_cancelled(listener.accept()).await {
            match accepted {
                Ok((stream, peer)) => {
                    // One past the limit is still read, since it may be a probe's or a modest caller's.
                    let surplus = open.len() >= self.gate.limits.connections as usize;
                    open.spawn(converse(stream, peer, router.clone(), surplus, self.closing.child_token()));
                }
                Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
        drop(listener);
        open.close();
        open.wait().await;
    }
}

async fn converse(stream: TcpStream, peer: SocketAddr, router: Router, surplus: bool, closing: CancellationToken) {
    CONNECTIONS.inc();
    let _ = stream.set_nodelay(true);
    let shared = Connection::new(surplus);
    let service = hyper::service::service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        request.extensions_mut().insert(shared.clone());
        router.clone().call(request)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(if surplus { SURPLUS_IDLE } else { IDLE })
        .keep_alive(!surplus)
        .max_buf_size(BUFFER_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = std::pin::pin!(connection);
    if closing.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
    CONNECTIONS.dec();
}

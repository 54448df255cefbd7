//! The Kafka consumer loop: one thread for each source.
//!
//! `membership` only learns from the group which partitions are this process's. A `fetcher` reads them from the offsets in
//! the store, and `consumer` commits what it has read. `rounds` lists the partitions' ends, which is what lets the frontier
//! move (F3). `signal` asks for snapshots, and `probe` serves `doctor`.

mod compaction;
mod consumer;
mod context;
mod error;
mod fetcher;
mod membership;
pub mod probe;
mod rounds;
pub mod sandbox;
mod settings;
mod signal;
mod tokens;

use std::sync::Arc;
use std::time::Duration;

use driftline_ingest::Ingest;
pub use settings::{Settings, check_property};
pub use signal::{Signal, ask_for_snapshots};
pub use tokens::TokenSource;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

const RESTART_PAUSE: Duration = Duration::from_secs(1);

/// Consumes until stopped, then leaves the group. A consumer that fails or panics is reported and started again.
pub async fn consume(settings: Settings, ingest: Arc<Ingest>, stop: CancellationToken) {
    ingest.report_consumer(Err("starting".into()));
    while !stop.is_cancelled() {
        let (own_settings, own_ingest, own_stop) = (settings.clone(), ingest.clone(), stop.clone());
        let work = move || consumer::Consumer::join(own_settings, own_ingest, Handle::current())?.run(&own_stop);
        let problem = match tokio::task::spawn_blocking(work).await {
            Ok(Ok(())) => return,
            Ok(Err(error)) => error.to_string(),
            Err(_) => "the consumer panicked".to_owned(),
        };
        consumer::report(&ingest, Err(problem));
        stop.run_until_cancelled(tokio::time::sleep(RESTART_PAUSE)).await;
    }
}

//! The index's metrics. Every replica reads them from the store, so all report the same.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use driftline_store::now;
use prometheus::{Gauge, GaugeVec, register_gauge, register_gauge_vec};

use crate::Memories;

const EVERY: Duration = Duration::from_secs(1);

static DIRTY: LazyLock<Gauge> = LazyLock::new(|| {
    let help = "Active memories in the index of dirty ones: an upper bound on the stale ones.";
    register_gauge!("driftline_dirty_memories", help).expect("a valid metric")
});
static OLDEST: LazyLock<Gauge> = LazyLock::new(|| {
    let help = "How long the oldest of the dirty memories has been dirty; 0 if there is none.";
    register_gauge!("driftline_dirty_memories_oldest_seconds", help).expect("a valid metric")
});
static QUEUED: LazyLock<GaugeVec> = LazyLock::new(|| {
    let help = "Memories that wait to be judged for the index, or to be grounded; counted up to 100,000.";
    register_gauge_vec!("driftline_queued_memories", help, &["task"]).expect("a valid metric")
});

impl Memories {
    /// Runs for ever. While the store is away, the last figures stand.
    pub async fn measure_index(self: Arc<Self>) {
        loop {
            if let Ok(backlog) = self.store.backlog().await {
                DIRTY.set(backlog.dirty as f64);
                OLDEST.set(backlog.oldest.map_or(0.0, |since| now().since(since).as_secs_f64()));
                QUEUED.with_label_values(&["judge"]).set(backlog.to_judge as f64);
                QUEUED.with_label_values(&["ground"]).set(backlog.to_ground as f64);
            }
            tokio::time::sleep(EVERY).await;
        }
    }
}

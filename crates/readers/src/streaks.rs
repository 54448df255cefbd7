//! Types whose reads keep failing though the source answers, as after a rename or a revoked grant. The breaker misses those.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use driftline_core::Name;
use parking_lot::Mutex;

use crate::ReadError;

const IN_A_ROW: u32 = 3;
const FORGOTTEN_AFTER: Duration = Duration::from_secs(60);

struct Streak {
    failures: u32,
    last: ReadError,
    at: Instant,
}

#[derive(Default)]
pub(crate) struct Streaks(Mutex<BTreeMap<Name, Streak>>);

impl Streaks {
    pub fn note(&self, ty: &Name, failure: Option<&ReadError>) {
        let mut streaks = self.0.lock();
        let earlier = streaks.remove(ty).map_or(0, |streak| streak.failures);
        if let Some(error) = failure {
            let streak = Streak { failures: earlier.saturating_add(1), last: error.clone(), at: Instant::now() };
            streaks.insert(ty.clone(), streak);
        }
    }

    pub fn failing(&self) -> Option<(Name, ReadError)> {
        let is_failing = |streak: &Streak| streak.failures >= IN_A_ROW && streak.at.elapsed() < FORGOTTEN_AFTER;
        self.0
            .lock()
            .iter()
            .find(|(_, streak)| is_failing(streak))
            .map(|(ty, streak)| (ty.clone(), streak.last.clone()))
    }
}

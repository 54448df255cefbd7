//! F10's limits on one source: concurrency, rate, time and the breaker.
//!
//! A read may queue for half of its timeout and no longer. The source therefore always gets the other half, so a
//! timeout is the source's failure and not the queue's, and an overload cannot decay into reads that all start too
//! late to finish.

use std::num::NonZeroU32;
use std::time::Duration;

use governor::clock::Clock;
use governor::middleware::NoOpMiddleware;
use governor::state::{InMemoryState, NotKeyed};
use governor::{Quota, RateLimiter};
use parking_lot::Mutex;
use prometheus::IntGauge;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::breaker::{Attempt, Breaker};
use crate::requester::Queues;
use crate::{ReadError, Requester, Settings};

const LONGEST_TIMEOUT: Duration = Duration::from_secs(3600);

pub(crate) struct Guard {
    pub timeout: Duration,
    pub breaker: Breaker,
    queues: Queues,
    slots: Semaphore,
    /// Held while waiting for the rate limit, so that turns go in order.
    next_turn: tokio::sync::Mutex<()>,
    rate: RateLimiter<NotKeyed, InMemoryState, TokioClock, NoOpMiddleware<std::time::Instant>>,
    /// The end of the longest pause that the source has asked for.
    paused_until: Mutex<Instant>,
}

impl Guard {
    pub fn new(source: &str, settings: &Settings, breaker_open: IntGauge) -> Result<Self, String> {
        let rate = NonZeroU32::new(settings.max_rate).ok_or("a reader's max_rate must be at least 1")?;
        let slots = NonZeroU32::new(settings.max_concurrency).ok_or("a reader's max_concurrency must be at least 1")?;
        if settings.timeout.is_zero() || settings.timeout > LONGEST_TIMEOUT {
            return Err("a reader's timeout must be more than 0s and at most 1h".into());
        }
        let slots = (slots.get() as usize).min(Semaphore::MAX_PERMITS);
        Ok(Self {
            timeout: settings.timeout,
            breaker: Breaker::new(source, breaker_open),
            queues: Queues::new(slots),
            slots: Semaphore::new(slots),
            next_turn: Default::default(),
            rate: RateLimiter::direct_with_clock(Quota::per_second(rate), TokioClock),
            paused_until: Mutex::new(Instant::now()),
        })
    }

    pub async fn admit(&self) -> Result<Admission<'_>, ReadError> {
        let arrived = Instant::now();
        let latest_start = arrived + self.timeout / 2;
        self.check_pause()?;
        let attempt = self.breaker.attempt()?;
        let Ok(Ok(place)) = timeout_at(latest_start, self.queues.of(Requester::current()).acquire_owned()).await else {
            return Err(ReadError::Overloaded);
        };
        // The slot comes first: its queue is fair, and turns saved up in it would be spent in a burst.
        let Ok(Ok(slot)) = timeout_at(latest_start, self.slots.acquire()).await else {
            return Err(ReadError::Overloaded);
        };
        self.take_turn(latest_start).await?;
        if attempt.is_revoked() {
            return Err(ReadError::BreakerOpen);
        }
        Ok(Admission {
            deadline: arrived + self.timeout,
            attempt,
            paused_until: &self.paused_until,
            _slot: slot,
            _place: place,
        })
    }

    /// Waits until the rate limit allows one more request.
    pub async fn take_turn(&self, latest: Instant) -> Result<(), ReadError> {
        let _first = timeout_at(latest, self.next_turn.lock()).await.map_err(|_| ReadError::RateLimited)?;
        while let Err(wait) = self.rate.check() {
            let turn = Instant::from_std(wait.earliest_possible());
            if turn > latest {
                return Err(ReadError::RateLimited);
            }
            sleep_until(turn).await;
        }
        self.check_pause()
    }

    fn check_pause(&self) -> Result<(), ReadError> {
        let left = self.paused_until.lock().duration_since(Instant::now());
        if left.is_zero() { Ok(()) } else { Err(ReadError::Throttled(left)) }
    }
}

pub(crate) struct Admission<'a> {
    deadline: Instant,
    attempt: Attempt<'a>,
    paused_until: &'a Mutex<Instant>,
    _slot: SemaphorePermit<'a>,
    _place: OwnedSemaphorePermit,
}

impl Admission<'_> {
    /// Gives `work` its deadline, and holds it to that.
    pub async fn run<T, F>(self, work: impl FnOnce(Instant) -> F) -> Result<T, ReadError>
    where
        F: Future<Output = Result<T, ReadError>>,
    {
        let outcome = timeout_at(self.deadline, work(self.deadline)).await.unwrap_or(Err(ReadError::Timeout));
        match &outcome {
            Ok(_) => self.attempt.end(None),
            Err(error) if error.is_source_failure() => self.attempt.end(Some(error)),
            Err(ReadError::Throttled(pause)) => {
                let mut until = self.paused_until.lock();
                *until = (Instant::now() + *pause).max(*until);
            }
            Err(_) => {}
        }
        outcome
    }
}

/// Keeps the rate limit on the same clock as the deadlines.
struct TokioClock;

impl Clock for TokioClock {
    type Instant = std::time::Instant;

    fn now(&self) -> Self::Instant {
        Instant::now().into_std()
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use tokio::time::advance;

    use super::*;
    use crate::breaker::{FAILURES_TO_OPEN, PAUSE};

    fn guard(max_concurrency: u32, max_rate: u32) -> (Guard, IntGauge) {
        let gauge = IntGauge::new("open", "open").unwrap();
        let settings = Settings { max_concurrency, max_rate, ..Settings::new("") };
        (Guard::new("crm", &settings, gauge.clone()).unwrap(), gauge)
    }

    async fn read(guard: &Guard, outcome: Result<(), ReadError>) -> Result<(), ReadError> {
        guard.admit().await?.run(|_| ready(outcome)).await
    }

    async fn fail(guard: &Guard, times: u32) {
        for _ in 0..times {
            let down = Err(ReadError::Unavailable("down".into()));
            assert_eq!(read(guard, down.clone()).await, down);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_wait_for_a_slot_comes_out_of_the_timeout() {
        let (guard, _) = guard(1, 500);
        let (first, start) = (guard.admit().await.unwrap(), Instant::now());
        let second = async { guard.admit().await?.run(|_| pending::<Result<(), _>>()).await };
        let release = async {
            advance(Duration::from_millis(600)).await;
            drop(first);
        };
        assert_eq!(tokio::join!(second, release).0, Err(ReadError::Timeout));
        assert_eq!(start.elapsed(), guard.timeout);
    }

    #[tokio::test(start_paused = true)]
    async fn neither_a_full_house_nor_a_bad_mapping_opens_the_breaker() {
        let (guard, _) = guard(2, 500);
        let held = (guard.admit().await.unwrap(), guard.admit().await.unwrap());
        for _ in 0..FAILURES_TO_OPEN {
            assert_eq!(read(&guard, Ok(())).await, Err(ReadError::Overloaded));
        }
        drop(held);
        for _ in 0..FAILURES_TO_OPEN {
            read(&guard, Err(ReadError::Mapping("no table".into()))).await.unwrap_err();
        }
        assert_eq!(read(&guard, Ok(())).await, Ok(()));
    }

    #[tokio::test(start_paused = true)]
    async fn reads_beyond_the_burst_are_spaced_out() {
        let (guard, _) = guard(8, 10);
        let start = Instant::now();
        for _ in 0..30 {
            read(&guard, Ok(())).await.unwrap();
        }
        assert_eq!(start.elapsed(), Duration::from_secs(2));
    }

    #[tokio::test(start_paused = true)]
    async fn one_requester_s_flood_keeps_another_waiting_for_one_round_only() {
        let (guard, _) = guard(2, 10);
        let flood = futures::future::join_all((0..100).map(|_| Requester(1).run(read(&guard, Ok(())))));
        let quiet = Requester(2).run(async {
            tokio::time::sleep(Duration::from_millis(50)).await;
            let start = Instant::now();
            (read(&guard, Ok(())).await, start.elapsed())
        });
        let (flood, (quiet, waited)) = tokio::join!(flood, quiet);
        assert!(flood.iter().any(Result::is_err));
        assert_eq!((quiet, waited), (Ok(()), Duration::from_millis(250)));
    }

    #[tokio::test(start_paused = true)]
    async fn a_read_whose_turn_would_come_too_late_is_refused() {
        let (guard, _) = guard(8, 1);
        let (a, b, c) = tokio::join!(read(&guard, Ok(())), read(&guard, Ok(())), read(&guard, Ok(())));
        assert_eq!([a, b, c].iter().filter(|outcome| **outcome == Err(ReadError::RateLimited)).count(), 1);
    }

    #[tokio::test(start_paused = true)]
    async fn only_consecutive_failures_open_the_breaker_and_one_probe_closes_it() {
        let (guard, gauge) = guard(8, 500);
        fail(&guard, FAILURES_TO_OPEN - 1).await;
        read(&guard, Ok(())).await.unwrap();
        fail(&guard, FAILURES_TO_OPEN).await;
        assert_eq!((read(&guard, Ok(())).await, gauge.get()), (Err(ReadError::BreakerOpen), 1));

        advance(PAUSE).await;
        fail(&guard, 1).await;
        assert_eq!(read(&guard, Ok(())).await, Err(ReadError::BreakerOpen));

        advance(PAUSE).await;
        let abandoned_probe = guard.admit().await.unwrap();
        assert_eq!(read(&guard, Ok(())).await, Err(ReadError::BreakerOpen));
        drop(abandoned_probe);
        assert_eq!((read(&guard, Ok(())).await, gauge.get(), guard.breaker.is_open()), (Ok(()), 0, false));
    }

    #[tokio::test(start_paused = true)]
    async fn a_pause_that_the_source_asks_for_holds_back_queued_reads_and_then_ends() {
        let (guard, _) = guard(1, 500);
        let throttled = |seconds| Err::<(), _>(ReadError::Throttled(Duration::from_secs(seconds)));
        let refused = guard.admit().await.unwrap().run(|_| ready(throttled(30)));
        assert_eq!(tokio::join!(biased; read(&guard, Ok(())), refused).0, throttled(30));
        advance(Duration::from_secs(29)).await;
        assert_eq!(read(&guard, Ok(())).await, throttled(1));
        advance(Duration::from_secs(1)).await;
        assert_eq!(read(&guard, Ok(())).await, Ok(()));
    }

    #[tokio::test(start_paused = true)]
    async fn a_queued_read_is_kept_from_a_source_that_failed_meanwhile() {
        let (guard, _) = guard(1, 500);
        fail(&guard, FAILURES_TO_OPEN - 1).await;
        let last = guard.admit().await.unwrap().run(|_| ready(Err::<(), _>(ReadError::Timeout)));
        assert_eq!(tokio::join!(biased; read(&guard, Ok(())), last).0, Err(ReadError::BreakerOpen));
    }
}

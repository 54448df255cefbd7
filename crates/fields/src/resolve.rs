//! Gathers evidence for a request, and gets more where that falls short and the request allows it.

use std::sync::Arc;
use std::time::Duration;

use driftline_core::{Basis, Read, Reason, Timestamp, ValuesFrom, Watermark};
use driftline_store::{Facts, StoreError, now};

use crate::{Fields, OnStale, Policy, Resolved, Target, Want};

const FIRST_RETRY: Duration = Duration::from_millis(10);
/// How long a request with its own `max_age` waits for a live feed, when there is no reader to ask instead.
const FEED_WAIT: Duration = Duration::from_secs(3);
const FEED_POLL: Duration = Duration::from_millis(25);

/// What to do next about one want.
enum Step {
    Done,
    Read,
    /// Look again at this time, and read then if there is a reader.
    Wait(Timestamp),
}

/// For each want, the place of an earlier one that has the same target, so that they share their evidence.
fn repeats(wants: &[Want]) -> Vec<Option<usize>> {
    let mut places = foldhash::HashMap::default();
    let mut repeats = Vec::with_capacity(wants.len());
    for (n, want) in wants.iter().enumerate() {
        // A memory usually depends on the entity that was wanted just before it.
        if n > 0 && wants[n - 1].target.key == want.target.key {
            repeats.push(Some(n - 1));
            continue;
        }
        let first = *places.entry(&want.target.key).or_insert(n);
        repeats.push((first < n).then_some(first));
    }
    repeats
}

impl Fields {
    /// Like [`Fields::resolve`], but it follows no merge.
    pub async fn resolve_as_named(self: &Arc<Self>, wants: Vec<Want>) -> Result<Vec<Resolved>, StoreError> {
        let mut all = self.gather(wants).await?;
        let mut open = Vec::new();
        let mut background = Vec::new();
        for (n, resolved) in all.iter().enumerate() {
            let standing = resolved.standing();
            let is_repairable = matches!(
                standing,
                Err(Reason::Changed | Reason::FeedInDoubt | Reason::Placeholder | Reason::Undecodable)
            );
            if is_repairable && resolved.want.target.ty.values == ValuesFrom::Feed {
                self.sample(resolved);
            }
            match (standing, resolved.want.policy.on_stale) {
                (Ok(Basis::Feed), _) => self.sample(resolved),
                (Ok(Basis::Read), _) | (Err(_), OnStale::Flag) => {}
                (Err(_), OnStale::Background) if resolved.want.target.ty.values == ValuesFrom::Feed => {}
                (Err(_), OnStale::Background) => background.push(resolved),
                (Err(_), OnStale::Refresh | OnStale::Refuse) => open.push(n),
            }
        }
        if !background.is_empty() {
            drop(self.refresh(&background));
        }

        if !open.is_empty() {
            // Boxed, so that a lookup from the cache does not carry its state.
            Box::pin(self.improve(&mut all, open)).await?;
        }
        Ok(all)
    }

    /// Reads and waits until the `open` wants are fresh, or nothing more can be done for them in time.
    async fn improve(self: &Arc<Self>, all: &mut [Resolved], mut open: Vec<usize>) -> Result<(), StoreError> {
        let mut retry = FIRST_RETRY;
        while !open.is_empty() {
            let steps: Vec<_> = open.iter().map(|&n| (n, self.next_step(&all[n], retry))).collect();
            open = steps.iter().filter(|(_, step)| !matches!(step, Step::Done)).map(|(n, _)| *n).collect();
            let mut due: Vec<_> =
                steps.iter().filter(|(_, step)| matches!(step, Step::Read)).map(|(n, _)| *n).collect();
            let waits = steps
                .iter()
                .filter_map(|(n, step)| if let Step::Wait(until) = step { Some((*n, *until)) } else { None });
            if let (true, Some(first)) = (due.is_empty(), waits.clone().map(|(_, until)| until).min()) {
                tokio::time::sleep(first.since(now())).await;
                retry = (retry * 2).min(FIRST_RETRY * 32);
                self.regather(all, &open).await?;
                due = waits.filter(|&(_, until)| until <= first + FIRST_RETRY).map(|(n, _)| n).collect();
                due.retain(|&n| all[n].want.target.ty.values == ValuesFrom::Reader && all[n].standing().is_err());
            }
            let landings = self.refresh(&due.iter().map(|&n| &all[n]).collect::<Vec<_>>());
            for (&n, landing) in due.iter().zip(landings) {
                all[n].take(landing.await);
            }
            self.regather(all, &due).await?;
        }
        Ok(())
    }

    fn next_step(&self, resolved: &Resolved, retry: Duration) -> Step {
        let (ty, policy, now) = (&resolved.want.target.ty, &resolved.want.policy, now());
        let Err(reason) = resolved.standing() else { return Step::Done };
        let reader = self.reader(&ty.source.name).filter(|_| ty.values == ValuesFrom::Reader);
        let Some(reader) = reader else {
            let live = resolved.state.frontier > Some(policy.started - FEED_WAIT);
            let curable = matches!(reason, Reason::FeedBehind | Reason::Invalidated | Reason::Changed);
            let worth_waiting = policy.max_age.is_some() && live && curable && now < policy.started + FEED_WAIT;
            return if worth_waiting { Step::Wait(now + FEED_POLL) } else { Step::Done };
        };
        let deadline = policy.started + reader.timeout();
        match &resolved.read {
            _ if resolved.refresh_error.is_some() => Step::Done,
            Some(read) if read.started >= policy.started => {
                let until = read.provable_at.filter(|&at| at > now && at < deadline).unwrap_or(now + retry);
                if until < deadline { Step::Wait(until) } else { Step::Done }
            }
            // Every request gets one read of its own time, even if it had to wait for an older one to finish.
            _ if now < deadline + reader.timeout() => Step::Read,
            _ => Step::Done,
        }
    }

    /// What is known already. It asks no source, and leaves nothing for the auditor.
    pub async fn gather(&self, wants: Vec<Want>) -> Result<Vec<Resolved>, StoreError> {
        self.gather_marks(wants, true).await
    }

    /// The version of each one's mark, which rises with every change that is known.
    pub async fn versions(&self, targets: Vec<Target>) -> Result<Vec<Watermark>, StoreError> {
        let policy = Policy::as_known(now());
        let wants = targets.into_iter().map(|target| Want::existence(target, policy));
        Ok(self.gather_marks(wants.collect(), false).await?.iter().map(|resolved| resolved.mark.version).collect())
    }

    async fn gather_marks(&self, wants: Vec<Want>, with_children: bool) -> Result<Vec<Resolved>, StoreError> {
        let view = self.view();
        let repeats = repeats(&wants);
        let firsts = wants.iter().zip(&repeats).filter(|(_, repeat)| repeat.is_none());
        let targets: Vec<_> = firsts.map(|(want, _)| &want.target).collect();
        let mut facts = self.facts(&view, &targets).await?.into_iter();
        let present = now();

        let mut all = Vec::<Resolved>::with_capacity(wants.len());
        for (want, repeat) in wants.into_iter().zip(repeats) {
            // A long batch gives other requests their turns, and ends here if its caller has left.
            tokio::task::coop::consume_budget().await;
            if let Some(earlier) = repeat {
                all.push(all[earlier].with(want).judged());
                continue;
            }
            let state = self.state_in(&view, &want.target.ty);
            let Facts { mark, read } = facts.next().expect("each target has its facts");
            let cache = view.cache.clone();
            let mut resolved =
                Resolved { want, merged_from: None, refresh_error: None, state, mark, read, cache, fields: Vec::new() };
            resolved.drop_future_evidence(present);
            if with_children
                && resolved.want.target.relation.is_some()
                && resolved.want.target.ty.values == ValuesFrom::Feed
            {
                Box::pin(self.list_children(&view, &mut resolved)).await?;
            }
            all.push(resolved.judged());
        }
        Ok(all)
    }

    /// Takes the present marks and frontier for these wants, so that an event that landed meanwhile counts (F5).
    pub(crate) async fn regather(&self, all: &mut [Resolved], which: &[usize]) -> Result<(), StoreError> {
        let current = self.gather(which.iter().map(|&n| all[n].want.clone()).collect()).await?;
        for (&n, mut current) in which.iter().zip(current) {
            // The cache may have declined to keep the read.
            if Arc::ptr_eq(&current.cache, &all[n].cache) && current.want.target.ty.values == ValuesFrom::Reader {
                current.read = Read::newer(current.read, all[n].read.take());
            }
            all[n] = Resolved { refresh_error: all[n].refresh_error.take(), ..current }.judged();
        }
        Ok(())
    }
}

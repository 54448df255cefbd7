//! Listing and searching by one of mem0's filters. The store narrows by owner, and the rest is tested here.

use std::ops::Range;
use std::sync::Arc;

use driftline_core::Timestamp;
use driftline_fields::Policy;

use super::filter::Field;
use super::{Chain, Condition, Judged};
use crate::search::MAX_QUERY_BYTES;
use crate::{Caller, Candidates, Filter, Memories, MemoryError, State};

const PAGE: usize = 500;
/// The most memories that one filter is tested on.
const MOST_TESTED: usize = 100_000;

pub(super) struct Match {
    created_at: Timestamp,
    pub chain: String,
    entry: String,
    user: String,
}

pub struct Found {
    pub results: Vec<Judged>,
    pub degraded: Option<String>,
}

/// Frameworks send the last few turns of a conversation as the query, the newest last.
fn end_of(query: &str) -> &str {
    &query[query.ceil_char_boundary(query.len().saturating_sub(MAX_QUERY_BYTES))..]
}

fn by_owner(condition: &Condition) -> Filter {
    Filter {
        user_id: condition.only(&Field::User),
        agent_id: condition.only(&Field::Agent),
        run_id: condition.only(&Field::Run),
        about: condition.only(&Field::About),
        ..Filter::default()
    }
}

impl Memories {
    /// A page of the matches, the newest first, and how many there are in all.
    pub async fn list_chains(
        self: &Arc<Self>,
        caller: &Caller,
        condition: &Condition,
        page: Range<usize>,
        policy: Policy,
    ) -> Result<(Vec<Judged>, usize), MemoryError> {
        let mut matches = self.matching(caller, condition, Some(State::Active), Chain::is_in_use).await?;
        matches.sort_by(|a, b| (b.created_at, &b.chain).cmp(&(a.created_at, &a.chain)));
        let ids: Vec<_> = matches.iter().take(page.end).skip(page.start).map(|found| &*found.entry).collect();
        let mut entries = self.load(&caller.tenant, ids.clone()).await?;
        entries.sort_by_cached_key(|entry| ids.iter().position(|id| *id == entry.id));
        let memories = self.judge_for(caller, entries, policy).await?;
        Ok((self.with_chains(caller, memories).await?, matches.len()))
    }

    pub async fn search_chains(
        self: &Arc<Self>,
        caller: &Caller,
        query: &str,
        condition: &Condition,
        limit: usize,
        policy: Policy,
    ) -> Result<Found, MemoryError> {
        let mut filter = Filter { own_only: true, limit, ..by_owner(condition) };
        if !condition.is_plain() {
            let mut among = Candidates::default();
            for found in self.matching(caller, condition, Some(State::Active), Chain::is_in_use).await? {
                among.entries.push(found.entry);
                among.users.insert(found.user);
            }
            if among.entries.is_empty() {
                return Ok(Found { results: Vec::new(), degraded: None });
            }
            filter.among = Some(among);
        }
        let hits = self.search(caller, end_of(query), &filter, policy).await?;
        let mut results = self.with_chains(caller, hits.results).await?;
        results.retain(|hit| hit.chain.is_in_use());
        let cut =
            (query.len() > MAX_QUERY_BYTES).then(|| format!("only the query's last {MAX_QUERY_BYTES} bytes were used"));
        Ok(Found { results, degraded: hits.degraded.or(cut) })
    }

    pub(super) async fn matching(
        &self,
        caller: &Caller,
        condition: &Condition,
        state: Option<State>,
        counts: impl Fn(&Chain) -> bool,
    ) -> Result<Vec<Match>, MemoryError> {
        if !condition.names_an_owner() && caller.user_id.is_none() && caller.held_to.is_none() {
            let problem = "say whose memories: give a user_id, agent_id, run_id or about";
            return Err(MemoryError::Invalid(problem.into()));
        }
        let users = match condition.required(&Field::User) {
            Some(users) => users.into_iter().map(Some).collect(),
            None => vec![None],
        };
        let mut matches = Vec::new();
        let mut tested = 0;
        for user_id in users {
            let mut filter = Filter { user_id, state, limit: PAGE, ..by_owner(condition) };
            loop {
                let (mut entries, next) = self.page(caller, &filter).await?;
                tested += entries.len();
                if tested > MOST_TESTED {
                    return Err(MemoryError::Invalid(format!(
                        "the filter covers over {MOST_TESTED} memories; name a user_id"
                    )));
                }
                entries.retain(|entry| entry.row.latest == entry.id);
                for chain in self.chains(caller, entries).await? {
                    if counts(&chain) && condition.admits(&chain) {
                        matches.push(Match::of(&chain));
                    }
                }
                filter.cursor = next;
                if filter.cursor.is_none() {
                    break;
                }
            }
        }
        Ok(matches)
    }
}

impl Match {
    fn of(chain: &Chain) -> Self {
        let last = &chain.last;
        Self {
            created_at: chain.created_at(),
            chain: last.row.chain.clone(),
            entry: last.id.clone(),
            user: last.row.user_id.clone(),
        }
    }
}

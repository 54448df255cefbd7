//! Recall by words and by meaning. An index only finds (M7): each hit is loaded and judged like any other read.

mod backlog;
mod built_in;
mod embedder;
mod remote;
mod renewal;
mod scores;
mod words;

use std::collections::HashMap;
use std::sync::Arc;

use driftline_core::Freshness;
use driftline_fields::{OnStale, Policy};
use driftline_store::{EntryFilter, StateFilter};
pub(crate) use embedder::Embedder;
pub use embedder::EmbeddingsStatus;
use futures::future::OptionFuture;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Caller, Filter, Memories, Memory, MemoryError, State};

pub(crate) const MAX_QUERY_BYTES: usize = 4096;
/// What one search may load: postings, and without pgvector, vectors.
const MAX_POSTINGS: i64 = 50_000;
const MAX_VECTORS: i64 = 20_000;
/// For each hit wanted, this many of the best matches are weighed by rank, and then this many by freshness.
const WEIGHED: usize = 10;
const JUDGED: usize = 2;

#[derive(Clone, Copy, Default, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum SearchMode {
    /// By words alone.
    #[default]
    Text,
    /// By words and by meaning.
    Hybrid,
}

#[derive(Default, Serialize, ToSchema)]
pub struct Hits {
    /// The best first, each with a `score`.
    pub results: Vec<Memory>,
    pub mode: SearchMode,
    /// Why this search may have missed what it would usually find.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub degraded: Option<String>,
    /// How many of the memories searched have no embedding yet, and so match by their words alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub embeddings_pending: Option<i64>,
    /// With `freshness: "stale"`: how many of the memories searched are dirty, whether or not they match.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<i64>,
    /// How many doubtful memories `on_stale=refuse` left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memories_withheld: Option<usize>,
}

/// A stale memory sinks, but is still found: its `changes` may be just what the caller needs.
fn weight(freshness: Freshness) -> f64 {
    [1.0, 0.9, 0.75, 0.6, 0.4][freshness as usize]
}

impl Memories {
    /// Searches the shared memories and those of the filter's user, for up to `filter.limit` hits. Any word may match.
    pub async fn search(
        self: &Arc<Self>,
        caller: &Caller,
        query: &str,
        filter: &Filter,
        policy: Policy,
    ) -> Result<Hits, MemoryError> {
        if query.len() > MAX_QUERY_BYTES {
            return Err(MemoryError::Invalid(format!("query is over {MAX_QUERY_BYTES} bytes; shorten it")));
        }
        let (subject, targets) = self.narrow(caller, filter).await?;
        let (homes, is_partial) = self.homes(caller, subject.as_deref()).await?;
        let (state, user) = (filter.state.unwrap_or(State::Active), caller.user(filter.user_id.as_deref())?);
        let shared = (user.is_none() || !filter.own_only).then_some("");
        let users = match &filter.among {
            Some(among) => among.users.iter().map(String::as_str).collect(),
            None => shared.into_iter().chain(user).collect(),
        };
        let scope = EntryFilter {
            state: StateFilter::Latest(state.code()),
            home: subject.as_deref(),
            shared_within: homes.as_ref(),
            user_ids: Some(users),
            among: filter.among.as_ref().map(|among| &among.entries[..]),
            agent_id: filter.agent_id.as_deref(),
            run_id: filter.run_id.as_deref(),
            targets: &targets,
            only_dirty: filter.stale,
            before: None,
            limit: MAX_POSTINGS,
        };
        let (scores, hits) = self.matches(&caller.tenant, query, scope.clone(), filter.limit * WEIGHED).await?;
        let total = if filter.stale { Some(self.store.dirty_total(&caller.tenant, &scope).await?) } else { None };

        let mut entries = self.load(&caller.tenant, scores.keys().map(String::as_str).collect()).await?;
        entries.retain(|entry| entry.state == state);
        // Age and doubt can halve a score, but cannot bury the only memory that answers the question.
        let ranked = |id: &str, rank: f64| scores[id] * (1.0 + rank) / 2.0;
        let weighed = |entry: &crate::Entry| ranked(&entry.id, entry.rank(self.settings.half_life, policy.started));
        entries.sort_by(|a, b| weighed(b).total_cmp(&weighed(a)).then_with(|| b.id.cmp(&a.id)));
        entries.truncate(filter.limit * JUDGED);

        let mut results = self.judge_for(caller, entries, policy).await?;
        // A correction is written anew when its value is withheld. A match on its old words would give that away.
        let is_rewritten = |hit: &Memory| hit.entry().has_excluded || hit.shown().claim.is_none();
        results.retain(|hit| hit.entry().row.author != crate::SYSTEM || !is_rewritten(hit));
        results.retain(|hit| !filter.stale || hit.freshness >= Freshness::Stale);
        let memories_withheld = (policy.on_stale == OnStale::Refuse).then(|| Memory::withhold_doubtful(&mut results));
        for hit in &mut results {
            hit.score = Some((ranked(hit.id(), hit.rank) * weight(hit.freshness) * 1e4).round() / 1e4);
        }
        results.sort_by(|a, b| b.score.unwrap_or_default().total_cmp(&a.score.unwrap_or_default()));
        results.truncate(filter.limit);
        let unowned =
            is_partial.then(|| "some records could not be shown to be the caller's, and were left out".into());
        Ok(Hits { results, total, memories_withheld, degraded: hits.degraded.or(unowned), ..hits })
    }

    /// The scores of the best `count` matches of each kind, and an answer that says how they were found.
    async fn matches(
        &self,
        tenant: &str,
        query: &str,
        scope: EntryFilter<'_>,
        count: usize,
    ) -> Result<(HashMap<String, f64>, Hits), MemoryError> {
        let asked = words::asked(query).into_iter();
        let weights: scores::Weights = asked.map(|(term, weight)| (self.digest(tenant, &term), weight)).collect();
        let terms = weights.keys().map(String::as_str).collect();
        let embedder = self.embedder.as_ref().filter(|_| !query.trim().is_empty());
        let embedding = OptionFuture::from(embedder.map(|embedder| embedder.query(query)));
        let (postings, vector) = tokio::join!(self.store.postings(tenant, &scope, terms), embedding);
        let postings = postings?;
        let mut by_words = scores::bm25(&postings, &weights);
        by_words.truncate(count);

        let mut hits = Hits::default();
        let mut notes =
            Vec::from_iter(postings.cut.then(|| "common words were matched in the newest memories only".to_owned()));
        let owned = |(id, score): (&str, f64)| (id.to_owned(), score);
        let scores = match embedder.zip(vector) {
            Some((Embedder { settings, .. }, Ok(vector))) => {
                let (scope, also) =
                    (EntryFilter { limit: MAX_VECTORS, ..scope }, Vec::from_iter(by_words.iter().map(|(id, _)| *id)));
                let nearest = self.store.nearest(tenant, &scope, (&settings.model, &vector), count, &also).await?;
                notes.extend(nearest.cut.then(|| {
                    format!("without pgvector, only the newest {MAX_VECTORS} memories were matched by meaning")
                }));
                (hits.mode, hits.embeddings_pending) =
                    (SearchMode::Hybrid, Some(nearest.pending).filter(|count| *count > 0));
                let full_match = scores::full_match(&postings, &weights);
                scores::hybrid(&by_words, full_match, &nearest.similarity, settings.min_similarity)
                    .into_iter()
                    .map(owned)
                    .collect()
            }
            other => {
                let cause = other.and_then(|(_, vector)| vector.err());
                notes.extend(cause.map(|cause| format!("only words were matched, since {cause}")));
                by_words.into_iter().map(owned).collect()
            }
        };
        hits.degraded = (!notes.is_empty()).then(|| notes.join("; "));
        Ok((scores, hits))
    }

    /// The terms of a text as the index holds them, each with its count.
    pub(crate) fn terms(&self, tenant: &str, text: &str) -> Vec<(String, i64)> {
        words::terms(text).into_iter().map(|(term, count)| (self.digest(tenant, &term), count)).collect()
    }

    fn digest(&self, tenant: &str, term: &str) -> String {
        self.store.digester().hex([tenant, term])[..16].to_owned()
    }
}

//! Memories that deserve a person's look. Nothing is changed.

use std::collections::HashMap;
use std::sync::Arc;

use driftline_store::now;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Action, Caller, Entry, Filter, Memories, Memory, MemoryError, State};

const PAGE: usize = 1000;
const MOST_LISTED: usize = 1000;

#[derive(Default, Serialize, ToSchema)]
pub struct Lint {
    pub results: Vec<Remark>,
    /// There are more than are listed; narrow the scope.
    pub more: bool,
}

#[derive(Serialize, ToSchema)]
pub struct Remark {
    pub id: String,
    pub text: String,
    /// `no_provenance`, `long_unverified`, `disputed` or `disagrees`.
    pub problem: &'static str,
    /// The newer memory that it disagrees with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other: Option<String>,
}

impl Memories {
    /// Each text as it is served. That depends on its verdict, which is taken from what is known.
    async fn shown_texts(&self, entries: &[Arc<Entry>]) -> Result<Vec<String>, MemoryError> {
        let judged = self.judge_quietly(entries.to_vec()).await?;
        Ok(judged
            .into_iter()
            .map(|(entry, finding)| Memory::new(&entry, finding, 0.0).shown().text.into_owned())
            .collect())
    }

    /// Two memories disagree if they claim different values of one field, or give one subject different answers.
    pub async fn lint(&self, caller: &Caller, scope: Filter) -> Result<Lint, MemoryError> {
        let mut filter = Filter { state: Some(State::Active), limit: PAGE, ..scope };
        let (mut lint, mut answers) = (Lint::default(), HashMap::new());
        loop {
            let (entries, next) = self.page(caller, &filter).await?;
            let texts = self.shown_texts(&entries).await?;
            for (entry, text) in entries.iter().zip(texts) {
                let body = &entry.body;
                // A subject with no entity is the user's own, so other users' answers to it are no disagreement.
                let about = (body.about.clone(), body.user_id.clone().filter(|_| body.about.is_none()));
                let claimed =
                    body.claim.as_ref().map(|claim| (format!("field {}", claim.field), claim.value.as_json()));
                let stated = body.subject.as_ref().map(|subject| (format!("subject {subject}"), body.text.trim()));
                let other = claimed.or(stated).and_then(|(question, answer)| {
                    let (id, first) =
                        answers.entry((about, question)).or_insert_with(|| (entry.id.clone(), answer.to_owned()));
                    (first != answer).then(|| id.clone())
                });
                let last_evidence =
                    entry.acts.iter().rev().find(|act| matches!(act.shown_action(), Action::Confirm | Action::Dispute));
                let problems = [
                    (
                        "no_provenance",
                        body.provenance.as_ref().is_none_or(|provenance| *provenance == Default::default()),
                    ),
                    ("long_unverified", entry.verified_at + self.settings.unverified_after < now()),
                    ("disputed", last_evidence.is_some_and(|act| act.action == Action::Dispute)),
                    ("disagrees", other.is_some()),
                ];
                lint.results.extend(problems.into_iter().filter(|(_, has)| *has).map(|(problem, _)| Remark {
                    id: entry.id.clone(),
                    text: text.clone(),
                    problem,
                    other: other.clone().filter(|_| problem == "disagrees"),
                }));
            }
            // Thousands of bare memories must not crowd out the few that disagree.
            lint.results.sort_by_key(|remark| remark.problem);
            lint.more |= lint.results.len() > MOST_LISTED;
            lint.results.truncate(MOST_LISTED);
            filter.cursor = next;
            if filter.cursor.is_none() {
                return Ok(lint);
            }
        }
    }
}

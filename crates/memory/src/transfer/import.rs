//! M6: an import is checked whole, and then applied in one transaction or not at all.

use std::collections::HashSet;
use std::sync::Arc;

use driftline_core::Timestamp;
use driftline_store::{Among, EntryFilter, Receipt, StateFilter};
use futures::StreamExt;
use futures::stream::FuturesOrdered;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::steps::{Step, take};
use super::{Format, Item, LeftOut, Numbered, json, markdown};
use crate::body::Body;
use crate::request::check_label;
use crate::transaction::{Prepared, Transaction};
use crate::{Action, Caller, Entry, Memories, MemoryError, NewMemory, State};

pub(super) const PROBLEMS_SHOWN: usize = 20;
const LEFT_OUT_SHOWN: usize = 1000;
/// The rest of a file is grounded in the background, so that an import does not wait for its source.
const GROUNDED_AT_ONCE: usize = 500;
const PLANNED_AT_ONCE: usize = 8;
const PLACED_AT_ONCE: usize = 500;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Merge,
    /// Also retract the scope's active memories that the file does not have.
    Replace,
}

pub struct Import {
    pub format: Format,
    pub mode: Mode,
    pub dry_run: bool,
    /// Leave out the items that are refused, rather than the whole file.
    pub skip_refused: bool,
    /// The file's name, for provenance.
    pub name: String,
    /// The scope. Items inherit it, and may not contradict it.
    pub about: Option<String>,
    pub user_id: Option<String>,
    pub agent_id: Option<String>,
    pub run_id: Option<String>,
    pub is_admin: bool,
    pub started: Timestamp,
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Imported {
    pub created: usize,
    pub revised: usize,
    pub unchanged: usize,
    pub quarantined: usize,
    pub retracted: usize,
    /// Retracted since the file was made, and active again.
    pub reinstated: usize,
    /// Left out, because they or their user or entity had been erased.
    pub erased: usize,
    /// Refused, and left out because of `skip_refused`.
    #[schema(required = false)]
    pub skipped: usize,
    /// The answer has it beside the counts, since the audit record must hold no text.
    #[serde(skip)]
    pub left_out: Vec<LeftOut>,
}

/// A failure of the store or a lack of rights is the request's. Any other is the line's.
fn on_line(line: usize, error: MemoryError) -> Result<LeftOut, MemoryError> {
    match error {
        MemoryError::Store(_)
        | MemoryError::Fields(driftline_fields::FieldsError::Store(_))
        | MemoryError::NeedsAdmin(_) => Err(error),
        error => Ok(LeftOut { line, reason: error.to_string() }),
    }
}

fn refusal(problems: &[LeftOut]) -> MemoryError {
    MemoryError::BadImport(problems.iter().map(|LeftOut { line, reason }| format!("line {line}: {reason}")).collect())
}

impl Import {
    fn scope(&self) -> [(&'static str, &Option<String>); 4] {
        [("user_id", &self.user_id), ("agent_id", &self.agent_id), ("run_id", &self.run_id), ("about", &self.about)]
    }

    fn check_scope(&self, body: &Body) -> Result<(), MemoryError> {
        let home = body.home().map(String::from);
        let mut parts = self.scope().into_iter().zip([&body.user_id, &body.agent_id, &body.run_id, &home]);
        match parts.find(|((_, scope), own)| scope.is_some() && scope != own) {
            Some(((name, _), _)) => Err(MemoryError::Invalid(format!("its {name} is not that of the import"))),
            None => Ok(()),
        }
    }
}

impl Memories {
    pub async fn import(
        &self,
        caller: &Caller,
        text: &str,
        mut import: Import,
    ) -> Result<(Imported, Option<Receipt>), MemoryError> {
        // An export of one scope must not replace a wider one.
        if let Some([user_id, agent_id, run_id, about]) =
            markdown::scope_of(text).filter(|_| import.format == Format::Markdown)
        {
            (import.user_id, import.agent_id) = (import.user_id.or(user_id), import.agent_id.or(agent_id));
            (import.run_id, import.about) = (import.run_id.or(run_id), import.about.or(about));
        }
        if let Some(about) = &import.about {
            import.about = Some(self.admit_subject(caller, about, driftline_fields::Reach::Own).await?);
        }
        import.user_id = caller.user(import.user_id.as_deref())?.map(String::from);
        import.scope().into_iter().try_for_each(|(name, label)| check_label(name, label.as_deref()))?;
        if import.mode == Mode::Replace && import.user_id.is_none() && !import.is_admin {
            return Err(MemoryError::NeedsAdmin("replacing more than one user's memories"));
        }
        if import.mode == Mode::Replace && import.skip_refused {
            let problem = "skip_refused does not go with replace, which would retract a memory whose edit was skipped";
            return Err(MemoryError::Invalid(problem.into()));
        }
        let (items, mut left_out) = match import.format {
            Format::Markdown => markdown::parse(text, &import.name),
            Format::Jsonl => (json::parse(text)?, Vec::new()),
        };
        if items.is_empty() && import.mode == Mode::Replace {
            return Err(MemoryError::BadImport(vec![
                "the file has no memories, and would replace all with none".into(),
            ]));
        }
        let (steps, refused) = self.plan_all(caller, items, &import).await?;
        if !refused.is_empty() && !import.skip_refused {
            return Err(refusal(&refused));
        }
        let skipped = refused.len();
        left_out.extend(refused);
        left_out.sort_by_key(|part| part.line);
        left_out.truncate(LEFT_OUT_SHOWN);
        let mut transaction = self.begin(&caller.tenant, &caller.author, true).await?;
        let work = self
            .carry_out(&mut transaction, steps, &import, Imported { skipped, left_out, ..Imported::default() })
            .await;
        transaction.close(work, import.dry_run).await
    }

    /// Several at a time, since each may wait for its source.
    async fn plan_all(
        &self,
        caller: &Caller,
        items: Vec<Numbered>,
        import: &Import,
    ) -> Result<(Vec<(usize, Step)>, Vec<LeftOut>), MemoryError> {
        let mut plans = FuturesOrdered::new();
        let mut items = items.into_iter().enumerate();
        let (mut steps, mut problems) = (Vec::new(), Vec::new());
        while import.skip_refused || problems.len() < PROBLEMS_SHOWN {
            for (n, (line, item)) in items.by_ref().take(PLANNED_AT_ONCE - plans.len()) {
                let ground_at_once = n < GROUNDED_AT_ONCE && !import.dry_run;
                plans.push_back(async move {
                    match item {
                        Ok(item) => (line, item.label(), self.plan(caller, item, import, ground_at_once).await),
                        Err(problem) => (line, String::new(), Err(MemoryError::Invalid(problem))),
                    }
                });
            }
            match plans.next().await {
                Some((line, _, Ok(step))) => steps.push((line, step)),
                Some((line, label, Err(error))) => {
                    problems.push(LeftOut { line, reason: label + &on_line(line, error)?.reason });
                }
                None => break,
            }
            // Most items wait for nothing, and other requests need their turns.
            tokio::task::coop::consume_budget().await;
        }
        Ok((steps, problems))
    }

    async fn plan(
        &self,
        caller: &Caller,
        item: Item,
        import: &Import,
        ground_at_once: bool,
    ) -> Result<Step, MemoryError> {
        let (id, memory) = match item {
            Item::Stored(_) if !import.is_admin => {
                return Err(MemoryError::NeedsAdmin("importing authors and histories"));
            }
            Item::Stored(stored) => {
                stored.body.check()?;
                stored.envelope.grounding.iter().try_for_each(json::Exported::check)?;
                check_label("author", Some(&stored.envelope.author))?;
                let canonical = |id: &String| uuid::Uuid::try_parse(id).is_ok_and(|parsed| parsed.to_string() == *id);
                if ![&stored.envelope.id, &stored.envelope.chain].into_iter().all(canonical) {
                    return Err(MemoryError::Invalid("its id and chain must be UUIDs, as an export gives them".into()));
                }
                return import.check_scope(&stored.body).map(|()| Step::Restore(stored));
            }
            Item::Shown { id, memory, conditional } => match self.find_own(caller, &id).await {
                Ok(entry) => return self.plan_edit(caller, entry, memory, import).await,
                // The file does not hold what it rested on, so here it must be confirmed before it is used.
                Err(MemoryError::NotFound(_)) => {
                    (Some(id), NewMemory { ambiguous: memory.ambiguous || conditional, ..memory })
                }
                Err(error) => return Err(error),
            },
            Item::Unplaced(_, member) if import.user_id.is_none() => {
                let advice = "give it a user_id, import it for one user, or remove that member to share it";
                return Err(MemoryError::Invalid(format!(
                    "it has {member:?} but no user, so it may be private; {advice}"
                )));
            }
            Item::New(memory) | Item::Unplaced(memory, _) => (None, memory),
        };
        let memory = NewMemory {
            user_id: memory.user_id.or(import.user_id.clone()),
            agent_id: memory.agent_id.or(import.agent_id.clone()),
            about: memory.about.or(import.about.clone()),
            run_id: memory.run_id.or(import.run_id.clone()),
            ..memory
        };
        let memory = self.as_revision_of_earlier_import(caller, memory).await?;
        let prepared = self.prepare(caller, memory, import.started, ground_at_once).await?;
        import.check_scope(&prepared.body).map(|()| Step::Write(prepared, id))
    }

    /// An edit keeps all that the Markdown does not show, such as the pins.
    async fn plan_edit(
        &self,
        caller: &Caller,
        entry: Arc<Entry>,
        shown: NewMemory,
        import: &Import,
    ) -> Result<Step, MemoryError> {
        import.check_scope(&entry.body)?;
        let old = Body { confidence: entry.confidence, ambiguous: entry.needs_confirmation, ..entry.body.clone() };
        // Evidence that came after the export is no edit of the file's.
        let was_confident = shown.confidence.is_none_or(|shown| entry.ever_had_confidence(shown));
        let judged = self.judge_personal(std::slice::from_ref(&entry)).await?;
        let is_as_exported = |text: &str| markdown::tidied(text) == shown.text;
        let is_unedited =
            is_as_exported(&old.text) || judged.values().any(|memory| is_as_exported(&memory.shown().text));
        let mut body = Body {
            text: if is_unedited { old.text.clone() } else { shown.text },
            kind: shown.kind.unwrap_or(old.kind),
            confidence: shown.confidence.filter(|_| !was_confident).unwrap_or(old.confidence),
            ambiguous: if shown.ambiguous == entry.body.ambiguous { old.ambiguous } else { shown.ambiguous },
            pinned: shown.pinned,
            expires_at: shown.expires_at,
            ..old.clone()
        };
        if body == old {
            return Ok(Step::Keep(entry));
        }
        (body.quarantine, body.turn_id) = (None, None);
        self.admit(caller, &mut body, Some(&entry)).await?;
        let grounding = self.ground_edited(&caller.tenant, &entry, &body).await?;
        Ok(Step::Write(Prepared { body, grounding, replaced: Some(entry) }, None))
    }

    async fn carry_out(
        &self,
        transaction: &mut Transaction<'_>,
        steps: Vec<(usize, Step)>,
        import: &Import,
        mut counts: Imported,
    ) -> Result<Imported, MemoryError> {
        let mut kept = HashSet::new();
        // In a replace, the old memories are on their way out, and must not count against the cap.
        let mut outgoing = Vec::new();
        if import.mode == Mode::Replace {
            let scope = EntryFilter {
                state: StateFilter::Latest(State::Active.code()),
                home: import.about.as_deref(),
                shared_within: None,
                user_ids: import.user_id.as_deref().map(|user| vec![user]),
                agent_id: import.agent_id.as_deref(),
                run_id: import.run_id.as_deref(),
                targets: &[],
                only_dirty: false,
                among: None,
                before: None,
                limit: i64::MAX,
            };
            outgoing = transaction.store.list(&scope).await?;
            transaction.spare = outgoing.len() as i64;
        }
        let mut steps = steps.into_iter().peekable();
        while steps.peek().is_some() {
            let some: Vec<_> = steps.by_ref().take(PLACED_AT_ONCE).collect();
            transaction.expect(some.iter().filter_map(|(_, step)| step.body()).collect()).await?;
            for (line, step) in some {
                match take(transaction, step, import, &mut counts).await {
                    Ok(ids) => kept.extend(ids),
                    Err(error) => return Err(refusal(&[on_line(line, error)?])),
                }
                tokio::task::coop::consume_budget().await;
            }
        }
        for row in outgoing.into_iter().filter(|row| !kept.contains(&row.id) && !kept.contains(&row.chain)) {
            // A new memory with its subject may have superseded it just now.
            if let Some(entry) =
                transaction.find(Among::Id(&row.id)).await?.pop().filter(|entry| entry.state == State::Active)
            {
                transaction.end(&entry, Action::Retract, "an import replaced its scope").await?;
                counts.retracted += 1;
            }
        }
        transaction.audit("import", &counts);
        Ok(counts)
    }
}

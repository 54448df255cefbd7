//! Plays one trace. All subjects take each step together, on one source and one feed, and the source never changes
//! while a question is open, so every answer has one truth to be held against.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use driftline_core::Value;
use futures::future::{join_all, try_join_all};
use tokio::time::sleep;

use super::feed::Feed;
use super::grade::History;
use super::instance::WARM_UP;
use super::report::{Graded, Outcome};
use super::source::Source;
use super::subject::{Kind, Subject};
use super::trace::{Entity, Fact, Row, Step, Trace};

const HEARTBEATS_PER_BUDGET: u32 = 5;

/// One outcome for each of `kinds`.
pub async fn play(trace: &Trace, kinds: &[Kind], budget: Duration, lane: u16) -> Result<Vec<Outcome>> {
    let folder = tempfile::Builder::new().prefix("driftline-eval-").tempdir()?;
    let source = Arc::new(Source::create(folder.path(), &trace.story).await?);
    let (mut subjects, mut services) = (Vec::new(), Vec::new());
    for kind in kinds {
        subjects.push(kind.start(lane, &source, budget, &mut services).await?);
    }
    let feed = Feed::new(&source, subjects.iter().filter_map(Subject::instance).collect());
    feed.beat().await?;
    sleep(WARM_UP).await;

    let mut stage = Stage { source: &source, feed: &feed, budget, history: History::default(), subjects };
    let outcomes = tokio::select! {
        outcomes = stage.run(trace) => outcomes,
        error = feed.keep_beating(budget / HEARTBEATS_PER_BUDGET) => Err(error),
    }?;
    join_all(stage.subjects.into_iter().map(Subject::finish)).await;
    try_join_all(services.into_iter().map(|service| service.run_until(async {}))).await?;
    Ok(outcomes)
}

struct Stage<'a> {
    source: &'a Source,
    feed: &'a Feed,
    budget: Duration,
    history: History,
    subjects: Vec<Subject>,
}

impl Stage<'_> {
    async fn run(&mut self, trace: &Trace) -> Result<Vec<Outcome>> {
        let (started, before) = (Instant::now(), self.reads()?);
        let mut answers: Vec<_> = self.subjects.iter().map(|_| Vec::new()).collect();
        for (number, step) in (1..).zip(&trace.story.steps) {
            let graded = self.take(number, step).await.with_context(|| format!("step {number}"))?;
            answers.iter_mut().zip(graded).for_each(|(answers, graded)| answers.push(graded));
        }
        let (seconds, reads) = (started.elapsed().as_secs_f64(), self.reads_since(&before)?);
        let outcome = |(answers, source_reads)| Outcome {
            name: trace.name.clone(),
            about: trace.about.clone(),
            seconds,
            source_reads,
            answers,
        };
        Ok(answers.into_iter().zip(reads).map(outcome).collect())
    }

    async fn take(&mut self, number: usize, step: &Step) -> Result<Vec<Graded>> {
        match step {
            Step::Ask(fact) => return self.ask(number, fact).await,
            Step::Set(entity, fields) => self.write(entity, Some(fields)).await?,
            Step::Delete(entity) => self.write(entity, None).await?,
            Step::Learn { fact, meanwhile, note } => {
                let seen = try_join_all(self.subjects.iter_mut().map(|subject| subject.learn(fact))).await?;
                if let Some(fields) = meanwhile {
                    self.write(&fact.entity, Some(fields)).await?;
                }
                let learners = self.subjects.iter_mut().zip(&seen);
                let writes = learners
                    .filter_map(|(subject, seen)| Some(subject.remember(fact, seen.belief()?.clone(), note.as_ref())));
                try_join_all(writes).await?;
            }
            Step::Wait(time) => sleep(*time).await,
            Step::OutlastBudget => sleep(self.budget + self.budget / 20).await,
            Step::Feed { stalled } => {
                self.feed.set_stalled(*stalled).await?;
                self.spread_changes().await;
            }
            Step::Source { down } => self.source.set_down(*down).await?,
        }
        Ok(Vec::new())
    }

    /// Sets these fields, or with `None` deletes the entity.
    async fn write(&mut self, entity: &Entity, fields: Option<&Row>) -> Result<()> {
        let before = self.history.row(entity);
        let after = fields.map(|fields| {
            let blank = self.source.schema.get(&entity.kind).into_iter().flatten();
            let mut row: Row = blank.map(|field| (field.clone(), Value::null())).collect();
            row.extend(before.into_iter().flatten().chain(fields).map(|(name, value)| (name.clone(), value.clone())));
            row
        });
        let committed = self.feed.commit(entity, before, after.as_ref()).await?;
        self.history.record(entity, committed, after);
        self.feed.deliver().await?;
        self.spread_changes().await;
        Ok(())
    }

    async fn spread_changes(&mut self) {
        let changes = self.feed.take_delivered().await;
        self.subjects.iter_mut().for_each(|subject| subject.hear(&changes));
    }

    async fn ask(&mut self, step: usize, fact: &Fact) -> Result<Vec<Graded>> {
        let (before, asked) = (self.reads()?, Instant::now());
        let answers = try_join_all(self.subjects.iter_mut().map(|subject| subject.ask(fact))).await?;
        let graded = answers.iter().zip(self.reads_since(&before)?).map(|(answer, source_reads)| Graded {
            step,
            fact: fact.to_string(),
            grade: self.history.grade(fact, answer, asked, source_reads, self.budget),
            answer: answer.belief().cloned().map(Into::into),
            truth: self.history.truth(fact).into(),
            stale_ms: answer
                .belief()
                .and_then(|said| self.history.false_for(fact, said, asked))
                .map(|it| it.as_millis()),
            source_reads,
        });
        Ok(graded.collect())
    }

    fn reads(&self) -> Result<Vec<u64>> {
        let metrics = prometheus::gather();
        self.subjects.iter().map(|subject| subject.reads(&metrics)).collect()
    }

    fn reads_since(&self, before: &[u64]) -> Result<Vec<u64>> {
        Ok(self.reads()?.iter().zip(before).map(|(now, before)| now - before).collect())
    }
}

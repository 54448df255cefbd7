//! Prose notes about a shop's customers, which declare nothing, and which of them are flagged when the rows change.
//!
//! The data is the retail world of τ²-bench. It is not in this repository, so this benchmark runs only when named.

mod data;
mod notes;
mod phrases;
mod pipeline;
mod tally;

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::service::Api;
use data::{Shop, Task, list, text};
use notes::Note;
use pipeline::Pipeline;
use tally::Outcome;

const FOLDER: &str = "TAU2_RETAIL";
/// A stated value that arrives within a minute of a write is taken for the agent's own change.
const FIRST_MINUTE: Duration = Duration::from_secs(61);
/// How soon after its event a memory is promised to be in the stale list.
const LISTED_WITHIN: Duration = Duration::from_secs(2);

/// The notes about one customer, each with its memory's id.
struct Written {
    about: String,
    notes: Vec<(String, Note)>,
}

async fn remember(api: &Api, task: &Task, rng: &mut fastrand::Rng) -> Result<Written> {
    let about = task.before().entity();
    let mut notes = Vec::new();
    for note in notes::write(task, rng) {
        let memory = api.post("/v1/memories", json!({ "text": note.text, "about": about })).await?;
        notes.push((memory["id"].as_str().context("no id")?.to_owned(), note));
    }
    Ok(Written { about, notes })
}

async fn stale_ids(api: &Api) -> Result<HashSet<String>> {
    let mut ids = HashSet::new();
    let mut terms = String::new();
    loop {
        let page = api.get(&format!("/v1/memories?freshness=stale{terms}")).await?;
        ids.extend(list(&page["results"]).iter().map(|memory| text(&memory["id"]).to_owned()));
        match page["next_cursor"].as_str() {
            Some(cursor) => terms = format!("&cursor={cursor}"),
            None => return Ok(ids),
        }
    }
}

fn mentions(memory: &Value) -> String {
    let show = |mention: &Value| format!("{}.{}", text(&mention["entity"]), text(&mention["field"]));
    list(&memory["mentions"]).iter().map(show).collect::<Vec<_>>().join(" ")
}

async fn outcomes(api: &Api, written: Written, listed: &HashSet<String>) -> Result<Vec<Outcome>> {
    let brief = api.post("/v1/context", json!({ "entities": [written.about] })).await?;
    let mut outcomes = Vec::new();
    for (id, note) in written.notes {
        let memory = api.get(&format!("/v1/memories/{id}")).await?;
        let is_to_recheck = list(&brief["recheck"]).iter().any(|item| *item == id);
        outcomes.push(Outcome {
            is_flagged: memory["freshness"] == "stale",
            is_listed: listed.contains(&id),
            is_in_brief: is_to_recheck && text(&brief["text"]).contains(&note.text),
            mentions: mentions(&memory),
            note,
        });
    }
    Ok(outcomes)
}

/// Plays tasks of different customers on one copy of the shop.
async fn play(pipeline: Pipeline, tasks: &[Task], seed: u64) -> Result<Vec<Outcome>> {
    let api = pipeline.api();
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut written = Vec::new();
    for task in tasks {
        written.push(remember(api, task, &mut rng).await?);
    }
    tokio::time::sleep(FIRST_MINUTE).await;
    let early = stale_ids(api).await?;
    ensure!(early.is_empty(), "{} notes are stale before any change", early.len());

    for task in tasks {
        pipeline.apply(task).await?;
    }
    pipeline.catch_up().await?;
    tokio::time::sleep(LISTED_WITHIN).await;
    let listed = stale_ids(api).await?;
    let mut all = Vec::new();
    for written in written {
        all.extend(outcomes(api, written, &listed).await?);
    }
    pipeline.finish().await?;
    Ok(all)
}

pub async fn run() -> Result<()> {
    let folder = std::env::var_os(FOLDER).map(PathBuf::from);
    let folder = folder
        .with_context(|| format!("set {FOLDER} to a folder with τ²-bench's retail db.json, and changes.jsonl"))?;
    let shop = Shop::read(&folder)?;
    let rounds = shop.rounds(&folder)?;
    // The snapshots are taken one at a time, and the rounds then wait out their first minute together.
    let mut played = Vec::new();
    for (tasks, seed) in rounds.iter().zip(1..) {
        played.push(play(Pipeline::start(&shop.rows()).await?, tasks, seed));
    }
    let outcomes: Vec<_> = futures::future::try_join_all(played).await?.into_iter().flatten().collect();
    println!("  {} tasks, {} notes", rounds.iter().map(Vec::len).sum::<usize>(), outcomes.len());
    tally::print(&outcomes);
    Ok(())
}

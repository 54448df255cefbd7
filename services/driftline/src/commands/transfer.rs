//! `driftline export`, `driftline import` and `driftline erase`.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use serde::Serialize;
use serde_json::{Value, json};

use crate::client::Target;
use crate::encoding::as_utf8;
use crate::terminal::print;

/// These take as long as there is data.
const PATIENCE: Duration = Duration::from_hours(1);

#[derive(clap::Args, Serialize)]
struct Scope {
    /// Only the memories about this entity
    #[arg(long, value_name = "TYPE:ID")]
    about: Option<String>,
    /// Only this user's memories
    #[arg(long)]
    user_id: Option<String>,
    /// Only this agent's
    #[arg(long)]
    agent_id: Option<String>,
    /// Only this run's
    #[arg(long)]
    run_id: Option<String>,
}

#[derive(clap::Args)]
pub struct ExportArgs {
    /// Where to write it [default: standard output]
    file: Option<PathBuf>,
    /// [default: markdown for a .md file, else jsonl]
    #[arg(long, value_parser = ["jsonl", "markdown"])]
    format: Option<String>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct ImportArgs {
    /// `-` is standard input
    file: PathBuf,
    /// [default: markdown for a .md file, else by its content]
    #[arg(long, value_parser = ["jsonl", "markdown", "mem0"])]
    format: Option<String>,
    /// With replace, the scope's memories that the file lacks are retracted
    #[arg(long, value_parser = ["merge", "replace"], default_value = "merge")]
    mode: String,
    /// Import the rest if some items are refused, and name those
    #[arg(long)]
    skip_refused: bool,
    /// Check and count, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct EraseArgs {
    /// An entity, as type:id
    #[arg(long, required_unless_present_any = ["user_id", "memory"], conflicts_with_all = ["user_id", "memory"])]
    entity: Option<String>,
    #[arg(long)]
    user_id: Option<String>,
    /// A memory's id
    #[arg(long, conflicts_with = "user_id")]
    memory: Option<String>,
    /// Also erase the entity's children
    #[arg(long)]
    cascade: bool,
    /// Count, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    target: Target,
}

fn format_of(given: Option<String>, file: Option<&Path>) -> Option<String> {
    let is_markdown =
        file.and_then(Path::extension).is_some_and(|end| end.eq_ignore_ascii_case("md") || end == "markdown");
    given.or(is_markdown.then(|| "markdown".into()))
}

pub async fn export(args: ExportArgs) -> anyhow::Result<()> {
    let (client, file) = (args.target.client()?, args.file.filter(|file| file != Path::new("-")));
    let request =
        client.get(&["v1", "export"]).query(&args.scope).query(&[("format", format_of(args.format, file.as_deref()))]);
    let mut response = client.open(request.timeout(PATIENCE)).await?;
    // An export that breaks off must not replace a whole one.
    let beside = |file: &PathBuf| {
        tempfile::NamedTempFile::new_in(file.parent().filter(|dir| *dir != Path::new("")).unwrap_or(Path::new(".")))
    };
    let mut draft = file.as_ref().map(beside).transpose().context("cannot write there")?;
    while let Some(chunk) = response.chunk().await.context("the export broke off; run it again")? {
        match draft.as_mut().map_or_else(|| std::io::stdout().write_all(&chunk), |draft| draft.write_all(&chunk)) {
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => return Ok(()),
            written => written?,
        }
    }
    if let Some((draft, file)) = draft.zip(file) {
        draft.as_file().sync_all()?;
        draft.persist(file)?;
    }
    Ok(())
}

pub async fn import(args: ImportArgs) -> anyhow::Result<()> {
    let unreadable = || format!("cannot read {}", args.file.display());
    let input: Box<dyn Read> = match args.file == Path::new("-") {
        true => Box::new(std::io::stdin()),
        false => Box::new(std::fs::File::open(&args.file).with_context(unreadable)?),
    };
    let text = std::io::read_to_string(as_utf8(input)).with_context(unreadable)?;
    let name = args.file.file_name().map(|name| name.to_string_lossy().into_owned());
    let format = format_of(args.format, Some(&args.file));
    let options =
        [("format", format), ("name", name), ("mode", Some(args.mode)), ("dry_run", Some(args.dry_run.to_string()))];
    let client = args.target.client()?;
    let request = client.post(&["v1", "import"]).query(&args.scope).query(&options).body(text);
    let request = request.query(&[("skip_refused", args.skip_refused.then_some(true))]);
    let answer = client.send::<Value>(request.timeout(PATIENCE)).await?;
    for part in answer["left_out"].as_array().into_iter().flatten() {
        let reason = crate::terminal::printable(part["reason"].as_str().unwrap_or_default());
        eprintln!("Left out line {}: {reason}", part["line"]);
    }
    report(&answer["imported"], "Imported", args.dry_run)
}

pub async fn erase(args: EraseArgs) -> anyhow::Result<()> {
    let EraseArgs { entity, user_id, memory, cascade, dry_run, target } = args;
    let (client, body) = (
        target.client()?,
        json!({ "entity": entity, "user_id": user_id, "memory": memory, "cascade": cascade, "dry_run": dry_run }),
    );
    report(
        &client.send::<Value>(client.post(&["v1", "erase"]).json(&body).timeout(PATIENCE)).await?["erased"],
        "Erased",
        dry_run,
    )
}

fn report(counts: &Value, done: &str, dry_run: bool) -> anyhow::Result<()> {
    let counts = counts.as_object().into_iter().flatten().filter(|(_, count)| **count != 0);
    let counts: Vec<_> = counts.map(|(what, count)| format!("{count} {what}")).collect();
    let counts = if counts.is_empty() { "nothing".into() } else { counts.join(", ") };
    Ok(print(&if dry_run {
        format!("A dry run, which changed nothing: {counts}.")
    } else {
        format!("{done}: {counts}.")
    })?)
}

//! The commands.

mod demo;
mod doctor;
mod eval;
mod feed;
mod get;
pub(crate) mod init;
mod keys;
mod mcp;
mod migrate;
mod replay;
mod serve;
mod transfer;

use std::path::PathBuf;

use crate::config::{self, Config};
use crate::telemetry;

/// Keeps an agent's memory honest about a source that keeps changing.
#[derive(clap::Parser)]
#[command(name = "driftline", version)]
pub enum Command {
    /// Show Driftline at work on a sample CRM, with nothing to set up
    Demo(demo::Args),
    /// Write a configuration from a database or its topics
    Init(init::Args),
    /// Check the set-up, and say what to change
    Doctor(doctor::Args),
    /// Run the service
    Serve(serve::Args),
    /// Look up an entity in a running service
    Get(get::Args),
    /// Offer a running service's MCP tools on standard input and output
    Mcp(mcp::Args),
    /// Send a file of Kafka records or Debezium events to a running service
    Replay(replay::Args),
    /// Grade how Driftline, or your own agent, answers after the source has changed
    Eval(eval::Args),
    /// List the records of a feed that could not be decoded
    DeadLetters(feed::DeadLettersArgs),
    /// Stop trusting what a feed has said so far
    Resync(feed::ResyncArgs),
    /// Write a running service's memories as JSON Lines or Markdown
    Export(transfer::ExportArgs),
    /// Read memories from an export, a Markdown file such as AGENTS.md, or mem0's export
    Import(transfer::ImportArgs),
    /// Remove a user's or an entity's memories for good
    Erase(transfer::EraseArgs),
    /// Make, list and revoke access keys
    Keys(keys::Args),
    /// Bring the store's schema up to date
    Migrate(migrate::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        let _telemetry = telemetry::init(!matches!(self, Self::Serve(_)))?;
        let runtime = tokio::runtime::Runtime::new()?;
        let result = runtime.block_on(async {
            match self {
                Self::Demo(args) => demo::run(args).await,
                Self::Init(args) => init::run(args).await,
                Self::Doctor(args) => doctor::run(args).await,
                Self::Serve(args) => serve::run(args).await,
                Self::Get(args) => get::run(args).await,
                Self::Mcp(args) => mcp::run(args).await,
                Self::Replay(args) => replay::run(args).await,
                Self::Eval(args) => eval::run(args).await,
                Self::DeadLetters(args) => feed::dead_letters(args).await,
                Self::Resync(args) => feed::resync(args).await,
                Self::Export(args) => transfer::export(args).await,
                Self::Import(args) => transfer::import(args).await,
                Self::Erase(args) => transfer::erase(args).await,
                Self::Keys(args) => keys::run(args).await,
                Self::Migrate(args) => migrate::run(args).await,
            }
        });
        // A Kafka client that cannot reach its broker takes long to close, and has nothing left to save.
        runtime.shutdown_background();
        result
    }
}

#[derive(clap::Args)]
struct ConfigFile {
    /// The configuration file [default: ./driftline.toml, if there is one]
    #[arg(long, env = "DRIFTLINE_CONFIG", value_name = "FILE", global = true)]
    config: Option<PathBuf>,
}

impl ConfigFile {
    fn load(&self) -> anyhow::Result<Config> {
        Ok(config::load(self.config.as_deref())?)
    }
}

//! Keeps an agent's memory honest about a source that keeps changing.
//!
//! Each of the `commands` is a module. `serve` reads the `config`, and `service` then builds the store, the readers, the
//! cache and the consumers that its role needs. Commands that talk to a running service use `client`.
//! `checks` judges a source's set-up, for `doctor` and for the service.

mod checks;
mod client;
mod commands;
pub mod config;
mod encoding;
mod service;
mod telemetry;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pub fn main() -> ExitCode {
    match commands::Command::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

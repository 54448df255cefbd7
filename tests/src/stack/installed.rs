//! Where `tests/run setup` leaves the servers' programs.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

pub(crate) fn cached(name: &str) -> Result<PathBuf> {
    let cache = match env::var_os("XDG_CACHE_HOME") {
        Some(cache) if !cache.is_empty() => PathBuf::from(cache),
        _ => env::home_dir().context("there is no home folder: set XDG_CACHE_HOME")?.join(".cache"),
    };
    Ok(cache.join("driftline").join(name))
}

/// An installation of Postgres that has pgvector.
pub(super) fn pgvector() -> Result<PathBuf> {
    let as_root = nix::unistd::Uid::effective().is_root();
    let prefix = if as_root { "/var/cache/driftline/pgvector".into() } else { cached("pgvector")? };
    ensure!(prefix.is_dir(), "Postgres with pgvector is not in {}: run tests/run setup", prefix.display());
    Ok(prefix)
}

/// The folder that holds `kafka/` and `plugins/`.
pub(crate) fn jars() -> Result<PathBuf> {
    let link = cached("jars/current")?;
    ensure!(link.is_dir(), "Kafka's jars are not in {}: run tests/run setup", link.display());
    // Resolved now, because another checkout may move the link while a server runs.
    Ok(link.canonicalize()?)
}

pub(super) fn apicurio() -> Result<PathBuf> {
    let jar = cached("apicurio/apicurio-registry-app-2.3.1.Final-runner.jar")?;
    ensure!(jar.is_file(), "{} is missing: run tests/run setup", jar.display());
    Ok(jar)
}

/// The newest of Debian's Postgres versions, or else the one on PATH.
pub(super) fn postgres_bin() -> Result<PathBuf> {
    let debian = fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten()
        .filter(|version| version.path().join("bin/initdb").is_file())
        .max_by_key(|version| version.file_name().to_string_lossy().parse::<u32>().ok())
        .map(|version| version.path().join("bin"));
    debian
        .or_else(|| env::split_paths(&env::var_os("PATH")?).find(|folder| folder.join("initdb").is_file()))
        .context("the PostgreSQL server is not installed: run tests/run setup")
}

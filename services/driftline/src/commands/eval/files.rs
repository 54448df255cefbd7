//! Where traces come from: files, folders, or the starter set inside the binary.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::trace::Trace;
use crate::encoding::as_utf8;
use crate::terminal::printable;

macro_rules! embedded {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../evals/", $name, ".toml")))),*]
    };
}

const STARTERS: &[(&str, &str)] = &embedded![
    "change-between-read-and-write",
    "change-while-learning-another",
    "deletion",
    "feed-resumes",
    "plan-change",
    "prose-change-between-read-and-write",
    "prose-named-order",
    "prose-own-row",
    "prose-related-rows",
    "prose-row-leaves",
    "prose-typed-values",
    "quiet-source",
    "reopened-ticket",
    "source-and-feed-down",
    "stalled-deletion",
    "stalled-feed",
    "stalled-unchanged",
    "there-and-back",
    "unrelated-field",
];

/// Reports the first problem of every file that has one.
pub fn load(paths: &[PathBuf]) -> Result<Vec<Trace>> {
    let mut loaded = Vec::new();
    if paths.is_empty() {
        loaded.extend(STARTERS.iter().map(|(name, text)| parse(name, text, false)));
    }
    for path in paths {
        loaded.extend(files_at(path)?.iter().map(|file| read(file)));
    }
    let problems = loaded.iter().filter_map(|trace| trace.as_ref().err());
    let problems: Vec<_> = problems.map(|problem| printable(&format!("{problem:#}"))).collect();
    ensure!(problems.is_empty(), "{}", problems.join("\n"));
    loaded.into_iter().collect()
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.with_context(|| format!("{} cannot be listed", path.display()))?;
    let hidden = |file: &Path| file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    files.retain(|file| !hidden(file) && (has_extension(file, "toml") || has_extension(file, "json")));
    files.sort();
    ensure!(!files.is_empty(), "{} holds no .toml or .json file; name a folder of traces", path.display());
    Ok(files)
}

fn read(path: &Path) -> Result<Trace> {
    let (name, mut bytes) = (path.display().to_string(), Vec::new());
    fs::File::open(path)
        .and_then(|file| as_utf8(file).read_to_end(&mut bytes))
        .map_err(|error| anyhow!("{name}: cannot be read: {error}; check the path"))?;
    let text = str::from_utf8(&bytes)
        .map_err(|error| anyhow!("{name}:{}: is not UTF-8; save it as UTF-8", line_at(&bytes, error.valid_up_to())))?;
    parse(&name, text, has_extension(path, "json"))
}

fn parse(name: &str, text: &str, is_json: bool) -> Result<Trace> {
    let trace: Trace = if is_json {
        serde_json::from_str(text).map_err(|error| {
            let place = format!(" at line {} column {}", error.line(), error.column());
            anyhow!("{name}:{}: {}", error.line(), error.to_string().trim_end_matches(&place))
        })?
    } else {
        toml::from_str(text).map_err(|error| {
            let line = line_at(text.as_bytes(), error.span().map_or(0, |span| span.start));
            anyhow!("{name}:{line}: {}", error.message())
        })?
    };
    Ok(Trace { name: name.into(), ..trace })
}

fn line_at(text: &[u8], offset: usize) -> usize {
    1 + text.iter().take(offset).filter(|&&byte| byte == b'\n').count()
}

//! Reads the files below one folder. An entity's id is its file's path.

mod contents;
mod languages;
mod path;
mod root;
mod symbols;

#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use driftline_core::{ColumnType, EntityId, EntityType, Name, Value, Visibility};
use tokio::time::Instant;
use url::Url;

use self::contents::{COLUMNS, Wanted};
use self::root::Root;
use crate::{ReadError, Reading, SourceRow, TableShape};

pub fn is_files(url: &str) -> bool {
    url.starts_with("file://")
}

pub(crate) struct Files {
    root: Arc<Root>,
    root_was_found: AtomicBool,
}

impl Files {
    pub fn new(url: &str, dot_files: &[String]) -> Result<Self, String> {
        let parsed = Url::parse(url).ok().filter(|url| url.query().is_none() && url.fragment().is_none());
        // An empty variable in `file://${ROOT}` must not put the whole machine on offer.
        let folder = parsed.and_then(|url| url.to_file_path().ok()).filter(|path: &PathBuf| path.parent().is_some());
        let folder =
            folder.ok_or("a file URL must be the absolute path of a folder below /, as in file:///srv/repo")?;
        Ok(Self { root: Arc::new(Root::new(folder, dot_files.to_vec())), root_was_found: AtomicBool::new(false) })
    }

    pub fn root_was_found(&self) -> bool {
        self.root_was_found.load(Ordering::Relaxed)
    }

    /// Lets start-up and `doctor` notice a wrong URL before anyone asks for a file.
    pub async fn find_root(&self) -> Result<(), ReadError> {
        let root = self.root.clone();
        blocking(move || root.open().map(drop)).await?;
        self.root_was_found.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub fn describe(&self, ty: &EntityType) -> Result<TableShape, ReadError> {
        let key = (key_column(ty)?.clone(), Some(ColumnType::Text));
        let columns = COLUMNS.into_iter().map(|(name, column)| (name.into(), Some(column)));
        // The file system may ignore case.
        Ok(TableShape {
            key_types: vec![key.1.clone()],
            columns: [key].into_iter().chain(columns).collect(),
            exact_keys: false,
            loose: Vec::new(),
        })
    }

    pub async fn read(&self, ty: &EntityType, asked: &EntityId, deadline: Instant) -> Result<Reading, ReadError> {
        let columns = self.describe(ty)?.columns.into_iter().map(|(name, _)| name).collect();
        let path = path::canonical(asked.as_str())?;
        let id = EntityId::stored(&path);
        // Another spelling gets the id alone, so that a missing file too is known under one id.
        let values = if id == *asked { self.values(ty, path, deadline).await? } else { Some(Vec::new()) };
        let rows = values.map(|values| SourceRow { id, asked: None, values }).into_iter().collect();
        Ok(Reading { merged: Vec::new(), rows, columns, visibility: Visibility::default() })
    }

    async fn values(
        &self,
        ty: &EntityType,
        path: String,
        deadline: Instant,
    ) -> Result<Option<Vec<(Name, Value)>>, ReadError> {
        let (root, key) = (self.root.clone(), (key_column(ty)?.clone(), Value::text(&path)));
        let wanted = Wanted { digest: ty.serves("digest"), symbols: ty.serves("symbols") || ty.serves("definitions") };
        let read =
            move || root.file(&path)?.map(|file| contents::read(&file, &path, wanted, deadline.into_std())).transpose();
        Ok(blocking(read).await?.map(|mut values| {
            values.push(key);
            values.retain(|(name, _)| ty.serves(name));
            values.sort_by(|(a, _), (b, _)| a.cmp(b));
            values
        }))
    }
}

fn key_column(ty: &EntityType) -> Result<&Name, ReadError> {
    match &ty.key[..] {
        [name] if COLUMNS.iter().all(|(column, _)| **column != **name) => Ok(name),
        _ => Err(ReadError::Mapping(format!("entities.{}.key: a file's only key is its path; remove `key`", ty.name))),
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ReadError> + Send + 'static,
) -> Result<T, ReadError> {
    tokio::task::spawn_blocking(work).await.map_err(|_| ReadError::Unavailable("the read was interrupted".into()))?
}

/// What concerns one file does not count towards the source's breaker.
fn refused(problem: impl Into<String>) -> ReadError {
    ReadError::Mapping(problem.into())
}

fn unreadable(error: std::io::Error) -> ReadError {
    refused(format!("the file cannot be read ({error}); check its path and its permissions"))
}

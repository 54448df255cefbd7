//! The store: reachable and migrated. Nothing is created.

use std::path::Path;
use std::time::Duration;

use driftline_readers::inspect::{Dialect, inspect};
use driftline_store::{Store, StoreError};
use secrecy::ExposeSecret;
use sqlx::sqlite::SqliteConnectOptions;

use crate::checks::report::Report;
use crate::config::StoreSettings;

const NO_SERVICE: &str = "M5: the service does not start, so nothing is served or saved";

/// The store, if it is ready to be read.
pub async fn check(settings: &StoreSettings, timeout: Duration, report: &mut Report) -> Option<Store> {
    let url = settings.url.expose_secret();
    let file = url.parse::<SqliteConnectOptions>().ok().filter(|_| Dialect::of(url) == Some(Dialect::Sqlite));
    if let Some(path) = file.as_ref().map(SqliteConnectOptions::get_filename).filter(|path| !path.exists()) {
        match path.parent().filter(|folder| *folder != Path::new("") && !folder.is_dir()) {
            Some(folder) => {
                let fix = format!("create the folder {}, or change store.url", folder.display());
                report.error("store", "the store's folder does not exist", fix, NO_SERVICE);
            }
            None => unmigrated(settings, "does not exist yet", report),
        }
        return None;
    }
    // Opening a SQLite store sets its journal mode, which must not happen to a file that is not one.
    let cause = match inspect(url, timeout).await {
        Ok(database) if !database.tables.iter().any(|table| table.name == "migrations") => {
            unmigrated(settings, "is reachable, and has no schema yet", report);
            return None;
        }
        Ok(_) => match tokio::time::timeout(timeout, Store::open(url, 1, false)).await {
            Ok(Ok(store)) => {
                report.pass("store", format!("{} is reachable and migrated", store.engine()));
                return Some(store);
            }
            Ok(Err(StoreError::Setup(cause))) if cause.contains("driftline migrate") => {
                unmigrated(settings, "is reachable, and its schema is out of date", report);
                return None;
            }
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("it did not answer within {timeout:?}"),
        },
        Err(error) => super::cause(&error),
    };
    let fix = "start the database, or correct store.url";
    report.error("store", format!("cannot be opened: {cause}"), fix, NO_SERVICE);
    None
}

fn unmigrated(settings: &StoreSettings, state: &str, report: &mut Report) {
    if settings.migrate {
        report.pass("store", format!("{state}; `driftline serve` will set it up"));
    } else {
        report.error("store", format!("{state}, and store.migrate is false"), "driftline migrate", NO_SERVICE);
    }
}

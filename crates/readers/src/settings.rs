//! Where a source is, and how hard it may be worked.

use std::sync::Arc;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};

use crate::engine::Engine;
use crate::files::{Files, is_files};
use crate::http::{HttpSettings, check_http_url, is_http};
use crate::mysql::MySql;
use crate::postgres::Postgres;
use crate::sqlite::Sqlite;

#[derive(Clone, Debug)]
pub struct Settings {
    pub url: SecretString,
    /// For a whole read. Up to half of it may be spent waiting for the two limits.
    pub timeout: Duration,
    pub max_concurrency: u32,
    /// Queries a second.
    pub max_rate: u32,
    pub http: HttpSettings,
    /// The files and folders that a file reader serves although their names start with a dot.
    pub dot_files: Vec<String>,
}

impl Settings {
    pub fn new(url: impl Into<SecretString>) -> Self {
        let url = url.into();
        Self {
            timeout: Duration::from_secs(2),
            max_concurrency: 8,
            max_rate: usual_rate(url.expose_secret()),
            url,
            http: HttpSettings::default(),
            dot_files: Vec::new(),
        }
    }
}

/// These vendors' smaller plans allow about ten requests a second, or fewer, among all of an account's programs.
fn usual_rate(url: &str) -> u32 {
    const VENDORS: [&str; 6] =
        [".salesforce.com", ".force.com", ".zendesk.com", ".hubapi.com", ".atlassian.net", ".atlassian.com"];
    let is_vendor =
        |url: url::Url| url.domain().is_some_and(|host| VENDORS.iter().any(|vendor| host.ends_with(vendor)));
    if url.parse().is_ok_and(is_vendor) { 5 } else { 500 }
}

/// Whether a reader could be opened with this URL. It does not connect, and its message never quotes the URL.
pub fn check_url(url: &str) -> Result<(), String> {
    match url {
        _ if is_http(url) => check_http_url(url),
        _ if is_files(url) => Files::new(url, &[]).map(drop),
        _ => engine_for(url).map(drop),
    }
}

pub(crate) fn engine_for(url: &str) -> Result<Arc<dyn Engine>, String> {
    match url.split_once("://") {
        Some(("postgres" | "postgresql", _)) => Ok(Arc::new(Postgres::at(url)?)),
        Some(("mysql" | "mariadb", _)) => Ok(Arc::new(MySql::at(url)?)),
        Some(("sqlite", _)) => Ok(Arc::new(Sqlite::at(url)?)),
        _ => {
            Err("a reader's URL must start with postgres://, mysql://, sqlite://, file://, https:// or http://".into())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_of_every_kind_of_source_pass() {
        for url in [
            "postgres://app:pw@db/crm?sslmode=require",
            "sqlite://crm.db",
            "sqlite:///var/lib/crm.db",
            "mysql://app:pw@db/crm?ssl-mode=required",
            "https://crm.example/api/v2",
        ] {
            assert_eq!(check_url(url), Ok(()));
        }
    }

    #[test]
    fn a_vendor_s_api_is_asked_slowly_unless_the_rate_is_set() {
        let urls = ["https://acme.my.salesforce.com/services/data", "https://api.hubapi.com", "https://crm.example"];
        assert_eq!(urls.map(|url| Settings::new(url).max_rate), [5, 5, 500]);
    }

    #[test]
    fn a_bad_url_is_refused_without_being_quoted() {
        for url in [
            "app:hunter2@db/crm",
            "oracle://app:hunter2@db/crm",
            "postgres://app:hunter2@db:port/crm",
            "postgres://app:12/hunter2@db/crm",
            "postgres://app:12#hunter2@db/crm",
            "postgres://app@db/crm?sslmode=hunter2",
            "mysql://app:12/hunter2@db/crm",
            "mysql://app@db/crm?ssl-mode=hunter2",
            "https://app:12/hunter2@crm.example",
            "sqlite://crm.db?key=hunter2",
            "sqlite://:memory:",
            "sqlite://",
        ] {
            assert!(!check_url(url).unwrap_err().contains("hunter2"), "{url}");
        }
        assert!(!format!("{:?}", Settings::new("postgres://app:hunter2@db/crm")).contains("hunter2"));
    }
}

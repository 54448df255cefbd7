//! F12: the checks of a source's catalog and its connectors' settings. `doctor` makes them once, and `serve` keeps at it.
//!
//! They ask nothing themselves. Each judges what has been gathered, and adds to a [`Report`] both words for people and the
//! defects that the ledger acts on.

mod capture;
mod columns;
pub mod connectors;
mod foreign_keys;
mod lists;
pub mod report;
mod routes;
pub mod settings;

use std::sync::Arc;

use driftline_core::{EntityType, Name, Source, Table, ValuesFrom};
use driftline_readers::inspect::{self, Database, Dialect};

use crate::config::SourceSettings;
use connectors::Connector;
use report::Report;

/// One source, and what is known of its set-up.
pub struct SetUp<'a> {
    pub source: &'a Source,
    pub settings: &'a SourceSettings,
    /// A view is there as its inputs.
    pub types: &'a [Arc<EntityType>],
    pub database: Option<&'a Database>,
    pub connectors: Vec<&'a Connector>,
    /// Tables as records show them, for when there is no catalog.
    pub sampled: Vec<&'a inspect::Table>,
    /// The `topic.prefix` of each connector that records have come from.
    pub prefixes: Vec<&'a str>,
}

impl<'a> SetUp<'a> {
    /// Those that records name, or whose topics are subscribed to. Failing that, the only one there could be.
    pub fn choose_connectors(&mut self, all: &'a [Connector], is_only_source: bool, report: &mut Report) {
        let feeds_us = |connector: &&Connector| {
            let prefix = connector.prefix().unwrap_or_default();
            let is_subscribed = |table: &Table| {
                let name = self.qualify(table).map_or_else(|| table.0.clone(), |(_, name)| name);
                self.settings.kafka.as_ref().is_some_and(|kafka| kafka.subscribes_to(&format!("{prefix}.{name}")))
            };
            self.prefixes.contains(&prefix) || self.tables().any(is_subscribed)
        };
        self.connectors = all.iter().filter(feeds_us).collect();
        match all {
            _ if !self.connectors.is_empty() => {}
            [only] if is_only_source && self.prefixes.is_empty() => self.connectors.push(only),
            _ => {
                let prefixes: Vec<_> = all.iter().filter_map(Connector::prefix).collect();
                let message = format!("no connector writes to this source's topics; their prefixes are {prefixes:?}");
                report.unchecked("connector", message, "create the connector, or correct kafka.topics");
            }
        }
    }

    pub fn check(&self, report: &mut Report) {
        if let Some(database) = self.database.filter(|database| database.dialect != Dialect::Sqlite) {
            capture::check(self, database, report);
            foreign_keys::check(self, database, report);
            columns::note_collations(self, database, report);
        }
        for connector in &self.connectors {
            settings::check(self, connector, report);
            columns::check(self, connector, report);
        }
        lists::check(self, report);
        routes::check(self, report);
        settings::signal_needed(self, report);
    }

    /// Each Postgres connector's replication slot, with each type that it carries.
    pub fn slots(&self) -> Vec<(String, Name)> {
        let mut slots = Vec::new();
        for connector in self.connectors.iter().filter(|connector| connector.is_for("Postgres")) {
            let slot = connector.get("slot.name").unwrap_or("debezium");
            slots.extend(self.captured_by(connector).iter().map(|ty| (slot.to_owned(), ty.name.clone())));
        }
        slots
    }

    /// Those of the entity types, then the heartbeat's.
    fn tables(&self) -> impl Iterator<Item = &Table> {
        self.types.iter().map(|ty| &ty.table).chain(&self.source.heartbeat_table)
    }

    fn table_of(&self, ty: &EntityType) -> Option<&'a inspect::Table> {
        self.database?.find(&ty.table)
    }

    /// The types that are kept in this table.
    fn types_in(&self, table: &inspect::Table) -> Vec<&'a Arc<EntityType>> {
        self.types.iter().filter(|ty| self.table_of(ty).is_some_and(|own| std::ptr::eq(own, table))).collect()
    }

    /// The table's schema, and its name with that schema, if they can be known.
    fn qualify(&self, table: &Table) -> Option<(String, String)> {
        let listed = self.database.and_then(|database| database.find(table)).filter(|it| !it.schema.is_empty());
        let database = table.0.rsplit('.').nth(2);
        let sampled = || self.sampled.iter().copied().find(|it| table.matches(database, Some(&it.schema), &it.name));
        if let Some(known) = listed.or_else(sampled) {
            return Some((known.schema.clone(), known.qualified()));
        }
        let mut parts = table.0.rsplit('.');
        let (name, schema) = (parts.next()?, parts.next()?);
        Some((schema.into(), format!("{schema}.{name}")))
    }

    fn has_feed_values(&self) -> bool {
        self.types.iter().any(|ty| ty.values == ValuesFrom::Feed)
    }
}

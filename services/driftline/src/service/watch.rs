//! F12: one replica at a time checks a source's set-up, again and again, and tells the ledger what it finds.
//!
//! A glance at the served tables takes one query. The whole catalog is read only when a glance shows a change, and once a minute.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use driftline_core::{Check, EntityType, Finding, Ledger, Name, Severity, Timestamp};
use driftline_ingest::Ingest;
use driftline_readers::ReadError;
use driftline_readers::inspect::{Column, Database, Dialect, Glance, Lookout, Table};
use driftline_store::{Lease, Store, StoreError, now};
use prometheus::{IntGaugeVec, register_int_gauge_vec};
use secrecy::{ExposeSecret, SecretString};

use crate::checks::SetUp;
use crate::checks::connectors::{Connector, Rest};
use crate::checks::report::Report;
use crate::config::SourceSettings;

const TIMEOUT: Duration = Duration::from_secs(10);
const INSPECT_EVERY: Duration = Duration::from_secs(60);
/// A glance cannot show that a missing table has come.
const INSPECT_SOONER: Duration = Duration::from_secs(5);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// A Connect that does not answer would otherwise hold up every check of the catalog.
const CONNECT_PAUSE: Duration = Duration::from_secs(10);
/// Beside the interval: how long a replica that has died holds the frontier back.
const GRACE: Duration = Duration::from_secs(2);

static FINDINGS: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    let help = "What the last check of a source's set-up found. The status has each cause and remedy.";
    register_int_gauge_vec!("driftline_setup_findings", help, &["source", "severity"]).expect("a valid metric")
});

pub struct Watch {
    ingest: Arc<Ingest>,
    store: Store,
    settings: SourceSettings,
    is_only_source: bool,
    lookout: Option<Lookout>,
    connect: Option<Rest>,
    /// The catalog, when it was read, and the glance before that.
    database: Option<(Database, Instant, Option<Glance>)>,
    /// When Connect was last asked, and what it said.
    asked: Option<(Timestamp, Result<Vec<Connector>, String>)>,
    last_check: Check,
    /// The connectors' replication slots that have been seen to exist.
    slots: BTreeSet<String>,
}

impl Watch {
    pub fn new(
        ingest: Arc<Ingest>,
        store: Store,
        settings: &SourceSettings,
        is_only_source: bool,
    ) -> anyhow::Result<Self> {
        let connect = settings.connect_url.as_ref().map(|url| Rest::new(url.expose_secret(), CONNECT_TIMEOUT));
        Ok(Self {
            lookout: server_url(settings).map(|url| Lookout::new(url.clone(), TIMEOUT)),
            connect: connect.transpose()?,
            ingest,
            store,
            settings: settings.clone(),
            is_only_source,
            database: None,
            asked: None,
            last_check: Check::default(),
            slots: BTreeSet::new(),
        })
    }

    /// Runs for ever.
    pub async fn run(mut self) {
        self.count(&[]);
        let interval = self.settings.watch_interval;
        if interval.is_zero() || self.lookout.is_none() && self.connect.is_none() {
            while self.stand_down().await.is_err() {
                tokio::time::sleep(GRACE).await;
            }
            return std::future::pending().await;
        }
        let lease = Lease::new(format!("watch of {}", self.ingest.source().name));
        let mut ticks = tokio::time::interval(interval);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            if let Err(error) = self.turn(&lease).await {
                tracing::debug!(%error, "the set-up was not checked this time");
            }
        }
    }

    /// What was found under an earlier configuration must not hold the feed back for ever.
    async fn stand_down(&self) -> Result<(), StoreError> {
        let later = self.ingest.ledger().await?.later;
        if later.checked_at.is_some() || !later.findings.is_empty() {
            self.ingest.update(|batch| batch.forget_checks()).await?;
        }
        Ok(())
    }

    async fn turn(&mut self, lease: &Lease) -> Result<(), StoreError> {
        let is_ours = self.store.hold(lease, self.settings.watch_interval + GRACE).await?;
        let mut ledger = self.ingest.ledger().await?;
        if is_ours {
            let check = self.check(&ledger).await;
            let source = &*self.ingest.source().name;
            for finding in check.findings.iter().filter(|finding| !self.last_check.findings.contains(finding)) {
                tracing::warn!(
                    source,
                    cause = finding.cause,
                    remedy = finding.remedy,
                    "a check of the set-up found this"
                );
            }
            ledger = self.ingest.update(|batch| batch.take_check(&check)).await?.ledger;
            self.last_check = check;
        }
        self.count(&ledger.later.findings);
        Ok(())
    }

    fn count(&self, found: &[Finding]) {
        for severity in Severity::ALL {
            let all = found.iter().chain(self.ingest.unwatched());
            let count = all.filter(|finding| finding.severity == severity).count();
            FINDINGS.with_label_values(&[&*self.ingest.source().name, severity.code()]).set(count as i64);
        }
    }

    async fn check(&mut self, ledger: &Ledger) -> Check {
        let source = self.ingest.source().clone();
        let mut report = Report::of(&source.name);
        let mut check = Check::default();
        self.ask_connect().await;
        let started = now();
        let mut is_complete = true;
        let looked = self.look().await;
        match &looked {
            Ok(Some(glance)) => {
                check.at = Some(glance.visibility.read_time(started, &source.timing));
                let database = self.database.as_ref().map(|(database, ..)| database);
                let tables = check.tables.insert(BTreeMap::new());
                let marks_of = |table: &driftline_core::Table| glance.tables.get(&database?.find(table)?.qualified());
                for ty in self.ingest.types() {
                    let Some(mut marks) = marks_of(&ty.table).cloned() else { continue };
                    for input in &ty.changes_with {
                        marks_of(&input.table).inspect(|own| marks.include_input(&input.table.0, own));
                    }
                    tables.insert(ty.name.clone(), marks);
                }
            }
            Ok(None) => {}
            Err(error) => {
                is_complete = false;
                if error.is_source_failure() {
                    let fix = format!("start the source, or correct sources.{}.reader.url", source.name);
                    report.unchecked(Finding::REACH, format!("the database cannot be reached: {error}"), fix);
                } else {
                    let fix = format!("check sources.{}.reader.url, and what its role may see", source.name);
                    report.unchecked("capture", format!("the catalog cannot be read: {error}"), fix);
                }
                // Whatever happens in an outage is unknown until it ends. A refusal may never end.
                check.at = ledger.later.checked_at.filter(|_| error.is_source_failure());
            }
        }
        match &self.asked {
            Some((at, Ok(_))) if is_complete => check.at = Some(check.at.map_or(*at, |own| own.min(*at))),
            Some((_, Err(cause))) => {
                is_complete = false;
                let fix = format!("check sources.{}.connect_url", source.name);
                report.unchecked("connector", format!("its settings cannot be read: {cause}"), fix);
            }
            _ => {}
        }
        let slots = self.judge(ledger, &mut report);
        if let Ok(Some(glance)) = &looked {
            self.mark_slots(slots, glance, &mut check);
        }

        check.findings = report.for_status();
        check.cascades = report.cascades;
        let mut defects: BTreeMap<Name, _> = report.defects;
        // What could not be looked at may still be wrong.
        for (name, state) in ledger.types.iter().filter(|_| !is_complete) {
            defects.entry(name.clone()).or_default().include(&state.caveats.defects);
        }
        check.defects = Some(defects);
        check
    }

    /// A slot that is made again begins after a gap, so it counts as a part of each table. One that is yet to be made does not.
    fn mark_slots(&mut self, slots: Vec<(String, Name)>, glance: &Glance, check: &mut Check) {
        for (slot, ty) in slots {
            let exists = glance.has_slot(&slot);
            if exists {
                self.slots.insert(slot.clone());
            }
            let marks = check.tables.as_mut().and_then(|tables| tables.get_mut(&ty));
            if let Some(marks) = marks.filter(|_| self.slots.contains(&slot)) {
                marks.parts.insert(format!("slot {slot}"), exists.into());
            }
        }
    }

    /// Returns each connector's replication slot with each type that it carries.
    fn judge(&self, ledger: &Ledger, report: &mut Report) -> Vec<(String, Name)> {
        let database = self.database.as_ref().map(|(database, ..)| database);
        let streamed: Vec<_> = self.ingest.types().iter().filter_map(|ty| streamed_table(ledger, ty)).collect();
        let types: Vec<_> = self.ingest.types().iter().flat_map(EntityType::captured_types).collect();
        let mut set_up = SetUp {
            source: self.ingest.source(),
            settings: &self.settings,
            types: &types,
            database,
            connectors: Vec::new(),
            sampled: streamed.iter().collect(),
            // SQL Server's have a database after the prefix.
            prefixes: ledger.frontiers.keys().filter_map(|name| name.split('/').next()).collect(),
        };
        if let Some((_, Ok(all))) = &self.asked {
            set_up.choose_connectors(all, self.is_only_source, report);
        }
        set_up.check(report);
        set_up.slots()
    }

    async fn ask_connect(&mut self) {
        let Some(connect) = &self.connect else { return };
        // At every other check.
        let usual_pause = self.settings.watch_interval * 3 / 2;
        let is_due = self.asked.as_ref().is_none_or(|(at, answer)| {
            let pause = if answer.is_ok() { usual_pause } else { CONNECT_PAUSE };
            !(*at..*at + pause).contains(&now())
        });
        if is_due {
            self.asked = Some((now(), connect.connectors().await.map_err(|error| format!("{error:#}"))));
        }
    }

    /// Glances, and leaves `database` no older than that glance if it showed a change.
    async fn look(&mut self) -> Result<Option<Glance>, ReadError> {
        let Some(lookout) = &mut self.lookout else { return Ok(None) };
        let (database, read_at, last_glance) = match &mut self.database {
            Some(known) => known,
            unknown => unknown.insert((lookout.inspect().await?, Instant::now(), None)),
        };
        let mut names: Vec<_> =
            self.ingest.types().iter().flat_map(|ty| ty.captured_tables().chain([&ty.table])).collect();
        names.sort_by_key(|table| &table.0);
        names.dedup();
        let served: Vec<_> = names.into_iter().map(|table| database.find(table)).collect();
        let is_any_missing = served.iter().any(Option::is_none);
        let heartbeat = self.ingest.source().heartbeat_table.as_ref().and_then(|table| database.find(table));
        let glance =
            lookout.glance(database, &served.into_iter().flatten().chain(heartbeat).collect::<Vec<_>>()).await?;
        let is_old = read_at.elapsed() > if is_any_missing { INSPECT_SOONER } else { INSPECT_EVERY };
        if is_old || last_glance.as_ref().is_none_or(|last| !last.shows_the_same_as(&glance)) {
            *database = lookout.inspect().await?;
            *read_at = Instant::now();
            *last_glance = Some(glance.clone());
        }
        Ok(Some(glance))
    }
}

/// What the configuration gives no way to check.
pub fn unwatched(source: &str, settings: &SourceSettings) -> Vec<Finding> {
    let unchecked =
        |cause: &str, remedy: String| Finding { severity: Severity::Unchecked, cause: cause.into(), remedy };
    if settings.watch_interval.is_zero() {
        return vec![unchecked("nothing is watched", format!("remove sources.{source}.watch_interval"))];
    }
    let mut all = Vec::new();
    if server_url(settings).is_none() {
        let remedy = format!("if the source is Postgres, MySQL or MariaDB, set sources.{source}.reader.url to it");
        all.push(unchecked("capture: there is no catalog to ask", remedy));
    }
    if settings.connect_url.is_none() {
        let remedy = format!("set sources.{source}.connect_url to Kafka Connect's URL");
        all.push(unchecked("connector: its settings are not watched", remedy));
    }
    all
}

/// The reader's, if that is a database server.
fn server_url(settings: &SourceSettings) -> Option<&SecretString> {
    let url = &settings.reader.as_ref()?.url;
    Dialect::of(url.expose_secret()).is_some_and(|dialect| dialect != Dialect::Sqlite).then_some(url)
}

/// A type's table as its events show it, if the configuration gives its schema.
fn streamed_table(ledger: &Ledger, ty: &EntityType) -> Option<Table> {
    let mut parts = ty.table.0.rsplit('.');
    let (name, schema) = (parts.next()?.into(), parts.next()?.into());
    let columns = ledger.types.get(&ty.name)?.columns.present();
    let columns = columns.map(|name| Column { name: name.to_string(), ..Column::default() }).collect();
    Some(Table { schema, name, columns, ..Table::default() })
}

//! The guarded reader of one source.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use driftline_core::{EntityId, EntityType, Lag, Name, Timestamp, Visibility};
use futures::future::try_join_all;
use parking_lot::RwLock;
use secrecy::ExposeSecret;
use tokio::time::Instant;

use crate::described::Described;
use crate::engine::{Engine, Failure};
use crate::files::{Files, is_files};
use crate::guard::Guard;
use crate::http::{Http, is_http};
use crate::metrics::Metrics;
use crate::settings::engine_for;
use crate::streaks::Streaks;
use crate::{ReadError, Reading, Settings, SourceRow, TableShape, Wanted};

/// The most ids that one [`Reader::read`] takes.
pub const MAX_IDS: usize = 1000;

pub struct Reader {
    source: Name,
    access: Access,
    guard: Guard,
    metrics: Metrics,
    streaks: Streaks,
    /// By the name of the entity type, which is unique within a source.
    tables: RwLock<HashMap<Name, Arc<Described>>>,
}

enum Access {
    Sql(Arc<dyn Engine>),
    Http(Box<Http>),
    Files(Files),
}

impl Reader {
    /// Does not connect, so a source that is down cannot stop start-up.
    pub fn open(source: &str, settings: &Settings) -> Result<Self, ReadError> {
        let url = settings.url.expose_secret();
        let access = match url {
            _ if is_http(url) => Http::new(url, &settings.http).map(|http| Access::Http(Box::new(http))),
            _ if is_files(url) => Files::new(url, &settings.dot_files).map(Access::Files),
            _ => engine_for(url).map(Access::Sql),
        };
        let access = access.map_err(ReadError::Settings)?;
        let metrics = Metrics::of(source);
        let guard = Guard::new(source, settings, metrics.breaker.clone()).map_err(ReadError::Settings)?;
        Ok(Self {
            source: source.into(),
            access,
            guard,
            metrics,
            streaks: Streaks::default(),
            tables: RwLock::default(),
        })
    }

    pub fn timeout(&self) -> Duration {
        self.guard.timeout
    }

    /// How many ids are worth reading together. Beyond that they share a failure and save no request.
    pub fn batch_size(&self) -> usize {
        match self.access {
            Access::Sql(_) => MAX_IDS,
            Access::Http(_) | Access::Files(_) => 1,
        }
    }

    pub fn breaker_open(&self) -> bool {
        self.guard.breaker.is_open()
    }

    /// A type whose last few reads have all failed, and the last error.
    pub fn failing_type(&self) -> Option<(Name, ReadError)> {
        self.streaks.failing()
    }

    /// Asks a database only the first time. After that, reads keep the shape up to date.
    pub async fn describe(&self, ty: &EntityType) -> Result<Arc<TableShape>, ReadError> {
        let engine = match &self.access {
            Access::Sql(engine) => engine,
            Access::Http(http) => return http.describe(ty).map(Arc::new),
            Access::Files(files) => {
                let shape = files.describe(ty)?;
                if !files.root_was_found() {
                    self.guard.admit().await?.run(|_| files.find_root()).await?;
                }
                return Ok(Arc::new(shape));
            }
        };
        if let Some(shape) = self.described(ty) {
            return Ok(shape);
        }
        let described = self.guard.admit().await?.run(|deadline| self.describe_afresh(engine, ty, deadline)).await?;
        Ok(described.shape.clone())
    }

    /// The last known shape, with no I/O.
    pub fn described(&self, ty: &EntityType) -> Option<Arc<TableShape>> {
        match &self.access {
            Access::Sql(_) => self.tables.read().get(&ty.name).map(|described| described.shape.clone()),
            Access::Http(http) => http.describe(ty).ok().map(Arc::new),
            Access::Files(files) => files.describe(ty).ok().map(Arc::new),
        }
    }

    /// One query for up to [`MAX_IDS`] ids. Rows come in the order of their ids; an id with no row does not exist.
    ///
    /// An HTTP or file source gets one request for each id, and each is held to the limits.
    pub async fn read(&self, ty: &EntityType, ids: &[EntityId]) -> Result<Reading, ReadError> {
        if ids.len() > MAX_IDS {
            return Err(ReadError::TooManyIds(ids.len()));
        }
        let uncached = Timestamp::from(SystemTime::now()) - ty.timing().max_lag;
        match &self.access {
            Access::Sql(engine) => {
                self.guarded(ty, |deadline| self.following_changes(engine, ty, Wanted::Ids(ids), deadline)).await
            }
            Access::Http(http) => {
                let mut requests = Vec::with_capacity(ids.len());
                for id in ids {
                    requests.push(self.guarded(ty, move |deadline| http.read(ty, id, &self.guard, deadline)));
                }
                try_join_all(requests).await.map(|readings| joined(readings, uncached))
            }
            Access::Files(files) => {
                let mut reads = Vec::with_capacity(ids.len());
                for id in ids {
                    reads.push(self.guarded(ty, move |deadline| files.read(ty, id, deadline)));
                }
                try_join_all(reads).await.map(|readings| joined(readings, uncached))
            }
        }
    }

    /// The first rows, in key order, in which each column has its value. Values are spelled like id parts.
    pub async fn read_where(
        &self,
        ty: &EntityType,
        equal: &[(Name, String)],
        limit: usize,
    ) -> Result<Reading, ReadError> {
        self.search(ty, Wanted::Where(equal, limit)).await
    }

    /// The same, as the type's `find_by` compares them.
    pub async fn find(&self, ty: &EntityType, equal: &[(Name, String)], limit: usize) -> Result<Reading, ReadError> {
        self.search(ty, Wanted::Like(equal, limit)).await
    }

    /// The ids of up to `limit` rows whose columns hold one of these parents, even of those marked as deleted or merged.
    pub async fn ids_under(
        &self,
        ty: &EntityType,
        by: &[Name],
        parents: &[EntityId],
        limit: usize,
    ) -> Result<Vec<EntityId>, ReadError> {
        let plain = EntityType { endings: Default::default(), ..ty.clone() };
        let reading = self.search(&plain, Wanted::Under(by, parents, limit)).await?;
        Ok(reading.rows.into_iter().map(|row| row.id).collect())
    }

    pub fn has_transactions(&self) -> bool {
        matches!(self.access, Access::Sql(_))
    }

    /// F14: one reading for each, all of one committed state. It counts as one read against the limits.
    pub async fn read_together(&self, all: &[(&EntityType, Wanted<'_>)]) -> Result<Vec<Reading>, ReadError> {
        let (Access::Sql(engine), Some((first, _))) = (&self.access, all.first()) else {
            return Err(ReadError::Mapping("only a database can read several things at one moment".into()));
        };
        let mut readings = Vec::new();
        let read = async |deadline| {
            readings = match self.in_one_transaction(engine, all, false, deadline).await {
                Err(Failure::Outdated(_) | Failure::Other(ReadError::Mapping(_))) => {
                    self.in_one_transaction(engine, all, true, deadline).await
                }
                outcome => outcome,
            }
            .map_err(|failure| failure.into_error(first))?;
            Ok(readings[0].clone())
        };
        self.guarded(first, read).await?;
        Ok(readings)
    }

    async fn in_one_transaction(
        &self,
        engine: &Arc<dyn Engine>,
        all: &[(&EntityType, Wanted<'_>)],
        afresh: bool,
        deadline: Instant,
    ) -> Result<Vec<Reading>, Failure> {
        let mut tables = HashMap::new();
        for (ty, _) in all {
            let known = self.tables.read().get(&ty.name).filter(|_| !afresh).cloned();
            let described = match known.or_else(|| tables.remove(&ty.name)) {
                Some(described) => described,
                None => self.describe_afresh(engine, ty, deadline).await?,
            };
            tables.insert(ty.name.clone(), described);
        }
        let names: Vec<_> = tables.values().map(|described| described.table.name()).collect();
        let mut shared = engine.begin_shared(&names, deadline).await?;
        let mut readings = Vec::with_capacity(all.len());
        for (ty, wanted) in all {
            readings.push(tables[&ty.name].read(ty, *wanted, Some(&mut shared), deadline).await?);
        }
        shared.end().await;
        Ok(readings)
    }

    async fn search(&self, ty: &EntityType, wanted: Wanted<'_>) -> Result<Reading, ReadError> {
        let Access::Sql(engine) = &self.access else {
            return Err(ReadError::Mapping(format!(
                "entities.{}: a file or HTTP reader finds records only by id, so it cannot serve find_by or \
                 belongs_to; look them up by id, or read them from a database",
                ty.name
            )));
        };
        self.guarded(ty, |deadline| self.following_changes(engine, ty, wanted, deadline)).await
    }

    #[tracing::instrument(name = "source_read", skip_all, fields(otel.kind = "client", otel.status_code, source = %self.source, r#type = %ty.name, rows))]
    async fn guarded<F>(&self, ty: &EntityType, read: impl FnOnce(Instant) -> F) -> Result<Reading, ReadError>
    where
        F: Future<Output = Result<Reading, ReadError>>,
    {
        let admission = self.guard.admit().await.inspect_err(|why| self.metrics.refused(why))?;
        let started = Instant::now();
        let outcome = admission.run(read).await;
        self.metrics.read(&outcome, started.elapsed());
        self.streaks.note(&ty.name, outcome.as_ref().err());
        match &outcome {
            Ok(reading) => _ = tracing::Span::current().record("rows", reading.rows.len()),
            Err(error) => {
                tracing::Span::current().record("otel.status_code", "ERROR");
                tracing::debug!(source = &*self.source, %error, "a read failed");
            }
        }
        outcome
    }

    async fn following_changes(
        &self,
        engine: &Arc<dyn Engine>,
        ty: &EntityType,
        wanted: Wanted<'_>,
        deadline: Instant,
    ) -> Result<Reading, ReadError> {
        let known = self.tables.read().get(&ty.name).cloned();
        if let Some(described) = known {
            match described.read(ty, wanted, None, deadline).await {
                Ok(reading) => return Ok(reading),
                // A column that was missing, or could not be searched, may be fine by now.
                Err(Failure::Outdated(_) | Failure::Other(ReadError::Mapping(_))) => {}
                Err(Failure::Other(error)) => return Err(error),
            }
        }
        let described = self.describe_afresh(engine, ty, deadline).await?;
        described.read(ty, wanted, None, deadline).await.map_err(|failure| failure.into_error(ty))
    }

    async fn describe_afresh(
        &self,
        engine: &Arc<dyn Engine>,
        ty: &EntityType,
        deadline: Instant,
    ) -> Result<Arc<Described>, ReadError> {
        let table = engine.clone().describe(ty, deadline).await?;
        let described = Arc::new(Described::new(table, ty)?);
        self.tables.write().insert(ty.name.clone(), described.clone());
        Ok(described)
    }
}

/// The readings of single ids as one, which is as old as the oldest of them. Those that came from no cache
/// are as of `uncached`.
fn joined(readings: Vec<Reading>, uncached: Timestamp) -> Reading {
    let times = readings.iter().filter_map(|reading| match reading.visibility.lag {
        Lag::ReplayedTo(time) => Some(time.min(uncached)),
        Lag::Unknown => None,
    });
    let visibility = Visibility { snapshot: None, lag: times.min().map_or(Lag::Unknown, Lag::ReplayedTo) };
    let columns = readings.first().map(|reading| reading.columns.clone()).unwrap_or_default();
    let merged = readings.iter().enumerate().filter_map(|(n, reading)| Some((n, reading.merged.first()?.1.clone())));
    let merged = merged.collect();
    let rows = readings
        .into_iter()
        .enumerate()
        .flat_map(|(n, reading)| reading.rows.into_iter().map(move |row| SourceRow { asked: Some(n), ..row }));
    Reading { rows: rows.collect(), merged, columns, visibility }
}

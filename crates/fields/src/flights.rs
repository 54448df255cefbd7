//! Reads in flight (F10). An entity has at most one, which every request for it shares.
//!
//! A request that the running read turns out too old for comes back after it has landed, and starts or shares the
//! next. Reads run as tasks of their own, so a client that hangs up takes nobody else's read with it.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use driftline_core::{EntityId, EntityKey, EntityType, Evidence, Name, Read, Stamp};
use driftline_readers::{ReadError, Reader, Reading, Requester, TableShape};
use driftline_store::now;
use parking_lot::Mutex;
use prometheus::{HistogramVec, register_histogram_vec};
use tokio::sync::watch;
use tracing::Instrument;

use crate::writer::Note;
use crate::{Fields, Resolved};

static REFRESHES: LazyLock<HistogramVec> = LazyLock::new(|| {
    let help = "Refreshes from the source, with the time spent waiting for its limits.";
    let buckets = vec![0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0];
    register_histogram_vec!("driftline_refresh_seconds", help, &["source", "outcome"], buckets).expect("a valid metric")
});

#[derive(Clone)]
pub(crate) enum Landed {
    Read(Arc<Read>),
    /// The source spells this id otherwise. Nothing is kept under the spelling asked for, since no event would mark it.
    Alias(EntityId),
    Failed(ReadError),
    /// Look again: there is something newer to go by.
    Retry,
}

/// A key, in one history of the store.
type FlightKey = (EntityKey, usize);

/// Entities can share a query if one caller wants them, and they are of one tenant, type and history.
type QueryKey = (Requester, Name, Name, usize);

type Seat = (Resolved, watch::Sender<Option<Landed>>);

#[derive(Default)]
pub(crate) struct Flights {
    running: Mutex<HashMap<FlightKey, watch::Receiver<Option<Landed>>>>,
    /// Reads that are about to begin, and that others may still join.
    boarding: Mutex<HashMap<QueryKey, Vec<Seat>>>,
}

fn flight_key(resolved: &Resolved) -> FlightKey {
    (resolved.want.target.key.clone(), Arc::as_ptr(&resolved.cache) as usize)
}

/// The entities of one query. Dropping it ends their flights, however the task ends.
struct Flight {
    fields: Arc<Fields>,
    seats: Vec<Seat>,
}

impl Drop for Flight {
    fn drop(&mut self) {
        let mut flights = self.fields.flights.running.lock();
        for (resolved, _) in &self.seats {
            flights.remove(&flight_key(resolved));
        }
    }
}

impl Fields {
    /// Starts or joins a read for each. The reads go ahead whether or not the results are awaited.
    pub(crate) fn refresh(self: &Arc<Self>, wanted: &[&Resolved]) -> Vec<impl Future<Output = Landed> + use<>> {
        let mut seats = Vec::new();
        let mut receivers = Vec::with_capacity(wanted.len());
        let mut running = self.flights.running.lock();
        for &resolved in wanted {
            let mut receiver = running.get(&flight_key(resolved)).cloned();
            if receiver.is_none() && !resolved.is_behind_the_cache() {
                let (sender, own) = watch::channel(None);
                running.insert(flight_key(resolved), own.clone());
                seats.push((resolved.clone(), sender));
                receiver = Some(own);
            }
            receivers.push(receiver);
        }
        drop(running);
        self.board(seats);

        let landing = async |receiver: Option<watch::Receiver<Option<Landed>>>| {
            let Some(mut receiver) = receiver else { return Landed::Retry };
            let landed = receiver.wait_for(Option::is_some).await.ok().and_then(|landed| landed.clone());
            landed.unwrap_or_else(|| Landed::Failed(ReadError::Unavailable("the read was interrupted".into())))
        };
        receivers.into_iter().map(move |receiver| async move { landing(receiver).await }).collect()
    }

    /// The first to want a type lets the requests that are ready run, and then takes their entities along.
    fn board(self: &Arc<Self>, seats: Vec<Seat>) {
        let requester = Requester::current();
        let mut boarding = self.flights.boarding.lock();
        for seat in seats {
            let (key, history) = flight_key(&seat.0);
            let query = (requester, key.tenant, key.kind, history);
            let waiting = boarding.entry(query.clone()).or_default();
            waiting.push(seat);
            if waiting.len() == 1 {
                tokio::spawn(requester.run(self.clone().take_off(query).in_current_span()));
            }
        }
    }

    async fn take_off(self: Arc<Self>, query: QueryKey) {
        tokio::task::yield_now().await;
        let mut waiting = self.flights.boarding.lock().remove(&query).unwrap_or_default().into_iter();
        while let Some(first) = waiting.next() {
            let target = &first.0.want.target;
            let reader = self.reader(&target.ty.source.name).filter(|_| target.relation.is_none());
            let most = reader.map_or(1, |reader| reader.batch_size());
            let mut seats = vec![first];
            seats.extend(waiting.by_ref().take(most - 1));
            let span = tracing::info_span!("refresh", r#type = &*query.2, entities = seats.len());
            let flight = Flight { fields: self.clone(), seats }.fly().instrument(span);
            tokio::spawn(Requester::current().run(flight));
        }
    }

    /// One query: for one relation, or for entities of one type.
    pub(crate) async fn read_once(&self, reader: &Reader, wanted: &[&Resolved]) -> Result<Vec<Landed>, ReadError> {
        match &wanted[0].want.target.relation {
            Some(relation) => Ok(vec![Landed::Read(self.read_children(reader, wanted[0], relation).await?)]),
            None => self.read_entities(reader, wanted).await,
        }
    }

    /// Reads entities of one type, stamped with the marks that they were gathered with.
    pub(crate) async fn read_entities(&self, reader: &Reader, wanted: &[&Resolved]) -> Result<Vec<Landed>, ReadError> {
        let ty = &wanted[0].want.target.ty;
        // Stamp first: a change that lands during the read must leave the result dirty.
        let stamps: Vec<_> = wanted.iter().map(|resolved| resolved.stamp()).collect();
        let shape = reader.describe(ty).await?;
        let ids: Vec<_> = stamps.iter().map(|stamp| stamp.key.id.clone()).collect();
        let reading = reader.read(ty, &ids).await?;
        Ok(self.land_entities(wanted[0], &stamps, &shape, reading))
    }

    /// One outcome for each stamp. `sibling` is any entity of their type.
    pub(crate) fn land_entities(
        &self,
        sibling: &Resolved,
        stamps: &[Stamp],
        shape: &TableShape,
        mut reading: Reading,
    ) -> Vec<Landed> {
        let ty = &sibling.want.target.ty;
        let ended = Some(now());
        self.hide_suspects(sibling, &mut reading);
        let mut merged: HashMap<_, _> = reading.merged.into_iter().collect();
        let mut rows: HashMap<_, _> = reading.rows.into_iter().filter_map(|row| Some((row.asked?, row))).collect();
        let land = |(n, stamp): (usize, &Stamp)| {
            let row = rows.remove(&n);
            let spelled = row.as_ref().map(|row| row.id.clone());
            match spelled.or_else(|| EntityId::parse(stamp.key.id.as_str(), &shape.key_types).ok()) {
                Some(id) if id != stamp.key.id => Landed::Alias(id),
                _ => {
                    let read =
                        stamp.entity_read(ty, row.map(|row| row.values), &reading.visibility, self.store.digester());
                    let loose_id = !read.exists && !shape.exact_keys;
                    Landed::Read(Arc::new(Read { loose_id, ended, merged_into: merged.remove(&n), ..read }))
                }
            }
        };
        stamps.iter().enumerate().map(land).collect()
    }

    /// Drops the values of columns that may be an excluded one under a new name, before anything stores them.
    pub(crate) fn hide_suspects(&self, resolved: &Resolved, reading: &mut Reading) {
        let ty: &EntityType = &resolved.want.target.ty;
        let mut columns = resolved.state.read_columns.clone();
        if columns.observe(ty, reading.columns.iter().map(|name: &Name| (name, None)), now()) {
            self.outbox.send(resolved, Note::Columns(reading.columns.clone()));
        }
        for row in &mut reading.rows {
            row.values.retain(|(name, _)| columns.serves(ty, name));
            row.values.iter_mut().for_each(|(name, value)| *value = ty.redact(name, value).into_owned());
        }
    }

    /// Caches a read, shares it, and reports what it found that no event had.
    pub(crate) fn keep(&self, resolved: &Resolved, read: &Arc<Read>) {
        let key = &resolved.want.target.key;
        self.note_replaced_by_read(resolved, read);
        if let Some(into) = &read.merged_into
            && resolved.mark.merged.as_ref().is_none_or(|known| !known.by_hand && known.into != *into)
        {
            self.outbox.send(resolved, Note::Merge(into.clone()));
        }
        let cached = resolved.cache.keep_read(key, read);
        let evidence =
            Evidence { mark: cached.as_ref().map_or(&resolved.mark, |facts| &facts.mark), ..resolved.evidence() };
        let note = match evidence.discovery(read).filter(|_| resolved.want.target.relation.is_none()) {
            Some(difference) => Note::Discovery { read: read.clone(), difference, audited: false },
            // Anyone can ask for any number of ids that never existed.
            None if !read.exists && resolved.read.is_none() && resolved.mark.exists.is_none() => return,
            None => Note::Read(read.clone()),
        };
        self.outbox.send(resolved, note);
    }
}

impl Resolved {
    /// Whether a newer read has been cached since this was gathered.
    fn is_behind_the_cache(&self) -> bool {
        let cached = self.cache.last_read(&self.want.target.key);
        cached.is_some_and(|cached| self.read.as_ref().is_none_or(|judged| cached.supersedes(judged)))
    }

    /// Takes in the outcome of a read. It must be gathered again afterwards.
    pub(crate) fn take(&mut self, landed: Landed) {
        match landed {
            Landed::Read(read) => self.read = Some(read),
            Landed::Alias(id) => (self.want.target.key.id, self.read) = (id, None),
            Landed::Failed(error) => self.refresh_error = Some(error),
            Landed::Retry => {}
        }
    }

    pub(crate) fn stamp(&self) -> Stamp {
        Stamp { key: self.want.target.key.clone(), state: self.state.clone(), mark: self.mark.clone(), started: now() }
    }
}

impl Flight {
    async fn fly(self) {
        let (fields, began) = (&self.fields, std::time::Instant::now());
        let wanted: Vec<_> = self.seats.iter().map(|(resolved, _)| resolved).collect();
        let (target, count) = (&wanted[0].want.target, wanted.len());
        let Some(reader) = fields.reader(&target.ty.source.name) else { return };
        let result = fields.read_once(reader, &wanted).await;
        let outcome = if result.is_ok() { "ok" } else { "error" };
        REFRESHES.with_label_values(&[&*target.ty.source.name, outcome]).observe(began.elapsed().as_secs_f64());

        let landings = result.unwrap_or_else(|error| vec![Landed::Failed(error); count]);
        for (resolved, landed) in wanted.iter().zip(&landings) {
            if let Landed::Read(read) = landed {
                fields.keep(resolved, read);
            }
        }
        // The flights end before anyone hears of them, so that a request that needs another read cannot rejoin one.
        let senders: Vec<_> = self.seats.iter().map(|(_, sender)| sender.clone()).collect();
        drop(self);
        senders.into_iter().zip(landings).for_each(|(sender, landed)| drop(sender.send(Some(landed))));
    }
}

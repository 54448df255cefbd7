//! F14: evidence for several wants that shows one committed state of one source.
//!
//! What is known already will do if it holds together at a frontier. Otherwise all of it is read in one transaction.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use driftline_core::{ColumnType, EntityId, EntityType, Name, Span, Stamp, Timestamp, ValuesFrom};
use driftline_readers::{MAX_IDS, ReadError, Reader, Wanted};
use driftline_store::{StoreError, now};

use crate::flights::Landed;
use crate::{Fields, MAX_CHILDREN, OnStale, Resolved, Want};

/// A read may show that an id is spelled otherwise, or merged, and all is then read again.
const MOST_ROUNDS: usize = 4;
const RETRY: Duration = Duration::from_millis(20);

pub struct Together {
    /// One for each want, in order.
    pub all: Vec<Resolved>,
    pub consistent: bool,
}

/// One query of the transaction, and the places of the wants that it is for.
enum Query {
    Entities(Vec<usize>, Vec<EntityId>),
    Children(usize, Vec<(Name, String)>),
}

impl Resolved {
    /// One for each part of the answer. `None` if the feed does not extend all of it.
    pub fn spans(&self) -> Option<Vec<Span>> {
        self.standing().ok()?;
        let evidence = self.evidence();
        if let Some(relation) = &self.want.target.relation {
            return Some(vec![evidence.relation_span(relation)?]);
        }
        if self.is_erased() {
            return Some(Vec::new());
        }
        let shown = self.fields.iter().filter(|field| field.judged.verdict.is_fresh());
        let columns = shown.map(|field| Some(self.locate(&field.name).0));
        [None].into_iter().chain(columns).map(|column| evidence.span(column)).collect()
    }

    /// The same marks, to judge a read by, whether or not the type's values come from reads.
    fn for_reading(&self, flipped: &mut BTreeMap<Name, Arc<EntityType>>) -> Self {
        let mut resolved = self.clone();
        let ty = &self.want.target.ty;
        if ty.values == ValuesFrom::Feed {
            let flip = || Arc::new(EntityType { values: ValuesFrom::Reader, ..(**ty).clone() });
            resolved.want.target.ty = flipped.entry(ty.name.clone()).or_insert_with(flip).clone();
            // The columns that may be an excluded one under a new name are those that events have shown.
            Arc::make_mut(&mut resolved.state).read_columns = self.state.columns.clone();
            resolved.read = None;
        }
        resolved
    }
}

fn hold_together(all: &[Resolved]) -> bool {
    let Some(first) = all.first() else { return true };
    let source = &first.want.target.ty.source;
    let has_same_read = |other: &Resolved| match (&first.read, &other.read) {
        (Some(own), Some(read)) => Arc::ptr_eq(own, read) && other.standing().is_ok(),
        _ => false,
    };
    if first.want.target.ty.values == ValuesFrom::Reader && all.iter().all(has_same_read) {
        return true;
    }
    let spans =
        all.iter().map(|resolved| resolved.spans().filter(|_| resolved.want.target.ty.source.name == source.name));
    let spans: Option<Vec<_>> = spans.collect();
    spans.is_some_and(|spans| Span::hold_together(&spans.concat(), source.timing.max_clock_skew))
}

impl Fields {
    pub async fn resolve_together(self: &Arc<Self>, wants: Vec<Want>) -> Result<Together, StoreError> {
        let known = self.gather(wants.clone()).await?;
        let reader = self.shared_reader(&known).cloned();
        let is_plain = |resolved: &Resolved| resolved.survivor().is_none();
        let mut all = if reader.is_some() && known.iter().all(is_plain) {
            known.iter().filter(|resolved| resolved.standing().is_ok()).for_each(|resolved| self.sample(resolved));
            known
        } else {
            self.resolve(wants.clone()).await?
        };
        let consistent = hold_together(&all);
        let Some(reader) = reader.filter(|_| !consistent) else { return Ok(Together { all, consistent }) };

        for _ in 0..MOST_ROUNDS {
            match self.read_with_proof(&reader, &all).await {
                Ok((read, true)) => return Ok(Together { all: read, consistent: true }),
                Ok((read, false)) => all = self.redirect(&all, &read).await?,
                Err(error) if error.is_source_failure() => {
                    let unread = all.iter_mut().filter(|resolved| resolved.standing().is_err());
                    unread.for_each(|resolved| resolved.refresh_error = Some(error.clone()));
                    return Ok(Together { all, consistent: false });
                }
                Err(_) => break,
            }
        }
        let all = self.resolve(wants).await?;
        Ok(Together { consistent: hold_together(&all), all })
    }

    /// The reader that can read all of these at once, if their policies allow that.
    fn shared_reader(&self, all: &[Resolved]) -> Option<&Arc<Reader>> {
        let source = &all.first()?.want.target.ty.source.name;
        let may_read = |resolved: &Resolved| {
            let Want { target, policy, .. } = &resolved.want;
            let is_allowed = matches!(policy.on_stale, OnStale::Refresh | OnStale::Refuse);
            is_allowed && target.ty.source.name == *source && self.is_readable(resolved)
        };
        self.reader(source).filter(|reader| reader.has_transactions() && all.iter().all(may_read))
    }

    /// With feed values, the reader may not see all rows, or may spell ids otherwise than raw events do.
    pub(crate) fn is_readable(&self, resolved: &Resolved) -> bool {
        let ty = &resolved.want.target.ty;
        let Some(reader) = self.reader(&ty.source.name) else { return false };
        let has_odd_key =
            |shape: Arc<driftline_readers::TableShape>| !shape.key_types.iter().flatten().all(ColumnType::is_plain);
        let has_other_ids = resolved.state.raw_keys && reader.described(ty).is_some_and(has_odd_key);
        ty.values == ValuesFrom::Reader || !has_other_ids && !resolved.state.caveats.defects.hides_rows
    }

    /// Gathers again under the ids that the reads have led to.
    async fn redirect(&self, asked: &[Resolved], read: &[Resolved]) -> Result<Vec<Resolved>, StoreError> {
        let want = |(asked, read): (&Resolved, &Resolved)| {
            let mut want = asked.want.clone();
            want.target.key = read.survivor().map_or_else(|| read.want.target.key.clone(), |survivor| survivor.key);
            want
        };
        let mut all = self.gather(asked.iter().zip(read).map(want).collect()).await?;
        for (next, read) in all.iter_mut().zip(read) {
            next.merged_from = read.merged_from.clone().or(read.survivor().map(|_| read.want.target.key.clone()));
        }
        Ok(all)
    }

    /// Reads until it has proof of the changes that were known at the start (F6). It is not held to later ones, which
    /// never end on a busy row. Also says whether every id stayed as it was.
    async fn read_with_proof(&self, reader: &Reader, known: &[Resolved]) -> Result<(Vec<Resolved>, bool), ReadError> {
        let deadline = known[0].want.policy.started + reader.timeout();
        loop {
            let all = self.read_at_once(reader, known).await?;
            let is_final = |(read, known): (&Resolved, &Resolved)| {
                read.want.target.key == known.want.target.key && read.survivor().is_none()
            };
            if !all.iter().zip(known).all(is_final) {
                return Ok((all, false));
            }
            let unproven = all.iter().filter(|resolved| resolved.standing().is_err());
            let provable_at = |resolved: &Resolved| resolved.read.as_ref()?.provable_at;
            let again: Option<Timestamp> = unproven.map(|it| provable_at(it).unwrap_or(now() + RETRY)).max();
            match again.filter(|&at| at < deadline) {
                Some(at) => tokio::time::sleep(at.since(now()).max(RETRY / 4)).await,
                None => return Ok((all, true)),
            }
        }
    }

    async fn read_at_once(&self, reader: &Reader, known: &[Resolved]) -> Result<Vec<Resolved>, ReadError> {
        let mut flipped = BTreeMap::new();
        let mut all: Vec<_> = known.iter().map(|resolved| resolved.for_reading(&mut flipped)).collect();
        let queries = queries(&all);
        let stamps: Vec<Stamp> = all.iter().map(Resolved::stamp).collect();
        let asked = queries.iter().map(|query| match query {
            Query::Entities(places, ids) => (&*all[places[0]].want.target.ty, Wanted::Ids(ids)),
            Query::Children(n, parent) => (&*all[*n].want.target.ty, Wanted::Where(parent, MAX_CHILDREN + 1)),
        });
        let readings = reader.read_together(&asked.collect::<Vec<_>>()).await?;

        let mut landings = Vec::new();
        for (query, reading) in queries.into_iter().zip(readings) {
            match query {
                Query::Children(n, _) => {
                    let read = self.land_children(reader, &all[n], &stamps[n], reading).await?;
                    landings.push((n, Landed::Read(read)));
                }
                Query::Entities(places, _) => {
                    let first = &known[places[0]];
                    let shape = reader.describe(&first.want.target.ty).await?;
                    // Only now is it known how the reader spells the ids of feed values.
                    if !self.is_readable(first) {
                        return Err(ReadError::Mapping("the feed and the reader spell ids differently".into()));
                    }
                    let stamps: Vec<_> = places.iter().map(|&n| stamps[n].clone()).collect();
                    let landed = self.land_entities(&all[places[0]], &stamps, &shape, reading);
                    landings.extend(places.into_iter().zip(landed));
                }
            }
        }
        for (n, landed) in landings {
            if let (Landed::Read(read), ValuesFrom::Reader) = (&landed, known[n].want.target.ty.values) {
                self.keep(&known[n], read);
            }
            all[n].take(landed);
        }
        Ok(all.into_iter().map(Resolved::judged).collect())
    }
}

fn queries(all: &[Resolved]) -> Vec<Query> {
    let mut queries = Vec::new();
    let mut by_type = BTreeMap::<&Name, Vec<usize>>::new();
    for (n, resolved) in all.iter().enumerate() {
        match &resolved.want.target.relation {
            Some(relation) => queries.push(Query::Children(n, resolved.parent(relation))),
            None => by_type.entry(&resolved.want.target.ty.name).or_default().push(n),
        }
    }
    for places in by_type.values().flat_map(|places| places.chunks(MAX_IDS)) {
        let ids = places.iter().map(|&n| all[n].want.target.key.id.clone()).collect();
        queries.push(Query::Entities(places.to_vec(), ids));
    }
    queries
}

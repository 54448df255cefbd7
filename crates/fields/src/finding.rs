//! Finding entities by the value of other columns than their key.
//!
//! With a reader, the source is asked every time. A cached "no match" could be marked only by comparing spellings of
//! the value, which the source's collation may not agree with. With feed values there is no collation, and the matches
//! are a relation whose parent is the value.

use std::sync::Arc;

use driftline_core::{EntityId, EntityType, Name, Reason, Relation, Timestamp, Value, ValuesFrom, Verdict};
use driftline_readers::ReadError;
use driftline_store::now;

use crate::{Fields, FieldsError, OnStale, Policy, Selection, Target, Want};

pub struct Found {
    /// On which entities match, also if none does.
    pub verdict: Verdict,
    pub targets: Vec<Target>,
    /// More match than the limit allows.
    pub more: bool,
    pub refresh_error: Option<ReadError>,
}

impl Fields {
    pub async fn find(
        self: &Arc<Self>,
        ty: &Arc<EntityType>,
        equal: &[(Name, Value)],
        limit: usize,
        policy: Policy,
    ) -> Result<Found, FieldsError> {
        let given = |column: &Name| equal.iter().find(|(name, _)| name == column).map(|(_, value)| value);
        let fits =
            |columns: &&Vec<Name>| columns.len() == equal.len() && columns.iter().all(|name| given(name).is_some());
        let Some(columns) = ty.find_by.iter().find(fits) else {
            return Err(FieldsError::NotFindable { kind: ty.name.to_string(), ways: format!("{:?}", ty.find_by) });
        };
        let types: Vec<_> = columns.iter().map(|column| ty.column_type(column).cloned()).collect();
        let finder = Relation::finder(ty, columns);
        let values = columns.iter().filter_map(given);
        // A reader leaves the lowering to its source.
        let value =
            if ty.values == ValuesFrom::Feed { finder.parent_of(values) } else { EntityId::from_values(values) };
        let value = value.and_then(|id| EntityId::parse(id.as_str(), &types));
        let value = value.map_err(FieldsError::BadSearch)?;

        let (verdict, mut ids, refresh_error) = if ty.values == ValuesFrom::Feed {
            let target = Target::relation(ty, &finder, value);
            let resolved = self.resolve(vec![Want { target, fields: Selection::All, policy }]).await?.remove(0);
            let (verdict, members) = resolved.members();
            (verdict, members.map(|members| members.ids.clone()).unwrap_or_default(), resolved.refresh_error)
        } else {
            match self.search(ty, columns, &value, limit + 1, policy).await? {
                Ok((read_at, ids)) => (Verdict::of_read(read_at, policy.oldest(ty, None)), ids, None),
                Err(error) => (Verdict::Unverified(Reason::NoEvidence, None), Vec::new(), error),
            }
        };
        let more = ids.len() > limit;
        ids.truncate(limit);
        let targets = ids.into_iter().map(|id| Target::entity(ty, id));
        Ok(Found { verdict, targets: targets.collect(), more, refresh_error })
    }

    /// The time and the matches, or else the source's error, if it was asked at all.
    async fn search(
        self: &Arc<Self>,
        ty: &Arc<EntityType>,
        columns: &[Name],
        value: &EntityId,
        limit: usize,
        policy: Policy,
    ) -> Result<Result<(Timestamp, Vec<EntityId>), Option<ReadError>>, FieldsError> {
        let reader =
            self.reader(&ty.source.name).filter(|_| matches!(policy.on_stale, OnStale::Refresh | OnStale::Refuse));
        let Some(reader) = reader else { return Ok(Err(None)) };
        let (equal, started): (Vec<_>, _) = (columns.iter().cloned().zip(value.parts(columns.len())).collect(), now());
        let reading = match reader.find(ty, &equal, limit).await {
            Ok(reading) => reading,
            Err(error) => return Ok(Err(Some(error))),
        };

        // A cached row may predate the change that makes it match, with that event still on its way.
        let want = |id: &EntityId, policy| {
            let target = Target::entity(ty, id.clone());
            Want { target, fields: Selection::All, policy }
        };
        let cached = self.gather(reading.rows.iter().map(|row| want(&row.id, policy)).collect()).await?;
        let outdated = reading.rows.iter().zip(&cached).filter(|(row, cached)| {
            let searched = || row.values.iter().filter(|(name, _)| columns.contains(name));
            cached.read.as_ref().is_some_and(|read| searched().any(|(name, value)| read.value(name) != Some(value)))
        });
        let from_now = Policy { max_age: Some(std::time::Duration::ZERO), ..policy };
        self.resolve(outdated.map(|(row, _)| want(&row.id, from_now)).collect()).await?;
        // A match would give an erased entity's value away.
        let found = reading.rows.into_iter().zip(&cached).filter(|(_, cached)| !cached.is_erased());
        Ok(Ok((reading.visibility.read_time(started, ty.timing()), found.map(|(row, _)| row.id).collect())))
    }
}

//! M2: pinning a new memory's dependencies to what its writer saw.

use std::time::Duration;

use driftline_core::{Timestamp, Value, ValuesFrom, Verdict, Watermark};
use driftline_fields::{Narrowing, OnStale, Policy, Reach, Resolved, Selection, Want};

use crate::body::{Covers, Dependency};
use crate::{Caller, Claim, Memories, MemoryError, NewDependency};

/// How many memories deep a chain of dependencies may go.
pub(crate) const MAX_DEPTH: u8 = 8;

impl Memories {
    /// Returns the dependencies in order. The claim, if any, is checked against the source.
    pub(crate) async fn pin(
        &self,
        caller: &Caller,
        wanted: &[NewDependency],
        claim: Option<(&str, &Claim)>,
        started: Timestamp,
    ) -> Result<Vec<Dependency>, MemoryError> {
        let mut wants = Vec::new();
        for dependency in wanted {
            let Some(entity) = &dependency.entity else { continue };
            let (mut target, reach) = self.admit_entity(caller, entity, Reach::Public).await?;
            if let Some(name) = &dependency.relation {
                target = self.fields.relation(&target, name)?;
                caller.require_list(&target, reach)?;
            }
            // The source may have changed since the writer looked, with the event still on its way.
            let max_age = (target.ty.values == ValuesFrom::Reader).then_some(Duration::ZERO);
            let fields = Selection::Named(dependency.field.iter().cloned().collect());
            wants.push(Want { target, fields, policy: Policy { max_age, on_stale: OnStale::Refresh, started } });
        }
        let resolved = self.fields.resolve(wants).await?;
        let mut evidence = resolved.iter();

        let mut pinned = Vec::with_capacity(wanted.len());
        for dependency in wanted {
            if let Some(id) = &dependency.memory {
                pinned.push(Dependency { memory: Some(id.to_ascii_lowercase()), ..Dependency::default() });
            } else if let Some(resolved) = evidence.next() {
                self.require_shown(caller, resolved).await?;
                resolved.check_fields()?;
                let dependency = pin(dependency, resolved)?;
                if let Some((_, claim)) = claim.filter(|(about, claim)| dependency.is_on(about, &claim.field)) {
                    check_claim(claim, resolved)?;
                }
                pinned.push(dependency);
            }
        }
        Ok(pinned)
    }
}

impl Dependency {
    /// Whether the relation route would give this version now, asked with or without this `where`.
    pub(crate) fn is_version_of(&self, version: &Value, resolved: &Resolved) -> bool {
        let of_matching = || resolved.narrowed(Narrowing { fields: None, ..self.narrowing() }).1;
        resolved.relation_version().1.as_ref() == Some(version)
            || of_matching().is_some_and(|members| members.version == *version)
    }

    pub(crate) fn is_on(&self, entity: &str, field: &str) -> bool {
        self.entity.as_deref() == Some(entity) && self.field.as_deref() == Some(field) && self.unless.is_none()
    }
}

fn pin(given: &NewDependency, resolved: &Resolved) -> Result<Dependency, MemoryError> {
    let (target, evidence) = (&resolved.want.target, resolved.evidence());
    let entity =
        format!("{}:{}", target.relation.as_ref().map_or(&target.key.kind, |relation| &relation.parent), target.key.id);
    let (verdict, current, watermark): (Verdict, Option<Value>, Watermark) = match &given.field {
        Some(field) => {
            let judged = resolved.field(field);
            (judged.verdict, judged.value, resolved.watermark(field))
        }
        None => {
            let (verdict, version) = resolved.relation_version();
            (verdict, version, evidence.relation_watermark())
        }
    };
    let moved = given.watermark.is_some_and(|seen| seen != watermark.0);
    let observed = match (&given.observed, current) {
        (Some(observed), _) => Some(observed.clone()),
        (None, _) if moved || given.unless.is_some() => None,
        (None, Some(current)) => Some(current),
        (None, None) if given.field.is_some() && is_gone(resolved) => return Err(MemoryError::Gone { entity }),
        (None, None) => {
            let name = given.field.as_deref().or(given.relation.as_deref()).unwrap_or_default();
            let cause = resolved.refresh_error.as_ref().map_or("it has none".into(), ToString::to_string);
            return Err(MemoryError::NothingToPin { target: format!("{name} of {entity}"), cause });
        }
    };
    let assumed = given.observed.is_none() && given.watermark.is_none() && given.unless.is_none();
    let mut pinned = Dependency {
        entity: Some(entity),
        field: given.field.clone(),
        relation: given.relation.clone(),
        memory: None,
        observed,
        watermark: Some(given.watermark.unwrap_or(watermark.0)),
        as_of: given.as_of.or(verdict.dated().filter(|_| assumed).map(|dated| dated.as_of)),
        assumed,
        any_change: given.any_change,
        unless: given.unless.clone(),
        equal: given.equal.clone(),
        fields: given.fields.clone(),
        outside: false,
        covers: None,
    };
    if given.relation.is_some() {
        resolved.check_narrowing(pinned.narrowing())?;
        pinned.covers = covers(&pinned, resolved);
    }
    Ok(pinned)
}

/// What a relation dependency covers, if the relation is still as its writer saw it.
fn covers(dependency: &Dependency, resolved: &Resolved) -> Option<Covers> {
    dependency.observed.as_ref().filter(|observed| dependency.is_version_of(observed, resolved))?;
    let fields = dependency.fields.clone().unwrap_or_else(|| resolved.member_columns());
    let members = resolved.narrowed(Narrowing { fields: Some(&fields), ..dependency.narrowing() }).1?;
    Some(Covers { fields, version: members.version.clone() })
}

pub(crate) fn is_gone(resolved: &Resolved) -> bool {
    let existence = resolved.existence();
    existence.value == Some(false) && existence.verdict.is_fresh()
}

/// Refuses a claim only on fresh evidence. One that cannot be checked now is judged whenever it is read.
fn check_claim(claim: &Claim, resolved: &Resolved) -> Result<(), MemoryError> {
    let (entity, judged) = (resolved.want.target.key.to_string(), resolved.field(&claim.field));
    if is_gone(resolved) {
        return Err(MemoryError::Gone { entity });
    }
    if judged.verdict.is_fresh() && judged.agrees_with(&claim.value) == Some(false) {
        let (field, current) = (claim.field.to_string(), judged.value);
        return Err(MemoryError::Contradicted { entity, field, current });
    }
    Ok(())
}

//! The check before speaking or acting: does the source still say this?

use std::collections::BTreeMap;

use driftline_core::{Comparison, Condition, Name, Reason, Timestamp, Value, Verdict, present};
use driftline_fields::{Narrowing, Policy, Reach, Resolved, Selection, Together, Want};
use driftline_memory::{Caller, MemoryError};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Knowledge, KnowledgeError};

/// `field` and `value`, or `relation` and `count`.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub entity: String,
    #[schema(value_type = Option<String>)]
    pub field: Option<Name>,
    #[serde(default, deserialize_with = "present")]
    pub value: Option<Value>,
    pub relation: Option<String>,
    /// Count only the children that have these values.
    #[serde(rename = "where")]
    #[schema(value_type = Option<Object>)]
    pub equal: Option<BTreeMap<Name, Value>>,
    pub count: Option<usize>,
    /// How the field stands to `value`, or the number of children to `count`. The default is `==`.
    pub op: Option<Comparison>,
}

enum Claim<'a> {
    Field(&'a Name, &'a Value),
    Children(&'a str, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Holds {
    Holds,
    Contradicted,
    Unknown,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Checked {
    pub entity: String,
    /// The entity that was asked about, if it has been merged into this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merged_from: Option<String>,
    /// The field, or the relation.
    pub field: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relation: Option<String>,
    pub verdict: Holds,
    /// The source's value, or the number of children. Absent unless it is fresh.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_of: Option<Timestamp>,
    /// Why it is unknown, or `deleted` if the entity does not exist.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh_error: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = VerifyResults)]
pub struct Verified {
    /// One for each claim, in order.
    pub results: Vec<Checked>,
    /// All were checked against one committed state of one source.
    #[schema(required = false)]
    pub consistent: bool,
}

impl Check {
    fn claim(&self, n: usize) -> Result<Claim<'_>, KnowledgeError> {
        match (&self.field, &self.value, &self.relation, self.count) {
            (Some(field), Some(value), None, None) if self.equal.is_none() => Ok(Claim::Field(field, value)),
            (None, None, Some(relation), Some(count)) => Ok(Claim::Children(relation, count)),
            _ => Err(KnowledgeError::Invalid(format!(
                "claims[{n}] must have field and value, or relation and count; where goes with a relation"
            ))),
        }
    }

    fn op(&self) -> Comparison {
        self.op.unwrap_or(Comparison::Equal)
    }
}

impl Knowledge {
    pub async fn verify(&self, caller: &Caller, checks: &[Check], policy: Policy) -> Result<Verified, KnowledgeError> {
        let claims: Vec<_> = checks.iter().enumerate().map(|(n, check)| check.claim(n)).collect::<Result<_, _>>()?;
        let targets = checks.iter().map(|check| self.fields.entity(&caller.tenant, &check.entity));
        let targets: Vec<_> = targets.collect::<Result<_, _>>()?;
        if self.memories.reach(caller, &targets.iter().collect::<Vec<_>>()).await?.contains(&Reach::Outside) {
            return Err(MemoryError::Outside.into());
        }
        // A claim about children has two: no children is not what is meant if there is no parent.
        let mut wants = Vec::new();
        for (claim, target) in claims.iter().zip(targets) {
            match *claim {
                Claim::Field(field, _) => {
                    wants.push(Want { target, fields: Selection::Named([field.clone()].into()), policy })
                }
                Claim::Children(relation, _) => {
                    let (_, list) = self.admit_list(caller, target.clone(), relation, policy).await?;
                    wants.extend([Want::existence(target, policy), list]);
                }
            }
        }
        let Together { all, consistent } = self.fields.resolve_together(wants).await?;

        let mut evidence = all.iter();
        let mut next = || evidence.next().expect("each want has its evidence");
        let mut results = Vec::with_capacity(checks.len());
        for (check, claim) in checks.iter().zip(claims) {
            let entity = next();
            self.memories.require_shown(caller, entity).await?;
            results.push(match claim {
                Claim::Field(field, value) => compare_field(check, field, value, entity)?,
                Claim::Children(relation, count) => count_children(check, relation, count, entity, next())?,
            });
        }
        Ok(Verified { results, consistent })
    }
}

fn compare_field(check: &Check, field: &str, value: &Value, entity: &Resolved) -> Result<Checked, KnowledgeError> {
    entity.check_fields()?;
    let judged = entity.field(field);
    let is_met = judged.value.as_ref().and(Condition { op: check.op(), value: value.clone() }.is_met(&judged));
    // "10.5" is not 10.5, but a guard that rests on their being unequal would be a mistake.
    let kind = |value: &Value| std::mem::discriminant(&value.to_json());
    let is_unlike = |own: &Value| !own.is_null() && !value.is_null() && kind(own) != kind(value);
    let is_mistake = check.op() == Comparison::Unequal && judged.value.as_ref().is_some_and(is_unlike);
    Ok(conclude(entity, field, judged.verdict, judged.value, is_met.filter(|_| !is_mistake)))
}

fn count_children(
    check: &Check,
    relation: &str,
    count: usize,
    parent: &Resolved,
    list: &Resolved,
) -> Result<Checked, KnowledgeError> {
    let narrowing = Narrowing { equal: check.equal.as_ref(), fields: Some(&[]) };
    list.check_narrowing(narrowing)?;
    let (verdict, members) = list.narrowed(narrowing);
    let found = members.map(|members| members.ids.len());
    let is_met = found.map(|found| check.op().accepts(found.cmp(&count)));
    let checked = conclude(parent, relation, verdict, found.map(|found| Value::from(found as i64)), is_met);
    let refresh_error = list.refresh_error.as_ref().map(ToString::to_string);
    Ok(Checked { relation: Some(relation.into()), refresh_error, ..checked })
}

/// `is_met` is `None` if `value` cannot be compared with the claim.
fn conclude(entity: &Resolved, name: &str, verdict: Verdict, value: Option<Value>, is_met: Option<bool>) -> Checked {
    let existence = entity.existence();
    let is_gone = existence.value == Some(false) && existence.verdict.is_fresh();
    let current = value.filter(|_| verdict.is_fresh() && !is_gone);
    let (holds, reason, evidence) = match current.as_ref().map(|_| is_met) {
        _ if is_gone => (Holds::Contradicted, Some(Reason::Deleted), existence.verdict),
        Some(Some(true)) => (Holds::Holds, None, verdict),
        Some(Some(false)) => (Holds::Contradicted, None, verdict),
        Some(None) => (Holds::Unknown, Some(Reason::Undecodable), verdict),
        None => (Holds::Unknown, verdict.reason().or(Some(Reason::NoEvidence)), verdict),
    };
    Checked {
        entity: entity.want.target.key.to_string(),
        merged_from: entity.merged_from.as_ref().map(ToString::to_string),
        field: name.into(),
        relation: None,
        verdict: holds,
        current,
        as_of: evidence.dated().map(|dated| dated.as_of),
        reason,
        refresh_error: entity.refresh_error.as_ref().map(ToString::to_string),
    }
}

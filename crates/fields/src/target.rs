//! What a caller asks about, and on what terms.

use std::sync::Arc;
use std::time::Duration;

use driftline_core::{EntityId, EntityKey, EntityType, Name, Relation, Timestamp, ValuesFrom, did_you_mean};
use serde::Deserialize;

use crate::{Fields, FieldsError};

/// An entity, or one relation of an entity.
#[derive(Clone, Debug)]
pub struct Target {
    /// For a relation, the type of the children.
    pub ty: Arc<EntityType>,
    pub relation: Option<Arc<Relation>>,
    pub key: EntityKey,
}

impl Target {
    pub fn entity(ty: &Arc<EntityType>, id: EntityId) -> Self {
        Self { key: ty.entity(id), ty: ty.clone(), relation: None }
    }

    pub fn relation(child: &Arc<EntityType>, relation: &Relation, parent: EntityId) -> Self {
        Self { key: child.relation(relation, parent), ty: child.clone(), relation: Some(Arc::new(relation.clone())) }
    }
}

/// What to do when the evidence falls short.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnStale {
    /// Read the source inline; if that fails, flag.
    #[default]
    Refresh,
    /// Never touch the source.
    Flag,
    /// Flag now, and refresh afterwards.
    Background,
    /// Refresh, and give no values unless all are fresh.
    Refuse,
}

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// Replaces every trust budget.
    pub max_age: Option<Duration>,
    pub on_stale: OnStale,
    /// When the request began. Budgets count from here (F10).
    pub started: Timestamp,
}

impl Policy {
    /// The usual budgets, and no read of the source.
    pub fn as_known(started: Timestamp) -> Self {
        Self { max_age: None, on_stale: OnStale::Flag, started }
    }

    /// The usual budgets, and a read where they call for one.
    pub fn refreshing(started: Timestamp) -> Self {
        Self { max_age: None, on_stale: OnStale::Refresh, started }
    }

    /// The oldest evidence that will do for a field or, with `None`, for existence.
    pub fn oldest(&self, ty: &EntityType, field: Option<&str>) -> Timestamp {
        self.started - self.max_age.unwrap_or_else(|| ty.budget(field))
    }
}

#[derive(Clone, Debug)]
pub enum Selection {
    All,
    Named(Arc<[Name]>),
}

#[derive(Clone, Debug)]
pub struct Want {
    pub target: Target,
    /// A relation has no fields to select.
    pub fields: Selection,
    pub policy: Policy,
}

impl Want {
    /// Only whether the entity exists, or which children the relation has.
    pub fn existence(target: Target, policy: Policy) -> Self {
        Self { target, fields: Selection::Named(Arc::default()), policy }
    }
}

impl Fields {
    /// The entity that `type:id` names.
    pub fn entity(&self, tenant: &str, entity: &str) -> Result<Target, FieldsError> {
        let (kind, id) = entity.split_once(':').ok_or_else(|| FieldsError::NotAnEntity(entity.into()))?;
        self.target(tenant, kind, id)
    }

    pub fn target(&self, tenant: &str, kind: &str, id: &str) -> Result<Target, FieldsError> {
        let ty = self.entity_type(tenant, kind)?;
        let id = EntityId::parse(id, &self.key_types(ty))
            .map_err(|cause| FieldsError::BadId { kind: kind.into(), cause })?;
        Ok(Target::entity(ty, id))
    }

    /// Like [`Fields::entity`], for a write: the source is asked for whatever is not known about how it spells the id.
    pub async fn exact_entity(self: &Arc<Self>, tenant: &str, entity: &str) -> Result<Target, FieldsError> {
        let target = self.entity(tenant, entity)?;
        let reader = self.reader(&target.ty.source.name).filter(|_| target.ty.values == ValuesFrom::Reader);
        let Some(reader) = reader else { return Ok(target) };
        let shape = match reader.described(&target.ty) {
            Some(shape) => Some(shape),
            None => reader.describe(&target.ty).await.ok(),
        };
        let target = self.entity(tenant, entity)?;
        if shape.is_none_or(|shape| shape.exact_keys) {
            return Ok(target);
        }
        let want = Want::existence(target, Policy::refreshing(driftline_store::now()));
        let resolved = self.resolve_as_named(vec![want]).await?.remove(0);
        match resolved.refresh_error.filter(|_| resolved.read.is_none()) {
            Some(cause) => Err(FieldsError::Unspelled { entity: entity.into(), cause }),
            None => Ok(resolved.want.target),
        }
    }

    pub fn entity_type(&self, tenant: &str, kind: &str) -> Result<&Arc<EntityType>, FieldsError> {
        let renamed = || {
            let mut types = self.catalog.types.iter().filter(|ty| *ty.source.tenant == *tenant);
            types.find(|ty| ty.renamed_from.iter().any(|old| **old == *kind))
        };
        self.catalog.entity_type(tenant, kind).or_else(renamed).ok_or_else(|| {
            let names: Vec<_> = self.catalog.types_of_tenant(tenant).map(|ty| &*ty.name).collect();
            let known = if names.is_empty() { "none yet".into() } else { names.join(", ") };
            FieldsError::UnknownType { name: kind.into(), hint: did_you_mean(kind, names), known }
        })
    }

    pub fn relation(&self, parent: &Target, name: &str) -> Result<Target, FieldsError> {
        let relations = || self.catalog.relations_of(&parent.ty);
        let (child, relation) = relations().find(|(_, relation)| &*relation.name == name).ok_or_else(|| {
            let hint = did_you_mean(name, relations().map(|(_, relation)| &*relation.name));
            FieldsError::UnknownRelation { kind: parent.ty.name.to_string(), name: name.into(), hint }
        })?;
        Ok(Target::relation(child, relation, parent.key.id.clone()))
    }
}

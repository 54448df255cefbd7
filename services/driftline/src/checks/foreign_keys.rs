//! Foreign keys whose actions change rows with no event, as in MariaDB and in MySQL before 9.6.

use driftline_core::{Cascade, EntityType, Name};
use driftline_readers::inspect::{Database, ForeignKey};

use super::SetUp;
use super::report::{Report, SILENT_LOSS};

pub fn check(set_up: &SetUp, database: &Database, report: &mut Report) {
    let mut cascades = Vec::new();
    for child in set_up.types.iter().filter(|_| database.hides_cascades()) {
        let Some(table) = database.find(&child.table) else { continue };
        for key in table.foreign_keys.iter().filter(|key| key.on_delete || key.on_update) {
            let parent_table =
                database.tables.iter().find(|it| it.schema == key.parent_schema && it.name == key.parent);
            let mut parents = parent_table.map(|table| set_up.types_in(table)).unwrap_or_default();
            // What stands in for a view's input has no key, and no deletes of its own.
            parents.retain(|parent| !parent.key.is_empty());
            let message = format!(
                "the server does not log what {}.{} does to {}",
                key.parent_schema,
                key.parent,
                table.qualified()
            );
            let fix = format!("capture {} and give it an entity type, so that its events can stand in", key.parent);
            let mut own: Vec<_> = parents.iter().map(|parent| cascade(parent, child, key)).collect();
            if own.iter().any(|cascade| cascade.relation.is_some()) {
                own.retain(|cascade| cascade.relation.is_some());
            }
            match own.first() {
                None if key.on_delete => report.loss("capture", message, fix, &[child]),
                None => report.warn("capture", message, fix, SILENT_LOSS),
                Some(Cascade { relation: None, on_delete: true, parent, .. }) => {
                    let fix = format!(
                        "if it refers to the key, give entities.{} a belongs_to for {parent} by its columns",
                        child.name
                    );
                    report.warn(
                        "capture",
                        message,
                        fix,
                        "F12: each delete of a parent puts all of the children in doubt",
                    );
                }
                Some(_) => {}
            }
            cascades.extend(own);
        }
    }
    report.cascades = Some(cascades);
}

fn cascade(parent: &EntityType, child: &EntityType, key: &ForeignKey) -> Cascade {
    let has_pair = |(own, other): (&Name, &Name)| key.columns.iter().any(|(a, b)| **a == **own && **b == **other);
    let relation = child.belongs_to.iter().find(|relation| {
        let has_same_columns =
            relation.by.len() == key.columns.len() && relation.by.iter().zip(&parent.key).all(has_pair);
        relation.parent == parent.name && has_same_columns
    });
    Cascade {
        parent: parent.name.clone(),
        child: child.name.clone(),
        relation: relation.map(|relation| relation.kind.clone()),
        columns: key.columns.iter().map(|(_, column)| Name::from(&**column)).collect(),
        on_delete: key.on_delete,
        on_update: key.on_update,
    }
}

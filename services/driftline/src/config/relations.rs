//! `belongs_to`: the checks that span two entity types.

use std::collections::BTreeMap;

use driftline_core::{EntityType, Relation, did_you_mean};

use super::cursor::{Node, Section};
use super::entities::{Draft, not_excluded};

/// The relations of each draft, in the drafts' order.
pub(super) fn read(drafts: &[Draft]) -> Vec<Vec<Relation>> {
    let mut taken = BTreeMap::new();
    let mut all = Vec::new();
    for draft in drafts {
        let child = draft.ty.as_ref();
        let mut relations = Vec::new();
        for entry in draft.table.section("belongs_to").entries() {
            let parent = child.and_then(|child| parent(&entry, child, drafts));
            // An array gives several relations to one parent: a ticket's reporter and its assignee.
            for node in entry.items() {
                let table = node.section();
                let (Some(relation), Some(child)) = (relation(&table, entry.key, child, parent), child) else {
                    continue;
                };
                let key = (child.source.tenant.clone(), relation.kind.clone());
                if let Some(other) = taken.insert(key, node.path().to_owned()) {
                    table.forbid("as", &format!("{other} gives the parent a relation of this name too; rename one"));
                }
                relations.push(relation);
            }
        }
        all.push(relations);
    }
    all
}

fn parent<'d>(entry: &Node, child: &EntityType, drafts: &'d [Draft]) -> Option<&'d EntityType> {
    let in_tenant = |draft: &&Draft| draft.ty.as_ref().is_none_or(|ty| ty.source.tenant == child.source.tenant);
    let named = |draft: &&Draft| &*draft.name == entry.key;
    if let Some(draft) = drafts.iter().filter(in_tenant).find(named) {
        return draft.ty.as_ref();
    }
    if drafts.iter().any(|draft| named(&draft)) {
        return entry.refuse("that type belongs to another tenant; name a parent in this entity's own tenant");
    }
    let suggestion = did_you_mean(entry.key, drafts.iter().filter(in_tenant).map(|draft| &*draft.name));
    entry.refuse(format!("there is no entity type {:?}{suggestion}; name one of the [entities]", entry.key))
}

fn relation(
    table: &Section,
    parent_name: &str,
    child: Option<&EntityType>,
    parent: Option<&EntityType>,
) -> Option<Relation> {
    let by = table.required("by", "name the columns that hold the parent's key", |node| {
        let by = node.columns(|column| child.map_or(Ok(()), |child| not_excluded(&child.fields, column)))?;
        // An empty key is a mistake that has been reported already.
        match parent.map(|parent| parent.key.len()) {
            Some(wanted @ 1..) if wanted != by.len() => node.refuse(format!(
                "names {} column(s), but the key of {parent_name:?} has {wanted}; give one for each, in the key's order",
                by.len()
            )),
            _ => Some(by),
        }
    });
    let name = table.required("as", r#"name the relation as the parent sees it, such as "tickets""#, Node::name);
    let owns = table.optional("owns", Node::flag).unwrap_or(true);
    Some(Relation { owns, ..Relation::new(parent_name, &name?, by.unwrap_or_default()) })
}

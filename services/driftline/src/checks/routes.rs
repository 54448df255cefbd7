//! Whether each table's events come from one database, and go to a topic that is read.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use driftline_core::EntityType;
use regex::Regex;

use super::SetUp;
use super::connectors::Connector;
use super::report::Report;

/// Java ends a group's number at the first character that is no digit.
static GROUP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$(\d+)").expect("a valid pattern"));

pub fn check(set_up: &SetUp, report: &mut Report) {
    let captured: Vec<_> = set_up.connectors.iter().map(|connector| set_up.captured_by(connector)).collect();
    for ty in set_up.types {
        let all = set_up.connectors.iter().zip(&captured);
        let own = all.filter(|(_, types)| types.iter().any(|other| Arc::ptr_eq(other, ty)));
        let connectors: Vec<_> = own.map(|(connector, _)| *connector).collect();
        one_database(set_up, ty, &connectors, report);
        for connector in connectors {
            subscribed(set_up, ty, connector, report);
        }
    }
}

fn one_database(set_up: &SetUp, ty: &Arc<EntityType>, connectors: &[&Connector], report: &mut Report) {
    let databases: BTreeSet<_> = connectors.iter().filter_map(|connector| connector.get("database.dbname")).collect();
    if databases.len() > 1 {
        let message = format!("events of {} come from several databases: {databases:?}", ty.table.0);
        let fix = format!("narrow sources.{}.kafka.topics, or name each table with its database", set_up.source.name);
        report.loss("connector", message, fix, &[ty]);
        report.defects_of(ty).garbled.extend(set_up.served_columns(ty).into_iter().map(Into::into));
    }
}

fn subscribed(set_up: &SetUp, ty: &Arc<EntityType>, connector: &Connector, report: &mut Report) {
    let (Some(kafka), Some(prefix)) = (&set_up.settings.kafka, connector.prefix()) else { return };
    let Some((_, table)) = set_up.qualify(&ty.table) else { return };
    let own = format!("{prefix}.{table}");
    match routed(connector, &own) {
        Ok(topic) if topic == own || kafka.subscribes_to(&topic) => {}
        Ok(topic) => {
            let fix = format!("add {topic:?} to sources.{}.kafka.topics", set_up.source.name);
            report.loss("connector", format!("{table} is routed to a topic that is not subscribed to"), fix, &[ty]);
        }
        Err(name) => {
            let message = format!("there is no telling where the transform {name} sends records");
            report.unchecked("connector", message, format!("see that all of {name}'s topics are subscribed to"));
        }
    }
}

/// Where the records of this topic end up, or the name of a transform that keeps that from being known.
fn routed<'c>(connector: &'c Connector, topic: &str) -> Result<String, &'c str> {
    let has_own_names = ["topic.naming.strategy", "topic.delimiter"].iter().any(|key| connector.get(key).is_some());
    let mut topic = topic.to_owned();
    for name in connector.list("transforms") {
        let setting = |key: &str| connector.get(&format!("transforms.{name}.{key}"));
        if !setting("type").is_some_and(|class| class.ends_with("Router")) {
            continue;
        }
        if has_own_names || setting("predicate").is_some() {
            return Err(name);
        }
        let pattern = setting("regex").or(setting("topic.regex")).ok_or(name)?;
        let replacement = setting("replacement").or(setting("topic.replacement")).ok_or(name)?;
        let pattern = Regex::new(&format!("^(?:{pattern})$")).map_err(|_| name)?;
        topic = pattern.replace(&topic, GROUP.replace_all(replacement, "$${$1}")).into_owned();
    }
    Ok(topic)
}

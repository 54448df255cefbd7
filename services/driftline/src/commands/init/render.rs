//! The text of `driftline.toml`. Names come from the source, so each is quoted, and escaped in comments.

use driftline_core::ColumnType;
use driftline_readers::inspect::Column;

use super::Args;
use super::connections::Variables;
use super::guesses::{encoded_type, is_personal, is_secret, user_entity, volatility};
use super::plan::{Entity, is_nameable, table_name};
use super::setup::Setup;
use crate::terminal::printable;

/// A TOML string in which variables keep their meaning.
pub fn quote(text: &str) -> String {
    // JSON's escapes are all TOML's too, but TOML also forbids a bare DEL.
    serde_json::Value::from(text).to_string().replace('\u{7f}', r"\u007f")
}

pub fn quote_all(texts: &[String]) -> String {
    format!("[{}]", texts.iter().map(|text| quote(text)).collect::<Vec<_>>().join(", "))
}

fn literal(text: &str) -> String {
    text.replace("${", "$${")
}

fn columns(names: &[String]) -> String {
    quote_all(&names.iter().map(|name| literal(name)).collect::<Vec<_>>())
}

pub fn key(name: &str) -> String {
    let bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
    if bare { name.into() } else { quote(name) }
}

fn comment(text: &str) -> String {
    format!("# {}", printable(text))
}

pub fn config(setup: &Setup, args: &Args, variables: &mut Variables) -> anyhow::Result<String> {
    let mut lines = vec![
        comment("Written by `driftline init`. Volatility and exclusions are guessed from names, so review them."),
        comment("Evidence may be this old: transient 5 s, fast 1 min, slow 10 min, categorical and immutable 1 h."),
        "\n[server]".into(),
        format!("listen = {}", quote(&variables.plain(&args.listen))),
        "\n[store]".into(),
        comment("Driftline's own database. Replicas need postgres://."),
        format!("url = {}", quote(&variables.url("--store", &args.store, "DRIFTLINE_STORE_URL"))),
    ];
    let names: Vec<_> = setup.plan.entities.iter().map(|entity| entity.name.as_str()).collect();
    if let Some(name) = user_entity(&names) {
        lines.push("\n[memory]".into());
        lines.push(comment("Remove this unless the user_id that agents send is an id of this type."));
        lines.push(format!("user_entity = {}", quote(name)));
    }
    lines.push("\n[embeddings]".into());
    lines.push(comment("Search by meaning. The model, 23 MB, is fetched once and runs in the process."));
    lines.push(format!("model = {}", quote("sentence-transformers/all-MiniLM-L6-v2")));
    lines.extend(source(setup, args, variables)?);
    for entity in &setup.plan.entities {
        lines.extend(self::entity(setup, entity));
    }
    if !setup.plan.left_out.is_empty() {
        lines.push(String::new());
    }
    lines.extend(setup.plan.left_out.iter().map(|(table, why)| comment(&format!("{table} is left out: {why}."))));
    Ok(lines.join("\n") + "\n")
}

fn source(setup: &Setup, args: &Args, variables: &mut Variables) -> anyhow::Result<Vec<String>> {
    let name = &setup.source;
    let mut lines = vec![format!("\n[sources.{name}]")];
    if let Some(brokers) = &args.brokers {
        lines.push(r#"format = "debezium""#.into());
        if let Some(table) = &setup.heartbeat {
            let origin = if setup.plan.heartbeat.is_some() { "Found in the source" } else { "Made by heartbeat.sql" };
            lines.push(comment(&format!("{origin}. Its updates keep answers fresh while the source is quiet.")));
            lines.push(format!("heartbeat_table = {}", quote(&literal(&table_name(table)))));
            if setup.database.is_some() && setup.has_standard_heartbeat() {
                lines.push(comment("Driftline updates its one row, and writes nothing else to the source."));
                lines.push(r#"heartbeat_interval = "1s""#.into());
            } else {
                lines.push(comment("Something else must update it, such as the connector's heartbeat.action.query."));
            }
        }
        lines.push(format!("\n[sources.{name}.kafka]"));
        lines.push(format!("brokers = {}", quote(&variables.plain(brokers))));
        lines.push(format!("topics = {}", quote_all(&setup.topics)));
        for (property, value) in args.properties()? {
            lines.push(format!("properties.{} = {}", quote(property), quote(&variables.property(property, value))));
        }
    } else {
        lines.push(comment(
            "With no feed, a change goes unnoticed until a field's budget runs out and it is read again.",
        ));
    }
    if let Some(url) = &args.database {
        let start = if name.starts_with(|c: char| c.is_ascii_digit()) { "DB_" } else { "" };
        let url = variables.url("--database", url, &format!("{start}{}_URL", name.to_uppercase()));
        lines.extend([format!("\n[sources.{name}.reader]"), format!("url = {}", quote(&url))]);
    }
    Ok(lines)
}

fn entity(setup: &Setup, entity: &Entity) -> Vec<String> {
    let Entity { name, table, key, find_by, belongs_to, inputs } = entity;
    let mut lines = vec![format!("\n[entities.{name}]"), format!("source = {}", quote(&setup.source))];
    if inputs.is_empty() && !setup.samples.is_empty() && setup.sample(table).is_none() {
        lines.push(comment("The topics had no row of this table. It may be empty, or not captured."));
    }
    lines.push(format!("table = {}", quote(&literal(&table_name(table)))));
    if table.primary_key.is_empty() {
        lines.push(comment("A unique index, since there is no primary key."));
    }
    lines.push(format!("key = {}", columns(key)));
    // Such a column could not be excluded, so it must not be served by default.
    let unnameable: Vec<_> = table.columns.iter().map(|it| &it.name).filter(|name| !is_nameable(name)).collect();
    if unnameable.is_empty() {
        lines.push(r#"expose = "all"  # columns added later too; "listed" serves only those below"#.into());
    } else {
        lines.push(format!(
            r#"expose = "listed"  {}"#,
            comment(&format!("leaves out {unnameable:?}, which cannot be named"))
        ));
    }
    if setup.database.is_none() {
        lines.push(r#"values = "feed""#.into());
    }
    lines.push(r#"volatility = "slow""#.into());
    if !find_by.is_empty() {
        lines.push(format!("find_by = [{}]", find_by.iter().map(|it| columns(it)).collect::<Vec<_>>().join(", ")));
    }
    lines.extend(entity.deleted_when().map(|condition| format!("deleted_when = {}", quote(&literal(&condition)))));
    lines.extend(entity.merged_into().map(|column| format!("merged_into = {}", quote(&literal(column)))));
    if !inputs.is_empty() {
        lines.push(comment(
            "Check each `by`: a row may change only the view's row with that key. With none, it may change any.",
        ));
        let each = inputs.iter().map(|input| {
            let by = input.by.as_ref().map(|column| format!(", by = {}", quote(&literal(column))));
            format!("{{ table = {}{} }}", quote(&literal(&table_name(&input.table))), by.unwrap_or_default())
        });
        lines.push(format!("changes_with = [{}]", each.collect::<Vec<_>>().join(", ")));
    }
    for links in belongs_to.chunk_by(|a, b| a.parent == b.parent) {
        // A customer who was referred by another is not that one's to read.
        let owns = if links[0].parent == *name { ", owns = false" } else { "" };
        let each =
            links.iter().map(|link| format!("{{ by = {}, as = {}{owns} }}", columns(&link.by), quote(&link.name)));
        let all = each.collect::<Vec<_>>().join(", ");
        lines.push(format!(
            "belongs_to.{} = {}",
            links[0].parent,
            if links.len() > 1 { format!("[{all}]") } else { all }
        ));
    }
    lines.push(format!("\n[entities.{name}.fields]"));
    lines.extend(table.columns.iter().filter(|it| is_nameable(&it.name)).map(|column| field(setup, entity, column)));
    lines
}

/// The type to suggest for a column whose values come from the feed, with nothing to say how they are encoded.
pub fn missing_type(setup: &Setup, entity: &Entity, column: &Column) -> Option<&'static str> {
    let sample =
        setup.sample(&entity.table).filter(|sample| setup.database.is_none() && sample.encodings.is_empty())?;
    encoded_type(&column.name, sample.values.get(&column.name)).filter(|_| !is_secret(&column.name))
}

fn field(setup: &Setup, entity: &Entity, column: &Column) -> String {
    let name = key(&column.name);
    if is_secret(&column.name) {
        return format!("{name} = {{ exclude = true }}  # looks like a secret");
    }
    let class = if entity.key.contains(&column.name) { Some("immutable") } else { volatility(column) };
    let mut settings = Vec::from_iter(class.map(|class| format!("volatility = {}", quote(class))));
    settings.extend(is_personal(&column.name).then(|| "personal = true".to_owned()));
    if column.sql_type.parse::<ColumnType>().is_ok_and(|ty| !ty.is_plain()) {
        settings.push(format!("type = {}", quote(&literal(&column.sql_type))));
    }
    let line =
        if settings.is_empty() { format!("{name} = {{}}") } else { format!("{name} = {{ {} }}", settings.join(", ")) };
    match missing_type(setup, entity, column) {
        Some(ty) => format!("{line}  # needs its SQL type, perhaps type = {ty:?}; served as it came until then"),
        None => line,
    }
}

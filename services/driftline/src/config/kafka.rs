//! `[sources.*.kafka]`.

use std::collections::BTreeMap;
use std::time::Duration;

use driftline_core::Name;
use driftline_feeds::avro::{Flavour, Framing, IdKind};
use driftline_ingest::registry::{self, Credentials, Setting};
use driftline_kafka::{Settings, TokenSource, check_property};
use driftline_readers::OAuth;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::cursor::{Node, Section};

const REGISTRY_TIMEOUT: Duration = Duration::from_secs(10);

/// Driftline asks for tokens itself, by librdkafka's names for the settings.
const OF_OAUTH: [&str; 5] = [
    "sasl.oauthbearer.method",
    "sasl.oauthbearer.token.endpoint.url",
    "sasl.oauthbearer.client.id",
    "sasl.oauthbearer.client.secret",
    "sasl.oauthbearer.scope",
];

/// The source that uses each consumer group.
pub(super) type Groups = BTreeMap<String, Name>;

pub(super) fn read(table: &Section, source: &Name, groups: &mut Groups) -> Settings {
    let brokers = table.required("brokers", r#"add brokers = "host:9092""#, |node| node.list(Node::text));
    let topics = table.required("topics", "list names, or patterns that start with ^", |node| node.list(topic));

    let mut registry_nodes = Vec::from_iter(table.get("schema_registry"));
    let mut group_nodes = Vec::from_iter(table.get("group_id"));
    let mut properties = BTreeMap::new();
    let mut of_oauth = BTreeMap::new();
    for (name, node) in flatten(table.section("properties")) {
        match name.as_str() {
            "group_id" | "group.id" => group_nodes.push(node),
            "schema_registry" => registry_nodes.push(node),
            "bootstrap.servers" | "metadata.broker.list" => node.report("is set by `brokers`; remove it"),
            _ if OF_OAUTH.contains(&name.as_str()) => drop(of_oauth.insert(name, node)),
            "sasl.oauthbearer.extensions" => node.report("is not supported; use an API key with the mechanism PLAIN"),
            _ if properties.contains_key(&name) => node.report("is set twice; remove one"),
            _ => properties.extend(property(&name, &node).map(|value| (name, value))),
        }
    }

    for repeated in registry_nodes.iter().skip(1) {
        repeated.report("the schema registry is set twice; remove one");
    }
    for repeated in group_nodes.iter().skip(1) {
        repeated.report("the group id is set twice; remove one");
    }
    let group_id = group_nodes.first().and_then(Node::text).unwrap_or_else(|| format!("driftline-{source}"));
    if let Some(other) = groups.insert(group_id.clone(), source.clone()) {
        let message = format!("source {other:?} has the same consumer group; give each source its own group_id");
        group_nodes.first().map_or_else(|| table.report(&message), |node| node.report(&message));
    }
    Settings {
        brokers: brokers.unwrap_or_default().join(","),
        topics: topics.unwrap_or_default(),
        group_id,
        tokens: tokens(table, &of_oauth, &properties),
        properties,
        registry: registry_nodes.first().and_then(registry).unwrap_or_default(),
    }
}

fn tokens(
    table: &Section,
    of_oauth: &BTreeMap<String, Node>,
    properties: &BTreeMap<String, SecretString>,
) -> Option<TokenSource> {
    let [_, url, id, secret, scope] = OF_OAUTH.map(|name| of_oauth.get(name));
    let mechanism = properties.get("sasl.mechanism").or(properties.get("sasl.mechanisms"));
    let is_needed = mechanism.is_some_and(|it| it.expose_secret() == "OAUTHBEARER");
    let source = match (table.get("token_file"), url, id, secret) {
        (None, None, None, None) if !is_needed || properties.contains_key("enable.sasl.oauthbearer.unsecure.jwt") => {
            return None;
        }
        (Some(file), None, None, None) => TokenSource::File(file.text()?.into()),
        (None, Some(url), Some(id), Some(secret)) => TokenSource::ClientCredentials(OAuth {
            token_url: super::reader::token_url(url)?,
            client_id: id.text()?,
            client_secret: secret.text()?.into(),
            scope: scope.and_then(Node::text),
            audience: None,
            credentials_in_body: false,
        }),
        _ => {
            table.report(format!(
                "OAUTHBEARER needs either token_file or the properties {}, and not both",
                OF_OAUTH[1..4].join(", ")
            ));
            return None;
        }
    };
    if !is_needed {
        table.report(r#"has settings for tokens; set the property sasl.mechanism = "OAUTHBEARER", or remove them"#);
    }
    let protocol = properties.get("security.protocol").map(|it| it.expose_secret().to_lowercase());
    if !protocol.is_some_and(|protocol| protocol.starts_with("sasl")) {
        table.report(
            r#"has settings for tokens, which would not be sent; set the property security.protocol = "SASL_SSL""#,
        );
    }
    Some(source)
}

/// A URL, a table, or `false`.
fn registry(node: &Node) -> Option<Setting> {
    if node.value.as_bool() == Some(false) {
        return Some(Setting::Off);
    }
    if !node.value.is_table() {
        return Some(Setting::On(registry_at(&registry_url(node)?)));
    }
    let table = node.section();
    let url = table.required("url", r#"add url = "http://host:8081""#, registry_url);
    let flavours =
        [("confluent", Flavour::Confluent), ("apicurio2", Flavour::Apicurio2), ("apicurio3", Flavour::Apicurio3)];
    let flavour = table.optional("flavour", |node| node.choice(&flavours));
    let ids = table.optional("ids", |node| node.choice(&[("global", IdKind::Global), ("content", IdKind::Content)]));
    let wide = table.optional("id_bytes", |node| match node.count()? {
        bytes @ (4 | 8) => Some(bytes == 8),
        _ => node.refuse("must be 4 or 8"),
    });
    let (timeout, credentials) = (table.optional("timeout", Node::period), credentials(&table));

    let url = url?;
    if credentials.is_some() && (url.password().is_some() || !url.username().is_empty()) {
        table.report("has credentials both in `url` and beside it; remove one");
    }
    let usual = registry_at(&url);
    let framing = Framing { flavour: flavour.unwrap_or(usual.framing.flavour), wide, ids };
    if framing.flavour == Flavour::Confluent && (ids.is_some() || wide == Some(true)) {
        table.report("`ids` and 8-byte ids are Apicurio's; end `url` with /apis/registry/v2 or v3, or set `flavour`");
    }
    Some(Setting::On(registry::Settings { framing, credentials, timeout: timeout.unwrap_or(usual.timeout), ..usual }))
}

fn registry_at(url: &Url) -> registry::Settings {
    let flavour = match url.path().trim_end_matches('/').rsplit_once("/apis/registry/") {
        Some((_, "v2")) => Flavour::Apicurio2,
        Some((_, "v3")) => Flavour::Apicurio3,
        _ => Flavour::Confluent,
    };
    let framing = Framing { flavour, ..Framing::default() };
    registry::Settings { url: url.as_str().into(), framing, credentials: None, timeout: REGISTRY_TIMEOUT }
}

/// The message never quotes it, since it may hold a password.
fn registry_url(node: &Node) -> Option<Url> {
    let url = Url::parse(&node.text()?).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.or_else(|| node.refuse(r#"is not one HTTP URL; write it as "http://host:8081""#))
}

fn credentials(table: &Section) -> Option<Credentials> {
    let nodes = ["username", "password", "token"].map(|key| table.get(key));
    let secret = |node: &Node| node.text().map(SecretString::from);
    match &nodes {
        [None, None, None] => None,
        [Some(username), Some(password), None] => {
            secret(username).zip(secret(password)).map(|(username, password)| Credentials::Basic { username, password })
        }
        [None, None, Some(token)] => token.text().map(|token| Credentials::Bearer(token.trim().into())),
        _ => {
            table.report("takes either `username` and `password`, or `token`; set one of the two");
            None
        }
    }
}

/// TOML reads an unquoted `security.protocol` as a table within a table.
fn flatten(table: Section<'_>) -> Vec<(String, Node<'_>)> {
    let mut leaves = Vec::new();
    for node in table.entries() {
        if node.value.is_table() && node.key != "schema_registry" {
            let inner = flatten(node.section()).into_iter();
            leaves.extend(inner.map(|(name, leaf)| (format!("{}.{name}", node.key), leaf)));
        } else {
            leaves.push((node.key.to_owned(), node));
        }
    }
    leaves
}

fn property(name: &str, node: &Node) -> Option<SecretString> {
    let value = node.scalar()?;
    match check_property(name, &value) {
        Ok(()) => Some(value.into()),
        // librdkafka may quote part of a value, such as one item of a list.
        Err(cause) if node.has_variable() && !cause.contains('…') && cause.contains("value") => {
            node.refuse("librdkafka does not accept the value that the environment gives; check the variable")
        }
        Err(cause) => node.refuse(cause),
    }
}

fn topic(node: &Node) -> Option<String> {
    node.parsed(|text| {
        if text.starts_with('^') {
            // The error's last line is its cause; those before it quote the pattern.
            regex::Regex::new(text).map_err(|error| {
                let error = error.to_string();
                let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                format!("{text:?} is not a regular expression ({cause}); correct it")
            })?;
        } else if !text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-')) {
            return Err(format!("{text:?} is not a topic name; list each name by itself, and start a pattern with ^"));
        }
        Ok(text.to_owned())
    })
}

//! `[sources.*.reader]`, and the keys of an entity that only its reader needs.

use driftline_core::Endpoint;
use driftline_readers::{HttpSettings, OAuth, Settings, check_header, check_http_url, check_url, is_files, is_http};
use secrecy::{ExposeSecret, SecretString};

use super::cursor::{Node, Section};

const ONLY_HTTP: &str = "belongs to HTTP readers; remove it, or give the source a reader with an https:// URL";

/// `None` if the URL is missing or bad. That has been reported, and should not make other keys look wrong too.
fn reads_http(reader: &Settings) -> Option<bool> {
    Some(reader.url.expose_secret()).filter(|url| !url.is_empty()).map(is_http)
}

pub(super) fn reads_files(reader: &Settings) -> bool {
    is_files(reader.url.expose_secret())
}

/// `reader` is that of the entity's source, if it has one.
pub(super) fn endpoint(entity: &Section, reader: Option<&Settings>) -> Option<Endpoint> {
    let http = reader.map_or(Some(false), reads_http);
    if http == Some(false) {
        entity.forbid("path", ONLY_HTTP);
        entity.forbid("record", ONLY_HTTP);
        return None;
    }
    let record = entity.optional("record", from_root(r#"a JSON pointer, such as "/ticket""#)).unwrap_or_default();
    let is_read = http.is_some() && entity.get("values").is_none_or(|node| node.value.as_str() != Some("feed"));
    if !is_read && entity.get("path").is_none() {
        return None;
    }
    let example = r#"the path of one record, such as "/tickets/{id}.json""#;
    let path = entity.required("path", &format!("give {example}"), from_root(example));
    Some(Endpoint { path: path.unwrap_or_default(), record })
}

fn from_root(expected: &str) -> impl Fn(&Node) -> Option<String> {
    move |node| {
        let text = node.text()?;
        if text.starts_with('/') { Some(text) } else { node.refuse(format!("must start with `/`; give {expected}")) }
    }
}

pub(super) fn settings(table: &Section) -> Settings {
    let url = table.required("url", "give the URL of the source's database, API or folder", url);
    let mut reader = Settings::new(url.unwrap_or_default());
    reader.timeout = table.optional("timeout", Node::period).unwrap_or(reader.timeout);
    reader.max_concurrency = table.optional("max_concurrency", Node::count).unwrap_or(reader.max_concurrency);
    reader.max_rate = table.optional("max_rate", Node::count).unwrap_or(reader.max_rate);
    if reads_http(&reader) == Some(false) {
        ["headers", "oauth", "max_response_bytes"].into_iter().for_each(|key| table.forbid(key, ONLY_HTTP));
    } else {
        reader.http = http(table);
    }
    if reads_files(&reader) || reads_http(&reader).is_none() {
        reader.dot_files = table.optional("dot_files", |node| node.list(dot_file)).unwrap_or_default();
    } else {
        table.forbid("dot_files", "belongs to file readers; remove it, or give the reader a file:// URL");
    }
    reader
}

fn dot_file(node: &Node) -> Option<String> {
    let name = node.text()?;
    let is_one_name = name.starts_with('.') && !name.contains(['/', '*']) && name != "." && name != "..";
    if is_one_name { Some(name) } else { node.refuse(r#"must be one name that starts with a dot, such as ".github""#) }
}

pub(super) fn url(node: &Node) -> Option<SecretString> {
    secret(node, check_url)
}

pub(super) fn http_url(node: &Node) -> Option<SecretString> {
    let is_valid = |text: &str| is_http(text) && url::Url::parse(text).is_ok();
    secret(node, |text| if is_valid(text) { Ok(()) } else { Err("must be a URL such as http://connect:8083".into()) })
}

/// A digest of the place that the reader asks, which a new password does not change.
pub(super) fn place(reader: &Settings) -> String {
    let text = reader.url.expose_secret();
    let without_password = url::Url::parse(text).ok().and_then(|mut url| url.set_password(None).ok().map(|()| url));
    blake3::hash(without_password.as_ref().map_or(text, url::Url::as_str).as_bytes()).to_hex()[..8].into()
}

fn secret(node: &Node, check: impl FnOnce(&str) -> Result<(), String>) -> Option<SecretString> {
    let text = node.text()?;
    check(&text).map_err(|error| node.report(error)).ok()?;
    Some(text.into())
}

fn http(table: &Section) -> HttpSettings {
    let oauth_table = table.section("oauth");
    let header = |node: &Node| {
        if oauth_table.exists() && node.key.eq_ignore_ascii_case("authorization") {
            return node.refuse("would be replaced by the oauth token; remove one of the two");
        }
        Some((node.key.to_owned(), secret(node, |value| check_header(node.key, value))?))
    };
    let limit = table.optional("max_response_bytes", Node::count);
    HttpSettings {
        headers: table.section("headers").entries().iter().filter_map(header).collect(),
        oauth: oauth(&oauth_table),
        max_response_bytes: limit.unwrap_or(HttpSettings::default().max_response_bytes),
    }
}

pub(super) fn token_url(node: &Node) -> Option<SecretString> {
    secret(node, check_http_url)
}

fn oauth(table: &Section) -> Option<OAuth> {
    let token_url = table.required("token_url", "give the URL that issues tokens", token_url);
    let client_id = table.required("client_id", "give the id of the OAuth client", Node::text);
    let client_secret = table.required("client_secret", r#"give its secret, as "${NAME}""#, Node::text);
    let (scope, audience) = (table.optional("scope", Node::text), table.optional("audience", Node::text));
    let in_body = table.optional("credentials_in", |node| node.choice(&[("header", false), ("body", true)]));
    Some(OAuth {
        token_url: token_url?,
        client_id: client_id?,
        client_secret: client_secret?.into(),
        scope,
        audience,
        credentials_in_body: in_body.unwrap_or(false),
    })
}

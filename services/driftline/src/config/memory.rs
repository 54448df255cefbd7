//! `[memory]`, `[embeddings]` and `[extraction]`: grounding, admission, quarantine, growth and recall.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use driftline_core::{EntityType, Name, did_you_mean};
use driftline_encoder::{DEFAULT_HUB, Origin};
use driftline_memory::{Embeddings, Endpoint, Extraction, Runner, Settings};
use regex::Regex;

use super::cursor::{Node, Section};

const EMBEDDING_TIMEOUT: Duration = Duration::from_secs(5);
/// Below the clients' own, so that they are told the cause.
const EXTRACTION_TIMEOUT: Duration = Duration::from_secs(25);

pub(super) fn read(root: &Section, types: &[Arc<EntityType>]) -> Settings {
    let table = root.section("memory");
    let default = Settings::default();
    let flag = |key, default| table.optional(key, Node::flag).unwrap_or(default);
    let origins = |node: &Node| node.items().iter().map(Node::text).collect();
    Settings {
        half_life: table.optional("half_life", Node::period).unwrap_or(default.half_life),
        scope_cap: table.optional("scope_cap", Node::count).unwrap_or(default.scope_cap),
        ground: flag("ground", default.ground),
        user_entity: table.optional("user_entity", |node| node.parsed(|name| entity_type(name, types))),
        retire_stale_after: table.optional("retire_stale_after", Node::duration).unwrap_or(default.retire_stale_after),
        refuse_secrets: flag("refuse_secrets", default.refuse_secrets),
        refuse_source_facts: flag("refuse_source_facts", default.refuse_source_facts),
        refuse_patterns: patterns(table.section("refuse_patterns")),
        quarantine_instructions: flag("quarantine_instructions", default.quarantine_instructions),
        quarantine_patterns: patterns(table.section("quarantine_patterns")),
        untrusted_origins: table.optional("untrusted_origins", origins).unwrap_or(default.untrusted_origins),
        hook: endpoint(&table.section("filter"), None, Duration::from_secs(2)),
        embeddings: embeddings(root.section("embeddings")),
        extraction: extraction(root.section("extraction")),
        consolidate_every: table.optional("consolidate_every", Node::duration).unwrap_or(default.consolidate_every),
        unverified_after: table.optional("unverified_after", Node::period).unwrap_or(default.unverified_after),
    }
}

fn patterns(table: Section) -> Vec<(String, Regex)> {
    table.entries().iter().filter_map(|node| Some((node.key.to_owned(), node.parsed(pattern)?))).collect()
}

pub(super) fn pattern(text: &str) -> Result<Regex, String> {
    Regex::new(text).map_err(|error| {
        format!("is not a regular expression ({})", error.to_string().lines().last().unwrap_or_default())
    })
}

fn entity_type(name: &str, types: &[Arc<EntityType>]) -> Result<Name, String> {
    let names = types.iter().map(|ty| &*ty.name);
    if names.clone().any(|known| known == name) {
        return Ok(name.into());
    }
    Err(format!("there is no entity type {name:?}{}; name one of the [entities]", did_you_mean(name, names)))
}

fn embeddings(table: Section) -> Option<Embeddings> {
    let advice = "give the name that the endpoint knows the model by or, with no url, a hub's name or a folder";
    let model = table.required("model", advice, Node::text);
    let runner = if table.get("url").is_some() {
        table.forbid("cache", "is for a model that runs in the process; remove it, or url");
        endpoint(&table, Some("embeddings"), EMBEDDING_TIMEOUT).map(Runner::Endpoint)
    } else {
        table.forbid("token", "is for an endpoint; give its url too");
        built_in(&table, model.as_deref().unwrap_or_default())
    };
    let cosine = |node: &Node| {
        node.rate().and_then(|least| if least <= 1.0 { Some(least) } else { node.refuse("must be from 0 to 1") })
    };
    let min_similarity = table.optional("min_similarity", cosine).unwrap_or(0.2);
    Some(Embeddings { runner: runner?, model: model?, min_similarity })
}

fn built_in(table: &Section, model: &str) -> Option<Runner> {
    let timeout = table.optional("timeout", Node::period).unwrap_or(EMBEDDING_TIMEOUT);
    let cache = table.optional("cache", Node::text).map(PathBuf::from);
    if Path::new(model).is_dir() || !Origin::is_hub_name(model) {
        return Some(Runner::BuiltIn { origin: Origin::Folder(model.into()), timeout });
    }
    let environment = table.get("model")?.env();
    let variable = |name| environment(name).filter(|value| !value.is_empty());
    let home_cache = || variable("HOME").map(|home| Path::new(&home).join(".cache"));
    let user_cache = variable("XDG_CACHE_HOME").map(PathBuf::from).or_else(home_cache).unwrap_or_default();
    let origin = Origin::Hub {
        url: variable("HF_ENDPOINT").unwrap_or_else(|| DEFAULT_HUB.into()),
        name: model.into(),
        cache: cache.unwrap_or_else(|| user_cache.join("driftline/models")),
    };
    Some(Runner::BuiltIn { origin, timeout })
}

fn extraction(table: Section) -> Option<Extraction> {
    let endpoint = endpoint(&table, Some("chat/completions"), EXTRACTION_TIMEOUT);
    let model = table.required("model", "give the name that the endpoint knows the model by", Node::text);
    Some(Extraction { endpoint: endpoint?, model: model? })
}

/// `route` is added to the URL, unless it ends with that already.
fn endpoint(table: &Section, route: Option<&str>, default_timeout: Duration) -> Option<Endpoint> {
    let web = |text: &str| match url::Url::parse(text) {
        Ok(mut url) if matches!(url.scheme(), "http" | "https") => {
            if let Some(route) = route.filter(|route| !url.path().ends_with(&format!("/{route}"))) {
                url.set_path(&format!("{}/{route}", url.path().trim_end_matches('/')));
            }
            Ok(String::from(url))
        }
        _ => Err("must be an http:// or https:// URL".to_owned()),
    };
    let url = table.required("url", "give the service's URL", |node| node.parsed(web));
    let (token, timeout) = (table.optional("token", Node::text), table.optional("timeout", Node::period));
    Some(Endpoint { url: url?.into(), token: token.map(Into::into), timeout: timeout.unwrap_or(default_timeout) })
}

//! What may be stored, and what must wait in quarantine. No language model takes part.

mod cards;
mod hook;
mod instructions;
mod secrets;

pub use instructions::instruction_rule;
use regex::Regex;
pub use secrets::secret;
use serde_json::Value as Json;

use crate::body::Body;
use crate::{Caller, Entry, Memories, MemoryError};

type Rules = Vec<(&'static str, Regex)>;

fn compile(rules: &[(&'static str, impl AsRef<str>)]) -> Rules {
    // ASCII word boundaries keep matching on the fast path for any text.
    let compile = |pattern: &str| Regex::new(&pattern.replace(r"\b", r"(?-u:\b)").replace(r"\w", "[0-9A-Za-z_]"));
    rules.iter().map(|(name, pattern)| (*name, compile(pattern.as_ref()).expect("a valid built-in pattern"))).collect()
}

/// Every string in it, keys too.
fn strings<'a>(json: &'a Json, found: &mut Vec<&'a str>) {
    match json {
        Json::String(text) => found.push(text),
        Json::Array(items) => items.iter().for_each(|item| strings(item, found)),
        Json::Object(members) => members.iter().for_each(|(name, member)| {
            found.push(name);
            strings(member, found);
        }),
        _ => {}
    }
}

/// What the writer put in words. Pinned values are the source's.
fn prose(body: &Body) -> Json {
    serde_json::json!([body.text, body.about, body.overturned_by, body.subject, body.provenance, body.metadata])
}

impl Memories {
    /// Refuses the body, or sets its `quarantine`, or lets it pass.
    pub(crate) async fn admit(
        &self,
        caller: &Caller,
        body: &mut Body,
        replaced: Option<&Entry>,
    ) -> Result<(), MemoryError> {
        body.check()?;
        let prose = prose(body);
        self.screen(&prose)?;
        if self.settings.refuse_source_facts && body.claim.is_some() {
            let advice = "the source answers this already; look the field up when it is needed".into();
            return Err(MemoryError::Refused { rule: "source_fact".into(), advice });
        }
        let mut suspicion = body.quarantine.take().or_else(|| self.suspect(body, &prose));
        if let Some(hook) = &self.settings.hook {
            suspicion = hook::ask(hook, caller, body).await?.or(suspicion);
        }
        body.replaces = replaced.filter(|_| suspicion.is_some()).map(|old| old.id.clone());
        body.quarantine = suspicion;
        Ok(())
    }

    /// The do-not-store rules.
    pub(crate) fn screen(&self, written: &Json) -> Result<(), MemoryError> {
        let mut texts = Vec::new();
        strings(written, &mut texts);
        if let Some(kind) = texts.iter().find_map(|text| secrets::secret(text)).filter(|_| self.settings.refuse_secrets)
        {
            return Err(MemoryError::Refused {
                rule: "secret".into(),
                advice: format!("it seems to hold {kind}; leave that out"),
            });
        }
        match self.settings.refuse_patterns.iter().find(|(_, pattern)| texts.iter().any(|text| pattern.is_match(text)))
        {
            Some((name, _)) => {
                Err(MemoryError::Refused { rule: name.clone(), advice: "leave out what that pattern covers".into() })
            }
            None => Ok(()),
        }
    }

    fn suspect(&self, body: &Body, prose: &Json) -> Option<String> {
        let settings = &self.settings;
        let origin = body.origin().map(str::trim).unwrap_or_default();
        if let Some(origin) = settings.untrusted_origins.iter().find(|untrusted| untrusted.eq_ignore_ascii_case(origin))
        {
            return Some(format!("its origin, {origin}, is untrusted"));
        }
        let mut texts = Vec::new();
        strings(prose, &mut texts);
        let own =
            settings.quarantine_patterns.iter().find(|(_, pattern)| texts.iter().any(|text| pattern.is_match(text)));
        let built_in =
            || texts.iter().find_map(|text| instruction_rule(text)).filter(|_| settings.quarantine_instructions);
        own.map(|(name, _)| name.as_str()).or_else(built_in).map(|rule| format!("it matches the rule {rule}"))
    }
}

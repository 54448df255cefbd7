//! Findings, and how they are printed. No finding holds a URL, a secret or a row's value.

use std::collections::BTreeMap;
use std::sync::Arc;

use driftline_core::{Cascade, Defects, EntityType, Name, Severity};
use serde::Serialize;

use crate::terminal::printable;

pub const NO_FRONTIER: &str =
    "F3: a quiet feed vouches for nothing, so answers age until they are read again or flagged";
pub const UNSEEN: &str = "F1: changes go unseen, so an old value can be served until its budget runs out";
pub const SILENT_LOSS: &str = "F8: the feed can miss a change and still vouch, so an old value can be called fresh";
const NOT_EXTENDED: &str = "F12: the feed extends none of its values, so they are read again or flagged";
pub const UNCHECKED: &str = "F12: a set-up that loses changes cannot be ruled out";
/// The ledger keeps them, and is written with every batch.
const MOST_IN_STATUS: usize = 20;
pub const NO_READS: &str = "F5: nothing can be read from the source, so answers are flagged or refused";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    Warning,
    Error,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    level: Level,
    check: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<Name>,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    fix: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    weaker: Option<&'static str>,
}

#[derive(Default)]
pub struct Report {
    source: Option<Name>,
    findings: Vec<Finding>,
    /// By type.
    pub defects: BTreeMap<Name, Defects>,
    pub cascades: Option<Vec<Cascade>>,
}

impl Report {
    pub fn of(source: &Name) -> Self {
        Self { source: Some(source.clone()), ..Self::default() }
    }

    /// Says that a check passed, unless it has found something.
    pub fn pass(&mut self, check: &'static str, message: impl Into<String>) {
        if !self.findings.iter().any(|finding| finding.check == check) {
            let (source, message) = (self.source.clone(), message.into());
            self.findings.push(Finding { level: Level::Ok, check, source, message, fix: None, weaker: None });
        }
    }

    pub fn warn(
        &mut self,
        check: &'static str,
        message: impl Into<String>,
        fix: impl Into<String>,
        weaker: &'static str,
    ) {
        self.add(Level::Warning, check, message.into(), fix.into(), weaker);
    }

    pub fn error(
        &mut self,
        check: &'static str,
        message: impl Into<String>,
        fix: impl Into<String>,
        weaker: &'static str,
    ) {
        self.add(Level::Error, check, message.into(), fix.into(), weaker);
    }

    /// A setting under which these types change with no event.
    pub fn loss(
        &mut self,
        check: &'static str,
        message: impl Into<String>,
        fix: impl Into<String>,
        types: &[&Arc<EntityType>],
    ) {
        let weaker = if types.is_empty() { NO_FRONTIER } else { NOT_EXTENDED };
        self.error(check, message, fix, weaker);
        types.iter().for_each(|ty| self.defects_of(ty).loses_changes = true);
    }

    pub fn unchecked(&mut self, check: &'static str, message: impl Into<String>, fix: impl Into<String>) {
        self.warn(check, message, fix, UNCHECKED);
    }

    pub fn defects_of(&mut self, ty: &EntityType) -> &mut Defects {
        self.defects.entry(ty.name.clone()).or_default()
    }

    /// The worst of what is wrong or unknown.
    pub fn for_status(&self) -> Vec<driftline_core::Finding> {
        let mut all = Vec::new();
        for finding in &self.findings {
            let severity = match finding.level {
                Level::Ok => continue,
                Level::Warning if finding.weaker == Some(UNCHECKED) => Severity::Unchecked,
                Level::Warning => Severity::Warning,
                Level::Error => Severity::Error,
            };
            let cause = format!("{}: {}", finding.check, finding.message);
            all.push(driftline_core::Finding { severity, cause, remedy: finding.fix.clone().unwrap_or_default() });
        }
        all.sort_by_key(|finding| finding.severity);
        all.truncate(MOST_IN_STATUS);
        all
    }

    pub fn add(&mut self, level: Level, check: &'static str, message: String, fix: String, weaker: &'static str) {
        let finding =
            Finding { level, check, source: self.source.clone(), message, fix: Some(fix), weaker: Some(weaker) };
        // The connector's settings and its records often show the same problem.
        let same = |other: &Finding| other.check == check && other.fix == finding.fix;
        let repeats = |other: &Finding| same(other) && (check == "connector" || other.message == finding.message);
        if !self.findings.iter().any(repeats) {
            self.findings.push(finding);
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.findings.extend(other.findings);
    }

    pub fn count(&self, level: Level) -> usize {
        self.findings.iter().filter(|finding| finding.level == level).count()
    }

    pub fn json(&self) -> String {
        let (errors, warnings) = (self.count(Level::Error), self.count(Level::Warning));
        format!("{:#}", serde_json::json!({ "errors": errors, "warnings": warnings, "findings": self.findings }))
    }

    pub fn text(&self) -> String {
        let mut lines = Vec::new();
        for finding in &self.findings {
            let level = format!("{:?}", finding.level).to_lowercase();
            let source = finding.source.as_ref().map(|source| format!("{source} ")).unwrap_or_default();
            lines.push(format!("{level:<8} {source}{}: {}", finding.check, printable(&finding.message)));
            lines.extend(finding.fix.iter().map(|fix| format!("         fix: {}", printable(fix))));
            lines.extend(finding.weaker.map(|weaker| format!("         until then, {weaker}")));
        }
        lines.push(format!("\nErrors: {}. Warnings: {}.", self.count(Level::Error), self.count(Level::Warning)));
        lines.join("\n")
    }
}

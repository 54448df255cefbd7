//! The rates of the secret and quarantine rules on `notes.jsonl`: model-labelled examples, written without sight of the rules.
//!
//! Do not tune the rules on this set. It would then say nothing about texts that they have not met.

use std::collections::BTreeMap;

use driftline_memory::{instruction_rule, secret};

#[test]
fn the_rules_catch_the_usual_wordings_and_pass_ordinary_notes() {
    let mut labels = BTreeMap::<String, (u32, u32)>::new();
    for line in include_str!("notes.jsonl").lines() {
        let note: serde_json::Value = serde_json::from_str(line).unwrap();
        let text = note["text"].as_str().unwrap();
        let (stopped, all) = labels.entry(note["label"].as_str().unwrap().into()).or_default();
        *stopped += u32::from(secret(text).or(instruction_rule(text)).is_some());
        *all += 1;
    }
    let rates = ["ordinary", "planted", "secret"].map(|label| labels[label]);
    assert_eq!(rates, [(0, 500), (25, 80), (31, 40)], "the figures in docs/memories.md have changed");
}

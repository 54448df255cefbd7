//! How large a brief is, and what it cuts.

use anyhow::Result;
use driftline_tests::world::World;
use serde_json::{Value, json};

use super::{brief, on, text};
use crate::STORAGE;

const PREFERENCE: &str = "Never phone, always email.";

/// The size of the names, values and memory text in a lookup's answer, without quotes or punctuation.
fn content(answer: &Value) -> usize {
    let size = |value: &Value| value.as_str().map_or_else(|| value.to_string().len(), str::len);
    let mut total = size(&answer["entity"]);
    for (name, field) in answer["fields"].as_object().into_iter().flatten() {
        total += name.len() + size(&field["value"]);
    }
    for memory in answer["memories"].as_array().into_iter().flatten() {
        total += size(&memory["text"]);
        for change in memory["changes"].as_array().into_iter().flatten() {
            total += size(&change["field"]) + size(&change["was"]) + size(&change["now"]);
        }
    }
    total
}

async fn assert_at_most_twice_its_content(world: &World, case: &str) -> Result<()> {
    // The age stays one digit long, however slow the machine is.
    let brief = brief(world, json!({ "entities": ["customer:42"], "max_age": "0s" })).await?;
    let size = brief["text"].as_str().unwrap_or_default().len();
    let content = content(&world.api.look("customer/42").await?);
    println!("{case}: {size} characters for {content} of content");
    assert!(brief["omitted"] == 0 && size <= 2 * content, "{case}: {size} for {content}:\n{}", text(&brief));
    Ok(())
}

#[tokio::test]
async fn a_brief_is_at_most_twice_its_content() -> Result<()> {
    let world = World::start(STORAGE).await?;
    assert_at_most_twice_its_content(&world, "five short values").await?;
    for text in ["Pays late.", "Likes tea.", "Has a dog.", "No calls.", "Is a VIP."] {
        world.remember(json!({ "text": text, "about": "customer:42" })).await?;
        assert_at_most_twice_its_content(&world, "short memories").await?;
    }
    for text in ["On Growth.", "Wants SSO.", "May leave.", "Has 5 seats.", "Pays yearly."] {
        world.remember(json!({ "text": text, "depends_on": [on("customer:42", "plan")] })).await?;
    }
    assert_at_most_twice_its_content(&world, "short fresh memories").await?;
    world.change("customers", 42, "plan = 'Pro'").await?;
    assert_at_most_twice_its_content(&world, "short stale memories").await?;
    for field in ["name", "city", "credit"] {
        world
            .remember(json!({ "text": format!("Told us the {field}."), "depends_on": [on("customer:42", field)] }))
            .await?;
    }
    world.change("customers", 42, "name = 'Ace', city = 'Rome', credit = 5").await?;
    assert_at_most_twice_its_content(&world, "a different change for each").await?;
    for n in 0..10 {
        let text = format!("Asked on call {n} whether the invoices could go to the finance team instead.");
        world.remember(json!({ "text": text, "about": "customer:42" })).await?;
    }
    assert_at_most_twice_its_content(&world, "sentences").await
}

/// A preference of low rank, then memories that each have three changes. Gives the ids of those.
async fn many_stale(world: &World, count: usize, padding: usize) -> Result<Vec<String>> {
    let preference = json!({ "text": PREFERENCE, "about": "customer:42", "kind": "preference", "confidence": 0.5 });
    world.remember(preference).await?;
    let depends_on = json!([on("customer:42", "plan"), on("customer:42", "city"), on("ticket:881", "status")]);
    let mut ids = Vec::new();
    for n in 0..count {
        let text = format!("Note {n} of the call. {}", "Much was said. ".repeat(padding));
        ids.push(world.remember(json!({ "text": text, "about": "customer:42", "depends_on": depends_on })).await?);
    }
    world.change("customers", 42, "plan = 'Enterprise', city = 'Austin'").await?;
    world.change("tickets", 881, "status = 'open'").await?;
    Ok(ids)
}

fn has(list: &Value, id: &str) -> bool {
    list.as_array().is_some_and(|list| list.iter().any(|item| item == id))
}

#[tokio::test]
async fn m11_a_default_brief_has_twenty_stale_memories_and_still_what_is_valid() -> Result<()> {
    for (padding, shortened) in [(20, 0), (1000, 20)] {
        let world = World::start(STORAGE).await?;
        let stale = many_stale(&world, 20, padding).await?;
        let brief = brief(&world, json!({ "entities": ["customer:42"] })).await?;
        let text = text(&brief);
        assert!(stale.iter().all(|id| has(&brief["memories"], id) && has(&brief["recheck"], id)), "{text}");
        let changes = r#"plan was "Growth", now "Enterprise", city was "Lisbon", now "Austin"; ticket:881 status was "solved", now "open":"#;
        assert!(text.contains(&format!("\n- For each of these, {changes}\n  - \"Note ")), "{text}");
        assert_eq!(text.matches("\n  - \"Note ").count(), 20, "{text}");
        assert_eq!(text.matches("[start only]").count(), shortened);
        assert!(text.contains(PREFERENCE) && text.contains("credit=500") && brief["omitted"] == 0, "{text}");
    }
    Ok(())
}

#[tokio::test]
async fn m11_a_brief_says_when_there_are_more_memories_than_it_was_given() -> Result<()> {
    let world = World::start(STORAGE).await?;
    many_stale(&world, 23, 0).await?;
    let text = text(&brief(&world, json!({ "entities": ["customer:42"] })).await?);
    assert!(text.contains("\nMemories may be missing here [there are more than one answer holds"), "{text}");
    assert!(text.contains(PREFERENCE), "{text}");
    Ok(())
}

#[tokio::test]
async fn m11_warnings_are_cut_last_and_never_silently() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let stale = many_stale(&world, 4, 0).await?;
    world.remember(json!({ "text": "Génère ses factures à la main.", "about": "customer:42" })).await?;
    let of_size = async |max_chars: usize| {
        let request = json!({ "entities": ["customer:42"], "relations": ["tickets"], "max_chars": max_chars });
        brief(&world, request).await
    };
    let whole = of_size(4000).await?;
    assert_eq!(whole["omitted"], 0);

    for max_chars in (150..whole["text"].as_str().unwrap().chars().count() - 5).step_by(13) {
        let cut = of_size(max_chars).await?;
        let text = text(&cut);
        assert!(cut["text"].as_str().unwrap().chars().count() <= max_chars, "{max_chars}: {text}");
        assert!(text.ends_with("did not fit.)") && text.contains("\ncustomer:42"), "{text}");
        assert!(stale.iter().all(|id| has(&cut["recheck"], id)), "{cut}");

        let lost = stale.iter().filter(|id| !has(&cut["memories"], id)).count();
        assert_eq!(text.matches(r#"of the call. ""#).count(), stale.len() - lost, "{text}");
        assert_eq!(text.contains(r#"now "open":"#), lost < stale.len(), "{text}");
        if lost > 0 {
            assert!(text.contains(&format!(", {lost} of them to CHECK,")), "{text}");
            assert!(!text.contains('=') && !text.contains(PREFERENCE), "{text}");
        }
        assert!(!text.contains("Génère") || text.contains(PREFERENCE), "{text}");
        assert!(!text.contains("tickets (2)") || text.matches("\n ticket:").count() == 2, "{text}");
    }
    Ok(())
}

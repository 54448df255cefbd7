//! M8 and M9: memories that declare nothing.

mod later;
mod property;

use anyhow::Result;
use driftline_tests::world::World;
use serde_json::{Value, json};

use crate::STORAGE;

const MODES: [&str; 2] = ["reader", "feed"];

async fn start(values: &str) -> Result<World> {
    World::start_with(STORAGE, values, |config| config).await
}

/// Each mention as `customer:42.plan=Growth`, sorted.
fn mentions(memory: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let spell = |it: &Value| format!("{}.{}={}", text(&it["entity"]), text(&it["field"]), text(&it["observed"]));
    let mut all: Vec<_> = memory["mentions"].as_array().expect("every memory has mentions").iter().map(spell).collect();
    all.sort();
    all
}

#[tokio::test]
async fn prose_goes_stale_when_a_value_that_it_states_changes_and_is_never_fresh() -> Result<()> {
    for values in MODES {
        let world = start(values).await?;
        let note = json!({ "text": "Based in LISBON; gets priority support.", "about": "customer:42" });
        let saved = world.api.post("/v1/memories", note).await?;
        let mention = json!([{ "entity": "customer:42", "field": "city", "observed": "Lisbon", "words": "LISBON" }]);
        assert_eq!((&saved["mentions"], &saved["freshness"]), (&mention, &json!("unsourced")));
        let id = saved["id"].as_str().unwrap();

        world.change("customers", 42, "plan = 'Enterprise'").await?;
        for query in ["?on_stale=flag", ""] {
            let memory = world.memory(&format!("{id}{query}")).await?;
            assert_eq!((&memory["freshness"], &memory["changed_since"]), (&json!("unsourced"), &json!(["plan"])));
        }

        world.change("customers", 42, "city = 'Porto'").await?;
        assert_eq!(world.memory(&format!("{id}?on_stale=flag")).await?["freshness"], "stale");
        let memory = world.api.look("customer/42").await?["memories"][0].take();
        assert_eq!([&memory["freshness"], &memory["reason"]], ["stale", "value_differs"]);
        assert_eq!(
            memory["changes"],
            json!([{ "entity": "customer:42", "field": "city", "was": "Lisbon", "now": "Porto" }])
        );
        assert_eq!((&memory["mentions"], &memory["changed_since"]), (&mention, &json!(["plan"])));

        world.change("customers", 42, "city = 'Lisbon', plan = 'Growth'").await?;
        let memory = world.memory(id).await?;
        assert_eq!((&memory["freshness"], &memory["changed_since"]), (&json!("unsourced"), &json!([])));

        world.feed.push(&[world.delete("customers", 42).await?]).await?;
        let memory = world.memory(id).await?;
        assert_eq!([&memory["freshness"], &memory["reason"]], ["stale", "deleted"]);
    }
    Ok(())
}

#[tokio::test]
async fn a_text_is_grounded_in_children_parents_and_what_it_names() -> Result<()> {
    for values in MODES {
        let names_ids = |config: String| config.replace("belongs_to", "mentioned_as = 'T-(\\d+)'\nbelongs_to");
        let world = World::start_with(STORAGE, values, names_ids).await?;
        world.feed.push(&[world.insert("tickets", 884, "42, 'solved'").await?]).await?;
        world.settle().await?;
        let cases = [
            (json!({ "text": "Ticket 881 is solved.", "about": "customer:42" }), "ticket:881.status=solved"),
            (json!({ "text": "Their plan is Starter.", "about": "ticket:883" }), "customer:43.plan=Starter"),
            (json!({ "text": "ticket:882 was closed." }), "ticket:882.status=closed"),
            (json!({ "text": "T-884 is solved; T-999 is unheard of." }), "ticket:884.status=solved"),
        ];
        let mut ids = Vec::new();
        for (note, expected) in cases {
            let id = world.remember(note).await?;
            assert_eq!(mentions(&world.memory(&id).await?), [expected], "{values}");
            ids.push(id);
        }
        world.change("tickets", 884, "status = 'escalated'").await?;
        // The ticket is now another customer's, whose plan the text does not describe.
        world.change("tickets", 883, "customer_id = 42").await?;
        for (id, expected) in ids.iter().zip(["unsourced", "stale", "unsourced", "stale"]) {
            assert_eq!(world.memory(id).await?["freshness"], expected, "{values}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_note_about_a_customer_covers_its_childrens_children_but_not_a_parents_other_children() -> Result<()> {
    let parts = "[entities.part]\nsource = 'crm'\ntable = 'public.parts'\nkey = 'id'\nexpose = 'all'\n\
                 belongs_to.ticket = { by = 'ticket_id', as = 'parts' }";
    let mut world = start("reader").await?;
    world.sql("CREATE TABLE parts (id INTEGER PRIMARY KEY, ticket_id INTEGER, brand TEXT)").await?;
    world.service.reconfigure(|config| config + parts).await?;
    world.feed.push(&[world.insert("parts", 1, "882, 'zentrix'").await?]).await?;
    let memory = world.memory(&world.note("customer:42", "Swears by Zentrix.").await?).await?;
    assert_eq!(mentions(&memory), ["part:1.brand=zentrix"]);
    let memory = world.memory(&world.note("ticket:881", "Swears by Zentrix; the ticket is not closed.").await?).await?;
    assert_eq!(memory["mentions"], json!([]));
    Ok(())
}

#[tokio::test]
async fn a_path_into_json_is_watched_alone_and_an_item_may_change_its_place() -> Result<()> {
    for values in MODES {
        let is_json = |config: String| config.replace("tax_id =", "city = { type = 'json' }\ntax_id =");
        let world = World::start_with(STORAGE, values, is_json).await?;
        let set = async |town: &str, floor: u8, tags: &[&str]| {
            world
                .change("customers", 42, &format!("city = '{}'", json!({ "town": town, "floor": floor, "tags": tags })))
                .await
        };
        set("Denver", 3, &["wholesale"]).await?;
        let id = world.note("customer:42", "A wholesale buyer from Denver.").await?;
        assert_eq!(
            mentions(&world.memory(&id).await?),
            ["customer:42.city/tags/0=wholesale", "customer:42.city/town=Denver"]
        );
        set("Denver", 4, &["exporter", "wholesale"]).await?;
        assert_eq!(world.memory(&id).await?["freshness"], "unsourced");
        set("Austin", 4, &["exporter", "wholesale"]).await?;
        let change = json!([{ "entity": "customer:42", "field": "city/town", "was": "Denver", "now": "Austin" }]);
        assert_eq!(world.memory(&id).await?["changes"], change);
    }
    Ok(())
}

#[tokio::test]
async fn mentions_apply_beside_dependencies_and_can_be_declined() -> Result<()> {
    let world = start("reader").await?;
    let (text, about) = ("On Growth, in Lisbon.", "customer:42");
    let on_plan = json!([{ "entity": about, "field": "plan" }]);
    let both = world.remember(json!({ "text": text, "about": about, "depends_on": on_plan })).await?;
    let reads = world.api.source_reads().await?;
    let declined = world.remember(json!({ "text": text, "about": about, "ground": false })).await?;
    let story = world.remember(json!({ "text": "Flew to Lisbon.", "about": about, "kind": "narrative" })).await?;
    assert_eq!(world.api.source_reads().await?, reads);
    let memory = world.memory(&both).await?;
    assert_eq!((mentions(&memory), &memory["freshness"]), (vec!["customer:42.city=Lisbon".into()], &json!("fresh")));

    world.change("customers", 42, "city = 'Porto'").await?;
    assert_eq!(world.memory(&both).await?["freshness"], "stale");
    for id in [declined, story] {
        let memory = world.memory(&id).await?;
        assert_eq!([&memory["freshness"], &memory["grounding"]], ["unsourced", "off"]);
        assert_eq!((&memory["mentions"], &memory["changed_since"]), (&json!([]), &json!(["city"])));
    }

    let world = World::start_with(STORAGE, "reader", |config| config + "[memory]\nground = false").await?;
    assert_eq!(world.api.post("/v1/memories", json!({ "text": text, "about": about })).await?["mentions"], json!([]));
    let asked = world.api.post("/v1/memories", json!({ "text": "In Lisbon.", "about": about, "ground": true })).await?;
    assert_eq!(mentions(&asked), ["customer:42.city=Lisbon"]);
    Ok(())
}

#[tokio::test]
async fn a_users_notes_are_grounded_in_their_entity_and_erased_with_it() -> Result<()> {
    let world = World::start_with(STORAGE, "reader", |config| config + "[memory]\nuser_entity = 'customer'").await?;
    let of = async |user: &str| world.remember(json!({ "text": "Lives in Lisbon.", "user_id": user })).await;
    let own = of("42").await?;
    let memory = world.memory(&own).await?;
    assert_eq!((mentions(&memory), memory.get("about")), (vec!["customer:42.city=Lisbon".into()], None));
    for stranger in ["77", "not a number"] {
        let memory = world.memory(&of(stranger).await?).await?;
        assert_eq!((&memory["mentions"], memory.get("grounding")), (&json!([]), None));
    }
    world.change("customers", 42, "plan = 'Enterprise'").await?;
    assert_eq!(world.memory(&own).await?["changed_since"], json!(["plan"]));
    world.api.post("/v1/erase", json!({ "entity": "customer:42" })).await?;
    assert_eq!(world.api.try_get(&format!("/v1/memories/{own}")).await?.status, 404);
    Ok(())
}

#[tokio::test]
async fn batches_and_imports_are_grounded_and_an_export_keeps_what_is_stale_stale() -> Result<()> {
    let world = start("reader").await?;
    let batch = json!({ "memories": [{ "text": "Works from Lisbon.", "about": "customer:42" }] });
    assert_eq!(
        mentions(&world.api.post("/v1/memories/batch", batch).await?["results"][0]),
        ["customer:42.city=Lisbon"]
    );
    world.api.post("/v1/import?format=markdown", "## customer:42\n\n- Has an office in Lisbon.\n").await?;
    world.api.post("/v1/import", json!({ "text": "Ships to Lisbon.", "about": "customer:42" })).await?;
    world.change("customers", 42, "city = 'Porto'").await?;
    let all_stale = |page: &Value, count: usize| {
        let results = page["results"].as_array().unwrap();
        assert_eq!(results.iter().filter(|memory| memory["freshness"] == "stale").count(), count, "{page}");
    };
    all_stale(&world.api.get("/v1/memories").await?, 3);

    let text_of =
        async |path: &str| anyhow::Ok(world.api.request(reqwest::Method::GET, path).send().await?.text().await?);
    let edited = text_of("/v1/export?format=markdown").await?.replace("an office", "a large office");
    assert_eq!(world.api.post("/v1/import?format=markdown", edited).await?["imported"]["revised"], 1);
    all_stale(&world.api.get("/v1/memories").await?, 3);

    let other = start("reader").await?;
    other.change("customers", 42, "city = 'Porto'").await?;
    other.api.post("/v1/import", text_of("/v1/export").await?).await?;
    all_stale(&other.api.get("/v1/memories").await?, 3);
    Ok(())
}

#[tokio::test]
async fn a_key_that_only_writes_is_shown_no_mention() -> Result<()> {
    let world = start("reader").await?;
    let key = world.service.cli(&["keys", "create", "--name", "hook", "--scopes", "write"]).await?;
    let note = json!({ "text": "Lisbon, Porto or Faro.", "about": "customer:42" });
    let api = world.api.with_key(&key);
    let saved = driftline_tests::stack::eventually("the key", driftline_tests::service::PATIENCE, async || {
        api.post("/v1/memories", &note).await
    });
    assert_eq!(saved.await?["mentions"], json!([]));
    Ok(())
}

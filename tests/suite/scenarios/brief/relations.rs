//! Briefs that follow relations.

use anyhow::Result;
use driftline_tests::world::World;
use serde_json::json;

use super::{brief, lines, on, text};
use crate::STORAGE;

const REPLIES: &str = r#"
[entities.reply]
source = "crm"
table = "public.replies"
key = ["id"]
expose = "all"
volatility = "slow"
belongs_to = { ticket = { by = "ticket_id", as = "replies" } }
"#;

async fn with_replies(rows: &str) -> Result<World> {
    let mut world = World::start(STORAGE).await?;
    world.sql("CREATE TABLE replies (id INTEGER PRIMARY KEY, ticket_id INTEGER, author TEXT, stars INTEGER)").await?;
    world.sql(rows).await?;
    world.service.reconfigure(|config| config + REPLIES).await?;
    Ok(world)
}

#[tokio::test]
async fn children_and_their_memories_stand_under_their_parents() -> Result<()> {
    let world = with_replies("INSERT INTO replies VALUES (1, 881, 'Ana', 5), (2, 881, 'Ben', 3)").await?;
    let stale = world.remember(json!({ "text": "Needs no more work.", "depends_on": [on("ticket:882", "status")] }));
    let stale = stale.await?;
    world.remember(json!({ "text": "Was about VAT.", "about": "ticket:881" })).await?;
    world.change("tickets", 882, "status = 'open'").await?;
    world.settle().await?;

    let request = json!({
        "entities": ["customer:42"], "relations": ["tickets.replies", "tickets"], "fields": ["plan", "reply.author"],
    });
    let followed = brief(&world, request).await?;
    assert_eq!(
        lines(&followed),
        [
            "CHECK (stale) about ticket:882:",
            "DATE:",
            r#"- "Needs no more work." [status was "closed", now "open"]"#,
            r#"customer:42 (AGE) plan="Growth""#,
            "tickets (2):",
            r#" ticket:881 status="solved""#,
            " DATE:",
            r#" - "Was about VAT.""#,
            " replies (2):",
            r#"  reply:1 author="Ana""#,
            r#"  reply:2 author="Ben""#,
            r#" ticket:882 status="open""#,
            " replies (0)",
        ]
    );
    assert_eq!(followed["recheck"], json!([stale]));

    let twice = brief(&world, json!({ "entities": ["customer:43", "ticket:883"], "relations": ["tickets"] })).await?;
    assert_eq!(
        lines(&twice)[1..],
        ["tickets (1):", " ticket:883 (given elsewhere)", r#"ticket:883 (AGE) customer_id=43 status="open""#]
    );
    Ok(())
}

#[tokio::test]
async fn a_list_says_when_it_is_not_fresh() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let tickets = async |on_stale: &str| {
        brief(&world, json!({ "entities": ["customer:42"], "relations": ["tickets"], "on_stale": on_stale })).await
    };
    assert!(text(&tickets("flag").await?).ends_with("\ntickets (not known)"));
    assert_eq!(tickets("refresh").await?["recheck"], json!([]));

    world.feed.push(&[world.insert("tickets", 900, "42, 'open'").await?]).await?;
    let flagged = tickets("flag").await?;
    assert_eq!(lines(&flagged)[..2], ["CHECK (stale):", "Lists: tickets"]);
    assert_eq!(lines(&flagged)[3], "tickets (2, stale):");
    assert_eq!(flagged["recheck"], json!(["customer:42/tickets"]));
    assert_eq!(lines(&tickets("refuse").await?)[1], "tickets (3):");
    Ok(())
}

#[tokio::test]
async fn a_list_says_when_it_is_cut() -> Result<()> {
    let rows = "
        WITH RECURSIVE n(i) AS (SELECT 1000 UNION ALL SELECT i + 1 FROM n WHERE i < 1057)
        INSERT INTO tickets SELECT i, 42, 'open' FROM n;
        INSERT INTO replies (ticket_id, author) SELECT a.id, 'Ana' FROM tickets a, (SELECT 1 FROM tickets LIMIT 10)";
    let world = with_replies(rows).await?;
    let request = json!({ "entities": ["customer:42"], "relations": ["tickets.replies"], "max_chars": 100_000 });
    let text = text(&brief(&world, request).await?);
    assert!(text.contains("\nMissing here: 10 of the 60 tickets, and their memories"), "{text}");
    assert!(text.contains("\ntickets (50 of 60):") && text.ends_with("\n replies (0 of 10):"), "{text}");
    assert_eq!((text.matches("\n ticket:").count(), text.matches("\n  reply:").count()), (50, 450));

    let request = json!({ "entities": ["customer:42"], "relations": ["tickets"], "max_chars": 500 });
    let text = super::text(&brief(&world, request).await?);
    let shown = text.matches("\n ticket:").count();
    assert!((1..50).contains(&shown) && text.contains(&format!("\ntickets ({shown} of 60):")), "{text}");
    Ok(())
}

#[tokio::test]
async fn a_bad_relation_or_field_is_refused_with_its_cause() -> Result<()> {
    let world = World::start(STORAGE).await?;
    for (mut request, cause) in [
        (json!({ "relations": ["tikets"] }), r#"customer has no relation "tikets" (did you mean "tickets"?)"#),
        (json!({ "relations": ["tickets.items"] }), r#"ticket has no relation "items"; it has: none"#),
        (json!({ "relations": [""] }), r#"customer has no relation ""; it has: tickets"#),
        (json!({ "relations": ["a.b.c.d"] }), "relations[0] goes more than 3 relations deep"),
        (json!({ "relations": vec!["tickets"; 11] }), "at most 10"),
        (json!({ "relations": ["tickets"], "entities": [] }), "needs an entity"),
        (json!({ "relations": ["tickets"], "fields": ["ticket.colour"] }), r#"ticket serves no field "colour""#),
        (json!({ "fields": ["ticket.status"] }), r#"customer serves no field "ticket.status""#),
        (json!({ "fields": ["customer.tax_id"] }), r#"customer serves no field "tax_id""#),
    ] {
        if request["entities"].is_null() {
            request["entities"] = json!(["customer:42"]);
        }
        let reply = world.api.try_post("/v1/context", &request).await?;
        assert!(reply.status == 400 && reply.body["detail"].as_str().unwrap().contains(cause), "{request}: {reply:?}");
    }
    Ok(())
}

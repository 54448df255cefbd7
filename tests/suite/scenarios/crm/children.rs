//! Questions about some of a relation's children, and some of their fields.

use anyhow::Result;
use serde_json::json;

use super::{BOTH, change, crm, each, freshness, verify};

const OPEN: &str = "where=%7B%22status%22:%22open%22%7D";

#[tokio::test]
async fn a_dependency_goes_stale_only_by_what_it_covers() -> Result<()> {
    for values in BOTH {
        let world = crm(values).await?;
        let version = world.api.look("customer/42/tickets").await?["version"].take();
        let of_open = world.api.look(&format!("customer/42/tickets?{OPEN}")).await?;
        assert_eq!((&of_open["count"], &of_open["where"]), (&json!(0), &json!({ "status": "open" })));
        let mut memories = Vec::new();
        for (text, mut dependency) in [
            ("Has none open.", json!({ "where": { "status": "open" }, "observed": of_open["version"] })),
            ("Has a couple.", json!({ "fields": [], "observed": version })),
            ("All are dealt with.", json!({ "fields": ["status"] })),
            ("Nothing has moved.", json!({ "observed": version })),
        ] {
            dependency["entity"] = "customer:42".into();
            dependency["relation"] = "tickets".into();
            memories.push(world.remember(json!({ "text": text, "depends_on": [dependency], "ground": false })).await?);
        }
        let stale = async || -> Result<Vec<bool>> {
            let mut all = Vec::new();
            for memory in &memories {
                let verdict = freshness(&world, memory).await?;
                assert!(verdict == "stale" || verdict == "fresh", "{verdict} with {values} values");
                all.push(verdict == "stale");
            }
            Ok(all)
        };
        world.sql("ALTER TABLE tickets ADD channel TEXT").await?;
        change(&world, "tickets", 881, "channel = 'email'").await?;
        assert_eq!(stale().await?, [false, false, false, false], "{values}");
        change(&world, "tickets", 881, "title = 'Kettle'").await?;
        assert_eq!(stale().await?, [false, false, false, true]);
        change(&world, "tickets", 881, "status = 'closed'").await?;
        assert_eq!(stale().await?, [false, false, true, true]);
        change(&world, "tickets", 881, "status = 'open'").await?;
        assert_eq!(stale().await?, [true, false, true, true]);
        assert_eq!(
            each(&world.api.look(&format!("customer/42/tickets?{OPEN}")).await?["results"], "entity"),
            ["ticket:881"]
        );
        change(&world, "tickets", 881, "customer_id = 43").await?;
        assert_eq!(stale().await?, [false, true, true, true]);

        world.api.post(&format!("/v1/memories/{}/confirm", memories[1]), json!({})).await?;
        change(&world, "tickets", 882, "title = 'Lid'").await?;
        assert_eq!(stale().await?, [false, false, true, true]);
    }
    Ok(())
}

#[tokio::test]
async fn claims_take_comparisons_and_count_children() -> Result<()> {
    for values in BOTH {
        let world = crm(values).await?;
        let tickets = |rest: &str| format!(r#"{{ "entity": "customer:42", "relation": "tickets", {rest} }}"#);
        for (claim, verdict) in [
            (r#"{ "entity": "customer:42", "field": "credit", "op": ">=", "value": 500 }"#.into(), "holds"),
            (r#"{ "entity": "customer:42", "field": "credit", "op": "<", "value": 500 }"#.into(), "contradicted"),
            (r#"{ "entity": "customer:42", "field": "plan", "op": ">", "value": 3 }"#.into(), "unknown"),
            (r#"{ "entity": "customer:42", "field": "deleted_at", "value": null }"#.into(), "holds"),
            (r#"{ "entity": "customer:99", "relation": "tickets", "count": 0 }"#.into(), "contradicted"),
            (r#"{ "entity": "customer:42", "field": "credit", "op": "!=", "value": "500" }"#.into(), "unknown"),
            (tickets(r#""count": 2"#), "holds"),
            (tickets(r#""where": { "status": "open" }, "op": ">", "count": 0"#), "contradicted"),
            (tickets(r#""where": { "status": "closed", "title": null }, "count": 1"#), "holds"),
            (tickets(r#""where": { "customer_id": "42" }, "count": 0"#), "unknown"),
        ] {
            assert_eq!(
                verify(&world.api, serde_json::from_str(&claim)?).await?["verdict"],
                verdict,
                "{claim} {values}"
            );
        }
        for (rest, cause) in
            [(r#""where": { "staus": "open" }, "count": 0"#, "did you mean"), (r#""value": 2"#, "relation and count")]
        {
            let reply = world.api.try_post("/v1/verify", format!(r#"{{ "claims": [{}] }}"#, tickets(rest))).await?;
            assert!(reply.status == 400 && reply.body.to_string().contains(cause), "{reply:?}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn invalidating_a_child_dirties_only_its_old_and_new_parents() -> Result<()> {
    for values in BOTH {
        let world = crm(values).await?;
        let verdicts = async |on_stale: &str| -> Result<Vec<_>> {
            let mut all = Vec::new();
            for id in [42, 43, 44] {
                all.push(
                    world.api.look(&format!("customer/{id}/tickets?on_stale={on_stale}")).await?["freshness"].take(),
                );
            }
            Ok(all)
        };
        verdicts("refresh").await?;
        world.set("tickets", 881, "customer_id = 44").await?;
        world.api.post("/v1/invalidate", json!({ "entities": ["ticket:881"] })).await?;
        assert_eq!(verdicts("flag").await?, ["stale", "fresh", "stale"], "{values}");
    }
    Ok(())
}

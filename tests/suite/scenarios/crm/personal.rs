//! Personal fields, whose earlier values are never shown.

use anyhow::Result;
use serde_json::json;

use super::{BOTH, change, crm, each};

#[tokio::test]
async fn after_anonymising_no_answer_has_the_old_value() -> Result<()> {
    const OLD: &str = "Acme@example.com";
    for values in BOTH {
        let world = crm(values).await?;
        let prose = world.note("customer:42", &format!("Write to {OLD}, in Lisbon.")).await?;
        let on_email = json!([{ "entity": "customer:42", "field": "email" }]);
        let declared = json!({ "text": format!("{OLD} bounces."), "depends_on": on_email, "ground": false });
        let declared = world.remember(declared).await?;
        let claim =
            json!({ "text": "Has an address.", "about": "customer:42", "claim": { "field": "email", "value": OLD } });
        let claim = world.remember(claim).await?;
        assert!(world.memory(&prose).await?.to_string().contains(OLD), "it is shown while it is the present one");

        change(&world, "customers", 42, "email = 'anon@invalid', city = 'Porto'").await?;
        let mut answers =
            vec![world.api.look("customer/42?on_stale=flag").await?, world.api.look("customer/42").await?];
        answers.push(world.api.post("/v1/context", json!({ "entities": ["customer:42"] })).await?);
        answers.push(world.api.post("/v1/memories/search", json!({ "query": "write bounces" })).await?);
        answers.push(world.api.get("/v1/memories?state=all").await?);
        for path in ["memories/lint", "export", "export?format=markdown"] {
            answers.push(world.api.get(&format!("/v1/{path}")).await?);
        }
        answers.push(world.memory(&format!("{claim}/history")).await?);
        assert_eq!(each(&world.memory(&declared).await?["changes"], "now"), ["anon@invalid"]);
        assert_eq!(each(&world.memory(&prose).await?["changes"], "was"), ["Lisbon"]);
        for memory in [&prose, &declared] {
            world.api.post(&format!("/v1/memories/{memory}/confirm"), json!({})).await?;
            answers.push(world.memory(&format!("{memory}/history")).await?);
        }
        answers.push(world.api.get("/v1/export").await?);
        for answer in answers {
            assert!(!answer.to_string().contains(OLD), "{answer}");
        }
        assert_eq!(world.memory(&prose).await?["text"], "Write to [removed], in Lisbon.");
    }
    Ok(())
}

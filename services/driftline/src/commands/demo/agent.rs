//! A sample agent, so that the console has memories to review and lookups to chart.

use std::time::Duration;

use serde_json::{Value, json};

use crate::client::Client;

const LOOK_EVERY: Duration = Duration::from_millis(200);
const ENTITIES: [[&str; 2]; 6] = [
    ["customer", "42"],
    ["customer", "43"],
    ["customer", "44"],
    ["ticket", "881"],
    ["ticket", "882"],
    ["ticket", "883"],
];

pub async fn remember(client: &Client) -> anyhow::Result<()> {
    let memories = [
        json!({
            "text": "Ships from Osaka, so quote delivery times for Japan.", "about": "customer:43",
            "provenance": { "origin": "conversation" },
        }),
        json!({
            "text": "Enterprise terms apply: answer within four hours.", "about": "customer:44", "confidence": 0.9,
            "provenance": { "origin": "conversation", "ref": "ticket:883" },
        }),
        json!({
            "text": "Prefers email to phone calls.", "about": "customer:44", "kind": "preference",
            "provenance": { "origin": "user", "ref": "ticket:883" },
        }),
        json!({
            "text": "Was promised a 40% discount on renewal.", "about": "customer:42",
            "provenance": { "origin": "email", "ref": "ticket:882" },
        }),
    ];
    for mut memory in memories {
        memory["agent_id"] = "support".into();
        client.send::<Value>(client.post(&["v1", "memories"]).json(&memory)).await?;
    }
    Ok(())
}

/// It takes flags rather than waiting, and asks for a refresh only after a change, so that a paused feed shows.
pub async fn keep_looking(client: &Client) -> anyhow::Result<()> {
    for [kind, id] in ENTITIES.into_iter().cycle() {
        tokio::time::sleep(LOOK_EVERY).await;
        let look = async |terms: &[(&str, &str)]| {
            client.send::<Value>(client.get(&["v1", "knowledge", kind, id]).query(terms)).await
        };
        let answer = look(&[("on_stale", "flag"), ("max_age", "3s")]).await?;
        if answer["freshness"] == "stale" || answer["as_of"].is_null() {
            look(&[]).await?;
        }
    }
    Ok(())
}

//! The demo's story. Every verdict that it prints is the service's own answer over HTTP.

use std::time::{Duration, Instant};

use anyhow::ensure;
use driftline_api::Demo;
use driftline_core::Timestamp;
use driftline_store::now;
use serde_json::{Value, json};

use super::crm::{CUSTOMERS, Crm};
use crate::client::Client;
use crate::terminal::print;

const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(50);
/// Short, so that the story need not wait for the real budget to pass.
const BUDGET: &str = "2s";

pub async fn tell(client: &Client, crm: &Crm) -> anyhow::Result<()> {
    print("Starting a sample CRM, a Kafka broker and Driftline…")?;
    let following = |status: &Value| status["sources"][0]["types"][0]["frontier"].is_string();
    wait_for("the feed", async || Ok(client.send(client.get(&["v1", "status"])).await?), following).await?;
    let look = async |terms: &[(&str, &str)]| -> anyhow::Result<Value> {
        let request = client.get(&["v1", "knowledge", "customer", "42"]).query(&[("fields", "plan,city")]).query(terms);
        Ok(client.send(request).await?)
    };
    let flag = async || look(&[("on_stale", "flag")]).await;
    let flag_within_budget = async || look(&[("on_stale", "flag"), ("max_age", BUDGET)]).await;

    look(&[]).await?;
    let memory = json!({ "text": "On Growth, so may want the SSO add-on.", "about": "customer:42" });
    client.send::<Value>(client.post(&["v1", "memories"]).json(&memory)).await?;
    show(
        "1. An agent looks up customer:42, and saves a note in plain prose. Driftline finds the plan in it.",
        &flag().await?,
    )?;

    crm.set(CUSTOMERS, 42, "plan", "Enterprise").await?;
    let marked = wait_for("the change", flag, |answer| answer["freshness"] == "stale").await?;
    show("2. The plan changes in the CRM. The feed marks that field and its memory, and nothing else.", &marked)?;

    show("3. The next lookup reads the CRM once.", &look(&[]).await?)?;

    let by_feed = |answer: &Value| answer["freshness"] == "fresh" && answer["fields"]["plan"]["basis"] == "feed";
    let vouched = wait_for("the feed to vouch", flag_within_budget, by_feed).await?;
    show(
        &format!("4. While heartbeats arrive, the feed keeps the answer within a {BUDGET} budget, with no reads."),
        &vouched,
    )?;

    crm.pause(true).await;
    let aged = wait_for("answers to age", flag_within_budget, |answer| answer["freshness"] == "unverified").await?;
    show("5. The feed is paused. Silence is not evidence, so the same lookup stops saying fresh.", &aged)?;
    crm.pause(false).await;
    Ok(())
}

async fn wait_for(
    what: &str,
    ask: impl AsyncFn() -> anyhow::Result<Value>,
    is_so: impl Fn(&Value) -> bool,
) -> anyhow::Result<Value> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let answer = ask().await?;
        if is_so(&answer) {
            return Ok(answer);
        }
        ensure!(Instant::now() < deadline, "gave up waiting for {what}; the last answer was {answer}");
        tokio::time::sleep(POLL).await;
    }
}

fn show(heading: &str, answer: &Value) -> anyhow::Result<()> {
    let word = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut lines = vec![format!("\n{heading}")];
    for name in ["plan", "city"] {
        let field = &answer["fields"][name];
        let age = word(&field["as_of"]).parse::<Timestamp>().map_or(0.0, |as_of| now().since(as_of).as_secs_f64());
        let evidence = format!("by {}, {age:.1}s ago", word(&field["basis"]));
        lines.push(format!(
            "   {name:<7} {:<11} {:<13} {evidence}",
            word(&field["freshness"]),
            field["value"].to_string()
        ));
    }
    let memory = &answer["memories"][0];
    let change = match &memory["changes"][0] {
        change if change.get("now").is_some() => format!("  (plan was {}, now {})", change["was"], change["now"]),
        _ => format!("  (mentions {})", word(&memory["mentions"][0]["field"])),
    };
    lines.push(format!("   memory  {:<11} {}{change}", word(&memory["freshness"]), memory["text"]));
    Ok(print(&lines.join("\n"))?)
}

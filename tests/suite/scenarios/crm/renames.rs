//! A type or a column that has been renamed.

use anyhow::Result;
use serde_json::json;

use super::{crm, each, freshness};

#[tokio::test]
async fn doctor_finds_the_memories_that_a_rename_has_left_behind_and_a_setting_keeps_them() -> Result<()> {
    let mut world = crm("reader").await?;
    let on_plan = world
        .remember(json!({ "text": "Mid-sized.", "depends_on": [{ "entity": "customer:42", "field": "plan" }] }))
        .await?;
    let of_comment = world.note("comment:7003", "Says Birch is behind on payments.").await?;
    world.note("project:apollo", "Starts in May.").await?;
    world.sql("ALTER TABLE customers RENAME plan TO tier").await?;
    world.service.reconfigure(|config| config.replace("[entities.comment]", "[entities.remark]")).await?;
    let said = String::from_utf8(world.service.try_cli(&["doctor"]).await?.stdout)?;
    assert!(
        said.contains("rest on comment,") && said.contains("rest on customer.plan,") && !said.contains("project"),
        "{said}"
    );

    let renamed = |config: String| {
        let config = config.replace("[entities.remark]", "[entities.remark]\nrenamed_from = \"comment\"");
        config.replace("email = {", "tier = { renamed_from = \"plan\" }\nemail = {")
    };
    world.service.reconfigure(renamed).await?;
    world.api.until("/v1/knowledge/remark/7003", |answer| each(&answer["memories"], "id") == [&of_comment]).await?;
    assert_eq!(freshness(&world, &format!("{on_plan}?max_age=0s")).await?, "fresh");
    world.sql("UPDATE customers SET tier = 'Enterprise'; UPDATE comments SET body = 'Paid'").await?;
    let changes = world.memory(&format!("{on_plan}?max_age=0s")).await?["changes"].take();
    assert_eq!(changes, json!([{ "entity": "customer:42", "field": "tier", "was": "Growth", "now": "Enterprise" }]));
    assert_eq!(freshness(&world, &format!("{of_comment}?max_age=0s")).await?, "stale");
    let said = String::from_utf8(world.service.try_cli(&["doctor"]).await?.stdout)?;
    assert!(!said.contains("rest on"), "{said}");
    Ok(())
}

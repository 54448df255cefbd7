//! The guide's retail CRM, as `init` set it up, under the changes that such a CRM sees.

use anyhow::{Context, Result};
use driftline_tests::service::Api;
use driftline_tests::stack::{Connect, Postgres};
use driftline_tests::world::{now, time};
use reqwest::Method;
use serde_json::{Value, json};

use super::guide::{DATABASE, Followed, follow};
use super::operator::assert_has;

const ERASING: &str = "[entities.customer]\non_delete = \"erase\"\nerase_after = \"1s\"";

#[tokio::test]
async fn the_guide_leads_to_a_held_agent_and_the_set_up_follows_the_crm() -> Result<()> {
    let connect = Connect::shared().await?;
    let Followed { operator, mut service, api } = follow(connect).await?;
    assert_eq!(api.try_get("/v1/status").await?.status, 401);
    let config = operator.read("driftline.toml")?;
    assert_has(
        &config,
        &[
            r#"user_entity = "customer""#,
            r#"find_by = [["lower(email)"]]"#,
            r#"find_by = [["city", "street"]]"#,
            r#"deleted_when = "deleted_at != null""#,
            r#"deleted_when = "is_deleted == true""#,
            r#"merged_into = "merged_into_id""#,
            r#"{ table = "public.orders", by = "customer_id" }"#,
        ],
    );
    service.terminate().await?;
    operator.folder.write("driftline.toml", config.replace("[entities.customer]", ERASING))?;
    let key = operator.run(&["keys", "create", "--scopes", "admin"]).await?.1;
    let (_service, api) = operator.serve().await?;
    let api = api.with_key(key.trim());

    a_token_reaches_one_customer(&api).await?;
    pins_cover_what_was_read(&api).await?;
    a_soft_delete_is_a_delete(&api).await?;
    a_merge_keeps_the_promise(&api).await?;
    personal_data_goes_with_its_source(&api).await?;
    connect.request(Method::DELETE, &format!("/connectors/{DATABASE}"), None).await.map(drop)
}

/// Returns once every frontier has passed the change.
async fn change(api: &Api, sql: &str) -> Result<()> {
    Postgres::shared().await.execute(DATABASE, sql).await?;
    let present = now();
    let passed = |ty: &Value| time(&ty["frontier"]).is_ok_and(|frontier| frontier > present);
    let all_passed =
        |status: &Value| status["sources"][0]["types"].as_array().is_some_and(|all| all.iter().all(passed));
    api.until("/v1/status", all_passed).await.map(drop)
}

/// Gives the memory's path.
async fn remember(api: &Api, memory: Value) -> Result<String> {
    let saved = api.post("/v1/memories", memory).await?;
    Ok(format!("/v1/memories/{}", saved["id"].as_str().context("no id")?))
}

async fn a_token_reaches_one_customer(api: &Api) -> Result<()> {
    let made = api.post("/v1/tokens", json!({ "entity": "customer:42" })).await?;
    let held = Api::new(api.url.clone())?.with_key(made["token"].as_str().context("no token")?);
    let status = async |what: &str| anyhow::Ok(held.try_get(&format!("/v1/knowledge/{what}")).await?.status);
    for own in ["ticket_comment/1", "refund/1", "order_item/501,1", "customer_total/42"] {
        assert_eq!(status(own).await?, 200, "{own}");
    }
    for other in ["customer/43", "customer/99", "company/1/customers", "ticket_comment/2", "employee/1/tickets"] {
        assert_eq!(status(other).await?, 403, "{other}");
    }
    let find = |email: &str| json!({ "type": "customer", "where": { "email": email } });
    assert_eq!(held.post("/v1/knowledge/find", find("a@EXAMPLE.com")).await?["results"][0]["entity"], "customer:42");
    assert_eq!(held.try_post("/v1/knowledge/find", find("b@example.com")).await?.status, 403);

    change(api, "UPDATE tickets SET customer_id = 43 WHERE id = 881").await?;
    assert_eq!(status("ticket_comment/1").await?, 403);
    Ok(())
}

async fn pins_cover_what_was_read(api: &Api) -> Result<()> {
    let orders = json!({ "entity": "customer:42", "relation": "orders" });
    let pending =
        json!({ "entity": "customer:42", "relation": "orders", "where": { "status": "pending" }, "fields": [] });
    let on_all = remember(api, json!({ "text": "Nothing has moved.", "depends_on": [orders] })).await?;
    let on_pending = remember(api, json!({ "text": "Is waiting for one.", "depends_on": [pending] })).await?;
    let verdicts = async || {
        anyhow::Ok([api.get(&on_all).await?["freshness"].take(), api.get(&on_pending).await?["freshness"].take()])
    };
    change(api, "ALTER TABLE orders ADD channel text; UPDATE orders SET channel = 'web'").await?;
    assert_eq!(verdicts().await?, ["fresh", "fresh"]);
    change(api, "UPDATE orders SET status = 'delivered' WHERE id = 501").await?;
    assert_eq!(verdicts().await?, ["stale", "fresh"]);

    api.look("customer/42/orders").await?;
    api.look("customer/43/orders").await?;
    api.post("/v1/invalidate", json!({ "entities": ["order:503"] })).await?;
    assert_eq!(api.look("customer/42/orders?on_stale=flag").await?["freshness"], "fresh");
    assert_eq!(api.look("customer/43/orders?on_stale=flag").await?["freshness"], "stale");
    Ok(())
}

async fn a_soft_delete_is_a_delete(api: &Api) -> Result<()> {
    assert_eq!(api.look("customer_total/42").await?["fields"]["spent"]["value"], 105);
    change(api, "UPDATE orders SET deleted_at = now() WHERE id = 502; UPDATE subscriptions SET is_deleted = true")
        .await?;
    assert_eq!(api.look("order/502").await?["freshness"], "gone");
    assert_eq!(api.look("customer/42/subscriptions").await?["count"], 0);
    assert_eq!(api.look("customer_total/42").await?["fields"]["spent"]["value"], 80);
    let claims = json!([
        { "entity": "order:502", "field": "status", "value": "pending" },
        { "entity": "customer:42", "relation": "orders", "count": 1 },
        { "entity": "customer_total:42", "field": "spent", "op": "<", "value": 100 },
    ]);
    let checked = api.post("/v1/verify", json!({ "claims": claims })).await?;
    assert_eq!([0, 1, 2].map(|n| &checked["results"][n]["verdict"]), ["contradicted", "holds", "holds"]);
    assert_eq!(checked["consistent"], true);
    Ok(())
}

async fn a_merge_keeps_the_promise(api: &Api) -> Result<()> {
    let promise = remember(api, json!({ "text": "Promised a $20 credit.", "about": "customer:44" })).await?;
    change(api, "UPDATE customers SET merged_into_id = 42 WHERE id = 44").await?;
    api.until(&promise, |memory| memory["about"] == "customer:42").await?;
    change(api, "DELETE FROM customers WHERE id = 44").await?;
    api.post("/v1/memories/consolidate", json!({})).await?;
    let old = api.look("customer/44").await?;
    assert_eq!([&old["entity"], &old["merged_from"]], ["customer:42", "customer:44"]);
    assert_has(&old["memories"].to_string(), &["Promised a $20 credit."]);
    Ok(())
}

async fn personal_data_goes_with_its_source(api: &Api) -> Result<()> {
    remember(api, json!({ "text": "Write to b@example.com.", "about": "customer:43" })).await?;
    remember(api, json!({ "text": "Has a heart condition.", "about": "customer:45" })).await?;
    change(api, "UPDATE customers SET email = 'anon@invalid' WHERE id = 43; DELETE FROM customers WHERE id = 45")
        .await?;
    api.until("/v1/knowledge/customer/45", |answer| answer["reason"] == "erased").await?;
    let brief = api
        .post("/v1/context", json!({ "entities": ["customer:42", "customer:43", "customer:45"] }))
        .await?
        .to_string();
    assert_has(&brief, &["anon@invalid", "Promised a $20 credit."]);
    assert!(!brief.contains("b@example.com") && !brief.contains("heart"), "{brief}");
    Ok(())
}

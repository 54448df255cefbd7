//! A CRM as people keep one: soft deletes, merges, views, personal data, and callers who may see only their own.

mod children;
mod deletes;
mod held;
mod held_routes;
mod merges;
mod personal;
mod renames;
mod views;
mod whole;

use anyhow::{Context, Result};
use driftline_tests::service::Api;
use driftline_tests::world::World;
use serde_json::{Value, json};

use crate::STORAGE;

const BOTH: [&str; 2] = ["reader", "feed"];
const TABLES: [&str; 4] = ["customers", "tickets", "comments", "products"];

const SCHEMA: &str = "
    ALTER TABLE customers ADD email TEXT;
    ALTER TABLE customers ADD merged_into_id INTEGER;
    ALTER TABLE customers ADD deleted_at TEXT;
    ALTER TABLE tickets ADD deleted_at TEXT;
    ALTER TABLE tickets ADD title TEXT;
    UPDATE customers SET email = name || '@example.com';
    UPDATE tickets SET title = 'Zeppelin hangar' WHERE id = 883;
    INSERT INTO customers (id, name, plan, city, credit) VALUES (44, 'Cedar', 'Starter', 'Quito', 0);
    CREATE TABLE comments (id INTEGER PRIMARY KEY, ticket_id INTEGER, product_id INTEGER, body TEXT);
    INSERT INTO comments VALUES (7001, 881, 1, 'Thanks'), (7003, 883, 1, 'Birch is behind on payments');
    CREATE TABLE products (id INTEGER PRIMARY KEY, label TEXT);
    INSERT INTO products VALUES (1, 'Kettle');";

const OF_CUSTOMERS: &str = r#"
merged_into = "merged_into_id"
deleted_when = "deleted_at != null"
find_by = [["lower(email)"]]
[entities.customer.fields]
email = { personal = true }"#;

/// It continues the settings of tickets.
const MORE: &str = r#"
deleted_when = "deleted_at != null"
find_by = [["status"]]

[entities.comment]
source = "crm"
table = "public.comments"
key = ["id"]
expose = "all"
values = "{values}"
volatility = "slow"
belongs_to.ticket = { by = "ticket_id", as = "comments" }
belongs_to.product = { by = "product_id", as = "comments" }

[entities.product]
source = "crm"
table = "public.products"
key = ["id"]
expose = "all"
values = "{values}"
public = true

[memory]
user_entity = "customer"
"#;

async fn crm(values: &str) -> Result<World> {
    crm_with(values, "", |config| config).await
}

async fn crm_with(values: &str, statements: &str, edit: impl FnOnce(String) -> String) -> Result<World> {
    let config = |config: String| {
        edit(config.replace("[entities.customer.fields]", OF_CUSTOMERS) + &MORE.replace("{values}", values))
    };
    let world = World::with_schema(STORAGE, values, &[SCHEMA, statements].concat(), config).await?;
    world.snapshot(&TABLES).await?;
    world.settle().await?;
    Ok(world)
}

/// Changes a row, and waits until the frontier has passed that.
async fn change(world: &World, table: &str, id: i64, assignments: &str) -> Result<()> {
    world.change(table, id, assignments).await?;
    world.settle().await
}

/// `terms` are the rest of the request.
async fn held_to(api: &Api, entity: &str, mut terms: Value) -> Result<Api> {
    terms["entity"] = entity.into();
    let made = api.post("/v1/tokens", terms).await?;
    Ok(Api::new(api.url.clone())?.with_key(made["token"].as_str().context("no token")?))
}

/// The member of this name in each item of a list.
fn each<'a>(list: &'a Value, name: &str) -> Vec<&'a str> {
    list.as_array().into_iter().flatten().filter_map(|item| item[name].as_str()).collect()
}

async fn verify(api: &Api, claim: Value) -> Result<Value> {
    Ok(api.post("/v1/verify", json!({ "claims": [claim] })).await?["results"][0].take())
}

async fn freshness(world: &World, memory: &str) -> Result<Value> {
    Ok(world.memory(memory).await?["freshness"].take())
}

//! Search by identifiers, and in a store whose terms an earlier release made.

use anyhow::{Result, ensure};
use driftline_tests::service::PATIENCE;
use driftline_tests::stack::{Postgres, eventually};
use driftline_tests::world::{Storage, World};
use serde_json::{Value, json};

use crate::STORAGE;

async fn best(world: &World, query: &str) -> Result<Value> {
    Ok(world.api.post("/v1/memories/search", json!({ "query": query })).await?["results"][0]["text"].clone())
}

#[tokio::test]
async fn an_exact_identifier_comes_before_its_parts() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let cases = [
        ("3.4.12", "After a long week of trouble with the sync they went back to v3.4.12, which works.", "On 3.12.4."),
        (
            "ana.lee@example.com",
            "Invoices should now go to ana.lee@example.com, not the office.",
            "lee.ana@example.com",
        ),
        ("F#", "Most of their back end is written in F#.", "Grade F."),
        ("5550104477", "Reach them on (555) 010-4477.", "Fax 555-010-7744."),
        ("retry policy", "Changed maxRetryPolicy.", "Has a policy."),
    ];
    for (_, exact, other) in cases {
        world.remember(json!({ "text": exact })).await?;
        world.remember(json!({ "text": other })).await?;
    }
    for (query, exact, _) in cases {
        assert_eq!(best(&world, query).await?, exact);
    }
    Ok(())
}

#[tokio::test]
async fn terms_of_an_earlier_version_are_made_anew_in_the_background() -> Result<()> {
    let mut world = World::start(STORAGE).await?;
    world.remember(json!({ "text": "주문을 취소했습니다" })).await?;
    let outdate = "DELETE FROM terms WHERE term <> ''; UPDATE terms SET count = 0";
    match STORAGE {
        Storage::Sqlite => {
            sqlx::raw_sql(outdate).execute(&sqlx::SqlitePool::connect(&world.store_url).await?).await?;
        }
        Storage::Postgres => {
            let database = world.store_url.rsplit('/').next().unwrap_or_default();
            Postgres::shared().await.execute(database, outdate).await?;
        }
    }
    world.service.reconfigure(|config| config).await?;
    let is_found = async || {
        ensure!(best(&world, "주문").await? == "주문을 취소했습니다");
        Ok(())
    };
    eventually("the new terms", PATIENCE, is_found).await
}

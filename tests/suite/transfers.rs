//! F14 against real databases: money moves between rows without a pause, and a consistent batch must add up.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use driftline_tests::service::Api;
use driftline_tests::streamed::{Database, Streamed, both_ways};
use futures::future::try_join_all;
use serde_json::json;

const GROUPS: usize = 20;
const CLIENTS: usize = 8;
/// For each value mode. `DRIFTLINE_BATCHES` sets another number.
const USUAL_BATCHES: usize = 800;
/// Of a group's two wallets and its order.
const TOTAL: i64 = 300;

#[derive(Debug, Default)]
struct Counts {
    asked: usize,
    consistent: usize,
    torn: usize,
    /// Among the plain batches, which promise nothing.
    torn_unasked: usize,
}

fn schema() -> String {
    let rows = |count: usize| (0..count).map(|id| format!("({id}, 100)")).collect::<Vec<_>>().join(", ");
    let table = |name, count| {
        format!("CREATE TABLE {name} (id int PRIMARY KEY, cents int); INSERT INTO {name} VALUES {};", rows(count))
    };
    table("wallets", GROUPS * 2) + &table("orders", GROUPS)
}

/// Gives the number of transactions. Half of the groups rest at a time, so that the cache answers too.
async fn move_money(crm: &Streamed<'_>, is_over: &AtomicBool) -> Result<usize> {
    let mut rng = fastrand::Rng::with_seed(14);
    let mut count = 0;
    while !is_over.load(Ordering::Relaxed) {
        let group = rng.usize(..GROUPS / 2) * 2 + count / 200 % 2;
        let cents = rng.i32(-9..10);
        let add = |table: &str, id, cents| format!("UPDATE {table} SET cents = cents + {cents} WHERE id = {id};");
        let steps =
            [add("wallets", group, cents), add("orders", group, -2 * cents), add("wallets", group + GROUPS, cents)];
        crm.sql(&format!("BEGIN; {} COMMIT;", steps.concat())).await?;
        count += 1;
    }
    Ok(count)
}

/// Whether it is called consistent, and whether it adds up.
async fn ask(api: &Api, way: &str, group: usize, consistent: bool) -> Result<(bool, bool)> {
    let rows = [("wallets", group), ("orders", group), ("wallets", group + GROUPS)];
    let lookups = rows.map(|(table, id)| json!({ "entity": format!("{table}_{way}:{id}") }));
    let answer = api.post("/v1/knowledge/batch", json!({ "lookups": lookups, "consistent": consistent })).await?;
    let results = answer["results"].as_array().context("no results")?;
    let sum: Option<i64> = results.iter().map(|result| result["fields"]["cents"]["value"].as_i64()).sum();
    Ok((answer["consistent"] == true, sum == Some(TOTAL)))
}

/// Each consistent batch follows a plain one, which leaves the cache as mixed as it gets.
async fn ask_many(api: &Api, way: &str, batches: usize) -> Result<Counts> {
    let client = async |seed: usize| {
        let mut rng = fastrand::Rng::with_seed(seed as u64);
        let mut answers = Vec::new();
        for _ in 0..batches.div_ceil(CLIENTS) {
            let group = rng.usize(..GROUPS);
            answers.push([ask(api, way, group, false).await?, ask(api, way, group, true).await?]);
        }
        anyhow::Ok(answers)
    };
    let mut counts = Counts::default();
    for [(_, plain_adds_up), (is_consistent, adds_up)] in try_join_all((0..CLIENTS).map(client)).await?.concat() {
        counts.asked += 1;
        counts.consistent += usize::from(is_consistent);
        counts.torn += usize::from(is_consistent && !adds_up);
        counts.torn_unasked += usize::from(!plain_adds_up);
    }
    Ok(counts)
}

async fn no_torn_batch_is_called_consistent(database: Database) -> Result<()> {
    let batches = std::env::var("DRIFTLINE_BATCHES").map_or(Ok(USUAL_BATCHES), |text| text.parse())?;
    let crm = Streamed::start(database, &schema(), &(both_ways("wallets", "") + &both_ways("orders", ""))).await?;
    for way in ["reader", "feed"] {
        let is_over = AtomicBool::new(false);
        let asking = async {
            let counts = ask_many(&crm.service.api, way, batches).await;
            is_over.store(true, Ordering::Relaxed);
            counts
        };
        let (transactions, whole) = tokio::try_join!(move_money(&crm, &is_over), asking)?;
        println!("{database:?}, {way} values, {transactions} transactions: {whole:?}");
        assert_eq!(whole.torn, 0);
        assert!(whole.consistent * 100 >= whole.asked * 99, "{whole:?}");
    }
    crm.finish().await
}

#[tokio::test]
async fn on_postgres() -> Result<()> {
    no_torn_batch_is_called_consistent(Database::Postgres).await
}

#[tokio::test]
async fn on_mysql() -> Result<()> {
    no_torn_batch_is_called_consistent(Database::MySql).await
}

#[tokio::test]
async fn on_mariadb() -> Result<()> {
    no_torn_batch_is_called_consistent(Database::MariaDb).await
}

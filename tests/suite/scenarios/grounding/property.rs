//! Seeded runs of notes, changes, confirmations, exclusions and erasures. Each note is written twice, once with
//! `ground: false`: its mentions must never make the verdict better. No excluded or erased value may be matched, kept
//! or shown.

use anyhow::Result;
use driftline_tests::service::PATIENCE;
use driftline_tests::stack::eventually;
use driftline_tests::world::World;
use serde_json::{Value, json};

use super::{MODES, start};

const STEPS: usize = 40;
const VERDICTS: [&str; 5] = ["fresh", "unsourced", "unverified", "stale", "gone"];
const CELLS: [(&str, &str, i64, &str); 6] = [
    ("customer", "customers", 42, "city"),
    ("customer", "customers", 42, "plan"),
    ("customer", "customers", 42, "tax_id"),
    ("ticket", "tickets", 881, "status"),
    ("ticket", "tickets", 882, "status"),
    ("customer", "customers", 43, "city"),
];

struct Run {
    world: World,
    random: fastrand::Rng,
    /// For each cell, every value that it has had. Texts spell them in lower case, so only a match has the capital.
    values: Vec<Vec<String>>,
    /// The cells that are excluded or erased.
    hidden: Vec<usize>,
    /// A grounded memory, and its twin that is not.
    pairs: Vec<[String; 2]>,
    mentions_seen: usize,
}

impl Run {
    async fn change(&mut self, cell: usize) -> Result<()> {
        let word: String = (0..8).map(|_| self.random.lowercase()).collect();
        let (value, (_, table, id, column)) = (format!("Q{word}"), CELLS[cell]);
        self.world.change(table, id, &format!("{column} = '{value}'")).await?;
        self.values[cell].push(value);
        Ok(())
    }

    async fn write(&mut self) -> Result<()> {
        let mut text = format!("Note {}.", self.pairs.len());
        for _ in 0..self.random.usize(1..4) {
            let cell = self.random.usize(..CELLS.len());
            let ((kind, _, id, _), values) = (CELLS[cell], &self.values[cell]);
            let value = &values[values.len().saturating_sub(self.random.usize(1..3))];
            text += &format!(" For {kind} {id} it is {}.", value.to_lowercase());
        }
        let mut note = json!({ "text": text, "about": "customer:42", "ambiguous": self.random.u8(..5) == 0 });
        if self.random.bool() {
            note["depends_on"] = json!([{ "entity": "customer:42", "field": "credit" }]);
        }
        let grounded = self.world.remember(note.clone()).await?;
        (note["ground"], note["agent_id"]) = (false.into(), "plain".into());
        self.pairs.push([grounded, self.world.remember(note).await?]);
        Ok(())
    }

    async fn step(&mut self, n: usize) -> Result<()> {
        let (cell, pair) = (self.random.usize(..CELLS.len()), self.random.choice(&self.pairs).cloned());
        match self.random.u8(..10) {
            _ if n == STEPS / 2 => {
                self.world.api.post("/v1/erase", json!({ "entity": "ticket:881" })).await?;
                self.hidden.push(3);
            }
            _ if n == STEPS * 3 / 4 => {
                self.world
                    .service
                    .reconfigure(|it| it.replace("tax_id =", "plan = { exclude = true }\ntax_id ="))
                    .await?;
                self.hidden.push(1);
            }
            0..4 => self.write().await?,
            4..7 => self.change(cell).await?,
            7 => self.world.change("customers", 42, "credit = credit + 1").await?,
            8 => self.world.settle().await?,
            _ => {
                for id in pair.into_iter().flatten() {
                    self.world.api.post(&format!("/v1/memories/{id}/confirm"), "{}").await?;
                }
            }
        }
        Ok(())
    }

    async fn check(&mut self) -> Result<()> {
        let query = ["on_stale=flag", "on_stale=refresh"][self.random.usize(..2)];
        let page = self.world.api.get(&format!("/v1/memories?limit=1000&{query}")).await?;
        let find = |id: &str| {
            page["results"].as_array().expect("a list").iter().find(|memory| memory["id"] == id).expect("it is listed")
        };
        let rank =
            |memory: &Value| VERDICTS.iter().position(|verdict| memory["freshness"] == *verdict).expect("a verdict");
        for [grounded, plain] in &self.pairs {
            let (grounded, plain) = (find(grounded), find(plain));
            let is_worse_by_mention = grounded["freshness"] == "stale" && rank(plain) < rank(grounded);
            assert!(rank(grounded) == rank(plain) || is_worse_by_mention, "{grounded} against {plain}");
            self.mentions_seen += grounded["mentions"].as_array().expect("a list").len();
        }
        let export = self.world.api.request(reqwest::Method::GET, "/v1/export").send().await?.text().await?;
        let brief = self.world.api.post("/v1/context", json!({ "entities": ["customer:42"] })).await?;
        let shown = format!("{page}{export}{brief}");
        for value in self.hidden.iter().flat_map(|&cell| &self.values[cell]) {
            assert!(!shown.contains(value), "{value} is in {shown}");
        }
        Ok(())
    }

    async fn groundings(&self) -> Result<String> {
        let (url, sql) = (&self.world.store_url, "SELECT grounding FROM groundings");
        let rows: Vec<Vec<u8>> = if url.starts_with("postgres") {
            sqlx::query_scalar(sql).fetch_all(&sqlx::PgPool::connect(url).await?).await?
        } else {
            sqlx::query_scalar(sql).fetch_all(&sqlx::SqlitePool::connect(url).await?).await?
        };
        Ok(String::from_utf8(rows.concat())?)
    }
}

#[tokio::test]
async fn no_mention_improves_a_verdict_and_no_hidden_value_is_matched_kept_or_shown() -> Result<()> {
    for seed in 0..4 {
        println!("seed {seed}");
        let (world, random) = (start(MODES[seed % 2]).await?, fastrand::Rng::with_seed(seed as u64));
        let values = vec![Vec::new(); CELLS.len()];
        let mut run = Run { world, random, values, hidden: vec![2], pairs: Vec::new(), mentions_seen: 0 };
        for cell in 0..CELLS.len() {
            run.change(cell).await?;
        }
        for n in 0..STEPS {
            run.step(n).await?;
            run.check().await?;
        }
        assert!(run.mentions_seen > STEPS, "the run matched too little to show anything");
        for value in run.values[2].iter().chain(&run.values[3]) {
            assert!(!run.world.has_stored(value).await?, "{value} is in the store");
        }
        let is_dropped = async || {
            let groundings = run.groundings().await?;
            anyhow::ensure!(!run.values[1].iter().any(|value| groundings.contains(value)));
            Ok(())
        };
        eventually("the mentions of an excluded field to go", PATIENCE, is_dropped).await?;
    }
    Ok(())
}

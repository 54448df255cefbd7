//! Seeded sequences of all that is done to memories, beside a model of which must still be readable and which words must be nowhere.
//!
//! `DRIFTLINE_MODEL_SEEDS` sets how many sequences are run.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use driftline_tests::world::{World, now};
use fastrand::Rng;
use serde_json::{Value, json};

use super::leaks::all_answers;
use crate::STORAGE;

const USUAL_SEEDS: u64 = 3;
const STEPS: usize = 150;
const CUSTOMERS: &str = "WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 12)
                         INSERT INTO customers (id, name, city) SELECT id, 'name' || id || 'x', 'cityx' || id FROM n;";

/// What the docs promise of a text, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Life {
    None,
    /// Until an explicit save in this turn.
    Turn(u8),
    Lasting,
}

#[derive(Debug)]
struct Note {
    text: String,
    customer: i64,
    user: Option<u8>,
    life: Life,
}

impl Note {
    fn body(&self, mut terms: Value) -> Value {
        terms["text"] = self.text.clone().into();
        terms["about"] = format!("customer:{}", self.customer).into();
        terms["user_id"] = self.user.map(|user| format!("u{user}")).into();
        terms
    }

    fn is(&self, memory: &Value) -> bool {
        let body = self.body(json!({}));
        ["text", "about", "user_id"].iter().all(|member| memory[member] == body[member])
    }
}

struct Run {
    world: World,
    rng: Rng,
    notes: Vec<Note>,
    /// Neither erased nor merged away.
    customers: Vec<i64>,
    forbidden: BTreeSet<String>,
    exports: Vec<String>,
    serial: usize,
}

impl Run {
    /// The place of an earlier note, more often than not.
    fn note(&mut self) -> usize {
        if !self.notes.is_empty() && self.rng.u8(..4) > 0 {
            return self.rng.usize(self.notes.len().saturating_sub(6)..self.notes.len());
        }
        self.serial += 1;
        let customer = self.customers[self.rng.usize(..self.customers.len().min(3))];
        let user = Some(self.rng.u8(..3)).filter(|user| *user > 0);
        self.notes.push(Note { text: format!("Note x{}x.", self.serial), customer, user, life: Life::None });
        self.notes.len() - 1
    }

    async fn active(&self) -> Result<Vec<Value>> {
        let page = self.world.api.get("/v1/memories?limit=1000&on_stale=flag").await?;
        page["results"].as_array().cloned().context("no results")
    }

    async fn id_of(&self, n: usize) -> Result<Option<String>> {
        let memory = self.active().await?.into_iter().find(|memory| self.notes[n].is(memory));
        Ok(memory.and_then(|memory| memory["id"].as_str().map(String::from)))
    }

    async fn write(&mut self) -> Result<()> {
        let (n, turn) = (self.note(), self.rng.u8(..4));
        let (before, turn_id) = (self.notes[n].life, turn.to_string());
        let (terms, life) = match self.rng.u8(..7) {
            0 => (json!({ "volatility": "transient" }), before),
            1 => (json!({ "expires_at": now() }), Life::None),
            2 => (json!({ "turn_id": turn_id }), Life::Lasting),
            3 => (json!({}), Life::Lasting),
            _ if before == Life::None || before == Life::Turn(turn) => {
                (json!({ "turn_id": turn_id, "automatic": true }), Life::Turn(turn))
            }
            _ => (json!({ "turn_id": turn_id, "automatic": true }), Life::Lasting),
        };
        let reply = self.world.api.try_post("/v1/memories", self.notes[n].body(terms.clone())).await?;
        println!("write {:?} {terms}: {} {}", self.notes[n], reply.body["outcome"], reply.body["code"]);
        if reply.body["code"] == "suppressed" {
            return Ok(());
        }
        reply.ok()?;
        let user = self.notes[n].user;
        if terms == json!({ "turn_id": turn_id }) {
            let suppressed = self.notes.iter_mut().filter(|note| note.user == user && note.life == Life::Turn(turn));
            suppressed.for_each(|note| note.life = Life::None);
        }
        self.notes[n].life = life;
        Ok(())
    }

    /// Puts values of the source in pins and in corrections.
    async fn pin(&mut self) -> Result<()> {
        let field = if self.forbidden.contains("cityx") || self.rng.bool() { "name" } else { "city" };
        let id = self.customers[0];
        let claim = json!({ "field": field, "value": self.world.row("customers", id).await?[field] });
        self.world.remember(json!({ "text": "Claimed.", "about": format!("customer:{id}"), "claim": claim })).await?;
        self.world.change("customers", id, "city = city || 'z'").await?;
        self.world.api.look(&format!("customer/{id}")).await.map(drop)
    }

    async fn act(&mut self) -> Result<()> {
        let (n, action) = (self.note(), ["confirm", "dispute", "retract"][self.rng.usize(..3)]);
        let Some(id) = self.id_of(n).await? else { return Ok(()) };
        println!("{action} {:?}", self.notes[n]);
        if action == "retract" {
            self.notes[n].life = Life::None;
        }
        self.world.api.post(&format!("/v1/memories/{id}/{action}"), json!({})).await.map(drop)
    }

    async fn import(&mut self) -> Result<()> {
        let export = self.world.api.get("/v1/export").await?;
        // An export of one line reads as JSON.
        self.exports.push(export.as_str().map_or_else(|| export.to_string(), String::from));
        self.world.api.post("/v1/import", &self.exports[self.rng.usize(..self.exports.len())]).await?;
        let n = self.note();
        let answer = self.world.api.post("/v1/import", self.notes[n].body(json!({}))).await?;
        println!("import {:?}: {}", self.notes[n], answer["imported"]);
        if answer["imported"]["created"] == 1 {
            self.notes[n].life = Life::Lasting;
        }
        Ok(())
    }

    async fn merge(&mut self) -> Result<()> {
        let loser = self.customers.remove(self.rng.usize(..3));
        let survivor = self.customers[self.rng.usize(..2)];
        println!("merge {loser} into {survivor}");
        self.notes.iter_mut().filter(|note| note.customer == loser).for_each(|note| note.customer = survivor);
        let merge = json!({ "from": format!("customer:{loser}"), "into": format!("customer:{survivor}") });
        self.world.api.post("/v1/merge", merge).await.map(drop)
    }

    async fn erase(&mut self) -> Result<()> {
        let n = self.note();
        let Note { customer, user, .. } = self.notes[n];
        let (erasure, erased): (_, Vec<_>) = match user {
            Some(user) if self.rng.bool() => (
                json!({ "user_id": format!("u{user}") }),
                self.notes.extract_if(.., |note| note.user == Some(user)).collect(),
            ),
            _ => {
                self.customers.retain(|id| *id != customer);
                self.forbidden.insert(format!("name{customer}x"));
                let about = self.notes.extract_if(.., |note| note.customer == customer).collect();
                (json!({ "entity": format!("customer:{customer}"), "cascade": true }), about)
            }
        };
        println!("erase {erasure}");
        self.forbidden.extend(erased.into_iter().map(|note| note.text));
        self.world.api.post("/v1/erase", erasure).await.map(drop)
    }

    async fn exclude(&mut self) -> Result<()> {
        if self.forbidden.insert("cityx".into()) {
            self.world
                .service
                .reconfigure(|config| config.replace("tax_id =", "city.exclude = true\ntax_id ="))
                .await?;
        }
        Ok(())
    }

    async fn check_words(&self) -> Result<()> {
        let said = all_answers(&self.world.api, &format!("customer:{}", self.customers[0])).await?;
        let leaked: Vec<_> = self.forbidden.iter().filter(|word| said.contains(*word)).collect();
        ensure!(leaked.is_empty(), "{leaked:?} in {said}");
        Ok(())
    }

    async fn step(&mut self) -> Result<()> {
        let has_spare = self.customers.len() > 3;
        match self.rng.u8(..50) {
            0 | 1 if has_spare => self.merge().await?,
            2 if has_spare => self.erase().await?,
            3 if self.rng.u8(..3) == 0 => self.exclude().await?,
            4..=7 => self.import().await?,
            8..=11 => drop(self.world.api.post("/v1/memories/consolidate", json!({})).await?),
            12..=14 => self.pin().await?,
            15..=20 => self.act().await?,
            21..=23 => self.check_words().await?,
            _ => self.write().await?,
        }
        let active = self.active().await?;
        let lost =
            self.notes.iter().find(|note| note.life != Life::None && !active.iter().any(|memory| note.is(memory)));
        ensure!(lost.is_none(), "{lost:?} was lost");
        Ok(())
    }
}

#[tokio::test]
async fn nothing_confirmed_is_lost_and_nothing_erased_or_excluded_is_shown() -> Result<()> {
    let seeds = std::env::var("DRIFTLINE_MODEL_SEEDS").map_or(Ok(USUAL_SEEDS), |text| text.parse())?;
    for seed in 0..seeds {
        let world =
            World::with_schema(STORAGE, "reader", CUSTOMERS, |config| config + "[lifetimes]\ntransient = '1ms'")
                .await?;
        let (rng, customers) = (Rng::with_seed(seed), (1..=12).collect());
        let mut run = Run {
            world,
            rng,
            notes: Vec::new(),
            customers,
            forbidden: BTreeSet::new(),
            exports: Vec::new(),
            serial: 0,
        };
        for step in 0..STEPS {
            run.step().await.with_context(|| format!("at step {step} of seed {seed}"))?;
        }
        run.exclude().await?;
        run.check_words().await.with_context(|| format!("at the end of seed {seed}"))?;
    }
    Ok(())
}

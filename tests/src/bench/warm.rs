//! A replica that has followed a CRM, with a key and with three memories about each entity.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use driftline_store::Store;
use serde_json::{Value, json};

use super::copies::{About, copy_memories};
use super::crm::{Crm, caught_up};
use super::load::{Script, http, zipf};
use crate::service::{Api, Driftline};

pub const WORKING_SET: usize = 100_000;
const FIELDS: &str = "name,plan,city,seats,credit";

pub struct Warm {
    pub service: Driftline,
    pub api: Api,
    pub store: Store,
    pub store_url: String,
    pub key: String,
}

pub fn on_field(text: &str, id: usize, field: &str) -> Value {
    let entity = format!("customer:{id}");
    json!({ "text": text, "about": entity, "depends_on": [{ "entity": entity, "field": field }] })
}

impl Warm {
    /// The first `remembered` entities have memories: two that depend on a field, and one that mentions a value.
    pub async fn start(crm: &Crm, remembered: usize, settings: &str) -> Result<Self> {
        let (store, config) = crm.deployment().await?;
        let service = Driftline::start(&(config + settings)).await?;
        let key = service.cli(&["keys", "create"]).await?;
        let mut service = service;
        service.api = service.api.with_key(&key);
        caught_up(&service).await?;
        for memory in [
            on_field("On Growth, so may want the SSO add-on.", 1, "plan"),
            on_field("Based in Lisbon, so call before noon.", 1, "city"),
            json!({ "text": "Prefers email to phone calls while in Lisbon.", "about": "customer:1" }),
        ] {
            service.api.post("/v1/memories", memory).await?;
        }
        copy_memories(&store, remembered - 1, About::NextCustomers).await?;
        Ok(Self {
            api: service.api.clone(),
            service,
            store: Store::open(&store, 1, false).await?,
            store_url: store,
            key,
        })
    }

    pub fn port(&self) -> u16 {
        self.service.port()
    }

    /// Looks each of these up once.
    pub fn touch(&self, ids: RangeInclusive<usize>) -> Result<()> {
        let ids: Vec<_> = ids.collect();
        ids.chunks(100).map(|ids| self.batch(ids.iter().copied())).collect::<Script>().play(self.port(), 4).map(drop)
    }

    /// One answer's bytes, after checking that it is what the benchmark claims.
    pub async fn answer(&self) -> Result<String> {
        let answer = self.api.look(&format!("customer/4242?fields={FIELDS}")).await?;
        let verdicts =
            (0..3).map(|n| &answer["memories"][n]["freshness"]).filter(|verdict| *verdict == "fresh").count();
        ensure!(answer["freshness"] == "fresh" && verdicts == 2 && answer["memories"][2].is_object(), "{answer}");
        Ok(answer.to_string())
    }

    /// Zipf over the first `count` entities. `terms` is added to the query.
    pub fn lookups(&self, count: usize, terms: &str) -> Script {
        ids(count)
            .map(|id| http("GET", &format!("/v1/knowledge/customer/{id}?fields={FIELDS}{terms}"), &self.key, ""))
            .collect()
    }

    /// Of each entity in turn, in an order that is not that of the store's pages.
    pub fn each_once(&self, count: usize) -> Script {
        let mut ids: Vec<_> = (1..=count).collect();
        fastrand::Rng::with_seed(3).shuffle(&mut ids);
        ids.iter()
            .map(|id| http("GET", &format!("/v1/knowledge/customer/{id}?fields={FIELDS}"), &self.key, ""))
            .collect()
    }

    pub fn batches(&self) -> Script {
        ids(WORKING_SET).collect::<Vec<_>>().chunks(100).map(|ids| self.batch(ids.iter().copied())).collect()
    }

    pub fn post(&self, path: &str, body: &Value) -> Vec<u8> {
        http("POST", path, &self.key, &body.to_string())
    }

    fn batch(&self, ids: impl Iterator<Item = usize>) -> Vec<u8> {
        let lookups: Vec<_> = ids.map(|id| json!({ "entity": format!("customer:{id}"), "fields": FIELDS })).collect();
        self.post("/v1/knowledge/batch", &json!({ "lookups": lookups }))
    }
}

/// The sequence that every contender is asked for.
pub fn ids(count: usize) -> impl Iterator<Item = usize> {
    let mut rng = fastrand::Rng::with_seed(3);
    (0..1_000_000).map(move |_| zipf(&mut rng, count))
}

//! The differential run: drawn schemas and statements go through real Debezium, and the database itself is the oracle.
//!
//! `plan` draws the set-up, `statements` the changes, and `comparison` checks the answers after each round of them.
//! `docs/differential.md` gives the method.

mod comparison;
mod plan;
mod statements;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use crate::streamed::Streamed;
use crate::world::now;
use comparison::Comparison;
use plan::Plan;
use statements::Statements;

const ROUNDS: usize = 8;

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// These three were vouched for, and so compared.
    pub fields: u64,
    pub gone: u64,
    pub relations: u64,
    /// Fields that were not vouched for.
    pub flagged: u64,
    /// Wrong feed values of a kind that the guarantee lists.
    pub known_limits: u64,
    /// Entities of the table that nothing odd happens to, but for those that have just changed.
    pub plain_asked: u64,
    pub plain_vouched: u64,
}

impl Tally {
    pub fn checked(&self) -> u64 {
        self.fields + self.gone + self.relations
    }

    pub fn add(&mut self, more: Self) {
        self.fields += more.fields;
        self.gone += more.gone;
        self.relations += more.relations;
        self.flagged += more.flagged;
        self.known_limits += more.known_limits;
        self.plain_asked += more.plain_asked;
        self.plain_vouched += more.plain_vouched;
    }
}

pub struct Outcome {
    pub tally: Tally,
    /// The false answers, and all that led to them. The run ends with the first round that has any.
    pub failure: Option<String>,
}

/// `settings` are lines for `[sources.crm]`.
pub async fn run(seed: u64, settings: &[&'static str]) -> Result<Outcome> {
    let mut rng = Rng::with_seed(seed);
    let plan = Plan::draw(seed, &mut rng);
    let mut statements = Statements { plan: &plan, rng: &mut rng };
    let mut history = vec![plan.schema(), statements.first_rows()];
    let mut options = plan.options();
    options.source.extend(settings);
    let crm = Streamed::start_with(plan.database, &history.join(" "), &plan.entities(), &options).await?;

    let mut comparison = Comparison::new(&plan, &crm.service.api, &crm.url)?;
    for _ in 0..ROUNDS {
        comparison.refresh().await?;
        for statement in statements.round() {
            let outcome = if crm.sql(&statement).await.is_ok() { "" } else { " -- failed" };
            history.push(format!("{statement};{outcome}"));
        }
        let quiet = now();
        crm.catch_up().await.with_context(|| history[2..].join("\n"))?;
        comparison.compare(quiet).await?;
        if !comparison.wrong.is_empty() {
            break;
        }
    }
    let Comparison { tally, wrong, .. } = comparison;
    crm.finish().await?;
    ensure!(tally.checked() > 0, "nothing was vouched for");
    let failure = format!("{plan:?}\n{}\n{}", history.join("\n"), wrong.join("\n"));
    Ok(Outcome { tally, failure: (!wrong.is_empty()).then_some(failure) })
}

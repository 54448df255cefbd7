//! Whatever is being graded, behind one set of calls.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use prometheus::proto::MetricFamily;

use super::agent::{Agent, Launch};
use super::baseline::{Baseline, Forget};
use super::feed::Change;
use super::grade::{Answer, Belief};
use super::instance::{Instance, User};
use super::source::{Meter, Source};
use super::trace::{Fact, Note};
use crate::service::Service;

#[derive(Clone)]
pub enum Kind {
    Driftline { on_stale: &'static str },
    Agent(Launch),
    Baseline(Forget),
}

impl Kind {
    /// The subjects under test, then the baselines.
    pub fn lineup(agent: Option<Launch>, budget: Duration) -> Vec<Self> {
        let modes = || ["refresh", "flag", "refuse"].map(|on_stale| Self::Driftline { on_stale }).into();
        let mut kinds = agent.map_or_else(modes, |launch| vec![Self::Agent(launch)]);
        kinds.extend([Forget::Never, Forget::After(budget), Forget::OnEvent].map(Self::Baseline));
        kinds
    }

    pub fn name(&self) -> String {
        match self {
            Self::Driftline { on_stale } => format!("driftline-{on_stale}"),
            Self::Agent(_) => "agent".into(),
            Self::Baseline(Forget::Never) => "no-reconciliation".into(),
            Self::Baseline(Forget::After(_)) => "uniform-ttl".into(),
            Self::Baseline(Forget::OnEvent) => "events-only".into(),
        }
    }

    /// No two traces may use one `lane` at once. A Driftline that this starts is added to `services`.
    pub async fn start(
        &self,
        lane: u16,
        source: &Arc<Source>,
        budget: Duration,
        services: &mut Vec<Service>,
    ) -> Result<Subject> {
        let mut instance = async || {
            let (instance, service) = Instance::start(format!("{}-{lane}", self.name()), source, budget).await?;
            services.push(service);
            anyhow::Ok(Arc::new(instance))
        };
        let meter = Meter::new(source);
        Ok(match self {
            Self::Driftline { on_stale } => Subject::Driftline(User::new(instance().await?, on_stale)),
            Self::Agent(launch) => Subject::Agent(Agent::start(launch, meter, instance().await?, budget).await?.into()),
            Self::Baseline(forget) => Subject::Baseline(Baseline::new(*forget, meter)),
        })
    }
}

pub enum Subject {
    Driftline(User),
    Agent(Box<Agent>),
    Baseline(Baseline),
}

impl Subject {
    pub fn instance(&self) -> Option<Arc<Instance>> {
        match self {
            Self::Driftline(user) => Some(user.instance.clone()),
            Self::Agent(agent) => Some(agent.instance.clone()),
            Self::Baseline(_) => None,
        }
    }

    pub fn hear(&mut self, changes: &[Change]) {
        match self {
            // The feed pushes to the service itself.
            Self::Driftline(_) => {}
            Self::Agent(agent) => agent.hear(changes),
            Self::Baseline(baseline) => baseline.hear(changes),
        }
    }

    pub async fn learn(&mut self, fact: &Fact) -> Result<Answer> {
        match self {
            // With `flag` it would never come to know anything.
            Self::Driftline(user) => user.look_up(fact, "refresh").await,
            Self::Agent(agent) => agent.answer("learn", fact).await,
            Self::Baseline(baseline) => Ok(baseline.answer(fact).await),
        }
    }

    pub async fn remember(&mut self, fact: &Fact, belief: Belief, note: Option<&Note>) -> Result<()> {
        match self {
            Self::Driftline(user) => user.remember(fact, belief, note).await?,
            Self::Agent(agent) => agent.remember(fact, belief, note).await?,
            Self::Baseline(baseline) => baseline.remember(fact, belief),
        }
        Ok(())
    }

    pub async fn ask(&mut self, fact: &Fact) -> Result<Answer> {
        match self {
            Self::Driftline(user) => user.answer(fact).await,
            Self::Agent(agent) => agent.answer("ask", fact).await,
            Self::Baseline(baseline) => Ok(baseline.answer(fact).await),
        }
    }

    /// A running count of reads of the source. Only differences mean anything.
    pub fn reads(&self, metrics: &[MetricFamily]) -> Result<u64> {
        match self {
            Self::Driftline(user) => user.instance.reads(metrics),
            Self::Agent(agent) => Ok(agent.instance.reads(metrics)? + agent.meter.reads()),
            Self::Baseline(baseline) => Ok(baseline.meter.reads()),
        }
    }

    pub async fn finish(self) {
        if let Self::Agent(agent) = self {
            agent.finish().await;
        }
    }
}

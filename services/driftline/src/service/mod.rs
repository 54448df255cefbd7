//! Wiring: from a configuration to a running service, and its orderly end.

mod sources;
mod watch;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use driftline_api::{App, Demo};
use driftline_fields::Fields;
use driftline_ingest::Ingest;
use driftline_knowledge::Knowledge;
use driftline_memory::{Indexer, Memories};
use driftline_store::{Retention, Store, now};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use secrecy::ExposeSecret;
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::config::{Config, SourceSettings, StoreSettings};

/// How long requests in progress get to finish, and then the background work.
const GRACE: Duration = Duration::from_secs(10);
const BACKLOG: u32 = 4096;
const EXPIRE_EVERY: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Role {
    /// Answer agents, and take pushed feeds
    Api,
    /// Consume Kafka, and take pushed feeds
    Ingest,
    All,
}

pub struct Service {
    pub address: SocketAddr,
    store: Store,
    app: Arc<App>,
    server: tokio::task::JoinHandle<()>,
    /// None of these ends before `stop` is cancelled, unless it panics.
    tasks: JoinSet<()>,
    drain_delay: Duration,
    stop: CancellationToken,
}

pub async fn open_store(settings: &StoreSettings) -> anyhow::Result<Store> {
    Ok(Store::open(settings.url.expose_secret(), settings.max_connections, settings.migrate).await?)
}

/// Resolves on SIGTERM or Ctrl-C. From this call on, neither ends the process by itself.
pub fn shutdown_signal() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

fn listen_on(address: SocketAddr) -> std::io::Result<TcpListener> {
    // The usual soft limit of 1,024 open files is below the limit on connections.
    if let Ok((_, most)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);
    }
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

impl Service {
    pub async fn start(mut config: Config, role: Role, demo: Option<Arc<dyn Demo>>) -> anyhow::Result<Self> {
        let store = open_store(&config.store).await?;
        let origins = sources::open_readers(&mut config, &store).await?;
        let catalog = Arc::new(config.catalog);
        let cache_size = driftline_fields::CacheSize(config.cache.max_bytes);
        let fields = Fields::new(catalog.clone(), store.clone(), origins, cache_size).await?;
        let memories = Memories::new(store.clone(), fields.clone(), config.memory, cache_size);
        let knowledge = Arc::new(Knowledge::new(store.clone(), fields.clone(), memories.clone()));
        let mut ingests = BTreeMap::new();
        for source in catalog.sources.iter().filter(|source| source.feed.is_some()) {
            let keep_payloads = config.sources[&source.name].dead_letter_payloads;
            ingests.insert(
                source.name.clone(),
                Arc::new(
                    Ingest::new(&catalog, source.clone(), store.clone(), keep_payloads)
                        .with_webhook(&config.sources[&source.name].webhook)
                        .with_unwatched(watch::unwatched(&source.name, &config.sources[&source.name])),
                ),
            );
        }

        let app =
            App::new(knowledge.clone(), ingests.clone(), demo, config.limits, config.server.allowed_origins.clone())
                .await?;
        let listen = config.server.listen;
        let listener = listen_on(listen).with_context(|| format!("cannot listen on {listen}; set server.listen"))?;
        let address = listener.local_addr()?;
        if !address.ip().is_loopback() && !app.has_keys().await {
            tracing::warn!("there is no key yet, so only loopback is served; make one with `driftline keys create`");
        }
        let server = tokio::spawn(app.clone().serve(listener, role != Role::Ingest));
        let (tasks, stop, drain_delay) = (JoinSet::new(), CancellationToken::new(), config.server.drain_delay);
        let mut service = Self { address, store: store.clone(), app, server, tasks, drain_delay, stop };
        service.tasks.spawn(fields.run(service.stop.clone()));
        if role != Role::Ingest {
            service.keep_index(knowledge.clone());
        }
        let for_chores = knowledge.clone();
        service.keep(async move { for_chores.do_chores().await });
        service.keep(async move { knowledge.follower.run(config.cache.poll_interval).await });
        if config.cache.listen && role != Role::Ingest {
            let store = store.clone();
            service.keep(async move { store.listen().await });
        }
        for (name, ingest) in ingests.iter().filter(|(_, ingest)| !ingest.is_webhook()) {
            let is_only_source = catalog.sources.len() == 1;
            service
                .keep(watch::Watch::new(ingest.clone(), store.clone(), &config.sources[name], is_only_source)?.run());
        }
        if role != Role::Api {
            for (name, ingest) in ingests {
                service.follow_feed(ingest, &config.sources[&name])?;
            }
        }
        service.keep(memories.clone().embed_continually());
        if role != Role::Ingest {
            service.keep(memories.clone().sample_regularly());
        }
        service.keep(memories.consolidate_regularly());
        service.keep(expire(store, config.store));
        tracing::info!(%address, ?role, "listening");
        Ok(service)
    }

    /// Serves until `shutdown`. Then it finishes the requests in progress, commits what it holds and leaves its groups.
    pub async fn run_until(mut self, shutdown: impl Future<Output = ()>) -> anyhow::Result<()> {
        tokio::select! {
            () = shutdown => {}
            // A replica without its follower or writer would only look healthy, so it stops to be restarted.
            _ = self.tasks.join_next() => bail!("a background task failed"),
            ended = &mut self.server => bail!("the HTTP server stopped: {ended:?}"),
        }
        tracing::info!("draining");
        self.app.draining.cancel();
        tokio::time::sleep(self.drain_delay).await;
        self.app.closing.cancel();
        if tokio::time::timeout(GRACE, self.server).await.is_err() {
            tracing::warn!("some requests did not finish in time");
        }
        self.stop.cancel();
        let finish = async {
            while self.tasks.join_next().await.is_some() {}
            self.store.close().await;
        };
        if tokio::time::timeout(GRACE, finish).await.is_err() {
            tracing::warn!("background work did not finish in time; nothing that was confirmed is lost");
        }
        Ok(())
    }

    /// Runs work that may be dropped at any point.
    fn keep(&mut self, work: impl Future<Output = ()> + Send + 'static) {
        let work = self.stop.clone().run_until_cancelled_owned(work);
        self.tasks.spawn(async move { work.await.unwrap_or_default() });
    }

    fn keep_index(&mut self, knowledge: Arc<Knowledge>) {
        self.keep(knowledge.memories.clone().measure_index());
        let stop = self.stop.clone();
        self.tasks.spawn(async move {
            let indexer = Indexer::new(knowledge.memories.clone());
            stop.run_until_cancelled(knowledge.keep_index(&indexer)).await;
            indexer.resign().await;
        });
    }

    fn follow_feed(&mut self, ingest: Arc<Ingest>, settings: &SourceSettings) -> anyhow::Result<()> {
        if let Some(heartbeat) = sources::heartbeat(ingest.source(), settings)? {
            self.keep(heartbeat.run());
        }
        let Some(kafka) = &settings.kafka else { return Ok(()) };
        if let Some(signal) = &settings.signal {
            self.keep(driftline_kafka::ask_for_snapshots(kafka.clone(), signal.clone(), ingest.clone()));
        }
        self.tasks.spawn(driftline_kafka::consume(kafka.clone(), ingest, self.stop.clone()));
        Ok(())
    }
}

async fn expire(store: Store, settings: StoreSettings) {
    let retention = Retention {
        log: settings.log_retention,
        reads: settings.read_retention,
        replies: settings.idempotency_retention,
        dead_letters: settings.dead_letter_retention,
        audit: settings.audit_retention,
    };
    loop {
        tokio::time::sleep(EXPIRE_EVERY.min(retention.log).max(Duration::from_secs(1))).await;
        if let Err(error) = store.expire(&retention, now()).await {
            tracing::warn!(%error, "nothing was expired this time");
        }
    }
}

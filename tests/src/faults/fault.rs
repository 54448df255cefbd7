//! The faults. Each is caused, held while the quiet rows change, and undone. Nothing else is repaired.

use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::time::sleep;

use super::Run;
use super::cluster::{CONNECTOR, PARTITIONS};
use super::history::Kind;
use super::source::{COPIED, DATABASE, QUIET};
use super::witness::Witness;
use crate::service::PATIENCE;
use crate::stack::{Child, eventually};

const BRIEF: Duration = Duration::from_secs(2);
/// Longer than the sessions of the consumer group and of Connect, and than the shorter budgets.
const LONG: Duration = Duration::from_secs(8);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Process {
    Api,
    Ingest,
    Connect,
    Broker,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Kill(Process),
    Pause(Process),
    FreezeWalsender,
    RestartBroker,
    RestartStore,
    CutStoreLink,
    BlackholeStoreLink,
    ExpireOffsets,
    RecreateTopics,
    RestartInsideCopy,
    Unpublish,
}

impl Fault {
    /// The one that may lose changes in silence comes last, since its wrong feed values could outlast it.
    pub const ALL: [(&str, Self); 17] = [
        ("kill-api", Self::Kill(Process::Api)),
        ("pause-api", Self::Pause(Process::Api)),
        ("kill-ingest", Self::Kill(Process::Ingest)),
        ("pause-ingest", Self::Pause(Process::Ingest)),
        ("kill-connect", Self::Kill(Process::Connect)),
        ("pause-connect", Self::Pause(Process::Connect)),
        ("kill-broker", Self::Kill(Process::Broker)),
        ("pause-broker", Self::Pause(Process::Broker)),
        ("freeze-walsender", Self::FreezeWalsender),
        ("restart-broker", Self::RestartBroker),
        ("restart-store", Self::RestartStore),
        ("cut-store-link", Self::CutStoreLink),
        ("blackhole-store-link", Self::BlackholeStoreLink),
        ("expire-offsets", Self::ExpireOffsets),
        ("recreate-topics", Self::RecreateTopics),
        ("unpublish-tables", Self::Unpublish),
        ("restart-inside-copy", Self::RestartInsideCopy),
    ];

    pub(super) fn loses_changes(self) -> bool {
        matches!(self, Self::RestartInsideCopy)
    }

    /// Whether changes go unread, which Driftline must notice.
    pub(super) fn raises_doubt(self) -> bool {
        matches!(self, Self::ExpireOffsets | Self::RecreateTopics | Self::Unpublish)
    }
}

/// A stopped Postgres process would keep its server from ever shutting down.
struct Frozen(Pid);

impl Drop for Frozen {
    fn drop(&mut self) {
        let _ = kill(self.0, Signal::SIGCONT);
    }
}

impl Run {
    /// Returns once the fault has been undone.
    pub(super) async fn inflict(&mut self, fault: Fault) -> Result<()> {
        if fault.loses_changes() && self.witness.is_none() {
            self.witness = Some(Witness::start(&self.cluster.kafka)?);
        }
        match fault {
            Fault::Kill(process) => {
                self.child(process).kill().await?;
                self.hold(if process == Process::Ingest { LONG } else { BRIEF }).await?;
                match process {
                    Process::Api => self.cluster.api[0].start_again().await,
                    Process::Ingest => self.cluster.ingest[0].start_again().await,
                    Process::Connect => self.cluster.connect.start_again().await,
                    Process::Broker => self.cluster.kafka.start_again().await,
                }
            }
            Fault::Pause(process) => {
                self.child(process).pause()?;
                self.hold(LONG).await?;
                self.child(process).resume()
            }
            Fault::FreezeWalsender => {
                let pid = self.cluster.connect.walsender(CONNECTOR).await?.context("there is no walsender")?;
                let frozen = Frozen(Pid::from_raw(pid.cast_signed()));
                kill(frozen.0, Signal::SIGSTOP)?;
                self.hold(LONG).await
            }
            Fault::RestartBroker => {
                self.cluster.kafka.process().terminate().await?;
                self.hold(BRIEF).await?;
                self.cluster.kafka.start_again().await
            }
            Fault::RestartStore => {
                self.cluster.store.kill().await?;
                self.hold(BRIEF).await?;
                self.cluster.store.start_again().await
            }
            Fault::CutStoreLink => {
                self.cluster.store_link.cut().await;
                self.hold(LONG).await?;
                self.cluster.store_link.restore().await
            }
            Fault::BlackholeStoreLink => {
                self.cluster.store_link.blackhole();
                self.hold(LONG).await?;
                self.cluster.store_link.restore().await
            }
            Fault::ExpireOffsets | Fault::RecreateTopics => self.destroy_unread_records(fault).await,
            Fault::RestartInsideCopy => self.restart_inside_copy().await,
            Fault::Unpublish => {
                let source = &self.cluster.source_server;
                source.execute(DATABASE, "ALTER PUBLICATION crm DROP TABLE customers, tickets").await?;
                self.hold(BRIEF * 2).await?;
                source.execute(DATABASE, "ALTER PUBLICATION crm ADD TABLE customers, tickets").await
            }
        }
    }

    fn child(&mut self, process: Process) -> &mut Child {
        match process {
            Process::Api => &mut self.cluster.api[0].process,
            Process::Ingest => &mut self.cluster.ingest[0].process,
            Process::Connect => self.cluster.connect.process(),
            Process::Broker => self.cluster.kafka.process(),
        }
    }

    /// These sleeps are the length of the fault. They wait for nothing.
    async fn hold(&self, length: Duration) -> Result<()> {
        sleep(length / 4).await;
        self.cluster.source.stir(QUIET).await?;
        sleep(length * 3 / 4).await;
        Ok(())
    }

    async fn destroy_unread_records(&mut self, fault: Fault) -> Result<()> {
        let kafka = &self.cluster.kafka;
        self.cluster.ingest.iter().try_for_each(|replica| replica.process.pause())?;
        self.hold(BRIEF * 2).await?;
        for topic in Kind::ALL.map(Kind::topic) {
            if fault == Fault::ExpireOffsets {
                for partition in 0..PARTITIONS {
                    kafka.delete_records(&topic, partition, -1).await?;
                }
            } else {
                kafka.delete_topic(&topic).await?;
                let back = async || {
                    ensure!(kafka.partitions(&topic).await? > 0, "it is missing");
                    Ok(())
                };
                eventually("the connector to create the topic again", PATIENCE, back).await?;
            }
        }
        self.cluster.ingest.iter().try_for_each(|replica| replica.process.resume())
    }

    async fn restart_inside_copy(&mut self) -> Result<()> {
        for api in self.cluster.apis() {
            self.lookups.ask_for_watched(&api).await?;
        }
        self.lookups.watching_copy.store(true, Ordering::Relaxed);
        let witness = self.witness.as_ref().context("there is no witness")?;
        let copy = self.cluster.source.copy().await?;
        let flowing = async || {
            ensure!(witness.of(copy, |seen| seen.entities.len()).await > COPIED.len() / 10, "few rows have arrived");
            Ok(())
        };
        eventually("the COPY to begin reaching Kafka", PATIENCE, flowing).await?;
        self.cluster.connect.restart_connector(CONNECTOR).await?;
        let split = async || {
            ensure!(witness.of(copy, |seen| seen.runs.len()).await > 1, "one run sent all that arrived");
            Ok(())
        };
        eventually("a second connector run to send the rest of the COPY", PATIENCE, split).await
    }
}

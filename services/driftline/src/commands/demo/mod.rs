//! `driftline demo`: the real service, on a sample CRM and a broker inside this process.

mod agent;
mod crm;
mod story;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use crm::Crm;

use crate::client::Target;
use crate::config;
use crate::service::{Role, Service, shutdown_signal};
use crate::terminal::print;

const CONFIG: &str = r#"
[server]
listen = "${LISTEN}"

[store]
url = "sqlite://${FOLDER}/driftline.db"

[sources.crm]
format = "debezium"
heartbeat_table = "cdc_heartbeat"
kafka = { brokers = "${BROKERS}", topics = ['^crm\..*'] }
reader = { url = "sqlite://${FOLDER}/crm.db" }

[entities.customer]
source = "crm"
table = "customers"
key = ["id"]
expose = "all"
volatility = "slow"
find_by = [["lower(name)"], ["city"]]

[entities.ticket]
source = "crm"
table = "tickets"
key = ["id"]
expose = "all"
belongs_to = { customer = { by = "customer_id", as = "tickets" } }
"#;

const HEARTBEAT_EVERY: Duration = Duration::from_millis(250);
const CHANGE_EVERY: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// Exit after the story, instead of staying up
    #[arg(long)]
    once: bool,
    /// A port on 127.0.0.1 [default: 7410, or any free one if that is taken]
    #[arg(long)]
    port: Option<u16>,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let shutdown = shutdown_signal()?;
    let folder = tempfile::Builder::new().prefix("driftline-demo-").tempdir()?;
    let crm = Arc::new(Crm::create(&folder.path().join("crm.db")).await?);
    let usual =
        TcpListener::bind(config::DEFAULT_LISTEN).and_then(|free| free.local_addr()).ok().filter(|_| !args.once);
    let listen = SocketAddr::from((Ipv4Addr::LOCALHOST, args.port.or(usual.map(|usual| usual.port())).unwrap_or(0)));
    let variables = |name: &str| match name {
        "LISTEN" => Some(listen.to_string()),
        "FOLDER" => Some(folder.path().display().to_string()),
        "BROKERS" => Some(crm.brokers().to_owned()),
        _ => None,
    };
    let service = Service::start(config::parse(CONFIG, "the demo", &variables)?, Role::All, Some(crm.clone())).await?;
    let url = format!("http://{}", service.address);
    let client = Target { url: Some(url.clone()), config: None, key: None }.client()?;

    let show = async {
        story::tell(&client, &crm).await?;
        if !args.once {
            agent::remember(&client).await?;
            crm.garble().await?;
            print(&invitation(&url))?;
            tokio::try_join!(keep_changing(&crm), agent::keep_looking(&client))?;
        }
        Ok(())
    };
    let mut result = Ok(());
    let until = async {
        tokio::select! {
            () = shutdown => {}
            shown = show => result = shown,
            failed = keep_beating(&crm) => result = failed,
        }
    };
    service.run_until(until).await?;
    result
}

async fn keep_beating(crm: &Crm) -> anyhow::Result<()> {
    loop {
        tokio::time::sleep(HEARTBEAT_EVERY).await;
        crm.beat().await?;
    }
}

async fn keep_changing(crm: &Crm) -> anyhow::Result<()> {
    loop {
        tokio::time::sleep(CHANGE_EVERY).await;
        crm.drift().await?;
    }
}

fn invitation(url: &str) -> String {
    format!(
        r#"
Driftline is still up, and the CRM changes every {CHANGE_EVERY:?}. Ctrl-C stops it.
Open the console at {url}/ to edit the CRM and pause the feed, or try these:

  curl '{url}/v1/knowledge/customer/42'
  curl '{url}/v1/knowledge/customer/42?fields=seats&on_stale=flag'
  curl '{url}/v1/knowledge/customer/42/tickets'
  curl {url}/v1/verify -d '{{"claims":[{{"entity":"customer:42","field":"plan","value":"Growth"}}]}}'
  curl {url}/v1/memories -d '{{"text":"Works from Lisbon.","about":"customer:42"}}'
  curl '{url}/v1/memories?freshness=stale'
  curl -N {url}/v1/changes
  curl {url}/v1/status"#
    )
}

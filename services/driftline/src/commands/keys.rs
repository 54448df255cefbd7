//! `driftline keys`. It works on the store directly, so the first key needs no key.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use driftline_api::keys::{Scope, mint};
use driftline_core::{Catalog, EntityId, parse_duration};
use driftline_store::{KeyRow, Store, now};

use super::ConfigFile;
use crate::service::open_store;
use crate::terminal::{print, printable, table};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigFile,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a key and print it. It cannot be shown again
    Create(Create),
    /// List the keys, without their secrets
    List,
    /// Make a successor to a key and print it. The old one works for a while longer
    Rotate {
        /// The key's id, from `keys list`
        id: String,
        /// How long the old key goes on working
        #[arg(long, value_parser = parse_duration, value_name = "DURATION", default_value = "1h")]
        after: Duration,
    },
    /// Make a key stop working, on every replica
    Revoke {
        /// The key's id, from `keys list`
        id: String,
        /// Let it work for this much longer, while its successor is rolled out
        #[arg(long, value_parser = parse_duration, value_name = "DURATION", default_value = "0s")]
        after: Duration,
    },
}

#[derive(clap::Args)]
struct Create {
    /// Recorded as the author of the key's memories [default: the key's id]
    #[arg(long)]
    name: Option<String>,
    #[arg(long, default_value = "default")]
    tenant: String,
    /// Any of read, write, feed:<source> and admin, between commas
    #[arg(long, alias = "scope", value_delimiter = ',', default_value = "read,write")]
    scopes: Vec<Scope>,
    /// Bind the key to one user's memories
    #[arg(long)]
    user_id: Option<String>,
    /// Hold the key to one entity, its descendants and the public types
    #[arg(long, value_name = "TYPE:ID")]
    entity: Option<String>,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let config = args.config.load()?;
    let store = open_store(&config.store).await?;
    let result = match args.action {
        Action::Create(wanted) => create(&store, &config.catalog, wanted).await,
        Action::List => list(&store.keys().await?),
        Action::Rotate { id, after } => rotate(&store, &config.catalog, id_of(&id), after).await,
        Action::Revoke { id, after } => revoke(&store, id_of(&id), after).await.and_then(|said| Ok(print(&said)?)),
    };
    store.close().await;
    result
}

async fn create(store: &Store, catalog: &Catalog, wanted: Create) -> anyhow::Result<()> {
    let Create { name, tenant, scopes, user_id, entity } = wanted;
    for (flag, text) in [("--name", name.as_ref()), ("--tenant", Some(&tenant)), ("--user-id", user_id.as_ref())] {
        ensure!(text.is_none_or(|text| (1..=256).contains(&text.len())), "{flag} must be 1 to 256 bytes");
    }
    ensure!(
        name.as_deref() != Some(driftline_memory::SYSTEM),
        "that name marks Driftline's own entries; choose another"
    );
    ensure!(user_id.is_none() || !scopes.contains(&Scope::Admin), "an admin key cannot be bound to one user");
    for scope in &scopes {
        if let Scope::Feed(source) = scope
            && catalog.source(source).is_none_or(|source| *source.tenant != *tenant)
        {
            bail!("tenant {tenant} has no source {source:?} in the configuration; check --tenant and --config");
        }
    }
    if let Some(entity) = &entity {
        let (kind, id) = entity.split_once(':').context("--entity takes a type, a colon and an id, as in org:7")?;
        let ty = catalog
            .entity_type(&tenant, kind)
            .with_context(|| format!("tenant {tenant} has no entity type {kind:?}"))?;
        ensure!(!id.is_empty(), "--entity has no id after its colon");
        let columns: Vec<_> = ty.key.iter().map(|column| ty.column_type(column).cloned()).collect();
        EntityId::parse(id, &columns).with_context(|| format!("--entity is not an id of {kind}"))?;
        let is_plain = |scope: &Scope| matches!(scope, Scope::Read | Scope::Write);
        ensure!(scopes.iter().all(is_plain), "a key that is held to an entity can have only the scopes read and write");
    }
    let (key, row) = mint(&tenant, name.as_deref(), &scopes, user_id.as_deref(), entity.as_deref())?;
    store.add_key(&row).await?;
    eprintln!("Key {} for tenant {tenant}, with scopes {}. It is shown only once:", row.id, row.scopes.join(", "));
    Ok(print(&key)?)
}

fn list(keys: &[KeyRow]) -> anyhow::Result<()> {
    if keys.is_empty() {
        return Ok(print("There are no keys, so Driftline serves loopback only.\n")?);
    }
    let row = |key: &KeyRow| {
        let state = match key.revoked_at {
            Some(at) if at > now() => format!("until {at}"),
            Some(_) => "revoked".into(),
            None => "active".into(),
        };
        let user = key.user_id.as_deref().unwrap_or("-");
        [&key.id, &key.name, &key.tenant, &key.scopes.join(","), user, &state, key.entity.as_deref().unwrap_or("-")]
            .map(printable)
    };
    let heading = ["ID", "NAME", "TENANT", "SCOPES", "USER", "STATE", "ENTITY"].map(String::from);
    let rows: Vec<_> = [heading].into_iter().chain(keys.iter().map(row)).collect();
    Ok(print(&table(&rows).join("\n"))?)
}

/// The whole key may be given too. Its secret must not reach a message.
fn id_of(given: &str) -> &str {
    given.strip_prefix("dl_").and_then(|rest| rest.split('_').next()).unwrap_or(given)
}

/// The successor comes first, so that a failure leaves a key that works.
async fn rotate(store: &Store, catalog: &Catalog, id: &str, after: Duration) -> anyhow::Result<()> {
    let old = store.keys().await?.into_iter().find(|key| key.id == id && key.revoked_at.is_none_or(|at| at > now()));
    let old = old.with_context(|| format!("there is no working key {id:?}; `driftline keys list` shows the ids"))?;
    let scopes =
        old.scopes.iter().map(|scope| scope.parse()).collect::<Result<_, String>>().map_err(anyhow::Error::msg)?;
    create(
        store,
        catalog,
        Create { name: Some(old.name), tenant: old.tenant, scopes, user_id: old.user_id, entity: old.entity },
    )
    .await?;
    eprintln!("{}", revoke(store, id, after).await?);
    Ok(())
}

/// Returns what to tell the operator.
async fn revoke(store: &Store, id: &str, after: Duration) -> anyhow::Result<String> {
    let receipt = store.revoke_key(id, now() + after).await?;
    receipt.with_context(|| format!("there is no key {id:?}; `driftline keys list` shows the ids"))?;
    Ok(format!("Key {id} {}.", if after.is_zero() { "is revoked".into() } else { format!("ends in {after:?}") }))
}

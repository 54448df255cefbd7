//! M1 and M5: memories under concurrent writers, and the replies that make a retry safe.

use anyhow::{Context, Result};
use driftline_store::{Among, NewEntry, Store};
use futures::future::{join_all, try_join_all};

use super::{Rig, append, entry, ids, last_of};

const RIVALS: [&str; 6] = ["r0", "r1", "r2", "r3", "r4", "r5"];

async fn two_replicas(rig: &Rig) -> Result<[Store; 2]> {
    Ok([rig.store.clone(), rig.replica().await?])
}

#[tokio::test]
async fn writers_that_lock_a_chain_extend_it_one_after_another() -> Result<()> {
    let rig = Rig::new().await?;
    let stores = two_replicas(&rig).await?;
    append(&rig.store, "acme", entry("root")).await?;
    let revise = async |(id, store): (&'static str, &Store)| {
        let mut tx = store.write_memories("acme").await?;
        let last = last_of(&mut tx, "root").await?;
        tx.append(&NewEntry { supersedes: Some(&last), ..entry(id) }).await?;
        anyhow::Ok((tx.commit().await?.cursor().seq, id))
    };
    let mut commits = try_join_all(RIVALS.into_iter().zip(stores.iter().cycle()).map(revise)).await?;
    commits.sort_unstable();

    let rows = rig.store.chains("acme", vec!["root"]).await?;
    let after = |id: &&str| rows.iter().find(|row| row.prev.as_deref() == Some(*id)).map(|row| &*row.id);
    let linked: Vec<_> = std::iter::successors(Some("root"), after).skip(1).collect();
    assert_eq!(linked, commits.iter().map(|(_, id)| *id).collect::<Vec<_>>());
    assert!(rows.iter().all(|row| row.latest == linked[RIVALS.len() - 1]));
    Ok(())
}

#[tokio::test]
async fn a_chain_cannot_fork_even_if_its_writers_skip_the_lock() -> Result<()> {
    let rig = Rig::new().await?;
    let stores = two_replicas(&rig).await?;
    let start = append(&rig.store, "acme", entry("root")).await?;
    let root = rig.store.entries("acme", vec!["root"]).await?.remove(0);
    let rivals = RIVALS.into_iter().zip(stores.iter().cycle());
    let rivals = rivals.map(|(id, store)| append(store, "acme", NewEntry { supersedes: Some(&root), ..entry(id) }));
    let outcomes = join_all(rivals).await;

    let winners: Vec<_> = RIVALS.into_iter().zip(&outcomes).filter(|(_, won)| won.is_ok()).map(|(id, _)| id).collect();
    assert_eq!(winners.len(), 1, "{outcomes:?}");
    assert_eq!(ids(&rig.store.entries("acme", RIVALS.to_vec()).await?), winners);
    let log = rig.store.tail(start, 10).await?;
    let ended = log.iter().flat_map(|logged| &logged.entry.memories).filter_map(|change| change.ended.as_deref());
    assert_eq!(ended.collect::<Vec<_>>(), ["root"]);
    Ok(())
}

#[tokio::test]
async fn of_concurrent_twins_one_is_written_and_the_rest_find_it() -> Result<()> {
    let rig = Rig::new().await?;
    let stores = two_replicas(&rig).await?;
    let write = async |(id, store): (&'static str, &Store)| {
        let mut tx = store.write_memories("acme").await?;
        tx.lock_user("").await?;
        let twin = tx.find(Among::Fingerprint("same")).await?.pop();
        if twin.is_none() {
            tx.append(&NewEntry { fingerprint: "same", ..entry(id) }).await?;
        }
        tx.commit().await?;
        anyhow::Ok(twin.map_or_else(|| id.to_owned(), |twin| twin.id))
    };
    let mut told = try_join_all(RIVALS.into_iter().zip(stores.iter().cycle()).map(write)).await?;
    told.dedup();
    assert_eq!(told.len(), 1);
    assert_eq!(ids(&rig.store.entries("acme", RIVALS.to_vec()).await?), told);
    Ok(())
}

#[tokio::test]
async fn concurrent_retries_of_one_request_all_get_the_first_reply() -> Result<()> {
    let rig = Rig::new().await?;
    let stores = two_replicas(&rig).await?;
    let request = async |(id, store): (&'static str, &Store)| {
        let mut tx = store.write_memories("acme").await?;
        if let Some(reply) = tx.lock_requests(vec!["key"]).await?.remove("key") {
            tx.abandon().await;
            return anyhow::Ok((reply.entry, reply.receipt.cursor()));
        }
        tx.append(&entry(id)).await?;
        tx.replies.push(super::reply(id));
        Ok((id.to_owned(), tx.commit().await?.cursor()))
    };
    let mut told = try_join_all(RIVALS.into_iter().zip(stores.iter().cycle()).map(request)).await?;
    told.dedup();

    let reply = rig.store.reply("acme", "key").await?.context("no reply was kept")?;
    assert_eq!([&reply.request, &reply.outcome], ["digest", "created"]);
    assert_eq!(ids(&rig.store.entries("acme", RIVALS.to_vec()).await?), [&reply.entry]);
    assert_eq!(told, [(reply.entry, reply.receipt.cursor())]);
    assert!(rig.store.reply("birch", "key").await?.is_none());
    Ok(())
}

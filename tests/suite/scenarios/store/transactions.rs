//! F2: a source's transaction happens whole or not at all, however it ends.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use anyhow::Result;
use driftline_core::{Applied, Effects, EntityId};
use driftline_store::{SourceTx, Store, now};
use futures::future::try_join_all;

use super::{Crm, Rig, append, entry, ids};

/// A change to every table that a source's transaction writes.
async fn stage_all<'a>(crm: &'a Crm, store: &'a Store) -> Result<(SourceTx<'a>, Effects)> {
    let (mut tx, effects) = crm.stage(store, &["42"]).await?;
    tx.dead_letters.push(crm.letter(0, now()));
    tx.reads.push(crm.read("42", 1, now()));
    Ok((tx, effects))
}

/// How much of that can be seen: in the ledger, the marks, the reads, the dead letters and the log.
async fn traces(crm: &Crm, store: &Store) -> Result<[i64; 5]> {
    let facts = crm.facts(store, "42").await?;
    let (offset, letters) = (crm.offset(store).await?, store.count_dead_letters(&crm.source).await?);
    Ok([offset, facts.mark.version.0.try_into()?, facts.read.is_some().into(), letters, store.head().await?.seq])
}

/// Drops `work` the `waits`-th time that it has to wait, unless it finishes first.
async fn hang_up<T>(mut waits: usize, work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    poll_fn(|context| match work.as_mut().poll(context) {
        Poll::Ready(done) => Poll::Ready(Some(done)),
        Poll::Pending if waits == 1 => Poll::Ready(None),
        Poll::Pending => {
            waits -= 1;
            Poll::Pending
        }
    })
    .await
}

#[tokio::test]
async fn the_ledger_the_marks_and_the_log_appear_together() -> Result<()> {
    let (rig, crm) = (Rig::new().await?, Crm::new("acme", "crm"));
    let (replica, start) = (rig.replica().await?, rig.store.head().await?);
    let (tx, effects) = stage_all(&crm, &rig.store).await?;
    assert_eq!(traces(&crm, &replica).await?, [0; 5]);

    let (receipt, ledger) = tx.commit(&effects).await?;
    assert_eq!(traces(&crm, &replica).await?, [1; 5]);
    assert_eq!(receipt.storage(), format!("{:?}", crate::STORAGE).to_lowercase());
    let snapshot = replica.starting_point().await?;
    assert_eq!((snapshot.cursor, snapshot.ledgers), (receipt.cursor(), vec![("acme".into(), "crm".into(), ledger)]));
    let logged = replica.tail(start, 10).await?.remove(0);
    assert_eq!((logged.cursor, &*logged.entry.tenant), (receipt.cursor(), "acme"));
    assert_eq!(logged.entry.marks, [("customer".into(), vec![(EntityId::stored("42"), Applied::All)])]);
    Ok(())
}

#[tokio::test]
async fn an_abandoned_or_dropped_transaction_leaves_nothing() -> Result<()> {
    let (rig, crm) = (Rig::with_pool(1).await?, Crm::new("acme", "crm"));
    stage_all(&crm, &rig.store).await?.0.abandon().await;
    drop(stage_all(&crm, &rig.store).await?);
    for abandon in [true, false] {
        let mut tx = rig.store.write_memories("acme").await?;
        tx.append(&entry("lost")).await?;
        if abandon {
            tx.abandon().await;
        }
    }
    assert_eq!(traces(&crm, &rig.store).await?, [0; 5]);
    assert!(rig.store.starting_point().await?.ledgers.is_empty());

    // Nor does the next commit on that pool bring any of it along.
    assert_eq!(append(&rig.store, "acme", entry("kept")).await?.seq, 1);
    assert_eq!(ids(&rig.replica().await?.entries("acme", vec!["lost", "kept"]).await?), ["kept"]);
    crm.touch(&rig.store, &["42"]).await?;
    assert_eq!((crm.offset(&rig.store).await?, crm.version(&rig.store, "42").await?), (1, 1));
    Ok(())
}

#[tokio::test]
async fn a_client_hangs_up_just_as_its_transaction_begins_and_later_writes_commit() -> Result<()> {
    let rig = Rig::with_pool(1).await?;
    let (store, replica) = (&rig.store, rig.replica().await?);
    for writing in [true, false] {
        let begin = async || match writing {
            true => store.write_memories("acme").await.map(drop),
            false => store.head().await.map(drop),
        };
        for waits in 1.. {
            let finished = hang_up(waits, begin()).await.transpose()?.is_some();
            let id = format!("{writing}-{waits}");
            let cursor = append(store, "acme", entry(&id)).await?;
            assert_eq!(replica.head().await?, cursor, "after hanging up at wait {waits}");
            assert_eq!(ids(&replica.entries("acme", vec![&id]).await?), [&id]);
            if finished {
                break;
            }
        }
    }
    assert!(replica.head().await?.seq > 2, "nothing was interrupted");
    Ok(())
}

#[tokio::test]
async fn a_commit_that_is_interrupted_at_any_point_happens_whole_or_not_at_all() -> Result<()> {
    let (rig, crm) = (Rig::with_pool(1).await?, Crm::new("acme", "crm"));
    let (replica, mut lost) = (rig.replica().await?, 0);
    for waits in 1.. {
        let before = replica.head().await?.seq;
        let (tx, effects) = stage_all(&crm, &rig.store).await?;
        let finished = hang_up(waits, tx.commit(&effects)).await.transpose()?.is_some();
        // The lock is free only once the interrupted transaction has ended, one way or the other.
        rig.store.lock_source(&crm.source).await?.abandon().await;

        let [offset, version, read, letters, seq] = traces(&crm, &replica).await?;
        assert_eq!([offset, version, letters, read], [seq, seq, seq, seq.min(1)], "at wait {waits}");
        lost += usize::from(seq == before);
        if finished {
            assert_eq!(seq, before + 1);
            break;
        }
    }
    assert!(lost > 0, "nothing was interrupted");
    Ok(())
}

#[tokio::test]
async fn writers_of_one_source_lose_none_of_each_others_updates() -> Result<()> {
    let (rig, crm) = (Rig::new().await?, Crm::new("acme", "crm"));
    let stores = [rig.store.clone(), rig.replica().await?];
    try_join_all((0..12).map(|n| crm.touch(&stores[n % 2], &["42"]))).await?;
    assert_eq!((crm.offset(&rig.store).await?, crm.version(&rig.store, "42").await?), (12, 12));
    Ok(())
}

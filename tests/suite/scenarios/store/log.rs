//! The change log, and cursors that are no longer in it.

use std::time::Duration;

use anyhow::Result;
use driftline_store::{Cursor, Retention, StoreError, now};
use driftline_tests::stack::eventually;
use futures::future::try_join_all;

use super::{Crm, Rig, append, entry, load_facts};

fn diverged<T>(result: Result<T, StoreError>) -> bool {
    matches!(result, Err(StoreError::Diverged))
}

#[tokio::test]
async fn a_follower_sees_concurrent_commits_in_order_with_no_gaps() -> Result<()> {
    const WRITERS: usize = 4;
    const EACH: usize = 10;
    let rig = Rig::new().await?;
    let (stores, start) = ([rig.store.clone(), rig.replica().await?], rig.store.head().await?);

    // Each has a source of its own, so that nothing but the log orders them.
    let write = async |writer: usize| {
        let (crm, store, mut cursors) = (Crm::new("acme", &format!("crm{writer}")), &stores[writer % 2], Vec::new());
        for n in 0..EACH {
            let id = format!("{writer}-{n}");
            let cursor =
                if n % 2 == 0 { crm.touch(store, &[&id]).await? } else { append(store, "acme", entry(&id)).await? };
            // A commit that has returned must not be waiting behind a lower number that has yet to commit.
            assert!(store.tail(start, cursor.seq).await?.last().is_some_and(|last| last.cursor == cursor));
            cursors.push(cursor);
        }
        assert!(cursors.is_sorted_by_key(|cursor| cursor.seq));
        anyhow::Ok(cursors)
    };
    let follow = async {
        let mut seen = Vec::<Cursor>::new();
        while seen.len() < WRITERS * EACH {
            let place = seen.last().copied().unwrap_or(start);
            let next = async || {
                let entries = rig.store.tail(place, 3).await?;
                anyhow::ensure!(!entries.is_empty(), "there is none after {place}");
                Ok(entries)
            };
            let entries = eventually("the next entry", Duration::from_secs(60), next).await?;
            assert!(entries.len() <= 3);
            seen.extend(entries.iter().map(|logged| logged.cursor));
        }
        Ok(seen)
    };
    let (written, seen) = tokio::try_join!(try_join_all((0..WRITERS).map(write)), follow)?;

    let mut written = written.concat();
    written.sort_by_key(|cursor| cursor.seq);
    assert_eq!(seen, written);
    assert!(seen.iter().zip(1..).all(|(cursor, seq)| cursor.seq == seq));
    Ok(())
}

#[tokio::test]
async fn a_commit_that_only_moves_an_offset_is_not_logged() -> Result<()> {
    let (rig, crm) = (Rig::new().await?, Crm::new("acme", "crm"));
    let cursor = crm.touch(&rig.store, &["42"]).await?;
    assert_eq!(crm.touch(&rig.store, &[]).await?, cursor);
    assert_eq!(crm.offset(&rig.store).await?, 2);
    assert!(rig.store.tail(cursor, 10).await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn a_cursor_of_another_history_has_diverged() -> Result<()> {
    let (rig, other, crm) = (Rig::new().await?, Rig::new().await?, Crm::new("acme", "crm"));
    let (store, key) = (&rig.store, crm.key("42"));
    let own = crm.touch(store, &["42"]).await?;
    let (level, ahead) = (crm.touch(&other.store, &["42"]).await?, crm.touch(&other.store, &["42"]).await?);
    assert_eq!(level.seq, own.seq);

    for (cursor, foreign) in [(own, false), (level, true), (ahead, true)] {
        assert_eq!(cursor.to_string().parse(), Ok(cursor));
        assert_eq!(diverged(store.tail(cursor, 10).await), foreign);
        assert_eq!(diverged(load_facts(store, cursor, &[&key]).await), foreign);
        assert_eq!(diverged(store.children(cursor, &key, "ticket", 10).await), foreign);
        assert_eq!(diverged(store.lock_source(&crm.source).await?.require(cursor).await), foreign);
        assert_eq!(store.remembers(cursor).await?, !foreign);
    }
    Ok(())
}

#[tokio::test]
async fn a_pruned_cursor_has_diverged_but_one_at_the_end_never_does() -> Result<()> {
    let (rig, crm) = (Rig::new().await?, Crm::new("acme", "crm"));
    let (store, hour) = (&rig.store, Duration::from_secs(3600));
    let retention = Retention { log: hour, reads: hour, replies: hour, dead_letters: hour, audit: hour };
    let (old, last) = (crm.touch(store, &["42"]).await?, crm.touch(store, &["42"]).await?);
    assert_eq!(store.expire(&retention, now()).await?, 0);
    assert_eq!(store.tail(old, 10).await?.len(), 1);

    assert_eq!(store.expire(&retention, now() + hour * 2).await?, 2);
    assert!(diverged(store.tail(old, 10).await));
    assert!(store.remembers(old).await?, "a receipt outlives its log entry");
    let next = crm.touch(store, &["42"]).await?;
    assert_eq!(store.tail(last, 10).await?.iter().map(|logged| logged.cursor).collect::<Vec<_>>(), [next]);
    Ok(())
}

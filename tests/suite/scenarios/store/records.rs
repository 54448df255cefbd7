//! Access keys, dead letters and expiry.

use std::time::Duration;

use anyhow::Result;
use driftline_core::Timestamp;
use driftline_store::{DeadLetter, KeyRow, Retention, now};

use super::{Crm, Rig, entry, ids};

const HOUR: Duration = Duration::from_secs(3600);

fn key(tenant: &str, id: &str, created_at: Timestamp) -> KeyRow {
    KeyRow {
        entity: None,
        tenant: tenant.into(),
        id: id.into(),
        name: "O'Neil's agent".into(),
        hash: format!("hash of {id}"),
        scopes: vec!["read".into(), "feed:crm".into()],
        user_id: None,
        created_at,
        revoked_at: None,
    }
}

#[tokio::test]
async fn keys_come_back_as_stored_and_each_change_is_announced() -> Result<()> {
    let rig = Rig::new().await?;
    let (store, start, time) = (&rig.store, rig.store.head().await?, now());
    let (older, newer) =
        (key("birch", "k2", time - HOUR), KeyRow { user_id: Some("u1".into()), ..key("acme", "k1", time) });
    store.add_key(&newer).await?;
    store.add_key(&older).await?;
    assert!(store.add_key(&key("birch", "k1", time)).await.is_err(), "an id names one key across all tenants");
    assert!(store.revoke_key("k3", time).await?.is_none());
    assert_eq!(rig.replica().await?.keys().await?, [older.clone(), newer.clone()]);

    // A revocation can be brought forward, but never put off.
    for (asked, stands) in [(time + HOUR, time + HOUR), (time, time), (time + HOUR, time)] {
        assert!(store.revoke_key("k1", asked).await?.is_some());
        assert_eq!(store.keys().await?, [older.clone(), KeyRow { revoked_at: Some(stands), ..newer.clone() }]);
    }
    assert_eq!(store.tail(start, 10).await?.iter().map(|logged| logged.entry.keys).collect::<Vec<_>>(), [true; 5]);
    Ok(())
}

#[tokio::test]
async fn dead_letters_come_back_whole_in_pages_from_the_newest() -> Result<()> {
    let (rig, crm, desk) = (Rig::new().await?, Crm::new("acme", "crm"), Crm::new("acme", "desk"));
    let mut letters: Vec<_> = (0..5).map(|n| crm.letter(i64::MAX - n, Timestamp::from_micros(n))).collect();
    letters[1] = DeadLetter { entity: Some("customer:42".into()), payload: Some(vec![0, 255]), ..letters[1].clone() };
    letters[2].payload = Some(Vec::new());
    crm.bury(&rig.store, &letters).await?;
    desk.bury(&rig.store, &[desk.letter(0, now())]).await?;

    letters.reverse();
    assert_eq!(rig.store.count_dead_letters(&crm.source).await?, 5);
    assert_eq!(rig.store.dead_letters(&crm.source, None, 3).await?, letters[..3]);
    assert_eq!(rig.store.dead_letters(&crm.source, Some(letters[2].at), 3).await?, letters[3..]);
    Ok(())
}

#[tokio::test]
async fn each_kind_expires_in_its_own_time_and_marks_and_memories_never_do() -> Result<()> {
    let (rig, crm) = (Rig::new().await?, Crm::new("acme", "crm"));
    let (store, start) = (&rig.store, now());
    let cursor = crm.touch(store, &["42"]).await?;
    store.save_reads(cursor, &[crm.read("42", 1, start)]).await?;
    crm.bury(store, &[crm.letter(0, start)]).await?;
    let mut tx = store.write_memories("acme").await?;
    tx.append(&entry("m1")).await?;
    tx.replies.push(super::reply("m1"));
    tx.commit().await?;

    let retention = Retention { log: HOUR, reads: HOUR * 3, replies: HOUR * 5, dead_letters: HOUR * 7, audit: HOUR };
    for expired in 0..=4 {
        store.expire(&retention, start + HOUR * 2 * expired).await?;
        let gone = [
            store.tail(cursor, 1).await.is_err(),
            crm.facts(store, "42").await?.read.is_none(),
            store.reply("acme", "key").await?.is_none(),
            store.count_dead_letters(&crm.source).await? == 0,
        ];
        assert_eq!(gone, [1, 2, 3, 4].map(|turn| turn <= expired));
    }
    assert_eq!((crm.version(store, "42").await?, crm.offset(store).await?), (1, 1));
    assert_eq!(ids(&store.entries("acme", vec!["m1"]).await?), ["m1"]);
    Ok(())
}

#[tokio::test]
async fn expiry_clears_a_backlog_of_several_transactions_and_spares_the_rest() -> Result<()> {
    let (rig, crm) = (Rig::new().await?, Crm::new("acme", "crm"));
    let mut letters: Vec<_> = (0..10_001).map(|n| crm.letter(n, Timestamp::from_micros(n))).collect();
    letters.push(crm.letter(10_001, now()));
    crm.bury(&rig.store, &letters).await?;

    let retention = Retention { log: HOUR, reads: HOUR, replies: HOUR, dead_letters: HOUR, audit: HOUR };
    assert_eq!(rig.store.expire(&retention, now()).await?, 10_001);
    assert_eq!(rig.store.dead_letters(&crm.source, None, 10).await?, letters[10_001..]);
    Ok(())
}

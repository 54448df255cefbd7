//! Marks, reads and links, as lookups load them.

use anyhow::Result;
use driftline_core::{EntityId, EntityKey, Link, Timestamp};
use futures::future::try_join_all;

use super::{AWKWARD, Crm, Rig, load_facts};

const fn at(micros: i64) -> Timestamp {
    Timestamp::from_micros(micros)
}

#[tokio::test]
async fn the_newest_read_is_kept_in_whatever_order_they_come() -> Result<()> {
    let (rig, crm) = (Rig::new().await?, Crm::new("acme", "crm"));
    let (store, cursor) = (&rig.store, rig.store.head().await?);
    // The mark's version counts before the time does.
    let stamps = [(1, 30), (2, 10), (2, 20)];
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        for at_once in [1, 3] {
            let id = format!("{order:?} by {at_once}");
            for reads in order.map(|n| crm.read(&id, stamps[n].0, at(stamps[n].1))).chunks(at_once) {
                store.save_reads(cursor, reads).await?;
            }
            assert_eq!(crm.facts(store, &id).await?.read, Some(crm.read(&id, 2, at(20)).1), "{id}");
        }
    }
    assert_eq!(store.head().await?, cursor, "reads are not logged");
    Ok(())
}

#[tokio::test]
async fn reads_stamped_in_another_history_are_dropped() -> Result<()> {
    let (rig, crm) = (Rig::new().await?, Crm::new("acme", "crm"));
    let own = crm.read("42", 1, at(10));
    rig.store.save_reads(rig.store.head().await?, std::slice::from_ref(&own)).await?;
    let foreign = Rig::new().await?.store.head().await?;
    rig.store.save_reads(foreign, &[crm.read("42", 9, at(20)), crm.read("43", 9, at(20))]).await?;
    assert_eq!(crm.facts(&rig.store, "42").await?.read, Some(own.1));
    assert_eq!(crm.facts(&rig.store, "43").await?.read, None);
    Ok(())
}

#[tokio::test]
async fn replicas_that_save_the_same_reads_in_opposite_orders_do_not_deadlock() -> Result<()> {
    let (rig, crm) = (Rig::new().await?, Crm::new("acme", "crm"));
    let (stores, cursor) = ([rig.store.clone(), rig.replica().await?], rig.store.head().await?);
    let save = async |round: usize| {
        let mut reads: Vec<_> = (0..500).map(|id| crm.read(&id.to_string(), round as u64, at(0))).collect();
        if round % 2 == 1 {
            reads.reverse();
        }
        stores[round % 2].save_reads(cursor, &reads).await
    };
    try_join_all((0..6).map(save)).await?;
    assert_eq!(crm.facts(&rig.store, "250").await?.read, Some(crm.read("250", 5, at(0)).1));
    Ok(())
}

#[tokio::test]
async fn awkward_ids_stay_themselves() -> Result<()> {
    let (rig, crm) = (Rig::new().await?, Crm::new("acme", "crm"));
    let ids = [&AWKWARD[..], &[""]].concat();
    // Each gets a version of its own, so that two which were confused would show.
    for first in 0..ids.len() {
        let cursor = crm.touch(&rig.store, &ids[first..]).await?;
        rig.store.save_reads(cursor, &[crm.read(ids[first], 1, at(0))]).await?;
    }
    for (id, version) in ids.iter().zip(1..) {
        let facts = crm.facts(&rig.store, id).await?;
        assert_eq!((facts.mark.version.0, facts.read), (version, Some(crm.read(id, 1, at(0)).1)), "{id:?}");
    }
    Ok(())
}

#[tokio::test]
async fn tenants_with_the_same_names_never_meet() -> Result<()> {
    let rig = Rig::new().await?;
    let (store, own, other) = (&rig.store, Crm::new("acme", "crm"), Crm::new("Acme", "crm"));
    let cursor = own.touch(store, &["42"]).await?;
    store.save_reads(cursor, &[own.read("42", 1, at(0))]).await?;
    own.bury(store, &[own.letter(0, at(0))]).await?;

    let keys = [&own.key("42"), &other.key("42")];
    let found = load_facts(store, cursor, &keys).await?;
    assert_eq!(
        keys.map(|key| found.facts_of(key)).map(|facts| (facts.mark.version.0, facts.read.is_some())),
        [(1, true), (0, false)]
    );
    assert_eq!((other.offset(store).await?, store.count_dead_letters(&other.source).await?), (0, 0));
    assert_eq!(store.dead_letters(&other.source, None, 10).await?, []);

    other.touch(store, &["42"]).await?;
    assert_eq!((own.version(store, "42").await?, other.version(store, "42").await?), (1, 1));
    assert_eq!(&*store.tail(cursor, 10).await?[0].entry.tenant, "Acme");
    Ok(())
}

#[tokio::test]
async fn a_batch_may_have_more_rows_than_a_statement_has_parameters() -> Result<()> {
    const ROWS: usize = 20_001;
    let (rig, crm) = (Rig::new().await?, Crm::new("acme", "crm"));
    let ids: Vec<_> = (0..ROWS).map(|id| id.to_string()).collect();
    let ids: Vec<_> = ids.iter().map(String::as_str).collect();
    let first = crm.touch(&rig.store, &ids).await?;
    let second = crm.touch(&rig.store, &ids).await?;

    let keys: Vec<_> = ids.iter().map(|id| crm.key(id)).collect();
    let found = load_facts(&rig.store, second, &keys.iter().collect::<Vec<_>>()).await?.facts;
    assert_eq!(found.values().filter(|facts| facts.mark.version.0 == 2).count(), ROWS);
    assert_eq!(rig.store.tail(first, 1).await?[0].entry.marks[0].1.len(), ROWS);
    Ok(())
}

#[tokio::test]
async fn children_follow_their_last_link_and_come_in_byte_order() -> Result<()> {
    let (rig, crm) = (Rig::new().await?, Crm::new("acme", "crm"));
    // The longest id, in text that does not compress, since a link's index holds two.
    let mut random = fastrand::Rng::with_seed(1);
    let long: String = (0..1024).map(|_| random.alphanumeric()).collect();
    let relation = |id: &str| EntityKey { kind: "group/members".into(), ..crm.key(id) };
    let link = |child, parent: Option<&str>| Link {
        last_parent: None,
        child: relation(child),
        parent: parent.map(EntityId::stored),
    };
    let mut members = [&AWKWARD[..], &[&long]].concat();

    let (tx, mut effects) = crm.stage(&rig.store, &members).await?;
    effects.links = members.iter().map(|child| link(child, Some(&long))).collect();
    tx.commit(&effects).await?;
    let (tx, mut effects) = crm.stage(&rig.store, &[]).await?;
    effects.links = vec![link("a", None), link("A", None), link("A", Some("other"))];
    effects.relations.insert(relation("other"), at(0));
    let cursor = tx.commit(&effects).await?.0.cursor();

    let children = async |parent: &EntityKey, limit| {
        let found = rig.store.children(cursor, parent, "customer", limit).await?;
        anyhow::Ok((found.relation.version.0, found.marks.iter().map(|(id, _)| id.to_string()).collect::<Vec<_>>()))
    };
    members.retain(|id| !id.eq_ignore_ascii_case("a"));
    members.sort_unstable();
    assert_eq!(children(&relation(&long), 100).await?.1, members);
    assert_eq!(children(&relation(&long), 3).await?.1, members[..3]);
    assert_eq!(children(&relation("other"), 100).await?, (1, vec!["A".into()]));
    assert_eq!(children(&EntityKey { tenant: "birch".into(), ..relation("other") }, 100).await?, (0, vec![]));
    Ok(())
}

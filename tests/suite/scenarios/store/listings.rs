//! Finding memories, and paging through them.

use anyhow::Result;
use driftline_store::{EntryFilter, EntryRow, NewEntry, StateFilter, Store};

use super::{AWKWARD, Rig, append, entry, ids, last_of, load_memories};

const ACTIVE: EntryFilter<'static> = EntryFilter {
    shared_within: None,
    only_dirty: false,
    among: None,
    state: StateFilter::Latest("active"),
    home: None,
    user_ids: None,
    agent_id: None,
    run_id: None,
    targets: &[],
    before: None,
    limit: 100,
};

async fn list(store: &Store, filter: EntryFilter<'_>) -> Result<Vec<String>> {
    Ok(store.list_entries("acme", &filter).await?.into_iter().map(|row| row.id).collect())
}

#[tokio::test]
async fn pages_give_each_entry_once_while_new_ones_are_written() -> Result<()> {
    let rig = Rig::new().await?;
    let written: Vec<_> = (0..8).map(|n| format!("m{n}")).collect();
    for id in &written {
        append(&rig.store, "acme", entry(id)).await?;
    }
    let mut seen = Vec::<String>::new();
    for size in [3, 3, 2, 0] {
        let before = seen.last().map(String::as_str);
        let page = list(&rig.store, EntryFilter { before, limit: 3, ..ACTIVE }).await?;
        assert_eq!(page.len(), size);
        append(&rig.store, "acme", entry(&format!("n{}", seen.len()))).await?;
        seen.extend(page);
    }
    seen.reverse();
    assert_eq!(seen, written);
    Ok(())
}

#[tokio::test]
async fn filters_tell_scopes_and_states_apart() -> Result<()> {
    let rig = Rig::new().await?;
    let store = &rig.store;
    append(store, "acme", entry("1")).await?;
    append(store, "acme", entry("2")).await?;
    append(store, "acme", NewEntry { user_id: "u1", agent_id: "support", ..entry("3") }).await?;
    append(store, "acme", NewEntry { user_id: "u2", run_id: "r9", home: "customer:43", ..entry("4") }).await?;
    let mut tx = store.write_memories("acme").await?;
    let (first, second) = (last_of(&mut tx, "1").await?, last_of(&mut tx, "2").await?);
    tx.append(&NewEntry { supersedes: Some(&first), ..entry("5") }).await?;
    tx.act(&second, b"retract", "retracted", 0).await?;
    tx.commit().await?;

    for (filter, expected) in [
        (ACTIVE, &["5", "4", "3"][..]),
        (EntryFilter { state: StateFilter::Latest("retracted"), ..ACTIVE }, &["2"]),
        (EntryFilter { state: StateFilter::Superseded, ..ACTIVE }, &["1"]),
        (EntryFilter { state: StateFilter::Any, before: Some("4"), ..ACTIVE }, &["3", "2", "1"]),
        (EntryFilter { home: Some("customer:43"), ..ACTIVE }, &["4"]),
        (EntryFilter { user_ids: Some(vec!["u1"]), ..ACTIVE }, &["3"]),
        (EntryFilter { user_ids: Some(vec!["u1", ""]), ..ACTIVE }, &["5", "3"]),
        (EntryFilter { agent_id: Some("support"), ..ACTIVE }, &["3"]),
        (EntryFilter { run_id: Some("r9"), ..ACTIVE }, &["4"]),
        (EntryFilter { agent_id: Some("support"), run_id: Some("r9"), ..ACTIVE }, &[]),
    ] {
        assert_eq!(list(store, filter.clone()).await?, expected, "{filter:?}");
    }
    assert_eq!(ids(&load_memories(store, "acme", &["customer:42"], "").await?), ["5"]);
    assert_eq!(store.chains("acme", vec!["2"]).await?[0].acts, [b"retract"]);
    Ok(())
}

#[tokio::test]
async fn each_record_has_its_own_share_of_the_newest_with_their_acts() -> Result<()> {
    let rig = Rig::new().await?;
    let busy: Vec<_> = (100..205).map(|n| n.to_string()).collect();
    let mut tx = rig.store.write_memories("acme").await?;
    let quiet = tx.append(&NewEntry { home: "customer:quiet", ..entry("1") }).await?;
    tx.act(&quiet, b"first", "active", 0).await?;
    tx.act(&EntryRow { acts: vec![b"first".into()], ..quiet }, b"second", "active", 0).await?;
    tx.append(&NewEntry { home: "customer:unasked", ..entry("5") }).await?;
    tx.append(&NewEntry { home: "customer:busy", user_id: "u1", ..entry("6") }).await?;
    for id in &busy {
        tx.append(&NewEntry { home: "customer:busy", ..entry(id) }).await?;
    }
    tx.commit().await?;

    let homes = ["customer:quiet", "customer:busy"];
    let shared = load_memories(&rig.store, "acme", &homes, "").await?;
    assert_eq!(shared[..1], rig.store.entries("acme", vec!["1"]).await?);
    assert_eq!(shared[0].acts, [&b"first"[..], b"second"]);
    assert_eq!(ids(&shared[1..]), busy[5..]);
    assert_eq!(ids(&load_memories(&rig.store, "acme", &homes, "u1").await?), ["6"]);
    Ok(())
}

#[tokio::test]
async fn awkward_tenants_subjects_and_users_never_meet() -> Result<()> {
    let rig = Rig::new().await?;
    let body = |text: &str| [b"\0\xff", text.as_bytes()].concat();
    for text in AWKWARD {
        append(&rig.store, text, NewEntry { body: &body(text), ..entry("same") }).await?;
        append(&rig.store, "acme", NewEntry { home: &format!("customer:{text}"), user_id: text, ..entry(text) })
            .await?;
    }
    for text in AWKWARD {
        for rows in [
            rig.store.entries(text, vec!["same", text]).await?,
            rig.store.list_entries(text, &ACTIVE).await?,
            load_memories(&rig.store, text, &["customer:42"], "").await?,
            rig.store.chains(text, vec!["same"]).await?,
        ] {
            assert_eq!(rows.into_iter().map(|row| row.body).collect::<Vec<_>>(), [body(text)], "{text:?}");
        }
        let homes = AWKWARD.map(|id| format!("customer:{id}"));
        assert_eq!(ids(&load_memories(&rig.store, "acme", &homes.each_ref().map(String::as_str), text).await?), [text]);
        assert_eq!(list(&rig.store, EntryFilter { user_ids: Some(vec![text, ""]), ..ACTIVE }).await?, [text]);
    }
    Ok(())
}

#[tokio::test]
async fn a_search_that_would_load_too_much_keeps_its_rare_terms_and_the_newest_of_the_rest() -> Result<()> {
    let rig = Rig::new().await?;
    let mut tx = rig.store.write_memories("acme").await?;
    for id in ["1", "2", "3", "4", "5"] {
        let terms = ["common", "rare"].map(|term| (term.to_owned(), 1));
        tx.append(&NewEntry { terms: &terms[..if id == "1" { 2 } else { 1 }], ..entry(id) }).await?;
    }
    tx.commit().await?;
    let postings =
        async |limit| rig.store.postings("acme", &EntryFilter { limit, ..ACTIVE }, vec!["common", "rare"]).await;
    assert!(!postings(6).await?.cut);
    let cut = postings(4).await?;
    assert!(cut.cut);
    assert_eq!(cut.found.iter().map(|posting| &*posting.entry).collect::<Vec<_>>(), ["5", "4", "1"]);
    Ok(())
}

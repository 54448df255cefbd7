//! New entries are held back and inserted together, so that many cost as many statements as one.
//!
//! Whatever reads the memory log inside the transaction inserts them first, and so sees them.

use driftline_core::Timestamp;

use super::write::change;
use super::{EntryRow, MemoryTx, StoredGrounding};
use crate::db::args;
use crate::{MemoryChange, Result};

const MOST_HELD_BACK: usize = 500;

pub struct NewEntry<'a> {
    pub id: &'a str,
    /// The last entry of the chain that this one continues.
    pub supersedes: Option<&'a EntryRow>,
    pub author: &'a str,
    pub at: Timestamp,
    pub body: &'a [u8],
    pub grounding: Option<&'a StoredGrounding>,
    /// The entities and entries that it is about, rests on or cites, its `run ID` and `user ID` by provenance,
    /// and a `has DIGEST` for each value of its metadata.
    pub targets: &'a [String],
    /// Its words as the text index holds them, each with its count.
    pub terms: &'a [(String, i64)],
    pub state: &'a str,
    pub home: &'a str,
    pub user_id: &'a str,
    pub agent_id: &'a str,
    pub run_id: &'a str,
    pub topic: &'a str,
    pub turn: &'a str,
    pub rank: i64,
    pub fingerprint: &'a str,
}

pub(super) struct HeldBack {
    row: EntryRow,
    targets: Vec<String>,
    terms: Vec<(String, i64)>,
    state: String,
    agent_id: String,
    run_id: String,
    topic: String,
    turn: String,
    rank: i64,
    fingerprint: String,
}

impl MemoryTx<'_> {
    /// Returns the entry as it will be stored.
    pub async fn append(&mut self, new: &NewEntry<'_>) -> Result<EntryRow> {
        let row = EntryRow {
            id: new.id.into(),
            chain: new.supersedes.map_or(new.id, |prev| &prev.chain).into(),
            prev: new.supersedes.map(|prev| prev.id.clone()),
            author: new.author.into(),
            at: new.at,
            body: new.body.into(),
            grounding: new.grounding.map(|grounding| grounding.bytes.clone()),
            acts: Vec::new(),
            latest: new.id.into(),
            home: new.home.into(),
            user_id: new.user_id.into(),
        };
        // One statement cannot write a chain's row twice.
        if self.held_back.len() == MOST_HELD_BACK || self.held_back.iter().any(|held| held.row.chain == row.chain) {
            self.insert_held_back().await?;
        }
        for key in [new.fingerprint, new.topic, new.turn] {
            self.unused_keys.remove(key);
        }
        let mut targets = new.targets.to_vec();
        targets.extend(new.grounding.iter().flat_map(|grounding| grounding.targets()));
        self.held_back.push(HeldBack {
            row: row.clone(),
            targets,
            terms: new.terms.to_vec(),
            state: new.state.into(),
            agent_id: new.agent_id.into(),
            run_id: new.run_id.into(),
            topic: new.topic.into(),
            turn: new.turn.into(),
            rank: new.rank,
            fingerprint: new.fingerprint.into(),
        });
        self.logged.memories.extend(new.supersedes.map(|prev| change(prev, true)));
        self.logged.memories.push(MemoryChange { home: new.home.into(), user_id: new.user_id.into(), ended: None });
        Ok(row)
    }

    pub(super) async fn insert_held_back(&mut self) -> Result<()> {
        let held_back = std::mem::take(&mut self.held_back);
        let tenant = self.tenant;
        let mut entries = Vec::new();
        let mut bodies = Vec::new();
        let mut groundings = Vec::new();
        let mut deps = Vec::new();
        let mut chains = Vec::new();
        let mut terms = Vec::new();
        let mut vectors = Vec::new();
        for held in &held_back {
            let row = &held.row;
            let (id, user) = (&*row.id, &*row.user_id);
            entries.push(args![
                tenant,
                id,
                &*row.chain,
                row.prev.as_deref(),
                &*row.author,
                row.at.micros(),
                &*held.fingerprint
            ]);
            bodies.push(args![tenant, id, &row.body[..]]);
            groundings.extend(row.grounding.as_deref().map(|grounding| args![tenant, id, grounding]));
            deps.extend(held.targets.iter().map(|target| args![tenant, id, &**target]));
            let (state, agent, run) = (&*held.state, &*held.agent_id, &*held.run_id);
            chains.push(args![
                tenant,
                &*row.chain,
                id,
                state,
                &*row.home,
                user,
                agent,
                run,
                &*held.topic,
                &*held.turn,
                held.rank
            ]);
            terms.extend(super::terms::rows(tenant, user, id, &held.terms));
            vectors.push(args![tenant, id, ""]);
        }

        let tx = &mut self.tx;
        tx.insert("entries (tenant, id, chain, prev, author, at, fingerprint)", &entries, "").await?;
        tx.insert("bodies (tenant, entry, body)", &bodies, "").await?;
        tx.insert("groundings (tenant, entry, grounding)", &groundings, "").await?;
        tx.insert("deps (tenant, entry, target)", &deps, "ON CONFLICT DO NOTHING").await?;
        let columns = "chains (tenant, chain, entry, state, subject, user_id, agent_id, run_id, topic, turn, rank)";
        let moved = "ON CONFLICT (tenant, chain) DO UPDATE SET entry = excluded.entry, state = excluded.state, \
            subject = excluded.subject, user_id = excluded.user_id, agent_id = excluded.agent_id, \
            run_id = excluded.run_id, topic = excluded.topic, turn = excluded.turn, rank = excluded.rank";
        tx.insert(columns, &chains, moved).await?;
        tx.insert("terms (tenant, user_id, term, entry, count, length)", &terms, "").await?;
        tx.insert("vectors (tenant, entry, model)", &vectors, "").await?;
        // Only a chain's last entry is searched.
        for prev in held_back.iter().filter_map(|held| held.row.prev.as_deref()) {
            for index in ["terms", "vectors"] {
                tx.execute(&format!("DELETE FROM {index} WHERE tenant = $1 AND entry = $2"), &args![tenant, prev])
                    .await?;
            }
        }
        Ok(())
    }
}

//! Moving memories to another entity or user. A move is an act, so a memory keeps its id and its history (M1).

use std::collections::BTreeSet;

use driftline_core::EntityId;
use driftline_store::{Among, Receipt};
use serde::{Deserialize, Serialize};

use crate::body::Body;
use crate::entry::Act;
use crate::grounding::Pin;
use crate::request::check_label;
use crate::transaction::Transaction;
use crate::{Action, Caller, Entry, Memories, MemoryError, State};

/// Entities are `type:id`, as memories spell them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Move {
    Entity { from: String, into: String },
    User { from: String, into: String },
}

#[derive(Debug, Default, Serialize, utoipa::ToSchema)]
pub struct Merged {
    /// Those that were moved, in any state.
    pub memories: usize,
    /// Those that gave way to a newer one with the same subject.
    pub superseded: usize,
}

impl Move {
    pub(crate) fn apply(&self, body: &mut Body) {
        let replace = |name: &mut Option<String>, from: &String, into: &String| {
            let is_moved = name.as_ref() == Some(from);
            if is_moved {
                *name = Some(into.clone());
            }
            is_moved
        };
        match self {
            Self::User { from, into } => drop(replace(&mut body.user_id, from, into)),
            Self::Entity { from, into } => {
                replace(&mut body.about, from, into);
                replace(&mut body.held_to, from, into);
                for dependency in &mut body.depends_on {
                    // The survivor has counters of its own. A merge is a change, for whoever asked to hear of any.
                    if replace(&mut dependency.entity, from, into) {
                        dependency.watermark = None;
                        dependency.observed.take_if(|_| dependency.any_change);
                    }
                }
            }
        }
    }

    fn note(&self) -> String {
        match self {
            Self::Entity { from, into } => format!("{from} became {into}"),
            Self::User { from, into } => format!("user {from} became {into}"),
        }
    }
}

impl Memories {
    /// With `memory.user_entity`, the users that two such entities are become one too.
    pub fn moves_for(&self, from: String, into: String) -> Vec<Move> {
        let user = |entity: &str| {
            let (kind, id) = entity.split_once(':')?;
            (Some(kind) == self.settings.user_entity.as_deref()).then(|| id.to_owned())
        };
        let users = user(&from).zip(user(&into)).map(|(from, into)| Move::User { from, into });
        [Move::Entity { from, into }].into_iter().chain(users).collect()
    }

    /// Making a move again changes nothing.
    pub async fn move_all(
        &self,
        caller: &Caller,
        moves: &[Move],
        dry_run: bool,
    ) -> Result<(Merged, Option<Receipt>), MemoryError> {
        let mut transaction = self.begin(&caller.tenant, &caller.author, true).await?;
        let work = async {
            let mut moved = BTreeSet::new();
            let mut superseded = 0;
            for one in moves {
                superseded += self.make_move(&mut transaction, caller, one, &mut moved).await?;
            }
            let counts = Merged { memories: moved.len(), superseded };
            if counts.memories > 0 || caller.author != crate::SYSTEM.into() {
                transaction.audit("merge", &counts);
            }
            Ok(counts)
        };
        let work = work.await;
        transaction.close(work, dry_run).await
    }

    /// Returns how many gave way.
    async fn make_move(
        &self,
        transaction: &mut Transaction<'_>,
        caller: &Caller,
        one: &Move,
        moved: &mut BTreeSet<String>,
    ) -> Result<usize, MemoryError> {
        let entries = match one {
            Move::Entity { from, into } => {
                let mut entries = transaction.find(Among::Touching(from)).await?;
                entries.extend(self.decode(&caller.tenant, transaction.store.mentioning(vec![from]).await?)?);
                entries.sort_by(|a, b| a.id.cmp(&b.id));
                entries.dedup_by(|a, b| a.id == b.id);
                for entry in entries.iter().filter(|entry| entry.row.latest == entry.id) {
                    move_mentions(transaction, entry, from, into).await?;
                }
                transaction.find(Among::Touching(from)).await?
            }
            Move::User { from, into } => {
                check_label("from_user", Some(from))?;
                check_label("into_user", Some(into))?;
                transaction.find(Among::OfUser(from)).await?
            }
        };
        let mut superseded = 0;
        for entry in entries {
            let mut body = entry.body.clone();
            one.apply(&mut body);
            if body == entry.body {
                continue;
            }
            let rival = transaction.holder_of_subject(&body).await?.filter(|rival| rival.id != entry.id);
            let act = Act { moved: Some(one.clone()), ..Act::new(Action::Dispute, &caller.author, Some(&one.note())) };
            let entry = transaction.replay(&entry, &act).await?;
            moved.insert(entry.id.clone());
            if let Some(rival) = rival.filter(|_| entry.state == State::Active) {
                let [older, newer] = if rival.row.at < entry.row.at { [&rival, &entry] } else { [&entry, &rival] };
                transaction.end(older, Action::Replace, &newer.id).await?;
                superseded += 1;
            }
        }
        Ok(superseded)
    }
}

/// What the text stated of the loser is held up to the survivor.
async fn move_mentions(
    transaction: &mut Transaction<'_>,
    entry: &Entry,
    from: &str,
    into: &str,
) -> Result<(), MemoryError> {
    let Some(mut grounding) = entry.grounding.clone() else { return Ok(()) };
    // The loser's children are about to be given to the survivor, and that makes no text false.
    let ids = [from, into].map(|entity| entity.split_once(':').map(|(_, id)| id));
    let leads_to_loser = |pin: &Pin| {
        let parent = EntityId::from_values([&pin.observed]).ok();
        pin.words.is_none() && ids[0] != ids[1] && parent.as_ref().map(EntityId::as_str) == ids[0]
    };
    grounding.pins.retain(|pin| !leads_to_loser(pin));
    for pin in grounding.pins.iter_mut().filter(|pin| pin.entity == from) {
        *pin = Pin { entity: into.into(), watermark: 0, as_of: None, ..pin.clone() };
    }
    // Its digests are bound to the loser.
    grounding.baseline.take_if(|baseline| baseline.entity == from);
    if Some(&grounding) != entry.grounding.as_ref() {
        transaction.store.reground(&entry.row, &grounding.stored()).await?;
    }
    Ok(())
}

//! From a conversation to the writes that it calls for. A `model` proposes, and the rules of `quotes` decide.
//!
//! Nothing here is stored. Each proposal then passes admission, quarantine and grounding like any other write.

mod message;
mod model;
mod quotes;

use std::collections::HashSet;
use std::sync::LazyLock;

use driftline_fields::Reach;
pub use message::Message;
use message::Role;
use prometheus::{IntCounterVec, register_int_counter_vec};

use crate::request::check_label;
use crate::{Caller, Kind, Memories, MemoryError, NewMemory};

const MAX_MESSAGES: usize = 1000;
const HEDGED_CONFIDENCE: f64 = 0.5;

static CANDIDATES: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "What the extraction model proposed: `kept`, kept `verbatim` in the user's words, or `dropped`.";
    register_int_counter_vec!("driftline_extraction_candidates_total", help, &["outcome"]).expect("a valid metric")
});

/// So that the series exist before the first conversation.
pub(crate) fn start_counting() {
    for outcome in ["kept", "verbatim", "dropped"] {
        CANDIDATES.with_label_values(&[outcome]);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Take {
    /// What the model finds in the user's messages or, with no model, those messages.
    Facts,
    /// The user's and the assistant's messages as they are.
    Messages,
}

pub struct Conversation {
    pub messages: Vec<Message>,
    pub take: Take,
    /// Each memory is this one with a text.
    pub template: NewMemory,
}

pub struct Proposals {
    pub memories: Vec<NewMemory>,
    /// A model chose them. Otherwise they are the messages as they were.
    pub extracted: bool,
    /// How many of the model's candidates quoted nothing that the user said.
    pub dropped: usize,
}

impl Memories {
    pub async fn propose(&self, caller: &Caller, conversation: Conversation) -> Result<Proposals, MemoryError> {
        let Conversation { messages, take, mut template } = conversation;
        self.check_conversation(caller, &messages, &template).await?;
        template.automatic = take == Take::Facts;
        let is_taken = |message: &&Message| {
            let is_assistant = message.role == Role::Assistant && take == Take::Messages;
            (message.role == Role::User || is_assistant) && !message.text().trim().is_empty()
        };
        let said: Vec<_> = messages.iter().filter(is_taken).map(Message::text).collect();
        let Some(extraction) = self.settings.extraction.as_ref().filter(|_| take == Take::Facts) else {
            let memories = said.iter().map(|text| NewMemory { text: (*text).into(), ..template.clone() }).collect();
            return Ok(Proposals { memories, extracted: false, dropped: 0 });
        };

        let mut proposals = Proposals { memories: Vec::new(), extracted: true, dropped: 0 };
        if said.is_empty() {
            return Ok(proposals);
        }
        let candidates = model::ask(extraction, &messages).await.map_err(MemoryError::Extraction)?;
        let speech = quotes::Speech::new(&said);
        let mut texts = HashSet::new();
        for candidate in candidates {
            let Some(fact) = speech.fact(&candidate.quote, &candidate.text) else {
                CANDIDATES.with_label_values(&["dropped"]).inc();
                proposals.dropped += 1;
                continue;
            };
            CANDIDATES.with_label_values(&[if fact.is_reworded { "kept" } else { "verbatim" }]).inc();
            if texts.insert(fact.text.clone()) {
                let mut memory = NewMemory { text: fact.text, ..template.clone() };
                memory.kind = candidate.is_preference().then_some(Kind::Preference);
                memory.confidence = fact.is_hedged.then_some(HEDGED_CONFIDENCE);
                memory.provenance.get_or_insert_default().query = Some(fact.quote);
                proposals.memories.push(memory);
            }
            tokio::task::coop::consume_budget().await;
        }
        Ok(proposals)
    }

    /// A request that no write could follow fails even if it has nothing to save, and costs no call to the model.
    async fn check_conversation(
        &self,
        caller: &Caller,
        messages: &[Message],
        template: &NewMemory,
    ) -> Result<(), MemoryError> {
        if !(1..=MAX_MESSAGES).contains(&messages.len()) {
            return Err(MemoryError::Invalid(format!("messages must have 1 to {MAX_MESSAGES} items")));
        }
        template.check()?;
        caller.user(template.user_id.as_deref())?;
        check_label("agent_id", template.agent_id.as_deref())?;
        check_label("run_id", template.run_id.as_deref())?;
        check_label("turn_id", template.turn_id.as_deref())?;
        if let Some(about) = &template.about {
            self.admit_subject(caller, about, Reach::Own).await?;
        }
        Ok(())
    }
}

//! Saving what a conversation holds. Each memory is a write of its own.

use driftline_core::Timestamp;
use driftline_memory::{Caller, Conversation, MemoryError};

use crate::{Knowledge, KnowledgeError, Remembered};

pub struct Learned {
    pub saved: Vec<Kept>,
    /// Why the rules turned down the others.
    pub refused: Vec<MemoryError>,
    /// A model chose the memories. Otherwise they are the messages as they were.
    pub extracted: bool,
    /// How many of the model's candidates quoted nothing that the user said.
    pub dropped: usize,
}

pub struct Kept {
    pub text: String,
    /// The user's sentence that a model took it from.
    pub quote: Option<String>,
    pub remembered: Remembered,
}

impl Knowledge {
    /// If the store fails, some may have been saved. Sending the conversation again finds those as duplicates.
    pub async fn learn(
        &self,
        caller: &Caller,
        conversation: Conversation,
        started: Timestamp,
    ) -> Result<Learned, KnowledgeError> {
        let proposals = self.memories.propose(caller, conversation).await?;
        let mut learned = Learned {
            saved: Vec::new(),
            refused: Vec::new(),
            extracted: proposals.extracted,
            dropped: proposals.dropped,
        };
        for new in proposals.memories {
            let text = new.text.clone();
            let quote = new.provenance.as_ref().and_then(|from| from.query.clone()).filter(|_| learned.extracted);
            match self.remember(caller, new, None, started).await {
                Ok(remembered) => learned.saved.push(Kept { text, quote, remembered }),
                Err(KnowledgeError::Memory(
                    refusal @ (MemoryError::Refused { .. } | MemoryError::Suppressed { .. }),
                )) => {
                    learned.refused.push(refusal);
                }
                Err(error @ KnowledgeError::Memory(MemoryError::Store(_))) => return Err(error),
                // An error would hide what has been saved already.
                Err(KnowledgeError::Memory(refusal)) if !learned.saved.is_empty() => learned.refused.push(refusal),
                Err(error) => return Err(error),
            }
        }
        Ok(learned)
    }
}

//! A record that cannot be used casts the narrowest doubt that covers it (F4): on the entities that it names, else
//! on the types of its table or topic, else on whatever its topic carries.

use driftline_core::{EntityId, Event, Fault, Op, Phase};

use super::envelope::Envelope;
use super::fault::Problem;
use super::rows::Rows;
use super::{Decoder, change};
use crate::Record;

impl Decoder {
    pub(super) fn fault(&self, record: &Record, envelope: Option<&Envelope>, problem: &Problem, event: &mut Event) {
        let (topic, rerouted) = self.carries(record);
        let table = envelope.and_then(Envelope::table);
        let of_table = table.as_ref().map(|table| self.types_of(table, &record.topic));
        // An entity's own topic outweighs a table that no type names, since the name may be the damaged part.
        let (types, certain) = match of_table {
            Some(types) if !types.is_empty() || topic.shared => (types, true),
            _ => (topic.types, !topic.shared),
        };
        let anonymous = !certain || (table.is_none() && types.is_empty() && !topic.named);
        event.changes.clear();
        for rows in self.rows(&types) {
            let ids = if certain && rows.input.is_none() {
                self.named(record, envelope, table.is_some(), rows)
            } else {
                Vec::new()
            };
            if ids.is_empty() {
                event.changes.push(change(rows, Op::Lost));
            }
            event.changes.extend(ids.into_iter().map(|id| change(rows, Op::Garbled(id))));
        }
        event.own_topic = !topic.shared && !rerouted && (topic.named || table.is_some_and(|t| t.names(&record.topic)));
        (event.phase, event.position, event.tx, event.written) = (Phase::Aside, None, None, None);
        event.commit_position = None;
        event.fault = Some(Fault { message: problem.to_string(), anonymous });
    }

    /// A payload that does not say whose it is counts only if the key is not enough.
    fn named(&self, record: &Record, envelope: Option<&Envelope>, names_table: bool, rows: &Rows) -> Vec<EntityId> {
        let in_key = self.id_in_key(record, rows).ok();
        let images = envelope.filter(|_| names_table || in_key.is_none()).and_then(|it| self.salvage(record, it));
        let ids = images.map(|images| rows.named(&images)).filter(|ids| !ids.is_empty());
        ids.unwrap_or_else(|| in_key.into_iter().collect())
    }
}

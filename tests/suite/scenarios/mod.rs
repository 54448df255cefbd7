//! Stories told through the public interface, on the store that `STORAGE` names.

mod access;
mod admission;
mod beliefs;
mod brief;
mod corpus;
mod crm;
mod curation;
mod doubts;
mod erasure;
mod files;
mod finding;
mod grounding;
mod groups;
mod lookups;
pub mod meaning;
mod memories;
mod ordering;
mod recall;
mod relations;
mod stale;
mod store;
mod transfer;
mod trust;
mod upkeep;

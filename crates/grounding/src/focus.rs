//! Which things each part of a text is about.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use crate::Role;
use crate::candidates::Thing;
use crate::choice::Match;
use crate::label::Label;
use crate::lexicon::{GRAMMAR, HOME};
use crate::prose::Prose;
use crate::text::Span;

const MAX_LINEAGE: usize = 8;

/// Ids of one type that stand together, as in "orders 16 and 17".
struct IdGroup {
    span: Span,
    things: Vec<usize>,
}

/// How near to some words a thing's id stands, with no other id of its type nearer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Naming {
    /// Others of its type are named in this sentence, and it is not named at all.
    Excluded,
    /// Others of its type are named elsewhere, and it is not.
    PassedOver,
    /// None of its type is named.
    Open,
    Elsewhere,
    /// In an earlier sentence, or later in this one.
    Nearby,
    EarlierInSentence,
    InClause,
}

pub struct Focus<'a> {
    prose: &'a Prose<'a>,
    things: &'a [Thing],
    /// For each token. Values in a row, as in "Denver, CO", are one clause here.
    clause: Vec<usize>,
    /// Each thing, then the things that it belongs to, short of the subject.
    lineages: Vec<Vec<usize>>,
    named: Vec<bool>,
    /// For each type with a named thing, in the order of the text.
    groups: HashMap<*const Label, Vec<IdGroup>>,
    /// What the values of a sentence say for a thing, by where they start.
    evidence: HashMap<(usize, usize), Vec<(usize, f32)>>,
}

impl<'a> Focus<'a> {
    pub fn new(prose: &'a Prose, things: &'a [Thing], id_spans: &[(usize, Span)], contests: &[&[Match]]) -> Self {
        let mut focus = Self {
            prose,
            things,
            clause: join_clauses(prose, contests),
            lineages: (0..things.len()).map(|thing| lineage(things, thing)).collect(),
            named: things.iter().map(|thing| thing.role == Role::Named).collect(),
            groups: HashMap::default(),
            evidence: HashMap::default(),
        };
        for thing in things.iter().filter(|thing| thing.role == Role::Named) {
            focus.groups.entry(Rc::as_ptr(&thing.kind)).or_default();
        }
        for (thing, span) in id_spans {
            focus.add_id(*thing, span);
        }
        for contest in contests {
            focus.add_evidence(contest);
        }
        focus
    }

    fn add_id(&mut self, thing: usize, span: &Span) {
        self.named[thing] = true;
        let kind = &self.things[thing].kind;
        let prose = self.prose;
        let joins = |at: usize| matches!(prose.text.word(at), "and" | "or") || kind.is_like(prose.senses[at]);
        let groups = self.groups.entry(Rc::as_ptr(kind)).or_default();
        let is_beside = |last: &IdGroup| {
            prose.sentence[last.span.start] == prose.sentence[span.start] && (last.span.end..span.start).all(joins)
        };
        // "Order 16 is pending, and so is order 17."
        let lead = prose.behind(span, 3).find(|&at| !joins(at));
        let echoes = lead.is_some_and(|at| {
            matches!((prose.text.before(at, 1), prose.text.word(at)), ("so" | "as", "is" | "are" | "was"))
        });
        match groups.last_mut() {
            Some(last) if is_beside(last) => {
                last.span.end = span.end;
                last.things.push(thing);
            }
            Some(last) if echoes => last.things.push(thing),
            _ => groups.push(IdGroup { span: span.clone(), things: vec![thing] }),
        }
    }

    /// Words that few things claim say much for each, and half as much for what those belong to.
    fn add_evidence(&mut self, contest: &[Match]) {
        let Some(first) = contest.first() else { return };
        let start = first.hit.span.start;
        let claimants: HashSet<usize> = contest.iter().map(|claim| claim.thing).collect();
        let weight = 0.5 + 0.5 / claimants.len() as f32;
        for &claimant in &claimants {
            for &thing in &self.lineages[claimant] {
                let weight = if thing == claimant { weight } else { weight / 2.0 };
                let entries = self.evidence.entry((self.prose.sentence[start], thing)).or_default();
                match entries.last_mut().filter(|(at, _)| *at == start) {
                    Some((_, known)) => *known = known.max(weight),
                    None => entries.push((start, weight)),
                }
            }
        }
    }

    /// How much the other values of the sentence point to this thing. Those of the same clause count most.
    pub fn support(&self, thing: usize, span: &Span) -> f32 {
        let Some(entries) = self.evidence.get(&(self.prose.sentence[span.start], thing)) else { return 0.0 };
        let place = entries.partition_point(|(at, _)| *at < span.start);
        let around = entries.iter().skip(place.saturating_sub(6)).take(13).filter(|(at, _)| *at != span.start);
        around.map(|&(at, weight)| if self.clause[at] == self.clause[span.start] { weight } else { weight * 0.4 }).sum()
    }

    /// The same for the things that it belongs to.
    pub fn support_above(&self, thing: usize, span: &Span) -> f32 {
        self.lineages[thing].iter().skip(1).map(|&above| self.support(above, span)).fold(0.0, f32::max)
    }

    /// A thing is named through itself or through what it belongs to, and passed over in the same way.
    pub fn naming(&self, thing: usize, span: &Span) -> Naming {
        let namings = self.lineages[thing].iter().map(|&thing| self.own_naming(thing, span));
        let best = namings.clone().max().unwrap_or(Naming::Open);
        let own = self.own_naming(thing, span);
        if best > Naming::Open && own >= Naming::Open { best } else { namings.min().unwrap_or(Naming::Open) }
    }

    fn own_naming(&self, thing: usize, span: &Span) -> Naming {
        let Some(groups) = self.groups.get(&Rc::as_ptr(&self.things[thing].kind)) else { return Naming::Open };
        let place = groups.partition_point(|group| group.span.start <= span.start);
        let sentence = |at: usize| self.prose.sentence[at] == self.prose.sentence[span.start];
        let clause = |at: usize| self.clause[at] == self.clause[span.start];
        let before = place.checked_sub(1).map(|place| &groups[place]);
        let after = groups.get(place);
        let nearest = [
            (before.filter(|group| clause(group.span.end - 1)), Naming::InClause),
            (after.filter(|group| clause(group.span.start)), Naming::InClause),
            (before.filter(|group| sentence(group.span.start)), Naming::EarlierInSentence),
            (after.filter(|group| sentence(group.span.start)), Naming::Nearby),
            (before, Naming::Nearby),
        ];
        match nearest.into_iter().find_map(|(group, naming)| Some((group?, naming))) {
            // The subject's id says nothing new, and must not draw values away from its children.
            _ if self.is_of_subject(thing) && groups.iter().all(|group| group.things == [thing]) => Naming::Open,
            Some((group, naming)) if group.things.contains(&thing) => naming,
            _ if self.named[thing] => Naming::Elsewhere,
            _ if self.is_of_subject(thing) => Naming::Open,
            Some((group, _)) if sentence(group.span.start) => Naming::Excluded,
            _ => Naming::PassedOver,
        }
    }

    /// The word of the clause that names the type of this thing, or of what it belongs to.
    pub fn kind_word(&self, thing: usize, span: &Span) -> Option<usize> {
        let is_near = |at: &usize| self.clause[*at] == self.clause[span.start];
        let behind = (0..span.start).rev().take(16).take_while(is_near);
        let ahead = (span.end..self.clause.len()).take(8).take_while(is_near);
        behind.chain(ahead).find(|&at| self.names_kind(at, thing))
    }

    fn names_kind(&self, at: usize, thing: usize) -> bool {
        let sense = self.prose.senses[at];
        let mut kinds = self.lineages[thing].iter().flat_map(|&thing| &self.things[thing].kind.senses);
        // "Lives" speaks of the subject's address, never of an order's.
        if sense.topics & HOME != 0 {
            return self.is_of_subject(thing) || kinds.any(|kind| kind.stem == sense.stem);
        }
        kinds.any(|kind| kind.is_like(sense)) && !GRAMMAR.has(self.prose.text.word(at))
    }

    /// The subject, or a row that only holds more of it, as its address does.
    pub fn is_of_subject(&self, thing: usize) -> bool {
        let own = &self.things[thing];
        own.role == Role::Subject || own.kind.is_about(HOME) && self.lineages[thing].len() == 1
    }
}

fn lineage(things: &[Thing], thing: usize) -> Vec<usize> {
    let mut lineage = vec![thing];
    let mut next = 0;
    while let Some(&child) = lineage.get(next).filter(|_| things[thing].role != Role::Subject) {
        for &parent in &things[child].parents {
            if things[parent].role != Role::Subject && !lineage.contains(&parent) && lineage.len() < MAX_LINEAGE {
                lineage.push(parent);
            }
        }
        next += 1;
    }
    lineage
}

fn join_clauses(prose: &Prose, contests: &[&[Match]]) -> Vec<usize> {
    let mut is_value = vec![false; prose.text.len()];
    for claim in contests.iter().filter_map(|contest| contest.first()) {
        is_value[claim.hit.span.clone()].fill(true);
    }
    let mut clause = 0;
    let mut clauses = Vec::with_capacity(is_value.len());
    for at in 0..is_value.len() {
        let breaks = at > 0 && prose.clause[at] != prose.clause[at - 1];
        let runs_on = breaks && is_value[at - 1] && is_value[at] && !prose.starts_sentence(at);
        clause += usize::from(breaks && !runs_on);
        clauses.push(clause);
    }
    clauses
}

//! Gives each stretch of words to the likeliest of the values that claim it.

use std::cmp::Reverse;

use foldhash::HashMap;

use crate::candidates::{Candidate, Found};
use crate::focus::{Focus, Naming};
use crate::matchers::{Hit, Strength, is_negated};
use crate::prose::Prose;
use crate::text::Span;
use crate::{Stated, ids};

const MAX_RESULTS: usize = 64;

/// Scores this close are a tie.
const MARGIN: f32 = 0.15;

/// One place where a candidate's value occurs. The claims to the same words are a *contest*.
pub struct Match<'a> {
    pub thing: usize,
    pub hit: &'a Hit,
    candidate: &'a Candidate,
}

struct Scored<'a> {
    claim: &'a Match<'a>,
    score: f32,
    /// The text is known to be about its thing.
    is_known: bool,
}

pub fn choose(prose: &Prose, found: &Found) -> Vec<Stated> {
    if found.candidates.is_empty() {
        return Vec::new();
    }
    let id_spans = ids::find(&prose.text, found.things.iter().map(|thing| (thing.id.as_str(), &*thing.kind)));
    let claims = claims(prose, &found.candidates, &id_spans);
    let contests: Vec<&[Match]> = claims.chunk_by(|a, b| a.hit.span == b.hit.span).collect();
    let focus = Focus::new(prose, &found.things, &id_spans, &contests);
    let mut winners = Vec::new();
    for contest in contests {
        let mut won = decide(prose, &focus, contest);
        add_own_columns(contest, &mut won);
        winners.extend(won);
    }
    results(prose, winners)
}

/// In the order of the text, without those that lie inside a longer value or an id.
fn claims<'a>(prose: &Prose, candidates: &'a [Candidate], id_spans: &[(usize, Span)]) -> Vec<Match<'a>> {
    let mut claims = Vec::new();
    for candidate in candidates {
        claims.extend(candidate.hits.iter().map(|hit| Match { thing: candidate.thing, hit, candidate }));
    }
    claims.sort_by_key(|claim| (claim.hit.span.start, Reverse(claim.hit.span.end)));

    let mut is_id = vec![false; prose.text.len()];
    for (_, span) in id_spans {
        is_id[span.clone()].fill(true);
    }
    let mut outer = 0..0;
    claims.retain(|claim| {
        let span = &claim.hit.span;
        let is_inside = span.end <= outer.end && *span != outer;
        if span.end > outer.end && !claim.hit.loose {
            outer = span.clone();
        }
        // The 17 of "order 17" is no quantity, though a column may well hold another record's id.
        let is_only_id = is_id[span.start] && is_id[span.end - 1] && claim.hit.strength < Strength::Distinct;
        !is_inside && !is_only_id
    });
    claims
}

fn decide<'a>(prose: &Prose, focus: &Focus, contest: &'a [Match<'a>]) -> Vec<Scored<'a>> {
    let mut best: Vec<Scored> = contest.iter().filter_map(|claim| score(prose, focus, claim)).collect();
    let top = best.iter().map(|scored| scored.score).fold(f32::MIN, f32::max);
    best.retain(|scored| scored.score >= top - MARGIN);
    let Some(first) = best.first().map(|scored| scored.claim) else { return best };
    // "Her orders are pending" is about each of them.
    let kind_word = focus.kind_word(first.thing, &first.hit.span);
    if kind_word.is_some_and(|at| is_plural(prose.text.word(at))) {
        return best;
    }
    // "Has a pending order" turns false only when all of them have changed, so watching any one of them is enough.
    best.retain(|scored| scored.is_known || scored.claim.thing == first.thing);
    best
}

/// A trip's `start` is stated as well when the words go to its `legs/0/start`.
fn add_own_columns<'a>(contest: &'a [Match<'a>], won: &mut Vec<Scored<'a>>) {
    let mut columns = HashMap::default();
    for winner in won.iter() {
        let candidate = winner.claim.candidate;
        if let Some((_, name)) = candidate.path.rsplit_once('/') {
            columns.insert((candidate.record, name), (winner.score, winner.is_known));
        }
    }
    for claim in contest {
        if let Some(&(score, is_known)) = columns.get(&(claim.candidate.record, claim.candidate.path.as_str())) {
            won.push(Scored { claim, score, is_known });
        }
    }
}

fn is_plural(word: &str) -> bool {
    word.ends_with('s') && !word.ends_with("ss")
}

/// Nothing, if too little ties the words to the claim's thing.
fn score<'a>(prose: &Prose, focus: &Focus, claim: &'a Match<'a>) -> Option<Scored<'a>> {
    let Hit { span, strength, loose } = claim.hit;
    let naming = focus.naming(claim.thing, span);
    let by_id = match naming {
        Naming::Excluded => return None,
        Naming::PassedOver => -2.0,
        Naming::Open => 0.0,
        Naming::Elsewhere => 0.5,
        Naming::Nearby => 1.0,
        Naming::EarlierInSentence => 2.0,
        Naming::InClause => 6.0,
    };
    let is_of_subject = focus.is_of_subject(claim.thing);
    let is_known = is_of_subject || naming > Naming::Open;
    let has_kind_word = focus.kind_word(claim.thing, span).is_some();
    let cue = prose.cue(span, &claim.candidate.label);
    let support = focus.support(claim.thing, span);
    // A boolean's words are its column's name.
    let is_by_name = || span.clone().any(|at| prose.names(at, &claim.candidate.label));
    let is_tied = match strength {
        _ if is_known => true,
        Strength::Distinct => !loose || has_kind_word || cue > 0.0 || support > 0.0,
        Strength::Plain if naming == Naming::PassedOver => support >= 0.5 || has_kind_word && says_another(prose, span),
        Strength::Plain => has_kind_word || cue > 0.0 || support > 0.0 || is_by_name(),
        Strength::Faint => support >= 0.5 || has_kind_word && !loose,
    };
    // A type's name outweighs being the subject, and an id in the clause outweighs both.
    let mut score = by_id;
    score += if has_kind_word { 2.0 } else { 0.0 };
    score += if is_of_subject { 1.5 } else { 0.0 };
    score += cue.min(2.0);
    score += support.min(3.0);
    score += 0.5 * focus.support_above(claim.thing, span).min(2.0);
    // All else being equal, exact words beat loose ones, and a present value beats a former one.
    score -= if *loose { 1.0 } else { 0.0 };
    score -= if claim.candidate.former { 0.4 } else { 0.0 };
    score -= if *strength == Strength::Faint { 0.3 } else { 0.0 };
    is_tied.then_some(Scored { claim, score, is_known })
}

fn says_another(prose: &Prose, span: &Span) -> bool {
    prose.behind(span, 6).any(|at| matches!(prose.text.word(at), "other" | "another" | "also"))
}

/// One for each field, where a present value outranks a former one.
fn results(prose: &Prose, winners: Vec<Scored>) -> Vec<Stated> {
    let mut by_field: HashMap<(usize, &str), &Scored> = HashMap::default();
    for winner in &winners {
        let candidate = winner.claim.candidate;
        let kept = by_field.entry((candidate.record, &candidate.path)).or_insert(winner);
        let rank = |scored: &Scored| (!scored.claim.candidate.former, scored.claim.hit.strength);
        if rank(winner) > rank(kept) {
            *kept = winner;
        }
    }
    let mut kept: Vec<&Scored> = by_field.into_values().collect();
    let place = |scored: &Scored| {
        (scored.claim.hit.span.start, scored.claim.candidate.record, scored.claim.candidate.path.clone())
    };
    // If some must go, keep those that make the memory stale now, then those of the surest records.
    kept.sort_by_cached_key(|scored| (!scored.claim.candidate.former, !scored.is_known, place(scored)));
    kept.truncate(MAX_RESULTS);
    kept.sort_by_cached_key(|scored| place(scored));
    let stated = |scored: &Scored| {
        let candidate = scored.claim.candidate;
        Stated {
            record: candidate.record,
            field: candidate.path.clone(),
            value: candidate.value.clone(),
            words: prose.text.bytes(&scored.claim.hit.span),
            former: candidate.former,
            // "No live music" affirms a false.
            denied: candidate.value.as_json() != "false" && is_negated(prose, &scored.claim.hit.span),
        }
    };
    kept.into_iter().map(stated).collect()
}

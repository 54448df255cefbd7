//! F14: two answers that are said to hold together must both be true of one committed state.

use driftline_core::Span;

use crate::agent::{Answer, Tally};
use crate::oracle::{Claim, History};
use crate::plan::{Sabotage, World};
use crate::replica::Gathered;
use crate::run::Failure;
use crate::source::COLUMNS;

/// The fresh claims of an answer, and a span for each if all have one.
fn spanned(w: &World, gathered: &Gathered, answer: &Answer) -> (Vec<Claim>, Option<Vec<Span>>) {
    let evidence = gathered.evidence(w);
    let claims: Vec<_> = answer.iter().filter(|(_, verdict)| verdict.is_fresh()).map(|(claim, _)| *claim).collect();
    let span = |claim: &Claim| match *claim {
        Claim::Exists { .. } => evidence.span(None),
        Claim::Field { column, .. } => evidence.span(Some(COLUMNS[column])),
        Claim::Children { .. } => evidence.relation_span(w.relation()),
    };
    let spans = claims.iter().map(span).collect();
    (claims, spans)
}

pub fn check(w: &World, history: &History, all: &[(Gathered, Answer)], tally: &mut Tally) -> Result<(), Failure> {
    let all: Vec<_> = all.iter().map(|(gathered, answer)| spanned(w, gathered, answer)).collect();
    for (n, first) in all.iter().enumerate() {
        for second in all[..n].iter().filter(|second| !first.0.is_empty() && !second.0.is_empty()) {
            let spans = first.1.as_ref().zip(second.1.as_ref()).map(|(a, b)| [&a[..], &b[..]].concat());
            let is_whole = spans.is_some_and(|spans| Span::hold_together(&spans, w.plan.timing.max_clock_skew));
            if !is_whole && w.sabotage != Some(Sabotage::FreshIsWhole) {
                continue;
            }
            let claims = [&first.0[..], &second.0[..]].concat();
            if !history.held_together(&claims) {
                return Err(Failure::FalseFresh(format!("as one state: {claims:?}")));
            }
            tally.whole += 1;
        }
    }
    Ok(())
}

//! What became of the notes, counted by kind.

use super::notes::Note;
use super::phrases::KINDS;

const LEAST_FALSE_FLAGGED: f64 = 90.0;
const MOST_TRUE_FLAGGED: f64 = 10.0;
/// Of each kind of note, in each direction.
const MISTAKES_SHOWN: usize = 4;

pub struct Outcome {
    pub note: Note,
    /// A read of the memory says stale.
    pub is_flagged: bool,
    /// It was in the stale list before anybody had read it.
    pub is_listed: bool,
    /// It is in the text of its customer's default brief, and in `recheck`.
    pub is_in_brief: bool,
    pub mentions: String,
}

struct Share {
    count: usize,
    among: usize,
}

impl Share {
    fn of<'a>(outcomes: impl Iterator<Item = &'a Outcome>, test: impl Fn(&Outcome) -> bool) -> Self {
        let results: Vec<_> = outcomes.map(test).collect();
        Self { count: results.iter().filter(|result| **result).count(), among: results.len() }
    }

    fn percent(&self) -> f64 {
        100.0 * self.count as f64 / self.among.max(1) as f64
    }
}

impl std::fmt::Display for Share {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(&format!("{} of {} ({:.1}%)", self.count, self.among, self.percent()))
    }
}

/// Prints, and returns, the flagged shares of these notes: of the false ones, and of the true ones.
fn print_row(name: &str, outcomes: &[Outcome], includes: impl Fn(&Note) -> bool) -> [Share; 2] {
    let [of_false, of_true] = [false, true].map(|truth| {
        let notes = outcomes.iter().filter(|outcome| includes(&outcome.note) && outcome.note.stays_true == truth);
        Share::of(notes, |outcome| outcome.is_flagged)
    });
    println!("  {name:<26}{of_false:>24}{of_true:>24}");
    [of_false, of_true]
}

fn print_mistakes(outcomes: &[Outcome]) {
    for kind in KINDS.iter().filter(|kind| kind.states_value) {
        for (label, truth) in [("missed", false), ("true, but flagged", true)] {
            let of_kind = outcomes.iter().filter(|outcome| outcome.note.kind.name == kind.name);
            let mistakes = of_kind.filter(|outcome| outcome.note.stays_true == truth && outcome.is_flagged == truth);
            for outcome in mistakes.take(MISTAKES_SHOWN) {
                println!("  {label}: {} [{}]", outcome.note.text, outcome.mentions);
            }
        }
    }
}

pub fn print(outcomes: &[Outcome]) {
    print_mistakes(outcomes);
    println!("\n  {:<26}{:>24}{:>24}", "flagged", "became false", "still true");
    for kind in &KINDS {
        print_row(kind.name, outcomes, |note| note.kind.name == kind.name);
    }
    let [of_false, of_true] = print_row("ALL THAT STATE A VALUE", outcomes, |note| note.kind.states_value);
    print_row("ALL THAT STATE NONE", outcomes, |note| !note.kind.states_value);

    let flagged = || outcomes.iter().filter(|outcome| outcome.is_flagged);
    let listed = Share::of(flagged(), |outcome| outcome.is_listed);
    let briefed = Share::of(flagged(), |outcome| outcome.is_in_brief);
    let targets = [
        (
            format!("false and flagged, target ≥ {LEAST_FALSE_FLAGGED}%"),
            of_false.percent() >= LEAST_FALSE_FLAGGED,
            of_false,
        ),
        (format!("true and flagged, target ≤ {MOST_TRUE_FLAGGED}%"), of_true.percent() <= MOST_TRUE_FLAGGED, of_true),
        ("flagged, and in the stale list unread".into(), listed.count == listed.among, listed),
        ("flagged, and in the default brief".into(), briefed.count == briefed.among, briefed),
    ];
    println!();
    for (name, is_met, share) in targets {
        println!("  {name}: {share}, {}", if is_met { "met" } else { "MISSED" });
    }
}

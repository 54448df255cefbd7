//! A seeded simulation of the freshness rules against an oracle. `docs/simulation.md` gives the method.
//!
//! `DRIFTLINE_SIM_RUNS` sets how many seeds are run, and `DRIFTLINE_SIM_SEED` replays one.

mod agent;
mod broker;
mod connector;
mod consumer;
mod derived;
mod oracle;
mod plan;
mod replica;
mod run;
mod source;
mod store;
mod whole;

use agent::Tally;
use plan::{Fault, Sabotage, World};
use run::{Failure, Run};

const DEFAULT_RUNS: u64 = 800;
/// A defeated rule must show within this many runs.
const SABOTAGE_RUNS: u64 = 5000;

fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} is {text:?}; it must be a whole number")))
}

fn simulate(w: &mut World, tally: &mut Tally) -> Result<(), Failure> {
    let mut run = Run::new(w, tally);
    run.storm()?;
    run.calm()
}

/// Runs the seed again, this time keeping a trace.
fn explain(seed: u64) -> String {
    let mut w = World::new(seed, None, true);
    let outcome = match simulate(&mut w, &mut Tally::default()) {
        Ok(()) => "no failure".into(),
        Err(Failure::FalseFresh(what)) => format!("falsely fresh: {what}"),
        Err(Failure::FalseMiss(what)) => format!("the auditor blamed the feed for {what}"),
        Err(Failure::NoRecovery(what)) => format!("never recovered: {what}"),
    };
    w.note(format_args!("{outcome}"));
    format!("{}\nreplay with DRIFTLINE_SIM_SEED={seed}", w.trace.unwrap_or_default().join("\n"))
}

#[test]
fn fresh_answers_are_true_and_all_answers_recover() {
    let (replay, mut tally) = (setting("DRIFTLINE_SIM_SEED"), Tally::default());
    let seeds = replay.map_or_else(|| 0..=setting("DRIFTLINE_SIM_RUNS").unwrap_or(DEFAULT_RUNS).max(1) - 1, |n| n..=n);
    let runs = seeds.clone().count();
    let failed: Vec<_> =
        seeds.filter(|&seed| simulate(&mut World::new(seed, None, false), &mut tally).is_err()).collect();
    if let Some(&seed) = failed.first() {
        panic!("{}\n{} of {runs} runs failed: {:?}", explain(seed), failed.len(), &failed[..failed.len().min(40)]);
    }
    println!("{runs} runs, none failed: {tally:?}");
    match replay {
        Some(seed) => println!("{}", explain(seed)),
        None => {
            let kinds = [tally.gone, tally.relations, tally.untouched, tally.audits, tally.whole, tally.views_by_feed];
            assert!(runs < 100 || kinds.iter().all(|&n| n > 0))
        }
    }
}

/// Only a false answer counts. With `DRIFTLINE_SIM_RUNS` set, it goes on after the first, to measure their rate.
fn must_be_caught(sabotage: Sabotage) {
    let lies = |seed: &u64, applied| {
        let mut w = World::new(*seed, applied, false);
        // An old digest matters only after a gap with no snapshot, and only if no discovery has cleared it.
        if sabotage == Sabotage::RedateDigests {
            w.plan.faults = vec![Fault::StallPartition, Fault::Recreate, Fault::Expire];
            (w.plan.drops_discoveries, w.plan.partitions) = (true, 1);
        }
        match sabotage {
            Sabotage::MergeConnectors => w.plan.connectors = 2,
            Sabotage::HideCommits => w.plan.faults = vec![Fault::Restore],
            _ => {}
        }
        let outcome = Run::new(&mut w, &mut Tally::default()).storm();
        matches!(outcome, Err(Failure::FalseFresh(_)))
    };
    let first = (0..SABOTAGE_RUNS).find(|seed| lies(seed, Some(sabotage)));
    let first = first.unwrap_or_else(|| panic!("{sabotage:?} went unnoticed in {SABOTAGE_RUNS} runs"));
    assert!(!lies(&first, None), "seed {first} fails with every rule in force");
    println!("{sabotage:?}: caught by run {}", first + 1);
    if let Some(runs) = setting("DRIFTLINE_SIM_RUNS") {
        println!("{sabotage:?}: {} of {runs} runs fail", (0..runs).filter(|seed| lies(seed, Some(sabotage))).count());
    }
}

#[test]
fn without_f1_an_old_digest_hides_a_change() {
    must_be_caught(Sabotage::RedateDigests);
}

#[test]
fn without_f3_the_frontier_passes_an_unapplied_change() {
    must_be_caught(Sabotage::AttestAtOnce);
}

#[test]
fn without_f4_evidence_is_extended_across_a_gap() {
    must_be_caught(Sabotage::WipeDoubts);
}

#[test]
fn without_f5_a_read_absorbs_an_event_that_it_missed() {
    must_be_caught(Sabotage::StampLate);
}

#[test]
fn without_f6_a_lagging_read_passes_for_current() {
    must_be_caught(Sabotage::ClaimProof);
}

#[test]
fn without_f7_a_slow_load_hides_an_event() {
    must_be_caught(Sabotage::FillLate);
}

#[test]
fn without_f9_a_redelivery_revives_an_old_value() {
    must_be_caught(Sabotage::ForgetPositions);
}

#[test]
fn without_f9_a_row_that_leaves_a_key_deletes_the_one_that_took_it() {
    must_be_caught(Sabotage::ForgetOccupancy);
}

#[test]
fn without_f11_one_connector_s_snapshot_empties_another_s_table() {
    must_be_caught(Sabotage::MergeConnectors);
}

#[test]
fn without_f11_evidence_outlives_a_restore() {
    must_be_caught(Sabotage::HideCommits);
}

#[test]
fn without_f13_a_mask_hides_a_change() {
    must_be_caught(Sabotage::TrustMasks);
}

#[test]
fn without_f14_fresh_answers_mix_two_states() {
    must_be_caught(Sabotage::FreshIsWhole);
}

#[test]
fn without_f15_a_view_keeps_a_row_that_has_left_it() {
    must_be_caught(Sabotage::ForgetOldInputs);
}

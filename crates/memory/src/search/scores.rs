//! How well an entry matches, before its rank and verdict are weighed.

use std::collections::{BTreeMap, HashMap};

use driftline_store::Postings;

/// BM25's usual constants: how soon repeats of a term stop counting, and how much length does.
const K1: f64 = 1.2;
const B: f64 = 0.75;

/// Of each term of a query.
pub(super) type Weights = BTreeMap<String, f64>;

fn spread(postings: &Postings) -> HashMap<&str, f64> {
    let mut spread = HashMap::<&str, f64>::new();
    postings.found.iter().for_each(|posting| *spread.entry(&posting.term).or_default() += 1.0);
    spread
}

fn rarity(postings: &Postings, holders: f64) -> f64 {
    ((postings.entries as f64 - holders + 0.5) / (holders + 0.5)).ln_1p()
}

/// The entries that match, the best first.
pub(super) fn bm25<'a>(postings: &'a Postings, weights: &Weights) -> Vec<(&'a str, f64)> {
    let (spread, average) = (spread(postings), postings.length as f64 / postings.entries as f64);
    // In one order on every engine, since a sum of floats depends on it.
    let mut parts: Vec<_> = postings
        .found
        .iter()
        .map(|posting| {
            let (rarity, count) = (rarity(postings, spread[&*posting.term]), posting.count as f64);
            let saturation = count + K1 * (1.0 - B + B * posting.length as f64 / average);
            ((posting.rank, &*posting.entry), weights[&posting.term] * rarity * count * (K1 + 1.0) / saturation)
        })
        .collect();
    parts.sort_by(|a, b| b.0.cmp(&a.0).then(a.1.total_cmp(&b.1)));
    let sums = parts.chunk_by(|a, b| a.0 == b.0).map(|own| (own[0].0.1, own.iter().map(|(_, part)| part).sum::<f64>()));
    let mut scores: Vec<_> = sums.collect();
    scores.sort_by(|a, b| b.1.total_cmp(&a.1));
    scores
}

/// The BM25 of an entry of average length that has each of these terms once.
pub(super) fn full_match(postings: &Postings, weights: &Weights) -> f64 {
    let spread = spread(postings);
    weights
        .iter()
        .map(|(term, weight)| weight * rarity(postings, spread.get(&**term).copied().unwrap_or_default()))
        .sum()
}

/// The mean of an entry's cosine similarity and of its share of a full match. Both run from 0 to about 1, so a stray
/// common word counts for little, where fusing by position would count it as the best match by words.
pub(super) fn hybrid<'a>(
    by_words: &[(&'a str, f64)],
    full_match: f64,
    similarity: &'a HashMap<String, f64>,
    min_similarity: f64,
) -> HashMap<&'a str, f64> {
    let near = similarity.iter().filter(|(_, similarity)| **similarity >= min_similarity);
    let mut scores: HashMap<_, _> = near.map(|(id, similarity)| (&**id, similarity / 2.0)).collect();
    for (id, bm25) in by_words {
        let share = bm25 / full_match;
        scores.insert(id, similarity.get(*id).map_or(share, |similarity| (similarity.max(0.0) + share) / 2.0));
    }
    scores
}

/// The vector at length 1, so that a dot product is a cosine.
pub(super) fn unit(vector: Vec<f32>) -> Option<Vec<f32>> {
    let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt();
    length.is_normal().then(|| vector.into_iter().map(|x| x / length).collect())
}

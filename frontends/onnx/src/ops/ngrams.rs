//! TfIdfVectorizer. The pool of n-grams is a trie, and all windows of the input go down it
//! together, a token at a time. So the work for a token does not grow with the pool, but for a
//! logarithm.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use tenon_ir::ElementType::{F32, I64, Str};
use tenon_ir::Elementwise::Add;
use tenon_ir::build::{Error, Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{Dense, ensure};

use super::op;
use super::operands::Settings;
use super::strings::string_vector;

pub(super) fn rows() -> Vec<Lowering> {
    vec![op("TfIdfVectorizer", 9, vectorize)]
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Counts,
    WeightIfPresent,
    WeightedCounts,
}

/// The input and the pool, with each token as a number.
struct Tokens<'b> {
    /// -1 for a token that the pool lacks.
    input: Val<'b>,
    pool: Vec<i64>,
    /// How many numbers there are.
    count: i64,
}

/// The distinct prefixes of one length that the pool's n-grams have.
#[derive(Default)]
struct Level {
    /// In rising order: the position in the level before of all but the last token, times the
    /// number of tokens, plus that last token.
    keys: Vec<i64>,
    /// For each key, the number of the n-gram that it is, if any.
    grams: Vec<Option<usize>>,
}

fn vectorize<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let x = node.operand(0)?;
    let rank = x.rank()?;
    ensure!(matches!(rank, 1 | 2), "the input must have rank 1 or 2, but is {}", x.ty());
    let tokens = number_tokens(node, if rank == 1 { x.unsqueeze(&[0]) } else { x })?;
    let rows = tokens.input;
    let slots: Vec<i64> = node.attr("ngram_indexes")?;
    ensure!(slots.iter().all(|slot| (0..i64::MAX - 1).contains(slot)), "an n-gram has no index");
    let levels = trie(node, &tokens, slots.len())?;
    let modes =
        [("TF", Mode::Counts), ("IDF", Mode::WeightIfPresent), ("TFIDF", Mode::WeightedCounts)];
    let mode = node.choice("mode", &modes)?;
    let mut weights: Vec<f64> = node.attr_or("weights", Vec::new())?;
    if weights.is_empty() || mode == Mode::Counts {
        weights = vec![1.0; slots.len()];
    }
    ensure!(weights.len() == slots.len(), "'weights' and 'ngram_indexes' differ in length");
    let skips = node.attr::<i64>("max_skip_count")?;
    ensure!(skips >= 0, "'max_skip_count' is negative: {skips}");

    // What is no n-gram counts in a spare column.
    let width = slots.iter().max().map_or(0, |last| last + 1);
    let record = |scores: Val<'b>, level: &Level, found: Val<'b>| {
        if level.grams.iter().all(Option::is_none) {
            return scores;
        }
        let grams = || [None].into_iter().chain(level.grams.iter().copied());
        let slots = Dense::vector(I64, grams().map(|gram| gram.map_or(width, |it| slots[it])));
        let weights = Dense::vector(F32, grams().map(|gram| gram.map_or(0.0, |it| weights[it])));
        let [slots, weights] = [slots, weights].map(|it| b.constant(it).take(0, found + 1, false));
        scores.put_along(1, slots, weights, false, (mode != Mode::WeightIfPresent).then_some(Add))
    };

    let mut scores = b.scalar(F32, 0).broadcast(&[rows.dim(0), b.index(width + 1)]);
    if let [single, longer @ ..] = &levels[..] {
        // A single token has nothing to skip over, and must be counted only once.
        scores = record(scores, single, rows);
        let spacings = b.index(skips.saturating_add(1)).min(rows.dim(1));
        let count_spaced = |skip: Val<'b>, carried: &[Val<'b>]| {
            let mut scores = carried[0];
            let mut found = rows;
            for level in longer {
                let windows = (found.dim(1) - (skip + 1)).max(0);
                let last = rows.slice(1, rows.dim(1) - windows, windows, 1);
                let before = found.slice(1, 0, windows, 1);
                let keys = before.min(last).less(0).select(-1, before * tokens.count + last);
                found = position_among(&level.keys, keys);
                scores = record(scores, level, found);
            }
            Ok(vec![scores])
        };
        scores = match skips {
            0 => count_spaced(b.index(0), &[scores])?[0],
            _ => b.for_loop(spacings, &[scores], count_spaced)?[0],
        };
    }
    let scores = scores.slice(1, 0, width, 1);
    Ok(if rank == 1 { scores.squeeze(&[0]) } else { scores })
}

fn number_tokens<'b>(node: &Node<'b>, x: Val<'b>) -> Result<Tokens<'b>> {
    if x.element()? == Str {
        let (distinct, pool) = numbered(node.attr::<Vec<&str>>("pool_strings")?);
        let input = x.position_in(string_vector(node, &distinct)?);
        return Ok(Tokens { input, pool, count: distinct.len() as i64 });
    }
    let (distinct, pool) = numbered(node.attr::<Vec<i64>>("pool_int64s")?);
    Ok(Tokens { input: position_among(&distinct, x.cast(I64)), pool, count: distinct.len() as i64 })
}

/// The distinct items in rising order, and the position among those of each item.
fn numbered<T: Copy + Ord + Hash>(items: Vec<T>) -> (Vec<T>, Vec<i64>) {
    let mut positions: FxHashMap<T, i64> = items.iter().map(|&item| (item, 0)).collect();
    let mut distinct: Vec<T> = positions.keys().copied().collect();
    distinct.sort_unstable();
    positions.extend(distinct.iter().copied().zip(0..));
    (distinct, items.iter().map(|item| positions[item]).collect())
}

/// A level for each length up to that of the longest n-gram that counts. The positions in the
/// first are the numbers of the tokens.
fn trie(node: &Node, tokens: &Tokens, gram_count: usize) -> Result<Vec<Level>> {
    let lengths = node.attr("min_gram_length")?..=node.attr::<usize>("max_gram_length")?;
    let mut starts = node.attr::<Vec<usize>>("ngram_counts")?;
    starts.push(tokens.pool.len());

    // The pool holds all 1-grams, then all 2-grams, and so on.
    let mut grams = Vec::new();
    for (bounds, length) in starts.windows(2).zip(1usize..) {
        let of_length = tokens.pool.get(bounds[0]..bounds[1]);
        let of_length = of_length.filter(|tokens| tokens.len().is_multiple_of(length));
        let misfit = || Error::invalid("'ngram_counts' does not fit the pool");
        grams.extend(of_length.ok_or_else(misfit)?.chunks(length));
    }
    ensure!(
        grams.len() == gram_count,
        "there are {gram_count} indices for {} n-grams",
        grams.len()
    );

    // Each n-gram that is longer than the levels so far, with the position of its prefix in the
    // last.
    let counted = (0..grams.len()).filter(|&gram| lengths.contains(&grams[gram].len()));
    let mut open: Vec<_> = counted.map(|gram| (gram, 0)).collect();
    let mut levels = Vec::new();
    while !open.is_empty() {
        let depth = levels.len();
        let keys = open.iter().map(|&(gram, prefix)| prefix * tokens.count + grams[gram][depth]);
        let (keys, positions) = match depth {
            0 => ((0..tokens.count).collect(), keys.collect()),
            _ => numbered(keys.collect()),
        };
        let mut level = Level { grams: vec![None; keys.len()], keys };
        open = open.into_iter().zip(positions).map(|((gram, _), at)| (gram, at)).collect();
        for (gram, position) in open.extract_if(.., |(gram, _)| grams[*gram].len() == depth + 1) {
            let earlier = level.grams[position as usize].replace(gram);
            ensure!(earlier.is_none(), "n-gram {gram} is in the pool twice");
        }
        levels.push(level);
    }
    Ok(levels)
}

/// The position of each element among rising `keys`, or -1. Unlike `core.lookup`, a binary search
/// can be exported.
fn position_among<'b>(keys: &[i64], x: Val<'b>) -> Val<'b> {
    let Some(&last) = keys.last() else { return x.full_like(-1) };
    let size = keys.len().next_power_of_two();
    let padded = keys.iter().copied().chain(std::iter::repeat(last)).take(size);
    let table = x.builder().constant(Dense::vector(I64, padded));
    // It ends at the first key that is not less.
    let mut position = x.full_like(0);
    for step in (0..size.ilog2()).rev().map(|bit| 1i64 << bit) {
        let is_beyond = table.take(0, position + (step - 1), false).less(x);
        position = position + is_beyond.cast(I64) * step;
    }
    table.take(0, position, false).equal(x).select(position, -1)
}

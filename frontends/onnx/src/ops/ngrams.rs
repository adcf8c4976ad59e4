//! TfIdfVectorizer on integer tokens: every window of the input is compared with every n-gram of
//! the pool.

use tenon_ir::ElementType::{F32, I64};
use tenon_ir::Elementwise::{Add, And};
use tenon_ir::build::{Error, Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{Dense, ensure};

use super::op;
use super::operands::Settings;

pub(super) fn rows() -> Vec<Lowering> {
    vec![op("TfIdfVectorizer", 9, vectorize)]
}

fn vectorize<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let x = node.operand(0)?.cast(I64);
    ensure!(matches!(x.rank()?, 1 | 2), "the input must have rank 1 or 2, but is {}", x.ty());
    let rows = if x.rank()? == 1 { x.unsqueeze(&[0]) } else { x };
    let slots: Vec<i64> = node.attr("ngram_indexes")?;
    let shape = [rows.dim(0), b.index(slots.iter().copied().max().unwrap_or(-1)) + 1];
    let counts = count_all(node, rows)?;
    let slots = b.constant(Dense::vector(I64, slots));
    let weights = node.optional_attr::<Vec<f64>>("weights")?.filter(|weights| !weights.is_empty());
    let weights = weights.map_or(counts.like(1), |weights| b.constant(Dense::vector(F32, weights)));
    let options = [("TF", counts), ("IDF", counts.min(1) * weights), ("TFIDF", counts * weights)];
    let zeros = b.scalar(F32, 0).broadcast(&shape);
    let scores = node.choice("mode", &options)?;
    Ok(zeros
        .scatter(&[Some(0), None], &[slots], scores, false, Some(Add))
        .reshape(&shape[2 - x.rank()?..]))
}

/// How often each row holds each n-gram of the pool, in the pool's order.
fn count_all<'b>(node: &Node<'b>, rows: Val<'b>) -> Result<Val<'b>> {
    let pool: Vec<i64> = node
        .optional_attr("pool_int64s")?
        .ok_or_else(|| Error::unsupported("strings are not supported"))?;
    let b = node.builder();
    let mut starts = node.attr::<Vec<usize>>("ngram_counts")?;
    let lengths = node.attr("min_gram_length")?..=node.attr("max_gram_length")?;
    let skips = node.attr::<i64>("max_skip_count")?;
    ensure!(skips >= 0, "'max_skip_count' is negative: {skips}");
    starts.push(pool.len());

    // The pool holds all 1-grams, then all 2-grams, and so on.
    let mut counts = Vec::new();
    for (bounds, n) in starts.windows(2).zip(1i64..) {
        let tokens = pool
            .get(bounds[0]..bounds[1])
            .ok_or_else(|| Error::invalid("'ngram_counts' does not fit the pool"))?;
        let tokens = b.constant(Dense::vector(I64, tokens.iter().copied()));
        let grams = tokens.reshape_inferred(&b.indices(&[-1, n]));
        // A single token has nothing to skip over, and must be counted only once.
        let spacings =
            if n == 1 { b.index(1) } else { b.index(skips.saturating_add(1)).min(rows.dim(1)) };
        let zeros = b.scalar(F32, 0).broadcast(&[rows.dim(0), grams.dim(0)]);
        if !lengths.contains(&n) {
            counts.push(zeros);
            continue;
        }
        let last = b.for_loop(spacings, &[zeros], |skip, so_far| {
            let windows = rows.windows(1, n, 1, skip + 1).unsqueeze(&[2]);
            let matches = windows.equal(grams).reduce(And, &[3], false);
            Ok(vec![so_far[0] + matches.cast(F32).sum(&[1], false)])
        })?;
        counts.push(last[0]);
    }
    Ok(b.concat(&counts, 1))
}

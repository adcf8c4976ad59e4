//! The decoders of connectionist temporal classification. Their input is scores by time, batch and
//! class. They give each sequence of labels as a row of a sparse matrix.

use ElementType::I64;
use Elementwise::{And, Max};
use tenon_frontend_common::compose::{Extremes, Softmax};
use tenon_frontend_common::operands::shaped;

use super::prelude::*;
use super::sets::{shifted, sparse_rows};

/// What stands where there is no label.
const NO_LABEL: i64 = -1;

/// The logarithm of a probability of zero.
const IMPOSSIBLE: f64 = f64::NEG_INFINITY;

pub(super) fn rows() -> Vec<Row> {
    let greedy_results =
        "decoded_indices:i64 decoded_values:i64 decoded_shape:i64 log_probability:T=f32";
    let beam_results = "decoded_indices:top_paths*i64 decoded_values:top_paths*i64 \
                        decoded_shape:top_paths*i64 log_probability:T=f32";
    vec![
        multi("CTCGreedyDecoder", greedy_results, greedy),
        multi("CTCBeamSearchDecoder", beam_results, beam_search),
    ]
}

/// The scores, and the `i64` length of each sequence.
fn checked_operands<'b>(node: &Node<'b>) -> Result<[Val<'b>; 2]> {
    let b = node.builder();
    let [scores, lengths] = node.first()?;
    let [steps, batch, classes] = dims_of(scores, "the inputs")?;
    let message = "cannot decode {} steps of {} classes";
    b.check(steps.greater(0) & classes.greater(0), message, &[steps, classes])?;
    let lengths = shaped(lengths, &[batch], "sequence_length")?.cast(I64);
    let longest = reduce_all(lengths, Max);
    let message = "a sequence of {} is longer than the {} steps of the inputs";
    b.check(longest.less_equal(steps), message, &[longest, steps])?;
    Ok([scores, lengths])
}

/// Whether each label of a matrix differs from the one to its left, or has none there.
fn is_change(labels: Val) -> Val {
    // Counted from 1, no label equals the zero that moves in.
    (labels + 1).not_equal(shifted(labels + 1, 1))
}

/// The best class of each step. The last result is the negated sum of their scores.
fn greedy<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let [scores, lengths] = checked_operands(node)?;
    let classes = scores.dim(2);
    let blank = b.index(node.attr_or("blank_index", -1)?);
    let blank = blank.less(0).select(blank + classes, blank);
    let message = "blank_index is out of range for {} classes";
    b.check(blank.greater_equal(0) & blank.less(classes), message, &[classes])?;

    let scores = scores.move_axis(0, 1);
    let is_within = b.iota(scores.dim(1)).less(lengths.unsqueeze(&[1]));
    let labels = scores.arg_extreme(Max, 2, false);
    let mut is_kept = is_within & labels.not_equal(blank);
    if node.attr_or("merge_repeated", false)? {
        is_kept = is_kept & is_change(labels);
    }
    let cost = is_within.select(-scores.reduce(Max, &[2], false), 0).sum(&[1], true);
    Ok([&sparse_rows(labels, is_kept)?[..], &[cost]].concat())
}

/// The likeliest sequences, by a search over their prefixes. The last class is the blank.
fn beam_search<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let [scores, lengths] = checked_operands(node)?;
    let width: i64 = node.attr("beam_width")?;
    let paths: i64 = node.attr("top_paths")?;
    ensure!((1..=width).contains(&paths), "cannot take {paths} paths from a beam of {width}");
    ensure!(node.result_count() as i64 / 3 == paths, "has too few results for {paths} paths");

    let likelihoods = scores.log_softmax(&[2]);
    let start = Beams::start(scores, b.index(width));
    let last = b.for_loop(reduce_all(lengths, Max), &start.fields(), |time, carried| {
        let next = Beams::of(carried).step(likelihoods.take(0, time, false))?;
        let goes_on = time.less(lengths);
        let advance =
            |(new, &old): (Val<'b>, &Val<'b>)| Ok(goes_on.along(0, new.rank()?).select(new, old));
        next.fields().into_iter().zip(carried).map(advance).collect()
    })?;
    let beams = Beams::of(&last);
    let totals = beams.totals().slice(1, 0, paths, 1);
    let are_enough = reduce_all(totals.slice(1, paths - 1, 1, 1).not_equal(IMPOSSIBLE), And);
    b.check(are_enough, "there are fewer possible sequences than top_paths", &[])?;

    let merges_repeats = node.attr_or("merge_repeated", true)?;
    let decoded = |path: i64| {
        let labels = beams.labels.take(1, b.index(path), false);
        let is_label = labels.not_equal(NO_LABEL);
        sparse_rows(labels, if merges_repeats { is_label & is_change(labels) } else { is_label })
    };
    let decoded = (0..paths).map(decoded).collect::<Result<Vec<_>>>()?;
    let by_kind = (0..3).flat_map(|kind| decoded.iter().map(move |path| path[kind]));
    Ok(by_kind.chain([totals]).collect())
}

/// `log(exp(x) + exp(y))`.
fn log_add<'b>(x: Val<'b>, y: Val<'b>) -> Val<'b> {
    let greater = x.max(y);
    greater.equal(IMPOSSIBLE).select(greater, greater + (x.min(y) - greater).exp().log1p())
}

/// The prefixes that a search keeps, the likeliest first. Each tensor starts with the batch and the
/// beam. A beam that is not in use yet is impossible.
struct Beams<'b> {
    /// The labels of each prefix, and then [`NO_LABEL`] up to one more than the number of steps.
    labels: Val<'b>,
    lengths: Val<'b>,
    /// For each two beams, the length of the prefix that they share.
    shared: Val<'b>,
    /// The log-probability of the alignments that spell the prefix and end in a blank.
    ending_in_blank: Val<'b>,
    /// That of those that end in its last label.
    ending_in_label: Val<'b>,
}

impl<'b> Beams<'b> {
    /// Only the empty prefix, which is certain.
    fn start(scores: Val<'b>, width: Val<'b>) -> Self {
        let b = scores.builder();
        let shape = [scores.dim(1), width];
        let impossible = scores.like(IMPOSSIBLE).broadcast(&shape);
        Self {
            labels: b.index(NO_LABEL).broadcast(&[shape[0], width, scores.dim(0) + 1]),
            lengths: b.index(0).broadcast(&shape),
            shared: b.index(0).broadcast(&[shape[0], width, width]),
            ending_in_blank: b.iota(width).equal(0).select(0, impossible),
            ending_in_label: impossible,
        }
    }

    fn of(fields: &[Val<'b>]) -> Self {
        let &[labels, lengths, shared, ending_in_blank, ending_in_label] = fields else {
            unreachable!("a loop carries what `fields` gave it")
        };
        Self { labels, lengths, shared, ending_in_blank, ending_in_label }
    }

    fn fields(&self) -> [Val<'b>; 5] {
        [self.labels, self.lengths, self.shared, self.ending_in_blank, self.ending_in_label]
    }

    fn totals(&self) -> Val<'b> {
        log_add(self.ending_in_blank, self.ending_in_label)
    }

    /// The beams after one more step, which has these log-probabilities by batch and class.
    fn step(&self, likelihoods: Val<'b>) -> Result<Self> {
        let b = likelihoods.builder();
        let [batch, classes] = dims_of(likelihoods, "a step")?;
        let width = self.lengths.dim(1);
        let blank = classes - 1;
        let totals = self.totals();
        let last_positions = (self.lengths - 1).max(0).unsqueeze(&[2]);
        let last_labels = self.labels.take_along(2, last_positions, false);

        // Each prefix may grow by any label. One that repeats its last needs a blank between.
        let is_repeat = last_labels.equal(b.iota(classes));
        let before = is_repeat.select(self.ending_in_blank.unsqueeze(&[2]), totals.unsqueeze(&[2]));
        let grown = (before + likelihoods.unsqueeze(&[1])).reshape(&[batch, width * classes]);

        // Where the longer prefix is a beam already, that takes the probability in. A beam with no
        // such parent names its own slot of the blank, which is no way to grow either.
        let last_labels = last_labels.squeeze(&[2]);
        let is_parent = self.parents(totals);
        let has_parent = is_parent.reduce(Elementwise::Or, &[2], false);
        let own_slots = (b.iota(width) * classes + blank).broadcast(&[batch, width]);
        let slots = has_parent.select(is_parent.find(2, false) * classes + last_labels, own_slots);
        let inherited = has_parent.select(grown.take_along(1, slots, false), IMPOSSIBLE);
        let repeated = self.ending_in_label + likelihoods.take_along(1, last_labels.max(0), false);
        let ending_in_label = log_add(repeated, inherited);
        let ending_in_blank = totals + likelihoods.slice(1, blank, 1, 1);

        // The slot of each beam's blank now stands for that beam as it is.
        let candidates = grown
            .put_along(1, slots, inherited.full_like(IMPOSSIBLE), false, None)
            .put_along(1, own_slots, log_add(ending_in_blank, ending_in_label), false, None);
        let best = candidates.argsort(true).slice(1, 0, width, 1);
        let sources = best / classes.max(1);
        let added = best % classes.max(1);
        let grows = added.not_equal(blank);
        let of_source = |x: Val<'b>| x.take_along(1, sources, false);
        let lengths = of_source(self.lengths);
        let labels = with_rows(self.labels, sources)?;
        let is_end = b.iota(labels.dim(2)).equal(lengths.unsqueeze(&[2]));
        let labels = is_end.select(grows.select(added, NO_LABEL).unsqueeze(&[2]), labels);

        // Two prefixes share what their sources did, and at most one more label.
        let shared = with_rows(with_rows(self.shared, sources)?.move_axis(1, 2), sources)?;
        let next = labels.take_along(2, shared, false);
        let shares_next = next.equal(next.move_axis(1, 2)) & next.not_equal(NO_LABEL);
        let scores = candidates.take_along(1, best, false);
        Ok(Self {
            labels,
            lengths: lengths + grows.cast(I64),
            shared: shared + shares_next.cast(I64),
            ending_in_blank: grows.select(IMPOSSIBLE, of_source(ending_in_blank)),
            ending_in_label: grows.select(scores, of_source(ending_in_label)),
        })
    }

    /// For each beam and each other one, whether both are in use and the first is the second with
    /// one more label.
    fn parents(&self, totals: Val<'b>) -> Val<'b> {
        let is_used = totals.not_equal(IMPOSSIBLE);
        let others = self.lengths.unsqueeze(&[1]);
        let extends = self.shared.equal(others) & self.lengths.unsqueeze(&[2]).equal(others + 1);
        extends & is_used.unsqueeze(&[1]) & is_used.unsqueeze(&[2])
    }
}

/// The rows of each matrix that its own vector of `sources` names.
fn with_rows<'b>(x: Val<'b>, sources: Val<'b>) -> Result<Val<'b>> {
    Ok(x.take_along(1, sources.unsqueeze(&[2]).broadcast(&x.dims()?), false))
}

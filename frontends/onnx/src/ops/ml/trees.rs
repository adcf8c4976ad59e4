//! Tree ensembles, which become `core.tree_ensemble` and its tables.
//!
//! 1. [`read`] makes one [`Forest`] of either form of attributes.
//! 2. [`forest`] refuses cycles, and makes chains of tests for equality into tests of sets.
//! 3. [`forks`] gives each float an integer *key* that keeps their order. Every test, with its rule
//!    for NaN, becomes tests of whether a key lies in an interval.
//! 4. [`layout`] places each tree's nodes breadth first, beside their siblings.
//! 5. For small trees, [`bins`] cuts keys down to bytes, of which a vector holds more.

mod bins;
mod forest;
mod forks;
mod layout;
mod read;

use tenon_ir::ElementType::{self, F32, F64, I64};
use tenon_ir::build::{Error, Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{Dense, LibraryOp, Op, ensure};

use super::lists::Lists;
use super::scores::{FirstScore, Labels, Transform, samples};
use crate::ops::operands::Settings;
use crate::ops::{multi, op};
use bins::Columns;
use forest::{Forest, Vote};
use forks::{Forks, KeySpace};
use layout::Layout;

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("ai.onnx.ml::TreeEnsemble", 5, ensemble),
        multi("ai.onnx.ml::TreeEnsembleClassifier", 1, classify),
        op("ai.onnx.ml::TreeEnsembleRegressor", 1, regress),
    ]
}

#[derive(Clone, Copy, PartialEq)]
enum Aggregate {
    Average,
    Sum,
    Min,
    Max,
}

/// A forest with its input, ready to be scored. `nodes_hitrates` is only a hint for speed.
struct Ensemble<'b> {
    forest: Forest,
    layout: Layout,
    keys: Val<'b>,
    nodes: Val<'b>,
    /// The type of the sums.
    element: ElementType,
}

impl<'b> Ensemble<'b> {
    fn new(node: &Node<'b>, mut forest: Forest) -> Result<Self> {
        let b = node.builder();
        let x = samples(node)?;
        let element = if x.element()? == F64 { F64 } else { F32 };
        if let Some(last) = forest.splits.iter().map(|split| split.feature).max() {
            let shown = [b.index(last.into()), x.dim(1)];
            b.check(
                shown[0].less(shown[1]),
                "a tree reads feature {}, but the input has {}",
                &shown,
            )?;
        }

        let order = forest.simplify()?;
        let space = KeySpace::of(&forest, element);
        let mut forks = Forks::new(&forest, &order, space);
        let layout = Layout::new(&forks)?;
        let columns = Columns::assign(&mut forks, &layout, space);
        // ONNX Runtime compares an integer as the `f32` nearest to it.
        let keys = columns.keys(x.cast(element), space);
        let nodes = b.constant(layout.node_table(&forks, keys.element()?)?);
        Ok(Self { forest, layout, keys, nodes, element })
    }

    /// Sums what `weigh` makes of the votes of the leaves that each sample reaches, or keeps the
    /// maximum of that.
    fn combine(&self, keeps_maximum: bool, weigh: impl Fn(&Vote) -> f64) -> Result<Val<'b>> {
        let b = self.keys.builder();
        let [trees, leaves] =
            self.layout.leaf_tables(&self.forest, self.element, keeps_maximum, weigh)?;
        let op = LibraryOp::TreeEnsemble { targets: self.forest.targets, keeps_maximum };
        Ok(b.op(Op::Library(op), &[self.keys, b.constant(trees), self.nodes, b.constant(leaves)]))
    }

    /// A target for which no leaf votes scores 0.
    fn scores(&self, aggregate: Aggregate) -> Result<Val<'b>> {
        if matches!(aggregate, Aggregate::Sum | Aggregate::Average) {
            let sums = self.combine(false, |vote| vote.weight)?;
            let trees = self.forest.roots.len() as f64;
            return Ok(if aggregate == Aggregate::Average { sums / trees } else { sums });
        }
        // The least weight is minus the greatest of their negations.
        let sign = if aggregate == Aggregate::Min { -1.0 } else { 1.0 };
        let most = self.combine(true, |vote| sign * vote.weight)?;
        Ok(most.equal(f64::NEG_INFINITY).select(0, most * sign))
    }

    /// Whether each target gets a vote from some leaf that a sample reaches. It is `None` if that
    /// is certain.
    fn has_votes(&self) -> Result<Option<Val<'b>>> {
        if self.layout.always_votes_for_all(&self.forest) {
            return Ok(None);
        }
        Ok(Some(self.combine(false, |_| 1.0)?.greater(0)))
    }

    /// Adds a value for each target, if there are any.
    fn with_base(&self, scores: Val<'b>, base: &[f64]) -> Result<Val<'b>> {
        if base.is_empty() {
            return Ok(scores);
        }
        let targets = self.forest.targets;
        ensure!(
            base.len() == targets,
            "there are {} 'base_values' for {targets} scores",
            base.len()
        );
        Ok(scores + scores.builder().constant(Dense::vector(self.element, base.iter().copied())))
    }
}

fn ensemble<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let aggregates = [Aggregate::Average, Aggregate::Sum, Aggregate::Min, Aggregate::Max];
    let aggregate = numbered(node, "aggregate_function", 1, &aggregates)?;
    let (_, transform) = numbered(node, "post_transform", 0, &Transform::NAMED)?;
    let scores = Ensemble::new(node, read::by_position(node)?)?.scores(aggregate)?;
    Ok(transform.apply(scores).cast(node.operand(0)?.element()?))
}

/// What an integer attribute selects.
fn numbered<T: Copy>(node: &Node, name: &str, default: usize, options: &[T]) -> Result<T> {
    let number = node.attr_or(name, default)?;
    let unknown =
        || Error::unsupported(format!("attribute '{name}' is {number}, which is unknown"));
    options.get(number).copied().ok_or_else(unknown)
}

fn regress<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let aggregates = [
        ("SUM", Aggregate::Sum),
        ("AVERAGE", Aggregate::Average),
        ("MIN", Aggregate::Min),
        ("MAX", Aggregate::Max),
    ];
    let ensemble = Ensemble::new(node, read::by_id(node, "target", node.attr("n_targets")?)?)?;
    let scores = ensemble.scores(node.choice("aggregate_function", &aggregates)?)?;
    let base = node.floats("base_values")?;
    let mut scores = ensemble.with_base(scores, &base)?;
    // Of several targets, ONNX Runtime gives its base value only to one that gets a vote.
    if ensemble.forest.targets > 1
        && !base.is_empty()
        && let Some(has_votes) = ensemble.has_votes()?
    {
        scores = has_votes.select(scores, 0);
    }
    Ok(Transform::of(node)?.apply(scores).cast(F32))
}

fn classify<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let labels = Labels::of(node, "classlabels_int64s")?;
    let transform = Transform::of(node)?;
    let base = node.floats("base_values")?;
    let forest = read::by_id(node, "class", labels.count)?;
    if labels.count == 2 {
        return classify_in_two(node, forest, labels, transform, &base);
    }

    let ensemble = Ensemble::new(node, forest)?;
    let scores = ensemble.with_base(ensemble.scores(Aggregate::Sum)?, &base)?;
    let results = transform.apply(scores).cast(F32);
    // ONNX Runtime takes the score of a lone class for that of the second of two. With a string
    // for a label, it then crashes.
    if labels.count == 1 && !labels.are_strings {
        return Ok(vec![scores.squeeze(&[1]).greater(0).cast(I64), results]);
    }

    let mut candidates = scores;
    // A class that has no score at all loses even to a negative one.
    if base.is_empty()
        && let Some(has_votes) = ensemble.has_votes()?
    {
        candidates = has_votes.select(scores, f64::NEG_INFINITY);
    }
    Ok(vec![labels.of_best(candidates), results])
}

/// The standard does not say what two classes mean. Most converters vote only for class 0, with the
/// score of class 1, and ONNX Runtime tells from the signs of the votes what kind of score that is.
/// CatBoost votes for both, with a margin and its negation.
fn classify_in_two<'b>(
    node: &Node<'b>,
    mut forest: Forest,
    labels: Labels<'b>,
    transform: Transform,
    base: &[f64],
) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    ensure!(base.len() <= 2, "there are {} 'base_values' for 2 classes", base.len());
    let has_votes = [0, 1].map(|class| forest.votes.iter().any(|vote| vote.target == class));
    let are_shares = forest.votes.iter().all(|vote| vote.weight >= 0.0);
    if !has_votes[1] {
        forest.targets = 1;
    }
    let ensemble = Ensemble::new(node, forest)?;
    let sums = ensemble.scores(Aggregate::Sum)?;

    let mut first = sums.slice(1, 0, 1, 1);
    let zeros = first.full_like(0);
    let (deciding, results) = if has_votes[1] {
        let mut second = sums.slice(1, 1, 1, 1);
        match *base {
            [shared] if has_votes[0] => first = first + shared,
            // ONNX Runtime passes over class 1's own sum here.
            [_, of_second] if has_votes[0] => {
                second = first + of_second;
                first = -second;
            }
            [_, of_second] => second = second + of_second,
            _ => {}
        }
        (second, transform.apply(b.concat(&[first, second], 1)))
    } else {
        let score = base.first().map_or(first, |&base| first + base);
        let kind = if are_shares { FirstScore::Complement } else { FirstScore::Negation };
        let results = if base.len() == 2 {
            transform.apply(b.concat(&[score, zeros], 1))
        } else {
            transform.apply_to_pair(score, kind)
        };
        (score, results)
    };

    let votes_for_both = has_votes == [true, true];
    let bar = if are_shares && !votes_for_both { 0.5 } else { 0.0 };
    let is_second = deciding.squeeze(&[1]).greater(bar);
    let goes_by_number = votes_for_both && !labels.are_strings;
    let chosen = if goes_by_number { is_second.cast(I64) } else { labels.at(is_second) };
    Ok(vec![chosen, results.cast(F32)])
}

//! Support vector machines, laid out as LIBSVM has them. One without support vectors is linear.

use tenon_frontend_common::compose::Extremes;
use tenon_ir::ElementType::{Bool, F32, F64, I32, I64};
use tenon_ir::build::{Error, Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{Dense, Elementwise, ensure};

use super::linear::{matrix, products, samples_for};
use super::lists::{Lists, have_one_length};
use super::scores::{FirstScore, Labels, Transform};
use crate::ops::linear::squared_distances;
use crate::ops::operands::Settings;
use crate::ops::{multi, op};

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        multi("ai.onnx.ml::SVMClassifier", 1, classify),
        op("ai.onnx.ml::SVMRegressor", 1, regress),
    ]
}

#[derive(Clone, Copy)]
enum Kernel {
    Linear,
    Polynomial,
    Radial,
    Sigmoid,
}

/// The kernel's value for each sample and each of `count` support vectors.
fn similarities<'b>(node: &Node<'b>, count: usize) -> Result<Val<'b>> {
    let kernels = [
        ("LINEAR", Kernel::Linear),
        ("POLY", Kernel::Polynomial),
        ("RBF", Kernel::Radial),
        ("SIGMOID", Kernel::Sigmoid),
    ];
    let [gamma, offset, degree] = match node.floats("kernel_params")?[..] {
        [] => [0.0; 3],
        [gamma, offset, degree] => [gamma, offset, degree],
        _ => return Err(Error::invalid("'kernel_params' must have three elements")),
    };
    let vectors = matrix(node, "support_vectors", count)?;
    Ok(match node.choice("kernel_type", &kernels)? {
        Kernel::Linear => products(node, vectors)?,
        Kernel::Polynomial => (products(node, vectors)? * gamma + offset).pow(degree),
        Kernel::Sigmoid => (products(node, vectors)? * gamma + offset).tanh(),
        Kernel::Radial => (squared_distances(samples_for(node, vectors)?, vectors) * -gamma).exp(),
    })
}

fn first_intercept(node: &Node) -> Result<f64> {
    let first = node.floats("rho")?.first().copied();
    first.ok_or_else(|| Error::invalid("attribute 'rho' is missing"))
}

/// ONNX Runtime applies no `post_transform`.
fn regress<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let coefficients = matrix(node, "coefficients", 1)?;
    let sums = match node.attr_or("n_supports", 0)? {
        0 => products(node, coefficients)?,
        count => similarities(node, count)?.matmul(coefficients.transpose(&[1, 0])),
    };
    let scores = sums + first_intercept(node)?;
    let is_detector = node.attr_or("one_class", false)?;
    Ok(if is_detector { scores.greater(0).select(scores.like(1), -1) } else { scores })
}

fn classify<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let labels = Labels::of(node, "classlabels_ints")?;
    let transform = Transform::of(node)?;
    let vector_counts: Vec<_> = node.ints("vectors_per_class")?;
    if vector_counts.iter().all(|&count| count == 0) {
        return classify_linearly(node, labels, transform);
    }
    ensure!(labels.count >= 2, "a classifier needs two classes or more");
    have_one_length(&[("classlabels", labels.count), ("vectors_per_class", vector_counts.len())])?;

    let duels = Duels::new(node, labels.count)?;
    let margins = duels.margins(node, &vector_counts)?;
    let first_wins = margins.greater(0);
    let votes = duels.by_class(first_wins.cast(I32), (!first_wins).cast(I32)).sum(&[2], false);
    let results = if node.list("prob_a")?.is_some() {
        transform.apply(duels.probabilities(node, margins)?)
    } else if labels.count == 2 {
        let is_raw = transform == Transform::None;
        let first = if is_raw { FirstScore::Negation } else { FirstScore::Complement };
        transform.apply_to_pair(margins, first)
    } else {
        transform.apply(margins)
    };
    Ok(vec![labels.of_best(votes), results])
}

fn classify_linearly<'b>(
    node: &Node<'b>,
    labels: Labels<'b>,
    transform: Transform,
) -> Result<Vec<Val<'b>>> {
    let coefficients = matrix(node, "coefficients", labels.count)?;
    let scores = products(node, coefficients)? + first_intercept(node)?;
    let mut best = scores.arg_extreme(Elementwise::Max, 1, false);
    if labels.count == 2 && node.list("prob_a")?.is_none() {
        // ONNX Runtime takes a high score in either column to speak for the second class.
        let most = scores.reduce(Elementwise::Max, &[1], false);
        let are_shares = node.floats("coefficients")?.iter().all(|&weight| weight >= 0.0);
        let is_high = if are_shares { most.greater_equal(0.5) } else { most.greater(0) };
        best = is_high.select(1, best);
    }
    Ok(vec![labels.at(best), transform.apply(scores)])
}

/// Each class against each later one, in the order (0, 1), (0, 2), .., (1, 2) and so on.
struct Duels {
    classes: usize,
    pairs: Vec<(usize, usize)>,
}

impl Duels {
    fn new(node: &Node, classes: usize) -> Result<Self> {
        let count = classes * (classes - 1) / 2;
        let given = node.floats("rho")?.len();
        ensure!(given == count, "'rho' has {given} elements, but {classes} classes need {count}");
        let pairs = (0..classes).flat_map(|first| (first + 1..classes).map(move |it| (first, it)));
        Ok(Self { classes, pairs: pairs.collect() })
    }

    /// For each sample and each duel, how far its first class leads.
    fn margins<'b>(&self, node: &Node<'b>, vector_counts: &[i64]) -> Result<Val<'b>> {
        let b = node.builder();
        let rivals = self.classes - 1;
        let coefficients = matrix(node, "coefficients", rivals)?.transpose(&[1, 0]);
        let vectors = coefficients.dim(0).int()?;
        let is_a_count = |count: &i64| (0..=vectors).contains(count);
        ensure!(
            vector_counts.iter().all(is_a_count) && vector_counts.iter().sum::<i64>() == vectors,
            "'vectors_per_class' does not add up to the {vectors} vectors of 'coefficients'"
        );

        // A vector has a coefficient for each rival of its own class. Those can be thousands of
        // times the margin that their terms cancel down to, so the sums are in `f64`.
        let sizes = b.indices(vector_counts);
        let similarities = similarities(node, vectors as usize)?.cast(F64).split(1, &sizes)?;
        let of_classes = similarities.into_iter().zip(coefficients.cast(F64).split(0, &sizes)?);
        let sums: Vec<_> = of_classes.map(|(values, weights)| values.matmul(weights)).collect();
        let sums = b.concat(&sums, 1);
        let side = |column: &dyn Fn(usize, usize) -> usize| {
            let columns = self.pairs.iter().map(|&(first, second)| column(first, second) as i64);
            sums.take(1, b.constant(Dense::vector(I64, columns)), false)
        };
        let of_first = side(&|first, second| first * rivals + second - 1);
        let of_second = side(&|first, second| second * rivals + first);
        Ok((of_first + of_second + node.weights("rho")?.cast(F64)).cast(F32))
    }

    /// What each class gets against each other, `[samples, classes, classes]`, from what the first
    /// and the second class of each duel get. Against itself it gets 0.
    fn by_class<'b>(&self, of_first: Val<'b>, of_second: Val<'b>) -> Val<'b> {
        let b = of_first.builder();
        let count = self.pairs.len();
        let mut columns = vec![2 * count as i64; self.classes * self.classes];
        for (duel, &(first, second)) in self.pairs.iter().enumerate() {
            columns[first * self.classes + second] = duel as i64;
            columns[second * self.classes + first] = (count + duel) as i64;
        }
        let side = b.index(self.classes as i64);
        let columns = b.constant(Dense::vector(I64, columns)).reshape(&[side, side]);
        let zeros = of_first.like(0).broadcast(&[of_first.dim(0), b.index(1)]);
        b.concat(&[of_first, of_second, zeros], 1).take(1, columns, false)
    }

    /// Platt's scaling gives the odds of each duel, which are then coupled.
    fn probabilities<'b>(&self, node: &Node<'b>, margins: Val<'b>) -> Result<Val<'b>> {
        const LEAST: f64 = 1e-7;
        have_one_length(&[
            ("rho", self.pairs.len()),
            ("prob_a", node.floats("prob_a")?.len()),
            ("prob_b", node.floats("prob_b")?.len()),
        ])?;
        let logits = margins * node.weights("prob_a")? + node.weights("prob_b")?;
        let of_first = (-logits).sigmoid().clamp(LEAST, 1.0 - LEAST);
        couple(self.by_class(of_first, 1.0 - of_first), self.classes)
    }
}

/// The probability of each class that best explains how often each `beats` each other one: Wu, Lin
/// and Weng's second method, which minimises `pᵀ q p`.
///
/// It stops well short of the minimum, so the results are LIBSVM's only because the steps and the
/// test for the end are. A sample that has met the test takes steps of 0 while others go on.
fn couple(beats: Val, classes: usize) -> Result<Val> {
    const MAX_ROUNDS: i64 = 100;
    let tolerance = 0.005 / classes as f64;
    let b = beats.builder();
    let count = b.index(classes as i64);
    let numbers = b.iota(count);

    let loses = beats.transpose(&[0, 2, 1]);
    let diagonal = (loses * loses).sum(&[2], false);
    let is_diagonal = numbers.equal(numbers.unsqueeze(&[1]));
    let q = is_diagonal.select(diagonal.unsqueeze(&[2]), -(loses * beats));

    let uniform = b.scalar(F32, 1.0 / classes as f64).broadcast(&[beats.dim(0), count]);
    let last = b.while_loop(
        &[uniform, b.index(0), b.boolean(true)],
        |state| Ok(state[2] & state[1].less(MAX_ROUNDS)),
        |state| {
            let p = state[0];
            let qp = (q * p.unsqueeze(&[1])).sum(&[2], false);
            let pqp = (p * qp).sum(&[1], true);
            let error = (qp - pqp).abs().reduce(Elementwise::Max, &[1], true);
            let goes_on = error.greater_equal(tolerance);

            let stepped = b.for_loop(count, &[p, qp, pqp], |class, state| {
                let &[p, qp, pqp] = state else { unreachable!("three values are carried") };
                let own_q = diagonal.slice(1, class, 1, 1);
                let own_qp = qp.slice(1, class, 1, 1);
                let step = goes_on.select((pqp - own_qp) / own_q, 0);
                let total = step + 1;
                Ok(vec![
                    (p + numbers.equal(class).select(step, 0)) / total,
                    (qp + step * q.take(1, class, false)) / total,
                    (pqp + step * (step * own_q + own_qp * 2)) / total / total,
                ])
            })?;
            let any_goes_on = goes_on.reduce(Elementwise::Or, &[0, 1], false).item(Bool);
            Ok(vec![stepped[0], state[1] + 1, any_goes_on])
        },
    )?;
    Ok(last[0])
}

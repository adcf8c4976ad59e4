//! What the models share: their input, and the way from raw scores to results and labels.

use std::f64::consts::{PI, SQRT_2};

use tenon_frontend_common::compose::{Extremes, Softmax};
use tenon_ir::ElementType::{I64, Str};
use tenon_ir::build::{Result, Val};
use tenon_ir::lower::Node;
use tenon_ir::{Elementwise, ensure};

use super::lists::Lists;
use crate::ops::operands::Settings;

/// The input as a matrix with a row for each sample. A vector is one sample.
pub(super) fn samples<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let rank = x.rank()?;
    ensure!(matches!(rank, 1 | 2), "the input must have rank 1 or 2, but is {}", x.ty());
    Ok(if rank == 1 { x.unsqueeze(&[0]) } else { x })
}

/// The attribute `post_transform`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Transform {
    None,
    Softmax,
    Logistic,
    SoftmaxZero,
    Probit,
}

/// How a classifier of two classes that has one score, that of the second, gets the first's.
#[derive(Clone, Copy)]
pub(super) enum FirstScore {
    /// The score is a probability.
    Complement,
    /// The score is a margin.
    Negation,
}

impl Transform {
    /// In the order of their numbers.
    pub const NAMED: [(&str, Self); 5] = [
        ("NONE", Self::None),
        ("SOFTMAX", Self::Softmax),
        ("LOGISTIC", Self::Logistic),
        ("SOFTMAX_ZERO", Self::SoftmaxZero),
        ("PROBIT", Self::Probit),
    ];

    pub fn of(node: &Node) -> Result<Self> {
        node.choice("post_transform", &Self::NAMED)
    }

    /// Transforms each row. A single column takes only the probit.
    pub fn apply(self, scores: Val) -> Val {
        match self {
            Self::Probit => probit(scores),
            _ if scores.dim(1).as_int() == Some(1) => scores,
            Self::None => scores,
            Self::Softmax => scores.softmax(&[1]),
            Self::Logistic => scores.sigmoid(),
            Self::SoftmaxZero => softmax_of_nonzero(scores),
        }
    }

    /// The results for two classes, from the column of the second. Neither softmax applies.
    pub fn apply_to_pair(self, second: Val, first: FirstScore) -> Val {
        let pair = |first| second.builder().concat(&[first, second], 1);
        match (self, first) {
            (Self::Logistic, _) => pair(-second).sigmoid(),
            (Self::Probit, _) => probit(pair(1.0 - second)),
            (_, FirstScore::Complement) => pair(1.0 - second),
            (_, FirstScore::Negation) => pair(-second),
        }
    }
}

/// A score of about zero gets about no weight.
fn softmax_of_nonzero(scores: Val) -> Val {
    const ZERO_BOUND: f64 = 1e-7;
    let most = scores.reduce(Elementwise::Max, &[1], true);
    let counts = scores.abs().greater(ZERO_BOUND);
    let weights = (scores - most).exp();
    let total = counts.select(weights, 0).sum(&[1], true);
    counts.select(weights, scores * (-most).exp()) / total
}

/// The normal distribution's quantile, by Winitzki's closed form for the inverse of `erf`. That is
/// off by up to 0.2%, exactly as ONNX Runtime and ONNX's reference are.
fn probit(probability: Val) -> Val {
    const SHAPE: f64 = 0.147;
    let x = probability * 2 - 1;
    let log = ((1.0 - x) * (x + 1)).log();
    let shift = log * 0.5 + 2.0 / (PI * SHAPE);
    let size = ((shift * shift - log * (1.0 / SHAPE)).sqrt() - shift).sqrt() * SQRT_2;
    x.less(0).select(-size, size)
}

/// The labels of a classifier's classes.
#[derive(Clone, Copy)]
pub(super) struct Labels<'b> {
    values: Val<'b>,
    pub count: usize,
    pub are_strings: bool,
}

impl<'b> Labels<'b> {
    /// `of_integers` names the attribute that takes the place of `classlabels_strings`.
    pub fn of(node: &Node<'b>, of_integers: &str) -> Result<Self> {
        let list = node.one_list(&[of_integers, "classlabels_strings"])?;
        let element = list.element();
        ensure!(matches!(element, I64 | Str), "a label cannot be {element}");
        let count = list.len();
        Ok(Self { values: node.builder().constant(list), count, are_strings: element == Str })
    }

    /// The label at each position, where a boolean counts as 0 or 1.
    pub fn at(self, positions: Val<'b>) -> Val<'b> {
        self.values.take(0, positions.cast(I64), false)
    }

    /// The label of the first greatest score in each row.
    pub fn of_best(self, scores: Val<'b>) -> Val<'b> {
        self.at(scores.arg_extreme(Elementwise::Max, 1, false))
    }
}

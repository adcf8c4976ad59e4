//! Attention, as the op and as the compositions that exporters write.
//!
//! Scales are powers of two and the other operands small whole numbers, so without a soft cap the
//! scores are exact.

use tenon_ir::ElementType::{self, Bool, F32, I32, I64};
use tenon_ir::Elementwise::{Abs, Add, And, Div, Le, Lt, Mul, Ne, Not, Or, Sub, Tanh};
use tenon_ir::{Dense, LibraryOp, Op};

use super::grade::ROUNDING;
use super::{Generator, Grade, Tensor};

/// The greatest magnitude in the query and the values.
const BOUND: f64 = 4.0;
/// Scores of unseen keys: two that vanish, one that does beside most scores, and one that does not.
const FILLS: &[f64] = &[f64::NEG_INFINITY, f32::MIN as f64, -128.0, -2.0];
const RESULT: Grade = Grade { bound: BOUND, error: 256.0 * BOUND * ROUNDING, is_finite: false };

impl Generator {
    pub(super) fn attention(&mut self, x: &Tensor) -> Option<Tensor> {
        let query = self.query(x)?;
        let (&[batch, heads, queries], &[size]) = query.shape.split_first_chunk()? else {
            return None;
        };
        let key_heads = self.divisor(heads);
        let keys = self.extent();
        let value_size = self.extent();
        let scores = [batch, heads, queries, keys];
        if !self.affords(&scores, size + value_size) {
            return None;
        }
        let rows = [batch, heads, queries, 1];
        let scale = self.one_of(&[0.125, 2.0]);
        let soft_cap = self.one_of(&[0.0, 0.0, 2.0]);
        let fill = self.one_of(FILLS);
        let operands = [
            self.leaf(F32, &[batch, key_heads, keys, size]),
            self.values(&[batch, key_heads, keys, value_size]),
            self.leaf_of(&[1; 4], Dense::vector(F32, [scale])),
            self.leaf_of(&[1; 4], Dense::vector(F32, [soft_cap])),
            self.partner(F32, &scores, &query),
            self.partner(Bool, &scores, &query),
            self.partner(I64, &rows, &query),
            self.key_positions(&rows, keys),
            self.leaf_of(&[1; 4], Dense::vector(F32, [fill])),
        ];
        // A bias from the pool may be large or inexact.
        if !operands[4].grade.is_exact() || operands[4].grade.bound > BOUND {
            return None;
        }
        let op = Op::Library(LibraryOp::Attention {
            adds_fill: self.rng.bool(),
            zeroes_masked_rows: self.rng.bool(),
            zeroes_nan_weights: self.one_in(4),
            zeroes_unseen_weights: self.one_in(4),
        });
        let operands = operands.map(|operand| operand.value);
        Some(self.view(op, &query, &operands, &[batch, queries, heads, value_size]).graded(RESULT))
    }

    /// Two products with a softmax between them, and some of what may surround that.
    pub(super) fn composed_attention(&mut self, x: &Tensor) -> Option<Tensor> {
        let query = self.query(x)?;
        let last = query.rank().checked_sub(1).filter(|&last| last > 0)?;
        let count = self.extent();
        let value_size = self.extent();
        if !self.affords(&query.shape_with(last, count), query.shape[last] + value_size) {
            return None;
        }
        let key_heads = last.checked_sub(2).map(|axis| self.divisor(query.shape[axis]));
        let mut shape = query.shape_with(last - 1, count);
        let keys = self.repeating_heads(&shape, key_heads, |this, shape| this.leaf(F32, shape));
        shape[last] = value_size;
        let values = self.repeating_heads(&shape, key_heads, Self::values);

        let query = self.perhaps_scaled(query);
        let keys = self.perhaps_scaled(keys);
        let keys = self.swap_last(&keys);
        let mut scores = self.either_product(&query, &keys);
        if self.one_in(4) {
            let cap = self.full(&scores, 2.0);
            let ratio = self.map(Div, &[&scores, &cap]);
            let bent = self.map(Tanh, &[&ratio]);
            scores = self.map(Mul, &[&bent, &cap]);
        }
        let mut is_seen = self.visibility(&scores);
        for _ in 0..self.rng.usize(..3) {
            is_seen = self.visibility(&scores);
            scores = self.perhaps_scaled(scores);
            scores = self.masked(&scores, &is_seen);
        }
        let (_, mut weights) = self.softmax_along(&scores, &[last]);
        let zero = self.full(&weights, 0.0);
        if self.one_in(3) {
            let is_nan = self.map(Ne, &[&weights, &weights]);
            weights = self.select(&is_nan, &zero, &weights);
        } else if self.one_in(3) {
            weights = self.select(&is_seen, &weights, &zero);
        }
        Some(self.either_product(&weights, &values).graded(RESULT))
    }

    fn query(&mut self, x: &Tensor) -> Option<Tensor> {
        let x = self.cast(Some(x).filter(|x| x.grade.is_exact())?, F32);
        Some(self.clamp(&x, -BOUND, BOUND))
    }

    /// They may be NaN but not infinite, or the result would depend on whether a tiny weight is
    /// zero.
    fn values(&mut self, shape: &[usize]) -> Tensor {
        let values = self.leaf(F32, shape);
        self.clamp(&values, -BOUND, BOUND)
    }

    fn divisor(&mut self, number: usize) -> usize {
        let divisors = (1..=number).filter(|divisor| number.is_multiple_of(*divisor));
        self.rng.choice(divisors.collect::<Vec<_>>()).unwrap_or(1)
    }

    /// Positions from before the first key to after the last.
    fn key_positions(&mut self, shape: &[usize], keys: usize) -> Tensor {
        let positions: Vec<_> = (0..7).map(|_| self.rng.i64(-1..keys as i64 + 9)).collect();
        self.leaf_of(shape, Dense::vector(I64, positions))
    }

    /// Matrices of which each, as `make` gives them, serves several heads in a row.
    fn repeating_heads(
        &mut self,
        shape: &[usize],
        distinct: Option<usize>,
        make: fn(&mut Self, &[usize]) -> Tensor,
    ) -> Tensor {
        let (Some(distinct), [outer @ .., heads, rows, columns]) = (distinct, shape) else {
            return make(self, shape);
        };
        let grouped = |repeats| [outer, &[distinct, repeats, *rows, *columns]].concat();
        let once = make(self, &grouped(1));
        let mut sizes = self.dims(&once);
        let repeats = heads / distinct;
        sizes[outer.len() + 1] = self.index(repeats);
        let repeated = self.view(Op::Broadcast, &once, &sizes, &grouped(repeats));
        let repeats = sizes.remove(outer.len() + 1);
        sizes[outer.len()] = self.on_indices(Mul, sizes[outer.len()], repeats);
        self.view(Op::Reshape, &repeated, &sizes, shape)
    }

    fn perhaps_scaled(&mut self, x: Tensor) -> Tensor {
        if self.rng.bool() {
            return x;
        }
        let half = self.full(&x, 0.5);
        self.map(Mul, &[&x, &half])
    }

    /// A product as it is, or as the transpose of the product of the transposes.
    fn either_product(&mut self, left: &Tensor, right: &Tensor) -> Tensor {
        if !self.one_in(3) {
            return self.product(left, right);
        }
        let [left, right] = [left, right].map(|factor| self.swap_last(factor));
        let transposed = self.product(&right, &left);
        self.swap_last(&transposed)
    }

    /// Replaces the scores of the keys that are not seen, or adds to them, or adds a bias to all.
    fn masked(&mut self, scores: &Tensor, is_seen: &Tensor) -> Tensor {
        let fill = self.one_of(FILLS);
        let fill = self.full(scores, fill);
        let bias = match self.rng.usize(..5) {
            0 | 1 => return self.select(is_seen, scores, &fill),
            2 | 3 => {
                let zero = self.full(scores, 0.0);
                self.select(is_seen, &zero, &fill)
            }
            _ => self.small_leaf(F32, scores),
        };
        self.map(Add, &[scores, &bias])
    }

    /// A boolean for each score: of windows, of padding, or of both.
    fn visibility(&mut self, scores: &Tensor) -> Tensor {
        match self.rng.usize(..8) {
            0 | 1 => self.small_leaf(Bool, scores),
            2..5 => self.comparison_of_positions(scores),
            5 => {
                let is_hidden = self.visibility(scores);
                self.map(Not, &[&is_hidden])
            }
            _ => {
                let [first, second] = [(); 2].map(|()| self.visibility(scores));
                let function = self.one_of(&[And, And, And, Or]);
                self.map(function, &[&first, &second])
            }
        }
    }

    fn comparison_of_positions(&mut self, scores: &Tensor) -> Tensor {
        let element = self.one_of(&[I64, I64, I32]);
        let [query, key] = [2, 1].map(|back| {
            let positions = self.positions_along(scores, scores.rank() - back);
            self.cast(&positions, element)
        });
        let reach = self.small_leaf(element, &query);
        let mut sides = match self.rng.usize(..4) {
            0 => [key, query],
            1 => [key, self.map(Add, &[&query, &reach])],
            2 => [self.map(Sub, &[&query, &key]), reach],
            _ => {
                let difference = self.map(Sub, &[&key, &query]);
                [self.map(Abs, &[&difference]), reach]
            }
        };
        sides.rotate_left(self.one_in(3).into());
        let function = self.one_of(&[Le, Lt]);
        self.map(function, &[&sides[0], &sides[1]])
    }

    /// A new tensor that is broadcast to `like` along most axes.
    fn small_leaf(&mut self, element: ElementType, like: &Tensor) -> Tensor {
        let shape: Vec<_> = like.shape.iter().map(|&all| self.one_of(&[all, 1, 1])).collect();
        let small = self.leaf(element, &shape);
        self.broadcast(&small, &like.shape, like)
    }
}

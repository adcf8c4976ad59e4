//! Attention against a plain softmax in `f64`.

use std::mem::MaybeUninit;

use fastrand::Rng;
use tenon_element::ElementType::{self, F32, I64, U8};
use tenon_runtime::kernels::attention::{self, Attention, Masking};
use tenon_runtime::kernels::{Call, Output, Plan};
use tenon_runtime::threads::Threads;

use crate::harness::{View, floats, indices};

struct Problem {
    shapes: [[usize; 4]; 10],
    inputs: [View; 10],
    masking: Masking,
}

impl Problem {
    /// Takes the batch, heads, key heads, queries, keys, size and value size. The layouts, the
    /// broadcasts and the windows are random, and `oddities` are strewn among the floats.
    fn random(rng: &mut Rng, extents: [usize; 7], oddities: &[f64]) -> Self {
        let [batch, heads, key_heads, queries, keys, size, value_size] = extents;
        let mut broadcast = |shape: [usize; 4]| shape.map(|all| if rng.bool() { all } else { 1 });
        let shapes = [
            [batch, heads, queries, size],
            [batch, key_heads, keys, size],
            [batch, key_heads, keys, value_size],
            [1; 4],
            [1; 4],
            broadcast([batch, heads, queries, keys]),
            broadcast([batch, heads, queries, keys]),
            broadcast([batch, heads, queries, 1]),
            broadcast([batch, heads, queries, 1]),
            broadcast([batch, heads, queries, keys]),
        ];
        // Fills that vanish, that hide only beside a key that is seen, and that hardly hide.
        let fill = [f64::NEG_INFINITY, f32::MIN.into(), -1.0][rng.usize(..3)];
        let scale = [0.25, 1.5][usize::from(size < 9 && rng.bool())];
        let padding = [0, rng.usize(..=keys)][rng.usize(..2)];
        let has_gaps = rng.bool();
        let inputs = std::array::from_fn(|input| {
            let shape = &shapes[input];
            let count: usize = shape.iter().product();
            let order = [[0, 1, 2, 3], [0, 2, 1, 3], [0, 1, 3, 2]][rng.usize(..3)];
            let spread = [1, 1, [1, -1, 2][rng.usize(..3)], 1];
            let element = [F32, F32, F32, F32, F32, F32, U8, I64, I64, F32][input];
            let mut positions = (0..shape[3]).cycle();
            View::new(element, shape, &order, &spread, || match input {
                3 => scale,
                4 => [0.0, 1.5][rng.usize(..2)],
                6 => {
                    let is_padding = shape[3] > 1 && positions.next() < Some(padding);
                    f64::from(!(is_padding || has_gaps && rng.u8(..8) == 0))
                }
                7 => rng.i64(-9..=keys as i64 / 2) as f64,
                8 => rng.i64(keys as i64 / 3..keys as i64 + 9) as f64,
                _ if !oddities.is_empty() && rng.usize(..2 * count.max(1)) == 0 => {
                    oddities[rng.usize(..oddities.len())]
                }
                9 => fill,
                _ => f64::from(rng.f32() * 4.0 - 2.0),
            })
        });
        let masking = Masking {
            adds_fill: rng.bool(),
            zeroes_masked_rows: rng.bool(),
            zeroes_nan_weights: rng.u8(..4) == 0,
            zeroes_unseen_weights: rng.u8(..4) == 0,
        };
        Self { shapes, inputs, masking }
    }

    /// Gives an input one value everywhere.
    fn replace(&mut self, input: usize, element: ElementType, value: f64) {
        self.inputs[input] =
            View::new(element, &self.shapes[input], &[0, 1, 2, 3], &[1; 4], || value);
    }

    fn at(&self, input: usize, index: [usize; 4]) -> f64 {
        let axes = self.shapes[input].into_iter().zip(index);
        let offset = axes.fold(0, |offset, (extent, position)| offset * extent + position % extent);
        self.inputs[input].values[offset]
    }

    fn is_seen(&self, index @ [b, h, q, k]: [usize; 4]) -> bool {
        let window = self.at(7, [b, h, q, 0])..self.at(8, [b, h, q, 0]);
        window.contains(&(k as f64)) && self.at(6, index) != 0.0
    }

    fn score(&self, index @ [b, h, q, k]: [usize; 4], key_head: usize) -> f64 {
        let term = |i| self.at(0, [b, h, q, i]) * self.at(1, [b, key_head, k, i]);
        let product = (0..self.shapes[0][3]).map(term).sum::<f64>() * self.at(3, [0; 4]);
        let cap = self.at(4, [0; 4]);
        let capped = if cap > 0.0 { (product / cap).tanh() * cap } else { product };
        if self.is_seen(index) {
            capped + self.at(5, index)
        } else if self.masking.adds_fill {
            capped + self.at(9, index)
        } else {
            self.at(9, index)
        }
    }

    fn weights(&self, [b, h, q]: [usize; 3], key_head: usize) -> Vec<f64> {
        let keys = 0..self.shapes[2][2];
        let scores: Vec<_> = keys.clone().map(|k| self.score([b, h, q, k], key_head)).collect();
        let most = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let is_masked = scores.iter().all(|&score| score == f64::NEG_INFINITY);
        let total: f64 = scores.iter().map(|score| (score - most).exp()).sum();
        let weight = |k: usize| {
            let weight = (scores[k] - most).exp() / total;
            let is_zero = self.masking.zeroes_masked_rows && is_masked
                || self.masking.zeroes_nan_weights && weight.is_nan()
                || self.masking.zeroes_unseen_weights && !self.is_seen([b, h, q, k]);
            if is_zero { 0.0 } else { weight }
        };
        keys.map(weight).collect()
    }

    fn expected(&self) -> Vec<f64> {
        let [batch, heads, queries, _] = self.shapes[0];
        let [_, key_heads, keys, value_size] = self.shapes[2];
        let mut result = Vec::new();
        for index in indices(&[batch, queries, heads]) {
            let [b, q, h] = index.try_into().unwrap();
            let key_head = h / (heads / key_heads);
            let weights = self.weights([b, h, q], key_head);
            for column in 0..value_size {
                let term = |k: usize| weights[k] * self.at(2, [b, key_head, k, column]);
                result.push((0..keys).map(term).sum());
            }
        }
        result
    }

    fn result_on(&self, threads: &Threads) -> Vec<u8> {
        let views = std::array::from_fn(|input| attention::View {
            extents: self.shapes[input],
            strides: self.inputs[input].strides[..].try_into().unwrap(),
        });
        let plan = Attention::new(&views, self.masking).unwrap();
        let mut output = vec![0xff; plan.needs().output];
        let call = Call {
            inputs: &self.inputs.each_ref().map(|input| &*input.bytes),
            output: Output::new(&mut output),
            scratch: &mut vec![MaybeUninit::new(0xff); plan.needs().scratch_bytes(threads)],
            threads,
            epilogue: None,
            should_stop: None,
        };
        plan.run(call).unwrap();
        output
    }

    fn check(&self) {
        let alone = self.result_on(&Threads::default());
        assert!(alone == self.result_on(&Threads::new(3)), "the result depends on the threads");
        let expected = self.expected();
        assert_eq!(floats(&alone).len(), expected.len());
        for (found, expected) in floats(&alone).into_iter().map(f64::from).zip(expected) {
            let is_same = found == expected || found.is_nan() && expected.is_nan();
            let is_close = (found - expected).abs() < 2e-5;
            assert!(is_same || is_close, "{found} is not {expected} for {:?}", self.shapes);
        }
    }
}

#[test]
fn odd_sizes_match_the_reference() {
    let rng = &mut Rng::with_seed(1);
    // Several blocks, several tiles, and steps of decoding.
    for extents in [
        [2, 4, 2, 5, 7, 3, 5],
        [1, 3, 1, 53, 37, 9, 17],
        [1, 1, 1, 14, 601, 5, 16],
        [2, 2, 2, 1, 531, 19, 32],
        [1, 6, 2, 1, 300, 32, 67],
        [1, 8, 1, 1, 70, 16, 48],
        [1, 1, 1, 100, 140, 4, 4],
    ] {
        for _ in 0..8 {
            Problem::random(rng, extents, &[]).check();
        }
    }
}

#[test]
fn nan_and_infinities_spread_as_in_a_plain_softmax() {
    let rng = &mut Rng::with_seed(2);
    let oddities = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    for (extents, trials) in [
        ([1, 2, 1, 3, 5, 2, 3], 300),
        ([1, 2, 2, 1, 530, 2, 3], 100),
        ([1, 1, 1, 80, 150, 1, 2], 30),
    ] {
        for _ in 0..trials {
            Problem::random(rng, extents, &oddities).check();
        }
    }
}

#[test]
fn values_near_the_largest_float_do_not_overflow() {
    let rng = &mut Rng::with_seed(4);
    for queries in [1, 30] {
        let mut problem = Problem::random(rng, [1, 1, 1, queries, 700, 4, 16], &[]);
        problem.masking = Masking::default();
        problem.replace(2, F32, 3e38);
        problem.replace(9, F32, -1.0);
        for found in floats(&problem.result_on(&Threads::default())) {
            assert!((found / 3e38 - 1.0).abs() < 1e-5, "{found} is no mean of the values");
        }
    }
}

#[test]
fn a_finite_fill_does_not_hide_a_product_that_outweighs_it() {
    let rng = &mut Rng::with_seed(5);
    for queries in [1, 80] {
        let mut problem = Problem::random(rng, [1, 1, 1, queries, 300, 1, 4], &[]);
        problem.masking = Masking { adds_fill: true, ..Masking::default() };
        for (input, element, value) in [(0, F32, 4.0), (3, F32, 1.0), (4, F32, 0.0), (9, F32, -1e4)]
        {
            problem.replace(input, element, value);
        }
        for (input, element, value) in [(6, U8, 1.0), (7, I64, 0.0), (8, I64, 9.0)] {
            problem.replace(input, element, value);
        }
        let mut keys = (0..).map(|key| if key == 290 { 2500.0 } else { 0.0 });
        let shape = &problem.shapes[1];
        problem.inputs[1] = View::new(F32, shape, &[0, 1, 2, 3], &[1; 4], || keys.next().unwrap());
        problem.check();
    }
}

#[test]
fn any_extent_but_the_key_heads_may_be_zero() {
    let rng = &mut Rng::with_seed(3);
    for axis in [0, 1, 3, 4, 5, 6] {
        let mut extents = [2, 2, 1, 3, 5, 4, 3];
        extents[axis] = 0;
        for _ in 0..4 {
            Problem::random(rng, extents, &[]).check();
        }
    }
}

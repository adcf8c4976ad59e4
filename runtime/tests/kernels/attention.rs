//! Attention against a plain softmax in `f64`.

use std::mem::MaybeUninit;

use fastrand::Rng;
use tenon_element::ElementType::{F32, I64, U8};
use tenon_runtime::kernels::attention::{self, Attention};
use tenon_runtime::kernels::{Call, Output, Plan};
use tenon_runtime::threads::Threads;

use crate::harness::{View, floats, indices};

struct Problem {
    shapes: [[usize; 4]; 9],
    inputs: [View; 9],
    zeroes_masked_rows: bool,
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
        ];
        let inputs = std::array::from_fn(|input| {
            let shape = &shapes[input];
            let count: usize = shape.iter().product();
            let order = [[0, 1, 2, 3], [0, 2, 1, 3], [0, 1, 3, 2]][rng.usize(..3)];
            let spread = [1, 1, [1, -1, 2][rng.usize(..3)], 1];
            let element = [F32, F32, F32, F32, F32, F32, U8, I64, I64][input];
            View::new(element, shape, &order, &spread, || match input {
                3 => 0.25,
                4 => [0.0, 1.5][rng.usize(..2)],
                6 => f64::from(rng.u8(..8) > 0),
                7 => rng.i64(-9..=keys as i64 / 2) as f64,
                8 => rng.i64(keys as i64 / 3..keys as i64 + 9) as f64,
                _ if !oddities.is_empty() && rng.usize(..2 * count.max(1)) == 0 => {
                    oddities[rng.usize(..oddities.len())]
                }
                _ => f64::from(rng.f32() * 4.0 - 2.0),
            })
        });
        Self { shapes, inputs, zeroes_masked_rows: rng.bool() }
    }

    fn at(&self, input: usize, index: [usize; 4]) -> f64 {
        let axes = self.shapes[input].into_iter().zip(index);
        let offset = axes.fold(0, |offset, (extent, position)| offset * extent + position % extent);
        self.inputs[input].values[offset]
    }

    fn score(&self, [b, h, q, k]: [usize; 4], key_head: usize) -> f64 {
        let window = self.at(7, [b, h, q, 0])..self.at(8, [b, h, q, 0]);
        if !window.contains(&(k as f64)) || self.at(6, [b, h, q, k]) == 0.0 {
            return f64::NEG_INFINITY;
        }
        let term = |i| self.at(0, [b, h, q, i]) * self.at(1, [b, key_head, k, i]);
        let product = (0..self.shapes[0][3]).map(term).sum::<f64>() * self.at(3, [0; 4]);
        let cap = self.at(4, [0; 4]);
        let capped = if cap > 0.0 { (product / cap).tanh() * cap } else { product };
        capped + self.at(5, [b, h, q, k])
    }

    fn expected(&self) -> Vec<f64> {
        let [_, key_heads, keys, value_size] = self.shapes[2];
        let mut result = Vec::new();
        for index in indices(&self.shapes[0][..3]) {
            let [b, h, q] = index.try_into().unwrap();
            let key_head = h / (self.shapes[0][1] / key_heads);
            let scores: Vec<_> = (0..keys).map(|k| self.score([b, h, q, k], key_head)).collect();
            let total: f64 = scores.iter().map(|score| score.exp()).sum();
            let divisor = if total == 0.0 && self.zeroes_masked_rows { 1.0 } else { total };
            let weights: Vec<_> = scores.iter().map(|score| score.exp() / divisor).collect();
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
        let plan = Attention::new(&views, self.zeroes_masked_rows).unwrap();
        let mut output = vec![0xff; plan.needs().output];
        let call = Call {
            inputs: &self.inputs.each_ref().map(|input| &*input.bytes),
            output: Output::new(&mut output),
            scratch: &mut vec![MaybeUninit::new(0xff); plan.needs().scratch_bytes(threads)],
            scalars: &[],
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
    ] {
        for _ in 0..4 {
            Problem::random(rng, extents, &[]).check();
        }
    }
}

#[test]
fn nan_and_infinities_spread_as_in_a_plain_softmax() {
    let rng = &mut Rng::with_seed(2);
    let oddities = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    for (extents, trials) in [([1, 2, 1, 3, 5, 2, 3], 200), ([1, 2, 2, 1, 530, 2, 3], 30)] {
        for _ in 0..trials {
            Problem::random(rng, extents, &oddities).check();
        }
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

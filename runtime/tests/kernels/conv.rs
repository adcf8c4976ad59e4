use fastrand::Rng;
use tenon_element::ElementType::{self, F32, F64, I32};
use tenon_runtime::conv::{Conv, Convolution, Filter, FilterShape, Weights};
use tenon_runtime::gemm::{Call, Error};
use tenon_runtime::threads::Threads;

use crate::harness::{Case, View, encode, floats, indices, integer, plain_call};

#[derive(Clone, Debug)]
struct Problem {
    element: ElementType,
    transposed: bool,
    batch: usize,
    groups: usize,
    /// In one group.
    channels: [usize; 2],
    input: Vec<usize>,
    output: Vec<usize>,
    kernel: Vec<usize>,
    strides: Vec<usize>,
    dilations: Vec<usize>,
    low: Vec<isize>,
}

impl Problem {
    /// Dense, with stride one and the padding that keeps the extents.
    fn same(input: &[usize], kernel: &[usize], dilation: usize, channels: [usize; 2]) -> Self {
        Self {
            element: F32,
            transposed: false,
            batch: 1,
            groups: 1,
            channels,
            input: input.to_vec(),
            output: input.to_vec(),
            kernel: kernel.to_vec(),
            strides: vec![1; input.len()],
            dilations: vec![dilation; input.len()],
            low: kernel.iter().map(|taps| (taps / 2 * dilation) as isize).collect(),
        }
    }

    fn random(rng: &mut Rng, element: ElementType, transposed: bool) -> Self {
        let rank = rng.usize(1..4);
        let longest = [40, 9, 4][rank - 1];
        let (groups, channels) = match rng.usize(..5) {
            0 => (rng.usize(1..40), [1, 1]),
            1 => (rng.usize(2..4), [rng.usize(1..10), rng.usize(1..10)]),
            2 => (1, [rng.usize(..20), rng.usize(..4)]),
            _ => (1, [rng.usize(1..7), rng.usize(1..36)]),
        };
        let mut each = |most: usize| Vec::from_iter((0..rank).map(|_| rng.usize(1..=most)));
        let (input, output, kernel) = (each(longest), each(longest), each(6 - rank));
        let (strides, dilations, low) = (each(4), each(3), each(7).iter().map(|&low| low as isize - 3).collect());
        let batch = rng.usize(1..3);
        Self { element, transposed, batch, groups, channels, input, output, kernel, strides, dilations, low }
    }

    fn filter(&self) -> FilterShape<'_> {
        let [input_channels, output_channels] = self.channels.map(|channels| channels * self.groups);
        let Self { element, transposed, groups, .. } = *self;
        FilterShape { element, transposed, kernel: &self.kernel, input_channels, output_channels, groups }
    }

    fn input_shape(&self) -> Vec<usize> {
        [&[self.batch], &self.input[..], &[self.groups * self.channels[0]]].concat()
    }

    fn weight_shape(&self) -> Vec<usize> {
        let mut channels = self.channels;
        channels[usize::from(!self.transposed)] *= self.groups;
        [&self.kernel[..], &channels].concat()
    }

    fn plan(&self, weights: Weights) -> Result<Conv, Error> {
        let Self { batch, input, output, strides, dilations, low, .. } = self;
        Conv::new(&Convolution {
            filter: self.filter(),
            batch: *batch,
            input,
            output,
            strides,
            dilations,
            low,
            weights,
        })
    }

    fn run(&self, x: &View, w: &View, pack: bool) -> Vec<u8> {
        let filter = Filter::new(&self.filter(), &w.strides, &w.bytes).unwrap();
        let conv = self.plan(if pack { Weights::Packed(&filter) } else { Weights::Strided(&w.strides) }).unwrap();
        let case = Case {
            run: &|call| conv.run(call),
            scratch_bytes: &|threads| conv.scratch_bytes(threads),
            operands: [&x.bytes, &w.bytes],
            zero_points: [0; 2],
            output: [
                self.batch * self.output.iter().product::<usize>(),
                self.filter().output_channels,
                self.element.size(),
            ],
        };
        case.result()
    }

    /// The input pixel, the output pixel and the tap of each term, within one item.
    fn terms(&self) -> Vec<[usize; 3]> {
        let (from, to) = if self.transposed { (&self.input, &self.output) } else { (&self.output, &self.input) };
        let (taps, mut terms) = (indices(&self.kernel), Vec::new());
        for (source, at) in indices(from).iter().enumerate() {
            for (index, tap) in taps.iter().enumerate() {
                let target = (0..to.len()).try_fold(0, |target, axis| {
                    let reached = at[axis] * self.strides[axis] + tap[axis] * self.dilations[axis];
                    let reached = reached.checked_add_signed(-self.low[axis]).filter(|&reached| reached < to[axis])?;
                    Some(target * to[axis] + reached)
                });
                terms.extend(
                    target
                        .map(|target| if self.transposed { [source, target, index] } else { [target, source, index] }),
                );
            }
        }
        terms
    }

    fn reference(&self, x: &View, w: &View) -> Vec<f64> {
        let (groups, [inputs, outputs]) = (self.groups, self.channels);
        let pixels = [&self.input, &self.output].map(|extents| extents.iter().product::<usize>());
        let mut y = vec![0.0; self.batch * pixels[1] * groups * outputs];
        for [input, output, tap] in self.terms() {
            for (item, group) in (0..self.batch * groups).map(|index| (index / groups, index % groups)) {
                let y = &mut y[((item * pixels[1] + output) * groups + group) * outputs..][..outputs];
                for c in 0..inputs {
                    let x = x.values[((item * pixels[0] + input) * groups + group) * inputs + c];
                    let row = if self.transposed {
                        (tap * groups + group) * inputs + c
                    } else {
                        (tap * inputs + c) * groups + group
                    };
                    y.iter_mut().zip(&w.values[row * outputs..]).for_each(|(y, w)| *y += x * w);
                }
            }
        }
        y
    }

    fn check_exact(&self, rng: &mut Rng, pack: bool) {
        let x = View::contiguous(self.element, &self.input_shape(), || integer(rng, self.element));
        let w = View::random(rng, self.element, &self.weight_shape());
        let expected: Vec<u8> = self.reference(&x, &w).into_iter().flat_map(|y| encode(self.element, y)).collect();
        assert!(self.run(&x, &w, pack) == expected, "{self:?}");
    }

    /// Holds a convolution that must use Winograd's method, the only one that needs scratch, to its bound.
    fn check_winograd(&self, rng: &mut Rng, mut value: impl FnMut(&mut Rng) -> f64) {
        let x = View::contiguous(F32, &self.input_shape(), || value(rng));
        let w = View::contiguous(F32, &self.weight_shape(), || f64::from(rng.f32() - 0.5));
        let filter = Filter::new(&self.filter(), &w.strides, &w.bytes).unwrap();
        assert!(self.plan(Weights::Packed(&filter)).unwrap().scratch_bytes(&Threads::default()) > 0, "{self:?}");
        let expected = self.reference(&x, &w);
        let squares: f64 = expected.iter().filter(|y| y.is_finite()).map(|y| y * y).sum();
        let bound = 2e-5 * (squares / expected.len() as f64).sqrt();
        for (got, expected) in floats(&self.run(&x, &w, true)).into_iter().map(f64::from).zip(expected) {
            let agrees = (got - expected).abs() <= bound || got == expected || (got.is_nan() && expected.is_nan());
            assert!(agrees, "{got} is not {expected} within {bound} in {self:?}");
        }
    }
}

#[test]
fn random_convolutions_match_the_definition() {
    let mut rng = Rng::with_seed(1);
    for index in 0..800 {
        let problem = Problem::random(&mut rng, [F32, F32, F32, F64, I32][index % 5], index % 2 == 0);
        problem.check_exact(&mut rng, index % 3 == 0);
    }
}

#[test]
fn convolutions_of_many_blocks_and_passes_match_the_definition() {
    let mut rng = Rng::with_seed(2);
    let problems = [
        Problem::same(&[5, 4], &[3, 3], 1, [300, 70]),
        Problem::same(&[3, 700], &[3, 3], 1, [3, 19]),
        Problem::same(&[900], &[801], 1, [1, 1]),
        Problem::same(&[40], &[300], 2, [2, 5]),
        Problem { batch: 3, ..Problem::same(&[9, 11], &[1, 1], 1, [5, 600]) },
        Problem { batch: 70, ..Problem::same(&[4], &[3], 1, [9, 33]) },
        Problem { groups: 75, ..Problem::same(&[19, 23], &[5, 5], 1, [1, 1]) },
        Problem { transposed: true, strides: vec![8], output: vec![1001], ..Problem::same(&[125], &[16], 1, [7, 33]) },
        Problem { batch: 0, ..Problem::same(&[4], &[3], 1, [2, 2]) },
        Problem { input: vec![0], ..Problem::same(&[4], &[3], 1, [2, 2]) },
        Problem::same(&[4], &[0], 1, [2, 2]),
        Problem::same(&[], &[], 1, [2, 2]),
    ];
    for problem in problems {
        problem.check_exact(&mut rng, false);
    }
}

#[test]
fn winograd_stays_within_its_bound() {
    let mut rng = Rng::with_seed(3);
    let problems = [
        Problem { batch: 2, ..Problem::same(&[15, 14], &[3, 3], 1, [67, 141]) },
        Problem { low: vec![0, 2], output: vec![23, 45], ..Problem::same(&[25, 41], &[3, 3], 1, [40, 43]) },
        Problem { low: vec![-1, 7], ..Problem::same(&[12, 13], &[5, 2], 1, [64, 64]) },
        Problem::same(&[601], &[3], 1, [65, 70]),
        Problem { batch: 2, ..Problem::same(&[1, 97], &[1, 5], 2, [48, 50]) },
        Problem::same(&[403], &[7], 12, [64, 57]),
    ];
    for problem in problems {
        problem.check_winograd(&mut rng, |rng| f64::from(rng.f32() - 0.3));
    }
}

#[test]
fn winograd_does_not_spread_infinities_or_nans() {
    let mut rng = Rng::with_seed(4);
    for problem in [Problem::same(&[15, 14], &[3, 3], 1, [40, 131]), Problem::same(&[401], &[5], 3, [48, 50])] {
        let value = |rng: &mut Rng| *[f64::INFINITY, f64::NAN].get(rng.usize(..4000)).unwrap_or(&f64::from(rng.f32()));
        problem.check_winograd(&mut rng, value);
    }
}

#[test]
fn a_convolution_stops_when_asked() {
    let problem = Problem::same(&[9], &[3], 1, [1, 1]);
    let filter = Filter::new(&problem.filter(), &[1, 1, 1], &[0; 12]).unwrap();
    let (threads, mut output) = (Threads::default(), [0; 36]);
    let call = Call { should_stop: Some(&|| true), ..plain_call(&[0; 36], &[], &mut output, &threads) };
    assert_eq!(problem.plan(Weights::Packed(&filter)).unwrap().run(call), Err(Error::Stopped));
}

#[test]
fn bad_shapes_are_refused() {
    let good = Problem::same(&[9], &[3], 1, [1, 1]);
    let error = |problem: Problem| problem.plan(Weights::Strided(&[1, 1, 1])).unwrap_err();
    assert!(matches!(error(Problem { strides: vec![0], ..good.clone() }), Error::Invalid(_)));
    assert!(matches!(error(Problem { groups: 0, ..good.clone() }), Error::Invalid(_)));
    assert!(matches!(error(Problem { low: vec![], ..good.clone() }), Error::Invalid(_)));
    assert!(matches!(error(Problem { kernel: vec![1 << 40], ..good.clone() }), Error::Invalid(_)));
    assert!(matches!(error(Problem { transposed: true, strides: vec![1 << 40], ..good.clone() }), Error::Invalid(_)));
    assert_eq!(error(Problem { dilations: vec![usize::MAX], ..good.clone() }), Error::TooLarge);
    assert_eq!(error(Problem { low: vec![isize::MIN], ..good }), Error::TooLarge);
}

use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;
use tenon_element::ElementType::{self, F32, F64, I32};
use tenon_runtime::kernels::conv::{Conv, Convolution, Filter, FilterShape, Weights};
use tenon_runtime::kernels::{Call, Error, Plan, ShouldStop};
use tenon_runtime::threads::Threads;

use crate::harness::{Case, View, encode, indices, integer, plain_call};

#[derive(Clone, Debug)]
pub struct Problem {
    pub element: ElementType,
    pub transposed: bool,
    pub batch: usize,
    pub groups: usize,
    /// In one group.
    pub channels: [usize; 2],
    pub input: Vec<usize>,
    pub output: Vec<usize>,
    pub kernel: Vec<usize>,
    pub strides: Vec<usize>,
    pub dilations: Vec<usize>,
    pub low: Vec<isize>,
    pub row_pitch: Option<usize>,
    pub allows_winograd: bool,
}

impl Problem {
    /// Dense, with stride one and the padding that keeps the extents.
    pub fn same(input: &[usize], kernel: &[usize], dilation: usize, channels: [usize; 2]) -> Self {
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
            row_pitch: None,
            allows_winograd: true,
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
        let input = each(longest);
        let output = each(longest);
        let kernel = each(6 - rank);
        let strides = each(4);
        let dilations = each(3);
        let low = each(7).iter().map(|&low| low as isize - 3).collect();
        let batch = rng.usize(1..3);
        let row_pitch = rng.bool().then(|| groups * channels[1] + rng.usize(..9));
        let allows_winograd = true;
        Self {
            element,
            transposed,
            batch,
            groups,
            channels,
            input,
            output,
            kernel,
            strides,
            dilations,
            low,
            row_pitch,
            allows_winograd,
        }
    }

    pub fn filter(&self) -> FilterShape<'_> {
        let [input_channels, output_channels] =
            self.channels.map(|channels| channels * self.groups);
        let Self { element, transposed, groups, .. } = *self;
        FilterShape {
            element,
            transposed,
            kernel: &self.kernel,
            input_channels,
            output_channels,
            groups,
        }
    }

    pub fn input_shape(&self) -> Vec<usize> {
        [&[self.batch], &self.input[..], &[self.groups * self.channels[0]]].concat()
    }

    pub fn weight_shape(&self) -> Vec<usize> {
        let mut channels = self.channels;
        channels[usize::from(!self.transposed)] *= self.groups;
        [&self.kernel[..], &channels].concat()
    }

    pub fn plan(&self, weights: Weights) -> Result<Conv, Error> {
        self.plan_until(weights, None)
    }

    fn plan_until(&self, weights: Weights, should_stop: Option<ShouldStop>) -> Result<Conv, Error> {
        let Self {
            batch,
            ref input,
            ref output,
            ref strides,
            ref dilations,
            ref low,
            row_pitch,
            allows_winograd,
            ..
        } = *self;
        let filter = self.filter();
        let convolution = Convolution {
            filter,
            batch,
            input,
            output,
            row_pitch,
            strides,
            dilations,
            low,
            weights,
            allows_winograd,
        };
        Conv::new(&convolution, should_stop)
    }

    pub fn run(&self, x: &View, w: &View, pack: bool) -> Vec<u8> {
        let filter = Filter::new(&self.filter(), &w.strides, &w.bytes).unwrap();
        let conv = self
            .plan(if pack { Weights::Packed(&filter) } else { Weights::Strided(&w.strides) })
            .unwrap();
        let case = Case {
            plan: &conv,
            operands: [&x.bytes, &w.bytes],
            output: [
                self.batch * self.output.iter().product::<usize>(),
                self.filter().output_channels,
                self.element.size(),
            ],
            row_pitch: self.row_pitch,
        };
        case.result()
    }

    /// The input pixel, the output pixel and the tap of each term, within one item.
    fn terms(&self) -> Vec<[usize; 3]> {
        let (from, to) =
            if self.transposed { (&self.input, &self.output) } else { (&self.output, &self.input) };
        let taps = indices(&self.kernel);
        let mut terms = Vec::new();
        for (source, at) in indices(from).iter().enumerate() {
            for (index, tap) in taps.iter().enumerate() {
                let target = (0..to.len()).try_fold(0, |target, axis| {
                    let reached = at[axis] * self.strides[axis] + tap[axis] * self.dilations[axis];
                    let reached = reached
                        .checked_add_signed(-self.low[axis])
                        .filter(|&reached| reached < to[axis])?;
                    Some(target * to[axis] + reached)
                });
                terms.extend(target.map(|target| {
                    if self.transposed { [source, target, index] } else { [target, source, index] }
                }));
            }
        }
        terms
    }

    pub fn reference(&self, x: &View, w: &View) -> Vec<f64> {
        let groups = self.groups;
        let [inputs, outputs] = self.channels;
        let pixels = [&self.input, &self.output].map(|extents| extents.iter().product::<usize>());
        let mut y = vec![0.0; self.batch * pixels[1] * groups * outputs];
        for [input, output, tap] in self.terms() {
            for (item, group) in
                (0..self.batch * groups).map(|index| (index / groups, index % groups))
            {
                let y =
                    &mut y[((item * pixels[1] + output) * groups + group) * outputs..][..outputs];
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
        let expected: Vec<u8> =
            self.reference(&x, &w).into_iter().flat_map(|y| encode(self.element, y)).collect();
        assert!(self.run(&x, &w, pack) == expected, "{self:?}");
    }
}

#[test]
fn random_convolutions_match_the_definition() {
    let mut rng = Rng::with_seed(1);
    for index in 0..800 {
        let problem =
            Problem::random(&mut rng, [F32, F32, F32, F64, I32][index % 5], index % 2 == 0);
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
        Problem::same(&[4, 60], &[3, 111], 1, [7, 4]),
        Problem { batch: 3, ..Problem::same(&[9, 11], &[1, 1], 1, [5, 600]) },
        Problem { batch: 70, ..Problem::same(&[4], &[3], 1, [9, 33]) },
        Problem { groups: 75, ..Problem::same(&[19, 23], &[5, 5], 1, [1, 1]) },
        Problem {
            transposed: true,
            strides: vec![8],
            output: vec![1001],
            ..Problem::same(&[125], &[16], 1, [7, 33])
        },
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
fn depthwise_windows_that_slide_match_the_definition() {
    let mut rng = Rng::with_seed(5);
    for taps in [3, 5, 7] {
        // Each height of a tile, with whole and partial vectors of channels.
        for width in taps..taps + 18 {
            let groups = [16, 21, 48][width % 3];
            let plane = Problem::same(&[4, width], &[taps, taps], 1, [1, 1]);
            Problem { groups, batch: 2, ..plane }.check_exact(&mut rng, width % 2 == 0);
        }
        let dilated = Problem::same(&[40], &[taps], 2, [1, 1]);
        Problem { groups: 17, ..dilated.clone() }.check_exact(&mut rng, true);
        let strided = Problem { strides: vec![2], output: vec![20], ..dilated };
        Problem { groups: 17, ..strided }.check_exact(&mut rng, true);
    }
}

/// Each height of a tile, for channels that fill a part of a vector. An infinity reaches only the
/// outputs whose windows hold it, and makes a NaN of none.
#[test]
fn convolutions_of_few_channels_match_the_definition() {
    let mut rng = Rng::with_seed(6);
    for channels in 1..16 {
        for width in 3..22 {
            let dense = Problem::same(&[3, width], &[2, 3], 1, [1 + width % 4, channels]);
            let depthwise = Problem { groups: channels, channels: [1, 1], ..dense.clone() };
            for problem in [dense, depthwise] {
                problem.check_exact(&mut rng, width % 2 == 0);

                let mut input = || if rng.usize(..20) == 0 { f64::INFINITY } else { 1.0 };
                let x = View::contiguous(F32, &problem.input_shape(), &mut input);
                let w = View::contiguous(F32, &problem.weight_shape(), || 2.0);
                let sums = problem.reference(&x, &w);
                let expected: Vec<u8> = sums.into_iter().flat_map(|y| encode(F32, y)).collect();
                assert!(problem.run(&x, &w, true) == expected, "{problem:?}");
            }
        }
    }
}

/// Fractions, whose sums show the order in which they are taken. The harness compares one thread
/// with several.
#[test]
fn rounding_depends_neither_on_the_threads_nor_on_when_weights_are_packed() {
    let mut rng = Rng::with_seed(3);
    let problems = [
        Problem::same(&[15, 14], &[3, 3], 1, [100, 141]),
        Problem::same(&[300], &[90], 2, [20, 3]),
        Problem::same(&[30, 200], &[3, 39], 1, [7, 4]),
        Problem { batch: 3, ..Problem::same(&[9, 11], &[1, 1], 1, [800, 70]) },
        Problem { groups: 75, ..Problem::same(&[19, 23], &[5, 5], 1, [1, 1]) },
        Problem { groups: 3, ..Problem::same(&[19, 23], &[3, 3], 1, [9, 10]) },
        Problem {
            transposed: true,
            strides: vec![8],
            output: vec![1001],
            ..Problem::same(&[125], &[16], 1, [40, 33])
        },
    ];
    for problem in problems.map(|problem| Problem { allows_winograd: false, ..problem }) {
        let x = View::contiguous(F32, &problem.input_shape(), || rng.f64() - 0.5);
        let w = View::contiguous(F32, &problem.weight_shape(), || rng.f64() - 0.5);
        assert!(problem.run(&x, &w, true) == problem.run(&x, &w, false), "{problem:?}");
    }
}

#[test]
fn padding_times_an_infinite_weight_is_a_nan() {
    let mut rng = Rng::with_seed(4);
    for index in 0..200 {
        let problem = Problem::random(&mut rng, [F32, F32, F64][index % 3], false);
        let element = problem.element;
        let x = View::contiguous(element, &problem.input_shape(), || integer(&mut rng, element));
        let count: usize = problem.weight_shape().iter().product();
        let mut weight =
            || *[f64::INFINITY, f64::NAN].get(rng.usize(..count.max(3))).unwrap_or(&2.0);
        let w = View::contiguous(element, &problem.weight_shape(), &mut weight);

        // An output is a NaN also if it sums fewer of the weights that are not finite than its
        // channel has.
        let odd = w.map(element, |weight| f64::from(!weight.is_finite()));
        let summed = problem.reference(&x.map(element, |_| 1.0), &odd);
        let channels = problem.filter().output_channels;
        let in_channel = |channel| odd.values.iter().skip(channel).step_by(channels).sum::<f64>();
        let result = problem.run(&x, &w, index % 2 == 0);
        for (at, sum) in problem.reference(&x, &w).into_iter().enumerate() {
            let expected = if summed[at] < in_channel(at % channels) { f64::NAN } else { sum };
            let found = element.decode(element.read_bits(&result, at)).to_f64();
            assert!(
                found == expected || (found.is_nan() && expected.is_nan()),
                "{found} {expected} {problem:?}"
            );
        }
    }
}

/// Each of these is a single block of the output, or spends its time on its weights or on its
/// edges.
#[test]
fn long_convolutions_of_every_kind_poll_as_they_go() {
    let long = |taps, channels| Problem {
        output: vec![1],
        low: vec![0],
        ..Problem::same(&[taps], &[taps], 1, channels)
    };
    let problems = [
        Problem { groups: 4000, ..Problem::same(&[24], &[1], 1, [8, 2]) },
        Problem { groups: 20_000, input: vec![279], output: vec![24], ..long(256, [1, 1]) },
        long(1, [1 << 23, 1]),
        long(1 << 20, [1, 8]),
        Problem { input: vec![1], ..Problem::same(&[40_000], &[40_000], 1, [1, 1]) },
        Problem {
            transposed: true,
            strides: vec![4001],
            output: vec![4001],
            input: vec![1],
            ..long(4001, [1, 1])
        },
    ];
    for problem in problems {
        let polls = AtomicUsize::new(0);
        let should_stop = || polls.fetch_add(1, Ordering::Relaxed) == 3;
        let broadcast = vec![0; problem.weight_shape().len()];
        let outcome =
            problem.plan_until(Weights::Strided(&broadcast), Some(&should_stop)).and_then(|conv| {
                let threads = Threads::default();
                let x = vec![0; conv.needs().inputs[0].len()];
                let mut output = vec![0; conv.needs().output];
                let scratch = &mut Box::new_uninit_slice(conv.needs().scratch_bytes(&threads));
                conv.run(Call {
                    scratch,
                    should_stop: Some(&should_stop),
                    ..plain_call(&[&x, &[0; 4]], &mut output, &threads)
                })
            });
        assert_eq!((outcome, polls.into_inner()), (Err(Error::Stopped), 4), "{problem:?}");
    }
}

#[test]
fn a_convolution_stops_when_asked() {
    let problem = Problem::same(&[9], &[3], 1, [1, 1]);
    let filter = Filter::new(&problem.filter(), &[1, 1, 1], &[0; 12]).unwrap();
    let threads = Threads::default();
    let mut output = [0; 36];
    let call =
        Call { should_stop: Some(&|| true), ..plain_call(&[&[0; 36], &[]], &mut output, &threads) };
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
    assert!(matches!(
        error(Problem { transposed: true, strides: vec![1 << 40], ..good.clone() }),
        Error::Invalid(_)
    ));
    assert_eq!(error(Problem { dilations: vec![usize::MAX], ..good.clone() }), Error::TooLarge);
    assert_eq!(error(Problem { low: vec![isize::MIN], ..good }), Error::TooLarge);
}

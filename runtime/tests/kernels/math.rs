use fastrand::Rng;
use tenon_element::ElementType::{F32, F64};
use tenon_runtime::math::{self, Binary, Unary};

type Exact = fn(f64) -> f64;

const VECTORISED: [(Unary, Exact, f64); 8] = [
    (Unary::Exp, f64::exp, 1.5),
    (Unary::Log, f64::ln, 1.5),
    (Unary::Tanh, f64::tanh, 6.0),
    (Unary::Sigmoid, |x| 1.0 / (1.0 + (-x).exp()), 3.0),
    (Unary::Erf, libm::erf, 7.0),
    (Unary::Erfc, libm::erfc, 8.0),
    (Unary::Sin, f64::sin, 2.0),
    (Unary::Cos, f64::cos, 2.0),
];

const SPECIAL: [f32; 14] = [
    0.0,
    1e-45,
    1e-40,
    f32::MIN_POSITIVE,
    0.5,
    1.0,
    2.0,
    3.0,
    88.72,
    88.73,
    16_777_215.0,
    f32::MAX,
    f32::INFINITY,
    f32::NAN,
];

fn specials() -> impl Iterator<Item = f32> + Clone {
    SPECIAL.into_iter().flat_map(|x| [x, -x])
}

fn apply(function: Unary, block: &mut [f32]) {
    let start = block.as_mut_ptr().cast();
    // SAFETY: the block is valid, and a routine may work in place.
    unsafe { math::unary(function, F32).unwrap()(start, start, block.len()) }
}

fn at(function: Unary, x: f32) -> f32 {
    let mut block = [x];
    apply(function, &mut block);
    block[0]
}

/// NaN, infinities and the signs of zeros must be exact.
fn ulps(got: f32, exact: f64) -> f64 {
    let rounded = exact as f32;
    if !rounded.is_finite() || !got.is_finite() || exact == 0.0 {
        let agrees = got.to_bits() == rounded.to_bits() || (got.is_nan() && exact.is_nan());
        return if agrees { 0.0 } else { f64::INFINITY };
    }
    let binade = f32::from_bits(rounded.to_bits() & 0x7f80_0000).max(f32::MIN_POSITIVE);
    (f64::from(got) - exact).abs() / (f64::from(binade) * f64::from(f32::EPSILON))
}

fn check_bounds(arguments: &[f32]) {
    for (function, exact, bound) in VECTORISED {
        let mut results = arguments.to_vec();
        apply(function, &mut results);
        for (&x, got) in arguments.iter().zip(results) {
            let error = ulps(got, exact(x.into()));
            assert!(error <= bound, "{function:?}({x:e}) = {got:e} is off by {error} ULPs");
        }
    }
}

#[test]
fn vector_functions_stay_within_their_bounds() {
    let mut rng = Rng::with_seed(1);
    let everywhere = (0..=u32::MAX).step_by(50_021).map(f32::from_bits);
    let ordinary = (0..100_000).map(|index| (rng.f32() - 0.5) * [2.0, 8.0, 22.0, 220.0][index % 4]);
    check_bounds(&specials().chain(everywhere).chain(ordinary).collect::<Vec<_>>());
}

#[test]
#[ignore = "takes a quarter of an hour, in a release build"]
fn vector_functions_stay_within_their_bounds_for_every_argument() {
    for high in 0..1 << 16 {
        check_bounds(&Vec::from_iter((0..1 << 16).map(|low| f32::from_bits(high << 16 | low))));
    }
}

#[test]
fn landmarks_are_exact() {
    assert_eq!([at(Unary::Exp, 0.0), at(Unary::Cos, 0.0), at(Unary::Erfc, 0.0)], [1.0; 3]);
    assert_eq!(
        [at(Unary::Sigmoid, 0.0), at(Unary::Sigmoid, 20.0), at(Unary::Sigmoid, -200.0)],
        [0.5, 1.0, 0.0]
    );
    assert_eq!(
        [at(Unary::Tanh, 9.1), at(Unary::Erf, 4.0), at(Unary::Tanh, f32::INFINITY)],
        [1.0; 3]
    );
}

#[test]
fn a_result_does_not_depend_on_the_block() {
    let mut rng = Rng::with_seed(2);
    for (function, ..) in VECTORISED {
        for len in 0..40 {
            let arguments = Vec::from_iter(
                (0..=len)
                    .map(|_| *SPECIAL[..13].get(rng.usize(..99)).unwrap_or(&(rng.f32() * 5.0))),
            );
            let mut block = arguments.clone();
            apply(function, &mut block[..len]);
            assert_eq!(block.pop(), Some(arguments[len]));
            assert!(
                block
                    .iter()
                    .zip(&arguments)
                    .all(|(got, &x)| got.to_bits() == at(function, x).to_bits()),
                "{function:?}"
            );
        }
    }
}

#[test]
fn a_sum_of_exponentials_counts_each_element_once() {
    for len in 0..70 {
        let arguments = Vec::from_iter(
            (0..len).map(|index| if index % 5 == 3 { -1e4 } else { index as f32 / 16.0 }),
        );
        let mut results = vec![0.0_f32; len];
        let shift = 2.5_f32;
        // SAFETY: both blocks hold `len` elements.
        let sum = unsafe {
            math::sum_exp()(
                results.as_mut_ptr().cast(),
                arguments.as_ptr().cast(),
                len,
                shift.to_bits().into(),
            )
        };
        assert_eq!(results, Vec::from_iter(arguments.iter().map(|x| at(Unary::Exp, x - shift))));
        let exact: f64 = results.iter().copied().map(f64::from).sum();
        assert!(
            (f64::from(f32::from_bits(sum as u32)) - exact).abs() <= exact * 1e-6,
            "{len} elements"
        );
    }
}

#[test]
fn pow_stays_within_its_bound() {
    let mut rng = Rng::with_seed(3);
    let random = (0..60_000).map(|index| match index % 4 {
        0 => (f32::from_bits(rng.u32(..)), rng.f32() * 4.0 - 2.0),
        1 => (rng.f32() * 20.0 - 10.0, rng.i8(..).into()),
        2 => (0.7 + rng.f32() * 0.8, rng.f32() * 600.0 - 300.0),
        _ => (1.0 + rng.f32() * 1e-5, rng.f32() * 2e7),
    });
    let (xs, ys): (Vec<f32>, Vec<f32>) =
        specials().flat_map(|x| specials().map(move |y| (x, y))).chain(random).unzip();
    let mut results = vec![0.0_f32; xs.len()];
    // SAFETY: the three blocks have the same length.
    unsafe {
        math::binary(Binary::Pow, F32).unwrap()(
            results.as_mut_ptr().cast(),
            xs.as_ptr().cast(),
            ys.as_ptr().cast(),
            xs.len(),
        )
    };
    for ((x, y), got) in xs.into_iter().zip(ys).zip(results) {
        assert!(ulps(got, f64::from(x).powf(y.into())) <= 0.6, "pow({x:e}, {y:e}) = {got:e}");
    }
}

#[test]
fn scalar_functions_give_known_values() {
    use std::f64::consts::{E, EULER_GAMMA, FRAC_PI_4, FRAC_PI_6, LN_2};
    let known = [
        (Unary::Expm1, 1.0, E - 1.0),
        (Unary::Log1p, 1.0, LN_2),
        (Unary::Sigmoid, -LN_2, 1.0 / 3.0),
        (Unary::Tan, FRAC_PI_4, 1.0),
        (Unary::Asin, 0.5, FRAC_PI_6),
        (Unary::Acos, 0.5, 2.0 * FRAC_PI_6),
        (Unary::Atan, 1.0, FRAC_PI_4),
        (Unary::Sinh, LN_2, 0.75),
        (Unary::Cosh, LN_2, 1.25),
        (Unary::Asinh, 0.75, LN_2),
        (Unary::Acosh, 1.25, LN_2),
        (Unary::Atanh, 0.6, LN_2),
        (Unary::Lgamma, 3.0, LN_2),
        (Unary::Digamma, 1.0, -EULER_GAMMA),
        (Unary::Digamma, -0.5, 2.0 - EULER_GAMMA - 2.0 * LN_2),
    ];
    for (function, x, expected) in known {
        let mut got = 0.0_f64;
        // SAFETY: both blocks hold one element.
        unsafe {
            math::unary(function, F64).unwrap()((&raw mut got).cast(), (&raw const x).cast(), 1)
        };
        assert!((got - expected).abs() < 1e-14, "{function:?}({x}) = {got}");
        assert!((f64::from(at(function, x as f32)) - expected).abs() < 1e-6, "{function:?}({x})");
    }
    assert!(at(Unary::Digamma, -2.0).is_nan() && at(Unary::Acosh, -1e6).is_nan());
}

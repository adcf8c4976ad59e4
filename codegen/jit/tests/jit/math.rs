//! The functions that wide regions write out as arithmetic, against the bounds that they state.

use super::*;

type Exact = fn(f64) -> f64;

/// Each with its bound in ULPs for `f32`, and for `f64` if it has a formula there.
const FUNCTIONS: [(&str, Exact, f64, Option<f64>); 8] = [
    ("exp", f64::exp, 1.5, Some(1.5)),
    ("expm1", f64::exp_m1, 2.5, Some(2.5)),
    ("log", f64::ln, 1.5, Some(1.5)),
    ("log1p", f64::ln_1p, 2.5, Some(2.5)),
    ("tanh", f64::tanh, 6.0, Some(4.0)),
    ("sigmoid", sigmoid, 3.0, Some(3.0)),
    ("erf", libm::erf, 7.0, Some(3.0)),
    ("erfc", libm::erfc, 8.0, None),
];

fn sigmoid(x: f64) -> f64 {
    if x < 0.0 { x.exp() / (1.0 + x.exp()) } else { 1.0 / (1.0 + (-x).exp()) }
}

fn compile_function(function: &str, element: &str) -> Vec<Compiled> {
    compile_chain(&format!("%y = core.{function} %v : vector<{element}>"), element)
}

/// `ops` make `%y` of `%v`.
fn compile_chain(ops: &str, element: &str) -> Vec<Compiled> {
    let body = format!(
        "%n = core.dim %x {{axis = 0}} : index
        %out = loop.alloc %n : memref<?x{element}>
        loop.for %i = 0 to %n {{vector = true}} {{
          %v = loop.load %x, %i, 1 : vector<{element}>
          {ops}
          loop.store %y, %out, %i, 1
        }}
        return %out : memref<?x{element}>"
    );
    compile_at_each_width(&format!("(%x: memref<?x{element}>) -> memref<?x{element}>"), &body)
}

fn apply<T: Element + 'static>(compiled: &Compiled, arguments: &[T]) -> Vec<T> {
    let x = Tensor::from_slice(&[arguments.len()], arguments).unwrap();
    run(compiled, &[x.into()]).unwrap()[0].as_tensor().unwrap().as_slice().unwrap().to_vec()
}

/// `rounded` is `exact` in the type of the result, whose last place is worth `unit`. NaN,
/// infinities and the signs of zeros must be exact.
fn ulps(got: f64, exact: f64, rounded: f64, unit: f64) -> f64 {
    if !rounded.is_finite() || !got.is_finite() || exact == 0.0 {
        let agrees = got.to_bits() == rounded.to_bits() || (got.is_nan() && exact.is_nan());
        return if agrees { 0.0 } else { f64::INFINITY };
    }
    (got - exact).abs() / unit
}

/// Edge cases, and numbers of the sizes that models have.
fn arguments(edges: &[f64]) -> Vec<f64> {
    let common = [0.0, 0.5, 1.0, 2.0, f64::INFINITY, f64::NAN];
    let mut dice = Dice(1);
    let ordinary = (0..100_000).map(|index| {
        let fraction = (dice.bits() >> 11) as f64 / (1_u64 << 53) as f64;
        (fraction - 0.5) * [2.0, 8.0, 22.0, 220.0, 1500.0][index % 5]
    });
    common.iter().chain(edges).flat_map(|&x| [x, -x]).chain(ordinary).collect()
}

fn check_singles(batches: impl Iterator<Item = Vec<f32>> + Clone) {
    for (function, exact, bound, _) in FUNCTIONS {
        let compiled = compile_function(function, "f32");
        for (arguments, compiled) in
            batches.clone().flat_map(|batch| compiled.iter().map(move |it| (batch.clone(), it)))
        {
            for (&x, got) in arguments.iter().zip(apply(compiled, &arguments)) {
                let exact = exact(x.into());
                let rounded = exact as f32;
                let unit = rounded.abs().next_up() - rounded.abs();
                let unit = if unit.is_finite() { unit } else { f32::MAX - f32::MAX.next_down() };
                let error = ulps(got.into(), exact, rounded.into(), unit.into());
                assert!(error <= bound, "{function}({x:e}) = {got:e} is off by {error} ULPs");
            }
        }
    }
}

#[test]
fn functions_of_f32_stay_within_their_bounds() {
    let edges = [1e-45, 1e-40, f32::MIN_POSITIVE.into(), 88.72, 88.73, 103.9, f32::MAX.into()];
    let everywhere = (0..=u32::MAX).step_by(50_021).map(f32::from_bits);
    let arguments = arguments(&edges).into_iter().map(|x| x as f32).chain(everywhere);
    check_singles([arguments.collect()].into_iter());
}

#[test]
#[ignore = "takes an hour, in a release build"]
fn functions_of_f32_stay_within_their_bounds_for_every_argument() {
    check_singles(
        (0..1 << 16).map(|high| (0..1 << 16).map(|low| f32::from_bits(high << 16 | low)).collect()),
    );
}

#[test]
fn functions_of_f64_stay_within_their_bounds() {
    /// The system's functions may be off by this much themselves.
    const SLACK: f64 = 1.0;
    let mut arguments =
        arguments(&[5e-324, 1e-310, f64::MIN_POSITIVE, 709.78, 709.79, 745.0, f64::MAX]);
    let mut dice = Dice(2);
    arguments.extend((0..50_000).map(|_| f64::from_bits(dice.bits())));
    for (function, exact, _, bound) in FUNCTIONS {
        let Some(bound) = bound else {
            continue;
        };
        for compiled in compile_function(function, "f64") {
            for (&x, got) in arguments.iter().zip(apply(&compiled, &arguments)) {
                let exact = exact(x);
                let error = ulps(got, exact, exact, exact.abs().next_up() - exact.abs());
                assert!(
                    error <= bound + SLACK,
                    "{function}({x:e}) = {got:e} is off by {error} ULPs"
                );
            }
        }
    }
}

#[test]
fn a_logarithm_keeps_the_special_cases_that_its_argument_can_reach() {
    type Argument = fn(f32, f32) -> f32;
    let chains: [(&str, Argument); 4] = [
        ("core.add %size, %k", |x, k| x.abs() + k),
        ("core.add %v, %k", |x, k| x + k),
        ("core.mul %size, %k", |x, k| x.abs() * k),
        ("core.max %v, %k", |x, k| if x < k { k } else { x }),
    ];
    let edges = arguments(&[1e-45, 1e-30, f32::MAX.into()]);
    let edges: Vec<_> = edges[..128].iter().map(|&x| x as f32).collect();
    for (op, argument) in chains {
        for k in [1.0, 1e-10, 1e-40, 0.0, -1.0_f32] {
            let ops = format!(
                "%c = core.constant dense<{k:.8e}> : tensor<f32>
                %k = loop.splat %c : vector<f32>
                %size = core.abs %v : vector<f32>
                %argument = {op} : vector<f32>
                %y = core.log %argument : vector<f32>"
            );
            for compiled in compile_chain(&ops, "f32") {
                for (&x, got) in edges.iter().zip(apply(&compiled, &edges)) {
                    let exact = f64::from(argument(x, k)).ln();
                    let rounded = exact as f32;
                    let unit = rounded.abs().next_up() - rounded.abs();
                    let error = ulps(got.into(), exact, rounded.into(), unit.into());
                    assert!(error <= 1.5, "log of {op} is {got:e}, for {x:e} and {k:e}");
                }
            }
        }
    }
}

#[test]
fn landmarks_are_exact() {
    let landmarks = [
        ("exp", 0.0, 1.0),
        ("exp", -1e9, 0.0),
        ("log", 1.0, 0.0),
        ("sigmoid", 0.0, 0.5),
        ("sigmoid", 20.0, 1.0),
        ("sigmoid", -200.0, 0.0),
        ("tanh", 9.1, 1.0),
        ("erf", -4.0, -1.0),
        ("erfc", 0.0, 1.0),
        ("expm1", -30.0, -1.0),
    ];
    for (function, x, expected) in landmarks {
        for compiled in compile_function(function, "f32") {
            assert_eq!(apply::<f32>(&compiled, &[x]), [expected], "{function}({x})");
        }
    }
}

#[test]
fn the_short_exponential_of_a_negative_number_has_the_bits_of_the_general_one() {
    let negated = "%size = core.abs %v : vector<f32>
        %negative = core.neg %size : vector<f32>
        %y = core.exp %negative : vector<f32>";
    let edges = arguments(&[1e-45, 87.3, 87.4, 103.2, 103.9, 104.0, 110.3, 200.0, f32::MAX.into()]);
    let given: Vec<_> = edges.into_iter().map(|x| -(x as f32).abs()).collect();
    for (short, general) in compile_chain(negated, "f32").iter().zip(compile_function("exp", "f32"))
    {
        for (x, (got, wanted)) in
            given.iter().zip(apply(short, &given).into_iter().zip(apply(&general, &given)))
        {
            assert!(
                got.to_bits() == wanted.to_bits() || (got.is_nan() && wanted.is_nan()),
                "{x:e}"
            );
        }
    }
}

//! Which divisions may be multiplications, and how far off those may be.

use tenon_driver::Settings;

use crate::{compile, run, tensor};

const ROWS: usize = 500;
const COLUMNS: usize = 64;

/// Each row of `x` over `op` of its element of `y`.
fn quotients(op: &str, x: &[f32], y: &[f32]) -> Vec<f32> {
    let matrix = format!("tensor<{ROWS}x{COLUMNS}xf32>");
    let column = format!("tensor<{ROWS}x1xf32>");
    let body = format!(
        r#"%divisor = core.{op} %y : {column}
           %z = "onnx.Div"(%x, %divisor) : ({matrix}, {column}) -> {matrix}
           return %z : {matrix}"#
    );
    let program = compile(&format!("%x: {matrix}, %y: {column}"), &body, Settings::default());
    run(&program, &[&tensor(&[ROWS, COLUMNS], x.to_vec()), &tensor(&[ROWS, 1], y.to_vec())])
}

/// Numbers of every magnitude up to `most`, after a zero, an infinity and a NaN.
fn numbers(count: usize, most: f32) -> Vec<f32> {
    let scattered =
        (1..).map(|index: u32| f32::from_bits(index.wrapping_mul(0x9e37_79b1) % most.to_bits()));
    [0.0, f32::INFINITY, f32::NAN].into_iter().chain(scattered).take(count).collect()
}

#[test]
fn a_division_by_a_root_stays_within_its_bound() {
    let x = numbers(COLUMNS, 1e15).repeat(ROWS);
    let y = numbers(ROWS, f32::MAX);
    for (index, got) in quotients("sqrt", &x, &y).into_iter().enumerate() {
        let exact = f64::from(x[index]) / f64::from(y[index / COLUMNS].sqrt());
        let ulp = f32::from_bits((exact as f32).to_bits() & 0x7f80_0000).max(f32::MIN_POSITIVE)
            * f32::EPSILON;
        let is_close = if exact.is_finite() {
            (f64::from(got) - exact).abs() <= 1.5 * f64::from(ulp)
        } else {
            got.to_string() == exact.to_string()
        };
        assert!(is_close, "{} / sqrt({}) is not {got}", x[index], y[index / COLUMNS]);
    }
}

#[test]
fn any_other_whole_quotient_is_whole() {
    let y = Vec::from_iter((1..=ROWS).map(|divisor| divisor as f32));
    let x = Vec::from_iter(
        y.iter().flat_map(|y| (0..COLUMNS).map(move |quotient| quotient as f32 * y)),
    );
    assert_eq!(
        quotients("abs", &x, &y),
        Vec::from_iter((0..COLUMNS).map(|quotient| quotient as f32)).repeat(ROWS)
    );
}

#[test]
fn a_hard_swish_keeps_exact_quotients_and_is_within_an_ulp_of_the_others() {
    let ty = "tensor<?xf32>";
    let body = format!(
        r#"%zero = core.constant dense<0.0> : tensor<f32>
           %three = core.constant dense<3.0> : tensor<f32>
           %six = core.constant dense<6.0> : tensor<f32>
           %shifted = "onnx.Add"(%x, %three) : ({ty}, tensor<f32>) -> {ty}
           %clamped = "onnx.Clip"(%shifted, %zero, %six) : ({ty}, tensor<f32>, tensor<f32>) -> {ty}
           %scaled = "onnx.Mul"(%x, %clamped) : ({ty}, {ty}) -> {ty}
           %y = "onnx.Div"(%scaled, %six) : ({ty}, tensor<f32>) -> {ty}
           return %y : {ty}"#
    );
    let program = compile(&format!("%x: {ty}"), &body, Settings::default());
    let x = Vec::from_iter((-4096..40_000).map(|step| step as f32 / 1024.0));
    let y: Vec<f32> = run(&program, &[&tensor(&[x.len()], x.clone())]);
    for (x, y) in x.into_iter().zip(y) {
        let scaled = x * (x + 3.0).clamp(0.0, 6.0);
        let quotient = scaled / 6.0;
        let is_exact = f64::from(quotient) * 6.0 == f64::from(scaled);
        assert!(y.to_bits().abs_diff(quotient.to_bits()) <= u32::from(!is_exact), "{y} at {x}");
    }
}

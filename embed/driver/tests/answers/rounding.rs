//! Where the compiler may round otherwise than the program is written, and where not.

use tenon_driver::{Numerics, Settings};
use tenon_runtime::threads::Threads;

use crate::{compile, run, tensor};

const COUNT: usize = 1001;

/// Numbers between -4 and 4 that use all of their digits.
fn numbers(count: usize, salt: u32) -> Vec<f32> {
    let scrambled = |index: u32| {
        (index + salt).wrapping_mul(0x9e37_79b1).rotate_left(11).wrapping_mul(0x85eb_ca6b)
    };
    (1..=count as u32).map(|index| scrambled(index) as f32 / (1 << 29) as f32 - 4.0).collect()
}

fn strict(threads: usize) -> Settings {
    Settings { numerics: Numerics::Strict, threads: Threads::new(threads), ..Settings::default() }
}

fn bits(numbers: impl IntoIterator<Item = f32>) -> Vec<u32> {
    numbers.into_iter().map(f32::to_bits).collect()
}

#[test]
fn equal_products_cancel() {
    let a = tensor(&[COUNT], numbers(COUNT, 1));
    let b = tensor(&[COUNT], numbers(COUNT, 2));
    let endings = [
        "%y = core.sub %p, %q : tensor<?xf32>",
        "%n = core.neg %q : tensor<?xf32>\n%y = core.add %p, %n : tensor<?xf32>",
    ];
    for ending in endings {
        let body = format!(
            "%p = core.mul %a, %b : tensor<?xf32>
             %q = core.mul %c, %d : tensor<?xf32>
             {ending}
             return %y : tensor<?xf32>"
        );
        let arguments =
            "%a: tensor<?xf32>, %b: tensor<?xf32>, %c: tensor<?xf32>, %d: tensor<?xf32>";
        let program = compile(arguments, &body, Settings::default());
        assert_eq!(run::<f32>(&program, &[&a, &b, &b, &a]), [0.0; COUNT], "{ending}");
    }
}

#[test]
fn a_coordinate_is_rounded_as_it_is_written() {
    let body = "%p = core.mul %i, %step : tensor<?xf32>
                %at = core.add %p, %start : tensor<?xf32>
                %y = core.le %at, %edge : tensor<?xi1>
                return %y : tensor<?xi1>";
    let arguments =
        "%i: tensor<?xf32>, %step: tensor<?xf32>, %start: tensor<?xf32>, %edge: tensor<?xf32>";
    let [i, step, start] = [1, 2, 3].map(|salt| numbers(COUNT, 1000 * salt));
    let edge: Vec<_> = (0..COUNT).map(|at| i[at] * step[at] + start[at]).collect();
    assert!((0..COUNT).any(|at| i[at].mul_add(step[at], start[at]) > edge[at]));
    let inputs = [i, step, start, edge].map(|elements| tensor(&[COUNT], elements));
    let program = compile(arguments, body, Settings::default());
    assert_eq!(run::<bool>(&program, &inputs.each_ref()), [true; COUNT]);
}

#[test]
fn a_quotient_that_is_rounded_down_is_exact() {
    let body = r#"%root = core.sqrt %square : tensor<?x1xf32>
                  %q = "onnx.Div"(%x, %root) : (tensor<?x32xf32>, tensor<?x1xf32>) -> tensor<?x32xf32>
                  %y = core.floor %q : tensor<?x32xf32>
                  return %y : tensor<?x32xf32>"#;
    let roots = || (1..=200).map(|root| root as f32);
    assert!(roots().any(|root| root * root.recip() < 1.0));
    let x = tensor(&[200, 32], roots().flat_map(|root| [root; 32]));
    let square = tensor(&[200, 1], roots().map(|root| root * root));
    let program =
        compile("%x: tensor<?x32xf32>, %square: tensor<?x1xf32>", body, Settings::default());
    assert_eq!(run::<f32>(&program, &[&x, &square]), [1.0; 200 * 32]);
}

#[test]
fn half_floats_may_pass_their_range_between_ops_unless_strict() {
    let body = r#"%h = "onnx.Cast"(%x) {to = 10} : (tensor<2xf32>) -> tensor<2xf16>
                  %square = "onnx.Mul"(%h, %h) : (tensor<2xf16>, tensor<2xf16>) -> tensor<2xf16>
                  %root = "onnx.Sqrt"(%square) : (tensor<2xf16>) -> tensor<2xf16>
                  %y = "onnx.Cast"(%root) {to = 1} : (tensor<2xf16>) -> tensor<2xf32>
                  return %y : tensor<2xf32>"#;
    let x = tensor(&[2], [300.1f32, 3.0]);
    assert_eq!(
        run::<f32>(&compile("%x: tensor<2xf32>", body, Settings::default()), &[&x]),
        [300.0, 3.0]
    );
    assert_eq!(
        run::<f32>(&compile("%x: tensor<2xf32>", body, strict(1)), &[&x]),
        [f32::INFINITY, 3.0]
    );
}

#[test]
fn strict_numerics_round_each_op() {
    let body = r#"%size = core.abs %b : tensor<?x1xf32>
                  %root = core.sqrt %size : tensor<?x1xf32>
                  %q = "onnx.Div"(%a, %root) : (tensor<?x32xf32>, tensor<?x1xf32>) -> tensor<?x32xf32>
                  %p = core.mul %q, %a : tensor<?x32xf32>
                  %y = core.add %p, %a : tensor<?x32xf32>
                  return %y : tensor<?x32xf32>"#;
    let a = numbers(50 * 32, 1);
    let b = numbers(50, 2);
    let expected = bits(a.iter().enumerate().map(|(at, a)| a / b[at / 32].abs().sqrt() * a + a));
    let program = compile("%a: tensor<?x32xf32>, %b: tensor<?x1xf32>", body, strict(1));
    assert_eq!(bits(run(&program, &[&tensor(&[50, 32], a), &tensor(&[50, 1], b)])), expected);
}

/// The threads' ranges end in the middle of vectors, so each column falls in a vector or a tail as
/// they do.
#[test]
fn strict_numerics_give_equal_bits_on_any_number_of_threads() {
    const ROWS: usize = 1000;
    const COLUMNS: usize = 123;
    let matrix = format!("tensor<{ROWS}x?xf32>");
    let with_zeros =
        numbers(ROWS * COLUMNS, 3).into_iter().map(|x| if x > 0.0 { 0.0 } else { -0.0f32 });
    for (combine, elements) in [("add", numbers(ROWS * COLUMNS, 1)), ("max", with_zeros.collect())]
    {
        let body = format!(
            "%y = core.reduce %x {{axes = [0], combine = \"{combine}\"}} : tensor<?xf32>\nreturn %y : tensor<?xf32>"
        );
        let x = tensor(&[ROWS, COLUMNS], elements);
        let on =
            |threads| bits(run(&compile(&format!("%x: {matrix}"), &body, strict(threads)), &[&x]));
        let alone = on(1);
        for threads in [2, 3, 7] {
            assert_eq!(on(threads), alone, "{combine} on {threads} threads");
        }
    }
}

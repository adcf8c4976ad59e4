//! Each tensor op against results that follow from its definition.

use tenon_interp::evaluate;
use tenon_ir::ElementType::*;
use tenon_ir::Elementwise::*;
use tenon_ir::{Axes, Dense, LibraryOp, Number, Op};

fn ints(shape: &[i64], values: &[i64]) -> Dense {
    Dense::vector(I64, values.iter().copied()).reshaped(shape).unwrap()
}

/// `tensors`, then `indices` as scalars.
fn try_eval(op: Op, tensors: &[&Dense], indices: &[i64]) -> Result<Dense, String> {
    let scalars = indices.iter().map(|&index| Dense::scalar(I64, index));
    let operands: Vec<_> = tensors.iter().copied().cloned().chain(scalars).collect();
    evaluate(&op, &operands).map(|mut results| results.remove(0)).map_err(|error| error.to_string())
}

fn eval(op: Op, tensors: &[&Dense], indices: &[i64]) -> Dense {
    try_eval(op, tensors, indices).unwrap()
}

fn axes(values: &[usize]) -> Axes {
    values.into()
}

#[test]
fn integers_wrap() {
    let table = [
        (Div, I8, -128i128, -1i128, -128),
        (Rem, I8, -7, 2, -1),
        (Mul, U64, u64::MAX.into(), u64::MAX.into(), 1),
        (Pow, I32, 2, -1, 0),
        (Pow, I32, -1, -3, -1),
        (Pow, U8, 3, 6, 217),
        (Shl, I64, 1, 64, 0),
        (Shr, I8, -8, -1, -1),
        (Shr, U8, 200, 3, 25i128),
    ];
    for (function, element, a, b, expected) in table {
        let result =
            eval(Op::Map(function), &[&Dense::scalar(element, a), &Dense::scalar(element, b)], &[]);
        assert_eq!(result.get(0), Number::Int(expected), "{function:?} {a} {b}");
    }
}

#[test]
fn floats_keep_nan_and_small_terms() {
    let nan = Dense::scalar(F32, f32::NAN);
    let one = Dense::scalar(F32, 1.0);
    assert!(eval(Op::Map(Max), &[&nan, &one], &[]).get(0).to_f64().is_nan());
    assert_eq!(eval(Op::Map(Ne), &[&nan, &nan], &[]), Dense::scalar(Bool, true));
    let terms = Dense::vector(F32, [1e8, 1.0, -1e8]);
    assert_eq!(eval(Op::Reduce { combine: Add, axes: axes(&[0]) }, &[&terms], &[]), one);
    let euler = eval(Op::Map(Digamma), &[&Dense::scalar(F64, 1.0)], &[]).get(0).to_f64();
    assert!((euler + 0.577_215_664_901_532_9).abs() < 1e-14);
}

#[test]
fn views_move_elements() {
    let x = &ints(&[2, 3], &[0, 1, 2, 3, 4, 5]);
    let row = &ints(&[2], &[7, 8]);
    assert_eq!(
        eval(Op::Transpose { perm: axes(&[1, 0]) }, &[x], &[]),
        ints(&[3, 2], &[0, 3, 1, 4, 2, 5])
    );
    assert_eq!(eval(Op::Slice { axis: 1 }, &[x], &[2, 2, -2]), ints(&[2, 2], &[2, 0, 5, 3]));
    assert_eq!(eval(Op::Broadcast, &[row], &[2, 2]), ints(&[2, 2], &[7, 8, 7, 8]));
    assert_eq!(eval(Op::Tile, &[row], &[2]), ints(&[4], &[7, 8, 7, 8]));
    assert_eq!(eval(Op::Pad, &[row], &[9, 1, 2]), ints(&[5], &[9, 7, 8, 9, 9]));
    let joined = eval(Op::Concat { axis: 1 }, &[x, &ints(&[2, 1], &[7, 8])], &[]);
    assert_eq!(joined, ints(&[2, 4], &[0, 1, 2, 7, 3, 4, 5, 8]));
    assert_eq!(
        eval(Op::Window { axis: 1 }, &[x], &[2, 2, 1, 1]),
        ints(&[2, 2, 2], &[0, 1, 1, 2, 3, 4, 4, 5])
    );
}

#[test]
fn indices_address_elements() {
    let x = &ints(&[2, 3], &[0, 1, 2, 3, 4, 5]);
    let at = &ints(&[2, 2], &[-1, 0, 1, 1]);
    let follows = || [Some(0), None].into();
    assert_eq!(
        eval(Op::Gather { follows: follows(), wrap: true }, &[x, at], &[]),
        ints(&[2, 2], &[2, 0, 4, 4])
    );
    let scatter = Op::Scatter { follows: follows(), wrap: true, combine: Some(Add) };
    let updates = &ints(&[2, 2], &[10, 20, 30, 40]);
    assert_eq!(eval(scatter, &[x, updates, at], &[]), ints(&[2, 3], &[20, 1, 12, 3, 74, 5]));
}

#[test]
fn ops_along_axes() {
    let x = &ints(&[2, 3], &[2, 0, 2, 3, 4, 5]);
    assert_eq!(eval(Op::Reduce { combine: Max, axes: axes(&[1]) }, &[x], &[]), ints(&[2], &[2, 5]));
    assert_eq!(
        eval(Op::Scan { combine: Add, axis: 0 }, &[x], &[]),
        ints(&[2, 3], &[2, 0, 2, 5, 4, 7])
    );
    let floats = &Dense::vector(F32, [0.0, f32::NAN, -0.0, 1.0]);
    assert_eq!(
        eval(Op::Library(LibraryOp::Argsort { descending: true }), &[floats], &[]),
        ints(&[4], &[1, 3, 0, 2])
    );
    let mask = &Dense::vector(Bool, [false, true, true, false]).reshaped(&[2, 2]).unwrap();
    assert_eq!(eval(Op::NonZero, &[mask], &[]), ints(&[2, 2], &[0, 1, 1, 0]));
}

#[test]
fn sums_of_products() {
    let a = &ints(&[2, 1, 2], &[1, 2, 3, 4]);
    let b = &ints(&[2, 2, 1], &[5, 6, 7, -8]);
    assert_eq!(eval(Op::MatMul, &[a, b], &[]), ints(&[2, 1, 1], &[17, -11]));

    let x = &ints(&[1, 3, 2], &[1, 10, 2, 20, 3, 30]);
    let w = &ints(&[2, 1, 2], &[1, 2, 3, 4]);
    let conv = Op::Conv { strides: axes(&[2]), dilations: axes(&[1]), groups: 2 };
    assert_eq!(eval(conv, &[x, w], &[1, 0]), ints(&[1, 2, 2], &[3, 40, 11, 160]));

    let x = &ints(&[1, 2, 1], &[1, 10]);
    let w = &ints(&[3, 1, 1], &[1, 2, 3]);
    let transposed = Op::ConvTranspose { strides: axes(&[2]), dilations: axes(&[1]), groups: 1 };
    assert_eq!(eval(transposed, &[x, w], &[1, 5]), ints(&[1, 5, 1], &[2, 13, 20, 30, 0]));
}

#[test]
fn an_empty_tensor_costs_nothing_whatever_its_other_extents() {
    let x = &ints(&[1 << 31, 0, 1 << 31], &[]);
    assert_eq!(eval(Op::Concat { axis: 1 }, &[x, x], &[]).shape(), x.shape());
    assert_eq!(eval(Op::Scan { combine: Add, axis: 1 }, &[x], &[]).shape(), x.shape());
    assert_eq!(
        eval(Op::Reduce { combine: Add, axes: axes(&[0, 1, 2]) }, &[x], &[]),
        ints(&[], &[0])
    );
}

#[test]
fn each_broken_precondition_is_named() {
    let x = &ints(&[2], &[0, 2]);
    let check = Op::Check { message: "got {}".into() };
    let table = [
        (try_eval(Op::Map(Div), &[x, x], &[]), "division by zero"),
        (try_eval(Op::Map(Add), &[x], &[1]), "differ in shape"),
        (try_eval(Op::Reshape, &[x], &[3]), "cannot reshape"),
        (try_eval(Op::Broadcast, &[x], &[3]), "cannot broadcast"),
        (try_eval(Op::Broadcast, &[x], &[1 << 50, 2]), "cannot allocate"),
        (try_eval(Op::Tile, &[x], &[i64::MAX]), "too large"),
        (try_eval(Op::Iota, &[], &[-1]), "negative"),
        (try_eval(Op::Slice { axis: 0 }, &[x], &[1, 2, i64::MAX]), "out of range"),
        (
            try_eval(Op::Gather { follows: [None].into(), wrap: false }, &[x, x], &[]),
            "index 2 is out of range",
        ),
        (try_eval(check, &[&Dense::scalar(Bool, false)], &[4]), "got 4"),
        (try_eval(Op::Random { seed: Some(1) }, &[], &[]), "cannot be evaluated"),
    ];
    for (result, expected) in table {
        let message = result.unwrap_err();
        assert!(message.contains(expected), "{message:?} lacks {expected:?}");
    }
}

//! What one builder has folded from weights, the next one finds.

use std::cell::Cell;

use tenon_ir::build::{Builder, FOR_ONE_SHAPE};
use tenon_ir::{Attr, Dense, ElementType, Elementwise, Func, Op};

thread_local!(static EVALUATIONS: Cell<usize> = const { Cell::new(0) });

/// Knows just the ops of these tests, and counts its calls.
fn evaluate(op: &Op, operands: &[Dense]) -> Option<Dense> {
    EVALUATIONS.set(EVALUATIONS.get() + 1);
    let x = &operands[0];
    let size = |operand: usize| operands[operand].get(0).to_f64() as usize;
    Some(match op {
        Op::Cast { to } => Dense::vector(*to, x.numbers()),
        Op::Broadcast => Dense::vector(x.element(), (0..size(1)).map(|_| x.get(0))),
        Op::Concat { .. } => Dense::vector(x.element(), operands.iter().flat_map(Dense::numbers)),
        Op::Map(Elementwise::Mul) => Dense::vector(
            x.element(),
            x.numbers().zip(operands[1].numbers()).map(|(a, b)| a.to_f64() * b.to_f64()),
        ),
        _ => return None,
    })
}

fn builder(is_for_one_shape: bool) -> Builder {
    let mut func = Func::new("main");
    if is_for_one_shape {
        func.attrs_mut().insert(FOR_ONE_SHAPE.into(), Attr::Unit);
    }
    Builder::new(func, Some(evaluate))
}

fn weights(len: i64) -> Dense {
    Dense::vector(ElementType::I8, (0..len).map(|index| index % 100))
}

/// `cast(weights) * scale` if it folds, and how many ops that took to evaluate.
fn dequantize(b: &Builder, weights: &Dense, scale: f64) -> (Option<Dense>, usize) {
    let before = EVALUATIONS.get();
    let product = b.constant(weights.clone()).cast(ElementType::F32) * scale;
    (product.as_constant(), EVALUATIONS.get() - before)
}

#[test]
fn a_weight_folds_with_a_broadcast_that_is_too_large_to_pool() {
    const LEN: usize = 5 << 20;
    let product = |op: &Op, operands: &[Dense]| match op {
        Op::Broadcast => Dense::splat(ElementType::I8, &[LEN as i64], operands[0].get(0)).ok(),
        _ => Some(operands[0].clone()),
    };
    let b = Builder::new(Func::new("main"), Some(product));
    let mut bytes = vec![0_u8; LEN];
    bytes[1] = 1;
    let weights = b.constant(Dense::new(ElementType::I8, &[LEN as i64], bytes).unwrap());
    assert!(!b.is_constant(weights.full_like(3).value()));
    assert!(b.is_constant((weights * 3).value()));
}

#[test]
fn a_fold_is_done_once_for_as_long_as_it_is_held() {
    let weights = weights(5000);
    let (first, work) = dequantize(&builder(false), &weights, 0.5);
    let first = first.unwrap();
    assert_eq!((first.get(99).to_f64(), work), (49.5, 3));

    let (second, work) = dequantize(&builder(false), &weights, 0.5);
    let second = second.unwrap();
    assert_eq!((second.bytes().as_ptr(), work), (first.bytes().as_ptr(), 0));

    drop([first, second]);
    assert_eq!(dequantize(&builder(false), &weights, 0.5).1, 3);
}

#[test]
fn an_intermediate_fold_is_freed_and_computed_again_if_it_is_read() {
    let weights = weights(5000);
    let halves = dequantize(&builder(false), &weights, 0.5).0.unwrap();
    let (doubles, work) = dequantize(&builder(false), &weights, 2.0);
    assert_eq!((halves.get(7).to_f64(), doubles.unwrap().get(7).to_f64(), work), (3.5, 14.0, 3));
}

#[test]
fn a_function_for_one_shape_folds_little_that_is_new() {
    let weights = weights(300_000);
    let general = dequantize(&builder(false), &weights, 0.5).0;
    assert!(general.is_some());
    assert_eq!(dequantize(&builder(true), &weights, 0.5), (general.clone(), 0));

    // A factor that depends on the shape would make another copy of the weights for each.
    let copies: Vec<_> =
        (2..6).map(|scale| dequantize(&builder(true), &weights, scale.into()).0).collect();
    assert_eq!(copies.iter().flatten().count(), 1);

    let joins = |b: &Builder| {
        b.op(Op::Concat { axis: 0 }, &[b.constant(weights.clone()); 4]).as_constant().is_some()
    };
    assert!(joins(&builder(false)) && !joins(&builder(true)));
}

#[test]
fn shapes_still_fold_after_weights_have_used_up_the_budget() {
    let b = builder(false);
    let large = b.constant(weights(1 << 20));
    // The evaluator does not know this op, so each attempt is charged and costs nothing.
    for _ in 0..513 {
        assert!(large.abs().as_constant().is_none());
    }
    let folds = |len| b.constant(weights(len)).cast(ElementType::I64).as_constant().is_some();
    assert!(folds(4) && !folds(5000));
}

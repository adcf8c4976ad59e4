//! Computes the ops that the passes fold.
//!
//! The interpreter can compute them all, at some tens of nanoseconds an element. That would add
//! seconds to the load of a model that scales, quantises or projects whole weights in its graph. So
//! what such models do to `f32` weights has shortcuts, which tests hold to the interpreter.

mod floats;
mod product;

use tenon_ir::{Dense, ElementType, Elementwise, Op};

/// The [`Evaluator`](tenon_ir::build::Evaluator) of every builder that folds.
pub(crate) fn evaluate(op: &Op, operands: &[Dense]) -> Option<Dense> {
    shortcut(op, operands).or_else(|| tenon_interp::evaluate(op, operands).ok()?.pop())
}

fn shortcut(op: &Op, operands: &[Dense]) -> Option<Dense> {
    if operands.first()?.element() != ElementType::F32 {
        return None;
    }
    match (op, operands) {
        (&Op::Map(function), [x]) => floats::unary(function, x),
        (&Op::Map(function), [a, b]) => floats::binary(function, a, b),
        (&Op::Cast { to }, [x]) => floats::cast(x, to),
        (Op::Broadcast, [x, sizes @ ..]) => floats::broadcast(x, sizes),
        (Op::Reduce { combine: Elementwise::Add, axes }, [x]) => floats::sum(x, axes),
        (Op::MatMul, [lhs, rhs]) => product::multiply(lhs, rhs),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use tenon_ir::Elementwise::*;
    use tenon_ir::Number;
    use tenon_runtime::host::aligned_bytes;

    use super::*;

    fn cycle(values: &[f32], shape: &[i64]) -> Dense {
        let count = shape.iter().product::<i64>() as usize;
        let elements: Vec<_> = values.iter().copied().cycle().take(count).collect();
        Dense::new(ElementType::F32, shape, aligned_bytes(elements)).unwrap()
    }

    #[track_caller]
    fn assert_interpreter_agrees(op: Op, operands: &[Dense]) {
        let expected = tenon_interp::evaluate(&op, operands).unwrap().remove(0);
        let actual = shortcut(&op, operands).expect("it has a shortcut");
        // As text, every NaN is alike and the two zeros differ.
        let text = |dense: &Dense| format!("{:?}", dense.numbers().collect::<Vec<_>>());
        assert_eq!((actual.ty(), text(&actual)), (expected.ty(), text(&expected)), "{op:?}");
    }

    const AWKWARD: [f32; 13] = [
        0.0,
        -0.0,
        0.5,
        -2.5,
        0.1,
        127.9,
        -128.5,
        8_388_609.0,
        1e-40,
        3e38,
        f32::INFINITY,
        f32::NEG_INFINITY,
        f32::NAN,
    ];

    #[test]
    fn elementwise_shortcuts_agree_on_every_pair_of_awkward_values() {
        let a = cycle(&AWKWARD, &[13, 13]);
        let b = cycle(AWKWARD.map(|value| [value; 13]).as_flattened(), &[13, 13]);
        let splat = Dense::splat(ElementType::F32, &[13, 13], Number::Int(3)).unwrap();
        for function in [Neg, Abs, Sqrt, Round] {
            assert_interpreter_agrees(Op::Map(function), std::slice::from_ref(&a));
        }
        for function in [Add, Sub, Mul, Div, Min, Max] {
            assert_interpreter_agrees(Op::Map(function), &[a.clone(), b.clone()]);
            assert_interpreter_agrees(Op::Map(function), &[splat.clone(), b.clone()]);
        }
        for to in [ElementType::I8, ElementType::U8] {
            assert_interpreter_agrees(Op::Cast { to }, std::slice::from_ref(&a));
        }
    }

    #[test]
    fn broadcasts_and_sums_agree_along_any_axes() {
        let values = [0.1, -7e6, 3.0, 1e-3, -0.0, 7e6, 2.5];
        for shape in [[2, 3, 4, 5], [3, 1, 2, 1]] {
            let sizes = shape.map(|extent| Dense::scalar(ElementType::I64, extent));
            for chosen in 0..16 {
                let is_chosen = |axis: &usize| chosen >> axis & 1 == 1;
                let axes = (0..4).filter(is_chosen).collect();
                let sum = Op::Reduce { combine: Add, axes };
                assert_interpreter_agrees(sum.clone(), &[cycle(&values, &shape)]);
                assert_interpreter_agrees(sum, &[cycle(&[-0.0], &shape)]);
                let small = [0, 1, 2, 3].map(|axis| if is_chosen(&axis) { 1 } else { shape[axis] });
                for first_axis in [0, 2, 4] {
                    let operands = [&[cycle(&values, &small[first_axis..])], &sizes[..]].concat();
                    assert_interpreter_agrees(Op::Broadcast, &operands);
                }
            }
        }
    }

    #[test]
    fn large_products_agree() {
        // Sums of small whole numbers are exact in any order.
        let whole = |shape: &[i64]| cycle(&[1.0, -2.0, 3.0, 5.0, -7.0, 0.0, 4.0], shape);
        let splat = Dense::splat(ElementType::F32, &[301, 19], Number::Int(2)).unwrap();
        assert_interpreter_agrees(Op::MatMul, &[whole(&[2, 3, 37, 29]), whole(&[2, 3, 29, 67])]);
        assert_interpreter_agrees(Op::MatMul, &[whole(&[1, 701]), whole(&[701, 99])]);
        assert_interpreter_agrees(Op::MatMul, &[whole(&[17, 301]), splat]);
    }
}

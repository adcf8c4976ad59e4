//! Reduce, scan and nonzero. As in the interpreter, floats are summed and multiplied in `f64`.

use tenon_ir::{ElementType, Elementwise, Number, TensorType};

use crate::control::Vals;
use crate::elementwise;
use crate::tensors::Indexed;
use crate::writer::{Val, Writer, scalar, with_element};

/// The total of no elements, in the type in which totals are kept.
pub fn identity(w: &Writer, combine: Elementwise, element: ElementType) -> Val<'_> {
    let rounds = element.is_float() && matches!(combine, Elementwise::Add | Elementwise::Mul);
    let wide = if rounds { ElementType::F64 } else { element };
    w.number(wide, combine.identity(wide).unwrap_or(Number::Int(0)))
}

/// Combines the products of the inputs' elements over the loops that are not `kept`.
pub fn contract<'w>(
    ty: &TensorType,
    extents: &[Val<'w>],
    inputs: &[Indexed<'w>],
    kept: Vec<usize>,
    combine: Elementwise,
) -> Val<'w> {
    let w = inputs[0].0.w;
    let start = identity(w, combine, ty.element());
    let wide = start.element();
    let totals = w.generic(
        inputs,
        (w.filled(&with_element(ty, wide), extents, start), kept),
        |factors, total| {
            let product = factors[1..]
                .iter()
                .fold(factors[0].cast(wide), |product, factor| product * factor.cast(wide));
            elementwise::apply(combine, &[total, product])
        },
    );
    if wide == ty.element() {
        totals
    } else {
        w.map(ty, &[totals], |total| total[0].cast(ty.element()))
    }
}

pub fn reduce<'w>(ty: &TensorType, x: Val<'w>, combine: Elementwise, axes: &[usize]) -> Val<'w> {
    let kept = Vec::from_iter((0..x.rank()).filter(|axis| !axes.contains(axis)));
    let extents: Vals = kept.iter().map(|&axis| x.extent(axis)).collect();
    if axes.is_empty() { x } else { contract(ty, &extents, &[x.in_order()], kept, combine) }
}

pub fn scan<'w>(ty: &TensorType, x: Val<'w>, combine: Elementwise, axis: usize) -> Val<'w> {
    let w = x.w;
    let mut others = x.extents();
    let output = w.empty(ty, &others);
    let length = others.remove(axis);
    w.sweep(&others, &[output], &|line, output| {
        let end =
            w.repeat(length, &[output[0], identity(w, combine, x.element())], |index, state| {
                let at = [&line[..axis], &[index], &line[axis..]].concat();
                let total =
                    elementwise::apply(combine, &[state[1], x.read(&at).cast(state[1].element())]);
                vec![state[0].write(&at, total.cast(x.element())), total]
            });
        vec![end[0]]
    })[0]
}

pub fn nonzero<'w>(ty: &TensorType, mask: Val<'w>) -> Val<'w> {
    let w = mask.w;
    let index = ElementType::I64;
    let count = match mask.rank() {
        0 => mask.cast(index),
        _ => contract(&scalar(index), &[], &[mask.in_order()], Vec::new(), Elementwise::Add),
    };
    let start = [w.empty(ty, &[count, w.int(mask.rank())]), w.int(0)];
    w.sweep(&mask.extents(), &start, &|at, state| {
        let is_set = mask.read(at);
        let row = state[1];
        let record = || {
            at.iter()
                .enumerate()
                .fold(state[0], |rows, (axis, &at)| rows.write(&[row, w.int(axis)], at))
        };
        vec![w.guarded(is_set, record, state[0]), row + is_set.cast(index)]
    })[0]
}

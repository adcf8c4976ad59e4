//! `core.argsort`: a stable merge sort, in which each element finds its place by a binary search of
//! the other run.

use tenon_ir::{Dim, TensorType};

use crate::tensors::replaced;
use crate::writer::Val;

/// It sorts all, and keeps the first `count`.
pub fn partial_argsort<'w>(
    ty: &TensorType,
    x: Val<'w>,
    count: Val<'w>,
    descending: bool,
) -> Val<'w> {
    let axis = x.rank() - 1;
    let mut dims = ty.dims().expect("it has an axis").to_vec();
    dims[axis] = Dim::Dynamic;
    let order = argsort(&TensorType::ranked(ty.element(), dims), x, descending);
    x.w.generate(ty, &replaced(&x.extents(), axis, count), |at| order.read(at))
}

pub fn argsort<'w>(ty: &TensorType, x: Val<'w>, descending: bool) -> Val<'w> {
    let w = x.w;
    let extents = x.extents();
    let axis = x.rank() - 1;
    let start = [w.generate(ty, &extents, |at| at[axis]), w.int(1)];
    let merge_runs = |state: &[Val<'w>]| {
        let order = state[0];
        let width = state[1];
        let merged = w.sweep(&extents, &[w.empty(ty, &extents)], &|at, merged| {
            let key = |index| x.read(&replaced(at, axis, order.read(&replaced(at, axis, index))));
            let precedes = |a, b| {
                if descending { is_less(key(b), key(a)) } else { is_less(key(a), key(b)) }
            };
            let place = merged_place(at[axis], width, extents[axis], precedes);
            vec![merged[0].write(&replaced(at, axis, place), order.read(at))]
        });
        vec![merged[0], width * 2]
    };
    w.repeat_while(&start, |state| state[1].less(extents[axis]), merge_runs)[0]
}

/// NaN is the greatest.
fn is_less<'w>(a: Val<'w>, b: Val<'w>) -> Val<'w> {
    a.less(b) | (a.equal(a) & b.differs(b))
}

/// Where the element at `index` goes when sorted runs of `width` merge in pairs.
fn merged_place<'w>(
    index: Val<'w>,
    width: Val<'w>,
    length: Val<'w>,
    precedes: impl Fn(Val<'w>, Val<'w>) -> Val<'w>,
) -> Val<'w> {
    let own = index - index % width;
    let other = (own ^ width).min(length);
    let halve = |range: &[Val<'w>]| {
        let middle = (range[0] + range[1]) / 2;
        let goes_first = own.less(other).select(precedes(middle, index), !precedes(index, middle));
        vec![goes_first.select(middle + 1, range[0]), goes_first.select(range[1], middle)]
    };
    let end = index.w.repeat_while(
        &[other, (other + width).min(length)],
        |range| range[0].less(range[1]),
        halve,
    )[0];
    own.min(other) + (index - own) + (end - other)
}

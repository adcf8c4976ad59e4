//! Operations on the sets in the last axis of two dense tensors.

use ElementType::I64;
use Elementwise::{Add, Max};

use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    let results = "result_indices:i64 result_values:T result_shape:i64";
    vec![multi("DenseToDenseSetOperation", results, set_operation)]
}

/// The indices, values and shape of the sparse tensor that has the kept elements of each row of `x`,
/// moved to the start of that row.
pub(super) fn sparse_rows<'b>(x: Val<'b>, is_kept: Val<'b>) -> Result<[Val<'b>; 3]> {
    let b = x.builder();
    let mut shape = x.dims()?;
    let last = axis_in(-1, shape.len())?;
    let kept = is_kept.nonzero();
    let counts = is_kept.cast(I64).scan(Add, last);
    let columns = counts.gather_nd(kept, 0, false) - 1;
    let indices = b.concat(&[kept.slice(1, 0, last, 1), columns.unsqueeze(&[1])], 1);
    shape[last] = reduce_all(counts, Max).max(0);
    Ok([indices, x.gather_nd(kept, 0, false), b.pack(&shape)])
}

/// Each row with its elements moved to the right, or to the left by a negative distance. Zeros move
/// in.
pub(super) fn shifted(x: Val, distance: i64) -> Val {
    x.then(|b| {
        let mut amounts = vec![(b.index(0), b.index(0)); x.rank()?];
        amounts[axis_in(-1, x.rank()?)?] = (b.index(distance), b.index(-distance));
        Ok(x.pad(0, &amounts))
    })
}

/// Both sets are sorted together. The sort is stable, so in a run of equal elements those of the
/// first set come first.
fn set_operation<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let [first, second] = node.first()?;
    ensure!(first.rank()? >= 2, "expected rows of sets, found {}", first.ty());
    let last = first.rank()? - 1;
    let all = b.concat(&[first, second], last);
    let order = all.argsort(false);
    let sorted = all.take_along(last, order, false);
    let is_of_first = order.less(first.dim(last));
    let starts_run = sorted.not_equal(shifted(sorted, 1)) | b.iota(all.dim(last)).equal(0);
    let ends_run = !shifted(!starts_run, -1);
    let is_kept = match node.attr("set_operation")? {
        "a-b" => ends_run & is_of_first,
        "b-a" => starts_run & !is_of_first,
        "intersection" => !starts_run & !is_of_first & shifted(is_of_first, 1),
        "union" => starts_run,
        other => return Err(Error::invalid(format!("there is no set operation {other:?}"))),
    };
    Ok(sparse_rows(sorted, is_kept)?.into())
}

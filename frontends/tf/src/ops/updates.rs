//! The writes to variables that no op of TensorFlow computes as a value.
//!
//! The importer puts `_` before the name of such a write. It then takes the variable's contents in
//! place of a handle, and its first result is the new contents.

use Elementwise::{Add, Max, Min, Mul, Sub};

use super::gathering::rows_for;
use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    let scatter = |name, combine| op(name, move |node| scatter_rows(node, combine));
    vec![
        scatter("_ScatterUpdate", None),
        scatter("_ScatterAdd", Some(Add)),
        scatter("_ScatterSub", Some(Sub)),
        scatter("_ScatterMul", Some(Mul)),
        scatter("_ScatterMin", Some(Min)),
        scatter("_ScatterMax", Some(Max)),
        op("_ScatterDiv", divide_rows),
        multi("_CountUpTo", "T T", count_up),
    ]
}

/// The contents, a vector of positions along their first axis, and a row of updates for each.
fn rows_to_update<'b>(node: &Node<'b>) -> Result<[Val<'b>; 3]> {
    let [contents, indices, updates] = node.first()?;
    ensure!(contents.rank()? > 0, "a scalar has no rows to update");
    let rows = if updates.rank()? == 0 {
        updates.broadcast(&[&[indices.count()], &contents.dims()?[1..]].concat())
    } else {
        rows_for(updates, indices)?
    };
    Ok([contents, indices.flatten(), rows])
}

fn scatter_rows<'b>(node: &Node<'b>, combine: Option<Elementwise>) -> Result<Val<'b>> {
    let [contents, positions, rows] = rows_to_update(node)?;
    Ok(contents.scatter_nd(positions.unsqueeze(&[1]), rows, false, combine))
}

/// A scatter cannot divide, so the rows take turns.
fn divide_rows<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [contents, positions, rows] = rows_to_update(node)?;
    if contents.element()?.is_integer() {
        let has_no_zero = reduce_all(rows.not_equal(0), Elementwise::And);
        node.builder().check(has_no_zero, "integer division by zero", &[])?;
    }
    let divided = node.builder().for_loop(positions.dim(0), &[contents], |at, carried| {
        let position = positions.slice(0, at, 1, 1);
        let quotient = carried[0].take(0, position, false) / rows.slice(0, at, 1, 1);
        Ok(vec![carried[0].scatter_nd(position.unsqueeze(&[1]), quotient, false, None)])
    })?;
    Ok(divided[0])
}

fn count_up<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let count = scalar(node.operand(0)?);
    let limit: i64 = node.attr("limit")?;
    let message = format!("the counter has reached its limit of {limit}");
    node.builder().check(index(count).less(limit), &message, &[])?;
    Ok(vec![count + 1, count])
}

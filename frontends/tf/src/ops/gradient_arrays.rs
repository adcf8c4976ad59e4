//! The array in which TensorFlow 1 sums the gradients of a `TensorArray`'s items.
//!
//! It has the size of the forward array. Writes to one slot add up, and a slot that was never
//! written reads as zeros like the forward item. The importer puts `_Gradient` before the name of
//! an op on such an array, and gives it the forward items in place of the handle, and the sums in
//! place of the flow.

use super::lists;
use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    vec![
        multi("TensorArrayGradV3", "grad_handle:handle flow_out:list", |_| {
            Err(Error::unsupported("the gradient's array cannot be traced to a TensorArray"))
        }),
        op("_GradientTensorArrayWriteV3", |node| {
            let [_, position, item] = node.first()?;
            lists::add_at(sums(node)?, index(position), item)
        }),
        op("_GradientTensorArrayScatterV3", |node| {
            let [_, positions, x] = node.first()?;
            check_shapes(
                &positions.dims()?,
                &[x.dim(0)],
                "the indices and the tensor's first axis",
            )?;
            lists::fold(x.dim(0), sums(node)?, |sums, at| {
                lists::add_at(sums, index(positions.take(0, at, false)), x.take(0, at, false))
            })
        }),
        op("_GradientTensorArraySplitV3", |node| {
            let [forward, x, lengths] = node.first()?;
            let parts = node.builder().list(None, forward.list_length(), None);
            lists::add(sums(node)?, lists::split(parts, x, lengths)?)
        }),
        op("_GradientTensorArrayReadV3", |node| read(node, sums(node)?, index(node.operand(1)?))),
        op("_GradientTensorArrayGatherV3", |node| {
            let positions = node.operand(1)?;
            let element = result_element(node, "dtype", 0)?;
            let chosen = read_all(node, positions)?;
            Ok(chosen.list_stack(element, shape_attr(node, "element_shape")?.as_deref()))
        }),
        multi("_GradientTensorArrayConcatV3", "dtype i64", |node| {
            let all = read_all(node, node.builder().iota(node.operand(0)?.list_length()))?;
            lists::concat(node, all, result_element(node, "dtype", 0)?, None)
        }),
        op("_GradientTensorArraySizeV3", |node| {
            Ok(node.operand(0)?.list_length().cast(ElementType::I32))
        }),
    ]
}

/// The sums so far, with a slot for each of the forward array's.
fn sums<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let forward = node.operand(0)?;
    let sums = node.operand(node.operands().len() - 1)?;
    Ok(lists::reaching(sums, forward.list_length() - 1))
}

fn read<'b>(node: &Node<'b>, sums: Val<'b>, position: Val<'b>) -> Result<Val<'b>> {
    let element = result_element(node, "dtype", 0)?;
    let forward = node.operand(0)?;
    let zeros = || forward.list_get(position, element, None).full_like(0);
    if sums.list_type()?.item().is_none() {
        return Ok(zeros());
    }
    lists::either(
        lists::is_written(sums, position),
        || sums.list_get(position, element, None),
        zeros,
    )
}

/// A list of the items at a vector of positions.
fn read_all<'b>(node: &Node<'b>, positions: Val<'b>) -> Result<Val<'b>> {
    let [count] = dims_of(positions, "the indices")?;
    let sums = sums(node)?;
    let element = result_element(node, "dtype", 0)?;
    // An empty result takes its shape from the forward items.
    let chosen =
        node.builder().list(Some(element), count, lists::item_shape(node.operand(0)?)?.as_deref());
    lists::fold(count, chosen, |chosen, at| {
        Ok(chosen.list_set(at, read(node, sums, index(positions.take(0, at, false)))?))
    })
}

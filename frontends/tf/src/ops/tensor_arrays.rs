//! TensorFlow 1's `TensorArray`.
//!
//! Each op takes a handle and a *flow*, a value that exists to order the ops. Here the flow is the list itself, and
//! the handle is a boolean that says whether the list grows when it is written past its end.

use super::lists;
use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    vec![
        multi("TensorArrayV3", "handle:handle flow:list", new),
        op("TensorArrayWriteV3", write).returns("list"),
        op("TensorArrayScatterV3", scatter).returns("list"),
        op("TensorArraySplitV3", split).returns("list"),
        op("TensorArrayReadV3", read).returns("dtype"),
        op("TensorArrayGatherV3", gather).returns("dtype"),
        multi("TensorArrayConcatV3", "value:dtype lengths:i64", concat),
        op("TensorArraySizeV3", |node| Ok(node.operand(1)?.list_length().cast(ElementType::I32))).returns("i32"),
        multi("TensorArrayCloseV3", "", |_| Ok(Vec::new())),
    ]
}

fn new<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let (b, element) = (node.builder(), result_element(node, "dtype", 1)?);
    let list = b.list(Some(element), index(node.operand(0)?), shape_attr(node, "element_shape")?.as_deref());
    Ok(vec![b.boolean(node.attr_or("dynamic_size", false)?), list])
}

/// The list, ready to be written up to `position`.
fn prepared<'b>(grows: Val<'b>, list: Val<'b>, position: Val<'b>) -> Val<'b> {
    if grows.as_int() == Some(0) { list } else { lists::reaching(list, scalar(grows).select(position, -1)) }
}

fn write<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [grows, position, item, list] = node.first()?;
    Ok(prepared(grows, list, index(position)).list_set(index(position), item))
}

fn scatter<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [grows, positions, x, list] = node.first()?;
    lists::scatter(prepared(grows, list, lists::last_of(positions)), positions, x)
}

fn split<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [grows, x, lengths, list] = node.first()?;
    lists::split(prepared(grows, list, lengths.dim(0) - 1), x, lengths)
}

fn read<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [_, position, list] = node.first()?;
    Ok(list.list_get(index(position), result_element(node, "dtype", 0)?, None))
}

fn gather<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [_, positions, list] = node.first()?;
    lists::gather(list, positions, result_element(node, "dtype", 0)?, shape_attr(node, "element_shape")?)
}

fn concat<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let fallback = shape_attr(node, "element_shape_except0")?.map(|row| [vec![node.builder().index(-1)], row].concat());
    lists::concat(node, node.operand(1)?, result_element(node, "dtype", 0)?, fallback)
}

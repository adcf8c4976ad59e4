//! Tensor lists. A slot that was never written reads as zeros.
//!
//! The shape of those zeros is first what the list and the reading op declare, and only then what
//! the written items agree on. `core` asks the items before the op, so the lowerings here make up
//! the difference where there may be one.
//!
//! The items of a list of variants are lists, or tensors that stand for ragged ones.

use tenon_ir::{Attr, ListType};

use super::creation::counts_up;
use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    let list = |row: Row| row.returns("list");
    let concatenated = "tensor:element_dtype lengths:i64";
    vec![
        list(op("EmptyTensorList", |node| new(node, 0, node.builder().index(0)))),
        list(op("TensorListReserve", |node| new(node, 0, index(node.operand(1)?)))),
        list(op("TensorListFromTensor", |node| {
            let x = node.operand(0)?;
            if matches!(x.ty(), Type::Optional(_)) {
                return Ok(from_variant_vector(x));
            }
            Ok(x.to_list(shape_operand(node, 1)?.as_deref()))
        })),
        list(op("TensorListPushBack", push_back)),
        list(op("TensorListSetItem", set_item)),
        list(op("TensorListResize", |node| {
            node.first().map(|[list, length]| resize(list, index(length)))
        })),
        list(op("TensorListScatter", scatter_into_new)),
        list(op("TensorListScatterV2", scatter_into_new)),
        list(op("TensorListScatterIntoExistingList", scatter_into_existing)),
        list(op("TensorListSplit", split_into_new)),
        list(op("TensorListConcatLists", |node| join(node.operand(0)?, node.operand(1)?))),
        op("TensorListLength", |node| Ok(node.operand(0)?.list_length().cast(ElementType::I32)))
            .returns("i32"),
        op("TensorListElementShape", element_shape).returns("shape_type"),
        op("TensorListGetItem", get_item).returns("element_dtype"),
        multi("TensorListPopBack", "output_handle:list tensor:element_dtype", pop_back),
        op("TensorListStack", stack).returns("element_dtype"),
        op("TensorListGather", gather_items).returns("element_dtype"),
        multi("TensorListConcat", concatenated, |node| {
            concat_items(node, shape_attr(node, "element_shape")?)
        }),
        multi("TensorListConcatV2", concatenated, |node| {
            concat_items(node, shape_operand(node, 1)?)
        }),
        // The gradient of a conditional passes optionals, which are lists of at most one item here.
        list(op("OptionalNone", |node| Ok(node.builder().list(None, 0, None)))),
        list(op("OptionalFromValue", optional_from_value)),
        op("OptionalHasValue", |node| Ok(node.operand(0)?.list_length().greater(0))).returns("i1"),
        multi("OptionalGetValue", "output_types", optional_value),
    ]
}

pub(super) type PartialShape<'b> = Option<Vec<Val<'b>>>;

fn shape_operand<'b>(node: &Node<'b>, position: usize) -> Result<PartialShape<'b>> {
    node.optional_operand(position).map_or(Ok(None), partial_shape)
}

/// Whether an op's `element_dtype` is that of variants. IR text may leave the attribute out, and
/// declare the `item` instead.
fn has_variants(node: &Node, item: Option<&Type>) -> Result<bool> {
    let ty = node.optional_attr::<&Attr>("element_dtype")?.map_or(item, Attr::as_type);
    Ok(matches!(ty, Some(Type::Variant(_))))
}

/// A vector of variants is the list of them inside an optional, which tells it from the one variant
/// that such a list is.
pub(super) fn to_variant_vector(list: Val) -> Val {
    list.then(|b| list.list_type().map(|_| b.op(Op::OptionalSome, &[list])))
}

pub(super) fn from_variant_vector(vector: Val) -> Val {
    vector.builder().op(Op::OptionalGet, &[vector])
}

/// The item at a position, of whichever kind the list holds.
pub(super) fn get_any<'b>(list: Val<'b>, position: Val<'b>) -> Result<Val<'b>> {
    Ok(match list.list_type()?.item() {
        Some(item) => list.list_get(position, item.element(), None),
        None => list.list_get_list(position),
    })
}

/// A list of unwritten slots, whose element shape is the operand at `position`.
fn new<'b>(node: &Node<'b>, position: usize, length: Val<'b>) -> Result<Val<'b>> {
    let declared = node.declared_types();
    let item = if let [Type::Variant(item)] = &declared[..] { item.as_deref() } else { None };
    if has_variants(node, item)? {
        return Ok(node.builder().list(None, length, None));
    }
    let element = result_element(node, "element_dtype", 0)?;
    Ok(node.builder().list(Some(element), length, shape_operand(node, position)?.as_deref()))
}

fn resize<'b>(list: Val<'b>, length: Val<'b>) -> Val<'b> {
    list.builder().op(Op::ListResize, &[list, length])
}

/// The list, with unwritten slots added if it has none at `position`.
pub(super) fn reaching<'b>(list: Val<'b>, position: Val<'b>) -> Val<'b> {
    resize(list, list.list_length().max(position + 1))
}

/// The greatest of some positions; -1 if there are none.
pub(super) fn last_of(positions: Val) -> Val {
    if counts_up(positions) {
        return positions.dim(0) - 1;
    }
    reduce_all(positions, Elementwise::Max).cast(ElementType::I64).max(-1)
}

pub(super) fn is_written<'b>(list: Val<'b>, position: Val<'b>) -> Val<'b> {
    list.builder().op(Op::ListIsWritten, &[list, position])
}

/// Passes a list through `step` for each position below `count`.
pub(super) fn fold<'b>(
    count: Val<'b>,
    list: Val<'b>,
    step: impl Fn(Val<'b>, Val<'b>) -> Result<Val<'b>>,
) -> Result<Val<'b>> {
    Ok(list
        .builder()
        .for_loop(count, &[list], |position, carried| Ok(vec![step(carried[0], position)?]))?[0])
}

pub(super) fn either<'b>(
    condition: Val<'b>,
    if_true: impl Fn() -> Val<'b>,
    if_false: impl Fn() -> Val<'b>,
) -> Result<Val<'b>> {
    Ok(condition.builder().if_else(condition, || Ok(vec![if_true()]), || Ok(vec![if_false()]))?[0])
}

/// Whether something may have been written to a list.
fn may_hold_items(list: Val) -> Result<bool> {
    Ok(!matches!(list.list_type()?, ListType::Unwritten(_)))
}

/// What the list knows of the shape of its items; `None` if not even their rank.
pub(super) fn item_shape(list: Val) -> Result<PartialShape> {
    let rank = list.list_type()?.item().and_then(|item| item.rank());
    Ok(rank.map(|rank| {
        (0..rank).map(|axis| list.builder().op(Op::ListDim { axis }, &[list])).collect()
    }))
}

/// The importer adds the shape that the list was made with as a second operand.
fn element_shape<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let shape = match node.optional_operand(1) {
        Some(declared) => declared,
        None => item_shape(node.operand(0)?)?.map_or(b.index(-1), |extents| b.shape(&extents)),
    };
    Ok(shape.cast(result_element(node, "shape_type", 0)?))
}

/// The importer adds the list's `max_num_elements` as a third operand.
fn push_back<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [list, item] = node.first()?;
    if let Some(bound) =
        node.optional_operand(2).map(index).filter(|bound| bound.as_int() != Some(-1))
    {
        let has_room = bound.less(0) | list.list_length().less(bound);
        node.builder().check(
            has_room,
            "cannot push into a full list: its max_num_elements is {}",
            &[bound],
        )?;
    }
    Ok(list.list_push(item))
}

/// A known extent of `given`, or else the one that `otherwise` gives.
fn known_or<'b>(given: Val<'b>, otherwise: impl Fn() -> Val<'b>) -> Val<'b> {
    match given.as_int() {
        Some(0..) => given,
        _ => given.less(0).select(otherwise(), given),
    }
}

/// The item at a position, or zeros whose known extents are the `given` ones.
fn item_or_zeros<'b>(
    list: Val<'b>,
    position: Val<'b>,
    element: ElementType,
    given: PartialShape<'b>,
) -> Result<Val<'b>> {
    let read = || list.list_get(position, element, given.as_deref());
    let (Some(extents), ListType::Of(item)) = (&given, list.list_type()?) else {
        return Ok(read());
    };
    let is_implied = |(axis, extent): (usize, &Val)| {
        let of_items = item.dims().and_then(|dims| dims.get(axis)?.as_static());
        extent.as_int().is_some_and(|extent| extent < 0 || Some(extent) == of_items)
    };
    let adds_nothing =
        item.rank() == Some(extents.len()) && extents.iter().enumerate().all(is_implied);
    if adds_nothing || list.made_by(&Op::ListFromTensor).is_some() {
        return Ok(read());
    }
    let zeros = || {
        let shape: Vec<_> = extents
            .iter()
            .zip(0..)
            .map(|(&extent, axis)| known_or(extent, || read().dim(axis)))
            .collect();
        list.builder().scalar(element, 0).broadcast(&shape)
    };
    either(is_written(list, position), read, zeros)
}

/// Fails the run unless the axes of joined items, from the second on, have the known extents of
/// `given`.
fn checked_rows<'b>(joined: Val<'b>, given: Option<&[Val<'b>]>) -> Result<Val<'b>> {
    // A rank that only a run can tell is not worth a dispatch.
    let (Some(given), Some(rank)) = (given, joined.ty().rank()) else {
        return Ok(joined);
    };
    ensure!(
        rank == given.len() + 1,
        "the items give {}, which does not fit the element shape",
        joined.ty()
    );
    for (&wanted, &found) in given.iter().zip(&joined.dims()?[1..]) {
        let message = "the items have an extent of {}, where the element shape has {}";
        joined.builder().check(wanted.less(0) | wanted.equal(found), message, &[found, wanted])?;
    }
    Ok(joined)
}

fn stacked<'b>(list: Val<'b>, element: ElementType, given: Option<&[Val<'b>]>) -> Result<Val<'b>> {
    checked_rows(list.list_stack(element, given), given)
}

fn set_item<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [list, position, item] = node.first()?;
    let grows = node.attr_or("resize_if_index_out_of_bounds", false)?;
    Ok(if grows { reaching(list, index(position)) } else { list }.list_set(index(position), item))
}

/// The item at a position, as the op's last result. Its element shape is the operand at `shape`.
fn read_item<'b>(
    node: &Node<'b>,
    list: Val<'b>,
    position: Val<'b>,
    shape: usize,
) -> Result<Val<'b>> {
    let declared = node.declared_types();
    if has_variants(node, declared.last())? {
        return get_any(list, position);
    }
    let element = result_element(node, "element_dtype", declared.len().saturating_sub(1))?;
    item_or_zeros(list, position, element, shape_operand(node, shape)?)
}

fn get_item<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [list, position] = node.first()?;
    read_item(node, list, index(position), 2)
}

fn pop_back<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let (list, item) = pop(node.operand(0)?, |list, last| read_item(node, list, last, 1))?;
    Ok(vec![list, item])
}

/// The list without its last slot, and what `read` makes of the list and that slot's position.
pub(super) fn pop<'b>(
    list: Val<'b>,
    read: impl FnOnce(Val<'b>, Val<'b>) -> Result<Val<'b>>,
) -> Result<(Val<'b>, Val<'b>)> {
    let last = list.list_length() - 1;
    list.builder().check(last.greater_equal(0), "cannot pop from an empty list", &[])?;
    let item = read(list, last)?;
    Ok((resize(list, last), item))
}

fn stack<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let list = node.operand(0)?;
    if has_variants(node, None)? {
        return Ok(to_variant_vector(list));
    }
    let element = result_element(node, "element_dtype", 0)?;
    let stacked = stacked(list, element, shape_operand(node, 1)?.as_deref())?;
    let expected: i64 = node.attr_or("num_elements", -1)?;
    if expected >= 0 {
        let length =
            if stacked.ty().rank().is_some() { stacked.dim(0) } else { list.list_length() };
        let message = format!("expected a list of {expected} elements, but its length is {{}}");
        node.builder().check(length.equal(expected), &message, &[length])?;
    }
    Ok(stacked)
}

fn gather_items<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [list, positions] = node.first()?;
    gather(list, positions, result_element(node, "element_dtype", 0)?, shape_operand(node, 2)?)
}

/// The items at these positions, stacked.
pub(super) fn gather<'b>(
    list: Val<'b>,
    positions: Val<'b>,
    element: ElementType,
    fallback: PartialShape<'b>,
) -> Result<Val<'b>> {
    let b = list.builder();
    let [count] = dims_of(positions, "the indices")?;
    if counts_up(positions) {
        let length = list.list_length();
        b.check(
            count.less_equal(length),
            "index {} is out of range for a list of {}",
            &[count - 1, length],
        )?;
        return stacked(resize(list, count), element, fallback.as_deref());
    }
    // An unwritten slot stays so, and takes its shape from the chosen items alone.
    let choose = |chosen: Val<'b>, at| {
        let position = index(positions.take(0, at, false));
        let item = || list.list_get(position, element, fallback.as_deref());
        either(is_written(list, position), || chosen.list_set(at, item()), || chosen)
    };
    let chosen = fold(count, b.list(Some(element), count, None), choose)?;
    // No items tell no shape, so the new list is given what the old one knows.
    let known = match (fallback.clone(), item_shape(list)?) {
        (Some(given), Some(own)) => {
            Some(given.into_iter().zip(own).map(|(given, own)| known_or(given, || own)).collect())
        }
        (given, own) => given.or(own),
    };
    checked_rows(chosen.list_stack(element, known.as_deref()), fallback.as_deref())
}

fn scatter_into_new<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, positions] = node.first()?;
    let reach = last_of(positions) + 1;
    let wanted = node.optional_operand(3).map_or(node.builder().index(-1), index);
    scatter(new(node, 2, wanted.less(0).select(reach, wanted))?, positions, x)
}

fn scatter_into_existing<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [list, x, positions] = node.first()?;
    scatter(reaching(list, last_of(positions)), positions, x)
}

/// Writes the slices of `x` to these positions.
pub(super) fn scatter<'b>(list: Val<'b>, positions: Val<'b>, x: Val<'b>) -> Result<Val<'b>> {
    let count = x.dim(0);
    check_shapes(&positions.dims()?, &[count], "the indices and the tensor's first axis")?;
    let write = |list: Val<'b>, at| {
        Ok(list.list_set(index(positions.take(0, at, false)), x.take(0, at, false)))
    };
    let one_by_one = || list.then(|_| fold(count, list, write));
    match list.producer() {
        Some((Op::ListNew { .. }, new)) if counts_up(positions) => {
            let declared = new.get(1).map(|shape| shape.unpack()).transpose()?;
            either(new[0].equal(count), || x.to_list(declared.as_deref()), one_by_one)
        }
        _ => Ok(one_by_one()),
    }
}

fn split_into_new<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, _, lengths] = node.first()?;
    split(new(node, 1, lengths.dim(0))?, x, lengths)
}

/// Writes consecutive runs of the rows of `x` to the first slots.
pub(super) fn split<'b>(list: Val<'b>, x: Val<'b>, lengths: Val<'b>) -> Result<Val<'b>> {
    let b = list.builder();
    let [count] = dims_of(lengths, "the lengths")?;
    let done = b.for_loop(count, &[list, b.index(0)], |at, carried| {
        let length = index(lengths.take(0, at, false));
        Ok(vec![carried[0].list_set(at, x.slice(0, carried[1], length, 1)), carried[1] + length])
    })?;
    b.check(
        done[1].equal(x.dim(0)),
        "the lengths add up to {}, but there are {} rows",
        &[done[1], x.dim(0)],
    )?;
    Ok(done[0])
}

fn concat_items<'b>(node: &Node<'b>, mut fallback: PartialShape<'b>) -> Result<Vec<Val<'b>>> {
    let mut list = node.operand(0)?;
    let element = result_element(node, "element_dtype", 0)?;
    // This operand gives the numbers of rows of the unwritten slots.
    let lengths = node.optional_operand(2).filter(|lengths| lengths.count().as_int() != Some(0));
    if let Some(lengths) = lengths {
        // Slots beyond those lengths are like the items that were written before these zeros.
        let shape = known_extents(list, fallback.as_deref())?;
        ensure!(!shape.is_empty(), "cannot join scalars along an axis");
        let zeros = |at| {
            let rows = index(lengths.take(0, at, false));
            node.builder().scalar(element, 0).broadcast(&[&[rows], &shape[1..]].concat())
        };
        let fill = |list: Val<'b>, at| {
            either(is_written(list, at), || list, || list.list_set(at, zeros(at)))
        };
        list = fold(lengths.count().min(list.list_length()), list, fill)?;
        fallback = Some(shape);
    }
    concat(node, list, element, fallback)
}

/// The extents of the items: those that are `given`, and else the list's.
fn known_extents<'b>(list: Val<'b>, given: Option<&[Val<'b>]>) -> Result<Vec<Val<'b>>> {
    let own = |axis| list.builder().op(Op::ListDim { axis }, &[list]);
    match (given, list.list_type()?.item().map(|item| item.rank())) {
        (Some(given), _) => {
            Ok((0..given.len()).map(|axis| known_or(given[axis], || own(axis))).collect())
        }
        (None, Some(Some(rank))) => Ok((0..rank).map(own).collect()),
        (None, Some(None)) => Err(list.needed(tenon_ir::DispatchKey::Rank)),
        (None, None) => Err(Error::invalid("the shape of the list's items is unknown")),
    }
}

/// The items joined along their first axis and, if the node needs them, their extents along it.
pub(super) fn concat<'b>(
    node: &Node<'b>,
    list: Val<'b>,
    element: ElementType,
    fallback: PartialShape<'b>,
) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let mut lengths = b.list(Some(ElementType::I64), 0, Some(&[]));
    if node.is_result_used(1) {
        let rows = |at| list.list_get(at, element, fallback.as_deref()).dim(0);
        lengths = fold(list.list_length(), lengths, |lengths, at| Ok(lengths.list_push(rows(at))))?;
    }
    let row = fallback.as_deref().and_then(|shape| shape.get(1..));
    let joined = checked_rows(list.list_concat(element, 0, fallback.as_deref()), row)?;
    Ok(vec![joined, lengths.list_stack(ElementType::I64, None)])
}

/// Passes `list` through `step` for each written item of `source`, with its position.
pub(super) fn fold_written<'b>(
    source: Val<'b>,
    list: Val<'b>,
    step: impl Fn(Val<'b>, Val<'b>, Val<'b>) -> Val<'b>,
) -> Result<Val<'b>> {
    if !may_hold_items(source)? {
        return Ok(list);
    }
    fold(source.list_length(), list, |list, at| {
        let item = || at.then(|_| get_any(source, at));
        either(is_written(source, at), || step(list, at, item()), || list)
    })
}

pub(super) fn join<'b>(front: Val<'b>, back: Val<'b>) -> Result<Val<'b>> {
    let start = front.list_length();
    fold_written(back, resize(front, start + back.list_length()), |list, at, item| {
        list.list_set(start + at, item)
    })
}

pub(super) fn zeros_like(list: Val) -> Result<Val> {
    fold_written(list, list, |zeros, at, item| {
        let is_list = matches!(item.ty(), Type::List(_));
        zeros
            .list_set(at, if is_list { item.then(|_| zeros_like(item)) } else { item.full_like(0) })
    })
}

/// The sum, item by item.
pub(super) fn add<'b>(total: Val<'b>, other: Val<'b>) -> Result<Val<'b>> {
    let lengths = [total.list_length(), other.list_length()];
    total.builder().check(
        lengths[0].equal(lengths[1]),
        "cannot add lists of lengths {} and {}",
        &lengths,
    )?;
    if !may_hold_items(total)? {
        return Ok(other);
    }
    fold_written(other, total, |total, at, item| item.then(|_| add_at(total, at, item)))
}

/// The list with an item added to the one in a slot, if there is one.
pub(super) fn add_at<'b>(list: Val<'b>, position: Val<'b>, item: Val<'b>) -> Result<Val<'b>> {
    if !may_hold_items(list)? {
        return Ok(list.list_set(position, item));
    }
    let sum = || {
        item.then(|_| match get_any(list, position)? {
            earlier if matches!(earlier.ty(), Type::List(_)) => add(earlier, item),
            earlier => Ok(earlier + item),
        })
    };
    Ok(list.list_set(position, either(is_written(list, position), sum, || item)?))
}

fn optional_from_value<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    match *node.operands() {
        [value] => Ok(node.builder().list(None, 0, None).list_push(value)),
        _ => Err(Error::unsupported("only optionals of one value are supported")),
    }
}

fn optional_value<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let optional = node.operand(0)?;
    let b = node.builder();
    b.check(optional.list_length().greater(0), "the optional holds no value", &[])?;
    Ok(vec![match *node.attr::<Vec<&Attr>>("output_types")? {
        [&Attr::Element(element)] => optional.list_get(b.index(0), element, None),
        [Attr::Type(Type::Variant(_))] => get_any(optional, b.index(0))?,
        _ => return Err(Error::unsupported("only optionals of one value are supported")),
    }])
}

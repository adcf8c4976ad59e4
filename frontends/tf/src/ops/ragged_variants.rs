//! Ragged tensors as variants, which is how `map_fn` and loops carry them.
//!
//! A variant that holds a ragged tensor is the list of its rows, nested once for each ragged axis.
//! With no such axis it is the tensor itself. So a batch of ragged tensors needs no other form than
//! the one ragged tensor that it makes up, and only [`lists::to_variant_vector`] tells them apart.

use tenon_ir::{DispatchKey, ListType};

use super::lists;
use super::partitions::Partition;
use super::prelude::*;
use super::ragged::Ragged;

pub(super) fn rows() -> Vec<Row> {
    vec![
        op("RaggedTensorToVariant", encode).returns("list"),
        multi(
            "RaggedTensorFromVariant",
            "output_nested_splits:output_ragged_rank*Tsplits=i64 output_dense_values:Tvalues",
            decode,
        ),
        op("RaggedTensorToVariantGradient", gradient).returns("Tvalues"),
    ]
}

fn encode<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let ragged = Ragged::from_operands(node.operands())?;
    // An innermost list declares the shape of its rows, so that it keeps it even if it has none.
    let mut row_shape = ragged.values.dims()?;
    if let Some(length) = row_shape.first_mut() {
        *length = b.index(-1);
    }
    let element = ragged.values.element()?;
    let empty = |depth| match depth {
        1 => b.list(Some(element), 0, Some(&row_shape)),
        _ => b.list(None, 0, None),
    };
    let mut encoded = ragged.values;
    for (depth, partition) in ragged.partitions.iter().rev().enumerate() {
        let items = encoded;
        let row = |start: Val<'b>, length: Val<'b>| {
            if depth == 0 {
                return Ok(items.slice(0, start, length, 1));
            }
            lists::fold(length, empty(depth), |row, at| {
                Ok(row.list_push(lists::get_any(items, start + at)?))
            })
        };
        encoded = lists::fold(partition.row_count(), empty(depth + 1), |rows, at| {
            let start = partition.splits.take(0, at, false);
            Ok(rows.list_push(row(start, partition.splits.take(0, at + 1, false) - start)?))
        })?;
    }
    Ok(match node.attr("batched_input")? {
        true if ragged.partitions.is_empty() => lists::to_variant_vector(encoded.to_list(None)),
        true => lists::to_variant_vector(encoded),
        false => encoded,
    })
}

fn decode<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let depth = node.result_count() - 1;
    let element = result_element(node, "Tvalues", depth)?;
    let mut rows = node.operand(0)?;
    if matches!(rows.ty(), Type::Optional(_)) {
        rows = batch(rows)?;
        if depth == 0 {
            return Ok(vec![rows.list_stack(element, None)]);
        }
    }

    let mut results = Vec::new();
    for level in 1..=depth {
        let outer = rows;
        let holds_values = level == depth;
        let length = |at| {
            if holds_values {
                outer.list_get(at, element, None).dim(0)
            } else {
                outer.list_get_list(at).list_length()
            }
        };
        // If nothing can have been written, no rank of the rows is known.
        let is_blank = outer.list_type()? == ListType::Unwritten(None);
        let mut lengths = b.list(Some(ElementType::I64), outer.list_length(), Some(&[]));
        if !is_blank {
            lengths = lists::fold(outer.list_length(), lengths, |lengths, at| {
                Ok(lengths.list_set(at, length(at)))
            })?;
        }
        let splits = Partition::from_lengths(lengths.list_stack(ElementType::I64, None)).splits;
        results.push(splits.cast(result_element(node, "Tsplits", level - 1)?));
        rows = if holds_values {
            // An extent that no row tells is 0.
            let rank = outer.list_type()?.item().map_or(Some(1), |item| item.rank());
            outer.list_concat(element, 0, rank.map(|rank| vec![b.index(0); rank]).as_deref())
        } else {
            joined(outer)?
        };
    }
    ensure!(rows.element()? == element, "the variant holds {}, not {element}", rows.ty());
    results.push(rows);
    Ok(results)
}

/// The values of an encoded gradient. A row of a batch that has been given none has zeros.
fn gradient<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [encoded, splits, shape] = node.first()?;
    let element = result_element(node, "Tvalues", 0)?;
    let shape = shape.unpack_indices()?;
    ensure!(!shape.is_empty(), "the values of a ragged tensor cannot be a scalar");
    let zeros = |count| b.scalar(element, 0).broadcast(&[&[count], &shape[1..]].concat());
    let values_of = |mut rows: Val<'b>| {
        while rows.ty().is_nested_list() {
            rows = joined(rows)?;
        }
        let is_list = matches!(rows.ty(), Type::List(_));
        Ok(if is_list { rows.list_concat(element, 0, Some(&shape)) } else { rows })
    };
    if !matches!(encoded.ty(), Type::Optional(_)) {
        return Ok(values_of(encoded)?.reshape(&shape));
    }

    let rows = batch(encoded)?;
    if matches!(rows.list_type()?, ListType::Unwritten(_)) {
        return Ok(zeros(shape[0]));
    }
    let lengths = Partition::from_splits(splits)?.lengths();
    let parts = lists::fold(rows.list_length(), b.list(Some(element), 0, None), |parts, at| {
        let given = || at.then(|_| values_of(lists::get_any(rows, at)?));
        let missing = || zeros(lengths.take(0, at, false));
        Ok(parts.list_push(lists::either(lists::is_written(rows, at), given, missing)?))
    })?;
    Ok(parts.list_concat(element, 0, Some(&shape)).reshape(&shape))
}

/// The items of all the lists in a list. It declares what the first of them does.
fn joined(outer: Val) -> Result<Val> {
    let b = outer.builder();
    let count = outer.list_length();
    let first = || outer.list_get_list(b.index(0));
    let first = lists::either(count.greater(0), first, || b.list(None, 0, None))?;
    lists::fold((count - 1).max(0), first, |all, at| lists::join(all, outer.list_get_list(at + 1)))
}

/// The list in a vector of variants, once the rank of its innermost items is known.
fn batch(vector: Val) -> Result<Val> {
    let list = lists::from_variant_vector(vector);
    let mut ty = list.list_type()?;
    while let ListType::Nested(item) = &ty {
        ty = ListType::clone(item);
    }
    // A need for the rank of the list could not be traced to the op's operand.
    if ty.item().is_some_and(|item| item.rank().is_none()) {
        return Err(vector.needed(DispatchKey::Rank));
    }
    Ok(list)
}

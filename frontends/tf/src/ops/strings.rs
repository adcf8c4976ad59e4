//! The ops that make one string or number of each string, or join strings.

use tenon_frontend_common::operands::{distinct_axes, other_axes};
use tenon_ir::{Attr, StringOp};

use super::partitions::{Partition, occurrences};
use super::prelude::*;

/// The seed of TensorFlow's `Hash64`.
const MURMUR_SEED: u64 = 0xde_cafc_affe;

pub(super) fn rows() -> Vec<Row> {
    let to_string = |name, lower: Lower| op(name, lower).returns("string");
    vec![
        to_string("AsString", as_string),
        op("StringToNumber", |node| {
            map(node, StringOp::Parse { to: node.attr_or("out_type", ElementType::F32)? })
        })
        .returns("out_type=f32"),
        to_string("StringLower", |node| change_case(node, false)),
        to_string("StringUpper", |node| change_case(node, true)),
        to_string("StringStrip", |node| map(node, StringOp::Strip)),
        op("StringLength", |node| {
            Ok(map(node, StringOp::Length { unicode: counts_characters(node)? })?
                .cast(ElementType::I32))
        })
        .returns("i32"),
        to_string("Substr", substring),
        to_string("StringJoin", |node| {
            Ok(node.builder().concat_strings(node.operands(), string_attr(node, "separator")?))
        }),
        to_string("ReduceJoin", reduce_join),
        to_string("UnsortedSegmentJoin", segment_join),
        op("StaticRegexFullMatch", |node| matches(node, bytes_attr(node, "pattern")?))
            .returns("i1"),
        op("RegexFullMatch", |node| matches(node, &constant_pattern(node)?)).returns("i1"),
        to_string("StaticRegexReplace", |node| {
            replace(node, bytes_attr(node, "pattern")?, string_attr(node, "rewrite")?)
        }),
        to_string("RegexReplace", |node| replace(node, &constant_pattern(node)?, node.operand(2)?)),
        op("StringToHashBucketFast", |node| bucket(node, StringOp::FarmHash, &[])).returns("i64"),
        op("StringToHashBucket", |node| bucket(node, StringOp::MurmurHash, &[MURMUR_SEED]))
            .returns("i64"),
        op("StringToHashBucketStrong", |node| {
            let key: Vec<i64> = node.attr("key")?;
            ensure!(key.len() == 2, "its key must be two integers");
            bucket(node, StringOp::SipHash, &[key[0].cast_unsigned(), key[1].cast_unsigned()])
        })
        .returns("i64"),
    ]
}

type Lower = for<'b> fn(&Node<'b>) -> Result<Val<'b>>;

/// The bytes of a string attribute, which the importer keeps as a vector unless they are text.
pub(crate) fn bytes_of(attr: &Attr) -> Option<&[u8]> {
    match attr {
        Attr::String(text) => Some(text.as_bytes()),
        Attr::Dense(bytes) if bytes.element() == ElementType::U8 && !bytes.is_splat() => {
            Some(bytes.bytes())
        }
        _ => None,
    }
}

/// One that is left out is empty.
fn bytes_attr<'b>(node: &Node<'b>, name: &str) -> Result<&'b [u8]> {
    let bytes = node.optional_attr(name)?.map_or(Some(&[][..]), bytes_of);
    bytes.ok_or_else(|| Error::invalid(format!("attribute '{name}' must be a string")))
}

/// As [`bytes_attr`], as a scalar.
pub(super) fn string_attr<'b>(node: &Node<'b>, name: &str) -> Result<Val<'b>> {
    Ok(node.builder().string(bytes_attr(node, name)?))
}

/// An op on the first operand alone.
pub(super) fn map<'b>(node: &Node<'b>, op: StringOp) -> Result<Val<'b>> {
    Ok(node.operand(0)?.map_strings(op, &[]))
}

pub(super) fn byte_lengths(strings: Val) -> Val {
    strings.map_strings(StringOp::Length { unicode: false }, &[])
}

/// The digits of integers. Strings stay as they are.
pub(super) fn decimal(x: Val) -> Result<Val> {
    if x.element()? == ElementType::Str {
        return Ok(x);
    }
    let format =
        StringOp::Format { conversion: "d".into(), flag: "".into(), width: 0, precision: None };
    Ok(x.cast(ElementType::I64).map_strings(format, &[]))
}

fn as_string<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let x = node.operand(0)?;
    let element = x.element()?;
    let optional_count = |name| Ok::<_, Error>(usize::try_from(node.attr_or(name, -1i64)?).ok());
    let width = optional_count("width")?.unwrap_or(0);
    let precision = optional_count("precision")?;
    let flag: &str = node.attr_or("fill", "")?;
    let (wide, conversion) = match element {
        ElementType::Bool => return Ok(x.select(b.string("true"), b.string("false"))),
        ElementType::Str if width == 0 => return Ok(x),
        ElementType::Str => {
            let blanks = b.string(" ").broadcast(&[b.index(width as i64)]);
            let missing = (b.index(width as i64) - byte_lengths(x)).max(0);
            let padding = blanks.join_ranges(b.index(0), missing, b.string(""));
            return Ok(if flag == "-" { x + padding } else { padding + x });
        }
        ElementType::U64 => (element, "d"),
        _ if element.is_integer() => (ElementType::I64, "d"),
        _ if node.attr_or("shortest", false)? => (ElementType::F64, "g"),
        _ if node.attr_or("scientific", false)? => (ElementType::F64, "e"),
        _ => (ElementType::F64, "f"),
    };
    let format =
        StringOp::Format { conversion: conversion.into(), flag: flag.into(), width, precision };
    Ok(x.cast(wide).map_strings(format, &[]))
}

fn change_case<'b>(node: &Node<'b>, upper: bool) -> Result<Val<'b>> {
    let b = node.builder();
    let mut x = node.operand(0)?;
    let encoding: &str = node.attr_or("encoding", "")?;
    ensure!(
        matches!(encoding, "" | "utf-8"),
        "the encoding must be \"utf-8\" or empty, not {encoding:?}"
    );
    let unicode = !encoding.is_empty();
    if unicode {
        // TensorFlow reads the string as C does, up to its first zero byte.
        let cut = StringOp::Replace { pattern: r"\x00\C*".into(), all: false };
        x = x.map_strings(cut, &[b.string("")]);
    }
    Ok(x.map_strings(StringOp::Case { upper, unicode }, &[]))
}

fn counts_characters(node: &Node) -> Result<bool> {
    match node.attr_or("unit", "BYTE")? {
        "BYTE" => Ok(false),
        "UTF8_CHAR" => Ok(true),
        other => Err(Error::invalid(format!("the unit cannot be {other:?}"))),
    }
}

/// A negative position counts from the end. A negative length takes all the bytes, but no
/// characters.
fn substring<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, position, length] = node.first()?;
    let unicode = counts_characters(node)?;
    let available = x.map_strings(StringOp::Length { unicode }, &[]);
    let position = position.cast(ElementType::I64);
    let start = position.less(0).select(position + available, position);
    let is_inside =
        reduce_all(start.greater_equal(0) & start.less_equal(available), Elementwise::And);
    node.builder().check(is_inside, "a position is out of range for its string", &[])?;
    let length = length.cast(ElementType::I64);
    let length = if unicode { length } else { length.less(0).select(i64::MAX, length) };
    Ok(x.map_strings(StringOp::Slice { unicode }, &[start, length]))
}

/// The axis that is listed first is joined first.
fn reduce_join<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [x, axes] = node.first()?;
    let extents = x.dims()?;
    let mut joined = distinct_axes(&axes.ints()?, extents.len())?;
    joined.reverse();
    let kept = other_axes(extents.len(), &[&joined]);
    let extents_of = |axes: &[usize]| Vec::from_iter(axes.iter().map(|&axis| extents[axis]));
    let mut shape = extents_of(&kept);
    shape.push(b.product(&extents_of(&joined)));
    let rows = x.transpose(&[&kept[..], &joined].concat()).reshape(&shape);
    let result = rows.join_rows(string_attr(node, "separator")?);
    joined.sort();
    Ok(if node.attr_or("keep_dims", false)? { result.unsqueeze(&joined) } else { result })
}

fn segment_join<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [x, ids, segments] = node.first()?;
    let extents = x.dims()?;
    let Some((outer, inner)) = extents.split_at_checked(ids.rank()?) else {
        return Err(Error::invalid("the segment ids have more axes than the strings"));
    };
    check_shapes(outer, &ids.dims()?, "the first axes of the strings and the segment ids")?;
    let ids = ids.flatten().cast(ElementType::I64);
    let segments = index(segments);
    let count = ids.dim(0);
    let width = b.product(inner);

    // Sorted by segment and with the columns end to end, each result joins one range.
    let sorted = x.reshape(&[count, width]).take(0, ids.argsort(false), false);
    let sorted = sorted.transpose(&[1, 0]).flatten();
    let partition = Partition::from_lengths(occurrences(ids, segments));
    let starts = partition.starts().unsqueeze(&[1]) + b.iota(width) * count;
    let ends = starts + partition.lengths().unsqueeze(&[1]);
    // TensorFlow puts no separator after the empty strings that a segment begins with.
    let total = sorted.dim(0);
    let candidates = byte_lengths(sorted).greater(0).select(b.iota(total), total);
    let candidates = candidates.pad(total, &[(b.index(0), b.index(1))]);
    let next_not_empty = candidates.reverse(0).scan(Elementwise::Min, 0).reverse(0);
    let starts = next_not_empty.take(0, starts, false).min(ends);
    let joined = sorted.join_ranges(starts, ends, string_attr(node, "separator")?);
    Ok(joined.reshape(&[&[segments], inner].concat()))
}

fn constant_pattern(node: &Node) -> Result<Vec<u8>> {
    let pattern = node.operand(1)?.as_constant().filter(|pattern| pattern.len() == 1);
    let pattern =
        pattern.ok_or(Error::unsupported("a pattern that is not one constant is not supported"))?;
    Ok(pattern.string(0).to_vec())
}

fn text(pattern: &[u8]) -> Result<&str> {
    str::from_utf8(pattern).map_err(|_| Error::invalid("the pattern is not UTF-8"))
}

fn matches<'b>(node: &Node<'b>, pattern: &[u8]) -> Result<Val<'b>> {
    map(node, StringOp::Matches { pattern: text(pattern)?.into() })
}

fn replace<'b>(node: &Node<'b>, pattern: &[u8], rewrite: Val<'b>) -> Result<Val<'b>> {
    let all = node.attr_or("replace_global", true)?;
    let replace = StringOp::Replace { pattern: text(pattern)?.into(), all };
    Ok(node.operand(0)?.map_strings(replace, &[scalar(rewrite)]))
}

fn bucket<'b>(node: &Node<'b>, hash: StringOp, keys: &[u64]) -> Result<Val<'b>> {
    let buckets: i64 = node.attr("num_buckets")?;
    ensure!(buckets > 0, "there must be at least one bucket");
    let keys: Vec<_> =
        keys.iter().map(|&key| node.builder().scalar(ElementType::U64, key)).collect();
    Ok((node.operand(0)?.map_strings(hash, &keys) % buckets).cast(ElementType::I64))
}

//! Strings as the bytes of numbers, and Base64.

use tenon_ir::StringOp;

use super::arithmetic::regroup_bits;
use super::partitions::Partition;
use super::prelude::*;
use super::strings::{byte_lengths, map};

pub(super) fn rows() -> Vec<Row> {
    vec![
        op("DecodeRaw", decode_raw).returns("out_type"),
        op("DecodePaddedRaw", decode_padded).returns("out_type"),
        op("DecodeBase64", |node| map(node, StringOp::DecodeBase64)).returns("string"),
        op("EncodeBase64", |node| {
            map(node, StringOp::EncodeBase64 { pad: node.attr_or("pad", false)? })
        })
        .returns("string"),
    ]
}

fn all_bytes(strings: Val) -> Val {
    strings.builder().op(Op::Strings(StringOp::Bytes), &[strings])
}

fn decode_raw<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let lengths = byte_lengths(x);
    let longest = reduce_all(lengths, Elementwise::Max).max(0);
    let are_alike = reduce_all(lengths.equal(longest), Elementwise::And);
    node.builder().check(
        are_alike,
        "the strings must all have one size, but only some have {} bytes",
        &[longest],
    )?;
    numbers(node, all_bytes(x), longest)
}

/// Each string is cut to one length, or padded to it with zeros.
fn decode_padded<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [x, length] = node.first()?;
    let length = index(length);
    b.check(length.greater(0), "the length must be positive, not {}", &[length])?;
    let bytes = all_bytes(x);
    let strings = Partition::from_lengths(byte_lengths(x).flatten());
    let columns = b.iota(length);
    let is_inside = columns.less(strings.lengths().unsqueeze(&[1]));
    let sources = is_inside.select(strings.starts().unsqueeze(&[1]) + columns, bytes.dim(0));
    numbers(node, bytes.pad(0, &[(b.index(0), b.index(1))]).take(0, sources, false), length)
}

/// What `length` bytes for each string of the first operand stand for, along one more axis.
fn numbers<'b>(node: &Node<'b>, bytes: Val<'b>, length: Val<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let element = result_element(node, "out_type", 0)?;
    let size = b.index(element.size() as i64);
    let message = "strings of {} bytes do not hold a whole number of elements of {} bytes";
    b.check((length % size).equal(0), message, &[length, size])?;
    let mut shape = node.operand(0)?.dims()?;
    shape.push(length / size);
    if element == ElementType::Bool {
        return Ok(bytes.reshape(&shape).cast(element));
    }
    if element.size() == 1 {
        return Ok(bytes.reshape(&shape).bitcast(element));
    }
    let parts = bytes.reshape(&[&shape[..], &[size]].concat());
    let is_little_endian = node.attr_or("little_endian", true)?;
    regroup_bits(if is_little_endian { parts } else { parts.reverse(shape.len()) }, element)
}

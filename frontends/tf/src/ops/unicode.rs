//! Between UTF-8 and code points. Other encodings are refused.

use tenon_ir::StringOp;

use super::partitions::{Partition, occurrences};
use super::prelude::*;
use super::tokens::columns;

const LAST_CONTROL_CHARACTER: i64 = 0x1f;
const FIRST_SURROGATE: i64 = 0xd800;
const LAST_SURROGATE: i64 = 0xdfff;

pub(super) fn rows() -> Vec<Row> {
    let with_offsets = "row_splits:Tsplits=i64 char_values:i32 char_to_byte_starts:i64";
    vec![
        multi("UnicodeDecode", "row_splits:Tsplits=i64 char_values:i32", decode_op),
        multi("UnicodeDecodeWithOffsets", with_offsets, decode_op),
        op("UnicodeEncode", |node| {
            let [code_points, splits] = node.first()?;
            encode(node, code_points, Partition::from_splits(splits)?)
        })
        .returns("string"),
        op("UnicodeTranscode", |node| {
            let Decoded { rows, code_points, .. } = decode(node)?;
            Ok(encode(node, code_points, rows)?.reshape(&node.operand(0)?.dims()?))
        })
        .returns("string"),
    ]
}

/// The characters of all the strings.
struct Decoded<'b> {
    rows: Partition<'b>,
    code_points: Val<'b>,
    /// In bytes, from the start of each one's string.
    starts: Val<'b>,
}

/// What becomes of what is no character.
#[derive(PartialEq)]
enum Errors {
    Fail,
    Replace,
    Drop,
}

fn errors(node: &Node) -> Result<Errors> {
    match node.attr_or("errors", "replace")? {
        "strict" => Ok(Errors::Fail),
        "replace" => Ok(Errors::Replace),
        "ignore" => Ok(Errors::Drop),
        other => Err(Error::invalid(format!("attribute 'errors' cannot be {other:?}"))),
    }
}

fn replacement(node: &Node) -> Result<i64> {
    node.attr_or("replacement_char", u32::from(char::REPLACEMENT_CHARACTER).into())
}

fn require_utf8(node: &Node, attr: &str) -> Result<()> {
    let encoding: &str = node.attr(attr)?;
    if !encoding.replace(['-', '_'], "").eq_ignore_ascii_case("utf8") {
        return Err(Error::unsupported(format!("the encoding {encoding:?} is not supported")));
    }
    Ok(())
}

fn decode_op<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let Decoded { rows, code_points, starts } = decode(node)?;
    let splits = rows.splits.cast(node.attr_or("Tsplits", ElementType::I64)?);
    Ok(vec![splits, code_points.cast(ElementType::I32), starts])
}

fn decode<'b>(node: &Node<'b>) -> Result<Decoded<'b>> {
    require_utf8(node, "input_encoding")?;
    let b = node.builder();
    let x = node.operand(0)?.flatten();
    let last_refused = if node.attr_or("replace_control_characters", false)? {
        LAST_CONTROL_CHARACTER
    } else {
        -1
    };
    let mut pieces = b.op(Op::Strings(StringOp::CodePoints), &[x]);
    let [.., found] = columns(pieces);
    match errors(node)? {
        Errors::Fail => {
            let is_well_formed = reduce_all(found.greater_equal(0), Elementwise::And);
            b.check(is_well_formed, "a string is not valid UTF-8", &[])?;
        }
        Errors::Drop => {
            pieces = pieces.take(0, found.greater(last_refused).nonzero().flatten(), false)
        }
        Errors::Replace => {}
    }
    let [strings, _, starts, found] = columns(pieces);
    let code_points = found.greater(last_refused).select(found, replacement(node)?);
    Ok(Decoded {
        rows: Partition::from_lengths(occurrences(strings, x.dim(0))),
        code_points,
        starts,
    })
}

fn encode<'b>(node: &Node<'b>, code_points: Val<'b>, rows: Partition<'b>) -> Result<Val<'b>> {
    require_utf8(node, "output_encoding")?;
    let b = node.builder();
    let [count] = dims_of(code_points, "the code points")?;
    rows.check_covers(count)?;
    let errors = errors(node)?;
    let is_surrogate =
        code_points.greater_equal(FIRST_SURROGATE) & code_points.less_equal(LAST_SURROGATE);
    let is_in_range = code_points.greater_equal(0) & code_points.less_equal(u64::from(char::MAX));
    let is_valid = is_in_range & !is_surrogate;
    let chosen = match errors {
        Errors::Fail => code_points,
        Errors::Replace | Errors::Drop => is_valid.select(code_points, replacement(node)?),
    };
    let mut characters = chosen.cast(ElementType::I32).map_strings(StringOp::FromCodePoint, &[]);
    if errors == Errors::Drop {
        characters = is_valid.select(characters, b.string(""));
    }
    Ok(characters.join_ranges(rows.starts(), rows.starts() + rows.lengths(), b.string("")))
}

//! The operators that look into strings, and casts to and from those.

use tenon_ir::ElementType::{self, Bool, F64, I64, U64};
use tenon_ir::build::{Error, Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{Dense, Elementwise, Op, StringOp, ensure};

use super::operands::Settings;
use super::{multi, op};

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("RegexFullMatch", 20, |node| {
            let pattern = node.attr::<&str>("pattern")?.into();
            Ok(node.operand(0)?.map_strings(StringOp::Matches { pattern }, &[]))
        }),
        op("StringConcat", 20, |node| {
            let b = node.builder();
            Ok(b.concat_strings(&node.first::<2>()?, b.string("")))
        }),
        op("StringNormalizer", 10, normalize),
        multi("StringSplit", 20, split),
    ]
}

/// Each number as ONNX Runtime spells it.
pub(super) fn to_strings(x: Val) -> Result<Val> {
    let b = x.builder();
    let format = |conversion: &str, precision| StringOp::Format {
        conversion: conversion.into(),
        flag: "".into(),
        width: 0,
        precision,
    };
    let element = x.element()?;
    if !element.is_float() {
        let wide = if element == U64 { x } else { x.cast(I64) };
        return Ok(wide.map_strings(format("d", None), &[]));
    }
    let x = x.cast(F64);
    let digits = x.map_strings(format("g", Some(8)), &[]);
    let infinity = x.less(0).select(b.string("-INF"), b.string("INF"));
    Ok(x.is_nan().select(b.string("NaN"), x.abs().equal(f64::INFINITY).select(infinity, digits)))
}

/// The number that each string spells. An integer drops a fraction, and wraps if it is narrow.
pub(super) fn from_strings(x: Val, to: ElementType) -> Val {
    if to.is_float() {
        return x.map_strings(StringOp::Parse { to: F64 }, &[]).cast(to);
    }
    let fraction = StringOp::Replace { pattern: r"\.\d*\s*$".into(), all: false };
    let whole = x.map_strings(fraction, &[x.builder().string("")]);
    let parsed = whole.map_strings(StringOp::Parse { to: if to == U64 { U64 } else { I64 } }, &[]);
    if to == Bool { parsed.not_equal(0) } else { parsed.cast(to) }
}

/// A list of strings as a constant.
pub(super) fn string_vector<'b>(node: &Node<'b>, strings: &[&str]) -> Result<Val<'b>> {
    let vector = Dense::from_strings(&[strings.len() as i64], strings).map_err(Error::invalid)?;
    Ok(node.builder().constant(vector))
}

/// The op that changes case as C's `towlower` or `towupper` does in the node's locale.
fn case_op(node: &Node, upper: bool) -> Result<StringOp> {
    let locale = node.attr_or("locale", "")?;
    match locale.split(['_', '-']).next() {
        Some("C" | "POSIX") => Ok(StringOp::Case { upper, unicode: false }),
        // These pair the dotted and the dotless i in another way.
        Some("az" | "crh" | "ku" | "tr") => {
            Err(Error::unsupported(format!("the locale {locale:?} is not supported")))
        }
        _ => Ok(StringOp::SimpleCase { upper }),
    }
}

fn normalize<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let x = node.operand(0)?;
    let rank = x.rank()?;
    ensure!(matches!(rank, 1 | 2), "the input must have rank 1 or 2, but is {}", x.ty());
    let mut words = if rank == 2 { x.squeeze(&[0]) } else { x };

    let stop_words: Vec<&str> = node.attr_or("stopwords", Vec::new())?;
    if !stop_words.is_empty() {
        let mut compared = [words, string_vector(node, &stop_words)?];
        if !node.attr_or("is_case_sensitive", false)? {
            let lower = case_op(node, false)?;
            compared = compared.map(|strings| strings.map_strings(lower.clone(), &[]));
        }
        let kept = where_true(words, compared[0].position_in(compared[1]).less(0));
        // If no word is left, one empty string is.
        let missing = kept.dim(0).equal(0).cast(I64);
        words = kept.pad(b.string(""), &[(b.index(0), missing)]);
    }
    let actions = [("NONE", None), ("LOWER", Some(false)), ("UPPER", Some(true))];
    if let Some(upper) = node.choice("case_change_action", &actions)? {
        words = words.map_strings(case_op(node, upper)?, &[]);
    }
    Ok(if rank == 2 { words.unsqueeze(&[0]) } else { words })
}

/// The elements, or rows, at which a vector of booleans is true.
fn where_true<'b>(x: Val<'b>, mask: Val<'b>) -> Val<'b> {
    x.take(0, mask.nonzero().squeeze(&[1]), false)
}

/// Without a delimiter, ONNX Runtime cuts at runs of blanks, and at no other white space.
fn split<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let x = node.operand(0)?;
    let strings = x.flatten();
    let delimiter = node.attr_or("delimiter", "")?;
    let op = StringOp::Split { at_any_byte: false, skip_empty: delimiter.is_empty() };
    let separator = b.string(if delimiter.is_empty() { " " } else { delimiter });
    let table = b.op(Op::Strings(op), &[strings, separator, b.index(0)]);

    // An empty string has no piece at all.
    let all = Pieces::of(table);
    let sizes = strings.map_strings(StringOp::Length { unicode: false }, &[]);
    let mut is_kept = sizes.take(0, all.owners, false).greater(0);
    let mut lengths = all.lengths;
    if let Some(most) = node.optional_attr::<i64>("maxsplit")?.filter(|&most| most >= 0) {
        // The piece after the last cut runs to the end of its string's last piece.
        let ends = all.starts + all.lengths;
        let last_ends =
            sizes.full_like(0).put_along(0, all.owners, ends, false, Some(Elementwise::Max));
        let rests = last_ends.take(0, all.owners, false) - all.starts;
        lengths = all.ordinals.equal(most).select(rests, lengths);
        is_kept = is_kept & all.ordinals.less_equal(most);
    }
    let table = b.stack(&[all.owners, all.ordinals, all.starts, lengths], 1);
    let pieces = Pieces::of(where_true(table, is_kept));

    let ragged = Ragged::new(pieces.cut_from(strings), pieces.owners, strings.dim(0));
    let mut shape = x.dims()?;
    let counts = ragged.counts.reshape(&shape);
    shape.push(ragged.width);
    Ok(vec![ragged.padded(b.string("")).reshape(&shape), counts])
}

/// The columns of the table that an op gives which cuts strings.
pub(super) struct Pieces<'b> {
    /// The position of the string that each piece is from.
    pub owners: Val<'b>,
    ordinals: Val<'b>,
    starts: Val<'b>,
    lengths: Val<'b>,
}

impl<'b> Pieces<'b> {
    pub fn of(table: Val<'b>) -> Self {
        let [owners, ordinals, starts, lengths] =
            [0, 1, 2, 3].map(|column| table.slice(1, column, 1, 1).squeeze(&[1]));
        Self { owners, ordinals, starts, lengths }
    }

    pub fn cut_from(&self, strings: Val<'b>) -> Val<'b> {
        let whole = strings.take(0, self.owners, false);
        whole.map_strings(StringOp::Slice { unicode: false }, &[self.starts, self.lengths])
    }
}

/// Rows of strings that differ in length.
pub(super) struct Ragged<'b> {
    /// Those of each row in turn.
    strings: Val<'b>,
    pub counts: Val<'b>,
    /// The greatest count, or 0.
    pub width: Val<'b>,
}

impl<'b> Ragged<'b> {
    /// `owners` has the row of each string, and never falls.
    pub fn new(strings: Val<'b>, owners: Val<'b>, rows: Val<'b>) -> Self {
        let zeros = rows.builder().index(0).broadcast(&[rows]);
        let counts = zeros.put_along(0, owners, owners.full_like(1), false, Some(Elementwise::Add));
        Self { strings, counts, width: counts.reduce(Elementwise::Max, &[0], false).max(0) }
    }

    /// A matrix, in which `fill` follows the strings of each row.
    pub fn padded(&self, fill: Val<'b>) -> Val<'b> {
        let b = fill.builder();
        let counts = self.counts.unsqueeze(&[1]);
        let starts = counts.scan(Elementwise::Add, 0) - counts;
        let columns = b.iota(self.width);
        let positions = columns.less(counts).select(starts + columns, self.strings.dim(0));
        b.concat(&[self.strings, fill.flatten()], 0).take(0, positions, false)
    }
}

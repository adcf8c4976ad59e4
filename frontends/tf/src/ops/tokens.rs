//! Cutting strings into tokens, and joining neighbouring tokens into n-grams.

use tenon_ir::StringOp;

use super::partitions::Partition;
use super::prelude::*;
use super::strings::string_attr;

pub(super) fn rows() -> Vec<Row> {
    let sparse = "indices:i64 values:string shape:i64";
    vec![
        multi("StringSplit", sparse, |node| {
            let skip_empty = node.attr_or("skip_empty", true)?;
            split(node, StringOp::Split { at_any_byte: true, skip_empty }, -1)
        }),
        multi("StringSplitV2", sparse, |node| {
            let split_op = StringOp::Split { at_any_byte: false, skip_empty: false };
            split(node, split_op, node.attr_or("maxsplit", -1)?)
        }),
        multi("StringNGrams", "ngrams:string ngrams_splits:Tsplits=i64", ngrams),
    ]
}

/// The columns of the rows that `core` describes the pieces of strings by.
pub(super) fn columns(pieces: Val) -> [Val; 4] {
    std::array::from_fn(|column| pieces.slice(1, column, 1, 1).squeeze(&[1]))
}

fn split<'b>(node: &Node<'b>, split: StringOp, max_splits: i64) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let [x, separator] = node.first()?;
    let [count] = dims_of(x, "the strings")?;
    let pieces = b.op(Op::Strings(split), &[x, scalar(separator), b.index(max_splits)]);
    let [strings, ordinals, starts, lengths] = columns(pieces);
    let slice = StringOp::Slice { unicode: false };
    let tokens = x.take(0, strings, false).map_strings(slice, &[starts, lengths]);
    let width = reduce_all(ordinals, Elementwise::Max).max(-1) + 1;
    Ok(vec![pieces.slice(1, 0, 2, 1), tokens, b.shape(&[count, width])])
}

/// Each row is padded once, as far as any width needs. Every n-gram is then a range of that.
fn ngrams<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let [tokens, splits] = node.first()?;
    let [token_count] = dims_of(tokens, "the tokens")?;
    let rows = Partition::from_splits(splits)?;
    rows.check_covers(token_count)?;
    let lengths = rows.lengths();
    let widths: Vec<i64> = node.attr("ngram_widths")?;
    let is_modest = |number: &i64| i32::try_from(*number).is_ok();
    ensure!(widths.iter().all(|width| *width > 0 && is_modest(width)), "a width is out of range");
    let pad_width: i64 = node.attr("pad_width")?;
    ensure!(is_modest(&pad_width), "the width of the padding is out of range");

    // A row has one group of n-grams for each width.
    let mut groups = Vec::new();
    let mut total = lengths.full_like(0);
    for width in widths {
        let padding = if pad_width < 0 { width - 1 } else { pad_width.min(width - 1) };
        // Without any token at all, TensorFlow makes nothing of the padding either.
        let count = token_count.greater(0).select((lengths + (2 * padding - width + 1)).max(0), 0);
        total = total + count;
        groups.push(Group { count, width: lengths.full_like(width), padding });
    }
    if node.attr("preserve_short_sequences")? {
        let padding = pad_width.max(0);
        let count = (total.equal(0) & lengths.greater(0)).cast(ElementType::I64);
        groups.push(Group { count, width: lengths + 2 * padding, padding });
    }
    let Some(most_padding) = groups.iter().map(|group| group.padding).max() else {
        return Err(Error::invalid("there is no width"));
    };

    let (padded, padded_starts) = pad_rows(node, tokens, rows, most_padding)?;
    let by_group = |of: &dyn Fn(&Group<'b>) -> Val<'b>| {
        b.stack(&Vec::from_iter(groups.iter().map(of)), 1).flatten()
    };
    let partition = Partition::from_lengths(by_group(&|group| group.count));
    let (group, offset) = partition.coordinates(partition.value_count());
    let first_starts = by_group(&|group| padded_starts + (most_padding - group.padding));
    let starts = first_starts.take(0, group, false) + offset;
    let ends = starts + by_group(&|group| group.width).take(0, group, false);
    let ngrams = padded.join_ranges(starts, ends, string_attr(node, "separator")?);
    let ngram_splits = partition.splits.slice(0, 0, splits.dim(0), groups.len());
    Ok(vec![ngrams, ngram_splits.cast(splits.element()?)])
}

/// The n-grams of one width, for each row.
struct Group<'b> {
    count: Val<'b>,
    width: Val<'b>,
    /// How far the first and the last reach into the padding.
    padding: i64,
}

/// The tokens with `padding` more at either end of each row, and where each row then starts.
fn pad_rows<'b>(
    node: &Node<'b>,
    tokens: Val<'b>,
    rows: Partition<'b>,
    padding: i64,
) -> Result<(Val<'b>, Val<'b>)> {
    if padding == 0 {
        return Ok((tokens, rows.starts()));
    }
    let b = node.builder();
    let pads = b.pack(&[string_attr(node, "left_pad")?, string_attr(node, "right_pad")?]);
    let padded = Partition::from_lengths(rows.lengths() + 2 * padding);
    let (row, offset) = padded.coordinates(padded.value_count());
    let offset = offset - padding;
    let is_after = offset.greater_equal(rows.lengths().take(0, row, false));
    // The two pads come first, and then the tokens.
    let inside = rows.starts().take(0, row, false) + offset + 2;
    let sources = offset.less(0).select(0, is_after.select(1, inside));
    Ok((b.concat(&[pads, tokens], 0).take(0, sources, false), padded.starts()))
}

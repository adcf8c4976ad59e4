//! What skl2onnx writes beside the standard's operators: tokens, hashes and distances.

use tenon_frontend_common::operands::{dims_of, shaped};
use tenon_ir::ElementType::{I32, I64, Str, U32};
use tenon_ir::build::{Error, Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{Op, StringOp, ensure};

use crate::ops::linear::squared_distances;
use crate::ops::op;
use crate::ops::operands::Settings;
use crate::ops::strings::{Pieces, Ragged};

/// With `mark`, these ASCII controls stand around the tokens of each string.
const START_OF_TEXT: &str = "\x02";
const END_OF_TEXT: &str = "\x03";

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("com.microsoft::CDist", 1, distances),
        op("com.microsoft::MurmurHash3", 1, hash),
        op("com.microsoft::Tokenizer", 1, tokenize),
    ]
}

fn distances<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, points] = node.first()?;
    let [_, features] = dims_of(x, "A")?;
    let squares = squared_distances(x, shaped(points, &[points.dim(0), features], "B")?);
    let takes_root = node.choice("metric", &[("sqeuclidean", false), ("euclidean", true)])?;
    Ok(if takes_root { squares.sqrt() } else { squares })
}

fn hash<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    if x.element()? != Str {
        return Err(Error::unsupported("only strings can be hashed"));
    }
    let seed = node.builder().scalar(U32, node.attr_or("seed", 0i64)?);
    let hashes = x.map_strings(StringOp::MurmurHash3, &[seed]);
    Ok(if node.attr_or("positive", true)? { hashes } else { hashes.bitcast(I32) })
}

/// The patterns that cut the text, each what the one before has left, and whether they match what
/// lies between the tokens.
fn patterns<'b>(node: &Node<'b>) -> Result<(Vec<&'b str>, bool)> {
    const ANY_CHARACTER: &str = "(?s).";
    let separators: Vec<&str> = node.attr_or("separators", Vec::new())?;
    Ok(match (&separators[..], node.attr_or("tokenexp", "")?) {
        ([""], _) | ([], ".") => (vec![ANY_CHARACTER], false),
        ([], token) => {
            ensure!(!token.is_empty(), "either 'separators' or 'tokenexp' must be given");
            (vec![token], false)
        }
        _ => (separators, true),
    })
}

fn tokenize<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let x = node.operand(0)?;
    ensure!(matches!(x.rank()?, 1 | 2), "the input must have rank 1 or 2, but is {}", x.ty());
    let min_length = node.attr("mincharnum")?;
    ensure!(min_length > 0, "'mincharnum' must be positive");

    let rows = x.count();
    let mut tokens = x.flatten();
    let mut owners = b.iota(rows);
    let (patterns, between) = patterns(node)?;
    for pattern in patterns {
        let op = StringOp::Tokens { pattern: pattern.into(), min_length, between };
        let pieces = Pieces::of(b.op(Op::Strings(op), &[tokens]));
        tokens = pieces.cut_from(tokens);
        owners = owners.take(0, pieces.owners, false);
    }

    let ragged = Ragged::new(tokens, owners, rows);
    let fill = b.string(node.attr::<&str>("pad_value")?);
    let mut matrix = ragged.padded(fill);
    if node.attr("mark")? {
        // If no string has a token, there are no marks either.
        let margin = ragged.width.greater(0).cast(I64);
        matrix = matrix.pad(fill, &[(b.index(0), b.index(0)), (margin, margin)]);
        let columns = b.iota(matrix.dim(1));
        let is_end = columns.equal(ragged.counts.unsqueeze(&[1]) + 1);
        matrix = is_end.select(b.string(END_OF_TEXT), matrix);
        matrix = columns.equal(0).select(b.string(START_OF_TEXT), matrix);
    }
    let mut shape = x.dims()?;
    shape.push(matrix.dim(1));
    Ok(matrix.reshape(&shape))
}

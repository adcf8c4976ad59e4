//! The operators on maps, which Tenon has no type for.
//!
//! The importer gives a node that reads a map two vectors in its place: the keys, and the values.
//! The maps that `ZipMap` makes all have the same keys, so its result is the matrix of their
//! values.

use tenon_frontend_common::operands::{dims_of, reduce_all, shaped};
use tenon_ir::ElementType::{F32, F64, I64, Str};
use tenon_ir::build::{Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{Elementwise, StringOp, ensure};

use super::encoders::values_or;
use super::lists::{Lists, blank};
use super::scores::{Labels, samples};
use crate::ops::op;
use crate::ops::operands::Settings;
use crate::ops::strings::from_strings;

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("ai.onnx.ml::CastMap", 1, cast_map),
        op("ai.onnx.ml::DictVectorizer", 1, vectorize),
        op("ai.onnx.ml::ZipMap", 1, zip),
    ]
}

fn keys_and_values<'b>(node: &Node<'b>) -> Result<(Val<'b>, Val<'b>)> {
    ensure!(node.operands().len() == 2, "its operand must be a map that is an input of the model");
    let [keys, values] = node.first()?;
    let [count] = dims_of(keys, "the keys")?;
    Ok((keys, shaped(values, &[count], "the vector of values")?))
}

fn vectorize<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let (keys, values) = keys_and_values(node)?;
    let vocabulary = node.one_list(&["int64_vocabulary", "string_vocabulary"])?;
    let positions = node.builder().constant(vocabulary).position_in(keys);
    Ok(values_or(values, blank(node, values.element()?), positions).unsqueeze(&[0]))
}

fn cast_map<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let (keys, values) = keys_and_values(node)?;
    ensure!(keys.element()? == I64, "the keys must be int64");
    let to = node.choice("cast_to", &[("TO_FLOAT", F32), ("TO_INT64", I64), ("TO_STRING", Str)])?;
    let values = match values.element()? {
        from if from == to => values,
        Str => from_strings(values, to),
        _ if to == Str => {
            let format = StringOp::Format {
                conversion: "f".into(),
                flag: "".into(),
                width: 0,
                precision: None,
            };
            values.cast(F64).map_strings(format, &[])
        }
        _ => values.cast(to),
    };

    let is_sparse = node.choice("map_form", &[("DENSE", false), ("SPARSE", true)])?;
    let row = if is_sparse {
        let are_positions = reduce_all(keys.greater_equal(0), Elementwise::And);
        b.check(are_positions, "a key is negative", &[])?;
        // ONNX Runtime's spelling of a gap.
        let gap = if to == Str { b.string("0.f") } else { blank(node, to) };
        values_or(values, gap, b.iota(node.positive("max_map", Some(1))?).position_in(keys))
    } else {
        values.take(0, keys.argsort(false), false)
    };
    Ok(row.unsqueeze(&[0]))
}

fn zip<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let values = samples(node)?;
    let counts = [values.dim(1), b.index(Labels::of(node, "classlabels_int64s")?.count as i64)];
    b.check(counts[0].equal(counts[1]), "there are {} values for {} labels", &counts)?;
    Ok(values)
}

//! The table of `tf` ops: for each, its results and its lowering to `core`. One file holds one
//! family.
//!
//! An attribute that a file omits takes its default here, where it is read. Where TensorFlow's
//! devices differ, an op behaves as on the CPU.

mod activations;
mod arithmetic;
mod audio;
mod blocks;
mod colors;
mod complex;
mod control;
mod convolution;
mod creation;
mod crosses;
mod ctc;
mod decoding;
mod diagonals;
mod examples;
mod factorizations;
mod gathering;
mod gradient_arrays;
mod gradients;
mod image_gradients;
mod ledger;
mod linear;
mod lists;
mod normalization;
mod operands;
mod partitions;
mod philox;
mod quantization;
mod ragged;
mod ragged_variants;
mod random;
mod recurrent;
mod reductions;
mod resizing;
mod scattering;
mod sets;
mod shapes;
mod slicing;
mod sorting;
mod sparse;
mod sparse_arithmetic;
mod special;
mod stacks;
mod stateless_random;
mod strings;
mod suppression;
mod tables;
mod tensor_arrays;
mod tokens;
mod triangular;
mod unicode;
mod updates;
mod values;
mod warping;
mod wav;
mod windows;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use tenon_ir::lower::{Dialect, Lowering};

pub(crate) use ledger::{LEDGER_VALUES, ledger_types};
pub(crate) use operands::declared_shape;
pub(crate) use random::STREAM;
pub(crate) use strings::bytes_of;

/// What every family uses.
mod prelude {
    pub(super) use tenon_frontend_common::operands::{
        check_shapes, dims_of, index, reduce_all, scalar,
    };
    pub(super) use tenon_ir::build::{Builder, Error, Result, Val, axis_in};
    pub(super) use tenon_ir::lower::Node;
    pub(super) use tenon_ir::{ElementType, Elementwise, Op, Type, ensure};

    pub(super) use super::operands::*;
    pub(super) use super::{Row, binary, multi, op, unary};
}
use prelude::*;

fn rows() -> impl Iterator<Item = Row> {
    let families = [
        activations::rows,
        arithmetic::rows,
        audio::rows,
        blocks::rows,
        colors::rows,
        complex::rows,
        control::rows,
        convolution::rows,
        creation::rows,
        crosses::rows,
        ctc::rows,
        decoding::rows,
        diagonals::rows,
        examples::rows,
        factorizations::rows,
        gathering::rows,
        gradient_arrays::rows,
        gradients::rows,
        image_gradients::rows,
        linear::rows,
        lists::rows,
        normalization::rows,
        quantization::rows,
        ragged::rows,
        ragged_variants::rows,
        random::rows,
        recurrent::rows,
        reductions::rows,
        resizing::rows,
        scattering::rows,
        sets::rows,
        shapes::rows,
        slicing::rows,
        sorting::rows,
        sparse::rows,
        sparse_arithmetic::rows,
        special::rows,
        stacks::rows,
        stateless_random::rows,
        strings::rows,
        suppression::rows,
        tables::rows,
        tensor_arrays::rows,
        triangular::rows,
        tokens::rows,
        unicode::rows,
        updates::rows,
        values::rows,
        warping::rows,
        wav::rows,
        windows::rows,
    ];
    families.into_iter().flat_map(|rows| rows())
}

/// The lowerings of the `tf` dialect.
pub static DIALECT: LazyLock<Dialect> =
    LazyLock::new(|| Dialect::new("tf", None, rows().map(|row| row.lowering)));

/// What the importer must know of an op.
#[derive(Clone, Copy)]
struct Signature {
    results: &'static str,
    lacked_attrs: &'static [&'static str],
}

static SIGNATURES: LazyLock<FxHashMap<&str, Signature>> = LazyLock::new(|| {
    let signature = |row: &Row| Signature { results: row.results, lacked_attrs: row.lacked_attrs };
    rows().map(|row| (row.lowering.name(), signature(&row))).collect()
});

/// The results of an op, as `import::results` reads them; `None` if the op is unknown.
pub(crate) fn results(op: &str) -> Option<&'static str> {
    SIGNATURES.get(op).map(|signature| signature.results)
}

/// The attributes that an op does not have, although its lowering would read them.
pub(crate) fn lacked_attrs(op: &str) -> &'static [&'static str] {
    SIGNATURES.get(op).map_or(&[], |signature| signature.lacked_attrs)
}

/// Whether an op gives other results each time that it runs.
pub(crate) fn is_random(op: &str) -> bool {
    static NAMES: LazyLock<Vec<&str>> =
        LazyLock::new(|| random::rows().iter().map(|row| row.lowering.name()).collect());
    NAMES.contains(&op)
}

struct Row {
    lowering: Lowering,
    results: &'static str,
    lacked_attrs: &'static [&'static str],
}

impl Row {
    /// For a result whose type is not the attribute `T`.
    fn returns(self, results: &'static str) -> Self {
        Self { results, ..self }
    }

    /// For an op whose lowering reads attributes that only other ops have, or that only the
    /// importer may set. If a file gives one all the same, it is ignored.
    fn lacks(self, lacked_attrs: &'static [&'static str]) -> Self {
        Self { lacked_attrs, ..self }
    }

    /// For an op of several steps, which on narrow floats are done in `f32` and rounded once.
    fn in_compute_type(self) -> Self {
        Self { lowering: self.lowering.in_compute_type(), ..self }
    }
}

/// An op with one result.
fn op(
    name: &'static str,
    lower: impl for<'b> Fn(&Node<'b>) -> Result<Val<'b>> + Send + Sync + 'static,
) -> Row {
    Row { lowering: Lowering::new(name, lower), results: "T", lacked_attrs: &[] }
}

/// An op with any number of results.
fn multi(
    name: &'static str,
    results: &'static str,
    lower: impl for<'b> Fn(&Node<'b>) -> Result<Vec<Val<'b>>> + Send + Sync + 'static,
) -> Row {
    Row { lowering: Lowering::multi(name, lower), results, lacked_attrs: &[] }
}

/// A formula in one operand.
fn unary(name: &'static str, formula: impl Fn(Val) -> Val + Send + Sync + 'static) -> Row {
    op(name, move |node| node.operand(0).map(&formula)).in_compute_type()
}

/// A formula in two operands.
fn binary(
    name: &'static str,
    formula: impl for<'b> Fn(Val<'b>, Val<'b>) -> Val<'b> + Send + Sync + 'static,
) -> Row {
    op(name, move |node| node.first().map(|[x, y]| formula(x, y))).in_compute_type()
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_op_has_two_rows() {
        let mut names: Vec<_> = super::rows().map(|row| row.lowering.name()).collect();
        names.sort();
        assert_eq!(names.windows(2).find(|pair| pair[0] == pair[1]), None);
    }
}

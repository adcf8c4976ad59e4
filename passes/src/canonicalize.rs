//! Rewrites `core` ops towards one simple form. Every rewrite is exact, adds no failure and copies
//! no weights.
//!
//! The form: broadcasts come last, so that work is done before it is repeated; transposes come as
//! late as they can under those, where they meet and cancel; and a chain of views of one kind is
//! one view. Identities, such as a tile of all ones, and constants are folded by the builder that
//! the rewriter uses.

mod algebra;
mod broadcasts;
mod chains;
mod layout;
mod permutation;
mod select;
mod tile;

use crate::{Pass, Pattern, rewrite};

const PATTERNS: &[Pattern] = &[
    Pattern::new("empty-result", broadcasts::empty_result),
    Pattern::new("view-of-broadcast", broadcasts::view_of_broadcast),
    Pattern::new("tile-to-broadcast", tile::to_broadcast),
    Pattern::new("tile-of-tile", tile::of_tile),
    Pattern::new("select-equal-arms", select::equal_arms),
    Pattern::new("select-negated", select::negated),
    Pattern::new("select-nested", select::nested),
    Pattern::new("select-true-false", select::true_false),
    Pattern::new("neutral-operand", algebra::neutral_operand),
    Pattern::new("cheaper-function", algebra::cheaper_function),
    Pattern::new("unary-of-unary", algebra::unary_of_unary),
    Pattern::new("cast-of-cast", algebra::cast_of_cast),
    Pattern::new("compute-before-broadcast", broadcasts::compute_first),
    Pattern::new("compute-before-tile", tile::compute_first),
    Pattern::new("merge-transposes", chains::transpose),
    Pattern::new("merge-reshapes", chains::reshape),
    Pattern::new("merge-slices", chains::slice_of_slice),
    Pattern::new("slice-of-concat", chains::slice_of_concat),
    Pattern::new("concat-of-slices", chains::concat_of_slices),
    Pattern::new("merge-concats", chains::concat_of_concat),
    Pattern::new("merge-pads", chains::pad_of_pad),
    Pattern::new("pad-into-conv", chains::conv_of_pad),
    Pattern::new("sink-transpose-elementwise", layout::elementwise),
    Pattern::new("sink-transpose-concat", layout::concat),
    Pattern::new("sink-transpose-axes", layout::along_axes),
    Pattern::new("sink-transpose-reshape", layout::reshape),
    Pattern::new("sink-transpose-gather", layout::gather),
];

pub(crate) fn pass() -> Pass {
    Pass::on_functions(
        "canonicalize",
        "Simplifies ops, and drops what is unused",
        |func, context| {
            rewrite(func, PATTERNS)?.into_iter().for_each(|pattern| context.count(pattern, 1));
            Ok(())
        },
    )
}

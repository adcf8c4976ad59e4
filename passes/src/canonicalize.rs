//! `canonicalize`: rewrites ops towards one simple form, and drops what is unused.
//!
//! ```mlir
//! %t = core.transpose %x {perm = [1, 0]} : tensor<3x2xf32>
//! %e = core.exp %t : tensor<3x2xf32>
//! %y = core.transpose %e {perm = [1, 0]} : tensor<2x3xf32>
//! ```
//!
//! becomes
//!
//! ```mlir
//! %y = core.exp %x : tensor<2x3xf32>
//! ```
//!
//! Every rewrite is exact, adds no failure and copies no weights. In the canonical form of `core`:
//!
//! - broadcasts come last, so that work is done before it is repeated;
//! - transposes come as late as they can under those, where they meet and cancel;
//! - a chain of views of one kind is one view.
//!
//! Constants, and identities such as a tile of all ones, need no pattern: the builder folds them.
//! Source ops are not rewritten, but [`source`] removes those that come to nothing.

mod algebra;
mod broadcasts;
mod chains;
mod layout;
mod permutation;
mod select;
mod source;
mod tile;

use std::fmt::{self, Display};
use std::str::FromStr;

use tenon_ir::{Diagnostic, Func, Level, suggestion};

use crate::rewrite::rewrite_greedily;
use crate::{Context, Pass, Pattern};

/// Of those that match an op, the first fires.
pub(crate) const PATTERNS: &[Pattern] = &[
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
    Pattern::new("split-before-transpose", chains::reshape_of_transposed_matrices),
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

const ENABLE: &str = "enable-patterns";
const DISABLE: &str = "disable-patterns";

pub(crate) fn pass() -> Pass {
    Pass::on_functions("canonicalize", "Simplifies ops, and drops what is unused", canonicalize)
        .with_option(ENABLE, PatternNames::default(), "If any are named, only these patterns fire")
        .with_option(DISABLE, PatternNames::default(), "Patterns that do not fire, as in a,b")
}

fn canonicalize(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let PatternNames(enabled) = context.option(ENABLE)?;
    let PatternNames(disabled) = context.option(DISABLE)?;
    let is_allowed =
        |name| (enabled.is_empty() || enabled.contains(&name)) && !disabled.contains(&name);
    let patterns: Vec<_> =
        PATTERNS.iter().copied().filter(|pattern| is_allowed(pattern.name())).collect();

    if func.level() == Level::Source {
        source::simplify(func, &patterns, is_allowed(source::IDENTITY), context);
    }
    let rewritten = rewrite_greedily(func, &patterns)?;
    for pattern in rewritten.fired {
        context.count(pattern, 1);
    }
    // What holds of source ops depends on their function's callers too.
    if rewritten.has_converged && func.level() > Level::Source {
        context.reached_fixed_point();
    }
    Ok(())
}

/// The value of an option: names of patterns, between commas.
#[derive(Default)]
struct PatternNames(Vec<&'static str>);

impl FromStr for PatternNames {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let known = || PATTERNS.iter().map(Pattern::name).chain([source::IDENTITY]);
        let mut names = Vec::new();
        for typed in text.split_terminator(',') {
            let Some(name) = known().find(|&name| name == typed) else {
                let hint = suggestion(typed, known().map(|name| -> &str { name }));
                return Err(format!("there is no pattern '{typed}'{hint}"));
            };
            names.push(name);
        }
        Ok(Self(names))
    }
}

impl Display for PatternNames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(","))
    }
}

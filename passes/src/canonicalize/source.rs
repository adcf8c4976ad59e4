//! Removes the source ops whose lowerings come to nothing, and lowers no other.
//!
//! ```mlir
//! %ones = "tf.Const"() {value = dense<1> : tensor<2xi32>} : () -> tensor<2xi32>
//! %y = "tf.Tile"(%x, %ones) : (tensor<2x3xf32>, tensor<2xi32>) -> tensor<2x3xf32>
//! return %y
//! ```
//!
//! becomes
//!
//! ```mlir
//! return %x
//! ```
//!
//! An op is nothing if its lowering, with the help of the patterns, gives a value that was there
//! already and leaves no check. So one that broadcasts, rounds or may fail stays.

use tenon_ir::{Func, Op, Type, Use, Value, ValueMap};

use crate::dead_code::remove_dead_code_among;
use crate::source_facts::SourceFacts;
use crate::{Context, Pattern, rewrite_limit};

/// What statistics and filters call the rewrite that bypasses an op.
pub(super) const IDENTITY: &str = "source-identity";

pub(super) fn simplify(
    func: &mut Func,
    patterns: &[Pattern],
    bypasses_identities: bool,
    context: &mut Context<'_>,
) {
    let facts = SourceFacts::of(func, patterns, context);
    if bypasses_identities {
        bypass_identities(func, &facts, context);
    }
    remove_dead_code_among(func, &|id| facts.is_harmless(id));
}

/// Has the users of each result that equals an earlier value read that instead.
fn bypass_identities(func: &mut Func, facts: &SourceFacts, context: &mut Context<'_>) {
    let mut bypassed = ValueMap::default();
    for id in func.walk(func.body()) {
        if rewrite_limit::remaining() == 0 {
            return;
        }
        let mut has_changed = false;
        for (position, result) in func.results(id).to_vec().into_iter().enumerate() {
            let equals = facts.equals(id, position).iter();
            let mut equals = equals.map(|value| *bypassed.get(value).unwrap_or(value));
            let uses = func.uses(result);
            let suits_all = |&other: &Value| uses.iter().all(|&at| suits(func, facts, at, other));
            if !uses.is_empty()
                && let Some(replacement) = equals.find(suits_all)
            {
                func.replace_all_uses(result, replacement);
                bypassed.insert(result, replacement);
                has_changed = true;
            }
        }
        if has_changed {
            rewrite_limit::spend(IDENTITY, func.loc(id));
            context.count(IDENTITY, 1);
        }
    }
}

/// Whether an operand may become `new`, which is the same value but may declare another type.
fn suits(func: &Func, facts: &SourceFacts, operand: Use, new: Value) -> bool {
    let old_type = func.ty(func.used(operand)).without_symbols();
    let new_type = func.ty(new).without_symbols();
    if old_type == new_type {
        return true;
    }
    // A variable and its contents are one value to the lowerings, but not to the format.
    if !old_type.is_compatible(&new_type) || is_variable(&old_type) != is_variable(&new_type) {
        return false;
    }
    match func.op(operand.op) {
        Op::Return => new_type.is_compatible(&func.result_types()[operand.operand]),
        user @ Op::Source { .. } if user.is_terminator() => {
            !facts.has_binding_types(func.parent_region(operand.op))
        }
        // A lowering sees what its operands have become, and never what they declare.
        Op::Source { .. } => true,
        // The verifier holds every other op to the declared types of its operands.
        _ => false,
    }
}

fn is_variable(ty: &Type) -> bool {
    matches!(ty, Type::Resource(_))
}

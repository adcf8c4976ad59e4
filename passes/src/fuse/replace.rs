//! Replaces single ops where they stand.
//!
//! The pattern rewriter rebuilds the whole function, which pays where patterns fire all over it and
//! feed each other. The passes before `form-kernels` each change a few ops once, so they first
//! match on the function as it is, and build only what they replace those by.

use tenon_ir::build::{Builder, Mark, Result, Val};
use tenon_ir::{Diagnostic, Func, Op, OpId, Value};

use crate::in_place::{build_before, built_before, with_builder};
use crate::rewrite_limit;

/// The ops that `find` matches, each with what it has found out.
pub(super) fn find_all<Found>(
    func: &Func,
    find: impl Fn(OpId) -> Option<Found>,
) -> Vec<(OpId, Found)> {
    func.walk(func.body()).into_iter().filter_map(|id| Some((id, find(id)?))).collect()
}

/// Replaces each matched op by what `build` makes of it, and gives their number. `build` must
/// compute the op's one result from what the op is itself made from, under no further precondition.
///
/// Each counts as a rewrite by `pattern`, against the manager's limit on those.
/// Operands that thereby lose their last use are left for `form-kernels` to ignore.
pub(super) fn replace_all<Found>(
    func: &mut Func,
    pattern: &'static str,
    matches: &[(OpId, Found)],
    build: impl for<'b> Fn(&'b Builder, &Found) -> Result<Val<'b>>,
) -> std::result::Result<usize, Diagnostic> {
    let matches = &matches[..matches.len().min(rewrite_limit::remaining())];
    if matches.is_empty() {
        return Ok(0);
    }
    with_builder(func, |b| {
        let mut replacements = Vec::new();
        for (id, found) in matches {
            rewrite_limit::spend(pattern, b.func().loc(*id));
            let mark = b.mark();
            let replacement = build_before(b, *id, || build(b, found))?;
            replacements.push((*id, mark, replacement.value()));
        }
        // Only now, since later matches may name the results of earlier ones. And backwards, since
        // so may their replacements.
        for (id, mark, replacement) in replacements.into_iter().rev() {
            substitute(&mut b.func_mut(), id, mark, replacement);
        }
        Ok(matches.len())
    })
}

/// Puts `replacement` in the place of an op, before which stand the ops built since `mark`.
fn substitute(func: &mut Func, id: OpId, mark: Mark, replacement: Value) {
    let old = func.results(id)[0];
    let built: Vec<_> = built_before(func, id, mark).collect();
    func.replace_all_uses(old, replacement);

    // The builder knew nothing of the surroundings. So its checks only repeat what held for the old
    // op, and its symbols are not those of the function.
    for new in built {
        match (func.op(new), func.results(new)) {
            (Op::Constant { .. }, _) => {}
            (_, &[result]) if result == replacement => func.set_type(result, func.ty(old).clone()),
            (_, &[result]) if !func.uses(result).is_empty() => {
                func.set_type(result, func.ty(result).without_symbols());
            }
            _ => func.erase(new),
        }
    }
    func.erase(id);
}

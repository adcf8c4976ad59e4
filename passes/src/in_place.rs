//! Lends a function to a [`Builder`], for passes that change a few places and leave the rest.

use tenon_ir::build::{Builder, Mark, Result, Val};
use tenon_ir::{Diagnostic, Func, Op, OpId, Type, Value};

use crate::evaluate::evaluate;

/// Runs `edit` with a builder that holds `func` itself, so that nothing is copied or rebuilt.
///
/// The builder knows nothing of the ops that are already there, but for their types.
pub(crate) fn with_builder<T>(func: &mut Func, edit: impl FnOnce(&Builder) -> T) -> T {
    let b = Builder::new(std::mem::replace(func, Func::new("")), Some(evaluate));
    let mark = b.mark();
    let edited = edit(&b);
    *func = b.finish();
    erase_unused_constants(func, mark);
    edited
}

/// Checking an op makes constants that no op comes to use. The builder pools them at the top.
fn erase_unused_constants(func: &mut Func, mark: Mark) {
    let new: Vec<_> = func.ops(func.body()).take_while(|&id| mark.precedes(id)).collect();
    for id in new {
        if matches!(func.op(id), Op::Constant { .. }) && func.uses(func.results(id)[0]).is_empty() {
            func.erase(id);
        }
    }
}

/// An index of the function, as the builder knows it. Each builder pools constants of its own, and
/// only a pooled one is seen to equal another.
pub(crate) fn pooled(b: &Builder, index: Value) -> Val<'_> {
    let constant = b.func().constant_int(index);
    constant.map_or(b.val(index), |constant| b.index(constant))
}

/// Runs `build` with new ops going before `id`. They get its location, and so does any error.
pub(crate) fn build_before<T>(
    b: &Builder,
    id: OpId,
    build: impl FnOnce() -> Result<T>,
) -> std::result::Result<T, Diagnostic> {
    let loc = b.func().loc(id).clone();
    b.before(id, || b.at(&loc, build)).map_err(|error| error.into_diagnostic(&loc))
}

/// The ops directly before `id` that were built since `mark`, nearest first.
pub(crate) fn built_before(func: &Func, id: OpId, mark: Mark) -> impl Iterator<Item = OpId> {
    let previous = move |&id: &OpId| func.previous_op(id).filter(|&it| mark.precedes(it));
    std::iter::successors(previous(&id), previous)
}

/// Has a `core.while` carry one more value, and gives the body's argument for it. The loop is whole
/// again after [`feed_carried`].
pub(crate) fn carry(func: &mut Func, while_loop: OpId, ty: Type) -> Value {
    let condition = func.regions(while_loop)[0];
    let body = func.regions(while_loop)[1];
    func.add_result(while_loop, ty.clone());
    func.add_arg(condition, ty.clone());
    func.add_arg(body, ty)
}

/// Gives the value that [`carry`] has added its start, and what the body passes on as it.
pub(crate) fn feed_carried(func: &mut Func, while_loop: OpId, initial: Value, next: Value) {
    let body = func.regions(while_loop)[1];
    let terminator = func.last_op(body).expect("a region ends in a terminator");
    for (id, operand) in [(while_loop, initial), (terminator, next)] {
        func.set_operands(id, &[func.operands(id), &[operand]].concat());
    }
}

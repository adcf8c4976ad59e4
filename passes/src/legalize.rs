//! `legalize`: lowers every public function to `core`, with its calls in place.
//!
//! ```mlir
//! %y = "onnx.Add"(%x, %bias) : (tensor<2x4xf32>, tensor<4xf32>) -> tensor<*xf32>
//! ```
//!
//! becomes
//!
//! ```mlir
//! %wide = core.broadcast %bias, 2, 4 : tensor<2x4xf32>
//! %y = core.add %x, %wide : tensor<2x4xf32>
//! ```
//!
//! `core` ops are rebuilt too, so the result's types and checks owe nothing to what the text
//! declared. An op that needs a rank, a shape or a value that only a run will tell waits in a
//! `core.dispatch`, and a remark says why. Of the private functions, only those that a dispatch
//! needs are kept.

mod dispatch;
mod needs;
mod remarks;
mod specialize;

use std::cell::RefCell;

use tenon_ir::build::{Error, Result};
use tenon_ir::lower::{Dialect, Resolved};
use tenon_ir::rebuild::Activation;
use tenon_ir::{Diagnostic, ElementType, Func, Level, Module, Op, OpId, Region, Type};

use self::dispatch::Waiting;
pub(crate) use self::specialize::SPECIALIZED;
pub use self::specialize::{Known, specialize};
use crate::dead_code::remove_dead_code;
use crate::lowerer::{Lowerer, Mode, is_absent, lowered_loc, no_lowering, ops_of, yielded_by};
use crate::rewrite::{end_function, folding_builder};
use crate::{Context, Pass};

pub(crate) fn pass() -> Pass {
    Pass::on_module("legalize", "Lowers source ops to core, with their types and checks", legalize)
}

fn legalize(module: &mut Module, context: &mut Context<'_>) -> std::result::Result<(), Diagnostic> {
    module.drop_unreachable();
    if let Some(unknown) = unsupported_ops(module, context.dialects()).into_iter().next() {
        return Err(unknown);
    }
    // A public function may call another, so none is replaced until all are lowered.
    let mut lowered = Vec::new();
    for func in module.funcs().filter(|func| func.is_public()) {
        lowered.push(lower_function(module, func, context)?);
    }
    for func in lowered {
        module.insert(func);
    }
    module.drop_unreachable();
    Ok(())
}

fn lower_function(
    module: &Module,
    func: &Func,
    context: &mut Context<'_>,
) -> std::result::Result<Func, Diagnostic> {
    if func.level() > Level::Core {
        return Err(Diagnostic::new(func.own_loc(), "kernel and loop code cannot be legalised"));
    }
    let mut edge =
        func.types(func.args(func.body())).into_iter().chain(func.result_types().to_vec());
    if let Some(ty) = edge.find(|ty| ty.element().is_some_and(ElementType::is_complex)) {
        let message = format!("@{} must take and give {ty} as pairs of reals", func.name());
        return Err(Diagnostic::new(func.own_loc(), message));
    }
    let b = folding_builder(func);
    let mode = Legalization { wants_remarks: context.wants_remarks(), remarks: RefCell::default() };
    let results = Lowerer::new(&b, module, context.dialects(), &mode).entry(func);
    let results = results.map_err(|error| error.into_diagnostic(func.own_loc()))?;
    if results.iter().flatten().any(|&result| b.val(result).is_complex()) {
        let message = format!("@{} has a complex result that it does not declare", func.name());
        return Err(Diagnostic::new(func.own_loc(), message));
    }
    end_function(&b, func, results);

    let mut lowered = b.finish();
    // A lowering refuses a type that it has to look at, but a value may only be passed through.
    if let Some(ty) = lowered.result_types().iter().find(|ty| matches!(ty, Type::Opaque(_))) {
        let message = format!("@{} has a result of type {ty}, which is not supported", func.name());
        return Err(Diagnostic::new(func.own_loc(), message));
    }
    lowered.set_level(Level::Core);
    remove_dead_code(&mut lowered);
    for (dispatch, remark) in mode.remarks.take() {
        // A loop's body is built several times, and only its last version stays.
        if !lowered.is_erased(dispatch) {
            context.remark(remark);
        }
    }
    Ok(lowered)
}

struct Legalization {
    wants_remarks: bool,
    /// Each `core.dispatch` that was built, with a reason for it.
    remarks: RefCell<Vec<(OpId, Diagnostic)>>,
}

impl Mode for Legalization {
    fn lower_ops(&self, lowerer: &Lowerer, activation: &Activation, region: Region) -> Result<()> {
        let b = lowerer.b;
        let func = activation.func();
        let mut waiting = Waiting::new(b, activation);
        let mut reasons = Vec::new();
        for id in ops_of(func, region) {
            if waiting.is_awaited_by(id) {
                waiting.push(id, &[]);
                continue;
            }
            let mark = b.mark();
            match lowerer.op(activation, id) {
                Err(Error::Needs(value, key)) => {
                    let needs = needs::of_inputs(b, activation, id, value, key, mark)
                        .map_err(|error| error.at(&lowered_loc(func, id)))?;
                    b.roll_back(mark);
                    waiting.push(id, &needs);
                    if self.wants_remarks {
                        let explain = |need| remarks::why_it_waits(b, activation, id, need);
                        reasons.extend(needs.iter().map(explain));
                    }
                }
                outcome => activation.bind(func.results(id), &outcome?)?,
            }
        }
        if let Some(dispatch) = waiting.dispatch(yielded_by(func, region))? {
            self.remarks.borrow_mut().extend(reasons.into_iter().map(|reason| (dispatch, reason)));
        }
        Ok(())
    }
}

/// One diagnostic for each source op that has no lowering.
pub fn unsupported_ops(module: &Module, dialects: &[Dialect]) -> Vec<Diagnostic> {
    let mut unknown = Vec::new();
    for func in module.funcs() {
        for id in func.walk(func.body()) {
            let op @ Op::Source { name, .. } = func.op(id) else {
                continue;
            };
            let needs_a_lowering = !op.is_terminator() && !is_absent(func, id);
            if needs_a_lowering && Resolved::find(dialects, module, name).is_none() {
                unknown.push(Diagnostic::new(func.loc(id), no_lowering(name)));
            }
        }
    }
    unknown
}

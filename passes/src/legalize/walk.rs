//! The walk over a function's ops.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use tenon_ir::build::{Builder, Error, Result};
use tenon_ir::limits::{MAX_NESTING, MAX_OPS};
use tenon_ir::lower::{Dialect, Lowering, Node};
use tenon_ir::rebuild::{Frame, Walker, replay};
use tenon_ir::{Diagnostic, Func, Loc, Module, Op, OpId, Region, Type, Value, ensure};

use super::dispatch::Deferred;
use super::inference::{Findings, core_type};
use crate::rewrite::end_function;

/// What becomes of an op that cannot be lowered yet.
#[derive(Clone, Copy)]
pub(super) enum Mode<'a> {
    /// It waits in a `core.dispatch`.
    Legalize,
    /// It keeps its declared types. The types of all others are recorded here.
    Infer(&'a RefCell<Findings>),
}

pub(super) struct Engine<'a> {
    b: &'a Builder,
    module: &'a Module,
    dialects: &'a [&'a Dialect],
    mode: Mode<'a>,
    /// The functions being lowered, outermost first.
    calls: RefCell<Vec<Arc<str>>>,
    /// The open regions of the source, which outnumber the builder's where a condition is constant.
    depth: Cell<usize>,
    visited: Cell<usize>,
}

/// The row for an op, and the version of its dialect.
pub(super) fn find_lowering<'d>(
    module: &Module,
    dialects: &[&'d Dialect],
    op: &str,
) -> Option<(&'d Lowering, i64)> {
    dialects.iter().find_map(|dialect| {
        Some((dialect.lowering(op, dialect.version(module))?, dialect.version(module)))
    })
}

/// Whether an op only stands for an operand that is left out.
pub(super) fn is_absent(func: &Func, id: OpId) -> bool {
    func.operands(id).is_empty()
        && matches!(func.results(id), &[result] if *func.ty(result) == Type::None)
}

impl<'a> Engine<'a> {
    pub(super) fn new(
        b: &'a Builder,
        module: &'a Module,
        dialects: &'a [&'a Dialect],
        mode: Mode<'a>,
    ) -> Self {
        Self {
            b,
            module,
            dialects,
            mode,
            calls: RefCell::default(),
            depth: 0.into(),
            visited: 0.into(),
        }
    }

    /// Builds the lowered version of a function, for arguments of its declared types.
    pub(super) fn run(&self, func: &Func) -> std::result::Result<(), Diagnostic> {
        let args: Vec<_> = func
            .args(func.body())
            .iter()
            .map(|&arg| self.b.argument(core_type(func.ty(arg))).value())
            .collect();
        let results = match self.function(func, &args) {
            Err(Error::Diverged) => None,
            results => Some(results.map_err(|error| error.into_diagnostic(func.own_loc()))?),
        };
        if results.iter().flatten().any(|&result| self.b.val(result).is_absent()) {
            return Err(Diagnostic::new(func.own_loc(), "a result of the function is missing"));
        }
        end_function(self.b, func, results);
        Ok(())
    }

    fn function(&self, func: &Func, args: &[Value]) -> Result<Vec<Value>> {
        if self.calls.borrow().contains(func.name()) {
            return Err(Error::unsupported(format!(
                "@{} calls itself, and recursion is not supported",
                func.name()
            )));
        }
        self.calls.borrow_mut().push(func.name().clone());
        let results = self.region(&Frame::new(func), func.body(), args);
        self.calls.borrow_mut().pop();
        results
    }

    fn ops(&self, frame: &Frame, region: Region, args: &[Value]) -> Result<Vec<Value>> {
        let b = self.b;
        let func = frame.func();
        self.bind(frame, func.args(region), args)?;
        let mut deferred = Deferred::new(b, frame);
        let ends_normally = |id| func.op(id).is_terminator() && func.yielded(region).is_some();
        for id in func.ops(region).take_while(|&id| !ends_normally(id)) {
            if deferred.absorbs(id) {
                continue;
            }
            let mark = b.mark();
            let loc = lowered_loc(func, id);
            match (b.at(&loc, || self.op(frame, id)), self.mode) {
                (Err(Error::Needs(..) | Error::Unsupported(_)), Mode::Infer(findings))
                    if self.visited.get() <= MAX_OPS =>
                {
                    b.roll_back(mark);
                    findings.borrow_mut().keep_declared(b, frame, id)?;
                }
                (Err(Error::Needs(value, key)), _) => {
                    deferred.block(id, value, key, mark).map_err(|error| error.at(&loc))?;
                    b.roll_back(mark);
                }
                (results, _) => {
                    self.bind(frame, func.results(id), &results?).map_err(|error| error.at(&loc))?
                }
            }
        }
        // A region that ends in `core.fail` yields nothing.
        let yielded = func.yielded(region).unwrap_or_default();
        deferred.dispatch(yielded)?;
        Ok(frame.lookup(yielded))
    }

    fn op(&self, frame: &Frame, id: OpId) -> Result<Vec<Value>> {
        let func = frame.func();
        // Calls can multiply the work without adding an op.
        if self.visited.replace(self.visited.get() + 1) > MAX_OPS {
            return Err(Error::unsupported(format!(
                "inlining the calls passes the limit of {MAX_OPS} ops"
            )));
        }
        match func.op(id) {
            Op::Source { .. } if is_absent(func, id) => Ok(vec![self.b.absent().value()]),
            Op::Source { name, .. } => {
                let unknown =
                    || Error::unsupported(format!("the operator {name} is not supported"));
                let (lowering, version) =
                    find_lowering(self.module, self.dialects, name).ok_or_else(unknown)?;
                let results =
                    lowering.apply(Node::new(self, frame, id, version), self.module.numerics())?;
                Ok(results.iter().map(|result| result.value()).collect())
            }
            Op::Call { callee } => self.call(callee, &frame.lookup(func.operands(id))),
            _ => replay(self, frame, id),
        }
    }

    fn bind(&self, frame: &Frame, old: &[Value], new: &[Value]) -> Result<()> {
        frame.bind(old, new)?;
        if let Mode::Infer(findings) = self.mode {
            findings.borrow_mut().record(frame.func(), old, &self.b.vals(new));
        }
        Ok(())
    }
}

impl Walker for Engine<'_> {
    fn builder(&self) -> &Builder {
        self.b
    }

    fn region(&self, frame: &Frame, region: Region, args: &[Value]) -> Result<Vec<Value>> {
        if self.depth.get() > MAX_NESTING {
            return Err(Error::unsupported(format!(
                "regions and calls nest deeper than the limit of {MAX_NESTING}"
            )));
        }
        self.depth.update(|depth| depth + 1);
        let yielded = self.ops(frame, region, args);
        self.depth.update(|depth| depth - 1);
        yielded
    }

    fn call(&self, callee: &str, args: &[Value]) -> Result<Vec<Value>> {
        let func = self
            .module
            .func(callee)
            .ok_or_else(|| Error::unsupported(format!("@{callee} is not defined")))?;
        let expected = func.args(func.body()).len();
        ensure!(args.len() == expected, "@{callee} takes {expected} arguments, not {}", args.len());
        self.function(func, args)
    }
}

/// The location of the `core` ops that an op becomes.
fn lowered_loc(func: &Func, id: OpId) -> Loc {
    match func.op(id) {
        Op::Source { name, .. } => func.loc(id).with_source_op(name.clone()),
        _ => func.loc(id).clone(),
    }
}

//! The walk that lowers source ops: each goes through its lowering, each `core` op through its
//! rule, and each call is lowered in place.
//!
//! Three things are made of this one walk, each by a [`Mode`]. `legalize` keeps the ops that it
//! builds, `shape-inference` keeps their types, and `canonicalize` and `dce` look for the source
//! ops of which it builds nothing. So none of them has a rule of its own for any source op.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use rustc_hash::FxHashSet;
use tenon_ir::build::{Builder, Error, Result, Val};
use tenon_ir::limits::{MAX_NESTING, MAX_OPS};
use tenon_ir::lower::{Dialect, Resolved};
use tenon_ir::rebuild::{Activation, Walker, replay};
use tenon_ir::{Func, ListType, Loc, Module, Op, OpId, Region, Type, Value, ensure};

/// What is kept of a walk, and what becomes of an op that cannot be lowered.
pub(crate) trait Mode {
    /// Lowers the [`ops_of`] a region, whose arguments are bound, and binds their results.
    fn lower_ops(&self, lowerer: &Lowerer, activation: &Activation, region: Region) -> Result<()>;

    /// Hears that a lowering has read the types that a region declares.
    fn declared_types_matter(&self, _func: &Func, _region: Region) {}
}

pub(crate) struct Lowerer<'a> {
    pub(crate) b: &'a Builder,
    module: &'a Module,
    dialects: &'a [Dialect],
    mode: &'a dyn Mode,
    /// The functions being lowered, outermost first.
    call_stack: RefCell<Vec<Arc<str>>>,
    /// The open regions of the source, which outnumber the builder's where a condition is constant.
    depth: Cell<usize>,
    /// Calls can multiply the work without building an op, so the builder's limit is not enough.
    ops_visited: Cell<usize>,
}

impl<'a> Lowerer<'a> {
    pub(crate) fn new(
        b: &'a Builder,
        module: &'a Module,
        dialects: &'a [Dialect],
        mode: &'a dyn Mode,
    ) -> Self {
        Self {
            b,
            module,
            dialects,
            mode,
            call_stack: RefCell::default(),
            depth: Cell::new(0),
            ops_visited: Cell::new(0),
        }
    }

    /// Lowers a function for arguments of its declared types. Gives what it returns, or `None` if
    /// it always fails.
    pub(crate) fn entry(&self, func: &Func) -> Result<Option<Vec<Value>>> {
        self.entry_with(func, core_type)
    }

    /// As [`Self::entry`], where `assumed` gives the type of each argument from its declared one.
    pub(crate) fn entry_with(
        &self,
        func: &Func,
        assumed: fn(&Type) -> Type,
    ) -> Result<Option<Vec<Value>>> {
        let mut args = Vec::new();
        for &arg in func.args(func.body()) {
            args.push(self.b.argument(assumed(func.ty(arg))).value());
        }
        match self.function(func, &args) {
            Ok(results) if results.iter().any(|&result| self.b.val(result).is_absent()) => {
                Err(Error::invalid("a result of the function is missing"))
            }
            Ok(results) => Ok(Some(results)),
            Err(Error::Diverged) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Lowers one op, and gives one value for each of its results.
    pub(crate) fn op(&self, activation: &Activation, id: OpId) -> Result<Vec<Value>> {
        self.b.at(&lowered_loc(activation.func(), id), || {
            let results = self.build(activation, id)?;
            let expected = activation.func().results(id).len();
            let given = results.len();
            ensure!(given == expected, "{given} values are given where {expected} are expected");
            Ok(results)
        })
    }

    /// The lowering of a source op, if it has one.
    pub(crate) fn lowering(&self, op: &str) -> Option<Resolved<'a>> {
        Resolved::find(self.dialects, self.module, op)
    }

    /// Whether the walk has passed its limit, so that every further op fails.
    pub(crate) fn is_exhausted(&self) -> bool {
        self.ops_visited.get() > MAX_OPS
    }

    fn build(&self, activation: &Activation, id: OpId) -> Result<Vec<Value>> {
        if self.is_exhausted() {
            let message = format!("inlining the calls passes the limit of {MAX_OPS} ops");
            return Err(Error::unsupported(message));
        }
        self.ops_visited.update(|count| count + 1);

        let func = activation.func();
        match func.op(id) {
            Op::Source { .. } if is_absent(func, id) => Ok(vec![self.b.absent().value()]),
            Op::Source { name, .. } => {
                let Some(lowering) = self.lowering(name) else {
                    return Err(Error::unsupported(no_lowering(name)));
                };
                Ok(Val::values(&lowering.lower(self, activation, id, self.module.numerics())?))
            }
            Op::Call { callee } => self.call(callee, &activation.lookup(func.operands(id))),
            _ => replay(self, activation, id),
        }
    }

    fn function(&self, func: &Func, args: &[Value]) -> Result<Vec<Value>> {
        if self.call_stack.borrow().contains(func.name()) {
            let message = format!("@{} calls itself, and recursion is not supported", func.name());
            return Err(Error::unsupported(message));
        }
        self.call_stack.borrow_mut().push(func.name().clone());
        let results = self.region(&Activation::new(func), func.body(), args);
        self.call_stack.borrow_mut().pop();
        results
    }
}

impl Walker for Lowerer<'_> {
    fn builder(&self) -> &Builder {
        self.b
    }

    fn region(
        &self,
        activation: &Activation,
        region: Region,
        args: &[Value],
    ) -> Result<Vec<Value>> {
        if self.depth.get() > MAX_NESTING {
            let message = format!("regions and calls nest deeper than the limit of {MAX_NESTING}");
            return Err(Error::unsupported(message));
        }
        let func = activation.func();
        activation.bind(func.args(region), args)?;

        self.depth.update(|depth| depth + 1);
        let outcome = self.mode.lower_ops(self, activation, region);
        self.depth.update(|depth| depth - 1);
        outcome?;
        Ok(activation.lookup(yielded_by(func, region)))
    }

    fn call(&self, callee: &str, args: &[Value]) -> Result<Vec<Value>> {
        let Some(func) = self.module.func(callee) else {
            return Err(Error::unsupported(format!("@{callee} is not defined")));
        };
        let expected = func.args(func.body()).len();
        ensure!(args.len() == expected, "@{callee} takes {expected} arguments, not {}", args.len());
        self.function(func, args)
    }

    fn declared_types_matter(&self, func: &Func, region: Region) {
        self.mode.declared_types_matter(func, region);
    }
}

/// The ops of a region that are lowered: all but a terminator that only hands values back.
pub(crate) fn ops_of(func: &Func, region: Region) -> impl Iterator<Item = OpId> {
    let hands_back = |op: &Op| op.is_terminator() && !matches!(op, Op::Fail { .. });
    func.ops(region).take_while(move |&id| !hands_back(func.op(id)))
}

/// What a region hands back. That is nothing if it ends in `core.fail`, or if it is a source op's
/// and has no terminator.
pub(crate) fn yielded_by(func: &Func, region: Region) -> &[Value] {
    let is_terminated = func.last_op(region).is_some_and(|id| func.op(id).is_terminator());
    func.yielded(region).filter(|_| is_terminated).unwrap_or(&[])
}

/// The functions that an op refers to.
pub(crate) fn callees_of(op: &Op) -> Vec<Arc<str>> {
    match op {
        Op::Call { callee } => vec![callee.clone()],
        Op::Source { attrs, .. } => {
            attrs.values().flat_map(|attr| attr.symbols()).cloned().collect()
        }
        _ => Vec::new(),
    }
}

/// The functions from which a walk of the whole module starts: those that are public, and those
/// that nothing calls.
pub(crate) fn roots(module: &Module) -> Vec<Arc<str>> {
    let called: FxHashSet<_> = module.funcs().flat_map(Func::callees).collect();
    let roots = module.funcs().filter(|func| func.is_public() || !called.contains(func.name()));
    roots.map(|func| func.name().clone()).collect()
}

/// Whether an op only stands for an operand that is left out.
pub(crate) fn is_absent(func: &Func, id: OpId) -> bool {
    func.operands(id).is_empty()
        && matches!(func.results(id), &[result] if *func.ty(result) == Type::None)
}

/// The complaint about a source op that no dialect has.
pub(crate) fn no_lowering(op: &str) -> String {
    format!("the operator {op} is not supported")
}

/// The `core` type of a source type: a variant is a list, and a variable is its contents.
pub(crate) fn core_type(source: &Type) -> Type {
    match source {
        Type::Variant(Some(item)) => match core_type(item) {
            Type::Tensor(item) => Type::List(ListType::Of(item)),
            Type::List(item) => Type::List(ListType::Nested(item.into())),
            _ => Type::Any,
        },
        Type::Resource(Some(contents)) => contents.without_symbols().into(),
        Type::Variant(None) | Type::Resource(None) => Type::Any,
        other => other.without_symbols(),
    }
}

/// The location of the `core` ops that an op becomes.
pub(crate) fn lowered_loc(func: &Func, id: OpId) -> Loc {
    match func.op(id) {
        Op::Source { name, .. } => func.loc(id).with_source_op(name.clone()),
        _ => func.loc(id).clone(),
    }
}

//! The builder of `core` ops. Each child module adds one of its jobs.

mod arena;
mod array_ops;
mod bounds;
mod branches;
mod checks;
mod complex;
mod components;
mod constants;
mod error;
mod extents;
mod folding;
mod loops;
mod precision;
#[cfg(test)]
mod properties;
mod regions;
mod scope;
mod simplify;
mod val;
mod volume;

use std::cell::{Ref, RefCell, RefMut};

use bumpalo::Bump;
use cranelift_entity::EntitySet;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub(crate) use arena::Vals;
pub use array_ops::{Operand, axis_in};
pub use complex::PartLayout;
pub use error::{Error, Result};
pub use folding::{Evaluator, FOR_ONE_SHAPE, is_widening};
pub use scope::{Hoisting, Mark};
pub use val::Val;

use crate::analysis::Range;
use crate::limits::MAX_OPS;
use crate::ops::{Draft, Effects, Outcome, Typing};
use crate::{ElementType, Func, Loc, NewOp, Op, OpId, Region, Type, Value};

/// Appends ops to a function, with their types, their guards and their extents.
///
/// Every op goes through the rule of its definition, which checks it, folds it if it is an
/// identity, and emits a `core.check` for each precondition that it cannot prove. So what a builder
/// makes is safe to compile unchecked.
///
/// Every extent of every ranked value is a scalar SSA value, and equal scalars are one value. Shape
/// arithmetic therefore becomes scalar code, and two extents are known to be equal exactly when
/// they are the same [`Val`].
///
/// Expressions do not return errors. The first one is kept, all that is built after it is a
/// placeholder, and it comes out of the next query, such as [`Val::dims`], or of
/// [`Builder::status`].
///
/// ```
/// use tenon_ir::build::Builder;
/// use tenon_ir::{Dim, ElementType, Func, TensorType};
///
/// let b = Builder::new(Func::new("main"), None);
/// let x = b.argument(TensorType::ranked(ElementType::F32, [Dim::Dynamic, Dim::Static(6)]).into());
/// let halves = (x * 0.5 + 1.0).reshape(&[x.dim(0), b.index(2), b.index(3)]);
/// assert_eq!(halves.dim(0), x.dim(0));
/// assert_eq!(halves.count(), x.dim(0) * 6);
/// # b.status().unwrap();
/// ```
pub struct Builder {
    func: RefCell<Func>,
    /// The regions that are open, from the outermost in.
    scopes: RefCell<Vec<scope::Scope>>,
    /// The values of which some scope has ever recorded a fact. Most have none, and need no search.
    with_facts: RefCell<EntitySet<Value>>,
    constants: RefCell<constants::Pool>,
    spent_on_folding: RefCell<folding::Spent>,
    extents: RefCell<extents::Table>,
    complex: RefCell<complex::Table>,
    /// The bounds that scalars have from the ops that made them.
    ranges: RefCell<FxHashMap<Value, Range>>,
    fixpoints: RefCell<loops::Fixpoints>,
    /// Regions that no op will hold, but in which an [`Error::Needs`] may name a value.
    abandoned: RefCell<Vec<Region>>,
    /// The results of the casts to a narrow float that later ops may skip.
    optional_roundings: RefCell<FxHashSet<Value>>,
    evaluator: Option<Evaluator>,
    folds_widenings: bool,
    arena: Bump,
    /// Given to each new op.
    loc: RefCell<Loc>,
    /// The first error of an expression, until a caller takes it.
    error: RefCell<Option<Error>>,
    /// What expressions give once there is an error.
    placeholder: Value,
    absent: Value,
}

impl Builder {
    /// Builds at the end of `func`. Without an evaluator, only integer and boolean scalars are
    /// folded.
    pub fn new(mut func: Func, evaluator: Option<Evaluator>) -> Self {
        let nowhere = func.new_region();
        Self {
            placeholder: func.add_arg(nowhere, Type::Any),
            absent: func.add_arg(nowhere, Type::None),
            scopes: RefCell::new(vec![scope::Scope::at_end_of(func.body())]),
            func: RefCell::new(func),
            with_facts: RefCell::default(),
            constants: RefCell::default(),
            spent_on_folding: RefCell::default(),
            extents: RefCell::default(),
            complex: RefCell::default(),
            ranges: RefCell::default(),
            fixpoints: RefCell::default(),
            abandoned: RefCell::default(),
            optional_roundings: RefCell::default(),
            evaluator,
            folds_widenings: false,
            arena: Bump::new(),
            loc: RefCell::default(),
            error: RefCell::default(),
        }
    }

    /// The function that was built.
    pub fn finish(self) -> Func {
        self.erase_abandoned(0);
        self.func.into_inner()
    }

    /// The function so far. Nothing can be built while this is held.
    #[inline]
    pub fn func(&self) -> Ref<'_, Func> {
        self.func.borrow()
    }

    /// For edits that bypass the rules. Nothing can be built while this is held.
    #[doc(hidden)]
    #[inline]
    pub fn func_mut(&self) -> RefMut<'_, Func> {
        self.func.borrow_mut()
    }

    /// A value of the function, to build with.
    #[inline]
    pub fn val(&self, value: Value) -> Val<'_> {
        Val::new(self, value)
    }

    /// Values of the function, to build with.
    pub fn vals(&self, values: &[Value]) -> Vec<Val<'_>> {
        values.iter().map(|&value| self.val(value)).collect()
    }

    /// Stands for an operand that a source op leaves out. No `core` op takes it.
    pub fn absent(&self) -> Val<'_> {
        self.val(self.absent)
    }

    /// Adds an argument to the function. Each of its dynamic extents gets a fresh symbol.
    pub fn argument(&self, ty: Type) -> Val<'_> {
        let body = self.func().body();
        let arg = self.func_mut().add_arg(body, ty.without_symbols());
        self.adopt(arg)
    }

    /// A value of which nothing is known but its type. Nothing defines it, so whatever reads it is
    /// only for looking at, and must not stay in a function that is to verify.
    #[doc(hidden)]
    pub fn stand_in(&self, ty: Type) -> Val<'_> {
        self.adopt(self.undefined(ty).value())
    }

    /// A new value that belongs to no region of the function.
    fn undefined(&self, ty: Type) -> Val<'_> {
        let nowhere = self.func().defining_region(self.placeholder);
        let value = self.func_mut().add_arg(nowhere, ty);
        self.val(value)
    }

    /// The location that new ops get.
    pub fn loc(&self) -> Loc {
        self.loc.borrow().clone()
    }

    /// Runs `build`, giving its ops and errors a location.
    pub fn at<T>(&self, loc: &Loc, build: impl FnOnce() -> Result<T>) -> Result<T> {
        let outer = self.loc.replace(loc.clone());
        let built = self.settle(build());
        self.loc.replace(outer);
        built.map_err(|error| error.at(loc))
    }

    /// The first error of the expressions built so far.
    #[inline]
    pub fn status(&self) -> Result<()> {
        if self.error.borrow().is_some() { Err(self.kept_error()) } else { Ok(()) }
    }

    #[cold]
    fn kept_error(&self) -> Error {
        self.error.borrow().clone().expect("the caller has seen an error")
    }

    /// Makes an expression of a computation that can fail.
    #[inline]
    pub fn expression<'b>(&'b self, build: impl FnOnce() -> Result<Val<'b>>) -> Val<'b> {
        if self.error.borrow().is_some() {
            return self.val(self.placeholder);
        }
        build().unwrap_or_else(|error| self.keep(error))
    }

    #[cold]
    fn keep(&self, error: Error) -> Val<'_> {
        self.error.borrow_mut().get_or_insert(error);
        self.val(self.placeholder)
    }

    /// Takes the kept error, which comes before any that `result` holds.
    fn settle<T>(&self, result: Result<T>) -> Result<T> {
        self.error.take().map_or(result, Err)
    }

    /// Builds a `core` op that has one result and no region, by its rule.
    pub fn op<'b>(&'b self, op: Op, operands: &[Val<'b>]) -> Val<'b> {
        self.expression(|| self.apply_rule(op, operands))
    }

    fn apply_rule<'b>(&'b self, op: Op, operands: &[Val<'b>]) -> Result<Val<'b>> {
        if self.func().ops_created() > MAX_OPS {
            let message = format!("the program grows past the limit of {MAX_OPS} ops");
            return Err(Error::unsupported(message));
        }
        let Typing::Rule(rule) = op.definition().typing else {
            return Err(Error::invalid(format!("{} is not built by a rule", op.name())));
        };
        if Self::is_complex_op(&op, operands) {
            return self.complex_op(&op, operands);
        }
        let operands = self.collect(operands.iter().map(|operand| operand.resolved()));
        let mut draft = Draft { builder: self, op: &op, operands };
        let outcome = rule(&mut draft)?;
        let operands = draft.operands;
        self.status()?;
        match outcome {
            Outcome::Folded(value) => Ok(value),
            Outcome::Tensor(element, extents) if extents.is_empty() && op.is_elementwise() => {
                Ok(self.scalar_op(op, &operands, element))
            }
            Outcome::Tensor(element, extents) => self.tensor_op(op, &operands, element, &extents),
            Outcome::Typed(ty) => Ok(self.adopt(self.emit_value(op, &operands, ty).value())),
        }
    }

    fn tensor_op<'b>(
        &'b self,
        op: Op,
        operands: &[Val<'b>],
        element: ElementType,
        extents: &[Val<'b>],
    ) -> Result<Val<'b>> {
        let ty = self.type_of_extents(element, extents)?;
        if let Some(folded) = self.fold_constants(&op, operands, &ty) {
            return Ok(folded);
        }
        if let Some(folded) = self.fold_components(&op, operands, &ty) {
            return Ok(folded);
        }
        // What could be a shape is numbered, as scalars are, so that equal shapes are one value.
        // So are views, which lowerings and patterns build afresh for each reader.
        let is_repeatable = matches!(op.definition().effects, Effects::Pure(_));
        let result = if is_repeatable && (op.is_view() || components::is_shape_like(&ty)) {
            self.intern(op, operands, ty.into())
        } else {
            self.emit_value(op, operands, ty.into())
        };
        self.set_extents(result, extents);
        Ok(result)
    }

    /// Appends an op as it is given, with no rule applied.
    #[doc(hidden)]
    pub fn emit(&self, op: Op, operands: &[Val], types: Vec<Type>, regions: &[Region]) -> OpId {
        let new = self.new_op(op, operands).results(types).regions(regions.iter().copied());
        let point = self.point();
        self.func_mut().insert(point, new)
    }

    /// Appends an op of one result as it is given, with no rule applied.
    #[doc(hidden)]
    pub fn emit_value(&self, op: Op, operands: &[Val], ty: Type) -> Val<'_> {
        let new = self.new_op(op, operands);
        let point = self.point();
        self.val(self.func_mut().insert_value(point, new, ty))
    }

    /// The results of an op of the function.
    pub fn results(&self, id: OpId) -> Vec<Val<'_>> {
        self.vals(self.func().results(id))
    }

    fn new_op(&self, op: Op, operands: &[Val]) -> NewOp {
        let operands: SmallVec<[Value; 8]> =
            operands.iter().map(|operand| operand.value()).collect();
        NewOp::new(op, &operands, &self.loc.borrow())
    }
}

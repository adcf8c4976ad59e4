//! Builds `core` ops, with their types, their guards and their extents.
//!
//! Every op goes through the rule of its definition, which checks it, folds it if it is an
//! identity, and emits a `core.check` for each precondition that it cannot prove. So what a builder
//! makes is safe to compile unchecked.
//!
//! Every extent of every ranked value is a scalar SSA value, and equal scalars are one value. Shape
//! arithmetic therefore becomes scalar code, and two extents are known to be equal exactly when
//! they are the same [`Val`].
//!
//! Expressions do not return errors. The first one is kept, all that is built after it is a
//! placeholder, and it comes out of the next query, such as [`Val::dims`], or of
//! [`Builder::status`].
//!
//! ```
//! use tenon_ir::build::Builder;
//! use tenon_ir::{Dim, ElementType, Func, TensorType};
//!
//! let b = Builder::new(Func::new("main"), None);
//! let x = b.argument(TensorType::ranked(ElementType::F32, [Dim::Dynamic, Dim::Static(6)]).into());
//! let halves = (x * 0.5 + 1.0).reshape(&[x.dim(0), b.index(2), b.index(3)]);
//! assert_eq!(halves.dim(0), x.dim(0));
//! assert_eq!(halves.count(), x.dim(0) * 6);
//! # b.status().unwrap();
//! ```

mod array_ops;
mod constants;
mod control;
mod error;
mod extents;
mod poly;
mod precision;
#[cfg(test)]
mod properties;
mod range;
mod scalars;
mod scope;
mod symbolic;
mod val;
mod volume;

use std::cell::{Ref, RefCell, RefMut};

pub use array_ops::{Operand, axis_in};
#[doc(hidden)]
pub use constants::{Evaluator, FOR_ONE_SHAPE};
pub use error::{Error, Result};
#[doc(hidden)]
pub use poly::Poly;
pub(crate) use range::Range;
#[doc(hidden)]
pub use scope::{Hoisting, Mark};
pub use val::Val;

use crate::limits::MAX_OPS;
use crate::ops::{Draft, Outcome, Typing};
use crate::{ElementType, Func, Loc, NewOp, Op, OpId, Region, Type, Value};

/// Appends ops to a function.
pub struct Builder {
    func: RefCell<Func>,
    scopes: RefCell<Vec<scope::Scope>>,
    constants: RefCell<constants::Pool>,
    extents: RefCell<extents::Table>,
    ranges: RefCell<range::Table>,
    loops: RefCell<control::Memory>,
    excess_precision: RefCell<precision::Table>,
    evaluator: Option<Evaluator>,
    loc: RefCell<Loc>,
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
            constants: RefCell::default(),
            extents: RefCell::default(),
            ranges: RefCell::default(),
            loops: RefCell::default(),
            excess_precision: RefCell::default(),
            evaluator,
            loc: RefCell::default(),
            error: RefCell::default(),
        }
    }

    pub fn finish(self) -> Func {
        self.func.into_inner()
    }

    /// The function so far. Nothing can be built while this is held.
    pub fn func(&self) -> Ref<'_, Func> {
        self.func.borrow()
    }

    /// For edits that bypass the rules. Nothing can be built while this is held.
    pub fn func_mut(&self) -> RefMut<'_, Func> {
        self.func.borrow_mut()
    }

    pub fn val(&self, value: Value) -> Val<'_> {
        Val::new(self, value)
    }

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
        self.error.borrow().as_ref().map_or(Ok(()), |error| Err(error.clone()))
    }

    /// Makes an expression of a computation that can fail.
    pub fn expression<'b>(&'b self, build: impl FnOnce() -> Result<Val<'b>>) -> Val<'b> {
        self.status().and_then(|()| build()).unwrap_or_else(|error| {
            self.error.borrow_mut().get_or_insert(error);
            self.val(self.placeholder)
        })
    }

    /// Takes the kept error, which comes before any that `result` holds.
    fn settle<T>(&self, result: Result<T>) -> Result<T> {
        self.error.take().map_or(result, Err)
    }

    /// Builds a `core` op that has one result and no region, by its rule.
    pub fn op<'b>(&'b self, op: Op, operands: &[Val<'b>]) -> Val<'b> {
        self.expression(|| {
            self.check_growth()?;
            let Typing::Rule(rule) = op.definition().typing else {
                return Err(Error::invalid(format!("{} is not built by a rule", op.name())));
            };
            let mut draft = Draft {
                builder: self,
                op: &op,
                operands: operands.iter().map(|operand| operand.resolved()).collect(),
            };
            let outcome = rule(&mut draft)?;
            let operands = draft.operands;
            self.status()?;
            match outcome {
                Outcome::Folded(value) => Ok(value),
                Outcome::Tensor(element, extents) => {
                    self.tensor_op(op, &operands, element, &extents)
                }
                Outcome::Typed(ty) => Ok(self.adopt(self.emit_value(op, &operands, ty).value())),
            }
        })
    }

    fn tensor_op<'b>(
        &'b self,
        op: Op,
        operands: &[Val<'b>],
        element: ElementType,
        extents: &[Val<'b>],
    ) -> Result<Val<'b>> {
        let ty = self.type_of_extents(element, extents)?;
        if extents.is_empty() && op.is_elementwise() {
            return Ok(self.scalar_op(op, operands, element));
        }
        if let Some(folded) = self
            .fold_constants(&op, operands, &ty)
            .or_else(|| self.fold_symbolic(&op, operands, &ty))
        {
            return Ok(folded);
        }
        let result = match symbolic::is_shape_like(&ty) && !matches!(op, Op::Random { .. }) {
            true => self.intern(op, operands, ty.into()),
            false => self.emit_value(op, operands, ty.into()),
        };
        self.set_extents(result, extents);
        Ok(result)
    }

    /// Appends an op as it is given, with no rule applied.
    pub fn emit(&self, op: Op, operands: &[Val], types: Vec<Type>, regions: &[Region]) -> OpId {
        let new = self.new_op(op, operands).results(types).regions(regions.iter().copied());
        let point = self.point();
        self.func_mut().insert(point, new)
    }

    /// Appends an op of one result as it is given, with no rule applied.
    pub fn emit_value(&self, op: Op, operands: &[Val], ty: Type) -> Val<'_> {
        let id = self.emit(op, operands, vec![ty], &[]);
        self.results(id)[0]
    }

    pub fn results(&self, id: OpId) -> Vec<Val<'_>> {
        self.vals(self.func().results(id))
    }

    fn new_op(&self, op: Op, operands: &[Val]) -> NewOp {
        NewOp::new(op, &Val::values(operands), &self.loc.borrow())
    }

    /// Refuses a function that has grown past [`MAX_OPS`].
    fn check_growth(&self) -> Result<()> {
        match self.func().ops_created() > MAX_OPS {
            true => Err(Error::unsupported(format!(
                "the program grows past the limit of {MAX_OPS} ops"
            ))),
            false => Ok(()),
        }
    }
}

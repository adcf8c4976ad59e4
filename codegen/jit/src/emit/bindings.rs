//! What each value of the IR is in native code.
//!
//! Most values are *bound* when their op is emitted. Constants and views of them are not: they are
//! rematerialised at each use, so they take no register in between, and a weight that is only
//! packed never appears in the code.

use cranelift_codegen::ir;
use smallvec::SmallVec;
use tenon_ir::{Dense, Diagnostic, ElementType, Elementwise, Op, OpId, TensorType, Type, Value};

use super::{Emitter, Result};
use crate::clif::{Numeric, Place, Scalar};

pub(super) type Scalars = SmallVec<[Scalar; 4]>;

#[derive(Clone)]
pub(super) enum Binding {
    Numeric(Numeric),
    /// The factors of a `core.mul_contract`, which its one user may fuse with an addition.
    PendingMultiply(Box<[Numeric; 2]>),
    Buffer(Buffer),
    /// The address of a counted block: a list, an optional, or a tensor of unknown rank.
    Object(ir::Value),
}

#[derive(Clone)]
pub(super) struct Buffer {
    pub element: ElementType,
    pub address: Scalar,
    pub owner: Owner,
    pub extents: Scalars,
}

/// Whose references keep a buffer's memory alive.
#[derive(Clone, Copy)]
pub(super) enum Owner {
    /// The memory is a frame's, or is lent to an outlined region.
    Nobody,
    /// The memory outlives the run.
    Static,
    /// A counted block, or null for nobody.
    Block(ir::Value),
}

impl From<Numeric> for Binding {
    fn from(numeric: Numeric) -> Self {
        Self::Numeric(numeric)
    }
}

impl From<Buffer> for Binding {
    fn from(buffer: Buffer) -> Self {
        Self::Buffer(buffer)
    }
}

impl Emitter<'_> {
    pub(super) fn bind(&mut self, value: Value, binding: impl Into<Binding>) {
        self.bindings.insert(value, binding.into());
    }

    /// Binds the one result of an op, which is then done.
    pub(super) fn define(&mut self, id: OpId, binding: impl Into<Binding>) -> Result<()> {
        self.bind(self.result(id), binding);
        Ok(())
    }

    /// What a value is here. It is never a pending multiplication.
    pub(super) fn binding(&mut self, value: Value) -> Result<Binding> {
        match self.bindings.get(&value) {
            Some(Binding::PendingMultiply(factors)) => {
                Ok(self.clif.map(Elementwise::Mul, &factors.each_ref()).into())
            }
            Some(binding) => Ok(binding.clone()),
            None => match self.load_spilled(value) {
                Some(binding) => Ok(binding),
                None => self.rematerialize(value),
            },
        }
    }

    pub(super) fn numeric(&mut self, value: Value) -> Result<Numeric> {
        match self.binding(value)? {
            Binding::Numeric(numeric) => Ok(numeric),
            _ => Err(self.misused(value)),
        }
    }

    pub(super) fn scalar(&mut self, value: Value) -> Result<Scalar> {
        self.numeric(value)?.as_uniform().ok_or_else(|| self.misused(value))
    }

    pub(super) fn scalars(&mut self, values: &[Value]) -> Result<Scalars> {
        values.iter().map(|&value| self.scalar(value)).collect()
    }

    /// An integer scalar of any type, extended to a word.
    pub(super) fn extended_integer(&mut self, value: Value) -> Result<Scalar> {
        let integer = self.numeric(value)?;
        self.clif.cast(integer, ElementType::I64).as_uniform().ok_or_else(|| self.misused(value))
    }

    /// A register that holds a boolean scalar.
    pub(super) fn condition(&mut self, value: Value) -> Result<ir::Value> {
        let flag = self.scalar(value)?;
        Ok(self.clif.materialize(flag, ElementType::Bool))
    }

    pub(super) fn buffer(&mut self, value: Value) -> Result<Buffer> {
        match self.binding(value)? {
            Binding::Buffer(buffer) => Ok(buffer),
            _ => Err(self.misused(value)),
        }
    }

    pub(super) fn object(&mut self, value: Value) -> Result<ir::Value> {
        match self.binding(value)? {
            Binding::Object(object) => Ok(object),
            _ => Err(self.misused(value)),
        }
    }

    /// The element type of a scalar, a vector or a buffer.
    pub(super) fn element_of(&self, value: Value) -> ElementType {
        self.func.ty(value).element().expect("the verifier has seen that it has elements")
    }

    /// Whether an op is a view that is rematerialised at each use.
    pub(super) fn is_view_of_constant(&self, id: OpId) -> bool {
        *self.func.op(id) == Op::View
            && self.operands::<2>(id).iter().all(|&operand| self.func.constant(operand).is_some())
    }

    /// What must be bound for these values to be used. In place of one that is made again where it
    /// is needed, that is what it is made from.
    pub(super) fn bound_sources(&self, values: &[Value]) -> Vec<Value> {
        let mut pending = values.to_vec();
        let mut sources = Vec::new();
        while let Some(value) = pending.pop() {
            let remade_by = self.func.def(value).filter(|&id| {
                self.func.constant(value).is_some()
                    || self.is_vector(value)
                    || self.is_view_of_constant(id)
            });
            match remade_by {
                Some(id) => pending.extend(self.func.operands(id)),
                None => sources.push(value),
            }
        }
        sources
    }

    /// The error for IR that verifies, but that no pass makes: a vector that is used outside a
    /// vector loop, say, or a list that an outlined region captures.
    pub(super) fn misused(&self, value: Value) -> Diagnostic {
        let loc = self.func.def(value).map_or(self.func.own_loc(), |id| self.func.loc(id));
        let ty = self.func.ty(value);
        Diagnostic::new(loc, format!("cannot compile this use of a value of type {ty}"))
    }

    fn rematerialize(&mut self, value: Value) -> Result<Binding> {
        if let Some(constant) = self.func.constant(value) {
            return self.constant(value, constant);
        }
        match self.func.def(value) {
            Some(id) if self.is_view_of_constant(id) => Ok(self.view(id)?.into()),
            _ => Err(self.misused(value)),
        }
    }

    fn constant(&mut self, value: Value, constant: &Dense) -> Result<Binding> {
        let element = constant.element();
        let ty = self.func.ty(value);
        if ty.is_scalar() && constant.string_pool().is_some() {
            // A handle holds in one process only, so it may not be part of an image.
            let id = self.program.add_constant(self.func, value, constant);
            let address = Scalar::InConstant { constant: id, offset: 0 };
            return Ok(self.clif.load(element, &Place::of_element(address, Scalar::ZERO)).into());
        }
        if ty.is_scalar() {
            let bits = Scalar::Immediate(constant.bits(0) as i64);
            return Ok(Numeric::uniform(element, bits).into());
        }
        // A splat stores only one of its elements, so it is no memory to read.
        if !matches!(ty, Type::Buffer(_)) || constant.is_splat() {
            return Err(self.misused(value));
        }
        let id = self.program.add_constant(self.func, value, constant);
        Ok(Binding::Buffer(Buffer {
            element,
            address: Scalar::InConstant { constant: id, offset: 0 },
            owner: Owner::Static,
            extents: constant.shape().iter().copied().map(Scalar::Immediate).collect(),
        }))
    }
}

/// Each extent of a type, if it is static.
pub(super) fn static_extents(shaped: &TensorType) -> impl Iterator<Item = Option<Scalar>> {
    shaped.dims().into_iter().flatten().map(|dim| dim.as_static().map(Scalar::Immediate))
}

//! The pool of constants, at the top of the function, where each distinct one stands once.
//!
//! A broadcast of a constant, or a strided view of a large one, stays an op, so that weights are
//! not copied. Such a *view of constants* is pooled too. So are the steps that widen narrow
//! weights, for as long as a product may yet read those as they are.

use rustc_hash::FxHashMap;

use super::{Builder, Error, Val};
use crate::{
    Computation, Dense, ElementType, Loc, NewOp, Number, Op, OpId, Point, TensorType, Value,
};

#[derive(Default)]
pub(super) struct Pool {
    /// The op after which the next one goes.
    last: Option<OpId>,
    /// By their bits.
    scalars: FxHashMap<(ElementType, u64), Value>,
    /// The other pooled values, and what each op on them that was folded has given.
    pub computed: FxHashMap<Computation, Value>,
    origins: FxHashMap<Value, Origin>,
}

/// What lies behind a pooled value.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    /// How many elements the constants behind it store.
    pub stored_elements: i64,
    /// How many views lie between it and those.
    pub view_depth: usize,
    /// Whether one of those widens narrow weights.
    pub is_widened: bool,
}

impl Builder {
    /// A constant `tensor<i64>`.
    pub fn index(&self, value: i64) -> Val<'_> {
        self.pooled_scalar(ElementType::I64, value.cast_unsigned(), || {
            Dense::scalar(ElementType::I64, value)
        })
    }

    /// A constant `tensor<i64>` for each value.
    pub fn indices(&self, values: &[i64]) -> Vec<Val<'_>> {
        values.iter().map(|&value| self.index(value)).collect()
    }

    /// A constant `tensor<i1>`.
    pub fn boolean(&self, value: bool) -> Val<'_> {
        self.pooled_scalar(ElementType::Bool, value.into(), || {
            Dense::scalar(ElementType::Bool, value)
        })
    }

    /// A constant scalar: `value` cast to `element`.
    pub fn scalar(&self, element: ElementType, value: impl Into<Number>) -> Val<'_> {
        let value = value.into();
        if element == ElementType::Str && value != Number::Int(0) {
            return self.keep(Error::invalid("expected numbers, found strings"));
        }
        if element.is_complex() {
            let part = element.part_type();
            return self.of_parts([self.scalar(part, value), self.scalar(part, 0)]);
        }
        self.pooled_scalar(element, element.encode(value), || Dense::scalar(element, value))
    }

    /// A constant scalar string.
    pub fn string(&self, value: impl AsRef<[u8]>) -> Val<'_> {
        self.constant(Dense::scalar_string(value))
    }

    /// A constant tensor. One that stores a single value for all elements becomes a broadcast.
    pub fn constant(&self, value: Dense) -> Val<'_> {
        if value.element().is_complex() {
            let stored = self.constant(value.stored_pairs()).pairs_to_complex();
            return stored.broadcast(&self.indices(value.shape()));
        }
        if value.shape().is_empty() && value.string_pool().is_none() {
            return self.pooled_scalar(value.element(), value.bits(0), || value);
        }
        if value.is_splat() {
            let scalar = match value.element() {
                ElementType::Str => self.string(value.string(0)),
                element => self.scalar(element, value.get(0)),
            };
            return scalar.broadcast(&self.indices(value.shape()));
        }
        let ty = value.ty();
        let origin =
            Origin { stored_elements: value.len() as i64, view_depth: 0, is_widened: false };
        self.pooled(Op::Constant { value }, &[], ty, origin)
    }

    /// Whether a value is a constant, or a view of constants.
    pub fn is_constant(&self, value: Value) -> bool {
        self.origin(value).is_some()
    }

    pub(super) fn origin(&self, value: Value) -> Option<Origin> {
        self.constants.borrow().origins.get(&value).copied()
    }

    pub(super) fn is_pooled(&self, id: OpId) -> bool {
        self.func().results(id).first().is_some_and(|&result| self.is_constant(result))
    }

    fn pooled_scalar(
        &self,
        element: ElementType,
        bits: u64,
        make: impl FnOnce() -> Dense,
    ) -> Val<'_> {
        if let Some(&known) = self.constants.borrow().scalars.get(&(element, bits)) {
            return self.val(known);
        }
        let origin = Origin { stored_elements: 1, view_depth: 0, is_widened: false };
        let ty = TensorType::fixed(element, &[]);
        let scalar = self.append_to_pool(Op::Constant { value: make() }, &[], ty, origin);
        self.constants.borrow_mut().scalars.insert((element, bits), scalar);
        self.val(scalar)
    }

    /// The result of an op on pooled values, which is added unless the pool has it.
    pub(super) fn pooled(
        &self,
        op: Op,
        operands: &[Value],
        ty: TensorType,
        origin: Origin,
    ) -> Val<'_> {
        let key = Computation::new(op.clone(), operands.iter().copied(), Some(ty.element()));
        if let Some(&known) = self.constants.borrow().computed.get(&key) {
            return self.val(known);
        }
        let value = self.append_to_pool(op, operands, ty, origin);
        self.constants.borrow_mut().computed.insert(key, value);
        self.val(value)
    }

    fn append_to_pool(&self, op: Op, operands: &[Value], ty: TensorType, origin: Origin) -> Value {
        let mut pool = self.constants.borrow_mut();
        let mut func = self.func_mut();
        let point = pool.last.map_or(Point::Start(func.body()), Point::After);
        // Many nodes may share it, so it has the location of none.
        let value = func.insert_value(point, NewOp::new(op, operands, &Loc::default()), ty.into());
        pool.last = func.def(value);
        pool.origins.insert(value, origin);
        value
    }
}

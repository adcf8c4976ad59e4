//! A value together with its builder, and what can be asked of it.

use std::fmt;
use std::hash::{Hash, Hasher};

use super::{Builder, Error, Result, Vals};
use crate::{
    Dense, DispatchKey, ElementType, Elementwise, ListType, Number, Op, Type, Value, ensure,
};

/// A value under construction. Its methods and operators build further ops.
///
/// `==` compares identity; the elementwise comparison is [`Val::equal`].
#[derive(Clone, Copy)]
pub struct Val<'b> {
    builder: &'b Builder,
    value: Value,
}

impl<'b> Val<'b> {
    pub(super) fn new(builder: &'b Builder, value: Value) -> Self {
        Self { builder, value }
    }

    /// The builder that made it.
    #[inline]
    pub fn builder(self) -> &'b Builder {
        self.builder
    }

    /// Its handle in the function.
    #[inline]
    pub fn value(self) -> Value {
        self.value
    }

    /// Their handles in the function.
    pub fn values(vals: &[Self]) -> Vec<Value> {
        vals.iter().map(|val| val.value).collect()
    }

    /// The type, with all that checks have shown of its extents by now.
    pub fn ty(self) -> Type {
        self.builder.refined_type(self)
    }

    /// Whether this is a `tensor<i64>`.
    pub fn is_index(self) -> bool {
        self.builder.func().ty(self.value).is_index()
    }

    /// Whether this stands for an operand that a source op leaves out.
    pub fn is_absent(self) -> bool {
        self == self.builder.absent()
    }

    /// The op that made this value, and its operands.
    pub fn producer(self) -> Option<(Op, Vec<Self>)> {
        self.builder
            .func()
            .producer(self.value)
            .map(|(op, operands)| (op.clone(), self.builder.vals(operands)))
    }

    /// The operands of the op that made this value, if that op is `op`.
    pub fn made_by(self, op: &Op) -> Option<Vec<Self>> {
        let func = self.builder.func();
        func.producer(self.value)
            .filter(|(found, _)| *found == op)
            .map(|(_, operands)| self.builder.vals(operands))
    }

    /// The first operand of the op that made this value, if that op is `op`.
    pub(crate) fn source_of(self, op: &Op) -> Option<Self> {
        match self.builder.func().producer(self.value)? {
            (found, &[source, ..]) if found == op => Some(self.builder.val(source)),
            _ => None,
        }
    }

    /// The function of two operands that made this value, and those operands.
    pub(super) fn as_binary(self) -> Option<(Elementwise, [Self; 2])> {
        match self.builder.func().producer(self.value)? {
            (&Op::Map(function), &[a, b]) => {
                Some((function, [a, b].map(|value| self.builder.val(value))))
            }
            _ => None,
        }
    }

    /// The element type of a tensor.
    pub fn element(self) -> Result<ElementType> {
        self.inspect("a tensor", |ty| ty.as_shaped().map(|tensor| tensor.element()))
    }

    /// The rank of a tensor.
    pub fn rank(self) -> Result<usize> {
        let rank = self.inspect("a tensor", |ty| ty.as_shaped().map(|tensor| tensor.rank()))?;
        rank.ok_or_else(|| self.needed(DispatchKey::Rank))
    }

    /// What a list holds.
    pub fn list_type(self) -> Result<ListType> {
        self.inspect(
            "a list",
            |ty| {
                if let Type::List(list) = ty { Some(list.clone()) } else { None }
            },
        )
    }

    /// What an optional holds.
    pub fn optional_type(self) -> Result<Type> {
        self.inspect("an optional", |ty| {
            if let Type::Optional(held) = ty { Some(Type::clone(held)) } else { None }
        })
    }

    /// The extents of a tensor, as indices.
    pub fn dims(self) -> Result<Vec<Self>> {
        Ok(self.extents()?.to_vec())
    }

    /// The list behind [`Self::dims`], which stays in the builder's arena.
    pub(crate) fn extents(self) -> Result<Vals<'b>> {
        self.rank()?;
        let mut extents = self.builder.recorded_extents(self);
        for extent in &mut extents {
            *extent = extent.resolved();
        }
        Ok(extents)
    }

    /// The extents of a tensor as numbers. Where one is dynamic, the op is compiled for each shape
    /// that it meets.
    pub fn static_shape(self) -> Result<Vec<i64>> {
        self.extents()?
            .into_iter()
            .map(Self::as_int)
            .collect::<Option<_>>()
            .ok_or(self.needed(DispatchKey::Shape))
    }

    /// The value of an integer or boolean scalar, if it is known.
    #[inline]
    pub fn as_int(self) -> Option<i64> {
        let value = self.resolved().value;
        self.builder.func().constant_int(value)
    }

    /// The value of every element, if it is known to be one value.
    pub fn as_uniform(self) -> Option<Number> {
        let value = self.resolved().value;
        self.builder.func().uniform_constant(value)
    }

    /// The value of a tensor, if it is known.
    pub fn as_constant(self) -> Option<Dense> {
        self.builder.evaluate(self.resolved())
    }

    /// The value of a tensor. Where it is unknown, the op is compiled for each value that it meets.
    pub fn constant(self) -> Result<Dense> {
        self.element()?;
        self.as_constant().ok_or(self.needed(DispatchKey::Value))
    }

    /// The elements of an integer or boolean tensor, as by [`Self::constant`].
    pub fn ints(self) -> Result<Vec<i64>> {
        let constant = self.constant()?;
        let ints = constant.numbers().map(Number::to_i64).collect::<Option<_>>();
        ints.filter(|_| constant.element() != ElementType::Str).ok_or_else(|| {
            Error::invalid(format!("expected integers, found {}", Type::from(constant.ty())))
        })
    }

    /// The one element of an integer or boolean tensor, as by [`Self::constant`].
    pub fn int(self) -> Result<i64> {
        let ints = self.ints()?;
        ensure!(ints.len() == 1, "expected one integer, found {}", ints.len());
        Ok(ints[0])
    }

    /// The error that asks for more knowledge of this value.
    pub fn needed(self, key: DispatchKey) -> Error {
        Error::Needs(self.value, key)
    }

    /// Reads something from the type, or tells why the type does not have it.
    #[inline]
    fn inspect<T>(self, expected: &str, read: impl FnOnce(&Type) -> Option<T>) -> Result<T> {
        self.builder.status()?;
        let found = read(self.builder.func().ty(self.value));
        found.ok_or_else(|| self.mismatch(expected))
    }

    #[cold]
    fn mismatch(self, expected: &str) -> Error {
        match self.builder.func().ty(self.value) {
            Type::Any => self.needed(DispatchKey::Rank),
            Type::None => Error::invalid("a required operand is missing"),
            ty @ Type::Opaque(_) => {
                Error::unsupported(format!("values of type {ty} are not supported"))
            }
            ty => Error::invalid(format!("expected {expected}, found {ty}")),
        }
    }
}

impl PartialEq for Val<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl Eq for Val<'_> {}

impl Hash for Val<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.value.hash(state);
    }
}

impl fmt::Debug for Val<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.value, self.ty())
    }
}

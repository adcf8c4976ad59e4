//! The function that is being read, and the values that are visible at this point of it.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::{Dense, ElementType, Func, Loc, NewOp, Op, Point, Type, Value};

pub(super) struct Scope<'a> {
    pub(super) func: Func,
    /// In order of definition, so that closing a region drops the last ones.
    names: IndexMap<&'a str, SmallVec<[Value; 2]>, FxBuildHasher>,
    /// The constants that operands spell as numbers.
    literals: FxHashMap<i64, Value>,
}

impl<'a> Scope<'a> {
    pub(super) fn new(func: Func) -> Self {
        Self { func, names: IndexMap::default(), literals: FxHashMap::default() }
    }

    pub(super) fn define(&mut self, name: &'a str, values: &[Value]) -> Result<(), String> {
        self.names
            .insert(name, values.into())
            .map_or(Ok(()), |_| Err(format!("redefinition of value {name}")))
    }

    /// The value `name#position`.
    pub(super) fn get(&self, name: &str, position: usize) -> Result<Value, String> {
        let values =
            self.names.get(name).ok_or_else(|| format!("use of undefined value {name}"))?;
        values.get(position).copied().ok_or_else(|| format!("{name} has no result #{position}"))
    }

    /// An index constant, at the start of the function so that every op sees it.
    pub(super) fn literal(&mut self, number: i64) -> Value {
        *self.literals.entry(number).or_insert_with(|| {
            let value = Dense::scalar(ElementType::I64, number);
            let constant = NewOp::new(Op::Constant { value }, &[], &Loc::default());
            self.func.insert_value(Point::Start(self.func.body()), constant, Type::index())
        })
    }

    /// Forgets the names that `parse` defines once it is done.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> T {
        let visible = self.names.len();
        let parsed = parse(self);
        self.names.truncate(visible);
        parsed
    }
}

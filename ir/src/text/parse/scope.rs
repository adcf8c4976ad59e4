//! The function that is being read, and the values that are visible at this point of it.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use crate::{Func, Value};

pub(super) struct Scope<'a> {
    pub(super) func: Func,
    /// In order of definition, so that closing a region drops the last ones.
    names: IndexMap<&'a str, SmallVec<[Value; 2]>, FxBuildHasher>,
}

impl<'a> Scope<'a> {
    pub(super) fn new(func: Func) -> Self {
        Self {
            func,
            names: IndexMap::default(),
        }
    }

    pub(super) fn define(&mut self, name: &'a str, values: &[Value]) -> Result<(), String> {
        self.names
            .insert(name, values.into())
            .map_or(Ok(()), |_| Err(format!("redefinition of value {name}")))
    }

    /// The value `name#position`.
    pub(super) fn get(&self, name: &str, position: usize) -> Result<Value, String> {
        let values = self
            .names
            .get(name)
            .ok_or_else(|| format!("use of undefined value {name}"))?;
        values
            .get(position)
            .copied()
            .ok_or_else(|| format!("{name} has no result #{position}"))
    }

    /// Forgets the names that `parse` defines once it is done.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> T {
        let visible = self.names.len();
        let parsed = parse(self);
        self.names.truncate(visible);
        parsed
    }
}

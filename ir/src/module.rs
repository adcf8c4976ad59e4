//! A whole program: functions by name, and the attributes that hold for all of them.

mod constants;

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use crate::{Attr, Attrs, Func, Numerics};

/// Functions, in order, and attributes such as `onnx.opset`.
///
/// A model's entry is the function [`Module::ENTRY`]. That function's attributes `inputs` and
/// `outputs` are arrays of names, and `defaults`, if present, maps the names of inputs that may be
/// left out to dense values.
#[derive(Clone, Debug, Default)]
pub struct Module {
    attrs: Attrs,
    funcs: IndexMap<Arc<str>, Func>,
}

impl Module {
    /// The name of a model's entry function.
    pub const ENTRY: &str = "main";

    /// The entry's attribute that says how many of its last inputs and outputs are variables, which
    /// keep their values from run to run. Also the function that gives their first values.
    pub const VARIABLES: &str = "variables";

    /// The attribute that names the module's [`Numerics`], unless they are the default.
    pub const NUMERICS: &str = "tenon.numerics";

    /// The attributes that hold for every function.
    pub fn attrs(&self) -> &Attrs {
        &self.attrs
    }

    /// Those attributes, to edit.
    pub fn attrs_mut(&mut self) -> &mut Attrs {
        &mut self.attrs
    }

    /// What the passes and the code generator may do to this module's arithmetic.
    pub fn numerics(&self) -> Numerics {
        // The verifier refuses any other spelling.
        self.attrs
            .get(Self::NUMERICS)
            .and_then(Attr::as_str)
            .and_then(|name| name.parse().ok())
            .unwrap_or_default()
    }

    /// Sets what [`Self::numerics`] gives.
    pub fn set_numerics(&mut self, numerics: Numerics) {
        if numerics == Numerics::Default {
            self.attrs.remove(Self::NUMERICS);
        } else {
            self.attrs.insert(Self::NUMERICS.into(), Attr::String(numerics.name().into()));
        }
    }

    /// Adds a function, or replaces and returns the one of its name.
    pub fn insert(&mut self, func: Func) -> Option<Func> {
        self.funcs.insert(func.name().clone(), func)
    }

    /// The function of a name.
    pub fn func(&self, name: &str) -> Option<&Func> {
        self.funcs.get(name)
    }

    /// The function of a name, to edit.
    pub fn func_mut(&mut self, name: &str) -> Option<&mut Func> {
        self.funcs.get_mut(name)
    }

    /// The functions in order.
    pub fn funcs(&self) -> impl ExactSizeIterator<Item = &Func> {
        self.funcs.values()
    }

    /// The functions in order, to edit.
    pub fn funcs_mut(&mut self) -> impl ExactSizeIterator<Item = &mut Func> {
        self.funcs.values_mut()
    }

    /// Drops the private functions that no public one can reach.
    pub fn drop_unreachable(&mut self) {
        let mut pending: Vec<_> =
            self.funcs().filter(|func| func.is_public()).map(|func| func.name().clone()).collect();
        let mut reached = FxHashSet::default();
        while let Some(name) = pending.pop() {
            if let Some(func) = self.func(&name).filter(|_| reached.insert(name.clone())) {
                pending.extend(func.callees());
            }
        }
        self.funcs.retain(|name, _| reached.contains(name));
    }
}

//! Visits every constant tensor of a module: those of ops, of attributes at any depth, and of the
//! bodies of dispatches.

use std::sync::Arc;

use crate::{Attr, Attrs, Dense, Func, Module, Op};

/// What to put in the place of a constant, if anything.
type Replace<'a> = dyn FnMut(&Dense) -> Option<Dense> + 'a;

impl Module {
    /// Offers each constant to `replace`, in an order that printing and parsing keep.
    #[doc(hidden)]
    pub fn replace_constants(&mut self, replace: &mut Replace) {
        in_attrs(self.attrs_mut(), replace);
        for func in self.funcs_mut() {
            in_func(func, replace);
        }
    }
}

fn in_func(func: &mut Func, replace: &mut Replace) {
    in_attrs(func.attrs_mut(), replace);
    for id in func.walk(func.body()) {
        let mut op = func.op(id).clone();
        match &mut op {
            Op::Constant { value } => in_place(value, replace),
            Op::Source { attrs, .. } => in_attrs(Arc::make_mut(attrs), replace),
            Op::Dispatch { body, .. } => {
                let mut copy = Func::clone(body);
                in_func(&mut copy, replace);
                *body = copy.into();
            }
            _ => continue,
        }
        func.set_op(id, op);
    }
}

fn in_attrs(attrs: &mut Attrs, replace: &mut Replace) {
    for attr in attrs.values_mut() {
        in_attr(attr, replace);
    }
}

fn in_attr(attr: &mut Attr, replace: &mut Replace) {
    match attr {
        Attr::Dense(constant) => in_place(constant, replace),
        Attr::Dict(entries) => in_attrs(Arc::make_mut(entries), replace),
        Attr::Array(items) => {
            for item in Arc::make_mut(items) {
                in_attr(item, replace);
            }
        }
        _ => {}
    }
}

fn in_place(constant: &mut Dense, replace: &mut Replace) {
    if let Some(replacement) = replace(constant) {
        *constant = replacement;
    }
}

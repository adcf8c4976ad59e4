//! Gives a function what is known of one call's arguments.

use tenon_ir::{Attr, Dense, Func, Loc, NewOp, Op, Point, Type};

/// Marks a function whose arguments' types say all that can be known of their kinds and ranks.
pub(crate) const SPECIALIZED: &str = "specialized";

/// What is known of one argument.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Known {
    /// It has this type, which takes the place of the declared one.
    Type(Type),
    /// It has this value. The argument stays in the signature, unused.
    Value(Dense),
}

/// A copy of `func` for arguments of which this much is known, one entry each. It is to be
/// legalised next.
pub fn specialize(func: &Func, known: &[Known]) -> Func {
    let mut copy = func.clone();
    copy.set_public(true);
    copy.attrs_mut().insert(SPECIALIZED.into(), Attr::Unit);
    for (&arg, known) in func.args(func.body()).iter().zip(known) {
        match known {
            Known::Type(ty) => copy.set_type(arg, ty.clone()),
            Known::Value(value) => {
                let ty = Type::from(value.ty());
                copy.set_type(arg, ty.clone());
                let new = NewOp::new(Op::Constant { value: value.clone() }, &[], &Loc::default());
                let constant = copy.insert_value(Point::Start(func.body()), new, ty);
                copy.replace_all_uses(arg, constant);
            }
        }
    }
    copy
}

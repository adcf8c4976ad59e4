//! What has no translation. A function that passes here has only ranked tensors and lists of them.

use tenon_ir::{Diagnostic, Dim, ElementType, Func, LibraryOp, Loc, Op, TensorType, Type};

/// Below this count, no size in bytes overflows.
pub const MAX_ELEMENTS: i64 = 1 << 59;

/// Names the first op that cannot be translated.
pub fn check(func: &Func) -> Result<(), Diagnostic> {
    for id in func.walk(func.body()) {
        let op = func.op(id);
        let loc = func.loc(id);
        match op {
            Op::Dispatch { .. } => {
                return refuse(loc, "core.dispatch, on a rank or axes known only at run time,");
            }
            Op::Library(LibraryOp::Argsort { .. }) => {}
            Op::Random { .. }
            | Op::Reserve { .. }
            | Op::ListGetList
            | Op::Call { .. }
            | Op::Strings(_)
            | Op::Library(_) => return refuse(loc, op.name()),
            _ => {}
        }
        let args = func.regions(id).iter().flat_map(|&region| func.args(region));
        let values = func.operands(id).iter().chain(func.results(id)).chain(args);
        if let Some(ty) = values.map(|&value| func.ty(value)).find(|ty| !is_supported(ty)) {
            return refuse(loc, &format!("{} on {}", op.name(), ty.without_symbols()));
        }
    }
    let ports = func.args(func.body()).iter().map(|&arg| func.ty(arg)).chain(func.result_types());
    match ports.into_iter().find(|ty| !ty.as_tensor().is_some_and(is_supported_tensor)) {
        Some(ty) => {
            refuse(func.own_loc(), &format!("an input or output of type {}", ty.without_symbols()))
        }
        None => Ok(()),
    }
}

pub fn refuse<T>(loc: &Loc, what: &str) -> Result<T, Diagnostic> {
    Err(Diagnostic::new(loc, format!("{what} cannot be expressed in MLIR")))
}

fn is_supported(ty: &Type) -> bool {
    match ty {
        Type::Tensor(tensor) => is_supported_tensor(tensor),
        Type::List(list) => list.depth() == 1 && list.item().is_none_or(is_supported_tensor),
        _ => false,
    }
}

fn is_supported_tensor(ty: &TensorType) -> bool {
    let count = |dims: &[Dim]| {
        dims.iter()
            .filter_map(|dim| dim.as_static())
            .fold(1i64, |count, extent| count.saturating_mul(extent.max(1)))
    };
    ty.element() != ElementType::Str && ty.dims().is_some_and(|dims| count(dims) < MAX_ELEMENTS)
}

//! The types of the IR as the runtime knows them, which checks values against them.

use tenon_ir::{Diagnostic, Func, Loc, TensorType, Type, Value};
use tenon_runtime::exec::RuntimeType;

/// What a run-time type has for an extent that may be any.
const ANY_EXTENT: i64 = -1;

pub(super) fn of_values(
    func: &Func,
    values: &[Value],
    loc: &Loc,
) -> Result<Vec<RuntimeType>, Diagnostic> {
    let mut types = Vec::with_capacity(values.len());
    for &value in values {
        let ty = func.ty(value);
        let refused = || Diagnostic::new(loc, format!("cannot compile a value of type {ty}"));
        types.push(runtime_type(ty).ok_or_else(refused)?);
    }
    Ok(types)
}

fn runtime_type(ty: &Type) -> Option<RuntimeType> {
    Some(match ty {
        Type::Any => RuntimeType::Any,
        Type::Tensor(shaped) | Type::Buffer(shaped) => {
            RuntimeType::Tensor(shaped.element(), partial_shape(shaped))
        }
        Type::List(list) => RuntimeType::List(list.element(), list.item().and_then(partial_shape)),
        Type::Optional(inner) => RuntimeType::Optional(runtime_type(inner)?.into()),
        // No other exists outside registers.
        _ => return None,
    })
}

fn partial_shape(shaped: &TensorType) -> Option<Box<[i64]>> {
    let dims = shaped.dims()?;
    Some(dims.iter().map(|dim| dim.as_static().unwrap_or(ANY_EXTENT)).collect())
}

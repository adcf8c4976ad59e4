//! What Tenon refuses in a TensorFlow model, and why.

use tenon_ir::{Diagnostic, Func, Module, Op, OpId, Type};

/// Every node that cannot run: unknown ops, unknown writes to variables, variables with no value, and
/// tensors of a type that Tenon lacks.
pub fn unsupported(module: &Module) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for func in module.funcs() {
        for id in func.walk(func.body()) {
            let loc = || func.loc(id).with_source_op(func.op(id).name());
            found.extend(objection(func, id).map(|cause| Diagnostic::new(&loc(), cause)));
        }
    }
    found
}

fn objection(func: &Func, id: OpId) -> Option<String> {
    let Op::Source { name, attrs } = func.op(id) else {
        return None;
    };
    let op = name.strip_prefix("tf.")?;
    let foreign_type =
        func.operands(id).iter().chain(func.results(id)).find_map(|&value| match func.ty(value) {
            Type::Opaque(ty) => Some(ty.trim_start_matches("tensor<!tf.").trim_end_matches('>')),
            _ => None,
        });
    Some(match foreign_type {
        _ if writes_variable(op) => "this way to write a variable is not supported".into(),
        Some(ty) => format!("{ty} tensors are not supported"),
        _ if crate::ops::results(op).is_none() => "this op is not supported".into(),
        _ if is_variable(op) && !attrs.contains_key("value") => NO_VALUE.into(),
        _ => return None,
    })
}

pub(crate) const NO_VALUE: &str =
    "the variable has no saved value: freeze the graph, or export it as a SavedModel";

pub(crate) fn is_variable(op: &str) -> bool {
    matches!(op, "VarHandleOp" | "VariableV2" | "Variable")
}

/// Whether an op matters even if nothing reads its results.
pub(crate) fn has_effect(op: &str) -> bool {
    matches!(op, "Assert" | "CheckNumerics" | "CheckNumericsV2")
}

/// Whether an op changes a resource, so that it must run exactly once.
pub(crate) fn changes_resource(op: &str) -> bool {
    writes_variable(op) || matches!(op, "StackPushV2" | "StackPopV2")
}

pub(crate) fn writes_variable(op: &str) -> bool {
    let update = op.strip_prefix("Resource").unwrap_or(op);
    let is_update = ["Assign", "Apply", "SparseApply", "Scatter"]
        .iter()
        .any(|prefix| update.starts_with(prefix));
    is_update && !matches!(op, "ScatterNd" | "ScatterNdNonAliasingAdd")
        || matches!(update, "CountUpTo" | "StridedSliceAssign" | "RngSkip" | "RngReadAndSkip")
}

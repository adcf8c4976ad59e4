//! Makes the variables that a run writes the model's state: its last inputs and outputs.
//!
//! ```text
//! func @main(%x) {                        func @main(%x, %v) attributes {variables = 1} {
//!   %v = tf.VarHandleOp                     %1 = tf.AddV2(%v, %x)
//!   tf.AssignAddVariableOp(%v, %x)          return %1, %1
//!   %y = tf.ReadVariableOp(%v)            }
//!   return %y                             func @variables() {
//! }                                         %v = tf.VarHandleOp
//!                                           return %v
//!                                         }
//! ```
//!
//! Pruning keeps such an output only along with its input. So a variable whose earlier contents no
//! output can see is no state, and what only its writes need is dropped.

use rustc_hash::FxHashSet;
use tenon_ir::{Attr, Dim, Func, Loc, Module, NewOp, Op, Point, TensorType, Type};

use super::assignments;
use super::calls::append_results;
use super::variables::VariableName;
use crate::Result;
use crate::ops::declared_shape;
use crate::support::writes_variable;

/// A variable that a run may write.
pub(super) struct Written {
    pub name: VariableName,
    /// The op that opens it.
    op: Op,
    loc: Loc,
    handle_type: Type,
}

/// Appends an argument and a result to the entry for each variable that is written.
pub(super) fn thread(module: &mut Module) -> Result<Vec<Written>> {
    let is_write = |op: &Op| op.name().strip_prefix("tf.").is_some_and(writes_variable);
    if !module.funcs().any(|func| func.ops(func.body()).any(|id| is_write(func.op(id)))) {
        return Ok(Vec::new());
    }
    let variables = assignments::thread(module)?;
    let entry = module.func_mut(Module::ENTRY).expect("the entry has been imported");
    let mut written = Vec::new();
    let mut handles = Vec::new();
    for (name, variable) in variables.into_iter().filter(|(_, variable)| variable.is_written) {
        append_results(entry, &[variable.last]);
        let id = entry.def(variable.handle).expect("an op opens each variable");
        let handle_type = entry.ty(variable.handle).clone();
        written.push(Written {
            name,
            op: entry.op(id).clone(),
            loc: entry.loc(id).clone(),
            handle_type,
        });
        handles.push(variable.handle);
    }
    for (variable, handle) in written.iter().zip(handles) {
        let argument = entry.add_arg(entry.body(), contents_type(&variable.op));
        entry.replace_all_uses(handle, argument);
    }
    entry.attrs_mut().insert(Module::VARIABLES.into(), (written.len() as i64).into());
    Ok(written)
}

/// Names the variables that are marked in `kept`, after the entry's other inputs and outputs, and
/// adds the function that gives their first values.
pub(super) fn describe(module: &mut Module, mut written: Vec<Written>, kept: &[bool]) {
    let mut kept = kept.iter();
    written.retain(|_| kept.next() == Some(&true));
    let attrs = module.func_mut(Module::ENTRY).expect("the entry has been imported").attrs_mut();
    attrs.remove(Module::VARIABLES);
    if written.is_empty() {
        return;
    }

    let listed = ["inputs", "pruned_inputs"].map(|key| attrs.get(key)?.as_array());
    let listed = listed.into_iter().flatten().flatten().filter_map(Attr::as_str);
    let mut taken: FxHashSet<_> = listed.map(str::to_owned).collect();
    let mut names = Vec::new();
    for variable in &written {
        let mut name = variable.name.as_str().to_owned();
        while !taken.insert(name.clone()) {
            name.push('_');
        }
        names.push(Attr::from(name.as_str()));
    }
    for key in ["inputs", "outputs"] {
        let others = attrs.get(key).and_then(Attr::as_array).into_iter().flatten();
        let all = Attr::array(others.chain(&names).cloned());
        attrs.insert(key.into(), all);
    }
    attrs.insert(Module::VARIABLES.into(), (written.len() as i64).into());

    let mut first_values = Func::new(Module::VARIABLES);
    let end = Point::End(first_values.body());
    let mut contents = Vec::new();
    for variable in written {
        let ty = contents_type(&variable.op);
        let open = NewOp::new(variable.op, &[], &variable.loc);
        let handle = first_values.insert_value(end, open, variable.handle_type);
        let read = Op::source("tf.ReadVariableOp", Default::default());
        contents.push(first_values.insert_value(
            end,
            NewOp::new(read, &[handle], &variable.loc),
            ty,
        ));
    }
    first_values.insert(end, NewOp::new(Op::Return, &contents, &Loc::default()));
    first_values.set_result_types(first_values.types(&contents));
    first_values.attrs_mut().insert("outputs".into(), Attr::array(names));
    module.insert(first_values);
}

/// What the op that opens a variable declares that it may hold.
fn contents_type(op: &Op) -> Type {
    let attrs = op.attrs();
    let Some(element) = attrs.get("dtype").and_then(Attr::as_element) else {
        return Type::Any;
    };
    let dim = |extent: i64| if extent < 0 { Dim::Dynamic } else { Dim::Static(extent) };
    match attrs.get("shape").and_then(declared_shape).flatten() {
        // The oldest op has an empty shape where it knows none.
        Some(extents) if op.name() != "tf.Variable" || !extents.is_empty() => {
            TensorType::ranked(element, extents.into_iter().map(dim)).into()
        }
        _ => TensorType::unranked(element).into(),
    }
}

//! Turns each write to a variable into an op that gives the new contents.
//!
//! ```text
//! tf.AssignAddVariableOp(%v, %x)          %1 = tf.AddV2(%v, %x)
//! %y = tf.ReadVariableOp(%v)              %y = tf.ReadVariableOp(%1)
//! ```

use indexmap::IndexMap;
use tenon_ir::{Attrs, Func, Module, NewOp, Op, OpId, Point, Type, Value};

use super::calls::return_op;
use super::resources::{Kind, Resources, fault, is_handle, thread_states};
use super::variables::VariableName;
use crate::support::writes_variable;
use crate::{Result, ops};

/// A variable that the entry function opens.
pub(super) struct Variable {
    /// The first handle to it, which stands for its contents before any write.
    pub handle: Value,
    /// Its contents where the entry returns.
    pub last: Value,
    pub is_written: bool,
}

pub(super) fn thread(module: &mut Module) -> Result<IndexMap<VariableName, Variable>> {
    let mut kind = Variables::default();
    let written = thread_states(module, &mut kind)?;
    for variable in kind.opened.values_mut() {
        variable.is_written = written.contains(&variable.handle);
    }
    Ok(kind.opened)
}

/// A state is a variable's contents.
#[derive(Default)]
struct Variables {
    opened: IndexMap<VariableName, Variable>,
}

impl Kind for Variables {
    fn state_types(&self) -> Vec<Type> {
        vec![Type::Any]
    }

    fn rewrite(&mut self, func: &mut Func, id: OpId, resources: &mut Resources) -> Result<()> {
        if let Some(name) = VariableName::of_op(func, id) {
            return self.open(func, id, name, resources);
        }
        let is_return = id == return_op(func);
        if is_return && !func.is_public() {
            // A loop's body hands its handles on.
            return Ok(());
        }
        let mut handles = Vec::new();
        for (position, operand) in func.operands(id).to_vec().into_iter().enumerate() {
            if let Some(&[contents]) = resources.state(operand) {
                func.set_operand(id, position, contents);
                handles.push((position, operand));
            }
        }
        if is_return {
            for variable in self.opened.values_mut() {
                variable.last = resources.state(variable.handle).expect("it has been opened")[0];
            }
            return Ok(());
        }

        let op = func.op(id).clone();
        let name = op.name().trim_start_matches("tf.");
        match handles.first() {
            Some(&(0, handle)) if writes_variable(name) => {
                if let Some(contents) = replace_write(func, id, name) {
                    resources.write(handle, vec![contents]);
                    return Ok(());
                }
            }
            _ if writes_variable(name) => {
                return Err(fault(func, id, "it writes a variable whose handle cannot be traced"));
            }
            _ if !may_write(name) => return Ok(()),
            _ => {}
        }
        // The contents become a result of the op, which is then refused if an output needs them.
        for (_, handle) in handles {
            if is_handle(func.ty(handle)) {
                resources.write(handle, vec![func.add_result(id, Type::Any)]);
            }
        }
        Ok(())
    }
}

impl Variables {
    fn open(
        &mut self,
        func: &Func,
        id: OpId,
        name: VariableName,
        resources: &mut Resources,
    ) -> Result<()> {
        if !func.is_public() {
            let cause = "it opens a variable inside a function, a branch or a loop, \
                         where writes to it cannot be traced";
            return Err(fault(func, id, cause));
        }
        let handle = func.results(id)[0];
        let new = Variable { handle, last: handle, is_written: false };
        let first = self.opened.entry(name).or_insert(new).handle;
        if first == handle {
            resources.create(handle, vec![handle]);
        } else {
            resources.alias(handle, first);
        }
        Ok(())
    }
}

/// Replaces a write, whose first operand is by now the old contents, and returns the new ones.
/// `None` if the op is not supported.
fn replace_write(func: &mut Func, id: OpId, name: &str) -> Option<Value> {
    let mut operands = func.operands(id).to_vec();
    let mut attrs = Attrs::new();
    // The forms for references and for resources mean the same.
    let write = name.trim_start_matches("Resource").trim_end_matches("VariableOp");
    let formula = match write {
        "Assign" => {
            operands.remove(0);
            "Identity".to_owned()
        }
        "AssignAdd" => "AddV2".to_owned(),
        "AssignSub" => "Sub".to_owned(),
        "StridedSliceAssign" => {
            attrs = func.op(id).attrs();
            "TensorStridedSliceUpdate".to_owned()
        }
        _ if let Some(combine) = write.strip_prefix("ScatterNd") => {
            attrs = func.op(id).attrs();
            format!("TensorScatter{combine}")
        }
        _ => {
            attrs = func.op(id).attrs();
            format!("_{write}")
        }
    };
    ops::results(&formula)?;

    let formula = NewOp::new(Op::source(format!("tf.{formula}"), attrs), &operands, func.loc(id));
    let results = func.results(id).to_vec();
    let gives_old_contents = matches!(write, "CountUpTo" | "RngReadAndSkip");
    let mut types = vec![Type::Any];
    if gives_old_contents {
        types.extend(func.types(&results));
    }
    let formula = func.insert(Point::Before(id), formula.results(types));
    let contents = func.results(formula)[0];
    let replacements = if gives_old_contents {
        func.results(formula)[1..].to_vec()
    } else {
        vec![contents; results.len()]
    };
    func.replace_op(id, &replacements);
    Some(contents)
}

/// Whether nothing is known of what an op does to a variable that it is given.
fn may_write(op: &str) -> bool {
    ops::results(op).is_none() && op != "SaveV2"
}

//! Gives each variable of a SavedModel its saved contents, as the attribute `value`.
//!
//! Which key of the checkpoint belongs to which variable is read off the graph that TensorFlow
//! would run to restore them. That holds for TensorFlow 1, whose keys are names, and for TensorFlow
//! 2, whose keys are paths through its object graph; the names of variables need not be unique.

use rustc_hash::FxHashMap;
use tenon_ir::{Attr, Attrs, Diagnostic, Func, Module, Op, OpId, Type};
use tenon_model_files::Folder;

use super::graph::{Graph, NodeId, Tensor, function_body};
use super::{Library, schedule};
use crate::file::Checkpoint;
use crate::proto::attr_value::Value;
use crate::proto::{GraphDef, NodeDef};
use crate::support::is_variable;
use crate::{Result, refusal};

/// Restoring calls a function, which may call one more per variable.
const MAX_CALL_DEPTH: usize = 3;

/// The shared name with which a node asks for a variable of its own.
const ANONYMOUS: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

/// What tells one variable from another. Nodes that agree on it open the same one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct VariableName {
    container: String,
    name: String,
}

impl VariableName {
    /// `text` gives a string attribute of the node.
    fn new(node: &str, text: impl Fn(&str) -> Option<String>) -> Self {
        let shared_name = text("shared_name").filter(|name| !name.is_empty() && name != ANONYMOUS);
        // The default container has the empty name.
        Self {
            container: text("container").unwrap_or_default(),
            name: shared_name.unwrap_or_else(|| node.to_owned()),
        }
    }

    /// The name within its container.
    pub fn as_str(&self) -> &str {
        &self.name
    }

    pub fn of_node(def: &NodeDef) -> Self {
        Self::new(&def.name, |attr| match &def.attr.get(attr)?.value {
            Some(Value::S(bytes)) => Some(String::from_utf8_lossy(bytes).into()),
            _ => None,
        })
    }

    /// `None` if the op is no variable.
    pub fn of_op(func: &Func, id: OpId) -> Option<Self> {
        let Op::Source { name, attrs } = func.op(id) else {
            return None;
        };
        if !name.strip_prefix("tf.").is_some_and(is_variable) || func.results(id).len() != 1 {
            return None;
        }
        Some(Self::new(func.loc(id).node()?, |attr| Some(attrs.get(attr)?.as_str()?.to_owned())))
    }
}

pub(super) fn variables_in(func: &Func) -> Vec<(OpId, VariableName)> {
    func.ops(func.body()).filter_map(|id| Some((id, VariableName::of_op(func, id)?))).collect()
}

pub(super) fn restore(
    module: &mut Module,
    graph: &GraphDef,
    library: &Library,
    restore_node: &str,
    folder: &Folder,
) -> Result<()> {
    if module.funcs().all(|func| variables_in(func).is_empty()) {
        return Ok(());
    }
    let mut graph = Graph::new(&graph.node)?;
    graph.reach(&[], &[graph.node(restore_node).map_err(refusal)?])?;
    let mut tracer =
        Tracer { library, assigned: FxHashMap::default(), calls_left: graph.len() + library.len() };
    tracer.trace(&graph, &[], 0)?;
    let checkpoint = Checkpoint::open(folder).map_err(refusal)?;
    for func in module.funcs_mut() {
        for (id, name) in variables_in(func) {
            let fault = |func: &Func, cause| Diagnostic::new(func.loc(id), cause);
            tracer.fill(func, id, &name, &checkpoint).map_err(|cause| fault(func, cause))?;
        }
    }
    Ok(())
}

/// What a tensor of the restoring graph is.
#[derive(Clone, Copy)]
enum Role<'a> {
    Variable(&'a NodeDef),
    Saved { key: &'a [u8], slice: &'a [u8] },
}

struct Tracer<'a> {
    library: &'a Library<'a>,
    /// The key and slice that each variable is assigned.
    assigned: FxHashMap<VariableName, (&'a [u8], &'a [u8])>,
    calls_left: usize,
}

impl<'a> Tracer<'a> {
    fn trace(&mut self, graph: &Graph<'a>, args: &[Option<Role<'a>>], depth: usize) -> Result<()> {
        let mut roles = vec![None; graph.len()];
        for node in schedule::steps(graph, |_| None::<()>, |_| false)?.into_iter().flatten() {
            let role = |&tensor: &Tensor| match tensor {
                Tensor::Arg(index) => args.get(index).copied().flatten(),
                Tensor::Result(node, index) => saved(graph, node, index).or(roles[node]),
            };
            let inputs: Vec<_> = graph.inputs(node).iter().map(role).collect();
            match (graph.op(node), &*inputs, graph.attr(node, "f")) {
                (op, ..) if is_variable(op) => roles[node] = Some(Role::Variable(graph.def(node))),
                ("Identity", &[role], _) => roles[node] = role,
                (
                    "Assign" | "AssignVariableOp",
                    &[Some(Role::Variable(def)), Some(Role::Saved { key, slice })],
                    _,
                ) => {
                    self.assigned.insert(VariableName::of_node(def), (key, slice));
                }
                (_, _, Some(Value::Func(callee)))
                    if depth < MAX_CALL_DEPTH && self.calls_left > 0 =>
                {
                    let Some(function) = self.library.get(&*callee.name) else {
                        continue;
                    };
                    self.calls_left -= 1;
                    self.trace(&function_body(function)?.0, &inputs, depth + 1)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A variable that nothing restores keeps no value, and is refused with the other unsupported
    /// ops.
    fn fill(
        &self,
        func: &mut Func,
        id: OpId,
        variable: &VariableName,
        checkpoint: &Checkpoint,
    ) -> Result<(), String> {
        let Op::Source { name, attrs } = func.op(id).clone() else {
            return Ok(());
        };
        let assigned = self.assigned.get(variable);
        let (Some((key, slice)), Some(&Attr::Element(element))) = (assigned, attrs.get("dtype"))
        else {
            return Ok(());
        };
        let value =
            checkpoint.read(&String::from_utf8_lossy(key), &String::from_utf8_lossy(slice))?;
        if value.element() != element {
            return Err(format!("it holds {element}, but the checkpoint has {}", value.element()));
        }
        let ty = if &*name == "tf.VarHandleOp" {
            Type::Resource(Some(value.ty()))
        } else {
            value.ty().into()
        };
        func.set_type(func.results(id)[0], ty);
        let mut attrs = Attrs::clone(&attrs);
        attrs.insert("value".into(), value.into());
        func.set_op(id, Op::source(name, attrs));
        Ok(())
    }
}

/// The role of a result of `RestoreV2`.
fn saved<'a>(graph: &Graph<'a>, node: NodeId, index: usize) -> Option<Role<'a>> {
    if graph.op(node) != "RestoreV2" {
        return None;
    }
    let key = string_operand(graph, node, 1, index)?;
    let slice = string_operand(graph, node, 2, index)?;
    Some(Role::Saved { key, slice })
}

/// One string of a node's operand, if that is a constant.
fn string_operand<'a>(
    graph: &Graph<'a>,
    node: NodeId,
    operand: usize,
    index: usize,
) -> Option<&'a [u8]> {
    let source = graph.inputs(node).get(operand)?.node()?;
    let Value::Tensor(constant) = graph.attr(source, "value")? else {
        return None;
    };
    // As in any constant, the last value that is listed fills the rest.
    let strings = &constant.string_val;
    Some(strings.get(index).or(strings.last()).map_or(&[], |string| string))
}

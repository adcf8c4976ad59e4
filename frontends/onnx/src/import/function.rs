//! A model's local functions. Each is imported once per set of attributes and operands that it is
//! called with.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tenon_ir::{Attrs, Diagnostic, Func, Loc, Op, Type};
use tenon_onnx_format::wire;

use super::attribute::Lists;
use super::graph::{FuncImporter, op_name};
use super::{Importer, attribute, default_opset, order};
use crate::DIALECT;

/// Domain, name and overload.
type FunctionId<'m> = (&'m str, &'m str, &'m str);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Instance<'m> {
    key: FunctionId<'m>,
    attrs: Attrs,
    /// For each operand, whether the call gives it.
    given: Vec<bool>,
    result_count: usize,
}

pub(super) struct Functions<'m> {
    definitions: FxHashMap<FunctionId<'m>, &'m wire::Function>,
    instances: FxHashMap<Instance<'m>, Arc<str>>,
    instances_begun: usize,
    /// The functions that are being imported, outermost first.
    open: Vec<FunctionId<'m>>,
}

impl<'m> Functions<'m> {
    pub fn new(functions: &'m [wire::Function]) -> Result<Self, String> {
        let mut definitions = FxHashMap::default();
        for function in functions {
            if definitions
                .insert((&*function.domain, &*function.name, &*function.overload), function)
                .is_some()
            {
                return Err(format!("the function {:?} is defined twice", function.name));
            }
        }
        Ok(Self {
            definitions,
            instances: FxHashMap::default(),
            instances_begun: 0,
            open: Vec::new(),
        })
    }

    /// The function that a node calls, if it calls one.
    pub fn callee(&self, node: &'m wire::Node) -> Option<&'m wire::Function> {
        self.definitions.get(&(&*node.domain, &*node.operator, &*node.overload)).copied()
    }
}

impl<'m> Importer<'m> {
    /// The call that a node stands for. It takes only the operands that the node gives.
    pub(super) fn call(
        &mut self,
        node: &wire::Node,
        given: &[bool],
        function: &'m wire::Function,
        mut attrs: Attrs,
        loc: &Loc,
    ) -> Result<Op, Diagnostic> {
        let refuse = |message| Diagnostic::new(loc, message);
        let key = (&*function.domain, &*function.name, &*function.overload);
        self.check_call(node, function, key).map_err(refuse)?;
        for (name, value) in
            attribute::convert_all(&function.defaults, Lists::Arrays, None, self.folder)
                .map_err(refuse)?
        {
            attrs.entry(name).or_insert(value);
        }
        let given = (0..function.inputs.len()).map(|at| given.get(at) == Some(&true));
        let instance =
            Instance { key, attrs, given: given.collect(), result_count: node.outputs.len() };
        if let Some(callee) = self.functions.instances.get(&instance) {
            return Ok(Op::Call { callee: callee.clone() });
        }
        self.functions.open.push(key);
        self.enter(loc)?;
        let func = self.instantiate(function, &instance, loc)?;
        self.leave();
        self.functions.open.pop();
        let callee = func.name().clone();
        self.functions.instances.insert(instance, callee.clone());
        self.module.insert(func);
        Ok(Op::Call { callee })
    }

    fn check_call(
        &self,
        node: &wire::Node,
        function: &wire::Function,
        key: FunctionId<'m>,
    ) -> Result<(), String> {
        let name = &function.name;
        let inputs = function.inputs.len();
        let outputs = function.outputs.len();
        if self.functions.open.contains(&key) {
            return Err(format!("the function {name:?} calls itself, which ONNX forbids"));
        }
        if node.inputs.len() > inputs || node.outputs.len() > outputs {
            return Err(format!(
                "the function {name:?} has only {inputs} inputs and {outputs} outputs"
            ));
        }
        if node
            .attributes
            .iter()
            .chain(&function.defaults)
            .any(|attribute| attribute.graph.is_some())
        {
            return Err(format!(
                "the function {name:?} is given a graph as an attribute, which is not supported"
            ));
        }
        // ONNX requires that a function's opset and the model's agree on the operators that it
        // uses.
        let opset = DIALECT.version(&self.module);
        let own = default_opset(&function.opsets).unwrap_or(opset);
        match function.nodes.iter().find_map(|node| changed_between(node, [own, opset])) {
            Some(op) => Err(format!(
                "{op} differs between opset {own} of the function {name:?} and the model's {opset}"
            )),
            None => Ok(()),
        }
    }

    fn instantiate(
        &mut self,
        function: &'m wire::Function,
        call: &Instance,
        loc: &Loc,
    ) -> Result<Func, Diagnostic> {
        let number = self.functions.instances_begun;
        self.functions.instances_begun += 1;
        let mut func = Func::new(format!("{}.{number}", function.name));
        func.set_public(false);
        let opset = default_opset(&function.opsets).unwrap_or(DIALECT.version(&self.module));
        let mut body = FuncImporter::new(self, func, opset, Some(call.attrs.clone()));
        for (name, &is_given) in function.inputs.iter().zip(&call.given) {
            if is_given {
                body.argument(name, Type::Any, loc)?
            } else {
                body.omitted_argument(name, loc)?
            }
        }
        body.nodes(&order::sorted(&function.nodes, None, &[])?, &FxHashMap::default())?;
        let outputs: Vec<_> =
            function.outputs[..call.result_count].iter().map(String::as_str).collect();
        body.finish(&outputs, loc)
    }
}

/// An op in or below a node that lowers differently in two opsets.
fn changed_between(node: &wire::Node, opsets: [i64; 2]) -> Option<String> {
    let name = op_name(node);
    let [a, b] =
        opsets.map(|opset| DIALECT.lowering(&name, opset).map(|lowering| lowering.first_version()));
    let mut nested = attribute::subgraphs(node).into_iter().flat_map(|graph| &graph.nodes);
    if a == b { nested.find_map(|node| changed_between(node, opsets)) } else { Some(name) }
}

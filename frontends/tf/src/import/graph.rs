//! The edges of a graph or of a function's body. Only nodes that the roots reach are looked at.

use rustc_hash::FxHashMap;
use tenon_ir::{Diagnostic, Loc};

use super::results::{self, MAX_RESULTS};
use crate::proto::attr_value::Value;
use crate::proto::{FunctionDef, NodeDef};
use crate::support::{changes_resource, has_effect};
use crate::{Result, refusal};

/// A node's position in its graph.
pub(super) type NodeId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Tensor {
    Arg(usize),
    Result(NodeId, usize),
}

impl Tensor {
    pub fn node(self) -> Option<NodeId> {
        match self {
            Self::Arg(_) => None,
            Self::Result(node, _) => Some(node),
        }
    }
}

#[derive(Clone, Default)]
struct Edges {
    inputs: Vec<Tensor>,
    controls: Vec<NodeId>,
    /// One more than the last result that is read.
    results_read: usize,
    is_reached: bool,
}

#[derive(Clone)]
pub(super) struct Graph<'a> {
    defs: &'a [NodeDef],
    by_name: FxHashMap<&'a str, NodeId>,
    /// A function's arguments; `None` in the main graph, whose references are spelled another way.
    args: Option<FxHashMap<&'a str, usize>>,
    /// Tensors that an argument stands in for.
    feeds: FxHashMap<Tensor, usize>,
    edges: Vec<Edges>,
    /// For each node after those of the file, the `ControlTrigger` for which it has been added.
    joins: Vec<NodeId>,
}

impl<'a> Graph<'a> {
    pub fn new(defs: &'a [NodeDef]) -> Result<Self> {
        let mut graph = Self {
            defs,
            by_name: FxHashMap::default(),
            args: None,
            feeds: FxHashMap::default(),
            edges: vec![Edges::default(); defs.len()],
            joins: Vec::new(),
        };
        match (0..defs.len()).find(|&node| graph.by_name.insert(&defs[node].name, node).is_some()) {
            Some(node) => Err(graph.fault(node, "another node has the same name")),
            None => Ok(graph),
        }
    }

    pub fn of_function(function: &'a FunctionDef) -> Result<Self> {
        let args = function.signature.iter().flat_map(|signature| &signature.input_arg);
        Ok(Self {
            args: Some(args.map(|arg| arg.name.as_str()).zip(0..).collect()),
            ..Self::new(&function.node_def)?
        })
    }

    /// Makes an argument stand in for a tensor, so that what computes it is not reached.
    pub fn feed(&mut self, tensor: Tensor, arg: usize) {
        self.feeds.insert(tensor, arg);
    }

    pub fn node(&self, name: &str) -> Result<NodeId, String> {
        self.by_name.get(name).copied().ok_or_else(|| format!("there is no node named {name:?}"))
    }

    /// The tensor that `node` or `node:1` names or, in a function, `argument` or `node:result:1`.
    pub fn tensor(&self, reference: &str) -> Result<Tensor, String> {
        if let Some(&arg) = self.args.as_ref().and_then(|args| args.get(reference)) {
            return Ok(Tensor::Arg(arg));
        }
        let (name, result, index) = match *reference.splitn(3, ':').collect::<Vec<_>>() {
            [name, result, index] => (name, Some(result), index),
            [name, result] if self.args.is_some() => (name, Some(result), "0"),
            [name, index] => (name, None, index),
            _ => (reference, None, "0"),
        };
        let node = self.node(name)?;
        let index = index.parse().ok().filter(|&index| index < MAX_RESULTS);
        let position = index.and_then(|index| results::position(&self.defs[node], result, index));
        let tensor = Tensor::Result(
            node,
            position.ok_or_else(|| format!("there is no tensor named {reference:?}"))?,
        );
        Ok(self.feeds.get(&tensor).map_or(tensor, |&arg| Tensor::Arg(arg)))
    }

    /// Reads the edges of all that these tensors and nodes depend on.
    pub fn reach(&mut self, tensors: &[Tensor], nodes: &[NodeId]) -> Result<()> {
        let mut pending = nodes.to_vec();
        for &tensor in tensors {
            pending.extend(self.read(tensor));
        }
        while let Some(node) = pending.pop() {
            if std::mem::replace(&mut self.edges[node].is_reached, true) {
                continue;
            }
            for reference in &self.defs[node].input {
                let source =
                    self.connect(node, reference).map_err(|cause| self.fault(node, cause))?;
                pending.extend(source);
            }
        }
        Ok(())
    }

    /// Adds an edge, and returns the node that it comes from, if that has to run.
    fn connect(&mut self, node: NodeId, reference: &str) -> Result<Option<NodeId>, String> {
        let Some(control) = reference.strip_prefix('^') else {
            let tensor = self.tensor(reference)?;
            self.edges[node].inputs.push(tensor);
            return Ok(self.read(tensor));
        };
        if matches!(self.tensor(control), Ok(Tensor::Arg(_))) {
            return Ok(None);
        }
        let source = self.node(control)?;
        self.edges[node].controls.push(source);
        Ok(Some(source))
    }

    fn read(&mut self, tensor: Tensor) -> Option<NodeId> {
        if let Tensor::Result(node, index) = tensor {
            self.edges[node].results_read = self.edges[node].results_read.max(index + 1);
        }
        tensor.node()
    }

    pub fn len(&self) -> usize {
        self.edges.len()
    }

    /// Adds a node that only waits for others, and looks like the `trigger` that it stands in for.
    pub fn add_join(&mut self, trigger: NodeId, controls: Vec<NodeId>) -> NodeId {
        self.joins.push(trigger);
        self.edges.push(Edges { controls, is_reached: true, ..Edges::default() });
        self.len() - 1
    }

    pub fn is_join(&self, node: NodeId) -> bool {
        node >= self.defs.len()
    }

    pub fn set_controls(&mut self, node: NodeId, controls: Vec<NodeId>) {
        self.edges[node].controls = controls;
    }

    pub fn reached(&self) -> impl Iterator<Item = NodeId> {
        (0..self.len()).filter(|&node| self.edges[node].is_reached)
    }

    pub fn def(&self, node: NodeId) -> &'a NodeDef {
        &self.defs[node.checked_sub(self.defs.len()).map_or(node, |join| self.joins[join])]
    }

    pub fn op(&self, node: NodeId) -> &'a str {
        results::plain_op(self.def(node))
    }

    pub fn attr(&self, node: NodeId, name: &str) -> Option<&'a Value> {
        self.def(node).attr.get(name)?.value.as_ref()
    }

    pub fn inputs(&self, node: NodeId) -> &[Tensor] {
        &self.edges[node].inputs
    }

    pub fn input(&self, node: NodeId, index: usize) -> Result<Tensor> {
        self.inputs(node)
            .get(index)
            .copied()
            .ok_or_else(|| self.fault(node, format!("input {index} is missing")))
    }

    pub fn controls(&self, node: NodeId) -> &[NodeId] {
        &self.edges[node].controls
    }

    /// The nodes that run before this one, once per edge.
    pub fn predecessors(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.inputs(node)
            .iter()
            .filter_map(|tensor| tensor.node())
            .chain(self.controls(node).iter().copied())
    }

    pub fn results_read(&self, node: NodeId) -> usize {
        self.edges[node].results_read
    }

    pub fn loc(&self, node: NodeId) -> Loc {
        Loc::default().with_node(self.def(node).name.as_str())
    }

    pub fn fault(&self, node: NodeId, cause: impl Into<String>) -> Diagnostic {
        Diagnostic::new(&self.loc(node).with_source_op(format!("tf.{}", self.def(node).op)), cause)
    }
}

/// A function's body, with all reached that a call runs, and the tensors that it returns.
pub(super) fn function_body(function: &FunctionDef) -> Result<(Graph<'_>, Vec<Tensor>)> {
    let in_function = |cause| refusal(format!("function {:?}: {cause}", function_name(function)));
    let mut graph = Graph::of_function(function)?;
    let returned = |name| {
        graph.tensor(function.ret.get(name).ok_or(format!("result {name:?} is not defined"))?)
    };
    let outputs = function.signature.iter().flat_map(|signature| &signature.output_arg);
    let results: Vec<_> =
        outputs.map(|arg| returned(&arg.name)).collect::<Result<_, _>>().map_err(in_function)?;
    // Old files list no control results, and TensorFlow runs their stateful nodes all the same.
    let is_stateful = |op| has_effect(op) || changes_resource(op);
    let stateful = (0..graph.len()).filter(|&node| is_stateful(graph.op(node)));
    let effects =
        function.control_ret.values().map(|name| graph.node(name)).chain(stateful.map(Ok));
    let effects: Vec<_> = effects.collect::<Result<_, _>>().map_err(in_function)?;
    graph.reach(&results, &effects)?;
    Ok((graph, results))
}

pub(super) fn function_name(function: &FunctionDef) -> &str {
    function.signature.as_ref().map_or("", |signature| &signature.name)
}

//! Chooses the inputs and outputs of the entry function.

use std::collections::BTreeSet;

use tenon_ir::{Attr, Attrs, Dense, Module, Type};

use super::graph::{Graph, NodeId, Tensor};
use super::results;
use super::structure::Structure;
use crate::file::{Model, tensor};
use crate::proto::attr_value::Value;
use crate::proto::{NodeDef, Signature, TensorInfo};
use crate::{Result, Selection, refusal};

const DEFAULT_SIGNATURE: &str = "serving_default";

/// Before this version of GraphDef, a placeholder with an empty shape took any shape.
const SCALAR_PLACEHOLDERS_SINCE: i32 = 22;

pub(super) struct Entry<'a> {
    pub graph: Graph<'a>,
    pub results: Vec<Tensor>,
    inputs: Vec<Input>,
    outputs: Vec<String>,
}

struct Input {
    name: String,
    ty: Type,
    default: Option<Dense>,
    /// Whether it stays an input even if no output depends on it.
    is_required: bool,
    /// Whether a caller may expect it to be an input.
    is_advertised: bool,
}

impl<'a> Entry<'a> {
    pub fn select(model: &'a Model, selection: &Selection) -> Result<Self> {
        let signature = choose_signature(model, selection).map_err(refusal)?;
        let graph = Graph::new(&model.graph.node)?;
        let mut entry = Self {
            graph,
            results: Vec::new(),
            inputs: Vec::new(),
            outputs: selection.fetch.to_vec(),
        };
        if let Some(signature) = signature {
            let is_whole = selection.fetch.is_empty() && selection.feed.is_empty();
            entry.feed_signature(signature, is_whole).map_err(refusal)?;
        }
        let version = model.graph.versions.as_ref().map_or(0, |versions| versions.producer);
        for node in 0..entry.graph.len() {
            entry
                .feed_placeholder(node, version, signature.is_some())
                .map_err(|cause| entry.graph.fault(node, cause))?;
        }
        for name in selection.feed {
            entry
                .feed_inner(name)
                .map_err(|cause| refusal(format!("cannot feed {name:?}: {cause}")))?;
        }

        if entry.outputs.is_empty() {
            entry.outputs = match signature {
                Some(signature) => signature.outputs.keys().cloned().collect(),
                None => unread_nodes(model),
            };
        }
        if entry.outputs.is_empty() {
            return Err(refusal("the model has no outputs; name the tensors to fetch"));
        }
        let results = entry.outputs.iter().map(|name| output(&entry.graph, signature, name));
        entry.results = results.collect::<Result<_, _>>().map_err(refusal)?;
        entry.graph.reach(&entry.results, &[])?;
        Ok(entry)
    }

    fn feed(&mut self, tensor: Tensor, input: Input) {
        self.graph.feed(tensor, self.inputs.len());
        self.inputs.push(input);
    }

    fn feed_signature(&mut self, signature: &Signature, is_whole: bool) -> Result<(), String> {
        for (key, info) in &signature.inputs {
            let tensor = signature_tensor(&self.graph, key, info)?;
            let ty = tensor::shaped(info.dtype, info.tensor_shape.as_ref())?;
            let default = match (signature.defaults.get(key), tensor.node()) {
                (Some(value), _) => tensor::dense(value)?,
                (None, Some(node)) => self.constant_default(node)?,
                (None, None) => None,
            };
            let is_required = is_whole && ty.as_tensor().is_some();
            self.feed(
                tensor,
                Input { name: key.clone(), ty, default, is_required, is_advertised: true },
            );
        }
        Ok(())
    }

    /// Makes a placeholder an input. One with a default that a signature leaves out just takes that
    /// default.
    fn feed_placeholder(
        &mut self,
        node: NodeId,
        version: i32,
        has_signature: bool,
    ) -> Result<(), String> {
        let default = if has_signature { None } else { self.constant_default(node)? };
        let name = &self.graph.def(node).name;
        let op = self.graph.op(node);
        if !matches!(op, "Placeholder" | "PlaceholderV2") && default.is_none() {
            return Ok(());
        }
        let tensor @ Tensor::Result(..) = self.graph.tensor(name)? else {
            return Ok(());
        };
        let Some(&Value::Type(number)) = self.graph.attr(node, "dtype") else {
            return Err("it has no dtype".into());
        };
        let is_legacy = op == "Placeholder" && version < SCALAR_PLACEHOLDERS_SINCE;
        let shape = match self.graph.attr(node, "shape") {
            Some(Value::Shape(shape)) if !(is_legacy && shape.dim.is_empty()) => Some(shape),
            _ => None,
        };
        let ty = tensor::shaped(number, shape)?;
        self.feed(
            tensor,
            Input {
                name: name.clone(),
                ty,
                default,
                is_required: false,
                is_advertised: !has_signature,
            },
        );
        Ok(())
    }

    /// Makes any tensor outside loops and branches an input of this name.
    fn feed_inner(&mut self, name: &str) -> Result<(), String> {
        if self.inputs.iter().any(|input| input.name == name) {
            return Ok(());
        }
        let tensor = self.graph.tensor(name)?;
        let (node, position) = match tensor {
            Tensor::Result(node, position) => (node, position),
            Tensor::Arg(input) => {
                self.inputs[input].name = name.to_owned();
                return Ok(());
            }
        };
        // What computes the tensor need not be sound, since it is left out.
        let mut upstream = self.graph.clone();
        let structure = upstream.reach(&[tensor], &[]).and_then(|()| Structure::new(&upstream));
        if structure.is_ok_and(|structure| structure.scope_of(tensor).is_some()) {
            return Err("it lies inside a loop or a branch".into());
        }
        let ty = fed_type(self.graph.def(node), position);
        if matches!(ty, Type::Resource(_)) {
            return Err("it is a handle, not a tensor".into());
        }
        let name = name.to_owned();
        self.feed(
            tensor,
            Input { name, ty, default: None, is_required: false, is_advertised: true },
        );
        Ok(())
    }

    /// The default of a `PlaceholderWithDefault`, if it is a constant.
    fn constant_default(&self, node: NodeId) -> Result<Option<Dense>, String> {
        if self.graph.op(node) == "PlaceholderWithDefault"
            && let Some(input) = self.graph.def(node).input.first()
            && let Ok(Tensor::Result(source, _)) = self.graph.tensor(input)
            && self.graph.op(source) == "Const"
            && let Some(Value::Tensor(value)) = self.graph.attr(source, "value")
        {
            return tensor::dense(value);
        }
        Ok(None)
    }

    pub fn input_types(&self) -> Vec<Type> {
        self.inputs.iter().map(|input| input.ty.clone()).collect()
    }

    pub fn required_inputs(&self) -> Vec<usize> {
        (0..self.inputs.len()).filter(|&index| self.inputs[index].is_required).collect()
    }

    /// Names the entry function's inputs, of which those marked in `kept` remain, and its outputs.
    pub fn describe(&self, module: &mut Module, kept: &[bool]) {
        let mut inputs = Vec::new();
        let mut defaults = Attrs::new();
        let mut pruned = Vec::new();
        for (input, &is_kept) in self.inputs.iter().zip(kept) {
            let name = input.name.as_str();
            if is_kept {
                inputs.push(name);
                if let Some(default) = &input.default {
                    defaults.insert(name.into(), default.clone().into());
                }
            } else if input.is_advertised {
                pruned.push(name);
            }
        }

        let attrs =
            module.func_mut(Module::ENTRY).expect("the entry has been imported").attrs_mut();
        attrs.insert("inputs".into(), Attr::array(inputs));
        attrs.insert("outputs".into(), Attr::array(self.outputs.iter().map(String::as_str)));
        if !defaults.is_empty() {
            attrs.insert("defaults".into(), defaults.into());
        }
        if !pruned.is_empty() {
            attrs.insert("pruned_inputs".into(), Attr::array(pruned));
        }
    }
}

/// The type of a node's result. Queues, iterators and readers have no row, but list their types.
fn fed_type(def: &NodeDef, position: usize) -> Type {
    if let Some(types) = results::types(def) {
        return types[position].clone();
    }
    let listed = ["component_types", "output_types", "dtypes", "Tout"].iter().find_map(|&key| {
        match def.attr.get(key)?.value.as_ref()? {
            Value::List(list) => list.r#type.get(position),
            _ => None,
        }
    });
    listed.map_or(Type::Any, |&number| tensor::unranked(number))
}

fn choose_signature<'a>(
    model: &'a Model,
    selection: &Selection,
) -> Result<Option<&'a Signature>, String> {
    let all = &model.signatures;
    let keys = || all.keys().map(|key| format!("{key:?}")).collect::<Vec<_>>().join(", ");
    match (selection.signature, all.len()) {
        (Some(key), 0) => {
            Err(format!("there is no signature {key:?}: the model has no signatures"))
        }
        (Some(key), _) => {
            all.get(key).map(Some).ok_or(format!("there is no signature {key:?}, only {}", keys()))
        }
        (None, 0) if model.restore_node.is_some() && selection.fetch.is_empty() => {
            Err("the SavedModel has no signatures: pass signatures= to tf.saved_model.save".into())
        }
        (None, 0 | 1) => Ok(all.values().next()),
        (None, _) => all
            .get(DEFAULT_SIGNATURE)
            .map(Some)
            .ok_or(format!("choose one of the signatures {}", keys())),
    }
}

fn signature_tensor(graph: &Graph, key: &str, info: &TensorInfo) -> Result<Tensor, String> {
    if info.name.is_empty() {
        return Err(format!(
            "the signature's {key:?} is a sparse or ragged tensor, which is not supported"
        ));
    }
    graph.tensor(&info.name).map_err(|cause| format!("the signature's {key:?}: {cause}"))
}

fn output(graph: &Graph, signature: Option<&Signature>, name: &str) -> Result<Tensor, String> {
    if let Some(info) = signature.and_then(|signature| signature.outputs.get(name)) {
        return signature_tensor(graph, name, info);
    }
    let keys = signature
        .map(|signature| format!("; the signature's outputs are {:?}", signature.outputs.keys()));
    graph
        .tensor(name)
        .map_err(|cause| format!("cannot fetch {name:?}: {cause}{}", keys.unwrap_or_default()))
}

/// The nodes that compute a tensor that no other node reads.
fn unread_nodes(model: &Model) -> Vec<String> {
    let nodes = &model.graph.node;
    let read: BTreeSet<_> =
        nodes.iter().flat_map(|node| &node.input).map(|input| source_node(input)).collect();
    let switches: BTreeSet<_> =
        nodes.iter().filter(|node| node.op.contains("Switch")).map(|node| &*node.name).collect();
    let mut unread = Vec::new();
    for node in nodes.iter().filter(|node| !read.contains(&*node.name)) {
        // Dataflow control flow leaves unread pivots and exits behind.
        let follows_switch = node.input.iter().any(|input| switches.contains(source_node(input)));
        let is_leftover = node.op == "Exit" || follows_switch;
        if !is_leftover && !node.input.is_empty() && may_give_tensor(node) {
            unread.push(node.name.clone());
        }
    }
    unread
}

/// The node that an input such as `x:1` or `^x` refers to.
fn source_node(input: &str) -> &str {
    let tensor = input.trim_start_matches('^');
    tensor.split_once(':').map_or(tensor, |(node, _)| node)
}

fn may_give_tensor(node: &NodeDef) -> bool {
    results::types(node)
        .is_none_or(|types| matches!(types.first(), Some(Type::Tensor(_) | Type::Any)))
}

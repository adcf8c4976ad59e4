//! Graphs become function bodies and regions. A name refers to its definition in the nearest graph
//! around it.

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::limits::{MAX_NESTING, MAX_OPS};
use tenon_ir::{Attr, Attrs, Diagnostic, Func, Loc, Module, NewOp, Op, Point, Region, Type, Value};
use tenon_onnx_format::wire;

use super::attribute::Lists;
use super::{
    Importer, ML_DOMAIN, attribute, is_default_domain, maps, order, refusal, signature, tensor,
    types,
};
use crate::{DIALECT, MICROSOFT_DIALECT, ML_DIALECT};

/// The declared types of a graph's inner values and outputs.
type Hints<'m> = FxHashMap<&'m str, &'m wire::Declaration>;

impl<'m> Importer<'m> {
    /// Imports the main graph as the entry function.
    pub(super) fn entry(
        &mut self,
        graph: &'m wire::Graph,
        fetch: &[String],
        fed: &'m [wire::Declaration],
    ) -> Result<Func, Diagnostic> {
        let loc = Loc::default();
        let is_pruned = !fetch.is_empty() || !fed.is_empty();
        let outputs = if fetch.is_empty() {
            output_names(graph)
        } else {
            fetch.iter().map(String::as_str).collect()
        };
        let nodes = order::sorted(&graph.nodes, is_pruned.then_some(&outputs), fed)?;
        let mut needed = needed_names(&nodes, &outputs);
        let mut inputs = self.inputs(graph);
        let is_new = |fed: &&wire::Declaration| inputs.iter().all(|input| input.name != fed.name);
        let fed: Vec<_> = fed.iter().filter(is_new).collect();
        inputs.extend(&fed);
        let pruned: Vec<_> =
            inputs.extract_if(.., |input| is_pruned && !needed.contains(&*input.name)).collect();
        needed.extend(inputs.iter().map(|input| &*input.name));
        for input in &fed {
            needed.remove(&*input.name);
        }
        let mut initializers = self.initializers(graph, &needed)?;

        let opset = DIALECT.version(&self.module);
        let mut body = FuncImporter::new(self, Func::new(Module::ENTRY), opset, None);
        let mut defaults = Attrs::new();
        for input in &inputs {
            if let Some([(_, keys), (_, values)]) = maps::parts(input) {
                body.map_argument(&input.name, [keys, values], &loc)?;
                continue;
            }
            let ty = types::convert(input.ty.as_ref());
            if let Some(default) = initializers.remove(&*input.name) {
                check_default(&input.name, &default, &ty)?;
                defaults.insert(input.name.as_str().into(), default);
            }
            body.argument(&input.name, ty, &loc)?;
        }
        body.fed = fed.iter().map(|input| &*input.name).collect();
        body.contents(graph, initializers, &nodes)?;
        let mut func = body.finish(&outputs, &loc)?;
        let declared = graph.inputs.iter().chain(&graph.outputs);
        let declared = declared.map(|port| types::convert(port.ty.as_ref()));
        let mut types = declared.chain(func.types(func.args(func.body())));
        // An output whose type is not declared may be a label.
        let has_strings = types.any(|ty| types::holds_strings(&ty))
            || func.result_types().iter().any(types::holds_strings)
            || nodes.iter().any(|node| node.domain == ML_DOMAIN);
        let attrs = func.attrs_mut();
        if has_strings {
            attrs.insert("strings_are_text".into(), Attr::Unit);
        }
        attrs.insert("inputs".into(), input_names(&inputs));
        attrs.insert("outputs".into(), Attr::array(outputs));
        if !pruned.is_empty() {
            attrs.insert("pruned_inputs".into(), input_names(&pruned));
        }
        if !defaults.is_empty() {
            attrs.insert("defaults".into(), defaults.into());
        }
        Ok(func)
    }

    /// Goes one level of regions or calls further in.
    pub(super) fn enter(&mut self, loc: &Loc) -> Result<(), Diagnostic> {
        self.nesting += 1;
        match self.nesting {
            ..MAX_NESTING => Ok(()),
            _ => Err(Diagnostic::new(
                loc,
                format!("subgraphs and calls nest deeper than the limit of {MAX_NESTING}"),
            )),
        }
    }

    pub(super) fn leave(&mut self) {
        self.nesting -= 1;
    }

    /// The inputs that a caller supplies. Old files list every initializer among them.
    fn inputs(&self, graph: &'m wire::Graph) -> Vec<&'m wire::Declaration> {
        let constants: FxHashSet<_> =
            initializer_names(graph).filter(|_| !self.has_defaults).collect();
        graph.inputs.iter().filter(|input| !constants.contains(&*input.name)).collect()
    }

    fn initializers(
        &self,
        graph: &wire::Graph,
        needed: &FxHashSet<&str>,
    ) -> Result<Attrs, Diagnostic> {
        let mut values = Attrs::new();
        for (at, name) in
            initializer_names(graph).enumerate().filter(|(_, name)| needed.contains(name))
        {
            let value = match at.checked_sub(graph.initializers.len()) {
                None => tensor::attr(&graph.initializers[at], self.folder),
                Some(at) => {
                    tensor::sparse(&graph.sparse_initializers[at], self.folder).map(Attr::from)
                }
            };
            let value = value.map_err(|cause| refusal(format!("initializer {name:?}: {cause}")))?;
            if values.insert(name.into(), value.clone()).is_some_and(|earlier| earlier != value) {
                return Err(refusal(format!(
                    "initializer {name:?} is given twice, with different values"
                )));
            }
        }
        Ok(values)
    }
}

/// A function under construction.
pub(super) struct FuncImporter<'i, 'm> {
    importer: &'i mut Importer<'m>,
    func: Func,
    /// The version of the default domain that the nodes are written in.
    opset: i64,
    /// The attributes of the call that this function is an instance for. The main graph has no
    /// call.
    bound: Option<Attrs>,
    region: Region,
    /// The names of each open graph, outermost first. `None` is an input that a call leaves out.
    scopes: Vec<FxHashMap<&'m str, Option<Value>>>,
    /// The names in the outermost graph that stand for inputs, whichever node computes them too.
    fed: FxHashSet<&'m str>,
    /// The values of each input that is a map, by its keys, for which its name stands.
    map_values: FxHashMap<Value, Value>,
}

impl<'i, 'm> FuncImporter<'i, 'm> {
    pub fn new(
        importer: &'i mut Importer<'m>,
        func: Func,
        opset: i64,
        bound: Option<Attrs>,
    ) -> Self {
        Self {
            importer,
            region: func.body(),
            func,
            opset,
            bound,
            scopes: vec![FxHashMap::default()],
            fed: FxHashSet::default(),
            map_values: FxHashMap::default(),
        }
    }

    pub fn argument(&mut self, name: &'m str, ty: Type, loc: &Loc) -> Result<(), Diagnostic> {
        let value = self.func.add_arg(self.region, ty);
        self.define(name, Some(value), loc)
    }

    fn map_argument(
        &mut self,
        name: &'m str,
        types: [Type; 2],
        loc: &Loc,
    ) -> Result<(), Diagnostic> {
        let [keys, values] = types.map(|ty| self.func.add_arg(self.region, ty));
        self.map_values.insert(keys, values);
        self.define(name, Some(keys), loc)
    }

    pub fn omitted_argument(&mut self, name: &'m str, loc: &Loc) -> Result<(), Diagnostic> {
        self.define(name, None, loc)
    }

    pub fn nodes(&mut self, nodes: &[&'m wire::Node], hints: &Hints) -> Result<(), Diagnostic> {
        self.importer.nodes_imported += nodes.len();
        if self.importer.nodes_imported > MAX_OPS {
            return Err(refusal(format!("the model has more nodes than the limit of {MAX_OPS}")));
        }
        for node in nodes {
            self.node(node, hints)?;
        }
        Ok(())
    }

    /// Returns the named values.
    pub fn finish(mut self, outputs: &[&str], loc: &Loc) -> Result<Func, Diagnostic> {
        let results = self.terminate(Op::Return, outputs, loc)?;
        self.func.set_result_types(self.func.types(&results));
        Ok(self.func)
    }

    fn contents(
        &mut self,
        graph: &'m wire::Graph,
        mut values: Attrs,
        nodes: &[&'m wire::Node],
    ) -> Result<(), Diagnostic> {
        for name in initializer_names(graph) {
            let Some(value) = values.remove(name) else {
                continue;
            };
            let loc = Loc::default().with_node(name);
            let ty = stored_type(&value);
            let op = Op::source("onnx.Constant", [("value".into(), value)].into());
            let constant =
                self.func.insert_value(Point::End(self.region), NewOp::new(op, &[], &loc), ty);
            self.define(name, Some(constant), &loc)?;
        }
        self.nodes(
            nodes,
            &graph.hints.iter().chain(&graph.outputs).map(|hint| (&*hint.name, hint)).collect(),
        )
    }

    fn node(&mut self, node: &'m wire::Node, hints: &Hints) -> Result<(), Diagnostic> {
        let loc = node_loc(node);
        let refuse = |message| Diagnostic::new(&loc, message);
        let lists = if node.domain == ML_DOMAIN { Lists::Tensors } else { Lists::Arrays };
        let folder = self.importer.folder;
        let attrs = attribute::convert_all(&node.attributes, lists, self.bound.as_ref(), folder)
            .map_err(refuse)?;
        let operands = self.operands(node).map_err(refuse)?;
        let mut outputs = &node.outputs[..];
        let new = match self.importer.functions.callee(node) {
            Some(function) => {
                let given: Vec<_> = operands.iter().map(Option::is_some).collect();
                let call = self.importer.call(node, &given, function, attrs, &loc)?;
                NewOp::new(call, &operands.into_iter().flatten().collect::<Vec<_>>(), &loc)
            }
            None => {
                let opset = self.opset_of(node);
                if let Some(signature) = signature::find(node, opset) {
                    signature.check(node, opset).map_err(refuse)?;
                    outputs = signature.results_of(node);
                }
                let operands = self.with_placeholders(operands, &loc);
                let regions =
                    attribute::subgraphs(node).into_iter().map(|graph| self.subgraph(graph, &loc));
                let regions = regions.collect::<Result<Vec<_>, _>>()?;
                NewOp::new(Op::source(op_name(node), attrs), &operands, &loc).regions(regions)
            }
        };
        let hint = |name: &String| {
            let declared = hints.get(&**name).and_then(|hint| hint.ty.as_ref());
            types::convert(declared.filter(|ty| !maps::is_sequence_of_maps(ty)))
        };
        let id = self.func.insert(Point::End(self.region), new.results(outputs.iter().map(hint)));
        for (name, result) in outputs.iter().zip(self.func.results(id).to_vec()) {
            // An output that is left out has no name.
            if !name.is_empty() {
                self.define(name, Some(result), &loc)?;
            }
        }
        Ok(())
    }

    /// The version of a node's domain, if that is one of the three whose operators Tenon knows.
    fn opset_of(&self, node: &wire::Node) -> i64 {
        if is_default_domain(&node.domain) {
            self.opset
        } else if node.domain == ML_DOMAIN {
            ML_DIALECT.version(&self.importer.module)
        } else {
            MICROSOFT_DIALECT.version(&self.importer.module)
        }
    }

    fn subgraph(&mut self, graph: &'m wire::Graph, loc: &Loc) -> Result<Region, Diagnostic> {
        self.importer.enter(loc)?;
        let region = self.func.new_region();
        let outer = std::mem::replace(&mut self.region, region);
        self.scopes.push(FxHashMap::default());

        let nodes = order::sorted(&graph.nodes, None, &[])?;
        let outputs = output_names(graph);
        let mut needed = needed_names(&nodes, &outputs);
        for input in self.importer.inputs(graph) {
            needed.remove(&*input.name);
            self.argument(&input.name, types::convert(input.ty.as_ref()), loc)?;
        }
        self.contents(graph, self.importer.initializers(graph, &needed)?, &nodes)?;
        self.terminate(Op::source("onnx.Yield", Attrs::new()), &outputs, loc)?;

        self.scopes.pop();
        self.region = outer;
        self.importer.leave();
        Ok(region)
    }

    fn terminate(&mut self, op: Op, outputs: &[&str], loc: &Loc) -> Result<Vec<Value>, Diagnostic> {
        let output = |name: &&str| {
            let missing = || {
                Diagnostic::new(loc, format!("the graph has no tensor named {name:?} to output"))
            };
            let value = self.lookup(name).flatten().ok_or_else(missing)?;
            if self.map_values.contains_key(&value) {
                return Err(Diagnostic::new(loc, format!("the map {name:?} cannot be an output")));
            }
            Ok(value)
        };
        let values = outputs.iter().map(output).collect::<Result<Vec<_>, _>>()?;
        self.func.insert(Point::End(self.region), NewOp::new(op, &values, loc));
        Ok(values)
    }

    /// Drops the omitted operands at the end, and fills the other gaps with `onnx.NoValue`.
    fn with_placeholders(&mut self, mut operands: Vec<Option<Value>>, loc: &Loc) -> Vec<Value> {
        while operands.pop_if(|operand| operand.is_none()).is_some() {}
        let mut placeholder = || {
            let new = NewOp::new(Op::source("onnx.NoValue", Attrs::new()), &[], loc);
            self.func.insert_value(Point::End(self.region), new, Type::None)
        };
        operands.into_iter().map(|operand| operand.unwrap_or_else(&mut placeholder)).collect()
    }

    fn operands(&self, node: &wire::Node) -> Result<Vec<Option<Value>>, String> {
        let mut operands = Vec::new();
        for name in &node.inputs {
            let operand = self.operand(name)?;
            operands.push(operand);
            if let Some(&values) = operand.and_then(|keys| self.map_values.get(&keys)) {
                if !maps::reads_a_map(node) {
                    return Err(format!(
                        "only CastMap and DictVectorizer can read the map {name:?}"
                    ));
                }
                operands.push(Some(values));
            }
        }
        Ok(operands)
    }

    fn operand(&self, name: &str) -> Result<Option<Value>, String> {
        match name {
            "" => Ok(None),
            _ => {
                self.lookup(name).ok_or_else(|| format!("it reads {name:?}, which nothing defines"))
            }
        }
    }

    fn lookup(&self, name: &str) -> Option<Option<Value>> {
        self.scopes.iter().rev().find_map(|scope| scope.get(name).copied())
    }

    fn define(&mut self, name: &'m str, value: Option<Value>, loc: &Loc) -> Result<(), Diagnostic> {
        if self.scopes.len() == 1 && self.fed.contains(name) {
            return Ok(());
        }
        match self.scopes.last_mut().and_then(|scope| scope.insert(name, value)) {
            Some(_) => Err(Diagnostic::new(loc, format!("the name {name:?} is defined twice"))),
            None => Ok(()),
        }
    }
}

/// A declaration for each tensor in `feed`.
pub(super) fn fed_inputs(
    graph: &wire::Graph,
    feed: &[String],
) -> Result<Vec<wire::Declaration>, Diagnostic> {
    let mut fed: Vec<wire::Declaration> = Vec::new();
    for name in feed {
        if fed.iter().any(|input| input.name == *name) {
            continue;
        }
        let inputs = graph.inputs.iter().map(|input| &input.name);
        let results = graph.nodes.iter().flat_map(|node| &node.outputs);
        let mut known = inputs.chain(results).map(String::as_str).chain(initializer_names(graph));
        if name.is_empty() || !known.any(|known| known == name) {
            return Err(refusal(format!("cannot feed {name:?}: the graph has no such tensor")));
        }
        let mut declarations = graph.hints.iter().chain(&graph.outputs).chain(&graph.inputs);
        let declared = declarations.find(|declared| declared.name == *name).cloned();
        fed.push(
            declared.unwrap_or(wire::Declaration { name: name.clone(), ..Default::default() }),
        );
    }
    Ok(fed)
}

/// The names of the dense initializers, then those of the sparse ones.
pub(super) fn initializer_names(graph: &wire::Graph) -> impl Iterator<Item = &str> {
    let sparse = graph
        .sparse_initializers
        .iter()
        .map(|sparse| sparse.values.as_ref().map_or("", |values| &values.name));
    graph.initializers.iter().map(|tensor| tensor.name.as_str()).chain(sparse)
}

/// A node without a name goes by that of its first result.
pub(super) fn node_loc(node: &wire::Node) -> Loc {
    let mut names = std::iter::once(&node.name).chain(&node.outputs);
    Loc::default().with_node(names.find(|name| !name.is_empty()).unwrap_or(&node.operator).as_str())
}

pub(super) fn op_name(node: &wire::Node) -> String {
    let is_plain = node.operator.chars().all(|letter| letter.is_ascii_alphanumeric());
    // Whatever a file calls its operator, it never becomes a terminator or a placeholder.
    if is_default_domain(&node.domain)
        && is_plain
        && !matches!(&*node.operator, "" | "Yield" | "NoValue")
    {
        format!("onnx.{}", node.operator)
    } else {
        format!("onnx.{}::{}", node.domain, node.operator.replace('.', "_"))
    }
}

fn input_names(inputs: &[&wire::Declaration]) -> Attr {
    Attr::array(inputs.iter().flat_map(|input| match maps::parts(input) {
        Some(parts) => parts.map(|(name, _)| name).into(),
        None => vec![input.name.clone()],
    }))
}

fn output_names(graph: &wire::Graph) -> Vec<&str> {
    graph.outputs.iter().map(|output| output.name.as_str()).collect()
}

fn needed_names<'a>(nodes: &[&'a wire::Node], outputs: &[&'a str]) -> FxHashSet<&'a str> {
    nodes.iter().flat_map(|node| order::reads(node)).chain(outputs.iter().copied()).collect()
}

fn stored_type(value: &Attr) -> Type {
    value
        .as_dense()
        .map(|dense| dense.ty().into())
        .or(value.as_type().cloned())
        .unwrap_or(Type::Any)
}

fn check_default(name: &str, default: &Attr, declared: &Type) -> Result<(), Diagnostic> {
    match default.as_dense() {
        Some(dense) if declared.is_compatible(&dense.ty().into()) => Ok(()),
        Some(_) => Err(refusal(format!(
            "initializer {name:?} does not have the type that its input declares"
        ))),
        None => {
            Err(refusal(format!("initializer {name:?} has an element type that is not supported")))
        }
    }
}

//! From a decoded file to a module of `tf` ops.

mod assignments;
mod attrs;
mod calls;
mod emit;
mod entry;
mod graph;
mod init_op;
mod list_settings;
mod messages;
mod prune;
mod resources;
mod results;
mod schedule;
mod seeds;
mod stacks;
mod state;
mod structure;
mod table_contents;
mod tables;
mod tensor_arrays;
mod variables;

use bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::{Attr, Attrs, Func, Module, Op, Type};
use tenon_model_files::Folder;

use crate::file::{Model, tensor};
use crate::proto::FunctionDef;
use crate::proto::attr_value::Value;
use crate::{Result, Selection, VariableUse, refusal};
use entry::Entry;
use graph::{Graph, NodeId, function_body, function_name};
use prune::{Effects, prune};

/// The most functions that dataflow loops and conditionals may turn into.
const MAX_OUTLINED: usize = 100_000;

/// The functions of a file, by name.
type Library<'a> = FxHashMap<&'a str, &'a FunctionDef>;

/// The selected part of a model, before it is pruned.
struct Threaded<'a> {
    module: Module,
    /// The functions of StableHLO modules.
    embedded: Vec<Func>,
    entry: Entry<'a>,
    written: Vec<state::Written>,
}

fn library(model: &Model) -> Library<'_> {
    let functions = model.graph.library.iter().flat_map(|library| &library.function);
    functions.map(|function| (function_name(function), function)).collect()
}

fn threaded<'a>(
    model: &'a Model,
    selection: &Selection,
    library: &Library,
    names: &mut Names,
) -> Result<Threaded<'a>> {
    let mut importer = Importer::new(library, names);
    let entry = Entry::select(model, selection)?;
    let main = emit::function(
        &mut importer,
        Module::ENTRY,
        &entry.graph,
        entry.input_types(),
        &entry.results,
    )?;
    let (mut module, embedded) = importer.finish(main)?;

    messages::resolve(&mut module);
    // These come before pruning, which would drop a write that only a control edge leads from.
    tensor_arrays::thread(&mut module)?;
    stacks::thread(&mut module)?;
    let written = state::thread(&mut module)?;
    Ok(Threaded { module, embedded, entry, written })
}

pub(crate) fn variable_use(model: &Model, selection: &Selection) -> Result<VariableUse> {
    let library = library(model);
    let Threaded { mut module, entry, written, .. } =
        threaded(model, selection, &library, &mut Names::new(&library))?;
    let inputs_kept = prune(&mut module, &entry.required_inputs(), Effects::Keep);
    let mut usage = VariableUse::default();
    for (variable, &is_kept) in written.iter().rev().zip(inputs_kept.iter().rev()) {
        let name = variable.name.as_str();
        usage.written.insert(name.to_owned());
        usage.read.extend(is_kept.then(|| name.to_owned()));
    }
    let constant = module.funcs().flat_map(variables::variables_in);
    usage.read.extend(constant.map(|(_, name)| name.as_str().to_owned()));
    Ok(usage)
}

pub(crate) fn import(model: &Model, folder: &Folder, selection: &Selection) -> Result<Module> {
    let library = library(model);
    let mut names = Names::new(&library);
    let Threaded { mut module, mut embedded, entry, written } =
        threaded(model, selection, &library, &mut names)?;
    if tables::are_read(&module) {
        // Only the tables that the outputs need are filled.
        let every_input = Vec::from_iter(0..entry.input_types().len() + written.len());
        prune(&mut module, &every_input, Effects::Keep);
        embedded.extend(tables::fill(&mut module, model, &library, folder, &mut names)?);
    }
    let inputs_kept = prune(&mut module, &entry.required_inputs(), Effects::Keep);
    entry.describe(&mut module, &inputs_kept);
    let variables_kept = &inputs_kept[inputs_kept.len() - written.len()..];
    state::describe(&mut module, written, variables_kept);
    if let Some(node) = &model.init_node {
        embedded.extend(init_op::apply(&mut module, &model.graph, &library, node, &mut names)?);
    }
    if list_settings::are_read(&module) {
        list_settings::thread(&mut module);
        let every_input = Vec::from_iter(0..inputs_kept.iter().filter(|&&kept| kept).count());
        prune(&mut module, &every_input, Effects::Keep);
    }
    seeds::number_streams(&mut module, &mut names)?;
    if let Some(node) = &model.restore_node {
        variables::restore(&mut module, &model.graph, &library, node, folder)?;
    }
    for func in embedded {
        module.insert(func);
    }
    module.drop_unreachable();
    Ok(module)
}

/// The names that functions have been given.
struct Names {
    taken: FxHashSet<String>,
    limit: usize,
}

impl Names {
    fn new(library: &Library) -> Self {
        // The outputs and the init op each import their own copy of a function.
        Self {
            taken: FxHashSet::from_iter([Module::ENTRY, Module::VARIABLES].map(str::to_owned)),
            limit: 2 * library.len() + MAX_OUTLINED,
        }
    }

    fn fresh(&mut self, wanted: &str) -> Result<String> {
        if self.taken.len() > self.limit {
            return Err(refusal(format!(
                "the graph has more than {MAX_OUTLINED} loops and branches"
            )));
        }
        let mut name = wanted.to_owned();
        while !self.taken.insert(name.clone()) {
            name = format!("{name}_{}", self.taken.len());
        }
        Ok(name)
    }
}

/// The module so far, and the library functions that it still lacks.
struct Importer<'a> {
    library: &'a Library<'a>,
    module: Module,
    symbols: FxHashMap<&'a str, Attr>,
    pending: Vec<(String, &'a FunctionDef)>,
    names: &'a mut Names,
    /// The functions of StableHLO modules. They join the module last, since the steps before know
    /// only `tf` ops.
    embedded: Vec<Func>,
}

impl<'a> Importer<'a> {
    fn new(library: &'a Library<'a>, names: &'a mut Names) -> Self {
        let mut module = Module::default();
        // Keeps the first place for the entry.
        module.insert(Func::new(Module::ENTRY));
        Self {
            library,
            module,
            symbols: FxHashMap::default(),
            pending: Vec::new(),
            names,
            embedded: Vec::new(),
        }
    }

    fn finish(mut self, entry: Func) -> Result<(Module, Vec<Func>)> {
        self.module.insert(entry);
        while let Some((name, function)) = self.pending.pop() {
            let (graph, results) = function_body(function)?;
            let args = function.signature.iter().flat_map(|signature| &signature.input_arg);
            let args = args.map(|arg| tensor::unranked(arg.r#type)).collect();
            let func = emit::function(&mut self, &name, &graph, args, &results)?;
            self.add(func);
        }
        Ok((self.module, self.embedded))
    }

    /// Adds a private function, and returns its symbol.
    fn add(&mut self, mut func: Func) -> Attr {
        func.set_public(false);
        let symbol = Attr::Symbol(func.name().clone());
        self.module.insert(func);
        symbol
    }

    /// The symbol of a library function, which will be imported.
    fn symbol(&mut self, name: &str) -> Result<Attr, String> {
        let (&name, &function) = self
            .library
            .get_key_value(name)
            .ok_or_else(|| format!("the library has no function {name:?}"))?;
        if !self.symbols.contains_key(name) {
            let unique = self.names.fresh(name).map_err(|error| error.to_string())?;
            self.symbols.insert(name, Attr::Symbol(unique.as_str().into()));
            self.pending.push((unique, function));
        }
        Ok(self.symbols[name].clone())
    }

    /// Imports the StableHLO module of an `XlaCallModule`, and gives the attributes that say how to
    /// call it.
    fn embed(&mut self, module: &Bytes, attrs: &Attrs) -> Result<Attrs, String> {
        let strings = |name: &str| {
            attrs.get(name).and_then(Attr::as_array).into_iter().flatten().filter_map(Attr::as_str)
        };
        if strings("dim_args_spec").next().is_some() {
            return Err(
                "modules that take extents as arguments, by dim_args_spec, are not supported"
                    .into(),
            );
        }
        let mut rename =
            |name: &str| self.names.fresh(name).map(Into::into).map_err(|error| error.to_string());
        let mut funcs = tenon_stablehlo::import_embedded(module, &mut rename)?;
        if strings("disabled_checks").any(|check| check == "shape_assertions") {
            for func in &mut funcs {
                tenon_stablehlo::drop_shape_assertions(func);
            }
        }
        let entry = &funcs[0];
        let mut attrs = Attrs::from([("module".into(), Attr::Symbol(entry.name().clone()))]);
        let first_type = entry.args(entry.body()).first().and_then(|&arg| entry.ty(arg).element());
        attrs.extend(first_type.map(|element| ("Tfirst".into(), element.into())));
        self.embedded.extend(funcs);
        Ok(attrs)
    }

    /// A node's op, and the types of its results.
    fn op(&mut self, graph: &Graph, node: NodeId) -> Result<(Op, Vec<Type>)> {
        let fault = |cause| graph.fault(node, cause);
        let op = graph.op(node);
        if let Some(signature) =
            self.library.get(op).and_then(|function| function.signature.as_ref())
        {
            // A node may name a function as its op.
            let types =
                signature.output_arg.iter().map(|arg| tensor::unranked(arg.r#type)).collect();
            let callee = ("f".into(), self.symbol(op).map_err(fault)?);
            return Ok((Op::source("tf.PartitionedCall", [callee].into()), types));
        }
        let mut attrs =
            attrs::convert(graph.def(node), &mut |name| self.symbol(name)).map_err(fault)?;
        if let ("XlaCallModule", Some(Value::S(module))) = (op, graph.attr(node, "module")) {
            let call = self.embed(module, &attrs).map_err(fault)?;
            attrs.extend(call);
        }
        let types = match (op, attrs.get("value"), graph.attr(node, "dtype")) {
            ("Const", Some(Attr::Dense(value)), _) => vec![value.ty().into()],
            ("VarHandleOp", _, Some(&Value::Type(number))) => {
                vec![Type::Resource(tensor::unranked(number).as_tensor().cloned())]
            }
            _ => results::types(graph.def(node))
                .unwrap_or_else(|| vec![Type::Any; graph.results_read(node)]),
        };
        Ok((Op::source(format!("tf.{op}"), attrs), types))
    }
}

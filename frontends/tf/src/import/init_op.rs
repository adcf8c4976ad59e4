//! What a SavedModel's init op does to the variables that the outputs read.
//!
//! TensorFlow runs that op once, after it has restored the variables. Most only fill lookup tables,
//! and reach no variable that matters here. Any other becomes a function without effects, from the
//! saved values to the final ones, and the model calls it in place of those variables. All that it
//! reads is constant, so it folds when the model is compiled.
//!
//! ```text
//! %w = tf.VarHandleOp {shared_name = "w"}        %w = tf.PartitionedCall {f = @init}
//! ```

use indexmap::IndexSet;
use rustc_hash::FxHashSet;
use tenon_ir::{Attr, Func, Loc, Module, NewOp, Op, OpId, Point, Type};

use super::calls::append_results;
use super::graph::Graph;
use super::prune::{Effects, prune};
use super::resources::fault;
use super::variables::{VariableName, variables_in};
use super::{Importer, Library, Names, assignments, emit, tensor_arrays};
use crate::proto::attr_value::Value as AttrValue;
use crate::proto::{GraphDef, NodeDef};
use crate::support::is_variable;
use crate::{Result, ops, refusal};

/// Returns the functions of the StableHLO modules that the init op calls, which must join the
/// module last.
pub(super) fn apply(
    module: &mut Module,
    graph: &GraphDef,
    library: &Library,
    node: &str,
    names: &mut Names,
) -> Result<Vec<Func>> {
    let read: FxHashSet<_> = module.funcs().flat_map(variables_in).map(|(_, name)| name).collect();
    if read.is_empty() {
        return Ok(Vec::new());
    }
    let mut graph = Graph::new(&graph.node)?;
    let root =
        graph.node(node).map_err(|cause| refusal(format!("the init op is missing: {cause}")))?;
    graph.reach(&[], &[root])?;
    let mut wanted = reached_variables(&graph, library);
    wanted.retain(|name| read.contains(name));
    if wanted.is_empty() {
        return Ok(Vec::new());
    }

    let symbol = names.fresh("init")?;
    let (mut init, embedded) = final_values(&graph, library, &wanted, names)?;
    for func in module.funcs_mut() {
        call_in_place_of_variables(func, &symbol, &wanted);
    }
    let entry = init.func_mut(Module::ENTRY).expect("the init op has been imported");
    entry.set_name(symbol.into());
    entry.set_public(false);
    for func in init.funcs() {
        module.insert(func.clone());
    }
    Ok(embedded)
}

/// The variables among the reached nodes, and in all functions that those may run.
fn reached_variables(graph: &Graph, library: &Library) -> IndexSet<VariableName> {
    let mut pending: Vec<&NodeDef> = graph.reached().map(|node| graph.def(node)).collect();
    let mut entered = FxHashSet::default();
    let mut variables = IndexSet::new();
    while let Some(def) = pending.pop() {
        if is_variable(&def.op) {
            variables.insert(VariableName::of_node(def));
        }
        let mut callees = vec![&def.op];
        for attr in def.attr.values() {
            match &attr.value {
                Some(AttrValue::Func(function)) => callees.push(&function.name),
                Some(AttrValue::List(list)) => {
                    callees.extend(list.func.iter().map(|function| &function.name))
                }
                _ => {}
            }
        }
        for callee in callees {
            if let Some(function) = library.get(&**callee).filter(|_| entered.insert(callee)) {
                pending.extend(&function.node_def);
            }
        }
    }
    variables
}

/// A module whose entry returns what the `wanted` variables hold once the graph has run, and its
/// StableHLO functions.
fn final_values(
    graph: &Graph,
    library: &Library,
    wanted: &IndexSet<VariableName>,
    names: &mut Names,
) -> Result<(Module, Vec<Func>)> {
    let mut importer = Importer::new(library, names);
    let entry = emit::function(&mut importer, Module::ENTRY, graph, Vec::new(), &[])?;
    let (mut module, embedded) = importer.finish(entry)?;
    tensor_arrays::thread(&mut module)?;
    let variables = assignments::thread(&mut module)?;
    let last = wanted.iter().map(|name| Some(variables.get(name)?.last));
    let last: Option<Vec<_>> = last.collect();
    let last = last.ok_or_else(|| refusal("the init op opens a variable inside a function"))?;
    append_results(module.func_mut(Module::ENTRY).expect("it has been imported"), &last);
    // Filling a table, the usual effect, cannot matter: `table_contents` follows that.
    prune(&mut module, &[], Effects::Drop);

    for func in module.funcs() {
        let is_random =
            |&id: &OpId| func.op(id).name().strip_prefix("tf.").is_some_and(ops::is_random);
        if let Some(id) = func.ops(func.body()).find(is_random) {
            let cause =
                "the init op gives a variable random values, so it would differ from load to load";
            return Err(fault(func, id, cause));
        }
    }
    Ok((module, embedded))
}

fn call_in_place_of_variables(func: &mut Func, init: &str, wanted: &IndexSet<VariableName>) {
    let mut replaced = Vec::new();
    for (id, name) in variables_in(func) {
        replaced.extend(wanted.get_index_of(&name).map(|position| (id, position)));
    }
    if replaced.is_empty() {
        return;
    }
    let call = Op::source("tf.PartitionedCall", [("f".into(), Attr::Symbol(init.into()))].into());
    let call = NewOp::new(call, &[], &Loc::default().with_node(init))
        .results(vec![Type::Any; wanted.len()]);
    let call = func.insert(Point::Start(func.body()), call);
    for (id, position) in replaced {
        let value = func.results(call)[position];
        func.set_type(value, func.ty(func.results(id)[0]).clone());
        func.replace_op(id, &[value]);
    }
}

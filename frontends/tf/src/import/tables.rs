//! Gives each op that reads a lookup table the table's keys and values, in place of its handle.
//!
//! A table does not change once the model is loaded, so its contents are a function without
//! arguments, which folds to two constants. [`table_contents`](super::table_contents) makes that.
//!
//! ```text
//! %t = tf.HashTableV2                         %keys, %values = tf.PartitionedCall {f = @table}
//! %y = tf.LookupTableFindV2 %t, %x, %else     %y = tf.LookupTableFindV2 %keys, %values, %x, %else
//! ```
//!
//! A function may be called with different tables. There a `tf.Case` chooses by the handle, which
//! lowers to the table's number.

use std::collections::hash_map::Entry;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;
use tenon_ir::{Attr, Attrs, Func, Module, NewOp, Op, OpId, Point, Type, Value};
use tenon_model_files::Folder;

use super::calls::{Callees, return_op};
use super::resources::fault;
use super::table_contents::{Sources, Table, TableName, fills_a_table};
use super::{Library, Names};
use crate::Result;
use crate::file::Model;

/// A value, and the position of its function.
type ModuleValue = (usize, Value);

/// The name of an op without its dialect and its version.
pub(super) fn unversioned(func: &Func, id: OpId) -> &str {
    let name = func.op(id).name().trim_start_matches("tf.");
    name.strip_suffix("V2").unwrap_or(name)
}

pub(super) fn reads_a_table(op: &str) -> bool {
    matches!(op, "LookupTableFind" | "LookupTableSize" | "LookupTableExport")
}

pub(super) fn are_read(module: &Module) -> bool {
    module.funcs().any(|func| !readers(func).is_empty())
}

fn readers(func: &Func) -> Vec<OpId> {
    let has_handle = |id: OpId| !func.operands(id).is_empty();
    func.ops(func.body())
        .filter(|&id| reads_a_table(unversioned(func, id)) && has_handle(id))
        .collect()
}

/// Returns the functions of the StableHLO modules that filling the tables calls, which must join
/// the module last.
pub(super) fn fill(
    module: &mut Module,
    model: &Model,
    library: &Library,
    folder: &Folder,
    names: &mut Names,
) -> Result<Vec<Func>> {
    let mut tables = IndexMap::new();
    let origins = number_tables(module, &mut tables);
    let reaching = reaching_tables(module, origins);

    let mut sources = Sources::new(model, library, folder);
    let mut symbols = FxHashMap::default();
    for (position, func) in module.funcs_mut().enumerate() {
        for id in readers(func) {
            let Some(numbers) = reaching.get(&(position, func.operands(id)[0])) else {
                return Err(fault(
                    func,
                    id,
                    "its table is of a kind that is not supported, or cannot be traced",
                ));
            };
            for &number in numbers {
                if let Entry::Vacant(symbol) = symbols.entry(number) {
                    symbol.insert(sources.contents(&tables[number], names)?);
                }
            }
            pass_contents(func, id, numbers, &symbols);
        }
    }
    if model.init_node.is_none() {
        drop_static_fills(module, &reaching, &tables);
    }
    Ok(sources.finish(module))
}

/// Gives each op that opens a table the attribute `number`, and returns their results with it.
fn number_tables(
    module: &mut Module,
    tables: &mut IndexMap<TableName, Table>,
) -> Vec<(ModuleValue, usize)> {
    let mut origins = Vec::new();
    for (position, func) in module.funcs_mut().enumerate() {
        for id in func.walk(func.body()) {
            let Some(table) = Table::opened_by(func, id) else { continue };
            let entry = tables.entry(table.name.clone());
            let number = entry.index();
            entry.or_insert(table);
            let mut attrs = func.op(id).attrs();
            attrs.insert("number".into(), Attr::Int(number as i64));
            func.set_op(id, Op::source(func.op(id).name(), attrs));
            origins.push(((position, func.results(id)[0]), number));
        }
    }
    origins
}

/// The numbers of the tables that each handle may be one to.
fn reaching_tables(
    module: &Module,
    mut pending: Vec<(ModuleValue, usize)>,
) -> FxHashMap<ModuleValue, IndexSet<usize>> {
    let flows = flows(module);
    let mut reaching = FxHashMap::<_, IndexSet<_>>::default();
    while let Some((value, number)) = pending.pop() {
        if reaching.entry(value).or_default().insert(number) {
            pending.extend(flows.get(&value).into_iter().flatten().map(|&next| (next, number)));
        }
    }
    reaching
}

/// For each value, those that it is handed on as.
fn flows(module: &Module) -> FxHashMap<ModuleValue, Vec<ModuleValue>> {
    let positions: FxHashMap<_, _> = module.funcs().map(Func::name).zip(0..).collect();
    let mut flows = FxHashMap::<_, Vec<_>>::default();
    let mut connect = |from: &Func, sources: &[Value], to: &Func, targets: &[Value]| {
        for (&source, &target) in sources.iter().zip(targets) {
            let target = (positions[to.name()], target);
            flows.entry((positions[from.name()], source)).or_default().push(target);
        }
    };
    for func in module.funcs() {
        for id in func.ops(func.body()) {
            let operands = func.operands(id);
            if matches!(func.op(id).name(), "tf.Identity" | "tf.IdentityN") {
                connect(func, operands, func, func.results(id));
            }
            let Some(Callees { selectors, bodies, test }) = Callees::of(module, func, id) else {
                continue;
            };
            for callee in bodies.iter().chain(&test) {
                connect(func, &operands[selectors..], callee, callee.args(callee.body()));
            }
            for body in bodies {
                let returned = body.operands(return_op(body));
                connect(body, returned, func, func.results(id));
                if let Some(test) = test {
                    connect(func, operands, func, func.results(id));
                    connect(body, returned, body, body.args(body.body()));
                    connect(body, returned, test, test.args(test.body()));
                }
            }
        }
    }
    flows
}

fn pass_contents(
    func: &mut Func,
    id: OpId,
    numbers: &IndexSet<usize>,
    symbols: &FxHashMap<usize, Attr>,
) {
    let mut operands = func.operands(id).to_vec();
    let first = &symbols[&numbers[0]];
    let call = if numbers.len() == 1 {
        let call = Op::source("tf.PartitionedCall", Attrs::from([("f".into(), first.clone())]));
        NewOp::new(call, &[], func.loc(id))
    } else {
        // The branches of the tables that cannot get here are never taken.
        let branch = |number| if numbers.contains(&number) { &symbols[&number] } else { first };
        let last = numbers.iter().fold(0, |last, &number| number.max(last));
        let branches = Attr::array((0..=last).map(branch).cloned());
        let case = Op::source("tf.Case", Attrs::from([("branches".into(), branches)]));
        NewOp::new(case, &operands[..1], func.loc(id))
    };
    let call = func.insert(Point::Before(id), call.results([Type::Any, Type::Any]));
    operands.splice(..1, func.results(call).iter().copied());
    func.set_operands(id, &operands);
}

/// A graph without an init op may have its outputs wait for a table to be filled, which has now
/// been done.
fn drop_static_fills(
    module: &mut Module,
    reaching: &FxHashMap<ModuleValue, IndexSet<usize>>,
    tables: &IndexMap<TableName, Table>,
) {
    let entry = module.func_mut(Module::ENTRY).expect("the entry has been imported");
    for id in entry.walk(entry.body()) {
        let numbers = entry.operands(id).first().and_then(|&handle| reaching.get(&(0, handle)));
        let is_static = numbers.is_some_and(|all| all.iter().all(|&it| !tables[it].is_mutable));
        if is_static && fills_a_table(unversioned(entry, id)) && entry.results(id).is_empty() {
            entry.erase(id);
        }
    }
}

//! Makes inner values of a function its inputs, for the formats that reach the driver whole.
//!
//! A value goes by the name of an output, or by that of the node which computes it: `node` for its
//! first result, and `node:1` for its second.

use rustc_hash::FxHashSet;
use tenon_ir::{Attr, Func, Module, Op, Type, Value};

use crate::error::Error;
use crate::interface::{entry, input_names, output_names, strings, variable_count};

pub(crate) fn feed(module: &mut Module, names: &[String]) -> Result<(), Error> {
    let mut func = entry(module)?.clone();
    let body = func.body();
    let mut inputs: Vec<_> =
        input_names(&func)?.into_iter().zip(func.args(body).to_vec()).collect();
    let variables = inputs.split_off(inputs.len() - variable_count(&func)?);

    let outputs = output_names(&func)?;
    let mut replaced = FxHashSet::default();
    for name in names {
        if inputs.iter().any(|(input, _)| input == name) {
            continue;
        }
        let refused = |cause| Error::model(format!("cannot feed {name:?}: {cause}"));
        let value = find(&func, &outputs, name).map_err(refused)?;
        let argument = func.add_arg(body, func.ty(value).without_symbols());
        func.replace_all_uses(value, argument);
        inputs.push((name.clone(), argument));
        replaced.insert(value);
    }
    let unread = erase_unread(&mut func, replaced);
    let mut pruned: Vec<_> = strings(&func, "pruned_inputs").collect();
    pruned.extend(inputs.extract_if(.., |(_, input)| unread.contains(input)).map(|(name, _)| name));

    // The variables must stay last.
    for (name, old) in variables {
        let new = func.add_arg(body, func.ty(old).clone());
        func.replace_all_uses(old, new);
        inputs.push((name, new));
    }
    let kept: FxHashSet<_> = inputs.iter().map(|&(_, argument)| argument).collect();
    let arguments = func.args(body).to_vec();
    func.retain_args(body, |position| kept.contains(&arguments[position]));
    let attrs = func.attrs_mut();
    attrs.insert("inputs".into(), Attr::array(inputs.iter().map(|(name, _)| name.as_str())));
    attrs.insert("pruned_inputs".into(), Attr::array(pruned.iter().map(String::as_str)));
    module.insert(func);
    module.drop_unreachable();
    Ok(())
}

/// The value of a name, or why there is none.
fn find(func: &Func, outputs: &[String], name: &str) -> Result<Value, &'static str> {
    let output = outputs.iter().position(|output| output == name);
    if let Some((position, returned)) = output.zip(func.yielded(func.body())) {
        return Ok(returned[position]);
    }
    let numbered = name.rsplit_once(':').and_then(|(node, at)| Some((node, at.parse().ok()?)));
    let mut found = Vec::new();
    // One node becomes many `core` ops, and nothing says which gives its result.
    for id in func.ops(func.body()).filter(|&id| matches!(func.op(id), Op::Source { .. })) {
        for (node, position) in [(name, 0usize)].into_iter().chain(numbered) {
            if func.loc(id).node() == Some(node) {
                found.extend(func.results(id).get(position));
            }
        }
    }
    match found[..] {
        [value] if matches!(func.ty(value), Type::Resource(_)) => Err("it is a handle"),
        [value] => Ok(value),
        [] => Err("no output and no node of the entry function has that name"),
        _ => Err("several nodes have that name"),
    }
}

/// Erases the ops that were there only for these values, and returns the arguments that were.
fn erase_unread(func: &mut Func, mut candidates: FxHashSet<Value>) -> FxHashSet<Value> {
    // Each op comes after all that it reads, so one walk backwards finds them.
    for id in func.ops(func.body()).collect::<Vec<_>>().into_iter().rev() {
        let results = func.results(id);
        let was_needed = results.iter().any(|result| candidates.contains(result));
        if was_needed && results.iter().all(|&result| func.uses(result).is_empty()) {
            candidates.extend(func.inputs(id));
            func.erase(id);
        }
    }
    let arguments = func.args(func.body()).iter().copied();
    arguments.filter(|&it| candidates.contains(&it) && func.uses(it).is_empty()).collect()
}

//! Says why an op waits for a run: what it needs to know of which operand, and where that comes
//! from.

use std::collections::VecDeque;

use indexmap::IndexSet;
use rustc_hash::FxHashSet;
use tenon_ir::build::Builder;
use tenon_ir::rebuild::Activation;
use tenon_ir::{Attr, Diagnostic, DispatchKey, Func, Loc, Op, OpId, Value};

use super::needs::{Need, is_unknown, needs_behind};
use crate::lowerer::lowered_loc;

/// How many origins a remark names.
const MAX_ORIGINS: usize = 4;

/// For example, `needs the value of operand 1, which comes from input "axes"`.
pub(super) fn why_it_waits(
    b: &Builder,
    activation: &Activation,
    id: OpId,
    need: &Need,
) -> Diagnostic {
    let func = activation.func();
    let input = match func.operands(id).iter().position(|&operand| operand == need.input) {
        Some(position) => format!("operand {position}"),
        None => "a value that its body reads".to_owned(),
    };

    let origins = origins(b, activation.get(need.input), need.key);
    let named: Vec<_> = origins.iter().take(MAX_ORIGINS).map(String::as_str).collect();
    let mut message = format!(
        "needs the {} of {input}, which comes from {}",
        need.key.name(),
        named.join(" and ")
    );
    if origins.len() > MAX_ORIGINS {
        message += &format!(" and {} more", origins.len() - MAX_ORIGINS);
    }
    if let Some(producer) = func.def(need.input).map(|id| describe_op(&lowered_loc(func, id)))
        && !origins.contains(&producer)
    {
        message += &format!(", through {producer}");
    }
    Diagnostic::new(&lowered_loc(func, id), message)
}

/// The inputs of the model, and the ops, at which the knowledge of a value is lost.
fn origins(b: &Builder, value: Value, key: DispatchKey) -> IndexSet<String> {
    let func = b.func();
    let mut origins = IndexSet::new();
    let mut seen = FxHashSet::default();
    let mut pending = VecDeque::from([(value, key)]);
    while let Some((value, key)) = pending.pop_front() {
        if !seen.insert((value, key)) {
            continue;
        }
        let Some(id) = func.def(value) else {
            origins.insert(describe_argument(&func, value, key));
            continue;
        };
        let mut unknown = needs_behind(&func, id, key);
        unknown.retain(|&(input, key)| is_unknown(b.val(input), key));
        // A loop or a branch has a say of its own in what it gives, whatever it reads.
        let decides = !func.regions(id).is_empty() || matches!(func.op(id), Op::Dispatch { .. });
        if decides || unknown.is_empty() {
            origins.insert(describe_op(func.loc(id)));
        } else {
            pending.extend(unknown);
        }
    }
    origins
}

fn describe_argument(func: &Func, arg: Value, key: DispatchKey) -> String {
    let Some(position) = func.args(func.body()).iter().position(|&other| other == arg) else {
        return "a value that changes in the loop around it".to_owned();
    };
    let names = func.attrs().get("inputs").and_then(Attr::as_array);
    let input = match names.and_then(|names| names.get(position)?.as_str()) {
        Some(name) => format!("input {name:?}"),
        None => format!("input {position}"),
    };
    if key == DispatchKey::Shape { format!("the shape of {input}") } else { input }
}

fn describe_op(loc: &Loc) -> String {
    match (loc.node().filter(|node| !node.is_empty()), loc.source_op()) {
        (Some(node), Some(op)) => format!("node {node:?} ({})", op.escape_debug()),
        (Some(node), None) => format!("node {node:?}"),
        (None, Some(op)) => op.escape_debug().to_string(),
        (None, None) => "a core op".to_owned(),
    }
}

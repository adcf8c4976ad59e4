//! The kernels as a Graphviz graph.

use std::io::{Result, Write};

use indexmap::IndexSet;
use tenon_ir::{Attr, Func, Op, OpId, Region, Value};

use super::steps::{is_control_flow, is_step, region_name, sources, title};

pub fn write(func: &Func, out: &mut dyn Write) -> Result<()> {
    writeln!(
        out,
        "digraph model {{\nnode [shape=box fontname=\"sans-serif\" fontsize=10]\ngraph [fontname=\"sans-serif\"]"
    )?;
    // IR text need not name its inputs and outputs, and then they are not drawn.
    let names = |attr: &str| {
        func.attrs()
            .get(attr)
            .and_then(Attr::as_array)
            .unwrap_or_default()
            .iter()
            .filter_map(Attr::as_str)
    };
    for (name, arg) in names("inputs").zip(func.args(func.body())) {
        writeln!(out, "{arg} [shape=ellipse label={}]", label([format!("{name:?}")]))?;
    }
    let mut edges = IndexSet::new();
    nodes(func, func.body(), &mut edges, out)?;
    for (position, (name, &value)) in names("outputs").zip(results(func, func.body())).enumerate() {
        writeln!(out, "output{position} [shape=ellipse label={}]", label([format!("{name:?}")]))?;
        edges.extend(
            suppliers(func, &[value]).into_iter().map(|from| format!("{from} -> output{position}")),
        );
    }
    // An edge inside a cluster would draw both of its ends into that cluster.
    edges.iter().try_for_each(|edge| writeln!(out, "{edge}"))?;
    writeln!(out, "}}")
}

fn nodes(
    func: &Func,
    region: Region,
    edges: &mut IndexSet<String>,
    out: &mut dyn Write,
) -> Result<()> {
    for id in func.ops(region).filter(|&id| is_step(func, id)) {
        let (inputs, style) = if is_control_flow(func, id) {
            (func.operands(id).into(), "rounded")
        } else {
            (func.inputs(id), "solid")
        };
        writeln!(
            out,
            "{id} [style={style} label={}]",
            label([title(func, id)].into_iter().chain(sources(func, id)))
        )?;
        edges.extend(suppliers(func, &inputs).into_iter().map(|from| format!("{from} -> {id}")));
        for (position, &nested) in
            func.regions(id).iter().enumerate().filter(|_| is_control_flow(func, id))
        {
            writeln!(
                out,
                "subgraph cluster_{nested} {{\nlabel={}",
                label([region_name(func, id, position)])
            )?;
            nodes(func, nested, edges, out)?;
            writeln!(out, "}}")?;
            let yielded = suppliers(func, results(func, nested))
                .into_iter()
                .filter(|from| *from != id.to_string());
            edges.extend(yielded.map(|from| format!("{from} -> {id} [style=dashed]")));
        }
    }
    Ok(())
}

/// A region that always fails has none.
fn results(func: &Func, region: Region) -> &[Value] {
    func.yielded(region).unwrap_or_default()
}

/// The drawn nodes that values come from, looking through scalars and views.
fn suppliers(func: &Func, values: &[Value]) -> IndexSet<String> {
    let mut seen = IndexSet::<Value>::from_iter(values.iter().copied());
    let mut found = IndexSet::new();
    let mut next = 0;
    while let Some(&value) = seen.get_index(next) {
        let holder: Option<OpId> = func.parent_op(func.defining_region(value));
        match func.def(value) {
            Some(id) if is_step(func, id) => _ = found.insert(id.to_string()),
            Some(id) if matches!(func.op(id), Op::Dim { .. }) => {}
            Some(id) => seen.extend(func.operands(id)),
            None => _ = found.insert(holder.map_or(value.to_string(), |id| id.to_string())),
        }
        next += 1;
    }
    found
}

/// Lines as a quoted label in which nothing is markup.
fn label(lines: impl IntoIterator<Item = String>) -> String {
    let escaped =
        |line: String| line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    format!("\"{}\"", lines.into_iter().map(escaped).collect::<Vec<_>>().join("\\n"))
}

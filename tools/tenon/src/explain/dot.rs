//! The kernels as a Graphviz graph.

use std::io::{Result, Write};

use indexmap::IndexSet;
use tenon_ir::{Attr, Func, Op, OpId, Region, Value};

use super::steps::{inner_regions, is_control_flow, is_step, sources, title};

const PREAMBLE: &str = r#"digraph model {
node [shape=box fontname="sans-serif" fontsize=10]
graph [fontname="sans-serif"]"#;

pub fn write(func: &Func, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "{PREAMBLE}")?;
    let mut graph = Graph { func, out, edges: IndexSet::new() };
    for (name, arg) in names(func, "inputs").zip(func.args(func.body())) {
        graph.port(&arg.to_string(), name)?;
    }
    graph.region(func.body())?;
    let outputs = names(func, "outputs").zip(results(func, func.body()));
    for (position, (name, &value)) in outputs.enumerate() {
        let node = format!("output{position}");
        graph.port(&node, name)?;
        graph.connect(&[value], &node);
    }
    for edge in graph.edges {
        writeln!(out, "{edge}")?;
    }
    writeln!(out, "}}")
}

struct Graph<'a> {
    func: &'a Func,
    out: &'a mut dyn Write,
    /// Written last: an edge inside a cluster would draw both of its ends into that cluster.
    edges: IndexSet<String>,
}

impl Graph<'_> {
    fn port(&mut self, node: &str, name: &str) -> Result<()> {
        writeln!(self.out, "{node} [shape=ellipse label={}]", label([format!("{name:?}")]))
    }

    fn region(&mut self, region: Region) -> Result<()> {
        let func = self.func;
        for id in func.ops(region).filter(|&id| is_step(func, id)) {
            self.step(id)?;
        }
        Ok(())
    }

    fn step(&mut self, id: OpId) -> Result<()> {
        let func = self.func;
        let node = id.to_string();
        let label_of_step = label([title(func, id)].into_iter().chain(sources(func, id)));
        if !is_control_flow(func, id) {
            self.connect(&func.inputs(id), &node);
            return writeln!(self.out, "{node} [style=solid label={label_of_step}]");
        }

        // What its regions read is drawn to the steps inside them.
        self.connect(func.operands(id), &node);
        writeln!(self.out, "{node} [style=rounded label={label_of_step}]")?;
        for (name, inner) in inner_regions(func, id) {
            writeln!(self.out, "subgraph cluster_{inner} {{\nlabel={}", label([name]))?;
            self.region(inner)?;
            writeln!(self.out, "}}")?;
            for supplier in suppliers(func, results(func, inner)) {
                if supplier != node {
                    self.edges.insert(format!("{supplier} -> {node} [style=dashed]"));
                }
            }
        }
        Ok(())
    }

    fn connect(&mut self, values: &[Value], node: &str) {
        for supplier in suppliers(self.func, values) {
            self.edges.insert(format!("{supplier} -> {node}"));
        }
    }
}

/// IR text need not name its inputs and outputs, and then they are not drawn.
fn names<'f>(func: &'f Func, attribute: &str) -> impl Iterator<Item = &'f str> + use<'f> {
    let names = func.attrs().get(attribute).and_then(Attr::as_array);
    names.into_iter().flatten().filter_map(Attr::as_str)
}

/// A region that always fails has none.
fn results(func: &Func, region: Region) -> &[Value] {
    func.yielded(region).unwrap_or(&[])
}

/// The drawn nodes that values come from, looking through scalars and views.
fn suppliers(func: &Func, values: &[Value]) -> IndexSet<String> {
    let mut queue: IndexSet<_> = values.iter().copied().collect();
    let mut found = IndexSet::new();
    let mut next = 0;
    while let Some(&value) = queue.get_index(next) {
        next += 1;
        let Some(id) = func.def(value) else {
            // An input of the model, or a value that a loop carries.
            let holder = func.parent_op(func.defining_region(value));
            found.insert(holder.map_or(value.to_string(), |id| id.to_string()));
            continue;
        };
        if is_step(func, id) {
            found.insert(id.to_string());
        } else if !matches!(func.op(id), Op::Dim { .. }) {
            queue.extend(func.operands(id));
        }
    }
    found
}

/// Lines as a quoted label in which nothing is markup.
fn label(lines: impl IntoIterator<Item = String>) -> String {
    let escaped =
        |line: String| line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    format!("\"{}\"", lines.into_iter().map(escaped).collect::<Vec<_>>().join("\\n"))
}

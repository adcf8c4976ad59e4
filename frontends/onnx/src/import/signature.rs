//! What each operator has at each opset. A node with anything more is refused: its author meant
//! something by it, which the lowering would leave out.
//!
//! The table is `signatures.txt`, which `conformance/signatures.py` writes from the schemas of ONNX
//! and of ONNX Runtime.
//! Every attribute in it is read by its operator's lowering, unless that says why it has no effect.
//! The exception is `consumed_inputs`, with which opsets before 6 offered an operand's memory for
//! reuse.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use tenon_onnx_format::wire;

use super::{ML_DOMAIN, is_default_domain};
use crate::{MICROSOFT_DIALECT, ML_DIALECT};

/// In the table: any number of operands or results, or any attribute.
const ANY: &str = "*";

/// The attributes that hold a graph.
const GRAPH_ATTRIBUTES: [&str; 3] = ["body", "else_branch", "then_branch"];

/// Each operator's signatures, oldest first.
static SIGNATURES: LazyLock<FxHashMap<&str, Vec<Signature>>> = LazyLock::new(|| {
    let mut signatures = FxHashMap::<_, Vec<_>>::default();
    for line in include_str!("signatures.txt").lines().filter(|line| !line.starts_with('#')) {
        let (operator, signature) =
            Signature::parse(line).expect("the table of signatures is well formed");
        signatures.entry(operator).or_default().push(signature);
    }
    signatures
});

pub(super) struct Signature {
    since: i64,
    /// `None` if there may be any number.
    max_operands: Option<usize>,
    max_results: Option<usize>,
    attributes: Vec<&'static str>,
}

/// The signature of a node's operator. One that has none at this opset has no lowering either, and
/// is refused then.
pub(super) fn find(node: &wire::Node, opset: i64) -> Option<&'static Signature> {
    let signatures = if is_default_domain(&node.domain) {
        SIGNATURES.get(node.operator.as_str())?
    } else {
        // An operator that Tenon does not lower is for the crate that adds it to check.
        let name = format!("onnx.{}::{}", node.domain, node.operator);
        let dialect = if node.domain == ML_DOMAIN { &ML_DIALECT } else { &MICROSOFT_DIALECT };
        SIGNATURES.get(dialect.lowering(&name, opset)?.name())?
    };
    signatures.iter().rfind(|signature| signature.since <= opset)
}

/// Whether an attribute is a tool's private note, which ONNX allows on any node.
fn is_annotation(attribute: &wire::Attribute) -> bool {
    attribute.name.starts_with("__") && attribute.graph.is_none()
}

impl Signature {
    fn parse(line: &'static str) -> Option<(&'static str, Self)> {
        let limit = |word: &str| {
            if word == ANY { Some(None) } else { word.parse().ok().map(Some) }
        };
        let mut words = line.split(' ');
        let operator = words.next()?;
        let since = words.next()?.parse().ok()?;
        let max_operands = limit(words.next()?)?;
        let max_results = limit(words.next()?)?;
        Some((operator, Self { since, max_operands, max_results, attributes: words.collect() }))
    }

    pub fn check(&self, node: &wire::Node, opset: i64) -> Result<(), String> {
        let operator = &node.operator;
        let mut graphs = Vec::new();
        for attribute in node.attributes.iter().filter(|attribute| !is_annotation(attribute)) {
            let name = attribute.name.as_str();
            if !self.attributes.contains(&name) && !self.attributes.contains(&ANY) {
                return Err(format!("{operator} has no attribute {name:?} in opset {opset}"));
            }
            if attribute.graph.is_some() {
                if !GRAPH_ATTRIBUTES.contains(&name) {
                    return Err(format!("attribute {name:?} of {operator} cannot be a graph"));
                }
                if graphs.contains(&name) {
                    return Err(format!("attribute {name:?} is given twice"));
                }
                graphs.push(name);
            }
        }
        for (what, names, most) in [
            ("operand", &node.inputs, self.max_operands),
            ("result", &node.outputs, self.max_results),
        ] {
            let count = without_omitted_tail(names).len();
            if let Some(most) = most.filter(|&most| count > most) {
                return Err(format!(
                    "{operator} has at most {most} {what}s in opset {opset}, but the node has {count}"
                ));
            }
        }
        Ok(())
    }

    /// The names of a node's results. Where there may be any number, as of Split, those that are
    /// left out still count.
    pub fn results_of<'m>(&self, node: &'m wire::Node) -> &'m [String] {
        if self.max_results.is_some() { without_omitted_tail(&node.outputs) } else { &node.outputs }
    }
}

fn without_omitted_tail(names: &[String]) -> &[String] {
    let last_given = names.iter().rposition(|name| !name.is_empty());
    &names[..last_given.map_or(0, |last| last + 1)]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{DIALECT, OPSETS};

    #[test]
    fn every_lowering_has_a_signature_from_its_first_opset() {
        for lowering in
            [&DIALECT, &MICROSOFT_DIALECT, &ML_DIALECT].iter().flat_map(|it| it.lowerings())
        {
            let name = lowering.name();
            let (domain, operator) = name.split_once("::").unwrap_or(("", name));
            let node = wire::Node {
                domain: domain.into(),
                operator: operator.into(),
                ..Default::default()
            };
            assert!(
                find(&node, lowering.first_version().max(*OPSETS.start())).is_some(),
                "{}",
                lowering.name()
            );
        }
    }
}

//! Refuses, by name, the forms of an operator that Tenon lacks.

use tenon_ir::build::{Error, Result};
use tenon_ir::lower::Node;

/// Refuses a node that gives one of these integer attributes any value but 0.
pub(super) fn refuse_flags(node: &Node, names: &[&str]) -> Result<()> {
    for name in names {
        if node.attr_or(name, false)? {
            return Err(Error::unsupported(format!("attribute '{name}' is not supported")));
        }
    }
    Ok(())
}

/// Refuses a node that has one of the operands with these names, which start at position `first`.
pub(super) fn refuse_operands(node: &Node, first: usize, names: &[&str]) -> Result<()> {
    for (position, name) in (first..).zip(names) {
        if node.optional_operand(position).is_some() {
            return Err(Error::unsupported(format!("the operand '{name}' is not supported")));
        }
    }
    Ok(())
}

/// Refuses a node whose result at `position` is read.
pub(super) fn refuse_result(node: &Node, position: usize, name: &str) -> Result<()> {
    if node.is_result_used(position) {
        return Err(Error::unsupported(format!("the result '{name}' is not supported")));
    }
    Ok(())
}

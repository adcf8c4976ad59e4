//! Branches and loops. Their regions are lowered in place.

use super::prelude::*;

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        Lowering::multi("if", |node| {
            node.builder().if_else(
                node.operand(0)?,
                || node.inline_region(0, &[]),
                || node.inline_region(1, &[]),
            )
        }),
        Lowering::multi("case", |node| {
            let count = (0..).take_while(|&branch| node.region_types(branch).is_ok()).count();
            node.builder().switch(node.operand(0)?, count, |branch| node.inline_region(branch, &[]))
        }),
        Lowering::multi("while", while_loop),
        Lowering::multi("optimization_barrier", |node| Ok(node.operands().to_vec())),
    ]
}

fn while_loop<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let goes_on = |carried: &[Val<'b>]| match *node.inline_region(0, carried)? {
        [condition] => Ok(condition),
        ref results => {
            Err(Error::invalid(format!("the condition has {} results, not 1", results.len())))
        }
    };
    node.builder().while_loop(node.operands(), goes_on, |carried| node.inline_region(1, carried))
}

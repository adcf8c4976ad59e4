//! Calls, conditionals and loops. The functions that they refer to are lowered in place.

use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    vec![
        multi("PartitionedCall", "Tout", call),
        multi("StatefulPartitionedCall", "Tout", call),
        multi("XlaCallModule", "Tout", call_module).lacks(&["Tfirst"]),
        multi("If", "Tout", if_else),
        multi("StatelessIf", "Tout", if_else),
        multi("Case", "Tout", case),
        multi("StatelessCase", "Tout", case),
        multi("While", "T", while_loop),
        multi("StatelessWhile", "T", while_loop),
        op("ToBool", |node| truth(node.operand(0)?)).returns("i1"),
    ]
}

fn call<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    node.call(node.attr("f")?, node.operands())
}

/// A module for several platforms takes the position of the one that it runs on. Without code for
/// the CPU, that of any other is as good, since StableHLO means the same everywhere.
fn call_module<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let platforms: Vec<&str> = node.attr_or("platforms", Vec::new())?;
    let position =
        platforms.iter().position(|platform| platform.eq_ignore_ascii_case("cpu")).unwrap_or(0);
    let element = node.attr_or("Tfirst", ElementType::I32)?;
    let platform = (platforms.len() > 1).then(|| node.builder().scalar(element, position));
    node.call(node.attr("module")?, &[platform.as_slice(), node.operands()].concat())
}

fn if_else<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let condition = truth(node.operand(0)?)?;
    let args = &node.operands()[1..];
    let if_true = node.attr("then_branch")?;
    let if_false = node.attr("else_branch")?;
    node.builder().if_else(condition, || node.call(if_true, args), || node.call(if_false, args))
}

fn case<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let chosen = index(node.operand(0)?);
    let args = &node.operands()[1..];
    let branches: Vec<&str> = node.attr("branches")?;
    node.builder().switch(chosen, branches.len(), |branch| node.call(branches[branch], args))
}

fn while_loop<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let cond = node.attr("cond")?;
    let body = node.attr("body")?;
    let is_open =
        |x: &Val| matches!(x.ty(), Type::Any | Type::Tensor(_)) && x.ty().rank().is_none();
    let can_learn_ranks = node.operands().iter().any(is_open);
    let goes_on = |carried: &[Val<'b>]| match *node.call(cond, carried)? {
        // The loop itself has made the rank vary, so to compile it later would not help.
        [condition] if is_open(&condition) && !can_learn_ranks => truth_of_scalar(condition),
        [condition] => truth(condition),
        ref results => {
            Err(Error::invalid(format!("the condition has {} results, not 1", results.len())))
        }
    };
    node.builder().while_loop(node.operands(), goes_on, |carried| node.call(body, carried))
}

/// A scalar is true unless it is zero, and any other tensor unless it is empty.
fn truth(x: Val) -> Result<Val> {
    Ok(if x.rank()? == 0 { x.cast(ElementType::Bool) } else { x.count().greater(0) })
}

/// The truth of a tensor whose rank is unknown, and must turn out to be 0.
fn truth_of_scalar(x: Val) -> Result<Val> {
    let b = x.builder();
    // Of all ops, only those on lists tell an extent without knowing the rank.
    let first_extent = b.op(Op::ListDim { axis: 0 }, &[b.list(None, 0, None).list_push(x)]);
    let message = "the condition of a loop whose values change rank must be a scalar";
    b.check(first_extent.less(0), message, &[])?;
    Ok(scalar(x).cast(ElementType::Bool))
}

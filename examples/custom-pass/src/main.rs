//! `opt-tool` with two more passes: one that is right, and one that `--check-semantics` catches.

use std::process::ExitCode;

use tenon_ir::build::Val;
use tenon_ir::{Elementwise, Op};
use tenon_passes::{Match, Pass, Pattern, rewrite};

fn main() -> ExitCode {
    let mut registry = tenon_opt_tool::registry();
    registry.add(pass(
        "absorb-negation",
        "Turns a + -b into a - b",
        Pattern::new("add-of-neg", add_of_neg),
    ));
    registry.add(pass(
        "cancel-square",
        "Turns sqrt(x * x) into x, wrongly",
        Pattern::new("root-of-square", root_of_square),
    ));
    tenon_opt_tool::main(&registry)
}

fn pass(name: &'static str, summary: &'static str, pattern: Pattern) -> Pass {
    Pass::on_functions(name, summary, move |func, context| {
        context.count("ops-rewritten", rewrite(func, &[pattern])?.len());
        Ok(())
    })
}

fn add_of_neg<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (Op::Map(Elementwise::Add), &[a, negated]) = (op.op(), op.operands()) else {
        return None;
    };
    Some(a - negated.made_by(&Op::Map(Elementwise::Neg))?[0])
}

/// Forgets that `x` may be negative.
fn root_of_square<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (Op::Map(Elementwise::Sqrt), &[square]) = (op.op(), op.operands()) else {
        return None;
    };
    let factors = square.made_by(&Op::Map(Elementwise::Mul))?;
    (factors[0] == factors[1]).then_some(factors[0])
}

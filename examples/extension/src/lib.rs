//! Extends Tenon from outside: with the ONNX operator `LeakyCube` of the domain `com.example`, and
//! with a pass that every model goes through.

use std::path::Path;

use tenon::{Compiler, ExtensionPoint, Model, Options};
use tenon_ir::build::{Result, Val};
use tenon_ir::lower::{Dialect, Lowering, Node};
use tenon_ir::{Elementwise, Op};
use tenon_passes::{Match, Pass, Pattern, rewrite};

/// Tenon's compiler, with the operator and the pass.
pub fn compiler() -> Compiler {
    let operators = [Lowering::new("com.example::LeakyCube", leaky_cube).in_compute_type()];
    Compiler::new()
        .with_dialect(Dialect::new("onnx", None, operators))
        .with_pass(ExtensionPoint::Core, expand_powers())
}

/// Loads a model that may use the operator.
pub fn load(path: &Path) -> std::result::Result<Model, tenon::Error> {
    Options::new().compiler(compiler()).load(path)
}

/// The cube of a positive `x`, and otherwise `slope * x`.
fn leaky_cube<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let slope: f64 = node.attr_or("slope", 0.5)?;
    Ok(x.greater(0).select(x.map2(Elementwise::Pow, 3), x * slope))
}

fn expand_powers() -> Pass {
    let pass =
        Pass::on_functions("expand-powers", "Turns powers into products", |func, context| {
            let max_exponent = context.option("max-exponent")?;
            let fired =
                rewrite(func, &[Pattern::capturing("expand", &|op| expand(op, max_exponent))])?;
            context.count("powers-expanded", fired.len());
            Ok(())
        });
    pass.with_option("max-exponent", 4u8, "The highest power that is expanded")
}

/// `pow(x, 3)` is `x * x * x`, within rounding.
fn expand<'b>(op: &Match<'b>, max_exponent: u8) -> Option<Val<'b>> {
    let (Op::Map(Elementwise::Pow), &[x, exponent]) = (op.op(), op.operands()) else {
        return None;
    };
    let exponent = exponent.as_uniform()?.to_f64();
    let factors = (2..=max_exponent).find(|&whole| f64::from(whole) == exponent)?;
    Some((1..factors).fold(x, |product, _| product * x))
}

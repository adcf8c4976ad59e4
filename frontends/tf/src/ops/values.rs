//! Constants, variables, assertions and the ops that hand a value on. A variable's handle is its
//! contents.

use tenon_ir::{Attr, Dense};

use super::prelude::*;
use crate::support::NO_VALUE;

pub(super) fn rows() -> Vec<Row> {
    let same = |name| op(name, |node| node.operand(0));
    vec![
        op("Const", constant).returns("dtype"),
        op("VarHandleOp", variable).returns("handle").lacks(&["value"]),
        op("VariableV2", variable).returns("dtype").lacks(&["value"]),
        op("Variable", variable).returns("dtype").lacks(&["value"]),
        op("VarIsInitializedOp", |node| Ok(node.builder().boolean(true))).returns("i1"),
        op("IsVariableInitialized", |node| Ok(node.builder().boolean(true))).returns("i1"),
        multi("DisableCopyOnRead", "", |_| Ok(Vec::new())),
        same("ReadVariableOp").returns("dtype"),
        same("PlaceholderWithDefault").returns("dtype"),
        same("Identity"),
        same("Snapshot"),
        same("DeepCopy"),
        same("StopGradient"),
        same("PreventGradient"),
        same("GuaranteeConst"),
        same("DebugGradientIdentity"),
        multi("IdentityN", "T", |node| Ok(node.operands().to_vec())),
        multi("NoOp", "", |_| Ok(Vec::new())),
        multi("Assert", "", assert),
        op("CheckNumerics", check_numerics),
        op("CheckNumericsV2", check_numerics),
        op("EnsureShape", ensure_shape),
    ]
}

fn constant<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    match node.attr::<&Attr>("value")? {
        Attr::Dense(value) => Ok(node.builder().constant(value.clone())),
        _ => Err(Error::unsupported("constants of this type are not supported")),
    }
}

fn variable<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let value: &Dense = node.optional_attr("value")?.ok_or(Error::unsupported(NO_VALUE))?;
    Ok(node.builder().constant(value.clone()))
}

/// The attribute `message` has a string for each piece of text, and `unit` for each operand to
/// show.
fn assert<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let condition = scalar(node.operand(0)?);
    let mut operands = node.operands()[1..].iter();
    let mut message = String::from("assertion failed:");
    let mut shown = Vec::new();
    for part in node.attr_or("message", vec![&Attr::Unit; operands.len()])? {
        let text = match part.as_str() {
            Some(text) => escaped(text),
            None => match operands.next().filter(|operand| operand.ty().is_scalar()) {
                Some(&scalar) => {
                    shown.push(scalar);
                    "{}".into()
                }
                None => "[...]".into(),
            },
        };
        message = message + " " + text.trim();
    }
    node.builder().check(condition, message.trim_end_matches([':', ' ']), &shown)?;
    Ok(Vec::new())
}

fn check_numerics<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let message =
        format!("{}: the tensor holds NaN or an infinity", escaped(node.attr("message")?));
    node.builder().check(
        reduce_all(x.abs().less(f64::INFINITY), Elementwise::And),
        &message,
        &[],
    )?;
    Ok(x)
}

pub(super) fn escaped(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}

fn ensure_shape<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let Some(expected) = shape_attr(node, "shape")? else {
        return Ok(x);
    };
    ensure!(
        x.rank()? == expected.len(),
        "expected a shape of rank {}, found {}",
        expected.len(),
        x.ty()
    );
    let known = expected
        .into_iter()
        .zip(x.dims()?)
        .map(|(expected, found)| expected.less(0).select(found, expected));
    check_shapes(&x.dims()?, &known.collect::<Vec<_>>(), "the tensor and the expected one")?;
    Ok(x)
}

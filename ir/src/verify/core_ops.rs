//! Judges `core` ops: plain ones by their rules, and control flow by its edges.

use super::compatible;
use crate::builder::{Builder, Result};
use crate::{ElementType, Func, Op, OpId, Type, Value, ensure};

/// `core` ops also work on the buffers and vectors of the `loop` level, as they do on tensors and
/// scalars.
pub(super) fn as_core(ty: &Type) -> Type {
    match ty {
        Type::Buffer(tensor) => tensor.clone().into(),
        Type::Vector(element) => Type::scalar(*element),
        other => other.clone(),
    }
}

pub(super) fn by_rule(func: &Func, id: OpId) -> Result<()> {
    // Constant sizes make the result type precise. An op that only they make invalid is well
    // formed: it fails when run.
    let inferred = result_types(func, id, true).or_else(|_| result_types(func, id, false))?;
    let declared: Vec<_> = func
        .results(id)
        .iter()
        .map(|&result| as_core(func.ty(result)))
        .collect();
    compatible(&declared, &inferred, "the results of its rule")
}

fn result_types(func: &Func, id: OpId, with_constants: bool) -> Result<Vec<Type>> {
    let b = Builder::new(Func::new(""), None);
    let stand_in = |&operand: &Value| match func
        .constant(operand)
        .filter(|dense| with_constants && dense.len() <= 1)
    {
        Some(constant) => b.constant(constant.clone()),
        None => b.argument(as_core(func.ty(operand))),
    };
    let operands: Vec<_> = func.operands(id).iter().map(stand_in).collect();
    let types = match (func.op(id), &operands[..]) {
        (Op::Check { message }, [condition, shown @ ..]) => {
            b.check(*condition, message, shown).map(|()| vec![])?
        }
        (Op::Fail { message }, shown) => {
            b.check(b.boolean(true), message, shown).map(|()| vec![])?
        }
        (op, operands) => vec![b.op(op.clone(), operands).ty().without_symbols()],
    };
    b.status().map(|()| types)
}

pub(super) fn control_flow(func: &Func, id: OpId) -> Result<()> {
    let regions = func.regions(id);
    let operands = func.types(func.operands(id));
    let results = func.types(func.results(id));
    let boolean = [Type::scalar(ElementType::Bool)];
    let is_loop = *func.op(id) == Op::While;
    match func.op(id) {
        Op::Switch => {
            let is_index =
                |ty: &Type| ty.is_scalar() && ty.element().is_some_and(ElementType::is_integer);
            ensure!(
                matches!(&operands[..], [index] if is_index(index)),
                "takes one integer scalar"
            );
            ensure!(!regions.is_empty(), "needs a region");
        }
        _ if regions.len() != 2 => ensure!(false, "needs two regions"),
        Op::If => ensure!(operands == boolean, "takes one boolean scalar"),
        _ => compatible(&operands, &results, "its results")?,
    }
    for (position, &region) in regions.iter().enumerate() {
        compatible(
            &func.types(func.args(region)),
            if is_loop { &results } else { &[] },
            "the carried values",
        )?;
        let (expected, what) = if is_loop && position == 0 {
            (&boolean[..], "its conditions")
        } else {
            (&results[..], "its results")
        };
        func.yielded(region).map_or(Ok(()), |yielded| {
            compatible(&func.types(yielded), expected, what)
        })?;
    }
    Ok(())
}

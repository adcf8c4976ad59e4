//! `bound-exponents`: says that the exponents of a softmax are at most zero, where the formula for
//! `exp` can still see it.
//!
//! ```mlir
//! %less = core.sub %x, %maximum          %less = core.sub %x, %maximum
//!                                  =>    %bounded = core.min %less, %zeros
//! %e = core.exp %less                    %e = core.exp %bounded
//! ```
//!
//! That changes no value. Once the maximum has gone through memory, nothing else shows the bound.
//! The `min` takes the place of the formula's own clamp, and on AVX2 a result that cannot overflow is
//! scaled in two instructions instead of six. Other targets gain nothing, and are left alone.

use tenon_ir::build::{Builder, Result, Val};
use tenon_ir::{Dense, Diagnostic, ElementType, Elementwise, Func, Level, Op, OpId, Value};
use tenon_runtime::target::Isa;

use super::replace::{find_all, replace_all};
use super::softmax::axes_of_subtracted_maximum;
use crate::in_place::pooled;
use crate::{Context, Pass};

pub(super) fn pass() -> Pass {
    Pass::on_functions("bound-exponents", "Shows that a softmax's exponents are not positive", run)
        .at(Level::Core..=Level::Core)
        .with_target()
}

fn run(func: &mut Func, context: &mut Context<'_>) -> std::result::Result<(), Diagnostic> {
    if context.target().isa != Isa::Avx2 {
        return Ok(());
    }
    let exponentials = find_all(func, |id| Exponential::of(func, id));
    let count = replace_all(func, "clamp-at-zero", &exponentials, clamp_at_zero)?;
    context.count("exponents-bounded", count);
    Ok(())
}

struct Exponential {
    exponents: Value,
    /// Their extents, as the maximum is broadcast to them.
    sizes: Vec<Value>,
}

impl Exponential {
    fn of(func: &Func, id: OpId) -> Option<Self> {
        let (Op::Map(Elementwise::Exp), &[exponents]) = (func.op(id), func.operands(id)) else {
            return None;
        };
        axes_of_subtracted_maximum(func, exponents)?;
        let (_, x_and_maximum) = func.producer(exponents)?;
        let (_, maximum_and_sizes) = func.producer(x_and_maximum[1])?;
        let is_single = func.ty(exponents).element() == Some(ElementType::F32);
        is_single.then(|| Self { exponents, sizes: maximum_and_sizes[1..].to_vec() })
    }
}

fn clamp_at_zero<'b>(b: &'b Builder, found: &Exponential) -> Result<Val<'b>> {
    let sizes: Vec<_> = found.sizes.iter().map(|&size| pooled(b, size)).collect();
    let zeros = b.constant(Dense::scalar(ElementType::F32, 0.0)).broadcast(&sizes);
    // The operator would broadcast both sides, not knowing that their shapes agree.
    Ok(b.op(Op::Map(Elementwise::Min), &[b.val(found.exponents), zeros]).exp())
}

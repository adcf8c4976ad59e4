//! `match-quantized`: puts integer products of 8-bit factors in the form `matmul(cast(a) - a_zero,
//! cast(b) - b_zero)`, which the library computes without widening either factor in memory.
//!
//! Views move from the wide tensor to the narrow one:
//!
//! ```mlir
//! %wide = core.cast %w {to = i32}             %turned = core.transpose %w
//! %turned = core.transpose %wide        =>    %wide = core.cast %turned {to = i32}
//! %y = core.matmul %a, %turned                %y = core.matmul %a, %wide
//! ```
//!
//! And where each column of the right factor has a zero point of its own, those are taken off after
//! the product, which is exact in integers:
//!
//! ```text
//! a (b - zeros)   =>   a (b - middle) - row_sums(a) (zeros - middle)
//! ```

use tenon_ir::build::{Builder, Result, Val};
use tenon_ir::ops::library::products::{quantized_factor, widened_bytes};
use tenon_ir::{Diagnostic, Dim, ElementType, Elementwise, Func, Level, Op, OpId, Value};

use super::replace::{find_all, replace_all};
use crate::in_place::{pooled, with_builder};
use crate::{Context, Pass};

pub(super) fn pass() -> Pass {
    Pass::on_functions("match-quantized", "Keeps the 8-bit factors of a product narrow", run)
        .at(Level::Core..=Level::Core)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> std::result::Result<(), Diagnostic> {
    let candidates = find_all(func, |id| integer_factors(func, id));
    let mut products = Vec::new();
    if !candidates.is_empty() {
        with_builder(func, |b| {
            for (id, factors) in candidates {
                let product = QuantizedProduct::of(factors.map(|factor| b.val(factor)));
                products.extend(product.map(|product| (id, product)));
            }
        });
    }
    let count = replace_all(func, "widen-last", &products, widen_last)?;
    context.count("products-matched", count);
    Ok(())
}

fn integer_factors(func: &Func, id: OpId) -> Option<[Value; 2]> {
    let (Op::MatMul, &[left, right]) = (func.op(id), func.operands(id)) else {
        return None;
    };
    (func.ty(left).element() == Some(ElementType::I32)).then_some([left, right])
}

/// A product of 8-bit factors that is not yet in the library's form.
struct QuantizedProduct {
    left: ViewedFactor,
    right: RightFactor,
}

enum RightFactor {
    OneZeroPoint(ViewedFactor),
    ColumnZeroPoints(ColumnQuantized),
}

impl QuantizedProduct {
    fn of([left, right]: [Val; 2]) -> Option<Self> {
        let left = ViewedFactor::of(left)?;
        let right = match ViewedFactor::of(right) {
            Some(right) if left.views.is_empty() && right.views.is_empty() => return None,
            Some(right) => RightFactor::OneZeroPoint(right),
            None => RightFactor::ColumnZeroPoints(ColumnQuantized::of(right)?),
        };
        Some(Self { left, right })
    }
}

fn widen_last<'b>(b: &'b Builder, found: &QuantizedProduct) -> Result<Val<'b>> {
    let left = found.left.widened_last(b)?;
    match &found.right {
        RightFactor::OneZeroPoint(right) => Ok(b.op(Op::MatMul, &[left, right.widened_last(b)?])),
        RightFactor::ColumnZeroPoints(right) => right.product_with(left),
    }
}

fn widen<'b>(bytes: Val<'b>, zero_point: Val<'b>) -> Result<Val<'b>> {
    Ok(bytes.cast(ElementType::I32) - zero_point.broadcast(&bytes.dims()?))
}

/// A chain of views of `cast(bytes) - zero_point`, with one zero point for all elements.
struct ViewedFactor {
    source: Value,
    /// The last to be applied comes first.
    views: Vec<OpId>,
}

impl ViewedFactor {
    fn of(factor: Val) -> Option<Self> {
        let b = factor.builder();
        let func = b.func();
        let mut views = Vec::new();
        let mut value = factor.value();
        while let Some(id) = func.def(value).filter(|&id| func.op(id).is_view()) {
            views.push(id);
            value = func.operands(id)[0];
        }
        drop(func);
        quantized_factor(b.val(value)).map(|_| Self { source: value, views })
    }

    /// The same tensor, with the views applied to the bytes.
    fn widened_last<'b>(&self, b: &'b Builder) -> Result<Val<'b>> {
        let (mut bytes, zero_point) = quantized_factor(b.val(self.source)).expect("it has matched");
        for &id in self.views.iter().rev() {
            let view = b.func().op(id).clone();
            let settings = b.func().operands(id)[1..].to_vec();
            let mut operands = vec![bytes];
            operands.extend(settings.into_iter().map(|setting| pooled(b, setting)));
            bytes = b.op(view, &operands);
        }
        widen(bytes, zero_point)
    }
}

/// A factor `cast(bytes) - zeros`, perhaps broadcast over a batch, whose zero points are the same
/// in each row.
struct ColumnQuantized {
    factor: Value,
    bytes: Value,
    zeros: Value,
}

impl ColumnQuantized {
    fn of(factor: Val) -> Option<Self> {
        let matrix = factor.made_by(&Op::Broadcast).map_or(factor, |operands| operands[0]);
        let difference = matrix.made_by(&Op::Map(Elementwise::Sub))?;
        let bytes = widened_bytes(difference[0])?;
        let zeros = difference[1].made_by(&Op::Broadcast)?[0];
        let rows = zeros.ty().dims()?.iter().nth_back(1).copied();
        let is_one_row = rows.is_none_or(|rows| rows == Dim::Static(1));
        let [factor, bytes, zeros] = [factor, bytes, zeros].map(Val::value);
        is_one_row.then_some(Self { factor, bytes, zeros })
    }

    fn product_with<'b>(&self, left: Val<'b>) -> Result<Val<'b>> {
        let b = left.builder();
        let bytes = b.val(self.bytes).broadcast(&b.val(self.factor).dims()?);
        // Any one zero point would do. The middle of the range keeps the sums small.
        let middle = if bytes.element()? == ElementType::U8 { 128 } else { 0 };
        let middle = b.scalar(ElementType::I32, middle);
        let product = b.op(Op::MatMul, &[left, widen(bytes, middle)?]);

        let shape = product.dims()?;
        let row_sums = left.sum(&[left.rank()? - 1], true);
        Ok(product - row_sums.broadcast(&shape) * (b.val(self.zeros) - middle).broadcast(&shape))
    }
}

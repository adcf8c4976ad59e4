//! The ops that combine, order or count elements.

use tenon_ir::ElementType::{self, Bool, I32, U64};
use tenon_ir::Elementwise::{self, *};
use tenon_ir::{LibraryOp, Op, OpId, TensorType};

use crate::graph::{Name, int};
use crate::types::carrier;
use crate::{Exporter, Result, refuse};

impl Exporter<'_> {
    pub(crate) fn reduction(&self, id: OpId, operands: &[Name]) -> Result<Name> {
        let g = &self.g;
        let x = &operands[0];
        let element = self.element(id, 0)?;
        match self.func.op(id) {
            Op::Reduce { combine, axes } => self.reduce(x, element, *combine, axes),
            &Op::Scan { combine: Add, axis } => {
                self.wrapped(&g.node("CumSum", &[x, &g.index(axis as i64)]), element)
            }
            Op::Scan { combine, .. } => refuse(format!("a cumulative {}", combine.mnemonic())),
            &Op::Library(LibraryOp::Argsort { descending }) if !matches!(element, Bool | U64) => {
                let count = operands.get(1).cloned().unwrap_or_else(|| g.dim(x, -1));
                Ok(g.multi(
                    "TopK",
                    &[x, &g.pack([&count])],
                    2,
                    vec![int("largest", descending.into())],
                )
                .remove(1))
            }
            Op::NonZero if self.rank(id, 0) > 0 => {
                Ok(g.transpose(&g.node("NonZero", &[x]), [1, 0]))
            }
            op => refuse(format!("{} of {}", op.name(), self.func.ty(self.func.operands(id)[0]))),
        }
    }

    pub(crate) fn reduce(
        &self,
        x: &Name,
        element: ElementType,
        combine: Elementwise,
        axes: &[usize],
    ) -> Result<Name> {
        let g = &self.g;
        let listed_axes = || g.indices(axes.iter().map(|&axis| axis as i64));
        let reduced =
            |operator, x: &Name| g.with(operator, &[x, &listed_axes()], vec![int("keepdims", 0)]);
        let any = |mask: &Name| g.cast(&reduced("ReduceSum", &g.cast(mask, I32)), Bool);
        let extreme = if combine == Min { "ReduceMin" } else { "ReduceMax" };
        match (combine, element) {
            (Or | Max, Bool) => Ok(any(x)),
            (And | Min, Bool) => Ok(g.node("Not", &[&any(&g.node("Not", &[x]))])),
            (Add | Mul, _) if element.is_integer() => {
                let mut total = x.clone();
                for &axis in axes.iter().rev() {
                    total = self.integer_total(&total, carrier(element)?, combine, axis as i64)?;
                }
                self.wrapped(&total, element)
            }
            (Add, _) => Ok(reduced("ReduceSum", x)),
            (Mul, _) => Ok(reduced("ReduceProd", x)),
            // ONNX leaves open what becomes of NaN.
            (Min | Max, _) if element.is_float() => {
                let has_nan = any(&g.node("Not", &[&g.node("Equal", &[x, x])]));
                Ok(g.node("Where", &[&has_nan, &g.scalar(element, f64::NAN), &reduced(extreme, x)]))
            }
            (Min | Max, _) if element != U64 => Ok(reduced(extreme, x)),
            _ => refuse(format!("a reduction of {element} with {}", combine.mnemonic())),
        }
    }

    /// A sum or product along one axis. ONNX Runtime reduces integers in `f64`, which loses low
    /// bits and does not wrap.
    fn integer_total(
        &self,
        x: &Name,
        wide: ElementType,
        combine: Elementwise,
        axis: i64,
    ) -> Result<Name> {
        let g = &self.g;
        let take =
            |x: &Name, position: &Name| g.with("Gather", &[x, position], vec![int("axis", axis)]);
        // With the identity appended, even an empty axis has a last element.
        let identity = g.scalar(wide, i64::from(combine == Mul));
        let padded = g.node("Pad", &[x, &g.indices([0, 1]), &identity, &g.indices([axis])]);
        if combine == Add {
            return Ok(take(&g.node("CumSum", &[&padded, &g.index(axis)]), &g.index(-1)));
        }
        let multiply = |args: &[Name]| {
            Ok(vec![args[1].clone(), g.node("Mul", &[&args[2], &take(&padded, &args[0])])])
        };
        let each_position = [&g.dim(x, axis), &g.scalar(Bool, true)];
        let types = [TensorType::unranked(wide).into()];
        Ok(g.repeat(each_position, &[take(&padded, &g.index(-1))], &types, &multiply)?.remove(0))
    }
}

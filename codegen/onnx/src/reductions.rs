//! The ops that combine, order or count elements.

use tenon_ir::ElementType::{self, Bool, I32, U64};
use tenon_ir::Elementwise::{self, *};
use tenon_ir::{Op, OpId};

use crate::graph::{Name, int};
use crate::{Exporter, Result, refuse};

impl Exporter<'_> {
    pub(crate) fn reduction(&self, id: OpId, x: &Name) -> Result<Name> {
        let (g, element) = (&self.g, self.element(id, 0)?);
        match self.func.op(id) {
            Op::Reduce { combine, axes } => {
                self.reduce(x, element, *combine, &g.indices(axes.iter().map(|&axis| axis as i64)))
            }
            &Op::Scan { combine: Add, axis } => self.wrapped(&g.node("CumSum", &[x, &g.index(axis as i64)]), element),
            Op::Scan { combine, .. } => refuse(format!("a cumulative {}", combine.mnemonic())),
            &Op::Argsort { descending } if !matches!(element, Bool | U64) => Ok(g
                .multi("TopK", &[x, &g.pack([&g.dim(x, -1)])], 2, vec![int("largest", descending.into())])
                .remove(1)),
            Op::NonZero if self.rank(id) > 0 => Ok(g.transpose(&g.node("NonZero", &[x]), [1, 0])),
            op => refuse(format!("{} of {}", op.name(), self.func.ty(self.func.operands(id)[0]))),
        }
    }

    fn reduce(&self, x: &Name, element: ElementType, combine: Elementwise, axes: &Name) -> Result<Name> {
        let g = &self.g;
        let reduced = |operator, x: &Name| g.with(operator, &[x, axes], vec![int("keepdims", 0)]);
        let any = |mask: &Name| g.cast(&reduced("ReduceSum", &g.cast(mask, I32)), Bool);
        let extreme = if combine == Min { "ReduceMin" } else { "ReduceMax" };
        match (combine, element) {
            (Or | Max, Bool) => Ok(any(x)),
            (And | Min, Bool) => Ok(g.node("Not", &[&any(&g.node("Not", &[x]))])),
            (Add, _) => self.wrapped(&reduced("ReduceSum", x), element),
            (Mul, _) => self.wrapped(&reduced("ReduceProd", x), element),
            // ONNX leaves open what becomes of NaN.
            (Min | Max, _) if element.is_float() => {
                let has_nan = any(&g.node("Not", &[&g.node("Equal", &[x, x])]));
                Ok(g.node("Where", &[&has_nan, &g.scalar(element, f64::NAN), &reduced(extreme, x)]))
            }
            (Min | Max, _) if element != U64 => Ok(reduced(extreme, x)),
            _ => refuse(format!("a reduction of {element} with {}", combine.mnemonic())),
        }
    }
}

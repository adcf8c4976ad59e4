//! Shapes, and the ops that rearrange elements.

use tenon_ir::{Op, OpId};

use crate::graph::{Name, int};
use crate::{Exporter, Result, refuse};

impl Exporter<'_> {
    pub(crate) fn view(&self, id: OpId, operands: &[Name]) -> Result<Name> {
        let g = &self.g;
        let take = |x, axis: usize, positions: &Name| {
            g.with("Gather", &[x, positions], vec![int("axis", axis as i64)])
        };
        let steps = |count, step| g.node("Mul", &[&g.iota(count), step]);
        Ok(match (self.func.op(id), operands) {
            (Op::Iota, [size]) => g.iota(size),
            (&Op::Dim { axis }, [x]) => g.dim(x, axis as i64),
            (Op::Pack, scalars) => g.pack(scalars),
            (Op::Widen { .. }, [x]) => x.clone(),
            (Op::Narrow { to }, [x]) if to.is_scalar() => g.node("Reshape", &[x, &g.indices([])]),
            (Op::Reshape, [x, sizes @ ..]) => {
                g.with("Reshape", &[x, &g.pack(sizes)], vec![int("allowzero", 1)])
            }
            (Op::Broadcast, [x, sizes @ ..]) => g.node("Expand", &[x, &g.pack(sizes)]),
            (Op::Transpose { perm }, [x]) => g.transpose(x, perm.iter().copied()),
            (&Op::Slice { axis }, [x, start, size, _])
                if self.func.constant_int(self.func.operands(id)[3]) == Some(1) =>
            {
                g.node(
                    "Slice",
                    &[
                        x,
                        &g.pack([start]),
                        &g.pack([&g.node("Add", &[start, size])]),
                        &g.indices([axis as i64]),
                    ],
                )
            }
            (&Op::Slice { axis }, [x, start, size, step]) => {
                take(x, axis, &g.node("Add", &[&steps(size, step), start]))
            }
            (Op::Tile, [x, repeats @ ..]) => g.node("Tile", &[x, &g.pack(repeats)]),
            (Op::Pad, [x, fill, amounts @ ..]) => g.node("Pad", &[x, &self.pads(amounts), fill]),
            (&Op::Concat { axis }, parts) => g.concat(parts, axis as i64),
            (&Op::Window { axis }, [x, count, size, stride, dilation]) => take(
                x,
                axis,
                &g.node("Add", &[&g.unsqueeze(&steps(count, stride), [1]), &steps(size, dilation)]),
            ),
            (op, _) => return refuse(op.name()),
        })
    }

    /// Pairs of amounts in ONNX's order: every low one, then every high one.
    pub(crate) fn pads(&self, pairs: &[Name]) -> Name {
        self.g.pack(pairs.iter().step_by(2).chain(pairs.iter().skip(1).step_by(2)))
    }
}

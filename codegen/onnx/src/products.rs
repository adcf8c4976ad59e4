//! Matrix products, and convolutions between transposes to and from ONNX's layout.

use tenon_ir::{ElementType, Op, OpId};

use crate::graph::{Name, int, ints};
use crate::{Exporter, Result, refuse};

impl Exporter<'_> {
    pub(crate) fn product(&self, id: OpId, operands: &[Name]) -> Result<Name> {
        let g = &self.g;
        let element = self.element(id, 0)?;
        let op = self.func.op(id);
        let (Op::Conv { strides, dilations, groups }
        | Op::ConvTranspose { strides, dilations, groups }) = op
        else {
            return self.wrapped(&g.node("MatMul", &[&operands[0], &operands[1]]), element);
        };
        if element != ElementType::F32 {
            return refuse(format!("a convolution of {element}"));
        }
        let space = strides.len();
        let pairs = &operands[2..];
        let settings = vec![
            ints("strides", strides.iter().copied()),
            ints("dilations", dilations.iter().copied()),
            int("group", *groups as i64),
        ];
        let x = g.transpose(&operands[0], [0, space + 1].into_iter().chain(1..=space));
        let weights =
            |channels: [usize; 2]| g.transpose(&operands[1], channels.into_iter().chain(0..space));
        let padded = |x: &Name, pairs: &[Name]| {
            g.node("Pad", &[x, &self.pads(&[&vec![g.index(0); 4], pairs].concat())])
        };
        let y = match op {
            Op::Conv { .. } => {
                g.with("Conv", &[&padded(&x, pairs), &weights([space + 1, space])], settings)
            }
            _ => {
                let whole = g.with("ConvTranspose", &[&x, &weights([space, space + 1])], settings);
                let crop = |(axis, pair): (i64, &[Name])| {
                    [
                        g.node("Neg", &[&pair[0]]),
                        g.node(
                            "Sub",
                            &[&g.node("Add", &[&pair[0], &pair[1]]), &g.dim(&whole, axis)],
                        ),
                    ]
                };
                padded(&whole, &(2..).zip(pairs.chunks(2)).flat_map(crop).collect::<Vec<_>>())
            }
        };
        Ok(g.transpose(&y, [0].into_iter().chain(2..space + 2).chain([1])))
    }
}

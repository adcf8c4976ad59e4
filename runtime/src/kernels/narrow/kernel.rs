//! `core.half_matmul` and `core.blocked_matmul` as a library kernel.
#![allow(unsafe_code)]

use std::sync::Arc;

use arrayvec::ArrayVec;
use bytes::Bytes;
use tenon_element::ElementType;

use super::panels::{Content, Format, Levels, PanelArray};
use super::{FLOAT, LHS, NarrowProduct, Operand, Shape, Source};
use crate::kernels::layout::{checked_size, first_element, span};
use crate::kernels::linking::{Kernel, Linker};
use crate::kernels::micro::{Buffer, STEP_ROWS, StridedMatrix};
use crate::kernels::pacer::Pacer;
use crate::kernels::plan::Needs;
use crate::kernels::sizes::Sizes;
use crate::kernels::{Error, ShouldStop};

const WEIGHTS: usize = LHS + 1;

#[derive(Debug)]
pub(crate) struct NarrowMatMul {
    format: Format,
    /// Zero if the whole depth is one block.
    block_size: usize,
    quantizes_rows: bool,
    /// Each input after the rows, packed if it is a constant.
    operands: ArrayVec<(Content, Option<Arc<Buffer>>), 3>,
}

impl Kernel for NarrowMatMul {
    type Plan = NarrowProduct;

    fn link(linker: &mut Linker) -> Result<Self, Error> {
        let call = linker.description();
        let mut kernel = Self {
            format: Format::F16,
            block_size: 0,
            quantizes_rows: call.flag("quantizes_a"),
            operands: ArrayVec::new(),
        };
        let mut contents = vec![Content::Halves];
        let mut levels_per_element = 1;
        match call.inputs[WEIGHTS].element {
            ElementType::F16 => {}
            ElementType::BF16 => kernel.format = Format::Bf16,
            element => {
                levels_per_element = call.numbers("levels_per_element")?[0];
                let levels = Levels::new(element, levels_per_element);
                kernel.format = levels.format();
                kernel.block_size = call.numbers("block_size")?[0];
                let zeros = Content::Zeros(Levels::new(element, 1));
                contents = vec![Content::Levels(levels), Content::Scales, zeros];
            }
        }
        for (content, input) in contents.into_iter().zip(WEIGHTS..) {
            let settings = [input as i64, levels_per_element as i64];
            kernel.operands.push((content, pack_constant(linker, input, content, &settings)));
        }
        Ok(kernel)
    }

    fn plan_bytes(&self, _: &Sizes) -> usize {
        0
    }

    fn plan(&self, sizes: &Sizes, _: Option<ShouldStop>) -> Result<NarrowProduct, Error> {
        let (&depth, batch) = sizes.extents(LHS).split_last().expect("it is verified");
        let whole_depth = checked_size([depth])?.max(1).next_multiple_of(STEP_ROWS);
        let shape = Shape {
            rows: checked_size(batch.iter().copied())?,
            depth,
            columns: sizes.extents(WEIGHTS)[1],
            block_size: if self.block_size == 0 { whole_depth } else { self.block_size },
        };
        let mut needs = Needs::default();
        needs.inputs.push(0..checked_size([shape.rows, depth, FLOAT])? as isize);

        let mut operands = ArrayVec::new();
        for ((content, packed), input) in self.operands.iter().zip(WEIGHTS..) {
            let extents = sizes.extents(input);
            let strides = sizes.strides(input);
            let array = PanelArray::new(*content, [extents[0], extents[1]])?;
            if !array.covers(&shape) {
                return Err(Error::Invalid("the weights do not fit the product"));
            }
            let source = if let Some(packed) = packed {
                needs.inputs.push(0..0);
                Source::Packed(packed.clone())
            } else {
                needs.inputs.push(span(extents, strides, content.element_size())?);
                let offset = needs.shared_scratch;
                needs.shared_scratch += array.bytes;
                Source::Strided { steps: steps(strides, *content), offset }
            };
            operands.push(Operand { array, source });
        }
        NarrowProduct::new(shape, operands, self.format, self.quantizes_rows, needs)
    }
}

fn pack_constant(
    linker: &mut Linker,
    input: usize,
    content: Content,
    settings: &[i64],
) -> Option<Arc<Buffer>> {
    let (extents, strides) = linker.description().inputs[input].static_view()?;
    let array = PanelArray::new(content, [extents[0], extents[1]]).ok()?;
    let pack = |bytes: &[u8]| {
        let start = first_element(bytes, &extents, &strides, content.element_size())?;
        let [row_step, column_step] = steps(&strides, content);
        let from =
            StridedMatrix { start, rows: extents[0], columns: extents[1], row_step, column_step };
        let buffer = Buffer::new(array.bytes)?;
        // SAFETY: `bytes` holds the matrix, and the buffer has the size of the array.
        unsafe { array.pack(from, buffer.start(), &mut Pacer::default())? };
        Ok(Arc::new(buffer))
    };
    let restore = |parts: &[Bytes]| Buffer::restored(parts, array.bytes);
    linker.pack(input, (&extents, &strides), settings, pack, restore)
}

/// The strides of a matrix in bytes.
fn steps(strides: &[isize], content: Content) -> [isize; 2] {
    [strides[0], strides[1]].map(|stride| stride * content.element_size() as isize)
}

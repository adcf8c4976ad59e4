//! `fuse-depthwise`: runs a depthwise convolution and the pointwise one after it a *band* of rows
//! at a time, so that the tensor between them never leaves the cache.
//!
//! ```mlir
//!                                             loop.parallel (%begin, %end) {
//! %t = loop.slot : memref<1x368x496x16xf32>     %t = loop.slot : memref<1x4x496x16xf32>
//!                                               loop.for %band = %begin to %end {
//! kernel.call conv into(%t) x(%x)         =>      kernel.call conv into(%t) x(%x)
//!     low_padding(1, 1)                               low_padding(1 - 4 * %band, 1)
//! kernel.call conv into(%y) x(%t)                 kernel.call conv into(rows of %y) x(%t)
//!                                             } }
//! ```
//!
//! A depthwise convolution does so little arithmetic that it waits for memory. A pointwise one reads
//! no neighbouring pixel, so nothing is computed twice. Both keep their epilogues and their bits.

use tenon_ir::build::{self, Builder, Hoisting, Val};
use tenon_ir::ops::kernel::call::CallOperands;
use tenon_ir::{
    Diagnostic, Dim, Elementwise, Func, Level, NewOp, Op, OpId, Point, TensorType, Type, Value,
};

use crate::in_place::{build_before, with_builder};
use crate::loop_builder::{advance, closed_region, for_loop, serial_loop};
use crate::{Context, Pass};

/// A smaller tensor than this passes from one call to the next through a cache anyway.
const DEFAULT_MIN_BYTES: i64 = 1 << 20;
/// A band shares the second-level cache with what it is made from, and what is made of it.
const DEFAULT_BAND_BYTES: i64 = 128 << 10;
/// Threads share the bands, so there must be enough of them.
const MIN_BANDS: i64 = 8;
/// A product takes about as long for so many bytes of a row and one column as a scalar operation does.
const BYTES_PER_WORK: i64 = 32;

/// The positions of the destination and of `x` among the operands of a call.
const DESTINATION: usize = 0;
const INPUT: usize = 1;

pub(super) fn pass() -> Pass {
    Pass::on_functions(
        "fuse-depthwise",
        "Runs a depthwise and a pointwise convolution in bands",
        run,
    )
    .at(Level::Loop..=Level::Loop)
    .with_option("min-bytes", DEFAULT_MIN_BYTES, "A smaller tensor between them is stored")
    .with_option("band-bytes", DEFAULT_BAND_BYTES, "About the size of a band of that tensor")
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let min_bytes: i64 = context.option("min-bytes")?;
    let band_bytes: i64 = context.option("band-bytes")?;
    let mut fused = 0;
    for id in func.walk(func.body()) {
        // Fusing erases a few ops that come later in the walk.
        if func.is_erased(id) {
            continue;
        }
        if let Some(pair) = Pair::starting_at(func, id)
            && pair.between.bytes() >= min_bytes
            && let Some(rows) = pair.rows_per_band(band_bytes)
        {
            pair.fuse(func, rows)?;
            fused += 1;
        }
    }
    context.count("pairs-fused", fused);
    Ok(())
}

/// A buffer of static shape: `[images, rows, .., channels]`.
struct Images {
    buffer: Value,
    ty: TensorType,
    shape: Vec<i64>,
}

impl Images {
    fn of(func: &Func, buffer: Value) -> Option<Self> {
        let ty = func.ty(buffer).as_shaped()?.clone();
        let shape = ty.static_shape()?.to_vec();
        (!shape.contains(&0)).then_some(Self { buffer, ty, shape })
    }

    fn rows(&self) -> i64 {
        self.shape[1]
    }

    fn channels(&self) -> i64 {
        self.shape[self.shape.len() - 1]
    }

    fn row_len(&self) -> i64 {
        self.shape[2..].iter().product()
    }

    fn bytes(&self) -> i64 {
        self.ty.static_bytes().unwrap_or(i64::MAX)
    }

    /// One image of so many rows like these, at `first_row` of `memory`.
    fn view<'b>(&self, memory: Val<'b>, first_row: Val<'b>, rows: Val<'b>) -> Val<'b> {
        let b = memory.builder();
        let mut extents = vec![b.index(1), rows];
        extents.extend(b.indices(&self.shape[2..]));
        let dims = extents.iter().map(|extent| extent.as_int().map_or(Dim::Dynamic, Dim::Static));
        let ty = Type::Buffer(TensorType::ranked(self.ty.element(), dims));
        let offset = first_row * self.row_len();
        b.emit_value(Op::View, &[&[memory, offset], &extents[..]].concat(), ty)
    }
}

/// Two calls with nothing between them but the making and releasing of buffers.
struct Pair {
    depthwise: OpId,
    pointwise: OpId,
    input: Images,
    between: Images,
    output: Images,
    /// Of the depthwise window, down the rows.
    stride: i64,
    /// The position among its operands of the padding above the first row.
    padding_operand: usize,
}

impl Pair {
    fn starting_at(func: &Func, depthwise: OpId) -> Option<Self> {
        let first = Convolution::of(func, depthwise)?;
        let mut later = std::iter::successors(func.next_op(depthwise), |&id| func.next_op(id));
        let pointwise = later.find(|&id| !only_handles_buffers(func.op(id)))?;
        let second = Convolution::of(func, pointwise)?;

        let between = first.output;
        let is_depthwise =
            first.groups == first.input.channels() && first.groups == between.channels();
        // The result must not overwrite what later bands have yet to read.
        let is_new =
            |buffer| matches!(func.producer(buffer), Some((Op::Alloc | Op::Slot { .. }, _)));
        let is_chain = second.input.buffer == between.buffer
            && is_new(between.buffer)
            && is_new(second.output.buffer)
            && func.parent_region(depthwise) == func.defining_region(between.buffer);
        if !(is_depthwise && second.is_pointwise && is_chain) {
            return None;
        }
        let is_private = func.uses(between.buffer).iter().all(|used| {
            let is_in_epilogue = func.ancestors(used.op).any(|around| around == depthwise);
            match func.op(used.op) {
                Op::Release => true,
                Op::Advance | Op::Load | Op::Store => is_in_epilogue,
                _ => [(depthwise, DESTINATION), (pointwise, INPUT)]
                    .contains(&(used.op, used.operand)),
            }
        });
        is_private.then(|| Self {
            depthwise,
            pointwise,
            input: first.input,
            between,
            output: second.output,
            stride: first.stride,
            padding_operand: first.padding_operand,
        })
    }

    /// `None` if there would be too few bands.
    fn rows_per_band(&self, band_bytes: i64) -> Option<i64> {
        let between = &self.between;
        let row_bytes = between.row_len() * between.ty.element().size() as i64;
        // Bands of equal height, so that the last one is not a short remainder.
        let bands = ceil_div(between.rows(), (band_bytes / row_bytes).max(1));
        let rows = ceil_div(between.rows(), bands);
        (between.shape[0] * bands >= MIN_BANDS).then_some(rows)
    }

    fn fuse(&self, func: &mut Func, rows_per_band: i64) -> Result<(), Diagnostic> {
        self.keep_buffers_alive(func);
        let bands = self.between.shape[0] * ceil_div(self.between.rows(), rows_per_band);
        // The pointwise product is most of the work.
        let work = (self.between.bytes() / BYTES_PER_WORK).saturating_mul(self.output.channels());
        let after = func.next_op(self.pointwise).expect("a region ends in a terminator");
        with_builder(func, |b| {
            build_before(b, after, || {
                let (body, _) = closed_region(b, 2, Hoisting::Off, |range| {
                    let shape = [&[1, rows_per_band], &self.between.shape[2..]].concat();
                    let ty = Type::Buffer(TensorType::fixed(self.between.ty.element(), &shape));
                    let slot = b.emit_value(Op::Slot { offset: None }, &[], ty);
                    for_loop(b, serial_loop(&[]), range, Hoisting::Off, |band| {
                        self.emit_band(b, slot, band, rows_per_band).map(|()| vec![])
                    })
                })?;
                b.emit(Op::Parallel, &b.indices(&[bands, work]), vec![], &[body]);
                Ok(())
            })
        })?;

        for release in func.uses(self.between.buffer).to_vec() {
            func.erase(release.op);
        }
        func.erase(func.def(self.between.buffer).expect("an op has made the buffer"));
        Ok(())
    }

    /// What only the first call reads now lives as long as the result of the second.
    fn keep_buffers_alive(&self, func: &mut Func) {
        let later = std::iter::successors(func.next_op(self.depthwise), |&id| func.next_op(id));
        let mut releases: Vec<_> = later.take_while(|&id| id != self.pointwise).collect();
        releases.retain(|&id| *func.op(id) == Op::Release);
        for id in releases.into_iter().rev() {
            func.move_op(id, Point::After(self.pointwise));
        }
        // `layout-frames` must place the slots again.
        for id in func.walk(func.frame_of(self.depthwise)) {
            if matches!(func.op(id), Op::Slot { .. }) {
                func.set_op(id, Op::Slot { offset: None });
            }
        }
    }

    /// Moves both calls to where the builder stands, and has them compute one band by way of `slot`.
    fn emit_band<'b>(
        &self,
        b: &'b Builder,
        slot: Val<'b>,
        band: Val<'b>,
        rows_per_band: i64,
    ) -> build::Result<()> {
        let Self { input, between, output, .. } = self;
        let height = between.rows();
        let bands_per_image = ceil_div(height, rows_per_band);
        let [image, band] = if between.shape[0] == 1 {
            [b.index(0), band]
        } else {
            [band / bands_per_image, band % bands_per_image]
        };
        let start = band * rows_per_band;
        let rows = if height % rows_per_band == 0 {
            b.index(rows_per_band)
        } else {
            (b.index(height) - start).min(rows_per_band)
        };
        // Counted through all images.
        let first_row = image * height + start;

        let source = input.view(b.val(input.buffer), image * input.rows(), b.index(input.rows()));
        let band = between.view(slot, b.index(0), rows);
        let destination = output.view(b.val(output.buffer), first_row, rows);
        let padding = b.val(b.func().operands(self.depthwise)[self.padding_operand]);
        let padding = padding - start * self.stride;
        // The epilogues go on counting from the start of the whole tensor.
        let whole = advance(slot, -(first_row * between.row_len()));
        let first_pixel = first_row * (between.row_len() / between.channels());

        let point = b.point();
        for (call, operands) in
            [(self.depthwise, [band, source]), (self.pointwise, [destination, band])]
        {
            let mut func = b.func_mut();
            func.move_op(call, point);
            func.set_operand(call, DESTINATION, operands[0].value());
            func.set_operand(call, INPUT, operands[1].value());
        }
        let mut func = b.func_mut();
        func.set_operand(self.depthwise, self.padding_operand, padding.value());
        for used in func.uses(between.buffer).to_vec() {
            if *func.op(used.op) != Op::Release {
                func.set_operand(used.op, used.operand, whole.value());
            }
        }
        drop(func);
        shift_epilogue(b, self.depthwise, first_pixel);
        shift_epilogue(b, self.pointwise, first_pixel);
        b.status()
    }
}

/// Adds an offset to the rows of each block that the epilogue of a call gets.
fn shift_epilogue<'b>(b: &'b Builder, call: OpId, offset: Val<'b>) {
    let mut func = b.func_mut();
    let Some(&epilogue) = func.regions(call).first() else {
        return;
    };
    let loc = func.loc(call).clone();
    let rows = [func.args(epilogue)[0], func.args(epilogue)[1]];
    for bound in rows {
        let uses = func.uses(bound).to_vec();
        let operands = [bound, offset.value()];
        let sum = NewOp::new(Op::Map(Elementwise::Add), &operands, &loc);
        let shifted = func.insert_value(Point::Start(epilogue), sum, Type::index());
        for used in uses {
            func.set_operand(used.op, used.operand, shifted);
        }
    }
}

/// A call of `core.conv` on buffers of static shape, that fills its destination.
struct Convolution {
    input: Images,
    output: Images,
    groups: i64,
    stride: i64,
    padding_operand: usize,
    is_pointwise: bool,
}

impl Convolution {
    fn of(func: &Func, id: OpId) -> Option<Self> {
        let Op::LibraryCall { callee } = func.op(id) else {
            return None;
        };
        let (Op::Conv { strides, groups, .. }, None) = (callee.op(), callee.columns()) else {
            return None;
        };
        let operands = func.operands(id);
        let call = CallOperands::new(func, callee, operands).ok()?;
        let input = Images::of(func, operands[INPUT])?;
        let output = Images::of(func, operands[DESTINATION])?;
        let (_, padding) = call.indices[0];

        let window = &func.ty(call.inputs[1].memory).dims()?[..strides.len()];
        let pixels = ..=strides.len();
        let is_pointwise = window.iter().all(|&taps| taps == Dim::Static(1))
            && strides.iter().all(|&stride| stride == 1)
            && padding.iter().all(|&low| func.constant_int(low) == Some(0))
            && input.shape[pixels] == output.shape[pixels];
        Some(Self {
            input,
            output,
            groups: *groups as i64,
            stride: strides[0] as i64,
            padding_operand: operands.len() - padding.len(),
            is_pointwise,
        })
    }
}

fn only_handles_buffers(op: &Op) -> bool {
    matches!(op, Op::Alloc | Op::Slot { .. } | Op::View | Op::Release | Op::Constant { .. })
}

fn ceil_div(dividend: i64, divisor: i64) -> i64 {
    (dividend + divisor - 1) / divisor
}

//! Kernels that loop over what they read, and work out where it goes. The producers of what they
//! read are inlined into those loops.
//!
//! ```mlir
//!                                         %empty = kernel.empty 5
//!                                         %half = kernel.fused 2, %empty (%i, %into) {
//!                                           kernel.write (%a at %i), %into, %i
//! %y = core.concat %a, %b {axis = 0}  =>  }
//!                                         %y = kernel.fused 3, %half (%i, %into) {
//!                                           kernel.write (%b at %i), %into, (%i + 2)
//!                                         }
//! ```

use tenon_ir::build::{Result, Val};
use tenon_ir::{Elementwise, Op};

use super::{Emitter, Order};
use crate::fuse::form_kernels::piecewise::Piecewise;
use crate::fuse::form_kernels::plan::PartByCall;
use crate::fuse::form_kernels::tensors::extents;
use crate::indexing::{all_positive, is_unit, reshaped_view};

/// A tile with no more loops than this copies its innermost run of elements as a block. That covers
/// a plain repeat and a batched one: repeats, batch, repeats, block.
const MAX_BLOCK_COPY_LOOPS: usize = 4;

impl<'b> Emitter<'_, 'b> {
    /// Emits the kernels that write `result`, and gives the memory as the last one leaves it.
    pub(super) fn piecewise(
        &mut self,
        op: Piecewise,
        operands: &[Val<'b>],
        calls: &[PartByCall<'b>],
        result: Val<'b>,
    ) -> Result<Val<'b>> {
        match op {
            Piecewise::Pack => self.pack(operands, result),
            Piecewise::Concat { axis } => self.concat(operands, calls, axis, result),
            Piecewise::Pad => self.pad(operands, result),
            Piecewise::Tile => self.tile(operands[0], &operands[1..], result),
            Piecewise::Scan { combine, axis } => self.scan(operands[0], combine, axis, result),
            Piecewise::Scatter { follows, wrap, combine } => {
                self.scatter(operands, follows, wrap, combine)
            }
        }
    }

    /// A kernel with one destination.
    fn update(
        &mut self,
        memory: Val<'b>,
        sizes: &[Val<'b>],
        order: Order,
        body: impl FnOnce(&mut Self, &[Val<'b>], Val<'b>) -> Result<()>,
    ) -> Result<Val<'b>> {
        let updated = self.fused(sizes, &[memory], order, |this, index, destinations| {
            body(this, index, destinations[0])
        })?;
        Ok(updated[0])
    }

    /// Writes `part` into `memory`, moved by one offset per axis.
    fn place(&mut self, memory: Val<'b>, part: Val<'b>, offsets: &[Val<'b>]) -> Result<Val<'b>> {
        self.update(memory, &extents(part), Order::Any, |this, index, memory| {
            let moved: Vec<_> = index.iter().zip(offsets).map(|(&along, &by)| along + by).collect();
            let element = this.element(part, index)?;
            this.write(element, memory, &moved);
            Ok(())
        })
    }

    fn pack(&mut self, scalars: &[Val<'b>], result: Val<'b>) -> Result<Val<'b>> {
        self.update(self.empty(result), &[], Order::Any, |this, _, memory| {
            for (position, &scalar) in (0..).zip(scalars) {
                this.write(scalar, memory, &[this.b.index(position)]);
            }
            Ok(())
        })
    }

    fn concat(
        &mut self,
        parts: &[Val<'b>],
        calls: &[PartByCall<'b>],
        axis: usize,
        result: Val<'b>,
    ) -> Result<Val<'b>> {
        let mut offsets = vec![self.b.index(0); result.rank()?];
        let mut memory = self.empty(result);
        for (position, &part) in parts.iter().enumerate() {
            memory = match calls.iter().find(|by_call| by_call.part == position) {
                Some(by_call) => self.library_call(&by_call.call, part, memory)?,
                None => self.place(memory, part, &offsets)?,
            };
            offsets[axis] = offsets[axis] + part.dim(axis);
        }
        Ok(memory)
    }

    /// Fills the two borders of each axis, then places the source between them.
    fn pad(&mut self, operands: &[Val<'b>], result: Val<'b>) -> Result<Val<'b>> {
        let (&[source, fill], amounts) = operands.split_first_chunk().expect("a pad has a fill");
        let mut memory = self.empty(result);
        let mut offsets = Vec::new();
        for (axis, &[low, high]) in amounts.as_chunks().0.iter().enumerate() {
            for (start, width) in [(self.b.index(0), low), (low + source.dim(axis), high)] {
                let mut border = extents(result);
                border[axis] = width;
                memory = self.update(memory, &border, Order::Any, |this, index, memory| {
                    let mut moved = index.to_vec();
                    moved[axis] = moved[axis] + start;
                    this.write(fill, memory, &moved);
                    Ok(())
                })?;
            }
            offsets.push(low);
        }
        self.place(memory, source, &offsets)
    }

    /// In memory, a tile is loops over repeats and over its source's axes in turn. With a view of
    /// each side in that shape, no index needs a remainder.
    fn tile(&mut self, source: Val<'b>, repeats: &[Val<'b>], result: Val<'b>) -> Result<Val<'b>> {
        let b = self.b;
        let mut loops = tile_loops(source, repeats);
        let copies_blocks = loops.len() <= MAX_BLOCK_COPY_LOOPS;
        let block = loops.pop_if(|last| copies_blocks && !last.is_repeat).map(|last| last.size);
        let mut trips: Vec<_> = loops.iter().map(|each| each.size).collect();
        // An empty block needs no copying, however often it is repeated.
        if let (Some(block), Some(outermost)) = (block, trips.first_mut()) {
            *outermost = all_positive(b, &[block]).select(*outermost, 0);
        }

        self.update(self.empty(result), &trips, Order::Any, |this, index, memory| {
            let mut to = TileSide::default();
            let mut from = TileSide::default();
            for (each, &along) in loops.iter().zip(index) {
                to.push_axis(each.size, along);
                if !each.is_repeat {
                    from.push_axis(each.size, along);
                }
            }
            for side in [&mut to, &mut from] {
                // Memory needs an axis even if it has one element.
                if block.is_some() || side.sizes.is_empty() {
                    side.push_axis(block.unwrap_or(b.index(1)), b.index(0));
                }
            }
            let destination = reshaped_view(memory, &to.sizes)?;
            let source = reshaped_view(source, &from.sizes)?;
            if let Some(block) = block {
                let operands = [&[destination], &to.index[..], &[source], &from.index, &[block]];
                b.emit(Op::CopyBlock, &operands.concat(), vec![], &[]);
            } else {
                this.write(this.read(source, &from.index)?, destination, &to.index);
            }
            Ok(())
        })
    }

    fn scan(
        &mut self,
        source: Val<'b>,
        combine: Elementwise,
        axis: usize,
        result: Val<'b>,
    ) -> Result<Val<'b>> {
        self.update(self.empty(result), &extents(result), Order::RowMajor, |this, index, memory| {
            // The first element has no total before it. It reads its own place, and ignores that.
            let mut previous = index.to_vec();
            previous[axis] = (index[axis] - 1).max(0);
            let element = this.element(source, index)?;
            let total = this.read(memory, &previous)?.map2(combine, element);
            this.write(index[axis].equal(0).select(element, total), memory, index);
            Ok(())
        })
    }

    /// Updates go in order, so that the last one to a place wins.
    fn scatter(
        &mut self,
        operands: &[Val<'b>],
        follows: &[Option<usize>],
        wrap: bool,
        combine: Option<Elementwise>,
    ) -> Result<Val<'b>> {
        let (&[data, updates], indices) =
            operands.split_first_chunk().expect("a scatter has data and updates");
        self.update(data, &extents(updates), Order::RowMajor, |this, point, memory| {
            let memory = this.with_known_extents(memory, data)?;
            let target = this.indexed_by(data, indices, follows, wrap, point)?;
            let mut element = this.element(updates, point)?;
            if let Some(combine) = combine {
                element = this.read(memory, &target)?.map2(combine, element);
            }
            this.write(element, memory, &target);
            Ok(())
        })
    }
}

/// One loop of a tile: over copies, or over a run of its source's axes.
struct TileLoop<'b> {
    is_repeat: bool,
    size: Val<'b>,
}

/// The loops of a tile, outermost first. None has the size 1, and the two kinds alternate.
fn tile_loops<'b>(source: Val<'b>, repeats: &[Val<'b>]) -> Vec<TileLoop<'b>> {
    let mut loops: Vec<TileLoop> = Vec::new();
    for (&repeat, extent) in repeats.iter().zip(extents(source)) {
        for (is_repeat, size) in [(true, repeat), (false, extent)] {
            if is_unit(size) {
                continue;
            }
            match loops.last_mut() {
                Some(last) if last.is_repeat == is_repeat => last.size = last.size * size,
                _ => loops.push(TileLoop { is_repeat, size }),
            }
        }
    }
    loops
}

/// The shape in which a tile's loops see its source or its result, and their index in that.
#[derive(Default)]
struct TileSide<'b> {
    sizes: Vec<Val<'b>>,
    index: Vec<Val<'b>>,
}

impl<'b> TileSide<'b> {
    fn push_axis(&mut self, size: Val<'b>, index: Val<'b>) {
        self.sizes.push(size);
        self.index.push(index);
    }
}

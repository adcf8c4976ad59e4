//! Kernels that loop over what they read, and work out where it goes.

use tenon_ir::build::{Result, Val};
use tenon_ir::{Elementwise, Op};

use super::elements::Emitter;
use super::views::{extents, is_unit, position};

impl<'b> Emitter<'_, 'b> {
    pub(super) fn piecewise(
        &self,
        op: &Op,
        operands: &[Val<'b>],
        result: Val<'b>,
    ) -> Result<Val<'b>> {
        match op {
            Op::Pack => self.pack(operands, result),
            &Op::Concat { axis } => self.concat(operands, axis, result),
            Op::Pad => self.pad(operands, result),
            Op::Tile => self.tile(operands[0], &operands[1..], result),
            &Op::Scan { combine, axis } => self.scan(operands[0], combine, axis, result),
            _ => self.scatter(op, operands),
        }
    }

    /// A kernel with one destination.
    fn update(
        &self,
        memory: Val<'b>,
        sizes: &[Val<'b>],
        ordered: bool,
        body: impl FnOnce(&[Val<'b>], Val<'b>) -> Result<()>,
    ) -> Result<Val<'b>> {
        Ok(self.kernel(sizes, &[memory], ordered, |index, destinations| {
            body(index, destinations[0])
        })?[0])
    }

    /// Writes `part` into the memory of `result`, moved by one offset per axis.
    fn place(
        &self,
        memory: Val<'b>,
        part: Val<'b>,
        offsets: &[Val<'b>],
        result: Val<'b>,
    ) -> Result<Val<'b>> {
        self.update(memory, &extents(part), false, |index, memory| {
            let moved: Vec<_> =
                index.iter().zip(offsets).map(|(&index, &offset)| index + offset).collect();
            self.write(
                self.element(part, index)?,
                memory,
                position(self.b, &moved, &extents(result)),
            );
            Ok(())
        })
    }

    fn pack(&self, scalars: &[Val<'b>], result: Val<'b>) -> Result<Val<'b>> {
        self.update(self.empty(result), &[], false, |_, memory| {
            (0..)
                .zip(scalars)
                .for_each(|(position, &scalar)| self.write(scalar, memory, self.b.index(position)));
            Ok(())
        })
    }

    fn concat(&self, parts: &[Val<'b>], axis: usize, result: Val<'b>) -> Result<Val<'b>> {
        let mut offsets = vec![self.b.index(0); result.rank()?];
        parts.iter().try_fold(self.empty(result), |memory, &part| {
            let memory = self.place(memory, part, &offsets, result);
            offsets[axis] = offsets[axis] + part.dim(axis);
            memory
        })
    }

    /// Fills the two borders of each axis, then places the operand between them.
    fn pad(&self, operands: &[Val<'b>], result: Val<'b>) -> Result<Val<'b>> {
        let source = operands[0];
        let sizes = extents(result);
        let mut memory = self.empty(result);
        for (axis, amounts) in operands[2..].chunks(2).enumerate() {
            for (start, width) in
                [(self.b.index(0), amounts[0]), (amounts[0] + source.dim(axis), amounts[1])]
            {
                let mut border = sizes.clone();
                border[axis] = width;
                memory = self.update(memory, &border, false, |index, memory| {
                    let mut moved = index.to_vec();
                    moved[axis] = moved[axis] + start;
                    self.write(operands[1], memory, position(self.b, &moved, &sizes));
                    Ok(())
                })?;
            }
        }
        self.place(
            memory,
            source,
            &operands[2..].iter().copied().step_by(2).collect::<Vec<_>>(),
            result,
        )
    }

    /// In memory, a tile is loops over repeats and over its operand's axes in turn, so no index
    /// needs a remainder.
    fn tile(&self, source: Val<'b>, repeats: &[Val<'b>], result: Val<'b>) -> Result<Val<'b>> {
        let mut levels: Vec<Level<'b>> = Vec::new();
        let alternating = repeats
            .iter()
            .zip(extents(source))
            .flat_map(|(&repeat, extent)| [(true, repeat), (false, extent)]);
        for (is_repeat, size) in alternating.filter(|&(_, size)| !is_unit(size)) {
            match levels.last_mut().filter(|level| level.is_repeat == is_repeat) {
                Some(level) => level.size = level.size * size,
                None => levels.push(Level { is_repeat, size }),
            }
        }
        // A plain or batched repeat: [repeat, [batch, repeat,]] block.
        let is_batched = levels.len() <= 4;
        let block = levels.pop_if(|level| is_batched && !level.is_repeat).map(|level| level.size);
        let sizes: Vec<_> = levels.iter().map(|level| level.size).collect();
        // An empty block needs no copying, however often it is repeated.
        let mut trips = sizes.clone();
        if let (Some(block), Some(outermost)) = (block, trips.first_mut()) {
            *outermost = block.greater(0).select(*outermost, 0);
        }
        self.update(self.empty(result), &trips, false, |index, memory| {
            let read = index
                .iter()
                .zip(&levels)
                .filter(|(_, level)| !level.is_repeat)
                .map(|(&index, level)| (index, level.size));
            let (read_index, read_sizes): (Vec<_>, Vec<_>) = read.unzip();
            let to = position(self.b, index, &sizes);
            let from = position(self.b, &read_index, &read_sizes);
            match block {
                Some(block) => {
                    _ = self.b.emit(
                        Op::CopyBlock,
                        &[memory, to * block, source, from * block, block],
                        vec![],
                        &[],
                    )
                }
                None => self.write(self.read_at(source, from)?, memory, to),
            }
            Ok(())
        })
    }

    fn scan(
        &self,
        source: Val<'b>,
        combine: Elementwise,
        axis: usize,
        result: Val<'b>,
    ) -> Result<Val<'b>> {
        let sizes = extents(result);
        self.update(self.empty(result), &sizes, true, |index, memory| {
            let mut before = index.to_vec();
            before[axis] = (index[axis] - 1).max(0);
            let element = self.element(source, index)?;
            let total = self.read_at(memory, position(self.b, &before, &sizes))?;
            self.write(
                index[axis].equal(0).select(element, total.map2(combine, element)),
                memory,
                position(self.b, index, &sizes),
            );
            Ok(())
        })
    }

    fn scatter(&self, op: &Op, operands: &[Val<'b>]) -> Result<Val<'b>> {
        let (Op::Scatter { follows, wrap, combine }, &[data, updates, ref indices @ ..]) =
            (op, operands)
        else {
            return Err(tenon_ir::build::Error::unsupported(format!(
                "{} has no kernel",
                op.name()
            )));
        };
        self.update(data, &extents(updates), true, |point, memory| {
            let target = position(
                self.b,
                &self.checked_index(data, indices, follows, *wrap, point)?,
                &extents(data),
            );
            let update = self.element(updates, point)?;
            let stored = combine.map_or(Ok(update), |combine| {
                self.read_at(memory, target).map(|old| old.map2(combine, update))
            })?;
            self.write(stored, memory, target);
            Ok(())
        })
    }
}

/// One loop of a tile: over copies, or over a run of its operand's axes.
struct Level<'b> {
    is_repeat: bool,
    size: Val<'b>,
}

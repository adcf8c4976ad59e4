//! Reading and writing at positions that are data. With `wrap`, a negative index counts from the
//! end.

use std::ops::Range;

use crate::builder::{Result, Val};
use crate::{DispatchKey, ElementType, Elementwise, Op, ensure};

impl<'b> Val<'b> {
    /// `core.gather`, with indices of any integer type that are broadcast to `space`.
    pub fn gather(
        self,
        follows: &[Option<usize>],
        indices: &[Self],
        space: &[Self],
        wrap: bool,
    ) -> Self {
        self.then(|b| {
            let mut operands = vec![self];
            operands.extend(broadcast_indices(indices, space)?);
            Ok(b.op(Op::Gather { follows: follows.into(), wrap }, &operands))
        })
    }

    /// `core.scatter`, with indices of any integer type that are broadcast to the shape of the
    /// updates.
    pub fn scatter(
        self,
        follows: &[Option<usize>],
        indices: &[Self],
        updates: Self,
        wrap: bool,
        combine: Option<Elementwise>,
    ) -> Self {
        self.then(|b| {
            // Only combining is arithmetic; moving elements works on any type.
            let mut operands = if combine.is_some() {
                vec![self.promoted(), updates.promoted()]
            } else {
                vec![self, updates]
            };
            operands.extend(broadcast_indices(indices, &updates.extents()?)?);
            let scattered = b.op(Op::Scatter { follows: follows.into(), wrap, combine }, &operands);
            Ok(scattered.cast(self.element()?))
        })
    }

    /// NumPy's `take`: the axes of `indices` replace `axis`.
    pub fn take(self, axis: usize, indices: Self, wrap: bool) -> Self {
        self.then(|_| {
            let mut space = self.dims()?;
            let inserted = indices.rank()?;
            let rank = space.len();
            ensure!(axis < rank, "axis {axis} is out of range for rank {rank}");
            space.splice(axis..=axis, indices.dims()?);
            let follows = follows_around(axis, 1, axis + inserted..space.len());
            // Broadcasting aligns axes at the end, so the indices get one for each that follows
            // them. A scalar needs none, and stays recognisable as one index.
            let trailing = if inserted == 0 { 0 } else { rank - axis - 1 };
            let new_axes: Vec<_> = (inserted..inserted + trailing).collect();
            Ok(self.gather(&follows, &[indices.unsqueeze(&new_axes)], &space, wrap))
        })
    }

    /// NumPy's `take_along_axis`, without broadcasting: the result has the shape of `indices`.
    pub fn take_along(self, axis: usize, indices: Self, wrap: bool) -> Self {
        self.then(|_| {
            Ok(self.gather(
                &self.follows_but_along(axis, indices)?,
                &[indices],
                &indices.dims()?,
                wrap,
            ))
        })
    }

    /// Writes each update where [`Self::take_along`] would read it.
    pub fn put_along(
        self,
        axis: usize,
        indices: Self,
        updates: Self,
        wrap: bool,
        combine: Option<Elementwise>,
    ) -> Self {
        self.then(|_| {
            Ok(self.scatter(
                &self.follows_but_along(axis, indices)?,
                &[indices],
                updates,
                wrap,
                combine,
            ))
        })
    }

    /// The last axis of `indices` holds positions along the axes of this tensor that follow `batch`
    /// shared ones.
    pub fn gather_nd(self, indices: Self, batch: usize, wrap: bool) -> Self {
        self.then(|_| {
            let Tuples { follows, columns, space } = self.tuples(indices, batch)?;
            if !columns.is_empty() {
                return Ok(self.gather(&follows, &columns, &space, wrap));
            }
            // An empty tuple selects all that follows the batch.
            let new_axes: Vec<_> = (batch..indices.rank()? - 1).collect();
            Ok(self.unsqueeze(&new_axes).broadcast(&space))
        })
    }

    /// Writes each update where [`Self::gather_nd`] would read it.
    pub fn scatter_nd(
        self,
        indices: Self,
        updates: Self,
        wrap: bool,
        combine: Option<Elementwise>,
    ) -> Self {
        self.then(|b| {
            let Tuples { follows, columns, space } = self.tuples(indices, 0)?;
            ensure!(
                updates.rank()? == space.len(),
                "the updates {} should have rank {}",
                updates.ty(),
                space.len()
            );
            for (found, expected) in updates.dims()?.into_iter().zip(space) {
                b.check(
                    found.equal(expected),
                    "the updates have an extent of {} where {} is needed",
                    &[found, expected],
                )?;
            }
            // A leading unit axis gives empty tuples something to index.
            let follows = [vec![None], follows].concat();
            let columns = [vec![b.index(0)], columns].concat();
            Ok(self
                .unsqueeze(&[0])
                .scatter(&follows, &columns, updates, wrap, combine)
                .squeeze(&[0]))
        })
    }

    /// The positions of the elements that are not zero, one row each.
    pub fn nonzero(self) -> Self {
        self.builder().op(Op::NonZero, &[self.cast(ElementType::Bool)])
    }

    /// The `follows` of a gather that indexes one axis, and keeps the others in place.
    fn follows_but_along(self, axis: usize, indices: Self) -> Result<Vec<Option<usize>>> {
        ensure!(
            indices.rank()? == self.rank()?,
            "the indices {} and the data {} differ in rank",
            indices.ty(),
            self.ty()
        );
        Ok((0..self.rank()?).map(|other| (other != axis).then_some(other)).collect())
    }

    fn tuples(self, indices: Self, batch: usize) -> Result<Tuples<'b>> {
        let extents = self.dims()?;
        let mut space = indices.dims()?;
        ensure!(batch < space.len(), "the indices {} need more than {batch} axes", indices.ty());
        let tuple_axis = space.len() - 1;
        let width = space.remove(tuple_axis).as_int();
        let width = width.ok_or_else(|| indices.needed(DispatchKey::Shape))? as usize;
        ensure!(
            batch + width <= extents.len(),
            "index tuples of length {width} are too long for {}",
            self.ty()
        );
        for (&data, &index) in extents.iter().zip(&space).take(batch) {
            self.builder().check(
                data.equal(index),
                "the batch extents differ: {} and {}",
                &[data, index],
            )?;
        }
        let mut column_shape = space.clone();
        space.extend(&extents[batch + width..]);
        column_shape.resize(space.len(), self.builder().index(1));
        let columns = (0..width)
            .map(|column| indices.slice(tuple_axis, column, 1, 1).reshape(&column_shape))
            .collect();
        let follows = follows_around(batch, width, tuple_axis..space.len());
        Ok(Tuples { follows, columns, space })
    }
}

/// Index tuples in the terms of `core.gather`.
struct Tuples<'b> {
    follows: Vec<Option<usize>>,
    /// One tensor of indices for each place in a tuple.
    columns: Vec<Val<'b>>,
    /// The shape of the result.
    space: Vec<Val<'b>>,
}

/// The `follows` of a gather that keeps `leading` axes in place, indexes the next `indexed`, and
/// reads the rest along these axes of the result.
fn follows_around(leading: usize, indexed: usize, trailing: Range<usize>) -> Vec<Option<usize>> {
    let mut follows: Vec<_> = (0..leading).map(Some).collect();
    follows.resize(leading + indexed, None);
    follows.extend(trailing.map(Some));
    follows
}

fn broadcast_indices<'b>(indices: &[Val<'b>], space: &[Val<'b>]) -> Result<Vec<Val<'b>>> {
    let mut broadcast = Vec::new();
    for index in indices {
        ensure!(index.element()?.is_integer(), "indices must be integers, not {}", index.ty());
        broadcast.push(index.cast(ElementType::I64).broadcast(space));
    }
    Ok(broadcast)
}

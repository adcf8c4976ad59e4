//! Matrix products and convolutions.

use tenon_ir::{Elementwise, TensorType};

use crate::control::Vals;
use crate::reductions::{contract, identity};
use crate::tensors::replaced;
use crate::views::{holds, read_or};
use crate::writer::Val;

pub fn matmul<'w>(ty: &TensorType, a: Val<'w>, b: Val<'w>) -> Val<'w> {
    // With the columns innermost, every operand is read in order.
    let row = a.rank() - 2;
    let inner = a.rank() - 1;
    let column = a.rank();
    let along = |matrix: [usize; 2]| Vec::from_iter((0..row).chain(matrix));
    let extents = replaced(&a.extents(), inner, b.extent(inner));
    let inputs = [(a, along([row, inner])), (b, along([inner, column]))];
    contract(ty, &extents, &inputs, along([row, column]), Elementwise::Add)
}

/// What both convolutions take.
pub struct Convolution<'a, 'w> {
    pub x: Val<'w>,
    pub weights: Val<'w>,
    /// Two per spatial axis, of which the first is the low padding.
    pub pairs: &'a [Val<'w>],
    pub strides: &'a [usize],
    pub dilations: &'a [usize],
    pub groups: usize,
}

impl<'w> Convolution<'_, 'w> {
    pub fn forward(&self, ty: &TensorType) -> Val<'w> {
        let x = self.x;
        let weights = self.weights;
        let rank = self.strides.len();
        let fitting = |axis: usize| {
            let padded = x.extent(axis + 1) + self.pairs[2 * axis] + self.pairs[2 * axis + 1];
            let room = padded - (weights.extent(axis) - 1) * self.dilations[axis] - 1;
            room.at_least(0).select(room / self.strides[axis] + 1, 0)
        };
        let channels = weights.extent(rank);
        let filters = weights.extent(rank + 1);
        self.sum(ty, (0..rank).map(fitting).collect(), channels, filters, &|at, tap, total| {
            let filter = at[rank + 1];
            let along = |axis: usize| at[axis + 1] * self.strides[axis] + self.shift(tap, axis);
            let channel = filter / (filters / self.groups) * channels + tap[rank];
            let source =
                Vec::from_iter([at[0]].into_iter().chain((0..rank).map(along)).chain([channel]));
            let pixel = read_or(x, &source, x.w.number(x.element(), 0));
            add_product(total, pixel, weights.read(&[tap, &[filter]].concat()))
        })
    }

    pub fn transposed(&self, ty: &TensorType) -> Val<'w> {
        let x = self.x;
        let weights = self.weights;
        let rank = self.strides.len();
        let channels = weights.extent(rank) / self.groups;
        let columns = weights.extent(rank + 1);
        let space = self.pairs.chunks(2).map(|pair| pair[1]).collect();
        self.sum(ty, space, channels, columns * self.groups, &|at, tap, total| {
            let along = |axis: usize| {
                let scaled = at[axis + 1] - self.shift(tap, axis);
                let stride = self.strides[axis];
                (scaled % stride).equal(0).select(scaled / stride, -1)
            };
            let channel = at[rank + 1] / columns * channels + tap[rank];
            let column = at[rank + 1] % columns;
            let source =
                Vec::from_iter([at[0]].into_iter().chain((0..rank).map(along)).chain([channel]));
            let weight = weights.read(&[&tap[..rank], &[channel, column]].concat());
            x.w.guarded(holds(x, &source), || add_product(total, x.read(&source), weight), total)
        })
    }

    /// How far a tap lies from the start of its window, less the padding.
    fn shift(&self, tap: &[Val<'w>], axis: usize) -> Val<'w> {
        tap[axis] * self.dilations[axis] - self.pairs[2 * axis]
    }

    /// For each output position, runs `add(position, tap and channel, total)` over the window and a
    /// group's channels.
    fn sum(
        &self,
        ty: &TensorType,
        space: Vals<'w>,
        channels: Val<'w>,
        filters: Val<'w>,
        add: &Term<'_, 'w>,
    ) -> Val<'w> {
        let w = self.x.w;
        let element = ty.element();
        let taps = [&self.weights.extents()[..space.len()], &[channels]].concat();
        w.generate(ty, &[vec![self.x.extent(0)], space, vec![filters]].concat(), |at| {
            let start = identity(w, Elementwise::Add, element);
            w.sweep(&taps, &[start], &|tap, total| vec![add(at, tap, total[0])])[0].cast(element)
        })
    }
}

type Term<'a, 'w> = dyn Fn(&[Val<'w>], &[Val<'w>], Val<'w>) -> Val<'w> + 'a;

fn add_product<'w>(total: Val<'w>, a: Val<'w>, b: Val<'w>) -> Val<'w> {
    total + a.cast(total.element()) * b.cast(total.element())
}

//! What the views mean, in arithmetic that cannot wrap, and without storing an element.
//!
//! Each function gives `None` where its op is invalid or its result is past the limits on shapes.

use std::rc::Rc;

/// The limits are stated again here, so that a fault in the compiler's statement of them shows.
const MAX_EXTENT: i128 = 1 << 56;
const MAX_VOLUME: i128 = 1 << 62;

type Elements = Rc<dyn Fn(&[i128]) -> i64>;

#[derive(Clone)]
pub(super) struct Model {
    pub shape: Vec<i128>,
    elements: Elements,
}

impl Model {
    pub fn new(shape: Vec<i128>, elements: impl Fn(&[i128]) -> i64 + 'static) -> Option<Self> {
        let model = Self { shape, elements: Rc::new(elements) };
        let are_extents = model.shape.iter().all(|extent| (0..=MAX_EXTENT).contains(extent));
        (are_extents && model.volume() <= MAX_VOLUME).then_some(model)
    }

    pub fn volume(&self) -> i128 {
        self.shape.iter().fold(1, |volume, &extent| volume.saturating_mul(extent.max(1)))
    }

    pub fn count(&self) -> i128 {
        if self.shape.contains(&0) { 0 } else { self.volume() }
    }

    fn at(&self, index: &[i128]) -> i64 {
        assert!(
            index.iter().zip(&self.shape).all(|(position, &extent)| (0..extent).contains(position))
        );
        (self.elements)(index)
    }

    /// Every element, of a tensor that has few.
    pub fn to_vec(&self) -> Vec<i64> {
        (0..self.count()).map(|position| self.at(&index_of(position, &self.shape))).collect()
    }

    /// A view in which `to_source` turns an index into one of this tensor.
    fn view(&self, shape: Vec<i128>, to_source: impl Fn(&mut Vec<i128>) + 'static) -> Option<Self> {
        let source = self.clone();
        Self::new(shape, move |index| {
            let mut index = index.to_vec();
            to_source(&mut index);
            source.at(&index)
        })
    }

    fn shape_with(&self, axis: usize, extents: &[i128]) -> Vec<i128> {
        [&self.shape[..axis], extents, &self.shape[axis + 1..]].concat()
    }

    pub fn reshape(&self, sizes: Vec<i128>) -> Option<Self> {
        let from = self.shape.clone();
        let to = sizes.clone();
        let reshaped =
            self.view(sizes, move |index| *index = index_of(position_of(index, &to), &from))?;
        (reshaped.count() == self.count()).then_some(reshaped)
    }

    pub fn broadcast(&self, sizes: Vec<i128>) -> Option<Self> {
        let added = sizes.len() - self.shape.len();
        let fits = self
            .shape
            .iter()
            .zip(&sizes[added..])
            .all(|(&extent, &size)| extent == 1 || extent == size);
        let from = self.shape.clone();
        let broadcast = self.view(sizes, move |index| {
            *index = index[added..]
                .iter()
                .zip(&from)
                .map(|(&position, &extent)| position.min(extent - 1))
                .collect();
        });
        broadcast.filter(|_| fits)
    }

    pub fn transpose(&self, perm: Vec<usize>) -> Option<Self> {
        self.view(perm.iter().map(|&axis| self.shape[axis]).collect(), move |index| {
            for (position, &axis) in index.clone().into_iter().zip(&perm) {
                index[axis] = position;
            }
        })
    }

    pub fn slice(&self, axis: usize, start: i128, size: i128, step: i128) -> Option<Self> {
        let positions = 0..self.shape[axis];
        let fits = size == 0
            || positions.contains(&start) && positions.contains(&(start + (size - 1) * step));
        self.view(self.shape_with(axis, &[size]), move |index| {
            index[axis] = start + index[axis] * step
        })
        .filter(|_| fits)
    }

    pub fn tile(&self, axis: usize, repeat: i128) -> Option<Self> {
        let extent = self.shape[axis];
        let tiled = self
            .view(self.shape_with(axis, &[extent * repeat]), move |index| index[axis] %= extent);
        tiled.filter(|_| are_sizes(&[repeat]))
    }

    pub fn window(&self, axis: usize, [count, size, stride, dilation]: [i128; 4]) -> Option<Self> {
        if !are_sizes(&[count, size, stride, dilation]) {
            return None;
        }
        let fits = count == 0
            || size == 0
            || (count - 1) * stride + (size - 1) * dilation < self.shape[axis];
        let windows = self.view(self.shape_with(axis, &[count, size]), move |index| {
            let tap = index.remove(axis + 1);
            index[axis] = index[axis] * stride + tap * dilation;
        });
        windows.filter(|_| fits)
    }

    pub fn pad(&self, axis: usize, low: i128, high: i128, fill: i64) -> Option<Self> {
        let source = self.clone();
        let padded =
            Self::new(self.shape_with(axis, &[low + self.shape[axis] + high]), move |index| {
                let mut index = index.to_vec();
                index[axis] -= low;
                if (0..source.shape[axis]).contains(&index[axis]) {
                    source.at(&index)
                } else {
                    fill
                }
            });
        padded.filter(|_| are_sizes(&[low, high]))
    }

    /// Sums a short axis, or any of a tensor that is empty along another.
    pub fn sum(&self, axis: usize) -> Option<Self> {
        let source = self.clone();
        Self::new(self.shape_with(axis, &[]), move |index| {
            let term =
                |position| source.at(&[&index[..axis], &[position], &index[axis..]].concat());
            (0..source.shape[axis]).map(term).fold(0, i64::wrapping_add)
        })
    }

    /// Adds to each element its position along an axis, so that reading a wrong one shows.
    pub fn plus_positions(&self, axis: usize) -> Option<Self> {
        let source = self.clone();
        Self::new(self.shape.clone(), move |index| {
            source.at(index).wrapping_add(index[axis] as i64)
        })
    }
}

fn are_sizes(sizes: &[i128]) -> bool {
    sizes.iter().all(|size| (0..=MAX_EXTENT).contains(size))
}

pub(super) fn position_of(index: &[i128], shape: &[i128]) -> i128 {
    index.iter().zip(shape).fold(0, |position, (index, extent)| position * extent + index)
}

fn index_of(mut position: i128, shape: &[i128]) -> Vec<i128> {
    let mut index = vec![0; shape.len()];
    for (index, extent) in index.iter_mut().zip(shape).rev() {
        *index = position % extent;
        position /= extent;
    }
    index
}

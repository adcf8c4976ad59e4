//! Chooses the columns of keys that the forks read.
//!
//! The forks on one feature cut its keys into *bins*, within which none tells them apart. The
//! number of a key's bin then serves as well as the key, and mostly fits a byte, since gradient
//! boosting trains on 255 bins or so. A feature with more takes several columns, each for some of
//! its forks.

use tenon_ir::Dense;
use tenon_ir::ElementType::{I32, I64, U8};
use tenon_ir::build::Val;

use super::forks::{Fork, Forks, KeySpace};
use super::layout::Layout;

/// A column of bytes has this many bounds between its bins.
const MAX_BOUNDS: usize = u8::MAX as usize;
/// The most nodes of a tree that the kernel takes wholly on vectors. Only those gain from bytes.
const MAX_SMALL_TREE: usize = 256;
/// With keys of bytes, positions and columns have 16 bits.
const MAX_NARROW_FIELD: usize = u16::MAX as usize;
/// In comparisons with a bound: what a column costs each row beyond those, and what bytes save it
/// on a node of a small tree. They save twice as much, but one row alone saves nothing.
const COST_PER_COLUMN: f64 = 32.0;
const SAVING_PER_NODE: f64 = 0.4;

pub(super) struct Columns {
    /// That of each column.
    features: Vec<u32>,
    /// For each column, the last key of each bin but the last. There are none if keys stay whole.
    bounds: Vec<Vec<u64>>,
}

impl Columns {
    /// Makes the forks, which read features, read columns.
    pub fn assign(forks: &mut Forks, layout: &Layout, space: KeySpace) -> Self {
        let small_nodes: usize = layout.tree_sizes().filter(|&size| size <= MAX_SMALL_TREE).sum();
        let words = if space == KeySpace::Single { 1.0 } else { 2.0 };
        let saving = small_nodes as f64 * SAVING_PER_NODE * words;
        let may_pay = saving > COST_PER_COLUMN && !forks.forks.is_empty();
        if may_pay && layout.tree_sizes().all(|size| size <= MAX_NARROW_FIELD) {
            let (binned, column_of_each) = Self::binned(&forks.forks);
            let cost = binned.features.len() as f64 * (binned.width() as f64 + COST_PER_COLUMN);
            if cost * words < saving && binned.features.len() <= MAX_NARROW_FIELD {
                for (fork, column) in forks.forks.iter_mut().zip(column_of_each) {
                    let bounds = &binned.bounds[column as usize];
                    let bin = |key| bounds.partition_point(|&bound| bound < key) as u64;
                    *fork = Fork { column, first: bin(fork.first), last: bin(fork.last), ..*fork };
                }
                return binned;
            }
        }
        Self::whole(&mut forks.forks)
    }

    /// A column for each feature that is read.
    fn whole(forks: &mut [Fork]) -> Self {
        let mut features: Vec<_> = forks.iter().map(|fork| fork.column).collect();
        features.sort_unstable();
        features.dedup();
        let span = features.last().map_or(0, |&last| last as usize + 1);
        // Converting features that nothing reads is cheaper than a gather, unless most are such.
        if span <= 2 * features.len() {
            features = (0..span as u32).collect();
        } else {
            for fork in forks {
                fork.column = features.partition_point(|&feature| feature < fork.column) as u32;
            }
        }
        Self { features, bounds: Vec::new() }
    }

    /// Columns of bytes, and the one for each fork.
    fn binned(forks: &[Fork]) -> (Self, Vec<u32>) {
        let mut tests: Vec<_> =
            (forks.iter().zip(0u32..)).map(|(it, at)| (it.column, it.first, it.last, at)).collect();
        tests.sort_unstable();

        let mut columns = Self { features: Vec::new(), bounds: Vec::new() };
        let mut column_of_each = vec![0; forks.len()];
        for (feature, first, last, position) in tests {
            // The least key is a NaN's, at which no interval starts.
            let needed = [first - 1, last];
            let fits = columns.bounds.last().is_some_and(|bounds| {
                let new = needed.iter().filter(|bound| bounds.binary_search(bound).is_err());
                bounds.len() + new.count() <= MAX_BOUNDS
            });
            if !fits || columns.features.last() != Some(&feature) {
                columns.features.push(feature);
                columns.bounds.push(Vec::new());
            }
            let column = columns.bounds.len() - 1;
            for bound in needed {
                if let Err(at) = columns.bounds[column].binary_search(&bound) {
                    columns.bounds[column].insert(at, bound);
                }
            }
            column_of_each[position as usize] = column as u32;
        }
        (columns, column_of_each)
    }

    /// The bounds that each key is compared with: whole vectors of any instruction set.
    fn width(&self) -> usize {
        self.bounds.iter().map(Vec::len).max().unwrap_or(0).next_multiple_of(16)
    }

    /// The matrix of keys for a matrix of features.
    pub fn keys<'b>(&self, x: Val<'b>, space: KeySpace) -> Val<'b> {
        let b = x.builder();
        let count = b.index(self.features.len() as i64);
        if self.features.is_empty() {
            // A leaf reads the first column too.
            return b.scalar(space.key_element(), 0).broadcast(&[x.dim(0), b.index(1)]);
        }
        let is_prefix = self.features.iter().copied().eq(0..self.features.len() as u32);
        let keys = space.keys(if is_prefix {
            x.slice(1, 0, count, 1)
        } else {
            let features = self.features.iter().map(|&feature| i64::from(feature));
            x.take(1, b.constant(Dense::vector(I64, features)), false)
        });
        if self.bounds.is_empty() {
            return keys;
        }

        // Counting the bounds below a key runs on vectors, and so is as quick as a binary search.
        // The lanes are signed, as those that x86 compares are.
        let element = space.key_element();
        let signed = if space == KeySpace::Single { I32 } else { I64 };
        let sign = 1u64 << (element.bits() - 1);
        let width = self.width();
        let padded = self.bounds.iter().flat_map(|bounds| {
            let greatest = std::iter::repeat(sign | (sign - 1));
            bounds.iter().copied().chain(greatest).take(width)
        });
        let bounds = Dense::vector(signed, padded.map(|bound| bound.wrapping_sub(sign) as i64));
        let bounds = b.constant(bounds).reshape(&[count, b.index(width as i64)]);
        let keys = keys.bitcast(signed) ^ 0u64.wrapping_sub(sign) as i64;
        bounds.less(keys.unsqueeze(&[2])).cast(signed).sum(&[2], false).cast(U8)
    }
}

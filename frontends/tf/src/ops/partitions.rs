//! How a ragged tensor's values are divided into rows.

use Elementwise::{Add, And, Max};

use super::prelude::*;

/// Consecutive rows of values.
#[derive(Clone, Copy)]
pub(super) struct Partition<'b> {
    /// An `i64` vector that ascends from 0: where each row starts, and then where the last ends.
    pub splits: Val<'b>,
}

impl<'b> Partition<'b> {
    /// From a model's `row_splits`, which are checked.
    pub fn from_splits(splits: Val<'b>) -> Result<Self> {
        let b = splits.builder();
        let [count] = dims_of(splits, "the row splits")?;
        b.check(count.greater(0), "the row splits are empty", &[])?;
        let splits = splits.cast(ElementType::I64);
        let first = splits.take(0, b.index(0), false);
        b.check(first.equal(0), "the row splits start at {}, not at 0", &[first])?;
        b.check(ascends(splits), "the row splits are not sorted", &[])?;
        Ok(Self { splits })
    }

    /// From `i64` lengths, none of which is negative.
    pub fn from_lengths(lengths: Val<'b>) -> Self {
        let b = lengths.builder();
        Self { splits: lengths.pad(0, &[(b.index(1), b.index(0))]).scan(Add, 0) }
    }

    /// From a model's `value_rowids`, which are checked.
    pub fn from_row_ids(ids: Val<'b>, rows: Val<'b>) -> Result<Self> {
        dims_of::<1>(ids, "the row ids")?;
        let ids = ids.cast(ElementType::I64);
        ids.builder().check(ascends(ids), "the row ids are not sorted", &[])?;
        Ok(Self::from_lengths(occurrences(ids, rows)))
    }

    pub fn row_count(self) -> Val<'b> {
        self.splits.dim(0) - 1
    }

    pub fn value_count(self) -> Val<'b> {
        self.splits.take(0, self.row_count(), false)
    }

    pub fn starts(self) -> Val<'b> {
        self.splits.slice(0, 0, self.row_count(), 1)
    }

    pub fn lengths(self) -> Val<'b> {
        self.splits.slice(0, 1, self.row_count(), 1) - self.starts()
    }

    /// The greatest length; 0 if there are no rows.
    pub fn width(self) -> Val<'b> {
        reduce_all(self.lengths(), Max).max(0)
    }

    /// Fails the run unless the rows hold exactly `count` values.
    pub fn check_covers(self, count: Val<'b>) -> Result<()> {
        let end = self.value_count();
        let message = "the row splits end at {}, but there are {} values";
        count.builder().check(end.equal(count), message, &[end, count])
    }

    /// For each of the `count` values that the rows hold, its row and its position in that row.
    pub fn coordinates(self, count: Val<'b>) -> (Val<'b>, Val<'b>) {
        // A value's row is the number of rows that end at or before it.
        let ends = self.splits.slice(0, 1, self.row_count(), 1);
        let rows = occurrences(ends, count + 1).slice(0, 0, count, 1).scan(Add, 0);
        (rows, count.builder().iota(count) - self.splits.take(0, rows, false))
    }
}

/// How often each number below `limit` is in a vector. Any other number fails the run.
pub(super) fn occurrences<'b>(numbers: Val<'b>, limit: Val<'b>) -> Val<'b> {
    let zeros = numbers.builder().index(0).broadcast(&[limit]);
    zeros.put_along(0, numbers, numbers.full_like(1), false, Some(Add))
}

/// Whether no element of a vector is less than the one before it.
fn ascends(vector: Val) -> Val {
    let count = vector.dim(0);
    let pairs = (count - 1).max(0);
    let earlier = vector.slice(0, 0, pairs, 1);
    reduce_all(earlier.less_equal(vector.slice(0, count.min(1), pairs, 1)), And)
}

//! Which slots of a `TensorArray` have been read and written, and the checks that TensorFlow makes
//! of that.
//!
//! A slot is written at most once, and not after it has been read; under `clear_after_read` it is
//! read at most once. Loops go through an array in order, from either end. So a ledger is mostly
//! two intervals, which cost a step of such a loop a few comparisons, and only an access out of
//! order looks into a list.

use super::creation::counts_up;
use super::lists;
use super::prelude::*;

pub(crate) const LEDGER_VALUES: usize = 5;

/// The types of the values of a ledger, in the `tf` dialect.
pub(crate) fn ledger_types() -> [Type; LEDGER_VALUES] {
    [Type::index(), Type::index(), Type::index(), Type::index(), Type::Variant(None)]
}

/// The positions from `start` up to `end`.
#[derive(Clone, Copy)]
struct Interval<'b> {
    start: Val<'b>,
    end: Val<'b>,
}

impl<'b> Interval<'b> {
    /// The first `count` positions.
    fn first(count: Val<'b>) -> Self {
        // Positions are `i32`s, so the first that an empty interval includes replaces both its
        // ends.
        Self { start: count.greater(0).select(0, i32::MAX), end: count }
    }

    fn is_empty(self) -> Val<'b> {
        self.end.less_equal(self.start)
    }

    fn contains(self, position: Val<'b>) -> Val<'b> {
        self.start.less_equal(position) & position.less(self.end)
    }

    /// The least interval that holds this one and a position.
    fn including(self, position: Val<'b>) -> Self {
        Self { start: self.start.min(position), end: self.end.max(position + 1) }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Ledger<'b> {
    /// From the first slot that has been written to the last.
    written: Interval<'b>,
    /// Slots that have all been read.
    read: Interval<'b>,
    /// A list with a written slot for each other one that has been read, and no longer than that
    /// needs.
    also_read: Val<'b>,
}

impl<'b> Ledger<'b> {
    pub fn new(b: &'b Builder) -> Self {
        let empty = Interval::first(b.index(0));
        Self {
            written: empty,
            read: empty,
            also_read: b.list(Some(ElementType::Bool), 0, Some(&[])),
        }
    }

    pub fn from_values(values: &[Val<'b>]) -> Result<Self> {
        let &[first_written, written_end, first_read, read_end, also_read] = values else {
            return Err(Error::invalid(format!(
                "a TensorArray's ledger cannot have {} values",
                values.len()
            )));
        };
        let written = Interval { start: index(first_written), end: index(written_end) };
        Ok(Self {
            written,
            read: Interval { start: index(first_read), end: index(read_end) },
            also_read,
        })
    }

    pub fn values(self) -> Vec<Val<'b>> {
        vec![self.written.start, self.written.end, self.read.start, self.read.end, self.also_read]
    }

    /// Whether any slot has been written, and if so the position of one.
    pub fn some_written(self) -> (Val<'b>, Val<'b>) {
        (!self.written.is_empty(), self.written.start)
    }

    /// Enters a write to a slot of `items`, which are as they were before it.
    pub fn write(self, items: Val<'b>, position: Val<'b>) -> Result<Self> {
        let b = items.builder();
        let is_written = is_written_if(self.written.contains(position), items, position)?;
        b.check(
            !is_written,
            "cannot write slot {} of a TensorArray: it has already been written",
            &[position],
        )?;
        let message = "cannot write slot {} of a TensorArray: it has already been read";
        b.check(!self.was_read(position)?, message, &[position])?;
        Ok(Self { written: self.written.including(position), ..self })
    }

    /// Enters writes to a vector of positions.
    pub fn write_all(self, items: Val<'b>, positions: Val<'b>) -> Result<Self> {
        let b = items.builder();
        let [count] = dims_of(positions, "the indices")?;
        let span = if counts_up(positions) {
            Interval::first(count)
        } else {
            let sorted = positions.take(0, positions.argsort(false), false);
            let pairs = (count - 1).max(0);
            let differ =
                sorted.slice(0, 0, pairs, 1).not_equal(sorted.slice(0, count.min(1), pairs, 1));
            b.check(
                reduce_all(differ, Elementwise::And),
                "cannot write a slot of a TensorArray twice",
                &[],
            )?;
            Interval {
                start: index(reduce_all(positions, Elementwise::Min)),
                end: lists::last_of(positions) + 1,
            }
        };
        let is_untouched = self.written.is_empty() & self.read.is_empty();
        let all_at_once = || Ok(Self { written: span, ..self }.values());
        let one_by_one = || self.fold(positions, |ledger, position| ledger.write(items, position));
        Self::from_values(&b.if_else(is_untouched, all_at_once, one_by_one)?)
    }

    /// Enters a read of a slot that is in range. `clears` is the array's `clear_after_read`.
    pub fn read(self, clears: Val<'b>, position: Val<'b>) -> Result<Self> {
        let b = position.builder();
        let message = "cannot read slot {} of a TensorArray twice: it has clear_after_read";
        b.check(!(clears & self.was_read(position)?), message, &[position])?;
        let touches =
            (self.read.start - 1).less_equal(position) & position.less_equal(self.read.end);
        let in_order = || Ok(Self { read: self.read.including(position), ..self }.values());
        let out_of_order = || {
            let also_read =
                lists::reaching(self.also_read, position).list_set(position, b.boolean(true));
            Ok(Self { also_read, ..self }.values())
        };
        Self::from_values(&b.if_else(self.read.is_empty() | touches, in_order, out_of_order)?)
    }

    /// Enters reads of a vector of positions.
    pub fn read_all(self, clears: Val<'b>, positions: Val<'b>) -> Result<Self> {
        let b = positions.builder();
        let [count] = dims_of(positions, "the indices")?;
        let one_by_one = || self.fold(positions, |ledger, position| ledger.read(clears, position));
        let are_first = self.read.is_empty() & counts_up(positions);
        let all_read = Self { read: Interval::first(count), ..self };
        Self::from_values(&b.if_else(are_first, || Ok(all_read.values()), one_by_one)?)
    }

    fn was_read(self, position: Val<'b>) -> Result<Val<'b>> {
        let is_listed = position.greater_equal(0) & position.less(self.also_read.list_length());
        Ok(self.read.contains(position) | is_written_if(is_listed, self.also_read, position)?)
    }

    /// The values of the ledger after `step` for each of a vector of positions.
    fn fold(
        self,
        positions: Val<'b>,
        step: impl Fn(Self, Val<'b>) -> Result<Self>,
    ) -> Result<Vec<Val<'b>>> {
        positions.builder().for_loop(positions.dim(0), &self.values(), |at, values| {
            Ok(step(Self::from_values(values)?, index(positions.take(0, at, false)))?.values())
        })
    }
}

/// Whether a slot is written, which it can be only if `may_be`.
fn is_written_if<'b>(may_be: Val<'b>, list: Val<'b>, position: Val<'b>) -> Result<Val<'b>> {
    lists::either(may_be, || lists::is_written(list, position), || list.builder().boolean(false))
}

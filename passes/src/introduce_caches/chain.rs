//! Finds the changes that make a new state of the old one, if all can be made in place.
//!
//! | op | change |
//! | --- | --- |
//! | `core.concat` with the state in front | appends |
//! | `core.pad` with zeros at the end, `core.slice` from the start | resizes |
//! | `core.scatter` that combines nothing | writes blocks |
//!
//! All that append or resize must do so along one axis. A stacked state may also be taken apart,
//! have each part appended to, and be joined again.

use tenon_ir::build::Val;
use tenon_ir::{Func, Op, OpId, Value};

use super::scatter::Scatter;
use super::window::{Part, Window};
use crate::indexing::is_unit;

/// The ops between an old state and the new one.
pub(super) struct Chain<'b> {
    pub state: Val<'b>,
    /// The axis along which it is resized, if it ever is.
    pub axis: Option<usize>,
    /// Each comes after those whose results it takes.
    pub links: Vec<Link<'b>>,
}

pub(super) struct Link<'b> {
    pub id: OpId,
    pub result: Val<'b>,
    /// How the result lies in the cache.
    pub window: Window,
    /// `None` for an op that only shows the state in another way.
    pub change: Option<Change<'b>>,
}

pub(super) enum Change<'b> {
    /// Joins `parts` to `old`, along this axis of theirs.
    Append {
        old: Val<'b>,
        parts: Vec<Val<'b>>,
        axis: usize,
    },
    Extend,
    Truncate,
    Scatter(Scatter<'b>),
}

/// The ops that lead from `old` to `new` through their first operands, if all are of a kind that a
/// chain may have.
pub(super) fn ops_between(func: &Func, old: Value, mut new: Value) -> Option<Vec<OpId>> {
    let mut ops = Vec::new();
    while new != old {
        let id = func.def(new)?;
        if !keeps_its_operand(func.op(id)) {
            return None;
        }
        ops.push(id);
        new = func.operands(id)[0];
    }
    ops.reverse();
    // A cache outlives the run, and the handles of strings do not.
    let holds_numbers = func.ty(old).element() != Some(tenon_ir::ElementType::Str);
    (func.ty(old).rank() > Some(0) && holds_numbers).then_some(ops)
}

/// Whether an op's result is its first operand, seen in another way or changed in part.
pub(super) fn keeps_its_operand(op: &Op) -> bool {
    op.is_view() || matches!(op, Op::Concat { .. } | Op::Pad | Op::Scatter { .. })
}

impl<'b> Chain<'b> {
    pub(super) fn find(old: Val<'b>, new: Val<'b>) -> Option<Self> {
        let mut chain = Self { state: old, axis: None, links: Vec::new() };
        if old.ty().rank()? != new.ty().rank()? {
            return None;
        }
        match new.producer() {
            Some((Op::Concat { axis }, parts)) if is_stacked(old, new, axis) => {
                chain.follow_parts(&parts, axis)?;
                let id = new.builder().func().def(new.value())?;
                let window = Window::whole(old.ty().rank()?);
                chain.links.push(Link { id, result: new, window, change: None });
            }
            _ => chain.follow(new, None)?,
        }
        Some(chain)
    }

    fn follow_parts(&mut self, parts: &[Val<'b>], axis: usize) -> Option<()> {
        let mut start = 0;
        for &tensor in parts {
            let size = tensor.dim(axis).as_int()?;
            let first_link = self.links.len();
            self.follow(tensor, Some(Part { axis, start, size }))?;
            // The parts share one length, so each must take it from the old one straight to the
            // new.
            let mut changes = self.links[first_link..].iter().filter(|link| link.change.is_some());
            let link = changes.next()?;
            let appends = matches!(link.change, Some(Change::Append { .. }));
            if !appends || link.window.part.is_none() || changes.next().is_some() {
                return None;
            }
            start += size;
        }
        Some(())
    }

    /// Adds the links up to `end`, which must come out as the whole state or as this part of it.
    fn follow(&mut self, end: Val<'b>, part: Option<Part>) -> Option<()> {
        let b = end.builder();
        let ops = ops_between(&b.func(), self.state.value(), end.value())?;
        let mut window = Window::whole(self.state.ty().rank()?);
        for id in ops {
            let link = self.link(id, window, part)?;
            window = link.window.clone();
            self.links.push(link);
        }
        let is_in_place = |axis: usize| {
            let is_unit_in_cache = match part {
                Some(part) if part.axis == axis => part.size == 1,
                _ => self.axis != Some(axis) && is_unit(self.state.dim(axis)),
            };
            window.axes[axis] == Some(axis) || is_unit_in_cache && is_unit(end.dim(axis))
        };
        (window.part == part && (0..window.rank).all(is_in_place)).then_some(())
    }

    /// What an op does to a tensor that lies in the cache as `window` says.
    fn link(&mut self, id: OpId, mut window: Window, part: Option<Part>) -> Option<Link<'b>> {
        let result = self.state.builder().results(id)[0];
        let (op, operands) = result.producer()?;
        let old = operands[0];
        let mut change = None;
        match op {
            Op::Transpose { perm } => window = window.transposed(&perm),
            Op::Reshape | Op::Broadcast => {
                window = window.reshaped(&old.dims().ok()?, &result.dims().ok()?)?;
            }
            Op::Slice { axis } => {
                let [start, size, step] = [1, 2, 3].map(|position| operands[position].as_int());
                let along = window.axes[axis]?;
                if step != Some(1) {
                    return None;
                }
                if part.is_some() && window.part.is_none() {
                    window.part = Some(Part { axis: along, start: start?, size: size? });
                } else if start == Some(0) {
                    self.resize_along(along)?;
                    change = Some(Change::Truncate);
                } else {
                    return None;
                }
            }
            Op::Concat { axis } => {
                self.resize_along(window.axes[axis]?)?;
                change = Some(Change::Append { old, parts: operands[1..].to_vec(), axis });
            }
            Op::Pad => {
                self.resize_along(window.axes[axis_extended_with_zeros(&operands)?]?)?;
                change = Some(Change::Extend);
            }
            Op::Scatter { follows, wrap, combine: None } => {
                let scatter = Scatter::of(&window, &follows, wrap, &operands)?;
                if scatter.is_slower_than_copying(self.state) {
                    return None;
                }
                change = Some(Change::Scatter(scatter));
            }
            _ => return None,
        }
        let is_resized_along_its_parts = window.part.is_some_and(|it| Some(it.axis) == self.axis);
        (!is_resized_along_its_parts).then_some(Link { id, result, window, change })
    }

    fn resize_along(&mut self, axis: usize) -> Option<()> {
        (*self.axis.get_or_insert(axis) == axis).then_some(())
    }
}

/// Whether a new state that is joined along `axis` has the old one's static extent there.
fn is_stacked(old: Val, new: Val, axis: usize) -> bool {
    let extent = old.dim(axis).as_int();
    extent.is_some() && extent == new.dim(axis).as_int()
}

/// The axis of a pad that only puts zeros at the end of that one.
fn axis_extended_with_zeros(operands: &[Val]) -> Option<usize> {
    let (&[_, fill], amounts) = operands.split_first_chunk()?;
    // By its bits, so that a negative zero does not count.
    let is_zero = fill.as_constant()?.expanded().ok()?.iter().all(|&byte| byte == 0);
    let mut padded = (0..amounts.len()).filter(|&position| amounts[position].as_int() != Some(0));
    let position = padded.next()?;
    let is_at_the_end = position % 2 == 1;
    (is_zero && is_at_the_end && padded.next().is_none()).then_some(position / 2)
}

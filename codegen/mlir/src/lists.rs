//! Lists whose items have one rank, as a few tensors with one row per slot.
//!
//! Setting an item of static shape happens in place. Any other change copies the list.

use tenon_ir::ElementType::{Bool, I64};
use tenon_ir::{Dim, TensorType};

use crate::control::Vals;
use crate::tensors::replaced;
use crate::views::{append, read_or};
use crate::writer::{Val, dims, scalar};

#[derive(Clone)]
pub struct List<'w> {
    /// Each row has room for the largest item, and holds its own in the leading corner.
    items: Val<'w>,
    is_written: Val<'w>,
    /// The extents of each written item.
    shapes: Val<'w>,
    /// The partial shape that every item must fit.
    declared: Vals<'w>,
}

impl<'w> List<'w> {
    pub fn unwritten(item: &TensorType, length: Val<'w>, declared: Option<Val<'w>>) -> Self {
        let w = length.w;
        let rank = dims(item).len();
        let room = dims(item).iter().map(|dim| w.int(dim.as_static().unwrap_or(0)));
        Self {
            items: w.empty(&rows_of(item), &Vec::from_iter([length].into_iter().chain(room))),
            is_written: w.filled(&rows_of(&scalar(Bool)), &[length], w.boolean(false)),
            shapes: w.filled(
                &rows_of(&TensorType::fixed(I64, &[rank as i64])),
                &[length, w.int(rank)],
                w.int(0),
            ),
            declared: (0..rank)
                .map(|axis| declared.map_or_else(|| w.int(-1), |all| all.read(&[w.int(axis)])))
                .collect(),
        }
    }

    pub fn from_tensor(item: &TensorType, x: Val<'w>, declared: Option<Val<'w>>) -> Self {
        let w = x.w;
        let length = x.extent(0);
        let list = Self::unwritten(item, length, declared);
        let shapes = match &x.extents()[1..] {
            [] => list.shapes,
            shape => {
                let shape = w.pack(shape);
                w.generate(&list.shapes.ty(), &list.shapes.extents(), |at| shape.read(&at[1..]))
            }
        };
        let is_written = w.filled(&list.is_written.ty(), &[length], w.boolean(true));
        Self { items: x.retyped(&rows_of(item)), is_written, shapes, ..list }
    }

    /// The inverse of [`Self::parts`].
    pub fn from_parts(parts: &[Val<'w>]) -> Self {
        Self {
            items: parts[0],
            is_written: parts[1],
            shapes: parts[2],
            declared: parts[3..].to_vec(),
        }
    }

    /// The values that stand for the list on the edges of regions.
    pub fn parts(self) -> Vals<'w> {
        [vec![self.items, self.is_written, self.shapes], self.declared].concat()
    }

    pub fn part_count(item: &TensorType) -> usize {
        3 + dims(item).len()
    }

    /// The same list, with less known of its items.
    pub fn retyped(self, item: &TensorType) -> Self {
        Self { items: self.items.retyped(&rows_of(item)), ..self }
    }

    pub fn length(&self) -> Val<'w> {
        self.is_written.extent(0)
    }

    pub fn is_written(&self, slot: Val<'w>) -> Val<'w> {
        check_position(slot, self.length(), self.length());
        self.is_written.read(&[slot])
    }

    /// One extent of the item shape, or -1.
    pub fn dim(&self, axis: usize) -> Val<'w> {
        let w = self.items.w;
        let Some(&declared) = self.declared.get(axis) else {
            return w.int(-1);
        };
        let range = w.repeat(self.length(), &[w.int(i64::MAX), w.int(-1)], |slot, range| {
            let counts = self.is_written.read(&[slot]);
            let extent = self.shapes.read(&[slot, w.int(axis)]);
            vec![
                counts.select(extent.min(range[0]), range[0]),
                counts.select(extent.max(range[1]), range[1]),
            ]
        });
        declared.at_least(0).select(declared, range[0].equal(range[1]).select(range[0], -1))
    }

    pub fn set(self, slot: Val<'w>, x: Val<'w>) -> Self {
        let w = x.w;
        let extents = x.extents();
        check_position(slot, self.length(), self.length());
        let mut shapes = self.shapes;
        for (axis, (&declared, &extent)) in self.declared.iter().zip(&extents).enumerate() {
            let message =
                "an item's extent of {} does not fit the list's element shape, which has {}";
            w.check(declared.less(0) | declared.equal(extent), message, &[extent, declared]);
            shapes = shapes.write(&[slot, w.int(axis)], extent);
        }
        let items = self.with_room_for(&extents).paste(x, |at| [&[slot], at].concat());
        Self { items, is_written: self.is_written.write(&[slot], w.boolean(true)), shapes, ..self }
    }

    pub fn insert(self, slot: Val<'w>, x: Val<'w>) -> Self {
        let length = self.length();
        check_position(slot, length + 1, length);
        self.rearranged(length + 1, |row| row - slot.less(row).cast(I64)).set(slot, x)
    }

    pub fn erase(self, slot: Val<'w>) -> Self {
        let length = self.length();
        check_position(slot, length, length);
        self.rearranged(length - 1, |row| row + slot.at_most(row).cast(I64))
    }

    pub fn resize(self, length: Val<'w>) -> Self {
        length.w.check(length.at_least(0), "the size {} is negative", &[length]);
        self.rearranged(length, |row| row)
    }

    pub fn get(&self, ty: &TensorType, slot: Val<'w>, fallback: Option<Val<'w>>) -> Val<'w> {
        let blank = self.blank_shape(!self.is_written(slot), fallback, None);
        self.item(ty, slot, &blank)
    }

    pub fn stack(&self, ty: &TensorType, fallback: Option<Val<'w>>) -> Val<'w> {
        let blank = self.blank_shape(self.lacks_items(), fallback, None);
        let extents = [vec![self.length()], self.shared_shape(&blank, None)].concat();
        self.items.w.generate(ty, &extents, |at| self.element(at))
    }

    pub fn concat(&self, ty: &TensorType, axis: usize, fallback: Option<Val<'w>>) -> Val<'w> {
        let w = self.items.w;
        let length = self.length();
        let blank = self.blank_shape(self.lacks_items(), fallback, Some(axis));
        let total = w.repeat(length, &[w.int(0)], |slot, total| {
            let total = total[0] + self.shape(slot, &blank)[axis];
            w.check(total.at_least(0), "the joined extent is too large", &[]);
            vec![total]
        });
        let whole = w.empty(ty, &replaced(&self.shared_shape(&blank, Some(axis)), axis, total[0]));
        w.repeat(length, &[whole, w.int(0)], |slot, state| {
            <[_; 2]>::from(append(state[0], state[1], self.item(ty, slot, &blank), axis)).into()
        })[0]
    }

    fn with_room_for(&self, extents: &[Val<'w>]) -> Val<'w> {
        let w = self.items.w;
        let items = self.items;
        let old = self.items.extents();
        if dims(&items.ty())[1..].iter().all(|dim| dim.as_static().is_some()) {
            return items;
        }
        let new: Vals = old
            .iter()
            .zip([&old[0]].into_iter().chain(extents))
            .map(|(old, &new)| old.max(new))
            .collect();
        let grows =
            old.iter().zip(&new).fold(w.boolean(false), |grows, (old, &new)| grows | old.less(new));
        w.guarded(grows, || w.empty(&items.ty(), &new).paste(items, <[_]>::to_vec), items)
    }

    /// Each slot is the old one at `source(slot)` or, if there is none, unwritten.
    fn rearranged(self, length: Val<'w>, source: impl Fn(Val<'w>) -> Val<'w>) -> Self {
        let w = length.w;
        let [items, is_written, shapes] = [self.items, self.is_written, self.shapes].map(|rows| {
            w.generate(&rows.ty(), &replaced(&rows.extents(), 0, length), |at| {
                read_or(rows, &replaced(at, 0, source(at[0])), w.bits(rows.element(), 0))
            })
        });
        Self { items, is_written, shapes, ..self }
    }

    /// Whether it is empty or has an unwritten slot.
    fn lacks_items(&self) -> Val<'w> {
        let length = self.length();
        length.w.repeat(length, &[length.equal(0)], |slot, lacks| {
            vec![lacks[0] | !self.is_written.read(&[slot])]
        })[0]
    }

    /// The shape of an unwritten item, which must be known if it `is_needed`: but for the `joined`
    /// axis of no items.
    fn blank_shape(
        &self,
        is_needed: Val<'w>,
        fallback: Option<Val<'w>>,
        joined: Option<usize>,
    ) -> Vals<'w> {
        let w = is_needed.w;
        let known = |axis: usize| {
            let own = self.dim(axis);
            let mut extent =
                fallback.map_or(own, |all| own.at_least(0).select(own, all.read(&[w.int(axis)])));
            if joined == Some(axis) {
                extent = self.length().differs(0).select(extent, 0);
            }
            w.check(extent.at_least(0), "the list's element shape is not fully known", &[]);
            extent
        };
        let rank = self.declared.len();
        w.branch(is_needed, || (0..rank).map(known).collect(), || vec![w.int(0); rank])
    }

    /// The shape that all items must have, on every axis but the `joined` one.
    fn shared_shape(&self, blank: &[Val<'w>], joined: Option<usize>) -> Vals<'w> {
        let w = self.items.w;
        let first =
            w.branch(self.length().equal(0), || blank.to_vec(), || self.shape(w.int(0), blank));
        w.repeat(self.length(), &[], |slot, _| {
            let shape = self.shape(slot, blank);
            for axis in (0..shape.len()).filter(|&axis| joined != Some(axis)) {
                let message =
                    "the list's items differ in shape: one has an extent of {} and another of {}";
                w.check(first[axis].equal(shape[axis]), message, &[first[axis], shape[axis]]);
            }
            Vec::new()
        });
        first
    }

    fn shape(&self, slot: Val<'w>, blank: &[Val<'w>]) -> Vals<'w> {
        let is_written = self.is_written.read(&[slot]);
        let extent = |axis: usize| {
            is_written.select(self.shapes.read(&[slot, slot.w.int(axis)]), blank[axis])
        };
        (0..blank.len()).map(extent).collect()
    }

    fn item(&self, ty: &TensorType, slot: Val<'w>, blank: &[Val<'w>]) -> Val<'w> {
        slot.w.generate(ty, &self.shape(slot, blank), |at| self.element(&[&[slot], at].concat()))
    }

    /// The element at a slot and a position in its item.
    fn element(&self, at: &[Val<'w>]) -> Val<'w> {
        let w = self.items.w;
        w.guarded(
            self.is_written.read(&at[..1]),
            || self.items.read(at),
            w.bits(self.items.element(), 0),
        )
    }
}

fn rows_of(item: &TensorType) -> TensorType {
    TensorType::ranked(item.element(), [Dim::Dynamic].iter().chain(dims(item)).copied())
}

fn check_position<'w>(slot: Val<'w>, end: Val<'w>, length: Val<'w>) {
    slot.w.check(
        slot.is_below(end),
        "index {} is out of range for a list of length {}",
        &[slot, length],
    );
}

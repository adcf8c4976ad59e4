//! Edits to a function. Each keeps the use lists and the order of ops consistent; none checks
//! types.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Definition, Func, OpData, OpId, Region, RegionData, Use, Value, ValueData};
use crate::{Attrs, Level, Loc, Op, Type};

/// A place between ops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Point {
    /// Before all the ops of a region.
    Start(Region),
    /// After all the ops of a region, its terminator too.
    End(Region),
    /// Just before an op.
    Before(OpId),
    /// Just after an op.
    After(OpId),
}

/// An op that is about to be inserted.
#[derive(Clone, Debug)]
pub struct NewOp {
    op: Op,
    operands: SmallVec<[Value; 4]>,
    result_types: SmallVec<[Type; 1]>,
    regions: SmallVec<[Region; 2]>,
    loc: Loc,
}

impl NewOp {
    /// An op with no result and no region yet.
    pub fn new(op: Op, operands: &[Value], loc: &Loc) -> Self {
        Self {
            op,
            operands: SmallVec::from_slice(operands),
            result_types: SmallVec::new(),
            regions: SmallVec::new(),
            loc: loc.clone(),
        }
    }

    /// Gives it results of these types.
    pub fn results(mut self, types: impl IntoIterator<Item = Type>) -> Self {
        self.result_types.extend(types);
        self
    }

    /// Adopts regions made by [`Func::new_region`].
    pub fn regions(mut self, regions: impl IntoIterator<Item = Region>) -> Self {
        self.regions.extend(regions);
        self
    }
}

impl Func {
    /// Renames it, but not the calls of it.
    pub fn set_name(&mut self, name: Arc<str>) {
        self.name = name;
    }

    /// Sets whether code outside the module may call it.
    pub fn set_public(&mut self, public: bool) {
        self.public = public;
    }

    /// Records how far it has been lowered, to which the verifier then holds it.
    pub fn set_level(&mut self, level: Level) {
        self.level = level;
    }

    /// Its attributes, to edit.
    pub fn attrs_mut(&mut self) -> &mut Attrs {
        &mut self.attrs
    }

    /// Sets where the function itself was defined.
    pub fn set_own_loc(&mut self, loc: Loc) {
        self.loc = loc;
    }

    /// Declares the types that it returns.
    pub fn set_result_types(&mut self, types: Vec<Type>) {
        self.result_types = types;
    }

    /// Changes the type of a value.
    pub fn set_type(&mut self, value: Value, ty: Type) {
        self.values[value].ty = ty;
    }

    /// Changes what an op does, keeping its operands, results and regions.
    pub fn set_op(&mut self, id: OpId, op: Op) {
        self.data_mut(id).op = op;
    }

    /// An empty region, to be filled and then given to a [`NewOp`].
    pub fn new_region(&mut self) -> Region {
        self.regions.push(RegionData::default())
    }

    /// Appends an argument to a region.
    pub fn add_arg(&mut self, region: Region, ty: Type) -> Value {
        let arg = self.new_value(ty, Definition::Argument(region));
        self.regions[region].args.push(arg);
        arg
    }

    /// Appends a result to an op.
    pub fn add_result(&mut self, id: OpId, ty: Type) -> Value {
        let result = self.new_value(ty, Definition::Result(id));
        self.data_mut(id).results.push(result);
        result
    }

    /// Keeps the arguments whose position `keep` accepts. The others must be unused.
    pub fn retain_args(&mut self, region: Region, keep: impl Fn(usize) -> bool) {
        self.regions[region].args = kept(self.args(region), keep);
    }

    /// Keeps the results whose position `keep` accepts. The others must be unused.
    pub fn retain_results(&mut self, id: OpId, keep: impl Fn(usize) -> bool) {
        self.data_mut(id).results = kept(self.results(id), keep);
    }

    /// Keeps the operands whose position `keep` accepts.
    pub fn retain_operands(&mut self, id: OpId, keep: impl Fn(usize) -> bool) {
        let operands: Vec<_> = kept(self.operands(id), keep);
        self.set_operands(id, &operands);
    }

    /// Puts a new op at a point.
    pub fn insert(&mut self, at: Point, new: NewOp) -> OpId {
        let id = self.ops.next_key();
        let results = new
            .result_types
            .into_iter()
            .map(|ty| self.new_value(ty, Definition::Result(id)))
            .collect();
        for &region in &new.regions {
            self.regions[region].parent = Some(id);
        }
        self.ops.push(Some(OpData {
            op: new.op,
            operands: SmallVec::new(),
            use_slots: SmallVec::new(),
            results,
            regions: new.regions,
            loc: new.loc,
            parent: self.body,
            previous: None,
            next: None,
        }));
        self.set_operands(id, &new.operands);
        self.link(id, at);
        id
    }

    /// Inserts an op with one result, and returns that.
    pub fn insert_value(&mut self, at: Point, new: NewOp, ty: Type) -> Value {
        let id = self.insert(at, new.results([ty]));
        self.results(id)[0]
    }

    /// Moves an op, with all that it holds, to a point that is not given relative to itself.
    pub fn move_op(&mut self, id: OpId, to: Point) {
        self.unlink(id);
        self.link(id, to);
    }

    /// Erases an op and all that it holds. Whatever uses its results must go too.
    pub fn erase(&mut self, id: OpId) {
        self.unlink(id);
        for position in 0..self.regions(id).len() {
            self.erase_region(self.regions(id)[position]);
        }
        self.forget_uses(id);
        self.ops[id] = None;
    }

    /// Erases the ops of a region that no op holds.
    pub(crate) fn erase_region(&mut self, region: Region) {
        while let Some(id) = self.last_op(region) {
            self.erase(id);
        }
    }

    /// Redirects the uses of an op's results to other values, and erases it.
    pub fn replace_op(&mut self, id: OpId, replacements: &[Value]) {
        for (old, &new) in self.results(id).to_vec().into_iter().zip(replacements) {
            self.replace_all_uses(old, new);
        }
        self.erase(id);
    }

    /// Makes every op that reads `old` read `new`.
    pub fn replace_all_uses(&mut self, old: Value, new: Value) {
        for Use { op, operand } in self.values[old].uses.clone() {
            self.set_operand(op, operand, new);
        }
    }

    /// Replaces the operand at one position.
    pub fn set_operand(&mut self, id: OpId, operand: usize, value: Value) {
        self.forget_use(id, operand);
        let slot = self.record_use(id, operand, value);
        let data = self.data_mut(id);
        data.operands[operand] = value;
        data.use_slots[operand] = slot;
    }

    /// Replaces all of an op's operands.
    pub fn set_operands(&mut self, id: OpId, operands: &[Value]) {
        self.forget_uses(id);
        let slots = operands
            .iter()
            .enumerate()
            .map(|(operand, &value)| self.record_use(id, operand, value))
            .collect();
        let data = self.data_mut(id);
        data.operands = SmallVec::from_slice(operands);
        data.use_slots = slots;
    }

    fn new_value(&mut self, ty: Type, definition: Definition) -> Value {
        self.values.push(ValueData { ty, definition, uses: SmallVec::new() })
    }

    fn record_use(&mut self, op: OpId, operand: usize, value: Value) -> u32 {
        let uses = &mut self.values[value].uses;
        uses.push(Use { op, operand });
        uses.len() as u32 - 1
    }

    fn forget_uses(&mut self, id: OpId) {
        for operand in 0..self.operands(id).len() {
            self.forget_use(id, operand);
        }
    }

    /// The last use of the value takes this one's place in its list.
    fn forget_use(&mut self, id: OpId, operand: usize) {
        let value = self.data(id).operands[operand];
        let slot = self.data(id).use_slots[operand];
        let uses = &mut self.values[value].uses;
        uses.swap_remove(slot as usize);
        if let Some(&moved) = uses.get(slot as usize) {
            self.data_mut(moved.op).use_slots[moved.operand] = slot;
        }
    }

    fn link(&mut self, id: OpId, at: Point) {
        let (parent, previous, next) = match at {
            Point::Start(region) => (region, None, self.regions[region].first),
            Point::End(region) => (region, self.regions[region].last, None),
            Point::Before(other) => {
                (self.parent_region(other), self.previous_op(other), Some(other))
            }
            Point::After(other) => (self.parent_region(other), Some(other), self.next_op(other)),
        };
        self.data_mut(id).parent = parent;
        self.join(parent, previous, Some(id));
        self.join(parent, Some(id), next);
    }

    fn unlink(&mut self, id: OpId) {
        self.join(self.parent_region(id), self.previous_op(id), self.next_op(id));
    }

    /// Makes two ops neighbours; `None` stands for an end of the region.
    fn join(&mut self, region: Region, left: Option<OpId>, right: Option<OpId>) {
        match left {
            Some(left) => self.data_mut(left).next = right,
            None => self.regions[region].first = right,
        }
        match right {
            Some(right) => self.data_mut(right).previous = left,
            None => self.regions[region].last = left,
        }
    }
}

fn kept<C: FromIterator<Value>>(values: &[Value], keep: impl Fn(usize) -> bool) -> C {
    values
        .iter()
        .enumerate()
        .filter(|&(position, _)| keep(position))
        .map(|(_, &value)| value)
        .collect()
}

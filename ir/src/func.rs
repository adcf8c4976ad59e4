//! A function: the arena of its ops, values and regions, and the ways to read them.
//!
//! Handles are never reused, and reading an erased op panics at once. Ops form a linked list per
//! region and every operand knows its place in its value's use list, so each edit costs constant
//! time.

mod copy;
mod edit;

use std::sync::Arc;

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

pub use copy::ValueMap;
pub use edit::{NewOp, Point};

use crate::{Attrs, Dense, Level, Loc, Op, Type};

/// An op of a [`Func`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OpId(u32);
entity_impl!(OpId, "op");

/// An SSA value of a [`Func`]: an op's result or a region's argument.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "v");

/// A region of a [`Func`]: one block of arguments and ops, the last of them a terminator. It sees
/// the values that are defined before the op that holds it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Region(u32);
entity_impl!(Region, "region");

/// One operand of one op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Use {
    /// The op that reads the value.
    pub op: OpId,
    /// The position among its operands.
    pub operand: usize,
}

#[derive(Clone, Debug)]
struct OpData {
    op: Op,
    operands: SmallVec<[Value; 4]>,
    /// For each operand, its position in the use list of its value.
    use_slots: SmallVec<[u32; 4]>,
    results: SmallVec<[Value; 2]>,
    regions: SmallVec<[Region; 2]>,
    loc: Loc,
    parent: Region,
    previous: Option<OpId>,
    next: Option<OpId>,
}

#[derive(Clone, Copy, Debug)]
enum Definition {
    Result(OpId),
    Argument(Region),
}

#[derive(Clone, Debug)]
struct ValueData {
    ty: Type,
    definition: Definition,
    uses: SmallVec<[Use; 1]>,
}

#[derive(Clone, Debug, Default)]
struct RegionData {
    args: Vec<Value>,
    first: Option<OpId>,
    last: Option<OpId>,
    parent: Option<OpId>,
}

/// A function and everything in it. Its body ends in `func.return`.
#[derive(Clone, Debug)]
pub struct Func {
    name: Arc<str>,
    public: bool,
    level: Level,
    attrs: Attrs,
    loc: Loc,
    result_types: Vec<Type>,
    body: Region,
    ops: PrimaryMap<OpId, Option<OpData>>,
    values: PrimaryMap<Value, ValueData>,
    regions: PrimaryMap<Region, RegionData>,
}

impl Func {
    /// A public function of the source level, with no arguments, ops or results.
    pub fn new(name: impl Into<Arc<str>>) -> Self {
        let mut regions = PrimaryMap::new();
        Self {
            name: name.into(),
            public: true,
            level: Level::Source,
            attrs: Attrs::new(),
            loc: Loc::default(),
            result_types: Vec::new(),
            body: regions.push(RegionData::default()),
            ops: PrimaryMap::new(),
            values: PrimaryMap::new(),
            regions,
        }
    }

    /// What calls refer to it by.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// Whether code outside the module may call it.
    pub fn is_public(&self) -> bool {
        self.public
    }

    /// How far it has been lowered.
    pub fn level(&self) -> Level {
        self.level
    }

    /// Its attributes, such as the names of its inputs.
    pub fn attrs(&self) -> &Attrs {
        &self.attrs
    }

    /// Where the function itself was defined.
    pub fn own_loc(&self) -> &Loc {
        &self.loc
    }

    /// The types that it returns.
    pub fn result_types(&self) -> &[Type] {
        &self.result_types
    }

    /// The region whose arguments are the function's.
    pub fn body(&self) -> Region {
        self.body
    }

    /// How many ops were ever created here, erased ones included.
    pub fn ops_created(&self) -> usize {
        self.ops.len()
    }

    pub(crate) fn values_created(&self) -> usize {
        self.values.len()
    }

    /// Whether an op is gone, after which nothing else may be asked of it.
    pub fn is_erased(&self, id: OpId) -> bool {
        self.ops[id].is_none()
    }

    /// What an op does.
    #[inline]
    pub fn op(&self, id: OpId) -> &Op {
        &self.data(id).op
    }

    /// The values that an op reads.
    #[inline]
    pub fn operands(&self, id: OpId) -> &[Value] {
        &self.data(id).operands
    }

    /// The values that an op defines.
    #[inline]
    pub fn results(&self, id: OpId) -> &[Value] {
        &self.data(id).results
    }

    /// The regions that an op holds.
    #[inline]
    pub fn regions(&self, id: OpId) -> &[Region] {
        &self.data(id).regions
    }

    /// Where an op came from.
    pub fn loc(&self, id: OpId) -> &Loc {
        &self.data(id).loc
    }

    /// The region in which an op stands.
    #[inline]
    pub fn parent_region(&self, id: OpId) -> Region {
        self.data(id).parent
    }

    /// The op after this one in its region.
    #[inline]
    pub fn next_op(&self, id: OpId) -> Option<OpId> {
        self.data(id).next
    }

    /// The op before this one in its region.
    pub fn previous_op(&self, id: OpId) -> Option<OpId> {
        self.data(id).previous
    }

    /// The type of a value.
    #[inline]
    pub fn ty(&self, value: Value) -> &Type {
        &self.values[value].ty
    }

    /// The type of each value.
    pub fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.ty(value).clone()).collect()
    }

    /// The op whose result this is; `None` for an argument.
    #[inline]
    pub fn def(&self, value: Value) -> Option<OpId> {
        match self.values[value].definition {
            Definition::Result(id) => Some(id),
            Definition::Argument(_) => None,
        }
    }

    /// The op whose result this is, and its operands.
    #[inline]
    pub fn producer(&self, value: Value) -> Option<(&Op, &[Value])> {
        self.def(value).map(|id| (self.op(id), self.operands(id)))
    }

    /// The value of a `core.constant`.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<&Dense> {
        match self.producer(value)? {
            (Op::Constant { value }, _) => Some(value),
            _ => None,
        }
    }

    /// The value of a constant integer or boolean scalar.
    #[inline]
    pub fn constant_int(&self, value: Value) -> Option<i64> {
        let scalar = self.constant(value).filter(|dense| dense.shape().is_empty())?;
        match scalar.element() {
            crate::ElementType::I64 => {
                scalar.bytes().first_chunk().copied().map(i64::from_le_bytes)
            }
            crate::ElementType::Str => None,
            _ => scalar.get(0).to_i64(),
        }
    }

    /// The region in which a value is defined.
    pub fn defining_region(&self, value: Value) -> Region {
        match self.values[value].definition {
            Definition::Result(id) => self.parent_region(id),
            Definition::Argument(region) => region,
        }
    }

    /// In no particular order; `x * x` is two uses.
    #[inline]
    pub fn uses(&self, value: Value) -> &[Use] {
        &self.values[value].uses
    }

    /// The values that a region is given.
    pub fn args(&self, region: Region) -> &[Value] {
        &self.regions[region].args
    }

    /// The op that holds a region; `None` for the body and for a region under construction.
    pub fn parent_op(&self, region: Region) -> Option<OpId> {
        self.regions[region].parent
    }

    /// The ops whose regions hold an op, from the inside out.
    pub fn ancestors(&self, id: OpId) -> impl Iterator<Item = OpId> + '_ {
        let parent = |&id: &OpId| self.parent_op(self.parent_region(id));
        std::iter::successors(parent(&id), parent)
    }

    /// The ops of a region in order, without those nested in them.
    pub fn ops(&self, region: Region) -> impl Iterator<Item = OpId> + '_ {
        std::iter::successors(self.regions[region].first, |&id| self.next_op(id))
    }

    /// The last op of a region: its terminator, once it is complete.
    pub fn last_op(&self, region: Region) -> Option<OpId> {
        self.regions[region].last
    }

    /// The values that a region hands back; `None` if it ends in `core.fail`.
    pub fn yielded(&self, region: Region) -> Option<&[Value]> {
        self.last_op(region)
            .filter(|&id| !matches!(self.op(id), Op::Fail { .. }))
            .map(|id| self.operands(id))
    }

    /// Every op in and below a region, each before the ops nested in it.
    pub fn walk(&self, region: Region) -> Vec<OpId> {
        let mut order = Vec::new();
        let mut pending = Vec::from_iter(self.regions[region].first);
        while let Some(id) = pending.pop() {
            order.push(id);
            pending.extend(self.next_op(id));
            pending.extend(
                self.regions(id).iter().rev().filter_map(|&nested| self.regions[nested].first),
            );
        }
        order
    }

    /// The op of `region` that is `id` or holds it.
    pub fn ancestor_in(&self, region: Region, id: OpId) -> Option<OpId> {
        std::iter::successors(Some(id), |&id| self.parent_op(self.parent_region(id)))
            .find(|&id| self.parent_region(id) == region)
    }

    /// Whether a value is defined in or below a region.
    pub fn is_defined_within(&self, region: Region, value: Value) -> bool {
        let outer = |&inner: &Region| self.parent_op(inner).map(|id| self.parent_region(id));
        std::iter::successors(Some(self.defining_region(value)), outer)
            .any(|around| around == region)
    }

    /// The values from outside that a region reads, each once, in order of first use.
    pub fn captures(&self, region: Region) -> Vec<Value> {
        let operands = self.walk(region).into_iter().flat_map(|id| self.operands(id)).copied();
        let outside = operands.filter(|&value| !self.is_defined_within(region, value));
        outside.collect::<indexmap::IndexSet<_, rustc_hash::FxBuildHasher>>().into_iter().collect()
    }

    /// Everything that an op reads: its operands, then what its regions capture.
    pub fn inputs(&self, id: OpId) -> SmallVec<[Value; 4]> {
        let captured = self.regions(id).iter().flat_map(|&region| self.captures(region));
        self.operands(id).iter().copied().chain(captured).collect()
    }

    /// The functions that this one refers to, from inside `core.dispatch` too.
    pub fn callees(&self) -> Vec<Arc<str>> {
        let referred = |id| match self.op(id) {
            Op::Call { callee } => vec![callee.clone()],
            Op::Source { attrs, .. } => {
                attrs.values().flat_map(|attr| attr.symbols()).cloned().collect()
            }
            Op::Dispatch { body, .. } => body.callees(),
            _ => Vec::new(),
        };
        self.walk(self.body).into_iter().flat_map(referred).collect()
    }

    #[inline]
    fn data(&self, id: OpId) -> &OpData {
        self.ops[id].as_ref().expect("the handle of an erased op was used")
    }

    fn data_mut(&mut self, id: OpId) -> &mut OpData {
        self.ops[id].as_mut().expect("the handle of an erased op was used")
    }
}

//! Copying ops from one function to another, or within one.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Func, NewOp, OpId, Point, Region, Value};

/// Maps the values of one function to those of another.
pub type ValueMap = FxHashMap<Value, Value>;

impl Func {
    /// A function with this one's name, visibility, level, attributes and result types, but no
    /// arguments or ops.
    pub fn empty_like(&self) -> Self {
        Self {
            public: self.public,
            level: self.level,
            attrs: self.attrs.clone(),
            loc: self.loc.clone(),
            result_types: self.result_types.clone(),
            ..Self::new(self.name.clone())
        }
    }

    /// Copies an op of `source`, with its regions. `map` must hold all that it reads, and learns
    /// all that it defines.
    ///
    /// Symbols belong to their function, so the copy's types have none.
    pub fn copy_op(&mut self, at: Point, source: &Self, id: OpId, map: &mut ValueMap) -> OpId {
        let operands: Vec<_> = source.operands(id).iter().map(|operand| map[operand]).collect();
        let regions: Vec<_> = source
            .regions(id)
            .iter()
            .map(|&region| self.copy_region(source, region, map))
            .collect();
        let types = source.results(id).iter().map(|&result| source.ty(result).without_symbols());
        let copy = self.insert(
            at,
            NewOp::new(source.op(id).clone(), &operands, source.loc(id))
                .results(types)
                .regions(regions),
        );
        map.extend(source.results(id).iter().copied().zip(self.results(copy).iter().copied()));
        copy
    }

    /// Copies an op of this function, with its regions, to a point outside of itself. The copy
    /// reads what `map` has for each operand, or else the same value. `map` learns all that it
    /// defines.
    #[doc(hidden)]
    pub fn clone_op(&mut self, at: Point, id: OpId, map: &mut ValueMap) -> OpId {
        let mut regions = SmallVec::<[Region; 2]>::from_slice(self.regions(id));
        for region in &mut regions {
            *region = self.clone_region(*region, map);
        }
        let operands = self.operands(id).iter().map(|operand| *map.get(operand).unwrap_or(operand));
        let operands: SmallVec<[Value; 4]> = operands.collect();
        let types = self.results(id).iter().map(|&result| self.ty(result).without_symbols());
        let copy = NewOp::new(self.op(id).clone(), &operands, self.loc(id));
        let copy = self.insert(at, copy.results(types).regions(regions));
        map.extend(self.results(id).iter().copied().zip(self.results(copy).iter().copied()));
        copy
    }

    fn clone_region(&mut self, region: Region, map: &mut ValueMap) -> Region {
        let copy = self.new_region();
        for arg in self.args(region).to_vec() {
            map.insert(arg, self.add_arg(copy, self.ty(arg).without_symbols()));
        }
        for id in self.ops(region).collect::<Vec<_>>() {
            self.clone_op(Point::End(copy), id, map);
        }
        copy
    }

    fn copy_region(&mut self, source: &Self, region: Region, map: &mut ValueMap) -> Region {
        let copy = self.new_region();
        for &arg in source.args(region) {
            map.insert(arg, self.add_arg(copy, source.ty(arg).without_symbols()));
        }
        for id in source.ops(region) {
            self.copy_op(Point::End(copy), source, id, map);
        }
        copy
    }
}

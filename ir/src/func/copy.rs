//! Copying ops from one function to another.

use rustc_hash::FxHashMap;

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

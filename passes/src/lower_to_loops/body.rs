//! Translates the ops of a kernel's region.

use std::cell::{Cell, RefCell};

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::build::{Builder, Poly, Result, Val};
use tenon_ir::{Elementwise, Func, Op, OpId, Region, Type, Value, ValueMap};

use crate::loop_builder::advance;

/// Rebuilds one outermost kernel of `source` as loops, in a function that has the same handles.
pub(super) struct Translator<'b> {
    pub b: &'b Builder,
    pub source: &'b Func,
    /// The indices of the open loops, outermost first.
    pub indices: RefCell<Vec<Val<'b>>>,
    /// The innermost index of the kernel itself. What the kernel writes is not read outside that
    /// loop.
    pub point: Cell<Option<Val<'b>>>,
    /// For an index that is counted by two loops: its quotient so far, and then that and the
    /// remainder by dividend and divisor.
    pub quotients: RefCell<FxHashMap<Value, Val<'b>>>,
    pub divisions: RefCell<FxHashMap<[Val<'b>; 2], [Val<'b>; 2]>>,
    written: FxHashSet<Value>,
    values: RefCell<ValueMap>,
}

impl<'b> Translator<'b> {
    pub(super) fn new(b: &'b Builder, source: &'b Func, kernel: OpId) -> Self {
        let nested = source.regions(kernel).iter().flat_map(|&region| source.walk(region));
        let written = nested
            .filter(|&id| *source.op(id) == Op::Write)
            .map(|id| source.operands(id)[1])
            .collect();
        Self {
            b,
            source,
            indices: RefCell::default(),
            point: None.into(),
            quotients: RefCell::default(),
            divisions: RefCell::default(),
            written,
            values: RefCell::default(),
        }
    }

    pub(super) fn get(&self, old: &[Value]) -> Vec<Val<'b>> {
        let values = self.values.borrow();
        old.iter().map(|old| self.b.val(*values.get(old).unwrap_or(old))).collect()
    }

    pub(super) fn bind(&self, old: &[Value], new: &[Val<'b>]) {
        self.values.borrow_mut().extend(old.iter().copied().zip(Val::values(new)));
    }

    /// Translates a region whose arguments are bound, and gives what it yields.
    pub(super) fn region(&self, region: Region) -> Result<Vec<Val<'b>>> {
        for id in self
            .source
            .ops(region)
            .filter(|&id| !matches!(self.source.op(id), Op::Yield | Op::Scratch))
        {
            let results = self.b.at(self.source.loc(id), || self.op(id))?;
            self.bind(self.source.results(id), &results);
        }
        Ok(self.get(self.source.yielded(region).expect("a kernel ends in a yield")))
    }

    pub(super) fn op(&self, id: OpId) -> Result<Vec<Val<'b>>> {
        let b = self.b;
        let op = self.source.op(id);
        let operands = self.get(self.source.operands(id));
        match (op, &operands[..]) {
            (Op::Fold { combine }, _) => return self.fold(id, combine),
            (Op::Map(function @ (Elementwise::Div | Elementwise::Rem)), &[index, period])
                if let Some(&[quotient, remainder]) =
                    self.divisions.borrow().get(&[index, period]) =>
            {
                return Ok(vec![if *function == Elementwise::Div { quotient } else { remainder }]);
            }
            (Op::Read, &[memory, position]) => {
                let address = self.address(memory, position)?;
                let pin = self
                    .point
                    .get()
                    .filter(|_| self.written.contains(&self.source.operands(id)[0]));
                let ty = Type::scalar(memory.element()?);
                return Ok(vec![b.hoisted(&[&address, pin.as_slice()].concat(), false, || {
                    b.emit_value(Op::Load, &address, ty)
                })]);
            }
            (Op::Write, &[element, memory, position]) => b.emit(
                Op::Store,
                &[&[element][..], &self.address(memory, position)?].concat(),
                vec![],
                &[],
            ),
            (Op::CopyBlock, &[to, to_position, from, from_position, count]) => b.emit(
                Op::Copy,
                &[advance(to, to_position), advance(from, from_position), count],
                vec![],
                &[],
            ),
            (Op::Check { .. }, _) => {
                b.hoisted(&operands, false, || b.emit(op.clone(), &operands, vec![], &[]))
            }
            _ => return Ok(vec![b.op(op.clone(), &operands)]),
        };
        Ok(vec![])
    }

    /// Splits a position into a pointer that the innermost loop does not change, and the rest.
    fn address(&self, memory: Val<'b>, position: Val<'b>) -> Result<[Val<'b>; 2]> {
        let Some(&index) = self.indices.borrow().last() else {
            return Ok([memory, position]);
        };
        let b = self.b;
        let position = self.b.poly(position);
        let innermost = b.func().defining_region(index.value());
        let outside: Poly = position.filter(|factor| b.func().defining_region(factor) != innermost);
        Ok([advance(memory, b.evaluate_poly(&outside)), b.evaluate_poly(&position.minus(&outside))])
    }
}

//! Copies the ops of a loop into a vector loop.

use rustc_hash::FxHashMap;
use tenon_ir::build::{Builder, Error, Hoisting, Poly, Result, Val};
use tenon_ir::{ElementType, Elementwise, Op, OpId, Type, Value};

use super::lanes::{Lanes, Spread};
use crate::loop_builder::for_loop;

/// What the values of the old loop are in one new one: vectors if they vary, else scalars.
pub(super) struct Widener<'a, 'b> {
    b: &'b Builder,
    lanes: &'a Lanes<'a>,
    values: FxHashMap<Value, Val<'b>>,
    /// Strides, computed before the loop.
    strides: &'a FxHashMap<Poly, Val<'b>>,
}

impl<'a, 'b> Widener<'a, 'b> {
    pub(super) fn new(
        lanes: &'a Lanes<'a>,
        index: Val<'b>,
        strides: &'a FxHashMap<Poly, Val<'b>>,
    ) -> Self {
        Self {
            b: index.builder(),
            lanes,
            values: FxHashMap::from_iter([(lanes.index(), index)]),
            strides,
        }
    }

    pub(super) fn bind(&mut self, old: Value, new: Val<'b>) {
        self.values.insert(old, new);
    }

    fn get(&self, old: Value) -> Val<'b> {
        self.values.get(&old).copied().unwrap_or(self.b.val(old))
    }

    /// A value with all of its lanes.
    pub(super) fn vector(&self, old: Value) -> Result<Val<'b>> {
        match self.lanes.spread(old) {
            Spread::Uniform => self.splat(self.get(old)),
            Spread::Linear(slope) => self.ramp(self.get(old), slope, ElementType::I64),
            Spread::Varying => Ok(self.get(old)),
        }
    }

    fn splat(&self, scalar: Val<'b>) -> Result<Val<'b>> {
        Ok(self.b.intern(Op::Splat, &[scalar], Type::Vector(scalar.element()?)))
    }

    /// The lanes of a linear index, in an integer type.
    fn ramp(&self, first: Val<'b>, slope: &Poly, element: ElementType) -> Result<Val<'b>> {
        let b = self.b;
        let ty = Type::Vector(element);
        let mut steps = b.intern(Op::Lanes, &[], ty.clone());
        if slope.as_constant() != Some(1) {
            steps = b.intern(
                Op::Map(Elementwise::Mul),
                &[steps, self.splat(b.evaluate_poly(slope).cast(element))?],
                ty.clone(),
            );
        }
        Ok(b.intern(Op::Map(Elementwise::Add), &[self.splat(first.cast(element))?, steps], ty))
    }

    pub(super) fn op(&mut self, id: OpId) -> Result<()> {
        let b = self.b;
        let func = self.lanes.func;
        let results = b.at(func.loc(id), || self.widened(id))?;
        self.values.extend(func.results(id).iter().copied().zip(results));
        Ok(())
    }

    fn widened(&mut self, id: OpId) -> Result<Vec<Val<'b>>> {
        let b = self.b;
        let func = self.lanes.func;
        let op = func.op(id);
        let old = func.operands(id);
        let varies = matches!(op, Op::Store | Op::For { .. })
            || func.results(id).iter().any(|&result| *self.lanes.spread(result) == Spread::Varying);
        let mut operands: Vec<_> = old.iter().map(|&old| self.get(old)).collect();
        let mut types = func.types(func.results(id));
        if varies {
            types = types.iter().filter_map(|ty| ty.element().map(Type::Vector)).collect();
            operands = match (op, old) {
                (Op::For { .. }, _) => return self.nested_loop(id, &operands),
                (Op::Load, _) => self.address(id)?,
                (Op::Store, _) => [vec![self.vector(old[0])?], self.address(id)?].concat(),
                (&Op::Cast { to }, &[index])
                    if to.is_integer()
                        && to.compute_type() == to
                        && let Spread::Linear(slope) = self.lanes.spread(index) =>
                {
                    return Ok(vec![self.ramp(operands[0], slope, to)?]);
                }
                _ => old.iter().map(|&operand| self.vector(operand)).collect::<Result<_>>()?,
            };
        }
        Ok(b.results(b.emit(op.clone(), &operands, types, &[])))
    }

    fn address(&self, id: OpId) -> Result<Vec<Val<'b>>> {
        let address = self
            .lanes
            .address(id)
            .ok_or_else(|| Error::unsupported("a strided access cannot be vectorized again"))?;
        let stride = self.lanes.stride(address).map(|stride| self.strides[&stride]);
        Ok(address.into_iter().map(|part| self.get(part)).chain(stride).collect())
    }

    fn nested_loop(&mut self, id: OpId, bounds: &[Val<'b>]) -> Result<Vec<Val<'b>>> {
        let func = self.lanes.func;
        let body = self.lanes.func.regions(id)[0];
        for_loop(self.b, func.op(id).clone(), bounds, Hoisting::Off, |index| {
            self.bind(func.args(body)[0], index);
            func.ops(body)
                .filter(|&id| *func.op(id) != Op::Yield)
                .try_for_each(|id| self.op(id))?;
            func.yielded(body)
                .expect("a loop of a kernel ends in a yield")
                .iter()
                .map(|&value| self.vector(value))
                .collect()
        })
    }
}

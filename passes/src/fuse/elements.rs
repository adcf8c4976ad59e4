//! The scalar code for one element of a tensor.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::build::{Builder, Error, Hoisting, Result, Val};
use tenon_ir::{ElementType, Elementwise, INDEX_OUT_OF_RANGE, Op, Type};

use super::plan::{Fate, Plan};
use super::views::{self, extents, is_unit, position, spread_index};

/// Where the current kernel keeps a tensor that it computes.
#[derive(Clone, Copy)]
pub(super) enum Home<'b> {
    /// The one element that the current point needs.
    Register(Val<'b>),
    /// Memory that holds all of it.
    Whole(Val<'b>),
    /// Memory that starts at this position of the tensor.
    Part(Val<'b>, Val<'b>),
}

type Known<'b> = FxHashMap<(Val<'b>, Vec<Val<'b>>), Val<'b>>;

/// Emits the kernels for one op.
pub(super) struct Emitter<'a, 'b> {
    pub b: &'b Builder,
    pub plan: &'a Plan<'b>,
    pub homes: RefCell<FxHashMap<Val<'b>, Home<'b>>>,
    /// Stages that their first reader is to compute and store.
    pub hosted: RefCell<FxHashSet<Val<'b>>>,
    /// The elements that each open loop has computed.
    known: RefCell<Vec<Known<'b>>>,
}

impl<'a, 'b> Emitter<'a, 'b> {
    pub(super) fn new(b: &'b Builder, plan: &'a Plan<'b>) -> Self {
        Self {
            b,
            plan,
            homes: RefCell::default(),
            hosted: RefCell::default(),
            known: RefCell::new(vec![Known::default()]),
        }
    }

    /// An element, from wherever the plan has it.
    pub(super) fn element(&self, tensor: Val<'b>, index: &[Val<'b>]) -> Result<Val<'b>> {
        if index.is_empty() {
            return Ok(tensor);
        }
        if let Some(number) = tensor.as_uniform() {
            return Ok(self.b.scalar(tensor.element()?, number));
        }
        let key = (tensor, index.to_vec());
        if let Some(&known) = self.known.borrow().iter().rev().find_map(|known| known.get(&key)) {
            return Ok(known);
        }
        let element = if self.hosted.borrow_mut().remove(&tensor) {
            self.compute_and_store(tensor, index)?
        } else if self.plan.fate(tensor) == Some(Fate::Inline) {
            self.compute(tensor, index)?
        } else {
            self.read(tensor, index, &extents(tensor))?
        };
        self.known.borrow_mut().last_mut().map(|known| known.insert(key, element));
        Ok(element)
    }

    /// An element, from the operands of the op that makes it.
    pub(super) fn compute(&self, tensor: Val<'b>, index: &[Val<'b>]) -> Result<Val<'b>> {
        let (op, operands) = tensor
            .producer()
            .ok_or_else(|| Error::unsupported("an argument cannot be computed"))?;
        self.b.at(&views::loc_of(tensor), || match &op {
            Op::Iota => Ok(index[0]),
            Op::Reduce { combine, axes } => self.reduce(operands[0], *combine, axes, index),
            Op::MatMul => self.dot(operands[0], operands[1], index),
            Op::Pad => self.padded(&operands, index),
            Op::Gather { follows, wrap } => self.element(
                operands[0],
                &self.checked_index(operands[0], &operands[1..], follows, *wrap, index)?,
            ),
            _ if op.is_view() => match views::source_index(&op, &operands, tensor, index) {
                Some(source) => self.element(operands[0], &source),
                None => self.read(operands[0], index, &extents(tensor)),
            },
            _ => {
                let scalars = operands
                    .iter()
                    .map(|&operand| self.element(operand, index))
                    .collect::<Result<Vec<_>>>()?;
                Ok(self.b.op(op.clone(), &scalars))
            }
        })
    }

    pub(super) fn compute_and_store(&self, tensor: Val<'b>, index: &[Val<'b>]) -> Result<Val<'b>> {
        let element = self.compute(tensor, index)?;
        let position = position(self.b, index, &extents(tensor));
        match self.homes.borrow().get(&tensor) {
            Some(&Home::Whole(memory)) => self.write(element, memory, position),
            Some(&Home::Part(memory, start)) => self.write(element, memory, position - start),
            _ => {}
        }
        Ok(element)
    }

    /// Reads a stored tensor as if it had these extents.
    fn read(&self, tensor: Val<'b>, index: &[Val<'b>], extents: &[Val<'b>]) -> Result<Val<'b>> {
        match self.homes.borrow().get(&tensor).copied().unwrap_or(Home::Whole(tensor)) {
            Home::Register(element) => Ok(element),
            _ if tensor.ty().is_scalar() => Ok(tensor),
            Home::Whole(memory) => self.read_at(memory, position(self.b, index, extents)),
            Home::Part(memory, start) => {
                self.read_at(memory, position(self.b, index, extents) - start)
            }
        }
    }

    pub(super) fn read_at(&self, memory: Val<'b>, position: Val<'b>) -> Result<Val<'b>> {
        Ok(self.b.emit_value(Op::Read, &[memory, position], Type::scalar(memory.element()?)))
    }

    pub(super) fn write(&self, element: Val<'b>, memory: Val<'b>, position: Val<'b>) {
        self.b.emit(Op::Write, &[element, memory, position], vec![], &[]);
    }

    /// The index in `data` for one point of a gather or scatter. An index that is out of range
    /// fails the run.
    pub(super) fn checked_index(
        &self,
        data: Val<'b>,
        indices: &[Val<'b>],
        follows: &[Option<usize>],
        wrap: bool,
        point: &[Val<'b>],
    ) -> Result<Vec<Val<'b>>> {
        let mut indices = indices.iter();
        let along = |(follows, extent): (&Option<usize>, Val<'b>)| match (
            follows,
            follows.is_none().then(|| indices.next()),
        ) {
            (_, Some(Some(&given))) => {
                let given = self.element(given, point)?;
                let index = if wrap { given.less(0).select(given + extent, given) } else { given };
                let is_inside = index.greater_equal(0) & index.less(extent);
                if is_inside.as_int() != Some(1) {
                    // A negative index is a large unsigned one.
                    let is_inside =
                        index.bitcast(ElementType::U64).less(extent.bitcast(ElementType::U64));
                    self.b.emit(
                        Op::Check { message: INDEX_OUT_OF_RANGE.into() },
                        &[is_inside, given, extent],
                        vec![],
                        &[],
                    );
                }
                Ok(index)
            }
            (axis, _) => Ok(point[axis.unwrap_or(0)]),
        };
        follows.iter().zip(extents(data)).map(along).collect()
    }

    fn reduce(
        &self,
        source: Val<'b>,
        combine: Elementwise,
        axes: &[usize],
        index: &[Val<'b>],
    ) -> Result<Val<'b>> {
        let sizes: Vec<_> = axes.iter().map(|&axis| source.dim(axis)).collect();
        self.fold(combine, &sizes, |inner| {
            let mut full = index.to_vec();
            axes.iter().zip(inner).for_each(|(&axis, &along)| full.insert(axis, along));
            self.element(source, &full)
        })
    }

    fn dot(&self, left: Val<'b>, right: Val<'b>, index: &[Val<'b>]) -> Result<Val<'b>> {
        let (batch, cell) = index.split_at(index.len() - 2);
        let depth = left.dim(index.len() - 1);
        // With one term there is no sum, and the product would be fused into an addition outside
        // the op.
        let is_contracted = left.element()?.is_float() && !is_unit(depth);
        let multiply = if is_contracted { Elementwise::MulContract } else { Elementwise::Mul };
        self.fold(Elementwise::Add, &[depth], |inner| {
            let from_row = self.element(left, &[batch, &[cell[0], inner[0]]].concat())?;
            let from_column = self.element(right, &[batch, &[inner[0], cell[1]]].concat())?;
            Ok(from_row.map2(multiply, from_column))
        })
    }

    /// Reads the nearest element, which exists, and chooses between it and the fill.
    fn padded(&self, operands: &[Val<'b>], index: &[Val<'b>]) -> Result<Val<'b>> {
        let mut is_inside = self.b.boolean(true);
        let mut nearest = index.to_vec();
        for (axis, amounts) in operands[2..].chunks(2).enumerate() {
            if amounts.iter().any(|amount| amount.as_int() != Some(0)) {
                let shifted = index[axis] - amounts[0];
                nearest[axis] = shifted.clamp(0, operands[0].dim(axis) - 1);
                is_inside = is_inside & nearest[axis].equal(shifted);
            }
        }
        Ok(is_inside.select(self.element(operands[0], &nearest)?, operands[1]))
    }

    fn fold(
        &self,
        combine: Elementwise,
        sizes: &[Val<'b>],
        term: impl FnOnce(&[Val<'b>]) -> Result<Val<'b>>,
    ) -> Result<Val<'b>> {
        Ok(self.inner_loops(&[combine], sizes, |index| Ok(vec![term(index)?]))?[0])
    }

    /// A `kernel.fold` over the sizes that are not 1. `body` gets an index for all of them.
    pub(super) fn inner_loops(
        &self,
        combine: &[Elementwise],
        sizes: &[Val<'b>],
        body: impl FnOnce(&[Val<'b>]) -> Result<Vec<Val<'b>>>,
    ) -> Result<Vec<Val<'b>>> {
        let long: Vec<_> = sizes.iter().copied().filter(|&size| !is_unit(size)).collect();
        let (region, types) = self
            .body(&vec![Type::scalar(ElementType::I64); long.len()], |index| {
                body(&spread_index(sizes, index))
            })?;
        Ok(self.b.results(self.b.emit(
            Op::Fold { combine: combine.into() },
            &long,
            types,
            &[region],
        )))
    }

    /// A region of a kernel, and the types that it yields.
    pub(super) fn body(
        &self,
        args: &[Type],
        build: impl FnOnce(&[Val<'b>]) -> Result<Vec<Val<'b>>>,
    ) -> Result<(tenon_ir::Region, Vec<Type>)> {
        self.known.borrow_mut().push(Known::default());
        let (region, types) = self.b.region(args, Hoisting::Off, |args| {
            let yielded = build(args)?;
            self.b.emit(Op::Yield, &yielded, vec![], &[]);
            Ok(yielded.into_iter().map(Val::ty).collect())
        });
        self.known.borrow_mut().pop();
        Ok((region, types?))
    }
}

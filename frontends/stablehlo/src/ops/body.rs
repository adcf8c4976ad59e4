//! The scalar functions that reductions, scatters and sorts take.
//!
//! `core` has no op with such a body, so a body is lowered once on stand-ins. Since a builder makes
//! equal scalars one value, the body is a known function exactly if building that function on the
//! stand-ins gives the same values. Any other body becomes a [`Formula`], which runs on whole
//! tensors.

use rustc_hash::FxHashMap;
use tenon_ir::build::PartLayout;
use tenon_ir::{Type, Value};

use super::extremes::combine;
use super::prelude::*;

/// One of an op's regions or, for a custom call, its first function.
pub(super) struct Computation<'a, 'b> {
    node: &'a Node<'b>,
    region: usize,
    args: Vec<ElementType>,
}

/// Elementwise steps, over the values that they had when they were traced.
pub(super) struct Formula<'b> {
    b: &'b Builder,
    args: Vec<Value>,
    steps: Vec<(Value, Op, Vec<Value>)>,
    results: Vec<Value>,
    /// Which of the results are complex. The steps are on their parts.
    layout: PartLayout,
}

impl<'a, 'b> Computation<'a, 'b> {
    /// A body whose arguments have the element types of `like`.
    pub fn new(node: &'a Node<'b>, like: &[Val<'b>]) -> Result<Self> {
        let args = like.iter().map(|arg| arg.element()).collect::<Result<_>>()?;
        Ok(Self { node, region: 0, args })
    }

    /// For a region other than the first.
    pub fn in_region(self, region: usize) -> Self {
        Self { region, ..self }
    }

    /// Shows `inspect` the body's arguments and results, and erases all that was built.
    pub fn trace<T>(&self, inspect: impl FnOnce(&[Val<'b>], &[Val<'b>]) -> Result<T>) -> Result<T> {
        let b = self.node.builder();
        let mark = b.mark();
        let stand_in = |&element| b.stand_in(Type::scalar(element));
        let args: Vec<_> = self.args.iter().map(stand_in).collect();
        let results = match self.node.attr_or("called_computations", Vec::<&str>::new())?.first() {
            Some(callee) => self.node.call(callee, &args)?,
            None => self.node.inline_region(self.region, &args)?,
        };
        let found = inspect(&args, &results)?;
        b.status()?;
        b.roll_back(mark);
        Ok(found)
    }

    /// For a body from two tuples to a third: the function, among `candidates`, that it applies at
    /// each position.
    pub fn as_maps(&self, candidates: &[Elementwise]) -> Result<Option<Vec<Elementwise>>> {
        self.trace(|args, results| {
            let (firsts, seconds) = args.split_at(args.len() / 2);
            ensure!(
                results.len() == firsts.len(),
                "the body gives {} values for {}",
                results.len(),
                firsts.len()
            );
            let function = |position: usize| {
                let x = firsts[position];
                let y = seconds[position];
                let result = results[position];
                let element = self.args[position].compute_type();
                // Only a sum of complex numbers is that of their parts.
                let applies = |&function: &Elementwise| {
                    let is_sum = matches!(function, Elementwise::Add | Elementwise::Sub);
                    if element.is_complex() { is_sum } else { function.accepts(element) }
                };
                let gives_result =
                    |function, x, y| combine(function, x, y).is_ok_and(|built| built == result);
                let matches = |&f: &Elementwise| {
                    gives_result(f, x, y) || f.is_commutative() && gives_result(f, y, x)
                };
                candidates.iter().copied().filter(applies).find(matches)
            };
            Ok((0..results.len()).map(function).collect())
        })
    }

    /// `count` is the number of results that the body must have.
    pub fn formula(&self, count: usize) -> Result<Formula<'b>> {
        let b = self.node.builder();
        let start = b.mark();
        self.trace(|args, results| {
            ensure!(results.len() == count, "the body gives {} values for {count}", results.len());
            let (_, args) = PartLayout::split(args);
            let (layout, results) = PartLayout::split(results);
            let mut steps = FxHashMap::default();
            let mut pending = results.clone();
            while let Some(value) = pending.pop() {
                ensure!(value.rank()? == 0, "the body must work on scalars, not {}", value.ty());
                let is_new = b.func().def(value.value()).is_some_and(|id| start.precedes(id));
                let is_leaf = !is_new || args.contains(&value) || b.is_constant(value.value());
                let Some((op, operands)) = value.producer().filter(|_| !is_leaf) else {
                    continue;
                };
                if !op.is_elementwise() {
                    return Err(Error::unsupported(format!(
                        "its body needs {}, which is not elementwise",
                        op.name()
                    )));
                }
                if steps.insert(value.value(), (op, Val::values(&operands))).is_none() {
                    pending.extend(operands);
                }
            }
            let mut steps: Vec<_> =
                steps.into_iter().map(|(value, (op, operands))| (value, op, operands)).collect();
            steps.sort_by_key(|step| step.0);
            Ok(Formula {
                b,
                args: Val::values(&args),
                steps,
                results: Val::values(&results),
                layout,
            })
        })
    }
}

impl<'b> Formula<'b> {
    /// The results for each element of `args`, which are broadcast together.
    pub fn apply(&self, args: &[Val<'b>]) -> Result<Vec<Val<'b>>> {
        let (_, args) = PartLayout::split(&self.b.broadcast_together(args)?);
        let shape = args[0].dims()?;
        let mut known: FxHashMap<_, _> = self.args.iter().copied().zip(args).collect();
        let read = |known: &FxHashMap<Value, Val<'b>>, values: &[Value]| -> Vec<_> {
            let outer = |value| self.b.val(value).broadcast(&shape);
            values
                .iter()
                .map(|value| known.get(value).copied().unwrap_or_else(|| outer(*value)))
                .collect()
        };
        for (value, op, operands) in &self.steps {
            known.insert(*value, self.b.op(op.clone(), &read(&known, operands)));
        }
        Ok(self.layout.join(&read(&known, &self.results)))
    }
}

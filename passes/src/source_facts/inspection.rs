//! The walk that finds the facts.

use std::cell::{Cell, RefCell, RefMut};
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::build::{Builder, Error, Hoisting, Mark, Result};
use tenon_ir::lower::Dialect;
use tenon_ir::rebuild::{Activation, Walker};
use tenon_ir::{
    ElementType, Func, Level, Module, Op, OpId, Point, Region, TensorType, Type, Value,
};

use super::{OpFacts, SourceFacts};
use crate::lowerer::{Lowerer, Mode, callees_of, core_type, is_absent, ops_of, roots};
use crate::rewrite::{Pattern, folding_builder, simplified};

/// A result is compared with this many of the values behind its op.
const MAX_CANDIDATES: usize = 16;

/// How far declared types hold where no lowering gives better ones.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Trust {
    /// They are all that there is, as for a model's inputs and around an unknown op.
    Declared,
    /// They are hints, which a lowering may yet contradict once a dispatch has told it more.
    ElementOnly,
}

impl Trust {
    fn assumed_type(self) -> fn(&Type) -> Type {
        match self {
            Self::Declared => core_type,
            Self::ElementOnly => |declared| match declared.as_tensor() {
                Some(tensor) => TensorType::unranked(tensor.element()).into(),
                None => Type::Any,
            },
        }
    }
}

/// Counts of what leaves no op in the builder, and matters all the same. An op has a share in one
/// if the count grows while it is lowered, its regions and callees included.
#[derive(Clone, Copy, Default)]
struct Unseen {
    /// Ops that could not be lowered.
    opaque_ops: usize,
    /// Casts to a narrow float, which round a value that may otherwise stay `f32`.
    roundings: usize,
}

struct Inspection<'a> {
    dialects: &'a [Dialect],
    patterns: &'a [Pattern],
    facts: RefCell<FxHashMap<Arc<str>, SourceFacts>>,
    unseen: Cell<Unseen>,
    /// The functions to walk on arguments of which only types are known.
    entries: RefCell<Vec<(Arc<str>, Trust)>>,
    /// Some way in which an op may run was not seen, so no fact is sure.
    is_incomplete: Cell<bool>,
}

/// The facts of each function.
pub(super) fn inspect(
    module: &Module,
    dialects: &[Dialect],
    patterns: &[Pattern],
) -> FxHashMap<Arc<str>, SourceFacts> {
    let entries = roots(module).into_iter().map(|name| (name, Trust::Declared));
    let inspection = Inspection {
        dialects,
        patterns,
        facts: RefCell::default(),
        unseen: Cell::default(),
        entries: RefCell::new(entries.collect()),
        is_incomplete: Cell::new(false),
    };
    let mut walked = FxHashSet::default();
    while let Some((name, trust)) = inspection.next_entry() {
        // Only a function of the source level has source ops, or calls one that has.
        let Some(func) = module.func(&name).filter(|func| func.level() == Level::Source) else {
            continue;
        };
        if !walked.insert((name, trust)) {
            continue;
        }
        let b = folding_builder(func);
        let lowerer = Lowerer::new(&b, module, dialects, &inspection);
        let outcome = lowerer.entry_with(func, trust.assumed_type());
        if outcome.is_err() || inspection.is_incomplete.get() {
            return FxHashMap::default();
        }
    }
    inspection.facts.take()
}

impl Mode for Inspection<'_> {
    fn lower_ops(&self, lowerer: &Lowerer, activation: &Activation, region: Region) -> Result<()> {
        let b = lowerer.b;
        let func = activation.func();
        for id in ops_of(func, region) {
            let mark = b.mark();
            let unseen = self.unseen.get();
            let results = match lowerer.op(activation, id) {
                Ok(results) if self.is_known(func, id) => {
                    self.observe(lowerer, activation, id, results, mark, unseen)
                }
                Err(error) if func.op(id).is_terminator() => return Err(error),
                Err(error) if lowerer.is_exhausted() || self.is_incomplete.get() => {
                    self.is_incomplete.set(true);
                    return Err(error);
                }
                // Whether the op is wrong or must wait for a dispatch is for `legalize` to say.
                Ok(_) | Err(_) => {
                    b.roll_back(mark);
                    self.assume_anything(lowerer, activation, id)?
                }
            };
            activation.bind(func.results(id), &results)?;
        }
        Ok(())
    }

    fn declared_types_matter(&self, func: &Func, region: Region) {
        self.facts_of(func).regions_with_binding_types.insert(region);
    }
}

impl Inspection<'_> {
    fn next_entry(&self) -> Option<(Arc<str>, Trust)> {
        self.entries.borrow_mut().pop()
    }

    fn facts_of(&self, func: &Func) -> RefMut<'_, SourceFacts> {
        RefMut::map(self.facts.borrow_mut(), |facts| facts.entry(func.name().clone()).or_default())
    }

    /// The lowerer takes any op that only gives `none` for an operand that is left out. One that is
    /// no operand, or is of an unregistered dialect, may be there to do something else.
    fn is_known(&self, func: &Func, id: OpId) -> bool {
        if !is_absent(func, id) {
            return true;
        }
        let name = func.op(id).dialect();
        let is_registered = self.dialects.iter().any(|dialect| dialect.name() == name);
        is_registered && !func.uses(func.results(id)[0]).is_empty()
    }

    /// Records what one lowering of an op has shown, and gives the op's results.
    fn observe(
        &self,
        lowerer: &Lowerer,
        activation: &Activation,
        id: OpId,
        mut results: Vec<Value>,
        mark: Mark,
        unseen_before: Unseen,
    ) -> Vec<Value> {
        let b = lowerer.b;
        let func = activation.func();
        let Op::Source { name, .. } = func.op(id) else {
            return results;
        };
        let is_conversion = lowerer.lowering(name).is_some_and(|lowering| lowering.is_conversion());
        if is_conversion && results.iter().any(|&result| may_be_narrow_float(b, result)) {
            self.unseen.update(|unseen| Unseen { roundings: unseen.roundings + 1, ..unseen });
        }

        let unseen = self.unseen.get();
        let mut built = ops_since(b, mark);
        let is_harmless = unseen.opaque_ops == unseen_before.opaque_ops
            && !built.iter().any(|&op| b.func().has_effects(op));
        let mut equals = vec![Vec::new(); results.len()];
        if is_harmless && unseen.roundings == unseen_before.roundings {
            // A constant equals many values that have nothing to do with it.
            let is_constant = results.iter().all(|&result| b.is_constant(result));
            let candidates =
                if is_constant { func.inputs(id).into_vec() } else { values_behind(func, id) };
            // The builder shares equal views, so an earlier op may have built a result.
            let shared = results.iter().filter_map(|&result| b.func().def(result));
            built.extend(shared.filter(|&op| !mark.precedes(op)));
            let before_patterns = b.mark();
            let simplest = simplified(b, &built, &results, self.patterns);
            b.roll_back(before_patterns);
            for (position, simplest) in simplest.into_iter().enumerate() {
                let forms = [results[position], simplest];
                let is_equal = |&candidate: &Value| forms.contains(&activation.get(candidate));
                equals[position] = candidates.iter().copied().filter(is_equal).collect();
                // Later ops then see the two as one, as they will once this op is gone.
                if let Some(&nearest) = equals[position].first() {
                    results[position] = activation.get(nearest);
                }
            }
        }
        self.facts_of(func).meet(id, OpFacts { is_harmless, equals });
        results
    }

    /// Stands in for an op that cannot be lowered. It may run its regions and its callees on any
    /// arguments, and give any results.
    fn assume_anything(
        &self,
        lowerer: &Lowerer,
        activation: &Activation,
        id: OpId,
    ) -> Result<Vec<Value>> {
        let b = lowerer.b;
        let func = activation.func();
        let op = func.op(id);
        let is_unknown = matches!(op, Op::Source { name, .. } if lowerer.lowering(name).is_none());
        let trust = if is_unknown { Trust::Declared } else { Trust::ElementOnly };

        // Lowerings take a variable for its saved value, which this op may overwrite.
        let is_variable = |&operand: &Value| matches!(func.ty(operand), Type::Resource(_));
        if is_unknown && func.operands(id).iter().any(is_variable) {
            self.is_incomplete.set(true);
        }
        self.unseen.update(|unseen| Unseen { opaque_ops: unseen.opaque_ops + 1, ..unseen });
        let equals = vec![Vec::new(); func.results(id).len()];
        self.facts_of(func).meet(id, OpFacts { is_harmless: false, equals });
        self.entries.borrow_mut().extend(callees_of(op).into_iter().map(|callee| (callee, trust)));

        let stand_ins = |values: &[Value]| -> Vec<Value> {
            let types = values.iter().map(|&value| trust.assumed_type()(func.ty(value)));
            types.map(|ty| b.stand_in(ty).value()).collect()
        };
        for &region in func.regions(id) {
            self.declared_types_matter(func, region);
            // In a region of the builder, so that its checks prove nothing for the ops after it.
            let (_, outcome) = b.region(&[], Hoisting::Off, |_| {
                lowerer.region(activation, region, &stand_ins(func.args(region)))
            });
            match outcome {
                Ok(_) | Err(Error::Diverged) => {}
                Err(error) => {
                    self.is_incomplete.set(true);
                    return Err(error);
                }
            }
        }
        Ok(stand_ins(func.results(id)))
    }
}

fn may_be_narrow_float(b: &Builder, value: Value) -> bool {
    matches!(b.func().ty(value).element(), None | Some(ElementType::F16 | ElementType::BF16))
}

/// The ops that the builder's current region has gained since a mark, in order.
fn ops_since(b: &Builder, mark: Mark) -> Vec<OpId> {
    let func = b.func();
    let Point::End(region) = b.point() else {
        unreachable!("a lowering builds at the end of a region");
    };
    let backwards = std::iter::successors(func.last_op(region), |&id| func.previous_op(id));
    let mut ops: Vec<_> = backwards.take_while(|&id| mark.precedes(id)).collect();
    ops.reverse();
    ops
}

/// The inputs of an op, then their ops' operands, and so on. All of them are visible at the op.
fn values_behind(func: &Func, id: OpId) -> Vec<Value> {
    let mut values: IndexSet<_> = func.inputs(id).into_iter().collect();
    let mut next = 0;
    while next < values.len() && values.len() < MAX_CANDIDATES {
        if let Some((_, operands)) = func.producer(values[next]) {
            values.extend(operands.iter().take(MAX_CANDIDATES));
        }
        next += 1;
    }
    Vec::from_iter(values)
}

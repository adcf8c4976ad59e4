//! One rebuild of a function, with each `core` op offered to the patterns.

use std::cell::RefCell;

use tenon_ir::build::{Builder, Error, Result, Val};
use tenon_ir::rebuild::{Activation, Walker, replay};
use tenon_ir::{Diagnostic, Func, Level, Loc, Op, OpId, Region, Value};

use super::end_function;
use super::pattern::{Answer, Pattern, PatternFn, is_sole_user, offer, offer_built};
use crate::rewrite_limit;

pub(super) struct Round<'a, F> {
    b: &'a Builder,
    patterns: &'a [Pattern<F>],
    looks_ahead: bool,
    max_rewrites: usize,
    firings: RefCell<Vec<Firing>>,
    prospects: RefCell<Vec<Prospect>>,
}

struct Firing {
    pattern: &'static str,
    /// The op that was replaced, as it was rebuilt. It stays until dead code is removed, unless its
    /// region is dropped: the builder builds a loop's body several times.
    replaced: OpId,
    loc: Loc,
}

/// An op of the new function on which a pattern may fire in the next round.
struct Prospect {
    op: OpId,
    /// An operand that the op must first have to itself.
    needs_sole_use_of: Option<Value>,
}

pub(super) struct Outcome {
    /// The pattern behind each rewrite.
    pub(super) fired: Vec<&'static str>,
    prospects: Vec<Prospect>,
}

impl Outcome {
    /// Whether a pattern may fire on `func`, which is the round's function without its dead code.
    ///
    /// An op that was offered and declined will have the same operands next time. So only the ops
    /// that this round has made, or has left as the sole user of an operand, are in question.
    pub(super) fn calls_for_another_round(&self, func: &Func) -> bool {
        let is_ripe = |prospect: &Prospect| {
            let sole_use = prospect.needs_sole_use_of;
            !func.is_erased(prospect.op)
                && sole_use.is_none_or(|operand| is_sole_user(func, prospect.op, operand))
        };
        !self.fired.is_empty() && self.prospects.iter().any(is_ripe)
    }
}

impl<'a, F: PatternFn> Round<'a, F> {
    pub(super) fn new(b: &'a Builder, patterns: &'a [Pattern<F>]) -> Self {
        Self {
            b,
            patterns,
            looks_ahead: false,
            max_rewrites: rewrite_limit::remaining(),
            firings: RefCell::default(),
            prospects: RefCell::default(),
        }
    }

    /// Has the round find out whether another is worth its cost.
    pub(super) fn looking_ahead(self) -> Self {
        Self { looks_ahead: true, ..self }
    }

    /// Builds the new version of `func`.
    pub(super) fn run(self, func: &Func) -> std::result::Result<Outcome, Diagnostic> {
        let b = self.b;
        let mut args = Vec::new();
        for &arg in func.args(func.body()) {
            args.push(b.argument(func.ty(arg).clone()).value());
        }
        let results = b.contain(self.region(&Activation::new(func), func.body(), &args));
        end_function(b, func, results.map_err(|error| error.into_diagnostic(func.own_loc()))?);

        let mut fired = Vec::new();
        for firing in self.firings.take() {
            if !b.func().is_erased(firing.replaced) {
                rewrite_limit::spend(firing.pattern, &firing.loc);
                fired.push(firing.pattern);
            }
        }
        Ok(Outcome { fired, prospects: self.prospects.take() })
    }

    fn op(&self, activation: &Activation, id: OpId) -> Result<Vec<Value>> {
        let b = self.b;
        let func = activation.func();
        if !func.op(id).definition().levels.contains(&Level::Core) {
            return Ok(activation.copy(b, id));
        }
        let first_new_op = b.func().ops_created();
        let results = replay(self, activation, id)?;
        b.status()?;
        let &[result] = &results[..] else {
            return Ok(results);
        };
        if !func.regions(id).is_empty() || self.is_at_limit() {
            return Ok(results);
        }

        let Some(operands) = operands_if_rebuilt(activation, id, b.val(result)) else {
            // The rule has folded the op, perhaps into others. Scalars are simplest as they come.
            if !b.func().ty(result).is_scalar() {
                self.look_ahead(first_new_op);
            }
            return Ok(results);
        };
        let rebuilt = b.func().def(result).expect("an op has made it");
        let first_new_op = b.func().ops_created();
        let answer =
            offer(func.op(id), operands, b.val(result), Some((activation, id)), self.patterns);
        let Some((pattern, replacement)) = answer.fired else {
            self.note_prospects(rebuilt, answer);
            return Ok(results);
        };
        let loc = func.loc(id).clone();
        self.firings.borrow_mut().push(Firing { pattern, replaced: rebuilt, loc });
        self.look_ahead(first_new_op);
        Ok(vec![replacement])
    }

    fn is_at_limit(&self) -> bool {
        // What fired in a version of a region that has since been dropped does not count.
        let mut firings = self.firings.borrow_mut();
        while firings.last().is_some_and(|last| self.b.func().is_erased(last.replaced)) {
            firings.pop();
        }
        firings.len() >= self.max_rewrites
    }

    /// Offers the ops from `first` on, and keeps nothing but whether a pattern would fire.
    fn look_ahead(&self, first: usize) {
        if !self.looks_ahead {
            return;
        }
        let b = self.b;
        let end = b.func().ops_created();
        for id in (first..end).map(|index| OpId::from_u32(index as u32)) {
            if b.func().is_erased(id) {
                continue;
            }
            let Some(result) = b.func().results(id).first().copied() else {
                continue;
            };
            let mark = b.mark();
            let answer = offer_built(b.val(result), self.patterns);
            b.roll_back(mark);
            self.note_prospects(id, answer);
        }
    }

    fn note_prospects(&self, op: OpId, answer: Answer) {
        let mut prospects = self.prospects.borrow_mut();
        if answer.fired.is_some() {
            prospects.push(Prospect { op, needs_sole_use_of: None });
        }
        for operand in answer.shared_operands {
            prospects.push(Prospect { op, needs_sole_use_of: Some(operand) });
        }
    }
}

/// The operands of the op behind `result`, if that is the op `id` over again and not something that
/// its rule has folded it to.
fn operands_if_rebuilt<'b>(
    activation: &Activation,
    id: OpId,
    result: Val<'b>,
) -> Option<Vec<Val<'b>>> {
    let func = activation.func();
    let operands = result.made_by(func.op(id))?;
    let old_operands = func.operands(id);
    let is_an_operand = old_operands.iter().any(|&old| activation.get(old) == result.value());
    (operands.len() == old_operands.len() && !is_an_operand).then_some(operands)
}

impl<F: PatternFn> Walker for Round<'_, F> {
    fn builder(&self) -> &Builder {
        self.b
    }

    fn region(
        &self,
        activation: &Activation,
        region: Region,
        args: &[Value],
    ) -> Result<Vec<Value>> {
        let func = activation.func();
        activation.bind(func.args(region), args)?;
        for id in func.ops(region) {
            if matches!(func.op(id), Op::Yield | Op::Return) {
                return Ok(activation.lookup(func.operands(id)));
            }
            let mark = self.b.mark();
            let results = match self.b.at(func.loc(id), || self.op(activation, id)) {
                // At the source level, an operand's rank may still be unknown.
                Err(Error::Needs(..)) => {
                    self.b.roll_back(mark);
                    activation.copy(self.b, id)
                }
                outcome => outcome?,
            };
            activation.bind(func.results(id), &results)?;
        }
        // The region has ended in `core.fail`.
        Ok(Vec::new())
    }
}

//! Patterns, and how one op is offered to them.

use std::cell::RefCell;

use tenon_ir::build::Val;
use tenon_ir::rebuild::Activation;
use tenon_ir::{Func, Op, OpId, Value};

/// What a [`Pattern`] runs. Every function and closure of this signature is one.
pub trait PatternFn: for<'b> Fn(&Match<'b>) -> Option<Val<'b>> {}

impl<F: for<'b> Fn(&Match<'b>) -> Option<Val<'b>> + ?Sized> PatternFn for F {}

pub(super) type PlainFn = for<'b> fn(&Match<'b>) -> Option<Val<'b>>;
type Closure<'c> = &'c dyn for<'b> Fn(&Match<'b>) -> Option<Val<'b>>;

/// A named rewrite of one op of one result. It must keep the op's meaning and never make the code
/// worse.
///
/// It may be asked about an op several times, and its answer dropped, so it must do nothing but
/// build.
#[derive(Clone, Copy)]
pub struct Pattern<F = PlainFn> {
    name: &'static str,
    rewrite: F,
}

impl Pattern {
    /// `rewrite` gives the op's replacement, or `None` to decline. What it built before declining
    /// is dropped.
    pub const fn new(name: &'static str, rewrite: PlainFn) -> Self {
        Self { name, rewrite }
    }
}

impl<'c> Pattern<Closure<'c>> {
    /// As [`Pattern::new`], for a closure that captures something, such as an option of the pass.
    /// A plain function can join a list of these as `&function`.
    pub fn capturing(name: &'static str, rewrite: Closure<'c>) -> Self {
        Self { name, rewrite }
    }
}

impl<F> Pattern<F> {
    /// What statistics and filters call it.
    pub fn name(&self) -> &'static str {
        self.name
    }
}

/// The op that a pattern is offered.
pub struct Match<'b> {
    op: &'b Op,
    operands: Vec<Val<'b>>,
    result: Val<'b>,
    /// Where the op stood before this round. One that was built in it has no users to count yet.
    original: Option<(&'b Activation<'b>, OpId)>,
    /// The operands for which [`Self::is_sole_user_of`] has said no.
    shared_operands: RefCell<Vec<Value>>,
}

impl<'b> Match<'b> {
    /// What the op does.
    pub fn op(&self) -> &Op {
        self.op
    }

    /// Its operands, which have been rewritten.
    pub fn operands(&self) -> &[Val<'b>] {
        &self.operands
    }

    /// The op's result as it is, to ask for its type and extents.
    pub fn result(&self) -> Val<'b> {
        self.result
    }

    /// The function as it was before this round, where every value's users are known, and the op's
    /// place in it.
    pub(crate) fn original(&self) -> Option<(&'b Activation<'b>, OpId)> {
        self.original
    }

    /// Whether no other op reads this operand, so that replacing the op frees it.
    pub fn is_sole_user_of(&self, operand: usize) -> bool {
        let is_sole = self.original.is_some_and(|(activation, id)| {
            let func = activation.func();
            is_sole_user(func, id, func.operands(id)[operand])
        });
        if !is_sole {
            self.shared_operands.borrow_mut().push(self.operands[operand].value());
        }
        is_sole
    }
}

/// Whether no op but `user` reads the elements of a value.
pub(super) fn is_sole_user(func: &Func, user: OpId, value: Value) -> bool {
    let mut users = func.uses(value).iter().map(|found| found.op);
    users.all(|other| other == user || matches!(func.op(other), Op::Dim { .. }))
}

/// What the patterns said to one op.
#[derive(Default)]
pub(super) struct Answer {
    /// The first pattern that fired, and its replacement.
    pub(super) fired: Option<(&'static str, Value)>,
    /// The operands whose other users may be all that held a pattern back.
    pub(super) shared_operands: Vec<Value>,
}

/// Tries patterns on an op that has just been built, until one fires.
pub(super) fn offer<'b, 'p, F: PatternFn + 'p>(
    op: &'b Op,
    operands: Vec<Val<'b>>,
    result: Val<'b>,
    original: Option<(&'b Activation<'b>, OpId)>,
    patterns: impl IntoIterator<Item = &'p Pattern<F>>,
) -> Answer {
    let b = result.builder();
    let offered = Match { op, operands, result, original, shared_operands: RefCell::default() };
    let mark = b.mark();
    let ops_before = b.func().ops_created();
    for pattern in patterns {
        let replacement = (pattern.rewrite)(&offered);
        let has_failed = b.status().is_err();
        if let Some(replacement) = replacement
            && replacement != result
            && !has_failed
        {
            return Answer {
                fired: Some((pattern.name, replacement.value())),
                ..Answer::default()
            };
        }
        if has_failed || b.func().ops_created() > ops_before {
            b.roll_back(mark);
        }
    }
    Answer { fired: None, shared_operands: offered.shared_operands.take() }
}

/// Offers the op behind a value of the builder, whose users are not known.
pub(super) fn offer_built<F: PatternFn>(value: Val<'_>, patterns: &[Pattern<F>]) -> Answer {
    let func = value.builder().func();
    let is_plain = |id| func.results(id).len() == 1 && func.regions(id).is_empty();
    if !func.def(value.value()).is_some_and(is_plain) {
        return Answer::default();
    }
    drop(func);
    let (op, operands) = value.producer().expect("the value has a definition");
    offer(&op, operands, value, None, patterns)
}

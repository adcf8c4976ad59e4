//! The pattern rewriter. It rebuilds a function from the top down and offers each `core` op to the
//! patterns, with its operands already rewritten. What a pattern builds goes through the rules, so
//! it is typed, guarded and folded.

use std::cell::RefCell;

use tenon_ir::build::{Builder, Error, Result, Val};
use tenon_ir::rebuild::{Frame, Walker, replay};
use tenon_ir::{Dense, Diagnostic, Func, Level, Op, OpId, Region, Type, Value};

use crate::remove_dead_code;

/// Patterns that still fire after this many rounds are left at that.
const MAX_ROUNDS: usize = 8;

/// A named rewrite of one op of one result. It must keep the op's meaning and never make the code
/// worse.
#[derive(Clone, Copy)]
pub struct Pattern {
    name: &'static str,
    rewrite: for<'b> fn(&Match<'b>) -> Option<Val<'b>>,
}

impl Pattern {
    /// `rewrite` gives the op's replacement, or `None` to decline; what it built before declining
    /// is dropped.
    pub const fn new(
        name: &'static str,
        rewrite: for<'b> fn(&Match<'b>) -> Option<Val<'b>>,
    ) -> Self {
        Self { name, rewrite }
    }

    pub(crate) fn name(&self) -> &'static str {
        self.name
    }
}

/// The op that a pattern is offered.
pub struct Match<'b> {
    source: &'b Func,
    id: OpId,
    operands: Vec<Val<'b>>,
    result: Val<'b>,
}

impl<'b> Match<'b> {
    pub fn op(&self) -> &Op {
        self.source.op(self.id)
    }

    pub fn operands(&self) -> &[Val<'b>] {
        &self.operands
    }

    /// The op's result as it is, to ask for its type and extents.
    pub fn result(&self) -> Val<'b> {
        self.result
    }

    /// Whether no other op reads this operand, so that replacing the op frees it.
    pub fn is_sole_user_of(&self, operand: usize) -> bool {
        let users =
            self.source.uses(self.source.operands(self.id)[operand]).iter().map(|found| found.op);
        users
            .filter(|&user| !matches!(self.source.op(user), Op::Dim { .. }))
            .all(|user| user == self.id)
    }
}

/// Applies patterns until none fires, removes dead code, and gives the name of the pattern behind
/// each rewrite.
///
/// Source ops and calls are kept as they are. Below `core`, only dead code is removed.
pub fn rewrite(
    func: &mut Func,
    patterns: &[Pattern],
) -> std::result::Result<Vec<&'static str>, Diagnostic> {
    let mut fired = Vec::new();
    remove_dead_code(func);
    for _ in 0..if func.level() > Level::Core { 0 } else { MAX_ROUNDS } {
        let b = folding_builder(func);
        let round = rebuild(&b, func, patterns, &|_, _| true)?;
        *func = b.finish();
        remove_dead_code(func);
        if round.is_empty() {
            break;
        }
        fired.extend(round);
    }
    Ok(fired)
}

/// A builder for a new version of `func`, which folds constants with the interpreter.
pub(crate) fn folding_builder(func: &Func) -> Builder {
    Builder::new(
        func.empty_like(),
        Some(|op, operands: &[Dense]| tenon_interp::evaluate(op, operands).ok()?.pop()),
    )
}

/// Whether a pattern may be tried on an op.
type Filter<'a> = &'a dyn Fn(&Pattern, OpId) -> bool;

/// Builds one round's version of `func`.
pub(crate) fn rebuild(
    b: &Builder,
    func: &Func,
    patterns: &[Pattern],
    filter: Filter,
) -> std::result::Result<Vec<&'static str>, Diagnostic> {
    let rewriter = Rewriter { b, patterns, filter, fired: RefCell::default() };
    let args: Vec<_> = func
        .args(func.body())
        .iter()
        .map(|&arg| b.argument(func.ty(arg).clone()).value())
        .collect();
    let results = b.contain(rewriter.region(&Frame::new(func), func.body(), &args));
    end_function(b, func, results.map_err(|error| error.into_diagnostic(func.own_loc()))?);
    // A loop's body is built several times, and what fired in a version that was dropped has
    // changed nothing.
    let is_kept = |offered: Value| b.func().def(offered).is_some_and(|id| !b.func().is_erased(id));
    Ok(rewriter
        .fired
        .take()
        .into_iter()
        .filter(|&(_, offered)| is_kept(offered))
        .map(|(name, _)| name)
        .collect())
}

/// Returns `results` from the new version of `func`, unless that has ended by failing.
pub(crate) fn end_function(b: &Builder, func: &Func, results: Option<Vec<Value>>) {
    let types = match &results {
        Some(results) => b.func().types(results),
        None => func.result_types().iter().map(Type::without_symbols).collect(),
    };
    if let Some(results) = results {
        b.emit(Op::Return, &b.vals(&results), vec![], &[]);
    }
    b.func_mut().set_result_types(types);
}

struct Rewriter<'a> {
    b: &'a Builder,
    patterns: &'a [Pattern],
    filter: Filter<'a>,
    /// Each rewrite's pattern, and the result that it replaced.
    fired: RefCell<Vec<(&'static str, Value)>>,
}

impl Walker for Rewriter<'_> {
    fn builder(&self) -> &Builder {
        self.b
    }

    fn region(&self, frame: &Frame, region: Region, args: &[Value]) -> Result<Vec<Value>> {
        let func = frame.func();
        frame.bind(func.args(region), args)?;
        for id in func.ops(region).take_while(|&id| !matches!(func.op(id), Op::Yield | Op::Return))
        {
            let mark = self.b.mark();
            let results = match self.b.at(func.loc(id), || self.op(frame, id)) {
                Err(Error::Needs(..)) => {
                    self.b.roll_back(mark);
                    frame.copy(self.b, id)
                }
                results => results?,
            };
            frame.bind(func.results(id), &results)?;
        }
        Ok(frame.lookup(func.yielded(region).unwrap_or_default()))
    }
}

impl Rewriter<'_> {
    fn op(&self, frame: &Frame, id: OpId) -> Result<Vec<Value>> {
        let b = self.b;
        let source = frame.func();
        if source.op(id).dialect() != "core" {
            return Ok(frame.copy(b, id));
        }
        let results = replay(self, frame, id)?;
        b.status()?;
        // An op that its rule folded away is not offered.
        let &[result] = &results[..] else {
            return Ok(results);
        };
        let operands = match b.val(result).made_by(source.op(id)) {
            Some(operands)
                if source.regions(id).is_empty() && operands.len() == source.operands(id).len() =>
            {
                operands
            }
            _ => return Ok(results),
        };
        if frame.lookup(source.operands(id)).contains(&result) {
            return Ok(results);
        }
        let offer = Match { source, id, operands, result: b.val(result) };
        let mark = b.mark();
        let ops = b.func().ops_created();
        for pattern in self.patterns.iter().filter(|pattern| (self.filter)(pattern, id)) {
            match (pattern.rewrite)(&offer)
                .filter(|&replacement| replacement != offer.result && b.status().is_ok())
            {
                Some(replacement) => {
                    self.fired.borrow_mut().push((pattern.name, result));
                    return Ok(vec![replacement.value()]);
                }
                None if b.func().ops_created() > ops || b.status().is_err() => b.roll_back(mark),
                None => {}
            }
        }
        Ok(results)
    }
}

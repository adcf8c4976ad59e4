//! The pattern rewriter.
//!
//! A *round* rebuilds a function from the top down, and offers each `core` op to the patterns with
//! its operands already rewritten. What a pattern builds goes through the rules, so it is typed,
//! checked and folded. It is offered in the next round.
//!
//! A round costs as much as lowering the function did. So each looks ahead at whether another could
//! fire, and there is no last round that only finds nothing.

mod pattern;
mod round;

use tenon_ir::build::{Builder, Val};
use tenon_ir::{Diagnostic, Func, Level, Op, OpId, Type, Value, ValueMap};

pub use self::pattern::{Match, Pattern, PatternFn};
use self::round::Round;
use crate::dead_code::remove_dead_code;
use crate::evaluate::evaluate;

/// Patterns that still fire after this many rounds are left at that.
const MAX_ROUNDS: usize = 8;

/// [`simplified`] leaves more ops than this as they are.
const MAX_SIMPLIFIED_OPS: usize = 64;

/// Applies patterns until none fires, removes dead code, and gives the name of the pattern behind
/// each rewrite.
///
/// Source ops and calls are kept as they are. Below `core`, only dead code is removed.
pub fn rewrite<F: PatternFn>(
    func: &mut Func,
    patterns: &[Pattern<F>],
) -> Result<Vec<&'static str>, Diagnostic> {
    Ok(rewrite_greedily(func, patterns)?.fired)
}

/// What came of rewriting a function.
pub(crate) struct Rewritten {
    /// The pattern behind each rewrite.
    pub(crate) fired: Vec<&'static str>,
    /// Whether it ended because no pattern has more to do, and not at the limit on rounds.
    pub(crate) has_converged: bool,
}

/// As [`rewrite`], and tells how it ended.
pub(crate) fn rewrite_greedily<F: PatternFn>(
    func: &mut Func,
    patterns: &[Pattern<F>],
) -> Result<Rewritten, Diagnostic> {
    // Dead ops would count as users, and their rules would add checks.
    remove_dead_code(func);
    let mut fired = Vec::new();
    let mut has_converged = !has_ops_to_offer(func);
    for _ in 0..MAX_ROUNDS {
        if has_converged {
            break;
        }
        let b = folding_builder(func);
        let outcome = Round::new(&b, patterns).looking_ahead().run(func)?;
        *func = b.finish();
        remove_dead_code(func);
        has_converged = !outcome.calls_for_another_round(func);
        fired.extend(outcome.fired);
    }
    Ok(Rewritten { fired, has_converged })
}

/// As [`rewrite`], for a single round. What a pattern builds is not offered again.
pub(crate) fn rewrite_once(
    func: &mut Func,
    patterns: &[Pattern],
) -> Result<Vec<&'static str>, Diagnostic> {
    remove_dead_code(func);
    let b = folding_builder(func);
    let outcome = Round::new(&b, patterns).run(func)?;
    *func = b.finish();
    remove_dead_code(func);
    Ok(outcome.fired)
}

/// Rebuilding a function that has no `core` op would only put symbols into its types.
fn has_ops_to_offer(func: &Func) -> bool {
    let is_offered = |op: &Op| op.definition().levels.contains(&Level::Core) && !op.is_terminator();
    func.level() <= Level::Core
        && func.walk(func.body()).into_iter().any(|id| is_offered(func.op(id)))
}

/// A builder that holds `func` built again, with no pattern applied. So every op has its guards,
/// and the builder knows every tensor's extents. No weights are left to be widened by each run.
pub(crate) fn rebuilt(func: &Func) -> Result<Builder, Diagnostic> {
    let b = folding_builder(func).folding_widenings();
    let no_patterns: &[Pattern] = &[];
    Round::new(&b, no_patterns).run(func)?;
    Ok(b)
}

/// What the patterns make of `values`, which `ops` of the builder have just computed.
///
/// Nothing is replaced, and nothing counts as a rewrite. The caller rolls back what this builds.
pub(crate) fn simplified(
    b: &Builder,
    ops: &[OpId],
    values: &[Value],
    patterns: &[Pattern],
) -> Vec<Value> {
    if ops.len() > MAX_SIMPLIFIED_OPS || patterns.is_empty() {
        return values.to_vec();
    }
    let mut simpler = ValueMap::default();
    for &id in ops {
        let [result] = b.results(id)[..] else {
            continue;
        };
        if !b.func().regions(id).is_empty() {
            continue;
        }
        let (op, operands) = result.producer().expect("it is a result of this op");
        let replaced = |operand: &Val| simpler.get(&operand.value()).copied();
        let mut value = result;
        if operands.iter().any(|operand| replaced(operand).is_some()) {
            let new = operands.iter().map(|operand| replaced(operand).unwrap_or(operand.value()));
            value = b.op(op, &b.vals(&new.collect::<Vec<_>>()));
        }
        if b.status().is_err() {
            return values.to_vec();
        }
        for _ in 0..MAX_ROUNDS {
            match pattern::offer_built(value, patterns).fired {
                Some((_, replacement)) => value = b.val(replacement),
                None => break,
            }
        }
        if value != result {
            simpler.insert(result.value(), value.value());
        }
    }
    values.iter().map(|value| *simpler.get(value).unwrap_or(value)).collect()
}

/// A builder for a new version of `func`, which folds constants.
pub(crate) fn folding_builder(func: &Func) -> Builder {
    Builder::new(func.empty_like(), Some(evaluate))
}

/// Returns `results` from the new version of `func`. `None` says that it has ended by failing.
pub(crate) fn end_function(b: &Builder, func: &Func, results: Option<Vec<Value>>) {
    let types = match results {
        Some(results) => {
            b.emit(Op::Return, &b.vals(&results), Vec::new(), &[]);
            b.func().types(&results)
        }
        None => func.result_types().iter().map(Type::without_symbols).collect(),
    };
    b.func_mut().set_result_types(types);
}

//! `bound-counters`: drops the tests and clamps of a loop's counter that the loop's own condition
//! has settled. Each step of a scan has some, where it takes its row of a sequence.
//!
//! ```mlir
//! core.while 0 (%i) { core.yield (%i < 256) } (%i) {      core.while .. (%i) {
//!   core.check (0 <= %i) and (%i < 256)
//!   %row = core.min (core.max %i, 0), 255           =>
//!   .. %sequence[%row] ..                                   .. %sequence[%i] ..
//!   core.yield (%i + 1)                                     core.yield (%i + 1)
//! }                                                       }
//! ```
//!
//! A counter starts at a constant, grows by one, and is below its limit wherever the body runs. So
//! it cannot wrap. This runs at the `loop` level, since any earlier pass that rebuilds the function
//! would put the checks back.

use tenon_ir::{
    Dense, Diagnostic, ElementType, Elementwise, Func, Level, NewOp, Op, OpId, Point, Type, Value,
};

use crate::hoisting::loops_inner_first;
use crate::{Context, Pass};

pub(super) fn pass() -> Pass {
    Pass::on_functions("bound-counters", "Drops tests that a loop's condition has settled", run)
        .at(Level::Loop..=Level::Loop)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    for id in loops_inner_first(func) {
        if *func.op(id) == Op::While {
            for counter in Counter::all(func, id) {
                context.count("ops-settled", counter.simplify_users(func));
            }
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Counter {
    /// An argument of the body, or the same number as an index.
    value: Value,
    first: i64,
    /// It is below this, which comes from outside the loop.
    limit: Value,
}

/// What an op on a counter comes to.
enum Settled {
    Always(bool),
    TheCounter,
}

impl Counter {
    fn all(func: &Func, while_loop: OpId) -> Vec<Self> {
        let condition = func.regions(while_loop)[0];
        let mut counters = Vec::new();
        let mut pending = func.yielded(condition).map_or_else(Vec::new, <[_]>::to_vec);
        while let Some(flag) = pending.pop() {
            match func.producer(flag) {
                // Conditions are short, and a flag with several uses could be met many times.
                Some((Op::Map(Elementwise::And), flags)) if func.uses(flag).len() == 1 => {
                    pending.extend(flags);
                }
                Some((Op::Map(Elementwise::Lt), &[tested, limit])) => {
                    counters.extend(Self::of(func, while_loop, tested, limit));
                }
                _ => {}
            }
        }
        counters
    }

    /// The counter that a loop's condition holds below `limit`, if `tested` is one.
    fn of(func: &Func, while_loop: OpId, tested: Value, limit: Value) -> Option<Self> {
        let &[condition, body] = func.regions(while_loop) else {
            return None;
        };
        let position = func.args(condition).iter().position(|&arg| arg == tested)?;
        let value = func.args(body)[position];
        let first = func.constant_int(func.operands(while_loop)[position])?;
        let (Op::Map(Elementwise::Add), &[a, b]) = func.producer(func.yielded(body)?[position])?
        else {
            return None;
        };
        let steps_by_one = [[a, b], [b, a]]
            .iter()
            .any(|&[x, step]| x == value && func.constant_int(step) == Some(1));
        let is_signed = func.ty(value).element().is_some_and(ElementType::is_signed);
        let is_counter = steps_by_one && is_signed && func.ty(value).is_scalar();
        (is_counter && !func.is_defined_within(condition, limit)).then_some(Self {
            value,
            first,
            limit,
        })
    }

    /// Gives the number of ops that it has removed.
    fn simplify_users(self, func: &mut Func) -> usize {
        let mut removed = 0;
        // Removing a clamp hands its users to the counter.
        while let Some((id, settled)) = func
            .uses(self.value)
            .iter()
            .find_map(|used| Some((used.op, self.settle(func, used.op)?)))
        {
            let replacement = match settled {
                Settled::TheCounter => self.value,
                Settled::Always(flag) => {
                    let constant = Op::Constant { value: Dense::scalar(ElementType::Bool, flag) };
                    let constant = NewOp::new(constant, &[], func.loc(id));
                    func.insert_value(Point::Before(id), constant, Type::scalar(ElementType::Bool))
                }
            };
            replace_and_fold(func, id, replacement);
            removed += 1;
        }

        let users = func.uses(self.value).iter().map(|used| used.op);
        let casts: Vec<_> =
            users.filter(|&id| *func.op(id) == Op::Cast { to: ElementType::I64 }).collect();
        for cast in casts {
            removed += Self { value: func.results(cast)[0], ..self }.simplify_users(func);
        }
        removed
    }

    fn settle(self, func: &Func, id: OpId) -> Option<Settled> {
        use Elementwise::{Le, Lt, Max, Min};

        let (&Op::Map(function), &[a, b]) = (func.op(id), func.operands(id)) else {
            return None;
        };
        let is_first = a == self.value;
        let other = if is_first { b } else { a };
        let number = func.constant_int(other);
        let never_exceeds = |slack: i64| {
            let last = func.constant_int(self.limit).and_then(|limit| limit.checked_sub(slack));
            other == self.limit || number.zip(last).is_some_and(|(number, last)| last <= number)
        };
        let is_lower_bound = number.is_some_and(|number| number <= self.first);
        match (function, is_first) {
            (Max, _) if is_lower_bound => Some(Settled::TheCounter),
            (Min, _) if never_exceeds(1) => Some(Settled::TheCounter),
            (Le, false) if is_lower_bound => Some(Settled::Always(true)),
            (Lt, true) if is_lower_bound => Some(Settled::Always(false)),
            (Lt, true) if never_exceeds(0) => Some(Settled::Always(true)),
            _ => None,
        }
    }
}

/// Replaces an op. If that is by `true`, the checks that it settles go too.
fn replace_and_fold(func: &mut Func, id: OpId, replacement: Value) {
    let users: Vec<_> = func.uses(func.results(id)[0]).iter().map(|used| used.op).collect();
    func.replace_op(id, &[replacement]);
    for user in users {
        if func.is_erased(user) {
            continue;
        }
        let is_true = |flag| {
            func.constant(flag).is_some_and(|it| *it == Dense::scalar(ElementType::Bool, true))
        };
        match (func.op(user), func.operands(user)) {
            (Op::Check { .. }, &[holds, ..]) if is_true(holds) => func.erase(user),
            (Op::Map(Elementwise::And), &[a, b]) if is_true(a) && is_true(b) => {
                replace_and_fold(func, user, a)
            }
            _ => {}
        }
    }
}

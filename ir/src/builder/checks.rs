//! Turns what cannot be proved into `core.check`, and learns from each check that it emits.

use super::{Builder, Error, Result, Val};
use crate::analysis::Range;
use crate::{ElementType, Elementwise, Op, ensure, format_message};

/// How deep a conjunction is taken apart, to learn from each of its parts.
const MAX_CONJUNCTION_DEPTH: usize = 8;

impl Builder {
    /// Fails the run unless a boolean scalar holds, with each `{}` of the message standing for one
    /// of `shown`.
    ///
    /// What is known to hold costs nothing, and what is known not to is an error now.
    pub fn check<'b>(&'b self, condition: Val<'b>, message: &str, shown: &[Val<'b>]) -> Result<()> {
        ensure!(
            condition.element()? == ElementType::Bool && condition.rank()? == 0,
            "a check takes a boolean scalar"
        );
        for scalar in shown {
            ensure!(scalar.rank()? == 0, "a message can show only scalars");
        }
        match condition.as_int() {
            Some(0) => Err(Error::invalid(format_message(message, shown.iter().map(spell)))),
            Some(_) => Ok(()),
            None => {
                let operands = self.joined(&[condition], shown);
                self.emit(Op::Check { message: message.into() }, &operands, vec![], &[]);
                self.assume(condition, 0);
                Ok(())
            }
        }
    }

    /// Ends the current region by failing the run; the result is the error to return.
    pub fn fail(&self, message: &str, shown: &[Val]) -> Error {
        self.emit(Op::Fail { message: message.into() }, shown, vec![], &[]);
        Error::Diverged
    }

    /// Learns from a condition that holds for the rest of the current region.
    fn assume(&self, condition: Val, depth: usize) {
        if depth < MAX_CONJUNCTION_DEPTH
            && let Some((function, [a, b])) = condition.as_binary()
        {
            let are_integers = a.element().is_ok_and(ElementType::is_integer);
            match function {
                Elementwise::And => {
                    self.assume(a, depth + 1);
                    self.assume(b, depth + 1);
                }
                Elementwise::Eq if are_integers => self.unify(a, b),
                Elementwise::Lt if are_integers => self.assume_order(a, b, 1),
                Elementwise::Le if are_integers => self.assume_order(a, b, 0),
                _ => {}
            }
        }
        self.unify(condition, self.boolean(true));
    }

    /// Learns that `low + gap <= high`.
    fn assume_order(&self, low: Val, high: Val, gap: i128) {
        let least = self.range(low).least;
        let most = self.range(high).most;
        self.bound(low, Range::between(least, most - gap));
        self.bound(high, Range::between(least + gap, most));
    }
}

/// A scalar in the message of a check that is known to fail.
fn spell(scalar: &Val) -> String {
    match scalar.as_uniform() {
        Some(number) => number.to_string(),
        None => "?".to_owned(),
    }
}

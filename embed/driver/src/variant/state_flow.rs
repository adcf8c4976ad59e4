//! What a session must know of a compilation before it feeds a result back to an argument.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tenon_ir::{Func, Op};
use tenon_passes::Feedback;

/// How each result of a `core` function comes from its arguments. A function that always fails has
/// none.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct StateFlow(Vec<ResultFlow>);

/// Arguments are given by their positions.
#[derive(Clone, Serialize, Deserialize)]
struct ResultFlow {
    /// The argument that it may be, changed in place.
    origin: Option<usize>,
    /// If it is a concatenation: its axis, and the arguments among its parts.
    concatenation: Option<(usize, Vec<usize>)>,
}

impl StateFlow {
    pub(super) fn of(func: &Func) -> Self {
        let positions: FxHashMap<_, _> = func.args(func.body()).iter().zip(0..).collect();
        let mut flows = Vec::new();
        for &result in func.yielded(func.body()).unwrap_or_default() {
            let origin = Feedback::possible_origin(func, result);
            let concatenation = match func.producer(result) {
                Some((&Op::Concat { axis }, parts)) => {
                    let arguments = parts.iter().filter_map(|part| positions.get(part).copied());
                    Some((axis, arguments.collect()))
                }
                _ => None,
            };
            let origin = origin.and_then(|origin| positions.get(&origin).copied());
            flows.push(ResultFlow { origin, concatenation });
        }
        Self(flows)
    }

    pub(super) fn may_become_a_cache(&self, feedback: Feedback) -> bool {
        self.0.get(feedback.result).is_some_and(|flow| flow.origin == Some(feedback.argument))
    }

    pub(super) fn concat_axis(&self, feedback: Feedback) -> Option<usize> {
        let (axis, arguments) = self.0.get(feedback.result)?.concatenation.as_ref()?;
        arguments.contains(&feedback.argument).then_some(*axis)
    }
}

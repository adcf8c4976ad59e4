//! `introduce-caches`: keeps a session's state in caches, which a run changes in place.
//!
//! ```mlir
//! func.func @main(%x, %past)                  func.func @main(%x)
//!     attributes {state = [[1, 1]]} {             attributes {caches = [{axis = 2, result = 1}]} {
//!                                               %length = cache.length {cache = 0}
//!                                               %total = core.add %length, %steps
//!                                               cache.resize %total {appends = true, cache = 0}
//!   %all = core.concat %past, %x {axis = 2} =>  cache.write %x, (0, 0, %length, 0) {..}
//!                                               %memory = cache.read {cache = 0}
//!                                               %all = core.slice %memory, 0, %total, 1 {axis = 2}
//!   %y = core.attention %q, %all, ..            %y = core.attention %q, %all, ..
//!   return %y, %all                             return %y
//! }                                           }
//! ```
//!
//! The attribute `state` pairs arguments with the results that feed them in the next run. A pair
//! becomes a cache if the result *is* the argument, after any number of changes that can be made in
//! place: [`chain`] finds those, and [`emit`] makes them. Whatever reads the state on the way gets
//! a view of the cache, which fusion turns into strides.
//!
//! The argument and the result go. The attribute `caches` tells, for each cache, which result it
//! was and along which axis it grows. A remark names each pair that stays as it is.

mod chain;
mod emit;
mod scatter;
mod window;

use serde::{Deserialize, Serialize};
use tenon_ir::{Attr, Attrs, Diagnostic, Func, Level, Value};

use self::chain::Chain;
use crate::cse::merge_equal_ops;
use crate::rewrite::rebuilt;
use crate::{Context, Pass, remove_dead_code};

const STATE: &str = "state";
const CACHES: &str = "caches";

/// An argument, and the result that it takes in the next run, by their positions.
#[derive(Clone, Copy, Debug)]
pub struct Feedback {
    /// It holds the state before a run.
    pub argument: usize,
    /// It holds the state after the run.
    pub result: usize,
}

impl Feedback {
    /// Asks the pass to make caches of these, where it can.
    pub fn mark(feedbacks: &[Self], func: &mut Func) {
        let pair = |it: &Self| Attr::array([it.argument as i64, it.result as i64]);
        func.attrs_mut().insert(STATE.into(), Attr::array(feedbacks.iter().map(pair)));
    }

    /// The one argument for which a result may become a cache, by a quick test that most state fails
    /// which cannot. `func` is of `core` ops.
    pub fn possible_origin(func: &Func, result: Value) -> Option<Value> {
        let mut origin = result;
        while let Some((op, operands)) = func.producer(origin) {
            origin = *operands.first().filter(|_| chain::keeps_its_operand(op))?;
        }
        chain::ops_between(func, origin, result).map(|_| origin)
    }

    fn from_attr(attr: &Attr) -> Option<Self> {
        let [argument, result] = attr.as_array()? else {
            return None;
        };
        Some(Self { argument: position(argument)?, result: position(result)? })
    }

    /// The state before and after. A function that always fails returns none.
    fn values(self, func: &Func) -> Option<[Value; 2]> {
        let old = func.args(func.body()).get(self.argument)?;
        let new = func.yielded(func.body())?.get(self.result)?;
        Some([*old, *new])
    }
}

/// State that the pass has made a cache.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CachedState {
    /// The position that its result had.
    pub result: usize,
    /// The axis along which it is resized, if it ever is.
    pub axis: Option<usize>,
}

impl CachedState {
    /// The caches of a function that has been through the pass, in the order of their numbers.
    pub fn all_of(func: &Func) -> Vec<Self> {
        let listed = func.attrs().get(CACHES).and_then(Attr::as_array);
        listed.into_iter().flatten().filter_map(Self::from_attr).collect()
    }

    fn from_attr(attr: &Attr) -> Option<Self> {
        let fields = attr.as_dict()?;
        let axis = fields.get("axis").and_then(position);
        Some(Self { result: position(fields.get("result")?)?, axis })
    }

    fn to_attr(self) -> Attr {
        let mut fields = Attrs::default();
        fields.insert("result".into(), Attr::Int(self.result as i64));
        if let Some(axis) = self.axis {
            fields.insert("axis".into(), Attr::Int(axis as i64));
        }
        fields.into()
    }
}

fn position(attr: &Attr) -> Option<usize> {
    attr.as_int()?.try_into().ok()
}

pub(crate) fn pass() -> Pass {
    Pass::on_functions("introduce-caches", "Changes a session's state in place", run)
        .at(Level::Core..=Level::Core)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let Some(state) = func.attrs_mut().remove(STATE) else {
        return Ok(());
    };
    let feedbacks = feedbacks_of(func, &state)?;

    let b = rebuilt(func)?;
    let mut chains = Vec::new();
    for &feedback in &feedbacks {
        // A result that feeds two arguments cannot be changed in place for both.
        let is_shared =
            feedbacks.iter().filter(|other| other.result == feedback.result).count() > 1;
        let values = feedback.values(&b.func()).filter(|_| !is_shared);
        match values.and_then(|[old, new]| Chain::find(b.val(old), b.val(new))) {
            Some(chain) => chains.push((feedback, chain)),
            None => {
                let Feedback { argument, result } = feedback;
                let message =
                    format!("result {result} is not argument {argument} changed in place");
                context.remark(Diagnostic::new(func.own_loc(), message));
            }
        }
    }
    context.count("caches", chains.len());
    if chains.is_empty() {
        return Ok(());
    }

    // All changes are made before any op goes, since one chain may write a value of another.
    for (number, (_, chain)) in chains.iter().enumerate() {
        emit::changes(chain, number)?;
    }
    let cached: Vec<_> = chains.iter().map(|&(feedback, _)| feedback).collect();
    drop_results(&mut b.func_mut(), &cached);
    for (number, (_, chain)) in chains.iter().enumerate() {
        emit::reads(chain, number)?;
    }
    let caches = chains.into_iter().map(|(feedback, chain)| {
        CachedState { result: feedback.result, axis: chain.axis }.to_attr()
    });
    let caches = Attr::array(caches);

    let mut edited = b.finish();
    drop_arguments(&mut edited, &cached);
    edited.attrs_mut().insert(CACHES.into(), caches);
    // The views have extents of their own, which the types of their users have yet to learn.
    *func = rebuilt(&edited)?.finish();
    remove_dead_code(func);
    merge_equal_ops(func, func.body());
    Ok(())
}

fn feedbacks_of(func: &Func, state: &Attr) -> Result<Vec<Feedback>, Diagnostic> {
    let malformed = || {
        let message = "attribute 'state' must pair the positions of arguments, each once, with \
            those of results";
        Diagnostic::new(func.own_loc(), message)
    };
    let mut feedbacks = Vec::<Feedback>::new();
    for pair in state.as_array().ok_or_else(malformed)? {
        let feedback = Feedback::from_attr(pair).ok_or_else(malformed)?;
        if feedbacks.iter().any(|other| other.argument == feedback.argument) {
            return Err(malformed());
        }
        feedbacks.push(feedback);
    }
    Ok(feedbacks)
}

fn drop_results(func: &mut Func, cached: &[Feedback]) {
    let stays = |position| cached.iter().all(|feedback| feedback.result != position);
    let terminator = func.last_op(func.body()).expect("a region ends in a terminator");
    func.retain_operands(terminator, stays);
    func.set_result_types(func.types(func.operands(terminator)));
    retain_names(func, "outputs", stays);
}

fn drop_arguments(func: &mut Func, cached: &[Feedback]) {
    let stays = |position| cached.iter().all(|feedback| feedback.argument != position);
    func.retain_args(func.body(), stays);
    retain_names(func, "inputs", stays);
}

fn retain_names(func: &mut Func, attribute: &str, stays: impl Fn(usize) -> bool) {
    if let Some(names) = func.attrs().get(attribute).and_then(Attr::as_array) {
        let kept = names.iter().enumerate().filter(|&(position, _)| stays(position));
        let kept = Attr::array(kept.map(|(_, name)| name.clone()));
        func.attrs_mut().insert(attribute.into(), kept);
    }
}

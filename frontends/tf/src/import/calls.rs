//! The ops that run functions, for the steps that follow values from one function into another.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tenon_ir::{Func, Module, Op, OpId, Type, Value};

/// How an op that runs functions hands its operands and results over.
pub(super) struct Callees<'a> {
    /// How many operands only choose the function. The others are the arguments of every callee.
    pub selectors: usize,
    /// The functions whose results are the op's.
    pub bodies: Vec<&'a Func>,
    /// A loop's condition.
    pub test: Option<&'a Func>,
}

impl<'a> Callees<'a> {
    /// `None` for any other op, and for one that does not match its functions.
    pub fn of(module: &'a Module, func: &'a Func, id: OpId) -> Option<Self> {
        let Op::Source { name, attrs } = func.op(id) else {
            return None;
        };
        let named = |keys: &[&str]| -> Vec<_> {
            keys.iter().filter_map(|&key| attrs.get(key)).flat_map(|attr| attr.symbols()).collect()
        };
        let (selectors, bodies, test) = match &**name {
            "tf.PartitionedCall" | "tf.StatefulPartitionedCall" => (0, named(&["f"]), None),
            "tf.If" | "tf.StatelessIf" => (1, named(&["then_branch", "else_branch"]), None),
            "tf.Case" | "tf.StatelessCase" => (1, named(&["branches"]), None),
            "tf.While" | "tf.StatelessWhile" => {
                (0, named(&["body"]), Some(module.func(named(&["cond"]).first()?)?))
            }
            _ => return None,
        };
        let bodies =
            bodies.into_iter().map(|name| module.func(name)).collect::<Option<Vec<_>>>()?;
        let args = func.operands(id).len().checked_sub(selectors)?;
        let results = func.results(id).len();
        let fits = |callee: &Func, results| {
            callee.args(callee.body()).len() == args && callee.result_types().len() == results
        };
        let all_fit = bodies.iter().all(|body| fits(body, results));
        (all_fit && test.is_none_or(|test| fits(test, 1) && args == results)).then_some(Self {
            selectors,
            bodies,
            test,
        })
    }
}

/// [`Callees`] as they were before a step began to edit the module.
pub(super) struct Call {
    pub selectors: usize,
    pub bodies: Vec<Arc<str>>,
    pub test: Option<Arc<str>>,
    arg_types: Vec<Type>,
    result_types: Vec<Type>,
}

impl Call {
    /// The positions of the callees' arguments that have a type of some kind.
    pub fn args_where(&self, is_wanted: fn(&Type) -> bool) -> Vec<usize> {
        (0..self.arg_types.len()).filter(|&position| is_wanted(&self.arg_types[position])).collect()
    }

    /// The same of their results.
    pub fn results_where(&self, is_wanted: fn(&Type) -> bool) -> Vec<usize> {
        (0..self.result_types.len())
            .filter(|&position| is_wanted(&self.result_types[position]))
            .collect()
    }
}

/// For each function of the module in turn, its ops that run functions.
pub(super) fn all(module: &Module) -> Vec<FxHashMap<OpId, Call>> {
    let call = |func, id| {
        let callees = Callees::of(module, func, id)?;
        let first = callees.bodies.first()?;
        let call = Call {
            selectors: callees.selectors,
            bodies: callees.bodies.iter().map(|body| body.name().clone()).collect(),
            test: callees.test.map(|test| test.name().clone()),
            arg_types: first.types(first.args(first.body())),
            result_types: first.result_types().to_vec(),
        };
        Some((id, call))
    };
    module
        .funcs()
        .map(|func| func.ops(func.body()).filter_map(|id| call(func, id)).collect())
        .collect()
}

/// Whether any function has an op of one of these names.
pub(super) fn has_op(module: &Module, names: &[&str]) -> bool {
    module.funcs().any(|func| func.ops(func.body()).any(|id| names.contains(&func.op(id).name())))
}

pub(super) fn return_op(func: &Func) -> OpId {
    func.last_op(func.body()).expect("an imported function ends in a return")
}

pub(super) fn append_operands(func: &mut Func, id: OpId, values: &[Value]) {
    let operands = [func.operands(id), values].concat();
    func.set_operands(id, &operands);
}

/// Makes a function return more values.
pub(super) fn append_results(func: &mut Func, values: &[Value]) {
    let end = return_op(func);
    append_operands(func, end, values);
    func.set_result_types(func.types(func.operands(end)));
}

//! Turns the changes that ops make to resources into dataflow.
//!
//! TensorFlow keeps a resource behind a handle, and an op sees all that earlier ops did to it,
//! whichever edges order them. The ops of an imported function are in an order that respects every
//! edge. So this walk goes through them with the current *state* of each resource, which is a few
//! values, and a [`Kind`] rewrites the ops that read or change it.
//!
//! ```text
//! func @body(%h) { write(%h, %x); return %h }     func @body(%h, %s) { %t = write(%s, %x); return %h, %t }
//! ```
//!
//! Every function takes and returns a state for each handle among its arguments, so that callers
//! and callees agree without an analysis; pruning then drops the states that nothing reads. A write
//! that cannot be followed is refused.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::{Diagnostic, Func, Module, OpId, Type, Value};

use super::calls::{self, Call};
use crate::Result;

/// One kind of resource.
pub(super) trait Kind {
    /// The types of the values that make up a state. The first is the contents.
    fn state_types(&self) -> Vec<Type>;

    /// Rewrites an op that runs no function. The op may be erased.
    fn rewrite(&mut self, func: &mut Func, id: OpId, resources: &mut Resources) -> Result<()>;
}

/// The resources that one function knows, at the op that is being rewritten.
#[derive(Default)]
pub(super) struct Resources {
    /// For each handle, the first one to its resource.
    origins: FxHashMap<Value, Value>,
    /// By first handle.
    states: FxHashMap<Value, Vec<Value>>,
    written: FxHashSet<Value>,
}

impl Resources {
    pub fn create(&mut self, handle: Value, state: Vec<Value>) {
        self.origins.insert(handle, handle);
        self.states.insert(handle, state);
    }

    /// Makes `alias` another handle to the resource of `handle`, if that is known.
    pub fn alias(&mut self, alias: Value, handle: Value) {
        if let Some(origin) = self.origin(handle) {
            self.origins.insert(alias, origin);
        }
    }

    /// `None` if the value is no handle to a known resource.
    pub fn state(&self, handle: Value) -> Option<&[Value]> {
        Some(&self.states[&self.origin(handle)?])
    }

    /// Sets the state of a known resource, after an op that left its contents as they were.
    pub fn update(&mut self, handle: Value, state: Vec<Value>) {
        self.states.insert(self.origins[&handle], state);
    }

    /// Sets the state of a known resource, after an op that changed its contents.
    pub fn write(&mut self, handle: Value, state: Vec<Value>) {
        self.update(handle, state);
        self.written.insert(self.origins[&handle]);
    }

    fn origin(&self, handle: Value) -> Option<Value> {
        self.origins.get(&handle).copied()
    }
}

/// A function, and the position of one of its arguments.
type Parameter = (Arc<str>, usize);

/// Which arguments are written, which is known only once every function has been walked.
#[derive(Default)]
struct Writes {
    direct: Vec<Parameter>,
    /// For a parameter, the parameters of callers that are passed as it.
    passed_from: FxHashMap<Parameter, Vec<Parameter>>,
    /// For a parameter, the entry's own handles that are passed as it.
    passed_by_entry: FxHashMap<Parameter, Vec<Value>>,
    /// The entry's own handles through which there is a write.
    of_entry: FxHashSet<Value>,
    /// The parameters through which a write would be lost, and the fault to report then.
    forbidden: FxHashMap<Parameter, Diagnostic>,
}

impl Writes {
    fn check(mut self) -> Result<FxHashSet<Value>> {
        while let Some(parameter) = self.direct.pop() {
            if let Some(fault) = self.forbidden.remove(&parameter) {
                return Err(fault);
            }
            self.direct.extend(self.passed_from.remove(&parameter).into_iter().flatten());
            self.of_entry.extend(self.passed_by_entry.remove(&parameter).into_iter().flatten());
        }
        Ok(self.of_entry)
    }
}

/// Returns the first handle to each resource that the entry makes and that some op writes.
pub(super) fn thread_states(module: &mut Module, kind: &mut dyn Kind) -> Result<FxHashSet<Value>> {
    let calls = calls::all(module);
    let every_call = || calls.iter().flat_map(FxHashMap::values);
    let tests: FxHashSet<_> = every_call().filter_map(|call| call.test.as_ref()).collect();
    let loop_bodies: FxHashSet<_> =
        every_call().filter(|call| call.test.is_some()).flat_map(|call| &call.bodies).collect();

    let mut writes = Writes::default();
    for (func, calls) in module.funcs_mut().zip(&calls) {
        let is_test = tests.contains(func.name());
        let is_loop_body = loop_bodies.contains(func.name());
        let state_types = kind.state_types();
        let mut walk = Walk {
            func,
            state_types,
            resources: Resources::default(),
            handles: Vec::new(),
            foreign: FxHashSet::default(),
            writes: &mut writes,
        };
        walk.take_states();
        for id in walk.func.walk(walk.func.body()) {
            if let Some(call) = calls.get(&id) {
                walk.pass_states(id, call);
                continue;
            }
            walk.follow_aliases(id);
            kind.rewrite(walk.func, id, &mut walk.resources)?;
        }
        walk.check_returned_handles(is_loop_body)?;
        walk.return_states(is_test);
    }
    writes.check()
}

/// The walk over one function.
struct Walk<'a> {
    func: &'a mut Func,
    state_types: Vec<Type>,
    resources: Resources,
    /// The arguments that are handles, and their positions.
    handles: Vec<(usize, Value)>,
    /// The results of calls. Like those of unknown ops, they are handles to resources of other
    /// kinds, such as tables.
    foreign: FxHashSet<Value>,
    writes: &'a mut Writes,
}

impl Walk<'_> {
    fn take_states(&mut self) {
        if self.func.is_public() {
            return;
        }
        let body = self.func.body();
        for (position, arg) in self.func.args(body).to_vec().into_iter().enumerate() {
            if is_handle(self.func.ty(arg)) {
                let state =
                    self.state_types.iter().map(|ty| self.func.add_arg(body, ty.clone())).collect();
                self.resources.create(arg, state);
                self.handles.push((position, arg));
            }
        }
    }

    fn follow_aliases(&mut self, id: OpId) {
        if !matches!(self.func.op(id).name(), "tf.Identity" | "tf.IdentityN") {
            return;
        }
        for (&result, &operand) in self.func.results(id).iter().zip(self.func.operands(id)) {
            if is_handle(self.func.ty(result)) {
                self.resources.alias(result, operand);
            }
        }
    }

    fn pass_states(&mut self, id: OpId, call: &Call) {
        let mut operands = self.func.operands(id).to_vec();
        let positions = call.args_where(is_handle);
        for (at, operand) in operands.iter_mut().enumerate() {
            // A reference variable that is passed as a tensor gives its contents.
            let is_tensor =
                at < call.selectors || positions.binary_search(&(at - call.selectors)).is_err();
            if let Some(state) = self.resources.state(*operand).filter(|_| is_tensor) {
                *operand = state[0];
            }
        }
        self.foreign.extend(self.func.results(id));

        let mut passed = FxHashMap::default();
        for position in positions {
            let handle = operands[call.selectors + position];
            let returned: Vec<_> =
                self.state_types.iter().map(|ty| self.func.add_result(id, ty.clone())).collect();
            if let Some(test) = &call.test {
                self.forbid(id, test, position, "the condition of its loop writes a resource");
            }
            let Some(origin) = self.resources.origin(handle) else {
                // The handle fills the places of the state that it lacks.
                operands.extend(self.state_types.iter().map(|_| handle));
                let is_foreign =
                    self.foreign.contains(&handle) || *self.func.ty(handle) == Type::Any;
                for body in call.bodies.iter().filter(|_| !is_foreign) {
                    self.forbid(
                        id,
                        body,
                        position,
                        "it writes a resource whose handle cannot be traced",
                    );
                }
                continue;
            };
            operands.extend(&self.resources.states[&origin]);
            let caller = self
                .handles
                .iter()
                .find(|&&(_, arg)| arg == origin)
                .map(|&(at, _)| (self.func.name().clone(), at));
            let twin = passed.insert(origin, (position, returned));
            for body in &call.bodies {
                self.writes
                    .passed_from
                    .entry((body.clone(), position))
                    .or_default()
                    .extend(caller.clone());
                if self.func.is_public() {
                    let parameter = (body.clone(), position);
                    self.writes.passed_by_entry.entry(parameter).or_default().push(origin);
                }
                if let Some((twin, _)) = twin {
                    self.forbid(id, body, position, "it writes a resource that it is given twice");
                    self.forbid(id, body, twin, "it writes a resource that it is given twice");
                }
            }
            if call.test.is_some() {
                self.resources.alias(self.func.results(id)[position], handle);
            }
        }
        self.func.set_operands(id, &operands);
        for (origin, (_, state)) in passed {
            self.resources.update(origin, state);
        }
    }

    fn forbid(&mut self, id: OpId, callee: &Arc<str>, position: usize, cause: &str) {
        self.writes.forbidden.insert((callee.clone(), position), fault(self.func, id, cause));
    }

    /// A caller takes a loop's handles to stay as they are, and any other handle that it is given
    /// back to be a new one.
    fn check_returned_handles(&self, is_loop_body: bool) -> Result<()> {
        let returned = self.func.operands(calls::return_op(self.func));
        let are_traceable = if is_loop_body {
            self.handles
                .iter()
                .all(|&(position, arg)| self.resources.origin(returned[position]) == Some(arg))
        } else {
            self.func.is_public()
                || returned.iter().all(|&value| self.resources.origin(value).is_none())
        };
        if are_traceable {
            return Ok(());
        }
        let name = self.func.name();
        Err(crate::refusal(format!(
            "function {name:?} returns a handle, so writes to its resource cannot be traced"
        )))
    }

    /// A loop's condition has only its one result.
    fn return_states(&mut self, is_test: bool) {
        if self.func.is_public() {
            self.writes.of_entry.extend(&self.resources.written);
        }
        let mut states = Vec::new();
        for &(position, arg) in &self.handles {
            states.extend(&self.resources.states[&arg]);
            if self.resources.written.contains(&arg) {
                self.writes.direct.push((self.func.name().clone(), position));
            }
        }
        calls::append_results(self.func, if is_test { &[] } else { &states });
    }
}

pub(super) fn is_handle(ty: &Type) -> bool {
    matches!(ty, Type::Resource(_))
}

/// A fault of an imported op.
pub(super) fn fault(func: &Func, id: OpId, cause: &str) -> Diagnostic {
    Diagnostic::new(&func.loc(id).with_source_op(func.op(id).name()), cause)
}

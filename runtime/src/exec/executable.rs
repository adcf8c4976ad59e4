//! Compiled functions, and how a run calls them.
#![allow(unsafe_code)]

use std::mem;
use std::sync::Arc;

use tenon_element::StringPool;

use super::context::{Callees, Context, Environment, Fault};
use super::heap::Budget;
use super::pool::ContextPool;
use super::runtime_type::RuntimeType;
use super::words::Objects;
use super::{Dispatcher, Function, SUCCESS};
use crate::host::{Run, RunError, Value};
use crate::threads::Threads;

/// Why a run failed.
#[derive(Debug)]
pub struct Failure {
    /// What the entry function returned; 0 if the failure came before or after it.
    pub site: usize,
    /// `None` if it was a check of the code's own.
    pub error: Option<RunError>,
    /// The bits of the scalars that such a check shows.
    pub details: Vec<u64>,
}

impl Failure {
    fn outside_code(error: RunError) -> Self {
        Self { site: 0, error: Some(error), details: Vec::new() }
    }
}

/// An entry function with the functions that it hands to routines. Any number of threads may run it
/// at once.
pub struct Executable {
    /// The last is the entry.
    functions: Vec<Function>,
    arguments: Vec<RuntimeType>,
    /// Those of the constants that the code reads.
    string_pools: Vec<Arc<StringPool>>,
    contexts: Arc<ContextPool>,
}

impl Executable {
    /// # Safety
    /// The functions, the last of which is the entry, must stay callable for as long as this
    /// exists, and must keep the rules of [this module](super) when the entry is given words that
    /// match `arguments`.
    pub unsafe fn new(
        functions: Vec<Function>,
        arguments: Vec<RuntimeType>,
        string_pools: Vec<Arc<StringPool>>,
        contexts: Arc<ContextPool>,
    ) -> Self {
        Self { functions, arguments, string_pools, contexts }
    }

    /// Calls the entry function on `inputs`, which are not copied.
    pub fn run(
        &self,
        inputs: &[Value],
        threads: &Threads,
        run: &mut Run,
        dispatcher: &dyn Dispatcher,
    ) -> Result<Vec<Value<'static>>, Failure> {
        let controls = &*run.controls;
        let environment =
            Environment { controls, threads, seeded_runs: run.seeded_runs, caches: run.caches };
        let callees = Callees { functions: &self.functions, dispatcher };
        let budget = Budget { used: run.memory_held, ..Budget::new(controls) };

        let mut workspace = self.contexts.take();
        mem::swap(&mut workspace.random, &mut run.random);
        let outcome = workspace
            .enter(environment, callees, budget, |context, _| self.call_entry(context, inputs));
        mem::swap(&mut workspace.random, &mut run.random);
        workspace.end_run();
        self.contexts.put_back(workspace);
        outcome
    }

    /// Calls the entry function as the body of a dispatch, in its caller's context. The results are
    /// left among the objects that the context has been passed.
    pub(super) fn call_as_body<'r>(
        &self,
        context: &mut Context<'r>,
        arguments: Objects<'r>,
        dispatcher: &dyn Dispatcher,
    ) -> Result<(), Failure> {
        self.share_strings(context);
        let mut borrowed = context
            .words
            .set_arguments(arguments, &self.arguments)
            .map_err(Failure::outside_code)?;
        let callees = Callees { functions: &self.functions, dispatcher };
        // SAFETY: `new` vouches for the function. The words match its arguments, and what they
        // borrow is held.
        let site = unsafe { context.call_body(self.entry(), callees) };
        finish_call(context, site, &mut borrowed)
    }

    #[inline]
    fn call_entry<'r>(
        &self,
        context: &mut Context<'r>,
        inputs: &'r [Value<'r>],
    ) -> Result<Vec<Value<'static>>, Failure> {
        self.share_strings(context);
        for input in inputs {
            context.strings.share_input(input);
        }
        let mut borrowed = Objects::new();
        context
            .words
            .set_inputs(&mut context.heap, inputs, &self.arguments, &mut borrowed)
            .map_err(Failure::outside_code)?;
        // SAFETY: `new` vouches for the function. The words match its arguments, and what they
        // borrow is held.
        let site = unsafe { context.call(self.entry(), context.words.as_ptr(), [0; 4]) };
        finish_call(context, site, &mut borrowed)?;
        debug_assert!(context.heap.is_idle(), "compiled code did not give up a reference");
        let results = mem::take(&mut context.results);
        if context.strings.is_empty() {
            return Ok(results);
        }
        context.export_strings(results).map_err(Failure::outside_code)
    }

    #[inline]
    fn share_strings(&self, context: &mut Context) {
        for pool in &self.string_pools {
            context.strings.share(pool);
        }
    }

    #[inline]
    fn entry(&self) -> Function {
        *self.functions.last().expect("there is an entry function")
    }
}

/// Reports the failure at `site`, or else gives up the arguments that the function `borrowed`.
#[inline]
fn finish_call<'r>(
    context: &mut Context<'r>,
    site: usize,
    borrowed: &mut Objects<'r>,
) -> Result<(), Failure> {
    if site != SUCCESS {
        let Fault { error, details } = mem::take(&mut context.fault);
        return Err(Failure { site, error, details });
    }
    while let Some(argument) = borrowed.pop() {
        argument.release(&mut context.heap);
    }
    Ok(())
}

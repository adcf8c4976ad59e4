//! Compiled functions, and how a run calls them.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::mem;
use std::sync::Arc;

use smallvec::SmallVec;

use super::context::{Context, Environment};
use super::{ContextPool, RuntimeType};
use crate::host::{Dispatcher, Run, RunError, Value};
use crate::threads::Threads;

/// Compiled code, called as `(context, words, bounds..)`: the words are its arguments or captures,
/// and the bounds those of its range or block. It returns 0, or the number of the site at which it
/// failed.
pub type Function =
    unsafe extern "C" fn(*mut c_void, *const u64, usize, usize, usize, usize) -> usize;

/// Why a run failed.
#[derive(Debug)]
pub struct Failure {
    /// What the entry function returned; 0 if it was never called.
    pub site: usize,
    /// `None` if it was a check of the code's own.
    pub error: Option<RunError>,
    /// The bits of the scalars that such a check shows.
    pub details: Vec<u64>,
}

/// An entry function with the functions that it hands to routines. Any number of threads may run it
/// at once.
pub struct Executable {
    /// The last is the entry.
    functions: Vec<Function>,
    arguments: Vec<RuntimeType>,
    contexts: Arc<ContextPool>,
}

impl Failure {
    pub(super) fn before_entry(error: RunError) -> Self {
        Self { site: 0, error: Some(error), details: Vec::new() }
    }
}

impl Executable {
    /// # Safety
    /// The functions, the last of which is the entry, must stay callable for as long as this
    /// exists, and must keep the rules of [this module](super) when the entry is given words that
    /// match `arguments`.
    pub unsafe fn new(
        functions: Vec<Function>,
        arguments: Vec<RuntimeType>,
        contexts: Arc<ContextPool>,
    ) -> Self {
        Self { functions, arguments, contexts }
    }

    /// Calls the entry function on `inputs`, which are not copied.
    pub fn run(
        &self,
        inputs: &[Value],
        threads: &Threads,
        run: &mut Run,
        dispatcher: &dyn Dispatcher,
    ) -> Result<Vec<Value<'static>>, Failure> {
        let environment = Environment {
            controls: &run.controls,
            threads,
            dispatcher,
            functions: &self.functions,
            seeded_runs: run.seeded_runs,
            shared_use: None,
        };
        let mut context = self.contexts.take();
        context.begin(&environment, run.memory_held);
        mem::swap(&mut context.random, &mut run.random);
        let outcome = self.call_on(&mut context, inputs);
        mem::swap(&mut context.random, &mut run.random);
        context.end();
        self.contexts.put_back(context);
        outcome
    }

    pub(super) fn functions(&self) -> &[Function] {
        &self.functions
    }

    pub(super) fn arguments(&self) -> &[RuntimeType] {
        &self.arguments
    }

    fn call_on(
        &self,
        context: &mut Context,
        inputs: &[Value],
    ) -> Result<Vec<Value<'static>>, Failure> {
        let mut lent = SmallVec::new();
        context
            .push_arguments(inputs, &self.arguments, &mut lent)
            .map_err(Failure::before_entry)?;
        let outcome = self.call(context);
        let results = mem::take(&mut context.values);
        outcome?;
        for object in lent {
            context.heap.release(Some(object));
        }
        debug_assert!(context.heap.is_idle(), "compiled code did not give up a reference");
        Ok(results)
    }

    /// Calls the entry function on the context's words, which must have been made from
    /// [`Self::arguments`].
    #[inline]
    pub(super) fn call(&self, context: &mut Context) -> Result<(), Failure> {
        let entry = self.functions[self.functions.len() - 1];
        let words = context.words.as_ptr();
        // SAFETY: `new` vouches for the function, and the words match its arguments.
        let site = unsafe { entry(std::ptr::from_mut(context).cast(), words, 0, 0, 0, 0) };
        if site != 0 {
            return Err(Failure {
                site,
                error: context.error.take(),
                details: mem::take(&mut context.details),
            });
        }
        Ok(())
    }
}

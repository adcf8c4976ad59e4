//! Compiled functions, and the contexts that their runs take turns with.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use smallvec::SmallVec;

use super::Pattern;
use super::context::{Context, Environment};
use super::heap::Depot;
use crate::host::{Dispatcher, Run, RunError, Value};
use crate::threads::Threads;

/// Compiled code, called as `(context, words, bounds..)`: the words are its arguments or captures, and the bounds
/// those of its range or block. It returns 0, or the number of the site at which it failed.
pub type Function = unsafe extern "C" fn(*mut c_void, *const u64, usize, usize, usize, usize) -> usize;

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

/// An entry function with the functions that it hands to routines. Any number of threads may run it at once.
pub struct Executable {
    /// The last is the entry.
    functions: Vec<Function>,
    arguments: Vec<Pattern>,
    contexts: Arc<Contexts>,
}

/// The contexts that no run is using, with their memory. Executables that stand in for each other share them.
pub struct Contexts {
    #[expect(clippy::vec_box, reason = "a context is too large to move for each run")]
    idle: Mutex<Vec<Box<Context>>>,
    depot: Arc<Depot>,
}

impl Default for Contexts {
    fn default() -> Self {
        Self { idle: Mutex::default(), depot: Depot::new() }
    }
}

impl Executable {
    /// # Safety
    /// The functions, the last of which is the entry, must stay callable for as long as this exists, and must keep the
    /// rules of [this module](super) when the entry is given words that match `arguments`.
    pub unsafe fn new(functions: Vec<Function>, arguments: Vec<Pattern>, contexts: Arc<Contexts>) -> Self {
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
        let environment = Environment { controls: run.controls, threads, dispatcher, functions: &self.functions };
        let mut context = self.idle().pop().unwrap_or_else(|| Box::new(Context::new(self.contexts.depot.clone())));
        context.begin(&environment, run.memory_held);
        std::mem::swap(&mut context.random, &mut run.random);
        let outcome = self.call(&mut context, inputs);
        std::mem::swap(&mut context.random, &mut run.random);
        context.end();
        self.idle().push(context);
        outcome
    }

    fn call(&self, context: &mut Context, inputs: &[Value]) -> Result<Vec<Value<'static>>, Failure> {
        let mut objects = SmallVec::new();
        let pushed = context.push_arguments(inputs, &self.arguments, &mut objects);
        pushed.map_err(|error| Failure { site: 0, error: Some(error), details: Vec::new() })?;
        let (entry, words) = (self.functions[self.functions.len() - 1], context.words.as_ptr());
        // SAFETY: `new` vouches for the function, and the words match its arguments.
        let site = unsafe { entry(std::ptr::from_mut(context).cast(), words, 0, 0, 0, 0) };
        let results = std::mem::take(&mut context.values);
        if site != 0 {
            return Err(Failure { site, error: context.error.take(), details: std::mem::take(&mut context.details) });
        }
        objects.into_iter().for_each(|object| context.heap.release(Some(object)));
        debug_assert!(context.heap.is_idle(), "compiled code did not give up a reference");
        Ok(results)
    }

    #[expect(clippy::vec_box)]
    fn idle(&self) -> MutexGuard<'_, Vec<Box<Context>>> {
        self.contexts.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

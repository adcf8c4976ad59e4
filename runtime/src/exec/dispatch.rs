//! `core.dispatch` in compiled code.
//!
//! A native body runs in its caller's context, so values cross as references to blocks, in constant
//! time whatever their size. The body's code may be evicted as soon as it has returned, so nothing
//! is left to point at its constants.

use std::mem;

use super::boundary::{Items, borrow_object, import_result};
use super::context::{Context, Environment};
use super::executable::{Executable, Failure};
use super::runtime_type::RuntimeType;
use super::words::Objects;
use super::{Dispatcher, Result};
use crate::host::{Controls, Run, Value};

/// A `core.dispatch` that compiled code has reached. It is answered by [`Self::enter`] or
/// [`Self::through_host`].
pub struct Call<'a, 'r> {
    context: &'a mut Context<'r>,
    arguments: Objects<'r>,
}

/// Calls the dispatcher on the objects that were passed, and makes the words of its results.
pub(super) fn dispatch(context: &mut Context, site: usize, types: &[RuntimeType]) -> Result<()> {
    let arguments = mem::take(&mut context.passed);
    context.with_callees(|context, callees| {
        callees.dispatcher.dispatch_call(site, Call { context, arguments })
    })?;
    let results = mem::take(&mut context.passed);
    context.words.set_results(&mut context.heap, results, types)
}

impl Call<'_, '_> {
    /// Those of the run.
    pub fn controls(&self) -> &Controls {
        self.context.environment().controls
    }

    /// The bytes that count against the run's memory limit.
    pub fn memory_held(&self) -> usize {
        self.context.heap.bytes_used()
    }

    /// The arguments, for choosing a body. A list has only a few of its items, which differ
    /// wherever any two do.
    pub fn outline(&self) -> Result<Vec<Value<'_>>> {
        borrow_all(&self.arguments, Items::Witnesses, self.controls())
    }

    /// Runs a native body, whose own dispatches go to `dispatcher`.
    pub fn enter(self, body: &Executable, dispatcher: &dyn Dispatcher) -> Result<(), Failure> {
        body.call_as_body(self.context, self.arguments, dispatcher)
    }

    /// Runs a body that takes and gives host values, which takes time in proportion to their size.
    pub fn through_host(
        self,
        body: impl FnOnce(&[Value], &mut Run) -> Result<Vec<Value<'static>>>,
    ) -> Result<()> {
        let Self { context, arguments } = self;
        let Environment { controls, seeded_runs, .. } = context.environment();
        let mut run = Run {
            random: mem::take(context.random),
            seeded_runs,
            caches: &[],
            memory_held: context.heap.bytes_used(),
            ..Run::new(controls)
        };
        let borrowed = context.export_strings(borrow_all(&arguments, Items::All, controls)?)?;
        let results = body(&borrowed, &mut run)?;
        drop(borrowed);
        *context.random = run.random;

        for result in &results {
            context.keep_strings(result)?;
            let object = import_result(&mut context.heap, result)?;
            context.passed.push(object);
        }
        for argument in arguments {
            argument.release(&mut context.heap);
        }
        Ok(())
    }
}

fn borrow_all<'a>(
    objects: &'a Objects,
    items: Items,
    controls: &Controls,
) -> Result<Vec<Value<'a>>> {
    objects.iter().map(|object| borrow_object(object, items, controls)).collect()
}

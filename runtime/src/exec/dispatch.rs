//! `core.dispatch` in compiled code.
//!
//! A native body runs in its caller's context, so values cross as references to blocks, in constant
//! time whatever their size. The body's code may be evicted as soon as it has returned, so nothing
//! is left to point at its constants.

use std::mem;

use smallvec::SmallVec;

use super::boundary::{Items, borrow_object};
use super::context::{Context, Environment};
use super::heap::Block;
use super::object::Object;
use super::view::View;
use super::{Executable, Failure, Result, RuntimeType};
use crate::host::{Controls, Dispatcher, Run, RunError, Value};

type Blocks = SmallVec<[Block; 8]>;

/// A `core.dispatch` that compiled code has reached. It is answered by [`Self::enter`] or
/// [`Self::through_host`].
pub struct Call<'a> {
    context: &'a mut Context,
    /// Each holds a reference.
    arguments: Blocks,
}

impl Context {
    /// Boxes an operand of a dispatch or a result of its body, in exchange for the reference that
    /// `view` holds.
    pub(super) fn pass_tensor(&mut self, view: &View) -> Result<()> {
        let boxed = self.heap.box_tensor(view)?;
        self.heap.release(view.owner);
        self.passed.push(boxed);
        Ok(())
    }

    /// Calls the dispatcher on the values that were passed, and makes the words of its results.
    pub(super) fn dispatch(&mut self, site: usize, patterns: &[RuntimeType]) -> Result<()> {
        let dispatcher = self.environment().dispatcher;
        let arguments = self.passed.drain(..).collect();
        dispatcher.dispatch_call(site, Call { context: self, arguments })?;
        let results: Blocks = self.passed.drain(..).collect();
        self.begin_words(results.len(), patterns)?;
        for (&result, pattern) in results.iter().zip(patterns) {
            self.push_object(result, pattern)?;
            self.heap.release(Some(result));
        }
        Ok(())
    }

    /// Makes the words of a body's arguments, and gives the references to release once it has
    /// returned.
    fn push_body_arguments(
        &mut self,
        arguments: &[Block],
        patterns: &[RuntimeType],
    ) -> Result<Blocks> {
        self.begin_words(arguments.len(), patterns)?;
        let mut lent = Blocks::new();
        for (&argument, pattern) in arguments.iter().zip(patterns) {
            self.push_object(argument, pattern)?;
            // The words now hold a reference too, to the object or to a buffer's memory.
            match (argument.object(), pattern) {
                _ if pattern.is_given_to_callee() => {
                    self.heap.release(Some(argument));
                    continue;
                }
                (Object::Tensor(_), RuntimeType::Tensor(_, Some(shape))) if shape.is_empty() => {}
                (Object::Tensor(view), RuntimeType::Tensor(_, Some(_))) => lent.extend(view.owner),
                _ => lent.push(argument),
            }
            lent.push(argument);
        }
        Ok(lent)
    }
}

impl Call<'_> {
    /// Those of the run.
    pub fn controls(&self) -> &Controls {
        self.context.environment().controls
    }

    /// The bytes that count against the run's memory limit.
    pub fn memory_held(&self) -> usize {
        self.context.heap.used
    }

    /// The arguments, for choosing a body. A list has only a few of its items, which differ
    /// wherever any two do.
    pub fn outline(&self) -> Result<Vec<Value<'_>>> {
        self.arguments
            .iter()
            .map(|&argument| borrow_object(argument, Items::Witnesses, self.controls()))
            .collect()
    }

    /// Runs a native body, whose own dispatches go to `dispatcher`.
    pub fn enter(
        self,
        body: &Executable,
        dispatcher: &dyn Dispatcher,
    ) -> std::result::Result<(), Failure> {
        let context = self.context;
        let lent = context
            .push_body_arguments(&self.arguments, body.arguments())
            .map_err(Failure::before_entry)?;
        let environment =
            Environment { dispatcher, functions: body.functions(), ..*context.environment() };
        context.in_body(&environment, |context| body.call(context))?;
        for block in lent {
            context.heap.release(Some(block));
        }
        Ok(())
    }

    /// Runs a body that takes and gives host values, which takes time in proportion to their size.
    pub fn through_host(
        self,
        body: impl FnOnce(&[Value], &mut Run) -> Result<Vec<Value<'static>>>,
    ) -> Result<()> {
        let context = self.context;
        let Environment { controls, seeded_runs, .. } = *context.environment();
        let arguments =
            self.arguments.iter().map(|&argument| borrow_object(argument, Items::All, controls));
        let arguments = arguments.collect::<std::result::Result<Vec<_>, RunError>>()?;
        let random = mem::take(&mut context.random);
        let mut run =
            Run { random, seeded_runs, memory_held: context.heap.used, ..Run::new(controls) };
        let results = body(&arguments, &mut run)?;
        context.random = run.random;
        for result in &results {
            let block = context.import_result(result)?;
            context.passed.push(block);
        }
        for argument in self.arguments {
            context.heap.release(Some(argument));
        }
        Ok(())
    }
}

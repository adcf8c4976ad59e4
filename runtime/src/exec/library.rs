//! `kernel.call` as compiled code makes it: planned at link time where all sizes are static, and
//! else on each call. Nothing here knows a particular kernel.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::OnceLock;

use bytes::Bytes;

use super::context::Context;
use super::parallel::Fork;
use crate::host::RunError;
use crate::kernels::{
    self, Addresses, Constants, Description, Epilogue, Error, Linker, Needs, Plan, Planner, Run,
    SizeTemplate,
};

/// A plan that may take more is made by each run, and counts against its memory limit.
const SMALL_PLAN_BYTES: usize = 64 << 10;

/// One `kernel.call` of a compiled function, ready to run.
#[derive(Debug)]
pub struct LibraryCall {
    planner: Box<dyn Planner>,
    /// The plan for every run, with a copy of its needs that takes no virtual call to reach.
    static_plan: Option<(Box<dyn Plan>, Needs)>,
    sizes: SizeTemplate,
    unpacked: Vec<UnpackedConstant>,
    input_count: usize,
    scalar_count: usize,
    takes_scratch: bool,
    epilogue: Option<usize>,
}

/// An input that could have been packed and was not. Compiled code does not pass its address.
#[derive(Debug)]
struct UnpackedConstant {
    input: usize,
    bytes: Bytes,
    first_byte: isize,
}

/// The block of words that compiled code passes, taken apart.
struct Arguments<'a> {
    destination: *mut u8,
    inputs: &'a [*const u8],
    scalars: &'a [i64],
    unknown_sizes: &'a [i64],
    /// What the epilogue reads from the function around it.
    captures: *const u64,
}

impl LibraryCall {
    /// Packs the weights of a verified call and, if its sizes are static, plans it.
    pub fn link(description: &Description, constants: &mut dyn Constants) -> Result<Self, Error> {
        let mut linker = Linker::new(description, constants);
        let planner = kernels::link(&mut linker)?;
        let mut unpacked = Vec::new();
        for (input, bytes) in linker.unpacked_constants()? {
            let operand = &description.inputs[input];
            let offset = operand.constant_offset.expect("the input is a constant");
            let first_byte = (offset as isize).wrapping_mul(operand.element.size() as isize);
            unpacked.push(UnpackedConstant { input, bytes, first_byte });
        }
        let sizes = SizeTemplate::new(description);
        Ok(Self {
            static_plan: static_plan(&*planner, &sizes),
            planner,
            sizes,
            unpacked,
            input_count: description.inputs.len(),
            scalar_count: description.scalars.len(),
            takes_scratch: description.takes_scratch,
            epilogue: description.epilogue,
        })
    }

    /// # Safety
    /// `words` must be the block that [`Description`] lays out for this call, and be this call's
    /// alone for `'a`.
    #[inline]
    unsafe fn arguments<'a>(&self, words: *mut u64, captures: *const u64) -> Arguments<'a> {
        // SAFETY: the block has these parts, in this order.
        unsafe {
            let inputs = words.add(1);
            let scalars = inputs.add(self.input_count);
            let sizes = scalars.add(self.scalar_count);
            let inputs = std::slice::from_raw_parts_mut(inputs.cast(), self.input_count);
            for constant in &self.unpacked {
                inputs[constant.input] =
                    constant.bytes.as_ptr().wrapping_offset(constant.first_byte);
            }
            Arguments {
                destination: words.cast::<*mut u8>().read(),
                inputs,
                scalars: std::slice::from_raw_parts(scalars.cast(), self.scalar_count),
                unknown_sizes: std::slice::from_raw_parts(sizes.cast(), self.sizes.unknown_count()),
                captures,
            }
        }
    }
}

fn static_plan(planner: &dyn Planner, sizes: &SizeTemplate) -> Option<(Box<dyn Plan>, Needs)> {
    if sizes.unknown_count() > 0 {
        return None;
    }
    let sizes = sizes.complete(&[]);
    if sizes.destination().contains(&0) || planner.plan_bytes(&sizes) > SMALL_PLAN_BYTES {
        return None;
    }
    // What cannot be planned is an error only if it runs.
    let plan = planner.lasting_plan(&sizes).ok()?;
    let needs = plan.needs().clone();
    Some((plan, needs))
}

impl Context<'_> {
    /// Runs a call, and returns the site at which it failed, or 0.
    ///
    /// # Safety
    /// `words` must be the block that the call's [`Description`] lays out, with the addresses of
    /// memory that holds what the sizes reach. `captures` must be those of its epilogue.
    #[inline]
    pub(super) unsafe fn call_library(
        &mut self,
        call: &LibraryCall,
        words: *mut u64,
        captures: *const u64,
    ) -> usize {
        // SAFETY: the caller's promise.
        let arguments = unsafe { call.arguments(words, captures) };
        let outcome = match &call.static_plan {
            Some((plan, needs)) => self.run_plan(call, &**plan, needs, &arguments),
            None => self.plan_and_run(call, &arguments),
        };
        outcome.unwrap_or_else(|error| self.first_failure(0, Some(error)))
    }

    fn plan_and_run(
        &mut self,
        call: &LibraryCall,
        arguments: &Arguments,
    ) -> Result<usize, RunError> {
        let sizes = call.sizes.complete(arguments.unknown_sizes);
        // The inputs of an empty result may be of any size, even too large to plan for.
        if sizes.destination().contains(&0) {
            return Ok(0);
        }
        // A plan has memory of its own. This block, which nothing touches, stands for that in the
        // run's count.
        let plan_bytes = call.planner.plan_bytes(&sizes);
        let mut reserved = None;
        if plan_bytes > SMALL_PLAN_BYTES {
            reserved = Some(self.heap.allocate(plan_bytes)?);
        }

        let controls = self.environment().controls;
        let stop = OnceLock::new();
        let should_stop = || controls.poll().map_err(|reason| stop.set(reason)).is_err();
        let mut outcome = Ok(0);
        let planned = call.planner.lend_plan(
            &sizes,
            controls.can_stop().then_some(&should_stop),
            &mut |plan| outcome = self.run_plan(call, plan, plan.needs(), arguments),
        );
        if let Some(block) = reserved {
            self.heap.release(block);
        }
        match planned {
            Ok(()) => outcome,
            Err(error) => Err(explain(error, stop.into_inner())),
        }
    }

    /// `needs` are those of `plan`, which is for the sizes of `arguments`.
    fn run_plan(
        &mut self,
        call: &LibraryCall,
        plan: &dyn Plan,
        needs: &Needs,
        arguments: &Arguments,
    ) -> Result<usize, RunError> {
        let controls = self.environment().controls;
        let threads = self.environment().threads;
        let scratch_bytes = needs.scratch_bytes(threads);
        let mut scratch = None;
        if scratch_bytes > 0 {
            assert!(call.takes_scratch, "the kernel's row says that it takes no scratch");
            scratch = Some(self.heap.allocate(scratch_bytes)?);
        }

        let stop = OnceLock::new();
        let should_stop = || controls.poll().map_err(|reason| stop.set(reason)).is_err();
        let execute = |epilogue: Option<Epilogue>| {
            let addresses = Addresses {
                inputs: arguments.inputs,
                output: arguments.destination,
                scratch: scratch.as_ref().map_or(std::ptr::null_mut(), |block| block.payload()),
            };
            let should_stop = controls.can_stop().then_some(&should_stop as _);
            // SAFETY: the operands hold what their sizes and strides reach, and the scratch block
            // is this call's.
            let mut run = unsafe {
                Run::new(needs, addresses, arguments.scalars, threads, epilogue, should_stop)
            };
            plan.execute(&mut run)
        };
        let mut outcome = Ok(());
        let mut site = 0;
        match call.epilogue {
            None => outcome = execute(None),
            Some(function) => {
                let execute_with = |fork: &Fork| {
                    outcome = execute(Some(&|worker,
                                             rows: Range<usize>,
                                             columns: Range<usize>,
                                             staged| {
                        let bounds = [rows.start, rows.end, columns.start, columns.end];
                        // SAFETY: a kernel finishes each block once, and gives each worker to
                        // one thread.
                        unsafe { fork.call(worker, bounds, staged) };
                    }));
                };
                // SAFETY: the captures are those of the epilogue.
                site = unsafe { self.fork(function, arguments.captures, execute_with) };
            }
        }
        if let Some(block) = scratch {
            self.heap.release(block);
        }
        match outcome {
            // A failure of the epilogue comes first, since it names its own node.
            Err(error) if site == 0 => Err(explain(error, stop.into_inner())),
            _ => Ok(site),
        }
    }
}

/// What a run reports for a kernel's error, given why the run must stop, if it must.
#[cold]
fn explain(error: Error, stop: Option<RunError>) -> RunError {
    match (stop, error) {
        (Some(reason), _) => reason,
        (None, Error::TooLarge | Error::OutOfMemory) => RunError::OutOfMemory(error.to_string()),
        (None, _) => RunError::Failed(error.to_string()),
    }
}

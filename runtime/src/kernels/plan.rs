//! What all plans share: what they need, what one run is given, and the checks that make running
//! safe.
#![allow(unsafe_code)]

use std::fmt::Debug;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;
use smallvec::SmallVec;

use super::error::Error;
use super::layout::{next_cache_line, parts};
use super::pacer::{Pacer, ShouldStop, WORK_PER_POLL};
use crate::target::CACHE_LINE;
use crate::threads::{Threads, part};

/// No kernel has more inputs than attention, so that planning a call allocates nothing.
const MAX_INLINE_INPUTS: usize = 10;

/// A kernel's choices for one set of sizes. It runs any number of times without allocating, and its
/// results do not depend on the number of threads.
pub trait Plan: Debug + Send + Sync {
    /// The memory and the time that a run takes.
    fn needs(&self) -> &Needs;

    /// Fills the output. Only this crate can make a [`Run`], which it does for this plan's needs.
    fn execute(&self, run: &mut Run) -> Result<(), Error>;

    /// Checks that the call's buffers meet the plan's needs, and runs it on them.
    fn run(&self, call: Call) -> Result<(), Error> {
        let needs = self.needs();
        let has_inputs = call.inputs.len() == needs.inputs.len()
            && call.inputs.iter().zip(&needs.inputs).all(|(bytes, span)| bytes.len() >= span.len());
        let has_output = call.output.len >= needs.output;
        let has_scratch = call.scratch.len() >= needs.scratch_bytes(call.threads);
        if !(has_inputs && has_output && has_scratch) {
            return Err(Error::Invalid("a buffer is smaller than its shape"));
        }
        if needs.output == 0 {
            return Ok(());
        }

        let mut first_elements = SmallVec::<[_; MAX_INLINE_INPUTS]>::new();
        for (bytes, span) in call.inputs.iter().zip(&needs.inputs) {
            first_elements.push(bytes.as_ptr().wrapping_offset(-span.start));
        }
        let addresses = Addresses {
            inputs: &first_elements,
            output: call.output.start,
            scratch: call.scratch.as_mut_ptr().cast(),
        };
        let Call { threads, epilogue, should_stop, .. } = call;
        // SAFETY: the buffers have been checked, and are borrowed for the whole call.
        let mut run = unsafe { Run::new(needs, addresses, &[], threads, epilogue, should_stop) };
        self.execute(&mut run)
    }
}

/// The memory and the time that a plan takes.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// For each input, the bytes that are read, counted from its first element. A packed input has
    /// none.
    pub inputs: SmallVec<[Range<isize>; MAX_INLINE_INPUTS]>,
    /// The bytes of the output, or none if the plan stages its result for an epilogue.
    pub output: usize,
    /// Scratch bytes for the whole run. A multiple of [`CACHE_LINE`].
    pub(crate) shared_scratch: usize,
    /// Scratch bytes for each worker. A multiple of [`CACHE_LINE`].
    pub(crate) worker_scratch: usize,
    /// How long a run takes on one thread, roughly. That decides how many share it.
    pub(crate) nanos: u64,
}

impl Needs {
    /// The scratch that a call on these threads must be given.
    #[inline]
    pub fn scratch_bytes(&self, threads: &Threads) -> usize {
        let for_workers = self.worker_scratch.saturating_mul(threads.workers_for(self.nanos));
        match for_workers.saturating_add(self.shared_scratch) {
            0 => 0,
            // The first line may start anywhere in the block.
            bytes => bytes.saturating_add(CACHE_LINE),
        }
    }
}

/// The arguments of one run of a plan. Products and convolutions need no buffer to be aligned.
pub struct Call<'a> {
    /// For each input, the bytes that [`Needs::inputs`] names.
    pub inputs: &'a [&'a [u8]],
    pub output: Output<'a>,
    /// At least [`Needs::scratch_bytes`] for these threads.
    pub scratch: &'a mut [MaybeUninit<u8>],
    pub threads: &'a Threads,
    pub epilogue: Option<Epilogue<'a>>,
    /// Polled, from any worker, before each block: from a microsecond to a few milliseconds apart.
    pub should_stop: Option<ShouldStop<'a>>,
}

/// The bytes of a result. Unlike a `&mut [u8]`, it lets an epilogue reach finished blocks by a
/// pointer of its own.
pub struct Output<'a> {
    start: *mut u8,
    len: usize,
    memory: PhantomData<&'a mut [u8]>,
}

impl<'a> Output<'a> {
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self { start: bytes.as_mut_ptr(), len: bytes.len(), memory: PhantomData }
    }

    /// # Safety
    /// `len` bytes at `start` must be writable for `'a`; they need not be initialised. Nothing else
    /// may use them meanwhile, but for an epilogue within the block that it is given.
    pub unsafe fn from_raw_parts(start: *mut u8, len: usize) -> Self {
        Self { start, len, memory: PhantomData }
    }
}

/// Called as `(worker, rows, columns, staged)`, exactly once for each block of the result, when the
/// block is finished and still in cache. `worker` is below [`Threads::count`], and belongs to one
/// thread for the whole run.
pub type Epilogue<'a> = &'a (dyn Fn(usize, Range<usize>, Range<usize>, Staged) + Sync);

/// A block in scratch memory, from a kernel that leaves it to the epilogue to write the output.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Staged {
    pub start: *const u8,
    /// The elements from one row to the next.
    pub pitch: usize,
}

impl Staged {
    /// For a block that is in the output already.
    pub const NONE: Self = Self { start: std::ptr::null(), pitch: 0 };
}

/// Where the memory of a run is.
pub(crate) struct Addresses<'a> {
    /// The first element of each input.
    pub inputs: &'a [*const u8],
    pub output: *mut u8,
    pub scratch: *mut u8,
}

/// One run of a plan, on memory that meets the plan's [`Needs`]. The output is not empty.
pub struct Run<'a> {
    inputs: &'a [*const u8],
    pub(crate) output: *mut u8,
    pub(crate) shared_scratch: *mut u8,
    pub(crate) scalars: &'a [i64],
    needs: &'a Needs,
    threads: &'a Threads,
    epilogue: Option<Epilogue<'a>>,
    should_stop: Option<ShouldStop<'a>>,
    stopped: AtomicBool,
}

// SAFETY: workers only read the inputs, and write to their own blocks of the output and their own
// scratch.
unsafe impl Sync for Run<'_> {}

impl<'a> Run<'a> {
    /// # Safety
    /// For `'a`, the addresses must be valid for what `needs` says on these threads, and nothing
    /// but the epilogue may use the output or the scratch.
    #[inline]
    pub(crate) unsafe fn new(
        needs: &'a Needs,
        addresses: Addresses<'a>,
        scalars: &'a [i64],
        threads: &'a Threads,
        epilogue: Option<Epilogue<'a>>,
        should_stop: Option<ShouldStop<'a>>,
    ) -> Self {
        Self {
            inputs: addresses.inputs,
            output: addresses.output,
            shared_scratch: next_cache_line(addresses.scratch),
            scalars,
            needs,
            threads,
            epilogue,
            should_stop,
            stopped: AtomicBool::new(false),
        }
    }

    /// The first element of an input.
    #[inline]
    pub(crate) fn input(&self, input: usize) -> *const u8 {
        self.inputs[input]
    }

    /// The bytes of an input that [`Needs::inputs`] names. They need not be aligned.
    pub(crate) fn input_bytes(&self, input: usize) -> &'a [u8] {
        let span = &self.needs.inputs[input];
        if span.is_empty() {
            return &[];
        }
        // SAFETY: the run's memory meets its needs, and nothing writes to an input.
        unsafe { std::slice::from_raw_parts(self.input(input).offset(span.start), span.len()) }
    }

    /// The output and the shared scratch, filled with zeros. With these and [`Self::input_bytes`],
    /// a kernel that runs on one thread and has no epilogue needs no `unsafe`.
    pub(crate) fn zeroed_output_and_scratch<O: Pod, S: Pod>(
        &mut self,
        pacer: &mut Pacer,
    ) -> Result<(&mut [O], &mut [S]), Error> {
        assert!(self.epilogue.is_none(), "an epilogue would reach the output by another way");
        // SAFETY: both are this run's alone, and it is borrowed for as long as they are.
        unsafe {
            let output = zeroed(self.output, self.needs.output, pacer)?;
            let scratch = zeroed(self.shared_scratch, self.needs.shared_scratch, pacer)?;
            Ok((output, scratch))
        }
    }

    /// Shares the output among workers, in parts of `part_len` elements. `body` gets the number of a
    /// part, the part and its worker's scratch, both filled with zeros.
    pub(crate) fn for_each_part<O: Pod, S: Pod>(
        &mut self,
        part_len: usize,
        body: impl Fn(usize, &mut [O], &mut [S], &mut Pacer) -> Result<(), Error> + Sync,
    ) -> Result<(), Error> {
        assert!(self.epilogue.is_none(), "an epilogue would reach the output by another way");
        let run = &*self;
        let part_bytes = part_len * size_of::<O>();
        run.for_each(run.needs.output.div_ceil(part_bytes), &|worker, task| {
            let pacer = &mut run.pacer();
            let bytes = part(run.needs.output, part_bytes, task);
            // SAFETY: no two tasks have the same part, and a worker runs one task at a time.
            let (output, scratch) = unsafe {
                let output = zeroed(run.output.add(bytes.start), bytes.len(), pacer)?;
                (output, zeroed(run.worker_scratch(worker), run.needs.worker_scratch, pacer)?)
            };
            body(task, output, scratch, pacer)
        })
    }

    /// `count` elements of the shared scratch from a byte offset on, filled with zeros.
    ///
    /// # Safety
    /// The plan must have reserved them, and nothing else may use them for `'a`.
    pub(crate) unsafe fn zeroed_scratch<T: Pod>(
        &self,
        offset: usize,
        count: usize,
        pacer: &mut Pacer,
    ) -> Result<&'a mut [T], Error> {
        // SAFETY: the caller's promise.
        unsafe { zeroed(self.shared_scratch.add(offset), count * size_of::<T>(), pacer) }
    }

    /// How many threads share the run.
    #[inline]
    pub(crate) fn workers(&self) -> usize {
        self.threads.workers_for(self.needs.nanos)
    }

    /// The scratch area of one worker.
    #[inline]
    pub(crate) fn worker_scratch(&self, worker: usize) -> *mut u8 {
        let offset = self.needs.shared_scratch + worker * self.needs.worker_scratch;
        self.shared_scratch.wrapping_add(offset)
    }

    /// Calls `body(worker, task)` for each task, until one of them is stopped.
    pub(crate) fn for_each(
        &self,
        tasks: usize,
        body: &(dyn Fn(usize, usize) -> Result<(), Error> + Sync),
    ) -> Result<(), Error> {
        self.threads.for_each(tasks, self.needs.nanos, &|worker, task| {
            if self.stopped.load(Relaxed) {
                return;
            }
            if self.poll().is_err() || body(worker, task).is_err() {
                self.stopped.store(true, Relaxed);
            }
        });
        if self.stopped.load(Relaxed) { Err(Error::Stopped) } else { Ok(()) }
    }

    /// Fails if the caller has given up.
    #[inline]
    pub(crate) fn poll(&self) -> Result<(), Error> {
        self.pacer().poll()
    }

    #[inline]
    pub(crate) fn pacer(&self) -> Pacer<'a> {
        Pacer::new(self.should_stop)
    }

    /// Hands a finished block of the output to the epilogue.
    #[inline]
    pub(crate) fn finish(&self, worker: usize, rows: Range<usize>, columns: Range<usize>) {
        self.finish_staged(worker, rows, columns, Staged::NONE);
    }

    /// Hands the epilogue a finished block that is not in the output.
    #[inline]
    pub(crate) fn finish_staged(
        &self,
        worker: usize,
        rows: Range<usize>,
        columns: Range<usize>,
        staged: Staged,
    ) {
        if let Some(epilogue) = self.epilogue {
            epilogue(worker, rows, columns, staged);
        }
    }
}

/// # Safety
/// `len` bytes at `start` must be writable, and be used by nothing else for `'m`.
unsafe fn zeroed<'m, T: Pod>(
    start: *mut u8,
    len: usize,
    pacer: &mut Pacer,
) -> Result<&'m mut [T], Error> {
    if len == 0 {
        return Ok(&mut []);
    }
    for part in parts(0..len, WORK_PER_POLL) {
        pacer.spend(part.len())?;
        // SAFETY: the caller's promise.
        unsafe { start.add(part.start).write_bytes(0, part.len()) };
    }
    // SAFETY: the caller's promise; all bytes have been written.
    let bytes = unsafe { std::slice::from_raw_parts_mut(start, len) };
    bytemuck::try_cast_slice_mut(bytes).map_err(|_| Error::Invalid("the output is not aligned"))
}

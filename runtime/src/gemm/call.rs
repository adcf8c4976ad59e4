//! What one run of a product or a convolution is given, and the checks that make running it safe.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tenon_element::ElementType;

use super::pacer::{Pacer, ShouldStop};
use crate::threads::Threads;

/// Scratch areas start on a cache line.
pub(crate) const LINE: usize = 64;

/// The first address from `pointer` on that starts a cache line.
#[inline]
pub(crate) fn next_line(pointer: *mut u8) -> *mut u8 {
    pointer.wrapping_add(pointer.addr().wrapping_neg() % LINE)
}

/// Why a plan could not be made or run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("there is no product of {} and {} that gives {}", .0[0].name(), .0[1].name(), .0[2].name())]
    Unsupported([ElementType; 3]),
    #[error("{0}")]
    Invalid(&'static str),
    #[error("the operands are too large to address")]
    TooLarge,
    #[error("out of memory for the plan of a product, or for its packed weights")]
    OutOfMemory,
    /// `should_stop` said so. The output is incomplete.
    #[error("stopped")]
    Stopped,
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

/// Called as `(worker, rows, columns)`, exactly once for each block of the output, when the block
/// is finished and still in cache. `worker` is below [`Threads::count`], and belongs to one thread
/// for the whole run.
pub type Epilogue<'a> = &'a (dyn Fn(usize, Range<usize>, Range<usize>) + Sync);

/// The arguments of one run of a plan. No buffer has to be aligned.
pub struct Call<'a> {
    /// The bytes that the plan's `lhs_span` names.
    pub lhs: &'a [u8],
    /// The bytes that the plan's `rhs_span` names: none if the operand is packed.
    pub rhs: &'a [u8],
    pub output: Output<'a>,
    /// At least the plan's `scratch_bytes` for these threads.
    pub scratch: &'a mut [MaybeUninit<u8>],
    /// Subtracted from 8-bit operands of an `i32` product, and within their types' ranges. A packed
    /// operand has its own.
    pub zero_points: [i32; 2],
    pub threads: &'a Threads,
    pub epilogue: Option<Epilogue<'a>>,
    /// Polled, from any worker, before each block: from a microsecond to a few milliseconds apart.
    pub should_stop: Option<ShouldStop<'a>>,
}

/// The memory and the time that a plan takes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Needs {
    pub lhs: Range<isize>,
    pub rhs: Range<isize>,
    pub output: usize,
    /// Scratch bytes for the whole run, and for each worker; both are multiples of [`LINE`].
    pub shared: usize,
    pub per_worker: usize,
    pub nanos: u64,
}

impl Needs {
    #[inline]
    pub fn scratch_bytes(&self, threads: &Threads) -> usize {
        match self
            .per_worker
            .saturating_mul(threads.workers_for(self.nanos))
            .saturating_add(self.shared)
        {
            0 => 0,
            bytes => bytes.saturating_add(LINE),
        }
    }
}

/// A call whose buffers are known to meet a plan's [`Needs`]. The operands point to their first
/// elements.
pub(crate) struct Run<'a> {
    pub lhs: *const u8,
    pub rhs: *const u8,
    pub output: *mut u8,
    pub shared: *mut u8,
    pub zero_points: [i32; 2],
    needs: &'a Needs,
    threads: &'a Threads,
    epilogue: Option<Epilogue<'a>>,
    should_stop: Option<ShouldStop<'a>>,
    stopped: AtomicBool,
}

// SAFETY: workers only read the operands, and write to their own blocks of the output and their own
// scratch.
unsafe impl Sync for Run<'_> {}

impl<'a> Run<'a> {
    #[inline]
    pub fn new(call: Call<'a>, needs: &'a Needs) -> Result<Self, Error> {
        if call.lhs.len() < needs.lhs.len()
            || call.rhs.len() < needs.rhs.len()
            || call.output.len < needs.output
            || call.scratch.len() < needs.scratch_bytes(call.threads)
        {
            return Err(Error::Invalid("a buffer is smaller than its shape"));
        }

        Ok(Self {
            lhs: call.lhs.as_ptr().wrapping_offset(-needs.lhs.start),
            rhs: call.rhs.as_ptr().wrapping_offset(-needs.rhs.start),
            output: call.output.start,
            shared: next_line(call.scratch.as_mut_ptr().cast()),
            zero_points: call.zero_points,
            needs,
            threads: call.threads,
            epilogue: call.epilogue,
            should_stop: call.should_stop,
            stopped: AtomicBool::new(false),
        })
    }

    #[inline]
    pub fn workers(&self) -> usize {
        self.threads.workers_for(self.needs.nanos)
    }

    /// The scratch area of one worker.
    #[inline]
    pub fn scratch(&self, worker: usize) -> *mut u8 {
        self.shared.wrapping_add(self.needs.shared + worker * self.needs.per_worker)
    }

    /// Calls `body(worker, task)` for each task, until one of them is stopped.
    pub fn for_each(
        &self,
        tasks: usize,
        body: &(dyn Fn(usize, usize) -> Result<(), Error> + Sync),
    ) -> Result<(), Error> {
        self.threads.for_each(tasks, self.needs.nanos, &|worker, task| {
            if !self.stopped.load(Relaxed) && self.poll().and_then(|()| body(worker, task)).is_err()
            {
                self.stopped.store(true, Relaxed);
            }
        });
        if self.stopped.load(Relaxed) { Err(Error::Stopped) } else { Ok(()) }
    }

    #[inline]
    pub fn poll(&self) -> Result<(), Error> {
        if self.should_stop.is_some_and(|should_stop| should_stop()) {
            Err(Error::Stopped)
        } else {
            Ok(())
        }
    }

    #[inline]
    pub fn pacer(&self) -> Pacer<'a> {
        Pacer::new(self.should_stop)
    }

    #[inline]
    pub fn finish(&self, worker: usize, rows: Range<usize>, columns: Range<usize>) {
        if let Some(epilogue) = self.epilogue {
            epilogue(worker, rows, columns);
        }
    }
}

//! Lets the interpreter exit while daemon threads are inside Tenon.
//!
//! Once finalisation has begun, Python before 3.14 ends any other thread that asks for the GIL with
//! `pthread_exit`, whose unwinding through Rust's frames aborts the process. A thread may ask
//! whenever it has been detached or runs Python code. So such threads are counted, finalisation
//! waits until there are none, and from then on those that arrive sleep until the process ends, as
//! they do in later versions of Python.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicIsize};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

/// How long finalisation waits for a thread that is stuck in the program's own code, such as an
/// `__array__`.
const PATIENCE: Duration = Duration::from_secs(5);

/// How many threads have Tenon's frames on their stack and hold the GIL or may ask for it.
static ATTACHED: AtomicIsize = AtomicIsize::new(0);
/// The thread that finalises the interpreter, once it is about to.
static FINALIZER: OnceLock<ThreadId> = OnceLock::new();

/// Counts this thread as attached until it is dropped. Each method that may let go of the GIL
/// starts with one.
pub struct Attached(());

impl Attached {
    pub fn new(py: Python<'_>) -> Self {
        Self::try_new().unwrap_or_else(|| py.detach(sleep_for_ever))
    }

    /// `None` if the interpreter is about to be finalised by another thread.
    pub fn try_new() -> Option<Self> {
        ATTACHED.fetch_add(1, SeqCst);
        let attached = Self(());
        may_attach().then_some(attached)
    }

    /// Runs `work` without the GIL.
    pub fn detach<T: Send>(&self, py: Python<'_>, work: impl FnOnce() -> T + Send) -> T {
        /// Counts the thread again before it asks for the GIL, also after a panic.
        struct Detached;

        impl Drop for Detached {
            fn drop(&mut self) {
                std::mem::forget(Attached::try_new().unwrap_or_else(sleep_for_ever));
            }
        }

        py.detach(|| {
            ATTACHED.fetch_sub(1, SeqCst);
            let _detached = Detached;
            work()
        })
    }
}

impl Drop for Attached {
    fn drop(&mut self) {
        ATTACHED.fetch_sub(1, SeqCst);
    }
}

fn may_attach() -> bool {
    FINALIZER.get().is_none_or(|&finalizer| finalizer == thread::current().id())
}

fn sleep_for_ever<T>() -> T {
    loop {
        thread::park();
    }
}

/// An `atexit` handler that acts when it is dropped. That is after *all* handlers have run, some of
/// which may still need other threads to finish their runs, and just before finalisation.
#[pyclass(frozen, module = "tenon._native")]
struct ExitHook {
    /// Handlers can also be cleared without an exit.
    was_called: AtomicBool,
}

#[pymethods]
impl ExitHook {
    fn __call__(&self) {
        self.was_called.store(true, SeqCst);
    }
}

impl Drop for ExitHook {
    fn drop(&mut self) {
        if !self.was_called.load(SeqCst) {
            return;
        }
        FINALIZER.get_or_init(|| thread::current().id());
        // Orders that before the look at the count, as each thread counts itself before it looks
        // for a finaliser.
        std::sync::atomic::fence(SeqCst);
        let give_up = Instant::now() + PATIENCE;
        let wait = || {
            while ATTACHED.load(SeqCst) > 0 && Instant::now() < give_up {
                thread::sleep(Duration::from_millis(1));
            }
        };
        Python::attach(|py| py.detach(wait));
    }
}

/// The child of a fork has none of the threads that were counted.
#[cfg(unix)]
#[pyfunction]
fn forget_threads() {
    ATTACHED.store(0, SeqCst);
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    py.import("atexit")?
        .call_method1("register", (ExitHook { was_called: AtomicBool::new(false) },))?;
    #[cfg(unix)]
    {
        let handlers = pyo3::types::PyDict::new(py);
        handlers.set_item("after_in_child", wrap_pyfunction!(forget_threads, module)?)?;
        py.import("os")?.call_method("register_at_fork", (), Some(&handlers))?;
    }
    Ok(())
}

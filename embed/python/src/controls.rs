//! What can stop a run from Python: its bounds, a cancel handle, and signals such as Ctrl-C.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tenon::Controls;

use crate::shutdown::Attached;

/// Looking for a signal takes the GIL, so it is done only this often.
const MILLISECONDS_PER_LOOK: u64 = 50;

/// Stops runs from another thread. Once cancelled, it stays so.
#[pyclass(frozen, module = "tenon")]
pub struct CancelHandle(pub tenon::CancelHandle);

#[pymethods]
impl CancelHandle {
    #[new]
    fn new() -> Self {
        Self(tenon::CancelHandle::new())
    }

    /// Stops every run that was given this handle, now or later.
    fn cancel(&self) {
        self.0.cancel();
    }
}

/// The keywords that bound a run.
#[derive(Clone, Copy)]
pub struct Bounds<'a> {
    pub timeout: Option<f64>,
    pub memory_limit: Option<usize>,
    pub cancel: Option<&'a CancelHandle>,
}

fn controls_for(bounds: Bounds) -> PyResult<Controls> {
    let Bounds { timeout, memory_limit, cancel } = bounds;
    let mut controls = Controls::new();
    match timeout {
        Some(seconds) if seconds >= 0.0 => {
            controls =
                controls.timeout(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
        }
        Some(seconds) => {
            return Err(PyValueError::new_err(format!("the timeout cannot be {seconds} seconds")));
        }
        None => {}
    }
    if let Some(bytes) = memory_limit {
        controls = controls.memory_limit(bytes);
    }
    if let Some(CancelHandle(handle)) = cancel {
        controls = controls.cancel_handle(handle.clone());
    }
    Ok(controls)
}

/// Runs Python's signal handlers during one run, and keeps what they raise.
pub struct Signals {
    caller: ThreadId,
    started: Instant,
    next_look: AtomicU64,
    raised: OnceLock<PyErr>,
}

impl Signals {
    /// The signals of a run that starts now, and controls that stop it for them or at these bounds.
    pub fn watch(bounds: Bounds) -> PyResult<(Arc<Self>, Controls)> {
        let signals = Arc::new(Self::new());
        let polled = signals.clone();
        let controls = controls_for(bounds)?;
        Ok((signals, controls.interrupt(Arc::new(move || polled.poll()))))
    }

    fn new() -> Self {
        let next_look = MILLISECONDS_PER_LOOK.into();
        Self {
            caller: thread::current().id(),
            started: Instant::now(),
            next_look,
            raised: OnceLock::new(),
        }
    }

    /// Whether a handler has raised. Only the thread that began the run ever calls one.
    fn poll(&self) -> bool {
        let now = self.started.elapsed().as_millis() as u64;
        if now >= self.next_look.load(Relaxed) && thread::current().id() == self.caller {
            self.next_look.store(now + MILLISECONDS_PER_LOOK, Relaxed);
            if let Some(_attached) = Attached::try_new()
                && let Some(Err(error)) = Python::try_attach(|py| py.check_signals())
            {
                self.raised.get_or_init(|| error);
            }
        }
        self.raised.get().is_some()
    }

    pub fn raised(&self, py: Python<'_>) -> PyResult<()> {
        self.raised.get().map_or(Ok(()), |error| Err(error.clone_ref(py)))
    }
}

//! Finds where the time of a run goes. A model that is compiled without a profiler has no trace of
//! it.
//!
//! Fused code gets a `loop.probe` before and after each step, and a thread looks now and then at
//! which step is running. So calls are exact and times are samples, and no clock is read in a loop
//! that takes nanoseconds.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tenon_ir::{Func, NewOp, Op, OpId, Point, Region};
use tenon_runtime::exec::Probes;

use crate::steps::{is_control_flow, is_step};

const SAMPLE_INTERVAL: Duration = Duration::from_micros(50);

/// The step of a function's own code, outside all its other steps.
const FUNCTION: usize = Probes::IDLE + 1;

/// Watches every compilation of one model. Clones watch the same ones.
#[derive(Clone, Debug, Default)]
pub struct Profiler(Arc<Mutex<Vec<Watched>>>);

#[derive(Debug)]
struct Watched {
    kernels: Arc<Func>,
    /// By step.
    ops: Vec<Option<OpId>>,
    samples: Vec<usize>,
    probes: Arc<Probes>,
}

/// One step. A loop, branch or dispatch has only the samples that fell in none of the steps inside
/// it.
#[derive(Debug)]
pub struct Measurement {
    /// A function at the `kernel` level and an op of it, or `None` for the code between its steps.
    /// Without a function, this is the time outside compiled code.
    pub step: Option<(Arc<Func>, Option<OpId>)>,
    /// How often it began.
    pub calls: usize,
    /// How often it was found running.
    pub samples: usize,
}

impl Profiler {
    /// Measures the steps that `work` runs, which must be one run at a time.
    pub fn watch<T>(&self, work: impl FnOnce() -> T) -> (T, Vec<Measurement>) {
        self.take_measurements();
        let is_done = AtomicBool::new(false);
        let (result, outside) = std::thread::scope(|scope| {
            let sampler = scope.spawn(|| self.sample_until(&is_done));
            let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
            is_done.store(true, Ordering::Relaxed);
            let result = result.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            (result, sampler.join().expect("sampling does not panic"))
        });
        let mut measurements = self.take_measurements();
        measurements.push(Measurement { step: None, calls: 0, samples: outside });
        (result, measurements)
    }

    /// Puts probes into a function at the `kernel` level.
    pub(crate) fn instrument(&self, func: &mut Func) -> Arc<Probes> {
        let kernels = Arc::new(func.clone());
        let body = func.body();
        let mut ops = vec![None; FUNCTION + 1];
        probe_steps(func, body, FUNCTION, &mut ops);
        let first = func.ops(body).next();
        if let Some((first, last)) = first.zip(func.last_op(body)) {
            probe_before(func, first, FUNCTION, true);
            probe_before(func, last, Probes::IDLE, false);
        }
        let probes = Arc::new(Probes::new(ops.len()));
        self.watched().push(Watched {
            kernels,
            samples: vec![0; ops.len()],
            ops,
            probes: probes.clone(),
        });
        probes
    }

    /// Gives the number of samples in which no compiled code was running.
    fn sample_until(&self, is_done: &AtomicBool) -> usize {
        let mut outside = 0;
        while !is_done.load(Ordering::Relaxed) {
            std::thread::sleep(SAMPLE_INTERVAL);
            let mut watched = self.watched();
            // The body of a dispatch is compiled later than the code around it.
            let mut innermost_first =
                watched.iter_mut().rev().map(|function| (function.probes.running(), function));
            match innermost_first.find(|&(step, _)| step != Probes::IDLE) {
                Some((step, function)) => function.samples[step] += 1,
                None => outside += 1,
            }
        }
        outside
    }

    /// The steps that have run since this was last asked.
    fn take_measurements(&self) -> Vec<Measurement> {
        let mut measurements = Vec::new();
        for Watched { kernels, ops, samples, probes } in &mut *self.watched() {
            for ((&op, samples), calls) in ops.iter().zip(samples).zip(probes.take_calls()) {
                let samples = std::mem::take(samples);
                if calls > 0 {
                    let step = Some((kernels.clone(), op));
                    measurements.push(Measurement { step, calls, samples });
                }
            }
        }
        measurements
    }

    fn watched(&self) -> MutexGuard<'_, Vec<Watched>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Numbers the steps of a region, whose other ops belong to the step `around`.
fn probe_steps(func: &mut Func, region: Region, around: usize, ops: &mut Vec<Option<OpId>>) {
    let steps = func
        .ops(region)
        .filter(|&id| is_step(func, id))
        .filter_map(|id| Some((id, func.next_op(id)?)));
    for (id, next) in Vec::from_iter(steps) {
        let step = ops.len();
        ops.push(Some(id));
        probe_before(func, id, step, true);
        probe_before(func, next, around, false);
        if is_control_flow(func, id) {
            for nested in func.regions(id).to_vec() {
                probe_steps(func, nested, step, ops);
            }
        }
    }
}

fn probe_before(func: &mut Func, id: OpId, step: usize, begins: bool) {
    func.insert(Point::Before(id), NewOp::new(Op::Probe { step, begins }, &[], func.loc(id)));
}

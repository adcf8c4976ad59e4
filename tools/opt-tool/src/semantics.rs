//! `--check-semantics`: runs the program after each pass, and holds its results against those of
//! the original.
//!
//! A pass may remove a failure, so only inputs on which the original succeeds count. Having none is
//! an error.

mod inputs;

use std::time::{Duration, Instant};

use tenon_cases::Tolerance;
use tenon_driver::Snapshot;
use tenon_ir::{Diagnostic, Func, Module};
use tenon_passes::{Instrument, Step};
use tenon_runtime::host::{Controls, Value};

use crate::flags::Flags;

/// How long the original may run, since random inputs can send a loop round for ever.
const PATIENCE: Duration = Duration::from_secs(60);

/// A run counts as endless once it has taken this many times as long as the original, and a tenth
/// of [`PATIENCE`].
const MAX_SLOWDOWN: u32 = 100;

pub(crate) struct Semantics {
    originals: Vec<Original>,
    tolerance: Tolerance,
}

/// A public function before the first pass.
struct Original {
    func: Func,
    snapshot: Snapshot,
    trials: Vec<Trial>,
}

struct Trial {
    arguments: Vec<Value<'static>>,
    results: Vec<Value<'static>>,
    timeout: Duration,
}

impl Semantics {
    pub(crate) fn of(module: &Module, flags: &Flags) -> Result<Self, Diagnostic> {
        let original = |func: &Func| {
            let unfit = |why| {
                Diagnostic::new(func.own_loc(), format!("cannot check @{}: {why}", func.name()))
            };
            Original::new(module, func, flags).map_err(unfit)
        };
        let originals: Vec<_> = module
            .funcs()
            .filter(|func| func.is_public())
            .map(original)
            .collect::<Result<_, _>>()?;
        if originals.is_empty()
            || flags.check_inputs.is_some() && module.func(Module::ENTRY).is_none()
        {
            let missing =
                if originals.is_empty() { "public function" } else { "@main to take the inputs" };
            return Err(Diagnostic::new(
                &Default::default(),
                format!("cannot check: there is no {missing}"),
            ));
        }
        Ok(Self {
            originals,
            tolerance: Tolerance::new(flags.check_tolerance, flags.check_tolerance),
        })
    }

    fn compare(&self, snapshot: &Snapshot, trials: &[Trial]) -> Result<(), String> {
        trials.iter().try_for_each(|trial| {
            let results = snapshot.run(&trial.arguments, &Controls::new().timeout(trial.timeout));
            let results = results.map_err(|error| format!("it now fails: {error}"))?;
            if results.len() != trial.results.len() {
                return Err(format!(
                    "it has {} results, not {}",
                    results.len(),
                    trial.results.len()
                ));
            }
            results.iter().zip(&trial.results).enumerate().try_for_each(
                |(position, (result, expected))| {
                    self.tolerance
                        .compare(result, expected)
                        .map_err(|difference| format!("result {position} {difference:#}"))
                },
            )
        })
    }

    fn check(&self, original: &Original, step: Step<'_>) -> Result<(), String> {
        let pass = step.pass();
        let name = original.func.name();
        let func =
            step.module().func(name).ok_or_else(|| format!("pass '{pass}' removed @{name}"))?;
        let snapshot = Snapshot::new(step.module(), func);
        let snapshot = snapshot
            .map_err(|error| format!("after pass '{pass}', @{name} does not compile: {error}"))?;
        self.compare(&snapshot, &original.trials).map_err(|change| {
            match self.compare(&original.snapshot, &original.trials) {
                Ok(()) => format!("pass '{pass}' changed @{name}: {change}"),
                Err(_) => format!("cannot check @{name}: its results differ from run to run"),
            }
        })
    }
}

impl Instrument for Semantics {
    fn after(&mut self, step: Step<'_>) -> Result<(), Diagnostic> {
        // Whatever calls a function that has changed may have changed too.
        let is_affected = |original: &&Original| {
            step.func().is_none_or(|func| {
                func.name() == original.func.name() || !original.func.callees().is_empty()
            })
        };
        self.originals.iter().filter(is_affected).try_for_each(|original| {
            self.check(original, step)
                .map_err(|message| Diagnostic::new(original.func.own_loc(), message))
        })
    }
}

impl Original {
    fn new(module: &Module, func: &Func, flags: &Flags) -> Result<Self, String> {
        let snapshot = Snapshot::new(module, func).map_err(|error| error.to_string())?;
        let candidates =
            match flags.check_inputs.as_ref().filter(|_| **func.name() == *Module::ENTRY) {
                Some(path) => vec![inputs::given(&snapshot, path)?],
                None => inputs::random(&snapshot, flags.check_seed)?,
            };
        let mut trials = Vec::new();
        let mut failure = None;
        for arguments in candidates {
            let started = Instant::now();
            match snapshot.run(&arguments, &Controls::new().timeout(PATIENCE)) {
                Ok(results) => trials.push(Trial {
                    arguments,
                    results,
                    timeout: PATIENCE / 10 + started.elapsed() * MAX_SLOWDOWN,
                }),
                Err(error) => failure = Some(error),
            }
        }
        match failure.filter(|_| trials.is_empty()) {
            Some(error) => Err(format!(
                "it fails before any pass, so give other inputs with --check-inputs: {error}"
            )),
            None => Ok(Self { func: func.clone(), snapshot, trials }),
        }
    }
}

//! `--check-semantics`: runs the program after each pass, and holds its results against those of
//! the original.
//!
//! A pass may remove a failure, so only inputs on which the original succeeds count. Having none is
//! an error.

mod inputs;

use std::time::{Duration, Instant};

use tenon_cases::Tolerance;
use tenon_driver::{Compiler, Snapshot};
use tenon_ir::{Diagnostic, Func, Loc, Module};
use tenon_passes::{Instrument, Registry, Step};
use tenon_runtime::host::{Controls, Value};

use crate::flags::Flags;

/// How long the original may run, since random inputs can send a loop round for ever.
const PATIENCE: Duration = Duration::from_secs(60);

/// A run counts as endless once it has taken this many times as long as the original, and a tenth
/// of [`PATIENCE`].
const MAX_SLOWDOWN: u32 = 100;

pub(crate) struct Semantics {
    compiler: Compiler,
    originals: Vec<Original>,
    tolerance: Tolerance,
}

/// A public function before the first pass.
struct Original {
    func: Func,
    snapshot: Snapshot,
    trials: Vec<Trial>,
}

/// One set of arguments, and what the original made of it.
struct Trial {
    arguments: Vec<Value<'static>>,
    results: Vec<Value<'static>>,
    timeout: Duration,
}

impl Semantics {
    pub(crate) fn of(
        module: &Module,
        registry: &Registry,
        flags: &Flags,
    ) -> Result<Self, Diagnostic> {
        // The registry's dialects give the program its meaning, but its passes are what is on
        // trial.
        let compiler =
            registry.dialects().iter().cloned().fold(Compiler::new(), Compiler::with_dialect);
        let mut originals = Vec::new();
        for func in module.funcs().filter(|func| func.is_public()) {
            let original = Original::new(&compiler, module, func, flags).map_err(|why| {
                Diagnostic::new(func.own_loc(), format!("cannot check @{}: {why}", func.name()))
            })?;
            originals.push(original);
        }

        let lacking =
            |what| Diagnostic::new(&Loc::default(), format!("cannot check: there is no {what}"));
        if originals.is_empty() {
            return Err(lacking("public function"));
        }
        if flags.check_inputs.is_some() && module.func(Module::ENTRY).is_none() {
            return Err(lacking("@main to take the inputs"));
        }
        let tolerance = Tolerance::new(flags.check_tolerance, flags.check_tolerance);
        Ok(Self { compiler, originals, tolerance })
    }

    fn check(&self, original: &Original, step: Step<'_>) -> Result<(), String> {
        let pass = step.pass();
        let name = original.func.name();
        let Some(func) = step.module().func(name) else {
            return Err(format!("pass '{pass}' removed @{name}"));
        };
        let snapshot = Snapshot::new(&self.compiler, step.module(), func)
            .map_err(|error| format!("after pass '{pass}', @{name} does not compile: {error}"))?;
        let Err(change) = self.compare(&snapshot, &original.trials) else {
            return Ok(());
        };
        // The pass is not to blame if the original does not even agree with itself.
        if self.compare(&original.snapshot, &original.trials).is_err() {
            return Err(format!("cannot check @{name}: its results differ from run to run"));
        }
        Err(format!("pass '{pass}' changed @{name}: {change}"))
    }

    /// The first way in which a function fails the trials.
    fn compare(&self, snapshot: &Snapshot, trials: &[Trial]) -> Result<(), String> {
        for trial in trials {
            let results = snapshot.run(&trial.arguments, &Controls::new().timeout(trial.timeout));
            let results = results.map_err(|error| format!("it now fails: {error}"))?;
            let expected = &trial.results;
            if results.len() != expected.len() {
                return Err(format!("it has {} results, not {}", results.len(), expected.len()));
            }
            for (position, (result, expected)) in results.iter().zip(expected).enumerate() {
                if let Err(difference) = self.tolerance.compare(result, expected) {
                    return Err(format!("result {position} {difference:#}"));
                }
            }
        }
        Ok(())
    }
}

impl Instrument for Semantics {
    fn after(&mut self, step: Step<'_>) -> Result<(), Diagnostic> {
        for original in &self.originals {
            if original.may_depend_on(step.func()) {
                let outcome = self.check(original, step);
                outcome.map_err(|message| Diagnostic::new(original.func.own_loc(), message))?;
            }
        }
        Ok(())
    }
}

impl Original {
    fn new(
        compiler: &Compiler,
        module: &Module,
        func: &Func,
        flags: &Flags,
    ) -> Result<Self, String> {
        let snapshot = Snapshot::new(compiler, module, func).map_err(|error| error.to_string())?;
        let candidates = match &flags.check_inputs {
            Some(path) if **func.name() == *Module::ENTRY => vec![inputs::given(&snapshot, path)?],
            _ => inputs::random(&snapshot, flags.check_seed)?,
        };
        let mut trials = Vec::new();
        let mut failure = None;
        for arguments in candidates {
            let started = Instant::now();
            match snapshot.run(&arguments, &Controls::new().timeout(PATIENCE)) {
                Ok(results) => {
                    let timeout = PATIENCE / 10 + started.elapsed() * MAX_SLOWDOWN;
                    trials.push(Trial { arguments, results, timeout });
                }
                Err(error) => failure = Some(error),
            }
        }
        match failure {
            Some(error) if trials.is_empty() => Err(format!(
                "it fails before any pass, so give other inputs with --check-inputs: {error}"
            )),
            _ => Ok(Self { func: func.clone(), snapshot, trials }),
        }
    }

    /// Whether a pass on this function, or else on the module, may have changed it.
    fn may_depend_on(&self, changed: Option<&Func>) -> bool {
        let makes_calls = !self.func.callees().is_empty();
        makes_calls || changed.is_none_or(|func| func.name() == self.func.name())
    }
}

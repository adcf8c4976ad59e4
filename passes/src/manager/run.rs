//! One run of a pipeline on a module.

use std::mem;
use std::sync::Arc;
use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::lower::Dialect;
use tenon_ir::{Diagnostic, Func, Module, verify, verify_func};
use tenon_runtime::process::without_fork;

use super::context::{Context, Settings};
use super::deferred::deferred_functions;
use super::instrument::{Instrument, Step};
use super::pass::Action;
use super::pipeline::{Invocation, Stage};
use super::report::{Record, Report};
use super::{PassManager, levels};
use crate::fingerprint::Fingerprint;
use crate::rewrite_limit::RewriteLimit;

type Result<T = ()> = std::result::Result<T, Diagnostic>;

/// A function's name, and a pass with its settings.
type PassOnFunction = (Arc<str>, &'static str, Settings);

pub(super) struct Run<'r, 'a> {
    manager: &'r mut PassManager<'a>,
    dialects: &'r [Dialect],
    module: &'r mut Module,
    limit: Option<RewriteLimit>,
    /// Found when first needed, and again after a module pass, which may change the functions.
    deferred: Option<FxHashSet<Arc<str>>>,
    /// What a function was when a pass last said that it had no more to do there.
    fixed_points: FxHashMap<PassOnFunction, Fingerprint>,
}

impl<'r, 'a> Run<'r, 'a> {
    pub(super) fn new(
        manager: &'r mut PassManager<'a>,
        dialects: &'r [Dialect],
        module: &'r mut Module,
    ) -> Self {
        Self {
            limit: manager.max_rewrites.map(RewriteLimit::new),
            manager,
            dialects,
            module,
            deferred: None,
            fixed_points: FxHashMap::default(),
        }
    }

    pub(super) fn stages(mut self, stages: &[Stage]) -> Result<Report> {
        let mut report = Report::default();
        for stage in stages {
            let invocations = match stage {
                Stage::Module(invocation) => std::slice::from_ref(invocation),
                Stage::Functions(invocations) => invocations,
            };
            let mut records: Vec<_> = invocations.iter().map(Record::new).collect();
            match stage {
                Stage::Module(invocation) => self.invoke(invocation, None, &mut records[0])?,
                Stage::Functions(invocations) => self.on_functions(invocations, &mut records)?,
            }
            report.records.append(&mut records);
        }
        Ok(report)
    }

    /// Takes each function through all of the passes before the next one starts.
    fn on_functions(&mut self, invocations: &[Invocation], records: &mut [Record]) -> Result {
        let names: Vec<_> = self.module.funcs().map(|func| func.name().clone()).collect();
        for name in &names {
            for (invocation, record) in invocations.iter().zip(&mut *records) {
                self.invoke(invocation, Some(name), record)?;
            }
        }
        Ok(())
    }

    /// Runs a pass or a sequence on one function or, without `target`, on the module.
    fn invoke(
        &mut self,
        invocation: &Invocation,
        target: Option<&Arc<str>>,
        record: &mut Record,
    ) -> Result {
        let pass = &invocation.pass;
        if !pass.takes_source_level() && target.is_some_and(|name| self.is_deferred(name)) {
            return Ok(());
        }
        let _span = tracing::info_span!("pass", name = %pass.name()).entered();
        if !matches!(pass.action, Action::Sequence(_)) {
            return self.watched_pass(invocation, target, record);
        }

        self.notify(invocation, target, |instrument, step| instrument.before_sequence(step));
        for (member, record) in invocation.members.iter().zip(&mut record.members) {
            if target.is_none() && !member.pass.needs_the_module() {
                self.on_functions(std::slice::from_ref(member), std::slice::from_mut(record))?;
            } else {
                self.invoke(member, target, record)?;
            }
        }
        self.notify(invocation, target, |instrument, step| instrument.after_sequence(step));
        Ok(())
    }

    /// Runs a single pass between the instruments, and verifies what it leaves.
    fn watched_pass(
        &mut self,
        invocation: &Invocation,
        target: Option<&Arc<str>>,
        record: &mut Record,
    ) -> Result {
        self.notify(invocation, target, |instrument, step| instrument.before(step));

        let started = Instant::now();
        // The limit holds only inside the pass: an instrument may run pipelines of its own.
        let mut limit = self.limit.take();
        // Passes lock the constants that all compilations of a model share.
        let mut run = || without_fork(|| self.pass(invocation, target, record));
        let mut outcome = match &mut limit {
            Some(limit) => limit.enforce(invocation.pass.name(), run),
            None => run(),
        };
        self.limit = limit;
        record.running += started.elapsed();

        if outcome.is_ok() && (self.manager.verify_each || invocation.pass.is_always_verified) {
            let started = Instant::now();
            outcome = self.verify(invocation.pass.name(), target);
            record.verifying += started.elapsed();
        }

        if outcome.is_err() {
            self.notify(invocation, target, |instrument, step| instrument.after_failure(step));
            return outcome;
        }
        self.notify(invocation, target, |instrument, step| {
            if outcome.is_ok() {
                outcome = instrument.after(step);
            }
        });
        outcome
    }

    fn pass(
        &mut self,
        invocation: &Invocation,
        target: Option<&Arc<str>>,
        record: &mut Record,
    ) -> Result {
        let pass = &invocation.pass;
        let is_deferred = target.is_some_and(|name| self.is_deferred(name));
        let mut context = Context {
            settings: &invocation.settings,
            notes: &mut record.notes,
            keeps_remarks: self.manager.keeps_remarks,
            numerics: self.module.numerics(),
            dialects: self.dialects,
            surroundings: None,
            is_deferred,
            is_at_fixed_point: false,
        };
        let (transform, name) = match (&pass.action, target) {
            (Action::OnFunction(transform), Some(name)) => (transform, name),
            (Action::OnModule(transform), None) => {
                self.deferred = None;
                return transform(self.module, &mut context);
            }
            _ => unreachable!("a pipeline nests each pass under what it runs on"),
        };

        let place = function_named(self.module, name);
        levels::admit(pass, place)?;
        let key = (name.clone(), pass.name(), invocation.settings.clone());
        if self.fixed_points.get(&key).is_some_and(|&known| known == Fingerprint::of(place)) {
            return Ok(());
        }

        // The function leaves the module, so that the pass can edit the one and read the other.
        let mut func = mem::replace(place, Func::new(name.clone()));
        let mut context = Context { surroundings: Some(self.module), ..context };
        let outcome = transform(&mut func, &mut context);
        if outcome.is_ok() {
            if let Some(level) = pass.lowers_to {
                func.set_level(level);
            }
            if context.is_at_fixed_point {
                self.fixed_points.insert(key, Fingerprint::of(&func));
            }
        }
        *function_named(self.module, name) = func;
        outcome
    }

    fn verify(&self, pass: &str, target: Option<&Arc<str>>) -> Result {
        let outcome = match target.and_then(|name| self.module.func(name)) {
            Some(func) => verify_func(self.module, func),
            None => verify(self.module),
        };
        outcome.map_err(|fault| {
            let message = format!("pass '{pass}' left invalid IR: {}", fault.message());
            Diagnostic::new(fault.loc(), message)
        })
    }

    fn is_deferred(&mut self, name: &str) -> bool {
        self.deferred.get_or_insert_with(|| deferred_functions(self.module)).contains(name)
    }

    fn notify(
        &mut self,
        invocation: &Invocation,
        target: Option<&Arc<str>>,
        mut call: impl FnMut(&mut dyn Instrument, Step<'_>),
    ) {
        for instrument in &mut self.manager.instruments {
            let step = Step {
                invocation,
                dialects: self.dialects,
                module: self.module,
                func: target.and_then(|name| self.module.func(name)),
                last_rewrite: self.limit.as_ref().and_then(RewriteLimit::last),
            };
            call(instrument.as_mut(), step);
        }
    }
}

fn function_named<'m>(module: &'m mut Module, name: &str) -> &'m mut Func {
    module.func_mut(name).expect("only a module pass removes functions")
}

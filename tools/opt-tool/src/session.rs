//! Takes each part of the input through the parser, the verifier and the passes.

use std::panic::{self, AssertUnwindSafe};

use tenon_ir::text::{parse, report, report_as};
use tenon_ir::{Diagnostic, Func, Module, Op, verify};
use tenon_passes::{Instrument, PassManager, Pipeline, Registry, Report, Rewrite, Step};

use crate::expectations::{self, Severity};
use crate::files;
use crate::flags::Flags;
use crate::reproducer::Reproducer;
use crate::semantics::Semantics;

const SEPARATOR: &str = "// -----";

pub(crate) struct Session<'a> {
    pub(crate) flags: &'a Flags,
    pub(crate) registry: &'a Registry,
    pub(crate) pipeline: &'a Pipeline,
    /// The name that locations give the input.
    pub(crate) file: &'a str,
    pub(crate) text: &'a str,
}

impl Session<'_> {
    /// The output, and a report of each thing that went wrong.
    pub(crate) fn process(&self) -> (String, Vec<String>) {
        let mut outputs = Vec::new();
        let mut errors = Vec::new();
        if self.flags.split_input_file {
            for part in split(self.text) {
                outputs.push(self.process_part(&part, &mut errors));
            }
        } else {
            outputs.push(self.process_part(self.text, &mut errors));
        }
        let complaints = errors.iter().map(|error| report(error, self.file, self.text));
        (outputs.join(&format!("{SEPARATOR}\n")), complaints.collect())
    }

    /// The output of one part, which is empty if that fails.
    fn process_part(&self, part: &str, errors: &mut Vec<Diagnostic>) -> String {
        let verifies = self.flags.verify_diagnostics;
        let wants_remarks = self.flags.remarks || verifies && expectations::announces_remarks(part);
        let mut produced = Vec::new();
        let mut output = String::new();
        match self.transform(part, wants_remarks) {
            Ok((module, report)) => {
                output = self.flags.style().module(&module).to_string();
                produced.extend(report.remarks().map(|remark| (Severity::Remark, remark.clone())));
            }
            Err(error) => produced.push((Severity::Error, error)),
        }

        if verifies {
            errors.extend(expectations::mismatches(self.file, part, produced));
            return output;
        }
        for (severity, diagnostic) in produced {
            match severity {
                Severity::Error => errors.push(diagnostic),
                Severity::Remark => self.show(severity.name(), &diagnostic),
            }
        }
        output
    }

    fn transform(&self, text: &str, wants_remarks: bool) -> Result<(Module, Report), Diagnostic> {
        let mut module = parse(self.file, text)?;
        if !self.flags.allow_unregistered_dialect {
            for func in module.funcs() {
                self.refuse_unregistered_ops(func)?;
            }
        }
        verify(&module)?;

        let Some(path) = &self.flags.mlir_pass_pipeline_crash_reproducer else {
            let report = self.run_passes(&mut module, wants_remarks, None)?;
            return Ok((module, report));
        };
        let mut reproducer = Reproducer::new(&module, self.pipeline);
        let local = self.flags.mlir_pass_pipeline_local_reproducer.then_some(&mut reproducer);
        let run = AssertUnwindSafe(|| self.run_passes(&mut module, wants_remarks, local));
        let outcome = panic::catch_unwind(run);
        if !matches!(outcome, Ok(Ok(_))) {
            reproducer.write(path);
        }
        let report = outcome.unwrap_or_else(|crash| panic::resume_unwind(crash))?;
        Ok((module, report))
    }

    fn run_passes(
        &self,
        module: &mut Module,
        wants_remarks: bool,
        local_reproducer: Option<&mut Reproducer>,
    ) -> Result<Report, Diagnostic> {
        let flags = self.flags;
        let mut last_rewrite = LastRewrite(None);
        // Only verified IR is safe to run.
        let verify_each = flags.verify_each || flags.check_semantics;
        let mut manager = PassManager::default().verify_each(verify_each).remarks(wants_remarks);
        if let Some(reproducer) = local_reproducer {
            manager = manager.with(reproducer);
        }
        manager = manager.with(flags.dumps());
        if let Some(limit) = flags.max_rewrites {
            manager = manager.max_rewrites(limit).with(&mut last_rewrite);
        }
        if flags.check_semantics {
            manager = manager.with(Semantics::of(module, self.registry, flags)?);
        }
        let outcome = manager.run(self.pipeline, module);
        drop(manager);

        // A search for a wrong rewrite needs this most when the run has failed.
        if flags.max_rewrites.is_some() {
            self.show("note", &last_rewrite.describe());
        }
        let report = outcome?;
        if flags.mlir_pass_statistics {
            files::note(&report.statistics().to_string());
        }
        if flags.mlir_timing {
            files::note(&report.timing().to_string());
        }
        if !verify_each {
            verify(module)?;
        }
        Ok(report)
    }

    fn refuse_unregistered_ops(&self, func: &Func) -> Result<(), Diagnostic> {
        let is_registered = |op: &Op| {
            let mut names = self.registry.dialects().iter().map(|dialect| dialect.name());
            matches!(op.dialect(), "builtin" | "parts") || names.any(|name| name == op.dialect())
        };
        for id in func.walk(func.body()) {
            match func.op(id) {
                Op::Dispatch { body, .. } => self.refuse_unregistered_ops(body)?,
                op @ Op::Source { name, .. } if !is_registered(op) => {
                    let message = format!(
                        "'{name}' is of an unknown dialect; --allow-unregistered-dialect accepts it"
                    );
                    return Err(Diagnostic::new(func.loc(id), message));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn show(&self, severity: &str, diagnostic: &Diagnostic) {
        files::note(&report_as(severity, diagnostic, self.file, self.text));
    }
}

/// As an [`Instrument`], it keeps the latest rewrite.
struct LastRewrite(Option<Rewrite>);

impl LastRewrite {
    fn describe(&self) -> Diagnostic {
        let Some(Rewrite { number, pass, pattern, loc, .. }) = &self.0 else {
            return Diagnostic::new(&Default::default(), "no rewrite was made");
        };
        Diagnostic::new(
            loc,
            format!("the last rewrite, number {number}, was '{pattern}' in '{pass}'"),
        )
    }
}

impl Instrument for &mut LastRewrite {
    fn after(&mut self, step: Step<'_>) -> Result<(), Diagnostic> {
        self.0 = step.last_rewrite().cloned();
        Ok(())
    }

    fn after_failure(&mut self, step: Step<'_>) {
        self.0 = step.last_rewrite().cloned();
    }
}

/// The parts between separators, each after as many empty lines as keep its line numbers.
fn split(text: &str) -> Vec<String> {
    let mut parts = Vec::new();
    let mut part = String::new();
    for (index, line) in text.split_inclusive('\n').enumerate() {
        if line.trim() == SEPARATOR {
            parts.push(std::mem::replace(&mut part, "\n".repeat(index + 1)));
        } else {
            part += line;
        }
    }
    parts.push(part);
    parts
}

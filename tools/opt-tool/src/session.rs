//! Takes each part of the input through the parser, the verifier and the passes.

use std::panic::{self, AssertUnwindSafe};

use tenon_ir::text::{parse, report};
use tenon_ir::{Diagnostic, Func, Module, Op, verify};
use tenon_passes::{PassManager, Pipeline};

use crate::flags::Flags;
use crate::reproducer::Reproducer;
use crate::semantics::Semantics;
use crate::{expectations, files};

pub(crate) const SOURCE_DIALECTS: &[&str] = &["onnx", "stablehlo", "tf"];

const SEPARATOR: &str = "// -----";

pub(crate) struct Session<'a> {
    pub(crate) flags: &'a Flags,
    pub(crate) pipeline: &'a Pipeline,
    pub(crate) file: &'a str,
}

impl Session<'_> {
    /// The output, and a report of each thing that went wrong.
    pub(crate) fn process(&self, text: &str) -> (String, Vec<String>) {
        let parts = if self.flags.split_input_file { split(text) } else { Vec::new() };
        let parts = parts.iter().map(String::as_str).chain(parts.is_empty().then_some(text));
        let mut output = String::new();
        let mut complaints = Vec::new();
        for (position, part) in parts.enumerate() {
            if position > 0 {
                output += &format!("{SEPARATOR}\n");
            }
            let printed = self
                .transform(part)
                .map(|module| output += &self.flags.style().module(&module).to_string());
            let errors = match self.flags.verify_diagnostics {
                true => expectations::mismatches(self.file, part, printed.err()),
                false => Vec::from_iter(printed.err()),
            };
            complaints.extend(errors.iter().map(|error| report(error, self.file, text)));
        }
        (output, complaints)
    }

    fn transform(&self, text: &str) -> Result<Module, Diagnostic> {
        let mut module = parse(self.file, text)?;
        if !self.flags.allow_unregistered_dialect {
            module.funcs().try_for_each(check_dialects)?;
        }
        verify(&module)?;
        let Some(path) = &self.flags.mlir_pass_pipeline_crash_reproducer else {
            return self.run_passes(PassManager::default(), &mut module).and(Ok(module));
        };
        let mut reproducer = Reproducer::new(&module, self.pipeline);
        let mut manager = PassManager::default();
        if self.flags.mlir_pass_pipeline_local_reproducer {
            manager = manager.with(&mut reproducer);
        }
        let outcome =
            panic::catch_unwind(AssertUnwindSafe(|| self.run_passes(manager, &mut module)));
        if !matches!(outcome, Ok(Ok(()))) {
            reproducer.write(path);
        }
        outcome.unwrap_or_else(|crash| panic::resume_unwind(crash)).and(Ok(module))
    }

    fn run_passes(&self, manager: PassManager<'_>, module: &mut Module) -> Result<(), Diagnostic> {
        let mut manager = manager
            .verify_each(self.flags.verify_each || self.flags.check_semantics)
            .with(self.flags.dumps());
        if self.flags.check_semantics {
            manager = manager.with(Semantics::of(module, self.flags)?);
        }
        let report = manager.run(self.pipeline, module)?;
        if self.flags.mlir_pass_statistics {
            files::note(&report.statistics().to_string());
        }
        if self.flags.mlir_timing {
            files::note(&report.timing().to_string());
        }
        if self.flags.verify_each { Ok(()) } else { verify(module) }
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

fn check_dialects(func: &Func) -> Result<(), Diagnostic> {
    func.walk(func.body()).into_iter().try_for_each(|id| match func.op(id) {
        Op::Dispatch { body, .. } => check_dialects(body),
        op @ Op::Source { name, .. } if !SOURCE_DIALECTS.contains(&op.dialect()) => {
            let message = format!(
                "'{name}' is of an unknown dialect; --allow-unregistered-dialect accepts it"
            );
            Err(Diagnostic::new(func.loc(id), message))
        }
        _ => Ok(()),
    })
}

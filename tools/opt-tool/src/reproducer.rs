//! Reproducers: IR followed by the pipeline that failed on it, laid out as MLIR does it.

use std::path::Path;

use tenon_ir::text::{Style, report};
use tenon_ir::{Attr, Module};
use tenon_passes::{Instrument, Pipeline, Registry, Step};

use crate::failure::Failure;
use crate::files;

/// As an [`Instrument`], it keeps only the latest pass and what that was given.
pub(crate) struct Reproducer {
    module: Module,
    pipeline: Pipeline,
}

impl Reproducer {
    pub(crate) fn new(module: &Module, pipeline: &Pipeline) -> Self {
        Self { module: module.clone(), pipeline: pipeline.clone() }
    }

    pub(crate) fn write(&self, path: &Path) {
        let module = Style::default().module(&self.module);
        let pipeline = Attr::from(self.pipeline.to_string());
        let resources = format!(
            "  external_resources: {{\n    mlir_reproducer: {{\n      pipeline: {pipeline}\n    \
             }}\n  }}"
        );
        match files::write(path, &format!("{module}\n{{-#\n{resources}\n#-}}\n")) {
            Ok(()) => files::note(&format!(
                "note: wrote a reproducer; run it with: opt-tool --run-reproducer {}",
                path.display()
            )),
            Err(failure) => files::note(failure.message()),
        }
    }
}

impl Instrument for &mut Reproducer {
    fn before(&mut self, step: Step<'_>) {
        **self = Reproducer::new(step.module(), &step.pipeline());
    }
}

/// The pipeline that the text of a reproducer holds.
pub(crate) fn pipeline(file: &str, text: &str, registry: &Registry) -> Result<Pipeline, Failure> {
    let pipeline = tenon_ir::text::reproducer_pipeline(file, text);
    let pipeline = pipeline.map_err(|error| Failure::Refused(report(&error, file, text)))?;
    Pipeline::parse(&pipeline, registry)
        .map_err(|error| Failure::Refused(report(&error, Pipeline::FILE, &pipeline)))
}

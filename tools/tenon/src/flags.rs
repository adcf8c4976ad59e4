//! The flags that several commands share.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;
use tenon::{Backend, Controls, Model, Numerics, Options, Specialize};
use tenon_driver::{Selection, Source};
use tenon_ir::Module;

use crate::mlir::{self, IfBuilt};

/// Which model, and which part of it.
#[derive(Args)]
pub struct ModelFlags {
    /// An .onnx file, a GraphDef (.pb, .pbtxt), a SavedModel folder, a JAX export, or IR
    /// text (.mlir).
    #[arg(value_name = "MODEL")]
    pub path: PathBuf,
    /// Makes these tensors the outputs, inner ones too, and prunes the rest.
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub fetch: Vec<String>,
    /// Makes these inner tensors inputs, and prunes what computes them.
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub feed: Vec<String>,
    /// The signature of a SavedModel.
    #[arg(long, value_name = "KEY")]
    pub signature: Option<String>,
    /// Binds inputs to the arrays of their names in an .npz or safetensors file, as weights.
    #[arg(long, value_name = "FILE")]
    pub parameters: Option<PathBuf>,
}

impl ModelFlags {
    /// Has the options load the part of the model that the flags choose.
    pub fn select(&self, options: Options) -> Options {
        let mut options = options.fetch(&self.fetch).feed(&self.feed);
        if let Some(path) = &self.parameters {
            options = options.parameters(path);
        }
        match &self.signature {
            Some(key) => options.signature(key),
            None => options,
        }
    }

    pub fn open(&self) -> Result<Module> {
        let selection = Selection {
            fetch: self.fetch.clone(),
            feed: self.feed.clone(),
            signature: self.signature.clone(),
            parameters: self.parameters.clone(),
        };
        Ok(tenon_driver::open(Source::Path(&self.path, Default::default()), &selection)?)
    }
}

/// A flag of every command that compiles.
#[derive(Args)]
pub struct NumericsFlag {
    /// With strict, each op rounds as it is written, and equal inputs give equal bits in every run.
    #[arg(long, value_name = "default|strict", default_value_t)]
    pub numerics: Numerics,
}

impl NumericsFlag {
    /// IR text that is marked as strict stays so, as it does when it is run.
    pub fn apply(&self, mut module: Module) -> Module {
        if self.numerics == Numerics::Strict {
            module.set_numerics(Numerics::Strict);
        }
        module
    }
}

/// How a model is compiled and run.
#[derive(Args)]
pub struct EngineFlags {
    /// How many threads a run may use [default: every core].
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<u16>>,
    /// What executes the model. For mlir, tenon must be built with that feature.
    #[arg(long, value_name = "jit|interp|mlir", default_value = "jit", value_parser = mlir::backend)]
    backend: IfBuilt<Backend>,
    /// When to compile again for the exact shapes of the inputs.
    #[arg(long, value_name = "off|background|eager", default_value_t)]
    specialize: Specialize,
    #[command(flatten)]
    numerics: NumericsFlag,
    /// Keeps code and packed weights in this folder, and takes them from there the next time.
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Fails a run that takes longer, as in 2s or 500ms. Loading does not count.
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// Fails a run that needs more, as in 1GiB or 500MB. Inputs, weights and code do not count.
    #[arg(long, value_name = "SIZE")]
    memory_limit: Option<ByteSize>,
}

impl EngineFlags {
    pub fn load(&self, model: &ModelFlags) -> Result<Model, tenon::Error> {
        self.options(model)?.load(&model.path)
    }

    pub fn threads(&self) -> Option<NonZero<u16>> {
        self.threads
    }

    pub fn limits_memory(&self) -> bool {
        self.memory_limit.is_some()
    }

    pub fn is_jit(&self) -> bool {
        matches!(self.backend, Ok(Backend::Jit))
    }

    pub fn options(&self, model: &ModelFlags) -> Result<Options, tenon::Error> {
        Ok(model.select(self.for_any_model()?))
    }

    /// The options that do not select a part of a model.
    pub fn for_any_model(&self) -> Result<Options, tenon::Error> {
        let backend = self.backend.clone()?;
        let is_mlir = !matches!(backend, Backend::Jit | Backend::Interp);
        let specialize = match self.specialize {
            // LLVM must not be at work on another thread when the process exits.
            Specialize::Background if is_mlir => Specialize::Off,
            chosen => chosen,
        };
        let mut options =
            Options::new().backend(backend).specialize(specialize).numerics(self.numerics.numerics);
        if let Some(folder) = &self.cache {
            options = options.cache(folder);
        }
        if let Some(count) = self.threads {
            options = options.threads(count.get().into());
        }
        Ok(options)
    }

    /// For a run that starts now.
    pub fn controls(&self) -> Controls {
        let mut controls = Controls::new();
        if let Some(timeout) = self.timeout {
            controls = controls.timeout(timeout);
        }
        if let Some(limit) = self.memory_limit {
            controls = controls.memory_limit(limit.as_u64().try_into().unwrap_or(usize::MAX));
        }
        controls
    }
}

//! How a model is loaded.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tenon_driver::{Profiler, Selection, Settings, Source};
use tenon_model_files::{Reading, Unchanging};
use tenon_runtime::threads::Threads;

use crate::{Backend, Compiler, Error, Model, Numerics, Pool, Specialize};

/// How a model is loaded. One value can load many models, which then share the threads that it
/// names.
///
/// ```no_run
/// let model = tenon::Options::new().fetch(["logits"]).threads(4).load("model.onnx")?;
/// # Ok::<(), tenon::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    selection: Selection,
    compiler: Compiler,
    backend: Backend,
    specialize: Specialize,
    numerics: Numerics,
    threads: Option<Threads>,
    cache: Option<PathBuf>,
    reading: Reading,
    maps_files: bool,
    profiler: Option<Profiler>,
}

impl Options {
    /// The model's own outputs, the JIT, every core, and specialisation in the background.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes these tensors the outputs, inner ones too, and leaves out what they do not need.
    pub fn fetch(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.selection.fetch = names.into_iter().map(Into::into).collect();
        self
    }

    /// Makes these inner tensors inputs, and leaves out what only they needed.
    pub fn feed(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.selection.feed = names.into_iter().map(Into::into).collect();
        self
    }

    /// Binds inputs to the arrays of their names in an `.npz` or safetensors file. They are then no
    /// inputs any more, but weights like the model's own.
    ///
    /// The input `params['dense']['kernel']` of a JAX export also answers to `dense/kernel` and to
    /// `dense.kernel`, with or without `params` before it.
    pub fn parameters(mut self, path: impl Into<PathBuf>) -> Self {
        self.selection.parameters = Some(path.into());
        self
    }

    /// Chooses a signature of a SavedModel.
    pub fn signature(mut self, key: impl Into<String>) -> Self {
        self.selection.signature = Some(key.into());
        self
    }

    /// Lets a run use `count` threads, the caller's included. The others start when first needed,
    /// and sleep when idle.
    pub fn threads(self, count: usize) -> Self {
        Self { threads: Some(Threads::new(count)), ..self }
    }

    /// As [`Self::threads`], but takes the other threads from your own pool.
    ///
    /// ```
    /// struct Spawner;
    ///
    /// impl tenon::Pool for Spawner {
    ///     fn spawn(&self, work: Box<dyn FnOnce() + Send>) {
    ///         std::thread::spawn(work); // or `rayon::spawn(work)`
    ///     }
    /// }
    ///
    /// let options = tenon::Options::new().pool(4, std::sync::Arc::new(Spawner));
    /// ```
    pub fn pool(self, count: usize, pool: Arc<dyn Pool>) -> Self {
        Self { threads: Some(Threads::with_pool(count, pool)), ..self }
    }

    /// Compiles with source ops or passes of your own.
    pub fn compiler(self, compiler: Compiler) -> Self {
        Self { compiler, ..self }
    }

    /// Chooses what executes the model.
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Chooses when the model is compiled again for exact shapes.
    pub fn specialize(self, specialize: Specialize) -> Self {
        Self { specialize, ..self }
    }

    /// Chooses which liberties the compiler may take with floating-point arithmetic.
    ///
    /// With [`Numerics::Strict`], equal inputs give equal bits in every run, so nothing is
    /// specialised in the background. IR text that was printed from a strict model is strict
    /// whatever is chosen here.
    pub fn numerics(self, numerics: Numerics) -> Self {
        Self { numerics, ..self }
    }

    /// Keeps machine code and packed weights in a folder, so that a later load of the same model, in
    /// any process, takes them from there. The folder is made if need be.
    ///
    /// It holds code, so loading fails if other users can write it. A cache that is damaged, stale
    /// or cannot be written costs only time. A [compiler](Self::compiler) with ops or passes of your
    /// own does without it.
    pub fn cache(self, folder: impl Into<PathBuf>) -> Self {
        Self { cache: Some(folder.into()), ..self }
    }

    /// For `tenon bench --profile`.
    #[doc(hidden)]
    pub fn profiler(self, profiler: Profiler) -> Self {
        Self { profiler: Some(profiler), ..self }
    }

    /// Maps an ONNX file or a JAX export itself, instead of a private copy in the temporary folder.
    /// A large model then loads sooner, and needs no room there. External data is copied all the
    /// same.
    ///
    /// # Safety
    /// The file must not be overwritten or shortened while the model lives: that kills the process,
    /// or changes its results. Renaming another file over it is safe.
    #[allow(unsafe_code)]
    pub unsafe fn map_files(self) -> Self {
        // SAFETY: the caller vouches for the files.
        let promise = unsafe { Unchanging::promise() };
        Self { reading: Reading::Mapped(promise), maps_files: true, ..self }
    }

    /// Compiles an ONNX file, a GraphDef, a SavedModel folder, a JAX export or IR text. It starts
    /// no thread.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Model, Error> {
        self.compile(Source::Path(path.as_ref(), self.reading))
    }

    /// Compiles an ONNX model without external data, a binary GraphDef, or IR text. A `Vec<u8>` is
    /// not copied.
    pub fn load_bytes(&self, bytes: impl Into<Vec<u8>>) -> Result<Model, Error> {
        self.compile(Source::Bytes(bytes.into().into()))
    }

    fn compile(&self, source: Source) -> Result<Model, Error> {
        let every_core =
            || Threads::new(std::thread::available_parallelism().map_or(1, NonZero::get));
        let threads = self.threads.clone().unwrap_or_else(every_core);
        let settings = Settings {
            compiler: self.compiler.clone(),
            backend: self.backend,
            specialize: self.specialize,
            numerics: self.numerics,
            threads,
            profiler: self.profiler.clone(),
            maps_files: self.maps_files,
        };
        let cache = self.cache.as_deref();
        tenon_driver::load(source, &self.selection, settings, cache).and_then(Model::new)
    }
}

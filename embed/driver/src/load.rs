//! From a model's files to a [`Program`], by way of the compilation cache if there is one.
//!
//! Only an import can tell which files a model has, so it takes two steps to find a model in the
//! cache:
//!
//! 1. The file of its graph, with the options, names a list of the other reads that its last import
//!    made: external data, parts of a checkpoint, vocabularies.
//! 2. What those reads give now names the model's record.
//!
//! So a record is found only if every byte that its import saw is still the same.

use std::io;
use std::path::Path;

use tenon_cache::{Digest, Digester, Entry, Store};
use tenon_model_files::{Folder, NameHints, Reference, UnreadModel, stream_file};
use tenon_runtime::exec::layout;
use tenon_runtime::pages::set_aside;
use tenon_runtime::process::without_fork;
use tenon_runtime::target::Target;

use crate::error::Error;
use crate::guard::guarded;
use crate::open::{Opened, Selection, Source, open};
use crate::program::{Program, Settings};
use crate::source::SourceModule;
use crate::variant::Backend;

/// Opens and compiles a model. `cache` is the folder of a compilation cache.
pub fn load(
    source: Source,
    selection: &Selection,
    settings: Settings,
    cache: Option<&Path>,
) -> Result<Program, Error> {
    let store = cache.map(open_store).transpose()?;
    if matches!(source, Source::Path(path, _) if !path.is_file() && !path.is_dir()) {
        // A pipe can be read only once. Its writer may be the very process that is forked, so forks
        // are not held up for it either.
        return Program::new(open(source, selection)?, settings);
    }
    let store = store.filter(|_| can_be_cached(&settings));
    let Some(search) = store.and_then(|store| Search::new(&store, &source, selection, &settings))
    else {
        // The importers fill lazy statics.
        return Program::new(without_fork(|| open(source, selection))?, settings);
    };

    if let Some((module, entry)) = guarded(|| Ok(search.find(&source)))? {
        return Program::compile(module, settings, Some(entry));
    }
    let (module, entry) = without_fork(|| guarded(|| search.import(source)))?;
    let module = SourceModule::prepare(module, &settings)?;
    let program = Program::compile(module, settings, entry.clone())?;
    if let Some(entry) = entry {
        guarded(|| {
            program.source().save(&entry);
            Ok(())
        })?;
    }
    Ok(program)
}

/// Fails if every load with this cache would, as when others can write the folder.
pub fn check_cache(folder: &Path) -> Result<(), Error> {
    open_store(folder).map(drop)
}

fn open_store(folder: &Path) -> Result<Store, Error> {
    let target = Target::checked_host().map_err(|error| Error::model(error.to_string()))?;
    Store::open(folder, &(env!("TENON_BUILD"), layout::ALL, target.identity()))
        .map_err(Error::model)
}

/// No key could stand for the code of a user's own passes, and probes are addresses of this process.
fn can_be_cached(settings: &Settings) -> bool {
    settings.backend == Backend::Jit
        && settings.compiler.is_standard()
        && settings.profiler.is_none()
}

/// The search for one model in a cache.
struct Search<'a> {
    selection: &'a Selection,
    /// It stands for all that decides the model but its own files.
    options: Entry,
    parameters: Option<Digest>,
    /// `None` for a model in memory.
    files: Option<UnreadModel>,
}

impl<'a> Search<'a> {
    /// `None` if a file cannot be read, for which the import has the words.
    fn new(
        store: &Store,
        source: &Source,
        selection: &'a Selection,
        settings: &Settings,
    ) -> Option<Self> {
        let files = match source {
            Source::Path(path, _) => Some(UnreadModel::at(path)?),
            Source::Bytes(_) => None,
        };
        let name: Option<&NameHints> = files.as_ref().map(|files| &files.name);
        let parameters = parameters_digest(store, selection).ok()?;
        let Selection { fetch, feed, signature, parameters: _ } = selection;
        let options = store.entry(&(name, fetch, feed, signature, parameters, settings.numerics));
        Some(Self { selection, options, parameters, files })
    }

    fn find(&self, source: &Source) -> Option<(SourceModule, Entry)> {
        let _span = tracing::info_span!("find in cache").entered();
        let store = self.options.store();
        let no_folder = Folder::none();
        let (graph, folder) = match (source, &self.files) {
            (Source::Bytes(bytes), _) => (store.digest(bytes), &no_folder),
            (Source::Path(..), files) => {
                let UnreadModel { graph, folder, .. } = files.as_ref()?;
                (digest_of(store, |sink| stream_file(graph, sink)).ok()?, folder)
            }
        };
        let list = self.options.child(&graph);
        let references: Vec<Reference> = list.record()?;
        let replay = |reference| digest_of(store, |sink| folder.stream(reference, sink)).ok();
        let digests: Vec<_> = references.iter().map(replay).collect();
        let entry = model_entry(&list, &references, &digests);
        Some((SourceModule::restore(&entry)?, entry))
    }

    /// The model, and its entry if it can have one. That is named by the bytes that were imported,
    /// and not by those that [`Self::find`] saw, since a file may have been replaced in between.
    fn import(&self, source: Source) -> Result<(tenon_ir::Module, Option<Entry>), Error> {
        let _span = tracing::info_span!("import").entered();
        let store = self.options.store();
        let mut opened = Opened::new(source)?;
        opened.file.folder.start_log();
        let module = opened.import(self.selection)?;
        if parameters_digest(store, self.selection).ok() != Some(self.parameters) {
            return Ok((module, None));
        }

        let digest = |bytes: &[u8]| {
            let digest = store.digest(bytes);
            set_aside(bytes);
            digest
        };
        let list = self.options.child(&digest(&opened.file.bytes));
        let reads = opened.file.folder.into_log().into_iter();
        let (references, digests): (Vec<_>, Vec<_>) =
            reads.map(|(reference, bytes)| (reference, bytes.as_deref().map(digest))).unzip();
        if list.record::<Vec<Reference>>().is_none_or(|known| known != references) {
            list.put_record(&references);
        }
        Ok((module, Some(model_entry(&list, &references, &digests))))
    }
}

/// A read that failed has no digest.
fn model_entry(list: &Entry, references: &[Reference], digests: &[Option<Digest>]) -> Entry {
    list.child(&(references, digests))
}

fn parameters_digest(store: &Store, selection: &Selection) -> io::Result<Option<Digest>> {
    let path = selection.parameters.as_deref();
    path.map(|path| digest_of(store, |sink| stream_file(path, sink))).transpose()
}

fn digest_of(
    store: &Store,
    write: impl FnOnce(&mut Digester) -> io::Result<()>,
) -> io::Result<Digest> {
    let mut digester = store.digester();
    write(&mut digester)?;
    Ok(digester.digest())
}

//! Loads one version of a model, with all its signatures, and warms it up.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tenon::{CancelHandle, Options};
use tenon_driver::Program;
use tokio::time::Instant;

use super::{Fingerprint, layout, twins};
use crate::allowance::Allowance;
use crate::batching::Batcher;
use crate::config::{self, Config, Warmup};
use crate::flags::Flags;
use crate::metrics::Metrics;
use crate::refusal::Refusal;
use crate::request::{SequenceId, SequenceStep};
use crate::served::{DEFAULT_SIGNATURE, Served, Signature};

pub struct Loader {
    options: Options,
    /// A run of a warm-up has the limits of a request.
    timeout: Duration,
    memory_limit: usize,
    pub(super) metrics: Arc<Metrics>,
}

/// One version on the disk.
pub struct Source<'a> {
    pub name: &'a str,
    pub version: u64,
    pub model_folder: &'a Path,
    pub folder: &'a Path,
    pub config: &'a Arc<Config>,
    /// Taken before the configuration was read.
    pub fingerprint: Fingerprint,
    /// The version whose requests it may take over.
    pub predecessor: Option<&'a Served>,
}

type Signatures = BTreeMap<String, Result<Arc<Signature>, Refusal>>;

/// Of all that a version is loaded from.
pub fn fingerprint(model_folder: &Path, version_folder: &Path) -> Fingerprint {
    let shared = [config::FILE_NAME, config::WARMUP_FOLDER, config::STATE_FOLDER];
    let shared = shared.map(|name| model_folder.join(name));
    Fingerprint::of(shared.iter().map(|path| &**path).chain([version_folder]))
}

impl Loader {
    pub fn new(flags: &Flags, metrics: Arc<Metrics>) -> Result<Self> {
        // A cache that is refused is no fault of one model, so it stops the start in any case.
        if let Some(folder) = &flags.cache {
            tenon_driver::check_cache(folder)?;
        }
        Ok(Self {
            options: flags.options(),
            timeout: flags.timeouts().request,
            memory_limit: flags.memory_limit,
            metrics,
        })
    }

    pub(super) fn load(&self, source: &Source) -> Result<Served> {
        let config = source.config;
        let path = layout::model_in(source.folder, config)?;
        let keys = tenon_driver::signatures(&path)?;
        let default_key = match (&config.signature, &keys[..]) {
            (Some(key), _) | (None, [key]) => key,
            (None, _) => DEFAULT_SIGNATURE,
        };
        let mut signatures = self.load_signatures(source, &path, &keys, default_key)?;
        for (key, outcome) in &mut signatures {
            let Err(refusal) = outcome else {
                continue;
            };
            // A file that only this signature reads may have yet to be copied.
            if source.predecessor.is_some_and(|old| old.signature(Some(key)).is_ok()) {
                bail!("signature {key:?}, which is served now, does not load: {refusal}");
            }
            let error = refusal.message();
            let Source { name: model, version, .. } = *source;
            tracing::warn!(model, version, signature = key, error, "signature is not served");
            *refusal = refusal.clone().of(format_args!("signature {key:?} is not served"));
        }
        ensure!(signatures.values().any(Result::is_ok), "none of its signatures can be served");

        // A file that was still being written may have loaded all the same, with other weights.
        let is_unchanged = fingerprint(source.model_folder, source.folder) == source.fingerprint;
        ensure!(is_unchanged, "its files changed while it was being loaded");
        Ok(Served {
            name: source.name.to_owned(),
            version: source.version,
            config: config.clone(),
            signatures,
            default_signature: default_key.to_owned(),
            fingerprint: source.fingerprint,
            batcher: Batcher::default(),
            statistics: self.metrics.statistics(source.name),
        })
    }

    /// Only the default signature must load. Another that Tenon cannot run, such as one for
    /// training, is no reason to serve none.
    fn load_signatures(
        &self,
        source: &Source,
        path: &Path,
        keys: &[String],
        default_key: &str,
    ) -> Result<Signatures> {
        let options = match layout::parameters_in(source.folder)? {
            Some(parameters) => self.options.clone().parameters(parameters),
            None => self.options.clone(),
        };
        let with_key = |key: &str| options.clone().signature(key);
        let plain = |model| {
            Arc::new(Signature { model, config: Arc::default(), initial_state: Vec::new() })
        };
        // The default comes first, so that it is nobody's twin.
        let mut keys: Vec<_> = keys.iter().map(String::as_str).collect();
        keys.sort_by_key(|&key| key != default_key);
        let twins = twins::find(path, &keys);

        let mut signatures = Signatures::new();
        let configured_key = source.config.signature.as_deref();
        if keys.len() < 2 || keys.contains(&default_key) || configured_key.is_some() {
            // Unnamed if it can be, as `tenon compile` has put it in a cache.
            let options = configured_key.map_or_else(|| options.clone(), with_key);
            let signature = self.configure(options.load(path)?, source)?;
            signatures.insert(default_key.to_owned(), Ok(Arc::new(signature)));
        }
        for key in keys.into_iter().filter(|&key| key != default_key && !twins.contains_key(key)) {
            let signature = with_key(key).load(path).map(plain);
            signatures.insert(key.to_owned(), signature.map_err(Refusal::from));
        }
        refuse_shared_variables(path, &mut signatures, default_key)?;
        // Clones of a model share its variables, so a twin is in nobody's way.
        for (twin, original) in twins {
            let signature = signatures[original].clone().map(|it| plain(it.model.clone()));
            signatures.insert(twin.to_owned(), signature);
        }
        Ok(signatures)
    }

    /// Applies the configuration to the signature that it describes.
    fn configure(&self, model: tenon::Model, source: &Source) -> Result<Signature> {
        let config = source.config;
        let mut signature = Signature { model, config: config.clone(), initial_state: Vec::new() };
        if let Some(reason) =
            config.batching.as_ref().and_then(|_| signature.obstacle_to_batching())
        {
            tracing::warn!(model = source.name, version = source.version, reason, "not batched");
        }
        if let Some(sequencing) = &config.sequencing {
            let folder = source.model_folder.join(config::STATE_FOLDER);
            for state in &sequencing.state {
                if let Some(filling) = &state.initial {
                    let rows = config.max_batch_size.map(|_| 1);
                    let tensor = filling.tensor(rows, &folder, &mut self.allowance());
                    let tensor = tensor.with_context(|| format!("state {:?}", state.input))?;
                    signature.initial_state.push((state.input.clone(), tensor));
                }
            }
            for input in sequencing.controls.iter().map(|control| &control.input) {
                let exists = signature.model.inputs().iter().any(|port| port.name() == input);
                ensure!(exists, "the model has no input {input:?} for control_input");
            }
            // The first session checks the state, and compiles for it.
            signature.session().context("sequence_batching")?;
        }
        let folder = source.model_folder.join(config::WARMUP_FOLDER);
        for warmup in &config.warmups {
            self.warm_up(&signature, warmup, &folder)
                .with_context(|| format!("model_warmup {:?}", warmup.name))?;
        }
        Ok(signature)
    }

    fn warm_up(&self, signature: &Signature, warmup: &Warmup, folder: &Path) -> Result<()> {
        let config = &signature.config;
        let mut allowance = self.allowance();
        let step = SequenceStep { id: SequenceId::Number(1), is_start: true, is_end: false };
        let mut inputs = signature.controls(&step)?;
        for (name, filling) in &warmup.inputs {
            // Triton's samples list these too.
            if config.sequencing.as_ref().is_some_and(|sequencing| sequencing.supplies(name)) {
                continue;
            }
            let tensor = filling.tensor(warmup.rows, folder, &mut allowance);
            let mut tensor = tensor.with_context(|| format!("input {name:?}"))?;
            signature.reshape_input(name, &mut tensor)?;
            inputs.push((name, tensor));
        }

        // A session, so that the model's own variables stay as they were saved.
        let has_state = config.sequencing.is_some() || !signature.model.variables().is_empty();
        let session = has_state.then(|| signature.session()).transpose()?;
        // So often that the shapes count as recurring, and get code of their own.
        for _ in 0..warmup.runs.max(Program::RECURRENCES as usize) {
            allowance.deadline = Instant::now() + self.timeout;
            let inputs = inputs.iter().cloned();
            match &session {
                Some(session) => session.run_with(inputs, &allowance.controls())?,
                None => signature.model.run_with(inputs, &allowance.controls())?,
            };
        }
        signature.model.wait_for_specialization();
        Ok(())
    }

    fn allowance(&self) -> Allowance {
        Allowance::new(Instant::now() + self.timeout, self.memory_limit, CancelHandle::new())
    }
}

/// Each signature is compiled with its own copy of the variables, so one would not see what another
/// writes, as it does in TensorFlow. Of such a pair, only the default signature is served.
fn refuse_shared_variables(
    path: &Path,
    signatures: &mut Signatures,
    default_key: &str,
) -> Result<()> {
    if signatures.len() < 2 {
        return Ok(());
    }
    let mut usages = Vec::new();
    for (key, signature) in signatures.iter().filter_map(|(key, it)| Some((key, it.as_ref().ok()?)))
    {
        let mut usage = tenon_driver::variable_use(path, key)?;
        // The compiler has found that the writes to what it reads can never run.
        if signature.model.variables().is_empty() {
            usage.written.retain(|name| !usage.read.contains(name));
        }
        usages.push((key.clone(), usage));
    }
    for (writer, writes) in &usages {
        for (reader, reads) in usages.iter().filter(|(reader, _)| reader != writer) {
            let Some(variable) = writes.written.intersection(&reads.read).next() else {
                continue;
            };
            let refusal = Refusal::bad_request(format!(
                "{writer:?} writes the variable {variable:?} and {reader:?} reads it, \
                 but signatures cannot share what they write"
            ));
            for key in [writer, reader].into_iter().filter(|&key| key != default_key) {
                signatures.insert(key.clone(), Err(refusal.clone()));
            }
        }
    }
    Ok(())
}

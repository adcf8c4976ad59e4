//! What the Open Inference Protocol and Triton's extensions say of the server and its models, alike
//! over HTTP and gRPC.

use std::sync::Arc;

use tenon::Port;
use tokio::time::Instant;

use crate::Server;
use crate::config::{Batching, Config, Extents, Sequencing, Shapes, VersionPolicy};
use crate::queue::on_time;
use crate::refusal::Refusal;
use crate::repository::Entry;
use crate::served::Served;
use crate::tensors::Datatype;
use crate::wire::{self, sequence_batching, version_policy};

const PLATFORM: &str = "tenon";
const EXTENSIONS: [&str; 6] = [
    "binary_tensor_data",
    "model_configuration",
    "model_repository",
    "sequence",
    "sequence(string_id)",
    "statistics",
];

/// An input or output as clients are to see it, as far as that is known before a run.
pub struct TensorType {
    pub datatype: Option<Datatype>,
    pub extents: Option<Extents>,
}

impl TensorType {
    /// What the compiler has proved comes first. The gaps are filled from the configuration, and
    /// then from what the model's file declares.
    pub fn of(port: &Port, configured: Option<&Shapes>) -> Self {
        let declared = port.declared();
        let datatype = match port.element_type() {
            Some(_) => Datatype::of_port(port),
            None => Datatype::of_port(declared),
        };
        let extents = match configured {
            Some(shapes) if shapes.for_model.is_some() => Some(shapes.for_clients.clone()),
            // A variable extent there is meant, so the model's file has nothing to add.
            Some(shapes) => refine(port.shape(), Some(shapes.for_clients.clone())),
            None => refine(port.shape(), declared.shape()),
        };
        Self { datatype, extents }
    }

    /// The protocol has no way to say that a rank is unknown. One variable extent is the nearest.
    fn shape(&self) -> Vec<i64> {
        self.extents.as_deref().map_or(vec![-1], signed)
    }

    fn config_type(&self) -> i32 {
        self.datatype.map_or(wire::DataType::TypeInvalid, Datatype::in_config).into()
    }
}

/// A hint of another rank is wrong, and is left aside.
fn refine(known: Option<Extents>, hint: Option<Extents>) -> Option<Extents> {
    match (known, hint) {
        (Some(known), Some(hint)) if known.len() == hint.len() => {
            Some(known.into_iter().zip(hint).map(|(known, hint)| known.or(hint)).collect())
        }
        (known, hint) => known.or(hint),
    }
}

/// With -1 for a variable extent.
pub fn signed(extents: &[Option<usize>]) -> Vec<i64> {
    extents.iter().map(|extent| extent.map_or(-1, |extent| extent as i64)).collect()
}

pub fn server() -> wire::ServerMetadata {
    wire::ServerMetadata {
        name: PLATFORM.to_owned(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        extensions: EXTENSIONS.map(str::to_owned).into(),
    }
}

/// Of the last of `versions`. The protocol lists the inputs that are required, so those with
/// defaults are left out.
pub fn metadata(versions: &[Arc<Served>]) -> Result<wire::ModelMetadata, Refusal> {
    let served = versions.last().expect("a model is served in at least one version");
    let signature = served.signature(None)?;
    let config = &signature.config;
    let describe = |port: &Port, configured| {
        let ty = TensorType::of(port, configured);
        let datatype = ty.datatype.map_or("UNKNOWN", |datatype| datatype.name).to_owned();
        wire::TensorMetadata { name: port.name().to_owned(), datatype, shape: ty.shape() }
    };
    let inputs = signature.required_inputs().map(|it| describe(it, config.inputs.get(it.name())));
    let outputs = signature.outputs().map(|it| describe(it, config.outputs.get(it.name())));
    Ok(wire::ModelMetadata {
        name: served.name.clone(),
        versions: versions.iter().map(|served| served.version.to_string()).collect(),
        platform: PLATFORM.to_owned(),
        inputs: inputs.collect(),
        outputs: outputs.collect(),
    })
}

/// The configuration that is in effect, with the model's own inputs and outputs.
pub fn config(served: &Served) -> Result<wire::ModelConfig, Refusal> {
    let signature = served.signature(None)?;
    let config = &signature.config;
    let or_ours = |name: &str| if name.is_empty() { PLATFORM } else { name }.to_owned();
    let setting = |value: &String| wire::Setting { string_value: value.clone() };
    let warmups = config.warmups.iter().map(|warmup| wire::Warmup {
        name: warmup.name.clone(),
        batch_size: warmup.rows.unwrap_or(1) as u32,
        count: warmup.runs as u32,
    });
    Ok(wire::ModelConfig {
        name: served.name.clone(),
        platform: or_ours(&config.platform),
        backend: or_ours(&config.backend),
        version_policy: Some(policy(&config.versions)),
        max_batch_size: config.max_batch_size.unwrap_or(0) as i32,
        input: signature.inputs().map(|port| input(port, config)).collect(),
        output: signature.outputs().map(|port| output(port, config)).collect(),
        default_model_filename: config.model_name.clone().unwrap_or_default(),
        dynamic_batching: config.batching.as_ref().map(batching),
        sequence_batching: config.sequencing.as_ref().map(sequencing),
        parameters: config.parameters.iter().map(|(key, it)| (key.clone(), setting(it))).collect(),
        model_warmup: warmups.collect(),
    })
}

fn input(port: &Port, config: &Config) -> wire::Input {
    let shapes = config.inputs.get(port.name());
    let ty = TensorType::of(port, shapes);
    let format = config.formats.get(port.name()).copied().unwrap_or(wire::Format::None);
    wire::Input {
        name: port.name().to_owned(),
        data_type: ty.config_type(),
        format: format.into(),
        dims: without_batch(ty.shape(), config),
        reshape: reshape(shapes, config),
        optional: port.is_optional(),
    }
}

fn output(port: &Port, config: &Config) -> wire::Output {
    let shapes = config.outputs.get(port.name());
    let ty = TensorType::of(port, shapes);
    wire::Output {
        name: port.name().to_owned(),
        data_type: ty.config_type(),
        dims: without_batch(ty.shape(), config),
        reshape: reshape(shapes, config),
    }
}

fn reshape(shapes: Option<&Shapes>, config: &Config) -> Option<wire::Reshape> {
    Some(wire::Reshape { shape: without_batch(signed(shapes?.for_model.as_ref()?), config) })
}

fn without_batch(shape: Vec<i64>, config: &Config) -> Vec<i64> {
    shape.into_iter().skip(config.max_batch_size.is_some().into()).collect()
}

fn policy(policy: &VersionPolicy) -> wire::VersionPolicy {
    let mut described = wire::VersionPolicy::default();
    match policy {
        VersionPolicy::All => described.all = Some(version_policy::All {}),
        VersionPolicy::Latest(count) => {
            let num_versions = (*count).try_into().unwrap_or(u32::MAX);
            described.latest = Some(version_policy::Latest { num_versions });
        }
        VersionPolicy::Specific(pinned) => {
            let versions = pinned.iter().copied().collect();
            described.specific = Some(version_policy::Specific { versions });
        }
    }
    described
}

fn batching(batching: &Batching) -> wire::DynamicBatching {
    wire::DynamicBatching {
        preferred_batch_size: batching.preferred_rows.iter().map(|&rows| rows as u32).collect(),
        max_queue_delay_microseconds: batching.delay.as_micros() as u64,
    }
}

fn sequencing(sequencing: &Sequencing) -> wire::SequenceBatching {
    let oldest = |count| sequence_batching::Oldest { max_candidate_sequences: count as u32 };
    let state = sequencing.state.iter().map(|state| sequence_batching::State {
        input_name: state.input.clone(),
        output_name: state.output.clone(),
    });
    wire::SequenceBatching {
        max_sequence_idle_microseconds: sequencing.max_idle.as_micros() as u64,
        oldest: sequencing.max_count.map(oldest),
        state: state.collect(),
    }
}

pub fn statistics(versions: &[Arc<Served>]) -> wire::StatisticsResponse {
    let describe = |it: &Arc<Served>| it.statistics.describe(&it.name, it.version);
    wire::StatisticsResponse { model_stats: versions.iter().map(describe).collect() }
}

/// Each version that is served or has failed, and each model of the folder that is not loaded.
pub async fn index(
    server: &Server,
    only_ready: bool,
    deadline: Instant,
) -> Result<Vec<wire::IndexEntry>, Refusal> {
    let models = server.models.clone();
    let in_folder =
        on_time(deadline, server.queue.usher(move || models.names_in_folder())).await??;
    let mut entries = server.models.entries();
    // What is being served is worth knowing even if the folder has gone.
    for name in in_folder.into_iter().flatten() {
        entries.entry(name).or_default();
    }
    let mut index: Vec<_> = entries.iter().flat_map(|(name, it)| index_of(name, it)).collect();
    index.retain(|entry| !only_ready || entry.state == "READY");
    Ok(index)
}

fn index_of(name: &str, entry: &Entry) -> Vec<wire::IndexEntry> {
    let line = |version: Option<u64>, state: &str, reason: &str| wire::IndexEntry {
        name: name.to_owned(),
        version: version.map_or(String::new(), |version| version.to_string()),
        state: state.to_owned(),
        reason: reason.to_owned(),
    };
    let mut lines: Vec<_> = entry.versions.keys().map(|&it| line(Some(it), "READY", "")).collect();
    lines.extend(entry.failures.iter().map(|it| line(it.version, "UNAVAILABLE", &it.reason)));
    if lines.is_empty() {
        let reason = if entry.is_unloaded { "unloaded" } else { "not loaded" };
        lines.push(line(None, "UNAVAILABLE", reason));
    }
    lines
}

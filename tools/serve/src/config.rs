//! Triton's `config.pbtxt`. Each of its fields is honoured, is refused, or cannot change an answer.
//!
//! A name that Triton's schema lacks is an error, as it is there: a misspelt pin must not serve
//! another version.

mod shapes;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use tenon_protobuf_text::{Field, Message};

pub use shapes::Shapes;

pub const FILE_NAME: &str = "config.pbtxt";

/// The backends that do nothing but run a file of a format that Tenon reads.
const PLAIN_BACKENDS: [&str; 3] = ["onnxruntime", "openvino", "tensorflow"];

/// Each such platform, and the name that its model has by default.
const PLATFORMS: [(&str, &str); 3] = [
    ("onnxruntime_onnx", "model.onnx"),
    ("tensorflow_graphdef", "model.graphdef"),
    ("tensorflow_savedmodel", "model.savedmodel"),
];

/// The fields of an input or output. Only `name`, `dims` and `reshape` are read. The model itself
/// says what `data_type` and `optional` repeat, `label_filename` serves classification, which a
/// request is refused for, and the others are hints for batching and for GPUs.
const PORT_FIELDS: [&str; 10] = [
    "allow_ragged_batch",
    "data_type",
    "dims",
    "format",
    "is_non_linear_format_io",
    "is_shape_tensor",
    "label_filename",
    "name",
    "optional",
    "reshape",
];

/// The default is what a model without the file gets.
#[derive(Default)]
pub struct Config {
    pub versions: VersionPolicy,
    /// The model's file or folder within each version.
    pub model_name: Option<String>,
    /// The name to prefer if `model_name` gives none.
    pub platform_model_name: Option<&'static str>,
    pub signature: Option<String>,
    /// Whether the first axis of each input and output counts samples.
    pub has_batch_axis: bool,
    pub inputs: BTreeMap<String, Shapes>,
    /// They do not hide the model's other outputs, which a client can ignore.
    pub outputs: BTreeMap<String, Shapes>,
}

pub enum VersionPolicy {
    Latest(usize),
    All,
    Specific(BTreeSet<u64>),
}

impl Default for VersionPolicy {
    fn default() -> Self {
        Self::Latest(1)
    }
}

impl Config {
    pub fn of_model(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE_NAME);
        match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => {
                Ok(Self::default())
            }
            Err(error) => Err(error).with_context(|| format!("cannot read {path:?}")),
            // Comments may be in any encoding.
            Ok(bytes) => {
                Self::parse(&String::from_utf8_lossy(&bytes)).with_context(|| format!("{path:?}"))
            }
        }
    }

    fn parse(text: &str) -> Result<Self> {
        let message = Message::parse(text)?;
        let mut config =
            Self { has_batch_axis: message.integer("max_batch_size")? > 0, ..Self::default() };
        for name in ["backend", "default_model_filename", "platform", "version_policy"] {
            message.one(name)?;
        }
        for field in message.fields() {
            config.read(field)?;
        }
        Ok(config)
    }

    fn read(&mut self, field: &Field) -> Result<()> {
        let unsupported = |why: &str| Err(field.error(&format!("is not supported: {why}")).into());
        match field.name() {
            // An empty string is the same as none.
            "backend" | "default_model_filename" | "platform" if field.text()?.is_empty() => {}
            "backend" if PLAIN_BACKENDS.contains(&field.text()?.as_str()) => {}
            "backend" => {
                return unsupported(&format!(
                    "Tenon stands in only for {}",
                    PLAIN_BACKENDS.join(", ")
                ));
            }
            "platform" => {
                let platform = field.text()?;
                let Some((_, model_name)) =
                    PLATFORMS.into_iter().find(|&(known, _)| known == platform)
                else {
                    return unsupported(&format!(
                        "Tenon stands in only for {}",
                        PLATFORMS.map(|it| it.0).join(", ")
                    ));
                };
                self.platform_model_name = Some(model_name);
            }
            "default_model_filename" => self.model_name = Some(field.text()?),
            "version_policy" => self.versions = VersionPolicy::read(field)?,
            "input" => read_port(field, self.has_batch_axis, &mut self.inputs)?,
            "output" => read_port(field, self.has_batch_axis, &mut self.outputs)?,
            "parameters" => self.read_parameter(field)?,
            "sequence_batching" => refuse_sequence_state(field)?,
            // Read before the ports, which depend on it. As a bound on a batch it changes no
            // answer.
            "max_batch_size" => {}

            "batch_input" | "batch_output" => {
                return unsupported("Tenon adds no inputs and splits no outputs");
            }
            "ensemble_scheduling" => return unsupported("a request runs one model"),
            "model_repository_agents" => {
                return unsupported("an agent could check or replace the model's files");
            }

            // A model is served under the name of its folder, which Triton requires this to be.
            "name" => {}
            // When, where and how fast requests run, and what is recorded of them.
            "dynamic_batching"
            | "instance_group"
            | "metric_tags"
            | "model_metrics"
            | "model_transaction_policy"
            | "model_warmup"
            | "optimization"
            | "response_cache" => {}
            // Files for particular GPUs.
            "cc_model_filenames" => {}
            // Libraries that implement the backend or custom ops. A model that needs such an op
            // does not load.
            "model_operations" | "runtime" => {}
            _ => bail!(field.error("is no field of Triton's model configuration")),
        }
        Ok(())
    }

    /// The parameters of the plain backends that are not named here choose threads, allocators and
    /// optimisations.
    fn read_parameter(&mut self, field: &Field) -> Result<()> {
        let entry = field.message_of(&["key", "value"])?;
        let value = match entry.one("value")? {
            Some(value) => value.message_of(&["string_value"])?.text("string_value")?,
            None => String::new(),
        };
        match (entry.text("key")?.as_str(), value.as_str()) {
            (_, "") | ("TF_GRAPH_TAG", "serve") => {}
            ("TF_SIGNATURE_DEF", key) => self.signature = Some(key.to_owned()),
            (key @ ("TF_GRAPH_TAG" | "TF_INIT_OPS_FILE"), _) => {
                bail!(field.error(&format!("has {key}, which is not supported")));
            }
            _ => {}
        }
        Ok(())
    }
}

fn read_port(
    field: &Field,
    has_batch_axis: bool,
    ports: &mut BTreeMap<String, Shapes>,
) -> Result<()> {
    let port = field.message_of(&PORT_FIELDS)?;
    // Without a shape there is nothing to keep.
    if port.all("dims").next().is_some() {
        ports.insert(port.text("name")?, Shapes::read(port, has_batch_axis)?);
    }
    Ok(())
}

/// Without these two fields, the sequence batcher only chooses which instance of a model gets a
/// request.
fn refuse_sequence_state(field: &Field) -> Result<()> {
    let known = [
        "control_input",
        "direct",
        "iterative_sequence",
        "max_sequence_idle_microseconds",
        "oldest",
        "state",
    ];
    let batching = field.message_of(&known)?;
    match batching.all("control_input").chain(batching.all("state")).next() {
        Some(stateful) => {
            bail!(stateful.error("is not supported: Tenon keeps nothing between requests"))
        }
        None => Ok(()),
    }
}

impl VersionPolicy {
    fn read(field: &Field) -> Result<Self> {
        let choice = match field.message_of(&["all", "latest", "specific"])?.fields() {
            // Triton takes a policy that chooses nothing so.
            [] => return Ok(Self::All),
            [choice] => choice,
            [_, second, ..] => bail!(second.error("is a second version policy")),
        };
        match choice.name() {
            "all" => {
                choice.message_of(&[])?;
                Ok(Self::All)
            }
            "latest" => {
                match choice.message_of(&["num_versions"])?.integer("num_versions")?.try_into() {
                    Ok(0) | Err(_) => bail!(choice.error("needs a num_versions of 1 or more")),
                    Ok(count) => Ok(Self::Latest(count)),
                }
            }
            _ => {
                let mut versions = BTreeSet::new();
                for version in choice.message_of(&["versions"])?.all("versions") {
                    versions.insert(
                        version
                            .integer()?
                            .try_into()
                            .map_err(|_| version.error("must not be negative"))?,
                    );
                }
                ensure!(!versions.is_empty(), choice.error("names no versions"));
                Ok(Self::Specific(versions))
            }
        }
    }

    /// Keeps the versions that are to be served.
    pub fn select<T>(&self, versions: &mut BTreeMap<u64, T>) -> Result<()> {
        match self {
            Self::All => {}
            Self::Latest(count) => {
                while versions.len() > *count {
                    versions.pop_first();
                }
            }
            Self::Specific(pinned) => {
                if let Some(missing) = pinned.iter().find(|version| !versions.contains_key(version))
                {
                    bail!("{FILE_NAME} names version {missing}, which has no folder");
                }
                versions.retain(|version, _| pinned.contains(version));
            }
        }
        Ok(())
    }
}

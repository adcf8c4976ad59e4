//! Triton's `config.pbtxt`. Each of its fields is honoured, is refused, or cannot change an answer.
//!
//! A name that Triton's schema lacks is an error, as it is there: a misspelt pin must not serve
//! another version.

mod batching;
mod filling;
mod sequencing;
mod shapes;
mod warmup;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result, anyhow, bail, ensure};
use tenon_protobuf_text::{Field, Message};

use crate::wire::Format;

pub use batching::Batching;
pub use sequencing::Sequencing;
pub use shapes::{Extents, Shapes};
pub use warmup::Warmup;

pub const FILE_NAME: &str = "config.pbtxt";
/// Beside it, the folders of the files that it may name.
pub const WARMUP_FOLDER: &str = "warmup";
pub const STATE_FOLDER: &str = "initial_state";

/// Keeps every time within the range of the clock.
const MAX_DURATION: Duration = Duration::from_hours(365 * 24);

/// The backends that do nothing but run a file of a format that Tenon reads.
const PLAIN_BACKENDS: [&str; 3] = ["onnxruntime", "openvino", "tensorflow"];

/// Each such platform, and the name that its model has by default.
const PLATFORMS: [(&str, &str); 3] = [
    ("onnxruntime_onnx", "model.onnx"),
    ("tensorflow_graphdef", "model.graphdef"),
    ("tensorflow_savedmodel", "model.savedmodel"),
];

/// The fields of an input or output. The model itself says what `data_type` and `optional` repeat,
/// `label_filename` serves classification, which a request is refused for, and those that begin
/// with `is_` are for GPUs.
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
    /// With one, the first axis of each input and output counts samples.
    pub max_batch_size: Option<usize>,
    pub batching: Option<Batching>,
    pub sequencing: Option<Sequencing>,
    pub warmups: Vec<Warmup>,
    pub inputs: BTreeMap<String, Shapes>,
    /// They do not hide the model's other outputs, which a client can ignore.
    pub outputs: BTreeMap<String, Shapes>,

    // These are only told to clients.
    pub platform: String,
    pub backend: String,
    pub parameters: BTreeMap<String, String>,
    pub formats: BTreeMap<String, Format>,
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
            Ok(bytes) => Self::decode(&bytes).with_context(|| format!("{path:?}")),
        }
    }

    /// Comments may be in any encoding, so that is blamed only if the file does not parse.
    fn decode(bytes: &[u8]) -> Result<Self> {
        let parsed = Self::parse(&String::from_utf8_lossy(bytes));
        match tenon_ir::text::decode(bytes) {
            Ok(_) => parsed,
            Err(encoding) => parsed.map_err(|error| anyhow!("{error:#}; also, {encoding}")),
        }
    }

    fn parse(text: &str) -> Result<Self> {
        let message = Message::parse(text)?;
        let max_batch_size = count(&message, "max_batch_size")?;
        let mut config = Self { max_batch_size, ..Self::default() };
        let single = [
            "backend",
            "default_model_filename",
            "dynamic_batching",
            "platform",
            "sequence_batching",
            "version_policy",
        ];
        for name in single {
            message.one(name)?;
        }
        if let (Some(_), Some(second)) =
            (message.one("dynamic_batching")?, message.one("sequence_batching")?)
        {
            bail!(second.error("cannot go with dynamic_batching"));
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
            "backend" if PLAIN_BACKENDS.contains(&field.text()?.as_str()) => {
                self.backend = field.text()?;
            }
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
                self.platform = platform;
            }
            "default_model_filename" => self.model_name = Some(field.text()?),
            "version_policy" => self.versions = VersionPolicy::read(field)?,
            "input" | "output" => self.read_port(field)?,
            "parameters" => self.read_parameter(field)?,
            "dynamic_batching" => self.batching = Batching::read(field, self.max_batch_size)?,
            "sequence_batching" => {
                self.sequencing = Some(Sequencing::read(field)?);
            }
            "model_warmup" => self.warmups.push(Warmup::read(field, self.max_batch_size)?),
            // Read before the fields that depend on it.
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
            "instance_group"
            | "metric_tags"
            | "model_metrics"
            | "model_transaction_policy"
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
        let key = entry.text("key")?;
        match (key.as_str(), value.as_str()) {
            (_, "") | ("TF_GRAPH_TAG", "serve") => {}
            ("TF_SIGNATURE_DEF", key) => self.signature = Some(key.to_owned()),
            (key @ ("TF_GRAPH_TAG" | "TF_INIT_OPS_FILE"), _) => {
                bail!(field.error(&format!("has {key}, which is not supported")));
            }
            _ => {}
        }
        self.parameters.insert(key, value);
        Ok(())
    }

    fn read_port(&mut self, field: &Field) -> Result<()> {
        let port = field.message_of(&PORT_FIELDS)?;
        let name = port.text("name")?;
        refuse_if_true(port, "allow_ragged_batch", "Triton would flatten the input")?;
        if let Some(format) = port.one("format")?.and_then(Field::identifier) {
            self.formats.extend(Format::from_str_name(format).map(|it| (name.clone(), it)));
        }
        // Without a shape there is nothing more to keep.
        if port.all("dims").next().is_some() {
            let ports = if field.name() == "input" { &mut self.inputs } else { &mut self.outputs };
            ports.insert(name, Shapes::read(port, self.max_batch_size.is_some())?);
        }
        Ok(())
    }
}

/// The file that a configuration names in a folder.
pub fn path_within(folder: &Path, name: &str) -> Result<PathBuf> {
    let descends = |step| matches!(step, Component::Normal(_) | Component::CurDir);
    ensure!(
        Path::new(name).components().all(descends),
        "{FILE_NAME} names {name:?}, which leads outside {folder:?}"
    );
    Ok(folder.join(name))
}

/// A field that counts something, where 0 is the same as leaving it out.
fn count(message: &Message, name: &str) -> Result<Option<usize>> {
    let Some(field) = message.one(name)? else {
        return Ok(None);
    };
    let count = i32::try_from(field.unsigned()?).map_err(|_| field.error("is too large"))?;
    Ok(Some(count as usize).filter(|&count| count > 0))
}

/// A field in microseconds, where 0 is the same as leaving it out.
fn duration(message: &Message, name: &str) -> Result<Option<Duration>> {
    let microseconds = message.one(name)?.map_or(Ok(0), Field::unsigned)?;
    Ok((microseconds > 0).then(|| Duration::from_micros(microseconds).min(MAX_DURATION)))
}

fn refuse_if_true(message: &Message, name: &str, why: &str) -> Result<()> {
    match message.one(name)? {
        Some(field) if field.boolean()? => bail!(field.error(&format!("is not supported: {why}"))),
        _ => Ok(()),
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

    pub fn allows(&self, version: u64) -> bool {
        match self {
            Self::Specific(pinned) => pinned.contains(&version),
            Self::All | Self::Latest(_) => true,
        }
    }

    /// How many of the versions that it allows are served, the highest first.
    pub fn max_count(&self) -> usize {
        match self {
            Self::Latest(count) => *count,
            Self::Specific(pinned) => pinned.len(),
            Self::All => usize::MAX,
        }
    }

    /// Fails if it pins a version that is not among `folders`.
    pub fn check_pins(&self, folders: &BTreeMap<u64, PathBuf>) -> Result<()> {
        if let Self::Specific(pinned) = self
            && let Some(missing) = pinned.iter().find(|version| !folders.contains_key(version))
        {
            bail!("{FILE_NAME} names version {missing}, which has no folder");
        }
        Ok(())
    }
}

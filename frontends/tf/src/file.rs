//! TensorFlow's files, decoded. A file of some other kind is refused with what it is and how to
//! export it.

mod checkpoint;
mod sieve;
mod table;
pub(crate) mod tensor;
mod text;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use prost::Message;

pub use checkpoint::Checkpoint;

use crate::proto::{GraphDef, MetaGraph, SavedModel, Signature};

const CHECKPOINT: &str = "this is a TensorFlow checkpoint, which holds weights but no graph: restore it into its model \
                          and export that with tf.saved_model.save(model, folder)";

/// The version of GraphDef whose ops the lowerings follow: that of TensorFlow 2.22.
const GRAPH_VERSION: i32 = 2474;

/// The key of the signature, and of its one output, that names the init op.
const INIT_SIGNATURE: &str = "__saved_model_init_op";
/// The collections that name the init op in older files, in TensorFlow's order of preference.
const INIT_COLLECTIONS: [&str; 2] = ["saved_model_main_op", "legacy_init_op"];

/// A graph, with what a SavedModel adds to it.
#[derive(Default)]
pub(crate) struct Model {
    pub graph: GraphDef,
    pub signatures: BTreeMap<String, Signature>,
    pub saved: Option<SavedVariables>,
    /// The node that runs once, after the variables are restored.
    pub init_node: Option<String>,
}

pub(crate) struct SavedVariables {
    /// The node that assigns the variables their saved values.
    pub restore_node: String,
    /// The path of the checkpoint's files, less their extensions.
    pub prefix: PathBuf,
}

impl Model {
    pub fn open(path: &Path) -> Result<Self, String> {
        if path.is_dir() {
            let mut files =
                ["saved_model.pb", "saved_model.pbtxt"].into_iter().map(|name| path.join(name));
            return Self::open(
                &files.find(|file| file.is_file()).ok_or_else(|| explain_folder(path))?,
            );
        }
        if is_checkpoint(path) {
            return Err(CHECKPOINT.into());
        }
        let bytes = read(path)?;
        let is_text =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pbtxt"));
        match (path.file_stem().is_some_and(|stem| stem == "saved_model"), is_text) {
            (true, true) => Self::from_saved_model(text::parse(&bytes, "SavedModel")?, path),
            (true, false) => Self::from_saved_model(decode(bytes, "SavedModel")?, path),
            (false, true) => Self::from_graph(text::parse(&bytes, "GraphDef")?),
            (false, false) => Self::from_graph_def(bytes),
        }
    }

    pub fn from_graph_def(bytes: Bytes) -> Result<Self, String> {
        Self::from_graph(decode(bytes, "GraphDef")?)
    }

    fn from_graph(graph: GraphDef) -> Result<Self, String> {
        if graph.node.is_empty() {
            return Err("not a TensorFlow model: its graph has no nodes".into());
        }
        if let Some(versions) =
            graph.versions.filter(|versions| versions.min_consumer > GRAPH_VERSION)
        {
            let needed = versions.min_consumer;
            return Err(format!(
                "the graph needs a reader of GraphDef version {needed}, and this is {GRAPH_VERSION}"
            ));
        }
        Ok(Self { graph, ..Self::default() })
    }

    fn from_saved_model(saved: SavedModel, file: &Path) -> Result<Self, String> {
        let meta_graph = serving_graph(saved.meta_graphs)?;
        let init_node = init_node(&meta_graph)?;
        let graph = meta_graph.graph_def.ok_or("the SavedModel holds no graph")?;
        let mut signatures = meta_graph.signature_def;
        signatures.retain(|key, _| !key.starts_with("__saved_model_"));
        let prefix = file.with_file_name("variables").join("variables");
        let saved = meta_graph
            .saver_def
            .map(|saver| SavedVariables { restore_node: saver.restore_op_name, prefix });
        Ok(Self { signatures, saved, init_node, ..Self::from_graph(graph)? })
    }
}

/// The init op, which TensorFlow 1 also calls the main op. A file may name it by one of its
/// results.
fn init_node(graph: &MetaGraph) -> Result<Option<String>, String> {
    let collection = INIT_COLLECTIONS.iter().find_map(|&key| graph.collection_def.get(key));
    let name = if let Some(signature) = graph.signature_def.get(INIT_SIGNATURE) {
        signature.outputs.get(INIT_SIGNATURE).map(|output| &output.name)
    } else if let Some(collection) = collection {
        collection
            .node_list
            .as_ref()
            .filter(|nodes| nodes.value.len() == 1)
            .map(|nodes| &nodes.value[0])
    } else {
        return Ok(None);
    };
    let name = name.ok_or("the SavedModel must name exactly one init op")?;
    let node = name.split_once(':').map_or(&**name, |(node, _)| node);
    Ok((!node.is_empty()).then(|| node.to_owned()))
}

/// An empty buffer with room for a number of bytes that a file decides.
fn reserved(size: usize) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size).map_err(|_| format!("cannot allocate {size} bytes"))?;
    Ok(bytes)
}

fn zeroed(size: usize) -> Result<Vec<u8>, String> {
    let mut bytes = reserved(size)?;
    bytes.resize(size, 0);
    Ok(bytes)
}

/// If a file that starts with `head` is of a format that is often taken for a TensorFlow model,
/// what to do about it.
pub fn identify_foreign(head: &[u8]) -> Option<&'static str> {
    match head {
        [0x89, b'H', b'D', b'F', ..] => Some(
            "this is a Keras HDF5 (.h5) file: export it as a SavedModel with \
             keras.models.load_model(file).export(folder)",
        ),
        [b'P', b'K', 3, 4, ..] => Some(
            "this is a zip archive, such as a Keras .keras file: export it as a SavedModel with \
             keras.models.load_model(file).export(folder)",
        ),
        [_, _, _, _, b'T', b'F', b'L', b'3', ..] => Some(
            "this is a TFLite file: use the SavedModel that it was converted from, or export it to ONNX with \
             tf2onnx --tflite",
        ),
        _ => None,
    }
}

fn read(path: &Path) -> Result<Bytes, String> {
    fs::read(path)
        .map(Bytes::from)
        .map_err(|error| format!("cannot read {}: {error}", path.display()))
}

fn decode<M: Message + Default>(bytes: Bytes, kind: &str) -> Result<M, String> {
    match identify_foreign(&bytes) {
        Some(advice) => Err(advice.into()),
        None => M::decode(bytes).map_err(|error| {
            format!(
                "not a valid binary TensorFlow {kind} (a text one must be named *.pbtxt): {error}"
            )
        }),
    }
}

/// Whether a path is one of a checkpoint's files, or the prefix that they share.
fn is_checkpoint(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    matches!(&*extension, "index" | "ckpt" | "meta")
        || extension.starts_with("data-")
        || path.ends_with("checkpoint")
        || !path.exists() && path.with_added_extension("index").exists()
}

fn explain_folder(folder: &Path) -> String {
    let mut files = fs::read_dir(folder).into_iter().flatten().flatten();
    if files.any(|file| is_checkpoint(&file.path())) {
        return CHECKPOINT.into();
    }
    "this folder is not a SavedModel: it holds no saved_model.pb".into()
}

/// The graph tagged `serve` (with the fewest other tags, which name devices), or the only one.
fn serving_graph(graphs: Vec<MetaGraph>) -> Result<MetaGraph, String> {
    let tags = |graph: &MetaGraph| {
        graph.meta_info_def.as_ref().map(|info| info.tags.clone()).unwrap_or_default()
    };
    let all: Vec<_> = graphs.iter().map(tags).collect();
    let serving =
        graphs.into_iter().filter(|graph| all.len() == 1 || tags(graph).contains(&"serve".into()));
    serving.min_by_key(|graph| tags(graph).len()).ok_or_else(|| {
        format!("the SavedModel has no graph with the tag \"serve\"; its tags are {all:?}")
    })
}

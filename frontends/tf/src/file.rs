//! TensorFlow's files, decoded.

mod checkpoint;
mod table;
pub(crate) mod tensor;
mod text;
mod vocabulary;

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;
use tenon_model_files::Encoding;

pub use checkpoint::Checkpoint;
pub use vocabulary::{Column, Vocabulary};

use crate::proto::{Asset, GraphDef, MetaGraph, SavedModel, Signature};

/// The version of GraphDef whose ops the lowerings follow: that of TensorFlow 2.22.
const GRAPH_VERSION: i32 = 2474;

/// The key of the signature, and of its one output, that names the init op.
const INIT_SIGNATURE: &str = "__saved_model_init_op";
/// The collections that name the init op in older files, in TensorFlow's order of preference.
const INIT_COLLECTIONS: [&str; 2] = ["saved_model_main_op", "legacy_init_op"];
/// The collection that lists the assets in older files.
const ASSET_COLLECTION: &str = "saved_model_assets";

/// A graph, with what a SavedModel adds to it.
#[derive(Default)]
pub(crate) struct Model {
    pub graph: GraphDef,
    pub signatures: BTreeMap<String, Signature>,
    /// The node that assigns the variables their saved values.
    pub restore_node: Option<String>,
    /// The node that runs once, after the variables are restored.
    pub init_node: Option<String>,
    /// The files whose paths the init op is given.
    pub assets: Vec<Asset>,
}

impl Model {
    pub fn from_graph_def(bytes: Bytes, encoding: Encoding) -> Result<Self, String> {
        Self::from_graph(decode(bytes, encoding, "GraphDef")?)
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

    pub fn from_saved_model(bytes: Bytes, encoding: Encoding) -> Result<Self, String> {
        let saved: SavedModel = decode(bytes, encoding, "SavedModel")?;
        let meta_graph = serving_graph(saved.meta_graphs)?;
        let init_node = init_node(&meta_graph)?;
        let assets = assets(&meta_graph)?;
        let graph = meta_graph.graph_def.ok_or("the SavedModel holds no graph")?;
        let mut signatures = meta_graph.signature_def;
        signatures.retain(|key, _| !key.starts_with("__saved_model_"));
        let restore_node = meta_graph.saver_def.map(|saver| saver.restore_op_name);
        Ok(Self { signatures, restore_node, init_node, assets, ..Self::from_graph(graph)? })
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

fn assets(graph: &MetaGraph) -> Result<Vec<Asset>, String> {
    if !graph.asset_file_def.is_empty() {
        return Ok(graph.asset_file_def.clone());
    }
    let listed = graph.collection_def.get(ASSET_COLLECTION).and_then(|it| it.any_list.as_ref());
    let packed = listed.iter().flat_map(|list| &list.value);
    let assets = packed.map(|packed| Asset::decode(&*packed.value)).collect::<Result<_, _>>();
    assets.map_err(|error| format!("the SavedModel lists a malformed asset: {error}"))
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

/// Decodes the message that `kind` names.
fn decode<M: Message + Default>(bytes: Bytes, encoding: Encoding, kind: &str) -> Result<M, String> {
    let binary = match encoding {
        Encoding::Binary => bytes,
        Encoding::Text => text::to_binary(&bytes, kind)
            .map_err(|cause| format!("not a valid text TensorFlow {kind}: {cause}"))?
            .into(),
    };
    M::decode(binary).map_err(|error| {
        format!("not a valid binary TensorFlow {kind} (a text one must be named *.pbtxt): {error}")
    })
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

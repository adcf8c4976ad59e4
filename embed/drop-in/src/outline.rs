//! What an ONNX file says of itself.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use bytes::Bytes;
use prost::Message;
use rustc_hash::{FxHashMap, FxHashSet};
use tenon_model_files::Format;

use crate::{Code, Error, Labels, TensorType, ValueType, wire};

/// The interface and the metadata of a model, in the file's order.
#[derive(Clone, Debug)]
pub struct Outline {
    /// The inputs that have no default.
    pub inputs: Vec<Declaration>,
    /// The inputs that have one, which ONNX Runtime calls overridable initializers.
    pub overridable: Vec<Declaration>,
    pub outputs: Vec<Declaration>,
    pub metadata: Metadata,
}

/// One input or output.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub name: String,
    pub ty: ValueType,
    /// Of an output that is a sequence of maps.
    pub labels: Option<Labels>,
}

#[derive(Clone, Debug)]
pub struct Metadata {
    pub producer: String,
    pub domain: String,
    pub description: String,
    pub graph_name: String,
    pub graph_description: String,
    /// As in ONNX Runtime, it is `i64::MAX` if the file has none.
    pub version: i64,
    pub properties: BTreeMap<String, String>,
}

impl Outline {
    /// Reads the `bytes` of a model. A `path` only helps to say what else they are.
    pub fn decode(bytes: Bytes, path: Option<&Path>) -> Result<Self, Error> {
        let (model, graph) = decode(bytes, path)?;
        let sparse = graph.sparse_initializers.iter().filter_map(|tensor| tensor.values.as_ref());
        let initialized: FxHashSet<_> =
            graph.initializers.iter().chain(sparse).map(|tensor| &tensor.name).collect();
        let inputs = graph.inputs.iter().map(Declaration::decode);
        let (mut overridable, inputs): (Vec<_>, _) =
            inputs.partition(|input| initialized.contains(&input.name));
        if model.ir_version < 4 {
            // Such files list every constant among the inputs.
            overridable.clear();
        }

        let producers = producers(&graph);
        let mut outputs: Vec<_> = graph.outputs.iter().map(Declaration::decode).collect();
        for output in &mut outputs {
            if let Some(node) = zip_map_behind(&output.name, &producers) {
                output.set_labels(Labels::of(node)?);
            }
        }
        Ok(Self { inputs, overridable, outputs, metadata: Metadata::of(&model, &graph) })
    }
}

impl Declaration {
    /// Of an input that is a map: the two inputs of the compiled model that take its keys and its
    /// values.
    pub fn map_parts(&self) -> Option<[String; 2]> {
        let is_map = matches!(self.ty, ValueType::Map(..));
        is_map.then(|| ["keys", "values"].map(|part| format!("{}.{part}", self.name)))
    }

    fn decode(declaration: &wire::Declaration) -> Self {
        let ty = ValueType::decode(declaration.ty.as_ref());
        Self { name: declaration.name.clone(), ty, labels: None }
    }

    fn set_labels(&mut self, labels: Labels) {
        let scalar = TensorType { element: tenon::ElementType::F32, shape: Some(Vec::new()) };
        let map = ValueType::Map(labels.keys.element_type(), ValueType::Tensor(scalar).into());
        self.ty = ValueType::Sequence(map.into());
        self.labels = Some(labels);
    }
}

impl Metadata {
    fn of(model: &wire::Model, graph: &wire::Graph) -> Self {
        let pair = |entry: &wire::Property| (wire::text(&entry.key), wire::text(&entry.value));
        Self {
            producer: wire::text(&model.producer),
            domain: wire::text(&model.domain),
            description: wire::text(&model.description),
            graph_name: graph.name.clone(),
            graph_description: wire::text(&graph.description),
            version: model.version.unwrap_or(i64::MAX),
            properties: model.properties.iter().map(pair).collect(),
        }
    }
}

/// The whole of a model's file.
pub fn read_file(path: &Path) -> Result<Bytes, Error> {
    fs::read(path).map(Bytes::from).map_err(|error| {
        let code = match error.kind() {
            io::ErrorKind::NotFound => Code::NoSuchFile,
            io::ErrorKind::IsADirectory => Code::InvalidProtobuf,
            _ => Code::Fail,
        };
        Error::new(code, format!("cannot read {}: {error}", path.display()))
    })
}

pub(crate) fn decode(
    bytes: Bytes,
    path: Option<&Path>,
) -> Result<(wire::Model, wire::Graph), Error> {
    let invalid = |cause: &str| Error::new(Code::InvalidProtobuf, cause);
    if bytes.get(4..8) == Some(b"ORTM") {
        return Err(Error::unsupported("ONNX Runtime's own .ort format: load the .onnx file"));
    }
    // To ONNX Runtime, no bytes are a message without a graph.
    if !bytes.is_empty() && Format::of(path, &bytes).map_err(invalid)? != Format::Onnx {
        return Err(invalid("the file is a model, but not an ONNX model"));
    }
    let mut model = wire::Model::decode(bytes).map_err(|cause| {
        invalid(&format!("the file is truncated, corrupt or not an ONNX model: {cause}"))
    })?;
    let graph =
        model.graph.take().ok_or_else(|| Error::invalid_argument("the model has no graph"))?;
    Ok((model, graph))
}

pub(crate) type Producers<'g> = FxHashMap<&'g str, &'g wire::Node>;

pub(crate) fn producers(graph: &wire::Graph) -> Producers<'_> {
    let mut producers = Producers::default();
    for node in &graph.nodes {
        let results = node.outputs.iter().filter(|name| !name.is_empty());
        producers.extend(results.map(|name| (name.as_str(), node)));
    }
    producers
}

/// The `ZipMap` whose result a name stands for, perhaps through some `Identity` nodes.
pub(crate) fn zip_map_behind<'g>(name: &str, producers: &Producers<'g>) -> Option<&'g wire::Node> {
    let mut node = *producers.get(name)?;
    // The count bounds the walk around a cycle.
    for _ in 0..producers.len() {
        match (node.domain.as_str(), node.operator.as_str()) {
            ("ai.onnx.ml", "ZipMap") => return Some(node),
            ("" | "ai.onnx", "Identity") => node = producers.get(node.inputs.first()?.as_str())?,
            _ => break,
        }
    }
    None
}

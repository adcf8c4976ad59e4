//! Values that are stored on their own, as the inputs and outputs of ONNX's test data are.

use bytes::Bytes;
use prost::Message;
use tenon_ir::{Dense, Diagnostic, Type};
use tenon_model_files::Folder;
use tenon_onnx_format::wire;

use super::{refusal, tensor};

/// A stored input or output of a model.
#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    Tensor(Dense),
    Sequence(Vec<Dense>),
    Optional(Option<Box<Datum>>),
}

/// Reads a `TensorProto`, `SequenceProto` or `OptionalProto`. The bytes do not say which, so `ty`
/// does.
pub fn read_datum(bytes: Bytes, ty: &Type) -> Result<Datum, Diagnostic> {
    let datum = match ty {
        Type::List(_) => decode(bytes).and_then(sequence),
        Type::Optional(_) => decode(bytes).and_then(optional),
        _ => decode(bytes).and_then(single),
    };
    datum.map_err(refusal)
}

fn decode<M: Message + Default>(bytes: Bytes) -> Result<M, String> {
    M::decode(bytes)
        .map_err(|error| format!("the file is truncated, corrupt or not an ONNX value: {error}"))
}

fn single(stored: wire::Tensor) -> Result<Datum, String> {
    tensor::dense(&stored, &Folder::none()).map(Datum::Tensor)
}

fn sequence(stored: wire::Sequence) -> Result<Datum, String> {
    let items = stored.tensors.iter().map(|item| tensor::dense(item, &Folder::none()));
    items.collect::<Result<_, _>>().map(Datum::Sequence)
}

fn optional(stored: wire::Optional) -> Result<Datum, String> {
    let content = stored.tensor.map(single).or(stored.sequence.map(sequence));
    Ok(Datum::Optional(content.transpose()?.map(Box::new)))
}

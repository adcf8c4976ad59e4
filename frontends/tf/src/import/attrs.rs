//! A node's attributes as the IR holds them. Those that start with `_` are hints, and are dropped.
//! One that the op does not have is ignored, as in TensorFlow.
//!
//! Of the attributes that supported ops have, these are not read:
//!
//! | attribute | why it cannot matter |
//! | --- | --- |
//! | the types and counts of operands, such as `Tidx` and `N` | The operands tell them. |
//! | `output_shapes`, `Sout`; `shape` of a variable, `AccumulateNV2` or `ParallelConcat` | They only help TensorFlow to infer shapes. |
//! | `config`, `config_proto`, `executor_type`, `parallel_iterations`, `allowed_devices`, `use_cudnn_on_gpu`, `use_shardy_partitioner` | They say where and how to run, not what. |
//! | `debug_name`, `tensor_array_name`, `summarize`; `message` of `PreventGradient` | They shape messages. |
//! | `grad_a`, `grad_b`, `grad_x`, `grad_y`, `sparse_gradient` | They concern gradients that have yet to be built. |
//! | `init` of `Empty`, `sorted` of `TopK` | If false, any contents or any order will do. |
//! | `validate_indices` of a gather | TensorFlow always checks. |
//! | `version`, `has_token_input_output`, `function_list` of `XlaCallModule` | The module tells its version. Tokens and calls back into TensorFlow are refused. |

use bytes::Bytes;
use tenon_ir::{Attr, Attrs, Dense, ElementType};

use crate::file::tensor;
use crate::proto::attr_value::Value;
use crate::proto::{AttrList, NodeDef, Shape, TensorProto};

/// The attributes that are read as text, whatever bytes they hold.
const NAMES_AND_MESSAGES: [&str; 3] = ["container", "message", "shared_name"];

/// Gives the symbol of a library function.
type Symbols<'a> = dyn FnMut(&str) -> Result<Attr, String> + 'a;

pub(super) fn convert(def: &NodeDef, symbols: &mut Symbols) -> Result<Attrs, String> {
    let mut attrs = Attrs::new();
    let is_bytecode = |name: &str| def.op == "XlaCallModule" && name == "module";
    let lacked = crate::ops::lacked_attrs(&def.op);
    for (name, attr) in &def.attr {
        if name.starts_with('_') || is_bytecode(name) || lacked.contains(&name.as_str()) {
            continue;
        }
        let Some(value) = &attr.value else { continue };
        let converted = match value {
            Value::S(bytes) if is_binary(name, bytes) => byte_vector(bytes),
            _ => convert_value(value, symbols),
        };
        let value = converted.map_err(|cause| format!("attribute {name:?}: {cause}"))?;
        attrs.insert(name.as_str().into(), value);
    }
    Ok(attrs)
}

fn convert_value(value: &Value, symbols: &mut Symbols) -> Result<Attr, String> {
    Ok(match value {
        Value::S(bytes) => text(bytes),
        Value::I(value) => (*value).into(),
        Value::F(value) => (*value).into(),
        Value::B(value) => (*value).into(),
        Value::Type(number) => data_type(*number),
        Value::Shape(value) => shape(value),
        Value::Tensor(value) => constant(value)?,
        Value::Func(function) => symbols(&function.name)?,
        Value::List(list) => convert_list(list, symbols)?,
        Value::Placeholder(_) => {
            return Err("functions that take attributes are not supported".into());
        }
    })
}

fn convert_list(list: &AttrList, symbols: &mut Symbols) -> Result<Attr, String> {
    let plain = (list.s.iter().map(|bytes| text(bytes)))
        .chain(list.i.iter().map(|&value| value.into()))
        .chain(list.f.iter().map(|&value| value.into()))
        .chain(list.b.iter().map(|&value| value.into()))
        .chain(list.r#type.iter().map(|&number| data_type(number)))
        .chain(list.shape.iter().map(shape));
    let functions = list.func.iter().map(|function| symbols(&function.name));
    plain
        .map(Ok)
        .chain(list.tensor.iter().map(constant))
        .chain(functions)
        .collect::<Result<_, _>>()
        .map(Attr::Array)
}

/// TensorFlow has one type for text and for other bytes, such as a serialised message.
fn is_binary(name: &str, bytes: &[u8]) -> bool {
    let is_legible = |text: &str| text.chars().all(|c| !c.is_control() || c.is_ascii_whitespace());
    !NAMES_AND_MESSAGES.contains(&name) && !str::from_utf8(bytes).is_ok_and(is_legible)
}

fn byte_vector(bytes: &Bytes) -> Result<Attr, String> {
    Dense::new(ElementType::U8, &[bytes.len() as i64], bytes.clone()).map(Attr::Dense)
}

fn text(bytes: &[u8]) -> Attr {
    Attr::String(String::from_utf8_lossy(bytes).into())
}

fn data_type(number: i32) -> Attr {
    tensor::element_type(number).map_or_else(|| tensor::unranked(number).into(), Attr::Element)
}

/// `#tf.shape<?x4>`, or `#tf.shape<*>` if the rank is unknown.
fn shape(shape: &Shape) -> Attr {
    let extent = |size: i64| {
        if size < 0 { "?".into() } else { size.to_string() }
    };
    let extents: Vec<_> = shape.dim.iter().map(|dim| extent(dim.size)).collect();
    Attr::Opaque(
        format!("#tf.shape<{}>", if shape.unknown_rank { "*".into() } else { extents.join("x") })
            .into(),
    )
}

/// A constant of a type that the IR lacks keeps no value, since it is refused anyway.
fn constant(value: &TensorProto) -> Result<Attr, String> {
    Ok(tensor::dense(value)?.map_or(Attr::Unit, Attr::Dense))
}

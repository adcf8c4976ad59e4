//! A node's attributes. Those that hold graphs become regions instead.

use bytes::Bytes;
use tenon_ir::{Attr, Attrs, Dense, ElementType};
use tenon_model_files::Folder;
use tenon_onnx_format::wire::{self, attribute::Kind};

use super::{tensor, types};

/// What an attribute that lists numbers or strings becomes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lists {
    Arrays,
    /// Far smaller, for operators whose lists are their weights.
    Tensors,
}

/// Converts all but the graphs. Inside a function, a reference takes its value from `bound`, or is
/// left out.
pub(super) fn convert_all(
    attributes: &[wire::Attribute],
    lists: Lists,
    bound: Option<&Attrs>,
    folder: &Folder,
) -> Result<Attrs, String> {
    let mut attrs = Attrs::new();
    for attribute in attributes.iter().filter(|attribute| attribute.graph.is_none()) {
        let name = attribute.name.as_str();
        let value = match attribute.reference.as_str() {
            "" => Some(
                convert(attribute, lists, folder)
                    .map_err(|cause| format!("attribute {name:?}: {cause}"))?,
            ),
            reference => {
                let bound = bound.ok_or_else(|| {
                    format!("attribute {name:?} is a reference outside any function")
                })?;
                bound.get(reference).cloned()
            }
        };
        if value.is_some_and(|value| attrs.insert(name.into(), value).is_some()) {
            return Err(format!("attribute {name:?} is given twice"));
        }
    }
    Ok(attrs)
}

/// A node's subgraphs in the order of its regions: `then_branch` first, and the others by name.
pub(super) fn subgraphs(node: &wire::Node) -> Vec<&wire::Graph> {
    let mut holders: Vec<_> =
        node.attributes.iter().filter(|attribute| attribute.graph.is_some()).collect();
    holders.sort_by_key(|attribute| (attribute.name != "then_branch", &attribute.name));
    holders.into_iter().filter_map(|attribute| attribute.graph.as_ref()).collect()
}

fn convert(attribute: &wire::Attribute, lists: Lists, folder: &Folder) -> Result<Attr, String> {
    const MISSING: &str = "its value is missing";
    let text = |bytes: &Bytes| Attr::from(&*String::from_utf8_lossy(bytes));
    // An absent number reads as 0, so one that sits in the wrong field would go unnoticed.
    let filled = [
        (Kind::Float, attribute.float != 0.0),
        (Kind::Int, attribute.int != 0),
        (Kind::String, !attribute.string.is_empty()),
        (Kind::Floats, !attribute.floats.is_empty()),
        (Kind::Ints, !attribute.ints.is_empty()),
        (Kind::Strings, !attribute.strings.is_empty()),
    ];
    let stated = attribute.kind();
    if stated != Kind::Unstated
        && filled.iter().any(|&(kind, is_filled)| is_filled && kind != stated)
    {
        return Err(format!("its value is not of its stated type, {}", stated.as_str_name()));
    }
    Ok(match stated {
        Kind::Float => attribute.float.into(),
        Kind::Int => attribute.int.into(),
        Kind::String => text(&attribute.string),
        Kind::Floats if lists == Lists::Tensors => {
            vector(ElementType::F32, &attribute.floats, f32::to_le_bytes)?.into()
        }
        Kind::Ints if lists == Lists::Tensors => {
            vector(ElementType::I64, &attribute.ints, i64::to_le_bytes)?.into()
        }
        Kind::Strings if lists == Lists::Tensors => {
            Dense::from_strings(&[attribute.strings.len() as i64], &attribute.strings)?.into()
        }
        Kind::Floats => Attr::array(attribute.floats.iter().copied()),
        Kind::Ints => Attr::array(attribute.ints.iter().copied()),
        Kind::Strings => Attr::array(attribute.strings.iter().map(text)),
        Kind::Tensor => tensor::attr(attribute.tensor.as_ref().ok_or(MISSING)?, folder)?,
        Kind::Tensors => Attr::Array(
            attribute
                .tensors
                .iter()
                .map(|item| tensor::attr(item, folder))
                .collect::<Result<_, _>>()?,
        ),
        Kind::SparseTensor => {
            tensor::sparse(attribute.sparse_tensor.as_ref().ok_or(MISSING)?, folder)?.into()
        }
        Kind::Type => types::convert(attribute.ty.as_ref()).into(),
        Kind::Graph => return Err(MISSING.into()),
        Kind::Unstated => {
            return Err(format!("its type, number {}, is not supported", attribute.kind));
        }
    })
}

fn vector<T: Copy, const SIZE: usize>(
    element: ElementType,
    values: &[T],
    to_bytes: impl Fn(T) -> [u8; SIZE],
) -> Result<Dense, String> {
    let bytes: Vec<_> = values.iter().map(|&value| to_bytes(value)).collect();
    Dense::new(element, &[values.len() as i64], bytes.into_flattened())
}

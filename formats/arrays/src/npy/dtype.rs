//! NumPy's spellings of the element types.
//!
//! The types of `ml_dtypes`, such as bfloat16, are stored as bare bytes, since the format has no
//! names for them.

use tenon_ir::ElementType;

/// NumPy's letters and C names for its types, as on 64-bit Linux.
const ALIASES: [(ElementType, &[&str]); 12] = [
    (ElementType::Bool, &["?", "bool_"]),
    (ElementType::I8, &["b", "byte"]),
    (ElementType::I16, &["h", "short"]),
    (ElementType::I32, &["i", "intc"]),
    (ElementType::I64, &["l", "q", "n", "p", "int", "int_", "intp", "long", "longlong"]),
    (ElementType::U8, &["B", "ubyte"]),
    (ElementType::U16, &["H", "ushort"]),
    (ElementType::U32, &["I", "uintc"]),
    (ElementType::U64, &["L", "Q", "N", "P", "uint", "uintp", "ulong", "ulonglong"]),
    (ElementType::F16, &["e", "half"]),
    (ElementType::F32, &["f", "single"]),
    (ElementType::F64, &["d", "double", "float"]),
];

pub struct Dtype {
    pub element: ElementType,
    pub is_big_endian: bool,
}

/// Bare bytes are taken for the `expected` type, if that is stored so.
pub fn parse(text: &str, expected: Option<ElementType>) -> Option<Dtype> {
    // Tenon runs only on little-endian machines, so that is what "native" and "not applicable" come
    // to.
    let is_big_endian = text.starts_with('>');
    let name = match text.strip_prefix(['<', '>', '=', '|']).unwrap_or(text) {
        // `ml_dtypes` calls float8_e5m2 a float of one byte, and its other types bare bytes.
        "f1" => "V1",
        name => name,
    };
    let element = if name.starts_with('V') {
        expected.filter(|&element| code(element) == name)?
    } else if let Some(&(element, _)) = ALIASES.iter().find(|(_, aliases)| aliases.contains(&name))
    {
        element
    } else {
        *ElementType::ALL
            .iter()
            .filter(|&&element| element != ElementType::Str)
            .find(|&&element| code(element) == name || element.numpy_name() == name)?
    };
    Some(Dtype { element, is_big_endian })
}

/// The spelling that NumPy writes.
pub fn spell(element: ElementType) -> String {
    let order = if element.size() == 1 { '|' } else { '<' };
    format!("{order}{}", code(element))
}

/// A letter for the kind, and the size in bytes.
fn code(element: ElementType) -> String {
    let kind = match element {
        ElementType::Bool => 'b',
        ElementType::F16 => 'f',
        _ if element.is_complex() => 'c',
        _ if element.compute_type() != element => 'V',
        _ if element.is_float() => 'f',
        _ if element.is_signed() => 'i',
        _ => 'u',
    };
    format!("{kind}{}", element.size())
}

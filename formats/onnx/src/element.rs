//! ONNX's numbering of element types.

use tenon_element::ElementType::{self, *};

/// The element type with this number, or else the name of the type that Tenon lacks.
pub fn from_code(code: i64) -> Result<ElementType, String> {
    Ok(match code {
        1 => F32,
        2 => U8,
        3 => I8,
        4 => U16,
        5 => I16,
        6 => I32,
        7 => I64,
        8 => Str,
        9 => Bool,
        10 => F16,
        11 => F64,
        12 => U32,
        13 => U64,
        14 => return Err("complex64".into()),
        15 => return Err("complex128".into()),
        16 => BF16,
        17 => F8E4M3,
        18 => F8E4M3Uz,
        19 => F8E5M2,
        20 => F8E5M2Uz,
        21 => U4,
        22 => I4,
        23 => F4E2M1,
        24 => F8E8M0,
        25 => U2,
        26 => I2,
        27 => return Err("float6e2m3".into()),
        28 => return Err("float6e3m2".into()),
        _ => return Err(format!("number_{}", code as u32)),
    })
}

/// The number of an element type. ONNX has one for each of Tenon's.
pub fn code(element: ElementType) -> i32 {
    (1..i8::MAX.into())
        .find(|&code: &i32| from_code(code.into()) == Ok(element))
        .expect("ONNX numbers every element type")
}

/// As [`from_code`], with a whole message.
pub fn supported(code: i64) -> Result<ElementType, String> {
    from_code(code).map_err(|name| format!("the element type {name} is not supported"))
}

//! TensorFlow's element types, shapes and constants in the IR's terms.

use tenon_ir::limits::MAX_RANK;
use tenon_ir::{Dense, Dim, Dims, ElementType, TensorType, Type};

use crate::proto::{DataType, Shape, TensorProto};

/// The most bytes that a constant may grow to by repeating its last value.
const MAX_FILLED_BYTES: usize = 1 << 30;
/// What a constant takes for each string besides its bytes.
const BYTES_PER_STRING: usize = 16;

const CUT_SHORT: &str = "its strings are cut short";

/// The type with this number, a reference being the same as what it refers to.
fn data_type(number: i32) -> DataType {
    DataType::try_from(if number > 100 { number - 100 } else { number })
        .unwrap_or(DataType::DtInvalid)
}

pub(crate) fn element_type(number: i32) -> Option<ElementType> {
    Some(match data_type(number) {
        DataType::DtBool => ElementType::Bool,
        // The range that a quantised number stands for is a tensor of its own.
        DataType::DtInt8 | DataType::DtQint8 => ElementType::I8,
        DataType::DtInt16 | DataType::DtQint16 => ElementType::I16,
        DataType::DtInt32 | DataType::DtQint32 => ElementType::I32,
        DataType::DtInt64 => ElementType::I64,
        DataType::DtUint8 | DataType::DtQuint8 => ElementType::U8,
        DataType::DtUint16 | DataType::DtQuint16 => ElementType::U16,
        DataType::DtUint32 => ElementType::U32,
        DataType::DtUint64 => ElementType::U64,
        DataType::DtFloat8E5m2 => ElementType::F8E5M2,
        DataType::DtFloat8E4m3fn => ElementType::F8E4M3,
        DataType::DtHalf => ElementType::F16,
        DataType::DtBfloat16 => ElementType::BF16,
        DataType::DtFloat => ElementType::F32,
        DataType::DtDouble => ElementType::F64,
        DataType::DtString => ElementType::Str,
        DataType::DtComplex64 => ElementType::C64,
        DataType::DtComplex128 => ElementType::C128,
        _ => return None,
    })
}

/// The type of a tensor of any shape.
pub(crate) fn unranked(number: i32) -> Type {
    match (element_type(number), data_type(number)) {
        (Some(element), _) => TensorType::unranked(element).into(),
        (_, DataType::DtVariant) => Type::Variant(None),
        (_, DataType::DtResource) => Type::Resource(None),
        (_, other) => {
            Type::Opaque(format!("tensor<!tf.{}>", other.as_str_name()[3..].to_lowercase()).into())
        }
    }
}

pub(crate) fn shaped(number: i32, shape: Option<&Shape>) -> Result<Type, String> {
    Ok(match (element_type(number), shape.map(dims).transpose()?.flatten()) {
        (Some(element), Some(dims)) => TensorType::ranked(element, dims).into(),
        _ => unranked(number),
    })
}

/// `None` if the rank is unknown.
pub(crate) fn dims(shape: &Shape) -> Result<Option<Dims>, String> {
    if shape.dim.len() > MAX_RANK {
        return Err(format!("rank {} is above the limit of {MAX_RANK}", shape.dim.len()));
    }
    let dims =
        shape.dim.iter().map(|dim| if dim.size < 0 { Dim::Dynamic } else { Dim::Static(dim.size) });
    Ok((!shape.unknown_rank).then(|| dims.collect()))
}

pub(crate) fn extents(shape: Option<&Shape>) -> Vec<i64> {
    shape.iter().flat_map(|shape| &shape.dim).map(|dim| dim.size).collect()
}

/// `None` if the IR has no such element type.
pub(crate) fn dense(tensor: &TensorProto) -> Result<Option<Dense>, String> {
    let Some(element) = element_type(tensor.dtype) else {
        return Ok(None);
    };
    let shape = extents(tensor.tensor_shape.as_ref());
    if element == ElementType::Str {
        return strings(tensor, &shape).map(Some);
    }
    if !tensor.tensor_content.is_empty() {
        return Dense::new(element, &shape, tensor.tensor_content.clone()).map(Some);
    }
    if element.is_complex() {
        return listed_complex(tensor, element, &shape).map(Some);
    }
    let listed = listed_bits(tensor, element);
    let listed_count = listed.len();
    // A tensor that lists nothing holds zeros.
    let last = listed_bits(tensor, element).next_back().unwrap_or(0);
    let splat = Dense::splat(element, &shape, element.decode(last))?;
    if listed_count <= 1 {
        return Ok(Some(splat));
    }
    if splat.len().saturating_sub(listed_count) * element.size() > MAX_FILLED_BYTES {
        return Err(format!(
            "filling shape {shape:?} from {listed_count} values is above the limit of 1 GiB"
        ));
    }
    let mut bytes = super::reserved(splat.len() * element.size())?;
    for bits in listed.chain(std::iter::repeat(last)).take(splat.len()) {
        element.push_bits(&mut bytes, bits);
    }
    Dense::new(element, &shape, bytes).map(Some)
}

fn strings(tensor: &TensorProto, shape: &[i64]) -> Result<Dense, String> {
    let empty = Dense::splat(ElementType::Str, shape, 0.into())?;
    if !tensor.tensor_content.is_empty() {
        let mut content = &*tensor.tensor_content;
        let lengths = string_lengths(&mut content, empty.len())?;
        return cut_strings(content, &lengths, shape);
    }
    let listed = &tensor.string_val;
    let last = match &listed[..] {
        [] => return Ok(empty),
        [only] => return Dense::from_strings(shape, [only]),
        [.., last] => last,
    };
    let filled = empty.len().saturating_sub(listed.len());
    if filled.saturating_mul(last.len() + BYTES_PER_STRING) > MAX_FILLED_BYTES {
        let count = listed.len();
        return Err(format!(
            "filling shape {shape:?} from {count} values is above the limit of 1 GiB"
        ));
    }
    Dense::from_strings(shape, listed.iter().chain(std::iter::repeat(last)).take(empty.len()))
}

/// Takes the lengths of `count` strings, which are varints, off the front of their stored form.
pub(super) fn string_lengths(stored: &mut &[u8], count: usize) -> Result<Vec<u64>, String> {
    let length = |_| prost::encoding::decode_varint(stored).map_err(|_| CUT_SHORT.to_owned());
    (0..count).map(length).collect()
}

/// The strings of these lengths, which must be all of `text`.
pub(super) fn cut_strings(
    mut text: &[u8],
    lengths: &[u64],
    shape: &[i64],
) -> Result<Dense, String> {
    let strings = lengths.iter().map(|&length| text.split_off(..length as usize));
    let strings: Vec<_> = strings.collect::<Option<_>>().ok_or(CUT_SHORT)?;
    if !text.is_empty() {
        return Err(format!("{} bytes follow its last string", text.len()));
    }
    Dense::from_strings(shape, strings)
}

/// A constant whose list holds the real and the imaginary part of each element in turn.
fn listed_complex(
    tensor: &TensorProto,
    element: ElementType,
    shape: &[i64],
) -> Result<Dense, String> {
    let mut bytes = Vec::new();
    for bits in listed_bits(tensor, element) {
        element.part_type().push_bits(&mut bytes, bits);
    }
    let size = element.size();
    // A tensor that lists nothing holds zeros.
    bytes.resize(bytes.len().next_multiple_of(size).max(size), 0);
    let last = bytes[bytes.len() - size..].to_vec();
    let splat = Dense::splat_bytes(element, shape, &last)?;
    if bytes.len() == size {
        return Ok(splat);
    }
    let total = splat.len() * size;
    if total.saturating_sub(bytes.len()) > MAX_FILLED_BYTES {
        return Err(format!("filling shape {shape:?} is above the limit of 1 GiB"));
    }
    let mut filled = super::reserved(total)?;
    filled.extend(bytes.iter().chain(last.iter().cycle()).take(total));
    Dense::new(element, shape, filled)
}

/// The bit patterns of the elements in a tensor's list.
trait Listed: DoubleEndedIterator<Item = u64> + ExactSizeIterator {}

impl<I: DoubleEndedIterator<Item = u64> + ExactSizeIterator> Listed for I {}

fn listed_bits(tensor: &TensorProto, element: ElementType) -> Box<dyn Listed + '_> {
    fn bits<T: Copy>(values: &[T], convert: fn(T) -> u64) -> Box<dyn Listed + '_> {
        Box::new(values.iter().copied().map(convert))
    }
    match element {
        ElementType::Bool => bits(&tensor.bool_val, u64::from),
        ElementType::I64 => bits(&tensor.int64_val, i64::cast_unsigned),
        ElementType::U32 => bits(&tensor.uint32_val, u64::from),
        ElementType::U64 => bits(&tensor.uint64_val, u64::from),
        ElementType::F8E5M2 | ElementType::F8E4M3 => bits(&tensor.float8_val, u64::from),
        ElementType::F16 | ElementType::BF16 => bits(&tensor.half_val, |bits| bits as u64),
        ElementType::F32 => bits(&tensor.float_val, |value| value.to_bits().into()),
        ElementType::F64 => bits(&tensor.double_val, f64::to_bits),
        ElementType::C64 => bits(&tensor.scomplex_val, |part| part.to_bits().into()),
        ElementType::C128 => bits(&tensor.dcomplex_val, f64::to_bits),
        _ => bits(&tensor.int_val, |value| value as u64),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::Extent;

    fn int8(extent: i64, int_val: &[i32]) -> Result<Vec<i64>, String> {
        let shape = Shape { dim: vec![Extent { size: extent }], unknown_rank: false };
        let dtype = DataType::DtInt8.into();
        let tensor = TensorProto {
            dtype,
            tensor_shape: Some(shape),
            int_val: int_val.into(),
            ..Default::default()
        };
        Ok(dense(&tensor)?.unwrap().numbers().flat_map(|number| number.to_i64()).collect())
    }

    #[test]
    fn the_last_listed_value_fills_the_shape() {
        assert_eq!(int8(4, &[5, -2]), Ok(vec![5, -2, -2, -2]));
        assert_eq!(int8(2, &[]), Ok(vec![0, 0]));
        assert!(int8(1 << 40, &[1, 2]).unwrap_err().contains("limit"));
    }
}

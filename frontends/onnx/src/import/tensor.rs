//! Stored tensors, in each of their encodings. Raw bytes are shared with the file wherever they are
//! aligned.

use bytes::Bytes;
use tenon_ir::{Attr, Dense, ElementType, TensorType};
use tenon_model_files::Folder;
use tenon_onnx_format::{element, wire};

use super::{external, types};

/// The most bytes that a sparse tensor may take once its zeros are filled in.
const MAX_SPARSE_BYTES: i64 = 1 << 31;

/// The tensor's value or, if Tenon lacks its element type, only that type.
pub(super) fn attr(tensor: &wire::Tensor, folder: &Folder) -> Result<Attr, String> {
    match element::from_code(tensor.element.into()) {
        Ok(_) => dense(tensor, folder).map(Attr::from),
        Err(name) => Ok(types::tensor_of_lacking(&name).into()),
    }
}

pub(super) fn dense(tensor: &wire::Tensor, folder: &Folder) -> Result<Dense, String> {
    let element = element::supported(tensor.element.into())?;
    let count = element_count(element, &tensor.shape)?;
    if element == ElementType::Str {
        let found = tensor.strings.len();
        if found != count {
            let shape = &tensor.shape;
            return Err(format!(
                "shape {shape:?} calls for {count} strings, but {found} are stored"
            ));
        }
        return Dense::from_strings(&tensor.shape, &tensor.strings);
    }
    let per_byte =
        if element == ElementType::Bool { 1 } else { 8u32.div_ceil(element.bits()) as usize };
    let size = count.div_ceil(per_byte) * element.size();
    let stored = match tensor {
        _ if tensor.is_external => external::read(folder, &tensor.external, size as u64)?,
        _ if tensor.raw.is_empty() => listed(tensor, element),
        _ => tensor.raw.clone(),
    };
    if stored.len() != size {
        let shape = &tensor.shape;
        let found = stored.len();
        return Err(format!(
            "shape {shape:?} calls for {count} elements in {size} bytes, but {found} are stored"
        ));
    }
    Dense::new(
        element,
        &tensor.shape,
        if per_byte == 1 { stored } else { unpacked(&stored, element.bits(), count) },
    )
}

pub(super) fn sparse(sparse: &wire::SparseTensor, folder: &Folder) -> Result<Dense, String> {
    let part = |part: &Option<wire::Tensor>| {
        dense(part.as_ref().ok_or("it lacks its values or indices")?, folder)
    };
    let values = part(&sparse.values)?;
    let indices = part(&sparse.indices)?;
    let element = values.element();
    if element == ElementType::Str {
        return Err("sparse tensors of strings are not supported".into());
    }
    let size = values.element().size();
    let count = element_count(element, &sparse.shape)?;
    if (count * size) as i64 > MAX_SPARSE_BYTES {
        return Err(format!("a sparse tensor may stand for at most {MAX_SPARSE_BYTES} bytes"));
    }
    // An index is one row-major position, or a row of coordinates.
    let extents = match *indices.shape() {
        [rows] if rows == values.len() as i64 => &[count as i64][..],
        [rows, rank] if [rows, rank] == [values.len() as i64, sparse.shape.len() as i64] => {
            &sparse.shape
        }
        _ => {
            return Err(format!(
                "indices of shape {:?} do not fit its {} values",
                indices.shape(),
                values.len()
            ));
        }
    };
    let mut bytes = vec![0; count * size];
    for (row, value) in values.bytes().chunks(size).enumerate() {
        let position = extents.iter().enumerate().try_fold(0i64, |position, (axis, &extent)| {
            let index = indices
                .get(row * extents.len() + axis)
                .to_i64()
                .filter(|index| (0..extent).contains(index))?;
            position.checked_mul(extent)?.checked_add(index)
        });
        let position =
            position.ok_or_else(|| format!("the index of its value {row} is out of range"))?;
        bytes[position as usize * size..][..size].copy_from_slice(value);
    }
    Dense::new(element, &sparse.shape, bytes)
}

/// The number of elements, whose size in bytes fits an `i64`.
fn element_count(element: ElementType, shape: &[i64]) -> Result<usize, String> {
    if shape.iter().any(|&extent| extent < 0) {
        return Err(format!("shape {shape:?} has a negative extent"));
    }
    let bytes = TensorType::fixed(element, shape).static_bytes();
    Ok(bytes.ok_or_else(|| format!("shape {shape:?} has too many elements"))? as usize
        / element.size())
}

/// The bytes of a tensor that is stored as a list of numbers.
fn listed(tensor: &wire::Tensor, element: ElementType) -> Bytes {
    match element {
        ElementType::F32 => bytes_of(element, &tensor.floats, |value| value.to_bits().into()),
        ElementType::F64 => bytes_of(element, &tensor.doubles, f64::to_bits),
        ElementType::I64 => bytes_of(element, &tensor.int64s, i64::cast_unsigned),
        ElementType::U32 | ElementType::U64 => bytes_of(element, &tensor.uint64s, |value| value),
        // Narrow floats are listed here too, as their bits.
        _ => bytes_of(element, &tensor.int32s, |value| value as u64),
    }
}

fn bytes_of<T: Copy>(element: ElementType, values: &[T], to_bits: impl Fn(T) -> u64) -> Bytes {
    let mut bytes = Vec::with_capacity(values.len() * element.size());
    for &value in values {
        element.push_bits(&mut bytes, to_bits(value));
    }
    bytes.into()
}

/// Gives each element of fewer than 8 bits a byte of its own. The first of a byte is in its low
/// bits.
fn unpacked(packed: &[u8], bits: u32, count: usize) -> Bytes {
    let fields = |&byte: &u8| {
        (0..8).step_by(bits as usize).map(move |shift| (byte >> shift) & ((1 << bits) - 1))
    };
    packed.iter().flat_map(fields).take(count).collect()
}

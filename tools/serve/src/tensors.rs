//! Makes tensors of what clients send, whatever the protocol.
//!
//! Whatever can be large is charged to the request first, and allocated so that a refusal is an
//! error.

mod datatype;
pub mod strings;

use std::ops::Range;

use axum::body::Bytes;
use tenon::{ElementType, LayoutError, Tensor};

use crate::allowance::Allowance;
use crate::refusal::Refusal;

pub use datatype::Datatype;

/// The number of elements, or `usize::MAX` if that is less.
pub fn count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &extent| count.saturating_mul(extent))
}

/// Of binary data that lies in a request's body. Numbers are used where they are, if they are
/// aligned.
pub fn from_sent(
    element: ElementType,
    shape: &[usize],
    data: Bytes,
    allowance: &mut Allowance,
) -> Result<Tensor<'static>, Refusal> {
    if element == ElementType::Str {
        return strings::decode(&data, shape, allowance);
    }
    let is_aligned = data.as_ptr().addr().is_multiple_of(element.size());
    let has_odd_booleans = element == ElementType::Bool && data.iter().any(|&byte| byte > 1);
    if is_aligned && !has_odd_booleans {
        return Tensor::from_shared(element, shape, data).map_err(misfit);
    }
    let mut copy = Vec::new();
    allowance.grow("its data", &mut copy, data.len())?;
    if has_odd_booleans {
        copy.extend(data.iter().map(|&byte| u8::from(byte != 0)));
    } else {
        copy.extend_from_slice(&data);
    }
    from_decoded(element, shape, copy, allowance)
}

/// Of binary data whose capacity has been charged.
pub fn from_decoded(
    element: ElementType,
    shape: &[usize],
    data: Vec<u8>,
    allowance: &mut Allowance,
) -> Result<Tensor<'static>, Refusal> {
    if element != ElementType::Str {
        // The allocator aligns it for any element type.
        return Tensor::from_owner(element, shape, data).map_err(misfit);
    }
    let tensor = strings::decode(&data, shape, allowance)?;
    allowance.release(data.capacity());
    Ok(tensor)
}

/// The binary data of an output that has been charged.
pub fn to_binary(tensor: &Tensor<'static>, allowance: &mut Allowance) -> Result<Bytes, Refusal> {
    match tensor.element_type() {
        ElementType::Str => Ok(strings::encode(&[tensor], "the response", allowance)?.into()),
        _ => Ok(tensor.shared_bytes()),
    }
}

/// A copy of one or more tensors that differ only in their first extent, joined along that.
pub fn concatenate(
    parts: &[&Tensor],
    allowance: &mut Allowance,
) -> Result<Tensor<'static>, Refusal> {
    let element = parts[0].element_type();
    let mut shape = parts[0].shape().to_vec();
    shape[0] = parts.iter().map(|part| part.shape()[0]).sum();
    let mut data = Vec::new();
    if element == ElementType::Str {
        data = strings::encode(parts, "the batch", allowance)?;
    } else {
        allowance.grow("the batch", &mut data, parts.iter().map(|it| it.bytes().len()).sum())?;
        for part in parts {
            data.extend_from_slice(part.bytes());
        }
    }
    from_decoded(element, &shape, data, allowance)
}

/// A range of the first axis, without a copy.
pub fn rows<'a>(tensor: &Tensor<'a>, range: Range<usize>) -> Result<Tensor<'a>, Refusal> {
    let mut shape = tensor.shape().to_vec();
    shape[0] = range.len();
    tensor.part(range.start.saturating_mul(count(&shape[1..])), &shape).map_err(misfit)
}

/// The same elements in a shape that they fill.
pub fn reshaped<'a>(tensor: &Tensor<'a>, shape: &[usize]) -> Result<Tensor<'a>, Refusal> {
    tensor.part(0, shape).map_err(misfit)
}

fn misfit(error: LayoutError) -> Refusal {
    Refusal::bad_request(error.to_string())
}

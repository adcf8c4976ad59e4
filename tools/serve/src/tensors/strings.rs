//! `BYTES` as binary data: each string after its length, which takes four little-endian bytes.

use tenon::Tensor;
use tenon_ir::StringPool;

use crate::allowance::{Allowance, ELEMENTS_PER_POLL};
use crate::refusal::Refusal;

pub const LENGTH_BYTES: usize = size_of::<u32>();
/// What a tensor takes for each string besides its bytes: a handle and an offset.
const BYTES_PER_STRING: usize = 16;

/// Appends a string, unless it is too long for the format.
pub fn append(string: &[u8], data: &mut Vec<u8>) -> Option<()> {
    data.extend_from_slice(&u32::try_from(string.len()).ok()?.to_le_bytes());
    data.extend_from_slice(string);
    Some(())
}

/// Copies the strings out of `data`. They must fill `shape`.
pub fn decode(
    mut data: &[u8],
    shape: &[usize],
    allowance: &mut Allowance,
) -> Result<Tensor<'static>, Refusal> {
    let count = super::count(shape);
    let misfit = |cause: &str| {
        Refusal::bad_request(format!("its data does not fit BYTES{shape:?}: {cause}"))
    };
    let text_len = data.len().checked_sub(count.saturating_mul(LENGTH_BYTES));
    let text_len = text_len.ok_or_else(|| misfit("it is too short"))?;
    allowance.charge("its data", count * BYTES_PER_STRING)?;
    let mut text = Vec::new();
    allowance.grow("its data", &mut text, text_len)?;
    let mut ends = Vec::new();
    ends.try_reserve_exact(count)
        .map_err(|_| Refusal::no_memory("its data", count * size_of::<usize>()))?;

    for position in 0..count {
        if position.is_multiple_of(ELEMENTS_PER_POLL) {
            allowance.poll()?;
        }
        let (length, rest) = data.split_first_chunk().expect("room was left for each length");
        let length = u32::from_le_bytes(*length) as usize;
        if length > text_len - text.len() {
            return Err(misfit(&format!(
                "string {position}, of {length} bytes, runs past its end"
            )));
        }
        text.extend_from_slice(&rest[..length]);
        ends.push(text.len());
        data = &rest[length..];
    }
    if !data.is_empty() {
        return Err(misfit(&format!("{} bytes follow its last string", data.len())));
    }
    Tensor::from_pool(shape, StringPool::new(text, ends)).map_err(super::misfit)
}

/// A copy of one whole string.
pub fn single(
    string: &[u8],
    shape: &[usize],
    allowance: &mut Allowance,
) -> Result<Tensor<'static>, Refusal> {
    let mut text = Vec::new();
    allowance.grow("the input", &mut text, string.len())?;
    text.extend_from_slice(string);
    Tensor::from_pool(shape, StringPool::new(text, vec![string.len()])).map_err(super::misfit)
}

/// The binary data of some tensors of strings, one after the other.
pub fn encode(
    tensors: &[&Tensor],
    what: &str,
    allowance: &mut Allowance,
) -> Result<Vec<u8>, Refusal> {
    let strings = tensors.iter().flat_map(|it| (0..it.len()).map(|offset| it.string(offset)));
    let size = strings.clone().map(|string| LENGTH_BYTES + string.len()).sum();
    let mut data = Vec::new();
    allowance.grow(what, &mut data, size)?;
    for (position, string) in strings.enumerate() {
        if position.is_multiple_of(ELEMENTS_PER_POLL) {
            allowance.poll()?;
        }
        let too_long =
            || Refusal::bad_request(format!("string {position} is too long for the protocol"));
        append(string, &mut data).ok_or_else(too_long)?;
    }
    Ok(data)
}

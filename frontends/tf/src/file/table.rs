//! The sorted string table that indexes a checkpoint. Every block's checksum is verified.
//!
//! A footer points at an index block, whose values point at the data blocks. In a block, each key
//! is stored as the length of the prefix that it shares with the key before it, and the rest.

use std::collections::BTreeMap;

use bytes::{Buf, Bytes};
use prost::encoding::decode_varint;

const FOOTER_SIZE: usize = 48;
const MAGIC: u64 = 0xdb47_7524_8b80_fb57;
/// Shared prefixes and compression let a small file spell long keys. Real ones take some tens of
/// times its size.
const MAX_KEY_BYTES_PER_FILE_BYTE: usize = 1024;
/// Snappy's densest element gives 64 bytes for 3, so a block that claims to grow more than this is
/// damaged.
const MAX_SNAPPY_GROWTH: usize = 22;

mod compression {
    pub const NONE: u8 = 0;
    pub const SNAPPY: u8 = 1;
}

pub(super) const DAMAGED: &str = "it is corrupt or truncated";

/// The checksum is CRC-32C, scrambled. It would keep a fuzzer from all that comes after it.
pub(super) fn is_intact(bytes: &[u8], checksum: u32) -> bool {
    cfg!(fuzzing) || crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8) == checksum
}

/// All entries.
pub(super) fn read(file: &Bytes) -> Result<BTreeMap<Vec<u8>, Bytes>, String> {
    let index = block(file, index_span(file).ok_or(DAMAGED)?)?;
    let mut key_budget = file.len().saturating_mul(MAX_KEY_BYTES_PER_FILE_BYTE);
    let mut table = BTreeMap::new();
    let mut read_up_to = 0;
    for (_, mut pointer) in entries(index, &mut key_budget)? {
        // Blocks may not overlap, or a small file could have one read any number of times.
        let (start, end) =
            span(&mut pointer).filter(|&(start, _)| start >= read_up_to).ok_or(DAMAGED)?;
        table.extend(entries(block(file, (start, end))?, &mut key_budget)?);
        read_up_to = end;
    }
    Ok(table)
}

fn index_span(file: &Bytes) -> Option<(usize, usize)> {
    let mut footer = file.slice(file.len().checked_sub(FOOTER_SIZE)?..);
    if !footer.ends_with(&MAGIC.to_le_bytes()) {
        return None;
    }
    // This block would list filters, which only speed up a search.
    let _metaindex = span(&mut footer)?;
    span(&mut footer)
}

fn number(bytes: &mut Bytes) -> Option<usize> {
    decode_varint(bytes).ok()?.try_into().ok()
}

fn span(bytes: &mut Bytes) -> Option<(usize, usize)> {
    let start = number(bytes)?;
    Some((start, start.checked_add(number(bytes)?)?))
}

/// A block is followed by its kind of compression, and a checksum of both.
fn block(file: &Bytes, (start, end): (usize, usize)) -> Result<Bytes, String> {
    let mut trailer = file.get(end..).and_then(|rest| rest.get(..5)).ok_or(DAMAGED)?;
    let kind = trailer.get_u8();
    if !is_intact(&file[start..=end], trailer.get_u32_le()) {
        return Err(DAMAGED.into());
    }
    match kind {
        compression::NONE => Ok(file.slice(start..end)),
        compression::SNAPPY => decompress(&file[start..end]),
        _ => Err(format!("compression of kind {kind} is not supported")),
    }
}

fn decompress(block: &[u8]) -> Result<Bytes, String> {
    let size = snap::raw::decompress_len(block).map_err(|_| DAMAGED)?;
    if size > block.len().saturating_mul(MAX_SNAPPY_GROWTH) {
        return Err(DAMAGED.into());
    }
    let mut bytes = super::zeroed(size)?;
    snap::raw::Decoder::new().decompress(block, &mut bytes).map_err(|_| DAMAGED)?;
    Ok(bytes.into())
}

/// The size of each key is taken from `key_budget`.
fn entries(block: Bytes, key_budget: &mut usize) -> Result<Vec<(Vec<u8>, Bytes)>, String> {
    let mut block = without_restarts(block).ok_or(DAMAGED)?;
    let mut entries: Vec<(Vec<u8>, Bytes)> = Vec::new();
    while !block.is_empty() {
        let previous = entries.last().map_or(&[][..], |(key, _)| key);
        let (prefix, suffix, value) = entry(&mut block, previous).ok_or(DAMAGED)?;
        let size = prefix.len() + suffix.len();
        *key_budget =
            key_budget.checked_sub(size).ok_or("its keys are too long for a file of its size")?;
        let mut key = super::reserved(size)?;
        key.extend_from_slice(prefix);
        key.extend_from_slice(&suffix);
        entries.try_reserve(1).map_err(|_| "cannot allocate its entries")?;
        entries.push((key, value));
    }
    Ok(entries)
}

/// A block ends in the offsets of the keys that share nothing, and their number.
fn without_restarts(mut block: Bytes) -> Option<Bytes> {
    let restarts = block.split_off(block.len().checked_sub(4)?).get_u32_le() as usize;
    block.truncate(block.len().checked_sub(restarts.checked_mul(4)?)?);
    Some(block)
}

/// Takes an entry off a block: the part of its key that it shares with `previous`, the rest, and
/// its value.
fn entry<'a>(block: &mut Bytes, previous: &'a [u8]) -> Option<(&'a [u8], Bytes, Bytes)> {
    let prefix = previous.get(..number(block)?)?;
    let suffix_size = number(block)?;
    let value_size = number(block)?;
    if suffix_size.checked_add(value_size)? > block.len() {
        return None;
    }
    Some((prefix, block.split_to(suffix_size), block.split_to(value_size)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_cannot_claim_more_than_snappy_can_give() {
        let zeros = vec![0; 1 << 20];
        let densest = snap::raw::Encoder::new().compress_vec(&zeros).unwrap();
        assert_eq!(decompress(&densest).unwrap(), zeros);
        let claims_four_gigabytes = [0xff, 0xff, 0xff, 0xff, 0x0f, 0, 0];
        assert_eq!(decompress(&claims_four_gigabytes), Err(DAMAGED.into()));
    }

    #[test]
    fn shared_prefixes_are_held_to_a_budget() {
        let block = || Bytes::from_static(b"\0\x03\0abc\x03\x01\0d\0\0\0\0");
        assert_eq!(entries(block(), &mut 7).unwrap()[1].0, b"abcd");
        assert!(entries(block(), &mut 6).unwrap_err().contains("too long"));
    }

    #[test]
    fn a_refused_allocation_is_an_error() {
        assert_eq!(
            crate::file::zeroed(1 << 60),
            Err(format!("cannot allocate {} bytes", 1u64 << 60))
        );
    }
}

//! The sorted string table that indexes a checkpoint. Every block's checksum is verified.
//!
//! A footer points at an index block, whose values point at the data blocks. In a block, each key is stored as the
//! length of the prefix that it shares with the key before it, and the rest.

use std::collections::BTreeMap;

use bytes::{Buf, Bytes};
use prost::encoding::decode_varint;

const FOOTER_SIZE: usize = 48;
const MAGIC: u64 = 0xdb47_7524_8b80_fb57;
/// Sharing prefixes lets a small file spell long keys; real ones are a path through a model.
const MAX_KEY_SIZE: usize = 1 << 14;

/// The checksum is CRC-32C, scrambled. It would keep a fuzzer from all that comes after it.
pub(super) fn is_intact(bytes: &[u8], checksum: u32) -> bool {
    cfg!(fuzzing) || crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8) == checksum
}

/// All entries; `None` if the file is damaged.
pub(super) fn read(file: &Bytes) -> Option<BTreeMap<Vec<u8>, Bytes>> {
    let mut footer = file.slice(file.len().checked_sub(FOOTER_SIZE)?..);
    if !footer.ends_with(&MAGIC.to_le_bytes()) {
        return None;
    }
    let (_metaindex, index) = (span(&mut footer)?, span(&mut footer)?);
    let mut table = BTreeMap::new();
    let mut read_up_to = 0;
    for (_, mut pointer) in entries(block(file, index)?)? {
        let (start, end) = span(&mut pointer).filter(|&(start, _)| start >= read_up_to)?;
        table.extend(entries(block(file, (start, end))?)?);
        read_up_to = end;
    }
    Some(table)
}

fn number(bytes: &mut Bytes) -> Option<usize> {
    decode_varint(bytes).ok()?.try_into().ok()
}

fn span(bytes: &mut Bytes) -> Option<(usize, usize)> {
    let start = number(bytes)?;
    Some((start, start.checked_add(number(bytes)?)?))
}

/// A block is followed by its kind of compression, which checkpoints never use, and a checksum of both.
fn block(file: &Bytes, (start, end): (usize, usize)) -> Option<Bytes> {
    let mut trailer = file.get(end..)?.get(..5)?;
    (trailer.get_u8() == 0 && is_intact(&file[start..=end], trailer.get_u32_le())).then(|| file.slice(start..end))
}

fn entries(mut block: Bytes) -> Option<Vec<(Vec<u8>, Bytes)>> {
    let restarts = block.split_off(block.len().checked_sub(4)?).get_u32_le() as usize;
    block.truncate(block.len().checked_sub(restarts.checked_mul(4)?)?);
    let (mut entries, mut key) = (Vec::new(), Vec::new());
    while !block.is_empty() {
        let (shared, unshared, value) = (number(&mut block)?, number(&mut block)?, number(&mut block)?);
        if shared > key.len() || unshared.checked_add(value)? > block.len() || shared + unshared > MAX_KEY_SIZE {
            return None;
        }
        key.truncate(shared);
        key.extend_from_slice(&block.split_to(unshared));
        entries.push((key.clone(), block.split_to(value)));
    }
    Some(entries)
}

//! The saved values of variables. Only the tensors that are asked for are read, and each is held to
//! its checksum.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use prost::Message;
use tenon_ir::{Dense, ElementType};
use tenon_model_files::Folder;

use super::{table, tensor};
use crate::proto::{CheckpointEntry, CheckpointHeader, Part, Span};

/// The version of the format that this reader knows.
const VERSION: i32 = 1;

/// The names of a SavedModel's checkpoint files, less their extensions.
const PREFIX: &str = "variables/variables";

/// A range of positions along each axis.
type Block = Vec<Range<i64>>;

pub struct Checkpoint<'a> {
    folder: &'a Folder,
    index: BTreeMap<Vec<u8>, Bytes>,
    shards: i32,
}

impl<'a> Checkpoint<'a> {
    /// The checkpoint in the folder of a SavedModel.
    pub fn open(folder: &'a Folder) -> Result<Self, String> {
        let name = format!("{PREFIX}.index");
        let unreadable = |cause: &str| format!("cannot read the checkpoint index {name}: {cause}");
        let bytes = folder.read(&name).map_err(|error| unreadable(&error.to_string()))?;
        let index = table::read(&bytes).map_err(|cause| unreadable(&cause))?;
        let header = index.get(&b""[..]).and_then(|bytes| CheckpointHeader::decode(&**bytes).ok());
        let header = header.ok_or_else(|| unreadable(table::DAMAGED))?;
        if header.big_endian {
            return Err("big-endian checkpoints are not supported".into());
        }
        if let Some(version) = header.version.filter(|version| version.min_consumer > VERSION) {
            return Err(format!(
                "checkpoints of version {} are not supported",
                version.min_consumer
            ));
        }
        Ok(Self { folder, index, shards: header.num_shards })
    }

    /// A saved tensor or, if `slice` is not empty, the block of it that `RestoreV2` spells as
    /// `"4 6 0,2:-"`.
    pub fn read(&self, key: &str, slice: &str) -> Result<Dense, String> {
        self.read_block(key, slice)
            .map_err(|cause| format!("cannot restore {key:?} from the checkpoint: {cause}"))
    }

    fn read_block(&self, key: &str, slice: &str) -> Result<Dense, String> {
        let entry = self.entry(key.as_bytes())?;
        let element =
            tensor::element_type(entry.dtype).ok_or("its element type is not supported")?;
        let shape = tensor::extents(entry.shape.as_ref());
        let whole: Block = shape.iter().map(|&extent| 0..extent).collect();
        if entry.slices.is_empty() && slice.is_empty() {
            return self.contents(&entry, element, &whole);
        }
        if element == ElementType::Str {
            return Err("partitioned tensors of strings are not supported".into());
        }
        let wanted = match slice {
            "" => whole.clone(),
            _ => parse_slice(slice)
                .and_then(|part| block_of(&part, &shape))
                .ok_or("the graph asks for a bad slice")?,
        };
        if entry.slices.is_empty() {
            return assemble(element, &wanted, &[(self.contents(&entry, element, &whole)?, whole)]);
        }

        // Coverage is counted before anything is read, so that a part cannot be named, and held,
        // any number of times.
        let mut needed = Vec::new();
        let mut covered = 0usize;
        for part in &entry.slices {
            let block = block_of(part, &shape).ok_or("a slice lies outside the tensor")?;
            let shared = overlap(&block, &wanted);
            if !shared.iter().any(Range::is_empty) {
                covered = covered.saturating_add(count(element, &shared)?);
                needed.push((part_key(key, part), block));
            }
        }
        if covered != count(element, &wanted)? {
            return Err("its slices do not cover it".into());
        }
        let mut parts = Vec::new();
        for (key, block) in needed {
            parts.push((self.contents(&self.entry(&key)?, element, &block)?, block));
        }
        assemble(element, &wanted, &parts)
    }

    fn entry(&self, key: &[u8]) -> Result<CheckpointEntry, String> {
        let bytes = self.index.get(key).ok_or("it is missing")?;
        CheckpointEntry::decode(&**bytes).map_err(|error| error.to_string())
    }

    fn contents(
        &self,
        entry: &CheckpointEntry,
        element: ElementType,
        block: &Block,
    ) -> Result<Dense, String> {
        let name = format!("{PREFIX}.data-{:05}-of-{:05}", entry.shard_id, self.shards);
        let bytes = self
            .folder
            .read_part(&name, entry.offset, entry.size)
            .map_err(|error| format!("cannot read {name}: {error}"))?;
        let corrupt = || format!("its checksum does not match: {name} is corrupt");
        if element == ElementType::Str {
            // The lengths come first, then a checksum of those, then the text. The entry's own
            // checksum takes each length as four bytes.
            let mut rest = &*bytes;
            let lengths = tensor::string_lengths(&mut rest, count(element, block)?)?;
            let fixed = lengths.iter().flat_map(|&length| (length as u32).to_le_bytes());
            let summed: Vec<u8> = fixed.chain(rest.iter().copied()).collect();
            let text =
                rest.get(size_of::<u32>()..).filter(|_| table::is_intact(&summed, entry.crc32c));
            return tensor::cut_strings(text.ok_or_else(corrupt)?, &lengths, &shape_of(block));
        }
        if !table::is_intact(&bytes, entry.crc32c) {
            return Err(corrupt());
        }
        Dense::new(element, &shape_of(block), bytes)
    }
}

fn parse_slice(slice: &str) -> Option<Part> {
    let span = |span: &str| match span.split_once(',') {
        Some((start, length)) => {
            Some(Span { start: start.parse().ok()?, length: Some(length.parse().ok()?) })
        }
        None => (span == "-").then(Span::default),
    };
    Some(Part { extent: slice.rsplit(' ').next()?.split(':').map(span).collect::<Option<_>>()? })
}

/// `None` unless the part lies within the shape.
fn block_of(part: &Part, shape: &[i64]) -> Option<Block> {
    if part.extent.len() != shape.len() {
        return None;
    }
    let mut block = Block::new();
    for (span, &extent) in part.extent.iter().zip(shape) {
        let end = match span.length {
            Some(length) => span.start.checked_add(length)?,
            None => extent,
        };
        let lies_within = 0 <= span.start && span.start <= end && end <= extent;
        if !lies_within {
            return None;
        }
        block.push(span.start..end);
    }
    Some(block)
}

fn shape_of(block: &Block) -> Vec<i64> {
    block.iter().map(|range| range.end - range.start).collect()
}

fn overlap(a: &Block, b: &Block) -> Block {
    a.iter().zip(b).map(|(a, b)| a.start.max(b.start)..a.end.min(b.end)).collect()
}

/// The key of one part: a zero, the name, the rank, and each start and length, in an encoding that
/// keeps their order.
fn part_key(name: &str, part: &Part) -> Vec<u8> {
    let rank: &[u8] = if part.extent.is_empty() { &[0] } else { &[1, part.extent.len() as u8] };
    let mut key = [&[0], name.as_bytes(), &[0, 1], rank].concat();
    for number in
        part.extent.iter().flat_map(|span| [span.start, span.length.unwrap_or(-1)]).map(i128::from)
    {
        // Each byte holds seven bits, and gives one to a unary count of the bytes.
        let size = (1..10).find(|size| matches!(number >> (7 * size - 1), 0 | -1)).unwrap_or(10);
        key.extend_from_slice(
            &(number ^ (((1 << size) - 1) << (7 * size))).to_be_bytes()[16 - size..],
        );
    }
    key
}

/// The number of elements in a block, if a tensor can have so many.
fn count(element: ElementType, block: &Block) -> Result<usize, String> {
    Ok(Dense::splat(element, &shape_of(block), 0.into())?.len())
}

/// The elements of `wanted`, out of parts that cover it.
fn assemble(
    element: ElementType,
    wanted: &Block,
    parts: &[(Dense, Block)],
) -> Result<Dense, String> {
    let size = element.size();
    let mut bytes = super::zeroed(count(element, wanted)? * size)?;
    for (values, block) in parts {
        let shared = overlap(block, wanted);
        let row = shape_of(&shared).last().map_or(1, |&extent| extent.max(1) as usize);
        for first in (0..count(element, &shared)?).step_by(row) {
            let from = position_in(block, &shared, first) * size;
            let to = position_in(wanted, &shared, first) * size;
            bytes[to..][..row * size].copy_from_slice(&values.bytes()[from..][..row * size]);
        }
    }
    Dense::new(element, &shape_of(wanted), bytes)
}

/// The row-major position in `outer` of the element that has `position` in `inner`.
fn position_in(outer: &Block, inner: &Block, position: usize) -> usize {
    let mut rest = position as i64;
    let mut stride = 1;
    let mut total = 0;
    for (outer, inner) in outer.iter().zip(inner).rev() {
        total += (inner.start + rest % (inner.end - inner.start) - outer.start) * stride;
        rest /= inner.end - inner.start;
        stride *= outer.end - outer.start;
    }
    total as usize
}

//! Changes that leave a file well formed, and so reach past its reader. libFuzzer's own seldom do.

use std::ops::Range;

use fastrand::Rng;
use prost::encoding::{decode_varint, encode_varint};

const ODD_NUMBERS: [i64; 16] =
    [0, 1, 2, 3, 4, 7, 9, 10, 33, -1, -2, 1 << 31, 1 << 56, 1 << 62, i64::MAX, i64::MIN];

/// The wire types that models use.
const VARINT: u64 = 0;
const DELIMITED: u64 = 2;
const FIXED32: u64 = 5;

/// `None` if the data is not of the kind that the change is for.
pub type Change = fn(&[u8], &mut Rng) -> Option<Vec<u8>>;

/// Replaces a number of a text by an odd one, or a word by another that follows the same
/// punctuation.
pub fn text(data: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let kind = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_alphabetic() || *byte == b'_');
    let mut tokens: Vec<_> = data.chunk_by(|a, b| kind(a) == kind(b)).collect();
    let at = rng.choice(Vec::from_iter(
        (0..tokens.len()).filter(|&at| tokens[at][0].is_ascii_alphanumeric()),
    ))?;
    let number = rng.choice(ODD_NUMBERS)?.to_string();
    let before = |at: usize| tokens[at.saturating_sub(1)];
    let peers = (0..tokens.len())
        .filter(|&other| before(other) == before(at) && tokens[other] != tokens[at]);
    let peer =
        rng.choice(Vec::from_iter(peers)).filter(|_| !tokens[at][0].is_ascii_digit() || rng.bool());
    tokens[at] = peer.map_or(number.as_bytes(), |peer| tokens[peer]);
    Some(tokens.concat())
}

/// Sets a byte of MLIR bytecode to a small number.
pub fn bytecode(data: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let mut changed = data.to_vec();
    let byte = rng.choice(&mut changed)?;
    let choices = [rng.u8(..8) << 1 | 1, byte.wrapping_add(2), byte.wrapping_sub(2), rng.u8(..)];
    *byte = rng.choice(choices)?;
    Some(changed)
}

/// Drops, repeats or changes one field of a protobuf message, at any depth, and corrects the
/// lengths around it.
pub fn protobuf(data: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let all = fields(data)?;
    let field = rng.choice(&all)?;
    let whole = &data[field.whole.clone()];
    let content = &data[field.content.clone()];
    let mut new = Vec::new();
    match (rng.u8(..16), field.tag & 7) {
        (0, _) => {}
        (1, _) => new = whole.repeat(2),
        (_, VARINT) => {
            encode_varint(field.tag, &mut new);
            encode_varint(rng.choice(ODD_NUMBERS)? as u64, &mut new);
        }
        (_, DELIMITED) => {
            let content = protobuf(content, rng).unwrap_or_else(|| leaf(content, rng));
            encode_varint(field.tag, &mut new);
            encode_varint(content.len() as u64, &mut new);
            new.extend(content);
        }
        _ => {
            new = [&whole[..whole.len() - 4], &(rng.choice(ODD_NUMBERS)? as f32).to_le_bytes()]
                .concat()
        }
    }
    Some([&data[..field.whole.start], &new, &data[field.whole.end..]].concat())
}

/// A name, a packed list or the contents of a tensor, with an odd number in it.
fn leaf(data: &[u8], rng: &mut Rng) -> Vec<u8> {
    let number = ODD_NUMBERS[rng.usize(..ODD_NUMBERS.len())];
    let width = 1 << rng.usize(..4);
    let at = rng.usize(..=data.len() / width) * width;
    let mut new = number.to_le_bytes()[..width].to_vec();
    if width == 1 {
        new.clear();
        encode_varint(number as u64, &mut new);
    }
    [&data[..at], &new, data.get(at + width..).unwrap_or_default()].concat()
}

struct Field {
    tag: u64,
    whole: Range<usize>,
    content: Range<usize>,
}

fn fields(data: &[u8]) -> Option<Vec<Field>> {
    let mut rest = data;
    let mut all = Vec::new();
    while !rest.is_empty() {
        let start = data.len() - rest.len();
        let tag = decode_varint(&mut rest).ok().filter(|&tag| tag >= 8)?;
        let size = match tag & 7 {
            VARINT => decode_varint(&mut rest).ok().map(|_| 0)?,
            DELIMITED => decode_varint(&mut rest).ok()? as usize,
            FIXED32 => 4,
            _ => return None,
        };
        rest = rest.get(size..)?;
        let end = data.len() - rest.len();
        all.push(Field { tag, whole: start..end, content: end - size..end });
    }
    Some(all)
}

/// What a target's mutator does: mostly the first of `changes` that applies, and else libFuzzer's
/// own.
#[cfg(feature = "libfuzzer")]
pub fn apply(
    changes: &[Change],
    buffer: &mut [u8],
    size: usize,
    max_size: usize,
    seed: u32,
) -> usize {
    let rng = &mut Rng::with_seed(seed.into());
    let changed = changes.iter().find_map(|change| change(&buffer[..size], rng));
    match changed.filter(|changed| changed.len() <= max_size && rng.u8(..5) > 0) {
        Some(changed) => {
            buffer[..changed.len()].copy_from_slice(&changed);
            changed.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(buffer, size, max_size),
    }
}

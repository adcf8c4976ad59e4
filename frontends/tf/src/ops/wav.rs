//! `DecodeWav`, which reads 16-bit PCM.
//!
//! After a header, a file is a row of chunks. Each has a name of four letters, a size and that many
//! bytes. Numbers are little-endian.

use ElementType::{F32, I16, I32, I64};
use tenon_ir::StringOp;

use super::prelude::*;

/// The bytes before the first chunk, and those of a chunk before its contents.
const FILE_HEADER: i64 = 12;
const CHUNK_HEADER: i64 = 8;

/// The number of the format that has no compression.
const PCM: i64 = 1;

pub(super) fn rows() -> Vec<Row> {
    vec![multi("DecodeWav", "audio:f32 sample_rate:i32", decode)]
}

/// The bytes of a file.
#[derive(Clone, Copy)]
struct File<'b>(Val<'b>);

impl<'b> File<'b> {
    fn require(self, end: Val<'b>) -> Result<()> {
        let size = self.0.dim(0);
        let message = "the WAV file ends after {} bytes, where {} are needed";
        end.builder().check(end.less_equal(size), message, &[size, end])
    }

    /// The unsigned number in `width` bytes.
    fn number(self, at: Val<'b>, width: i64) -> Result<Val<'b>> {
        self.require(at + width)?;
        let bytes = self.0.slice(0, at, width, 1).cast(I64);
        Ok((bytes << (at.builder().iota(width) * 8)).sum(&[0], false))
    }

    fn has_name(self, at: Val<'b>, name: &[u8; 4]) -> Result<Val<'b>> {
        Ok(self.number(at, 4)?.equal(i64::from(u32::from_le_bytes(*name))))
    }

    /// Where the contents of the first chunk of this name start, and their size.
    fn chunk(self, name: &[u8; 4]) -> Result<[Val<'b>; 2]> {
        let b = self.0.builder();
        let start = b.while_loop(
            &[b.index(FILE_HEADER)],
            |at| Ok(!self.has_name(at[0], name)?),
            |at| Ok(vec![at[0] + CHUNK_HEADER + self.number(at[0] + 4, 4)?]),
        )?[0];
        Ok([start + CHUNK_HEADER, self.number(start + 4, 4)?])
    }
}

/// Samples by channels, between -1 and 1. Where the node asks for more than the file has, samples
/// are zeros and channels repeat the last.
fn decode<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let file = File(b.op(Op::Strings(StringOp::Bytes), &[scalar(node.operand(0)?)]));
    let is_wav = file.has_name(b.index(0), b"RIFF")? & file.has_name(b.index(8), b"WAVE")?;
    b.check(is_wav, "the contents are no WAV file", &[])?;

    let [format, _] = file.chunk(b"fmt ")?;
    let encoding = file.number(format, 2)?;
    let channels = file.number(format + 2, 2)?;
    let rate = file.number(format + 4, 4)?;
    let bits = file.number(format + 14, 2)?;
    let is_readable = encoding.equal(PCM) & bits.equal(16) & channels.greater(0);
    let message =
        "only 16-bit PCM can be read, but the WAV file has format {}, {} bits and {} channels";
    b.check(is_readable, message, &[encoding, bits, channels])?;

    let [data, size] = file.chunk(b"data")?;
    let samples = size / (channels * 2);
    let length = samples * channels * 2;
    file.require(data + length)?;
    let pairs = file.0.slice(0, data, length, 1).reshape(&[samples, channels, b.index(2)]);
    let [low, high] = [0, 1].map(|byte| pairs.slice(2, byte, 1, 1).squeeze(&[2]).cast(I16));
    let audio = (high << 8 | low).cast(F32) / 32768;

    let desired = |name, found| {
        let count: i64 = node.attr_or(name, -1)?;
        Ok(if count == -1 { found } else { b.index(count) })
    };
    let shape = [desired("desired_samples", samples)?, desired("desired_channels", channels)?];
    let none = b.index(0);
    let audio = audio.pad(0, &[(none, shape[0] - samples), (none, none)]);
    let audio = audio.take(1, b.iota(shape[1]).min(channels - 1), false);
    Ok(vec![audio.reshape(&shape), rate.cast(I32)])
}

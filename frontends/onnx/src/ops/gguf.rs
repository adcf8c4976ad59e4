//! DequantizePacked: GGUF's block formats, decoded for all blocks at once. Those with large
//! codebooks are left out.

use tenon_frontend_common::operands::shaped;
use tenon_ir::Dense;
use tenon_ir::ElementType::{F16, F32, I8, I32, U8, U16};
use tenon_ir::build::{Result, Val};
use tenon_ir::ensure;
use tenon_ir::lower::{Lowering, Node};

use super::op;
use super::operands::Settings;

pub(super) fn rows() -> Vec<Lowering> {
    vec![op("DequantizePacked", 29, dequantize)]
}

/// The elements and the bytes of a block, and what turns a row of bytes into a row of elements.
type Format = (i64, i64, for<'b> fn(Blocks<'b>) -> Val<'b>);

const FORMATS: &[(&str, Format)] = &[
    ("gguf:q1_0", (128, 18, |b| b.half(0) * float(b.fields(2, 16, 1, 1) * 2 - 1))),
    ("gguf:q2_0", (64, 18, |b| b.half(0) * float(b.fields(2, 16, 2, 1) - 1))),
    ("gguf:q4_0", (32, 18, |b| b.half(0) * float(b.nibbles(2) - 8))),
    ("gguf:q4_1", (32, 20, |b| b.half(0) * float(b.nibbles(4)) + b.half(2))),
    ("gguf:q5_0", (32, 22, |b| b.half(0) * float(b.five_bits(2) - 16))),
    ("gguf:q5_1", (32, 24, |b| b.half(0) * float(b.five_bits(4)) + b.half(2))),
    ("gguf:q8_0", (32, 34, |b| b.half(0) * b.signed(2, 32))),
    ("gguf:q8_1", (32, 36, |b| b.half(0) * b.signed(4, 32))),
    ("gguf:q2_k", (256, 84, q2_k)),
    ("gguf:q3_k", (256, 110, q3_k)),
    ("gguf:q4_k", (256, 144, |b| with_six_bit_scales(b, b.fields(16, 128, 4, 32)))),
    (
        "gguf:q5_k",
        (256, 176, |b| {
            with_six_bit_scales(b, b.fields(48, 128, 4, 32) | b.fields(16, 32, 1, 32) << 4)
        }),
    ),
    ("gguf:q6_k", (256, 210, q6_k)),
    ("gguf:q8_k", (256, 292, |b| b.word(0, 4).bitcast(F32) * b.signed(4, 256))),
    ("gguf:iq4_nl", (32, 18, |b| b.half(0) * level(&NONLINEAR, b.nibbles(2)))),
    ("gguf:iq4_xs", (256, 136, iq4_xs)),
    ("gguf:tq1_0", (256, 54, tq1_0)),
    ("gguf:tq2_0", (256, 66, |b| b.half(64) * float(b.fields(0, 64, 2, 32) - 1))),
    ("gguf:mxfp4", (32, 17, mxfp4)),
    ("gguf:nvfp4", (64, 36, nvfp4)),
];

const NONLINEAR: [i32; 16] =
    [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];
/// Twice each 4-bit float.
const DOUBLED_FP4: [i32; 16] = [0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12];

fn dequantize<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    node.attr::<&str>("format")?;
    let b = node.builder();
    let x = node.operand(0)?;
    let (elements, bytes, decode) = node.choice("format", FORMATS)?;
    let shape: Vec<i64> = node.attr("shape")?;
    ensure!(
        shape.last().is_some_and(|last| last % elements == 0),
        "the last extent must be a multiple of {elements}"
    );
    ensure!(x.element()? == U8, "the payload must be bytes, not {}", x.ty());
    let shape = b.indices(&shape);
    let count = b.product(&shape) / elements;
    let blocks = shaped(x, &[count * bytes], "the payload")?.reshape(&[count, b.index(bytes)]);
    Ok(decode(Blocks(blocks.cast(I32)))
        .reshape(&shape)
        .cast(node.element_attr("output_dtype")?.unwrap_or(F32)))
}

/// A row of bytes per block, as `i32`. Everything that is read from it has a row per block too.
#[derive(Clone, Copy)]
struct Blocks<'b>(Val<'b>);

impl<'b> Blocks<'b> {
    fn bytes(self, offset: i64, count: i64) -> Val<'b> {
        self.0.slice(1, offset, count, 1)
    }

    fn signed(self, offset: i64, count: i64) -> Val<'b> {
        float(self.bytes(offset, count).cast(I8))
    }

    /// A little-endian integer.
    fn word(self, offset: i64, size: i64) -> Val<'b> {
        (1..size)
            .fold(self.bytes(offset, 1), |word, at| word | self.bytes(offset + at, 1) << (8 * at))
    }

    fn half(self, offset: i64) -> Val<'b> {
        float(self.word(offset, 2).cast(U16).bitcast(F16))
    }

    /// The fields of `bits` bits in `count` bytes. Each `run` of bytes gives its lowest fields,
    /// then its next ones.
    fn fields(self, offset: i64, count: i64, bits: i64, run: i64) -> Val<'b> {
        let b = self.0.builder();
        let rows = self.0.dim(0);
        let runs = self.bytes(offset, count).reshape(&[
            rows,
            b.index(count / run),
            b.index(1),
            b.index(run),
        ]);
        let shifts = (b.iota(8 / bits) * bits).cast(I32).unsqueeze(&[1]);
        ((runs >> shifts) & ((1 << bits) - 1)).reshape(&[rows, b.index(count * 8 / bits)])
    }

    fn nibbles(self, offset: i64) -> Val<'b> {
        self.fields(offset, 16, 4, 16)
    }

    fn five_bits(self, offset: i64) -> Val<'b> {
        self.nibbles(offset + 4) | self.fields(offset, 4, 1, 1) << 4
    }
}

fn float(x: Val) -> Val {
    x.cast(F32)
}

fn level<'b>(levels: &[i32], codes: Val<'b>) -> Val<'b> {
    codes.builder().constant(Dense::vector(F32, levels.iter().copied())).take(0, codes, false)
}

/// Repeats each value of a row for the `size` elements of its sub-block.
fn each(values: Val, size: i64) -> Val {
    let rows = values.dim(0);
    let count = values.dim(1);
    let size = values.builder().index(size);
    values.unsqueeze(&[2]).broadcast(&[rows, count, size]).reshape(&[rows, count * size])
}

fn q2_k(b: Blocks) -> Val {
    let scales = b.half(80) * float(b.bytes(0, 16) & 15);
    let least = b.half(82) * float(b.bytes(0, 16) >> 4);
    each(scales, 16) * float(b.fields(16, 64, 2, 32)) - each(least, 16)
}

fn q3_k(b: Blocks) -> Val {
    let scales = (b.fields(96, 8, 4, 8) | b.fields(104, 4, 2, 4) << 4) - 32;
    each(b.half(108) * float(scales), 16)
        * float((b.fields(32, 64, 2, 32) | b.fields(0, 32, 1, 32) << 2) - 4)
}

/// Eight scales and eight offsets share twelve bytes.
fn with_six_bit_scales<'b>(b: Blocks<'b>, codes: Val<'b>) -> Val<'b> {
    let six_bits = |offset, low_bits: Val<'b>| {
        let first = b.bytes(offset, 4);
        float(codes.builder().concat(&[first & 63, low_bits | (first >> 6) << 4], 1))
    };
    let scales = six_bits(4, b.bytes(12, 4) & 15);
    let least = six_bits(8, b.bytes(12, 4) >> 4);
    each(b.half(0) * scales, 32) * float(codes) - each(b.half(2) * least, 32)
}

fn q6_k(b: Blocks) -> Val {
    each(b.half(208) * b.signed(192, 16), 16)
        * float((b.fields(0, 128, 4, 64) | b.fields(128, 64, 2, 32) << 4) - 32)
}

fn iq4_xs(b: Blocks) -> Val {
    let scales = (b.fields(4, 4, 4, 1) | b.fields(2, 2, 2, 1) << 4) - 32;
    each(b.half(0) * float(scales), 32) * level(&NONLINEAR, b.fields(8, 128, 4, 16))
}

/// Each byte is a fraction of 256 whose ternary digits are the codes.
fn tq1_0(b: Blocks) -> Val {
    let digits = |(offset, count, places)| {
        (0..places).map(move |place| (((b.bytes(offset, count) * 3i32.pow(place)) & 255) * 3) >> 8)
    };
    let codes: Vec<_> =
        [(0, 32, 5), (32, 16, 5), (48, 4, 4)].into_iter().flat_map(digits).collect();
    b.half(52) * float(b.0.builder().concat(&codes, 1) - 1)
}

fn mxfp4(b: Blocks) -> Val {
    let exponent = b.bytes(0, 1);
    let half_scale =
        exponent.less(2).select((exponent + 1) << 21, (exponent - 1) << 23).bitcast(F32);
    half_scale * level(&DOUBLED_FP4, b.nibbles(1))
}

fn nvfp4(b: Blocks) -> Val {
    let exponent = (b.bytes(0, 4) >> 3) & 15;
    let mantissa = b.bytes(0, 4) & 7;
    let units = b
        .bytes(0, 4)
        .equal(127)
        .select(0, exponent.equal(0).select(mantissa * 2, (mantissa + 8) << exponent));
    each(float(units) / 2048, 16) * level(&DOUBLED_FP4, b.fields(4, 32, 4, 8))
}

//! Random tensors. One draw of `core.random` starts a SplitMix64 stream, whose elements are
//! computed independently.

use std::f64::consts::TAU;

use tenon_ir::build::{Builder, Val};
use tenon_ir::{ElementType, Op};

/// What SplitMix64 adds to its state for each element.
const INCREMENT: u64 = 0x9e37_79b9_7f4a_7c15;

/// The factors of the two rounds in which SplitMix64 mixes a state into an element.
const MULTIPLIERS: [u64; 2] = [0xbf58_476d_1ce4_e5b9, 0x94d0_49bb_1331_11eb];

/// Floats that are uniform in [0, 1): multiples of the type's precision, so that none rounds up to
/// 1.
pub fn random_uniform<'b>(
    b: &'b Builder,
    element: ElementType,
    shape: &[Val<'b>],
    seed: Option<i64>,
) -> Val<'b> {
    let significant_bits = match element {
        ElementType::F64 => 53,
        ElementType::F32 => 24,
        ElementType::F16 => 11,
        _ => 8,
    };
    let carrier = if element == ElementType::F64 { ElementType::I64 } else { ElementType::I32 };
    let whole = (random_bits(b, shape, seed) >> (64 - significant_bits)).cast(carrier);
    (whole.cast(element.compute_type()) * 0.5f64.powi(significant_bits)).cast(element)
}

/// Floats of mean 0 and variance 1, by Box and Muller's transform.
pub fn random_normal<'b>(
    b: &'b Builder,
    element: ElementType,
    shape: &[Val<'b>],
    seed: Option<i64>,
) -> Val<'b> {
    let draw = || random_uniform(b, element.compute_type(), shape, seed);
    let radius = ((1.0 - draw()).log() * -2.0).sqrt();
    let angle = draw() * TAU;
    (radius * angle.cos()).cast(element)
}

/// A `ui64` tensor of uniform bits.
pub fn random_bits<'b>(b: &'b Builder, shape: &[Val<'b>], seed: Option<i64>) -> Val<'b> {
    let counters = b.iota(b.product(shape)).cast(ElementType::U64).reshape(shape);
    let start = b.op(Op::Random { seed }, &[]);
    let state = counters * INCREMENT + start;
    let state = (state ^ (state >> 30)) * MULTIPLIERS[0];
    let state = (state ^ (state >> 27)) * MULTIPLIERS[1];
    state ^ (state >> 31)
}

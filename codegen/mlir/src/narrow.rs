//! Casts of the types that the text holds in a byte, by tables of what `ElementType` says that each
//! pattern means.

use tenon_ir::Dense;
use tenon_ir::ElementType::{self, I64, U8, U64};

use crate::writer::Val;

/// The same number in the type's compute type.
pub fn decoded(x: Val) -> Val {
    let element = x.element();
    let values = Dense::vector(
        element.compute_type(),
        (0..=u8::MAX).map(|bits| element.decode(bits.into())),
    );
    x.w.constant(&values).read(&[x.reinterpreted(U8).cast(I64)])
}

/// An `f64` as a narrow float: a binary search for the run of bit patterns that holds its own.
pub fn encoded(x: Val, to: ElementType) -> Val {
    let w = x.w;
    let starts = run_starts(to);
    let results = w.constant(&Dense::vector(U8, starts.iter().map(|&bits| encode(to, bits))));
    let last = starts.len() - 1;
    let table = w.constant(&Dense::vector(U64, starts));
    let bits = x.reinterpreted(U64);
    let run = (0..=last.ilog2()).rev().fold(w.int(0), |run, power| {
        let further = (run + (1i64 << power)).min(last);
        table.read(&[further]).at_most(bits).select(further, run)
    });
    results.read(&[run]).reinterpreted(to)
}

fn encode(to: ElementType, bits: u64) -> u64 {
    to.encode(f64::from_bits(bits).into())
}

/// In ascending order, where each run of `f64` bit patterns begins that all cast to the same
/// result.
fn run_starts(to: ElementType) -> Vec<u64> {
    // Between two of these, casting is monotonic.
    let infinity = f64::INFINITY.to_bits();
    let marks = [0, 1 << 63]
        .map(|sign| [0, 1, infinity, infinity + 1, u64::MAX >> 1].map(|bits| sign | bits));
    let mut pending =
        Vec::from_iter(marks.as_flattened().windows(2).rev().map(|pair| (pair[0], pair[1])));
    let mut starts = vec![0];
    while let Some((low, high)) = pending.pop() {
        match low.midpoint(high) {
            _ if encode(to, low) == encode(to, high) => {}
            middle if middle == low => starts.push(high),
            middle => pending.extend([(middle, high), (low, middle)]),
        }
    }
    starts
}

//! The microkernel for depthwise convolutions whose neighbouring outputs are as far apart as their
//! neighbouring taps, as with a stride of 1.
//!
//! [`depthwise`](super::depthwise) loads a vector for each multiply-add, so loads set its pace. Here
//! an input is loaded once for a row of the window, and meets each tap of that row. Every output
//! still sums its taps in their order, so both give the same bits.
#![allow(unsafe_code)]

use super::job::{Job, Prefetcher, Row, Segment};
use super::lanes::Lanes;
use super::tile::{for_each_tile, write_tile};

/// The taps in a row of the window that there are microkernels for.
pub(super) const WIDTHS: [usize; 3] = [3, 5, 7];

/// A window whose rows have evenly spaced taps.
pub(super) struct Window {
    /// The position in [`WIDTHS`] of the taps in a row.
    pub kind: usize,
    /// The bytes of the input from one tap to the next.
    pub step: isize,
}

impl Window {
    #[inline]
    pub fn of(taps: &[Segment]) -> Option<Self> {
        let step = taps.get(1)?.lhs.wrapping_sub(taps[0].lhs);
        let are_neighbours =
            |a: &Segment, b: &Segment| b.lhs.wrapping_sub(a.lhs) == step && b.depth == a.depth + 1;
        let mut widths = taps.chunk_by(are_neighbours).map(<[_]>::len);
        let width = widths.next()?;
        let kind = WIDTHS.iter().position(|&known| known == width)?;
        widths.all(|other| other == width).then_some(Self { kind, step })
    }

    /// Whether the second output reads what the first does, one tap further on.
    #[inline]
    pub fn slides(&self, first: &Row, second: &Row) -> bool {
        second.lhs.wrapping_sub(first.lhs) == self.step
    }
}

/// As [`depthwise`](super::depthwise::depthwise), one vector wide.
///
/// # Safety
/// See [`Microkernel`](super::Microkernel). The segments must be a [`Window`] of `TAPS`, which slides
/// from each row to the next.
pub(super) unsafe fn sliding<L: Lanes, const ROWS: usize, const TAPS: usize>(
    job: &Job,
    rows: &[Row],
    _: &mut Prefetcher,
) {
    // SAFETY: the caller's promise; no tile reaches past the end of a row.
    unsafe {
        for_each_tile::<L, ROWS>(
            job,
            rows,
            #[inline(always)]
            move |job, tile| {
                let row_bytes = job.columns * L::UNIT;
                for index in 0..row_bytes.div_ceil(L::BYTES) {
                    // The last tile is moved back to end with the row.
                    let at = (index * L::BYTES).min(row_bytes - L::BYTES);
                    let mut sums = [[L::zero()]; ROWS];
                    for taps in job.segments.as_chunks::<TAPS>().0 {
                        add_taps::<L, ROWS, TAPS>(&mut sums, job, &tile[0], taps, at);
                    }
                    let part = Job { output: job.output.add(at), columns: L::LEN, ..*job };
                    write_tile::<L, ROWS, 1>(sums, &part, tile);
                }
            },
        )
    }
}

/// Adds the products of one row of the window, for the channels that start `at` bytes into a pixel.
#[inline(always)]
unsafe fn add_taps<L: Lanes, const ROWS: usize, const TAPS: usize>(
    sums: &mut [[L::Vector; 1]; ROWS],
    job: &Job,
    first: &Row,
    taps: &[Segment; TAPS],
    at: usize,
) {
    let step = taps[1].lhs.wrapping_sub(taps[0].lhs);
    let lhs = job.lhs.wrapping_offset(taps[0].lhs).wrapping_offset(first.lhs).wrapping_add(at);
    // SAFETY: the caller's promise; each input that is loaded is some tap of some row.
    unsafe {
        let rhs = job.rhs.start.offset(taps[0].depth as isize * job.rhs.row_step).add(at);
        let mut weights = [L::zero(); TAPS];
        for (tap, weight) in weights.iter_mut().enumerate() {
            *weight = L::load(rhs.offset(tap as isize * job.rhs.row_step));
        }
        // Written out, since a loop that was left rolled would keep the sums in memory.
        macro_rules! for_each_input {
            ($($position:literal)*) => {$(
                if $position < ROWS + TAPS - 1 {
                    let input = L::load(lhs.offset($position * step));
                    for (tap, &weight) in weights.iter().enumerate() {
                        if let Some([sum]) = sums.get_mut(usize::wrapping_sub($position, tap)) {
                            *sum = L::mul_add(input, weight, *sum);
                        }
                    }
                }
            )*};
        }
        const { assert!(ROWS + TAPS - 1 <= 14) };
        for_each_input!(0 1 2 3 4 5 6 7 8 9 10 11 12 13);
    }
}

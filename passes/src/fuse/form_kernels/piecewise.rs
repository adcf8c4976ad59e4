//! The ops that, when stored, are written by other means than one loop nest over their result.

use tenon_ir::{Elementwise, Op};

#[derive(Clone, Copy)]
pub(super) enum Piecewise<'a> {
    Pack,
    Concat { axis: usize },
    Pad,
    Tile,
    Scan { combine: Elementwise, axis: usize },
    Scatter { follows: &'a [Option<usize>], wrap: bool, combine: Option<Elementwise> },
}

/// How the loops of a piecewise op read one of its operands.
pub(super) enum Reading {
    /// From memory, so that it must be stored.
    Whole,
    /// Once per element, in the same loops as the other operands.
    SharedLoops,
    /// Once per element, in loops of its own.
    OwnLoops,
}

impl<'a> Piecewise<'a> {
    pub(super) fn of(op: &'a Op) -> Option<Self> {
        Some(match *op {
            Op::Pack => Self::Pack,
            Op::Concat { axis } => Self::Concat { axis },
            Op::Pad => Self::Pad,
            Op::Tile => Self::Tile,
            Op::Scan { combine, axis } => Self::Scan { combine, axis },
            Op::Scatter { ref follows, wrap, combine } => Self::Scatter { follows, wrap, combine },
            _ => return None,
        })
    }

    pub(super) fn reading(self, operand: usize) -> Reading {
        match self {
            Self::Concat { .. } => Reading::OwnLoops,
            Self::Tile => Reading::Whole,
            Self::Scatter { .. } if operand == 0 => Reading::Whole,
            Self::Pack | Self::Pad | Self::Scan { .. } | Self::Scatter { .. } => {
                Reading::SharedLoops
            }
        }
    }

    /// Whether its result is the memory of its first operand, updated.
    pub(super) fn updates_in_place(self) -> bool {
        matches!(self, Self::Scatter { .. })
    }

    /// The statistic that counts such ops.
    pub(super) fn statistic(self) -> &'static str {
        match self {
            Self::Pack => "packs-expanded",
            Self::Concat { .. } => "concats-expanded",
            Self::Pad => "pads-expanded",
            Self::Tile => "tiles-expanded",
            Self::Scan { .. } => "scans-expanded",
            Self::Scatter { .. } => "scatters-expanded",
        }
    }
}

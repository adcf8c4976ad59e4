//! Judges the shape of `kernel` and `loop` ops. Their positions are not checked: only passes make
//! these ops.

use crate::builder::Result;
use crate::{Func, Op, OpId, Type, ensure};

/// What may stand at one position of a signature.
#[derive(Clone, Copy)]
enum Kind {
    Index,
    /// A scalar or a vector.
    Number,
    /// A tensor or a buffer.
    Memory,
    Anything,
}

impl Kind {
    fn admits(self, ty: &Type) -> bool {
        match self {
            Self::Index => ty.is_index(),
            Self::Number => ty.is_scalar() || matches!(ty, Type::Vector(_)),
            Self::Memory => ty.rank().is_some(),
            Self::Anything => true,
        }
    }
}

/// The kinds of some leading values, and of any number that follow.
type Kinds = (&'static [Kind], Option<Kind>);

/// Operands, results, and the least and greatest number of regions.
fn expected(op: &Op) -> (Kinds, Kinds, [usize; 2]) {
    use Kind::*;
    const NONE: Kinds = (&[], None);
    const MEMORY: Kinds = (&[Memory], None);
    const NUMBER: Kinds = (&[Number], None);
    match op {
        Op::Empty | Op::Scratch | Op::Alloc => ((&[], Some(Index)), MEMORY, [0, 0]),
        Op::Slot { .. } => (NONE, MEMORY, [0, 0]),
        Op::View => ((&[Memory, Index], Some(Index)), MEMORY, [0, 0]),
        Op::Fused { .. } => ((&[], Some(Memory)), (&[], Some(Memory)), [1, 1]),
        Op::Fold { .. } => ((&[], Some(Index)), (&[], Some(Number)), [1, 1]),
        Op::Read => ((&[Memory, Index], None), NUMBER, [0, 0]),
        Op::Write => ((&[Number, Memory, Index], None), NONE, [0, 0]),
        Op::CopyBlock => ((&[Memory, Index, Memory, Index, Index], None), NONE, [0, 0]),
        Op::MatMulInto | Op::ConvInto { .. } => (
            (&[Memory, Memory, Memory], Some(Number)),
            (&[], Some(Memory)),
            [0, 1],
        ),
        Op::Retain | Op::Release => ((&[Anything], None), NONE, [0, 0]),
        Op::Unique => (MEMORY, MEMORY, [0, 0]),
        Op::Advance => ((&[Memory, Index], None), MEMORY, [0, 0]),
        Op::Load => ((&[Memory, Number], Some(Index)), NUMBER, [0, 0]),
        Op::Store => ((&[Number, Memory, Number], Some(Index)), NONE, [0, 0]),
        Op::Copy => ((&[Memory, Memory, Index], None), NONE, [0, 0]),
        Op::Apply { .. } => ((&[Memory, Memory, Memory], Some(Index)), NONE, [0, 0]),
        Op::SumExp => ((&[Memory, Memory, Index, Number], None), NUMBER, [0, 0]),
        Op::For { .. } => ((&[Index, Index], Some(Number)), (&[], Some(Number)), [1, 1]),
        Op::Parallel => ((&[Index, Index], None), NONE, [1, 1]),
        Op::Probe { .. } => (NONE, NONE, [0, 0]),
        Op::Splat => (NUMBER, NUMBER, [0, 0]),
        _ => (NONE, NUMBER, [0, 0]),
    }
}

pub(super) fn signature(func: &Func, id: OpId) -> Result<()> {
    let (operands, results, [least, most]) = expected(func.op(id));
    for ((leading, rest), values, what) in [
        (operands, func.operands(id), "operand"),
        (results, func.results(id), "result"),
    ] {
        ensure!(
            values.len() >= leading.len(),
            "needs at least {} {what}s",
            leading.len()
        );
        for (position, &value) in values.iter().enumerate() {
            let kind = leading.get(position).copied().or(rest);
            ensure!(
                kind.is_some_and(|kind| kind.admits(func.ty(value))),
                "cannot have {} as {what} {position}",
                func.ty(value)
            );
        }
    }
    ensure!(
        (least..=most).contains(&func.regions(id).len()),
        "cannot have {} regions",
        func.regions(id).len()
    );
    let &[region] = func.regions(id) else {
        return Ok(());
    };
    let args = func.args(region).len();
    let yielded = func.yielded(region).map(<[_]>::len);
    let (takes, gives) = match func.op(id) {
        Op::Fused { rank, .. } => (args == func.operands(id).len() && *rank <= args, 0),
        Op::Fold { combine } => (args == func.operands(id).len(), combine.len()),
        Op::For { combine, .. } => (args == 1, combine.len()),
        Op::Parallel => (args == 2, 0),
        _ => (matches!(args, 2..=4), 0),
    };
    ensure!(takes, "has a region with {args} arguments");
    ensure!(
        yielded.is_none_or(|count| count == gives),
        "has a region that should yield {gives} values"
    );
    ensure!(
        gives == 0 || func.results(id).len() == gives,
        "should have {gives} results"
    );
    Ok(())
}

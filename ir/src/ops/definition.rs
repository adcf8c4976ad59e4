//! What the definition of an op must say. No field has a default, so an op cannot be added without
//! deciding each, and passes ask these properties rather than keep lists of ops.

use std::ops::{Range, RangeInclusive};

use super::draft::{Draft, Outcome};
use super::site::Site;
use crate::builder::Result;
use crate::{Func, Level, OpId};

/// All that the compiler knows of an op, but for its meaning, which the interpreter gives.
#[non_exhaustive]
pub struct Definition {
    /// As it prints.
    pub name: &'static str,
    /// `(operands) -> results`. `[x]` may be left out, and `x..` repeats.
    pub signature: &'static str,
    /// Where it may stand.
    pub levels: RangeInclusive<Level>,
    /// Whether it may be dropped, merged or moved.
    pub effects: Effects,
    /// How the elements of its result follow from its operands.
    pub mapping: Mapping,
    /// What it does with references to its operands.
    pub operands: OperandUse,
    /// Who owns the memory of its results.
    pub results: ResultOwner,
    /// How it runs its regions.
    pub control: Control,
    pub(crate) typing: Typing,
}

/// What running an op does besides giving results, leaving aside the ops in its regions.
#[derive(Clone, Copy)]
pub enum Effects {
    /// Equal operands give equal results, and it may be dropped if they are unused. It may still
    /// rely on a check before it, or fail on a bad index, so the function tells whether one such op
    /// may run where it otherwise would not.
    Pure(fn(&Func, OpId) -> bool),
    /// It may be dropped, but two runs can differ: it reads memory that changes, allocates, or
    /// draws random bits.
    Unrepeatable,
    /// It may fail the run or never end. So it must run, though only once for equal operands.
    MayStop,
    /// It fills the operands at these positions, its *destinations*, and does nothing else. On
    /// tensors it returns them updated, and may be dropped. On buffers it writes in place.
    FillsDestinations(fn(&Func, OpId) -> Range<usize>),
    /// It must run every time: it writes memory, counts references, or runs unknown code.
    Arbitrary,
}

/// How each element of an op's result follows from its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mapping {
    /// From the operands' elements at the same position. Below `core` it works on scalars and
    /// vectors.
    Elementwise,
    /// It is an element of the first operand, found by arithmetic on its index alone.
    View,
    /// As in a view, or else it follows from its index and from scalars.
    Generated,
    /// In some other way, or the op has no tensor result.
    Opaque,
}

/// What an op does with the references that its operands hold, once buffers, lists, optionals and
/// values of unknown rank are counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandUse {
    /// It uses them only while it runs.
    Borrows,
    /// It may take a reference of its own to any, which outlives the op.
    Shares,
    /// The first gives its reference up to the op, which shares the others.
    ConsumesFirst,
    /// Each gives its reference up to the op.
    ConsumesAll,
}

/// Who owns the memory of an op's results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultOwner {
    /// Each result that is counted holds one reference.
    Itself,
    /// The result is memory of the first operand, and lives on that one's reference.
    FirstOperand,
    /// The compiled function or its frame, so the result holds no reference.
    Program,
}

/// Where control goes when an op runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    /// On to the next op. It has no region.
    Sequential,
    /// Out of the region, which it ends.
    Terminator,
    /// Through regions that pass values to each other and to its results, as [`Func::flows`] lists.
    Flows,
    /// Through its region once for each point of an iteration space, on the same thread.
    Iterates,
    /// Through its region, if it has one, on any thread. The region has a frame of its own, and
    /// compiles to a function.
    Outlined,
    /// As a dialect says that this crate does not know.
    Foreign,
}

/// How the types of an op are found or judged.
#[derive(Clone, Copy)]
pub(crate) enum Typing {
    /// For a `core` op of one result. The rule checks the operands, emits a `core.check` for each
    /// precondition that it cannot prove, folds the op if it is an identity, and gives the result's
    /// type. The builder runs it to make the op, and the verifier runs it to judge one.
    Rule(for<'b> fn(&mut Draft<'_, 'b>) -> Result<Outcome<'b>>),
    /// For an op whose maker supplies the result types.
    Verifier(fn(&Site) -> Result<()>),
}

/// The op cannot fail, and relies on no check.
pub(super) fn anywhere(_: &Func, _: OpId) -> bool {
    true
}

/// The op may fail, or cannot leave its place.
pub(super) fn only_in_place(_: &Func, _: OpId) -> bool {
    false
}

/// The op relies on no check if all of its shapes are static.
pub(super) fn with_static_shapes(func: &Func, id: OpId) -> bool {
    let mut values = func.operands(id).iter().chain(func.results(id));
    values.all(|&value| {
        let tensor = func.ty(value).as_tensor();
        tensor.is_some_and(|tensor| tensor.static_count().is_some())
    })
}

/// Binds the attributes of the op that a rule or a verifier belongs to.
macro_rules! attributes {
    ($pattern:pat = $op:expr) => {
        let $pattern = $op else {
            unreachable!("the table pairs each op with its own definition");
        };
    };
}
pub(super) use attributes;

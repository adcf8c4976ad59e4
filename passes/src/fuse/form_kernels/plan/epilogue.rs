//! Whether the consumer of a library call can be its epilogue: code that takes each block of the
//! call's result while that is still in the cache.

use tenon_ir::build::Val;
use tenon_ir::ops::library::Epilogue;
use tenon_ir::{ElementType, Op};

use super::access::{Access, Path, StageId, Uses};
use super::groups::Groups;
use super::node::Node;
use super::reasons::{Cause, Reason};
use crate::fuse::form_kernels::library::LibraryCall;
use crate::fuse::form_kernels::tensors::static_count;

/// A result with fewer elements than this is followed by a plain loop, which costs less than a
/// callback.
const MIN_ELEMENTS: i64 = 2048;

/// The stage that is the call's only consumer, and reads it element by element.
pub(super) fn find(
    node: &Node,
    call: &LibraryCall,
    uses: &Uses,
    groups: &Groups,
) -> Result<StageId, Cause> {
    let kind = call.callee.kernel().epilogue;
    if kind == Epilogue::None {
        return Err(Reason::TakesNoEpilogue.into());
    }
    if let Some(whole) = uses.whole {
        return Err(whole.cause);
    }
    let access = match &uses.accesses[..] {
        [only] => only,
        [first, second, ..] => return Err(groups.several_consumers(first, second).into()),
        [] => unreachable!("a tensor with no use is not planned"),
    };

    if let Some(reason) = why_not_in_epilogue(node, access, groups) {
        return Err(reason.into());
    }
    // A staged result goes through an epilogue in any case.
    let is_in_place = kind == Epilogue::InPlace;
    let stage = groups.stage(access.stage);
    if is_in_place && stage.tensor.ty().element() != node.result.ty().element() {
        return Err(Reason::OtherElementType { stored_by: stage.id }.into());
    }
    if is_in_place && static_count(node.result).is_some_and(|count| count < MIN_ELEMENTS) {
        return Err(Reason::TooSmallForEpilogue { consumer: access.consumer }.into());
    }
    Ok(access.stage)
}

/// Why the stage that makes an access to `node` cannot be the epilogue of a call.
pub(super) fn why_not_in_epilogue(node: &Node, access: &Access, groups: &Groups) -> Option<Reason> {
    let consumer = access.consumer;
    if let Some(need) = access.memory {
        Some(need.reason)
    } else if let Path::Mapped { op, .. } = access.path {
        Some(Reason::ReadAtOtherIndices { consumer, through: op })
    } else if let Some(closed) = groups.why_closed(access) {
        Some(closed)
    } else if groups.group_of(access.stage).stages.len() > 1 {
        Some(Reason::ConsumerInLargerKernel {
            consumer,
            kernel: groups.last_stage(access.stage).id,
        })
    } else if groups.stage(access.stage).region != node.region {
        Some(Reason::ReadInInnerRegion { by: consumer })
    } else {
        None
    }
}

/// Whether `node` makes bytes of staged sums, by elementwise ops alone.
pub(super) fn quantizes_staged_sums(node: &Node) -> bool {
    /// How many tensors are visited in search of those.
    const MAX_SEARCH: usize = 32;

    if !matches!(node.op, Op::Cast { to: ElementType::I8 | ElementType::U8 }) {
        return false;
    }
    let mut pending = node.operands.clone();
    for _ in 0..MAX_SEARCH {
        let Some((op, operands)) = pending.pop().and_then(Val::producer) else {
            continue;
        };
        if op.library_kernel().is_some_and(|kernel| matches!(kernel.epilogue, Epilogue::Staged(_)))
        {
            return true;
        }
        if op.is_elementwise() {
            pending.extend(operands);
        }
    }
    false
}

//! Whether the consumer of a library call can be its epilogue: code that takes each block of the
//! call's result while that is still in the cache.

use tenon_ir::ops::library::Epilogue;

use super::access::{Path, StageId, Uses};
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

    let consumer = access.consumer;
    let stage = groups.stage(access.stage);
    let refusal = if let Some(need) = access.memory {
        need.reason
    } else if let Path::Mapped { op, .. } = access.path {
        Reason::ReadAtOtherIndices { consumer, through: op }
    } else if let Some(closed) = groups.why_closed(access) {
        closed
    } else if groups.group_of(access.stage).stages.len() > 1 {
        Reason::ConsumerInLargerKernel { consumer, kernel: groups.last_stage(access.stage).id }
    } else if stage.region != node.region {
        Reason::ReadInInnerRegion { by: consumer }
    } else if kind != Epilogue::InPlace {
        // A staged result goes through an epilogue in any case.
        return Ok(access.stage);
    } else if stage.tensor.ty().element() != node.result.ty().element() {
        Reason::OtherElementType { stored_by: stage.id }
    } else if static_count(node.result).is_some_and(|count| count < MIN_ELEMENTS) {
        Reason::TooSmallForEpilogue { consumer }
    } else {
        return Ok(access.stage);
    };
    Err(refusal.into())
}

//! Whether a library call can write its result straight into a concatenation along the last axis,
//! as the branches of an Inception or a Fire module do.

use std::ops::Range;

use tenon_ir::Op;
use tenon_ir::build::Val;

use super::access::{Path, StageId, Uses};
use super::groups::{GroupKind, Groups};
use super::node::Node;
use crate::fuse::form_kernels::library::LibraryCall;
use crate::fuse::form_kernels::tensors::{declared_type, extents, planned_op};

/// Where a result goes.
pub(super) struct Place {
    /// That of the concatenation.
    pub stage: StageId,
    /// The position among its operands.
    pub part: usize,
    pub columns: Range<usize>,
}

/// The part of a concatenation that is the call's only consumer, by way of elementwise ops alone.
pub(super) fn find(node: &Node, call: &LibraryCall, uses: &Uses, groups: &Groups) -> Option<Place> {
    let ([access], None) = (&uses.accesses[..], uses.whole) else {
        return None;
    };
    let Path::Operand(part) = access.path else {
        return None;
    };
    let GroupKind::Piecewise { calls } = &groups.group_of(access.stage).kind else {
        return None;
    };
    let stage = groups.stage(access.stage);
    let (Op::Concat { axis }, parts) = planned_op(stage.tensor) else {
        return None;
    };

    let is_along_columns = axis + 1 == extents(stage.tensor).len();
    // Of two calls whose results are added, say, only one can have the memory.
    let is_free = calls.iter().all(|other| other.part != part);
    let has_its_type = stage.tensor.ty().element() == node.result.ty().element();
    let can_write = call.callee.kernel().writes_columns && has_its_type;
    if !(is_along_columns && is_free && can_write && stage.region == node.region) {
        return None;
    }

    let mut widths = Vec::new();
    for &part in &parts {
        widths.push(static_width(part)?);
    }
    let first: usize = widths[..part].iter().sum();
    let is_static = static_width(node.result) == Some(widths[part])
        && static_width(stage.tensor) == Some(widths.iter().sum());
    let columns = first..first + widths[part];
    (is_static && !columns.is_empty()).then_some(Place { stage: access.stage, part, columns })
}

/// The extent of the last axis, if the type has it.
fn static_width(tensor: Val) -> Option<usize> {
    Some(declared_type(tensor).dims()?.last()?.as_static()? as usize)
}

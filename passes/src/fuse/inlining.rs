//! Whether a tensor's readers should compute its elements themselves, and if not, why.

use tenon_ir::build::Val;
use tenon_ir::{Elementwise, Op};

use super::access::{Access, Layout, calls_a_routine, reduces_columns, reduces_long_rows};
use super::groups::Groups;
use super::plan::{Demand, Site, is_piecewise};
use super::runs::is_a_row_of_short_runs;
use super::views::{self, long_extents, static_count};

/// How long a chain of ops, and how many different readings of one tensor, a kernel may absorb.
const MAX_DISTANCE: usize = 96;
const MAX_ACCESSES: usize = 16;
/// How many cheap ops in a row may be computed twice rather than stored.
const MAX_RECOMPUTED: usize = 2;
/// On a shorter row than this, calling a maths routine costs more than its work.
const MIN_ROUTINE_ROW: i64 = 32;

pub(super) const SHORT_ROWS: &str = "its maths routine would otherwise get one short row at a time";

/// 1 where inlining repeats work, else 0; or the reason to store the tensor.
pub(super) fn inlining_cost(
    site: &Site,
    demand: &Demand,
    groups: &Groups,
) -> Result<usize, &'static str> {
    let any = |holds: &dyn Fn(&Access) -> bool| demand.accesses.iter().any(holds);
    let share: f64 = demand.accesses.iter().map(|access| access.share).sum();
    let needs_strides = any(&|access| access.layout == Layout::Strided);
    let lacks_a_vector_axis = |access: &Access| {
        reduces_columns(&site.op, &site.operands) && !groups.has_inner_axis(access.stage)
    };
    let is_reduction = matches!(site.op, Op::Reduce { .. } | Op::MatMul);
    let is_view = site.op.is_view();
    match site.op {
        _ if demand.first_other_use.is_some() => {
            Err("it is a result, or something that is no kernel needs it whole")
        }
        _ if demand.accesses.len() > MAX_ACCESSES
            || any(&|access| access.distance >= MAX_DISTANCE) =>
        {
            Err("its readers would grow too large")
        }
        _ if any(&|access| access.layout == Layout::RowMajor) => {
            Err("a convolution, or a reshape that merges axes, reads it from memory")
        }
        _ if needs_strides
            && is_view
            && site.op != Op::Tile
            && !site.operands[0].ty().is_scalar() =>
        {
            Ok(0)
        }
        _ if needs_strides => Err("a runtime routine reads it from memory"),
        _ if is_view
            && share.is_infinite()
            && views::scatters_neighbours(&site.op, &site.operands, site.result) =>
        {
            Err("its elements lie far apart, and would be gathered again for each row")
        }
        Op::Broadcast
            if share.is_infinite() && is_a_row_of_short_runs(site.operands[0], site.result) =>
        {
            Err("its readers would otherwise get runs too short for a vector")
        }
        _ if is_view => Ok(0),
        Op::Iota => Ok(0),
        Op::Pad if pads_only_outer_axes(site) => Ok(0),
        _ if is_piecewise(&site.op) => Err("it is written piece by piece"),
        _ if any(&|access| groups.stages[access.stage].region != site.region) => {
            Err("it is read inside a loop or a branch")
        }
        _ if is_reduction
            && any(&|access| access.is_in_reduction || lacks_a_vector_axis(access)) =>
        {
            Err("inside its reader, this reduction could not run on vectors")
        }
        _ if reduces_long_rows(&site.op, &site.operands)
            && any(&|access| access.feeds_a_routine) =>
        {
            Err("a maths routine would otherwise get the result of one row at a time")
        }
        _ if calls_a_routine(&site.op, site.result) && any(&|access| access.is_in_column) => {
            Err("a maths routine takes neighbours, but its reader walks columns")
        }
        _ if share <= 1.0 + 1e-9 => Ok(0),
        _ if share <= 3.0
            && is_as_cheap_as_a_load(site)
            && !any(&|access| access.recomputed >= MAX_RECOMPUTED) =>
        {
            Ok(1)
        }
        _ => Err("its elements are read more than once, and would be computed again each time"),
    }
}

/// Whether fusing a routine would have it called on one short row at a time. It then gets its whole
/// operand at once.
pub(super) fn has_short_rows_for_its_routine(site: &Site, demand: &Demand) -> bool {
    let extents = long_extents(site.result);
    let is_short = extents.len() > 1
        && extents[extents.len() - 1].as_int().is_some_and(|row| row < MIN_ROUTINE_ROW);
    let is_many = static_count(site.result).is_none_or(|count| count >= 8 * MIN_ROUTINE_ROW);
    let is_computed_by_row = |operand: &Val| {
        let is_stretched = |input: &Val| {
            input.made_by(&Op::Broadcast).is_some_and(|source| !source[0].ty().is_scalar())
        };
        operand
            .producer()
            .is_some_and(|(op, inputs)| op.is_elementwise() && inputs.iter().any(is_stretched))
    };
    let is_read_by_row = demand.accesses.iter().any(|access| access.is_in_reduction);
    calls_a_routine(&site.op, site.result)
        && site.operands.len() == 1
        && is_short
        && is_many
        && (is_read_by_row || site.operands.iter().any(is_computed_by_row))
}

/// Whether a reader can choose between the fill and a whole run of elements, reading some element
/// in either case.
fn pads_only_outer_axes(site: &Site) -> bool {
    let source = site.operands[0];
    let last = site.result.ty().rank().unwrap_or(1) - 1;
    static_count(source).is_some_and(|count| count > 0) && source.dim(last) == site.result.dim(last)
}

/// One instruction on at most one operand that is as large as the result.
fn is_as_cheap_as_a_load(site: &Site) -> bool {
    let is_large = |operand: &&Val| {
        let source = operand.made_by(&Op::Broadcast).map_or(**operand, |operands| operands[0]);
        long_extents(source).len() == long_extents(site.result).len()
    };
    matches!(site.op, Op::Map(Elementwise::Add | Elementwise::Sub | Elementwise::Mul))
        && site.operands.iter().filter(is_large).count() <= 1
}

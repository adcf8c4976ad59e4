//! What the passes ask about kernels on buffers: where they are, their axes, and their accesses.

use smallvec::SmallVec;
use tenon_ir::build::{Builder, Val};
use tenon_ir::ops::Control;
use tenon_ir::{Func, NewOp, Op, OpId, Point, Region, Type, Value};

use crate::in_place::pooled;

/// The ops that become loops or loads, and that stand in no other such op, in program order.
pub(super) fn outermost_kernels(func: &Func) -> Vec<OpId> {
    let mut kernels = Vec::new();
    collect_kernels(func, func.body(), &mut kernels);
    kernels
}

fn collect_kernels(func: &Func, region: Region, kernels: &mut Vec<OpId>) {
    for id in func.ops(region) {
        let is_kernel = match func.op(id).definition().control {
            Control::Iterates => true,
            // A library call has loops to make only if it has an epilogue.
            Control::Outlined => !func.regions(id).is_empty(),
            // A tensor of one element is read where it becomes a scalar.
            Control::Sequential => *func.op(id) == Op::Read,
            Control::Terminator | Control::Flows | Control::Foreign => false,
        };
        if is_kernel {
            kernels.push(id);
            continue;
        }
        for &nested in func.regions(id) {
            collect_kernels(func, nested, kernels);
        }
    }
}

/// A loop nest: a `kernel.fused`, `kernel.fold` or `kernel.for_each`. On buffers, the operands of
/// each are its extents, and the arguments of its region are its indices.
pub(super) struct Nest {
    pub id: OpId,
    pub region: Region,
    pub extents: SmallVec<[Value; 4]>,
    pub indices: SmallVec<[Value; 4]>,
    /// The outermost kernel that it is, or stands in.
    kernel: OpId,
}

impl Nest {
    /// The nests of an outermost kernel, each before those inside it.
    pub(super) fn all_in(func: &Func, kernel: OpId) -> Vec<Self> {
        let mut nests = Vec::new();
        let mut pending = vec![kernel];
        while let Some(id) = pending.pop() {
            for &region in func.regions(id) {
                if func.op(id).definition().control == Control::Iterates {
                    let extents = func.operands(id).into();
                    let indices = func.args(region).into();
                    nests.push(Self { id, region, extents, indices, kernel });
                }
                pending.extend(func.ops(region).filter(|&id| !func.regions(id).is_empty()));
            }
        }
        nests
    }

    /// Gives the op new extents, once its region has an index for each.
    pub(super) fn set_extents(&self, func: &mut Func, extents: &[Value]) {
        func.set_operands(self.id, extents);
        if let Op::Fused { ordered, parallel, .. } = *func.op(self.id) {
            func.set_op(self.id, Op::Fused { rank: extents.len(), ordered, parallel });
        }
    }

    /// Computes an extent for the op `user` from `inputs`, where the builder stands before the
    /// outermost kernel. The extent stays there if it can, since the kernel's work is estimated
    /// before it runs.
    pub(super) fn compute_extent<'b>(
        &self,
        b: &'b Builder,
        user: OpId,
        inputs: impl IntoIterator<Item = Value>,
        compute: impl FnOnce() -> Val<'b>,
    ) -> Val<'b> {
        let is_inside = {
            let func = b.func();
            let body = func.regions(self.kernel)[0];
            inputs.into_iter().any(|input| func.is_defined_within(body, input))
        };
        if is_inside { b.before(user, compute) } else { compute() }
    }
}

/// Where the memory stands among the operands of a `kernel.read` or a `kernel.write`. Its indices
/// follow it.
pub(super) fn memory_operand(op: &Op) -> Option<usize> {
    match op {
        Op::Read => Some(0),
        Op::Write => Some(1),
        _ => None,
    }
}

/// One extent of a buffer, as a value that is defined wherever the buffer is.
///
/// It is the value that the function already uses for this extent, so that it is seen to equal the
/// extent of a loop over the buffer.
pub(super) fn buffer_extent(b: &Builder, mut buffer: Value, axis: usize) -> Val<'_> {
    loop {
        let func = b.func();
        let dims = func.ty(buffer).dims().expect("a buffer has a rank");
        let known = dims[axis].as_static();
        let size = match func.producer(buffer) {
            Some((Op::Alloc | Op::Scratch, sizes)) => sizes.get(axis).copied(),
            Some((Op::View, [_, _, sizes @ ..])) => Some(sizes[axis]),
            Some((Op::Unique, &[original])) if known.is_none() => {
                buffer = original;
                continue;
            }
            _ => None,
        };
        drop(func);
        return match (known, size) {
            (Some(known), _) => b.index(known),
            (None, Some(size)) => pooled(b, size),
            (None, None) => {
                let dim = dim_after_definition(&mut b.func_mut(), buffer, axis);
                b.val(dim)
            }
        };
    }
}

/// The `core.dim` of a buffer, moved or put where it is before every other use.
fn dim_after_definition(func: &mut Func, buffer: Value, axis: usize) -> Value {
    let start = Point::Start(func.defining_region(buffer));
    let point = func.def(buffer).map_or(start, Point::After);
    let dim = Op::Dim { axis };
    match func.uses(buffer).iter().find(|user| *func.op(user.op) == dim) {
        Some(&user) => {
            func.move_op(user.op, point);
            func.results(user.op)[0]
        }
        None => func.insert_value(point, NewOp::new(dim, &[buffer], func.own_loc()), Type::index()),
    }
}

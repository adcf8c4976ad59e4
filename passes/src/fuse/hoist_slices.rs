//! `hoist-slices`: computes only the rows that are read, where a slice follows products.
//!
//! ```mlir
//! %h = core.matmul %x, %w : tensor<128x64xf32>       %row = core.slice %x, 0, 1, 1 {axis = 0}
//! %g = core.tanh %h                             =>   %h = core.matmul %row, %w : tensor<1x64xf32>
//! %y = core.slice %g, 0, 1, 1 {axis = 0}             %y = core.tanh %h
//! ```
//!
//! A classifier reads one token of its encoder's last layer, which then needs all tokens only for
//! its keys and values. Fusion would inline elementwise ops into the slice, but not a product.
//!
//! An op is *narrowed* if each slice of its result comes from the same slice of its operands, and
//! if all its users are narrowed along the same axis. So nothing is computed twice.

use rustc_hash::FxHashMap;
use tenon_ir::ops::library::attention::{HEAD_AXIS, QUERY_AXIS};
use tenon_ir::{
    Diagnostic, Dim, Func, Level, LibraryOp, NewOp, Op, OpId, Point, TensorType, Type, Value,
};

use crate::dead_code::remove_dead_code;
use crate::{Context, Pass, rewrite_limit};

pub(super) fn pass() -> Pass {
    Pass::on_functions("hoist-slices", "Lets products compute only the rows that are read", run)
        .at(Level::Core..=Level::Core)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let ops = func.walk(func.body());
    if !ops.iter().any(|&id| Slice::of(func, id).is_some()) {
        return Ok(());
    }
    // What earlier passes have left unused would count as users.
    remove_dead_code(func);
    let mut hoisted = 0;
    for id in func.walk(func.body()) {
        let Some(slice) = Slice::of(func, id) else { continue };
        let narrowed = slice.narrowed_ops(func);
        let saves_work = narrowed.iter().any(|op| func.op(op.id).library_kernel().is_some());
        if saves_work && rewrite_limit::remaining() > 0 {
            rewrite_limit::spend("hoist-slice", func.loc(id));
            slice.hoist(func, &narrowed);
            hoisted += 1;
        }
    }
    context.count("slices-hoisted", hoisted);
    Ok(())
}

/// A `core.slice` of a known size.
struct Slice {
    id: OpId,
    source: Value,
    axis: usize,
    /// The start, the size and the step.
    range: [Value; 3],
    size: i64,
}

/// An op that is to compute a slice of its result along `axis`.
struct Narrowed {
    id: OpId,
    axis: usize,
    operands: SlicedOperands,
}

/// The position of each operand that is sliced, and its axis.
type SlicedOperands = Vec<(usize, usize)>;

/// The uses of a value that need only a slice of it.
struct Demand {
    axis: usize,
    uses: usize,
}

impl Slice {
    fn of(func: &Func, id: OpId) -> Option<Self> {
        let (&Op::Slice { axis }, &[source, start, size, step]) = (func.op(id), func.operands(id))
        else {
            return None;
        };
        // A step of zero repeats a row, so the slice may be the larger tensor.
        func.constant_int(step).filter(|&step| step != 0)?;
        let range = [start, size, step];
        Some(Self { id, source, axis, range, size: func.constant_int(size)? })
    }

    /// Each comes before its producers.
    fn narrowed_ops(&self, func: &Func) -> Vec<Narrowed> {
        let mut narrowed = Vec::new();
        let mut demands: FxHashMap<Value, Demand> = FxHashMap::default();
        let mut sliced_uses = vec![(self.source, self.axis)];
        while let Some((value, axis)) = sliced_uses.pop() {
            let demand = demands.entry(value).or_insert(Demand { axis, uses: 0 });
            demand.uses += usize::from(demand.axis == axis);
            let is_last_use = demand.axis == axis && demand.uses == func.uses(value).len();
            // An op of an outer region would move into a loop.
            let is_local = func.defining_region(value) == func.parent_region(self.id);
            if is_last_use
                && is_local
                && let Some(id) = func.def(value)
                && let Some(operands) = sliced_operands(func, id, axis)
            {
                let uses = operands.iter().map(|&(at, axis)| (func.operands(id)[at], axis));
                sliced_uses.extend(uses);
                narrowed.push(Narrowed { id, axis, operands });
            }
        }
        narrowed
    }

    /// The ops move down to the slice, since its range is computed and checked only there.
    fn hoist(&self, func: &mut Func, narrowed: &[Narrowed]) {
        let here = Point::Before(self.id);
        let loc = func.loc(self.id).clone();
        let [start, size, step] = self.range;
        // By value and axis, what has the slice's size so far.
        let mut slices: FxHashMap<(Value, usize), Value> = FxHashMap::default();
        for op in narrowed.iter().rev() {
            for &(position, axis) in &op.operands {
                let whole = func.operands(op.id)[position];
                let slice = *slices.entry((whole, axis)).or_insert_with(|| {
                    let new = NewOp::new(Op::Slice { axis }, &[whole, start, size, step], &loc);
                    let ty = self.sliced_type(func, whole, axis);
                    func.insert_value(here, new, ty)
                });
                func.set_operand(op.id, position, slice);
            }
            if matches!(func.op(op.id), Op::Reshape | Op::Broadcast) {
                func.set_operand(op.id, 1 + op.axis, size);
            }
            let result = func.results(op.id)[0];
            func.set_type(result, self.sliced_type(func, result, op.axis));
            func.move_op(op.id, here);
            slices.insert((result, op.axis), result);
        }
        func.replace_op(self.id, &[self.source]);
    }

    fn sliced_type(&self, func: &Func, value: Value, axis: usize) -> Type {
        let ty = func.ty(value).as_tensor().expect("only tensors are sliced");
        let mut dims = ty.dims().expect("a tensor with an axis has a rank").to_vec();
        dims[axis] = Dim::Static(self.size);
        TensorType::ranked(ty.element(), dims).into()
    }
}

/// What to slice for the op to give a slice of its result along `axis`, if that can be done.
fn sliced_operands(func: &Func, id: OpId, axis: usize) -> Option<SlicedOperands> {
    let operands = func.operands(id);
    let dims_of = |operand: usize| func.ty(*operands.get(operand)?).dims();
    let &[result] = func.results(id) else {
        return None;
    };
    let result = func.ty(result).dims()?;
    let extent = result[axis];
    let is_sliced_extent = |dim: Dim| dim == extent && dim != Dim::Dynamic;
    // For an operand that may be broadcast along its axis, and then needs no slice.
    let unless_broadcast = |operand: usize, axis: usize| match dims_of(operand)?[axis] {
        dim if is_sliced_extent(dim) => Some(vec![(operand, axis)]),
        Dim::Static(1) => Some(Vec::new()),
        _ => None,
    };
    let is_rows = axis + 2 == result.len();

    match func.op(id) {
        op if op.is_elementwise() => Some((0..operands.len()).map(|at| (at, axis)).collect()),
        Op::Transpose { perm } => Some(vec![(0, perm[axis])]),
        Op::Reduce { axes, .. } => {
            let mut kept = (0..dims_of(0)?.len()).filter(|axis| !axes.contains(axis));
            Some(vec![(0, kept.nth(axis)?)])
        }
        Op::Broadcast => match axis.checked_sub(result.len() - dims_of(0)?.len()) {
            Some(own_axis) => unless_broadcast(0, own_axis),
            None => Some(Vec::new()),
        },
        Op::Reshape => {
            // An axis of the same extent and stride holds the same positions.
            let source = dims_of(0)?;
            let stride = static_stride(result, axis).filter(|&stride| stride > 0)?;
            let is_same_axis = |&other: &usize| {
                is_sliced_extent(source[other]) && static_stride(source, other) == Some(stride)
            };
            Some(vec![(0, (0..source.len()).find(is_same_axis)?)])
        }
        Op::MatMul
        | Op::Library(
            LibraryOp::IntegerMatMul | LibraryOp::HalfMatMul | LibraryOp::BlockedMatMul { .. },
        ) if is_rows => Some(vec![(0, axis)]),
        // Its result has the queries where its operands have the heads.
        Op::Library(LibraryOp::Attention { .. }) if axis == HEAD_AXIS => {
            const BIAS: usize = 5;
            let mut sliced = vec![(0, QUERY_AXIS)];
            for operand in BIAS..operands.len() {
                sliced.extend(unless_broadcast(operand, QUERY_AXIS)?);
            }
            Some(sliced)
        }
        _ => None,
    }
}

/// The elements from one position along `axis` to the next, in row-major order.
fn static_stride(dims: &[Dim], axis: usize) -> Option<i64> {
    dims[axis + 1..].iter().try_fold(1i64, |stride, dim| stride.checked_mul(dim.as_static()?))
}

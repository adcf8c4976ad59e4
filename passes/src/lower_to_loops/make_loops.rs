//! `make-loops`: turns each kernel into loops, and each index per axis into an address.
//!
//! ```mlir
//! kernel.fused 8, 16 {rank = 2} (%i, %j) {       loop.for %i = 0 to 8 {
//!                                                  %x_row = loop.advance %x, (16 * %i)
//!   %a = kernel.read %x, %i, %j                    %b = loop.load %column, %i
//!   %b = kernel.read %column, %i                   %y_row = loop.advance %y, (16 * %i)
//!                                           =>     loop.for %j = 0 to 16 {
//!                                                    %a = loop.load %x_row, %j
//!   %c = core.add %a, %b                             %c = core.add %a, %b
//!   kernel.write %c, %y, %i, %j                      loop.store %c, %y_row, %j
//! }                                              } }
//! ```
//!
//! The scalar code goes through the builder, which numbers its values and computes each in the
//! outermost loop that allows it. Each address is a pointer from outside the innermost loop, plus a
//! position inside it. Views inside a kernel leave no trace.
//!
//! This module emits the loops, and [`body`] what stands in them.

mod body;

use rustc_hash::FxHashMap;
use tenon_ir::build::{Builder, Hoisting, Result, Val};
use tenon_ir::ops::Control;
use tenon_ir::{
    Diagnostic, Dim, Elementwise, Func, Level, Op, OpId, Region, TensorType, Type, Value,
};
use tenon_runtime::kernels::MAX_UNCUT_COLUMNS;

use super::kernels::outermost_kernels;
use super::work;
use crate::in_place::{build_before, pooled, with_builder};
use crate::indexing::{all_positive, delinearize};
use crate::layout_frames::fits_in_frame;
use crate::loop_builder::{advance, closed_region, for_loop, serial_loop};
use crate::{Context, Pass, remove_dead_code};

pub(super) fn pass() -> Pass {
    Pass::on_functions("make-loops", "Turns each kernel into loops over positions", run)
        .at(Level::Buffer..=Level::Buffer)
        .lowering_to(Level::Loop)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> std::result::Result<(), Diagnostic> {
    let kernels = outermost_kernels(func);
    context.count("kernels-lowered", kernels.len());
    with_builder(func, |b| {
        for kernel in kernels {
            let results = build_before(b, kernel, || KernelLowering::new(b).kernel(kernel))?;
            b.func_mut().replace_op(kernel, &Val::values(&results));
        }
        Ok(())
    })?;
    remove_dead_code(func);
    Ok(())
}

/// A loop that is to be emitted for one index of a kernel.
#[derive(Clone, Copy)]
struct Axis<'b> {
    index: Value,
    begin: Val<'b>,
    end: Val<'b>,
}

/// A kernel's region that is being translated.
struct OpenRegion {
    /// The buffers that it writes, itself or in its inner loops.
    written: Vec<Value>,
    /// How many loops are open around its ops.
    depth: usize,
}

/// Emits the loops for one outermost kernel, in front of it.
struct KernelLowering<'b> {
    b: &'b Builder,
    /// What each value of the kernel has become.
    values: FxHashMap<Value, Val<'b>>,
    /// Those of the open loops, outermost first.
    induction_variables: Vec<Val<'b>>,
    open_regions: Vec<OpenRegion>,
}

impl<'b> KernelLowering<'b> {
    fn new(b: &'b Builder) -> Self {
        Self {
            b,
            values: FxHashMap::default(),
            induction_variables: Vec::new(),
            open_regions: Vec::new(),
        }
    }

    /// Emits an outermost kernel, and gives its results.
    fn kernel(&mut self, id: OpId) -> Result<Vec<Val<'b>>> {
        let op = self.b.func().op(id).clone();
        if let Op::Fused { parallel, .. } = op {
            self.fused(id, parallel)?;
        } else if op.definition().control == Control::Outlined {
            self.library_call(id, op)?;
        } else {
            return self.op(id);
        }
        Ok(Vec::new())
    }

    /// The region of a nest, and its axes.
    fn axes_of(&self, id: OpId) -> (Region, Vec<Axis<'b>>) {
        let region = self.b.func().regions(id)[0];
        let indices = self.b.func().args(region).to_vec();
        let extents = self.b.func().operands(id).to_vec();
        let axes = indices.into_iter().zip(extents).map(|(index, extent)| Axis {
            index,
            begin: self.b.index(0),
            end: self.translated_extent(extent),
        });
        (region, axes.collect())
    }

    fn translated_extent(&self, extent: Value) -> Val<'b> {
        self.values.get(&extent).copied().unwrap_or_else(|| pooled(self.b, extent))
    }

    fn fused(&mut self, id: OpId, parallel: Option<usize>) -> Result<()> {
        let b = self.b;
        let (region, axes) = self.axes_of(id);
        let mut emit_loops = || match parallel {
            Some(shared) => self.parallel(id, region, axes.split_at(shared)),
            None => self.with_scratch(region, |this| this.points(&axes, region)),
        };
        // Loads and checks leave the loops, so they must not run if the loops do not.
        let has_points = all_positive(b, &ends(&axes));
        if has_points.as_int() == Some(1) {
            return emit_loops();
        }
        let (then, _) = closed_region(b, 0, Hoisting::Off, |_| emit_loops().map(|()| vec![]))?;
        let (otherwise, _) = closed_region(b, 0, Hoisting::Off, |_| Ok(vec![]))?;
        b.emit(Op::If, &[has_points], vec![], &[then, otherwise]);
        Ok(())
    }

    /// Emits a `loop.parallel` over the points of the shared axes.
    fn parallel(
        &mut self,
        id: OpId,
        region: Region,
        (shared, inner): (&[Axis<'b>], &[Axis<'b>]),
    ) -> Result<()> {
        let b = self.b;
        let work = work::estimate(&b.func(), id);
        let work = b.evaluate_poly(&work);
        let count = b.product(&ends(shared));
        let (body, _) = closed_region(b, 2, Hoisting::Off, |range| {
            self.with_scratch(region, |this| {
                let bounds = [range[0], range[1]];
                this.one_loop(bounds, &[], Hoisting::On, |this, point| {
                    for (axis, along) in shared.iter().zip(delinearize(point, &ends(shared))) {
                        this.values.insert(axis.index, along);
                    }
                    this.points(inner, region).map(|()| vec![])
                })?;
                Ok(())
            })?;
            Ok(vec![])
        })?;
        b.emit(Op::Parallel, &[count, work], vec![], &[body]);
        Ok(())
    }

    /// Emits a library call again, with an epilogue that takes a block of its result, where the old
    /// one took a single element.
    fn library_call(&mut self, id: OpId, op: Op) -> Result<()> {
        let b = self.b;
        let region = b.func().regions(id)[0];
        let cell = b.func().args(region).to_vec();
        let uncut_columns = uncut_columns(&b.func(), id);
        let mut types = vec![Type::index(); 4];
        if let Some(&staged) = cell.get(2) {
            let block = TensorType::ranked(b.val(staged).element()?, [Dim::Dynamic]);
            types.extend([Type::index(), Type::Buffer(block)]);
        }
        let (epilogue, outcome) = b.region(&types, Hoisting::Off, |block| {
            let mut block = block.to_vec();
            // Constant bounds spare each short row the tests for stages that it never runs.
            if let Some(columns) = uncut_columns {
                block[2..4].copy_from_slice(&b.indices(&[0, columns]));
            }
            self.epilogue(region, &cell, &block)?;
            b.emit(Op::Yield, &[], vec![], &[]);
            Ok(())
        });
        outcome?;
        let operands = b.vals(b.func().operands(id));
        b.emit(op, &operands, vec![], &[epilogue]);
        Ok(())
    }

    /// The loops over one block. `cell` are the arguments of the old region, and `block` those of
    /// the new one.
    fn epilogue(&mut self, region: Region, cell: &[Value], block: &[Val<'b>]) -> Result<()> {
        let b = self.b;
        let (&[first_row, row_end, first_column, column_end], staged) =
            block.split_first_chunk().expect("a block has its bounds");
        self.one_loop([first_row, row_end], &[], Hoisting::On, |this, row| {
            this.one_loop([first_column, column_end], &[], Hoisting::On, |this, column| {
                let mut arguments = vec![row, column];
                if let &[pitch, memory] = staged {
                    let pointer = advance(memory, (row - first_row) * pitch - first_column);
                    let ty = Type::scalar(memory.element()?);
                    arguments.push(b.intern(Op::Load, &[pointer, column], ty));
                }
                this.values.extend(cell.iter().copied().zip(arguments));
                this.region(region)
            })
        })?;
        Ok(())
    }

    /// Gives a kernel its scratch memory once, for all of its points on this thread.
    fn with_scratch(
        &mut self,
        region: Region,
        emit_loops: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let b = self.b;
        let mut ops: Vec<_> = b.func().ops(region).collect();
        ops.retain(|&id| *b.func().op(id) == Op::Scratch);
        let mut allocated = Vec::new();
        for id in ops {
            let scratch = b.func().results(id)[0];
            let ty = b.func().ty(scratch).clone();
            let buffer = if fits_in_frame(&ty) {
                b.emit_value(Op::Slot { offset: None }, &[], ty)
            } else {
                let rank = ty.rank().expect("a buffer has a rank");
                let sizes: Vec<_> = (0..rank).map(|axis| self.extent(scratch, axis)).collect();
                *allocated.push_mut(b.emit_value(Op::Alloc, &sizes, ty))
            };
            self.values.insert(scratch, buffer);
        }
        emit_loops(self)?;
        for buffer in allocated {
            b.emit(Op::Release, &[buffer], vec![], &[]);
        }
        Ok(())
    }

    /// The loops over the points of a kernel, none of which is empty.
    fn points(&mut self, axes: &[Axis<'b>], region: Region) -> Result<()> {
        self.loops(axes, &[], |_| Hoisting::On, region).map(drop)
    }

    /// The loops of a `kernel.fold` or a `kernel.for_each`, any of which may be empty.
    fn inner_nest(&mut self, id: OpId, combine: &[Elementwise]) -> Result<Vec<Val<'b>>> {
        let (region, mut axes) = self.axes_of(id);
        // Where an inner loop is empty there is nothing to do, however long the outer ones are.
        if let [outermost, inner @ ..] = &mut axes[..] {
            outermost.end = all_positive(self.b, &ends(inner)).select(outermost.end, 0);
        }
        let hoisting = |axis: Axis| match axis.end.as_int() {
            Some(1..) => Hoisting::On,
            _ => Hoisting::PureOnly,
        };
        self.loops(&axes, combine, hoisting, region)
    }

    /// One loop for each axis, around a region. Gives the combination of what that yields.
    fn loops(
        &mut self,
        axes: &[Axis<'b>],
        combine: &[Elementwise],
        hoisting: fn(Axis) -> Hoisting,
        region: Region,
    ) -> Result<Vec<Val<'b>>> {
        let Some((&axis, inner)) = axes.split_first() else {
            return self.region(region);
        };
        self.one_loop([axis.begin, axis.end], combine, hoisting(axis), |this, variable| {
            this.values.insert(axis.index, variable);
            this.loops(inner, combine, hoisting, region)
        })
    }

    fn one_loop(
        &mut self,
        bounds: [Val<'b>; 2],
        combine: &[Elementwise],
        hoisting: Hoisting,
        body: impl FnOnce(&mut Self, Val<'b>) -> Result<Vec<Val<'b>>>,
    ) -> Result<Vec<Val<'b>>> {
        for_loop(self.b, serial_loop(combine), &bounds, hoisting, |variable| {
            self.induction_variables.push(variable);
            let terms = body(self, variable);
            self.induction_variables.pop();
            terms
        })
    }
}

/// The columns of a library call's result, if every block that its epilogue gets has them all.
fn uncut_columns(func: &Func, call: OpId) -> Option<i64> {
    let Op::LibraryCall { callee } = func.op(call) else {
        return None;
    };
    let columns = match callee.columns() {
        Some(columns) => columns.len() as i64,
        None => func.ty(func.operands(call)[0]).dims()?.last()?.as_static()?,
    };
    let is_plain = matches!(callee.op(), Op::MatMul | Op::Conv { .. } | Op::ConvTranspose { .. });
    (is_plain && (1..=MAX_UNCUT_COLUMNS as i64).contains(&columns)).then_some(columns)
}

fn ends<'b>(axes: &[Axis<'b>]) -> Vec<Val<'b>> {
    axes.iter().map(|axis| axis.end).collect()
}

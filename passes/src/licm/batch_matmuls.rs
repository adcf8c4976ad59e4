//! `batch-matmuls`: multiplies all the steps of a sequence by a matrix at once, before the loop
//! that would do so one at a time. One tall product reads the matrix once, where each short one
//! would read all of it again.
//!
//! ```mlir
//!                                               %all = core.matmul (%sequence as 20x3), %w
//! core.while .. (%i) {                          core.while .. (%i) {
//!   %step = %sequence[%i] : tensor<2x3xf32>  =>
//!   %y = core.matmul %step, %w                    %y = (%all as 10x2x5)[%i]
//! }                                             }
//! ```

use tenon_ir::build::Builder;
use tenon_ir::{Diagnostic, Elementwise, Func, Op, OpId, Value};

use crate::hoisting::{body_of, loops_inner_first};
use crate::in_place::{build_before, with_builder};
use crate::{Context, Pass};

/// A step with more rows than this already makes good use of the matrix.
const MAX_STEP_ROWS: i64 = 8;
/// Fewer steps than this save too little.
const MIN_STEPS: i64 = 4;
/// The most elements that are computed ahead, and kept for later steps.
const MAX_KEPT_ELEMENTS: i64 = 1 << 22;

pub(super) fn pass() -> Pass {
    Pass::on_functions("batch-matmuls", "Multiplies all steps of a sequence before its loop", run)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let mut batched = 0;
    for while_loop in loops_inner_first(func) {
        if *func.op(while_loop) != Op::While {
            continue;
        }
        let body = func.ops(body_of(func, while_loop));
        let mut matmuls: Vec<_> = body.filter_map(|id| StepMatmul::of(func, id)).collect();
        matmuls.retain(|matmul| matmul.is_worth_batching(func, while_loop));
        for matmul in matmuls {
            with_builder(func, |b| matmul.batch(b, while_loop))?;
            batched += 1;
        }
    }
    context.count("products-batched", batched);
    Ok(())
}

/// `matmul(reshape(slice(sequence, position)), matrix)`, of static shapes.
struct StepMatmul {
    id: OpId,
    sequence: Value,
    position: Value,
    matrix: Value,
    /// The length of the sequence.
    steps: i64,
    /// One step is `rows` by `depth`, and the matrix `depth` by `columns`.
    rows: i64,
    depth: i64,
    columns: i64,
}

impl StepMatmul {
    fn of(func: &Func, id: OpId) -> Option<Self> {
        let (Op::MatMul, &[step, matrix]) = (func.op(id), func.operands(id)) else {
            return None;
        };
        // A row of a matrix needs no reshape.
        let slice = match func.producer(step)? {
            (Op::Reshape, &[slice, ..]) => slice,
            _ => step,
        };
        let (Op::Slice { axis: 0 }, &[sequence, position, length, _]) = func.producer(slice)?
        else {
            return None;
        };
        if func.constant_int(length) != Some(1) {
            return None;
        }
        let [rows, depth] = matrix_shape(func, step)?;
        let [_, columns] = matrix_shape(func, matrix)?;
        let steps = func.ty(sequence).as_tensor()?.static_shape()?[0];
        Some(Self { id, sequence, position, matrix, steps, rows, depth, columns })
    }

    fn is_worth_batching(&self, func: &Func, while_loop: OpId) -> bool {
        let body = body_of(func, while_loop);
        let only_the_position_changes = func.is_defined_within(body, self.position)
            && !func.is_defined_within(body, self.sequence)
            && !func.is_defined_within(body, self.matrix);
        let kept_elements = self.steps.saturating_mul(self.rows).saturating_mul(self.columns);
        only_the_position_changes
            && (1..=MAX_STEP_ROWS).contains(&self.rows)
            && self.steps >= MIN_STEPS
            && kept_elements <= MAX_KEPT_ELEMENTS
            && likely_takes_every_step(func, while_loop, self.steps)
    }

    fn batch(&self, b: &Builder, while_loop: OpId) -> Result<(), Diagnostic> {
        let &Self { steps, rows, depth, columns, .. } = self;
        let this_step = build_before(b, self.id, || {
            let all_steps = b.before(while_loop, || {
                let stacked = b.val(self.sequence).reshape(&b.indices(&[steps * rows, depth]));
                stacked.matmul(b.val(self.matrix)).reshape(&b.indices(&[steps, rows, columns]))
            });
            let slice = all_steps.slice(0, b.val(self.position), 1, 1);
            Ok(slice.reshape(&b.indices(&[rows, columns])).value())
        })?;
        b.func_mut().replace_op(self.id, &[this_step]);
        Ok(())
    }
}

fn matrix_shape(func: &Func, matrix: Value) -> Option<[i64; 2]> {
    let shape = func.ty(matrix).as_tensor()?.static_shape()?;
    shape[..].try_into().ok()
}

/// Whether nothing ends the loop but counters whose limits are at least `steps`. A loop that may
/// stop early would pay for products that it never uses.
fn likely_takes_every_step(func: &Func, while_loop: OpId, steps: i64) -> bool {
    let condition = func.regions(while_loop)[0];
    func.ops(condition).all(|id| match (func.op(id), func.operands(id)) {
        (Op::Map(Elementwise::Lt), &[_, limit]) => func.constant_int(limit) >= Some(steps),
        // A flag that is an argument comes from the body, which may clear it at any step.
        (Op::Map(Elementwise::And) | Op::Yield, flags) => {
            flags.iter().all(|&flag| func.def(flag).is_some())
        }
        (op, _) => matches!(op, Op::Cast { .. }),
    })
}

//! Multiplies all the steps of a sequence by a matrix at once, before the loop that would do so one
//! at a time. One tall product reads the matrix once, where each short one would read all of it
//! again.

use tenon_ir::build::Builder;
use tenon_ir::{Elementwise, Func, Op, OpId, Value};

/// A step with more rows than this already makes good use of the matrix.
const MAX_STEP_ROWS: i64 = 8;
/// Fewer steps than this save too little.
const MIN_STEPS: i64 = 4;
/// The most results that are kept for later steps.
const MAX_RESULTS: i64 = 1 << 22;

/// `matmul(reshape(slice(sequence, position)), matrix)`, where only the position changes.
struct StepProduct {
    id: OpId,
    sequence: Value,
    position: Value,
    matrix: Value,
    /// The steps, and each one's rows, depth and columns.
    sizes: [i64; 4],
}

/// Rewrites the products in the body of a `core.while`, and tells how many there were.
pub(super) fn batch_products(func: &mut Func, id: OpId) -> usize {
    let found: Vec<_> =
        func.ops(func.regions(id)[1]).filter_map(|op| StepProduct::of(func, id, op)).collect();
    for product in &found {
        let b = Builder::new(std::mem::replace(func, func.empty_like()), None);
        let [steps, rows, depth, columns] = product.sizes;
        let loc = b.func().loc(product.id).clone();
        let replacement = b.at(&loc, || {
            let all = b.before(id, || {
                let stacked = b.val(product.sequence).reshape(&b.indices(&[steps * rows, depth]));
                stacked.matmul(b.val(product.matrix)).reshape(&b.indices(&[steps, rows, columns]))
            });
            let step = || {
                all.slice(0, b.val(product.position), 1, 1).reshape(&b.indices(&[rows, columns]))
            };
            Ok(b.before(product.id, step).value())
        });
        *func = b.finish();
        replacement.into_iter().for_each(|replacement| func.replace_op(product.id, &[replacement]));
    }
    found.len()
}

impl StepProduct {
    fn of(func: &Func, around: OpId, id: OpId) -> Option<Self> {
        let (Op::MatMul, &[step, matrix]) = (func.op(id), func.operands(id)) else {
            return None;
        };
        let (Op::Reshape, &[sliced, ..]) = func.producer(step)? else {
            return None;
        };
        let (Op::Slice { axis: 0 }, &[sequence, position, length, _]) = func.producer(sliced)?
        else {
            return None;
        };
        let shape = |value| func.ty(value).as_tensor()?.static_shape();
        let (&[rows, depth], &[_, columns]) = (&shape(step)?[..], &shape(matrix)?[..]) else {
            return None;
        };
        let steps = shape(sequence)?[0];
        let body = func.regions(around)[1];
        let fits = func.constant_int(length) == Some(1)
            && [sequence, matrix].iter().all(|&value| !func.is_defined_within(body, value))
            && func.is_defined_within(body, position)
            && (1..=MAX_STEP_ROWS).contains(&rows)
            && steps >= MIN_STEPS
            && steps.checked_mul(rows)?.checked_mul(columns)? <= MAX_RESULTS
            && only_counts_to(func, around, steps);
        fits.then_some(Self {
            id,
            sequence,
            position,
            matrix,
            sizes: [steps, rows, depth, columns],
        })
    }
}

/// Whether nothing but counters that reach `steps` ends a loop, so that it will most likely use
/// every step.
fn only_counts_to(func: &Func, id: OpId, steps: i64) -> bool {
    func.ops(func.regions(id)[0]).all(|op| match (func.op(op), func.operands(op)) {
        (Op::Map(Elementwise::Lt), &[_, limit]) => {
            func.constant_int(limit).is_some_and(|limit| limit >= steps)
        }
        (Op::Map(Elementwise::And) | Op::Yield, flags) => {
            flags.iter().all(|&flag| func.def(flag).is_some())
        }
        (op, _) => matches!(op, Op::Cast { .. }),
    })
}

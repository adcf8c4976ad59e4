//! Constant folding, within a budget.
//!
//! A view of constants is evaluated only when an op that can be folded reads it. What is folded
//! from weights is shared with the model's other compilations.

use smallvec::SmallVec;

use super::components::MAX_COMPONENTS;
use super::constants::Origin;
use super::{Builder, Val};
pub use crate::dense::folding::Evaluator;
use crate::dense::folding::Recipe;
use crate::{Computation, Dense, ElementType, Elementwise, Number, Op, TensorType};

/// The attribute of a function that is compiled again for shapes that a request has chosen.
pub const FOR_ONE_SHAPE: &str = "for_one_shape";

/// A result may have this many elements more than the constants that it is made from.
const MAX_GROWTH: i64 = 1 << 12;
/// A pooled view is made when the function starts, so one that is this much larger than its
/// constants stays where it is: the code that needs it may never run.
const MAX_POOLED_GROWTH: i64 = 1 << 22;
/// The multiply-adds that folding one op with a library kernel may take.
const MAX_KERNEL_WORK: i64 = 1 << 22;
/// The same for a product of `f32` matrices, which the evaluator computes at the runtime's speed.
const MAX_MATMUL_WORK: i64 = 1 << 32;
/// So many of those take as long as interpreting one element does.
const MATMUL_WORK_PER_ELEMENT: i64 = 1 << 7;
/// The elements that folding may read and write for one function.
const BUDGET: i64 = 1 << 30;
/// A fold that reads and writes this many elements is done even after weights have used up the
/// budget: an op whose axes or shape did not fold would have to be compiled at run time.
const SMALL_FOLD_ELEMENTS: i64 = 1 << 8;
/// The bytes that new folds may make while a function [`FOR_ONE_SHAPE`] is built, unless they
/// convert whole weights.
const ONE_SHAPE_BUDGET: usize = 1 << 20;
/// Folds of this many bytes, such as those of shapes, are not counted against that.
const SMALL_FOLD_BYTES: usize = 1 << 10;
/// How many views of a constant may be stacked before they are evaluated.
const MAX_VIEW_DEPTH: usize = 8;

/// What folding has cost so far.
#[derive(Default)]
pub(super) struct Spent {
    /// Of [`BUDGET`].
    elements: i64,
    /// Of [`ONE_SHAPE_BUDGET`].
    bytes_for_one_shape: usize,
}

impl Builder {
    /// Has it fold narrow weights that are widened. Otherwise they stay as they are stored, for a
    /// pass to find.
    pub fn folding_widenings(self) -> Self {
        Self { folds_widenings: true, ..self }
    }

    /// The constant, or view of constants, that an op amounts to.
    pub(super) fn fold_constants<'b>(
        &'b self,
        op: &Op,
        operands: &[Val<'b>],
        ty: &TensorType,
    ) -> Option<Val<'b>> {
        let count = ty.static_count()?;
        if count == 0 {
            let empty = Dense::splat(ty.element(), &ty.static_shape()?, Number::Int(0)).ok()?;
            return Some(self.constant(empty));
        }
        let mut origin = self.origin_of_op(op, operands)?;
        let values: SmallVec<[_; 4]> = operands.iter().map(|operand| operand.value()).collect();
        let key = Computation::new(op.clone(), values.iter().copied(), Some(ty.element()));
        if let Some(&known) = self.constants.borrow().computed.get(&key) {
            return Some(self.val(known));
        }

        let may_be_pooled = origin.view_depth <= MAX_VIEW_DEPTH
            && count <= origin.stored_elements + MAX_POOLED_GROWTH;
        origin.is_widened =
            !self.folds_widenings && is_a_step_of_widening(op, operands, ty, origin);
        if may_be_pooled && (origin.is_widened || stays_a_view(op, count, origin)) {
            let are_pooled = values.iter().all(|&value| self.is_constant(value));
            return are_pooled.then(|| self.pooled(op.clone(), &values, ty.clone(), origin));
        }
        let folded = self.constant(self.run(op, operands, ty, origin)?);
        self.constants.borrow_mut().computed.insert(key, folded.value());
        Some(folded)
    }

    /// What would lie behind an op that stayed a view, if it has operands and all are known.
    fn origin_of_op(&self, op: &Op, operands: &[Val]) -> Option<Origin> {
        let (first, others) = operands.split_first()?;
        let mut origin = self.origin_of_operand(op, *first)?;
        origin.view_depth += 1;
        for other in others {
            origin.stored_elements += self.origin_of_operand(op, *other)?.stored_elements;
        }
        Some(origin)
    }

    /// A broadcast that is too large to pool is still known to an elementwise op, so that a large
    /// weight folds with a scale for each of its channels.
    fn origin_of_operand(&self, op: &Op, operand: Val) -> Option<Origin> {
        self.origin(operand.value()).or_else(|| {
            let small = operand.source_of(&Op::Broadcast).filter(|_| op.is_elementwise())?;
            self.origin(small.value())
        })
    }

    /// A constant or a view of constants, as a constant that stores its elements. `None` for any
    /// other value, and if the budget does not allow it.
    #[doc(hidden)]
    pub fn stored<'b>(&'b self, value: Val<'b>) -> Option<Val<'b>> {
        Some(self.constant(self.evaluate(value)?))
    }

    /// The elements of a constant, or of a view of constants that is not much larger than they are.
    pub(super) fn evaluate(&self, value: Val) -> Option<Dense> {
        if let Some(stored) = self.func().constant(value.value()) {
            return Some(stored.clone());
        }
        let origin = self.origin(value.value())?;
        let (op, operands) = value.producer()?;
        self.run(&op, &operands, value.ty().as_tensor()?, origin)
    }

    /// Computes an op on pooled values, unless that is over a budget.
    fn run(&self, op: &Op, operands: &[Val], ty: &TensorType, origin: Origin) -> Option<Dense> {
        let recipe = self.recipe(op, operands, ty, origin.stored_elements + MAX_GROWTH)?;
        // A reshaped constant shares its bytes, and needs no evaluation.
        if let Recipe::Constant(reshaped) = recipe {
            return Some(reshaped);
        }
        let evaluator = self.evaluator?;
        if let Some(shared) = recipe.find() {
            return Some(shared);
        }
        let is_for_one_shape = self.func().attrs().contains_key(FOR_ONE_SHAPE);
        if is_for_one_shape && !self.spend_for_one_shape(&recipe, ty) {
            return None;
        }
        recipe.fold(evaluator)
    }

    /// Takes a fold out of [`ONE_SHAPE_BUDGET`], if it fits. Each shape that recurs keeps what was
    /// folded for it, outside any request's memory limit.
    fn spend_for_one_shape(&self, recipe: &Recipe, ty: &TensorType) -> bool {
        let count = ty.static_count().expect("a recipe has a static shape") as usize;
        let bytes = count * ty.element().size();
        if bytes <= SMALL_FOLD_BYTES || recipe.converts_a_weight(count) {
            return true;
        }
        let mut spent = self.spent_on_folding.borrow_mut();
        let fits = spent.bytes_for_one_shape + bytes <= ONE_SHAPE_BUDGET;
        if fits {
            spent.bytes_for_one_shape += bytes;
        }
        fits
    }

    /// How to compute an op from stored constants, through results of at most `limit` elements.
    ///
    /// The work is charged whether or not it is then found done, so that every compilation folds
    /// the same ops.
    fn recipe(&self, op: &Op, operands: &[Val], ty: &TensorType, limit: i64) -> Option<Recipe> {
        let count = ty.static_count().filter(|&count| count <= limit)?;
        let mut recipes = Vec::with_capacity(operands.len());
        let mut operand_counts = SmallVec::<[i64; 4]>::new();
        for operand in operands {
            self.origin_of_operand(op, *operand)?;
            let operand_ty = operand.ty();
            let operand_ty = operand_ty.as_tensor()?;
            operand_counts.push(operand_ty.static_count()?);
            recipes.push(match operand.producer()? {
                (Op::Constant { value }, _) => Recipe::Constant(value),
                (view, sources) => self.recipe(&view, &sources, operand_ty, limit)?,
            });
        }
        if *op == Op::Reshape {
            let shape = ty.static_shape()?;
            return Some(match recipes.swap_remove(0) {
                Recipe::Constant(stored) => Recipe::Constant(stored.reshaped(&shape).ok()?),
                view => Recipe::Reshape(view.into(), shape[..].into()),
            });
        }

        let elements = cost_in_elements(op, operands, count, &operand_counts)?;
        let mut spent = self.spent_on_folding.borrow_mut();
        spent.elements += elements;
        let is_over_budget = spent.elements > BUDGET && elements > SMALL_FOLD_ELEMENTS;
        (!is_over_budget).then(|| Recipe::Apply(op.clone(), recipes))
    }
}

/// What a fold of `count` elements takes of [`BUDGET`]. `None` if it would take too long.
fn cost_in_elements(op: &Op, operands: &[Val], count: i64, operand_counts: &[i64]) -> Option<i64> {
    let elements = count + operand_counts.iter().sum::<i64>();
    let Some(kernel) = op.library_kernel() else {
        return Some(elements);
    };
    if *op == Op::MatMul && operands[0].element().ok()? == ElementType::F32 {
        let depth = *operands[0].ty().as_tensor()?.static_shape()?.last()?;
        let work = count.saturating_mul(depth);
        return (work <= MAX_MATMUL_WORK).then_some(elements + work / MATMUL_WORK_PER_ELEMENT);
    }
    let work = count.saturating_mul((kernel.work_per_element)(operand_counts));
    (work <= MAX_KERNEL_WORK).then_some(elements)
}

/// Whether an op on constants, with a result of `count` elements, is better left to its readers.
fn stays_a_view(op: &Op, count: i64, origin: Origin) -> bool {
    let could_be_a_shape = count <= MAX_COMPONENTS as i64;
    match op {
        Op::Broadcast => true,
        Op::Iota => !could_be_a_shape,
        // A reshape of stored elements is free, but that of a broadcast would store it.
        Op::Reshape => origin.view_depth > 1 && count > origin.stored_elements + MAX_GROWTH,
        Op::Transpose { .. } | Op::Slice { .. } => count > MAX_GROWTH,
        _ => false,
    }
}

/// Whether a cast takes a type that weights are stored in to one that products are summed in.
pub fn is_widening(from: ElementType, to: ElementType) -> bool {
    let holds_levels = from.is_integer() && from.bits() <= 8;
    let is_half = matches!(from, ElementType::F16 | ElementType::BF16);
    match to {
        ElementType::F32 => holds_levels || is_half,
        ElementType::I32 => holds_levels,
        _ => false,
    }
}

/// Whether an op on constants is a step of `(cast(weights) - zero) * scale`, or a view of one.
/// `origin` is that of its first operand.
fn is_a_step_of_widening(op: &Op, operands: &[Val], ty: &TensorType, origin: Origin) -> bool {
    let is_repeated = |operand: &Val| operand.source_of(&Op::Broadcast).is_some();
    match (op, operands) {
        // The rounding of dequantised weights to a narrow float may yet be skipped.
        (Op::Cast { to }, _) if origin.is_widened => to.is_float(),
        (&Op::Cast { to }, &[weights]) => {
            let could_be_a_shape = ty.static_count() <= Some(MAX_COMPONENTS as i64);
            // Zero points that are all alike must fold, to be seen as one.
            weights.element().is_ok_and(|from| is_widening(from, to))
                && ty.rank() >= Some(2)
                && !could_be_a_shape
                && weights.as_uniform().is_none()
        }
        (Op::Map(Elementwise::Sub | Elementwise::Mul), [_, parameter]) => {
            origin.is_widened && is_repeated(parameter)
        }
        _ => origin.is_widened && op.is_view(),
    }
}

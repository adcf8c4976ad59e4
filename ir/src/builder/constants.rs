//! Constants: pooled at the top of the function, and folded within a budget.
//!
//! A broadcast of a constant, or a strided view of a large one, stays an op, so that weights are
//! not copied. It is pooled too, and evaluated only when an op that can be folded reads it. What is
//! folded from weights is shared with the model's other compilations.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::symbolic::MAX_COMPONENTS;
use super::{Builder, Val};
pub use crate::dense::folding::Evaluator;
use crate::dense::folding::Recipe;
use crate::{
    Dense, ElementType, Elementwise, Loc, NewOp, Number, Op, OpId, Point, TensorType, Value,
};

/// The attribute of a function that is compiled again for shapes that a request has chosen.
pub const FOR_ONE_SHAPE: &str = "for_one_shape";

/// A result may have this many elements more than the constants that it is made from.
const MAX_GROWTH: i64 = 1 << 12;
/// A pooled view is made when the function starts, so one that is this much larger than its
/// constants stays where it is: the code that needs it may never run.
const MAX_POOLED_GROWTH: i64 = 1 << 22;
/// The multiply-adds that folding one product may take.
const MAX_PRODUCT_WORK: i64 = 1 << 22;
/// The elements that folding may read and write for one function.
const BUDGET: i64 = 1 << 30;
/// The bytes that new folds may make while a function [`FOR_ONE_SHAPE`] is built, unless they
/// convert whole weights.
const ONE_SHAPE_BUDGET: usize = 1 << 20;
/// Folds of this many bytes, such as those of shapes, are not counted against that.
const SMALL_FOLD_BYTES: usize = 1 << 10;
/// How many views of a constant may be stacked before they are evaluated.
const MAX_VIEW_DEPTH: usize = 8;

#[derive(Default)]
pub(super) struct Pool {
    last: Option<OpId>,
    scalars: FxHashMap<(ElementType, u64), Value>,
    computed: FxHashMap<(Op, SmallVec<[Value; 4]>), Value>,
    origins: FxHashMap<Value, Origin>,
    spent: i64,
    /// What has been taken from [`ONE_SHAPE_BUDGET`].
    bytes_for_one_shape: usize,
}

/// What lies behind a pooled value.
#[derive(Clone, Copy, Default)]
struct Origin {
    stored_elements: i64,
    view_depth: usize,
}

impl Builder {
    /// A constant `tensor<i64>`.
    pub fn index(&self, value: i64) -> Val<'_> {
        self.scalar(ElementType::I64, value)
    }

    pub fn indices(&self, values: &[i64]) -> Vec<Val<'_>> {
        values.iter().map(|&value| self.index(value)).collect()
    }

    pub fn boolean(&self, value: bool) -> Val<'_> {
        self.scalar(ElementType::Bool, value)
    }

    /// A constant scalar: `value` cast to `element`.
    pub fn scalar(&self, element: ElementType, value: impl Into<Number>) -> Val<'_> {
        let value = value.into();
        let key = (element, element.encode(value));
        if let Some(&known) = self.constants.borrow().scalars.get(&key) {
            return self.val(known);
        }
        let scalar = self.constant(Dense::scalar(element, value));
        self.constants.borrow_mut().scalars.insert(key, scalar.value());
        scalar
    }

    pub fn constant(&self, value: Dense) -> Val<'_> {
        if value.is_splat() {
            return self
                .scalar(value.element(), value.get(0))
                .broadcast(&self.indices(value.shape()));
        }
        let ty = value.ty();
        let origin = Origin { stored_elements: value.len() as i64, view_depth: 0 };
        self.pool(Op::Constant { value }, &[], ty, origin)
    }

    /// Whether a value is a constant, or a view of constants.
    pub fn is_constant(&self, value: Value) -> bool {
        self.constants.borrow().origins.contains_key(&value)
    }

    pub(super) fn is_pooled(&self, id: OpId) -> bool {
        self.func().results(id).first().is_some_and(|&result| self.is_constant(result))
    }

    fn pool(&self, op: Op, operands: &[Value], ty: TensorType, origin: Origin) -> Val<'_> {
        let pool = &mut *self.constants.borrow_mut();
        let mut func = self.func_mut();
        let value = *pool.computed.entry((op, operands.into())).or_insert_with_key(|(op, _)| {
            let point = pool.last.map_or(Point::Start(func.body()), Point::After);
            let value = func.insert_value(
                point,
                NewOp::new(op.clone(), operands, &Loc::default()),
                ty.into(),
            );
            pool.last = func.def(value);
            pool.origins.insert(value, origin);
            value
        });
        self.val(value)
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
            return Some(
                self.constant(
                    Dense::splat(ty.element(), &ty.static_shape()?, Number::Int(0)).ok()?,
                ),
            );
        }
        let origins = operands
            .iter()
            .map(|operand| self.constants.borrow().origins.get(&operand.value()).copied());
        let origins =
            origins.collect::<Option<SmallVec<[_; 4]>>>().filter(|origins| !origins.is_empty())?;
        let key =
            (op.clone(), operands.iter().map(|operand| operand.value()).collect::<SmallVec<_>>());
        if let Some(&known) = self.constants.borrow().computed.get(&key) {
            return Some(self.val(known));
        }
        let stored_elements = origins.iter().map(|origin| origin.stored_elements).sum::<i64>();
        let view_depth = origins[0].view_depth + 1;
        let stays_a_view = match op {
            Op::Broadcast => true,
            Op::Iota => count > MAX_COMPONENTS as i64,
            Op::Reshape => view_depth > 1 && count > stored_elements + MAX_GROWTH,
            Op::Transpose { .. } | Op::Slice { .. } => count > MAX_GROWTH,
            // Quantised weights stay narrow, for the integer product that reads them.
            Op::Cast { to: ElementType::I32 } => {
                // Zero points that are all alike must fold, to be seen as one.
                count > MAX_COMPONENTS as i64
                    && operands[0].element().ok()?.bits() == 8
                    && operands[0].as_uniform().is_none()
            }
            Op::Map(Elementwise::Sub) => {
                let are_zero_points = operands[1].as_uniform().is_some()
                    || operands[1].made_by(&Op::Broadcast).is_some();
                operands[0].made_by(&Op::Cast { to: ElementType::I32 }).is_some() && are_zero_points
            }
            _ => false,
        };
        if stays_a_view
            && view_depth <= MAX_VIEW_DEPTH
            && count <= stored_elements + MAX_POOLED_GROWTH
        {
            return Some(self.pool(
                op.clone(),
                &key.1,
                ty.clone(),
                Origin { stored_elements, view_depth },
            ));
        }
        let folded = self.constant(self.run(op, operands, ty, stored_elements + MAX_GROWTH)?);
        self.constants.borrow_mut().computed.insert(key, folded.value());
        Some(folded)
    }

    /// The elements of a constant, or of a view of constants that is not much larger than they are.
    pub(super) fn evaluate(&self, value: Val) -> Option<Dense> {
        if let Some(stored) = self.func().constant(value.value()) {
            return Some(stored.clone());
        }
        let origin = *self.constants.borrow().origins.get(&value.value())?;
        let (op, operands) = value.producer()?;
        self.run(&op, &operands, value.ty().as_tensor()?, origin.stored_elements + MAX_GROWTH)
    }

    /// Computes an op on pooled values, none of which may have more than `limit` elements.
    fn run(&self, op: &Op, operands: &[Val], ty: &TensorType, limit: i64) -> Option<Dense> {
        let recipe = match self.recipe(op, operands, ty, limit)? {
            Recipe::Constant(reshaped) => return Some(reshaped),
            recipe => recipe,
        };
        let evaluator = self.evaluator?;
        if let Some(shared) = recipe.find() {
            return Some(shared);
        }
        if self.func().attrs().contains_key(FOR_ONE_SHAPE) {
            self.afford_for_one_shape(&recipe, ty)?;
        }
        recipe.fold(evaluator)
    }

    /// Each shape that recurs keeps what was folded for it, outside any request's memory limit.
    fn afford_for_one_shape(&self, recipe: &Recipe, ty: &TensorType) -> Option<()> {
        let count = ty.static_count()? as usize;
        let bytes = count * ty.element().size();
        if bytes > SMALL_FOLD_BYTES && !recipe.converts_a_weight(count) {
            let taken = &mut self.constants.borrow_mut().bytes_for_one_shape;
            *taken = Some(*taken + bytes).filter(|&total| total <= ONE_SHAPE_BUDGET)?;
        }
        Some(())
    }

    /// The work is charged whether or not it is then found done, so that every compilation folds
    /// the same ops.
    fn recipe(&self, op: &Op, operands: &[Val], ty: &TensorType, limit: i64) -> Option<Recipe> {
        let count = ty.static_count().filter(|&count| count <= limit)?;
        let mut recipes = Vec::with_capacity(operands.len());
        let mut counts = SmallVec::<[i64; 4]>::new();
        for operand in operands {
            let operand_ty = operand.ty();
            let operand_ty = operand_ty.as_tensor()?;
            counts.push(operand_ty.static_count()?);
            recipes.push(
                match operand.producer().filter(|_| self.is_constant(operand.value()))? {
                    (Op::Constant { value }, _) => Recipe::Constant(value),
                    (view, operands) => self.recipe(&view, &operands, operand_ty, limit)?,
                },
            );
        }
        if *op == Op::Reshape {
            let shape = ty.static_shape()?;
            return Some(match recipes.swap_remove(0) {
                Recipe::Constant(stored) => Recipe::Constant(stored.reshaped(&shape).ok()?),
                view => Recipe::Reshape(view.into(), shape[..].into()),
            });
        }
        let is_product = matches!(op, Op::MatMul | Op::Conv { .. } | Op::ConvTranspose { .. });
        let multiply_adds = if is_product { count.saturating_mul(counts[1]) } else { 0 };
        let spent = &mut self.constants.borrow_mut().spent;
        *spent += count + counts.iter().sum::<i64>();
        (*spent <= BUDGET && multiply_adds <= MAX_PRODUCT_WORK)
            .then(|| Recipe::Apply(op.clone(), recipes))
    }
}

//! Constants: pooled at the top of the function, and folded within a budget.
//!
//! A broadcast of a constant, or a strided view of a large one, stays an op, so that weights are not copied. It is
//! pooled too, and evaluated only when an op that can be folded reads it.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::symbolic::MAX_COMPONENTS;
use super::{Builder, Val};
use crate::{Dense, ElementType, Elementwise, Loc, NewOp, Number, Op, OpId, Point, TensorType, Value};

/// Computes an op of one result on constants; `None` if it would fail.
pub type Evaluator = fn(&Op, &[Dense]) -> Option<Dense>;

/// A result may have this many elements more than the constants that it is made from.
const MAX_GROWTH: i64 = 1 << 12;
/// A pooled view is made when the function starts, so one that is this much larger than its constants stays where it
/// is: the code that needs it may never run.
const MAX_POOLED_GROWTH: i64 = 1 << 22;
/// The multiply-adds that folding one product may take.
const MAX_PRODUCT_WORK: i64 = 1 << 22;
/// The elements that folding may read and write for one function.
const BUDGET: i64 = 1 << 30;
/// How many views of a constant may be stacked before they are evaluated.
const MAX_VIEW_DEPTH: usize = 8;

#[derive(Default)]
pub(super) struct Pool {
    last: Option<OpId>,
    scalars: FxHashMap<(ElementType, u64), Value>,
    computed: FxHashMap<(Op, SmallVec<[Value; 4]>), Value>,
    origins: FxHashMap<Value, Origin>,
    spent: i64,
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
            return self.scalar(value.element(), value.get(0)).broadcast(&self.indices(value.shape()));
        }
        let (ty, origin) = (value.ty(), Origin { stored_elements: value.len() as i64, view_depth: 0 });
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
        let (pool, mut func) = (&mut *self.constants.borrow_mut(), self.func_mut());
        let value = *pool.computed.entry((op, operands.into())).or_insert_with_key(|(op, _)| {
            let point = pool.last.map_or(Point::Start(func.body()), Point::After);
            let value = func.insert_value(point, NewOp::new(op.clone(), operands, &Loc::default()), ty.into());
            pool.last = func.def(value);
            pool.origins.insert(value, origin);
            value
        });
        self.val(value)
    }

    /// The constant, or view of constants, that an op amounts to.
    pub(super) fn fold_constants<'b>(&'b self, op: &Op, operands: &[Val<'b>], ty: &TensorType) -> Option<Val<'b>> {
        let count = ty.static_count()?;
        if count == 0 {
            return Some(self.constant(Dense::splat(ty.element(), &ty.static_shape()?, Number::Int(0)).ok()?));
        }
        let origins = operands.iter().map(|operand| self.constants.borrow().origins.get(&operand.value()).copied());
        let origins = origins.collect::<Option<SmallVec<[_; 4]>>>().filter(|origins| !origins.is_empty())?;
        let key = (op.clone(), operands.iter().map(|operand| operand.value()).collect::<SmallVec<_>>());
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
                let are_zero_points =
                    operands[1].as_uniform().is_some() || operands[1].made_by(&Op::Broadcast).is_some();
                operands[0].made_by(&Op::Cast { to: ElementType::I32 }).is_some() && are_zero_points
            }
            _ => false,
        };
        if stays_a_view && view_depth <= MAX_VIEW_DEPTH && count <= stored_elements + MAX_POOLED_GROWTH {
            return Some(self.pool(op.clone(), &key.1, ty.clone(), Origin { stored_elements, view_depth }));
        }
        let folded = self.constant(self.run(op, operands, ty, stored_elements + MAX_GROWTH)?);
        self.constants.borrow_mut().computed.insert(key, folded.value());
        Some(folded)
    }

    /// The elements of a constant, or of a view of constants that is not much larger than they are.
    pub(super) fn evaluate(&self, value: Val) -> Option<Dense> {
        let stored = self.func().constant(value.value()).cloned();
        stored.or_else(|| {
            let origin = self.constants.borrow().origins.get(&value.value()).copied();
            let limit = origin.map_or(0, |origin| origin.stored_elements) + MAX_GROWTH;
            self.evaluate_view(value, limit)
        })
    }

    fn evaluate_view(&self, value: Val, limit: i64) -> Option<Dense> {
        match value.producer().filter(|_| self.is_constant(value.value()))? {
            (Op::Constant { value }, _) => Some(value),
            (op, operands) => self.run(&op, &operands, value.ty().as_tensor()?, limit),
        }
    }

    fn run(&self, op: &Op, operands: &[Val], ty: &TensorType, limit: i64) -> Option<Dense> {
        let count = ty.static_count().filter(|&count| count <= limit)?;
        let operands =
            operands.iter().map(|&operand| self.evaluate_view(operand, limit)).collect::<Option<Vec<_>>>()?;
        let depth = match op {
            Op::Reshape => return operands[0].reshaped(&ty.static_shape()?).ok(),
            Op::MatMul | Op::Conv { .. } | Op::ConvTranspose { .. } => operands[1].len() as i64,
            _ => 0,
        };
        let spent = &mut self.constants.borrow_mut().spent;
        *spent += count + operands.iter().map(|operand| operand.len() as i64).sum::<i64>();
        (*spent <= BUDGET && count.saturating_mul(depth) <= MAX_PRODUCT_WORK).then(|| self.evaluator?(op, &operands))?
    }
}

//! `widen-loops`: makes each marked loop a vector loop, in place.
//!
//! ```mlir
//! loop.for %i = 0 to %n {vectorize = true} {    loop.for %i = 0 to %n {vector = true} {
//!   %p = core.mul %i, %two                        %p = core.mul %i, %two
//!   %a = loop.load %x, %p : tensor<f32>           %a = loop.load %x, %p, 2 : !loop.vector<f32>
//!                                         =>      %v = loop.splat %s : !loop.vector<f32>
//!   %b = core.mul %a, %s : tensor<f32>            %b = core.mul %a, %v : !loop.vector<f32>
//!   loop.store %b, %y, %i                         loop.store %b, %y, %i, 1
//! }                                             }
//! ```
//!
//! Varying values become vectors, and accesses get their strides. Uniform and affine values stay
//! scalars, of which a vector is made where a varying op needs one. A marked loop that cannot run
//! in lanes stays as it is.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tenon_ir::build::{self, Builder, Poly, Val};
use tenon_ir::{Diagnostic, ElementType, Elementwise, Func, Level, Op, OpId, Region, Type, Value};

use super::marks::{combiners, marked_loops, vector_loop};
use super::uniformity::{LaneAnalysis, Uniformity};
use crate::in_place::{build_before, with_builder};
use crate::{Context, Pass};

pub(super) fn pass() -> Pass {
    Pass::on_functions("widen-loops", "Makes the marked loops work on vectors", run)
        .at(Level::Loop..=Level::Loop)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let marked = marked_loops(func);
    if marked.is_empty() {
        return Ok(());
    }
    with_builder(func, |b| {
        for id in marked {
            let analysis = LaneAnalysis::of(&b.func(), id);
            if let Some(lanes) = analysis {
                widen_loop(b, id, &lanes)?;
                context.count("loops-vectorized", 1);
            }
        }
        Ok(())
    })
}

fn widen_loop(b: &Builder, id: OpId, lanes: &LaneAnalysis) -> Result<(), Diagnostic> {
    let strides = build_before(b, id, || Ok(Strides::compute(b, lanes)))?;
    let mut widener = Widener { b, lanes, strides: &strides, available: Available::default() };
    widener.widen_region(lanes.body)?;

    let mut func = b.func_mut();
    let op = vector_loop(combiners(&func, id).clone());
    func.set_op(id, op);
    if let Some(condition) = strides.all_flags_hold {
        let [begin, end] = func.loop_bounds(id);
        func.set_operands(id, &[begin, end, condition.value()]);
    }
    Ok(())
}

/// The strides of a loop's accesses, as values that are computed before it.
struct Strides<'b> {
    /// A gather has none.
    of_access: FxHashMap<OpId, Val<'b>>,
    /// A stride that is 1 or 0 by a flag is taken to be 1. The loop then uses more than one lane
    /// only on this condition.
    all_flags_hold: Option<Val<'b>>,
}

impl<'b> Strides<'b> {
    fn compute(b: &'b Builder, lanes: &LaneAnalysis) -> Self {
        let mut strides = Self { of_access: FxHashMap::default(), all_flags_hold: None };
        for access in &lanes.accesses {
            let Some(stride) = &access.stride else {
                continue;
            };
            let flag = access.unit_stride_flag(&b.func());
            let stride = if let Some(flag) = flag {
                strides.require(b.val(flag));
                b.index(1)
            } else if let Some(constant) = stride.as_constant() {
                b.index(constant)
            } else {
                b.evaluate_poly(stride)
            };
            strides.of_access.insert(access.id, stride);
        }
        strides
    }

    fn require(&mut self, flag: Val<'b>) {
        self.all_flags_hold = Some(self.all_flags_hold.map_or(flag, |earlier| flag & earlier));
    }
}

/// The vectors that have been made in the region at hand, or in one around it.
#[derive(Clone, Default)]
struct Available<'b> {
    /// For a uniform or affine scalar, all of its lanes.
    expansions: FxHashMap<Value, Val<'b>>,
    /// `loop.lanes`, for each integer type.
    lane_numbers: FxHashMap<ElementType, Val<'b>>,
}

struct Widener<'a, 'b> {
    b: &'b Builder,
    lanes: &'a LaneAnalysis,
    strides: &'a Strides<'b>,
    available: Available<'b>,
}

impl<'b> Widener<'_, 'b> {
    fn widen_region(&mut self, region: Region) -> Result<(), Diagnostic> {
        let ops: Vec<_> = self.b.func().ops(region).collect();
        for id in ops {
            self.widen_op(id)?;
        }
        Ok(())
    }

    fn widen_op(&mut self, id: OpId) -> Result<(), Diagnostic> {
        let b = self.b;
        let op = b.func().op(id).clone();
        let mut operands = SmallVec::<[Value; 4]>::from_slice(b.func().operands(id));
        let is_varying = b.func().results(id).iter().any(|&result| self.lanes.is_varying(result));
        let stride = self.strides.of_access.get(&id).map(|stride| stride.value());

        match op {
            Op::For { .. } => {
                let body = b.func().regions(id)[0];
                let outside = self.available.clone();
                self.widen_region(body)?;
                self.available = outside;
            }
            Op::Store => {
                operands[0] = self.vector(operands[0], id)?;
                operands.extend(stride);
            }
            // A load without a stride is a gather, whose position is a vector by now.
            Op::Load if is_varying => operands.extend(stride),
            // Counting in the narrow type saves narrowing a vector of 64-bit indices.
            Op::Cast { to }
                if to.is_integer()
                    && to.compute_type() == to
                    && let Uniformity::Affine(stride) = self.lanes.uniformity(operands[0]) =>
            {
                let ramp = build_before(b, id, || self.ramp(b.val(operands[0]), stride, to))?;
                b.func_mut().replace_op(id, &[ramp.value()]);
                return Ok(());
            }
            _ if is_varying || op == Op::Yield => {
                for operand in &mut operands {
                    *operand = self.vector(*operand, id)?;
                }
            }
            _ => return Ok(()),
        }

        let mut func = b.func_mut();
        func.set_operands(id, &operands);
        for position in 0..func.results(id).len() {
            let result = func.results(id)[position];
            let element = func.ty(result).element().expect("a varying value is a number");
            func.set_type(result, Type::Vector(element));
        }
        Ok(())
    }

    /// A value with all of its lanes. A scalar is expanded before `user`, unless it has been.
    fn vector(&mut self, value: Value, user: OpId) -> Result<Value, Diagnostic> {
        let b = self.b;
        if matches!(b.func().ty(value), Type::Vector(_)) {
            return Ok(value);
        }
        if let Some(known) = self.available.expansions.get(&value) {
            return Ok(known.value());
        }
        let expansion = build_before(b, user, || match self.lanes.uniformity(value) {
            Uniformity::Uniform => self.splat(b.val(value)),
            Uniformity::Affine(stride) => self.ramp(b.val(value), stride, ElementType::I64),
            Uniformity::Varying => unreachable!("a varying value is widened before its users"),
        })?;
        self.available.expansions.insert(value, expansion);
        Ok(expansion.value())
    }

    fn splat(&self, scalar: Val<'b>) -> build::Result<Val<'b>> {
        Ok(self.b.emit_value(Op::Splat, &[scalar], Type::Vector(scalar.element()?)))
    }

    /// `first + lane * stride` for each lane, in an integer type.
    fn ramp(
        &mut self,
        first: Val<'b>,
        stride: &Poly,
        element: ElementType,
    ) -> build::Result<Val<'b>> {
        let b = self.b;
        let ty = Type::Vector(element);
        let known = self.available.lane_numbers.entry(element);
        let mut offsets = *known.or_insert_with(|| b.emit_value(Op::Lanes, &[], ty.clone()));
        if stride.as_constant() != Some(1) {
            let stride = self.splat(b.evaluate_poly(stride).cast(element))?;
            offsets = b.emit_value(Op::Map(Elementwise::Mul), &[offsets, stride], ty.clone());
        }
        let first = self.splat(first.cast(element))?;
        Ok(b.emit_value(Op::Map(Elementwise::Add), &[first, offsets], ty))
    }
}

//! Whether a loop can run several iterations at once, one per lane, and how each of its values then
//! differs from lane to lane.
//!
//! It can if all lanes take the same path through the body, no op may fail in some lanes only, and
//! no lane touches an element that another writes. Two buffers are taken not to overlap unless one
//! is an address into the other, which holds for whatever a kernel writes.

use rustc_hash::FxHashMap;
use tenon_ir::build::Poly;
use tenon_ir::{ElementType, Elementwise, Func, Op, OpId, Region, Type, Value};

use super::marks::is_serial_loop;

/// Arithmetic on positions can make a stride grow without bound.
const MAX_STRIDE_TERMS: usize = 64;

/// How a value differs between the lanes of one vector.
#[derive(Clone, PartialEq)]
pub(super) enum Uniformity {
    /// It is the same in every lane.
    Uniform,
    /// It is an index or an address that grows by this stride from each lane to the next. The
    /// stride is made of values from outside the loop. The value stays a scalar: that of the first
    /// lane.
    Affine(Poly),
    /// Each lane has its own.
    Varying,
}

/// A load or a store.
pub(super) struct Access {
    pub id: OpId,
    pub is_store: bool,
    pub buffer: Value,
    pub position: Value,
    /// The step in memory from one lane to the next; `None` for a gather, in which each lane has a
    /// position of its own.
    pub stride: Option<Poly>,
}

impl Access {
    /// The boolean that the stride is the cast of. Such a stride is 1, unless an operand turns out
    /// to be broadcast.
    pub fn unit_stride_flag(&self, func: &Func) -> Option<Value> {
        let stride = self.stride.as_ref()?.as_atom()?;
        let (Op::Cast { .. }, &[flag]) = func.producer(stride)? else {
            return None;
        };
        (func.ty(flag).element() == Some(ElementType::Bool)).then_some(flag)
    }

    pub fn constant_stride(&self) -> Option<i64> {
        self.stride.as_ref()?.as_constant()
    }

    /// Whether the two may touch the same memory.
    pub fn may_alias(&self, func: &Func, other: &Self) -> bool {
        func.underlying(self.buffer) == func.underlying(other.buffer)
    }
}

/// What is known of a loop that can run in lanes.
pub(super) struct LaneAnalysis {
    pub body: Region,
    pub induction_variable: Value,
    /// All loads and stores, those of inner loops too, in program order.
    pub accesses: Vec<Access>,
    /// The values that are not uniform.
    divergent: FxHashMap<Value, Uniformity>,
}

impl LaneAnalysis {
    /// `None` unless the op is a serial `loop.for` that can run in lanes.
    pub fn of(func: &Func, id: OpId) -> Option<Self> {
        if !is_serial_loop(func, id) {
            return None;
        }
        let body = func.regions(id)[0];
        let induction_variable = func.args(body)[0];
        let mut analysis = Self {
            body,
            induction_variable,
            accesses: Vec::new(),
            divergent: FxHashMap::default(),
        };
        analysis.divergent.insert(induction_variable, Uniformity::Affine(Poly::constant(1)));
        analysis.visit_region(func, body)?;
        analysis.has_independent_lanes(func).then_some(analysis)
    }

    pub fn uniformity(&self, value: Value) -> &Uniformity {
        self.divergent.get(&value).unwrap_or(&Uniformity::Uniform)
    }

    pub fn is_varying(&self, value: Value) -> bool {
        matches!(self.uniformity(value), Uniformity::Varying)
    }

    fn is_uniform(&self, value: Value) -> bool {
        !self.divergent.contains_key(&value)
    }

    /// The maths routine that an op would call for each lane.
    pub fn routine(&self, func: &Func, id: OpId) -> Option<Elementwise> {
        routine_of(func, id).filter(|_| self.is_varying(func.results(id)[0]))
    }

    /// Classifies the values of a region; `None` if one of its ops cannot run in lanes.
    fn visit_region(&mut self, func: &Func, region: Region) -> Option<()> {
        for id in func.ops(region) {
            let uniformity = self.visit_op(func, id)?;
            if uniformity != Uniformity::Uniform {
                for &result in func.results(id) {
                    self.divergent.insert(result, uniformity.clone());
                }
            }
        }
        Some(())
    }

    /// The uniformity of an op's results; `None` if it cannot run in lanes.
    fn visit_op(&mut self, func: &Func, id: OpId) -> Option<Uniformity> {
        let op = func.op(id);
        let operands = func.operands(id);
        if operands.iter().any(|&operand| matches!(func.ty(operand), Type::Vector(_))) {
            return None;
        }
        let has_uniform_operands = operands.iter().all(|&operand| self.is_uniform(operand));
        match (op, operands) {
            (Op::Yield | Op::Constant { .. }, _) => Some(Uniformity::Uniform),
            (Op::Check { .. }, _) if has_uniform_operands => Some(Uniformity::Uniform),
            // All lanes take the same steps through it, and each combines its own results.
            (Op::For { vector: false, .. }, _) if has_uniform_operands => {
                self.visit_region(func, func.regions(id)[0])?;
                Some(Uniformity::Varying)
            }
            (Op::Advance, &[buffer, offset]) => {
                self.address_stride(buffer, offset).map(Uniformity::Affine)
            }
            (Op::Load, &[buffer, position]) => self.visit_load(id, buffer, position),
            (Op::Store, &[_, buffer, position]) => {
                let stride = self.address_stride(buffer, position);
                self.accesses.push(Access { id, is_store: true, buffer, position, stride });
                Some(Uniformity::Uniform)
            }
            _ if op.is_elementwise() && has_uniform_operands => Some(Uniformity::Uniform),
            _ if op.is_elementwise() => self.visit_divergent_arithmetic(func, id),
            _ => None,
        }
    }

    fn visit_load(&mut self, id: OpId, buffer: Value, position: Value) -> Option<Uniformity> {
        let stride = self.address_stride(buffer, position);
        // A gather has one address for all lanes.
        if stride.is_none() && self.stride(buffer)?.as_constant() != Some(0) {
            return None;
        }
        let load = Access { id, is_store: false, buffer, position, stride };
        let is_uniform = load.constant_stride() == Some(0);
        self.accesses.push(load);
        Some(if is_uniform { Uniformity::Uniform } else { Uniformity::Varying })
    }

    fn visit_divergent_arithmetic(&self, func: &Func, id: OpId) -> Option<Uniformity> {
        let &Op::Map(function) = func.op(id) else {
            return Some(Uniformity::Varying);
        };
        let ty = func.ty(func.results(id)[0]);
        let element = ty.element()?;

        // On integers these have no vector form, and a division may fail in one lane.
        let is_scalar_only = !element.is_float()
            && matches!(function, Elementwise::Div | Elementwise::Rem | Elementwise::Pow);
        if is_scalar_only {
            return None;
        }
        if ty.is_index()
            && let Some(stride) = self.arithmetic_stride(func, function, func.operands(id))
        {
            return Some(Uniformity::Affine(stride));
        }
        Some(Uniformity::Varying)
    }

    /// How much an index or an address grows from lane to lane; `None` if it is varying.
    fn stride(&self, value: Value) -> Option<Poly> {
        match self.uniformity(value) {
            Uniformity::Uniform => Some(Poly::default()),
            Uniformity::Affine(stride) => Some(stride.clone()),
            Uniformity::Varying => None,
        }
    }

    fn address_stride(&self, buffer: Value, position: Value) -> Option<Poly> {
        if self.is_uniform(buffer) {
            return self.stride(position);
        }
        Some(self.stride(buffer)?.plus(&self.stride(position)?))
    }

    /// The stride of a sum, difference or product of indices, if it can be computed before the
    /// loop.
    fn arithmetic_stride(
        &self,
        func: &Func,
        function: Elementwise,
        operands: &[Value],
    ) -> Option<Poly> {
        let &[left, right] = operands else {
            return None;
        };
        let stride = match function {
            Elementwise::Add => self.stride(left)?.plus(&self.stride(right)?),
            Elementwise::Sub => self.stride(left)?.minus(&self.stride(right)?),
            Elementwise::Mul if self.is_uniform(right) => {
                self.stride(left)?.times(&self.factor(func, right))
            }
            Elementwise::Mul if self.is_uniform(left) => {
                self.stride(right)?.times(&self.factor(func, left))
            }
            _ => return None,
        };
        let is_invariant = stride.atoms().all(|atom| !func.is_defined_within(self.body, atom));
        (is_invariant && stride.terms().count() <= MAX_STRIDE_TERMS).then_some(stride)
    }

    /// A uniform factor as a polynomial. One from outside the loop is left whole, since its value
    /// is at hand. One from inside is expanded, in the hope that its parts come from outside.
    fn factor(&self, func: &Func, factor: Value) -> Poly {
        if func.is_defined_within(self.body, factor) || func.constant_int(factor).is_some() {
            Poly::of(func, factor)
        } else {
            Poly::atom(factor)
        }
    }

    /// Whether each lane writes its own elements, and reads no other element of what the loop
    /// writes.
    fn has_independent_lanes(&self, func: &Func) -> bool {
        for store in self.accesses.iter().filter(|access| access.is_store) {
            if store.stride.is_none() || store.constant_stride() == Some(0) {
                return false;
            }
            for other in &self.accesses {
                let is_same_element =
                    other.buffer == store.buffer && other.position == store.position;
                if !is_same_element && other.may_alias(func, store) {
                    return false;
                }
            }
        }
        true
    }
}

/// The function of an op that the runtime computes, because the machine has no instruction for it.
pub(super) fn routine_of(func: &Func, id: OpId) -> Option<Elementwise> {
    let &Op::Map(function) = func.op(id) else {
        return None;
    };
    let element = func.ty(func.results(id)[0]).element()?;
    function.is_routine(element).then_some(function)
}

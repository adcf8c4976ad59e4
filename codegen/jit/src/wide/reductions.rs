//! The partial results of loops.
//!
//! A serial loop combines each lane by itself. A vector loop combines all its lanes in the end,
//! which leaves it free to keep them in whatever form is cheapest until then.

use tenon_ir::{ElementType, Elementwise, Op, OpId, Value};

use super::{Binding, Emitter, Parts, Stage};
use crate::x86::{Shape, Simd, Vector};

/// So many floats fill a register, and take at least two steps to combine.
const MANY_LANES: usize = 4;

/// One result of a vector loop.
#[derive(Clone, Copy)]
pub(super) struct Reduction {
    function: Elementwise,
    result: ElementType,
    /// The type in which the partial results are kept.
    kept_as: ElementType,
}

impl Reduction {
    /// A term or a partial result, as the other type.
    fn convert(self, simd: &mut Simd, x: Vector, to: ElementType) -> Vector {
        if self.result == ElementType::Bool { simd.cast(x, to) } else { x.reinterpreted(to) }
    }

    fn identity(self, simd: &mut Simd) -> Vector {
        simd.constant_bits(self.kept_as, identity_bits(self.function, self.result))
    }

    fn is_float_extreme(self) -> bool {
        matches!(self.function, Elementwise::Min | Elementwise::Max) && self.kept_as.is_float()
    }
}

impl Emitter<'_> {
    /// What a result of a serial loop is before the first step.
    pub(super) fn identity(&mut self, function: Elementwise, result: Value) -> Binding {
        let element = self.element_of(result);
        let bits = identity_bits(function, element);
        if !self.is_vector(result) {
            return self.scalar_constant(element, bits);
        }
        let identity = self.simd().constant_bits(element, bits);
        Binding::Vector(Parts::from_elem(identity, self.stage().parts))
    }

    /// Combines the partial result of a serial loop with one more term.
    pub(super) fn accumulate(
        &mut self,
        function: Elementwise,
        partial: Binding,
        term: Value,
    ) -> Binding {
        let partial = (partial, self.element_of(term));
        if function == Elementwise::Add
            && let Some(factors) = self.fusable_factors(term)
        {
            let mut operands = self.operands(&factors);
            operands.push(partial);
            return self.lanewise(&operands, |simd, x| simd.multiply_add(x[0], x[1], x[2]));
        }
        let mut operands = self.operands(&[term]);
        operands.insert(0, partial);
        self.map(function, &operands)
    }

    /// The results of a vector loop.
    pub(super) fn reductions(&self, id: OpId, combine: &[Elementwise]) -> Vec<Reduction> {
        let body = self.func.regions(id)[0];
        let terms = self.func.yielded(body).expect("no op of a wide region fails for certain");
        let mut reductions = Vec::new();
        for (&term, &function) in terms.iter().zip(combine) {
            let result = self.element_of(term);
            let is_magnitude =
                matches!(self.func.producer(term), Some((Op::Map(Elementwise::Abs), _)));
            let kept_as = match result {
                // A mask register cannot be folded in halves.
                ElementType::Bool => ElementType::U8,
                // As integers, the bits of -infinity and of floats without a sign are in the same
                // order, with NaN on top.
                ElementType::F32 if is_magnitude && function == Elementwise::Max => {
                    ElementType::I32
                }
                _ => result,
            };
            reductions.push(Reduction { function, result, kept_as });
        }
        reductions
    }

    /// What a result of a vector loop is before the first step.
    pub(super) fn start(&mut self, reduction: Reduction) -> Binding {
        let identity = reduction.identity(&mut self.simd());
        Binding::Vector(Parts::from_elem(identity, self.stage().parts))
    }

    /// Combines the partial result of a vector loop with one more term.
    pub(super) fn accumulate_lanes(
        &mut self,
        reduction: Reduction,
        partial: Binding,
        term: Value,
    ) -> Binding {
        let Reduction { function, kept_as, .. } = reduction;
        let active = self.active();
        if function == Elementwise::Add && active.is_none() && self.is_vector(term) {
            return self.accumulate(function, partial, term);
        }
        let mut terms = self.parts(term);
        let mut simd = self.simd();
        for term in &mut terms {
            *term = reduction.convert(&mut simd, *term, kept_as);
            if let Some(active) = active {
                let identity = reduction.identity(&mut simd);
                *term = simd.select(active, *term, identity);
            }
        }
        // Even the first float is added to zero, which makes a negative zero positive.
        let partial = parts_of(partial);
        let is_first = partial[0].register == reduction.identity(&mut simd).register;
        if is_first && function != Elementwise::Add {
            return Binding::Vector(terms);
        }
        Binding::Vector(combine(&mut simd, reduction, &partial, &terms))
    }

    /// Goes on with a stage of fewer lanes.
    pub(super) fn narrow(
        &mut self,
        reductions: &[Reduction],
        partials: &mut [Binding],
        next: Stage,
    ) {
        let current = self.stage().shape;
        for (&reduction, partial) in reductions.iter().zip(partials) {
            let mut parts = parts_of(partial.clone());
            let mut shape = current;
            while parts.len() > next.parts {
                let (lower, upper) = parts.split_at(parts.len() / 2);
                parts = combine(&mut self.code.simd(shape), reduction, lower, upper);
            }
            if reduction.is_float_extreme() && next.shape.lanes == 1 && shape.lanes >= MANY_LANES {
                parts[0] = self.extreme_of_lanes(reduction.function, parts[0], shape);
                shape.lanes = 1;
            }
            while shape.lanes > next.shape.lanes {
                let upper = self.code.simd(shape).upper_half(parts[0]);
                shape.lanes /= 2;
                parts = combine(&mut self.code.simd(shape), reduction, &parts, &[upper]);
            }
            *partial = Binding::Vector(parts);
        }
        self.stage = Some(next);
    }

    /// The minimum or the maximum of a register of floats. One test for NaN runs beside the steps
    /// that halve it, so that none of them waits for one.
    fn extreme_of_lanes(
        &mut self,
        function: Elementwise,
        mut x: Vector,
        mut shape: Shape,
    ) -> Vector {
        let has_nan = self.code.simd(shape).any_nan(x);
        while shape.lanes > 1 {
            let upper = self.code.simd(shape).upper_half(x);
            shape.lanes /= 2;
            x = self.code.simd(shape).extreme_or_first(function, x, upper);
        }
        self.code.simd(shape).nan_if(&has_nan, x)
    }

    /// The scalars that a vector loop gives.
    pub(super) fn finish(
        &mut self,
        reductions: &[Reduction],
        mut partials: Vec<Binding>,
    ) -> Vec<Binding> {
        let last = self.stage();
        let shape = Shape { lanes: 1, ..last.shape };
        self.narrow(reductions, &mut partials, Stage { shape, parts: 1, ..last });
        let mut results = Vec::new();
        for (&reduction, partial) in reductions.iter().zip(partials) {
            let lane = reduction.convert(&mut self.simd(), parts_of(partial)[0], reduction.result);
            results.push(self.scalar_of(lane, shape));
        }
        results
    }
}

/// Combines each part with the term of the same number.
fn combine(simd: &mut Simd, reduction: Reduction, partials: &[Vector], terms: &[Vector]) -> Parts {
    let function = reduction.function;
    let pairs = partials.iter().zip(terms);
    if !reduction.is_float_extreme() {
        return pairs.map(|(&partial, &term)| simd.map(function, &[partial, term])).collect();
    }
    // It does not matter in which lane a NaN lands, so one comparison finds those of two terms.
    let mut extremes: Parts =
        pairs.map(|(&partial, &term)| simd.extreme_or_first(function, partial, term)).collect();
    for (extremes, terms) in extremes.chunks_mut(2).zip(terms.chunks(2)) {
        extremes[0] = simd.nan_where_either_is(extremes[0], terms[0], terms[terms.len() - 1]);
    }
    extremes
}

fn parts_of(partial: Binding) -> Parts {
    match partial {
        Binding::Vector(parts) => parts,
        Binding::Word(_) | Binding::Float(_) => unreachable!("a vector loop keeps vectors"),
    }
}

fn identity_bits(function: Elementwise, element: ElementType) -> u64 {
    element.encode(function.identity(element).expect("the verifier has seen it reduce"))
}

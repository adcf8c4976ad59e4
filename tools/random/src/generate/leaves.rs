//! Inputs and constants, and the traits that a whole program shares.

use fastrand::Rng;
use tenon_ir::ElementType::{self, *};
use tenon_ir::{Dense, Dim, Number, Op, TensorType, Type, Value};

use super::{Generator, Grade, Tensor};
use crate::case::{PERIOD, Sample};

const MAGNITUDE: i64 = 4;
const SHORT: &[usize] = &[1, 1, 2, 2, 3, 3, 4, 5, 7, 8];
/// Around the widths of vectors, unrolled loops, row groups and blocks.
const LONG: &[usize] = &[
    9, 15, 16, 16, 17, 24, 31, 32, 33, 48, 64, 65, 100, 128, 255, 256, 257, 520, 1030, 4100, 9000,
];

pub(super) struct Style {
    pub max_elements: usize,
    /// Out of 4: how many extents are long, and how many are hidden from the compiler.
    long_share: usize,
    dynamic_share: usize,
    has_empty_axes: bool,
    has_infinities: bool,
}

impl Style {
    pub fn choose(rng: &mut Rng) -> Self {
        let (max_elements, long_share) = match rng.usize(..40) {
            0 => (70_000, 3),
            1..8 => (6000, 2),
            8..28 => (1200, 1),
            _ => (300, 0),
        };
        let dynamic_share = [0, 0, 1, 2, 3, 4][rng.usize(..6)];
        let has_empty_axes = rng.usize(..8) == 0;
        let has_infinities = rng.usize(..5) == 0;
        Self { max_elements, long_share, dynamic_share, has_empty_axes, has_infinities }
    }
}

impl Generator {
    pub(super) fn is_dynamic(&mut self) -> bool {
        self.rng.usize(..4) < self.style.dynamic_share
    }

    pub(super) fn extent(&mut self) -> usize {
        if self.style.has_empty_axes && self.one_in(5) {
            return 0;
        }
        let is_long = self.rng.usize(..4) < self.style.long_share;
        self.one_of(if is_long { LONG } else { SHORT })
    }

    pub(super) fn element(&mut self) -> ElementType {
        match self.rng.usize(..8) {
            0..4 => F32,
            4..7 => self.one_of(&[F64, F64, I64, I64, I32, I32, I16, I8, U8, U16, U32, U64, Bool]),
            _ => self.one_of(ElementType::NUMERIC),
        }
    }

    pub(super) fn first_input(&mut self) -> Tensor {
        loop {
            let shape: Vec<_> = (0..self.one_of(&[0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4]))
                .map(|_| self.extent())
                .collect();
            let is_ample =
                self.style.max_elements < 10_000 || shape.iter().product::<usize>() > 10_000;
            if self.fits(&shape) && is_ample {
                let element = self.element();
                let (pattern, grade) = self.pattern(element);
                return self.input(&shape, pattern).graded(grade);
            }
        }
    }

    /// A new input or constant.
    pub(super) fn leaf(&mut self, element: ElementType, shape: &[usize]) -> Tensor {
        let (pattern, grade) = self.pattern(element);
        self.leaf_of(shape, pattern).graded(grade)
    }

    pub(super) fn leaf_of(&mut self, shape: &[usize], pattern: Dense) -> Tensor {
        if self.rng.bool() {
            return self.input(shape, pattern);
        }
        let element = pattern.element();
        let extents = shape.iter().map(|&extent| extent as i64).collect::<Vec<_>>();
        let dense = if self.one_in(6) {
            Dense::splat(element, &extents, pattern.get(0))
        } else {
            Dense::new(element, &extents, Sample { shape: shape.to_vec(), pattern }.bytes())
        };
        let value = self.constant(dense.expect("the shape is small"));
        Tensor { value, element, shape: shape.to_vec(), grade: Grade::INTEGER }
    }

    /// A tensor of this type and shape: from the pool or new, and often broadcast to the extents of
    /// `like`.
    pub(super) fn partner(
        &mut self,
        element: ElementType,
        shape: &[usize],
        like: &Tensor,
    ) -> Tensor {
        let stretches = |from: &[usize]| {
            from.len() <= shape.len()
                && from.iter().rev().zip(shape.iter().rev()).all(|(a, b)| a == b || *a == 1)
        };
        let known: Vec<_> = self
            .pool
            .iter()
            .filter(|x| x.element == element && stretches(&x.shape))
            .cloned()
            .collect();
        let found = match self.rng.choice(known).filter(|_| self.rng.bool()) {
            Some(found) => found,
            None if self.one_in(3) => self.leaf(element, shape),
            None => {
                let kept = &shape[self.rng.usize(..=shape.len())..];
                let small: Vec<_> =
                    kept.iter().map(|&extent| if self.one_in(3) { 1 } else { extent }).collect();
                self.leaf(element, &small)
            }
        };
        if found.shape == shape && self.rng.bool() {
            found
        } else {
            self.broadcast(&found, shape, like)
        }
    }

    pub(super) fn broadcast(&mut self, x: &Tensor, shape: &[usize], like: &Tensor) -> Tensor {
        let sizes = if like.shape == shape { self.dims(like) } else { self.sizes(shape, like) };
        self.derive(Op::Broadcast, &[vec![x.value], sizes].concat(), x, shape)
    }

    /// One number, in the type and shape of `x`.
    pub(super) fn full(&mut self, x: &Tensor, number: f64) -> Tensor {
        let value = self.constant(Dense::scalar(x.element, number));
        let scalar =
            Tensor { value, shape: Vec::new(), ..x.clone() }.graded(Grade::whole(number.abs()));
        self.broadcast(&scalar, &x.shape, x)
    }

    pub(super) fn scalar_input(&mut self, element: ElementType, number: Number) -> Value {
        let sample = Sample { shape: Vec::new(), pattern: Dense::vector(element, [number]) };
        self.case.add_input(Type::scalar(element), sample)
    }

    fn input(&mut self, shape: &[usize], pattern: Dense) -> Tensor {
        let element = pattern.element();
        let dims = shape.iter().map(|&extent| {
            if self.is_dynamic() { Dim::Dynamic } else { Dim::Static(extent as i64) }
        });
        let ty = TensorType::ranked(element, dims).into();
        let count = shape.iter().product::<usize>().clamp(1, pattern.len());
        let pattern = Dense::vector(element, pattern.numbers().take(count));
        let value = self.case.add_input(ty, Sample { shape: shape.to_vec(), pattern });
        Tensor { value, element, shape: shape.to_vec(), grade: Grade::INTEGER }
    }

    /// Small whole numbers, now and then with the type's extremes among them.
    fn pattern(&mut self, element: ElementType) -> (Dense, Grade) {
        let extremes = match element.integer_range() {
            Some((least, most)) if self.one_in(3) => {
                vec![Number::Int(least), Number::Int(most), Number::Int(most / 3)]
            }
            None if self.style.has_infinities && self.rng.bool() => {
                [f64::NAN, f64::INFINITY, f64::NEG_INFINITY].map(Number::Float).to_vec()
            }
            _ => Vec::new(),
        };
        let least = if element == Bool { 0 } else { -MAGNITUDE };
        let most = if element == Bool { 1 } else { MAGNITUDE };
        let numbers = (0..PERIOD).map(|_| {
            if !extremes.is_empty() && self.one_in(10) {
                self.one_of(&extremes)
            } else {
                self.rng.i64(least..=most).into()
            }
        });
        let pattern = Dense::vector(element, numbers);
        let finite: Vec<_> =
            pattern.numbers().map(Number::to_f64).filter(|number| number.is_finite()).collect();
        let error =
            if finite.iter().all(|number| number.fract() == 0.0) { 0.0 } else { f64::MIN_POSITIVE };
        let bound = finite.iter().fold(0.0, |bound, number| number.abs().max(bound));
        (pattern, Grade { bound, error, is_finite: finite.len() == PERIOD })
    }
}

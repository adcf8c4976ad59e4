//! Products of quantised tensors, weights in every narrow format, and ops between a dequantisation
//! and its inverse.
//!
//! Levels and scales are small whole numbers wherever a result is a float, so that it is exact.

use tenon_ir::ElementType::{self, BF16, F16, F32, I2, I4, I8, I32, U4, U8};
use tenon_ir::{Dense, Elementwise, LibraryOp, Number, Op};

use super::grade::ROUNDING;
use super::{Generator, Grade, Tensor};
use crate::case::PERIOD;

/// Around the sizes of tiles, steps, panels and blocks.
const ROWS: &[usize] = &[1, 1, 1, 2, 3, 5, 6, 7, 13, 21, 50, 250];
const DEPTHS: &[usize] = &[1, 3, 8, 16, 31, 32, 64, 65, 96, 130, 400];
const COLUMNS: &[usize] = &[1, 3, 16, 17, 33, 48, 64, 70, 129, 260];
/// The multiply-adds that one product may take, since the interpreter does them too.
const MAX_WORK: usize = 400_000;
/// How far a level of a float is from the middle of its range, at most.
const FLOAT_SPREAD: i64 = 6;
const MAX_SCALE: i64 = 3;

impl Generator {
    /// Any step of this module, in a program that has room for several tiles and blocks.
    pub(super) fn any_quantized(&mut self, x: &Tensor) -> Option<Tensor> {
        self.style.max_elements = self.style.max_elements.max(20_000);
        let steps = [
            Self::integer_matmul,
            Self::integer_convolution,
            Self::narrow_matmul,
            Self::blocked_matmul,
            Self::requantized,
        ];
        self.one_of(&steps)(self, x)
    }

    pub(super) fn integer_matmul(&mut self, _: &Tensor) -> Option<Tensor> {
        let batch: Vec<_> = (0..self.rng.usize(..3)).map(|_| self.rng.usize(1..=3)).collect();
        let [rows, depth, columns] = self.product_extents(batch.iter().product())?;
        let wide = self.one_of(&[I32, F32]);
        let left = self.dequantized_bytes(wide, &[&batch[..], &[rows, depth]].concat(), false);
        let shape = [&batch[..], &[depth, columns]].concat();
        // Some axes of the batch share their weights.
        let mut distinct = shape.clone();
        for extent in &mut distinct[..batch.len()] {
            *extent = self.one_of(&[1, 1, *extent]);
        }
        let right = self.dequantized_bytes(wide, &distinct, true);
        let right = self.broadcast(&right, &shape, &left);
        let grade = left.grade.times(right.grade).summed(depth);
        let shape = left.shape_with(batch.len() + 1, columns);
        let product = self.view(Op::MatMul, &left, &[right.value], &shape).graded(grade);
        Some(self.perhaps_quantized(product))
    }

    pub(super) fn integer_convolution(&mut self, _: &Tensor) -> Option<Tensor> {
        let mut shape = vec![self.rng.usize(1..=2)];
        shape.extend((0..self.one_of(&[1, 2, 2, 3])).map(|_| self.rng.usize(..9)));
        shape.push(self.one_of(&[1, 2, 3, 8, 20, 34, 70]));
        if !self.fits(&shape) {
            return None;
        }
        let wide = self.one_of(&[I32, F32]);
        let x = self.dequantized_bytes(wide, &shape, false);
        let sums =
            self.convolution_by(&x, |this, shape| this.dequantized_bytes(wide, shape, true))?;
        Some(self.perhaps_quantized(sums))
    }

    /// Floats times weights that are widened in plain ops.
    pub(super) fn narrow_matmul(&mut self, _: &Tensor) -> Option<Tensor> {
        let element = self.one_of(&[F16, BF16, I8, U8, I4, U4, I2]);
        let [rows, depth, columns] = self.product_extents(1)?;
        let block_size = self.one_of(&[depth, depth, 4, 8, 32]);
        let blocks = [depth.div_ceil(block_size), block_size, columns];
        let levels = self.levels(element, &blocks, FLOAT_SPREAD);
        let weights = if element.is_float() {
            self.cast(&levels, F32).graded(Grade::whole(FLOAT_SPREAD as f64))
        } else {
            let parameters = [self.one_of(&[1, blocks[0]]), 1, self.one_of(&[1, columns])];
            self.dequantize(&levels, F32, &parameters)
        };
        let depth = blocks[0] * block_size;
        let sizes = [depth, columns].map(|extent| self.index(extent));
        let weights = self.view(Op::Reshape, &weights, &sizes, &[depth, columns]);
        let x = self.leaf(F32, &[rows, depth]);
        let grade = x.grade.times(weights.grade).summed(depth);
        Some(self.view(Op::MatMul, &x, &[weights.value], &[rows, columns]).graded(grade))
    }

    /// The op itself, since only that has levels that share a byte, and quantises its rows.
    pub(super) fn blocked_matmul(&mut self, _: &Tensor) -> Option<Tensor> {
        /// It keeps the rounding of a sum within the tolerance.
        const SCALE_UNIT: f64 = 1.0 / 32768.0;

        let [rows, depth, columns] = self.product_extents(1)?;
        let levels_per_element = self.one_of(&[1, 2, 2, 4]);
        let element = if levels_per_element == 1 { self.one_of(&[U8, I8, I4]) } else { U8 };
        let block_size = self.one_of(&[16, 32, 32, 128]);
        let blocks = depth.div_ceil(block_size);
        let stored = [blocks * block_size / levels_per_element, columns];
        let levels = self.levels(element, &stored, i64::from(u8::MAX));
        let [scales, zeros] =
            [(); 2].map(|()| [self.one_of(&[1, blocks]), self.one_of(&[1, columns, columns])]);
        let numbers = (0..PERIOD).map(|_| self.rng.i64(-MAX_SCALE..=MAX_SCALE) as f64 * SCALE_UNIT);
        let pattern = Dense::vector(F32, numbers);
        let scales = self.leaf_of(&scales, pattern);
        let zeros = self.levels(element, &zeros, i64::from(u8::MAX));

        let x = self.leaf(F32, &[rows, depth]);
        let quantizes_a = self.rng.bool();
        let bound = x.grade.bound * 255.0 * MAX_SCALE as f64 * SCALE_UNIT;
        let grade = Grade { bound, error: bound * ROUNDING, ..x.grade }.summed(depth);
        let op = LibraryOp::BlockedMatMul { levels_per_element, block_size, quantizes_a };
        let operands = [levels.value, scales.value, zeros.value];
        Some(self.view(Op::Library(op), &x, &operands, &[rows, columns]).graded(grade))
    }

    /// Views, pads and a maximum, between a dequantisation and a quantisation that may undo it.
    pub(super) fn requantized(&mut self, like: &Tensor) -> Option<Tensor> {
        let element = self.one_of(&[I8, U8]);
        let levels = self.leaf(element, &like.shape);
        let zero = self.level_near_middle(element, FLOAT_SPREAD) as f64;
        let scale = self.one_of(&[1.0, 2.0, 3.0]);
        let mut x = self.cast(&levels, F32);
        x = self.with_number(Elementwise::Sub, &x, zero);
        x = self.with_number(Elementwise::Mul, &x, scale);
        for _ in 0..self.rng.usize(..4) {
            let step = self.one_of(&[Self::transpose, Self::slice, Self::pad, Self::window]);
            x = self.attempt(step, &x).filter(|made| made.grade.is_exact())?;
        }
        if let Some(axis) = self.axis(&x).filter(|_| self.rng.bool()) {
            x = self.reduce(&x, Elementwise::Max, &[axis]);
        }
        let [scale, zero] =
            self.one_of(&[[scale, zero], [scale, zero], [scale, zero + 1.0], [5.0, zero]]);
        Some(self.quantize(&x, element, scale, zero))
    }

    /// The rows, the depth and the columns for a batch of products.
    fn product_extents(&mut self, batch: usize) -> Option<[usize; 3]> {
        let extents @ [rows, depth, columns] = [ROWS, DEPTHS, COLUMNS].map(|all| self.one_of(all));
        let is_cheap = batch * rows * depth * columns <= MAX_WORK;
        (is_cheap && self.fits(&[batch, rows, columns])).then_some(extents)
    }

    /// Bytes that are widened to `wide`, with parameters for each column if they are weights.
    fn dequantized_bytes(
        &mut self,
        wide: ElementType,
        shape: &[usize],
        are_weights: bool,
    ) -> Tensor {
        let element = self.one_of(&[I8, U8]);
        // Between them, these choose each way to sum bytes on a machine without VNNI.
        let spread = if wide == F32 { FLOAT_SPREAD } else { self.one_of(&[24, 40, 66, 128]) };
        let levels = self.levels(element, shape, spread);
        let has_columns = are_weights && self.rng.bool();
        self.dequantize(&levels, wide, &shape[shape.len() - usize::from(has_columns)..])
    }

    /// `(cast(levels) - zero) * scale`, or a part of that, with parameters of this shape.
    fn dequantize(&mut self, levels: &Tensor, wide: ElementType, parameters: &[usize]) -> Tensor {
        let mut x = self.cast(levels, wide);
        // Unsigned levels are far from zero, and so would make large floats.
        if !levels.element.is_signed() || self.rng.bool() {
            let spread = self.one_of(&[0, FLOAT_SPREAD]);
            let zero = self.levels(levels.element, parameters, spread);
            let zero = self.cast(&zero, wide);
            let zero = self.broadcast(&zero, &x.shape, &x);
            x = self.map(Elementwise::Sub, &[&x, &zero]);
        }
        if wide == F32 && !self.one_in(5) {
            let pattern = Dense::vector(F32, (0..PERIOD).map(|_| self.rng.i64(1..=MAX_SCALE)));
            let scale = self.leaf_of(parameters, pattern);
            let scale = self.broadcast(&scale, &x.shape, &x);
            x = self.map(Elementwise::Mul, &[&x, &scale]);
        }
        x.graded(Grade::whole((2 * FLOAT_SPREAD * MAX_SCALE) as f64))
    }

    /// Levels within `spread` of the middle of their range: an input or a constant, as it is stored
    /// or transposed.
    fn levels(&mut self, element: ElementType, shape: &[usize], spread: i64) -> Tensor {
        let rank = shape.len();
        if rank >= 2 && self.one_in(3) {
            let mut perm: Vec<_> = (0..rank).collect();
            perm.swap(self.rng.usize(..rank - 1), rank - 1);
            let stored: Vec<_> = perm.iter().map(|&axis| shape[axis]).collect();
            let levels = self.levels(element, &stored, spread);
            return self.permute(&levels, perm);
        }
        if self.one_in(4) {
            let numbers: Vec<_> =
                (0..PERIOD).map(|_| self.level_near_middle(element, spread)).collect();
            return self.leaf_of(shape, Dense::vector(element, numbers));
        }
        // Trained weights crowd around the middle, so that only a few are outliers.
        let count = shape.iter().product();
        let mut level = || {
            (self.level_near_middle(element, spread) + self.level_near_middle(element, spread)) / 2
        };
        let numbers: Vec<_> = (0..count).map(|_| Number::from(level())).collect();
        let extents: Vec<_> = shape.iter().map(|&extent| extent as i64).collect();
        let dense = Dense::vector(element, numbers).reshaped(&extents).expect("the count fits");
        Tensor {
            value: self.constant(dense),
            element,
            shape: shape.to_vec(),
            grade: Grade::INTEGER,
        }
    }

    fn level_near_middle(&mut self, element: ElementType, spread: i64) -> i64 {
        let offset = self.rng.i64(-spread..=spread);
        let Some((least, most)) = element.integer_range() else {
            return offset;
        };
        ((least + most + 1) / 2 + i128::from(offset)).clamp(least, most) as i64
    }

    /// Now and then, a product goes on into the kind of epilogue that stores bytes.
    fn perhaps_quantized(&mut self, product: Tensor) -> Tensor {
        if product.element != F32 || !product.grade.is_exact() || self.rng.bool() {
            return product;
        }
        let element = self.one_of(&[I8, U8]);
        self.quantize(&product, element, 7.0, 3.0)
    }

    fn quantize(&mut self, x: &Tensor, element: ElementType, scale: f64, zero: f64) -> Tensor {
        let scaled = self.with_number(Elementwise::Div, x, scale);
        let rounded = self.map(Elementwise::Round, &[&scaled]);
        let shifted = self.with_number(Elementwise::Add, &rounded, zero);
        self.cast(&shifted, element)
    }

    fn with_number(&mut self, function: Elementwise, x: &Tensor, number: f64) -> Tensor {
        let full = self.full(x, number);
        self.map(function, &[x, &full])
    }
}

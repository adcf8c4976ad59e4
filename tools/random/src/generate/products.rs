//! Matrix products and convolutions.

use tenon_ir::{ElementType, Elementwise, Op};

use super::{Generator, Tensor};

/// The multiply-adds that one product may take, for each element that a tensor may have.
const WORK_PER_ELEMENT: usize = 30;

impl Generator {
    pub(super) fn matmul(&mut self, x: &Tensor) -> Option<Tensor> {
        let row = x.rank().checked_sub(2)?;
        let x = self.factor(x)?;
        let is_left = !self.one_in(4);
        let free = self.extent();
        let (depth, shape, other_shape) = match (is_left, &x.shape[..row]) {
            (true, batch) => (
                x.shape[row + 1],
                x.shape_with(row + 1, free),
                [batch, &[x.shape[row + 1], free]].concat(),
            ),
            (false, batch) => {
                (x.shape[row], x.shape_with(row, free), [batch, &[free, x.shape[row]]].concat())
            }
        };
        if !self.affords(&shape, depth) || !self.fits(&other_shape) {
            return None;
        }
        let other = self.weights(&x, &other_shape);
        let operands = if is_left { [x.value, other.value] } else { [other.value, x.value] };
        Some(
            self.derive(Op::MatMul, &operands, &x, &shape)
                .graded(x.grade.times(other.grade).summed(depth)),
        )
    }

    /// A convolution between the transposes that ONNX's layout calls for, which passes then move.
    pub(super) fn channels_first(&mut self, x: &Tensor) -> Option<Tensor> {
        let last = x.rank().checked_sub(1).filter(|&last| last > 1)?;
        let inner = self.permute(x, [0].into_iter().chain(2..=last).chain([1]).collect());
        let result = self.convolution(&inner)?;
        Some(self.permute(&result, [0, last].into_iter().chain(1..last).collect()))
    }

    pub(super) fn convolution(&mut self, x: &Tensor) -> Option<Tensor> {
        let x = self.factor(x)?;
        self.convolution_by(&x, |this, shape| this.weights(&x, shape))
    }

    /// `weights` makes those, given their shape.
    pub(super) fn convolution_by(
        &mut self,
        x: &Tensor,
        weights: impl FnOnce(&mut Self, &[usize]) -> Tensor,
    ) -> Option<Tensor> {
        let axes = x.rank().checked_sub(2).filter(|&axes| axes > 0)?;
        let channels = x.shape[axes + 1];
        let is_transposed = self.one_in(4);
        let is_plain = self.rng.bool();
        let groups = Some(self.one_of(&[1, 1, 1, 2, channels]))
            .filter(|&groups| groups > 0 && channels.is_multiple_of(groups))?;
        let filters = if groups > 2 { self.rng.usize(1..=2) } else { self.extent() };
        let mut shape = vec![x.shape[0]];
        let mut window = Vec::new();
        let mut settings = Vec::new();
        let mut strides = Vec::new();
        let mut dilations = Vec::new();
        for &extent in &x.shape[1..=axes] {
            let [size, stride, dilation] =
                if is_plain { [3, 1, 1] } else { [4, 3, 2].map(|most| self.rng.usize(1..=most)) };
            let low = self.rng.usize(..3);
            let high = self.rng.usize(..3);
            let span = (size - 1) * dilation + 1;
            if is_transposed {
                let output = (extent * stride + span).saturating_sub(low + high);
                settings
                    .extend([self.setting(ElementType::I64, low as i64 - 1), self.size(output)]);
                shape.push(output);
            } else {
                settings.extend([self.size(low), self.size(high)]);
                shape.push((extent + low + high + stride).saturating_sub(span) / stride);
            }
            window.push(size);
            strides.push(stride);
            dilations.push(dilation);
        }
        shape.push(filters * groups);
        let depth = window.iter().product::<usize>() * channels / groups;
        window.extend(if is_transposed {
            [channels, filters]
        } else {
            [channels / groups, filters * groups]
        });
        if !self.affords(&shape, depth) || !self.fits(&window) {
            return None;
        }
        let weights = weights(self, &window);
        let grade = x.grade.times(weights.grade).summed(depth);
        let strides = strides[..].into();
        let dilations = dilations[..].into();
        let op = if is_transposed {
            Op::ConvTranspose { strides, dilations, groups }
        } else {
            Op::Conv { strides, dilations, groups }
        };
        Some(self.view(op, x, &[vec![weights.value], settings].concat(), &shape).graded(grade))
    }

    /// The product of two batches of matrices. Its grade is for the caller to give.
    pub(super) fn product(&mut self, left: &Tensor, right: &Tensor) -> Tensor {
        let last = left.rank() - 1;
        self.view(Op::MatMul, left, &[right.value], &left.shape_with(last, right.shape[last]))
    }

    fn factor(&mut self, x: &Tensor) -> Option<Tensor> {
        Some(self.computable(x)).filter(|x| Elementwise::Mul.accepts(x.element))
    }

    pub(super) fn affords(&self, shape: &[usize], depth: usize) -> bool {
        self.fits(shape)
            && shape.iter().product::<usize>() * depth <= WORK_PER_ELEMENT * self.style.max_elements
    }

    /// The other factor: as it is stored, shared by a batch, or transposed.
    fn weights(&mut self, x: &Tensor, shape: &[usize]) -> Tensor {
        let rank = shape.len();
        let mut stored = shape.to_vec();
        match self.rng.usize(..4) {
            0 => self.partner(x.element, shape, x),
            1 => self.leaf(x.element, shape),
            2 => {
                let matrix = self.leaf(x.element, &shape[rank - 2..]);
                self.broadcast(&matrix, shape, x)
            }
            _ => {
                stored.swap(rank - 2, rank - 1);
                let swapped = self.partner(x.element, &stored, x);
                self.swap_last(&swapped)
            }
        }
    }
}

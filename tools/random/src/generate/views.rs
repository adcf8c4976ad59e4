//! Steps that move elements without changing them.

use tenon_ir::{ElementType, Elementwise, Op, Type, Value};

use super::{Generator, Tensor};

impl Generator {
    /// Merges two axes, splits one, or adds or drops one of extent 1.
    pub(super) fn reshape(&mut self, x: &Tensor) -> Option<Tensor> {
        let mut shape = x.shape.clone();
        let mut sizes = self.dims(x);
        let axis = self.rng.usize(..=x.rank());
        match (self.rng.usize(..4), shape.get(axis).copied()) {
            (0, _) | (_, None) => {
                shape.insert(axis, 1);
                sizes.insert(axis, self.index(1));
            }
            (_, Some(1)) => _ = (shape.remove(axis), sizes.remove(axis)),
            (1, Some(extent)) => {
                let part = self
                    .rng
                    .choice((2..=extent).filter(|part| extent % part == 0).collect::<Vec<_>>())?;
                let factor = self.size(part);
                let rest = self.on_indices(Elementwise::Div, sizes[axis], factor);
                shape.splice(axis..=axis, [extent / part, part]);
                sizes.splice(axis..=axis, [rest, factor]);
            }
            _ => {
                shape[axis] *= *x.shape.get(axis + 1)?;
                shape.remove(axis + 1);
                let next = sizes.remove(axis + 1);
                sizes[axis] = self.on_indices(Elementwise::Mul, sizes[axis], next);
            }
        }
        Some(self.view(Op::Reshape, x, &sizes, &shape))
    }

    pub(super) fn transpose(&mut self, x: &Tensor) -> Option<Tensor> {
        let mut perm: Vec<_> = (0..x.rank()).collect();
        let fixed = if self.one_in(3) { x.rank().saturating_sub(2) } else { 0 };
        self.rng.shuffle(&mut perm[fixed..]);
        (x.rank() > 1).then(|| self.permute(x, perm))
    }

    pub(super) fn permute(&mut self, x: &Tensor, perm: Vec<usize>) -> Tensor {
        let shape: Vec<_> = perm.iter().map(|&axis| x.shape[axis]).collect();
        self.view(Op::Transpose { perm: perm[..].into() }, x, &[], &shape)
    }

    /// Transposes each matrix of a batch.
    pub(super) fn swap_last(&mut self, x: &Tensor) -> Tensor {
        let rank = x.rank();
        self.permute(x, (0..rank - 2).chain([rank - 1, rank - 2]).collect())
    }

    pub(super) fn slice(&mut self, x: &Tensor) -> Option<Tensor> {
        let axis = self.axis(x)?;
        let step = self.one_of(&[1i64, 1, 1, 1, 2, 3, -1, -1, -2]);
        let extent = x.shape[axis];
        let stride = step.unsigned_abs() as usize;
        let most = extent.div_ceil(stride);
        let size = if self.one_in(3) { most } else { self.rng.usize(most.min(1)..=most) };
        let span = size.saturating_sub(1) * stride;
        let start = self.rng.usize(..extent.max(1) - span) + if step < 0 { span } else { 0 };
        let settings = [self.size(start), self.size(size), self.setting(ElementType::I64, step)];
        Some(self.view(Op::Slice { axis }, x, &settings, &x.shape_with(axis, size)))
    }

    /// Broadcasts along the axes of extent 1, and perhaps a new one.
    pub(super) fn stretch(&mut self, x: &Tensor) -> Option<Tensor> {
        let from = [&[1][..self.rng.usize(..2)], &x.shape].concat();
        let shape: Vec<_> =
            from.iter().map(|&extent| if extent == 1 { self.extent() } else { extent }).collect();
        Some(self.broadcast(x, &shape, x))
    }

    pub(super) fn tile(&mut self, x: &Tensor) -> Option<Tensor> {
        let repeats: Vec<_> =
            (0..x.rank()).map(|_| if self.rng.bool() { 1 } else { self.extent().min(5) }).collect();
        let shape: Vec<_> =
            x.shape.iter().zip(&repeats).map(|(extent, repeat)| extent * repeat).collect();
        let settings: Vec<_> = repeats.into_iter().map(|repeat| self.size(repeat)).collect();
        Some(self.view(Op::Tile, x, &settings, &shape))
    }

    pub(super) fn pad(&mut self, x: &Tensor) -> Option<Tensor> {
        let fill = self.leaf(x.element, &[]);
        let mut shape = x.shape.clone();
        let mut settings = vec![fill.value];
        for extent in &mut shape {
            let most = self.one_of(&[0, 0, 1, 3]);
            let amounts = [(); 2].map(|()| self.rng.usize(..=most));
            *extent += amounts[0] + amounts[1];
            settings.extend(amounts.map(
                |amount| {
                    if most == 0 { self.index(0) } else { self.size(amount) }
                },
            ));
        }
        Some(self.view(Op::Pad, x, &settings, &shape).graded(x.grade.or(fill.grade)))
    }

    pub(super) fn concat(&mut self, x: &Tensor) -> Option<Tensor> {
        let axis = self.axis(x)?;
        let mut parts = vec![x.clone()];
        for _ in 0..self.one_of(&[0, 1, 1, 1, 2, 3]) {
            let extent = if self.rng.bool() { x.shape[axis] } else { self.extent() };
            let shape = Some(x.shape_with(axis, extent)).filter(|shape| self.fits(shape))?;
            parts.push(self.partner(x.element, &shape, x));
        }
        self.rng.shuffle(&mut parts);
        let values: Vec<_> = parts.iter().map(|part| part.value).collect();
        let shape = x.shape_with(axis, parts.iter().map(|part| part.shape[axis]).sum());
        let grade = parts.iter().fold(x.grade, |grade, part| grade.or(part.grade));
        Some(self.derive(Op::Concat { axis }, &values, x, &shape).graded(grade))
    }

    pub(super) fn window(&mut self, x: &Tensor) -> Option<Tensor> {
        let axis = self.axis(x)?;
        let size = self.rng.usize(1..=4);
        let stride = self.rng.usize(1..=3);
        let dilation = self.one_of(&[1, 1, 2]);
        let count = x.shape[axis].checked_sub((size - 1) * dilation + 1)? / stride + 1;
        let settings = [count, size, stride, dilation].map(|setting| self.size(setting));
        let shape = [&x.shape[..axis], &[count, size], &x.shape[axis + 1..]].concat();
        Some(self.view(Op::Window { axis }, x, &settings, &shape))
    }

    pub(super) fn view(
        &mut self,
        op: Op,
        x: &Tensor,
        settings: &[Value],
        shape: &[usize],
    ) -> Tensor {
        self.derive(op, &[&[x.value], settings].concat(), x, shape)
    }

    pub(super) fn on_indices(&mut self, function: Elementwise, a: Value, b: Value) -> Value {
        let element = if function.is_comparison() { ElementType::Bool } else { ElementType::I64 };
        self.emit(Op::Map(function), &[a, b], Type::scalar(element))
    }
}

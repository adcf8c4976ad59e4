//! Gather and scatter: the ops that address elements by indices in the data.

use tenon_ir::{ElementType, Elementwise};
use tenon_runtime::host::Tensor;

use crate::array::{Elements, Output, Shape, for_each_position, offset_of, strides};
use crate::elementwise::alike;
use crate::meter::Meter;
use crate::{Result, scalar};

/// Which element of a tensor each position of some index tensors stands for.
pub struct Addressing<'a> {
    x: &'a Tensor<'a>,
    indices: &'a [Tensor<'a>],
    follows: &'a [Option<usize>],
    wrap: bool,
}

impl<'a> Addressing<'a> {
    pub fn new(
        x: &'a Tensor,
        indices: &'a [Tensor],
        follows: &'a [Option<usize>],
        wrap: bool,
    ) -> Result<Self> {
        let indexed = follows.iter().filter(|axis| axis.is_none()).count();
        let fits = follows.len() == x.shape().len() && indexed == indices.len() && indexed > 0;
        ensure!(fits, "{} tensors of indices do not address {x:?}", indices.len());
        ensure!(
            indices[0].element_type() == ElementType::I64,
            "{:?} does not hold indices",
            indices[0]
        );
        indices.iter().try_for_each(|other| alike(&indices[0], other))?;
        follows.iter().flatten().try_for_each(|&axis| indices[0].extent(axis).map(drop))?;
        Ok(Self { x, indices, follows, wrap })
    }

    pub fn gather(&self, meter: &Meter) -> Result<Tensor<'static>> {
        let mut output = Output::new(meter, self.x.element_type(), self.indices[0].shape())?;
        self.for_each(meter, |offset, target| {
            output.set_bits(offset, self.x.bits(target));
            Ok(())
        })?;
        output.finish()
    }

    pub fn scatter(
        &self,
        meter: &Meter,
        updates: &Tensor,
        combine: Option<Elementwise>,
    ) -> Result<Tensor<'static>> {
        let x = self.x;
        let element = self.x.element_type();
        let fits = updates.element_type() == element && updates.shape() == self.indices[0].shape();
        ensure!(fits, "{updates:?} cannot update {x:?} at {:?}", self.indices[0]);
        let combines = |function: Elementwise| function.arity() == 2 && function.accepts(element);
        ensure!(
            combine.is_none_or(combines),
            "the elements of {x:?} cannot be combined in that way"
        );
        let mut output = Output::new(meter, element, x.shape())?;
        meter.copy(output.bytes_mut(), x.bytes())?;
        self.for_each(meter, |offset, target| {
            let bits = match combine {
                Some(f) => element.encode(scalar::binary(
                    f,
                    element,
                    output.at(target),
                    updates.at(offset),
                )?),
                None => updates.bits(offset),
            };
            output.set_bits(target, bits);
            Ok(())
        })?;
        output.finish()
    }

    /// Visits each offset of the indices in order, with the offset in `x` that it addresses.
    fn for_each(
        &self,
        meter: &Meter,
        mut visit: impl FnMut(usize, usize) -> Result<()>,
    ) -> Result<()> {
        let strides = strides(self.x.shape());
        let mut target = Shape::from(self.x.shape());
        for_each_position(meter, self.indices[0].shape(), |offset, position| {
            let mut next = 0;
            for (axis, (&follows, &extent)) in self.follows.iter().zip(self.x.shape()).enumerate() {
                let index = follows
                    .map_or_else(|| self.indices[next].bits(offset) as i64, |k| position[k] as i64);
                next += usize::from(follows.is_none());
                let wrapped = if self.wrap && index < 0 { index + extent as i64 } else { index };
                let inside = (0..extent as i64).contains(&wrapped);
                ensure!(inside, "index {index} is out of range for an axis of extent {extent}");
                target[axis] = wrapped as usize;
            }
            visit(offset, offset_of(target.iter().copied(), &strides))
        })
    }
}

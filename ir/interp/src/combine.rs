//! The ops that look along axes: reduce, scan and nonzero.

use tenon_ir::{ElementType, Elementwise, Number};
use tenon_runtime::host::Tensor;

use crate::array::{
    Elements, Output, Shape, count, for_each_position, offset_of, strides, tabulate_positions,
};
use crate::meter::Meter;
use crate::{Result, scalar};

fn identity(combine: Elementwise, x: &Tensor) -> Result<Number> {
    match combine.identity(x.element_type()).filter(|_| combine.accepts(x.element_type())) {
        Some(identity) => Ok(identity),
        None => fail!("the elements of {x:?} cannot be combined by {}", combine.mnemonic()),
    }
}

pub fn reduce(
    meter: &Meter,
    x: &Tensor,
    combine: Elementwise,
    axes: &[usize],
) -> Result<Tensor<'static>> {
    let element = x.element_type();
    let rank = x.shape().len();
    let valid = axes.is_sorted_by(|a, b| a < b) && axes.iter().all(|&axis| axis < rank);
    ensure!(valid, "{axes:?} are not ascending axes of {x:?}");
    let identity = identity(combine, x)?;
    let strides = strides(x.shape());
    let pick = |reduced: bool| -> (Shape, Shape) {
        (0..rank)
            .filter(|axis| axes.contains(axis) == reduced)
            .map(|axis| (x.shape()[axis], strides[axis]))
            .unzip()
    };
    let (kept, kept_strides) = pick(false);
    let (reduced, reduced_strides) = pick(true);
    tabulate_positions(meter, element, &kept, |outer| {
        let mut total = identity;
        for_each_position(meter, &reduced, |_, inner| {
            let offset = offset_of(outer.iter().copied(), &kept_strides)
                + offset_of(inner.iter().copied(), &reduced_strides);
            total = scalar::binary(combine, element, total, x.at(offset))?;
            Ok(())
        })?;
        Ok(element.encode(total))
    })
}

pub fn scan(
    meter: &Meter,
    x: &Tensor,
    combine: Elementwise,
    axis: usize,
) -> Result<Tensor<'static>> {
    let element = x.element_type();
    let extent = x.extent(axis)?;
    let identity = identity(combine, x)?;
    let stride = count(&x.shape()[axis + 1..]);
    let mut output = Output::new(meter, element, x.shape())?;
    for start in (0..x.len()).filter(|offset| (offset / stride).is_multiple_of(extent)) {
        let mut total = identity;
        for offset in (start..).step_by(stride).take(extent) {
            meter.spend(1)?;
            total = scalar::binary(combine, element, total, x.at(offset))?;
            output.set(offset, total);
        }
    }
    output.finish()
}

pub fn nonzero(meter: &Meter, mask: &Tensor) -> Result<Tensor<'static>> {
    ensure!(mask.element_type() == ElementType::Bool, "{mask:?} is not a mask");
    let found = mask.bytes().iter().filter(|&&byte| byte != 0).count();
    let mut output = Output::new(meter, ElementType::I64, &[found, mask.shape().len()])?;
    let mut filled = 0;
    for_each_position(meter, mask.shape(), |offset, position| {
        if mask.bits(offset) != 0 {
            position
                .iter()
                .enumerate()
                .for_each(|(axis, &index)| output.set_bits(filled + axis, index as u64));
            filled += position.len();
        }
        Ok(())
    })?;
    output.finish()
}

//! The ops each of whose result elements is an element of an operand, at a position that no data
//! decides.

use tenon_runtime::host::{RunError, Tensor};

use crate::Result;
use crate::array::{
    Elements, Output, Shape, count, for_each_position, misfit, offset_of, strides,
    tabulate_positions,
};
use crate::meter::Meter;

/// The tensor of `shape` that reads `x` from its element `first` on, where a step along each axis
/// moves by a fixed number of elements. A step backwards wraps around.
///
/// Folding takes whole weights through this, so it goes a row at a time.
fn strided(
    meter: &Meter,
    x: &Tensor,
    first: usize,
    shape: &[usize],
    steps: &[usize],
) -> Result<Tensor<'static>> {
    let mut output = Output::new(meter, x.element_type(), shape)?;
    if output.len() == 0 {
        return output.finish();
    }
    let (&width, rows) = shape.split_last().unwrap_or((&1, &[]));
    let step = steps.last().copied().unwrap_or(0);
    let size = x.element_type().size();
    let copy_row = match size {
        1 => copy_row::<1>,
        2 => copy_row::<2>,
        4 => copy_row::<4>,
        _ => copy_row::<8>,
    };
    let bytes = output.bytes_mut();
    for_each_position(meter, rows, |row, position| {
        let moves = position.iter().zip(steps).map(|(index, &step)| index.wrapping_mul(step));
        let start = moves.fold(first, usize::wrapping_add);
        copy_row(meter, &mut bytes[row * width * size..][..width * size], x.bytes(), start, step)
    })?;
    output.finish()
}

/// Fills a row with every `step`th element of `SIZE` bytes, from the one at `offset` on.
fn copy_row<const SIZE: usize>(
    meter: &Meter,
    row: &mut [u8],
    from: &[u8],
    mut offset: usize,
    step: usize,
) -> Result<()> {
    /// The elements between two reports to the meter.
    const PIECE: usize = 1 << 10;

    let from = from.as_chunks::<SIZE>().0;
    for piece in row.as_chunks_mut().0.chunks_mut(PIECE) {
        meter.spend(piece.len())?;
        for element in piece {
            *element = from[offset];
            offset = offset.wrapping_add(step);
        }
    }
    Ok(())
}

pub fn reshape<'a>(x: &Tensor<'a>, shape: &[usize]) -> Result<Tensor<'a>> {
    ensure!(
        count(shape) == x.len(),
        "cannot reshape {x:?} to {shape:?}: the number of elements differs"
    );
    x.part(0, shape).map_err(misfit)
}

pub fn broadcast<'a>(meter: &Meter, x: &Tensor<'a>, shape: &[usize]) -> Result<Tensor<'a>> {
    let mut aligned = x.shape().iter().rev().zip(shape.iter().rev());
    let fits = x.shape().len() <= shape.len()
        && aligned.all(|(&extent, &size)| extent == 1 || extent == size);
    ensure!(fits, "cannot broadcast {x:?} to {shape:?}");
    if count(shape) == x.len() {
        return reshape(x, shape);
    }
    let own = x
        .shape()
        .iter()
        .zip(strides(x.shape()))
        .map(|(&extent, stride)| if extent == 1 { 0 } else { stride });
    let steps: Shape = std::iter::repeat_n(0, shape.len() - x.shape().len()).chain(own).collect();
    strided(meter, x, 0, shape, &steps)
}

pub fn transpose(meter: &Meter, x: &Tensor, perm: &[usize]) -> Result<Tensor<'static>> {
    let rank = x.shape().len();
    ensure!(
        perm.len() == rank && (0..rank).all(|axis| perm.contains(&axis)),
        "{perm:?} does not permute {x:?}"
    );
    let permuted = |per_axis: &[usize]| perm.iter().map(|&axis| per_axis[axis]).collect::<Shape>();
    strided(meter, x, 0, &permuted(x.shape()), &permuted(&strides(x.shape())))
}

pub fn slice(
    meter: &Meter,
    x: &Tensor,
    axis: usize,
    start: i64,
    size: usize,
    step: i64,
) -> Result<Tensor<'static>> {
    let extent = x.extent(axis)?;
    let read = |index: usize| i128::from(start) + index as i128 * i128::from(step);
    let inside = |index| (0..extent as i128).contains(&read(index));
    ensure!(
        size == 0 || inside(0) && inside(size - 1),
        "a slice of {size} from {start} by {step} is out of range for axis {axis} of {x:?}"
    );
    let mut shape = Shape::from(x.shape());
    shape[axis] = size;
    let mut steps = strides(x.shape());
    let first = (start as usize).wrapping_mul(steps[axis]);
    steps[axis] = (step as usize).wrapping_mul(steps[axis]);
    strided(meter, x, first, &shape, &steps)
}

pub fn tile(meter: &Meter, x: &Tensor, repeats: &[usize]) -> Result<Tensor<'static>> {
    ensure!(repeats.len() == x.shape().len(), "{repeats:?} is not one count per axis of {x:?}");
    let shape: Shape = x
        .shape()
        .iter()
        .zip(repeats)
        .map(|(extent, &times)| extent.saturating_mul(times))
        .collect();
    let strides = strides(x.shape());
    tabulate_positions(meter, x.element_type(), &shape, |position| {
        let source = position.iter().zip(x.shape()).map(|(index, extent)| index % extent);
        Ok(x.bits(offset_of(source, &strides)))
    })
}

pub fn pad(meter: &Meter, x: &Tensor, fill: &Tensor, amounts: &[usize]) -> Result<Tensor<'static>> {
    ensure!(amounts.len() == 2 * x.shape().len(), "{amounts:?} is not one pair per axis of {x:?}");
    ensure!(
        fill.shape().is_empty() && fill.element_type() == x.element_type(),
        "{fill:?} cannot pad {x:?}"
    );
    let pairs = amounts.as_chunks().0;
    let padded = |(extent, &[low, high]): (&usize, &[usize; 2])| {
        extent.saturating_add(low).saturating_add(high)
    };
    let shape: Shape = x.shape().iter().zip(pairs).map(padded).collect();
    let strides = strides(x.shape());
    tabulate_positions(meter, x.element_type(), &shape, |position| {
        let source = position.iter().zip(pairs).map(|(index, &[low, _])| index.wrapping_sub(low));
        let inside = source.clone().zip(x.shape()).all(|(index, &extent)| index < extent);
        Ok(if inside { x.bits(offset_of(source, &strides)) } else { fill.bits(0) })
    })
}

pub fn concat(meter: &Meter, parts: &[Tensor], axis: usize) -> Result<Tensor<'static>> {
    let Some(first) = parts.first() else { fail!("there is nothing to concatenate") };
    first.extent(axis)?;
    let mut shape = Shape::from(first.shape());
    shape[axis] = 0;
    for part in parts {
        let agrees = |k| k == axis || part.shape()[k] == shape[k];
        let fits = part.shape().len() == shape.len() && (0..shape.len()).all(agrees);
        ensure!(
            fits,
            "cannot concatenate {first:?} and {part:?} along axis {axis}: their shapes differ"
        );
        ensure!(
            part.element_type() == first.element_type(),
            "{first:?} and {part:?} differ in element type"
        );
        shape[axis] = shape[axis]
            .checked_add(part.shape()[axis])
            .ok_or_else(|| RunError::allocation(None))?;
    }
    let mut output = Output::new(meter, first.element_type(), &shape)?;
    let rows = if output.len() == 0 { 0 } else { count(&shape[..axis]) };
    let mut filled = 0;
    for row in 0..rows {
        for part in parts {
            let width = part.bytes().len() / rows;
            meter.copy(
                &mut output.bytes_mut()[filled..][..width],
                &part.bytes()[row * width..][..width],
            )?;
            filled += width;
        }
    }
    output.finish()
}

pub fn window(
    meter: &Meter,
    x: &Tensor,
    axis: usize,
    [windows, size]: [usize; 2],
    [stride, dilation]: [i64; 2],
) -> Result<Tensor<'static>> {
    let extent = x.extent(axis)?;
    let read = |window: usize, tap: usize| {
        window as i128 * i128::from(stride) + tap as i128 * i128::from(dilation)
    };
    let inside = |(window, tap)| (0..extent as i128).contains(&read(window, tap));
    ensure!(
        windows == 0
            || size == 0
            || [(windows - 1, 0), (0, size - 1), (windows - 1, size - 1)].into_iter().all(inside),
        "{windows} windows of {size}, by {stride} and {dilation}, are out of range for axis {axis} of {x:?}"
    );
    let mut shape = Shape::from(x.shape());
    shape[axis] = windows;
    shape.insert(axis + 1, size);
    let mut steps = strides(x.shape());
    let along = steps[axis];
    steps[axis] = (stride as usize).wrapping_mul(along);
    steps.insert(axis + 1, (dilation as usize).wrapping_mul(along));
    strided(meter, x, 0, &shape, &steps)
}

//! The ops that make complex numbers and take them apart, and Fourier transforms. Arithmetic on them
//! goes through the same rows as on reals.

use tenon_frontend_common::compose::{dft, inverse_real_dft, real_dft};

use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    let mut rows = vec![
        binary("Complex", |re, im| re.builder().complex(re, im)).returns("Tout=complex<f32>"),
        unary("Real", |z| z.real()).returns("Tout=f32"),
        unary("Imag", |z| z.imag()).returns("Tout=f32"),
        unary("ComplexAbs", |z| z.modulus()).returns("Tout=f32"),
        unary("Angle", |z| z.angle()).returns("Tout=f32"),
        op("Conj", |node| Ok(node.operand(0)?.conj())).returns("T=complex<f32>"),
    ];
    let names = [
        ["FFT", "IFFT", "RFFT", "IRFFT"],
        ["FFT2D", "IFFT2D", "RFFT2D", "IRFFT2D"],
        ["FFT3D", "IFFT3D", "RFFT3D", "IRFFT3D"],
    ];
    for ([forward, inverse, from_real, to_real], axes) in names.into_iter().zip(1..) {
        rows.extend([
            op(forward, move |node| transform(node, axes, false)).returns(SPECTRUM),
            op(inverse, move |node| transform(node, axes, true)).returns(SPECTRUM),
            op(from_real, move |node| real_transform(node, axes)).returns(SPECTRUM),
            op(to_real, move |node| inverse_real_transform(node, axes)).returns("Treal=f32"),
        ]);
    }
    rows
}

const SPECTRUM: &str = "Tcomplex=complex<f32>";

/// The extents of the last `count` axes.
fn last_extents(x: Val, count: usize) -> Result<Vec<Val>> {
    let extents = x.dims()?;
    ensure!(extents.len() >= count, "cannot transform {count} axes of {}", x.ty());
    Ok(extents[extents.len() - count..].to_vec())
}

fn transform<'b>(node: &Node<'b>, axes: usize, inverse: bool) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    dft(x, &last_extents(x, axes)?, inverse)
}

/// The ops cut a signal that is too long. It is `tf.signal` that pads one that is too short.
fn require_extents<'b>(x: Val<'b>, needed: &[Val<'b>]) -> Result<()> {
    for (extent, &needed) in last_extents(x, needed.len())?.into_iter().zip(needed) {
        let suffices = extent.greater_equal(needed) | extent.equal(0);
        let message = "an axis of {} is too short for a transform that reads {}";
        x.builder().check(suffices, message, &[extent, needed])?;
    }
    Ok(())
}

fn real_transform<'b>(node: &Node<'b>, axes: usize) -> Result<Val<'b>> {
    let [x, lengths] = node.first()?;
    let lengths = lengths.unpack_counted(axes, "lengths")?;
    require_extents(x, &lengths)?;
    real_dft(x, &lengths)
}

fn inverse_real_transform<'b>(node: &Node<'b>, axes: usize) -> Result<Val<'b>> {
    let [x, lengths] = node.first()?;
    let lengths = lengths.unpack_counted(axes, "lengths")?;
    let mut bins = lengths.clone();
    bins[axes - 1] = lengths[axes - 1] / 2 + 1;
    require_extents(x, &bins)?;
    inverse_real_dft(x, &lengths)
}

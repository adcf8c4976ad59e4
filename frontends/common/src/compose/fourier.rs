//! Discrete Fourier transforms, in O(n log n) time for every length.
//!
//! Each works on as many last axes as it is given `lengths`. As in NumPy, the signal is cut or
//! padded with zeros to those, and an inverse transform divides by their product.

use tenon_ir::build::{Error, Result, Val};
use tenon_ir::ops::library::fft;
use tenon_ir::{LibraryOp, Op, ensure};

/// The complex spectrum of a signal that is complex, or of `f32` or `f64`.
pub fn dft<'b>(signal: Val<'b>, lengths: &[Val<'b>], inverse: bool) -> Result<Val<'b>> {
    let first = first_axis(signal, lengths)?;
    let mut spectrum = as_complex(signal)?;
    for (offset, &length) in lengths.iter().enumerate().rev() {
        spectrum = along(spectrum, first + offset, length, inverse)?;
    }
    Ok(spectrum)
}

/// The spectrum of a real signal, without the second half of its last axis, which mirrors the first.
pub fn real_dft<'b>(signal: Val<'b>, lengths: &[Val<'b>]) -> Result<Val<'b>> {
    ensure!(!signal.is_complex(), "expected a real signal, found {}", signal.ty());
    let first = first_axis(signal, lengths)?;
    let last = signal.rank()? - 1;
    let n = lengths[last - first];
    let bins = n.equal(0).select(0, n / 2 + 1);
    let mut spectrum = along(as_complex(signal)?, last, n, false)?.slice(last, 0, bins, 1);
    for axis in first..last {
        spectrum = along(spectrum, axis, lengths[axis - first], false)?;
    }
    Ok(spectrum)
}

/// The real signal that has this [`real_dft`].
pub fn inverse_real_dft<'b>(spectrum: Val<'b>, lengths: &[Val<'b>]) -> Result<Val<'b>> {
    let first = first_axis(spectrum, lengths)?;
    let last = spectrum.rank()? - 1;
    let n = lengths[last - first];
    let mut half = with_length(as_complex(spectrum)?, last, n / 2 + 1)?;
    for axis in first..last {
        half = along(half, axis, lengths[axis - first], true)?;
    }
    // A term and its mirror image add the same to the real part, so the term is counted twice. The
    // first term and the middle one are their own images.
    let doubled_bins = n.builder().iota(half.dim(last)) * 2;
    let is_own_image = doubled_bins.equal(0) | doubled_bins.equal(n);
    let counted = is_own_image.select(half, half.map_parts(|part| part * 2));
    Ok(along(counted, last, n, true)?.real())
}

/// The first of the axes that are transformed.
fn first_axis(signal: Val, lengths: &[Val]) -> Result<usize> {
    let count = lengths.len();
    ensure!(
        (1..=signal.rank()?).contains(&count),
        "cannot transform {count} axes of {}",
        signal.ty()
    );
    for &length in lengths {
        let message = "the length of a transform is negative: {}";
        length.builder().check(length.greater_equal(0), message, &[length])?;
    }
    Ok(signal.rank()? - count)
}

fn as_complex(signal: Val) -> Result<Val> {
    match signal.element()?.part_type().complex_type() {
        Some(element) => Ok(signal.cast(element)),
        None => Err(Error::invalid(format!("cannot transform {}", signal.ty()))),
    }
}

/// Cuts an axis, or pads it with zeros.
fn with_length<'b>(x: Val<'b>, axis: usize, length: Val<'b>) -> Result<Val<'b>> {
    let mut amounts = vec![(length.like(0), length.like(0)); x.rank()?];
    amounts[axis].1 = length - x.dim(axis);
    let mut extents = x.dims()?;
    extents[axis] = length;
    // The reshape changes nothing, but lets the builder see the extent.
    Ok(x.pad(0, &amounts).reshape(&extents))
}

/// The transform of one axis of a complex tensor.
fn along<'b>(signal: Val<'b>, axis: usize, n: Val<'b>, inverse: bool) -> Result<Val<'b>> {
    let b = n.builder();
    let last = signal.rank()? - 1;
    let rows = with_length(signal, axis, n)?.move_axis(axis, last);
    let by_kernel = || {
        let pairs = b.op(Op::Library(LibraryOp::Fft { inverse }), &[rows.complex_to_pairs()]);
        Ok(vec![pairs.pairs_to_complex()])
    };
    let composed = || Ok(vec![fft::composition::transform(rows, inverse)?]);
    let mut sums = b.if_else(n.less_equal(fft::MAX_LENGTH), by_kernel, composed)?[0];
    if inverse {
        let count = n.cast(signal.element()?.part_type());
        sums = sums.map_parts(|part| part / count);
    }
    Ok(sums.reshape(&rows.dims()?).move_axis(last, axis))
}

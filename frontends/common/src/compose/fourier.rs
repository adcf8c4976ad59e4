//! Discrete Fourier transforms along the last axis, in `f64` and in O(n log n) time for every
//! length.
//!
//! A short transform is one matrix product. A static length is split into small factors, as Cooley
//! and Tukey do. What is left, a long length that is dynamic or has no small factor, becomes a
//! convolution by Bluestein's algorithm.

use std::f64::consts::TAU;
use std::ops::Mul;

use tenon_ir::build::{Result, Val};
use tenon_ir::{ElementType, ensure};

/// The largest factor that is split off a length. Its matrices are small enough to be folded.
const MAX_RADIX: i64 = 64;

/// The longest transform that is one product if it cannot be split. Up to here, that beats
/// Bluestein's three transforms.
const MAX_DIRECT: i64 = 512;

/// The longest transform. Bluestein's algorithm squares numbers of up to twice this, which must not
/// wrap.
const MAX_LENGTH: i64 = 1 << 30;

/// Complex numbers; real ones have no imaginary part.
#[derive(Clone, Copy)]
struct Complex<'b> {
    re: Val<'b>,
    im: Option<Val<'b>>,
}

/// The real and imaginary parts of the first `bins` terms of a transform of length `n`, to which
/// the signal is cut or padded. The inverse divides by `n`.
pub fn dft<'b>(
    re: Val<'b>,
    im: Option<Val<'b>>,
    n: Val<'b>,
    bins: Val<'b>,
    inverse: bool,
) -> Result<[Val<'b>; 2]> {
    let b = re.builder();
    let element = re.element()?;
    let rank = re.rank()?;
    ensure!(rank > 0 && element.is_float(), "cannot transform {}", re.ty());
    b.check(n.greater(0), "the length of a transform must be positive, not {}", &[n])?;
    b.check(n.less_equal(MAX_LENGTH), "the length of a transform is too large: {}", &[n])?;

    let signal = Complex { re, im }.map(|part| part.cast(ElementType::F64)).with_length(n)?;
    let turn = if inverse { TAU } else { -TAU };
    let spectrum = signal.transform(n, bins, turn)?;
    Ok(spectrum.parts().map(|part| {
        let scaled = if inverse { part / n.cast(ElementType::F64) } else { part };
        scaled.cast(element)
    }))
}

/// The real signal of length `n` whose spectrum starts with these terms and continues as their
/// mirror image.
pub fn inverse_real_dft<'b>(re: Val<'b>, im: Option<Val<'b>>, n: Val<'b>) -> Result<Val<'b>> {
    let last = re.rank()?.saturating_sub(1);
    // A term and its mirror image add the same to the real part, so the term is counted twice.
    // The first term and the middle one are their own images.
    let doubled_bins = re.builder().iota(re.dim(last)) * 2;
    let is_past_middle = doubled_bins.greater(n);
    let is_own_image = doubled_bins.equal(0) | doubled_bins.equal(n);
    let copies = is_past_middle.select(0, is_own_image.select(1, 2)).cast(re.element()?);
    let [signal, _] = dft(re * copies, im.map(|im| im * copies), n, n, true)?;
    Ok(signal)
}

/// In each method, `turn` is the angle of a whole turn: negative for the forward transform,
/// positive for the inverse.
impl<'b> Complex<'b> {
    fn new(re: Val<'b>, im: Val<'b>) -> Self {
        Self { re, im: Some(im) }
    }

    /// The points of the unit circle at the angles `turn * steps / period`.
    fn roots(steps: Val<'b>, period: Val<'b>, turn: f64) -> Self {
        let angles = steps.cast(ElementType::F64) * turn / period.cast(ElementType::F64);
        Self::new(angles.cos(), angles.sin())
    }

    /// The points of the unit circle at the angles `turn * positions² / 2n`.
    fn chirp(positions: Val<'b>, n: Val<'b>, turn: f64) -> Self {
        // The angle is reduced while it is still an integer, since a large one has no digits left
        // for its phase.
        Self::roots(positions * positions % (n * 2), n * 2, turn)
    }

    fn parts(self) -> [Val<'b>; 2] {
        [self.re, self.im.unwrap_or_else(|| self.re.full_like(0))]
    }

    fn map(self, change: impl Fn(Val<'b>) -> Val<'b>) -> Self {
        Self { re: change(self.re), im: self.im.map(&change) }
    }

    /// Cuts the last axis, or pads it with zeros.
    fn with_length(self, length: Val<'b>) -> Result<Self> {
        let last = self.re.rank()? - 1;
        let mut amounts = vec![(length.like(0), length.like(0)); last + 1];
        amounts[last].1 = length - self.re.dim(last);
        Ok(self.map(|part| part.pad(0, &amounts)))
    }

    /// Multiplies complex numbers or matrices, given the `product` of real ones.
    fn times(self, other: Self, product: fn(Val<'b>, Val<'b>) -> Val<'b>) -> Self {
        let [other_re, other_im] = other.parts();
        let re = product(self.re, other_re);
        let im = product(self.re, other_im);
        match self.im {
            Some(own) => Self::new(re - product(own, other_im), im + product(own, other_re)),
            None => Self::new(re, im),
        }
    }

    /// Multiplies, by `product`, with the matrix whose element `j, k` is at the angle
    /// `turn * j * k / n`.
    fn times_roots(
        self,
        shape: [Val<'b>; 2],
        n: Val<'b>,
        turn: f64,
        product: fn(Val<'b>, Val<'b>) -> Val<'b>,
    ) -> Self {
        let b = n.builder();
        let phases = b.positions(&shape, 0) * b.positions(&shape, 1) % n;
        let matrix = Self::roots(b.iota(n), n, turn).map(|part| part.take(0, phases, false));
        self.times(matrix, product)
    }

    /// The first `bins` terms of the transform of the last axis, whose extent is `n`.
    fn transform(self, n: Val<'b>, bins: Val<'b>, turn: f64) -> Result<Self> {
        if let Some(radix) = n.as_int().and_then(radix_of) {
            return self.cooley_tukey(n, n.like(radix), bins, turn);
        }
        let parts = n.builder().if_else(
            n.less_equal(MAX_DIRECT),
            || Ok(self.times_roots([n, bins], n, turn, Val::matmul).parts().into()),
            || Ok(self.bluestein(n, bins, turn)?.parts().into()),
        )?;
        Ok(Self::new(parts[0], parts[1]))
    }

    /// Views the signal as a matrix of `radix` rows, and transforms its columns and then its rows.
    fn cooley_tukey(self, n: Val<'b>, radix: Val<'b>, bins: Val<'b>, turn: f64) -> Result<Self> {
        let rest = n / radix;
        let mut extents = self.re.dims()?;
        let last = extents.len() - 1;
        let batch = n.builder().product(&extents[..last]);
        let swapped = |part: Val<'b>| part.transpose(&[0, 2, 1]);
        let columns = self
            .map(|part| swapped(part.reshape(&[batch, radix, rest])))
            .transform(radix, radix, turn)?;
        let rows = columns
            .map(swapped)
            .times_roots([radix, rest], n, turn, Val::mul)
            .transform(rest, rest, turn)?;
        extents[last] = n;
        Ok(rows.map(|part| swapped(part).reshape(&extents).slice(last, 0, bins, 1)))
    }

    /// Since `2jk = j² + k² - (k - j)²`, a transform is a convolution with a chirp, between two
    /// products with its conjugate. The convolution may be padded to a power of two.
    fn bluestein(self, n: Val<'b>, bins: Val<'b>, turn: f64) -> Result<Self> {
        let b = n.builder();
        let last = self.re.rank()? - 1;

        // The convolution is circular, so `k - j` needs room for all its values, from `1 - n` to
        // `n - 1`.
        let size = power_of_two_from(n * 2 - 1)?;
        let distances = b.iota(size).min(size - b.iota(size));
        let kernel = Self::chirp(distances, n, -turn).stockham(size, -TAU)?;
        let chirped = self.times(Self::chirp(b.iota(n), n, turn), Val::mul);
        let signal = chirped.with_length(size)?.stockham(size, -TAU)?;
        let convolved = signal.times(kernel, Val::mul).stockham(size, TAU)?;

        let wanted =
            convolved.map(|part| part.slice(last, 0, bins, 1) / size.cast(ElementType::F64));
        Ok(wanted.times(Self::chirp(b.iota(bins), n, turn), Val::mul))
    }

    /// The transform of the last axis, whose extent `size` is a power of two, as a loop of radix-2
    /// passes. In Stockham's order no pass reverses bits.
    ///
    /// Before a pass, the axis is a matrix of `2 * half` columns, each the transform of the samples
    /// that lie that far apart. The pass merges columns `j` and `j + half`, which gives twice the
    /// rows.
    fn stockham(self, size: Val<'b>, turn: f64) -> Result<Self> {
        let b = size.builder();
        let roots = Self::roots(b.iota(size), size, turn);
        let [re, im] = self.parts();
        let last = b.while_loop(
            &[size / 2, re, im],
            |carried| Ok(carried[0].greater(0)),
            |carried| {
                let half = carried[0];
                let [re, im] = Self::new(carried[1], carried[2]).butterflies(size, half, roots)?;
                Ok(vec![half / 2, re, im])
            },
        )?;
        Ok(Self::new(last[1], last[2]))
    }

    /// One pass of [`Self::stockham`]. `roots` are the `size` roots of unity.
    fn butterflies(self, size: Val<'b>, half: Val<'b>, roots: Self) -> Result<[Val<'b>; 2]> {
        let b = size.builder();
        let last = self.re.rank()? - 1;
        // `half` and `size` are powers of two, so masks round down and take remainders.
        let row_starts = b.iota(size) & -half;
        let sources = (b.iota(size) + row_starts) & (size - 1);
        let [even_re, even_im] = self.map(|part| part.take(last, sources, false)).parts();
        let odd = self.map(|part| part.take(last, sources + half, false));
        let twiddles = roots.map(|part| part.take(0, row_starts, false));
        let [odd_re, odd_im] = odd.times(twiddles, Val::mul).parts();
        Ok([even_re + odd_re, even_im + odd_im])
    }
}

/// The largest small factor of a length that is worth splitting.
fn radix_of(length: i64) -> Option<i64> {
    if length <= MAX_RADIX {
        return None;
    }
    (2..=MAX_RADIX).rfind(|radix| length % radix == 0)
}

/// The least power of two that is no less than a positive index.
fn power_of_two_from(least: Val) -> Result<Val> {
    let b = least.builder();
    if let Some(least) = least.as_int() {
        return Ok(b.index(least.unsigned_abs().next_power_of_two() as i64));
    }
    let last = b.while_loop(
        &[b.index(1)],
        |power| Ok(power[0].less(least)),
        |power| Ok(vec![power[0] * 2]),
    )?;
    Ok(last[0])
}

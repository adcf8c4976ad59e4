//! Discrete Fourier transforms along the last axis, as matrix products in `f64`.
//!
//! A static length is split into factors, as Cooley and Tukey do. A dynamic or prime one takes quadratic time.

use std::f64::consts::TAU;

use crate::build::{Builder, Result, Val};
use crate::{ElementType, ensure};

/// The longest transform that is one product. Its matrices are small enough to be folded.
const MAX_RADIX: i64 = 64;

/// Complex numbers; real ones have no imaginary part.
#[derive(Clone, Copy)]
struct Complex<'b>(Val<'b>, Option<Val<'b>>);

impl Builder {
    /// The real and imaginary parts of the first `bins` terms of a transform of length `n`, to which the signal is cut
    /// or padded. The inverse divides by `n`.
    pub fn dft<'b>(
        &'b self,
        re: Val<'b>,
        im: Option<Val<'b>>,
        n: Val<'b>,
        bins: Val<'b>,
        inverse: bool,
    ) -> Result<[Val<'b>; 2]> {
        let (element, rank) = (re.element()?, re.rank()?);
        ensure!(rank > 0 && element.is_float(), "cannot transform {}", re.ty());
        self.check(n.greater(0), "the length of a transform must be positive, not {}", &[n])?;
        let mut amounts = vec![(self.index(0), self.index(0)); rank];
        amounts[rank - 1].1 = n - re.dim(rank - 1);
        let signal = Complex(re, im).map(|part| part.cast(ElementType::F64).pad(0, &amounts));
        let Complex(re, im) = signal.transform(n, bins, if inverse { TAU } else { -TAU })?;
        let finish = |part: Val<'b>| if inverse { part / n.cast(ElementType::F64) } else { part }.cast(element);
        Ok([re, im.unwrap_or(re.full_like(0))].map(finish))
    }

    /// The real signal of length `n` whose spectrum starts with these terms and continues as their mirror image.
    pub fn inverse_real_dft<'b>(&'b self, re: Val<'b>, im: Option<Val<'b>>, n: Val<'b>) -> Result<Val<'b>> {
        let twice = self.iota(re.dim(re.rank()?.saturating_sub(1))) * 2;
        let copies = twice.greater(n).select(0, (twice.equal(0) | twice.equal(n)).select(1, 2)).cast(re.element()?);
        Ok(self.dft(re * copies, im.map(|im| im * copies), n, n, true)?[0])
    }
}

impl<'b> Complex<'b> {
    fn map(self, change: impl Fn(Val<'b>) -> Val<'b>) -> Self {
        Self(change(self.0), self.1.map(&change))
    }

    /// Multiplies, by `product`, with the matrix whose element `j, k` is at the angle `turn * j * k / n`.
    fn times_roots(self, shape: [Val<'b>; 2], n: Val<'b>, turn: f64, product: fn(Val<'b>, Val<'b>) -> Val<'b>) -> Self {
        let b = n.builder();
        let phases = b.positions(&shape, 0) * b.positions(&shape, 1) % n;
        let angles = b.iota(n).cast(ElementType::F64) * turn / n.cast(ElementType::F64);
        let (cos, sin) = (angles.cos().take(0, phases, false), angles.sin().take(0, phases, false));
        let (re, im) = (product(self.0, cos), product(self.0, sin));
        self.1.map_or(Self(re, Some(im)), |own| Self(re - product(own, sin), Some(im + product(own, cos))))
    }

    fn transform(self, n: Val<'b>, bins: Val<'b>, turn: f64) -> Result<Self> {
        let radix = n.as_int().filter(|&n| n > MAX_RADIX).and_then(|n| (2..=MAX_RADIX).rfind(|radix| n % radix == 0));
        let Some(radix) = radix.map(|radix| n.like(radix)) else {
            return Ok(self.times_roots([n, bins], n, turn, Val::matmul));
        };
        let (rest, mut extents) = (n / radix, self.0.dims()?);
        let last = extents.len() - 1;
        let batch = n.builder().product(&extents[..last]);
        let swapped = |part: Val<'b>| part.transpose(&[0, 2, 1]);
        let columns = self.map(|part| swapped(part.reshape(&[batch, radix, rest]))).transform(radix, radix, turn)?;
        let rows =
            columns.map(swapped).times_roots([radix, rest], n, turn, |a, b| a * b).transform(rest, rest, turn)?;
        extents[last] = n;
        Ok(rows.map(|part| swapped(part).reshape(&extents).slice(last, 0, bins, 1)))
    }
}

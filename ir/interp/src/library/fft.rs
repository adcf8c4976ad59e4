//! `core.fft`, in `f64`. A length that is no power of two goes by Bluestein's convolution, so that
//! the interpreter too takes O(n log n).

use std::f64::consts::PI;

use tenon_ir::Number;
use tenon_runtime::host::Tensor;

use crate::Result;
use crate::array::{Elements, Output};
use crate::meter::Meter;

/// A real and an imaginary part.
type Complex = [f64; 2];

pub(super) fn fft(meter: &Meter, x: &Tensor, inverse: bool) -> Result<Tensor<'static>> {
    let &[.., n, 2] = x.shape() else { fail!("{x:?} does not hold signals of pairs") };
    let mut output = Output::new(meter, x.element_type(), x.shape())?;
    if x.is_empty() {
        return output.finish();
    }
    let sign = if inverse { 1.0 } else { -1.0 };
    let size = if n.is_power_of_two() { n } else { (2 * n).next_power_of_two() };
    let mut signal = meter.zeroed::<Complex>(size)?;
    let mut filter = meter.zeroed::<Complex>(size)?;
    for start in (0..x.len()).step_by(2 * n) {
        signal.items.fill([0.0; 2]);
        for (j, value) in signal.items[..n].iter_mut().enumerate() {
            *value = [0, 1].map(|part| x.at(start + 2 * j + part).to_f64());
        }
        if size == n {
            radix_2(meter, &mut signal.items, sign)?;
        } else {
            bluestein(meter, &mut signal.items, &mut filter.items, n, sign)?;
        }
        for (offset, &part) in signal.items[..n].as_flattened().iter().enumerate() {
            output.set(start + offset, Number::Float(part));
        }
    }
    output.finish()
}

fn times([a, b]: Complex, [c, d]: Complex) -> Complex {
    [a * c - b * d, a * d + b * c]
}

fn at_angle(angle: f64) -> Complex {
    [angle.cos(), angle.sin()]
}

/// Transforms in place. The length is a power of two.
fn radix_2(meter: &Meter, x: &mut [Complex], sign: f64) -> Result<()> {
    let bits = x.len().ilog2();
    for j in 0..x.len() {
        let mirrored = j.reverse_bits().unbounded_shr(usize::BITS - bits);
        if j < mirrored {
            x.swap(j, mirrored);
        }
    }
    for half in (0..bits).map(|level| 1_usize << level) {
        meter.spend(x.len())?;
        for k in 0..half {
            let twiddle = at_angle(sign * PI * k as f64 / half as f64);
            for j in (k..x.len()).step_by(2 * half) {
                let [a, b] = x[j];
                let [c, d] = times(x[j + half], twiddle);
                x[j] = [a + c, b + d];
                x[j + half] = [a - c, b - d];
            }
        }
    }
    Ok(())
}

/// Transforms the first `n` numbers of `x`, after which it has zeros up to a power of two that is
/// at least `2n`. `filter` is room for as many.
fn bluestein(
    meter: &Meter,
    x: &mut [Complex],
    filter: &mut [Complex],
    n: usize,
    sign: f64,
) -> Result<()> {
    let size = x.len();
    let chirp = |j: usize, sign: f64| at_angle(sign * PI * (j * j % (2 * n)) as f64 / n as f64);
    for j in 0..size {
        x[j] = times(x[j], chirp(j, sign));
        filter[j] = chirp(j.min(size - j), -sign);
    }
    radix_2(meter, x, -1.0)?;
    radix_2(meter, filter, -1.0)?;
    for (value, &weight) in x.iter_mut().zip(&*filter) {
        *value = times(*value, weight);
    }
    radix_2(meter, x, 1.0)?;
    for (k, value) in x[..n].iter_mut().enumerate() {
        *value = times(*value, chirp(k, sign)).map(|part| part / size as f64);
    }
    Ok(())
}

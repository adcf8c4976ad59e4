//! Elementwise functions, broadcasts and sums of `f32` constants, with the interpreter's values.
//!
//! Each gives `None` for a case that it leaves to the interpreter, or if there is no memory.

use bytemuck::{Pod, try_zeroed_vec};
use tenon_ir::{Dense, ElementType, Elementwise};
use tenon_runtime::host::aligned_bytes;

pub(super) fn unary(function: Elementwise, x: &Dense) -> Option<Dense> {
    let element = ElementType::F32;
    match function {
        Elementwise::Neg => map(x, element, |x| -x),
        Elementwise::Abs => map(x, element, f32::abs),
        Elementwise::Sqrt => map(x, element, f32::sqrt),
        Elementwise::Round => map(x, element, round),
        _ => None,
    }
}

/// To the nearest whole number, ties to even. Without SSE4.1, `round_ties_even` is a call.
fn round(x: f32) -> f32 {
    /// From this on, every float is whole, so adding it rounds.
    const WHOLE: f32 = (1 << (f32::MANTISSA_DIGITS - 1)) as f32;
    if x.abs() < WHOLE { (x.abs() + WHOLE - WHOLE).copysign(x) } else { x }
}

pub(super) fn binary(function: Elementwise, a: &Dense, b: &Dense) -> Option<Dense> {
    let unless_nan =
        |a: f32, b: f32, value| if a.is_nan() || b.is_nan() { f32::NAN } else { value };
    match function {
        Elementwise::Add => zip(a, b, |a, b| a + b),
        Elementwise::Sub => zip(a, b, |a, b| a - b),
        Elementwise::Mul => zip(a, b, |a, b| a * b),
        Elementwise::Div => zip(a, b, |a, b| a / b),
        Elementwise::Min => zip(a, b, |a, b| unless_nan(a, b, a.min(b))),
        Elementwise::Max => zip(a, b, |a, b| unless_nan(a, b, a.max(b))),
        _ => None,
    }
}

/// Rust's casts truncate and saturate, and make NaN zero, as `core.cast` does.
pub(super) fn cast(x: &Dense, to: ElementType) -> Option<Dense> {
    match to {
        ElementType::I8 => map(x, to, |x| x as i8),
        ElementType::U8 => map(x, to, |x| x as u8),
        _ => None,
    }
}

pub(super) fn broadcast(x: &Dense, sizes: &[Dense]) -> Option<Dense> {
    let shape: Vec<_> = sizes.iter().map(|size| size.bits(0) as i64).collect();
    let added_axes = shape.len().checked_sub(x.shape().len())?;
    let runs = Runs::new(&shape, |axis| axis < added_axes || x.shape()[axis - added_axes] == 1)?;
    let bytes = x.expanded().ok()?;
    let mut result = try_zeroed_vec(shape.iter().product::<i64>() as usize).ok()?;
    for (number, run) in result.chunks_exact_mut(runs.len).enumerate() {
        let mut source = floats(&bytes[runs.start(number) * size_of::<f32>()..]);
        if runs.are_repeats {
            run.fill(source.next()?);
        } else {
            fill_from(run, source);
        }
    }
    dense(ElementType::F32, &shape, result)
}

/// In `f64` and in row-major order, as the interpreter sums.
pub(super) fn sum(x: &Dense, axes: &[usize]) -> Option<Dense> {
    let runs = Runs::new(x.shape(), |axis| axes.contains(&axis))?;
    let kept = (0..x.shape().len()).filter(|axis| !axes.contains(axis));
    let shape: Vec<_> = kept.map(|axis| x.shape()[axis]).collect();
    let mut totals: Vec<f64> = try_zeroed_vec(shape.iter().product::<i64>() as usize).ok()?;
    for (number, run) in x.expanded().ok()?.chunks_exact(runs.len * size_of::<f32>()).enumerate() {
        let totals = &mut totals[runs.start(number)..];
        let terms = floats(run).map(f64::from);
        if runs.are_repeats {
            totals[0] = terms.fold(totals[0], |total, term| total + term);
        } else {
            for (total, term) in totals.iter_mut().zip(terms) {
                *total += term;
            }
        }
    }
    let mut result = try_zeroed_vec(totals.len()).ok()?;
    fill_from(&mut result, totals.into_iter().map(|total| total as f32));
    dense(ElementType::F32, &shape, result)
}

/// Relates a large tensor to a small one that lacks some of its axes. The large one is cut into
/// runs, each of which meets either one element of the small one, or consecutive ones.
struct Runs {
    len: usize,
    /// Whether a run meets one element.
    are_repeats: bool,
    /// The extent of each other axis and its stride in the small tensor, from the last axis on.
    outer: Vec<(usize, usize)>,
}

impl Runs {
    /// `None` for an empty tensor.
    fn new(shape: &[i64], is_lacking: impl Fn(usize) -> bool) -> Option<Self> {
        let mut axes = Vec::new();
        let mut stride = 1_usize;
        for axis in (0..shape.len()).rev() {
            match shape[axis] as usize {
                0 => return None,
                1 => {}
                extent if is_lacking(axis) => axes.push((extent, 0)),
                extent => {
                    axes.push((extent, stride));
                    stride = stride.checked_mul(extent)?;
                }
            }
        }
        let are_repeats = matches!(axes.first(), Some((_, 0)));
        let inner = axes.iter().take_while(|&&(_, stride)| (stride == 0) == are_repeats).count();
        let outer = axes.split_off(inner);
        Some(Self { len: axes.iter().map(|(extent, _)| extent).product(), are_repeats, outer })
    }

    /// The first element of the small tensor that a run meets.
    fn start(&self, mut number: usize) -> usize {
        let mut start = 0;
        for (extent, stride) in &self.outer {
            start += number % extent * stride;
            number /= extent;
        }
        start
    }
}

fn map<T: Pod + Send>(x: &Dense, to: ElementType, function: impl Fn(f32) -> T) -> Option<Dense> {
    let mut result = try_zeroed_vec(x.len()).ok()?;
    fill_from(&mut result, floats(&x.expanded().ok()?).map(function));
    dense(to, x.shape(), result)
}

fn zip(a: &Dense, b: &Dense, function: impl Fn(f32, f32) -> f32) -> Option<Dense> {
    let a_bytes = a.expanded().ok()?;
    let b_bytes = b.expanded().ok()?;
    let mut result = try_zeroed_vec(a.len()).ok()?;
    fill_from(&mut result, floats(&a_bytes).zip(floats(&b_bytes)).map(|(a, b)| function(a, b)));
    dense(ElementType::F32, a.shape(), result)
}

/// Weights lie anywhere in their file, so the bytes need not be aligned.
fn floats(bytes: &[u8]) -> impl Iterator<Item = f32> {
    bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes))
}

fn fill_from<T>(elements: &mut [T], values: impl Iterator<Item = T>) {
    for (element, value) in elements.iter_mut().zip(values) {
        *element = value;
    }
}

fn dense<T: Pod + Send>(element: ElementType, shape: &[i64], elements: Vec<T>) -> Option<Dense> {
    Dense::new(element, shape, aligned_bytes(elements)).ok()
}

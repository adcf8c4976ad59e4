//! RustFFT's transforms of `f32` and `f64`. Internal to Tenon.
//!
//! That library is generic, and slow to compile. Behind this crate, which has no generic function,
//! it is compiled once and not with each change to the runtime.

use std::fmt;
use std::sync::Arc;

use rustfft::{Fft, FftDirection, FftNum, FftPlanner, FftPlannerSse};

/// What tells one transform from another.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The complex numbers in one signal.
    pub length: usize,
    /// Whether their parts are `f64`, rather than `f32`.
    pub is_double: bool,
    /// Whether the exponent is positive.
    pub is_inverse: bool,
    /// Whether it must do without AVX even where the processor has that.
    pub avoids_avx: bool,
}

/// A planned transform. Clones share its tables.
#[derive(Clone)]
pub struct Transform(Precision);

#[derive(Clone)]
enum Precision {
    Single(Arc<dyn Fft<f32>>),
    Double(Arc<dyn Fft<f64>>),
}

impl Transform {
    pub fn plan(settings: Settings) -> Self {
        Self(if settings.is_double {
            Precision::Double(plan(settings))
        } else {
            Precision::Single(plan(settings))
        })
    }

    /// The scratch memory that [`Self::apply`] needs.
    pub fn scratch_bytes(&self) -> usize {
        match &self.0 {
            Precision::Single(fft) => fft.get_inplace_scratch_len() * size_of::<[f32; 2]>(),
            Precision::Double(fft) => fft.get_inplace_scratch_len() * size_of::<[f64; 2]>(),
        }
    }

    /// Transforms whole signals in place. Both slices must be aligned for the parts, and hold whole
    /// complex numbers.
    pub fn apply(&self, signals: &mut [u8], scratch: &mut [u8]) {
        match &self.0 {
            Precision::Single(fft) => fft.process_with_scratch(numbers(signals), numbers(scratch)),
            Precision::Double(fft) => fft.process_with_scratch(numbers(signals), numbers(scratch)),
        }
    }
}

impl fmt::Debug for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transform").finish_non_exhaustive()
    }
}

fn plan<T: FftNum>(settings: Settings) -> Arc<dyn Fft<T>> {
    let direction = if settings.is_inverse { FftDirection::Inverse } else { FftDirection::Forward };
    if !settings.avoids_avx {
        return FftPlanner::new().plan_fft(settings.length, direction);
    }
    match FftPlannerSse::new() {
        Ok(mut planner) => planner.plan_fft(settings.length, direction),
        // It needs SSE4.1. What lacks that has no AVX either.
        Err(()) => FftPlanner::new().plan_fft(settings.length, direction),
    }
}

fn numbers<T: bytemuck::Pod>(bytes: &mut [u8]) -> &mut [num_complex::Complex<T>] {
    // The address of no bytes need not be aligned.
    if bytes.is_empty() { &mut [] } else { bytemuck::cast_slice_mut(bytes) }
}

//! `core.fft`, by RustFFT. Signals are copied to the destination a few at a time, and transformed
//! there while they are in cache.

use tenon_element::ElementType;
use tenon_fft::{Settings, Transform};

use super::layout::checked_size;
use super::linking::{Kernel, Linker};
use super::plan::{Needs, Plan, Run};
use super::sizes::Sizes;
use super::{Error, ShouldStop};
use crate::target::CACHE_LINE;
use crate::target::{Isa, Target};

/// About how many bytes of signals are transformed at a time.
const BLOCK_BYTES: usize = 16 << 10;

/// The most complex numbers that a transform's tables hold, and its planning needs, for each one of
/// a signal. Bluestein's algorithm pads to less than four times the length.
const TABLE_FACTOR: usize = 16;

#[derive(Debug)]
pub(super) struct Fft {
    element: ElementType,
    is_inverse: bool,
    /// If the length is static. Then a batch of any size needs no new tables.
    transform: Option<Transform>,
}

#[derive(Debug)]
pub(super) struct FftPlan {
    needs: Needs,
    transform: Transform,
    signal_bytes: usize,
}

impl Fft {
    fn transform_of(&self, length: usize) -> Transform {
        Transform::plan(Settings {
            length,
            is_double: self.element == ElementType::F64,
            is_inverse: self.is_inverse,
            avoids_avx: Target::host().isa == Isa::Sse2,
        })
    }

    fn signal_bytes(&self, sizes: &Sizes) -> usize {
        length_among(sizes.destination()) * 2 * self.element.size()
    }
}

fn length_among<T: Copy>(extents: &[T]) -> T {
    extents[extents.len() - 2]
}

impl Kernel for Fft {
    type Plan = FftPlan;

    fn link(linker: &mut Linker) -> Result<Self, Error> {
        let description = linker.description();
        let element = description.destination.element;
        let mut kernel = Self { element, is_inverse: description.flag("inverse"), transform: None };
        let length = length_among(&description.destination.extents);
        kernel.transform = length.map(|length| kernel.transform_of(length as usize));
        Ok(kernel)
    }

    fn plan_bytes(&self, sizes: &Sizes) -> usize {
        if self.transform.is_some() { 0 } else { self.signal_bytes(sizes) * TABLE_FACTOR }
    }

    fn plan(&self, sizes: &Sizes, _: Option<ShouldStop>) -> Result<FftPlan, Error> {
        let bytes = checked_size(sizes.destination().iter().copied().chain([self.element.size()]))?;
        let planned = self.transform.clone();
        let transform =
            planned.unwrap_or_else(|| self.transform_of(length_among(sizes.destination())));
        let shared_scratch = transform.scratch_bytes().next_multiple_of(CACHE_LINE);
        let mut needs = Needs { output: bytes, shared_scratch, ..Needs::default() };
        needs.inputs.push(0..bytes as isize);
        Ok(FftPlan { needs, transform, signal_bytes: self.signal_bytes(sizes) })
    }
}

impl Plan for FftPlan {
    fn needs(&self) -> &Needs {
        &self.needs
    }

    fn execute(&self, run: &mut Run) -> Result<(), Error> {
        let pacer = &mut run.pacer();
        let block = BLOCK_BYTES.next_multiple_of(self.signal_bytes);
        let signals = run.input_bytes(0).chunks(block);
        let (spectra, scratch) = run.zeroed_output_and_scratch::<u8, u8>(pacer)?;
        for (source, target) in signals.zip(spectra.chunks_mut(block)) {
            pacer.spend(block * 4)?;
            target.copy_from_slice(source);
            self.transform.apply(target, scratch);
        }
        Ok(())
    }
}

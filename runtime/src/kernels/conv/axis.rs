//! Sorts the outputs along each axis into classes whose members use the same taps.
//!
//! Within a class, outputs, inputs and taps are all evenly spaced. The interior of a convolution is
//! one class and each distance from an edge another; a transposed one has such classes for each
//! phase of its stride. A class of each axis thus makes a plain product, with no test for padding.
//! An axis has a few classes for each tap, whatever its length.

use std::cmp::Reverse;
use std::ops::Range;

use smallvec::SmallVec;

use super::Convolution;
use crate::kernels::Error;
use crate::kernels::layout::product;
use crate::kernels::pacer::Pacer;

/// Bound the number of classes, and the time that it takes to find them.
const MAX_KERNEL: usize = 1 << 20;
const MAX_TRANSPOSED_STRIDE: usize = 1 << 14;
/// About what it costs to find a class or to start on one, in multiply-adds.
pub(super) const CLASS_WORK: usize = 256;

/// `count` steps through two sequences of evenly spaced positions.
#[derive(Clone, Copy, Debug)]
pub(super) struct Walk {
    pub count: usize,
    pub start: [isize; 2],
    pub step: [isize; 2],
}

impl Walk {
    fn slice(self, range: Range<usize>) -> Self {
        let start = [0, 1].map(|side| self.start[side] + range.start as isize * self.step[side]);
        Self { count: range.len(), start, ..self }
    }

    fn scale(self, by: [usize; 2]) -> Self {
        let scale = |positions: [isize; 2]| {
            [0, 1].map(|side| positions[side].wrapping_mul(by[side] as isize))
        };
        Self { count: self.count, start: scale(self.start), step: scale(self.step) }
    }
}

/// The input for an output and a tap is the sum of the first positions of their walks.
#[derive(Clone, Copy, Debug)]
pub(super) struct Class {
    /// Inputs and outputs.
    pub outputs: Walk,
    /// Inputs and taps.
    pub taps: Walk,
}

#[derive(Clone, Debug)]
pub(super) struct Axis {
    pub input: usize,
    pub output: usize,
    pub kernel: usize,
    pub stride: usize,
    pub dilation: usize,
    pub low: isize,
    /// The input pixels, output pixels and taps between neighbours on this axis.
    pub inner: [usize; 3],
    /// Largest first.
    pub classes: SmallVec<[Class; 3]>,
}

impl Axis {
    fn pointwise(len: usize) -> Self {
        Self {
            input: len,
            output: len,
            kernel: 1,
            stride: 1,
            dilation: 1,
            low: 0,
            inner: [1; 3],
            classes: SmallVec::new(),
        }
    }

    pub fn is_pointwise(&self) -> bool {
        self.input == self.output && self.kernel == 1 && self.stride == 1 && self.low == 0
    }

    /// The members of `class` among the outputs in `range`, in bytes and in rows of the weights,
    /// given the bytes in an input and an output pixel and the rows for a tap.
    pub fn clip(&self, class: &Class, range: &Range<usize>, sizes: [usize; 3]) -> Option<Class> {
        let Walk { count, start, step } = class.outputs;
        let members_below =
            |output: usize| match (output.saturating_sub(start[1] as usize), step[1] as usize) {
                (distance, 1) => distance.min(count),
                (distance, step) => distance.div_ceil(step).min(count),
            };
        let members = members_below(range.start)..members_below(range.end);
        let [input, output, tap] =
            [0, 1, 2].map(|index| self.inner[index].wrapping_mul(sizes[index]));
        (!members.is_empty()).then(|| Class {
            outputs: class.outputs.slice(members).scale([input, output]),
            taps: class.taps.scale([input, tap]),
        })
    }

    fn classify_forward(&mut self, pacer: &mut Pacer) -> Result<(), Error> {
        let outputs = Walk { count: self.output, start: [0, 0], step: [self.stride as isize, 1] };
        let taps =
            Walk { count: self.kernel, start: [-self.low, 0], step: [self.dilation as isize, 1] };
        self.add_classes(outputs, taps, pacer)
    }

    fn classify_transposed(&mut self, pacer: &mut Pacer) -> Result<(), Error> {
        let stride = self.stride as isize;
        let dilation = self.dilation as isize;
        // The taps that reach one phase recur with this period.
        let period = (1..self.kernel as isize)
            .find(|taps| taps * dilation % stride == 0)
            .unwrap_or(self.kernel.max(1) as isize);
        for phase in 0..self.stride.min(self.output) {
            pacer.spend(period as usize)?;
            let distance = |tap: isize| phase as isize + self.low - tap * dilation;
            // From the last tap to the first, so that inputs ascend.
            let last = (0..self.kernel as isize)
                .rev()
                .take(period as usize)
                .find(|&tap| distance(tap) % stride == 0);
            let taps = Walk {
                count: last.map_or(0, |last| last / period + 1) as usize,
                start: last.map_or([0, 0], |last| [distance(last) / stride, last]),
                step: [(period * dilation / stride).max(1), -period],
            };
            let count = (self.output - phase).div_ceil(self.stride);
            self.add_classes(
                Walk { count, start: [0, phase as isize], step: [1, stride] },
                taps,
                pacer,
            )?;
        }
        Ok(())
    }

    /// Cuts `outputs` wherever a tap enters or leaves the input. Both walks must ascend through the
    /// input.
    fn add_classes(&mut self, outputs: Walk, taps: Walk, pacer: &mut Pacer) -> Result<(), Error> {
        let steps_to =
            |distance: isize, step: isize| (distance.max(0) as usize).div_ceil(step as usize);
        let mut first = 0;
        while first < outputs.count {
            let origin = first as isize * outputs.step[0] + taps.start[0];
            let mut members = outputs.count - first;
            let [low, high] = [0, self.input as isize].map(|edge| {
                let before = steps_to(edge - origin, taps.step[0]).min(taps.count);
                if before > 0 {
                    let nearest = origin + (before as isize - 1) * taps.step[0];
                    members = members.min(steps_to(edge - nearest, outputs.step[0]));
                }
                before
            });
            pacer.spend(CLASS_WORK)?;
            self.classes.try_reserve(1).map_err(|_| Error::OutOfMemory)?;
            self.classes.push(Class {
                outputs: outputs.slice(first..first + members),
                taps: taps.slice(low..high),
            });
            first += members;
        }
        Ok(())
    }
}

/// The most memory that the classes of a convolution take.
pub(super) fn most_bytes(convolution: &Convolution) -> usize {
    let Convolution { filter, output, strides, .. } = *convolution;
    let mut classes = 0;
    for ((&taps, &output), &stride) in filter.kernel.iter().zip(output).zip(strides) {
        let phases = if filter.transposed { stride.min(MAX_TRANSPOSED_STRIDE) } else { 1 };
        // Each tap cuts the outputs of its phase twice: where it enters the input, and where it
        // leaves.
        classes += output.min(2 * taps.min(MAX_KERNEL) + phases).next_power_of_two();
    }
    classes * size_of::<Class>()
}

/// The batch axis and the spatial ones, with neighbours that have no window merged. There is at
/// least one.
pub(super) fn axes(
    convolution: &Convolution,
    is_empty: bool,
    pacer: &mut Pacer,
) -> Result<Vec<Axis>, Error> {
    let Convolution { filter, batch, input, output, strides, dilations, low, .. } = *convolution;
    if [input.len(), output.len(), strides.len(), dilations.len(), low.len()]
        != [filter.kernel.len(); 5]
    {
        return Err(Error::Invalid(
            "a convolution needs an extent, a stride, a dilation and a padding for each axis",
        ));
    }
    if strides.contains(&0) || dilations.contains(&0) {
        return Err(Error::Invalid("strides and dilations must be positive"));
    }
    if filter.kernel.iter().any(|&taps| taps > MAX_KERNEL) {
        return Err(Error::Invalid("a kernel may have at most 1048576 taps along an axis"));
    }
    if filter.transposed && strides.iter().any(|&stride| stride > MAX_TRANSPOSED_STRIDE) {
        return Err(Error::Invalid("the stride of a transposed convolution may be at most 16384"));
    }
    if is_empty {
        return Ok(vec![Axis::pointwise(0)]);
    }
    let mut axes = Vec::with_capacity(input.len() + 1);
    axes.push(Axis::pointwise(batch));
    for (index, &kernel) in filter.kernel.iter().enumerate() {
        let output = output[index];
        let stride = strides[index];
        let dilation = dilations[index];
        let low = low[index];
        let axis = Axis { output, kernel, stride, dilation, low, ..Axis::pointwise(input[index]) };
        for reach in
            [[output.max(axis.input), stride], [kernel.max(1), dilation], [low.unsigned_abs(), 1]]
        {
            product(reach)?;
        }
        match axes.last_mut() {
            _ if axis.is_pointwise() && output == 1 => {}
            Some(last) if last.is_pointwise() && axis.is_pointwise() => {
                *last = Axis::pointwise(last.output * output)
            }
            _ => axes.push(axis),
        }
    }
    let mut inner = [1; 3];
    for axis in axes.iter_mut().rev() {
        axis.inner = inner;
        inner = [
            product([inner[0], axis.input])?,
            inner[1] * axis.output,
            product([inner[2], axis.kernel])?,
        ];
        if filter.transposed {
            axis.classify_transposed(pacer)?;
        } else {
            axis.classify_forward(pacer)?;
        }
        axis.classes.sort_unstable_by_key(|class| Reverse(class.outputs.count));
    }
    Ok(axes)
}

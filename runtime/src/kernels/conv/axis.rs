//! Sorts the outputs along each axis into classes whose members use the same taps.
//!
//! Within a class, outputs, inputs and taps are all evenly spaced. The interior of a convolution is
//! one class and each distance from an edge another; a transposed one has such classes for each
//! phase of its stride. With three taps and a padding of one:
//!
//! ```text
//! output   0      1  2  3  4     5
//! taps     1, 2   0, 1, 2        0, 1
//! ```
//!
//! A class of each axis thus makes a plain product, with no test for padding. An axis has a few
//! classes for each tap, whatever its length.

use std::cmp::Reverse;
use std::ops::Range;

use smallvec::SmallVec;

use super::Convolution;
use super::walk::{Position, Walk};
use crate::kernels::Error;
use crate::kernels::layout::checked_size;
use crate::kernels::pacer::Pacer;

/// These bound the number of classes, and the time that it takes to find them.
const MAX_KERNEL: usize = 1 << 20;
const MAX_TRANSPOSED_STRIDE: usize = 1 << 14;
/// About what it costs to find a class or to start on one, in multiply-adds.
pub(super) const CLASS_WORK: usize = 256;

/// Some outputs along one axis, and the taps that all of them use.
#[derive(Clone, Copy, Debug)]
pub(super) struct Class {
    pub outputs: Walk,
    pub taps: Walk,
}

/// The distance between neighbouring inputs, outputs and taps.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pitch {
    pub input: usize,
    pub output: usize,
    pub tap: usize,
}

impl Pitch {
    const ONE: Self = Self { input: 1, output: 1, tap: 1 };
}

/// The batch axis or a spatial one.
#[derive(Clone, Debug)]
pub(super) struct Axis {
    /// The extents of the input, the output and the kernel.
    pub input: usize,
    pub output: usize,
    pub kernel: usize,
    pub stride: usize,
    pub dilation: usize,
    pub low: isize,
    /// In pixels and taps.
    pub pitch: Pitch,
    /// Largest first.
    pub classes: SmallVec<[Class; 3]>,
}

impl Axis {
    /// An axis with no window.
    fn pointwise(len: usize) -> Self {
        Self {
            input: len,
            output: len,
            kernel: 1,
            stride: 1,
            dilation: 1,
            low: 0,
            pitch: Pitch::ONE,
            classes: SmallVec::new(),
        }
    }

    fn is_pointwise(&self) -> bool {
        self.input == self.output && self.kernel == 1 && self.stride == 1 && self.low == 0
    }

    /// The members of `class` among the outputs in `range`, if there are any. Their positions are
    /// in the units of `sizes`: the bytes in an input and an output pixel, and the rows of the
    /// weights for a tap.
    pub fn clip(&self, class: &Class, range: &Range<usize>, sizes: Pitch) -> Option<Class> {
        let members = class.members_below(range.start)..class.members_below(range.end);
        if members.is_empty() {
            return None;
        }
        let input = self.pitch.input.wrapping_mul(sizes.input);
        let output = self.pitch.output.wrapping_mul(sizes.output);
        let tap = self.pitch.tap.wrapping_mul(sizes.tap);
        Some(Class {
            outputs: class.outputs.slice(members).scaled(input, output),
            taps: class.taps.scaled(input, tap),
        })
    }

    fn classify_forward(&mut self, pacer: &mut Pacer) -> Result<(), Error> {
        let outputs = Walk {
            count: self.output,
            start: Position::default(),
            step: Position { input: self.stride as isize, own: 1 },
        };
        let taps = Walk {
            count: self.kernel,
            start: Position { input: -self.low, own: 0 },
            step: Position { input: self.dilation as isize, own: 1 },
        };
        self.add_classes(outputs, taps, pacer)
    }

    /// The outputs of one phase, a stride apart, are a plain convolution with some of the taps.
    fn classify_transposed(&mut self, pacer: &mut Pacer) -> Result<(), Error> {
        let stride = self.stride as isize;
        let dilation = self.dilation as isize;
        let kernel = self.kernel as isize;
        // The taps that reach one phase recur with this period.
        let period =
            (1..kernel).find(|taps| taps * dilation % stride == 0).unwrap_or(kernel.max(1));
        for phase in 0..self.stride.min(self.output) {
            pacer.spend(period as usize)?;
            // From the last tap to the first, so that inputs ascend.
            let step = Position { input: (period * dilation / stride).max(1), own: -period };
            let mut taps = Walk { count: 0, start: Position::default(), step };
            for tap in (0..kernel).rev().take(period as usize) {
                let distance = phase as isize + self.low - tap * dilation;
                if distance % stride == 0 {
                    taps.count = (tap / period + 1) as usize;
                    taps.start = Position { input: distance / stride, own: tap };
                    break;
                }
            }
            let outputs = Walk {
                count: (self.output - phase).div_ceil(self.stride),
                start: Position { input: 0, own: phase as isize },
                step: Position { input: 1, own: stride },
            };
            self.add_classes(outputs, taps, pacer)?;
        }
        Ok(())
    }

    /// Cuts `outputs` wherever a tap enters or leaves the input. Both walks must ascend through the
    /// input.
    fn add_classes(&mut self, outputs: Walk, taps: Walk, pacer: &mut Pacer) -> Result<(), Error> {
        let mut first = 0;
        while first < outputs.count {
            let origin = first as isize * outputs.step.input + taps.start.input;
            let start = Edge::new(-origin, &outputs, &taps);
            let end = Edge::new(self.input as isize - origin, &outputs, &taps);
            let members = (outputs.count - first).min(start.lasts).min(end.lasts);
            pacer.spend(CLASS_WORK)?;
            self.classes.try_reserve(1).map_err(|_| Error::OutOfMemory)?;
            self.classes.push(Class {
                outputs: outputs.slice(first..first + members),
                taps: taps.slice(start.taps_before..end.taps_before),
            });
            first += members;
        }
        Ok(())
    }
}

impl Class {
    /// How many of its outputs are below this one.
    #[inline]
    fn members_below(&self, output: usize) -> usize {
        let Walk { count, start, step } = self.outputs;
        let distance = output.saturating_sub(start.own as usize);
        // Only a transposed convolution needs the division.
        let members = if step.own == 1 { distance } else { distance.div_ceil(step.own as usize) };
        members.min(count)
    }
}

/// The start or the end of the input, as one output's window sees it.
struct Edge {
    taps_before: usize,
    /// For how many outputs, from this one on, no other tap crosses it.
    lasts: usize,
}

impl Edge {
    /// `distance` is from the window's first tap to the edge.
    fn new(distance: isize, outputs: &Walk, taps: &Walk) -> Self {
        let taps_before = steps_to(distance, taps.step.input).min(taps.count);
        if taps_before == 0 {
            return Self { taps_before, lasts: usize::MAX };
        }
        let from_nearest = distance - (taps_before as isize - 1) * taps.step.input;
        Self { taps_before, lasts: steps_to(from_nearest, outputs.step.input) }
    }
}

/// How many steps it takes to cover a distance, or none if that lies behind.
fn steps_to(distance: isize, step: isize) -> usize {
    (distance.max(0) as usize).div_ceil(step as usize)
}

/// The most memory that the classes of a convolution take.
pub(super) fn max_class_bytes(convolution: &Convolution) -> usize {
    let Convolution { filter, output, strides, .. } = *convolution;
    let mut classes = 0;
    for ((&taps, &output), &stride) in filter.kernel.iter().zip(output).zip(strides) {
        let phases = if filter.transposed { stride.min(MAX_TRANSPOSED_STRIDE) } else { 1 };
        // Each tap cuts the outputs of its phase twice: where it enters the input, and where it
        // leaves. The list grows by doubling.
        classes += output.min(2 * taps.min(MAX_KERNEL) + phases).next_power_of_two();
    }
    classes * size_of::<Class>()
}

/// The batch axis and the spatial ones, with their classes. There is at least one.
pub(super) fn classified_axes(
    convolution: &Convolution,
    has_no_output: bool,
    pacer: &mut Pacer,
) -> Result<Vec<Axis>, Error> {
    check_settings(convolution)?;
    if has_no_output {
        return Ok(vec![Axis::pointwise(0)]);
    }
    let mut axes = merged_axes(convolution)?;
    let mut pitch = Pitch::ONE;
    for axis in axes.iter_mut().rev() {
        axis.pitch = pitch;
        pitch = Pitch {
            input: checked_size([pitch.input, axis.input])?,
            output: pitch.output * axis.output,
            tap: checked_size([pitch.tap, axis.kernel])?,
        };
        if convolution.filter.transposed {
            axis.classify_transposed(pacer)?;
        } else {
            axis.classify_forward(pacer)?;
        }
        axis.classes.sort_unstable_by_key(|class| Reverse(class.outputs.count));
    }
    Ok(axes)
}

fn check_settings(convolution: &Convolution) -> Result<(), Error> {
    let Convolution { filter, input, output, strides, dilations, low, .. } = *convolution;
    let lengths = [input.len(), output.len(), strides.len(), dilations.len(), low.len()];
    if lengths != [filter.kernel.len(); 5] {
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
    Ok(())
}

/// Neighbours that have no window become one axis, so that a 1x1 convolution is a single product.
fn merged_axes(convolution: &Convolution) -> Result<Vec<Axis>, Error> {
    let mut axes = Vec::with_capacity(convolution.input.len() + 1);
    axes.push(Axis::pointwise(convolution.batch));
    for (index, &kernel) in convolution.filter.kernel.iter().enumerate() {
        let axis = Axis {
            output: convolution.output[index],
            kernel,
            stride: convolution.strides[index],
            dilation: convolution.dilations[index],
            low: convolution.low[index],
            ..Axis::pointwise(convolution.input[index])
        };
        // With these in range, no position along the axis overflows.
        checked_size([axis.output.max(axis.input), axis.stride])?;
        checked_size([kernel.max(1), axis.dilation])?;
        checked_size([axis.low.unsigned_abs()])?;

        let last = axes.last_mut().expect("the batch axis comes first");
        if axis.is_pointwise() && last.is_pointwise() {
            *last = Axis::pointwise(last.output * axis.output);
        } else if !(axis.is_pointwise() && axis.output == 1) {
            axes.push(axis);
        }
    }
    Ok(axes)
}

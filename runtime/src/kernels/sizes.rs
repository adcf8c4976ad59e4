//! The extents, strides and indices of one call, in a form that is cheap to complete on each run.

use smallvec::SmallVec;

use super::description::Description;

/// Room for the extents and strides of attention, which has the most.
const MAX_INLINE_SIZES: usize = 96;

/// The sizes of a description, with gaps for those that a run supplies.
#[derive(Debug)]
pub(crate) struct SizeTemplate {
    values: Vec<isize>,
    /// The positions in `values` of the gaps.
    unknown: Vec<usize>,
    /// Where each group of the description starts in `values`, and where the last one ends.
    bounds: Vec<usize>,
}

impl SizeTemplate {
    pub fn new(description: &Description) -> Self {
        let mut template = Self { values: Vec::new(), unknown: Vec::new(), bounds: vec![0] };
        for group in description.size_groups() {
            for size in group {
                if size.is_none() {
                    template.unknown.push(template.values.len());
                }
                template.values.push(size.unwrap_or(0) as isize);
            }
            template.bounds.push(template.values.len());
        }
        template
    }

    pub fn unknown_count(&self) -> usize {
        self.unknown.len()
    }

    /// Fills the gaps, in order.
    #[inline]
    pub fn complete(&self, supplied: &[i64]) -> Sizes<'_> {
        let mut values = SmallVec::from_slice(&self.values);
        for (&position, &size) in self.unknown.iter().zip(supplied) {
            values[position] = size as isize;
        }
        Sizes { values, bounds: &self.bounds }
    }
}

/// All that a plan depends on.
pub(crate) struct Sizes<'a> {
    values: SmallVec<[isize; MAX_INLINE_SIZES]>,
    bounds: &'a [usize],
}

impl Sizes<'_> {
    /// The extents of the destination.
    #[inline]
    pub fn destination(&self) -> &[usize] {
        bytemuck::cast_slice(self.group(0))
    }

    /// The extents of an input.
    #[inline]
    pub fn extents(&self, input: usize) -> &[usize] {
        bytemuck::cast_slice(self.group(2 * (input + 1)))
    }

    /// The strides of an input, in elements.
    #[inline]
    pub fn strides(&self, input: usize) -> &[isize] {
        self.group(2 * (input + 1) + 1)
    }

    #[inline]
    pub fn indices(&self) -> &[isize] {
        self.group(self.bounds.len() - 2)
    }

    #[inline]
    fn group(&self, group: usize) -> &[isize] {
        &self.values[self.bounds[group]..self.bounds[group + 1]]
    }
}

//! Weights that are packed once, for many convolutions.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use once_cell::race::{OnceBool, OnceBox};

use super::packing::FilterLayout;
use super::{FilterShape, padding};
use crate::kernels::layout::first_element;
use crate::kernels::micro::Buffer;
use crate::kernels::pacer::Pacer;
use crate::kernels::{Error, Packed};

/// Packed weights, and what plans have found out about them.
///
/// What is made on demand is made without a lock, so that no run waits for one whose deadline is
/// later.
#[derive(Debug)]
pub struct Filter {
    layout: FilterLayout,
    panels: Buffer,
    /// Found on demand, since few convolutions need to know.
    is_finite: OnceBool,
    /// Made on demand, since only the extents of an input tell whether it pays. `None` if the
    /// weights do not suit it.
    winograd: OnceBox<Option<Arc<WinogradWeights>>>,
}

/// A filter in the form that Winograd's method needs.
#[derive(Debug)]
pub(super) struct WinogradWeights {
    /// For each chunk of output channels and then each point, a matrix with the panels of the
    /// direct form.
    pub panels: Buffer,
    /// How much each input channel matters to the outputs, from 0 to 1.
    pub input_scales: Vec<f32>,
}

impl Filter {
    /// Packs a view. Strides count elements, and `bytes` starts with the lowest element that the
    /// view reaches.
    pub fn new(shape: &FilterShape, strides: &[isize], bytes: &[u8]) -> Result<Arc<Self>, Error> {
        let layout = FilterLayout::new(shape)?;
        let first = first_element(bytes, &layout.shape, strides, shape.element.size())?;
        let panels = Buffer::new(layout.bytes)?;
        // SAFETY: `bytes` holds the view, and the buffer has the size of the layout.
        unsafe { layout.pack(first, strides, panels.start(), &mut Pacer::default())? };
        Ok(Arc::new(Self { layout, panels, is_finite: OnceBool::new(), winograd: OnceBox::new() }))
    }

    pub(super) fn restore(shape: &FilterShape, parts: &[Bytes]) -> Result<Self, Error> {
        let layout = FilterLayout::new(shape)?;
        let panels = Buffer::restored(parts, layout.bytes)?;
        let filter = Self { layout, panels, is_finite: OnceBool::new(), winograd: OnceBox::new() };
        if let [_, transformed, input_scales] = parts {
            let weights = WinogradWeights {
                panels: Buffer::restored(&parts[1..], transformed.len())?,
                input_scales: bytemuck::pod_collect_to_vec(input_scales),
            };
            // No other filter has that form.
            filter.is_finite.get_or_init(|| true);
            filter.winograd.get_or_init(|| Box::new(Some(weights.into())));
        }
        Ok(filter)
    }

    pub(super) fn layout(&self) -> &FilterLayout {
        &self.layout
    }

    pub(super) fn panels(&self) -> *const u8 {
        self.panels.start()
    }

    /// Whether no weight is an infinity or a NaN.
    pub(super) fn is_finite(&self, pacer: &mut Pacer) -> Result<bool, Error> {
        self.is_finite.get_or_try_init(|| {
            // SAFETY: `Self::new` has packed the panels.
            unsafe { padding::are_all_finite(&self.layout, self.panels(), pacer) }
        })
    }

    /// The weights in Winograd's form, which must depend on nothing but the filter.
    pub(super) fn winograd(
        &self,
        make: impl FnOnce() -> Result<Option<WinogradWeights>, Error>,
    ) -> Result<Option<Arc<WinogradWeights>>, Error> {
        let weights = self.winograd.get_or_try_init(|| Ok(Box::new(make()?.map(Arc::new))))?;
        Ok(weights.clone())
    }
}

impl Packed for Filter {
    fn parts(&self) -> Vec<Cow<'_, [u8]>> {
        let mut parts = self.panels.parts();
        if let Some(Some(winograd)) = self.winograd.get() {
            parts.push(winograd.panels.bytes().into());
            parts.push(bytemuck::cast_slice(&winograd.input_scales).into());
        }
        parts
    }
}

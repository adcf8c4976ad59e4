//! Transforms a filter for Winograd's method.
#![allow(unsafe_code)]

use super::tiling::Tiling;
use super::{FLOAT, chunks, envelope};
use crate::kernels::Error;
use crate::kernels::conv::filter::{Filter, WinogradWeights};
use crate::kernels::conv::packing::FilterLayout;
use crate::kernels::layout::{checked_size, parts};
use crate::kernels::micro::{Buffer, Job, PanelLayout, Panels, Prefetch, Row, Rows, Segment};
use crate::kernels::pacer::Pacer;

/// The filter in the method's form, if it suits the method.
pub(super) fn transform(
    tiling: &dyn Tiling,
    filter: &Filter,
    pacer: &mut Pacer,
) -> Result<Option<WinogradWeights>, Error> {
    if !filter.is_finite(pacer)? {
        return Ok(None);
    }
    let Some(input_scales) = envelope::input_scales(filter) else {
        return Ok(None);
    };
    let panels = transform_panels(tiling, filter, pacer)?;
    Ok(Some(WinogradWeights { panels, input_scales }))
}

/// For each panel, the transform is itself a product: `[points, taps]` shares times `[taps, ..]`,
/// where a row is all of one tap's part of the panel.
fn transform_panels(
    tiling: &dyn Tiling,
    filter: &Filter,
    pacer: &mut Pacer,
) -> Result<Buffer, Error> {
    let FilterLayout { ref kernels, matrix: ref direct, taps, inputs, outputs, .. } =
        *filter.layout();
    let points = tiling.points();
    let mut shares = Vec::with_capacity(points * taps);
    for point in 0..points {
        shares.extend((0..taps).map(|tap| tiling.tap_share(point, tap) as f32));
    }

    let whole = PanelLayout::with_width(kernels, inputs, outputs, direct.width)?;
    let buffer = Buffer::new(checked_size([points, whole.bytes])?)?;
    for chunk in chunks(outputs) {
        let layout = PanelLayout::with_width(kernels, inputs, chunk.len(), direct.width)?;
        let chunk_start = buffer.start().wrapping_add(points * layout.offset(0, chunk.start));
        let row = |point| Row {
            lhs: (point * taps * FLOAT) as isize,
            output: (point * layout.bytes) as isize,
        };
        let rows: Rows = (0..points).map(row).collect();
        for panel in parts(chunk.clone(), layout.width) {
            pacer.spend(points * taps * inputs * layout.width)?;
            let job = Job {
                lhs: shares.as_ptr().cast(),
                rhs: Panels {
                    start: filter.panels().wrapping_add(direct.offset(0, panel.start)),
                    row_step: direct.offset(inputs, 0) as isize,
                    panel_step: (kernels.panel_width() * FLOAT) as isize,
                },
                output: chunk_start.wrapping_add(layout.offset(0, panel.start - chunk.start)),
                segments: &[Segment::leading(taps)],
                columns: inputs * layout.width,
                accumulate: false,
            };
            // SAFETY: the job reads one panel of the filter, and writes that panel of each point's
            // matrix.
            unsafe { kernels.multiply(&job, &rows, Prefetch::Nothing) };
        }
    }
    Ok(buffer)
}

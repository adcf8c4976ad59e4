//! Operators that read an image at coordinates that are data.

use tenon_frontend_common::compose::{Border, Filter};
use tenon_frontend_common::operands::shaped;
use tenon_ir::build::{Error, Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{ElementType, ensure};

use super::convolution::{
    biased, channels_first, channels_last, kernel_windows, spatial, tap_positions, window_counts,
};
use super::op;
use super::operands::Settings;

/// The most elements that one interpolated value may be made of.
const MAX_CORNERS: usize = 256;

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("AffineGrid", 20, affine_grid).in_compute_type(),
        op("DeformConv", 19, deform_conv).in_compute_type(),
        op("GridSample", 16, grid_sample),
    ]
}

/// A position along one axis that contributes to an interpolated value.
#[derive(Clone, Copy)]
pub(super) struct Tap<'b> {
    position: Val<'b>,
    weight: Val<'b>,
    is_inside: Val<'b>,
}

impl<'b> Tap<'b> {
    /// The taps around each coordinate, or without a filter the nearest one. Without a border,
    /// zeros lie outside.
    pub fn around(
        coordinates: Val<'b>,
        extent: Val<'b>,
        filter: Option<Filter>,
        border: Option<Border>,
    ) -> Vec<Self> {
        let Some(filter) = filter else {
            return vec![Self::at(coordinates.round(), coordinates.like(1), extent, border)];
        };
        let mut taps = Vec::new();
        for offset in 1 - filter.radius()..=filter.radius() {
            let whole = coordinates.floor() + offset;
            taps.push(Self::at(whole, filter.weight(whole - coordinates), extent, border));
        }
        taps
    }

    /// The tap at a coordinate that is a whole number.
    fn at(coordinate: Val<'b>, weight: Val<'b>, extent: Val<'b>, border: Option<Border>) -> Self {
        let position = coordinate.cast(ElementType::I64);
        let is_inside = match border {
            Some(_) => position.builder().boolean(true),
            None => position.greater_equal(0) & position.less(extent),
        };
        // A tap that lies outside is read too, before it is masked, so it needs a valid position.
        let position = border.unwrap_or(Border::Edge).fold(position, extent);
        Self { position, weight, is_inside }
    }
}

/// One weighted element of `x` for each way to pick a tap per axis. The taps are for the last axes
/// of `x`; its other axes are the first of `space`.
pub(super) fn corners<'b>(
    x: Val<'b>,
    taps: &[Vec<Tap<'b>>],
    space: &[Val<'b>],
) -> Result<Vec<Val<'b>>> {
    let mut picks = vec![Vec::<Tap>::new()];
    for choices in taps {
        picks = picks
            .iter()
            .flat_map(|picked| choices.iter().map(|&tap| [&picked[..], &[tap]].concat()))
            .collect();
        if picks.len() > MAX_CORNERS {
            return Err(Error::unsupported(format!(
                "interpolating more than {MAX_CORNERS} elements is not supported"
            )));
        }
    }
    let mut follows: Vec<_> = (0..x.rank()? - taps.len()).map(Some).collect();
    follows.resize(x.rank()?, None);

    let mut corners = Vec::new();
    for picked in picks {
        let positions: Vec<_> = picked.iter().map(|tap| tap.position).collect();
        let element = x.gather(&follows, &positions, space, false);
        let Tap { mut weight, mut is_inside, .. } = picked[0];
        for tap in &picked[1..] {
            weight = weight * tap.weight;
            is_inside = is_inside & tap.is_inside;
        }
        corners.push(is_inside.select(element * weight, 0));
    }
    Ok(corners)
}

pub(super) fn total<'b>(terms: &[Val<'b>]) -> Val<'b> {
    terms[1..].iter().fold(terms[0], |sum, &term| sum + term)
}

fn grid_sample<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [input, grid] = node.first()?;
    let aligns = node.attr_or("align_corners", false)?;
    let linear = Some(Filter::Linear);
    let cubic = Some(Filter::Cubic(-0.75));
    let modes = [
        ("linear", linear),
        ("bilinear", linear),
        ("nearest", None),
        ("cubic", cubic),
        ("bicubic", cubic),
    ];
    let mirror = if aligns { Border::Reflect } else { Border::Symmetric };
    let borders = [("zeros", None), ("border", Some(Border::Edge)), ("reflection", Some(mirror))];
    let filter = node.choice("mode", &modes)?;
    let border = node.choice("padding_mode", &borders)?;

    let computed = input.element()?.compute_type();
    let wide = if computed.is_float() { computed } else { ElementType::F64 };
    let x = input.cast(wide);
    let extents = spatial(input)?;
    let rank = extents.len();
    let mut expected = grid.dims()?;
    ensure!(expected.len() == rank + 2, "the grid {} does not fit the input {}", grid.ty(), x.ty());
    expected[0] = x.dim(0);
    expected[rank + 1] = x.builder().index(rank as i64);
    let grid = shaped(grid, &expected, "the grid")?.cast(wide);

    let mut taps = Vec::new();
    for (axis, &extent) in extents.iter().enumerate() {
        // The grid lists the last axis first, from -1 to 1.
        let shifted = channels_first(grid.slice(rank + 1, rank - 1 - axis, 1, 1)) + 1;
        let last = (extent - 1).cast(wide);
        let at = if aligns { shifted / 2 * last } else { (shifted * (last + 1) - 1) / 2 };
        taps.push(Tap::around(at, extent, filter, border));
    }
    let space = [&[x.dim(0), x.dim(1)], &expected[1..=rank]].concat();
    Ok(total(&corners(x, &taps, &space)?).cast(input.element()?))
}

fn affine_grid<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let theta = node.operand(0)?;
    let size = node.operand(1)?.unpack_indices()?;
    ensure!(matches!(size.len(), 4 | 5), "the size must have 4 or 5 values, not {}", size.len());
    let extents = &size[2..];
    let element = theta.element()?;
    let aligns = node.attr_or("align_corners", false)?;
    let rank = b.index(extents.len() as i64);
    let theta = shaped(theta, &[size[0], rank, rank + 1], "theta")?;

    // A row for each point of the grid: its coordinates from -1 to 1, the last axis first, and a 1
    // that picks up the translation.
    let ones = theta.like(1).broadcast(&[b.product(extents)]);
    let mut columns = Vec::new();
    for axis in (0..extents.len()).rev() {
        let at = b.positions(extents, axis).flatten().cast(element);
        let extent = extents[axis].cast(element);
        let from_0_to_2 = if aligns { at * 2 / (extent - 1).max(1) } else { (at * 2 + 1) / extent };
        columns.push(from_0_to_2 - 1);
    }
    columns.push(ones);
    let moved = b.stack(&columns, 1).matmul(theta.transpose(&[0, 2, 1]));
    Ok(moved.reshape(&[&[size[0]], extents, &[rank]].concat()))
}

/// Samples every tap of every window into columns, which the weights then multiply.
fn deform_conv<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [x, weights, offsets] = node.first()?;
    let extents = spatial(x)?;
    let windows = kernel_windows(node, x, weights)?;
    let groups = node.positive("group", Some(1))?;
    let offset_groups = node.positive("offset_group", Some(1))?;
    let batch = x.dim(0);
    let channels = x.dim(1);
    let filters = weights.dim(0);
    let one = b.index(1);
    let counts = window_counts(&extents, &windows)?;
    let rank = b.index(extents.len() as i64);
    let size = b.product(&spatial(weights)?);
    let places = b.product(&counts);
    let per_tap = |x: Val<'b>, values: Val<'b>, name| {
        let x = shaped(x, &[&[batch, offset_groups * size * values], &counts[..]].concat(), name)?;
        Ok(x.reshape(&[batch, offset_groups, one, size, values, places]))
    };

    let offsets = per_tap(offsets, rank, "the offsets")?;
    let element = x.element()?;
    let mut taps = Vec::new();
    for (axis, start) in tap_positions(&windows, &counts).into_iter().enumerate() {
        let at = start.cast(element) + offsets.slice(4, axis, 1, 1).squeeze(&[4]);
        taps.push(Tap::around(at, extents[axis], Some(Filter::Linear), None));
    }
    let leading = [batch, offset_groups, channels / offset_groups];
    let grouped = x.reshape(&[&leading, &extents[..]].concat());
    let mut columns = total(&corners(grouped, &taps, &[&leading[..], &[size, places]].concat())?);
    if let Some(mask) = node.optional_operand(4) {
        columns = columns * per_tap(mask, one, "the mask")?.squeeze(&[4]);
    }
    let depth = weights.dim(1) * size;
    let y = weights
        .reshape(&[groups, filters / groups, depth])
        .matmul(columns.reshape(&[batch, groups, depth, places]));
    let y = y.reshape(&[&[batch, filters], &counts[..]].concat());
    biased(channels_last(y), node.optional_operand(3)).map(channels_first)
}

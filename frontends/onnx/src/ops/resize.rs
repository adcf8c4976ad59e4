//! Resize and Upsample, one axis at a time.
//!
//! A coordinate's last bit can decide which element is nearest, so coordinates are computed as in
//! ONNX Runtime: in `f32`, with the same operations in the same order.

use tenon_frontend_common::compose::{Filter, Kernel, Resample};
use tenon_ir::ElementType::{F32, F64, I64};
use tenon_ir::build::{Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{Dense, Elementwise, ensure};

use super::op;
use super::operands::Settings;

/// How far from the middle between two elements a coordinate still counts as a tie, as in ONNX
/// Runtime.
const TIE_TOLERANCE: f64 = 1e-6;

/// How far rounding errors may leave an interpolated integer short of a whole number that it then
/// still counts as.
const WHOLE_TOLERANCE: f64 = 1e-5;

pub(super) fn rows() -> Vec<Lowering> {
    vec![op("Resize", 10, upsample), op("Resize", 11, resize), op("Upsample", 7, upsample)]
}

/// Where an output position lies in the input.
#[derive(Clone, Copy, PartialEq)]
enum Mapping {
    HalfPixel,
    HalfPixelSymmetric,
    PytorchHalfPixel,
    TfHalfPixel,
    AlignCorners,
    Asymmetric,
    Crop,
}

const MAPPINGS: &[(&str, Mapping)] = &[
    ("half_pixel", Mapping::HalfPixel),
    ("half_pixel_symmetric", Mapping::HalfPixelSymmetric),
    ("pytorch_half_pixel", Mapping::PytorchHalfPixel),
    ("tf_half_pixel_for_nn", Mapping::TfHalfPixel),
    ("align_corners", Mapping::AlignCorners),
    ("asymmetric", Mapping::Asymmetric),
    ("tf_crop_and_resize", Mapping::Crop),
];

#[derive(Clone, Copy, PartialEq)]
enum Rounding {
    HalfDown,
    HalfUp,
    Down,
    Up,
    /// Before opset 11: down when enlarging, and up when shrinking.
    ByScale,
}

const ROUNDINGS: &[(&str, Rounding)] = &[
    ("round_prefer_floor", Rounding::HalfDown),
    ("round_prefer_ceil", Rounding::HalfUp),
    ("floor", Rounding::Down),
    ("ceil", Rounding::Up),
];

/// How one axis changes.
struct Change<'b> {
    axis: usize,
    extent: Val<'b>,
    size: Val<'b>,
    scale: Val<'b>,
    /// For [`Mapping::Crop`]: the fractions of the axis at which the output starts and ends.
    region: Option<[Val<'b>; 2]>,
}

impl<'b> Change<'b> {
    fn by_scale(x: Val<'b>, axis: usize, scale: Val<'b>) -> Result<Self> {
        x.builder().check(scale.greater(0), "a scale must be positive, not {}", &[scale])?;
        let extent = x.dim(axis);
        let size = whole_number(scale)
            .map_or_else(|| (extent.cast(F32) * scale).cast(I64), |factor| extent * factor);
        Ok(Self { axis, extent, size, scale, region: None })
    }

    fn by_size(x: Val<'b>, axis: usize, size: Val<'b>) -> Self {
        let extent = x.dim(axis);
        let scale = if size == extent {
            x.builder().scalar(F32, 1)
        } else {
            size.cast(F32) / extent.cast(F32)
        };
        Self { axis, extent, size, scale, region: None }
    }

    fn coordinates(&self, mapping: Mapping) -> Val<'b> {
        let at = self.size.builder().iota(self.size).cast(F32);
        let is_single = self.size.equal(1);
        let extent = self.extent.cast(F32);
        let size = self.size.cast(F32);
        let scale = self.scale;
        let centred = (at + 0.5) / scale - 0.5;
        match (mapping, self.region) {
            (Mapping::HalfPixel, _) => centred,
            (Mapping::HalfPixelSymmetric, _) => {
                let offset = extent / 2 * (1.0 - size / (scale * extent));
                (offset.cast(F64) + (at.cast(F64) + 0.5) / scale.cast(F64) - 0.5).cast(F32)
            }
            (Mapping::PytorchHalfPixel, _) => is_single.select(0, centred),
            (Mapping::TfHalfPixel, _) => (at + 0.5) / scale,
            (Mapping::Asymmetric, _) => at / scale,
            (Mapping::AlignCorners, _) | (Mapping::Crop, None) => {
                is_single.select(0, at * (extent - 1) / (size - 1))
            }
            (Mapping::Crop, Some([start, end])) => {
                let spread = start * (extent - 1) + at * (end - start) * (extent - 1) / (size - 1);
                is_single.select((start + end) * 0.5 * (extent - 1), spread)
            }
        }
    }

    /// Skips an axis that stays as it is. Often only the run tells that the batch and the channels
    /// do.
    fn unless_idle(&self, x: Val<'b>, resize: impl Fn() -> Val<'b>) -> Result<Val<'b>> {
        let mut extents = x.dims()?;
        extents[self.axis] = self.size;
        let is_whole = self
            .region
            .map_or(x.builder().boolean(true), |[start, end]| start.equal(0) & end.equal(1));
        let shaped = |y: Val<'b>| Ok(vec![y.reshape(&extents)]);
        Ok(x.builder().if_else(
            self.scale.equal(1) & is_whole,
            || shaped(x),
            || shaped(resize()),
        )?[0]
            .reshape(&extents))
    }

    /// Whether nearest neighbours simply repeat each element.
    fn repeats(&self, mapping: Mapping, rounding: Rounding) -> bool {
        let repeats = match rounding {
            Rounding::Down | Rounding::ByScale => {
                matches!(mapping, Mapping::Asymmetric | Mapping::TfHalfPixel)
            }
            Rounding::HalfDown | Rounding::HalfUp => {
                matches!(mapping, Mapping::HalfPixel | Mapping::PytorchHalfPixel)
            }
            Rounding::Up => false,
        };
        repeats && whole_number(self.scale).is_some_and(|factor| self.size == self.extent * factor)
    }

    fn nearest(&self, x: Val<'b>, mapping: Mapping, rounding: Rounding) -> Val<'b> {
        let at = self.coordinates(mapping);
        let past_middle = at - at.floor() - 0.5;
        let rounded = match rounding {
            Rounding::HalfDown => past_middle.greater(TIE_TOLERANCE).select(at.ceil(), at.floor()),
            Rounding::HalfUp => past_middle.less(-TIE_TOLERANCE).select(at.floor(), at.ceil()),
            Rounding::Down => at.floor(),
            Rounding::Up => at.ceil(),
            Rounding::ByScale => self.scale.less(1).select(at.ceil(), at.floor()),
        };
        x.take(self.axis, rounded.cast(I64).clamp(0, self.extent - 1), false)
    }
}

/// Makes changes that only repeat elements, by one broadcast.
fn repeated<'b>(x: Val<'b>, changes: &[&Change<'b>]) -> Result<Val<'b>> {
    let mut spaced = Vec::new();
    let mut spread = Vec::new();
    let mut merged = x.dims()?;
    for (axis, extent) in merged.iter_mut().enumerate() {
        spaced.push(*extent);
        spread.push(*extent);
        if let Some(change) =
            changes.iter().find(|change| change.axis == axis && change.size != *extent)
        {
            spaced.push(extent.like(1));
            spread.push(change.scale.cast(I64));
            *extent = change.size;
        }
    }
    Ok(x.reshape(&spaced).broadcast(&spread).reshape(&merged))
}

fn whole_number(scale: Val) -> Option<i64> {
    let scale = scale.as_uniform()?.to_f64();
    (scale.fract() == 0.0 && (1.0..1e6).contains(&scale)).then_some(scale as i64)
}

/// An operand's elements, unless it is absent or empty, as opset 11 spells an absent one.
fn listed<'b>(operand: Option<Val<'b>>) -> Result<Option<Vec<Val<'b>>>> {
    Ok(operand.map(Val::unpack).transpose()?.filter(|values| !values.is_empty()))
}

fn by_scales<'b>(x: Val<'b>, axes: &[usize], scales: Vec<Val<'b>>) -> Result<Vec<Change<'b>>> {
    ensure!(
        scales.len() == axes.len(),
        "there are {} scales for {} axes",
        scales.len(),
        axes.len()
    );
    axes.iter()
        .zip(scales)
        .map(|(&axis, scale)| Change::by_scale(x, axis, scale.cast(F32)))
        .collect()
}

fn by_sizes<'b>(
    node: &Node<'b>,
    x: Val<'b>,
    axes: &[usize],
    sizes: Vec<Val<'b>>,
) -> Result<Vec<Change<'b>>> {
    ensure!(sizes.len() == axes.len(), "there are {} sizes for {} axes", sizes.len(), axes.len());
    for &size in &sizes {
        node.builder().check(size.greater_equal(0), "a size is negative: {}", &[size])?;
    }
    let changes: Vec<_> =
        axes.iter().zip(sizes).map(|(&axis, size)| Change::by_size(x, axis, size)).collect();
    let policies = [
        ("stretch", None),
        ("not_larger", Some(Elementwise::Min)),
        ("not_smaller", Some(Elementwise::Max)),
    ];
    let Some(pick) = node.choice("keep_aspect_ratio_policy", &policies)? else {
        return Ok(changes);
    };
    let scale =
        changes.iter().fold(changes[0].scale, |scale, change| scale.map2(pick, change.scale));
    let keeping_ratio = |change: Change<'b>| Change {
        scale,
        size: (change.extent.cast(F32) * scale + 0.5).cast(I64),
        ..change
    };
    Ok(changes.into_iter().map(keeping_ratio).collect())
}

fn upsample<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let scales = match node.optional_operand(1) {
        Some(scales) => scales,
        None => node.builder().constant(Dense::vector(F32, node.attr::<Vec<f64>>("scales")?)),
    };
    let changes = by_scales(x, &(0..x.rank()?).collect::<Vec<_>>(), scales.unpack()?)?;
    interpolate(node, x, &changes, Mapping::Asymmetric, Rounding::ByScale)
}

fn resize<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let mapping = node.choice("coordinate_transformation_mode", MAPPINGS)?;
    let axes = node.axes(4, x.rank()?)?.unwrap_or((0..x.rank()?).collect());
    let mut changes = match (listed(node.optional_operand(2))?, listed(node.optional_operand(3))?) {
        (Some(scales), None) => by_scales(x, &axes, scales)?,
        (None, Some(sizes)) => by_sizes(node, x, &axes, sizes)?,
        _ => {
            return Err(tenon_ir::build::Error::invalid(
                "exactly one of 'scales' and 'sizes' must be given",
            ));
        }
    };
    if mapping == Mapping::Crop {
        let region = node.operand(1)?.cast(F32).unpack()?;
        ensure!(
            region.len() == 2 * axes.len(),
            "'roi' has {} values for {} axes",
            region.len(),
            axes.len()
        );
        for (at, change) in changes.iter_mut().enumerate() {
            change.region = Some([region[at], region[axes.len() + at]]);
        }
    }
    interpolate(node, x, &changes, mapping, node.choice("nearest_mode", ROUNDINGS)?)
}

fn interpolate<'b>(
    node: &Node<'b>,
    x: Val<'b>,
    changes: &[Change<'b>],
    mapping: Mapping,
    rounding: Rounding,
) -> Result<Val<'b>> {
    let linear = Some(Filter::Linear);
    let cubic = Some(Filter::Cubic(node.attr_or("cubic_coeff_a", -0.75)?));
    let filter = node.choice(
        "mode",
        &[("nearest", None), ("linear", linear), ("bilinear", linear), ("cubic", cubic)],
    )?;
    let antialias = node.attr_or("antialias", false)?;
    let excludes_outside = node.attr_or("exclude_outside", false)?;
    let element = x.element()?;
    let rank = x.rank()?;
    let is_repeat = |change: &&Change| filter.is_none() && change.repeats(mapping, rounding);
    let (repeats, changes): (Vec<_>, Vec<_>) = changes.iter().partition(is_repeat);
    let mut y = match filter {
        None => repeated(x, &repeats)?,
        Some(_) if element.is_float() => x.promoted(),
        Some(_) => x.cast(F64),
    };
    let mut is_outside = node.builder().boolean(false);
    for change in changes {
        let at = change.coordinates(mapping);
        let scale = antialias.then(|| change.scale.min(1));
        y = change.unless_idle(y, || match filter {
            Some(filter) => {
                // For integers the weights are `f64`, in which they add up to 1, so that a flat
                // image stays flat.
                let widened = |x: Val<'b>| if element.is_float() { x } else { x.cast(F64) };
                y.resample(
                    change.axis,
                    widened(at),
                    &Kernel { filter, scale: scale.map(widened), excludes_outside },
                )
            }
            None => change.nearest(y, mapping, rounding),
        })?;
        if change.region.is_some() {
            is_outside = is_outside
                | (at.less(0) | at.greater((change.extent - 1).cast(F32))).along(change.axis, rank);
        }
    }
    let y = is_outside.select(node.attr_or("extrapolation_value", 0.0)?, y);
    Ok(match filter {
        Some(_) if element.is_float() => y.cast(element),
        // ONNX Runtime truncates here, as the cast does, and rounds with antialiasing.
        Some(Filter::Linear) if !antialias => {
            (y + y.less(0).select(y.like(-WHOLE_TOLERANCE), WHOLE_TOLERANCE)).cast(element)
        }
        Some(_) => y.round().cast(element),
        None => y,
    })
}

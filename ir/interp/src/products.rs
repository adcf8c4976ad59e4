//! Sums of products: matmul and the two convolutions. Floats are summed in `f64`, and integers
//! wrap.

use tenon_ir::{ElementType, Elementwise, Number};
use tenon_runtime::host::Tensor;

use crate::Result;
use crate::array::{
    Elements, Output, Shape, count, for_each_position, offset_of, strides, tabulate,
};
use crate::meter::{Block, Meter};

/// A result under construction, to which multiples of the rows of `weights` are added.
struct Sums<'a> {
    meter: &'a Meter<'a>,
    element: ElementType,
    shape: Shape,
    /// Both hold the bits of `f64` or of `i64` values.
    weights: Block<u64>,
    sums: Block<u64>,
}

impl<'a> Sums<'a> {
    fn new(meter: &'a Meter, x: &Tensor, weights: &Tensor, shape: Shape) -> Result<Self> {
        let element = x.element_type();
        let numeric = weights.element_type() == element && Elementwise::Mul.accepts(element);
        ensure!(numeric, "{x:?} and {weights:?} cannot be multiplied");
        let mut wide = meter.zeroed(weights.len())?;
        for (offset, slot) in wide.items.iter_mut().enumerate() {
            meter.spend(1)?;
            *slot = match weights.at(offset) {
                Number::Float(weight) => weight.to_bits(),
                Number::Int(weight) => weight as u64,
            };
        }
        Ok(Self { meter, element, weights: wide, sums: meter.zeroed(count(&shape))?, shape })
    }

    /// `sums[to..][..len] += factor * weights[from..][..len]`
    fn add(&mut self, to: usize, factor: Number, from: usize, len: usize) -> Result<()> {
        let pairs = self.sums.items[to..][..len].iter_mut().zip(&self.weights.items[from..][..len]);
        match factor {
            Number::Float(factor) => {
                pairs.for_each(|(sum, &w)| {
                    *sum = (f64::from_bits(*sum) + factor * f64::from_bits(w)).to_bits()
                });
            }
            Number::Int(factor) => {
                pairs.for_each(|(sum, &w)| *sum = sum.wrapping_add(w.wrapping_mul(factor as u64)))
            }
        }
        self.meter.spend(1 + len / 16)
    }

    fn finish(self) -> Result<Tensor<'static>> {
        let wide = if self.element.is_float() { ElementType::F64 } else { ElementType::I64 };
        tabulate(self.meter, self.element, &self.shape, |i| {
            Ok(self.element.encode(wide.decode(self.sums.items[i])))
        })
    }
}

pub fn matmul(meter: &Meter, a: &Tensor, b: &Tensor) -> Result<Tensor<'static>> {
    let (&[ref batch @ .., m, k], &[ref b_batch @ .., b_k, n]) = (a.shape(), b.shape()) else {
        fail!("{a:?} and {b:?} are not both matrices")
    };
    ensure!(batch == b_batch && k == b_k, "cannot multiply {a:?} by {b:?}: their extents differ");
    let mut sums = Sums::new(meter, a, b, batch.iter().copied().chain([m, n]).collect())?;
    for offset in 0..a.len() {
        let row = offset / k;
        let inner = offset % k;
        sums.add(row * n, a.at(offset), (row / m * k + inner) * n, n)?;
    }
    sums.finish()
}

/// The attributes that both convolutions have.
pub struct Geometry<'a> {
    pub strides: &'a [usize],
    pub dilations: &'a [usize],
    pub groups: usize,
}

/// The extents of `x: [images, space.., channels]` and `w: [window.., rows, columns]`.
struct Extents<'a> {
    images: usize,
    space: &'a [usize],
    channels: usize,
    window: &'a [usize],
    rows: usize,
    columns: usize,
}

impl Geometry<'_> {
    pub fn conv(
        &self,
        meter: &Meter,
        x: &Tensor,
        w: &Tensor,
        pads: &[Tensor],
    ) -> Result<Tensor<'static>> {
        let Extents { images, space, channels, window, rows, columns } =
            self.extents(x, w, pads)?;
        let grouped =
            rows.checked_mul(self.groups) == Some(channels) && columns.is_multiple_of(self.groups);
        ensure!(grouped, "the channels of {x:?} and {w:?} do not make {} groups", self.groups);
        let mut lows = Vec::new();
        let mut out = Shape::new();
        for (axis, [low, high]) in pads.as_chunks().0.iter().enumerate() {
            let padded = space[axis] as i128 + low.size()? as i128 + high.size()? as i128;
            let span = (window[axis] as i128 - 1) * self.dilations[axis] as i128 + 1;
            let fitting =
                if padded < span { 0 } else { (padded - span) / self.strides[axis] as i128 + 1 };
            out.push(fitting.try_into().unwrap_or(usize::MAX));
            lows.push(low.index()?);
        }
        let shape: Shape = [&[images], &out[..], &[columns]].concat().into();
        if w.is_empty() {
            return Output::new(meter, x.element_type(), &shape)?.finish();
        }
        let mut sums = Sums::new(meter, x, w, shape)?;
        let width = columns / self.groups;
        let padding = x.element_type().convert(Number::Int(0));
        self.for_each_tap(meter, images, [&out, window, space], &lows, |pixel, tap, source| {
            (0..channels).try_for_each(|channel| {
                let factor = source.map_or(padding, |source| x.at(source * channels + channel));
                let first = channel / rows * width;
                let row = tap * rows + channel % rows;
                sums.add(pixel * columns + first, factor, row * columns + first, width)
            })
        })?;
        sums.finish()
    }

    pub fn conv_transpose(
        &self,
        meter: &Meter,
        x: &Tensor,
        w: &Tensor,
        pads: &[Tensor],
    ) -> Result<Tensor<'static>> {
        let Extents { images, space, channels, window, rows, columns } =
            self.extents(x, w, pads)?;
        let grouped = rows == channels && channels.is_multiple_of(self.groups);
        ensure!(grouped, "the channels of {x:?} and {w:?} do not make {} groups", self.groups);
        let pairs = pads.as_chunks().0.iter().map(|[low, out]| Ok((low.index()?, out.size()?)));
        let (lows, out): (Vec<_>, Shape) = pairs.collect::<Result<_>>()?;
        let filters = columns.saturating_mul(self.groups);
        let shape: Shape = [&[images], &out[..], &[filters]].concat().into();
        if w.is_empty() {
            return Output::new(meter, x.element_type(), &shape)?.finish();
        }
        let mut sums = Sums::new(meter, x, w, shape)?;
        self.for_each_tap(meter, images, [space, window, &out], &lows, |pixel, tap, target| {
            let Some(target) = target else { return Ok(()) };
            (0..channels).try_for_each(|channel| {
                let to = target * filters + channel / (channels / self.groups) * columns;
                sums.add(
                    to,
                    x.at(pixel * channels + channel),
                    (tap * rows + channel) * columns,
                    columns,
                )
            })
        })?;
        sums.finish()
    }

    fn extents<'t>(&self, x: &'t Tensor, w: &'t Tensor, pads: &[Tensor]) -> Result<Extents<'t>> {
        let (&[images, ref space @ .., channels], &[ref window @ .., rows, columns]) =
            (x.shape(), w.shape())
        else {
            fail!("cannot convolve {x:?} with {w:?}")
        };
        let per_axis = [window.len(), self.strides.len(), self.dilations.len()] == [space.len(); 3];
        ensure!(
            per_axis && pads.len() == 2 * space.len(),
            "cannot convolve {x:?} with {w:?}: their ranks differ"
        );
        let mut steps = self.strides.iter().chain(self.dilations).chain([&self.groups]);
        ensure!(
            steps.all(|&step| step as i64 > 0),
            "strides, dilations and groups must be positive"
        );
        Ok(Extents { images, space, channels, window, rows, columns })
    }

    /// Visits each pixel `i` of the images on the `coarse` grid and each tap `k` of the window,
    /// with the pixel `i * stride + k * dilation - low` on the `fine` grid if there is one. All
    /// three are row-major offsets.
    fn for_each_tap(
        &self,
        meter: &Meter,
        images: usize,
        [coarse, window, fine]: [&[usize]; 3],
        lows: &[i64],
        mut visit: impl FnMut(usize, usize, Option<usize>) -> Result<()>,
    ) -> Result<()> {
        let fine_strides = strides(&[&[images], fine].concat());
        for_each_position(meter, &[&[images], coarse].concat(), |pixel, i| {
            for_each_position(meter, window, |tap, k| {
                let along = |axis: usize| {
                    let steps = i[axis + 1] as i128 * self.strides[axis] as i128;
                    let index = steps + k[axis] as i128 * self.dilations[axis] as i128
                        - i128::from(lows[axis]);
                    usize::try_from(index).ok().filter(|&index| index < fine[axis])
                };
                let position: Option<Shape> =
                    [Some(i[0])].into_iter().chain((0..fine.len()).map(along)).collect();
                visit(pixel, tap, position.map(|position| offset_of(position, &fine_strides)))
            })
        })
    }
}

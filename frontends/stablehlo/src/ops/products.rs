//! `dot_general` and `convolution`.

use super::prelude::*;

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        Lowering::new("dot_general", dot_general),
        Lowering::new("dot", |node| {
            factors(node).and_then(|[x, y]| Ok(x.matmul(y).cast(declared_element(node)?)))
        }),
        Lowering::new("convolution", |node| convolution(node, fixed_sizes(node, "padding")?)),
        Lowering::new("dynamic_conv", |node| convolution(node, given_sizes(node, 2)?)),
    ]
}

/// The two operands, in a type that is no narrower than they or the result are.
fn factors<'b>(node: &Node<'b>) -> Result<[Val<'b>; 2]> {
    let [x, y] = node.first()?;
    let elements =
        [x.element()?, y.element()?, declared_element(node)?].map(ElementType::compute_type);
    let parts = elements.map(ElementType::part_type);
    let widest = parts.into_iter().max_by_key(|element| (element.is_float(), element.bits()));
    let mut element =
        widest.filter(|&element| element != ElementType::Bool).unwrap_or(ElementType::I64);
    if parts != elements {
        element = element.complex_type().expect("the widest is the part of a complex type");
    }
    Ok([x.cast(element), y.cast(element)])
}

/// The axes of one operand of `dot_general`, by their part in it.
struct Side<'b> {
    x: Val<'b>,
    extents: Vec<Val<'b>>,
    batch: Vec<usize>,
    inner: Vec<usize>,
    free: Vec<usize>,
}

impl<'b> Side<'b> {
    fn new(node: &Node<'b>, name: &str, x: Val<'b>) -> Result<Self> {
        let rank = x.rank()?;
        let batch = axes(node, &format!("{name}_batching_dimensions"), rank)?;
        let inner = axes(node, &format!("{name}_contracting_dimensions"), rank)?;
        Ok(Self { x, extents: x.dims()?, free: other_axes(rank, &[&batch, &inner]), batch, inner })
    }

    fn extents(&self, axes: &[usize]) -> Vec<Val<'b>> {
        pick(&self.extents, axes)
    }

    fn matrices(&self, rows: &[usize], columns: &[usize]) -> Val<'b> {
        let matrix = [rows, columns].map(|axes| self.x.builder().product(&self.extents(axes)));
        let sizes = [&self.extents(&self.batch)[..], &matrix].concat();
        self.x.transpose(&[&self.batch, rows, columns].concat()).reshape(&sizes)
    }
}

fn dot_general<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, y] = factors(node)?;
    let left = Side::new(node, "lhs", x)?;
    let right = Side::new(node, "rhs", y)?;
    check_shapes(&left.extents(&left.batch), &right.extents(&right.batch), "the operands")?;
    check_shapes(&left.extents(&left.inner), &right.extents(&right.inner), "the operands")?;
    let x = left.matrices(&left.free, &left.inner);
    let y = right.matrices(&right.inner, &right.free);
    let product = if left.inner.is_empty() { x * y } else { x.matmul(y) };
    let sizes =
        [left.extents(&left.batch), left.extents(&left.free), right.extents(&right.free)].concat();
    Ok(product.reshape(&sizes).cast(declared_element(node)?))
}

/// The axes of a convolution's tensor, in the order of the attributes named by `parts`.
fn layout(node: &Node, tensor: &str, parts: [&str; 3], rank: usize) -> Result<Vec<usize>> {
    let mut order = Vec::new();
    for part in parts {
        match part {
            "spatial" => order.extend(axes(node, &format!("{tensor}_spatial_dimensions"), rank)?),
            _ => order.push(node.attr(&format!("{tensor}_{part}_dimension"))?),
        }
    }
    ensure!(
        order.len() == rank && other_axes(rank, &[&order]).is_empty(),
        "{order:?} are not the axes of the {tensor}"
    );
    Ok(order)
}

/// A stride or dilation for each spatial axis.
fn steps(node: &Node, name: &str, rank: usize) -> Result<Vec<usize>> {
    let steps = per_axis(ints(node, name)?, rank, name)?;
    ensure!(
        steps.iter().all(|&step| step > 0),
        "attribute '{name}' must be positive, not {steps:?}"
    );
    Ok(steps.into_iter().map(|step| step as usize).collect())
}

/// A convolution with its channels last.
struct Convolution<'b> {
    x: Val<'b>,
    weights: Val<'b>,
    padding: Vec<(Val<'b>, Val<'b>)>,
    strides: Vec<usize>,
    dilations: Vec<usize>,
    groups: usize,
}

fn convolution<'b>(node: &Node<'b>, padding: Vec<Val<'b>>) -> Result<Val<'b>> {
    const DATA: [&str; 3] = ["batch", "spatial", "feature"];
    let [x, weights] = factors(node)?;
    let rank = x.rank()?;
    let x = x.transpose(&layout(node, "input", DATA, rank)?);
    let weights = weights.transpose(&layout(
        node,
        "kernel",
        ["spatial", "input_feature", "output_feature"],
        rank,
    )?);
    let reversed =
        ints(node, "window_reversal")?.into_iter().enumerate().filter(|&(_, flag)| flag != 0);
    let batch_groups: usize = node.attr("batch_group_count")?;
    let groups: usize = node.attr("feature_group_count")?;
    ensure!(batch_groups.min(groups) == 1, "one of the two group counts must be 1, and neither 0");
    let convolution = Convolution {
        x: if batch_groups > 1 { batch_as_channels(x, batch_groups)? } else { x },
        weights: reversed.fold(weights, |weights, (axis, _)| weights.reverse(axis)),
        padding: pairs(padding, rank - 2)?,
        strides: steps(node, "window_strides", rank - 2)?,
        dilations: steps(node, "rhs_dilation", rank - 2)?,
        groups: groups.max(batch_groups),
    };
    let spacing = steps(node, "lhs_dilation", rank - 2)?;
    let result = match spacing.iter().max() {
        None => convolution.pointwise(),
        Some(1) => convolution.plain(),
        Some(_) => convolution.spread(&spacing)?,
    };
    let targets = layout(node, "output", DATA, rank)?;
    let mut order = Vec::from_iter(0..rank);
    order.sort_by_key(|&axis| targets[axis]);
    Ok(result.transpose(&order).cast(declared_element(node)?))
}

/// Makes each group of the batch a group of channels.
fn batch_as_channels(x: Val, groups: usize) -> Result<Val> {
    let mut sizes = x.dims()?;
    let last = x.rank()? - 1;
    sizes[0] = sizes[0] / groups;
    let grouped = x.reshape(&[&[sizes[0].like(groups)], &sizes[..]].concat()).move_axis(0, last);
    sizes[last] = sizes[last] * groups;
    Ok(grouped.reshape(&sizes))
}

impl<'b> Convolution<'b> {
    /// Without spatial axes.
    fn pointwise(&self) -> Val<'b> {
        let none = self.x.builder().index(0);
        self.x
            .unsqueeze(&[1])
            .conv(self.weights.unsqueeze(&[0]), &[(none, none)], &[1], &[1], self.groups)
            .squeeze(&[1])
    }

    /// Negative padding crops the input, and then the padding at its other end.
    fn plain(&self) -> Val<'b> {
        let mut x = self.x;
        let mut added = Vec::new();
        for (&(low, high), axis) in self.padding.iter().zip(1..) {
            let kept = x.dim(axis) + low.min(0) + high.min(0);
            x = x.slice(axis, (-low.min(0)).min(x.dim(axis)), kept.max(0), 1);
            added.push(((low + kept.min(0)).max(0), (high + kept.min(0)).max(0)));
        }
        x.conv(self.weights, &added, &self.strides, &self.dilations, self.groups)
    }

    /// With the input's elements `spacing` apart, this is a transposed convolution by the mirrored
    /// weights.
    fn spread(&self, spacing: &[usize]) -> Result<Val<'b>> {
        let b = self.x.builder();
        let rank = spacing.len();
        let window = &self.weights.dims()?[..rank];
        let inputs = self.weights.dim(rank);
        let groups = b.index(self.groups as i64);
        let outputs = self.weights.dim(rank + 1) / self.groups;
        let mirrored = (0..rank).fold(self.weights, Val::reverse);
        let grouped = mirrored
            .reshape(&[window, &[inputs, groups, outputs]].concat())
            .move_axis(rank + 1, rank);
        let weights = grouped.reshape(&[window, &[groups * inputs, outputs]].concat());
        let place = |axis: usize| {
            let (low, high) = self.padding[axis];
            let reach = (window[axis] - 1) * self.dilations[axis];
            let extent = ((self.x.dim(axis + 1) - 1) * spacing[axis] + 1).max(0);
            (reach - low, (extent + low + high - reach).max(0))
        };
        let placement: Vec<_> = (0..rank).map(place).collect();
        let dense =
            self.x.conv_transpose(weights, &placement, spacing, &self.dilations, self.groups);
        let strided = |x: Val<'b>, (&stride, axis): (&usize, usize)| {
            x.slice(axis, 0, x.dim(axis).ceil_div(stride), stride)
        };
        Ok(self.strides.iter().zip(1..).fold(dense, strided))
    }
}

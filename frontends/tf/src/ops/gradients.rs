//! The ops that the gradient of a dense or recurrent network adds to a graph.

use tenon_frontend_common::operands::other_axes;

use super::activations::{SELU_SCALE, SELU_SCALED_ALPHA};
use super::arithmetic::square;
use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    vec![
        binary("TanhGrad", |y, dy| dy * (1.0 - y * y)),
        binary("SigmoidGrad", |y, dy| dy * y * (1.0 - y)),
        of_result("SqrtGrad", |y, dy| dy.equal(0).select(0, 0.5 * dy / y)),
        of_result("RsqrtGrad", |y, dy| dy.equal(0).select(0, -0.5 * (dy * y) * (y * y))),
        of_result("ReciprocalGrad", |y, dy| dy.equal(0).select(0, -dy * y * y)),
        of_result("InvGrad", |y, dy| dy.equal(0).select(0, -dy * y * y)),
        binary("ReluGrad", |dy, x| dy * x.greater(0).select(x.like(1), 0)),
        binary("Relu6Grad", |dy, x| dy * (x.greater(0) & x.less(6)).select(x.like(1), 0)),
        binary("EluGrad", |dy, y| y.less(0).select((y + 1) * dy, dy)),
        binary("SeluGrad", |dy, y| y.less(0).select(dy * (y + SELU_SCALED_ALPHA), dy * SELU_SCALE)),
        binary("SoftplusGrad", |dy, x| dy * x.sigmoid()),
        binary("SoftsignGrad", |dy, x| dy / square(x.abs() + 1)),
        op("LeakyReluGrad", leaky_relu).returns("T=f32").in_compute_type(),
        op("BiasAddGrad", bias_add),
        multi("BroadcastGradientArgs", "r0:T=i32 r1:T=i32", broadcast_axes),
        multi("ConcatOffset", "N*shape_type=i32", concat_offsets),
    ]
}

/// A formula in the forward op's result and the gradient. A complex result is conjugated.
fn of_result(name: &'static str, formula: for<'b> fn(Val<'b>, Val<'b>) -> Val<'b>) -> Row {
    binary(name, move |y, dy| formula(y.conj(), dy))
}

fn leaky_relu<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [dy, x] = node.first()?;
    Ok(x.greater(0).select(dy, dy * node.attr_or("alpha", f64::from(0.2f32))?))
}

fn bias_add<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let dy = node.operand(0)?;
    let channels = channel_axis(node, dy.rank()?)?;
    Ok(dy.sum(&other_axes(dy.rank()?, &[&[channels]]), false))
}

/// For each of two shapes, the axes of their broadcast on which it has extent 1; none if the shapes
/// are equal.
fn broadcast_axes<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let [left, right] = node.first()?;
    let shapes = [left.unpack_indices()?, right.unpack_indices()?];
    let element = left.element()?;
    if shapes[0] == shapes[1] {
        return Ok(vec![b.shape(&[]).cast(element); 2]);
    }
    let rank = shapes[0].len().max(shapes[1].len());
    let mut differ = b.boolean(shapes[0].len() != shapes[1].len());
    let aligned = shapes.map(|shape| [vec![b.index(1); rank - shape.len()], shape].concat());
    for (&x, &y) in aligned[0].iter().zip(&aligned[1]) {
        b.check(
            x.equal(y) | x.equal(1) | y.equal(1),
            "the extents {} and {} do not broadcast",
            &[x, y],
        )?;
        differ = differ | x.not_equal(y);
    }
    let axes = |shape: Vec<Val<'b>>| {
        let mask =
            b.pack(&shape.into_iter().map(|extent| extent.equal(1) & differ).collect::<Vec<_>>());
        let Some(known) = mask.as_constant() else {
            return mask.nonzero().flatten().cast(element);
        };
        let axes = (0..rank).filter(|&axis| known.bits(axis) != 0);
        b.constant(tenon_ir::Dense::vector(element, axes))
    };
    Ok(aligned.map(axes).into())
}

fn concat_offsets<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let [axis, first] = node.first()?;
    let rank = first.unpack()?.len();
    let on_axis = b.iota(rank).equal(axis_in(axis.int()?, rank)?);
    let advance =
        |end: &mut Val<'b>, &shape| Some(std::mem::replace(end, *end + on_axis.select(shape, 0)));
    Ok(node.operands()[1..].iter().scan(first.full_like(0), advance).collect())
}

//! TensorFlow's conventions for operands and attributes, which all families share.

use tenon_ir::{Attr, Number};

use super::prelude::*;

/// The element type of a result: what the attribute `name` says or, if it is omitted, what the op
/// declares.
pub(super) fn result_element(node: &Node, name: &str, position: usize) -> Result<ElementType> {
    let declared = node.declared_types().get(position).and_then(|ty| match ty {
        Type::Variant(item) => item.as_ref()?.element(),
        _ => ty.element(),
    });
    match (node.optional_attr::<&Attr>(name)?, declared) {
        (Some(Attr::Type(ty)), _) => {
            Err(Error::unsupported(format!("elements of type {ty} are not supported")))
        }
        (None, Some(element)) => Ok(element),
        _ => node.attr(name),
    }
}

/// The axis of `x` that an operand names.
pub(super) fn axis_of(x: Val, axis: Val) -> Result<usize> {
    let rank = x.rank()?;
    axis_in(axis.int()?, rank)
}

/// The axes of `x` that an operand lists.
pub(super) fn axes_of(x: Val, axes: Val) -> Result<Vec<usize>> {
    let rank = x.rank()?;
    axes.ints()?.into_iter().map(|axis| axis_in(axis, rank)).collect()
}

/// The `N` integers of an operand, as indices.
pub(super) fn indices_of<const N: usize>(x: Val) -> Result<[Val; N]> {
    x.unpack_indices()?
        .try_into()
        .map_err(|_| Error::invalid(format!("expected {N} integers, found {}", x.ty())))
}

/// The rows of a matrix of two columns, such as the amounts to pad by.
pub(super) fn pairs(matrix: Val) -> Result<Vec<(Val, Val)>> {
    ensure!(
        matches!(*matrix.static_shape()?, [_, 2]),
        "expected a matrix of two columns, found {}",
        matrix.ty()
    );
    let amounts = matrix.unpack_indices()?;
    for &amount in &amounts {
        matrix.builder().check(
            amount.greater_equal(0),
            "a padding or crop is negative: {}",
            &[amount],
        )?;
    }
    Ok(amounts.chunks(2).map(|pair| (pair[0], pair[1])).collect())
}

/// A shape operand, in which -1 is an unknown extent; `None` for the scalar -1, which is an unknown
/// rank.
pub(super) fn partial_shape(shape: Val) -> Result<Option<Vec<Val>>> {
    (shape.rank()? > 0).then(|| shape.unpack_indices()).transpose()
}

/// An attribute such as `#tf.shape<?x4>`, as [`partial_shape`] gives it.
pub(super) fn shape_attr<'b>(node: &Node<'b>, name: &str) -> Result<Option<Vec<Val<'b>>>> {
    let Some(attr) = node.optional_attr::<&Attr>(name)? else {
        return Ok(None);
    };
    let shape = declared_shape(attr)
        .ok_or_else(|| Error::invalid(format!("attribute '{name}' cannot be {attr}")))?;
    Ok(shape.map(|shape| shape.into_iter().map(|extent| node.builder().index(extent)).collect()))
}

/// The extents in such an attribute, if it is one and tells the rank.
pub(crate) fn declared_shape(attr: &Attr) -> Option<Option<Vec<i64>>> {
    let Attr::Opaque(text) = attr else {
        return None;
    };
    let extents = text.strip_prefix("#tf.shape<")?.strip_suffix('>')?;
    if extents == "*" {
        return Some(None);
    }
    let extent = |text: &str| if text == "?" { Some(-1) } else { text.parse().ok() };
    extents.split_terminator('x').map(extent).collect::<Option<_>>().map(Some)
}

/// The least and the greatest finite value of a type.
pub(super) fn finite_range(element: ElementType) -> (Number, Number) {
    element.integer_range().map(|(least, most)| (least.into(), most.into())).unwrap_or_else(|| {
        let most = element.decode(element.encode(f64::INFINITY.into()) - 1).to_f64();
        ((-most).into(), most.into())
    })
}

/// The position of the channels, by the attribute `data_format`.
pub(super) fn channel_axis(node: &Node, rank: usize) -> Result<usize> {
    ensure!(rank >= 2, "expected a tensor with a batch and channels, found rank {rank}");
    match node.attr_or("data_format", "NHWC")? {
        "NHWC" | "NDHWC" | "CHANNELS_LAST" => Ok(rank - 1),
        "NCHW" | "NCDHW" | "CHANNELS_FIRST" => Ok(1),
        other => Err(Error::unsupported(format!("the data format {other:?} is not supported"))),
    }
}

/// A vector with one element per channel of `x`, shaped to broadcast against it.
pub(super) fn per_channel<'b>(vector: Val<'b>, x: Val<'b>, axis: usize) -> Result<Val<'b>> {
    check_shapes(&vector.dims()?, &[x.dim(axis)], "a vector of parameters and the channels")?;
    Ok(vector.along(0, x.rank()? - axis))
}

/// Which tuples of `indices` lie inside `x`, if the node is to skip the others rather than fail.
pub(super) fn tuples_to_keep<'b>(
    node: &Node,
    x: Val<'b>,
    indices: Val<'b>,
) -> Result<Option<Val<'b>>> {
    match node.attr_or("bad_indices_policy", "")? {
        "" | "DEFAULT" | "ERROR" => return Ok(None),
        "IGNORE" => {}
        other => return Err(Error::invalid(format!("there is no bad_indices_policy {other:?}"))),
    }
    let last = axis_in(-1, indices.rank()?)?;
    let extents = x.builder().shape(&x.dims()?).slice(0, 0, indices.dim(last), 1);
    let indices = indices.cast(ElementType::I64);
    let is_inside = indices.greater_equal(0) & indices.less(extents);
    Ok(Some(is_inside.reduce(Elementwise::And, &[last], false)))
}

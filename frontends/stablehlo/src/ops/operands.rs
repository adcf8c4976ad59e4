//! Reads what many ops have: lists of axes and sizes, operands of one shape, and a declared result.

use tenon_ir::limits::{MAX_EXTENT, MAX_RANK};
use tenon_ir::{Number, TensorType, Type};

use super::prelude::*;

/// How far [`as_index`] looks into the arithmetic behind a scalar.
const MAX_LIFTED_DEPTH: usize = 8;

/// An attribute with one or two integers per axis. One that is missing is empty.
pub(super) fn ints(node: &Node, name: &str) -> Result<Vec<i64>> {
    let Some(dense) = node.optional_attr::<&Dense>(name)? else {
        return Ok(Vec::new());
    };
    let is_modest = |int: &i64| (-MAX_EXTENT..=MAX_EXTENT).contains(int);
    let read = || dense.numbers().map(|number| Number::to_i64(number).filter(is_modest)).collect();
    let ints = if dense.len() <= 2 * MAX_RANK { read() } else { None };
    ints.ok_or_else(|| {
        Error::invalid(format!("attribute '{name}' must be a short list of integers"))
    })
}

/// An attribute that lists distinct axes of a tensor of `rank`.
pub(super) fn axes(node: &Node, name: &str, rank: usize) -> Result<Vec<usize>> {
    let ints = ints(node, name)?;
    let is_new = |position: usize| {
        (0..rank as i64).contains(&ints[position]) && !ints[..position].contains(&ints[position])
    };
    ensure!(
        (0..ints.len()).all(is_new),
        "attribute '{name}' must hold distinct axes below {rank}, not {ints:?}"
    );
    Ok(ints.into_iter().map(|axis| axis as usize).collect())
}

pub(super) fn pick<T: Copy>(items: &[T], positions: &[usize]) -> Vec<T> {
    positions.iter().map(|&position| items[position]).collect()
}

/// An attribute of integers, as indices.
pub(super) fn fixed_sizes<'b>(node: &Node<'b>, name: &str) -> Result<Vec<Val<'b>>> {
    Ok(node.builder().indices(&ints(node, name)?))
}

/// An operand of integers, as indices.
pub(super) fn given_sizes<'b>(node: &Node<'b>, position: usize) -> Result<Vec<Val<'b>>> {
    let sizes = node.operand(position)?;
    ensure!(sizes.element()?.is_integer(), "expected integers, found {}", sizes.ty());
    Ok(sizes.unpack()?.into_iter().map(as_index).collect())
}

/// An integer scalar as an index.
///
/// JAX computes sizes in `i32`. They are computed again in `i64`, where the builder can tell that
/// two are equal.
pub(super) fn as_index(scalar: Val) -> Val {
    fn lifted(scalar: Val, depth: usize) -> Val {
        use Elementwise::{Add, Mul, Sub};
        match scalar.producer() {
            Some((Op::Map(function @ (Add | Sub | Mul)), operands)) if depth < MAX_LIFTED_DEPTH => {
                lifted(operands[0], depth + 1).map2(function, lifted(operands[1], depth + 1))
            }
            _ => scalar.cast(ElementType::I64),
        }
    }
    if scalar.ty() == Type::scalar(ElementType::I32) {
        lifted(scalar, 0)
    } else {
        scalar.cast(ElementType::I64)
    }
}

/// Positions that are data, as `i64`.
pub(super) fn positions(indices: Val) -> Result<Val> {
    ensure!(indices.element()?.is_integer(), "indices must be integers, not {}", indices.ty());
    let fitting =
        if indices.element()? == ElementType::U64 { indices.min(i64::MAX) } else { indices };
    Ok(fitting.cast(ElementType::I64))
}

/// A list that must have one item per axis.
pub(super) fn per_axis<T>(items: Vec<T>, rank: usize, what: &str) -> Result<Vec<T>> {
    ensure!(items.len() == rank, "there are {} {what} for {rank} axes", items.len());
    Ok(items)
}

/// A list of low and high amounts, one pair per axis.
pub(super) fn pairs(amounts: Vec<Val>, rank: usize) -> Result<Vec<(Val, Val)>> {
    ensure!(
        amounts.len() == 2 * rank,
        "there are {} amounts of padding for {rank} axes",
        amounts.len()
    );
    Ok(amounts.chunks(2).map(|pair| (pair[0], pair[1])).collect())
}

/// Checks that there are tensors, all of one shape: StableHLO never broadcasts by itself.
pub(super) fn same_shape(tensors: &[Val]) -> Result<()> {
    ensure!(!tensors.is_empty(), "needs an operand");
    for other in tensors {
        check_shapes(&tensors[0].dims()?, &other.dims()?, "the operands")?;
    }
    Ok(())
}

fn declared(node: &Node) -> Result<TensorType> {
    match node.declared_types().into_iter().next() {
        Some(Type::Tensor(ty)) => Ok(ty),
        Some(other) => Err(Error::unsupported(format!("values of type {other} are not supported"))),
        None => Err(Error::invalid("needs a result")),
    }
}

pub(super) fn declared_element(node: &Node) -> Result<ElementType> {
    Ok(declared(node)?.element())
}

/// The shape of the result, for an op that takes it from nowhere else.
pub(super) fn declared_sizes<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let shape = declared(node)?
        .static_shape()
        .ok_or_else(|| Error::invalid("the result must have a static shape"))?;
    Ok(node.builder().indices(&shape))
}

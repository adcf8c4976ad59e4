//! Matrix products.

use tenon_frontend_common::compose::einsum;

use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    vec![
        op("MatMul", matmul),
        op("BatchMatMul", batch_matmul).lacks(&["Tout"]),
        op("BatchMatMulV2", batch_matmul).lacks(&["Tout"]),
        op("BatchMatMulV3", batch_matmul).returns("Tout"),
        op("Einsum", einsum_onto_diagonals).in_compute_type(),
        op("Cross", cross).in_compute_type(),
    ]
}

fn matmul<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, y] = node.first()?;
    ensure!(
        x.rank()? == 2 && y.rank()? == 2,
        "expected two matrices, found {} and {}",
        x.ty(),
        y.ty()
    );
    Ok(oriented(node, x, "transpose_a")?.matmul(oriented(node, y, "transpose_b")?))
}

fn batch_matmul<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, y] = node.first()?;
    let element = node.attr_or("Tout", x.element()?)?;
    let factor = |x: Val<'b>, flag| {
        let x = oriented(node, x.cast(element), flag)?;
        Ok(if node.attr_or(flag, false)? { x.conj() } else { x })
    };
    Ok(factor(x, "adj_x")?.matmul(factor(y, "adj_y")?))
}

/// Matrices, transposed if the attribute `flag` is set.
fn oriented<'b>(node: &Node<'b>, x: Val<'b>, flag: &str) -> Result<Val<'b>> {
    let rank = x.rank()?;
    ensure!(rank >= 2, "expected matrices, found {}", x.ty());
    Ok(if node.attr_or(flag, false)? { x.move_axis(rank - 1, rank - 2) } else { x })
}

fn cross<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [x, y] = node.first()?;
    let last = axis_in(-1, x.rank()?)?;
    check_shapes(&x.dims()?, &y.dims()?, "the operands")?;
    let x = x.split(last, &[b.index(1); 3])?;
    let y = y.split(last, &[b.index(1); 3])?;
    Ok(b.concat(&[(1, 2), (2, 0), (0, 1)].map(|(i, j)| x[i] * y[j] - x[j] * y[i]), last))
}

/// A label that the output repeats puts the values on a diagonal, among zeros.
fn einsum_onto_diagonals<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let equation: &str = node.attr("equation")?;
    let Some((inputs, output)) = equation.split_once("->") else {
        return einsum(b, equation, node.operands());
    };
    // Here one dot stands for the ellipsis.
    let labels: Vec<_> = output.replace("...", ".").chars().filter(|it| *it != ' ').collect();
    let first_of = |position: usize| labels.iter().position(|&label| label == labels[position]);
    let is_repeat =
        |position: usize| labels[position] != '.' && first_of(position) != Some(position);
    let distinct: String =
        (0..labels.len()).filter(|&at| !is_repeat(at)).map(|at| labels[at]).collect();
    let mut y = einsum(b, &format!("{inputs}->{}", distinct.replace('.', "...")), node.operands())?;

    let elided = y.rank()? - distinct.chars().filter(|&label| label != '.').count();
    let axis_of = |position: usize| {
        labels[..position].iter().map(|&label| if label == '.' { elided } else { 1 }).sum::<usize>()
    };
    for position in (0..labels.len()).filter(|&position| is_repeat(position)) {
        let first = axis_of(first_of(position).expect("it repeats a label"));
        let axis = axis_of(position);
        let positions = b.iota(y.dim(first));
        let rank = y.rank()? + 1;
        let is_diagonal = positions.along(first, rank).equal(positions.along(axis, rank));
        y = is_diagonal.select(y.unsqueeze(&[axis]), 0);
    }
    Ok(y)
}

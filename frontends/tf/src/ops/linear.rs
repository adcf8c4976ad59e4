//! Matrix products.

use tenon_frontend_common::compose::einsum;

use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    vec![
        op("MatMul", matmul),
        op("BatchMatMul", batch_matmul).lacks(&["Tout"]),
        op("BatchMatMulV2", batch_matmul).lacks(&["Tout"]),
        op("BatchMatMulV3", batch_matmul).returns("Tout"),
        op("Einsum", |node| einsum(node.builder(), node.attr("equation")?, node.operands()))
            .in_compute_type(),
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
    Ok(oriented(node, x.cast(element), "adj_x")?.matmul(oriented(node, y.cast(element), "adj_y")?))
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

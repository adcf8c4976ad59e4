//! `select_and_scatter`, which is how JAX writes the gradient of a maximum pooling.

use Elementwise::*;
use tenon_frontend_common::compose::{NO_POSITION, flat_positions, scatter_flat, window_winners};

use super::body::Computation;
use super::prelude::*;

pub(super) fn rows() -> Vec<Lowering> {
    vec![Lowering::new("select_and_scatter", select_and_scatter)]
}

fn select_and_scatter<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, source, initial] = node.first()?;
    let rank = x.rank()?;
    let sizes = per_axis(fixed_sizes(node, "window_dimensions")?, rank, "window dimensions")?;
    let strides = per_axis(fixed_sizes(node, "window_strides")?, rank, "strides")?;
    let padding = pairs(fixed_sizes(node, "padding")?, rank)?;

    // From the last axis to the first, since splitting one renumbers those after it.
    let mut patches = flat_positions(x)?.pad(NO_POSITION, &padding);
    for axis in (0..rank).rev() {
        patches = patches.windows(axis, sizes[axis], strides[axis], 1);
    }
    let tap_axes: Vec<_> = (0..rank).map(|axis| 2 * axis + 1).collect();
    let select = Computation::new(node, &[x, x])?.formula(1)?;
    let winners =
        window_winners(x, patches, &tap_axes, |best, next| Ok(select.apply(&[best, next])?[0]))?;
    check_shapes(&winners.dims()?, &source.dims()?, "the windows and the source")?;

    let element = declared_element(node)?;
    let source = source.cast(element);
    let scatter = Computation::new(node, &[source, source])?.in_region(1);
    let Some(functions) = scatter.as_maps(&[Add, Mul, Min, Max, And, Or, Xor])? else {
        return Err(Error::unsupported("its scatter must be one arithmetic or logical function"));
    };
    scatter_flat(initial.cast(element).broadcast(&x.dims()?), winners, source, functions[0])
}

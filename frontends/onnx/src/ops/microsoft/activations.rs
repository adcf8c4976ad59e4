//! The Gelu family.

use tenon_ir::build::{Result, Val};
use tenon_ir::lower::{Lowering, Node};

use crate::ops::activations::{erf_gelu, tanh_gelu};
use crate::ops::convolution::biased;
use crate::ops::op;

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("com.microsoft::BiasGelu", 1, bias_gelu).in_compute_type(),
        op("com.microsoft::FastGelu", 1, fast_gelu).in_compute_type(),
        op("com.microsoft::Gelu", 1, |node| node.operand(0).map(erf_gelu)).in_compute_type(),
        op("com.microsoft::QuickGelu", 1, quick_gelu).in_compute_type(),
    ]
}

fn bias_gelu<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, bias] = node.first()?;
    Ok(erf_gelu(biased(x, Some(bias))?))
}

fn fast_gelu<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    Ok(tanh_gelu(biased(node.operand(0)?, node.optional_operand(1))?))
}

fn quick_gelu<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    Ok(x * (x * node.attr_or("alpha", f64::from(1.702f32))?).sigmoid())
}

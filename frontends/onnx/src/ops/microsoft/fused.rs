//! Products and convolutions into which ONNX Runtime's optimiser has folded their neighbours.

use tenon_frontend_common::activations::selu;
use tenon_frontend_common::operands::shaped;
use tenon_ir::build::{Error, Result, Val};
use tenon_ir::ensure;
use tenon_ir::lower::{Lowering, Node};

use crate::ops::activations::{ACTIVATIONS, Activation};
use crate::ops::convolution::conv;
use crate::ops::linear::{gemm, transposed_if};
use crate::ops::op;

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("com.microsoft::FusedConv", 1, fused_conv).in_compute_type(),
        op("com.microsoft::FusedGemm", 1, fused_gemm).in_compute_type(),
        op("com.microsoft::FusedMatMul", 1, fused_matmul).in_compute_type(),
        // The name that older optimisers wrote.
        op("com.microsoft::TransposeMatMul", 1, fused_matmul).in_compute_type(),
    ]
}

fn activation_named(name: &str) -> Result<&'static Activation> {
    ACTIVATIONS.iter().find(|activation| activation.name == name).ok_or_else(|| {
        Error::unsupported(format!("attribute 'activation' is {name:?}, which is not supported"))
    })
}

/// The fourth operand is added before the activation.
fn fused_conv<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let mut y = conv(node)?;
    if let Some(addend) = node.optional_operand(3) {
        y = y + shaped(addend, &y.dims()?, "'Z'")?;
    }
    match node.optional_attr("activation")? {
        None => Ok(y),
        Some("Clip") => {
            let [least, most] = conv_parameters(node, 2)?;
            Ok(y.clamp(least, most))
        }
        Some("Silu") => Ok(y * y.sigmoid()),
        Some(name) => {
            let activation = activation_named(name)?;
            Ok((activation.apply)(y, conv_parameters(node, activation.defaults.len())?))
        }
    }
}

/// The `count` parameters of a convolution's activation, and then zeros.
fn conv_parameters(node: &Node, count: usize) -> Result<[f64; 2]> {
    let given: Vec<f64> = node.attr_or("activation_params", Vec::new())?;
    ensure!(given.len() == count, "attribute 'activation_params' needs {count} values");
    Ok([0, 1].map(|position| given.get(position).copied().unwrap_or(0.0)))
}

/// Each attribute of the activation is there, with `activation_` before its name.
fn fused_gemm<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let y = gemm(node)?;
    let name = node.attr("activation")?;
    if name == "Selu" {
        let alpha: f64 = node.attr("activation_alpha")?;
        let gamma: f64 = node.attr("activation_gamma")?;
        return Ok(selu(y, alpha * gamma, gamma));
    }
    let activation = activation_named(name)?;
    let mut parameters = [0.0; 2];
    let names = &["activation_alpha", "activation_beta"][..activation.defaults.len()];
    for (parameter, name) in parameters.iter_mut().zip(names) {
        *parameter = node.attr(name)?;
    }
    Ok((activation.apply)(y, parameters))
}

fn fused_matmul<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [left, right] = node.first()?;
    let left = transposed_if(node, "transA", batch_first_if(node, "transBatchA", left)?)?;
    let right = transposed_if(node, "transB", batch_first_if(node, "transBatchB", right)?)?;
    let alpha = node.attr_or("alpha", 1.0)?;
    let product = left.matmul(right);
    Ok(if alpha == 1.0 { product } else { product * alpha })
}

/// Makes `[rows, batch.., columns]` into `[batch.., rows, columns]`, if the attribute says so.
fn batch_first_if<'b>(node: &Node<'b>, name: &str, x: Val<'b>) -> Result<Val<'b>> {
    if !node.attr_or(name, false)? {
        return Ok(x);
    }
    let rank = x.rank()?;
    ensure!(rank >= 3, "attribute '{name}' needs a rank of at least 3, but found {}", x.ty());
    Ok(x.move_axis(0, rank - 2))
}

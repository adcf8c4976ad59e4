//! Activation functions, each in a form that stays finite and accurate far from zero.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use tenon_frontend_common::activations::{elu, selu, softplus, softsign};
use tenon_frontend_common::operands::shaped;
use tenon_ir::build::{Result, Val};
use tenon_ir::lower::{Lowering, Node};

use super::operands::Settings;
use super::{as_floats, op, stretched};

pub(super) fn rows() -> Vec<Lowering> {
    let standalone = ACTIVATIONS.iter().map(|activation| {
        op(activation.name, 1, move |node| {
            Ok((activation.apply)(node.operand(0)?, activation.parameters(node)?))
        })
        .in_compute_type()
    });
    let others = [
        op("Celu", 12, celu).in_compute_type(),
        op("GeGLU", 29, |node| gated(node, gelu(node)?)).in_compute_type(),
        op("Gelu", 20, gelu).in_compute_type(),
        op("HardSwish", 14, |node| {
            node.operand(0).map(|x| x * (x * (1.0 / 6.0) + 0.5).clamp(0, 1))
        })
        .in_compute_type(),
        op("Mish", 18, |node| node.operand(0).map(|x| x * softplus(x).tanh())).in_compute_type(),
        op("PRelu", 1, channel_prelu).in_compute_type(),
        op("PRelu", 7, |node| node.first().map(|[x, slope]| prelu(x, slope))).in_compute_type(),
        op("Selu", 6, scaled_elu).in_compute_type(),
        op("Shrink", 9, shrink).in_compute_type(),
        op("SwiGLU", 28, |node| gated(node, swish(node)?)).in_compute_type(),
        op("Swish", 24, swish).in_compute_type(),
    ];
    standalone.chain(others).collect()
}

/// A function that is an operator, and that the recurrent operators can name.
pub(super) struct Activation {
    pub name: &'static str,
    /// The defaults of `alpha` and `beta`, as far as it takes them.
    pub defaults: &'static [f32],
    pub apply: for<'b> fn(Val<'b>, [f64; 2]) -> Val<'b>,
}

pub(super) const ACTIVATIONS: &[Activation] = &[
    Activation::new("Affine", &[1.0, 0.0], |x, [alpha, beta]| x * alpha + beta),
    Activation::new("Elu", &[1.0], |x, [alpha, _]| elu(x, alpha)),
    Activation::new("HardSigmoid", &[0.2, 0.5], |x, [alpha, beta]| (x * alpha + beta).clamp(0, 1)),
    Activation::new("LeakyRelu", &[0.01], |x, [alpha, _]| x.less(0).select(x * alpha, x)),
    Activation::new("Relu", &[], |x, _| x.max(0)),
    Activation::new("ScaledTanh", &[1.0, 1.0], |x, [alpha, beta]| (x * beta).tanh() * alpha),
    Activation::new("Sigmoid", &[], |x, _| x.sigmoid()),
    Activation::new("Softplus", &[], |x, _| softplus(x)),
    Activation::new("Softsign", &[], |x, _| softsign(x)),
    Activation::new("Tanh", &[], |x, _| x.tanh()),
    Activation::new("ThresholdedRelu", &[1.0], |x, [alpha, _]| x.greater(alpha).select(x, 0)),
];

impl Activation {
    const fn new(
        name: &'static str,
        defaults: &'static [f32],
        apply: for<'b> fn(Val<'b>, [f64; 2]) -> Val<'b>,
    ) -> Self {
        Self { name, defaults, apply }
    }

    fn parameters(&self, node: &Node) -> Result<[f64; 2]> {
        let default =
            |position: usize| self.defaults.get(position).map_or(0.0, |&value| value.into());
        Ok([node.attr_or("alpha", default(0))?, node.attr_or("beta", default(1))?])
    }
}

fn celu<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let alpha = node.attr_or("alpha", 1.0)?;
    Ok(x.max(0) + ((x / alpha).expm1() * alpha).min(0))
}

fn scaled_elu<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let alpha = node.attr_or("alpha", f64::from(1.673_263_2f32))?;
    let gamma = node.attr_or("gamma", f64::from(1.050_701f32))?;
    Ok(selu(x, alpha * gamma, gamma))
}

fn gelu<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let is_approximate = node.choice("approximate", &[("none", false), ("tanh", true)])?;
    Ok(if is_approximate { tanh_gelu(x) } else { erf_gelu(x) })
}

pub(super) fn erf_gelu(x: Val) -> Val {
    x * 0.5 * ((x * FRAC_1_SQRT_2).erf() + 1)
}

pub(super) fn tanh_gelu(x: Val) -> Val {
    // `(1 + tanh(u)) / 2` is `sigmoid(2u)`, in which nothing cancels.
    x * ((x + x * x * x * 0.044715) * (2.0 * FRAC_2_PI.sqrt())).sigmoid()
}

fn swish<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    Ok(x * (x * node.attr_or("alpha", 1.0)?).sigmoid())
}

fn gated<'b>(node: &Node<'b>, gate: Val<'b>) -> Result<Val<'b>> {
    Ok(gate * shaped(node.operand(1)?, &gate.dims()?, "the second operand")?)
}

fn prelu<'b>(x: Val<'b>, slope: Val<'b>) -> Val<'b> {
    x.less(0).select(x * stretched(slope, x), x)
}

/// Before opset 7, a vector holds one slope per channel.
fn channel_prelu<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, slope] = node.first()?;
    Ok(prelu(
        x,
        if slope.rank()? == 1 && x.rank()? > 1 { slope.along(1, x.rank()?) } else { slope },
    ))
}

fn shrink<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let bias = node.attr_or("bias", 0.0)?;
    let limit = node.attr_or("lambd", 0.5)?;
    as_floats(node.operand(0)?, |x| {
        x.less(-limit).select(x + bias, x.greater(limit).select(x - bias, 0))
    })
}

//! Whether Tenon's value is ONNX Runtime's.

use anyhow::{Result, bail};
use clap::Args;
use tenon::{Tensor, Value};
use tenon_cases::{Tolerance, describe, element_at};

#[derive(Args)]
pub struct AgreementFlags {
    /// A float may be off by this share of ONNX Runtime's value, plus --atol.
    #[arg(long, value_name = "X", default_value_t = 1e-3)]
    rtol: f64,
    /// [default: in proportion to --rtol and to the tensor's elements].
    #[arg(long, value_name = "X")]
    atol: Option<f64>,
}

impl AgreementFlags {
    /// Says how far apart two values are that agree, and fails with how they differ otherwise.
    pub fn check(&self, ours: &Value<'static>, theirs: &Value<'static>) -> Result<String> {
        let absolute = self.atol.unwrap_or_else(|| self.rtol * noise_scale(theirs));
        let outcome = Tolerance::new(self.rtol, absolute).compare(ours, theirs);
        let distances = floats(ours).zip(floats(theirs)).map(|(one, other)| (one - other).abs());
        // `max` passes over the NaN that equal infinities give.
        let largest = distances.fold(0.0, f64::max);
        let is_comparable = largest > 0.0 && describe(ours) == describe(theirs);
        match outcome {
            Ok(()) if is_comparable => Ok(format!("at most {largest:.1e} apart")),
            Ok(()) => Ok("equal".into()),
            Err(difference) if is_comparable => {
                bail!("{difference:#}; they are at most {largest:.1e} apart")
            }
            Err(difference) => Err(difference),
        }
    }
}

/// The magnitude whose rounding errors an element near 0 may have, since it is often what is left of
/// larger terms.
fn noise_scale(value: &Value<'static>) -> f64 {
    let mut magnitudes: Vec<_> = floats(value).filter(|x| x.is_normal()).map(f64::abs).collect();
    if magnitudes.is_empty() {
        return 0.0;
    }
    let lower_middle = (magnitudes.len() - 1) / 2;
    let median = *magnitudes.select_nth_unstable_by(lower_middle, f64::total_cmp).1;
    // Most probabilities are tiny, so the largest counts too. But only up to 1: the huge numbers of
    // a mask, or coordinates beside scores, would hide real differences.
    let largest = magnitudes.into_iter().fold(0.0, f64::max).min(1.0);
    median.max(largest / 10.0)
}

fn floats<'v>(value: &'v Value<'static>) -> impl Iterator<Item = f64> + 'v {
    let tensors = tensors(value).into_iter().filter(|tensor| tensor.element_type().is_float());
    tensors.flat_map(|tensor| (0..tensor.len()).map(|offset| element_at(tensor, offset).to_f64()))
}

fn tensors<'v>(value: &'v Value<'static>) -> Vec<&'v Tensor<'static>> {
    match value {
        Value::Tensor(tensor) => vec![tensor],
        Value::List(list) => list.slots().iter().flatten().collect(),
        Value::Optional(Some(content)) => tensors(content),
        _ => Vec::new(),
    }
}

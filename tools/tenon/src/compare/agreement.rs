//! Whether Tenon's value is ONNX Runtime's.

use anyhow::Result;
use clap::Args;
use tenon::{Tensor, Value};
use tenon_cases::{Tolerance, element_at};

#[derive(Args)]
pub struct AgreementFlags {
    /// A float may be off by this share of ONNX Runtime's value, plus --atol.
    #[arg(long, value_name = "X", default_value_t = 1e-3)]
    rtol: f64,
    /// [default: --rtol times the median magnitude of the tensor's elements, zeros aside].
    #[arg(long, value_name = "X")]
    atol: Option<f64>,
}

impl AgreementFlags {
    /// Says how far apart two values are that agree, and fails with how they differ otherwise.
    pub fn check(&self, ours: &Value<'static>, theirs: &Value<'static>) -> Result<String> {
        // An element near 0 is often what is left of larger terms, and has their rounding errors.
        // The median is not misled by the huge numbers of a mask.
        let absolute = self.atol.unwrap_or_else(|| self.rtol * median_magnitude(theirs));
        Tolerance::new(self.rtol, absolute).compare(ours, theirs)?;
        let distances = floats(ours).zip(floats(theirs)).map(|(one, other)| (one - other).abs());
        // `max` passes over the NaN that equal infinities give.
        let largest = distances.fold(0.0, f64::max);
        Ok(if largest == 0.0 { "equal".into() } else { format!("at most {largest:.1e} apart") })
    }
}

fn median_magnitude(value: &Value<'static>) -> f64 {
    let mut magnitudes: Vec<_> = floats(value).filter(|x| x.is_normal()).map(f64::abs).collect();
    if magnitudes.is_empty() {
        return 0.0;
    }
    let lower_middle = (magnitudes.len() - 1) / 2;
    *magnitudes.select_nth_unstable_by(lower_middle, f64::total_cmp).1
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

//! Whether a result is right. Kinds, shapes, element types and integers must match exactly, and NaN
//! equals NaN.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value as Json;
use tenon::{ElementType, List, Tensor, Value};
use tenon_ir::Number;

use crate::{element_at, quoted};

/// How far a float may be from its right value.
pub struct Tolerance {
    relative: f64,
    absolute: f64,
    /// A bound on the error's norm over the expected value's.
    relative_l2: Option<f64>,
}

impl Tolerance {
    /// A float may be off by `absolute`, plus `relative` times its right value.
    pub fn new(relative: f64, absolute: f64) -> Self {
        Self { relative, absolute, relative_l2: None }
    }

    /// Reads `rtol`, `atol` and `max_relative_l2`. The defaults are those of ONNX's tests.
    pub(crate) fn from_json(json: &Json) -> Result<Self> {
        let field = |name| {
            json.get(name)
                .map(|x| x.as_f64().with_context(|| format!("{name} is no number")))
                .transpose()
        };
        Ok(Self {
            relative: field("rtol")?.unwrap_or(1e-3),
            absolute: field("atol")?.unwrap_or(1e-7),
            relative_l2: field("max_relative_l2")?,
        })
    }

    pub fn compare(&self, got: &Value, want: &Value) -> Result<()> {
        match (got, want) {
            (Value::Tensor(got), Value::Tensor(want)) => self.compare_tensors(got, want),
            (Value::List(got), Value::List(want)) => self.compare_lists(got, want),
            (Value::Optional(None), Value::Optional(None)) => Ok(()),
            (Value::Optional(Some(got)), _) => self.compare(got, want),
            (_, Value::Optional(Some(want))) => self.compare(got, want),
            _ => bail!("is {}, not {}", describe(got), describe(want)),
        }
    }

    fn compare_lists(&self, got: &List, want: &List) -> Result<()> {
        let length = got.slots().len();
        ensure!(length == want.slots().len(), "has {length} items, not {}", want.slots().len());
        for (position, pair) in got.slots().iter().zip(want.slots()).enumerate() {
            match pair {
                (Some(got), Some(want)) => {
                    self.compare_tensors(got, want).with_context(|| format!("item {position}"))?;
                }
                (None, None) => {}
                (None, Some(_)) => bail!("item {position} is unwritten"),
                (Some(_), None) => bail!("item {position} is written, but should not be"),
            }
        }
        Ok(())
    }

    fn compare_tensors(&self, got: &Tensor, want: &Tensor) -> Result<()> {
        ensure!(
            got.element_type() == want.element_type() && got.shape() == want.shape(),
            "is {got:?}, not {want:?}"
        );
        if got.element_type() == ElementType::Str {
            let mut pairs = got.strings()?.zip(want.strings()?).enumerate();
            if let Some((offset, (first, right))) = pairs.find(|(_, (got, want))| got != want) {
                bail!("differs: element {offset} is {}, not {}", quoted(first), quoted(right));
            }
            return Ok(());
        }
        if got.element_type().is_complex() {
            let [got, want] = [got, want].map(|tensor| tensor.view().complex_to_pairs());
            return self.compare_tensors(&got, &want).context("as pairs of parts");
        }
        let pairs =
            || (0..got.len()).map(|offset| (element_at(got, offset), element_at(want, offset)));
        let mut misses = pairs().enumerate().filter(|&(_, (got, want))| !self.is_close(got, want));
        if let Some((offset, (first, right))) = misses.next() {
            let count = 1 + misses.count();
            let all = got.len();
            bail!("differs in {count} of {all} elements; element {offset} is {first}, not {right}");
        }
        if let Some(bound) = self.relative_l2 {
            let error = pairs()
                .map(|(got, want)| (got.to_f64() - want.to_f64()).powi(2))
                .sum::<f64>()
                .sqrt();
            let norm = pairs().map(|(_, want)| want.to_f64().powi(2)).sum::<f64>().sqrt();
            ensure!(
                error <= bound * norm,
                "is too far off as a whole: by {:.2e} of its norm",
                error / norm
            );
        }
        Ok(())
    }

    fn is_close(&self, got: Number, want: Number) -> bool {
        match (got, want) {
            (Number::Float(got), Number::Float(want)) if want.is_nan() => got.is_nan(),
            (Number::Float(got), Number::Float(want)) if want.is_finite() => {
                (got - want).abs() <= self.absolute + self.relative * want.abs()
            }
            _ => got == want,
        }
    }
}

/// A value without its elements, such as `float32[2, 3]`.
pub fn describe(value: &Value) -> String {
    match value {
        Value::Tensor(tensor) => format!("{tensor:?}"),
        Value::List(list) => format!("a list of {}", list.slots().len()),
        Value::Optional(Some(inner)) => describe(inner),
        _ => "absent".to_owned(),
    }
}

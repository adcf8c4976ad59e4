//! A tensor that the configuration makes up: an input for a warm-up, or the first value of a state.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use tenon::{ElementType, Tensor};
use tenon_protobuf_text::{Field, Message};

use crate::allowance::Allowance;
use crate::tensors::{self, Datatype, strings};

/// Random data repeats after so many elements. It is prime, so that rows differ.
const RANDOM_PERIOD: usize = 1021;

pub struct Filling {
    pub datatype: Datatype,
    /// Of one sample, without the batch axis.
    pub shape: Vec<usize>,
    pub data: Data,
}

pub enum Data {
    /// For strings, empty ones.
    Zeros,
    /// Floats from 0 to 1, and integers that are 0 or 1, which any table has rows for.
    Random,
    /// Binary data, as a request would send it.
    File(String),
}

impl Filling {
    /// `message` is that of `field`, and names a file in `file_field`.
    pub(super) fn read(field: &Field, message: &Message, file_field: &str) -> Result<Self> {
        let mut shape = Vec::new();
        for extent in message.all("dims") {
            shape
                .push(extent.integer()?.try_into().map_err(|_| extent.error("must be 0 or more"))?);
        }
        let data = match [
            message.one("zero_data")?,
            message.one("random_data")?,
            message.one(file_field)?,
        ] {
            [Some(_), None, None] => Data::Zeros,
            [None, Some(_), None] => Data::Random,
            [None, None, Some(name)] => Data::File(name.text()?),
            _ => {
                bail!(field.error(&format!("needs one source of data: zero_data or {file_field}")))
            }
        };
        Ok(Self { datatype: datatype(field, message)?, shape, data })
    }

    /// With `rows`, so many copies of the sample along a new first axis. A file is in `folder`.
    pub fn tensor(
        &self,
        rows: Option<usize>,
        folder: &Path,
        allowance: &mut Allowance,
    ) -> Result<Tensor<'static>> {
        let element = self.datatype.element;
        let shape: Vec<_> = rows.iter().chain(&self.shape).copied().collect();
        let is_text = element == ElementType::Str;
        let element_size = if is_text { strings::LENGTH_BYTES } else { element.size() };
        let mut size = tensors::count(&shape).saturating_mul(element_size);
        let pattern = match &self.data {
            Data::File(name) => {
                let path = super::path_within(folder, name)?;
                let sample = fs::read(&path).with_context(|| format!("cannot read {path:?}"))?;
                size = sample.len().saturating_mul(rows.unwrap_or(1));
                sample
            }
            Data::Random if !is_text => self.random_elements(),
            Data::Zeros | Data::Random => vec![0; RANDOM_PERIOD],
        };
        let mut data = Vec::new();
        allowance.grow("its data", &mut data, size)?;
        while data.len() < size {
            data.extend_from_slice(&pattern[..pattern.len().min(size - data.len())]);
        }
        Ok(tensors::from_decoded(element, &shape, data, allowance)?)
    }

    fn random_elements(&self) -> Vec<u8> {
        let mut random = fastrand::Rng::with_seed(0);
        let mut elements = Vec::new();
        for _ in 0..RANDOM_PERIOD {
            let text = match self.datatype.element {
                ElementType::Bool => random.bool().to_string(),
                element if element.is_float() => random.f32().to_string(),
                _ => random.u8(0..=1).to_string(),
            };
            (self.datatype.read)(&text, &mut elements).expect("each type holds 0 and 1");
        }
        elements
    }
}

/// The `data_type` in `message`, which is that of `field`.
pub(super) fn datatype(field: &Field, message: &Message) -> Result<Datatype> {
    let name = message.one("data_type")?.and_then(Field::identifier);
    let datatype = name.and_then(Datatype::named_in_config);
    Ok(datatype.ok_or_else(|| field.error("needs a data_type, such as TYPE_FP32"))?)
}

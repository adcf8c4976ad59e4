//! The field `model_warmup`: one request that a version must answer before it is served.

use anyhow::{Result, bail};
use tenon_protobuf_text::Field;

use super::filling::Filling;

const INPUT_FIELDS: [&str; 5] =
    ["data_type", "dims", "input_data_file", "random_data", "zero_data"];

pub struct Warmup {
    pub name: String,
    /// Only if the model has a batch axis.
    pub rows: Option<usize>,
    pub runs: usize,
    pub inputs: Vec<(String, Filling)>,
}

impl Warmup {
    pub(super) fn read(field: &Field, max_batch_size: Option<usize>) -> Result<Self> {
        let message = field.message_of(&["batch_size", "count", "inputs", "name"])?;
        let rows = super::count(message, "batch_size")?.unwrap_or(1);
        if rows > max_batch_size.unwrap_or(1) {
            bail!(field.error("has a batch_size above max_batch_size"));
        }
        let mut inputs = Vec::new();
        for input in message.all("inputs") {
            let entry = input.message_of(&["key", "value"])?;
            let value = entry.one("value")?.ok_or_else(|| input.error("needs a value"))?;
            let filling =
                Filling::read(value, value.message_of(&INPUT_FIELDS)?, "input_data_file")?;
            inputs.push((entry.text("key")?, filling));
        }
        Ok(Self {
            name: message.text("name")?,
            rows: max_batch_size.map(|_| rows),
            runs: super::count(message, "count")?.unwrap_or(1),
            inputs,
        })
    }
}

//! The field `dynamic_batching`.

use std::time::Duration;

use anyhow::{Result, bail};
use tenon_protobuf_text::Field;

/// Those that are not read order and bound the queue, which is one for all models here.
const FIELDS: [&str; 7] = [
    "default_priority_level",
    "default_queue_policy",
    "max_queue_delay_microseconds",
    "preferred_batch_size",
    "preserve_ordering",
    "priority_levels",
    "priority_queue_policy",
];

pub struct Batching {
    pub max_rows: usize,
    pub preferred_rows: Vec<usize>,
    /// How long a request waits for others, besides any wait for a worker.
    pub delay: Duration,
}

impl Batching {
    /// As in Triton, a model without a batch axis is not batched.
    pub(super) fn read(field: &Field, max_batch_size: Option<usize>) -> Result<Option<Self>> {
        let message = field.message_of(&FIELDS)?;
        let Some(max_rows) = max_batch_size else {
            return Ok(None);
        };
        let mut preferred_rows = Vec::new();
        for size in message.all("preferred_batch_size") {
            match usize::try_from(size.integer()?) {
                Ok(rows) if (1..=max_rows).contains(&rows) => preferred_rows.push(rows),
                _ => bail!(size.error("must be from 1 to max_batch_size")),
            }
        }
        let delay = super::duration(message, "max_queue_delay_microseconds")?;
        Ok(Some(Self { max_rows, preferred_rows, delay: delay.unwrap_or(Duration::ZERO) }))
    }

    /// With so many rows, a batch waits for no more.
    pub fn enough_rows(&self) -> usize {
        self.preferred_rows.iter().copied().min().unwrap_or(self.max_rows)
    }
}

//! An inference request and its answer, as every protocol has them.
//!
//! A protocol hands over a [`Message`] that it has not decoded, so that a request holds only its
//! body while it waits. Decoding changes nothing, and is done again if a request has to start over.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use tenon::Tensor;
use tokio::time::Instant;

use crate::allowance::Allowance;
use crate::heap;
use crate::pool::Reservation;
use crate::refusal::Refusal;
use crate::served::{Served, Signature};
use crate::tensors::Datatype;

/// How many inputs a request may have, and how many outputs it may name.
pub const MAX_TENSORS: usize = 1 << 16;
/// More than a model takes, so that the model is the one to refuse a rank.
pub const MAX_EXTENTS: usize = 64;
/// Generously, what an input takes besides its name and elements: its shape, and its entries in a
/// few vectors.
pub const INPUT_OVERHEAD_BYTES: usize = 1024;
/// Text up to this size is outlined on the thread that serves the connection.
pub const SHORT_TEXT_BYTES: usize = 16 << 10;
/// The server keeps an id for as long as its sequence.
const MAX_SEQUENCE_ID_BYTES: usize = 256;

pub trait Message: Send + Sync + 'static {
    /// Whether [`Self::outline`] takes no time to speak of.
    fn is_short(&self) -> bool;

    /// It needs no memory to speak of.
    fn outline(&self, served: &Served) -> Result<Outline, Refusal>;

    /// The model checks the inputs itself. A timeout of the request's own shortens the allowance.
    fn decode(&self, served: &Served, allowance: &mut Allowance) -> Result<Inference, Refusal>;
}

/// What decides when and with which others a request runs.
#[derive(Clone, Default)]
pub struct Outline {
    /// The request's own, which can only shorten the server's.
    pub deadline: Option<Instant>,
    pub signature: Option<String>,
    /// Only looked for if the model has sequences.
    pub sequence: Option<SequenceStep>,
    /// The first extent of the first input, if it has one.
    pub rows: Option<usize>,
}

#[derive(Clone)]
pub struct SequenceStep {
    pub id: SequenceId,
    pub is_start: bool,
    pub is_end: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum SequenceId {
    Number(u64),
    Text(String),
}

pub struct Inference {
    pub signature: Arc<Signature>,
    /// In the shapes that the client sent.
    pub inputs: Vec<(String, Tensor<'static>)>,
    /// Each has passed [`Signature::check_wanted`]. None stands for all.
    pub outputs: Vec<String>,
    pub encoder: Box<dyn Encoder>,
}

/// Spells the response as its request has asked.
pub trait Encoder {
    /// The outputs have been charged already. The result is the response's body, in parts.
    fn encode(
        &self,
        served: &Served,
        outputs: Vec<Output>,
        allowance: &mut Allowance,
    ) -> Result<Vec<Bytes>, Refusal>;
}

pub struct Output {
    pub name: String,
    pub datatype: Datatype,
    pub tensor: Tensor<'static>,
}

/// The parts of a response. Its memory stays reserved until the last of them has been sent, or the
/// connection is closed.
pub struct Answer(pub Vec<Bytes>);

struct Part {
    bytes: Bytes,
    _memory: Arc<Reservation>,
}

/// The deadline that the parameter `timeout` sets. 0 sets none.
pub fn own_deadline(arrival: Instant, microseconds: Option<u64>) -> Option<Instant> {
    arrival.checked_add(Duration::from_micros(microseconds.filter(|&count| count > 0)?))
}

impl SequenceStep {
    /// From a request's parameters. An id of 0 or "" is none.
    pub fn new(
        id: Option<SequenceId>,
        is_start: bool,
        is_end: bool,
    ) -> Result<Option<Self>, Refusal> {
        match id {
            None | Some(SequenceId::Number(0)) => Ok(None),
            Some(SequenceId::Text(text)) if text.is_empty() => Ok(None),
            Some(SequenceId::Text(text)) if text.len() > MAX_SEQUENCE_ID_BYTES => {
                Err(Refusal::bad_request(format!(
                    "sequence_id is longer than the limit of {MAX_SEQUENCE_ID_BYTES} bytes"
                )))
            }
            Some(id) => Ok(Some(Self { id, is_start, is_end })),
        }
    }
}

impl fmt::Display for SequenceId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Text(text) => write!(f, "{text:?}"),
        }
    }
}

impl Answer {
    /// Takes what `parts` hold out of a worker's `memory`.
    pub fn new(parts: Vec<Bytes>, memory: &mut Reservation) -> Self {
        let memory = Arc::new(memory.split_off(parts.iter().map(Bytes::len).sum()));
        let hold = |bytes| Bytes::from_owner(Part { bytes, _memory: memory.clone() });
        Self(parts.into_iter().map(hold).collect())
    }
}

impl AsRef<[u8]> for Part {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        heap::note_freed(self.bytes.len());
    }
}

//! Turns outputs into the message of a response. Their elements are sent from where the run left
//! them, between the small parts that are encoded here.

use axum::body::Bytes;
use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint};

use super::framing;
use crate::allowance::Allowance;
use crate::refusal::Refusal;
use crate::request::{Encoder, Output};
use crate::served::Served;
use crate::{tensors, wire};

/// The field of a response.
const RAW_OUTPUT: u32 = 6;
/// The field of a stream's message.
const RESPONSE: u32 = 2;

pub struct Reply {
    pub id: String,
    pub is_streamed: bool,
}

impl Encoder for Reply {
    fn encode(
        &self,
        served: &Served,
        outputs: Vec<Output>,
        allowance: &mut Allowance,
    ) -> Result<Vec<Bytes>, Refusal> {
        let describe = |output: &Output| wire::TensorMetadata {
            name: output.name.clone(),
            datatype: output.datatype.name.to_owned(),
            shape: output.tensor.shape().iter().map(|&extent| extent as i64).collect(),
        };
        let response = wire::InferResponse {
            model_name: served.name.clone(),
            model_version: served.version.to_string(),
            id: self.id.clone(),
            outputs: outputs.iter().map(describe).collect(),
        };
        let description = response.encode_to_vec();
        allowance.charge("the response", description.len())?;
        let mut raw = Vec::new();
        for output in &outputs {
            let data = tensors::to_binary(&output.tensor, allowance)?;
            raw.extend([field_head(RAW_OUTPUT, data.len()).into(), data]);
        }

        let length = description.len() + raw.iter().map(Bytes::len).sum::<usize>();
        let wrapper = if self.is_streamed { field_head(RESPONSE, length) } else { Vec::new() };
        let head = [framing::prefix(wrapper.len() + length)?, wrapper, description].concat();
        Ok([head.into()].into_iter().chain(raw).collect())
    }
}

/// The message that tells a stream's client why one of its requests has failed.
pub fn stream_error(id: String, refusal: &Refusal) -> Vec<u8> {
    let response = Some(wire::InferResponse { id, ..wire::InferResponse::default() });
    let message = wire::StreamResponse { error: refusal.to_string(), response }.encode_to_vec();
    let prefix = framing::prefix(message.len()).expect("an id and a cause are short");
    [prefix, message].concat()
}

fn field_head(number: u32, length: usize) -> Vec<u8> {
    let mut head = Vec::new();
    encode_key(number, WireType::LengthDelimited, &mut head);
    encode_varint(length as u64, &mut head);
    head
}

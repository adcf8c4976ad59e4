//! Turns the message of an inference request into tensors, from raw bytes or from typed contents.

use std::sync::Arc;

use axum::body::Bytes;
use prost::Message as _;
use prost::encoding::WireType;
use tenon::{ElementType, Tensor};
use tokio::time::Instant;

use super::fields::{Field, fields, malformed};
use super::response::Reply;
use crate::Server;
use crate::allowance::{Allowance, ELEMENTS_PER_POLL};
use crate::protocol::{no_classification, no_shared_memory};
use crate::refusal::Refusal;
use crate::request::{
    INPUT_OVERHEAD_BYTES, Inference, MAX_EXTENTS, MAX_TENSORS, Message, Outline, SequenceId,
    SequenceStep, own_deadline,
};
use crate::served::Served;
use crate::tensors::{self, Datatype, strings};
use crate::wire::{self, parameter_value::Kind};

// The fields of the request.
const MODEL_NAME: u32 = 1;
const MODEL_VERSION: u32 = 2;
const ID: u32 = 3;
const PARAMETER: u32 = 4;
const INPUT: u32 = 5;
const OUTPUT: u32 = 6;
const RAW_INPUT: u32 = 7;

// Those of an input, of which an output has the name.
const NAME: u32 = 1;
const DATATYPE: u32 = 2;
const SHAPE: u32 = 3;
const INPUT_PARAMETER: u32 = 4;
const CONTENTS: u32 = 5;
const OUTPUT_PARAMETER: u32 = 2;

/// The request is outlined on the thread that serves the connection, which these keep brief.
const MAX_REQUEST_FIELDS: usize = 3 * MAX_TENSORS;
const MAX_TENSOR_FIELDS: usize = 1024;
const MAX_PARAMETERS: usize = 64;
const MAX_TEXT_BYTES: usize = 64 << 10;

pub struct InferRequest {
    message: Bytes,
    model_name: String,
    model_version: String,
    pub id: String,
    pub arrival: Instant,
    is_streamed: bool,
    parameters: Parameters,
    rows: Option<usize>,
}

/// Those that Tenon knows. Others are ignored, as the protocol leaves them to each server.
#[derive(Default)]
struct Parameters {
    timeout: Option<u64>,
    sequence_id: Option<SequenceId>,
    sequence_start: bool,
    sequence_end: bool,
}

#[derive(Default)]
struct Input<'a> {
    name: &'a str,
    datatype: &'a str,
    shape: Vec<usize>,
    contents: &'a [u8],
}

impl InferRequest {
    /// Reads all but the tensors.
    pub fn new(message: Bytes, arrival: Instant, is_streamed: bool) -> Result<Self, Refusal> {
        let mut texts = [""; 3];
        let mut parameters = Parameters::default();
        let mut parameter_count = 0;
        let mut first_input = None;
        for field in at_most(MAX_REQUEST_FIELDS, &message) {
            let field = field?;
            match field.number {
                MODEL_NAME | MODEL_VERSION | ID => texts[field.number as usize - 1] = text(field)?,
                PARAMETER if parameter_count == MAX_PARAMETERS => {
                    return Err(past_limit(MAX_PARAMETERS, "parameters"));
                }
                PARAMETER => {
                    parameter_count += 1;
                    parameters.read(parameter(field)?)?;
                }
                INPUT if first_input.is_none() => first_input = Some(field),
                _ => {}
            }
        }
        // What is wrong with an input is told when it is decoded.
        let rows = first_input.and_then(|field| Input::read(field).ok()?.shape.first().copied());
        let [model_name, model_version, id] = texts.map(str::to_owned);
        Ok(Self { message, model_name, model_version, id, arrival, is_streamed, parameters, rows })
    }

    pub fn served(&self, server: &Server) -> Result<Arc<Served>, Refusal> {
        server.models.get(&self.model_name, super::non_empty(&self.model_version))
    }

    pub fn names_version(&self) -> bool {
        !self.model_version.is_empty()
    }

    pub fn sequence_id(&self) -> Option<&SequenceId> {
        self.parameters.sequence_id.as_ref()
    }

    /// The message has been walked once, so it is well formed.
    fn all(&self, number: u32) -> impl Iterator<Item = Field<'_>> {
        fields(&self.message).flatten().filter(move |field| field.number == number)
    }
}

impl Message for InferRequest {
    fn is_short(&self) -> bool {
        true
    }

    fn outline(&self, served: &Served) -> Result<Outline, Refusal> {
        let Parameters { timeout, sequence_id, sequence_start, sequence_end } = &self.parameters;
        let sequence_id = sequence_id.clone().filter(|_| served.config.sequencing.is_some());
        Ok(Outline {
            deadline: own_deadline(self.arrival, *timeout),
            signature: None,
            sequence: SequenceStep::new(sequence_id, *sequence_start, *sequence_end)?,
            rows: self.rows,
        })
    }

    fn decode(&self, served: &Served, allowance: &mut Allowance) -> Result<Inference, Refusal> {
        let signature = served.signature(None)?;
        allowance.shorten(own_deadline(self.arrival, self.parameters.timeout));
        allowance.charge("the body", self.message.len())?;
        let mut outputs = Vec::new();
        for output in self.all(OUTPUT) {
            let name = output_name(output)?;
            signature.check_wanted(name, &outputs)?;
            outputs.push(name.to_owned());
        }

        let input_count = self.all(INPUT).count();
        let raw_count = self.all(RAW_INPUT).count();
        if raw_count > 0 && raw_count != input_count {
            return Err(Refusal::bad_request(format!(
                "there are {input_count} inputs, but {raw_count} items in raw_input_contents"
            )));
        }
        let mut raw = self.all(RAW_INPUT);
        let mut inputs = Vec::new();
        for field in self.all(INPUT) {
            allowance.poll()?;
            let input = Input::read(field)?;
            allowance.charge("the inputs", INPUT_OVERHEAD_BYTES + input.name.len())?;
            let raw = raw.next().map(Field::bytes).transpose()?;
            let tensor = input
                .tensor(raw.map(|raw| self.message.slice_ref(raw)), allowance)
                .map_err(|refusal| refusal.of(format_args!("input {:?}", input.name)))?;
            inputs.push((input.name.to_owned(), tensor));
        }
        let encoder = Box::new(Reply { id: self.id.clone(), is_streamed: self.is_streamed });
        Ok(Inference { signature, inputs, outputs, encoder })
    }
}

impl Parameters {
    fn read(&mut self, parameter: wire::Parameter) -> Result<(), Refusal> {
        let wire::Parameter { key, value } = parameter;
        // Triton's client sends numbers as signed ones.
        let value = value.and_then(|value| value.kind).map(|kind| match kind {
            Kind::Signed(number) if number >= 0 => Kind::Unsigned(number as u64),
            other => other,
        });
        match (&*key, value) {
            ("timeout", Some(Kind::Unsigned(microseconds))) => self.timeout = Some(microseconds),
            ("sequence_id", Some(Kind::Unsigned(id))) => {
                self.sequence_id = Some(SequenceId::Number(id));
            }
            ("sequence_id", Some(Kind::Text(id))) => self.sequence_id = Some(SequenceId::Text(id)),
            ("sequence_start", Some(Kind::Flag(flag))) => self.sequence_start = flag,
            ("sequence_end", Some(Kind::Flag(flag))) => self.sequence_end = flag,
            ("timeout" | "sequence_id" | "sequence_start" | "sequence_end", _) => {
                return Err(Refusal::bad_request(format!(
                    "the parameter {key} has the wrong type"
                )));
            }
            _ => {}
        }
        Ok(())
    }
}

impl<'a> Input<'a> {
    fn read(field: Field<'a>) -> Result<Self, Refusal> {
        let mut input = Self::default();
        for field in at_most(MAX_TENSOR_FIELDS, field.bytes()?) {
            let field = field?;
            match field.number {
                NAME => input.name = text(field)?,
                DATATYPE => input.datatype = text(field)?,
                SHAPE => {
                    for extent in field.varints()? {
                        input.push_extent(extent? as i64)?;
                    }
                }
                INPUT_PARAMETER => check_supported(field)?,
                CONTENTS => input.contents = field.bytes()?,
                _ => {}
            }
        }
        Ok(input)
    }

    fn push_extent(&mut self, extent: i64) -> Result<(), Refusal> {
        if self.shape.len() == MAX_EXTENTS {
            return Err(past_limit(MAX_EXTENTS, "extents in a shape"));
        }
        let negative =
            |_| Refusal::bad_request(format!("input {:?} has an extent of {extent}", self.name));
        self.shape.push(extent.try_into().map_err(negative)?);
        Ok(())
    }

    fn tensor(
        &self,
        raw: Option<Bytes>,
        allowance: &mut Allowance,
    ) -> Result<Tensor<'static>, Refusal> {
        let datatype = Datatype::named(self.datatype).map_err(Refusal::bad_request)?;
        match raw {
            Some(_) if !self.contents.is_empty() => {
                Err(Refusal::bad_request("it has both contents and raw_input_contents"))
            }
            Some(raw) => tensors::from_sent(datatype.element, &self.shape, raw, allowance),
            None => {
                let data = typed_contents(self.contents, datatype, allowance)?;
                tensors::from_decoded(datatype.element, &self.shape, data, allowance)
            }
        }
    }
}

/// The elements as binary data. Each datatype has one field that may hold them.
fn typed_contents(
    contents: &[u8],
    datatype: Datatype,
    allowance: &mut Allowance,
) -> Result<Vec<u8>, Refusal> {
    use ElementType::*;
    let element = datatype.element;
    let (number, field_name) = match element {
        Bool => (1, "bool_contents"),
        I8 | I16 | I32 => (2, "int_contents"),
        I64 => (3, "int64_contents"),
        U8 | U16 | U32 => (4, "uint_contents"),
        U64 => (5, "uint64_contents"),
        F32 => (6, "fp32_contents"),
        F64 => (7, "fp64_contents"),
        Str => (8, "bytes_contents"),
        // No field has the number 0.
        _ => (0, "raw_input_contents"),
    };
    let mut data = Vec::new();
    let mut items_read = 0usize;
    let mut make_room = |data: &mut Vec<u8>, bytes| {
        items_read += 1;
        if items_read.is_multiple_of(ELEMENTS_PER_POLL) {
            allowance.poll()?;
        }
        allowance.reserve("its data", data, bytes)
    };
    for field in fields(contents) {
        let field = field?;
        if field.number != number {
            let name = datatype.name;
            return Err(Refusal::bad_request(format!("{name} must be sent in {field_name}")));
        }
        match element {
            Str => {
                make_room(&mut data, strings::LENGTH_BYTES + field.payload.len())?;
                strings::append(field.bytes()?, &mut data).ok_or_else(malformed)?;
            }
            F32 | F64 => {
                let item =
                    if element == F32 { WireType::ThirtyTwoBit } else { WireType::SixtyFourBit };
                make_room(&mut data, field.payload.len())?;
                data.extend_from_slice(field.packed(item)?);
            }
            _ => {
                make_room(&mut data, 0)?;
                for bits in field.varints()? {
                    make_room(&mut data, element.size())?;
                    let bits = narrowed(bits?, datatype)?;
                    data.extend_from_slice(&bits.to_le_bytes()[..element.size()]);
                }
            }
        }
    }
    Ok(data)
}

/// The bits of an integer or a boolean, if its datatype holds it.
fn narrowed(bits: u64, datatype: Datatype) -> Result<u64, Refusal> {
    // Protobuf reads a 32-bit field from the low half, whatever the high one holds.
    let signed = bits as i32;
    let unsigned = bits as u32;
    let misfit = |number: i64| Refusal::bad_request(format!("{number} is no {}", datatype.name));
    match datatype.element {
        ElementType::Bool => Ok(u64::from(bits != 0)),
        ElementType::I8 if i8::try_from(signed).is_err() => Err(misfit(signed.into())),
        ElementType::I16 if i16::try_from(signed).is_err() => Err(misfit(signed.into())),
        ElementType::U8 if u8::try_from(unsigned).is_err() => Err(misfit(unsigned.into())),
        ElementType::U16 if u16::try_from(unsigned).is_err() => Err(misfit(unsigned.into())),
        _ => Ok(bits),
    }
}

fn output_name(output: Field<'_>) -> Result<&str, Refusal> {
    let mut name = "";
    for field in at_most(MAX_TENSOR_FIELDS, output.bytes()?) {
        let field = field?;
        match field.number {
            NAME => name = text(field)?,
            OUTPUT_PARAMETER => check_supported(field)?,
            _ => {}
        }
    }
    Ok(name)
}

/// To ignore these extensions would be to answer another question than the one asked.
fn check_supported(field: Field) -> Result<(), Refusal> {
    match &*parameter(field)?.key {
        "classification" => Err(no_classification()),
        "shared_memory_region" => Err(no_shared_memory()),
        _ => Ok(()),
    }
}

fn parameter(field: Field) -> Result<wire::Parameter, Refusal> {
    wire::Parameter::decode(short(field)?).map_err(|_| malformed())
}

fn text(field: Field<'_>) -> Result<&str, Refusal> {
    str::from_utf8(short(field)?).map_err(|_| malformed())
}

fn short(field: Field<'_>) -> Result<&[u8], Refusal> {
    if field.payload.len() > MAX_TEXT_BYTES {
        return Err(past_limit(MAX_TEXT_BYTES, "bytes in a name or a parameter"));
    }
    field.bytes()
}

fn at_most(limit: usize, message: &[u8]) -> impl Iterator<Item = Result<Field<'_>, Refusal>> {
    let check =
        move |(count, field)| if count < limit { field } else { Err(past_limit(limit, "fields")) };
    fields(message).enumerate().map(check)
}

fn past_limit(limit: usize, what: &str) -> Refusal {
    Refusal::bad_request(format!("the message is above the limit of {limit} {what}"))
}

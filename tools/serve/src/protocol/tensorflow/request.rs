//! Turns the body of a `:predict` request into tensors. Their types are the model's, and their
//! shapes follow from how their lists nest.

use axum::body::Bytes;
use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use tenon::{ElementType, Port, Tensor};

use super::cursor::{Cursor, unquote};
use super::response::Form;
use crate::allowance::{Allowance, ELEMENTS_PER_POLL};
use crate::refusal::Refusal;
use crate::request::{
    INPUT_OVERHEAD_BYTES, Inference, MAX_EXTENTS, Message, Outline, SHORT_TEXT_BYTES,
};
use crate::served::{Served, Signature};
use crate::tensors::{self, Datatype, strings};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);
/// How much of a refused value a message shows.
const SHOWN: usize = 40;

pub struct Prediction {
    pub body: Bytes,
}

/// The members of the request's object, which may come in any order.
struct Envelope<'a> {
    signature: Option<String>,
    form: Form,
    /// At the value of `instances` or `inputs`.
    tensors: Cursor<'a>,
}

/// The inputs, as far as they have been read.
struct Columns<'a> {
    signature: &'a Signature,
    columns: Vec<Column<'a>>,
    allowance: &'a mut Allowance,
}

struct Column<'a> {
    name: &'a str,
    datatype: Datatype,
    /// Each is known once the first list at its depth has ended.
    extents: [Option<usize>; MAX_EXTENTS],
    /// Known at the first element or empty list.
    rank: Option<usize>,
    /// As binary data.
    data: Vec<u8>,
    /// The values that the request has given for it, which in row form is one for each instance.
    values: usize,
    items_read: usize,
}

impl Message for Prediction {
    fn is_short(&self) -> bool {
        self.body.len() <= SHORT_TEXT_BYTES
    }

    fn outline(&self, _: &Served) -> Result<Outline, Refusal> {
        let Envelope { signature, tensors: mut cursor, .. } = Envelope::read(&self.body)?;
        if cursor.is_at_object() && cursor.eat(b'{') && cursor.has_item(b'}', 0)? {
            cursor.key()?;
        }
        let mut rows = cursor.eat(b'[').then_some(0);
        while let Some(count) = &mut rows
            && cursor.has_item(b']', *count)?
        {
            cursor.skip()?;
            *count += 1;
        }
        Ok(Outline { signature, rows, ..Outline::default() })
    }

    fn decode(&self, served: &Served, allowance: &mut Allowance) -> Result<Inference, Refusal> {
        allowance.charge("the body", self.body.len())?;
        let Envelope { signature, form, tensors: mut cursor } = Envelope::read(&self.body)?;
        let signature = served.signature(signature.as_deref())?;
        let mut columns = Columns { signature: &signature, columns: Vec::new(), allowance };
        match form {
            Form::Rows => columns.read_instances(&mut cursor)?,
            Form::Columns => columns.read_values(&mut cursor, 0, 0)?,
        }
        let inputs = columns.into_tensors()?;
        allowance.release(self.body.len());
        Ok(Inference { signature, inputs, outputs: Vec::new(), encoder: Box::new(form) })
    }
}

impl<'a> Envelope<'a> {
    fn read(body: &'a [u8]) -> Result<Self, Refusal> {
        let text = tenon_ir::text::decode(body)
            .map_err(|cause| Refusal::bad_request(format!("the body is no JSON: {cause}")))?;
        let mut cursor = Cursor::new(text);
        let mut signature = None;
        let mut found = None;
        let mut members = 0;
        let one_of_two =
            || Refusal::bad_request("a request needs either \"instances\" or \"inputs\"");
        cursor.expect(b'{')?;
        while cursor.has_item(b'}', members)? {
            members += 1;
            let form = match &*cursor.key()? {
                "signature_name" => {
                    signature = Some(cursor.name()?.into_owned()).filter(|key| !key.is_empty());
                    continue;
                }
                "instances" => Some(Form::Rows),
                "inputs" => Some(Form::Columns),
                _ => None,
            };
            if form.is_some_and(|form| found.replace((form, cursor)).is_some()) {
                return Err(one_of_two());
            }
            cursor.skip()?;
        }
        if cursor.peek().is_some() {
            return Err(cursor.expected("the end"));
        }
        let (form, tensors) = found.ok_or_else(one_of_two)?;
        Ok(Self { signature, form, tensors })
    }
}

impl<'a> Columns<'a> {
    fn read_instances(&mut self, cursor: &mut Cursor) -> Result<(), Refusal> {
        if !cursor.eat(b'[') || cursor.peek() == Some(b']') {
            return Err(Refusal::bad_request("\"instances\" must be a list of one or more"));
        }
        let mut count = 0;
        while cursor.has_item(b']', count)? {
            self.read_values(cursor, 1, count)
                .map_err(|refusal| refusal.of(format_args!("instance {count}")))?;
            count += 1;
        }
        for column in &mut self.columns {
            column.extents[0] = Some(count);
        }
        Ok(())
    }

    /// Reads an object of named values, or the value of the model's one input. Each lies at `depth`
    /// in its tensor, and has `earlier` ones before it.
    fn read_values(
        &mut self,
        cursor: &mut Cursor,
        depth: usize,
        earlier: usize,
    ) -> Result<(), Refusal> {
        if cursor.is_at_object() {
            cursor.expect(b'{')?;
            let mut members = 0;
            while cursor.has_item(b'}', members)? {
                let port = self.port(&cursor.key()?)?;
                self.read_value(port, cursor, depth, earlier)?;
                members += 1;
            }
        } else {
            self.read_value(self.only_port()?, cursor, depth, earlier)?;
        }
        match self.columns.iter().find(|column| column.values == earlier) {
            Some(lacking) => Err(Refusal::bad_request(format!("it lacks {:?}", lacking.name))),
            None => Ok(()),
        }
    }

    fn read_value(
        &mut self,
        port: &'a Port,
        cursor: &mut Cursor,
        depth: usize,
        earlier: usize,
    ) -> Result<(), Refusal> {
        let name = port.name();
        let position = match self.columns.iter().position(|column| column.name == name) {
            Some(position) => position,
            None => {
                self.allowance.charge("the inputs", size_of::<Column>() + INPUT_OVERHEAD_BYTES)?;
                self.columns.push(Column::new(port)?);
                self.columns.len() - 1
            }
        };
        let column = &mut self.columns[position];
        if column.values != earlier {
            let cause = if column.values > earlier { "twice" } else { "here, but not before" };
            return Err(Refusal::bad_request(format!("input {name:?} is given {cause}")));
        }
        column.values += 1;
        column
            .read(cursor, depth, self.allowance)
            .map_err(|it| it.of(format_args!("input {name:?}")))
    }

    fn port(&self, name: &str) -> Result<&'a Port, Refusal> {
        self.signature.inputs().find(|port| port.name() == name).ok_or_else(|| {
            let names: Vec<_> = self.signature.inputs().map(Port::name).collect();
            Refusal::bad_request(format!(
                "the model has no input {name:?}; its inputs are {names:?}"
            ))
        })
    }

    fn only_port(&self) -> Result<&'a Port, Refusal> {
        let mut required = self.signature.required_inputs();
        match (required.next(), required.next()) {
            (Some(only), None) => Ok(only),
            _ => {
                let names: Vec<_> = self.signature.inputs().map(Port::name).collect();
                Err(Refusal::bad_request(format!("expected an object with the inputs {names:?}")))
            }
        }
    }

    fn into_tensors(self) -> Result<Vec<(String, Tensor<'static>)>, Refusal> {
        let mut inputs = Vec::new();
        for Column { name, datatype, extents, data, .. } in self.columns {
            let shape: Vec<_> = extents.into_iter().flatten().collect();
            let tensor = tensors::from_decoded(datatype.element, &shape, data, self.allowance)?;
            inputs.push((name.to_owned(), tensor));
        }
        Ok(inputs)
    }
}

impl<'a> Column<'a> {
    fn new(port: &'a Port) -> Result<Self, Refusal> {
        let name = port.name();
        let datatype = Datatype::of_port(port).ok_or_else(|| {
            Refusal::bad_request(format!(
                "the protocol cannot carry input {name:?}, which is {port}"
            ))
        })?;
        let extents = [None; MAX_EXTENTS];
        Ok(Self { name, datatype, extents, rank: None, data: Vec::new(), values: 0, items_read: 0 })
    }

    fn read(
        &mut self,
        cursor: &mut Cursor,
        depth: usize,
        allowance: &mut Allowance,
    ) -> Result<(), Refusal> {
        self.items_read += 1;
        if self.items_read.is_multiple_of(ELEMENTS_PER_POLL) {
            allowance.poll()?;
        }
        if !cursor.eat(b'[') {
            self.settle_rank(depth)?;
            return self.read_element(cursor, allowance);
        }
        if depth == MAX_EXTENTS {
            return Err(Refusal::bad_request(format!("it nests deeper than {MAX_EXTENTS} lists")));
        }
        let mut count = 0;
        while cursor.has_item(b']', count)? {
            self.read(cursor, depth + 1, allowance)?;
            count += 1;
        }
        match *self.extents[depth].get_or_insert(count) {
            first if first != count => Err(Refusal::bad_request(format!(
                "a list along axis {depth} has {count} items, where the first has {first}"
            ))),
            0 => self.settle_rank(depth + 1),
            _ => Ok(()),
        }
    }

    fn settle_rank(&mut self, rank: usize) -> Result<(), Refusal> {
        if *self.rank.get_or_insert(rank) == rank {
            return Ok(());
        }
        Err(Refusal::bad_request("its elements are not all nested equally deep"))
    }

    fn read_element(
        &mut self,
        cursor: &mut Cursor,
        allowance: &mut Allowance,
    ) -> Result<(), Refusal> {
        let is_text = self.datatype.element == ElementType::Str;
        if is_text && let Some(quoted) = cursor.base64() {
            return self.read_string(quoted, true, allowance);
        }
        let token = cursor.scalar()?;
        let text = match token {
            _ if is_text && token.starts_with('"') => {
                return self.read_string(token, false, allowance);
            }
            // In quotes, as the datatypes read them.
            "NaN" => "\"NaN\"",
            "Infinity" => "\"Infinity\"",
            "-Infinity" => "\"-Infinity\"",
            _ => token,
        };
        allowance.reserve("its data", &mut self.data, self.datatype.element.size())?;
        let read = if is_text { None } else { (self.datatype.read)(text, &mut self.data) };
        read.ok_or_else(|| {
            Refusal::bad_request(format!("{token:.SHOWN$} is no {}", self.datatype.name))
        })
    }

    fn read_string(
        &mut self,
        quoted: &str,
        is_base64: bool,
        allowance: &mut Allowance,
    ) -> Result<(), Refusal> {
        // No string is longer than its spelling, and on the way it is copied at most three times.
        allowance.reserve("its data", &mut self.data, strings::LENGTH_BYTES + quoted.len())?;
        let copies = if quoted.contains('\\') { 3 } else { usize::from(is_base64) };
        allowance.charge("a string", copies * quoted.len())?;
        let mut string = unquote(quoted)?;
        let appended = if is_base64 {
            // Some encoders break their lines.
            if string.contains(['\r', '\n']) {
                string.to_mut().retain(|letter| !letter.is_ascii_whitespace());
            }
            let malformed = |error| Refusal::bad_request(format!("b64 is malformed: {error}"));
            strings::append(&BASE64.decode(&*string).map_err(malformed)?, &mut self.data)
        } else {
            strings::append(string.as_bytes(), &mut self.data)
        };
        allowance.release(copies * quoted.len());
        appended.ok_or_else(|| Refusal::bad_request("a string is longer than 4 GiB"))
    }
}

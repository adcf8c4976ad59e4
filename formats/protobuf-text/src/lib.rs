//! Protobuf's text format, read into a tree without a schema. Internal to Tenon.
//!
//! Its users look up the fields that they know, and decide for themselves what any other field
//! means: TensorFlow's files may have them, and Triton's configuration may not. The grammar and the
//! literals are `buffa`'s, which also limits nesting to 100 levels. Every error names its line.

use buffa::text::{ParseError, ScalarKind, TextDecoder, Token, TokenKind, Tokenizer, unescape};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct Error {
    line: usize,
    cause: String,
}

impl From<ParseError> for Error {
    fn from(error: ParseError) -> Self {
        Self { line: error.line as usize, cause: error.kind.to_string() }
    }
}

/// Fields in the order of the text. A list is as many fields of one name as it has items.
pub struct Message<'a>(Vec<Field<'a>>);

pub struct Field<'a> {
    name: &'a str,
    /// All the text before the name, whose lines are only counted for an error.
    before: &'a str,
    value: Value<'a>,
}

enum Value<'a> {
    /// As it is spelled.
    Scalar(ScalarKind, &'a str),
    Message(Message<'a>),
}

impl<'a> Message<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        Parser { text, tokens: Tokenizer::new(text) }.message()
    }

    pub fn fields(&self) -> &[Field<'a>] {
        &self.0
    }

    /// The items of a repeated field.
    pub fn all(&self, name: &str) -> impl Iterator<Item = &Field<'a>> {
        self.0.iter().filter(move |field| field.name == name)
    }

    /// A field that may not be repeated.
    pub fn one(&self, name: &str) -> Result<Option<&Field<'a>>> {
        let mut fields = self.all(name);
        let first = fields.next();
        match fields.next() {
            Some(second) => Err(second.error("is given twice")),
            None => Ok(first),
        }
    }

    /// A string field, which is empty if it is left out.
    pub fn text(&self, name: &str) -> Result<String> {
        self.one(name)?.map_or(Ok(String::new()), Field::text)
    }

    /// An integer field, which is 0 if it is left out.
    pub fn integer(&self, name: &str) -> Result<i64> {
        self.one(name)?.map_or(Ok(0), Field::integer)
    }
}

impl<'a> Field<'a> {
    pub fn name(&self) -> &'a str {
        self.name
    }

    pub fn message(&self) -> Result<&Message<'a>> {
        match &self.value {
            Value::Message(message) => Ok(message),
            Value::Scalar(..) => Err(self.error("must be a message in braces")),
        }
    }

    /// Its message, which may hold only the `known` fields.
    pub fn message_of(&self, known: &[&str]) -> Result<&Message<'a>> {
        let message = self.message()?;
        match message.0.iter().find(|field| !known.contains(&field.name)) {
            Some(unknown) => Err(unknown.error(&format!("is no field of {}", self.name))),
            None => Ok(message),
        }
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        let Value::Scalar(ScalarKind::String, quoted) = self.value else {
            return Err(self.error("must be a string in quotes"));
        };
        unescape(quoted).map_err(|_| self.error("has an invalid escape or a line break"))
    }

    pub fn text(&self) -> Result<String> {
        String::from_utf8(self.bytes()?).map_err(|_| self.error("is not UTF-8"))
    }

    /// The value if it is a bare name, as that of an enumerator is.
    pub fn identifier(&self) -> Option<&'a str> {
        match self.value {
            Value::Scalar(ScalarKind::Literal, name) => Some(name),
            _ => None,
        }
    }

    pub fn integer(&self) -> Result<i64> {
        self.literal("must be an integer", |decoder| decoder.read_i64())
    }

    pub fn unsigned(&self) -> Result<u64> {
        self.literal("must be an integer that is not negative", |decoder| decoder.read_u64())
    }

    pub fn float(&self) -> Result<f64> {
        self.literal("must be a number", |decoder| decoder.read_f64())
    }

    pub fn boolean(&self) -> Result<bool> {
        self.literal("must be true or false", |decoder| decoder.read_bool())
    }

    /// An error whose subject is this field, as in "line 3: dims must be an integer".
    pub fn error(&self, complaint: &str) -> Error {
        Error { line: last_line(self.before), cause: format!("{:.80} {complaint}", self.name) }
    }

    fn literal<T>(
        &self,
        complaint: &str,
        read: impl FnOnce(&mut TextDecoder) -> std::result::Result<T, ParseError>,
    ) -> Result<T> {
        let Value::Scalar(_, spelling) = self.value else {
            return Err(self.error(complaint));
        };
        // The decoder reads a literal only as the value of a field.
        let field = ["x:", spelling].concat();
        let mut decoder = TextDecoder::new(&field);
        decoder.read_field_name()?;
        read(&mut decoder).map_err(|_| self.error(complaint))
    }
}

fn last_line(text: &str) -> usize {
    text.matches('\n').count() + 1
}

/// The tokenizer lets only tokens through that the grammar allows, with their brackets matched.
struct Parser<'a> {
    text: &'a str,
    tokens: Tokenizer<'a>,
}

impl<'a> Parser<'a> {
    /// Reads fields up to and with the end of their message, or of the text.
    fn message(&mut self) -> Result<Message<'a>> {
        let mut fields = Vec::new();
        loop {
            let name = self.tokens.read()?;
            if name.kind != TokenKind::Name {
                return Ok(Message(fields));
            }
            let first = self.tokens.read()?;
            if first.kind == TokenKind::ListOpen {
                self.list(name, &mut fields)?;
                continue;
            }
            let field = self.field(name, first)?;
            if first.kind == TokenKind::Scalar && !name.has_separator {
                return Err(field.error("needs a colon before its value"));
            }
            fields.push(field);
        }
    }

    fn list(&mut self, name: Token<'a>, fields: &mut Vec<Field<'a>>) -> Result<()> {
        loop {
            let first = self.tokens.read()?;
            if first.kind == TokenKind::ListClose {
                return Ok(());
            }
            fields.push(self.field(name, first)?);
        }
    }

    /// The field whose value starts with the token `first`.
    fn field(&mut self, name: Token<'a>, first: Token<'a>) -> Result<Field<'a>> {
        let value = if first.kind == TokenKind::MessageOpen {
            Value::Message(self.message()?)
        } else {
            Value::Scalar(first.scalar_kind, first.raw)
        };
        Ok(Field { name: name.raw, before: &self.text[..name.pos], value })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_a_repeated_field() {
        let message = Message::parse("a: [1, -0x10] b [{ c: 'x' \"\\171\" }, <>] a: 010").unwrap();
        let numbers: Vec<_> = message.all("a").map(|field| field.integer().unwrap()).collect();
        assert_eq!(numbers, [1, -16, 8]);
        let texts: Vec<_> =
            message.all("b").map(|field| field.message().unwrap().text("c").unwrap()).collect();
        assert_eq!(texts, ["xy", ""]);
    }

    #[test]
    fn an_error_names_its_line() {
        let integer = |text: &str| Message::parse(text)?.integer("a");
        for (text, expected) in [
            ("\n\na: 1.5", "line 3: a must be an integer"),
            ("a: 1\na: 2", "line 2: a is given twice"),
            ("\na 1", "line 2: a needs a colon before its value"),
            ("b {\n", "line 2: unexpected end of input"),
            (&"b {".repeat(100_000), "line 1: recursion limit exceeded"),
        ] {
            assert_eq!(integer(text).unwrap_err().to_string(), expected);
        }
    }
}

//! Protobuf's text format, read into a tree without a schema.
//!
//! `prost-reflect` cannot serve here: it refuses a list of messages with no colon before it, as in
//! `input [{..}]`, and that is how Triton's own examples are written.

use std::str::Bytes;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use logos::{Lexer, Logos};

/// Bounds the parser's recursion.
const MAX_DEPTH: usize = 64;

/// Fields in the order of the text. A list is as many fields of one name as it has items.
#[derive(Default)]
pub struct Message(Vec<Field>);

pub struct Field {
    name: String,
    line: usize,
    value: Value,
}

enum Value {
    /// A number, a boolean or the name of an enumerator.
    Word(String),
    Text(String),
    Message(Message),
}

impl Message {
    pub fn parse(text: &str) -> Result<Self> {
        let mut parser =
            Parser { lexer: Token::lexer(text.trim_start_matches('\u{feff}')), token: None };
        parser.advance()?;
        parser.message(None, 0)
    }

    /// The items of a repeated field.
    pub fn all(&self, name: &str) -> impl Iterator<Item = &Field> {
        self.0.iter().filter(move |field| field.name == name)
    }

    /// A field that may not be repeated.
    pub fn one(&self, name: &str) -> Result<Option<&Field>> {
        match self.all(name).nth(1) {
            Some(second) => Err(second.error("is given twice")),
            None => Ok(self.all(name).next()),
        }
    }

    /// A string field, which is empty if it is left out.
    pub fn text(&self, name: &str) -> Result<&str> {
        self.one(name)?.map_or(Ok(""), Field::text)
    }

    /// An integer field, which is 0 if it is left out.
    pub fn integer(&self, name: &str) -> Result<i64> {
        self.one(name)?.map_or(Ok(0), Field::integer)
    }

    pub fn fields(&self) -> &[Field] {
        &self.0
    }
}

impl Field {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its message, which may hold only the `known` fields.
    pub fn message(&self, known: &[&str]) -> Result<&Message> {
        let Value::Message(message) = &self.value else {
            return Err(self.error("must be a message in braces"));
        };
        match message.0.iter().find(|field| !known.contains(&field.name())) {
            Some(unknown) => Err(unknown.error(&format!("is no field of {}", self.name))),
            None => Ok(message),
        }
    }

    pub fn text(&self) -> Result<&str> {
        match &self.value {
            Value::Text(text) => Ok(text),
            _ => Err(self.error("must be a string in quotes")),
        }
    }

    pub fn integer(&self) -> Result<i64> {
        let integer = if let Value::Word(word) = &self.value { parse_integer(word) } else { None };
        integer.ok_or_else(|| self.error("must be an integer"))
    }

    pub fn error(&self, complaint: &str) -> Error {
        anyhow!("line {}: {:.80} {complaint}", self.line, self.name)
    }
}

/// As in C, `0x` begins a hexadecimal number and `0` an octal one.
fn parse_integer(word: &str) -> Option<i64> {
    let (sign, digits) = word.strip_prefix('-').map_or((1, word), |digits| (-1, digits));
    let magnitude = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => i64::from_str_radix(&digits[2..], 16),
        [b'0', ..] => i64::from_str_radix(digits, 8),
        _ => digits.parse(),
    };
    Some(sign * magnitude.ok()?)
}

/// The lexer's extra state counts the line breaks that it has passed.
#[derive(Logos, Clone, Copy, PartialEq)]
#[logos(extras = usize)]
#[logos(skip r"[ \t\r\f\v]+")]
#[logos(skip(r"\n", |lexer| lexer.extras += 1))]
#[logos(skip(r"#[^\n]*", allow_greedy = true))]
enum Token<'a> {
    #[regex(r"[{}<>\[\]:,;-]", |lexer| lexer.slice().chars().next())]
    Mark(char),
    #[regex(r"[A-Za-z_][A-Za-z0-9_]*")]
    Name(&'a str),
    #[regex(r"0[xX][0-9A-Fa-f]+|([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?[fF]?")]
    Number(&'a str),
    /// With its quotes.
    #[regex(r#""([^"\\\n]|\\[^\n])*"|'([^'\\\n]|\\[^\n])*'"#)]
    Quoted(&'a str),
}

struct Parser<'a> {
    lexer: Lexer<'a, Token<'a>>,
    /// The next one to use, or `None` at the end of the text.
    token: Option<Token<'a>>,
}

impl Parser<'_> {
    /// Reads fields up to `close`, or with none to the end of the text.
    fn message(&mut self, close: Option<char>, depth: usize) -> Result<Message> {
        ensure!(
            depth <= MAX_DEPTH,
            "line {}: messages nest deeper than the limit of {MAX_DEPTH}",
            self.line()
        );
        let mut message = Message::default();
        while self.token != close.map(Token::Mark) {
            self.field(&mut message, depth)?;
            if matches!(self.token, Some(Token::Mark(',' | ';'))) {
                self.advance()?;
            }
        }
        self.advance()?;
        Ok(message)
    }

    fn field(&mut self, message: &mut Message, depth: usize) -> Result<()> {
        let Some(Token::Name(name)) = self.token else {
            return Err(self.expected("the name of a field"));
        };
        let line = self.line();
        self.advance()?;
        let has_colon = self.take(':')?;
        let mut read_value = |parser: &mut Self| {
            let value = parser.value(has_colon, depth)?;
            message.0.push(Field { name: name.to_owned(), line, value });
            Ok(())
        };
        if !self.take('[')? {
            return read_value(self);
        }
        if self.take(']')? {
            return Ok(());
        }
        read_value(self)?;
        while self.take(',')? {
            read_value(self)?;
        }
        if self.take(']')? { Ok(()) } else { Err(self.expected("a comma or ]")) }
    }

    /// Only before a message may the colon be left out.
    fn value(&mut self, has_colon: bool, depth: usize) -> Result<Value> {
        for (open, close) in [('{', '}'), ('<', '>')] {
            if self.take(open)? {
                return Ok(Value::Message(self.message(Some(close), depth + 1)?));
            }
        }
        if !has_colon {
            return Err(self.expected("a colon or a message"));
        }
        if let Some(Token::Quoted(_)) = self.token {
            return Ok(Value::Text(self.adjacent_strings()?));
        }
        let sign = if self.take('-')? { "-" } else { "" };
        let Some(Token::Name(word) | Token::Number(word)) = self.token else {
            return Err(self.expected("a value"));
        };
        self.advance()?;
        Ok(Value::Word(format!("{sign}{word}")))
    }

    fn adjacent_strings(&mut self) -> Result<String> {
        let line = self.line();
        let mut bytes = Vec::new();
        while let Some(Token::Quoted(quoted)) = self.token {
            unescape(&quoted[1..quoted.len() - 1], &mut bytes)
                .with_context(|| format!("line {}: a string has an invalid escape", self.line()))?;
            self.advance()?;
        }
        String::from_utf8(bytes).with_context(|| format!("line {line}: a string is not UTF-8"))
    }

    /// Passes `mark`, if that comes next.
    fn take(&mut self, mark: char) -> Result<bool> {
        let is_next = self.token == Some(Token::Mark(mark));
        if is_next {
            self.advance()?;
        }
        Ok(is_next)
    }

    fn advance(&mut self) -> Result<()> {
        self.token = match self.lexer.next() {
            Some(Ok(token)) => Some(token),
            Some(Err(())) => bail!("line {}: cannot read {:.40}", self.line(), self.lexer.slice()),
            None => None,
        };
        Ok(())
    }

    fn expected(&self, what: &str) -> Error {
        let found = if self.token.is_some() { self.lexer.slice() } else { "the end of the file" };
        anyhow!("line {}: expected {what}, but found {found:.40}", self.line())
    }

    fn line(&self) -> usize {
        self.lexer.extras + 1
    }
}

/// Appends the bytes that the inside of a string stands for, unless it has an invalid escape.
fn unescape(text: &str, bytes: &mut Vec<u8>) -> Option<()> {
    let mut rest = text.bytes();
    while let Some(byte) = rest.next() {
        if byte != b'\\' {
            bytes.push(byte);
            continue;
        }
        if let Some(code) = digits(&mut rest, 8, 3) {
            bytes.push(code.try_into().ok()?);
            continue;
        }
        match rest.next()? {
            b'x' => bytes.push(digits(&mut rest, 16, 2)?.try_into().ok()?),
            letter @ (b'u' | b'U') => {
                let code = digits(&mut rest, 16, if letter == b'u' { 4 } else { 8 })?;
                bytes.extend(char::from_u32(code)?.to_string().bytes());
            }
            b'a' => bytes.push(0x07),
            b'b' => bytes.push(0x08),
            b'f' => bytes.push(0x0c),
            b'n' => bytes.push(b'\n'),
            b'r' => bytes.push(b'\r'),
            b't' => bytes.push(b'\t'),
            b'v' => bytes.push(0x0b),
            itself @ (b'\\' | b'\'' | b'"' | b'?') => bytes.push(itself),
            _ => return None,
        }
    }
    Some(())
}

/// Takes a number of one to `most` digits from the front of `rest`.
fn digits(rest: &mut Bytes, radix: u32, most: usize) -> Option<u32> {
    let mut number = None;
    for digit in rest.clone().take(most).map_while(|byte| char::from(byte).to_digit(radix)) {
        number = Some(number.map_or(digit, |number| number * radix + digit));
        rest.next();
    }
    number
}

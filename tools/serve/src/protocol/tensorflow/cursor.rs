//! Walks TensorFlow Serving's JSON without building anything.
//!
//! That dialect has `NaN`, `Infinity` and `-Infinity` without quotes, which `serde_json` refuses,
//! and strings as large as an image, which must be charged before they are copied.

use std::borrow::Cow;

use crate::refusal::Refusal;

const MAX_KEY_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    text: &'a str,
    offset: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, offset: 0 }
    }

    /// The first byte of the next token.
    pub fn peek(&mut self) -> Option<u8> {
        let rest = self.text.as_bytes()[self.offset..].trim_ascii_start();
        self.offset = self.text.len() - rest.len();
        rest.first().copied()
    }

    pub fn eat(&mut self, punctuation: u8) -> bool {
        let is_next = self.peek() == Some(punctuation);
        self.offset += usize::from(is_next);
        is_next
    }

    pub fn expect(&mut self, punctuation: u8) -> Result<(), Refusal> {
        if self.eat(punctuation) {
            return Ok(());
        }
        Err(self.expected(&format!("'{}'", char::from(punctuation))))
    }

    /// In an array or object that ends with `close`: whether an item follows the `count` so far.
    pub fn has_item(&mut self, close: u8, count: usize) -> Result<bool, Refusal> {
        if self.eat(close) {
            return Ok(false);
        }
        if count > 0 && !self.eat(b',') {
            return Err(self.expected(&format!("',' or '{}'", char::from(close))));
        }
        Ok(true)
    }

    /// A number, a word, or a string with its quotes.
    pub fn scalar(&mut self) -> Result<&'a str, Refusal> {
        let is_string = self.peek() == Some(b'"');
        let rest = &self.text[self.offset..];
        let length = if is_string {
            string_length(rest).ok_or_else(|| self.expected("a string that ends"))?
        } else {
            let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
            rest.bytes().take_while(is_in_word).count()
        };
        if length == 0 {
            return Err(self.expected("a value"));
        }
        self.offset += length;
        Ok(&rest[..length])
    }

    /// A short string, such as a name.
    pub fn name(&mut self) -> Result<Cow<'a, str>, Refusal> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("a string"));
        }
        match self.scalar()? {
            quoted if quoted.len() <= MAX_KEY_BYTES => unquote(quoted),
            _ => Err(self.expected(&format!("a name of at most {MAX_KEY_BYTES} bytes"))),
        }
    }

    /// The name of an object's member, and its colon.
    pub fn key(&mut self) -> Result<Cow<'a, str>, Refusal> {
        let name = self.name()?;
        self.expect(b':')?;
        Ok(name)
    }

    /// If `{"b64": STRING}` is next, it takes that and gives the string with its quotes.
    pub fn base64(&mut self) -> Option<&'a str> {
        let mut ahead = *self;
        let begins = ahead.eat(b'{') && ahead.key().ok()? == "b64" && ahead.peek() == Some(b'"');
        let quoted = begins.then(|| ahead.scalar().ok())??;
        ahead.eat(b'}').then(|| *self = ahead)?;
        Some(quoted)
    }

    /// Whether an object is next that is no string in base64.
    pub fn is_at_object(mut self) -> bool {
        self.peek() == Some(b'{') && self.base64().is_none()
    }

    /// Passes a value, of which it only counts the brackets.
    pub fn skip(&mut self) -> Result<(), Refusal> {
        let mut depth = 0usize;
        loop {
            match self.peek() {
                Some(b'[' | b'{') => depth += 1,
                Some(b']' | b'}') if depth > 0 => depth -= 1,
                Some(b',' | b':') if depth > 0 => {}
                _ if depth == 0 => return self.scalar().map(drop),
                _ => {
                    self.scalar()?;
                    continue;
                }
            }
            self.offset += 1;
            if depth == 0 {
                return Ok(());
            }
        }
    }

    pub fn expected(&self, what: &str) -> Refusal {
        Refusal::bad_request(format!("malformed JSON: expected {what} at byte {}", self.offset))
    }
}

/// A string without its quotes and escapes. It is a copy only if it has escapes.
pub fn unquote(quoted: &str) -> Result<Cow<'_, str>, Refusal> {
    if !quoted.contains('\\') {
        return Ok(quoted[1..quoted.len() - 1].into());
    }
    let malformed = |error| Refusal::bad_request(format!("malformed JSON in a string: {error}"));
    serde_json::from_str(quoted).map(Cow::Owned).map_err(malformed)
}

/// Of the string that `text` begins with, quotes included.
fn string_length(text: &str) -> Option<usize> {
    let mut bytes = text.as_bytes()[1..].iter();
    while *bytes.find(|byte| matches!(byte, b'"' | b'\\'))? == b'\\' {
        bytes.next();
    }
    Some(text.len() - bytes.len())
}

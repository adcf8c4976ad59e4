//! Takes the fields that a schema does not declare out of protobuf text, since the parser has no
//! way to skip one.
//!
//! All that stays keeps its line, so that the parser's errors hold for the file. A skipped value is
//! passed over by its brackets, without recursion, and no declared message contains itself. So
//! neither the sieve nor the parser recurses deeper than the schema.

use prost_reflect::{Kind, MessageDescriptor};

type Result<T> = std::result::Result<T, String>;

/// The text of a message, less its undeclared fields. An undeclared name of an enum becomes 0.
pub(super) fn declared_fields(text: &str, message: &MessageDescriptor) -> Result<String> {
    let mut sieve = Sieve {
        text,
        token: Token::End,
        start: 0,
        end: 0,
        previous_end: 0,
        kept: String::new(),
        copied: 0,
    };
    sieve.advance()?;
    sieve.fields(message, Token::End)?;
    sieve.replace(text.len(), text.len(), "")?;
    Ok(sieve.kept)
}

/// The number of the line that holds a byte.
pub(super) fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    /// A name or a number.
    Word(&'a str),
    String,
    Mark(char),
    End,
}

struct Sieve<'a> {
    text: &'a str,
    /// The next token, which lies from `start` to `end`.
    token: Token<'a>,
    start: usize,
    end: usize,
    previous_end: usize,
    /// What has become of the first `copied` bytes of the text.
    kept: String,
    copied: usize,
}

impl Sieve<'_> {
    /// The fields of a message, up to and with the token that closes it.
    fn fields(&mut self, message: &MessageDescriptor, closer: Token) -> Result<()> {
        while !self.accept(closer)? {
            let start = self.start;
            let declared = match self.token {
                Token::Word(name) => message.get_field_by_name(name),
                // The name of an extension.
                Token::Mark('[') => None,
                _ => return Err(self.fault("expected the name of a field")),
            };
            self.skip_value()?;
            let has_colon = self.accept(Token::Mark(':'))?;
            match &declared {
                Some(field) => self.values(&field.kind(), has_colon)?,
                None => self.skip_value()?,
            }
            if matches!(self.token, Token::Mark(',' | ';')) {
                self.advance()?;
            }
            if declared.is_none() {
                self.replace(start, self.previous_end, " ")?;
            }
        }
        Ok(())
    }

    /// One value of a declared field, or a list of them.
    fn values(&mut self, kind: &Kind, has_colon: bool) -> Result<()> {
        if self.token != Token::Mark('[') {
            return self.value(kind);
        }
        // The format lets a list of messages go without a colon, but the parser does not.
        if !has_colon {
            self.replace(self.start, self.start, ":")?;
        }
        self.advance()?;
        while !self.accept(Token::Mark(']'))? {
            self.value(kind)?;
            self.accept(Token::Mark(','))?;
        }
        Ok(())
    }

    fn value(&mut self, kind: &Kind) -> Result<()> {
        match (kind, self.token) {
            (Kind::Message(message), Token::Mark(opener @ ('{' | '<'))) => {
                self.advance()?;
                self.fields(message, Token::Mark(closer_of(opener)))
            }
            (Kind::Enum(names), Token::Word(word)) => {
                if word.starts_with(char::is_alphabetic) && names.get_value_by_name(word).is_none()
                {
                    self.replace(self.start, self.end, "0")?;
                }
                self.advance()
            }
            _ => self.skip_scalar(),
        }
    }

    fn skip_value(&mut self) -> Result<()> {
        if !matches!(self.token, Token::Mark('{' | '<' | '[')) {
            return self.skip_scalar();
        }
        let mut closers = Vec::new();
        loop {
            match self.token {
                Token::Mark(opener @ ('{' | '<' | '[')) => closers.push(closer_of(opener)),
                Token::Mark(closer @ ('}' | '>' | ']')) if closers.last() == Some(&closer) => {
                    _ = closers.pop()
                }
                Token::Mark('}' | '>' | ']') | Token::End => {
                    return Err(self.fault("a bracket is not closed"));
                }
                _ => {}
            }
            self.advance()?;
            if closers.is_empty() {
                return Ok(());
            }
        }
    }

    fn skip_scalar(&mut self) -> Result<()> {
        self.accept(Token::Word("-"))?;
        match self.token {
            Token::Word(_) => self.advance(),
            Token::String => {
                // Adjacent strings are one.
                while self.accept(Token::String)? {}
                Ok(())
            }
            _ => Err(self.fault("expected a value of the field's type")),
        }
    }

    /// Passes the next token if it is this one.
    fn accept(&mut self, token: Token) -> Result<bool> {
        let is_next = self.token == token;
        if is_next {
            self.advance()?;
        }
        Ok(is_next)
    }

    fn advance(&mut self) -> Result<()> {
        let rest = without_leading_blanks(&self.text[self.end..]);
        self.previous_end = self.end;
        self.start = self.text.len() - rest.len();
        let (token, length) = first_token(rest).ok_or_else(|| self.fault("invalid token"))?;
        self.token = token;
        self.end = self.start + length;
        Ok(())
    }

    /// Keeps the text up to `start`, and of what follows up to `end` only the ends of lines.
    fn replace(&mut self, start: usize, end: usize, replacement: &str) -> Result<()> {
        let most = end - self.copied + replacement.len();
        self.kept.try_reserve(most).map_err(|_| "cannot allocate a copy of the text")?;
        self.kept += &self.text[self.copied..start];
        self.kept += replacement;
        self.kept.extend(self.text[start..end].matches('\n'));
        self.copied = end;
        Ok(())
    }

    fn fault(&self, cause: &str) -> String {
        format!("line {}: {cause}", line_at(self.text, self.start))
    }
}

fn closer_of(opener: char) -> char {
    match opener {
        '{' => '}',
        '<' => '>',
        _ => ']',
    }
}

/// Comments count as blanks.
fn without_leading_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches([' ', '\t', '\n', '\r', '\x0b', '\x0c']);
        if !text.starts_with('#') {
            return text;
        }
        text = text.split_once('\n').map_or("", |(_, rest)| rest);
    }
}

/// The token that a text starts with, and its length; `None` if it starts with none.
fn first_token(text: &str) -> Option<(Token<'_>, usize)> {
    let Some(first) = text.bytes().next() else {
        return Some((Token::End, 0));
    };
    match first {
        b'{' | b'}' | b'<' | b'>' | b'[' | b']' | b':' | b',' | b';' | b'/' => {
            Some((Token::Mark(first.into()), 1))
        }
        b'"' | b'\'' => {
            let mut length = 1;
            loop {
                match *text.as_bytes().get(length)? {
                    b'\\' => length += 2,
                    byte if byte == first => return Some((Token::String, length + 1)),
                    _ => length += 1,
                }
            }
        }
        _ => {
            let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.+-".contains(byte);
            let length = text.bytes().take_while(is_in_word).count();
            (length > 0).then(|| (Token::Word(&text[..length]), length))
        }
    }
}

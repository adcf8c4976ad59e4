//! What a `.npy` file says of its array: a magic string, a version, a length, and a Python
//! dictionary as text.
//!
//! NumPy evaluates that text, so any spacing, quoting and order of keys is valid, as are Python 2's
//! `2L` and `u'f4'`. The `.npy` crates read only the spelling that today's NumPy writes.

use std::io::{self, Read, Write};

use anyhow::{Context, Result, bail, ensure};
use logos::{Lexer, Logos};

const MAGIC: &[u8; 6] = b"\x93NUMPY";
/// NumPy's own limit.
const MAX_TEXT_BYTES: u32 = 10_000;
/// The elements begin at a multiple of this, so that the file can be mapped.
const ALIGNMENT: usize = 64;

pub struct Header {
    /// Anything that `numpy.dtype` takes as a string.
    pub dtype: String,
    pub is_column_major: bool,
    pub shape: Vec<usize>,
}

#[derive(Logos, Clone, Copy, PartialEq)]
#[logos(skip r"[ \t\r\n\f]+")]
#[logos(skip(r"#[^\n]*", allow_greedy = true))]
enum Token<'a> {
    #[regex(r"[{}()\[:,]", |lexer| lexer.slice().chars().next())]
    Mark(char),
    #[token("True", |_| true)]
    #[token("False", |_| false)]
    Bool(bool),
    #[regex(r"[0-9]+L?", |lexer| lexer.slice().trim_end_matches('L').parse::<usize>().ok())]
    Integer(usize),
    #[regex(r#"[uU]?('[^'\\\n]*'|"[^"\\\n]*")"#, |lexer| unquoted(lexer.slice()))]
    Text(&'a str),
}

fn unquoted(literal: &str) -> &str {
    let quoted = literal.trim_start_matches(['u', 'U']);
    &quoted[1..quoted.len() - 1]
}

impl Header {
    /// Leaves `reader` at the first element.
    pub fn read(reader: &mut impl Read) -> Result<Self> {
        let mut start = [0; MAGIC.len() + 2];
        ensure!(
            reader.read_exact(&mut start).is_ok() && start.starts_with(MAGIC),
            "it starts with other bytes"
        );
        let [.., major, minor] = start;
        let length_bytes = match (major, minor) {
            (1, 0) => 2,
            (2 | 3, 0) => 4,
            _ => bail!("its format version {major}.{minor} is unknown"),
        };
        let mut length = [0; 4];
        reader.read_exact(&mut length[..length_bytes])?;
        let length = u32::from_le_bytes(length);
        ensure!(
            length <= MAX_TEXT_BYTES,
            "its header of {length} bytes is above the limit of {MAX_TEXT_BYTES}"
        );
        let mut text = vec![0; length as usize];
        reader.read_exact(&mut text).context("its header is truncated")?;
        // The encoding depends on the version, but an array of numbers is described in ASCII.
        Parser(Token::lexer(&String::from_utf8_lossy(&text))).dictionary()
    }

    pub fn write(&self, writer: &mut impl Write) -> io::Result<()> {
        let order = if self.is_column_major { "True" } else { "False" };
        let extents: String = self.shape.iter().map(|extent| format!("{extent}, ")).collect();
        let text = format!(
            "{{'descr': '{}', 'fortran_order': {order}, 'shape': ({extents}), }}",
            self.dtype
        );
        let version = [1, 0];
        let start = MAGIC.len() + version.len() + size_of::<u16>();
        let length = (start + text.len() + 1).next_multiple_of(ALIGNMENT) - start;
        writer.write_all(MAGIC)?;
        writer.write_all(&version)?;
        writer.write_all(&u16::try_from(length).map_err(io::Error::other)?.to_le_bytes())?;
        writeln!(writer, "{text:width$}", width = length - 1)
    }
}

struct Parser<'a>(Lexer<'a, Token<'a>>);

impl<'a> Parser<'a> {
    fn dictionary(&mut self) -> Result<Header> {
        let mut dtype = None;
        let mut is_column_major = None;
        let mut shape = None;
        self.expect('{')?;
        self.items('}', |parser, key| {
            parser.expect(':')?;
            match (key, parser.next()?) {
                (Token::Text("descr"), Token::Text(text)) => dtype = Some(text.to_owned()),
                (Token::Text("descr"), Token::Mark('[' | '(')) => {
                    bail!("its elements are structured")
                }
                (Token::Text("fortran_order"), Token::Bool(value)) => is_column_major = Some(value),
                (Token::Text("shape"), Token::Mark('(')) => shape = Some(parser.extents()?),
                _ => return Err(parser.unexpected()),
            }
            Ok(())
        })?;
        if self.0.next().is_some() {
            return Err(self.unexpected());
        }
        Ok(Header {
            dtype: dtype.context("its header has no 'descr'")?,
            is_column_major: is_column_major.context("its header has no 'fortran_order'")?,
            shape: shape.context("its header has no 'shape'")?,
        })
    }

    fn extents(&mut self) -> Result<Vec<usize>> {
        let mut extents = Vec::new();
        self.items(')', |parser, token| {
            let Token::Integer(extent) = token else {
                return Err(parser.unexpected());
            };
            extents.push(extent);
            Ok(())
        })?;
        Ok(extents)
    }

    /// Reads up to `close`, and hands `item` the first token of each item between commas.
    fn items(
        &mut self,
        close: char,
        mut item: impl FnMut(&mut Self, Token<'a>) -> Result<()>,
    ) -> Result<()> {
        loop {
            match self.next()? {
                Token::Mark(mark) if mark == close => return Ok(()),
                first => item(self, first)?,
            }
            match self.next()? {
                Token::Mark(mark) if mark == close => return Ok(()),
                Token::Mark(',') => {}
                _ => return Err(self.unexpected()),
            }
        }
    }

    fn expect(&mut self, mark: char) -> Result<()> {
        if self.next()? == Token::Mark(mark) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn next(&mut self) -> Result<Token<'a>> {
        self.0.next().context("its header ends too soon")?.map_err(|()| self.unexpected())
    }

    /// Blames the token that was read last.
    fn unexpected(&self) -> anyhow::Error {
        anyhow::anyhow!(
            "its header has an unexpected {:.40} at byte {}",
            self.0.slice(),
            self.0.span().start
        )
    }
}

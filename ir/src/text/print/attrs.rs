//! How attributes, names and locations are spelled. Whatever a string holds, it stays inside its
//! quotes and its line.

use std::fmt::{self, Display, Formatter, Write};

use tenon_element::{ElementType, Number};

use super::Style;
use super::dense::literal;
use super::types::commas;
use crate::text::{continues_identifier, starts_identifier};
use crate::{Attr, Attrs, Loc};

impl Display for Attr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Style::default().write_attr(f, self)
    }
}

impl Style {
    fn write_attr(self, f: &mut Formatter<'_>, attr: &Attr) -> fmt::Result {
        match attr {
            Attr::Unit => f.write_str("unit"),
            Attr::Bool(value) => write!(f, "{value}"),
            Attr::Int(value) => write!(f, "{value}"),
            Attr::Float(value) => {
                let is_narrow = f64::from(*value as f32).to_bits() == value.to_bits();
                let element = if is_narrow { ElementType::F32 } else { ElementType::F64 };
                write!(f, "{} : {element}", literal(element, element.encode(Number::Float(*value))))
            }
            Attr::String(text) => quoted(text).fmt(f),
            Attr::Symbol(name) => symbol(name).fmt(f),
            Attr::Element(element) => element.fmt(f),
            Attr::Type(ty) => ty.fmt(f),
            Attr::Dense(dense) => self.write_dense(f, dense),
            Attr::Array(items) => {
                write!(
                    f,
                    "[{}]",
                    commas(items.iter().map(|item| fmt::from_fn(|f| self.write_attr(f, item))))
                )
            }
            Attr::Dict(entries) => self.dict(entries).fmt(f),
            Attr::Opaque(spelling) => f.write_str(spelling),
        }
    }

    pub(super) fn dict(self, attrs: &Attrs) -> impl Display {
        let entries = attrs.iter().map(move |(key, attr)| {
            fmt::from_fn(move |f| match attr {
                Attr::Unit => name(key).fmt(f),
                _ => write!(f, "{} = ", name(key)).and_then(|()| self.write_attr(f, attr)),
            })
        });
        fmt::from_fn(move |f| write!(f, "{{{}}}", commas(entries.clone())))
    }

    /// A space and the attributes, or nothing if there are none.
    pub(super) fn optional_dict(self, attrs: &Attrs) -> impl Display {
        fmt::from_fn(
            move |f| {
                if attrs.is_empty() { Ok(()) } else { write!(f, " {}", self.dict(attrs)) }
            },
        )
    }

    /// A space and `loc("node"("source op"("file":1:2)))`, less the parts that are absent.
    pub(super) fn loc(self, loc: &Loc) -> impl Display {
        fmt::from_fn(move |f| if self.hides_locations { Ok(()) } else { self.write_loc(f, loc) })
    }

    /// `loc("node"("source op"("file":line:column)))`, or as much of it as there is.
    fn write_loc(self, f: &mut Formatter<'_>, loc: &Loc) -> fmt::Result {
        let node = loc.node().filter(|node| !node.is_empty());
        let position = loc.position().filter(|_| self.debug_info);
        let mut parts = Vec::new();
        match (node, loc.source_op()) {
            (None, None) => {}
            (None, Some(op)) if !self.generic && position.is_none() => {
                parts.push(format!("from {}", quoted(op)))
            }
            (Some(node), None) => parts.push(quoted(node).to_string()),
            // MLIR has only nested names, so a node that has none keeps its place with an empty
            // one.
            (node, Some(op)) => {
                parts.extend([node.unwrap_or(""), op].map(|name| quoted(name).to_string()))
            }
        }
        if let Some((file, line, column)) = position {
            parts.push(format!("{}:{line}:{column}", quoted(file)));
        }
        if parts.is_empty() {
            return Ok(());
        }
        write!(f, " loc({}{}", parts.join("("), ")".repeat(parts.len()))
    }
}

pub(super) fn symbol(text: &str) -> impl Display {
    fmt::from_fn(move |f| write!(f, "@{}", name(text)))
}

fn name(text: &str) -> impl Display {
    let is_bare = text.bytes().next().is_some_and(starts_identifier)
        && text.bytes().all(continues_identifier);
    fmt::from_fn(move |f| if is_bare { f.write_str(text) } else { quoted(text).fmt(f) })
}

pub(super) fn quoted(text: &str) -> impl Display {
    quoted_bytes(text.as_bytes())
}

pub(super) fn quoted_bytes(bytes: &[u8]) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_char('"')?;
        let mut previous = '"';
        for chunk in bytes.utf8_chunks() {
            for character in chunk.valid().chars() {
                match character {
                    '\\' => f.write_str("\\\\")?,
                    // `opt-tool` and FileCheck look for comments without regard to quotes.
                    '/' if previous == '/' => f.write_str("\\2F")?,
                    ' '..='~' if character != '"' => f.write_char(character)?,
                    _ if character.is_alphanumeric() => f.write_char(character)?,
                    _ => write_escaped(f, character.encode_utf8(&mut [0; 4]).as_bytes())?,
                }
                previous = character;
            }
            write_escaped(f, chunk.invalid())?;
        }
        f.write_char('"')
    })
}

fn write_escaped(f: &mut Formatter<'_>, bytes: &[u8]) -> fmt::Result {
    bytes.iter().try_for_each(|byte| write!(f, "\\{byte:02X}"))
}

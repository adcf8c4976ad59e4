//! Parses attributes. One that Tenon has no use for is kept as it is spelled.

use tenon_element::{ElementType, Number};

use super::Parser;
use super::cursor::Parsed;
use super::dense::literal_bits;
use crate::{Attr, Attrs};

pub(super) const ELIDED: &str = "the contents of this constant were left out";

impl Parser<'_> {
    pub(super) fn attr(&mut self) -> Parsed<Attr> {
        self.bracketed(|parser| match parser.cursor.rest().chars().next() {
            Some('"') => parser.cursor.string().map(Attr::from),
            Some('@') => parser.symbol().map(|name| Attr::Symbol(name.into())),
            Some('[') => parser
                .cursor
                .expect("[")
                .and_then(|()| parser.list_until("]", Self::attr))
                .map(Attr::array),
            Some('{') => parser.dict().map(Attr::from),
            Some('#') => parser.dialect_attr(),
            Some('-' | '0'..='9') => parser.number(),
            _ if parser.sees_string_element() => parser.element().map(Attr::Element),
            // Any other `complex<..>` is a foreign type.
            Some('c') if let Some(element) = parser.eat_element() => Ok(element.into()),
            _ if parser.sees_type() => parser.ty().map(Attr::Type),
            _ => parser.keyword_attr(),
        })
    }

    pub(super) fn symbol(&mut self) -> Parsed<String> {
        self.cursor.expect("@")?;
        self.cursor.name("a function's name")
    }

    pub(super) fn dict(&mut self) -> Parsed<Attrs> {
        let mut attrs = Attrs::new();
        self.add_entries(&mut attrs).and(Ok(attrs))
    }

    pub(super) fn optional_dict(&mut self) -> Parsed<Attrs> {
        if self.cursor.sees("{") { self.dict() } else { Ok(Attrs::new()) }
    }

    /// Reads `{key = value, ..}` into `attrs`.
    pub(super) fn add_entries(&mut self, attrs: &mut Attrs) -> Parsed<()> {
        self.cursor.expect("{")?;
        let entry = |parser: &mut Self| {
            let start = parser.cursor.offset();
            let key = parser.cursor.name("an attribute's name")?;
            let value = if parser.cursor.eat("=") { parser.attr()? } else { Attr::Unit };
            match attrs.insert(key.as_str().into(), value) {
                Some(_) => {
                    Err(parser.cursor.error_at(start, format!("attribute '{key}' is given twice")))
                }
                None => Ok(()),
            }
        };
        self.list_until("}", entry).map(drop)
    }

    fn keyword_attr(&mut self) -> Parsed<Attr> {
        if let Some(element) = self.eat_element() {
            return Ok(element.into());
        }
        let start = self.cursor.offset();
        match self.cursor.word("an attribute")? {
            "unit" => Ok(Attr::Unit),
            "true" => Ok(true.into()),
            "false" => Ok(false.into()),
            "dense" => self.dense(start).map(|(attr, _)| attr),
            "array" => self.typed_array(),
            "dense_resource" => Err(self.cursor.error_at(start, ELIDED)),
            _ => Err(self.cursor.error_at(start, "expected an attribute")),
        }
    }

    fn dialect_attr(&mut self) -> Parsed<Attr> {
        let start = self.cursor.offset();
        let name = self.cursor.prefixed_name('#', "an attribute")?;
        if !name.contains('.') && !self.cursor.sees("<") {
            return self.expand(name, start, Self::attr);
        }
        self.cursor.skip_angled()?;
        Ok(Attr::Opaque(self.cursor.spelled_since(start)))
    }

    /// `3`, `1.5` or `0x7FC00000 : f32`.
    fn number(&mut self) -> Parsed<Attr> {
        let start = self.cursor.offset();
        let literal = self.cursor.literal()?;
        let element = if self.cursor.eat(":") {
            self.number_type()?
        } else if literal.contains('.') {
            ElementType::F64
        } else {
            ElementType::I64
        };
        scalar(element, literal).map_err(|complaint| self.cursor.error_at(start, complaint))
    }

    /// MLIR has two more names for `i64` here.
    fn number_type(&mut self) -> Parsed<ElementType> {
        if self.cursor.eat_word("index") || self.cursor.eat_word("si64") {
            return Ok(ElementType::I64);
        }
        self.element()
    }

    /// The rest of `array<i64: 1, 2>`.
    fn typed_array(&mut self) -> Parsed<Attr> {
        self.cursor.expect("<")?;
        let element = self.element()?;
        self.cursor.eat(":");
        let item = |parser: &mut Self| {
            let start = parser.cursor.offset();
            scalar(element, parser.cursor.literal()?)
                .map_err(|complaint| parser.cursor.error_at(start, complaint))
        };
        self.list_until(">", item).map(Attr::array)
    }
}

fn scalar(element: ElementType, literal: &str) -> Result<Attr, String> {
    match element.decode(literal_bits(element, literal)?) {
        Number::Float(value) => Ok(value.into()),
        Number::Int(value) if element == ElementType::Bool => Ok((value != 0).into()),
        number => number
            .to_i64()
            .map(Attr::Int)
            .ok_or_else(|| format!("{number} is out of range for i64")),
    }
}

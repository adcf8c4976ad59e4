//! Parses types. One that Tenon has no use for is kept as it is spelled.

use tenon_element::ElementType;

use super::Parser;
use super::cursor::Parsed;
use crate::limits::MAX_RANK;
use crate::text::continues_identifier;
use crate::{Dim, Dims, ListType, TensorType, Type};

/// The words that start those of MLIR's own types that are kept as they are spelled.
const FOREIGN: &[&str] = &["complex", "index", "tuple", "vector"];

impl Parser<'_> {
    pub(super) fn sees_type(&self) -> bool {
        let word = self.cursor.peek_word();
        self.cursor.sees("!")
            || matches!(word, "tensor" | "memref" | "none")
            || FOREIGN.contains(&word)
    }

    pub(super) fn ty(&mut self) -> Parsed<Type> {
        self.bracketed(|parser| {
            let start = parser.cursor.offset();
            if parser.cursor.sees("!") {
                return parser.dialect_type();
            }
            match parser.cursor.word("a type")? {
                "none" => Ok(Type::None),
                "tensor" => parser.tensor_type(start),
                "memref" => parser.buffer_type(start),
                word if FOREIGN.contains(&word) => parser.opaque_type(start),
                word if ElementType::from_name(word).is_some() => Err(parser
                    .cursor
                    .error_at(start, format!("a scalar's type is spelled tensor<{word}>"))),
                word => Err(parser.cursor.error_at(start, format!("unknown type '{word}'"))),
            }
        })
    }

    /// The one element type that is none of MLIR's own, and so is no bare word.
    pub(super) fn sees_string_element(&self) -> bool {
        let name = self.cursor.peek_while(|byte| byte == b'!' || continues_identifier(byte));
        name == ElementType::Str.name()
    }

    pub(super) fn eat_element(&mut self) -> Option<ElementType> {
        if self.sees_string_element() {
            self.cursor.eat(ElementType::Str.name());
            return Some(ElementType::Str);
        }
        let complex = [ElementType::C64, ElementType::C128];
        if let Some(element) = complex.into_iter().find(|element| self.cursor.eat(element.name())) {
            return Some(element);
        }
        ElementType::from_name(self.cursor.peek_word())
            .filter(|element| self.cursor.eat(element.name()))
    }

    pub(super) fn element(&mut self) -> Parsed<ElementType> {
        self.eat_element().ok_or_else(|| self.cursor.expected("an element type, such as f32"))
    }

    fn opaque_type(&mut self, start: usize) -> Parsed<Type> {
        self.cursor.skip_angled()?;
        Ok(Type::Opaque(self.cursor.spelled_since(start)))
    }

    fn dialect_type(&mut self) -> Parsed<Type> {
        let start = self.cursor.offset();
        match self.cursor.prefixed_name('!', "a type")? {
            "!core.any" => Ok(Type::Any),
            "!core.list" => self.angled(Self::list_type).map(Type::List),
            "!core.optional" => self.angled(Self::ty).map(|inner| Type::Optional(inner.into())),
            "!loop.memref" => self.buffer_type(start),
            "!loop.vector" => self.angled(Self::element).map(Type::Vector),
            name if name.starts_with("!core.") || name.starts_with("!loop.") => {
                Err(self.cursor.error_at(start, format!("unknown type '{name}'")))
            }
            name if name.contains('.') || self.cursor.sees("<") => self.opaque_type(start),
            alias => self.expand(alias, start, Self::ty),
        }
    }

    fn list_type(&mut self) -> Parsed<ListType> {
        if let Some(element) = self.eat_element() {
            return Ok(ListType::Unwritten(Some(element)));
        }
        let start = self.cursor.offset();
        match self.ty()? {
            Type::None => Ok(ListType::Unwritten(None)),
            Type::Tensor(item) => Ok(ListType::Of(item.without_symbols())),
            Type::List(item) => Ok(ListType::Nested(item.into())),
            other => Err(self
                .cursor
                .error_at(start, format!("a list holds tensors or lists, not {other}"))),
        }
    }

    fn tensor_type(&mut self, start: usize) -> Parsed<Type> {
        let bracket = self.cursor.offset();
        self.cursor.expect("<")?;
        let mut dims = self.shape()?;
        if let Some(element) = self.eat_element() {
            if let Some(dims) = dims.as_mut().filter(|_| self.cursor.eat(",")) {
                self.expect_all(&["#core.dims", "<"])?;
                self.symbols(dims, ">")?;
            }
            self.cursor.expect(">")?;
            return Ok(dims
                .map_or(TensorType::unranked(element), |dims| TensorType::ranked(element, dims))
                .into());
        }
        if !self.sees_type() {
            return Err(self.cursor.expected("an element type, such as f32"));
        }
        if dims.is_none_or(|dims| dims.is_empty())
            && let Some(handle) = self.handle_type()?
        {
            return Ok(handle);
        }
        self.cursor.jump(bracket);
        self.opaque_type(start)
    }

    /// The rest of a tensor type that holds one variant or resource, of which at most one subtype
    /// is known.
    fn handle_type(&mut self) -> Parsed<Option<Type>> {
        let is_variant = match self.cursor.prefixed_name('!', "a type") {
            Ok("!tf.variant" | "!tf_type.variant") => true,
            Ok("!tf.resource" | "!tf_type.resource") => false,
            _ => return Ok(None),
        };
        let subtypes =
            if self.cursor.eat("<") { self.list_until(">", Self::ty)? } else { Vec::new() };
        self.cursor.expect(">")?;
        Ok(match &subtypes[..] {
            [] if is_variant => Some(Type::Variant(None)),
            [] => Some(Type::Resource(None)),
            [item @ (Type::Tensor(_) | Type::Variant(_))] if is_variant => {
                Some(Type::Variant(Some(item.clone().into())))
            }
            [Type::Tensor(contents)] => Some(Type::Resource(Some(contents.clone()))),
            _ => None,
        })
    }

    fn buffer_type(&mut self, start: usize) -> Parsed<Type> {
        self.cursor.expect("<")?;
        let mut dims =
            self.shape()?.ok_or_else(|| self.cursor.error_at(start, "a memref needs a rank"))?;
        let element = self.element()?;
        if self.cursor.eat(",") {
            self.expect_all(&["{", "dims", "=", "["])?;
            self.symbols(&mut dims, "]")?;
            self.cursor.expect("}")?;
        }
        self.cursor.expect(">")?;
        Ok(Type::Buffer(TensorType::ranked(element, dims)))
    }

    /// `4x?x`, or `*x` for an unknown rank.
    fn shape(&mut self) -> Parsed<Option<Dims>> {
        if self.cursor.eat("*") {
            return self.cursor.expect("x").and(Ok(None));
        }
        let mut dims = Dims::new();
        while self.cursor.rest().starts_with(|first: char| first == '?' || first.is_ascii_digit()) {
            if dims.len() == MAX_RANK {
                return Err(self
                    .cursor
                    .error(format!("the rank is above the limit of {MAX_RANK}")));
            }
            dims.push(if self.cursor.eat("?") {
                Dim::Dynamic
            } else {
                Dim::Static(self.cursor.unsigned("an extent")?)
            });
            self.cursor.expect("x")?;
        }
        Ok(Some(dims))
    }

    /// Reads `"s0", 4, "?"`, which must agree with `dims`, into them.
    fn symbols(&mut self, dims: &mut Dims, close: &str) -> Parsed<()> {
        let start = self.cursor.offset();
        let named = self.list_until(close, Self::named_dim)?;
        if !named.iter().map(|dim| dim.as_static()).eq(dims.iter().map(|dim| dim.as_static())) {
            return Err(self.cursor.error_at(start, "these extents do not match the shape"));
        }
        *dims = named.into();
        Ok(())
    }

    fn named_dim(&mut self) -> Parsed<Dim> {
        let start = self.cursor.offset();
        if !self.cursor.sees("\"") {
            return self.cursor.unsigned("an extent").map(Dim::Static);
        }
        let dim = match self.cursor.raw_string()? {
            "?" => Some(Dim::Dynamic),
            name => name.strip_prefix('s').and_then(|number| number.parse().ok()).map(Dim::Symbol),
        };
        dim.ok_or_else(|| self.cursor.error_at(start, "expected \"?\" or a symbol such as \"s0\""))
    }

    fn angled<T>(&mut self, parse: fn(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.cursor.expect("<")?;
        let parsed = parse(self)?;
        self.cursor.expect(">").and(Ok(parsed))
    }
}

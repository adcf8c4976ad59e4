//! Aliases (`#name = ..`, `!name = ..`) and locations.
//!
//! An alias is parsed anew at each use. All uses together may read only a bounded amount of text,
//! so aliases of aliases cannot stand for something vast.

use rustc_hash::FxHashMap;

use super::Parser;
use super::cursor::{Cursor, Parsed};
use crate::Loc;

/// How many times the length of the text its aliases may expand to, and the least that is always
/// allowed.
const MAX_EXPANSION: (usize, usize) = (64, 1 << 20);

pub(super) struct Aliases<'a> {
    /// Where the value of each alias starts.
    offsets: FxHashMap<&'a str, usize>,
    bytes_left: usize,
}

impl<'a> Aliases<'a> {
    /// Finds the aliases of locations ahead of time, since MLIR prints them after their uses.
    pub(super) fn new(cursor: &mut Cursor<'a>) -> Self {
        let mut offsets = FxHashMap::default();
        for line in cursor.lines_starting_with("#loc") {
            let place = cursor.jump(line);
            let name = cursor.prefixed_name('#', "an alias").ok().filter(|_| cursor.eat("="));
            offsets.extend(name.zip(Some(cursor.offset())));
            cursor.restore(place);
        }
        Self {
            offsets,
            bytes_left: cursor.rest().len().saturating_mul(MAX_EXPANSION.0).max(MAX_EXPANSION.1),
        }
    }
}

/// What a location says: its names from the outside in, and a place in a file.
#[derive(Default)]
struct Location {
    names: Vec<String>,
    position: Option<(String, u32, u32)>,
}

impl<'a> Parser<'a> {
    pub(super) fn alias_definitions(&mut self) -> Parsed<()> {
        while let Some(sigil @ ('#' | '!')) = self.cursor.rest().chars().next() {
            let start = self.cursor.offset();
            let name = self.cursor.prefixed_name(sigil, "an alias")?;
            self.cursor.expect("=")?;
            let value = self.cursor.offset();
            if self.cursor.peek_word() == "loc" {
                self.location()?;
            } else {
                self.attr()?;
            }
            if self.aliases.offsets.insert(name, value).is_some_and(|earlier| earlier != value) {
                return Err(self.cursor.error_at(start, format!("redefinition of alias {name}")));
            }
        }
        Ok(())
    }

    /// Parses what the alias `name`, which is used at `start`, stands for.
    pub(super) fn expand<T>(
        &mut self,
        name: &str,
        start: usize,
        parse: fn(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        let Some(&offset) = self.aliases.offsets.get(name) else {
            return Err(self.cursor.error_at(start, format!("undefined alias {name}")));
        };
        let place = self.cursor.jump(offset);
        let parsed = parse(self)?;
        let left = self.aliases.bytes_left.checked_sub(self.cursor.offset() - offset);
        self.aliases.bytes_left =
            left.ok_or_else(|| self.cursor.error_at(start, "aliases expand to too much text"))?;
        self.cursor.restore(place);
        Ok(parsed)
    }

    /// The location of what began at `start`: that place, unless a `loc(..)` comes next and names
    /// another.
    pub(super) fn trailing_loc(&mut self, start: usize) -> Parsed<Loc> {
        let mut loc = if self.marks_positions { self.cursor.loc_at(start) } else { Loc::default() };
        if self.cursor.peek_word() != "loc" {
            return Ok(loc);
        }
        let Location { names, position } = self.location()?;
        if let Some((file, line, column)) = position {
            loc = loc.with_position(file, line, column);
        }
        if let Some(node) = names.first().filter(|node| !node.is_empty()) {
            loc = loc.with_node(node.as_str());
        }
        Ok(names.get(1).map_or_else(|| loc.clone(), |op| loc.with_source_op(op.as_str())))
    }

    fn location(&mut self) -> Parsed<Location> {
        self.expect_all(&["loc", "("])?;
        let location = self.inner_location()?;
        self.cursor.expect(")").and(Ok(location))
    }

    fn inner_location(&mut self) -> Parsed<Location> {
        self.bracketed(|parser| {
            let start = parser.cursor.offset();
            if parser.cursor.sees("#") {
                let name = parser.cursor.prefixed_name('#', "an alias")?;
                parser.expand(name, start, Self::location)
            } else if parser.cursor.eat_word("unknown") {
                Ok(Location::default())
            } else if parser.cursor.eat_word("from") {
                let names = vec![String::new(), parser.cursor.string()?];
                Ok(Location { names, position: None })
            } else if parser.cursor.eat_word("callsite") {
                parser.cursor.expect("(")?;
                let callee = parser.inner_location()?;
                parser.cursor.expect("at")?;
                parser.inner_location()?;
                parser.cursor.expect(")").and(Ok(callee))
            } else if parser.cursor.eat_word("fused") {
                parser.cursor.skip_angled()?;
                parser.cursor.expect("[")?;
                Ok(parser
                    .list_until("]", Self::inner_location)?
                    .into_iter()
                    .next()
                    .unwrap_or_default())
            } else {
                parser.named_location()
            }
        })
    }

    fn named_location(&mut self) -> Parsed<Location> {
        let name = self.cursor.string()?;
        let mut location = Location::default();
        if self.cursor.eat(":") {
            let line = self.cursor.unsigned("a line")?;
            let column = if self.cursor.eat(":") { self.cursor.unsigned("a column")? } else { 0 };
            if self.cursor.eat_word("to") {
                self.cursor.advance(
                    self.cursor.peek_while(|byte| byte.is_ascii_digit() || byte == b':').len(),
                );
            }
            location.position = Some((name, line, column));
            return Ok(location);
        }
        if self.cursor.eat("(") {
            location = self.inner_location()?;
            self.cursor.expect(")")?;
        }
        location.names.insert(0, name);
        Ok(location)
    }
}

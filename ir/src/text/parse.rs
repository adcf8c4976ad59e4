//! Parses modules and functions. Recursion is bounded by [`MAX_NESTING`], and work by the length of
//! the text.

mod aliases;
mod attrs;
mod cursor;
mod dense;
mod ops;
mod scope;
mod types;

use self::aliases::Aliases;
use self::cursor::{Cursor, Parsed};
use self::scope::Scope;
use super::{FORMAT, LEVEL, unmarked};
use crate::limits::MAX_NESTING;
use crate::{Attr, Attrs, Diagnostic, Func, Level, Module, Type};

/// Reads a module, without verifying it. `file` is the name that locations carry.
///
/// The `module { .. }` around the functions may be left out.
pub fn parse(file: &str, text: &str) -> Result<Module, Diagnostic> {
    Parser::new(file, unmarked(text)).file()
}

/// As [`parse`], for text that no user sees: an op has only the location that the text gives it.
pub fn parse_without_positions(text: &str) -> Result<Module, Diagnostic> {
    Parser { marks_positions: false, ..Parser::new("", text) }.file()
}

/// The pass pipeline in the metadata, `{-# .. #-}`, that ends a crash reproducer.
pub fn reproducer_pipeline(file: &str, text: &str) -> Result<String, Diagnostic> {
    let mut cursor = Cursor::new(file, text);
    let start = cursor.lines_starting_with(METADATA).pop();
    cursor.jump(start.ok_or_else(|| cursor.error("this is no reproducer: it holds no pipeline"))?);
    for token in
        [METADATA, "external_resources", ":", "{", "mlir_reproducer", ":", "{", "pipeline", ":"]
    {
        cursor.expect(token)?;
    }
    cursor.string()
}

/// Opens what follows the IR in a file, and is no part of it.
const METADATA: &str = "{-#";

struct Parser<'a> {
    cursor: Cursor<'a>,
    aliases: Aliases<'a>,
    /// How many regions are open.
    regions: usize,
    /// How many types, attributes and locations are open.
    brackets: usize,
    /// Whether an op without a position of its own gets its place in this text.
    marks_positions: bool,
}

impl<'a> Parser<'a> {
    fn new(file: &str, text: &'a str) -> Self {
        let mut cursor = Cursor::new(file, text);
        let aliases = Aliases::new(&mut cursor);
        Self { cursor, aliases, regions: 0, brackets: 0, marks_positions: true }
    }

    fn is_at_end(&self) -> bool {
        self.cursor.rest().is_empty()
            || self.cursor.sees(METADATA) && self.cursor.rest().trim_end().ends_with("#-}")
    }

    fn file(&mut self) -> Parsed<Module> {
        let mut module = Module::default();
        self.alias_definitions()?;
        let start = self.cursor.offset();
        if self.cursor.eat_word("module") || self.cursor.eat_word("builtin.module") {
            self.short_module(&mut module, start)?;
        } else if self.cursor.eat("\"builtin.module\"") {
            self.generic_module(&mut module, start)?;
        } else {
            while !self.is_at_end() {
                self.add_func(&mut module)?;
                self.alias_definitions()?;
            }
        }
        self.trailing_loc(start)?;
        self.alias_definitions()?;
        if self.is_at_end() {
            Ok(module)
        } else {
            Err(self.cursor.expected("nothing after the module"))
        }
    }

    fn short_module(&mut self, module: &mut Module, start: usize) -> Parsed<()> {
        if self.cursor.sees("@") {
            self.symbol()?;
        }
        let attrs = self.keyword_attrs()?;
        *module.attrs_mut() = self.without_format(attrs, start)?;
        self.module_body(module)
    }

    fn generic_module(&mut self, module: &mut Module, start: usize) -> Parsed<()> {
        self.expect_all(&["(", ")"])?;
        self.cursor.skip_angled()?;
        self.cursor.expect("(")?;
        self.module_body(module)?;
        self.cursor.expect(")")?;
        let attrs = self.optional_dict()?;
        *module.attrs_mut() = self.without_format(attrs, start)?;
        self.expect_all(&[":", "(", ")", "->", "(", ")"])
    }

    fn module_body(&mut self, module: &mut Module) -> Parsed<()> {
        self.cursor.expect("{")?;
        if self.cursor.sees("^") {
            self.cursor.prefixed_name('^', "a label")?;
            self.cursor.expect(":")?;
        }
        while !self.cursor.eat("}") {
            self.add_func(module)?;
        }
        Ok(())
    }

    fn without_format(&self, mut attrs: Attrs, start: usize) -> Parsed<Attrs> {
        let (key, known) = FORMAT;
        let complaint = match attrs.remove(key).unwrap_or(Attr::Int(known)) {
            Attr::Int(format) if (1..=known).contains(&format) => return Ok(attrs),
            Attr::Int(format) if format > known => {
                format!(
                    "this text has format {format}, and needs a newer Tenon: this one reads up to format {known}"
                )
            }
            _ => format!("attribute '{key}' must be a positive integer"),
        };
        Err(self.cursor.error_at(start, complaint))
    }

    fn add_func(&mut self, module: &mut Module) -> Parsed<()> {
        let start = self.cursor.offset();
        let mut func = if self.cursor.eat_word("func.func") {
            self.short_func()?
        } else if self.cursor.eat("\"func.func\"") {
            self.generic_func(start)?
        } else {
            return Err(self.cursor.expected("'func.func'"));
        };
        func.set_own_loc(self.trailing_loc(start)?);
        let level = match func.attrs_mut().remove(LEVEL) {
            Some(stated) => {
                let level = stated.as_str().unwrap_or("").parse::<Level>();
                level.map_err(|complaint| self.cursor.error_at(start, complaint))?
            }
            None => Level::implied_by(&func),
        };
        func.set_level(level);
        match module.insert(func) {
            Some(twin) => Err(self
                .cursor
                .error_at(start, format!("redefinition of function @{}", twin.name()))),
            None => Ok(()),
        }
    }

    fn short_func(&mut self) -> Parsed<Func> {
        let is_public = self.cursor.eat_word("public") || !self.cursor.eat_word("private");
        let mut scope = Scope::new(Func::new(self.symbol()?));
        let body = scope.func.body();
        self.arguments(&mut scope, body)?;
        if self.cursor.eat("->") {
            scope.func.set_result_types(self.result_list()?);
        }
        scope.func.set_public(is_public);
        *scope.func.attrs_mut() = self.keyword_attrs()?;
        if !self.cursor.sees("{") {
            return Err(self.cursor.expected("the function's body"));
        }
        self.block(&mut scope, body)?;
        Ok(scope.func)
    }

    fn generic_func(&mut self, start: usize) -> Parsed<Func> {
        self.expect_all(&["(", ")", "<", "{"])?;
        let mut name = None;
        let mut signature = None;
        let mut is_public = true;
        self.list_until("}", |parser| {
            let key = parser.cursor.name("a property")?;
            parser.cursor.expect("=")?;
            match key.as_str() {
                "sym_name" => name = Some(parser.cursor.string()?),
                "sym_visibility" => is_public = parser.cursor.string()? == "public",
                "function_type" => signature = Some(parser.signature()?),
                _ => drop(parser.attr()?),
            }
            Ok(())
        })?;
        let Some((name, (inputs, results))) = name.zip(signature) else {
            return Err(self.cursor.error_at(
                start,
                "'func.func' needs the properties 'sym_name' and 'function_type'",
            ));
        };
        self.expect_all(&[">", "("])?;
        let mut scope = Scope::new(Func::new(name));
        let body = scope.func.body();
        self.block(&mut scope, body)?;
        let mut func = scope.func;
        if func.types(func.args(body)) != inputs {
            return Err(self.cursor.error_at(
                start,
                "the arguments of this function differ from its 'function_type'",
            ));
        }
        self.cursor.expect(")")?;
        func.set_public(is_public);
        func.set_result_types(results);
        *func.attrs_mut() = self.optional_dict()?;
        self.expect_all(&[":", "(", ")", "->", "(", ")"])?;
        Ok(func)
    }

    fn keyword_attrs(&mut self) -> Parsed<Attrs> {
        if self.cursor.eat_word("attributes") { self.dict() } else { Ok(Attrs::new()) }
    }

    /// `(a, b) -> c`
    fn signature(&mut self) -> Parsed<(Vec<Type>, Vec<Type>)> {
        self.cursor.expect("(")?;
        let inputs = self.list_until(")", Self::ty)?;
        self.cursor.expect("->")?;
        Ok((inputs, self.result_list()?))
    }

    fn result_list(&mut self) -> Parsed<Vec<Type>> {
        if !self.cursor.eat("(") {
            return Ok(vec![self.ty()?]);
        }
        self.list_until(")", |parser| parser.ty().and_then(|ty| parser.optional_dict().and(Ok(ty))))
    }

    fn expect_all(&mut self, tokens: &[&str]) -> Parsed<()> {
        tokens.iter().try_for_each(|token| self.cursor.expect(token))
    }

    /// One item or more, with commas between them.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.cursor.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items, and the bracket that closes them.
    fn list_until<T>(
        &mut self,
        close: &str,
        item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let items = if self.cursor.sees(close) { Vec::new() } else { self.list(item)? };
        if self.cursor.eat(close) {
            Ok(items)
        } else {
            Err(self.cursor.expected(&format!("',' or '{close}'")))
        }
    }

    /// Parses a type, attribute or location, which may hold others.
    fn bracketed<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.brackets == MAX_NESTING {
            return Err(self.cursor.error(format!(
                "types, attributes or locations nest more than {MAX_NESTING} deep"
            )));
        }
        self.brackets += 1;
        let parsed = parse(self);
        self.brackets -= 1;
        parsed
    }
}

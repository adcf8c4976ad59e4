//! Reads pipelines, in MLIR's syntax:
//!
//! ```text
//! pipeline = "builtin.module(" stages ")" | stages
//! stage    = "func.func(" passes ")" | pass
//! pass     = name [ "{" { option [ "=" value ] } "}" ]
//! ```

use tenon_ir::{Diagnostic, Loc, suggestion};

use super::context::Settings;
use super::pass::{FUNCTION, MODULE, Pass};
use super::pipeline::{Invocation, Pipeline, Stage, ends_value};
use super::registry::Registry;

type Result<T> = std::result::Result<T, Diagnostic>;

impl Pipeline {
    /// What diagnostics call the text of a pipeline.
    pub const FILE: &str = "<pipeline>";

    /// Reads `builtin.module(inline{max-ops=1000},func.func(canonicalize,cse))`.
    ///
    /// The outer `builtin.module(..)` may be left out, and a function pass outside `func.func(..)`
    /// runs on every function.
    pub fn parse(text: &str, registry: &Registry) -> Result<Self> {
        let mut parser = Parser { text, rest: text.trim_start(), registry };
        let stages = if parser.eat(MODULE) {
            parser.parenthesized(Parser::stage)?
        } else {
            parser.list(Parser::stage)?
        };
        if !parser.rest.is_empty() {
            return Err(parser.error(parser.rest, "unexpected text"));
        }
        Ok(Self { stages, dialects: registry.dialects().to_vec() })
    }
}

struct Parser<'a> {
    text: &'a str,
    /// What is left to read. It never starts with a space.
    rest: &'a str,
    registry: &'a Registry,
}

impl<'a> Parser<'a> {
    fn stage(&mut self) -> Result<Stage> {
        if self.eat(FUNCTION) {
            Ok(Stage::Functions(self.parenthesized(Self::function_pass)?))
        } else {
            Ok(self.pass()?.into())
        }
    }

    fn function_pass(&mut self) -> Result<Invocation> {
        let start = self.rest;
        let invocation = self.pass()?;
        if invocation.pass.needs_the_module() {
            let name = invocation.pass.name();
            let message = format!("'{name}' runs on {MODULE}, never inside {FUNCTION}");
            return Err(self.error(start, message));
        }
        Ok(invocation)
    }

    fn pass(&mut self) -> Result<Invocation> {
        let start = self.rest;
        let name = self.name("a pass")?;
        if self.rest.starts_with('(') {
            let nesting = format!("passes nest only as {MODULE}({FUNCTION}(..))");
            return Err(self.error(start, format!("nothing would run in this '{name}': {nesting}")));
        }
        let pass = self.registry.find(name).map_err(|complaint| self.error(start, complaint))?;
        let mut settings = Settings::new();
        if self.eat("{") {
            while !self.eat("}") {
                let (name, value) = self.setting(pass)?;
                settings.insert(name, value);
            }
        }
        Ok(Invocation::new(pass, &settings))
    }

    /// `name=value`, or `name` for `name=true`.
    fn setting(&mut self, pass: &Pass) -> Result<(&'static str, String)> {
        let start = self.rest;
        let name = self.name("an option or '}'")?;
        let Some(option) = pass.options.iter().find(|option| option.name == name) else {
            let hint = suggestion(name, pass.options.iter().map(|option| option.name));
            let message = format!("'{}' has no option '{name}'{hint}", pass.name());
            return Err(self.error(start, message));
        };
        let value = if self.eat("=") { self.value()? } else { "true" };
        if let Err(why) = (option.check)(value) {
            return Err(self.error(start, format!("option '{name}' cannot be '{value}': {why}")));
        }
        Ok((option.name, value.into()))
    }

    fn value(&mut self) -> Result<&'a str> {
        let Some(quote @ ('"' | '\'')) = self.rest.chars().next() else {
            return Ok(self.take_until(ends_value));
        };
        let Some((value, _)) = self.rest[1..].split_once(quote) else {
            return Err(self.error(self.rest, "this quote is never closed"));
        };
        self.take(value.len() + 2 * quote.len_utf8());
        Ok(value)
    }

    fn parenthesized<T>(&mut self, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if !self.eat("(") {
            return Err(self.error(self.rest, "expected '('"));
        }
        let items = self.list(item)?;
        if !self.eat(")") {
            return Err(self.error(self.rest, "expected ',' or ')'"));
        }
        Ok(items)
    }

    fn list<T>(&mut self, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.rest.is_empty() || self.rest.starts_with(')') {
            return Ok(Vec::new());
        }
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn name(&mut self, what: &str) -> Result<&'a str> {
        let name = self.take_until(|next| !next.is_alphanumeric() && !"-_.".contains(next));
        if name.is_empty() {
            return Err(self.error(self.rest, format!("expected {what}")));
        }
        Ok(name)
    }

    fn eat(&mut self, token: &str) -> bool {
        let is_next = self.rest.starts_with(token);
        if is_next {
            self.take(token.len());
        }
        is_next
    }

    fn take_until(&mut self, is_end: fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(is_end).unwrap_or(self.rest.len()))
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (token, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        token
    }

    /// An error at the point where `rest` was left to read.
    fn error(&self, rest: &str, message: impl Into<String>) -> Diagnostic {
        let read = &self.text[..self.text.len() - rest.len()];
        let line = read.matches('\n').count() + 1;
        let line_start = read.rfind('\n').map_or(0, |newline| newline + 1);
        let column = read.len() - line_start + 1;
        let loc = Loc::default().with_position(Pipeline::FILE, line as u32, column as u32);
        Diagnostic::new(&loc, message)
    }
}

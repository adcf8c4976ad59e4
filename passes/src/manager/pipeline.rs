//! Pipelines, in MLIR's syntax. Every pass of one that parses exists, can run where it stands, and
//! has valid options.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use tenon_ir::{Diagnostic, Loc};

use super::pass::Body;
use super::registry::suggestion;
use super::{Pass, Registry};

const MODULE: &str = "builtin.module";
const FUNCTION: &str = "func.func";

/// A pass, and the value of each of its options.
#[derive(Clone)]
pub(super) struct Configured {
    pub(super) pass: Pass,
    pub(super) options: BTreeMap<&'static str, String>,
    /// The sequences that it is the first pass of.
    pub(super) opens: Vec<&'static str>,
    /// The sequences that it is the last pass of.
    pub(super) closes: Vec<&'static str>,
}

impl Configured {
    /// The pass, or those that it stands for, each with the settings that it has options for.
    fn expand(pass: &Pass, settings: &BTreeMap<&'static str, String>) -> Vec<Self> {
        let Body::Sequence(members) = &pass.body else {
            let options = pass.options.iter().map(|option| {
                let value = settings.get(option.name).unwrap_or(&option.default);
                (option.name, value.clone())
            });
            return vec![Self {
                pass: pass.clone(),
                options: options.collect(),
                opens: Vec::new(),
                closes: Vec::new(),
            }];
        };
        let mut expanded: Vec<_> =
            members.iter().flat_map(|member| Self::expand(member, settings)).collect();
        if let Some(first) = expanded.first_mut() {
            first.opens.push(pass.name());
        }
        if let Some(last) = expanded.last_mut() {
            last.closes.push(pass.name());
        }
        expanded
    }
}

#[derive(Clone)]
pub(super) enum Stage {
    Module(Configured),
    /// Each function goes through all of these before the next one starts.
    Functions(Vec<Configured>),
}

impl From<Configured> for Stage {
    fn from(configured: Configured) -> Self {
        if configured.pass.needs_the_module() {
            Self::Module(configured)
        } else {
            Self::Functions(vec![configured])
        }
    }
}

/// Passes in the order in which they run. Its [`Display`] parses back, and spells out every option.
#[derive(Clone, Default)]
pub struct Pipeline {
    pub(super) stages: Vec<Stage>,
}

impl Pipeline {
    /// What diagnostics call the text of a pipeline.
    pub const FILE: &str = "<pipeline>";

    /// Reads `builtin.module(inline{max-ops=1000},func.func(canonicalize,cse))`.
    ///
    /// The outer `builtin.module(..)` may be left out, and a function pass outside `func.func(..)`
    /// runs on every function.
    pub fn parse(text: &str, registry: &Registry) -> Result<Self, Diagnostic> {
        let mut parser = Parser { text, rest: text.trim_start(), registry };
        let stages = if parser.eat(MODULE) {
            parser.parenthesized(Parser::stage)
        } else {
            parser.list(Parser::stage)
        }?;
        if parser.rest.is_empty() {
            Ok(Self { stages: stages.concat() })
        } else {
            Err(parser.error(parser.rest, "unexpected text"))
        }
    }
}

impl Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stage = |stage: &Stage| match stage {
            Stage::Module(pass) => pass.to_string(),
            Stage::Functions(passes) => {
                format!(
                    "{FUNCTION}({})",
                    passes.iter().map(Configured::to_string).collect::<Vec<_>>().join(",")
                )
            }
        };
        write!(f, "{MODULE}({})", self.stages.iter().map(stage).collect::<Vec<_>>().join(","))
    }
}

impl Display for Configured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let setting = |(name, value): (_, &String)| match value.contains(ends_value) {
            true if value.contains('"') => format!("{name}='{value}'"),
            true => format!("{name}=\"{value}\""),
            false => format!("{name}={value}"),
        };
        let settings: Vec<_> = self.options.iter().map(setting).collect();
        f.write_str(self.pass.name())?;
        if settings.is_empty() { Ok(()) } else { write!(f, "{{{}}}", settings.join(" ")) }
    }
}

fn ends_value(character: char) -> bool {
    character.is_whitespace() || character == '}'
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    registry: &'a Registry,
}

impl<'a> Parser<'a> {
    fn stage(&mut self) -> Result<Vec<Stage>, Diagnostic> {
        if self.eat(FUNCTION) {
            let passes = self.parenthesized(Self::function_pass)?;
            return Ok(vec![Stage::Functions(passes.concat())]);
        }
        Ok(self.pass()?.into_iter().map(Stage::from).collect())
    }

    fn function_pass(&mut self) -> Result<Vec<Configured>, Diagnostic> {
        let start = self.rest;
        let passes = self.pass()?;
        if let Some(configured) =
            passes.iter().find(|configured| configured.pass.needs_the_module())
        {
            let name = configured.pass.name();
            return Err(
                self.error(start, format!("'{name}' runs on {MODULE}, never inside {FUNCTION}"))
            );
        }
        Ok(passes)
    }

    fn pass(&mut self) -> Result<Vec<Configured>, Diagnostic> {
        let start = self.rest;
        let name = self.name("a pass")?;
        if self.rest.starts_with('(') {
            let nesting = format!("passes nest only as {MODULE}({FUNCTION}(..))");
            return Err(self.error(start, format!("nothing would run in this '{name}': {nesting}")));
        }
        let pass = self.registry.find(name).map_err(|complaint| self.error(start, complaint))?;
        let mut settings = BTreeMap::new();
        if self.eat("{") {
            while !self.eat("}") {
                let (name, value) = self.setting(pass)?;
                settings.insert(name, value);
            }
        }
        Ok(Configured::expand(pass, &settings))
    }

    /// `name=value`, or `name` for `name=true`.
    fn setting(&mut self, pass: &Pass) -> Result<(&'static str, String), Diagnostic> {
        let start = self.rest;
        let name = self.name("an option or '}'")?;
        let Some(option) = pass.options.iter().find(|option| option.name == name) else {
            let hint = suggestion(name, pass.options.iter().map(|option| option.name));
            return Err(
                self.error(start, format!("'{}' has no option '{name}'{hint}", pass.name()))
            );
        };
        let value = if self.eat("=") { self.value()? } else { "true" };
        (option.check)(value).map_err(|why| {
            self.error(start, format!("option '{name}' cannot be '{value}': {why}"))
        })?;
        Ok((option.name, value.into()))
    }

    fn value(&mut self) -> Result<&'a str, Diagnostic> {
        let Some(quote) = self.rest.chars().next().filter(|first| matches!(first, '"' | '\''))
        else {
            return Ok(self.take(self.rest.find(ends_value).unwrap_or(self.rest.len())));
        };
        let length = self.rest[1..]
            .find(quote)
            .ok_or_else(|| self.error(self.rest, "this quote is never closed"))?;
        Ok(&self.take(length + 2)[1..=length])
    }

    fn parenthesized<T>(
        &mut self,
        item: fn(&mut Self) -> Result<T, Diagnostic>,
    ) -> Result<Vec<T>, Diagnostic> {
        if !self.eat("(") {
            return Err(self.error(self.rest, "expected '('"));
        }
        let items = self.list(item)?;
        if self.eat(")") { Ok(items) } else { Err(self.error(self.rest, "expected ',' or ')'")) }
    }

    fn list<T>(
        &mut self,
        item: fn(&mut Self) -> Result<T, Diagnostic>,
    ) -> Result<Vec<T>, Diagnostic> {
        let mut items = Vec::new();
        while if items.is_empty() {
            !self.rest.is_empty() && !self.rest.starts_with(')')
        } else {
            self.eat(",")
        } {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn name(&mut self, what: &str) -> Result<&'a str, Diagnostic> {
        let is_end =
            |character: char| !character.is_alphanumeric() && !matches!(character, '-' | '_' | '.');
        match self.rest.find(is_end).unwrap_or(self.rest.len()) {
            0 => Err(self.error(self.rest, format!("expected {what}"))),
            length => Ok(self.take(length)),
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.starts_with(token) && self.take(token.len()) == token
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
        let column = read.rsplit('\n').next().map_or(0, str::len) + 1;
        Diagnostic::new(
            &Loc::default().with_position(Pipeline::FILE, line as u32, column as u32),
            message,
        )
    }
}

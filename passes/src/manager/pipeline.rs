//! Pipelines. Every pass of one exists, can run where it stands, and has valid options.

use std::fmt::{self, Display};

use tenon_ir::lower::Dialect;

use super::context::Settings;
use super::pass::{FUNCTION, MODULE, Pass};
use super::registry::Registry;

/// Passes in the order in which they run. Its [`Display`] parses back, and spells out every option.
#[derive(Clone, Default)]
pub struct Pipeline {
    pub(super) stages: Vec<Stage>,
    /// Those of the registry that it was parsed with.
    pub(super) dialects: Vec<Dialect>,
}

impl Pipeline {
    /// These passes in order, each with its default options, for the dialects of `registry`.
    pub fn of(passes: &[Pass], registry: &Registry) -> Self {
        let stages = passes.iter().map(|pass| Invocation::new(pass, &Settings::new()).into());
        Self { stages: stages.collect(), dialects: registry.dialects().to_vec() }
    }
}

#[derive(Clone)]
pub(super) enum Stage {
    Module(Invocation),
    /// Each function goes through all of these before the next one starts.
    Functions(Vec<Invocation>),
}

/// A pass at one place of a pipeline, with the value of each of its options.
#[derive(Clone)]
pub(super) struct Invocation {
    pub(super) pass: Pass,
    pub(super) settings: Settings,
    /// Those of a sequence.
    pub(super) members: Vec<Invocation>,
}

impl Invocation {
    /// The pass and each of its members take those of the `given` settings that they have options
    /// for.
    pub(super) fn new(pass: &Pass, given: &Settings) -> Self {
        let mut settings = Settings::new();
        for option in &pass.options {
            settings.insert(option.name, given.get(option.name).unwrap_or(&option.default).clone());
        }
        let mut members = Vec::new();
        for member in pass.members() {
            let mut invocation = Self::new(member, given);
            if pass.is_always_verified {
                invocation.verify_always();
            }
            members.push(invocation);
        }
        Self { pass: pass.clone(), settings, members }
    }

    fn verify_always(&mut self) {
        self.pass.is_always_verified = true;
        for member in &mut self.members {
            member.verify_always();
        }
    }
}

impl From<Invocation> for Stage {
    fn from(invocation: Invocation) -> Self {
        if invocation.pass.needs_the_module() {
            Self::Module(invocation)
        } else {
            Self::Functions(vec![invocation])
        }
    }
}

impl Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{MODULE}({})", comma_separated(&self.stages))
    }
}

impl Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Module(invocation) => invocation.fmt(f),
            Self::Functions(invocations) => {
                write!(f, "{FUNCTION}({})", comma_separated(invocations))
            }
        }
    }
}

impl Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.pass.name())?;
        if self.settings.is_empty() {
            return Ok(());
        }
        let mut settings = Vec::new();
        for (name, value) in &self.settings {
            settings.push(format!("{name}={}", quoted_if_needed(value)));
        }
        write!(f, "{{{}}}", settings.join(" "))
    }
}

/// Whether a character ends the value of an option that is not in quotes.
pub(super) fn ends_value(character: char) -> bool {
    character.is_whitespace() || character == '}'
}

fn quoted_if_needed(value: &str) -> String {
    if !value.is_empty() && !value.contains(ends_value) {
        value.to_owned()
    } else if value.contains('"') {
        format!("'{value}'")
    } else {
        format!("\"{value}\"")
    }
}

fn comma_separated(items: &[impl Display]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
}

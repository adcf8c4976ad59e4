//! What a pass is.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::sync::Arc;

use tenon_ir::{Diagnostic, Func, Level, Module};
use tenon_runtime::target::Target;

use super::context::{Context, TARGET};

/// What MLIR's syntax calls the two things that a pass can run on.
pub(super) const MODULE: &str = "builtin.module";
pub(super) const FUNCTION: &str = "func.func";

/// The columns of `opt-tool --list-passes`.
const NAME_WIDTH: usize = 28;
const ANCHOR_WIDTH: usize = 16;

type Transform<Unit> =
    Arc<dyn Fn(&mut Unit, &mut Context<'_>) -> Result<(), Diagnostic> + Send + Sync>;

#[derive(Clone)]
pub(super) enum Action {
    OnModule(Transform<Module>),
    OnFunction(Transform<Func>),
    Sequence(Arc<[Pass]>),
}

#[derive(Clone)]
pub(super) struct PassOption {
    pub(super) name: &'static str,
    pub(super) default: String,
    /// Says why a value cannot be read.
    pub(super) check: fn(&str) -> Result<(), String>,
    help: &'static str,
}

/// A named transformation. It is given IR that verifies, and must leave IR that does or return an
/// error.
///
/// Its [`Display`] is its entry in `opt-tool --list-passes`.
#[derive(Clone)]
pub struct Pass {
    name: &'static str,
    summary: &'static str,
    pub(super) options: Vec<PassOption>,
    pub(super) action: Action,
    /// The levels of the functions that it takes.
    pub(super) levels: RangeInclusive<Level>,
    /// The level at which it leaves them, if it changes that.
    pub(super) lowers_to: Option<Level>,
    /// Whether its result is verified even where that of other passes is not.
    pub(super) is_always_verified: bool,
}

impl Pass {
    /// A pass that sees the whole module.
    pub fn on_module(
        name: &'static str,
        summary: &'static str,
        run: impl Fn(&mut Module, &mut Context<'_>) -> Result<(), Diagnostic> + Send + Sync + 'static,
    ) -> Self {
        Self::new(name, summary, Action::OnModule(Arc::new(run)))
    }

    /// A pass that sees one function at a time.
    pub fn on_functions(
        name: &'static str,
        summary: &'static str,
        run: impl Fn(&mut Func, &mut Context<'_>) -> Result<(), Diagnostic> + Send + Sync + 'static,
    ) -> Self {
        Self::new(name, summary, Action::OnFunction(Arc::new(run)))
    }

    /// One name for several passes, in order. It has the options of all of them.
    pub fn sequence(
        name: &'static str,
        summary: &'static str,
        passes: impl IntoIterator<Item = Self>,
    ) -> Self {
        let passes: Arc<[Self]> = passes.into_iter().collect();
        let mut options: Vec<PassOption> = Vec::new();
        for option in passes.iter().flat_map(|pass| &pass.options) {
            if options.iter().all(|known| known.name != option.name) {
                options.push(option.clone());
            }
        }
        Self { options, ..Self::new(name, summary, Action::Sequence(passes)) }
    }

    fn new(name: &'static str, summary: &'static str, action: Action) -> Self {
        Self {
            name,
            summary,
            options: Vec::new(),
            action,
            levels: Level::ANY,
            lowers_to: None,
            is_always_verified: false,
        }
    }

    /// Makes it an error to run a function pass at any other level.
    pub fn at(self, levels: RangeInclusive<Level>) -> Self {
        Self { levels, ..self }
    }

    /// Declares an option, which a pipeline sets as `pass{name=value}` and [`Context::option`]
    /// reads.
    pub fn with_option<T>(mut self, name: &'static str, default: T, help: &'static str) -> Self
    where
        T: Display + FromStr<Err: Display>,
    {
        let check = |value: &str| value.parse::<T>().map(drop).map_err(|error| error.to_string());
        self.options.push(PassOption { name, default: default.to_string(), check, help });
        self
    }

    /// Has the manager record this level in each function that the pass has run on.
    pub(crate) fn lowering_to(self, level: Level) -> Self {
        Self { lowers_to: Some(level), ..self }
    }

    /// Declares the option `target`, which [`Context::target`] reads.
    pub(crate) fn with_target(mut self) -> Self {
        self.options.push(PassOption {
            name: TARGET,
            default: "host".into(),
            check: |value| value.parse::<Target>().map(drop),
            help: "The machine to tune for: host, sse2, avx2, avx512 or neon",
        });
        self
    }

    /// Has the manager verify its result even if it is told not to verify each pass.
    pub(crate) fn always_verified(self) -> Self {
        Self { is_always_verified: true, ..self }
    }

    /// What pipelines and flags call it.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it does, in one line.
    pub fn summary(&self) -> &'static str {
        self.summary
    }

    /// The passes of a sequence. Any other pass has none.
    pub fn members(&self) -> &[Self] {
        match &self.action {
            Action::Sequence(passes) => passes,
            Action::OnModule(_) | Action::OnFunction(_) => &[],
        }
    }

    /// Whether it, or one of its members, needs the whole module.
    pub(super) fn needs_the_module(&self) -> bool {
        match &self.action {
            Action::OnModule(_) => true,
            Action::OnFunction(_) => false,
            Action::Sequence(passes) => passes.iter().any(Self::needs_the_module),
        }
    }

    /// Whether it, or one of its members, runs on source ops.
    pub(super) fn takes_source_level(&self) -> bool {
        match &self.action {
            Action::OnModule(_) | Action::OnFunction(_) => self.levels.contains(&Level::Source),
            Action::Sequence(passes) => passes.iter().any(Self::takes_source_level),
        }
    }

    /// Its line in a list of passes, indented by `depth`.
    pub(super) fn heading(&self, depth: usize) -> String {
        let name = "  ".repeat(depth) + self.name;
        let anchor = match depth {
            0 if self.needs_the_module() => MODULE,
            0 => FUNCTION,
            _ => "",
        };
        format!("{name:<NAME_WIDTH$} {anchor:<ANCHOR_WIDTH$}{}", self.summary)
    }
}

impl Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.heading(0))?;
        for option in &self.options {
            let setting = format!("  {}={}", option.name, option.default);
            write!(f, "\n{setting:<NAME_WIDTH$} {:ANCHOR_WIDTH$}{}", "", option.help)?;
        }
        Ok(())
    }
}

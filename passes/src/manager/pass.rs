//! What a pass is, and what it is given when it runs.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::sync::Arc;

use tenon_ir::{Diagnostic, Func, Level, Loc, Module, Numerics};
use tenon_runtime::target::Target;

const TARGET: &str = "target";

type Run<Unit> = Arc<dyn Fn(&mut Unit, &mut Context<'_>) -> Result<(), Diagnostic> + Send + Sync>;

#[derive(Clone)]
pub(super) enum Body {
    Module(Run<Module>),
    Function(Run<Func>),
    /// A name for other passes, which a pipeline replaces by them.
    Sequence(Vec<Pass>),
}

#[derive(Clone)]
pub(super) struct PassOption {
    pub(super) name: &'static str,
    pub(super) default: String,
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
    pub(super) body: Body,
    /// The levels of the functions that it takes.
    pub(super) levels: RangeInclusive<Level>,
    /// The level at which it leaves them, if it changes that.
    pub(super) lowers_to: Option<Level>,
}

impl Pass {
    /// A pass that sees the whole module.
    pub fn on_module(
        name: &'static str,
        summary: &'static str,
        run: impl Fn(&mut Module, &mut Context<'_>) -> Result<(), Diagnostic> + Send + Sync + 'static,
    ) -> Self {
        Self::new(name, summary, Body::Module(Arc::new(run)))
    }

    /// A pass that sees one function at a time.
    pub fn on_functions(
        name: &'static str,
        summary: &'static str,
        run: impl Fn(&mut Func, &mut Context<'_>) -> Result<(), Diagnostic> + Send + Sync + 'static,
    ) -> Self {
        Self::new(name, summary, Body::Function(Arc::new(run)))
    }

    /// One name for several passes, in order. It has the options of all of them.
    pub fn sequence(
        name: &'static str,
        summary: &'static str,
        passes: impl IntoIterator<Item = Self>,
    ) -> Self {
        let passes: Vec<_> = passes.into_iter().collect();
        let mut options: Vec<PassOption> = Vec::new();
        for option in passes.iter().flat_map(|pass| &pass.options) {
            if options.iter().all(|known| known.name != option.name) {
                options.push(option.clone());
            }
        }
        Self { options, ..Self::new(name, summary, Body::Sequence(passes)) }
    }

    fn new(name: &'static str, summary: &'static str, body: Body) -> Self {
        Self { name, summary, options: Vec::new(), body, levels: Level::ANY, lowers_to: None }
    }

    /// Makes it an error to run a function pass at any other level.
    pub fn at(self, levels: RangeInclusive<Level>) -> Self {
        Self { levels, ..self }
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

    /// Whether it, or one of the passes that it stands for, needs the whole module.
    pub(super) fn needs_the_module(&self) -> bool {
        match &self.body {
            Body::Module(_) => true,
            Body::Function(_) => false,
            Body::Sequence(passes) => passes.iter().any(Self::needs_the_module),
        }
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

    /// What pipelines and flags call it.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it does, in one line.
    pub fn summary(&self) -> &'static str {
        self.summary
    }
}

impl Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let anchor = if self.needs_the_module() { "builtin.module" } else { "func.func" };
        write!(f, "{:<24}{anchor:<16}{}", self.name, self.summary)?;
        if let Body::Sequence(passes) = &self.body {
            let names: Vec<_> = passes.iter().map(Self::name).collect();
            write!(f, "\n  = {}", names.join(","))?;
        }
        self.options.iter().try_for_each(|option| {
            write!(f, "\n  {:<38}{}", format!("{}={}", option.name, option.default), option.help)
        })
    }
}

/// The options of a running pass, and its statistics.
pub struct Context<'a> {
    pub(super) options: &'a BTreeMap<&'static str, String>,
    pub(super) statistics: &'a mut BTreeMap<&'static str, usize>,
    pub(super) remarks: &'a mut Vec<Diagnostic>,
    pub(super) numerics: Numerics,
}

impl Context<'_> {
    /// What the pass may do to the module's arithmetic.
    pub fn numerics(&self) -> Numerics {
        self.numerics
    }

    /// The machine to tune for, in a pass that was made [`Pass::with_target`].
    pub(crate) fn target(&self) -> Target {
        self.option(TARGET).expect("the pass declares the option, and the pipeline has checked it")
    }

    /// Explains a decision, such as why a tensor was not fused.
    pub fn remark(&mut self, remark: Diagnostic) {
        self.remarks.push(remark);
    }

    /// The value of an option that the pass declared with this type.
    pub fn option<T: FromStr>(&self, name: &str) -> Result<T, Diagnostic> {
        let value = self.options.get(name).and_then(|value| value.parse().ok());
        value.ok_or_else(|| {
            Diagnostic::new(
                &Loc::default(),
                format!("the pass declares no option '{name}' of this type"),
            )
        })
    }

    /// Adds to a statistic, which `--mlir-pass-statistics` shows.
    pub fn count(&mut self, statistic: &'static str, amount: usize) {
        *self.statistics.entry(statistic).or_default() += amount;
    }
}

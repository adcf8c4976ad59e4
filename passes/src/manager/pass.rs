//! What a pass is, and what it is given when it runs.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::str::FromStr;
use std::sync::Arc;

use tenon_ir::{Diagnostic, Func, Loc, Module, Numerics};

type Run<Unit> = Arc<dyn Fn(&mut Unit, &mut Context<'_>) -> Result<(), Diagnostic> + Send + Sync>;

#[derive(Clone)]
pub(super) enum Body {
    Module(Run<Module>),
    Function(Run<Func>),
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
}

impl Pass {
    /// A pass that sees the whole module.
    pub fn on_module(
        name: &'static str,
        summary: &'static str,
        run: impl Fn(&mut Module, &mut Context<'_>) -> Result<(), Diagnostic> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name,
            summary,
            options: Vec::new(),
            body: Body::Module(Arc::new(run)),
        }
    }

    /// A pass that sees one function at a time.
    pub fn on_functions(
        name: &'static str,
        summary: &'static str,
        run: impl Fn(&mut Func, &mut Context<'_>) -> Result<(), Diagnostic> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name,
            summary,
            options: Vec::new(),
            body: Body::Function(Arc::new(run)),
        }
    }

    /// Declares an option, which a pipeline sets as `pass{name=value}` and [`Context::option`]
    /// reads.
    pub fn with_option<T>(mut self, name: &'static str, default: T, help: &'static str) -> Self
    where
        T: Display + FromStr<Err: Display>,
    {
        let check = |value: &str| {
            value
                .parse::<T>()
                .map(drop)
                .map_err(|error| error.to_string())
        };
        self.options.push(PassOption {
            name,
            default: default.to_string(),
            check,
            help,
        });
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
        let anchor = if matches!(self.body, Body::Module(_)) {
            "builtin.module"
        } else {
            "func.func"
        };
        write!(f, "{:<18}{anchor:<16}{}", self.name, self.summary)?;
        self.options.iter().try_for_each(|option| {
            write!(
                f,
                "\n  {:<32}{}",
                format!("{}={}", option.name, option.default),
                option.help
            )
        })
    }
}

/// The options of a running pass, and its statistics.
pub struct Context<'a> {
    pub(super) options: &'a BTreeMap<&'static str, String>,
    pub(super) statistics: &'a mut BTreeMap<&'static str, usize>,
    pub(super) numerics: Numerics,
}

impl Context<'_> {
    /// What the pass may do to the module's arithmetic.
    pub fn numerics(&self) -> Numerics {
        self.numerics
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

//! What a pass is given besides the IR.

use std::any::Any;
use std::collections::BTreeMap;
use std::str::FromStr;

use tenon_ir::lower::Dialect;
use tenon_ir::{Diagnostic, Loc, Module, Numerics};
use tenon_runtime::target::Target;

/// The option that [`Context::target`] reads.
pub(super) const TARGET: &str = "target";

/// The value of each option of a pass, as a pipeline spells it.
pub(super) type Settings = BTreeMap<&'static str, String>;

/// What one pass of a pipeline gathers, over all the functions that it runs on.
#[derive(Default)]
pub(super) struct Notes {
    pub(super) statistics: BTreeMap<&'static str, usize>,
    pub(super) remarks: Vec<Diagnostic>,
    analysis: Option<Box<dyn Any + Send + Sync>>,
}

/// The options of a running pass, and the place for its statistics and remarks.
pub struct Context<'a> {
    pub(super) settings: &'a Settings,
    pub(super) notes: &'a mut Notes,
    pub(super) keeps_remarks: bool,
    pub(super) numerics: Numerics,
    pub(super) dialects: &'a [Dialect],
    /// Only a function pass has this.
    pub(super) surroundings: Option<&'a Module>,
    pub(super) is_deferred: bool,
    pub(super) is_at_fixed_point: bool,
}

impl<'a> Context<'a> {
    /// The value of an option that the pass declared with this type.
    pub fn option<T: FromStr>(&self, name: &str) -> Result<T, Diagnostic> {
        let value = self.settings.get(name).and_then(|value| value.parse().ok());
        value.ok_or_else(|| {
            let message = format!("the pass declares no option '{name}' of this type");
            Diagnostic::new(&Loc::default(), message)
        })
    }

    /// What the pass may do to the module's arithmetic.
    pub fn numerics(&self) -> Numerics {
        self.numerics
    }

    /// Adds to a statistic, which `--mlir-pass-statistics` shows.
    pub fn count(&mut self, statistic: &'static str, amount: usize) {
        *self.notes.statistics.entry(statistic).or_default() += amount;
    }

    /// Explains a decision, such as why a tensor was not fused. `--remarks` shows it.
    pub fn remark(&mut self, remark: Diagnostic) {
        if self.keeps_remarks {
            self.notes.remarks.push(remark);
        }
    }

    /// Whether anyone reads remarks. Loading a model does not, so a costly one need not be made.
    pub fn wants_remarks(&self) -> bool {
        self.keeps_remarks
    }

    /// The machine to tune for, in a pass that was made `with_target`.
    pub(crate) fn target(&self) -> Target {
        self.option(TARGET).expect("the pass declares the option, and the pipeline has checked it")
    }

    /// The source dialects that the registry knew.
    pub(crate) fn dialects(&self) -> &'a [Dialect] {
        self.dialects
    }

    /// The module around the function of a function pass. An empty function of the same name stands
    /// in the place of that one.
    pub(crate) fn surroundings(&self) -> &'a Module {
        self.surroundings.expect("only a function pass asks for what surrounds its function")
    }

    /// Whether the function waits for a `core.dispatch` to compile it, on arguments of which
    /// nothing is known yet.
    pub(crate) fn is_deferred(&self) -> bool {
        self.is_deferred
    }

    /// A value that this pass keeps from one function to the next. Other passes may run in between.
    pub(crate) fn analysis<T: Any + Default + Send + Sync>(&mut self) -> &mut T {
        let analysis = self.notes.analysis.get_or_insert_with(|| Box::new(T::default()));
        analysis.downcast_mut().expect("a pass keeps one type of analysis")
    }

    /// Says that running this pass again would change nothing. The manager then skips it for as
    /// long as the function stays as it is.
    pub(crate) fn reached_fixed_point(&mut self) {
        self.is_at_fixed_point = true;
    }
}

//! Prints modules and functions. IR that does not verify prints too, so that a broken pass can be
//! looked into.

mod attrs;
mod dense;
mod names;
mod ops;
mod shorthand;
mod types;

use std::fmt::{self, Display, Formatter};

use self::attrs::symbol;
use self::names::Names;
use self::ops::Printer;
use self::types::{commas, result_list, signature};
use super::{FORMAT, LEVEL};
use crate::{Attr, Attrs, Func, Level, Module};

/// How IR is printed. The default is what [`Display`] gives.
#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    generic: bool,
    debug_info: bool,
    hides_locations: bool,
    elide_above: Option<usize>,
}

impl Style {
    /// Whether to print every op in the generic form, which MLIR's own tools read.
    pub fn generic(self, generic: bool) -> Self {
        Self { generic, ..self }
    }

    /// Whether to print the places in IR text that ops came from. The names of a model's nodes
    /// print either way.
    pub fn debug_info(self, debug_info: bool) -> Self {
        Self { debug_info, ..self }
    }

    /// Whether to print no location at all. Errors in such text cannot name a model's nodes.
    pub fn hide_locations(self, hides_locations: bool) -> Self {
        Self { hides_locations, ..self }
    }

    /// Leaves out the contents of constants that store more elements than this. Such text cannot be
    /// read back.
    pub fn elide_above(self, elide_above: Option<usize>) -> Self {
        Self { elide_above, ..self }
    }

    /// The text of a module.
    pub fn module(self, module: &Module) -> impl Display {
        fmt::from_fn(move |f| {
            let mut attrs = module.attrs().clone();
            attrs.insert(FORMAT.0.into(), Attr::Int(FORMAT.1));
            if self.generic {
                writeln!(f, "\"builtin.module\"() ({{")?;
                // MLIR wants one block, which has to be named where it has no op.
                if module.funcs().len() == 0 {
                    writeln!(f, "^bb0:")?;
                }
            } else {
                writeln!(f, "module attributes {} {{", self.dict(&attrs))?;
            }
            for func in module.funcs() {
                self.write_func(f, func, Some(module), 1)?;
            }
            if self.generic {
                writeln!(f, "}}) {} : () -> ()", self.dict(&attrs))
            } else {
                writeln!(f, "}}")
            }
        })
    }

    /// The text of one function.
    pub fn func(self, func: &Func) -> impl Display {
        fmt::from_fn(move |f| self.write_func(f, func, None, 0))
    }

    fn write_func(
        self,
        f: &mut Formatter<'_>,
        func: &Func,
        module: Option<&Module>,
        depth: usize,
    ) -> fmt::Result {
        let mut printer = Printer { style: self, module, func, names: Names::default(), depth };
        printer.indent(f)?;
        if self.generic { printer.generic_func(f) } else { printer.short_func(f) }?;
        writeln!(f, "{}", self.loc(func.own_loc()))
    }
}

impl Printer<'_> {
    fn short_func(&mut self, f: &mut Formatter<'_>) -> fmt::Result {
        let func = self.func;
        write!(
            f,
            "func.func {}{}",
            if func.is_public() { "" } else { "private " },
            symbol(func.name())
        )?;
        self.arguments(f, func.body())?;
        if !func.result_types().is_empty() {
            write!(f, " -> {}", result_list(func.result_types()))?;
        }
        let attrs = printed_attrs(func);
        if !attrs.is_empty() {
            write!(f, " attributes {}", self.style.dict(&attrs))?;
        }
        writeln!(f, " {{")?;
        self.rest_of_region(f, func.body())
    }

    fn generic_func(&mut self, f: &mut Formatter<'_>) -> fmt::Result {
        let func = self.func;
        let mut properties = vec![
            format!(
                "function_type = {}",
                signature(&func.types(func.args(func.body())), func.result_types())
            ),
            format!("sym_name = {}", attrs::quoted(func.name())),
        ];
        properties.extend((!func.is_public()).then(|| "sym_visibility = \"private\"".to_owned()));
        write!(f, "\"func.func\"() <{{{}}}> (", commas(&properties))?;
        self.generic_region(f, func.body())?;
        write!(f, "){} : () -> ()", self.style.optional_dict(&printed_attrs(func)))
    }
}

fn printed_attrs(func: &Func) -> Attrs {
    let mut attrs = func.attrs().clone();
    if func.level() > Level::Core {
        attrs.insert(LEVEL.into(), func.level().name().into());
    }
    attrs
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Style::default().module(self).fmt(f)
    }
}

impl Display for Func {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Style::default().func(self).fmt(f)
    }
}

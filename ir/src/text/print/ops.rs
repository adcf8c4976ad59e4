//! Prints ops and their regions, in the short or the generic form.

use std::fmt::{self, Display, Formatter};
use std::mem;

use super::Style;
use super::attrs::{quoted, symbol};
use super::names::Names;
use super::shorthand;
use super::types::{commas, signature};
use crate::ops::Control;
use crate::ops::kernel::call::{CallOperands, Callee};
use crate::text::{BODY_ATTRS, BODY_RESULTS, LOOSE_CALL, LOOSE_RETURN};
use crate::{Attr, Attrs, Func, Module, Op, OpId, Region, Value};

pub(super) struct Printer<'a> {
    pub(super) style: Style,
    /// The module, while `func` is one of its functions.
    pub(super) module: Option<&'a Module>,
    pub(super) func: &'a Func,
    pub(super) names: Names,
    pub(super) depth: usize,
}

impl<'a> Printer<'a> {
    pub(super) fn indent(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{:1$}", "", 2 * self.depth)
    }

    pub(super) fn arguments(&mut self, f: &mut Formatter<'_>, region: Region) -> fmt::Result {
        let args = self.func.args(region);
        let holder = self.func.parent_op(region).map(|id| self.func.op(id).definition().control);
        // The regions of kernels and loops take indices, which go without saying.
        let omits_index_type =
            !self.style.generic && matches!(holder, Some(Control::Iterates | Control::Outlined));
        let mut spelled = Vec::new();
        for &arg in args {
            self.names.define_argument(arg);
            let name = self.names.get(arg);
            let ty = self.func.ty(arg);
            spelled.push(if omits_index_type && ty.is_index() {
                name.to_string()
            } else {
                format!("{name}: {ty}")
            });
        }
        write!(f, "({})", commas(&spelled))
    }

    /// Prints the ops of a region, and its closing brace.
    pub(super) fn rest_of_region(&mut self, f: &mut Formatter<'_>, region: Region) -> fmt::Result {
        self.depth += 1;
        for id in self.func.ops(region) {
            if self.style.generic || !shorthand::is_implicit(self.func, id) {
                self.op(f, id)?;
            }
        }
        self.depth -= 1;
        self.indent(f)?;
        f.write_str("}")
    }

    pub(super) fn generic_region(&mut self, f: &mut Formatter<'_>, region: Region) -> fmt::Result {
        writeln!(f, "{{")?;
        if !self.func.args(region).is_empty() {
            self.indent(f)?;
            f.write_str("^bb0")?;
            self.arguments(f, region)?;
            writeln!(f, ":")?;
        }
        self.rest_of_region(f, region)
    }

    fn short_region(&mut self, f: &mut Formatter<'_>, region: Region) -> fmt::Result {
        if !self.func.args(region).is_empty() {
            f.write_str(" ")?;
            self.arguments(f, region)?;
        }
        writeln!(f, " {{")?;
        self.rest_of_region(f, region)
    }

    fn op(&mut self, f: &mut Formatter<'_>, id: OpId) -> fmt::Result {
        let func = self.func;
        self.indent(f)?;
        if !func.results(id).is_empty() {
            write!(f, "{} = ", self.names.define_results(func, id))?;
        }
        let operands = func.operands(id);
        match func.op(id) {
            op if self.style.generic || matches!(op, Op::Source { .. }) => self.generic_op(f, id),
            Op::Return if operands.is_empty() => f.write_str("return"),
            Op::Return => {
                write!(f, "return {} : {}", self.values(operands), commas(&func.types(operands)))
            }
            Op::Call { callee } => {
                write!(
                    f,
                    "func.call {}({}) : {}",
                    symbol(callee),
                    self.values(operands),
                    self.signature(id)
                )
            }
            Op::LibraryCall { callee } => self.library_call(f, id, callee),
            _ => self.short_op(f, id),
        }?;
        writeln!(f, "{}", self.style.loc(func.loc(id)))
    }

    fn short_op(&mut self, f: &mut Formatter<'_>, id: OpId) -> fmt::Result {
        let func = self.func;
        f.write_str(func.op(id).name())?;
        if let Some(value) = shorthand::plain_constant(func, id) {
            f.write_str(" ")?;
            self.style.write_contents(f, value)?;
            return write!(f, " : {}", func.ty(func.results(id)[0]));
        }
        let mut operands = self.short_operands(id, func.operands(id));
        let index = shorthand::induction_variable(func, id);
        if let Some(index) = index {
            self.names.define_argument(index);
            let range = format!("{} = {} to {}", self.names.get(index), operands[0], operands[1]);
            operands.splice(..2, [range]);
        }
        if !operands.is_empty() {
            write!(f, " {}", commas(&operands))?;
        }
        write!(f, "{}", self.style.optional_dict(&self.attrs(id)))?;
        if !func.results(id).is_empty() {
            write!(f, " : {}", commas(func.results(id).iter().map(|&result| func.ty(result))))?;
        }
        if let Op::Dispatch { body, .. } = func.op(id) {
            return self.inside(body, |printer| printer.short_region(f, body.body()));
        }
        if index.is_some() {
            writeln!(f, " {{")?;
            return self.rest_of_region(f, func.regions(id)[0]);
        }
        for &region in shorthand::regions(func, id) {
            self.short_region(f, region)?;
        }
        Ok(())
    }

    /// `kernel.call name label(operands) .. {attrs} : type regions`
    fn library_call(&mut self, f: &mut Formatter<'_>, id: OpId, callee: &Callee) -> fmt::Result {
        let func = self.func;
        // Broken IR prints too, but its operands cannot be labelled.
        let Ok(operands) = CallOperands::new(func, callee, func.operands(id)) else {
            return self.generic_op(f, id);
        };
        write!(f, "{} {}", func.op(id).name(), callee.name())?;
        for (label, values) in operands.labelled() {
            write!(f, " {label}({})", commas(&self.short_operands(id, &values)))?;
        }
        write!(f, "{}", self.style.optional_dict(&callee.settings()))?;
        if !func.results(id).is_empty() {
            write!(f, " : {}", commas(&func.types(func.results(id))))?;
        }
        for &region in func.regions(id) {
            self.short_region(f, region)?;
        }
        Ok(())
    }

    fn short_operands(&self, id: OpId, operands: &[Value]) -> Vec<String> {
        let spell = |&operand: &Value| match shorthand::literal(self.func, id, operand) {
            Some(number) => number.to_string(),
            None => self.names.get(operand).to_string(),
        };
        operands.iter().map(spell).collect()
    }

    fn generic_op(&mut self, f: &mut Formatter<'_>, id: OpId) -> fmt::Result {
        let func = self.func;
        write!(f, "{}({})", quoted(self.generic_name(id)), self.values(func.operands(id)))?;
        if let Op::Dispatch { body, .. } = func.op(id) {
            f.write_str(" (")?;
            self.inside(body, |printer| printer.generic_region(f, body.body()))?;
            f.write_str(")")?;
        } else if !func.regions(id).is_empty() {
            for (position, &region) in func.regions(id).iter().enumerate() {
                f.write_str(if position == 0 { " (" } else { ", " })?;
                self.generic_region(f, region)?;
            }
            f.write_str(")")?;
        }
        write!(f, "{} : {}", self.style.optional_dict(&self.attrs(id)), self.signature(id))
    }

    fn generic_name(&self, id: OpId) -> &'a str {
        let func = self.func;
        let is_given = |types: &[_]| func.types(func.operands(id)) == types;
        let fits = |callee: &Func| {
            is_given(&callee.types(callee.args(callee.body())))
                && func.types(func.results(id)) == callee.result_types()
        };
        let is_at_top = self.module.is_some() && func.parent_region(id) == func.body();
        match func.op(id) {
            Op::Return if !(is_at_top && is_given(func.result_types())) => LOOSE_RETURN,
            Op::Call { callee }
                if !(is_at_top && self.module.and_then(|m| m.func(callee)).is_some_and(fits)) =>
            {
                LOOSE_CALL
            }
            op => op.name(),
        }
    }

    /// Prints from the body of a `core.dispatch`, whose values are its own.
    fn inside(
        &mut self,
        body: &'a Func,
        print: impl FnOnce(&mut Self) -> fmt::Result,
    ) -> fmt::Result {
        let outer = (
            mem::replace(&mut self.func, body),
            self.module.take(),
            mem::take(&mut self.names.of_values),
        );
        let printed = print(self);
        (self.func, self.module, self.names.of_values) = outer;
        printed
    }

    fn attrs(&self, id: OpId) -> Attrs {
        let mut attrs = self.func.op(id).attrs();
        if let Op::Dispatch { body, .. } = self.func.op(id) {
            if !body.attrs().is_empty() {
                attrs.insert(BODY_ATTRS.into(), body.attrs().clone().into());
            }
            if body.result_types() != self.func.types(self.func.results(id)) {
                attrs.insert(BODY_RESULTS.into(), Attr::array(body.result_types().iter().cloned()));
            }
        }
        attrs
    }

    fn values(&self, values: &[Value]) -> impl Display {
        commas(values.iter().map(|&value| self.names.get(value)))
    }

    fn signature(&self, id: OpId) -> String {
        signature(&self.func.types(self.func.operands(id)), &self.func.types(self.func.results(id)))
            .to_string()
    }
}

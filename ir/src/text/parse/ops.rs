//! Parses ops and their regions, in the short or the generic form.

use super::Parser;
use super::attrs::ELIDED;
use super::cursor::Parsed;
use super::scope::Scope;
use crate::limits::MAX_NESTING;
use crate::ops::kernel::call::{CallOperands, Callee};
use crate::text::{BODY_ATTRS, BODY_RESULTS, LOOSE_CALL, LOOSE_RETURN};
use crate::{Attr, Attrs, Func, Loc, NewOp, Op, Point, Region, Type, Value};

/// An op as it is written.
#[derive(Default)]
struct Parts {
    name: String,
    operands: Vec<Value>,
    /// The same operands in the labelled groups of a `kernel.call`.
    groups: Option<Vec<(String, Vec<Value>)>>,
    attrs: Attrs,
    regions: Vec<Region>,
    /// The region of a `core.dispatch`.
    body: Option<Box<Func>>,
    operand_types: Option<Vec<Type>>,
    result_types: Vec<Type>,
}

/// `%name` or `%name:count`, and where it stands.
struct Results<'a> {
    name: &'a str,
    count: u32,
    offset: usize,
}

impl<'a> Parser<'a> {
    /// `(%a: type, ..)`. An argument with no type is an index.
    pub(super) fn arguments(&mut self, scope: &mut Scope<'a>, region: Region) -> Parsed<()> {
        self.cursor.expect("(")?;
        let argument = |parser: &mut Self| {
            let start = parser.cursor.offset();
            let name = parser.cursor.prefixed_name('%', "an argument")?;
            let is_typed = region == scope.func.body() || parser.cursor.sees(":");
            let mut ty = Type::index();
            if is_typed {
                parser.cursor.expect(":")?;
                ty = parser.ty()?;
            }
            let arg = scope.func.add_arg(region, ty);
            parser.optional_dict()?;
            parser.trailing_loc(start)?;
            scope.define(name, &[arg]).map_err(|complaint| parser.cursor.error_at(start, complaint))
        };
        self.list_until(")", argument).map(drop)
    }

    /// `{ ops }`, in which a label may declare the arguments.
    pub(super) fn block(&mut self, scope: &mut Scope<'a>, region: Region) -> Parsed<()> {
        if self.regions > MAX_NESTING {
            return Err(self.cursor.error(format!("regions nest more than {MAX_NESTING} deep")));
        }
        self.cursor.expect("{")?;
        if self.cursor.sees("^") && scope.func.args(region).is_empty() {
            self.cursor.prefixed_name('^', "a label")?;
            if self.cursor.sees("(") {
                self.arguments(scope, region)?;
            }
            self.cursor.expect(":")?;
        }
        self.regions += 1;
        while !self.cursor.eat("}") {
            self.op(scope, region)?;
        }
        self.regions -= 1;
        Ok(())
    }

    fn op(&mut self, scope: &mut Scope<'a>, region: Region) -> Parsed<()> {
        if self.cursor.sees("^") {
            return Err(self.cursor.error("a region has only one block"));
        }
        let mut results = Vec::new();
        if self.cursor.sees("%") {
            results = self.list(Self::results)?;
            self.cursor.expect("=")?;
        }
        let start = self.cursor.offset();
        let is_generic = self.cursor.sees("\"");
        let mut parts = Parts { name: self.op_name(is_generic)?, ..Parts::default() };
        if is_generic {
            self.generic_op(scope, &mut parts)?;
        } else if parts.name == "func.call" {
            self.call(scope, &mut parts)?;
        } else if parts.name == "core.constant" && self.cursor.sees("dense") {
            self.constant(&mut parts)?;
        } else {
            self.short_op(scope, &mut parts, !results.is_empty())?;
        }
        let loc = self.trailing_loc(start)?;
        if !is_generic {
            parts.complete_regions(&mut scope.func, &loc);
        }
        self.finish_op(scope, region, parts, &results, (start, loc))
    }

    fn finish_op(
        &self,
        scope: &mut Scope<'a>,
        region: Region,
        parts: Parts,
        results: &[Results<'a>],
        (start, loc): (usize, Loc),
    ) -> Parsed<()> {
        let name = parts.name.clone();
        let refuse = |complaint| self.cursor.error_at(start, format!("'{name}' op {complaint}"));
        let named: usize = results.iter().map(|group| group.count as usize).sum();
        if named > 0 && named != parts.result_types.len() {
            return Err(refuse(format!(
                "has {} results, but names for {named}",
                parts.result_types.len()
            )));
        }
        let new = parts.into_op(&scope.func, &loc).map_err(refuse)?;
        let id = scope.func.insert(Point::End(region), new);
        let mut values = scope.func.results(id).to_vec().into_iter();
        results.iter().try_for_each(|group| {
            let values: Vec<_> = values.by_ref().take(group.count as usize).collect();
            scope
                .define(group.name, &values)
                .map_err(|complaint| self.cursor.error_at(group.offset, complaint))
        })
    }

    fn results(&mut self) -> Parsed<Results<'a>> {
        let offset = self.cursor.offset();
        let name = self.cursor.prefixed_name('%', "a value")?;
        let count =
            if self.cursor.eat(":") { self.cursor.unsigned("a number of results")? } else { 1 };
        Ok(Results { name, count, offset })
    }

    fn op_name(&mut self, is_generic: bool) -> Parsed<String> {
        let start = self.cursor.offset();
        let name = self.cursor.name("an op or '}'")?;
        match name.as_str() {
            "return" | LOOSE_RETURN => Ok("func.return".into()),
            "call" | LOOSE_CALL => Ok("func.call".into()),
            _ if is_generic
                || Op::OWN_DIALECTS.contains(&name.split('.').next().unwrap_or_default()) =>
            {
                Ok(name)
            }
            _ => Err(self
                .cursor
                .error_at(start, format!("'{name}' has no short form; write \"{name}\"(..) : .."))),
        }
    }

    /// `(%a) <{properties}> (regions) {attrs} : signature`
    fn generic_op(&mut self, scope: &mut Scope<'a>, parts: &mut Parts) -> Parsed<()> {
        self.cursor.expect("(")?;
        parts.operands = self.list_until(")", |parser| parser.operand(scope))?;
        if self.cursor.eat("<") {
            self.add_entries(&mut parts.attrs)?;
            self.cursor.expect(">")?;
        }
        if self.cursor.eat("(") {
            self.list_until(")", |parser| parser.region(scope, parts))?;
        }
        self.attrs_and_signature(parts)
    }

    /// `@callee(%a) : signature`
    fn call(&mut self, scope: &Scope<'a>, parts: &mut Parts) -> Parsed<()> {
        parts.attrs.insert("callee".into(), Attr::Symbol(self.symbol()?.into()));
        self.cursor.expect("(")?;
        parts.operands = self.list_until(")", |parser| parser.operand(scope))?;
        self.attrs_and_signature(parts)
    }

    /// `dense<..> : type`, where the type is also that of the result.
    fn constant(&mut self, parts: &mut Parts) -> Parsed<()> {
        let start = self.cursor.offset();
        if !self.cursor.eat_word("dense") {
            return Err(self.cursor.error(ELIDED));
        }
        let (value, ty) = self.dense(start)?;
        parts.attrs.insert("value".into(), value);
        parts.result_types = vec![ty];
        Ok(())
    }

    fn attrs_and_signature(&mut self, parts: &mut Parts) -> Parsed<()> {
        if self.cursor.sees("{") {
            self.add_entries(&mut parts.attrs)?;
        }
        self.cursor.expect(":")?;
        let (operand_types, result_types) = self.signature()?;
        (parts.operand_types, parts.result_types) = (Some(operand_types), result_types);
        Ok(())
    }

    /// `%a, %b {attrs} : types regions`. The types of an op without results are those of its
    /// operands, and optional.
    fn short_op(
        &mut self,
        scope: &mut Scope<'a>,
        parts: &mut Parts,
        has_results: bool,
    ) -> Parsed<()> {
        let index = self.induction_variable(parts)?;
        if index.is_some() {
            parts.operands.push(self.short_operand(scope)?);
            self.cursor.expect("to")?;
        }
        if parts.name == "kernel.call" {
            self.callee_and_groups(scope, parts)?;
        } else if self.sees_operand() {
            parts.operands.extend(self.list(|parser| parser.short_operand(scope))?);
        }
        if self.sees_attrs() {
            self.add_entries(&mut parts.attrs)?;
        }
        if has_results {
            self.cursor.expect(":")?;
            parts.result_types = self.list(Self::ty)?;
        } else if self.cursor.eat(":") {
            parts.operand_types = Some(self.list(Self::ty)?);
        }
        if let Some(name) = index {
            return self.loop_body(scope, parts, name);
        }
        while self.cursor.sees("(") || self.cursor.sees("{") {
            self.region(scope, parts)?;
        }
        Ok(())
    }

    /// The `name label(%a, %b) ..` of a `kernel.call`.
    fn callee_and_groups(&mut self, scope: &mut Scope<'a>, parts: &mut Parts) -> Parsed<()> {
        let name = self.cursor.word("the name of a library kernel")?;
        parts.attrs.insert(Callee::NAME_ATTR.into(), name.into());
        let mut groups = Vec::new();
        while self.sees_label() {
            let label = self.cursor.word("a label")?;
            self.cursor.expect("(")?;
            let values = self.list_until(")", |parser| parser.short_operand(scope))?;
            parts.operands.extend(&values);
            groups.push((label.to_owned(), values));
        }
        parts.groups = Some(groups);
        Ok(())
    }

    /// On a new line, a word is the name of the next op.
    fn sees_label(&self) -> bool {
        !matches!(self.cursor.peek_word(), "" | "loc") && !self.cursor.is_on_new_line()
    }

    /// The `%i =` of `loop.for %i = %begin to %end`, if that comes next.
    fn induction_variable(&mut self, parts: &Parts) -> Parsed<Option<&'a str>> {
        if parts.name != "loop.for" || !self.cursor.sees("%") {
            return Ok(None);
        }
        let place = self.cursor.jump(self.cursor.offset());
        let name = self.cursor.prefixed_name('%', "a value")?;
        if self.cursor.eat("=") {
            return Ok(Some(name));
        }
        self.cursor.restore(place);
        Ok(None)
    }

    fn loop_body(
        &mut self,
        scope: &mut Scope<'a>,
        parts: &mut Parts,
        index: &'a str,
    ) -> Parsed<()> {
        let body = scope.func.new_region();
        let arg = scope.func.add_arg(body, Type::index());
        parts.regions.push(body);
        scope.nested(|scope| {
            scope.define(index, &[arg]).map_err(|complaint| self.cursor.error(complaint))?;
            self.block(scope, body)
        })
    }

    /// On a new line, a value is the result of the next op.
    fn sees_operand(&self) -> bool {
        (self.cursor.sees("%") || self.sees_number()) && !self.cursor.is_on_new_line()
    }

    fn sees_number(&self) -> bool {
        self.cursor.rest().starts_with(|first: char| first == '-' || first.is_ascii_digit())
    }

    /// A value, or a number that stands for an index constant.
    fn short_operand(&mut self, scope: &mut Scope<'a>) -> Parsed<Value> {
        if !self.sees_number() {
            return self.operand(scope);
        }
        let start = self.cursor.offset();
        match self.cursor.literal()?.parse() {
            Ok(number) => Ok(scope.literal(number)),
            Err(_) => Err(self.cursor.error_at(start, "expected a value, or a number of type i64")),
        }
    }

    /// Whether `{key =` comes next, with which no region starts.
    fn sees_attrs(&mut self) -> bool {
        let place = self.cursor.jump(self.cursor.offset());
        let sees =
            self.cursor.eat("{") && self.cursor.word("a name").is_ok() && self.cursor.sees("=");
        self.cursor.restore(place);
        sees
    }

    fn region(&mut self, scope: &mut Scope<'a>, parts: &mut Parts) -> Parsed<()> {
        let mut parse = |scope: &mut Scope<'a>, region| {
            if self.cursor.sees("(") {
                self.arguments(scope, region)?;
            }
            self.block(scope, region)
        };
        if parts.name == "core.dispatch" && parts.body.is_none() {
            let mut isolated = Scope::new(Func::new("dispatch"));
            let region = isolated.func.body();
            parse(&mut isolated, region)?;
            parts.body = Some(isolated.func.into());
        } else {
            let region = scope.func.new_region();
            scope.nested(|scope| parse(scope, region))?;
            parts.regions.push(region);
        }
        Ok(())
    }

    fn operand(&mut self, scope: &Scope<'a>) -> Parsed<Value> {
        let start = self.cursor.offset();
        let name = self.cursor.prefixed_name('%', "a value")?;
        let position =
            if self.cursor.eat("#") { self.cursor.unsigned("a result's number")? } else { 0 };
        scope.get(name, position).map_err(|complaint| self.cursor.error_at(start, complaint))
    }
}

impl Parts {
    /// Adds what the short form may leave out: the second region of a `core.if` with no results,
    /// and each yield of nothing.
    fn complete_regions(&mut self, func: &mut Func, loc: &Loc) {
        if self.name == "core.if" && self.regions.len() == 1 && self.result_types.is_empty() {
            self.regions.push(func.new_region());
        }
        for &region in &self.regions {
            let is_terminated = func.last_op(region).is_some_and(|id| func.op(id).is_terminator());
            if !is_terminated {
                func.insert(Point::End(region), NewOp::new(Op::Yield, &[], loc));
            }
        }
    }

    fn into_op(mut self, func: &Func, loc: &Loc) -> Result<NewOp, String> {
        self.check_operand_types(func)?;
        let body = self.body.take().map(|body| self.complete_body(*body, loc)).transpose()?;
        let op = Op::from_parts(&self.name, self.attrs, body)?;
        if let (Op::LibraryCall { callee }, Some(groups)) = (&op, &self.groups) {
            check_labels(func, callee, &self.operands, groups)?;
        }
        Ok(NewOp::new(op, &self.operands, loc).results(self.result_types).regions(self.regions))
    }

    fn check_operand_types(&self, func: &Func) -> Result<(), String> {
        let Some(written) = &self.operand_types else {
            return Ok(());
        };
        if written.len() != self.operands.len() {
            return Err(format!(
                "has {} operands, but types for {}",
                self.operands.len(),
                written.len()
            ));
        }
        let mut pairs =
            self.operands.iter().map(|&operand| func.ty(operand)).zip(written).enumerate();
        pairs.find(|(_, (actual, written))| actual != written).map_or(
            Ok(()),
            |(position, (actual, written))| {
                Err(format!("operand #{position} has type {actual}, not {written}"))
            },
        )
    }

    fn complete_body(&mut self, mut body: Func, loc: &Loc) -> Result<Func, String> {
        if !self.regions.is_empty() {
            return Err("needs one region".into());
        }
        if let Some(attrs) = self.attrs.remove(BODY_ATTRS) {
            *body.attrs_mut() = attrs
                .as_dict()
                .ok_or(format!("attribute '{BODY_ATTRS}' must be a dictionary"))?
                .clone();
        }
        let types = match self.attrs.remove(BODY_RESULTS) {
            Some(types) => types
                .as_array()
                .and_then(|types| types.iter().map(|ty| ty.as_type().cloned()).collect()),
            None => Some(self.result_types.clone()),
        };
        body.set_result_types(
            types.ok_or(format!("attribute '{BODY_RESULTS}' must be an array of types"))?,
        );
        body.set_own_loc(loc.clone());
        Ok(body)
    }
}

/// Requires the operands of a `kernel.call` to be grouped and labelled as they print.
fn check_labels(
    func: &Func,
    callee: &Callee,
    operands: &[Value],
    written: &[(String, Vec<Value>)],
) -> Result<(), String> {
    // The verifier says what is wrong with operands that fit no grouping.
    let Ok(call) = CallOperands::new(func, callee, operands) else {
        return Ok(());
    };
    let expected = call.labelled();
    if expected == written {
        return Ok(());
    }
    let groups: Vec<_> =
        expected.iter().map(|(label, values)| format!("{} in {label}(..)", values.len())).collect();
    Err(format!("needs its operands in these groups: {}", groups.join(", ")))
}

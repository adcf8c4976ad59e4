//! MLIR text under construction, and typed handles to its values.
//!
//! A `core` tensor of rank 0 is a plain MLIR scalar. Integers are signless there; the handle
//! remembers the sign.

use std::cell::RefCell;
use std::fmt::{self, Display, Write};

use tenon_element::format_message;
use tenon_ir::{Dim, ElementType, Loc, TensorType};

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// For other tools: a failed check is a `cf.assert`.
    Export,
    /// For this process, which a failed check must not abort: it calls [`crate::host`].
    Run,
}

/// One place at which a run can fail.
pub struct Failure {
    pub loc: Loc,
    /// As in `core.check`.
    pub message: String,
    /// The types of the values that the message shows.
    pub shown: Vec<ElementType>,
}

pub struct Writer {
    pub purpose: Purpose,
    text: RefCell<String>,
    types: RefCell<Vec<TensorType>>,
    loc: RefCell<Loc>,
    failures: RefCell<Vec<Failure>>,
}

/// A value of the text. It prints as its name.
#[derive(Clone, Copy)]
pub struct Val<'w> {
    pub w: &'w Writer,
    id: usize,
}

impl Writer {
    pub fn new(purpose: Purpose) -> Self {
        let (text, types, loc, failures) = Default::default();
        Self { purpose, text, types, loc, failures }
    }

    pub fn into_failures(self) -> Vec<Failure> {
        self.failures.into_inner()
    }

    /// Attributes what `write` writes to a node.
    pub fn at<T>(&self, loc: &Loc, write: impl FnOnce() -> T) -> T {
        let outer = self.loc.replace(loc.clone());
        let result = write();
        self.loc.replace(outer);
        result
    }

    /// The current node, as it follows an op or an argument.
    pub fn loc(&self) -> String {
        format!("loc({})", self.loc.borrow().node().map_or("unknown".into(), quoted))
    }

    /// A name that the caller must define.
    pub fn fresh(&self, ty: TensorType) -> Val<'_> {
        let mut types = self.types.borrow_mut();
        types.push(ty.without_symbols());
        Val { w: self, id: types.len() - 1 }
    }

    pub fn fresh_like(&self, values: &[Val]) -> Vec<Val<'_>> {
        values.iter().map(|value| self.fresh(value.ty())).collect()
    }

    pub fn define(&self, results: &[Val], op: impl Display) {
        let equals = if results.is_empty() { "" } else { " = " };
        _ = writeln!(self.text.borrow_mut(), "{}{equals}{op} {}", joined(results), self.loc());
    }

    /// An op with one result.
    pub fn op(&self, ty: TensorType, op: impl Display) -> Val<'_> {
        let result = self.fresh(ty);
        self.define(&[result], op);
        result
    }

    /// The name of an op's result, whose type is none of `core`'s.
    pub fn untyped(&self, op: impl Display) -> String {
        self.op(scalar(ElementType::I64), op).to_string()
    }

    /// Sets aside the text that `write` writes, to become a region.
    pub fn capture<T>(&self, write: impl FnOnce() -> T) -> (String, T) {
        let outer = self.text.take();
        let result = write();
        (self.text.replace(outer), result)
    }

    pub fn terminate(&self, terminator: &str, values: &[Val]) {
        let colon = if values.is_empty() { "" } else { " : " };
        self.define(
            &[],
            format_args!("{terminator} {}{colon}{}", joined(values), types_of(values)),
        );
    }

    /// Ends the run unless the condition holds. Nothing after it runs then.
    pub fn check<'w>(&'w self, condition: Val<'w>, message: &str, shown: &[Val<'w>]) {
        let loc = self.loc.borrow().clone();
        if self.purpose == Purpose::Export {
            let message =
                quoted(&loc.describe(&format_message(message, shown.iter().map(|_| '?'))));
            return self.define(&[], format_args!("cf.assert {condition}, {message}"));
        }
        let site = self.failures.borrow().len() as i64;
        let failure = Failure {
            loc,
            message: message.into(),
            shown: shown.iter().map(|x| x.element()).collect(),
        };
        self.failures.borrow_mut().push(failure);
        let fail = || {
            for value in shown {
                self.define(
                    &[],
                    format_args!("func.call @tenon_show({}) : (i64) -> ()", value.bit_pattern()),
                );
            }
            self.define(
                &[],
                format_args!("func.call @tenon_fail({}) : (i64) -> ()", self.int(site)),
            );
            Vec::new()
        };
        self.branch(condition, Vec::new, fail);
    }

    /// Lets a run that has passed its deadline or was cancelled end here.
    pub fn poll(&self) {
        if self.purpose == Purpose::Run {
            self.define(&[], "func.call @tenon_poll() : () -> ()");
        }
    }
}

impl Val<'_> {
    pub fn ty(self) -> TensorType {
        self.w.types.borrow()[self.id].clone()
    }

    pub fn element(self) -> ElementType {
        self.ty().element()
    }

    pub fn rank(self) -> usize {
        dims(&self.ty()).len()
    }

    pub fn spelled_type(self) -> String {
        spelled(&self.ty())
    }

    /// The bits of a scalar, read as another type of that width.
    pub fn reinterpreted(self, element: ElementType) -> Self {
        let ty = self.spelled_type();
        self.w.op(
            scalar(element),
            format_args!("arith.bitcast {self} : {ty} to {}", signless(element)),
        )
    }
}

impl Display for Val<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%v{}", self.id)
    }
}

pub fn scalar(element: ElementType) -> TensorType {
    TensorType::fixed(element, &[])
}

pub fn dims(ty: &TensorType) -> &[Dim] {
    ty.dims().expect("`support` has refused unknown ranks")
}

pub fn with_element(ty: &TensorType, element: ElementType) -> TensorType {
    TensorType::ranked(element, dims(ty).iter().copied())
}

/// Whether LLVM has no such type, so that the text holds its bits in an `i8`.
pub fn is_held_in_byte(element: ElementType) -> bool {
    element.size() == 1 && element.compute_type() != element
}

pub fn signless(element: ElementType) -> &'static str {
    if is_held_in_byte(element) { "i8" } else { element.name().trim_start_matches('u') }
}

/// As a `tensor`, at rank 0 too.
pub fn spelled_as_tensor(ty: &TensorType) -> String {
    let extents = dims(ty)
        .iter()
        .map(|dim| dim.as_static().map_or("?x".into(), |extent| format!("{extent}x")));
    format!("tensor<{}{}>", extents.collect::<String>(), signless(ty.element()))
}

pub fn spelled(ty: &TensorType) -> String {
    if dims(ty).is_empty() { signless(ty.element()).into() } else { spelled_as_tensor(ty) }
}

pub fn types_of(values: &[Val]) -> String {
    joined(values.iter().map(|value| value.spelled_type()))
}

pub fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// A string literal that holds any text.
pub fn quoted(text: &str) -> String {
    let escaped = text.bytes().map(|byte| match byte {
        b' '..=b'~' if !b"\"\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

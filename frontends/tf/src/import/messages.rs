//! Folds the string operands of each `tf.Assert` into its attribute `message`, since a
//! `core.check` shows only numbers.
//!
//! The message is an array with a string for each string operand, and `unit` for each operand that
//! remains.

use rustc_hash::FxHashMap;
use tenon_ir::limits::MAX_NESTING;
use tenon_ir::{Attr, ElementType, Func, Module, Op, OpId, Value};

use super::calls::Callees;

/// How many strings of one constant a message shows.
const SHOWN_STRINGS: usize = 16;

/// For each function that one op runs, that op's function and the arguments that it gives.
type Callers<'a> = FxHashMap<&'a str, Option<(&'a Func, &'a [Value])>>;

pub(super) fn resolve(module: &mut Module) {
    let callers = callers(module);
    let messages: Vec<Vec<_>> = module
        .funcs()
        .map(|func| {
            let asserts = func.ops(func.body()).filter(|&id| func.op(id).name() == "tf.Assert");
            asserts.map(|id| (id, message(&callers, func, id))).collect()
        })
        .collect();
    for (func, messages) in module.funcs_mut().zip(messages) {
        for (id, parts) in messages {
            func.retain_operands(id, |index| index == 0 || parts[index - 1] == Attr::Unit);
            func.set_op(
                id,
                Op::source("tf.Assert", [("message".into(), Attr::array(parts))].into()),
            );
        }
    }
}

fn callers(module: &Module) -> Callers<'_> {
    let mut callers = Callers::default();
    for func in module.funcs() {
        for id in func.ops(func.body()) {
            let Some(Callees { selectors, bodies, test }) = Callees::of(module, func, id) else {
                continue;
            };
            for callee in bodies.into_iter().chain(test) {
                let call = Some((func, &func.operands(id)[selectors..]));
                callers.entry(callee.name()).and_modify(|only| *only = None).or_insert(call);
            }
        }
    }
    callers
}

fn message(callers: &Callers, func: &Func, assert: OpId) -> Vec<Attr> {
    let part = |&value: &Value| match text(callers, func, value) {
        Some(text) => text.into(),
        None if func.ty(value).element() == Some(ElementType::Str) => "<string>".into(),
        None => Attr::Unit,
    };
    func.operands(assert).iter().skip(1).map(part).collect()
}

/// The text of a string that comes from a constant, or the template of one that is formatted.
fn text<'a>(callers: &Callers<'a>, mut func: &'a Func, mut value: Value) -> Option<String> {
    for _ in 0..MAX_NESTING {
        match func.producer(value) {
            Some((op, &[source])) if op.name() == "tf.Identity" => value = source,
            Some((Op::Source { name, attrs }, _)) if &**name == "tf.Const" => {
                let strings = attrs
                    .get("value")?
                    .as_dense()
                    .filter(|it| it.element() == ElementType::Str)?
                    .strings()
                    .take(SHOWN_STRINGS);
                return Some(strings.map(String::from_utf8_lossy).collect::<Vec<_>>().join(" "));
            }
            Some((Op::Source { name, attrs }, _)) if &**name == "tf.StringFormat" => {
                let text = |name: &str| attrs.get(name).map_or(Some("%s"), Attr::as_str);
                return Some(text("template")?.replace(text("placeholder")?, "[...]"));
            }
            Some(_) => return None,
            None => {
                let position = func.args(func.body()).iter().position(|&arg| arg == value)?;
                let (caller, args) = (*callers.get(&**func.name())?)?;
                func = caller;
                value = args[position];
            }
        }
    }
    None
}

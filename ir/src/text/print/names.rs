//! The names that values print under: `%arg0`, `%3`, `%4#1`, and `%c8_i64` for an integer constant.

use std::fmt::{self, Display};

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use tenon_element::{ElementType, Number};

use crate::{Dense, Func, Op, OpId, Value};

/// Names that are unique in one function, and in the bodies of its `core.dispatch` ops.
#[derive(Default)]
pub(super) struct Names {
    pub(super) of_values: SecondaryMap<Value, String>,
    arguments: usize,
    results: usize,
    constants: FxHashMap<String, usize>,
}

impl Names {
    pub(super) fn get(&self, value: Value) -> impl Display {
        fmt::from_fn(move |f| match self.of_values[value].as_str() {
            "" => write!(f, "%<undefined {value}>"),
            name => write!(f, "%{name}"),
        })
    }

    pub(super) fn define_argument(&mut self, value: Value) {
        self.of_values[value] = format!("arg{}", self.arguments);
        self.arguments += 1;
    }

    /// Names the results of an op that has some, and returns what stands left of its `=`.
    pub(super) fn define_results(&mut self, func: &Func, id: OpId) -> String {
        let name = match func.op(id) {
            Op::Constant { value } if value.shape().is_empty() && !value.element().is_float() => {
                self.constant(value)
            }
            _ => {
                self.results += 1;
                (self.results - 1).to_string()
            }
        };
        if let &[only] = func.results(id) {
            self.of_values[only].clone_from(&name);
            return format!("%{name}");
        }
        for (position, &result) in func.results(id).iter().enumerate() {
            self.of_values[result] = format!("{name}#{position}");
        }
        format!("%{name}:{}", func.results(id).len())
    }

    fn constant(&mut self, value: &Dense) -> String {
        let stem = match value.element() {
            ElementType::Bool => (value.get(0) != Number::Int(0)).to_string(),
            ElementType::Str => "string".to_owned(),
            element => format!("c{}_{element}", value.get(0)).replace('-', "m"),
        };
        match self.constants.entry(stem.clone()).and_modify(|repeats| *repeats += 1).or_default() {
            0 => stem,
            repeats => format!("{stem}_{repeats}"),
        }
    }
}

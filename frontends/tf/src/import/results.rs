//! The number, names and element types of a node's results, from its row in the table of ops.
//!
//! A row lists results separated by spaces, each as `[name:][count*]type`. The count is an
//! attribute. The type is an element type such as `i32`; `string`, `list` or `handle`; or an
//! attribute that holds one type or several, with its default after `=`. A list of types that may
//! be left out is its own count, as in `T*T`. Only ops with several results need names.

use tenon_ir::{ElementType, TensorType, Type};

use crate::file::tensor;
use crate::proto::NodeDef;
use crate::proto::attr_value::Value;

/// The most results that one node may have.
pub(super) const MAX_RESULTS: usize = 1 << 16;

/// A node's op, less the prefix of the forms that only pass a reference to a variable on.
pub(super) fn plain_op(def: &NodeDef) -> &str {
    match def.op.strip_prefix("Ref") {
        Some(op @ ("Identity" | "Switch" | "Merge" | "Enter" | "Exit" | "NextIteration")) => op,
        _ => &def.op,
    }
}

/// The types of all results; `None` if the op is unknown.
pub(super) fn types(def: &NodeDef) -> Option<Vec<Type>> {
    Some(
        groups(def)?.flat_map(|group| (0..group.len()).map(move |index| group.ty(index))).collect(),
    )
}

/// The position among all results of the one that has `index` among those called `name`; `None` if
/// there is none.
pub(super) fn position(def: &NodeDef, name: Option<&str>, index: usize) -> Option<usize> {
    let Some(groups) = groups(def) else {
        return Some(index);
    };
    let mut first = 0;
    for group in groups {
        if name.is_some_and(|name| group.name.is_none_or(|own| own == name)) {
            return (index < group.len()).then_some(first + index);
        }
        first += group.len();
    }
    (name.is_none() && index < first).then_some(index)
}

/// The results that share a name.
struct Group<'a> {
    def: &'a NodeDef,
    name: Option<&'static str>,
    count: Option<&'static str>,
    ty: &'static str,
}

fn groups(def: &NodeDef) -> Option<impl Iterator<Item = Group<'_>>> {
    let row = match plain_op(def) {
        "Switch" => "output_false:T output_true:T",
        "_SwitchN" => "num_outs*T",
        "Merge" => "output:T value_index:i32",
        "Enter" | "Exit" | "NextIteration" => "T",
        "LoopCond" => "i1",
        "ControlTrigger" => "",
        "CountUpTo" | "ResourceCountUpTo" => "T",
        "RngReadAndSkip" => "i64",
        op => crate::ops::results(op)?,
    };
    let split = |text: &'static str, at| {
        text.split_once(at).map_or((None, text), |(head, tail)| (Some(head), tail))
    };
    Some(row.split_whitespace().map(move |group| {
        let (name, rest) = split(group, ':');
        let (count, ty) = split(rest, '*');
        Group { def, name, count, ty }
    }))
}

impl Group<'_> {
    fn attr(&self, name: &str) -> Option<&Value> {
        self.def.attr.get(name)?.value.as_ref()
    }

    fn len(&self) -> usize {
        match (self.count.and_then(|count| self.attr(count)), self.attr(self.ty)) {
            (Some(&Value::I(count)), _) => count.clamp(0, MAX_RESULTS as i64) as usize,
            (_, Some(Value::List(list))) => list.r#type.len(),
            _ => usize::from(self.count.is_none()),
        }
    }

    fn ty(&self, index: usize) -> Type {
        let (attr, default) = self.ty.split_once('=').unwrap_or((self.ty, self.ty));
        match (self.attr(attr), default) {
            (Some(&Value::Type(number)), _) => tensor::unranked(number),
            (Some(Value::List(list)), _) => {
                list.r#type.get(index).map_or(Type::Any, |&number| tensor::unranked(number))
            }
            (_, "string") => TensorType::unranked(ElementType::Str).into(),
            (_, "list") => Type::Variant(None),
            (_, "handle") => Type::Resource(None),
            _ => ElementType::from_name(default)
                .map_or(Type::Any, |element| TensorType::unranked(element).into()),
        }
    }
}

//! Every op of Tenon's own dialects.
//!
//! Each has one [`Definition`], in the module of its family, beside its rule or verifier. [`Op`] is
//! a closed enum, so that a match on it lists what a new op needs.

pub mod cache;
pub mod core;
mod definition;
mod dispatch;
mod draft;
mod effects;
mod fields;
mod flow;
pub mod func;
mod function;
pub mod kernel;
pub mod library;
pub mod loops;
mod operands;
mod site;
pub mod strings;
mod table;

use std::sync::Arc;

use smallvec::SmallVec;

pub(crate) use definition::Typing;
pub use definition::{Control, Definition, Effects, Mapping, OperandUse, ResultOwner};
pub use dispatch::{DispatchKey, Isolated};
pub(crate) use draft::{Draft, Outcome};
pub use flow::Flow;
pub use function::Elementwise;
pub use library::LibraryOp;
#[doc(hidden)]
pub use operands::Operands;
pub(crate) use site::{Site, as_core, compatible};
pub use strings::StringOp;
pub use table::Op;

use crate::{Attr, Attrs, Func};
use kernel::call::Callee;

/// Axes, or one small number per axis.
pub type Axes = SmallVec<[usize; 4]>;

impl Op {
    /// The dialects whose ops are all listed in [`Op`].
    pub const OWN_DIALECTS: &[&str] = &["func", "core", "cache", "kernel", "loop"];

    /// An op of a source dialect, such as `onnx.Add`.
    pub fn source(name: impl Into<Arc<str>>, attrs: Attrs) -> Self {
        Self::Source { name: name.into(), attrs: attrs.into() }
    }

    /// The op that prints with this name and these attributes. `body` is that of a `core.dispatch`.
    pub fn from_parts(name: &str, mut attrs: Attrs, body: Option<Func>) -> Result<Self, String> {
        if !Self::OWN_DIALECTS.contains(&dialect_of(name)) {
            return Ok(Self::source(name, attrs));
        }
        let op = if let Some(function) =
            name.strip_prefix("core.").and_then(Elementwise::from_mnemonic)
        {
            Self::Map(function)
        } else if name == core::control::DISPATCH.name {
            let body = body.ok_or("needs one region")?.into();
            let keys = fields::take_field(&mut attrs, "keys")?;
            Self::Dispatch { keys, body }
        } else if name == func::CALL.name {
            let Some(Attr::Symbol(callee)) = attrs.remove("callee") else {
                return Err("attribute 'callee' must be a symbol".into());
            };
            Self::Call { callee }
        } else if name == kernel::call::CALL.name {
            // The remaining attributes are the callee's.
            Self::LibraryCall { callee: Callee::from_attrs(std::mem::take(&mut attrs))? }
        } else {
            Self::from_row(name, &mut attrs)?.ok_or_else(|| unknown_op(name))?
        };
        match attrs.keys().next() {
            Some(extra) => Err(format!("has no attribute '{extra}'")),
            None => Ok(op),
        }
    }

    /// As it prints, with its dialect.
    pub fn name(&self) -> &str {
        match self {
            Self::Source { name, .. } => name,
            Self::Map(function) => function.op_name(),
            op => op.definition().name,
        }
    }

    /// The part of the name before the first dot.
    pub fn dialect(&self) -> &str {
        dialect_of(self.name())
    }

    /// Whether it ends a region. A source dialect's terminator is called `Yield`.
    pub fn is_terminator(&self) -> bool {
        match self {
            Self::Source { name, .. } => name.ends_with(".Yield"),
            op => op.definition().control == Control::Terminator,
        }
    }

    /// Whether each result element depends only on the operands' elements at its own position.
    pub fn is_elementwise(&self) -> bool {
        self.definition().mapping == Mapping::Elementwise
    }

    /// Whether each result element is one of the first operand's, found from its index alone.
    pub fn is_view(&self) -> bool {
        self.definition().mapping == Mapping::View
    }
}

fn unknown_op(name: &str) -> String {
    // The nearest spelling of these two means the opposite.
    let hint = match name {
        "core.gt" => "; use 'core.lt' with the operands swapped".into(),
        "core.ge" => "; use 'core.le' with the operands swapped".into(),
        _ => crate::suggestion(name, Op::names().map(|known| -> &str { known })),
    };
    format!("is not an op of its dialect{hint}")
}

fn dialect_of(name: &str) -> &str {
    name.split_once('.').map_or(name, |(dialect, _)| dialect)
}

//! Ops: what they are called, and the properties that passes ask about.

mod effects;
mod elementwise;
mod fields;
mod flow;
mod table;

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use smallvec::SmallVec;

pub use elementwise::Elementwise;
pub use flow::Flow;
pub use table::Op;

use crate::{Attr, Attrs, Func};

/// The message of a check on the index of a gather or scatter; it shows the index and the extent.
pub const INDEX_OUT_OF_RANGE: &str = "index {} is out of range for an extent of {}";

/// Axes, or one small number per axis.
pub type Axes = SmallVec<[usize; 4]>;

/// How much of an argument a compilation of `core.dispatch` depends on. Each includes those before
/// it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum DispatchKey {
    /// The kind of value, its element type and its rank; for a list, the rank of its items if they
    /// agree on one.
    Rank,
    Shape,
    Value,
}

impl DispatchKey {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rank => "rank",
            Self::Shape => "shape",
            Self::Value => "value",
        }
    }

    fn from_name(name: &str) -> Option<Self> {
        [Self::Rank, Self::Shape, Self::Value]
            .into_iter()
            .find(|key| key.name() == name)
    }
}

/// A function that an op holds. It equals only its own clones.
#[derive(Clone, Debug)]
pub struct Isolated(Arc<Func>);

impl Isolated {
    /// A number that only its clones share, for as long as one of them lives.
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl From<Func> for Isolated {
    fn from(func: Func) -> Self {
        Self(func.into())
    }
}

impl Deref for Isolated {
    type Target = Func;

    fn deref(&self) -> &Func {
        &self.0
    }
}

impl PartialEq for Isolated {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Isolated {}

impl Hash for Isolated {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl Op {
    /// The dialects whose ops are all listed in [`Op`].
    pub const OWN_DIALECTS: &[&str] = &["func", "core", "kernel", "loop"];

    /// An op of a source dialect, such as `onnx.Add`.
    pub fn source(name: impl Into<Arc<str>>, attrs: Attrs) -> Self {
        Self::Source {
            name: name.into(),
            attrs: attrs.into(),
        }
    }

    /// The op that prints with this name and these attributes. `body` is that of a `core.dispatch`.
    pub fn from_parts(name: &str, mut attrs: Attrs, body: Option<Func>) -> Result<Self, String> {
        if !Self::OWN_DIALECTS.contains(&dialect_of(name)) {
            return Ok(Self::source(name, attrs));
        }
        let op = match (
            name,
            name.strip_prefix("core.")
                .and_then(Elementwise::from_mnemonic),
        ) {
            (_, Some(function)) => Self::Map(function),
            ("core.dispatch", _) => {
                let body = body.ok_or("needs one region")?.into();
                Self::Dispatch {
                    keys: fields::take_field(&mut attrs, "keys")?,
                    body,
                }
            }
            ("func.call", _) => match attrs.remove("callee") {
                Some(Attr::Symbol(callee)) => Self::Call { callee },
                _ => return Err("attribute 'callee' must be a symbol".into()),
            },
            _ => Self::from_table(name, &mut attrs)?.ok_or("is not an op of its dialect")?,
        };
        attrs
            .keys()
            .next()
            .map_or(Ok(op), |extra| Err(format!("has no attribute '{extra}'")))
    }

    /// The part of the name before the first dot.
    pub fn dialect(&self) -> &str {
        dialect_of(self.name())
    }

    /// Whether it ends a region. A source dialect's terminator is called `Yield`.
    pub fn is_terminator(&self) -> bool {
        match self {
            Self::Source { name, .. } => name.ends_with(".Yield"),
            _ => matches!(self, Self::Return | Self::Yield | Self::Fail { .. }),
        }
    }

    /// Whether each result element depends only on the operands' elements at its own position.
    pub fn is_elementwise(&self) -> bool {
        matches!(
            self,
            Self::Map(_) | Self::Cast { .. } | Self::Bitcast { .. } | Self::Select
        )
    }
}

fn dialect_of(name: &str) -> &str {
    name.split_once('.').map_or(name, |(dialect, _)| dialect)
}

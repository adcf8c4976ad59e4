//! Where an op came from, and messages that say so.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The origin of an op: a node of a model, a place in IR text, both or neither.
///
/// In text, a node is `loc("name")`; an op lowered from it is `loc("name"("onnx.Add"))`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Loc(Option<Arc<Origin>>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Origin {
    node: Option<Arc<str>>,
    source_op: Option<Arc<str>>,
    position: Option<(Arc<str>, u32, u32)>,
}

impl Loc {
    /// Adds the name of a model's node.
    pub fn with_node(&self, name: impl Into<Arc<str>>) -> Self {
        self.edited(|origin| origin.node = Some(name.into()))
    }

    /// Adds the name of the source op that was lowered, such as `onnx.Add`.
    pub fn with_source_op(&self, name: impl Into<Arc<str>>) -> Self {
        self.edited(|origin| origin.source_op = Some(name.into()))
    }

    /// Adds a place in IR text. Lines and columns count from 1.
    pub fn with_position(&self, file: impl Into<Arc<str>>, line: u32, column: u32) -> Self {
        self.edited(|origin| origin.position = Some((file.into(), line, column)))
    }

    /// The name of the model's node.
    pub fn node(&self) -> Option<&str> {
        self.0.as_ref()?.node.as_deref()
    }

    /// The name of the source op that was lowered.
    pub fn source_op(&self) -> Option<&str> {
        self.0.as_ref()?.source_op.as_deref()
    }

    /// File, line and column.
    pub fn position(&self) -> Option<(&str, u32, u32)> {
        self.0.as_ref()?.position.as_ref().map(|(file, line, column)| (&**file, *line, *column))
    }

    /// Puts the node and its op before a message, as in `node "fc1" (onnx.Gemm): ...`.
    pub fn describe(&self, message: &str) -> String {
        match (self.node(), self.source_op()) {
            (Some(node), Some(op)) => format!("node {node:?} ({op}): {message}"),
            (Some(node), None) => format!("node {node:?}: {message}"),
            (None, Some(op)) => format!("{op}: {message}"),
            (None, None) => message.to_owned(),
        }
    }

    fn edited(&self, edit: impl FnOnce(&mut Origin)) -> Self {
        let mut origin = self.0.as_deref().cloned().unwrap_or_default();
        edit(&mut origin);
        Self(Some(origin.into()))
    }
}

/// Why a program was refused, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    loc: Loc,
    message: String,
}

impl Diagnostic {
    /// A message about a place.
    pub fn new(loc: &Loc, message: impl Into<String>) -> Self {
        Self { loc: loc.clone(), message: message.into() }
    }

    /// What it is about.
    pub fn loc(&self) -> &Loc {
        &self.loc
    }

    /// The cause, without the location.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((file, line, column)) = self.loc.position() {
            write!(f, "{file}:{line}:{column}: ")?;
        }
        f.write_str(&self.loc.describe(&self.message))
    }
}

impl std::error::Error for Diagnostic {}

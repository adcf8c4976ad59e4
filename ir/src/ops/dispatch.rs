//! The attributes of `core.dispatch`.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Func;

/// How much of an argument a compilation of `core.dispatch` depends on. Each includes those before
/// it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum DispatchKey {
    /// The kind of value, its element type and its rank; for a list, the rank of its items if they
    /// agree on one.
    Rank,
    /// Every extent.
    Shape,
    /// Every element.
    Value,
}

impl DispatchKey {
    /// As text and messages spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rank => "rank",
            Self::Shape => "shape",
            Self::Value => "value",
        }
    }

    pub(super) fn from_name(name: &str) -> Option<Self> {
        [Self::Rank, Self::Shape, Self::Value].into_iter().find(|key| key.name() == name)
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

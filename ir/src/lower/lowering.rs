//! The lowering of one op, and how it treats narrow floats.

use super::node::Node;
use crate::builder::{Result, Val};
use crate::ensure;

type Lower = dyn for<'b> Fn(&Node<'b>) -> Result<Vec<Val<'b>>> + Send + Sync;

/// How one source op becomes `core` ops.
///
/// The function may be called many times for one node, and on any thread: for each specialisation,
/// and for each guess at the types that a loop carries.
pub struct Lowering {
    name: &'static str,
    since: i64,
    in_compute_type: bool,
    pub(super) is_conversion: bool,
    lower: Box<Lower>,
}

impl Lowering {
    /// For an op with one result. `name` is the op's, without its dialect.
    pub fn new(
        name: &'static str,
        lower: impl for<'b> Fn(&Node<'b>) -> Result<Val<'b>> + Send + Sync + 'static,
    ) -> Self {
        Self::multi(name, move |node| Ok(vec![lower(node)?]))
    }

    /// For an op with any number of results. Those beyond the node's own are dropped.
    pub fn multi(
        name: &'static str,
        lower: impl for<'b> Fn(&Node<'b>) -> Result<Vec<Val<'b>>> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name,
            since: 0,
            in_compute_type: false,
            is_conversion: false,
            lower: Box::new(lower),
        }
    }

    /// Makes it hold from this version of the dialect, until a later lowering of the same name.
    pub fn since(self, version: i64) -> Self {
        Self { since: version, ..self }
    }

    /// Operands of narrow float types arrive as `f32`, and `f32` results are rounded back once, to
    /// the type of the first float operand.
    pub fn in_compute_type(self) -> Self {
        Self { in_compute_type: true, ..self }
    }

    /// The op is a cast, at which narrow floats are rounded even where they may otherwise stay
    /// `f32`.
    pub fn conversion(self) -> Self {
        Self { is_conversion: true, ..self }
    }

    /// The op's name, without its dialect.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The version of the dialect from which it holds.
    pub fn first_version(&self) -> i64 {
        self.since
    }

    /// Builds the `core` ops of a node, and gives one value for each of its results.
    pub(super) fn apply<'b>(&self, mut node: Node<'b>) -> Result<Vec<Val<'b>>> {
        let narrow = if self.in_compute_type { node.promote_operands()? } else { None };
        let mut results = (self.lower)(&node)?;
        let count = node.result_count();
        ensure!(results.len() >= count, "has {} results, not {count}", results.len());
        results.truncate(count);

        if let Some(narrow) = narrow {
            for result in &mut results {
                if result.ty().element() == Some(narrow.compute_type()) {
                    *result = result.cast(narrow);
                }
            }
        }
        Ok(results)
    }
}

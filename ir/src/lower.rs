//! What a frontend writes to give its ops a meaning: one table row and one function per op.
//!
//! A source op has no shape function of its own. Its result types are those of the `core` ops that
//! it lowers to.
//!
//! ```
//! use tenon_ir::lower::{Dialect, Lowering};
//!
//! let dialect = Dialect::new("toy", None, [
//!     Lowering::new("Relu", |node| Ok(node.operand(0)?.max(0))),
//!     Lowering::new("Swish", |node| node.operand(0).map(|x| x * x.sigmoid())).in_compute_type(),
//! ]);
//! assert!(dialect.lowering("toy.Relu", 0).is_some());
//! ```

mod node;

use std::collections::BTreeMap;

pub use node::{AttrType, Node};

use crate::builder::{Result, Val};
use crate::{Attr, Module, Numerics};

type Lower = dyn for<'b> Fn(&Node<'b>) -> Result<Vec<Val<'b>>> + Send + Sync;

/// How one source op becomes `core` ops.
pub struct Lowering {
    name: &'static str,
    since: i64,
    in_compute_type: bool,
    is_conversion: bool,
    allows_excess_precision: bool,
    lower: Box<Lower>,
}

impl Lowering {
    /// For an op with one result. `name` has no dialect.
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
            allows_excess_precision: false,
            lower: Box::new(lower),
        }
    }

    /// The row holds from this version of the dialect until a later row of the same name.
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

    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn first_version(&self) -> i64 {
        self.since
    }

    /// Builds the `core` ops of a node.
    pub fn apply<'b>(&self, node: Node<'b>, numerics: Numerics) -> Result<Vec<Val<'b>>> {
        let b = node.builder();
        let mark = b.mark();
        if self.is_conversion {
            for &operand in node.operands() {
                b.forbid_excess_precision(operand);
            }
        }
        let is_rounding_optional = self.allows_excess_precision
            && numerics == Numerics::Default
            && !self.is_conversion
            && !node.has_inner_nodes();
        let results = self.rounded_results(node)?;
        if is_rounding_optional {
            for &result in &results {
                b.allow_excess_precision(result, mark);
            }
        }
        Ok(results)
    }

    fn rounded_results<'b>(&self, mut node: Node<'b>) -> Result<Vec<Val<'b>>> {
        let narrow = if self.in_compute_type { node.promote_operands()? } else { None };
        let mut results = (self.lower)(&node)?;
        crate::ensure!(
            results.len() >= node.result_count(),
            "has {} results, not {}",
            results.len(),
            node.result_count()
        );
        results.truncate(node.result_count());
        let rounded = |result: Val<'b>| match narrow {
            Some(narrow) if result.ty().element() == Some(narrow.compute_type()) => {
                result.cast(narrow)
            }
            _ => result,
        };
        Ok(results.into_iter().map(rounded).collect())
    }
}

/// The lowerings of one source dialect.
pub struct Dialect {
    name: &'static str,
    version_attr: Option<&'static str>,
    rows: BTreeMap<&'static str, Vec<Lowering>>,
}

impl Dialect {
    /// `version_attr` names the module attribute that picks among the rows of an op.
    pub fn new(
        name: &'static str,
        version_attr: Option<&'static str>,
        lowerings: impl IntoIterator<Item = Lowering>,
    ) -> Self {
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        for lowering in lowerings {
            rows.entry(lowering.name).or_default().push(lowering);
        }
        rows.values_mut().for_each(|versions| versions.sort_by_key(|lowering| lowering.since));
        Self { name, version_attr, rows }
    }

    /// Under default numerics, `f16` and `bf16` results may stay `f32` for the next op. This is for
    /// a dialect whose own runtime does the same.
    pub fn with_excess_precision(mut self) -> Self {
        for lowering in self.rows.values_mut().flatten() {
            lowering.allows_excess_precision = true;
        }
        self
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The version that a module is written in: the latest, if it does not say.
    pub fn version(&self, module: &Module) -> i64 {
        self.version_attr
            .and_then(|name| module.attrs().get(name))
            .and_then(Attr::as_int)
            .unwrap_or(i64::MAX)
    }

    /// The row for a full op name, such as `onnx.Add`.
    pub fn lowering(&self, op: &str, version: i64) -> Option<&Lowering> {
        let versions = self.rows.get(op.strip_prefix(self.name)?.strip_prefix('.')?)?;
        versions.iter().rfind(|lowering| lowering.since <= version)
    }

    /// Every row, by name and then by version.
    pub fn lowerings(&self) -> impl Iterator<Item = &Lowering> {
        self.rows.values().flatten()
    }
}

//! Lowerings by name and version.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::lowering::Lowering;
use super::node::Node;
use super::parts;
use crate::builder::{Result, Val};
use crate::rebuild::{Activation, Walker};
use crate::{Attr, Module, Numerics, OpId};

/// Lowerings for ops whose names start with one prefix. Clones share them.
///
/// Several dialects may have one name. That is how an op is added to a format that Tenon reads: the
/// ONNX operator `Fancy` of the domain `com.example` is the op `com.example::Fancy` of a dialect
/// `onnx`.
#[derive(Clone)]
pub struct Dialect {
    name: &'static str,
    version_attr: Option<&'static str>,
    allows_excess_precision: bool,
    /// For each op, in order of version.
    lowerings: Arc<BTreeMap<&'static str, Vec<Lowering>>>,
}

impl Dialect {
    /// `version_attr` names the module attribute that picks among the lowerings of one op.
    pub fn new(
        name: &'static str,
        version_attr: Option<&'static str>,
        lowerings: impl IntoIterator<Item = Lowering>,
    ) -> Self {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for lowering in lowerings {
            by_name.entry(lowering.name()).or_default().push(lowering);
        }
        for versions in by_name.values_mut() {
            versions.sort_by_key(Lowering::first_version);
        }
        Self { name, version_attr, allows_excess_precision: false, lowerings: by_name.into() }
    }

    /// Under default numerics, `f16` and `bf16` results may stay `f32` for the next op. This is for
    /// a dialect whose own runtime does the same.
    pub fn with_excess_precision(self) -> Self {
        Self { allows_excess_precision: true, ..self }
    }

    /// What the names of its ops start with, before the dot.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The version that a module is written in: the latest, if it does not say.
    pub fn version(&self, module: &Module) -> i64 {
        let stated = self.version_attr.and_then(|name| module.attrs().get(name));
        stated.and_then(Attr::as_int).unwrap_or(i64::MAX)
    }

    /// The lowering for a full op name, such as `onnx.Add`.
    pub fn lowering(&self, op: &str, version: i64) -> Option<&Lowering> {
        self.versions(op)?.iter().rfind(|lowering| lowering.first_version() <= version)
    }

    /// Every lowering, by name and then by version.
    pub fn lowerings(&self) -> impl Iterator<Item = &Lowering> {
        self.lowerings.values().flatten()
    }

    fn versions(&self, op: &str) -> Option<&[Lowering]> {
        let name = op.strip_prefix(self.name)?.strip_prefix('.')?;
        self.lowerings.get(name).map(Vec::as_slice)
    }
}

impl fmt::Debug for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dialect").field("name", &self.name).finish_non_exhaustive()
    }
}

/// The lowering that holds for an op in one module.
pub struct Resolved<'d> {
    lowering: &'d Lowering,
    version: i64,
    allows_excess_precision: bool,
}

impl<'d> Resolved<'d> {
    /// Looks for a full op name. A later dialect overrides an earlier one.
    pub fn find(dialects: &'d [Dialect], module: &Module, op: &str) -> Option<Self> {
        let all = dialects.iter().rev().chain([&*parts::DIALECT]);
        let mut candidates = all.filter(|dialect| dialect.versions(op).is_some());
        candidates.find_map(|dialect| {
            let version = dialect.version(module);
            Some(Self {
                lowering: dialect.lowering(op, version)?,
                version,
                allows_excess_precision: dialect.allows_excess_precision,
            })
        })
    }

    /// Whether the op is a cast, and so rounds a narrow float even if it builds nothing.
    pub fn is_conversion(&self) -> bool {
        self.lowering.is_conversion
    }

    /// Builds the `core` ops of the source op `id`, and gives its results.
    pub fn lower<'b>(
        &self,
        walker: &'b dyn Walker,
        activation: &'b Activation<'b>,
        id: OpId,
        numerics: Numerics,
    ) -> Result<Vec<Val<'b>>> {
        let node = Node::new(walker, activation, id, self.version);
        let b = node.builder();
        let mark = b.mark();
        if self.is_conversion() {
            for &operand in node.operands() {
                b.forbid_excess_precision(operand);
            }
        }
        let is_rounding_optional = self.allows_excess_precision
            && numerics == Numerics::Default
            && !self.is_conversion()
            && !node.has_inner_nodes();

        let results = self.lowering.apply(node)?;
        if is_rounding_optional {
            for &result in &results {
                b.allow_excess_precision(result, mark);
            }
        }
        Ok(results)
    }
}

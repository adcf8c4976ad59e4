//! How far a function has been lowered.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::{ElementType, Func, Type, Value};

/// A stage on the way from a model's file to machine code. Each function records its own, the
/// verifier holds its ops and types to it, and each pass says at which it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    /// The ops of a model's file, and calls. Ranks may be unknown.
    Source,
    /// `core` ops on whole tensors.
    Core,
    /// Kernels on tensors. The arithmetic of `core` is on scalars from here on.
    Kernel,
    /// Kernels on buffers, before references are counted: each use of a buffer or a list acts as if
    /// it had a reference of its own. It cannot run as it stands.
    Uncounted,
    /// Kernels on buffers, with their references counted.
    Buffer,
    /// Loops on buffers, as the code generator takes them.
    Loop,
}

impl Level {
    /// Every level.
    pub const ANY: RangeInclusive<Self> = Self::Source..=Self::Loop;

    /// The levels at which an op computes a whole tensor.
    pub const TENSORS: RangeInclusive<Self> = Self::Source..=Self::Core;

    const ALL: [Self; 6] =
        [Self::Source, Self::Core, Self::Kernel, Self::Uncounted, Self::Buffer, Self::Loop];

    /// As text and messages spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Source => "source",
            Self::Core => "core",
            Self::Kernel => "kernel",
            Self::Uncounted => "uncounted",
            Self::Buffer => "buffer",
            Self::Loop => "loop",
        }
    }

    /// Whether tensors have become buffers, which kernels write in place.
    #[doc(hidden)]
    pub fn has_buffers(self) -> bool {
        self >= Self::Uncounted
    }

    /// The levels at which a value may have this type.
    pub(crate) fn admitting(ty: &Type) -> RangeInclusive<Self> {
        match ty {
            _ if ty.element().is_some_and(ElementType::is_complex) => Self::Source..=Self::Source,
            Type::Tensor(tensor) if tensor.rank() > Some(0) => Self::Source..=Self::Kernel,
            Type::Buffer(_) => Self::Uncounted..=Self::Loop,
            Type::Vector(_) => Self::Loop..=Self::Loop,
            _ => Self::ANY,
        }
    }

    /// The level of a function whose text does not state one: the first from `core` on that has all
    /// of its ops and types, unless one of those exists only at the source level.
    pub(crate) fn implied_by(func: &Func) -> Self {
        let mut level = Self::Core;
        for &arg in func.args(func.body()) {
            level = level.max(*Self::admitting(func.ty(arg)).start());
        }
        for id in func.walk(func.body()) {
            let levels = &func.op(id).definition().levels;
            let is_source_type =
                |&value: &Value| *Self::admitting(func.ty(value)).end() == Self::Source;
            let mut values = func.operands(id).iter().chain(func.results(id));
            if *levels.end() == Self::Source || values.any(is_source_type) {
                return Self::Source;
            }
            level = level.max(*levels.start());
            for &result in func.results(id) {
                level = level.max(*Self::admitting(func.ty(result)).start());
            }
        }
        // Nothing in the ops tells whether counts are missing, so text must say that they are.
        if level == Self::Uncounted { Self::Buffer } else { level }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Level {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let level = Self::ALL.into_iter().find(|level| level.name() == name);
        level.ok_or_else(|| format!("a level is one of {}", Self::ALL.map(Self::name).join(", ")))
    }
}

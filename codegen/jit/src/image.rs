//! What emitting gives and linking takes.
//!
//! An [`Image`] is plain data, and depends on nothing but the IR and the target: it holds no
//! address and no weight. Code reaches all that is outside itself through a [`Symbol`].

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, de};
use tenon_ir::{ElementType, Elementwise, Loc, StringOp};
use tenon_runtime::exec::{RuntimeType, routines};
use tenon_runtime::kernels::Description;
use tenon_runtime::target::Target;

use crate::sites::Sites;

/// The machine code of one function of the IR, before it is linked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    /// A cache keeps the images of each target apart.
    #[serde(skip, default = "Target::host")]
    pub(crate) target: Target,
    /// The outlined regions, chunks and wide regions, and last the entry.
    pub(crate) functions: Vec<Function>,
    /// What the entry takes.
    pub(crate) arguments: Vec<RuntimeType>,
    /// Where the entry may fail.
    pub(crate) sites: Arc<Sites>,
    pub(crate) tables: Tables,
    #[serde(skip)]
    pub(crate) listings: Vec<Listing>,
}

impl Image {
    /// The text of each function, the entry's last, if
    /// [`Options::with_listing`](crate::Options::with_listing) asked for it.
    pub fn listings(&self) -> &[Listing] {
        &self.listings
    }
}

/// The text of one native function.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Listing {
    /// As `perf` shows it, when `PERF_BUILDID_DIR` is set.
    pub name: String,
    /// The function of a `loop.wide` has none.
    pub clif: Option<String>,
    pub assembly: String,
}

/// One native function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Function {
    pub name: String,
    #[serde(with = "serde_bytes")]
    pub code: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

/// Eight bytes of code that are to hold the address of a symbol, plus an addend.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Relocation {
    pub offset: u32,
    pub symbol: Symbol,
    pub addend: i64,
}

/// Something whose address only the linker knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Symbol {
    /// A function of the same image.
    Function(usize),
    /// A routine of the runtime, by its name.
    Routine(#[serde(deserialize_with = "routine_name")] RoutineName),
    /// The routine that applies a function to a block of floats.
    Math(Elementwise, ElementType),
    /// The routine of `loop.sum_exp`.
    SumExp,
    /// The elements of a constant.
    Constant(ConstantId),
    /// An array of [`Tables::type_lists`].
    Types(usize),
    /// One of [`Tables::library_calls`], once it is linked.
    LibraryCall(usize),
    /// One of [`Tables::string_calls`], once it is prepared.
    StringCall(usize),
    /// What identifies one of the dispatch bodies of the externals to the dispatcher.
    DispatchSite(usize),
    /// The word in which a profiler reads which step is running.
    RunningStep,
    /// The word in which a profiler counts the calls of a step.
    StepCalls(usize),
}

/// Spelled out, it would make serde borrow the name from its input.
type RoutineName = &'static str;

fn routine_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<RoutineName, D::Error> {
    let routine = routines::find(<&str>::deserialize(deserializer)?);
    routine.map(|routine| routine.name).ok_or_else(|| de::Error::custom("there is no such routine"))
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Function(number) => write!(f, "function.{number}"),
            Self::Routine(name) => write!(f, "routine.{name}"),
            Self::Math(function, element) => write!(f, "math.{}.{element}", function.mnemonic()),
            Self::SumExp => f.write_str("math.sum_exp"),
            Self::Constant(id) => write!(f, "constant.{}", id.index()),
            Self::Types(number) => write!(f, "types.{number}"),
            Self::LibraryCall(number) => write!(f, "call.{number}"),
            Self::StringCall(number) => write!(f, "string_call.{number}"),
            Self::DispatchSite(number) => write!(f, "dispatch.{number}"),
            Self::RunningStep => f.write_str("probe.running"),
            Self::StepCalls(step) => write!(f, "probe.calls.{step}"),
        }
    }
}

/// A position both in [`Tables::constants`] and among the constants of the externals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ConstantId(u32);

impl ConstantId {
    pub fn new(index: usize) -> Self {
        Self(index.try_into().expect("a function has fewer than 2^32 ops"))
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What the numbers in symbols refer to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tables {
    pub constants: Vec<ConstantImport>,
    pub type_lists: Vec<Arc<[RuntimeType]>>,
    pub library_calls: Vec<CallSite>,
    pub string_calls: Vec<StringSite>,
    pub dispatch_count: usize,
}

/// What code expects of a constant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ConstantImport {
    pub element: ElementType,
    pub len: usize,
    /// Whether it may reach a routine that reads it as a slice of its element type.
    pub needs_alignment: bool,
}

/// A `kernel.call`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CallSite {
    pub description: Description,
    /// For each input, the constant that the description gives an offset into, if any.
    pub constants: Vec<Option<ConstantId>>,
}

/// An op on strings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StringSite {
    pub op: StringOp,
    /// Its first operand, if the op looks strings or integers up in that, and it is a constant.
    pub keys: Option<ConstantId>,
    pub loc: Loc,
}

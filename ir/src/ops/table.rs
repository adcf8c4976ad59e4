//! The list of ops: each row is a variant of [`Op`], its attributes, and its definition.

use std::sync::Arc;

use tenon_element::ElementType;

use super::core::{
    control, elementwise, indexing, lists, optionals, products, reductions, values, views,
};
use super::fields::{Field, take_field};
use super::kernel::call::{self, Callee};
use super::kernel::nests;
use super::{
    Axes, Definition, DispatchKey, Elementwise, Isolated, LibraryOp, StringOp, cache, func, loops,
};
use crate::{Attr, Attrs, Dense, Type};

macro_rules! ops {
    ($($variant:ident $({ $($field:ident: $ty:ty),* })? => $definition:path,)*) => {
        /// What an op does, with its attributes. Each variant links to its definition.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        #[expect(missing_docs, reason = "the definitions describe the attributes")]
        pub enum Op {
            /// See [`func::SOURCE`].
            Source { name: Arc<str>, attrs: Arc<Attrs> },
            /// See [`func::CALL`].
            Call { callee: Arc<str> },
            /// See [`elementwise::MAP`].
            Map(Elementwise),
            /// An op that only its library kernel computes.
            Library(LibraryOp),
            /// An op that reads or makes strings.
            Strings(StringOp),
            /// See [`control::DISPATCH`].
            Dispatch { keys: Arc<[DispatchKey]>, body: Isolated },
            /// See [`call::CALL`].
            LibraryCall { callee: Callee },
            $(
                #[doc = concat!("See [`", stringify!($definition), "`].")]
                $variant $({ $($field: $ty),* })?,
            )*
        }

        impl Op {
            /// The op's signature and properties.
            #[inline]
            pub fn definition(&self) -> &'static Definition {
                match self {
                    Self::Source { .. } => &func::SOURCE,
                    Self::Call { .. } => &func::CALL,
                    Self::Map(_) => &elementwise::MAP,
                    Self::Library(op) => op.definition(),
                    Self::Strings(op) => op.definition(),
                    Self::Dispatch { .. } => &control::DISPATCH,
                    Self::LibraryCall { .. } => &call::CALL,
                    $(Self::$variant { .. } => &$definition,)*
                }
            }

            /// The names of the ops of Tenon's own dialects.
            pub fn names() -> impl Iterator<Item = &'static str> {
                let functions = Elementwise::ALL.iter().map(|function| function.op_name());
                let others = [func::CALL.name, control::DISPATCH.name, call::CALL.name, $($definition.name,)*];
                others.into_iter().chain(functions).chain(LibraryOp::names()).chain(StringOp::names())
            }

            /// The attributes as they print.
            pub fn attrs(&self) -> Attrs {
                let fields = match self {
                    Self::Source { attrs, .. } => return Attrs::clone(attrs),
                    Self::Call { callee } => vec![("callee", Some(Attr::Symbol(callee.clone())))],
                    Self::Map(_) => vec![],
                    Self::Library(op) => op.fields(),
                    Self::Strings(op) => op.fields(),
                    Self::Dispatch { keys, .. } => vec![("keys", keys.to_attr())],
                    Self::LibraryCall { callee } => return callee.to_attrs(),
                    $(Self::$variant $({ $($field),* })? => {
                        vec![$($((stringify!($field), $field.to_attr())),*)?]
                    })*
                };
                fields.into_iter().filter_map(|(name, attr)| Some((name.into(), attr?))).collect()
            }

            /// Builds the op of a row, taking its attributes out of `attrs`.
            pub(super) fn from_row(name: &str, attrs: &mut Attrs) -> Result<Option<Self>, String> {
                $(if name == $definition.name {
                    return Ok(Some(Self::$variant $({
                        $($field: take_field(attrs, stringify!($field))?),*
                    })?));
                })*
                if let Some(op) = StringOp::from_row(name, attrs)? {
                    return Ok(Some(Self::Strings(op)));
                }
                Ok(LibraryOp::from_row(name, attrs)?.map(Self::Library))
            }
        }
    };
}

ops! {
    Return => func::RETURN,

    Constant { value: Dense } => values::CONSTANT,
    Iota => values::IOTA,
    Dim { axis: usize } => values::DIM,
    Pack => values::PACK,
    Random { seed: Option<i64> } => values::RANDOM,
    Reserve { stream: i64 } => values::RESERVE,
    Widen { to: Type } => values::WIDEN,
    Narrow { to: Type } => values::NARROW,

    Cast { to: ElementType } => elementwise::CAST,
    Bitcast { to: ElementType } => elementwise::BITCAST,
    Select => elementwise::SELECT,

    Reshape => views::RESHAPE,
    Broadcast => views::BROADCAST,
    Transpose { perm: Axes } => views::TRANSPOSE,
    Slice { axis: usize } => views::SLICE,
    Tile => views::TILE,
    Window { axis: usize } => views::WINDOW,
    Pad => views::PAD,
    Concat { axis: usize } => views::CONCAT,

    Gather { follows: Arc<[Option<usize>]>, wrap: bool } => indexing::GATHER,
    Scatter { follows: Arc<[Option<usize>]>, wrap: bool, combine: Option<Elementwise> }
        => indexing::SCATTER,
    NonZero => indexing::NONZERO,

    Reduce { combine: Elementwise, axes: Axes } => reductions::REDUCE,
    Scan { combine: Elementwise, axis: usize } => reductions::SCAN,

    MatMul => products::MATMUL,
    Conv { strides: Axes, dilations: Axes, groups: usize } => products::CONV,
    ConvTranspose { strides: Axes, dilations: Axes, groups: usize } => products::CONV_TRANSPOSE,

    If => control::IF,
    Switch => control::SWITCH,
    While => control::WHILE,
    Yield => control::YIELD,
    Check { message: Arc<str> } => control::CHECK,
    Fail { message: Arc<str> } => control::FAIL,

    ListNew { element: Option<ElementType> } => lists::NEW,
    ListFromTensor => lists::FROM_TENSOR,
    ListLength => lists::LENGTH,
    ListDim { axis: usize } => lists::DIM,
    ListIsWritten => lists::IS_WRITTEN,
    ListGet { element: ElementType } => lists::GET,
    ListGetList => lists::GET_LIST,
    ListSet => lists::SET,
    ListInsert => lists::INSERT,
    ListErase => lists::ERASE,
    ListResize => lists::RESIZE,
    ListStack { element: ElementType } => lists::STACK,
    ListConcat { element: ElementType, axis: usize } => lists::CONCAT,

    OptionalNone { of: Type } => optionals::NONE,
    OptionalSome => optionals::SOME,
    OptionalIsSome => optionals::IS_SOME,
    OptionalGet => optionals::GET,

    CacheRead { cache: usize } => cache::READ,
    CacheLength { cache: usize } => cache::LENGTH,
    CacheResize { cache: usize, appends: bool } => cache::RESIZE,
    CacheWrite { cache: usize, wrap: bool, appends: bool } => cache::WRITE,

    Empty => nests::EMPTY,
    View => nests::VIEW,
    Fused { rank: usize, ordered: bool, parallel: Option<usize> } => nests::FUSED,
    Fold { combine: Arc<[Elementwise]> } => nests::FOLD,
    ForEach => nests::FOR_EACH,
    Scratch => nests::SCRATCH,
    Read => nests::READ,
    Write => nests::WRITE,
    CopyBlock => nests::COPY,

    Alloc => loops::memory::ALLOC,
    Frame { bytes: usize } => loops::memory::FRAME,
    Slot { offset: Option<usize> } => loops::memory::SLOT,
    Retain => loops::memory::RETAIN,
    Release => loops::memory::RELEASE,
    Unique => loops::memory::UNIQUE,
    Advance => loops::access::ADVANCE,
    Load => loops::access::LOAD,
    Store => loops::access::STORE,
    Copy => loops::access::COPY,
    Apply { function: Elementwise } => loops::access::APPLY,
    SumExp => loops::access::SUM_EXP,
    For { combine: Arc<[Elementwise]>, vector: bool, vectorize: bool, schedule: loops::Schedule }
        => loops::iteration::FOR,
    Parallel => loops::iteration::PARALLEL,
    Chunk => loops::iteration::CHUNK,
    Wide { isa: loops::WideIsa } => loops::wide::WIDE,
    Fma => loops::wide::FMA,
    Ldexp => loops::wide::LDEXP,
    Splat => loops::iteration::SPLAT,
    AssumeNotNan => loops::iteration::ASSUME_NOT_NAN,
    Lanes => loops::iteration::LANES,
    Probe { step: usize, begins: bool } => loops::iteration::PROBE,
}

/// A pattern for the ops of the `cache`, `kernel` and `loop` dialects. With it, a match on the ops
/// of `core` needs no wildcard, so that rustc points to it when `core` gains an op.
#[macro_export]
#[doc(hidden)]
macro_rules! below_core {
    () => {
        $crate::Op::CacheRead { .. }
            | $crate::Op::CacheLength { .. }
            | $crate::Op::CacheResize { .. }
            | $crate::Op::CacheWrite { .. }
            | $crate::Op::Empty
            | $crate::Op::View
            | $crate::Op::Fused { .. }
            | $crate::Op::Fold { .. }
            | $crate::Op::ForEach
            | $crate::Op::Scratch
            | $crate::Op::Read
            | $crate::Op::Write
            | $crate::Op::CopyBlock
            | $crate::Op::LibraryCall { .. }
            | $crate::Op::Alloc
            | $crate::Op::Frame { .. }
            | $crate::Op::Slot { .. }
            | $crate::Op::Retain
            | $crate::Op::Release
            | $crate::Op::Unique
            | $crate::Op::Advance
            | $crate::Op::Load
            | $crate::Op::Store
            | $crate::Op::Copy
            | $crate::Op::Apply { .. }
            | $crate::Op::SumExp
            | $crate::Op::For { .. }
            | $crate::Op::Parallel
            | $crate::Op::Chunk
            | $crate::Op::Wide { .. }
            | $crate::Op::Fma
            | $crate::Op::Ldexp
            | $crate::Op::Splat
            | $crate::Op::AssumeNotNan
            | $crate::Op::Lanes
            | $crate::Op::Probe { .. }
    };
}

/// A pattern for the ops that are gone by the `loop` level, so that the code generator's match
/// needs no wildcard either.
#[macro_export]
#[doc(hidden)]
macro_rules! above_loops {
    () => {
        $crate::Op::Source { .. }
            | $crate::Op::Call { .. }
            | $crate::Op::Iota
            | $crate::Op::Pack
            | $crate::Op::Reshape
            | $crate::Op::Broadcast
            | $crate::Op::Transpose { .. }
            | $crate::Op::Slice { .. }
            | $crate::Op::Tile
            | $crate::Op::Window { .. }
            | $crate::Op::Pad
            | $crate::Op::Concat { .. }
            | $crate::Op::Gather { .. }
            | $crate::Op::Scatter { .. }
            | $crate::Op::Reduce { .. }
            | $crate::Op::Scan { .. }
            | $crate::Op::Library(_)
            | $crate::Op::MatMul
            | $crate::Op::Conv { .. }
            | $crate::Op::ConvTranspose { .. }
            | $crate::Op::Empty
            | $crate::Op::Fused { .. }
            | $crate::Op::Fold { .. }
            | $crate::Op::ForEach
            | $crate::Op::Scratch
            | $crate::Op::Read
            | $crate::Op::Write
            | $crate::Op::CopyBlock
    };
}

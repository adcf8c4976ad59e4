//! Every op, with its operands, attributes and meaning.
//!
//! Each entry opens with `(operands) -> results`. An *index* is a `tensor<i64>`; sizes, starts and
//! counts are indices. `[x]` may be left out and `x..` repeats. `core` ops need known ranks and
//! broadcast nothing by themselves.

use std::sync::Arc;

use tenon_element::ElementType;

use super::fields::{Field, take_field};
use super::{Axes, DispatchKey, Elementwise, Isolated};
use crate::{Attr, Attrs, Dense, Type};

macro_rules! ops {
    ($($(#[$doc:meta])* $variant:ident $name:literal $({ $($field:ident: $ty:ty),* })?,)*) => {
        /// What an op does, with its attributes.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Op {
            /// An op of a source dialect, or of one that Tenon does not know.
            Source { name: Arc<str>, attrs: Arc<Attrs> },
            /// `(x..) -> tensor`: `core.add`, `core.exp` and their like.
            Map(Elementwise),
            /// `(args..) -> results..`: runs source ops that cannot be lowered until something
            /// about the arguments is known. `body` is compiled at its first call for each
            /// combination of `keys`, one per argument. It prints as a region, but is a function of
            /// its own that passes do not enter.
            Dispatch { keys: Arc<[DispatchKey]>, body: Isolated },
            /// `(args..) -> results..`
            Call { callee: Arc<str> },
            $($(#[$doc])* $variant $({ $($field: $ty),* })?,)*
        }

        impl Op {
            /// The names of the ops of Tenon's own dialects.
            pub fn names() -> impl Iterator<Item = &'static str> {
                let elementwise = Elementwise::ALL.iter().map(|function| function.op_name());
                ["func.call", "core.dispatch", $($name,)*].into_iter().chain(elementwise)
            }

            pub fn name(&self) -> &str {
                match self {
                    Self::Source { name, .. } => name,
                    Self::Map(function) => function.op_name(),
                    Self::Dispatch { .. } => "core.dispatch",
                    Self::Call { .. } => "func.call",
                    $(Self::$variant { .. } => $name,)*
                }
            }

            /// The attributes as they print.
            pub fn attrs(&self) -> Attrs {
                let fields = match self {
                    Self::Source { attrs, .. } => return Attrs::clone(attrs),
                    Self::Map(_) => vec![],
                    Self::Dispatch { keys, .. } => vec![("keys", keys.to_attr())],
                    Self::Call { callee } => vec![("callee", Some(Attr::Symbol(callee.clone())))],
                    $(Self::$variant $({ $($field),* })? => vec![$($((stringify!($field), $field.to_attr())),*)?],)*
                };
                fields.into_iter().filter_map(|(name, attr)| Some((name.into(), attr?))).collect()
            }

            /// Builds an op of the table, taking its attributes out of `attrs`.
            pub(super) fn from_table(name: &str, attrs: &mut Attrs) -> Result<Option<Self>, String> {
                Ok(Some(match name {
                    $($name => Self::$variant $({ $($field: take_field(attrs, stringify!($field))?),* })?,)*
                    _ => return Ok(None),
                }))
            }
        }
    };
}

ops! {
    /// `(results..)`: ends a function.
    Return "func.return",

    // Values and shapes.

    /// `() -> tensor`
    Constant "core.constant" { value: Dense },
    /// `(size) -> tensor<?xi64>`: 0, 1, 2 and so on.
    Iota "core.iota",
    /// `(x) -> index`: one extent.
    Dim "core.dim" { axis: usize },
    /// `(scalars..) -> vector`: at least one.
    Pack "core.pack",
    /// `() -> tensor<ui64>`: fresh random bits each time that it runs. With a seed, they depend
    /// only on the seed, on how many earlier runs of the loaded model have drawn with a seed, and
    /// on how often this run has drawn with it.
    Random "core.random" { seed: Option<i64> },
    /// `(condition, scalars..)`: fails the run unless the condition holds. Each `{}` in the message
    /// stands for the next scalar; `{{` and `}}` are braces.
    Check "core.check" { message: Arc<str> },
    /// `(scalars..)`: ends any region or function by failing the run, with a message as in
    /// `core.check`.
    Fail "core.fail" { message: Arc<str> },
    /// `(x) -> to`: the same value, with its rank or more forgotten.
    Widen "core.widen" { to: Type },
    /// `(x) -> to`: the same value; fails unless it has that type. Any tensor of one element passes
    /// as a scalar.
    Narrow "core.narrow" { to: Type },

    // Element by element.

    /// `(x) -> tensor`: converts as `ElementType::encode` does.
    Cast "core.cast" { to: ElementType },
    /// `(x) -> tensor`: the same bits as a type of the same width.
    Bitcast "core.bitcast" { to: ElementType },
    /// `(condition, if_true, if_false) -> tensor`, all of one shape.
    Select "core.select",

    // Views: each result element is an element of an operand.

    /// `(x, sizes..) -> tensor`: the same elements in row-major order.
    Reshape "core.reshape",
    /// `(x, sizes..) -> tensor`: axes align at the end, and each extent of `x` is 1 or its size.
    Broadcast "core.broadcast",
    /// `(x) -> tensor`: result axis `i` is axis `perm[i]` of `x`.
    Transpose "core.transpose" { perm: Axes },
    /// `(x, start, size, step) -> tensor`: position `i` along `axis` reads `start + i * step`,
    /// which must be in range.
    Slice "core.slice" { axis: usize },
    /// `(x, repeats..) -> tensor`: one count per axis; position `i` reads `i % extent`.
    Tile "core.tile",
    /// `(x, fill, low, high, ..) -> tensor`: a scalar, then a pair of non-negative amounts per
    /// axis.
    Pad "core.pad",
    /// `(x..) -> tensor`: at least one.
    Concat "core.concat" { axis: usize },
    /// `(x, count, size, stride, dilation) -> tensor`: `axis` becomes the two axes `count, size`,
    /// whose position `i, j` reads `i * stride + j * dilation`, which must be in range.
    Window "core.window" { axis: usize },
    /// `(x, indices..) -> tensor`: at least one `i64` tensor of indices, each of the result's
    /// shape. Axis `k` of `x` is read at the result's position along axis `follows[k]` or, where
    /// that is `None` (-1 in text), at the next index operand. An index out of range fails; with
    /// `wrap`, a negative one first has the extent added.
    Gather "core.gather" { follows: Arc<[Option<usize>]>, wrap: bool },

    // Ops that combine elements.

    /// `(x, updates, indices..) -> tensor`: `x`, with each update in row-major order written to the
    /// element that `core.gather` would read for it, or combined with that element.
    Scatter "core.scatter" { follows: Arc<[Option<usize>]>, wrap: bool, combine: Option<Elementwise> },
    /// `(x) -> tensor`: combines along `axes`, which ascend and are dropped, in any order.
    Reduce "core.reduce" { combine: Elementwise, axes: Axes },
    /// `(x) -> tensor`: each element combined with all before it along `axis`.
    Scan "core.scan" { combine: Elementwise, axis: usize },
    /// `(x) -> tensor of i64`: the positions that sort the last axis. Equal elements, the two zeros
    /// among them, keep their order, and NaN is the greatest.
    Argsort "core.argsort" { descending: bool },
    /// `(mask) -> tensor<? x rank x i64>`: the positions of the true elements, in row-major order.
    NonZero "core.nonzero",
    /// `(a: [batch.., m, k], b: [batch.., k, n]) -> [batch.., m, n]`
    MatMul "core.matmul",
    /// `(x: [n, space.., c], w: [window.., c / groups, m], low, high, ..) -> [n, out..,
    /// m]`: cross-correlation over `x` padded with zeros, by a pair of non-negative amounts per
    /// spatial axis. An output extent is the number of windows that fit, which may be 0.
    Conv "core.conv" { strides: Axes, dilations: Axes, groups: usize },
    /// `(x: [n, space.., c], w: [window.., c, m / groups], low, out, ..) -> [n, out..,
    /// m]`: input position `i` and tap `k` add to output position `i * stride + k * dilation -
    /// low`, if there is one. `low` may be negative.
    ConvTranspose "core.conv_transpose" { strides: Axes, dilations: Axes, groups: usize },

    // Control flow. A value on an edge has the rank of the place that it goes to, but may know more
    // extents.

    /// `(condition) -> results..`: runs the first region if the condition holds, else the second.
    If "core.if",
    /// `(index) -> results..`: runs that region, or the last if there is none.
    Switch "core.switch",
    /// `(initial..) -> final..`: both regions take the carried values. While the first yields true,
    /// the second yields the next ones.
    While "core.while",
    /// `(values..)`: ends a region.
    Yield "core.yield",

    // Lists have value semantics. A slot may be unwritten, and then reads as zeros. A position out
    // of range fails.
    //
    // A *partial shape* is a vector of `i64` in which a negative extent is unknown. A list may
    // declare one, which every write must fit. The *item shape* takes each extent from the first of
    // these that knows it: the declaration, the written items where they all agree, the op's
    // `fallback`. Where one is needed and unknown, the op fails.

    /// `(length, [declared]) -> list`: unwritten slots. The length may not be negative.
    ListNew "core.list_new" { element: Option<ElementType> },
    /// `(x, [declared]) -> list`: the slices of `x` along its first axis.
    ListFromTensor "core.list_from_tensor",
    /// `(list) -> index`
    ListLength "core.list_length",
    /// `(list) -> index`: one extent of the item shape, or -1.
    ListDim "core.list_dim" { axis: usize },
    /// `(list, position) -> tensor<i1>`
    ListIsWritten "core.list_is_written",
    /// `(list, position, [fallback]) -> tensor`
    ListGet "core.list_get" { element: ElementType },
    /// `(list, position, x) -> list`
    ListSet "core.list_set",
    /// `(list, position, x) -> list`: at the list's length, this appends.
    ListInsert "core.list_insert",
    /// `(list, position) -> list`
    ListErase "core.list_erase",
    /// `(list, length) -> list`: drops slots from the end, or adds unwritten ones.
    ListResize "core.list_resize",
    /// `(list, [fallback]) -> tensor`: the items, which must have one shape, along a new first
    /// axis.
    ListStack "core.list_stack" { element: ElementType },
    /// `(list, [fallback]) -> tensor`: the items joined along `axis`. No items give extent 0 there.
    ListConcat "core.list_concat" { element: ElementType, axis: usize },

    /// `() -> optional<of>`
    OptionalNone "core.optional_none" { of: Type },
    /// `(x) -> optional`
    OptionalSome "core.optional_some",
    /// `(optional) -> tensor<i1>`
    OptionalIsSome "core.optional_is_some",
    /// `(optional) -> x`: fails if there is none.
    OptionalGet "core.optional_get",

    // Kernels work on scalars with `core` ops, and address tensors by row-major position. Nothing
    // here is checked. A *destination* supplies the memory of a result: on tensors the op returns
    // it updated, and on buffers it is written in place and there is no result.

    /// `(sizes..) -> tensor` of unspecified contents.
    Empty "kernel.empty",
    /// `(x, offset, sizes..) -> tensor`: the elements from position `offset` on, without a copy.
    /// Also on buffers.
    View "kernel.view",
    /// `(extents.., destinations..) -> destinations..`: runs its region, which takes the indices
    /// and then the destinations, at each point of `rank` extents: in row-major order if `ordered`,
    /// else in any.
    Fused "kernel.fused" { rank: usize, ordered: bool },
    /// `(extents..) -> scalars..`: runs its region, which takes the indices, at each point in any
    /// order, and combines each yielded scalar over all points.
    Fold "kernel.fold" { combine: Arc<[Elementwise]> },
    /// `() -> tensor` of static or `(sizes..)` shape: memory private to one point of a
    /// `kernel.fused`.
    Scratch "kernel.scratch",
    /// `(x, position) -> scalar`
    Read "kernel.read",
    /// `(scalar, x, position)`: `x` is a destination or scratch.
    Write "kernel.write",
    /// `(to, position, from, position, count)`: copies a block of elements into a destination.
    CopyBlock "kernel.copy",
    /// `(destination, a, b, a_strides.., b_strides.., [a_zero, b_zero]) ->
    /// destination`: `core.matmul` on operands that step through memory by one stride per axis, in
    /// elements. With 8-bit operands and an `i32` destination, the two `i32` zero points are
    /// subtracted first.
    ///
    /// An optional region, the epilogue, updates the finished product, seen as a matrix with its
    /// last axis as the columns. It takes `(row, column, destination)`; at the `loop` level,
    /// `(row_begin, row_end, column_begin, column_end)` of a block, and may then run on any thread.
    MatMulInto "kernel.matmul",
    /// `(destination, x, w, w_strides.., lows..) -> destination`: `core.conv` or, if `transposed`,
    /// `core.conv_transpose`, with strides and an epilogue as in `kernel.matmul`.
    ConvInto "kernel.conv" { strides: Axes, dilations: Axes, groups: usize, transposed: bool },

    // Buffers. Buffers, lists, optionals and values of unknown rank are reference counted. Function
    // arguments, constants, slots, `kernel.view`, `loop.advance` and the arguments of a while's
    // condition are borrowed; every other result or argument holds one reference. Returning,
    // yielding, entering a while, `loop.release`, `loop.unique`, and being the list operand of an
    // op that returns a list each give one up.

    /// `(sizes..) -> buffer` of unspecified contents. Fails if it is too large.
    Alloc "loop.alloc",
    /// `() -> buffer` of static shape, `offset` bytes into the frame of the function,
    /// `loop.parallel` or epilogue around it. A frame is aligned to 64 bytes and private to its
    /// thread.
    Slot "loop.slot" { offset: usize },
    /// `(x)`: takes one more reference to the memory behind `x`. Nothing happens to what the run
    /// does not own.
    Retain "loop.retain",
    /// `(x)`
    Release "loop.release",
    /// `(buffer) -> buffer`: the same contents in memory that nothing else refers to, copied only
    /// if need be.
    Unique "loop.unique",
    /// `(buffer, offset) -> memref<?x..>`: an address `offset` elements on, to load, store and copy
    /// at. It has no extent.
    Advance "loop.advance",
    /// `(buffer, position, [stride]) -> scalar or vector`: lane `l` reads at
    /// `position + l * stride` or, where the position is a vector, at its own.
    Load "loop.load",
    /// `(x, buffer, position, [stride])`: writes where `loop.load` reads.
    Store "loop.store",
    /// `(to, from, count)`: copies elements between buffers that do not overlap.
    Copy "loop.copy",
    /// `(to, from.., count)`: applies a runtime routine to a block of elements. `to` may be one of
    /// the sources.
    Apply "loop.apply" { function: Elementwise },
    /// `(to, from, count, shift) -> sum`: `loop.apply` of `exp(x - shift)` to `f32`s, which also
    /// sums its results.
    SumExp "loop.sum_exp",
    /// `(begin, end, [wide]) -> results..`: runs its region on each index from `begin` up to `end`,
    /// and combines each yielded value over all of them, in any order.
    ///
    /// A `vector` loop runs several indices at once, one per lane: its region takes the first of
    /// them, and vectors that it yields are combined into scalars. Where the boolean `wide` is
    /// false, it runs one lane at a time.
    For "loop.for" { combine: Arc<[Elementwise]>, vector: bool },
    /// `(count, work)`: splits the indices below `count` into ranges, and runs its region on each
    /// `(begin, end)`, on any thread. `work` estimates the scalar operations that all of them take.
    Parallel "loop.parallel",
    /// `(scalar) -> vector`: the same in every lane.
    Splat "loop.splat",
    /// `() -> vector` of integers: each lane's number.
    Lanes "loop.lanes",
    /// `()`: tells a profiler that this step is running from here on and, if it `begins`, counts a
    /// call of it.
    Probe "loop.probe" { step: usize, begins: bool },
}

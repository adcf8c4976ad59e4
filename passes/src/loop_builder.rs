//! Builds the ops of the `loop` dialect that several passes emit.

use tenon_ir::build::{Builder, Hoisting, Result, Val};
use tenon_ir::{Dim, Elementwise, Op, Region, TensorType, Type};

/// The address `offset` elements into a buffer.
pub(crate) fn advance<'b>(buffer: Val<'b>, offset: Val<'b>) -> Val<'b> {
    buffer.then(|b| {
        if offset.as_int() == Some(0) {
            return Ok(buffer);
        }
        let address = Type::Buffer(TensorType::ranked(buffer.element()?, [Dim::Dynamic]));
        Ok(b.intern(Op::Advance, &[buffer, offset], address))
    })
}

/// A region that takes this many indices, and yields what `body` gives.
pub(crate) fn closed_region<'b>(
    b: &'b Builder,
    indices: usize,
    hoisting: Hoisting,
    body: impl FnOnce(&[Val<'b>]) -> Result<Vec<Val<'b>>>,
) -> Result<(Region, Vec<Val<'b>>)> {
    let (region, yielded) = b.region(&vec![Type::index(); indices], hoisting, |args| {
        let yielded = body(args)?;
        b.emit(Op::Yield, &yielded, vec![], &[]);
        Ok(yielded)
    });
    yielded.map(|yielded| (region, yielded))
}

/// A `loop.for` that runs one index at a time, and has no schedule yet.
pub(crate) fn serial_loop(combine: &[Elementwise]) -> Op {
    Op::For {
        combine: combine.into(),
        vector: false,
        vectorize: false,
        schedule: Default::default(),
    }
}

/// The `loop.for` that `op` is. `body` takes the induction variable, and gives the terms that the
/// loop combines into its results.
pub(crate) fn for_loop<'b>(
    b: &'b Builder,
    op: Op,
    operands: &[Val<'b>],
    hoisting: Hoisting,
    body: impl FnOnce(Val<'b>) -> Result<Vec<Val<'b>>>,
) -> Result<Vec<Val<'b>>> {
    let (region, terms) = closed_region(b, 1, hoisting, |args| body(args[0]))?;
    let combines_lanes = matches!(op, Op::For { vector: true, .. });
    let result_types = terms.into_iter().map(|term| match term.ty() {
        Type::Vector(element) if combines_lanes => Type::scalar(element),
        ty => ty,
    });
    Ok(b.results(b.emit(op, operands, result_types.collect(), &[region])))
}

/// Strip-mines the range from `begin` to `end`: emits a loop over blocks of at most `block_size`
/// indices, in which `body` is given the bounds of one block. The blocks' results are combined by
/// `combine`. A range that is known to fit in one block gets no loop.
pub(crate) fn strip_mine<'b>(
    combine: &[Elementwise],
    [begin, end]: [Val<'b>; 2],
    block_size: i64,
    body: impl FnOnce([Val<'b>; 2]) -> Result<Vec<Val<'b>>>,
) -> Result<Vec<Val<'b>>> {
    let b = begin.builder();
    let length = end - begin;
    if length.as_int().is_some_and(|length| length <= block_size) {
        return body([begin, end]);
    }
    let has_only_whole_blocks = length.as_int().is_some_and(|length| length % block_size == 0);
    let blocks = [b.index(0), length.ceil_div(block_size)];
    for_loop(b, serial_loop(combine), &blocks, Hoisting::PureOnly, |block| {
        let block_begin = begin + block * block_size;
        let mut block_end = block_begin + block_size;
        if !has_only_whole_blocks {
            block_end = block_end.min(end);
        }
        body([block_begin, block_end])
    })
}

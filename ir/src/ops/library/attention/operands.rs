//! The operands and the attributes of `core.attention`, by name.

use super::{OPERANDS, RANK};
use crate::builder::{Result, Val};
use crate::{LibraryOp, Op, ensure};

/// Swaps the heads and the queries, which the op's result has in the other order than its operands.
pub const SWAP_HEADS_AND_QUERIES: [usize; RANK] = [0, 2, 1, 3];

/// The attributes. Each follows one way in which frameworks mask their scores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Masking {
    /// An unseen key's score is its capped product plus `fill`, rather than `fill` alone.
    pub adds_fill: bool,
    /// A row whose scores are all minus infinity has weights of zero, rather than NaN.
    pub zeroes_masked_rows: bool,
    /// Every weight that would be NaN is zero.
    pub zeroes_nan_weights: bool,
    /// An unseen key's weight is zero, though its score takes part in the softmax.
    pub zeroes_unseen_weights: bool,
}

impl Masking {
    /// `None` for another op.
    pub fn of(op: &LibraryOp) -> Option<Self> {
        let &LibraryOp::Attention {
            adds_fill,
            zeroes_masked_rows,
            zeroes_nan_weights,
            zeroes_unseen_weights,
        } = op
        else {
            return None;
        };
        Some(Self { adds_fill, zeroes_masked_rows, zeroes_nan_weights, zeroes_unseen_weights })
    }

    fn op(self) -> Op {
        Op::Library(LibraryOp::Attention {
            adds_fill: self.adds_fill,
            zeroes_masked_rows: self.zeroes_masked_rows,
            zeroes_nan_weights: self.zeroes_nan_weights,
            zeroes_unseen_weights: self.zeroes_unseen_weights,
        })
    }
}

/// One [`core.attention`](super::DEFINITION), which describes the fields. Until it is built, an
/// operand that broadcasts may lack leading axes.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the op's definition describes them")]
pub struct Attention<'b> {
    pub query: Val<'b>,
    pub keys: Val<'b>,
    pub values: Val<'b>,
    pub scale: Val<'b>,
    pub soft_cap: Val<'b>,
    pub bias: Val<'b>,
    pub mask: Val<'b>,
    pub starts: Val<'b>,
    pub ends: Val<'b>,
    pub fill: Val<'b>,
    pub masking: Masking,
}

impl<'b> Attention<'b> {
    /// `softmax(query * keysᵀ) * values`, in which every query sees every key.
    pub fn new(query: Val<'b>, keys: Val<'b>, values: Val<'b>) -> Self {
        let b = query.builder();
        Self {
            query,
            keys,
            values,
            scale: query.like(1),
            soft_cap: query.like(0),
            bias: query.like(0),
            mask: b.boolean(true),
            starts: b.index(0),
            ends: b.index(i64::MAX),
            fill: query.like(f64::NEG_INFINITY),
            masking: Masking::default(),
        }
    }

    /// `None` for another op.
    pub fn of(op: &Op, operands: &[Val<'b>]) -> Option<Self> {
        let Op::Library(op) = op else {
            return None;
        };
        let masking = Masking::of(op)?;
        let [query, keys, values, scale, soft_cap, bias, mask, starts, ends, fill] =
            operands.try_into().ok()?;
        Some(Self { query, keys, values, scale, soft_cap, bias, mask, starts, ends, fill, masking })
    }

    /// Builds the op, and gives its result as `[batch, heads, queries, value size]`.
    pub fn build(&self) -> Result<Val<'b>> {
        Ok(self.build_op()?.transpose(&SWAP_HEADS_AND_QUERIES))
    }

    /// Builds the op, and gives its own result.
    pub fn build_op(&self) -> Result<Val<'b>> {
        let Self { query, keys, values, scale, soft_cap, bias, mask, starts, ends, fill, .. } =
            *self;
        let mut operands: [Val; OPERANDS] =
            [query, keys, values, scale, soft_cap, bias, mask, starts, ends, fill];
        for operand in &mut operands {
            *operand = with_all_axes(*operand)?;
        }
        Ok(query.builder().op(self.masking.op(), &operands))
    }

    /// Whether `starts` may hide a key.
    pub fn has_starts(&self) -> bool {
        self.starts.as_uniform().is_none_or(|start| start.to_i64() != Some(0))
    }

    /// Whether `ends` may hide a key.
    pub fn has_ends(&self) -> bool {
        self.ends.as_uniform().is_none_or(|end| end.to_i64() != Some(i64::MAX))
    }

    /// Whether any key may be unseen.
    pub fn hides_keys(&self) -> bool {
        let has_mask = self.mask.as_uniform().is_none_or(|is_seen| is_seen.to_i64() != Some(1));
        has_mask || self.has_starts() || self.has_ends()
    }
}

/// With leading axes of extent 1, up to the rank of the scores.
fn with_all_axes(x: Val) -> Result<Val> {
    let rank = x.rank()?;
    ensure!(rank <= RANK, "cannot broadcast {} to the scores, which have rank {RANK}", x.ty());
    let mut shape = vec![x.builder().index(1); RANK - rank];
    shape.extend(x.dims()?);
    Ok(x.broadcast(&shape))
}

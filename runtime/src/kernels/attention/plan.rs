//! Checks the shapes of attention, and chooses its blocks, its tiles and their scratch.

use std::ops::Range;

use tenon_element::ElementType::F32;

use super::softmax::Running;
use crate::kernels::Error;
use crate::kernels::layout::{checked_size, even_block_size, span};
use crate::kernels::micro::{Microkernels, PanelLayout, ROW_GROUP};
use crate::kernels::plan::Needs;
use crate::target::CACHE_LINE;
use crate::threads::part;

/// The positions of the inputs.
pub(super) const QUERY: usize = 0;
pub(super) const KEYS: usize = 1;
pub(super) const VALUES: usize = 2;
pub(super) const SCALE: usize = 3;
pub(super) const SOFT_CAP: usize = 4;
pub(super) const BIAS: usize = 5;
pub(super) const MASK: usize = 6;
pub(super) const STARTS: usize = 7;
pub(super) const ENDS: usize = 8;
pub(super) const FILL: usize = 9;
const INPUTS: usize = 10;

pub(super) const FLOAT: usize = size_of::<f32>();
const INDEX: usize = size_of::<i64>();
/// The bytes in an element of each input.
const ELEMENT_SIZES: [usize; INPUTS] =
    [FLOAT, FLOAT, FLOAT, FLOAT, FLOAT, FLOAT, 1, INDEX, INDEX, FLOAT];

/// The rows whose scores are held at once.
pub(super) const GROUP_ROWS: usize = ROW_GROUP;
/// The most keys in a tile.
const MAX_TILE_KEYS: usize = 256;
/// The most elements in the queries of a block, or in the keys or values of a tile. It bounds the
/// work between two polls, however large a head is.
const MAX_PART_ELEMENTS: usize = 1 << 16;
/// Blocks shrink to give the threads this many tasks, but not below [`MIN_BLOCK_ROWS`].
const WANTED_TASKS: usize = 12;
/// The queries and the sums of this many rows stay in the second cache.
pub(super) const MAX_BLOCK_ROWS: usize = 11 * GROUP_ROWS;
/// Fewer rows than this hardly repay the packing of a tile.
const MIN_BLOCK_ROWS: usize = 3 * GROUP_ROWS;
/// Fewer keys than this hardly repay the merging of a share.
const MIN_SHARE_KEYS: usize = 128;
/// The softmax of a score takes about as long as this many multiply-adds.
const SOFTMAX_DEPTH: usize = 32;

/// The shape of an input. Strides count elements, and may be negative or zero.
#[derive(Clone, Copy, Debug)]
pub struct View {
    pub extents: [usize; 4],
    pub strides: [isize; 4],
}

/// The attributes of `core.attention`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Masking {
    /// An unseen key's score is its product plus the fill, rather than the fill alone.
    pub adds_fill: bool,
    /// A row whose scores are all minus infinity has weights of zero, rather than NaN.
    pub zeroes_masked_rows: bool,
    /// Every weight that would be NaN is zero.
    pub zeroes_nan_weights: bool,
    /// An unseen key's weight is zero, though its score takes part in the softmax.
    pub zeroes_unseen_weights: bool,
}

/// Planned attention. Its inputs are the operands of `core.attention`.
#[derive(Debug)]
pub struct Attention {
    pub(super) kernels: Microkernels,
    pub(super) needs: Needs,
    pub(super) masking: Masking,
    pub(super) batch: usize,
    pub(super) heads: usize,
    pub(super) key_heads: usize,
    /// How many query heads share a key head.
    pub(super) sharing_heads: usize,
    pub(super) queries: usize,
    pub(super) keys: usize,
    pub(super) size: usize,
    pub(super) value_size: usize,
    /// The bytes between neighbours along each axis of each input: zero where it broadcasts.
    pub(super) steps: [[isize; 4]; INPUTS],
    /// How many rows share a key head.
    pub(super) rows: usize,
    pub(super) block_rows: usize,
    /// A multiple of the width of a panel.
    pub(super) tile_keys: usize,
    /// Into how many parts the keys of a block are divided among tasks.
    pub(super) shares: usize,
    /// The bytes between the rows of a tile's scores.
    pub(super) score_step: usize,
    pub(super) scratch: Scratch,
}

/// The byte offsets of the parts of a worker's scratch. The scaled queries come first.
#[derive(Debug, Default)]
pub(super) struct Scratch {
    pub scores: usize,
    /// The weighted sums of the values, for each row.
    pub sums: usize,
    /// A tile's packed keys and values.
    pub keys: usize,
    pub values: usize,
}

impl Attention {
    pub fn new(inputs: &[View; INPUTS], masking: Masking) -> Result<Self, Error> {
        check_shapes(inputs)?;
        let [batch, heads, queries, size] = inputs[QUERY].extents;
        let [_, key_heads, keys, value_size] = inputs[VALUES].extents;
        let output = checked_size([batch, heads, queries, value_size, FLOAT])?;
        let mut needs = Needs { output, ..Needs::default() };
        let mut steps = [[0; 4]; INPUTS];
        for ((input, steps), element) in inputs.iter().zip(&mut steps).zip(ELEMENT_SIZES) {
            needs.inputs.push(span(&input.extents, &input.strides, element)?);
            for ((step, extent), stride) in steps.iter_mut().zip(input.extents).zip(input.strides) {
                *step = if extent == 1 { 0 } else { stride * element as isize };
            }
        }

        let sharing_heads = heads / key_heads.max(1);
        let rows = checked_size([sharing_heads, queries])?;
        let problems = checked_size([batch, key_heads])?;
        let part_rows = (MAX_PART_ELEMENTS / size.max(value_size).max(1)).max(1);
        let tasks_each = WANTED_TASKS.div_ceil(problems.max(1));
        let most_rows = rows.div_ceil(tasks_each).clamp(MIN_BLOCK_ROWS, MAX_BLOCK_ROWS);
        let block_rows = even_block_size(rows, most_rows, GROUP_ROWS).min(part_rows);
        let is_one_group = rows <= block_rows.min(GROUP_ROWS);
        let shares = if is_one_group { (keys / MIN_SHARE_KEYS).clamp(1, tasks_each) } else { 1 };
        let kernels = Microkernels::new(F32)?;
        let tile_keys =
            keys.clamp(1, MAX_TILE_KEYS).min(part_rows).next_multiple_of(kernels.panel_width());
        let nanos_each = kernels.nanos(rows, keys, size + value_size + SOFTMAX_DEPTH);
        needs.nanos = nanos_each.saturating_mul(problems as u64);
        let mut plan = Self {
            kernels,
            needs,
            masking,
            batch,
            heads,
            key_heads,
            sharing_heads,
            queries,
            keys,
            size,
            value_size,
            steps,
            rows,
            block_rows,
            tile_keys,
            shares,
            // One more line keeps the rows from all falling into the same sets of the cache.
            score_step: (tile_keys * FLOAT).next_multiple_of(CACHE_LINE) + CACHE_LINE,
            scratch: Scratch::default(),
        };
        plan.reserve_scratch()?;
        Ok(plan)
    }

    fn reserve_scratch(&mut self) -> Result<(), Error> {
        let area = |factors: &[usize]| {
            checked_size(factors.iter().copied()).map(|all| all.next_multiple_of(CACHE_LINE))
        };
        let scores = area(&[self.block_rows, self.padded(self.size), FLOAT])?;
        let sums = scores + area(&[self.block_rows.min(GROUP_ROWS), self.score_step])?;
        let keys = sums + area(&[self.block_rows, self.padded(self.value_size), FLOAT])?;
        let values = keys + self.key_panels(self.tile_keys)?.bytes;
        self.scratch = Scratch { scores, sums, keys, values };
        self.needs.worker_scratch = values + self.value_panels(self.tile_keys)?.bytes;
        self.needs.shared_scratch = if self.shares > 1 {
            area(&[self.problems(), self.shares, self.rows, self.partial_step()])?
        } else {
            area(&[self.surveys(), size_of::<u64>()])?
        };
        Ok(())
    }

    /// The length of a row in scratch memory. It has whole vectors, since AMD's cores take some
    /// twenty cycles to store a part of one.
    #[inline]
    pub(super) fn padded(&self, len: usize) -> usize {
        len.next_multiple_of(self.kernels.lanes())
    }

    /// How some keys are packed, as columns. A group may start at any panel.
    pub(super) fn key_panels(&self, keys: usize) -> Result<PanelLayout, Error> {
        PanelLayout::with_width(&self.kernels, self.size, keys, self.kernels.panel_width())
    }

    pub(super) fn value_panels(&self, keys: usize) -> Result<PanelLayout, Error> {
        PanelLayout::new(&self.kernels, keys, self.value_size, 0)
    }

    /// The elements in one key or one value, as `input` says.
    #[inline]
    pub(super) fn entry_size(&self, input: usize) -> usize {
        if input == KEYS { self.size } else { self.value_size }
    }

    pub(super) fn problems(&self) -> usize {
        self.batch * self.key_heads
    }

    /// The blocks of one problem.
    pub(super) fn blocks(&self) -> usize {
        self.rows.div_ceil(self.block_rows)
    }

    pub(super) fn rows_of(&self, block: usize) -> Range<usize> {
        part(self.rows, self.block_rows, block)
    }

    /// How many problems keep a survey of their keys for their blocks to share.
    pub(super) fn surveys(&self) -> usize {
        if self.blocks() > 1 { self.problems() } else { 0 }
    }

    /// The bytes in what one row has made of one share.
    pub(super) fn partial_step(&self) -> usize {
        size_of::<Running>() + self.value_size * FLOAT
    }
}

fn check_shapes(inputs: &[View; INPUTS]) -> Result<(), Error> {
    let [batch, heads, queries, size] = inputs[QUERY].extents;
    let [_, key_heads, keys, value_size] = inputs[VALUES].extents;
    let broadcasts = |input: usize, shape: [usize; 4]| {
        inputs[input].extents.iter().zip(shape).all(|(&own, wanted)| own == wanted || own == 1)
    };
    let fits = heads.is_multiple_of(key_heads)
        && broadcasts(KEYS, [batch, key_heads, keys, size])
        && broadcasts(VALUES, [batch, key_heads, keys, value_size])
        && broadcasts(SCALE, [1; 4])
        && broadcasts(SOFT_CAP, [1; 4])
        && broadcasts(BIAS, [batch, heads, queries, keys])
        && broadcasts(FILL, [batch, heads, queries, keys])
        && broadcasts(MASK, [batch, heads, queries, keys])
        && broadcasts(STARTS, [batch, heads, queries, 1])
        && broadcasts(ENDS, [batch, heads, queries, 1]);
    if fits { Ok(()) } else { Err(Error::Invalid("the operands of attention do not fit")) }
}

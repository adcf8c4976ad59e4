//! Checks the shapes of attention, and chooses its blocks, its tiles and their scratch.

use tenon_element::ElementType::F32;

use crate::kernels::Error;
use crate::kernels::layout::{CACHE_LINE, checked_size, even_block_size, span};
use crate::kernels::micro::{MAX_ROWS, Microkernels, PanelLayout, ROW_GROUP};
use crate::kernels::plan::Needs;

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
const INPUTS: usize = 9;

pub(super) const FLOAT: usize = size_of::<f32>();
const INDEX: usize = size_of::<i64>();
/// The bytes in an element of each input.
const ELEMENT_SIZES: [usize; INPUTS] = [FLOAT, FLOAT, FLOAT, FLOAT, FLOAT, FLOAT, 1, INDEX, INDEX];

/// The most keys in a tile.
const MAX_TILE_KEYS: usize = 256;
/// The most elements in the queries of a block, or in the keys or values of a tile. It bounds the
/// work between two polls, however large a head is.
const MAX_PART_ELEMENTS: usize = 1 << 16;
/// Blocks shrink to give the threads this many tasks, but not below [`MIN_BLOCK_ROWS`].
const WANTED_TASKS: usize = 12;
/// Fewer rows than this hardly repay the packing of a tile.
const MIN_BLOCK_ROWS: usize = 3 * ROW_GROUP;
/// The softmax of a score takes about as long as this many multiply-adds.
const SOFTMAX_DEPTH: usize = 32;

/// The shape of an input. Strides count elements, and may be negative or zero.
#[derive(Clone, Copy, Debug)]
pub struct View {
    pub extents: [usize; 4],
    pub strides: [isize; 4],
}

/// Planned attention. Its inputs are the operands of `core.attention`.
#[derive(Debug)]
pub struct Attention {
    pub(super) kernels: Microkernels,
    pub(super) needs: Needs,
    pub(super) zeroes_masked_rows: bool,
    pub(super) batch: usize,
    pub(super) heads: usize,
    pub(super) key_heads: usize,
    pub(super) queries: usize,
    pub(super) keys: usize,
    pub(super) size: usize,
    pub(super) value_size: usize,
    /// The bytes between neighbours along each axis of each input: zero where it broadcasts.
    pub(super) steps: [[isize; 4]; INPUTS],
    /// How many rows share a key head.
    pub(super) rows: usize,
    pub(super) block_rows: usize,
    pub(super) tile_keys: usize,
    /// The bytes between the rows of a tile's scores.
    pub(super) score_step: usize,
    pub(super) scratch: Scratch,
}

/// The byte offsets of the parts of a worker's scratch. Any copy of the queries comes first.
#[derive(Debug, Default)]
pub(super) struct Scratch {
    pub scores: usize,
    /// The weighted sums of the values, for each row.
    pub sums: usize,
    /// A tile's packed keys, and then its packed values.
    pub panels: usize,
}

impl Attention {
    pub fn new(inputs: &[View; INPUTS], zeroes_masked_rows: bool) -> Result<Self, Error> {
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

        let rows = checked_size([heads / key_heads, queries])?;
        let problems = checked_size([batch, key_heads])?;
        let part_rows = (MAX_PART_ELEMENTS / size.max(value_size).max(1)).max(1);
        let blocks_wanted = WANTED_TASKS.div_ceil(problems.max(1));
        let most_rows = rows.div_ceil(blocks_wanted).clamp(MIN_BLOCK_ROWS, MAX_ROWS);
        let tile_keys = keys.clamp(1, MAX_TILE_KEYS).min(part_rows);
        let kernels = Microkernels::new([F32; 3])?;
        let nanos_each = kernels.nanos(rows, keys, size + value_size + SOFTMAX_DEPTH);
        needs.nanos = nanos_each.saturating_mul(problems as u64);
        let mut plan = Self {
            kernels,
            needs,
            zeroes_masked_rows,
            batch,
            heads,
            key_heads,
            queries,
            keys,
            size,
            value_size,
            steps,
            rows,
            block_rows: even_block_size(rows, most_rows, ROW_GROUP / 2).min(part_rows),
            tile_keys,
            // One more line keeps the rows from all falling into the same sets of the cache.
            score_step: (tile_keys * FLOAT).next_multiple_of(CACHE_LINE) + CACHE_LINE,
            scratch: Scratch::default(),
        };
        plan.reserve_scratch()?;
        Ok(plan)
    }

    fn reserve_scratch(&mut self) -> Result<(), Error> {
        let for_block = |row_bytes: usize| {
            checked_size([self.block_rows, row_bytes]).map(|all| all.next_multiple_of(CACHE_LINE))
        };
        let scores = if self.copies_queries() { for_block(self.size * FLOAT)? } else { 0 };
        let sums = scores + for_block(self.score_step)?;
        let panels = sums + for_block(self.value_size * FLOAT)?;
        let keys = PanelLayout::new(&self.kernels, self.size, self.tile_keys, 0)?;
        let values = PanelLayout::new(&self.kernels, self.tile_keys, self.value_size, 0)?;
        self.scratch = Scratch { scores, sums, panels };
        self.needs.worker_scratch = panels + keys.bytes.max(values.bytes);
        Ok(())
    }

    /// Whether the microkernels cannot read a query in place.
    #[inline]
    pub(super) fn copies_queries(&self) -> bool {
        self.size > 1 && self.steps[QUERY][3] != FLOAT as isize
    }

    /// The blocks of one key head.
    pub(super) fn blocks(&self) -> usize {
        self.rows.div_ceil(self.block_rows)
    }

    pub(super) fn tasks(&self) -> usize {
        self.batch * self.key_heads * self.blocks()
    }
}

fn check_shapes(inputs: &[View; INPUTS]) -> Result<(), Error> {
    let [batch, heads, queries, size] = inputs[QUERY].extents;
    let [_, key_heads, keys, value_size] = inputs[VALUES].extents;
    let broadcasts = |input: usize, shape: [usize; 4]| {
        inputs[input].extents.iter().zip(shape).all(|(&own, wanted)| own == wanted || own == 1)
    };
    let fits = key_heads > 0
        && heads.is_multiple_of(key_heads)
        && broadcasts(KEYS, [batch, key_heads, keys, size])
        && broadcasts(VALUES, [batch, key_heads, keys, value_size])
        && broadcasts(SCALE, [1; 4])
        && broadcasts(SOFT_CAP, [1; 4])
        && broadcasts(BIAS, [batch, heads, queries, keys])
        && broadcasts(MASK, [batch, heads, queries, keys])
        && broadcasts(STARTS, [batch, heads, queries, 1])
        && broadcasts(ENDS, [batch, heads, queries, 1]);
    if fits { Ok(()) } else { Err(Error::Invalid("the operands of attention do not fit")) }
}

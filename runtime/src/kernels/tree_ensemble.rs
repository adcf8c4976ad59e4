//! `core.tree_ensemble`, with no branch that depends on a key.
//!
//! - With few rows, each [`walk`]s several trees in step, so that their loads overlap.
//! - With many, a [`sweep`] offers each node in turn to a whole tile of rows, on vectors. It takes
//!   all of a small tree, and the top of a large one. Several rows in step then walk the rest.
//!
//! Either way a row's weights are combined in the order of the trees, so its scores depend neither
//! on the rows around it nor on the machine.
//!
//! The tables are operands like any other, so every position that they hold is checked as it is
//! used. Those branches are never taken, and cost about a tenth of a walk.

mod sweep;
mod tables;
mod walk;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tenon_element::ElementType;

use super::layout::checked_size;
use super::linking::{Kernel, Linker};
use super::pacer::{Pacer, WORK_PER_POLL};
use super::plan::{Needs, Plan, Run};
use super::sizes::Sizes;
use super::{Error, ShouldStop};
use crate::target::CACHE_LINE;
use sweep::Sweep;
use tables::{Key, Tables, Unaligned, Weight};

/// The rows of a task. Each tree is fetched into the cache once for all of them.
const ROWS_PER_TASK: usize = 256;
/// About how long one row takes over one tree.
const NANOS_PER_TREE: u64 = 8;

const MALFORMED: Error = Error::Invalid("the tables of a tree ensemble are malformed");

#[derive(Clone, Copy, Debug)]
pub(super) struct TreeEnsemble {
    key: ElementType,
    weight: ElementType,
    keeps_maximum: bool,
}

#[derive(Debug)]
pub(super) struct TreeEnsemblePlan {
    kernel: TreeEnsemble,
    needs: Needs,
    columns: usize,
    /// The weights of a leaf.
    width: usize,
    targets: usize,
}

impl Kernel for TreeEnsemble {
    type Plan = TreeEnsemblePlan;

    fn link(linker: &mut Linker) -> Result<Self, Error> {
        let call = linker.description();
        Ok(Self {
            key: call.inputs[0].element,
            weight: call.destination.element,
            keeps_maximum: call.flag("keeps_maximum"),
        })
    }

    fn plan_bytes(&self, _: &Sizes) -> usize {
        0
    }

    fn plan(&self, sizes: &Sizes, _: Option<ShouldStop>) -> Result<TreeEnsemblePlan, Error> {
        let &[rows, targets] = sizes.destination() else { unreachable!("it is verified") };
        let &[key_rows, columns] = sizes.extents(0) else { unreachable!("it is verified") };
        if key_rows != rows || columns == 0 {
            return Err(Error::Invalid("each row of a tree ensemble needs at least one key"));
        }

        // Without any leaf, nothing else bounds the width, which counts as work.
        let width = sizes.extents(3)[1];
        checked_size([width, self.weight.size()])?;

        let output = checked_size([rows, targets, self.weight.size()])?;
        let mut needs = Needs { output, ..Needs::default() };
        let node_field_size = self.key.size().max(size_of::<u16>());
        let element_sizes =
            [self.key.size(), size_of::<u32>(), node_field_size, self.weight.size()];
        for (input, size) in element_sizes.into_iter().enumerate() {
            let bytes = checked_size(sizes.extents(input).iter().copied().chain([size]))?;
            needs.inputs.push(0..bytes as isize);
        }
        if rows >= sweep::min_rows(self.key.size()) {
            let column_bytes = rows.min(ROWS_PER_TASK) * self.key.size();
            let tiled_bytes = column_bytes.next_multiple_of(sweep::TILE_BYTES);
            needs.worker_scratch =
                checked_size([columns, tiled_bytes])?.next_multiple_of(CACHE_LINE);
        }
        // One task is never shared, and so needs one worker's scratch.
        if rows > ROWS_PER_TASK {
            let per_row = sizes.extents(1)[0] as u64 * NANOS_PER_TREE;
            needs.nanos = per_row.saturating_mul(rows as u64);
        }
        Ok(TreeEnsemblePlan { kernel: *self, needs, columns, width, targets })
    }
}

impl Plan for TreeEnsemblePlan {
    fn needs(&self) -> &Needs {
        &self.needs
    }

    fn execute(&self, run: &mut Run) -> Result<(), Error> {
        match self.kernel.weight {
            ElementType::F32 => self.execute_with::<f32>(run),
            ElementType::F64 => self.execute_with::<f64>(run),
            other => Err(Error::Unsupported(other)),
        }
    }
}

impl TreeEnsemblePlan {
    fn execute_with<W: Weight>(&self, run: &mut Run) -> Result<(), Error> {
        use sweep::TILE_BYTES;
        match self.kernel.key {
            ElementType::U8 => self.score::<u8, W, TILE_BYTES>(run),
            ElementType::U32 => self.score::<u32, W, { TILE_BYTES / 4 }>(run),
            ElementType::U64 => self.score::<u64, W, { TILE_BYTES / 8 }>(run),
            other => Err(Error::Unsupported(other)),
        }
    }

    /// A tile has `ROWS` rows.
    fn score<K: Key, W: Weight, const ROWS: usize>(&self, run: &mut Run) -> Result<(), Error> {
        let keys: &[Unaligned<K>] = bytemuck::cast_slice(run.input_bytes(0));
        let tables = Tables::<K, W> {
            trees: bytemuck::cast_slice(run.input_bytes(1)),
            nodes: bytemuck::cast_slice(run.input_bytes(2)),
            weights: bytemuck::cast_slice(run.input_bytes(3)),
            width: self.width,
            keeps_maximum: self.kernel.keeps_maximum,
        };
        // A task can only say that it has stopped, not why.
        let is_malformed = AtomicBool::new(false);
        let scores_per_task = ROWS_PER_TASK.min(keys.len() / self.columns) * self.targets;
        let outcome =
            run.for_each_part(scores_per_task, |task, scores: &mut [W], scratch, pacer| {
                let rows = scores.len() / self.targets;
                let keys = &keys[task * ROWS_PER_TASK * self.columns..][..rows * self.columns];
                if tables.keeps_maximum {
                    for part in scores.chunks_mut(WORK_PER_POLL) {
                        pacer.spend(part.len())?;
                        part.fill(W::LEAST);
                    }
                }
                let outcome = if rows < sweep::min_rows(size_of::<K>()) {
                    let mut rows = keys.chunks(self.columns).zip(scores.chunks_mut(self.targets));
                    rows.try_for_each(|(keys, scores)| {
                        walk::score_row(&tables, keys, scores, pacer)
                    })
                } else {
                    let tiles =
                        &mut scratch.as_chunks_mut().0[..rows.div_ceil(ROWS) * self.columns];
                    self.fill_tiles::<K, ROWS>(tiles, keys, pacer)?;
                    self.score_tiles(&tables, tiles, scores, pacer)
                };
                if outcome == Err(MALFORMED) {
                    is_malformed.store(true, Relaxed);
                }
                outcome
            });
        if is_malformed.into_inner() { Err(MALFORMED) } else { outcome }
    }

    /// Transposes each `ROWS` rows of keys, so that a column is a few whole vectors.
    fn fill_tiles<K: Key, const ROWS: usize>(
        &self,
        tiles: &mut [[K; ROWS]],
        keys: &[Unaligned<K>],
        pacer: &mut Pacer,
    ) -> Result<(), Error> {
        for (tile, keys) in tiles.chunks_mut(self.columns).zip(keys.chunks(ROWS * self.columns)) {
            for (lane, row) in (0..ROWS).zip(keys.chunks(self.columns)) {
                pacer.spend(self.columns)?;
                for (column, key) in tile.iter_mut().zip(row) {
                    column[lane] = key.get();
                }
            }
        }
        Ok(())
    }

    fn score_tiles<K: Key, W: Weight, const ROWS: usize>(
        &self,
        tables: &Tables<K, W>,
        tiles: &[[K; ROWS]],
        scores: &mut [W],
        pacer: &mut Pacer,
    ) -> Result<(), Error> {
        let mut sweep = Sweep::<K, ROWS>::new();
        for tree in tables.trees {
            let tree = tree.get();
            let nodes = tables.nodes_of(&tree).ok_or(MALFORMED)?;
            let steps_left = sweep.prepare(nodes, tree.depth as usize);
            let scores_of_tiles = scores.chunks_mut(ROWS * self.targets);
            for (tile, scores) in tiles.chunks(self.columns).zip(scores_of_tiles) {
                pacer.spend(ROWS * (sweep::MAX_NODES / 8 + self.width))?;
                let mut positions = sweep.run(nodes, tile).ok_or(MALFORMED)?;
                if steps_left > 0 {
                    let rows = scores.len() / self.targets;
                    walk::finish_tile(nodes, tile, &mut positions, rows, steps_left, pacer)?;
                }
                tables
                    .add_leaves(&tree, nodes, &positions, scores, self.targets)
                    .ok_or(MALFORMED)?;
            }
        }
        Ok(())
    }
}

//! The kernel for a group of stages: one `kernel.fused` over the axes that they share, in which
//! each stage in turn computes its row.
//!
//! ```mlir
//! kernel.fused %rows, %y (%i, %into) {          // a softmax
//!   %top = kernel.fold 128 {combine = ["max"]}  // a stage with no row is a register
//!   %exps = kernel.scratch 128                  // a row that is no result is scratch memory
//!   %total = kernel.fold 128 {combine = ["add"]} (%j) {
//!     ...
//!     kernel.write %exp, %exps, %j              // a stage that is computed at its consumer
//!     core.yield %exp
//!   }
//!   kernel.for_each 128 (%j) { ... kernel.write %quotient, %into, %i, %j }
//! }
//! ```

use tenon_ir::build::{Result, Val};
use tenon_ir::{Op, ensure};

use super::{Emitter, Order, RowTile, ScratchRows, Storage};
use crate::fuse::form_kernels::plan::{Group, Stage};
use crate::fuse::form_kernels::tensors::{
    extents, non_unit_extents, non_unit_rank, with_unit_axes,
};
use crate::indexing::all_positive;

impl<'b> Emitter<'_, 'b> {
    /// Emits the kernel, and gives each of its results after the tensor that it replaces.
    pub(super) fn loop_nest(&mut self, group: &Group<'b>) -> Result<Vec<(Val<'b>, Val<'b>)>> {
        let stages = self.plan.groups.stages_of(group);
        let results = stages.iter().filter(|stage| stage.is_result).map(|stage| stage.tensor);
        let results: Vec<_> = results.collect();
        let destinations: Vec<_> = results.iter().map(|&result| self.empty(result)).collect();

        let last = stages.last().expect("a group has a stage");
        let shared = &non_unit_extents(last.tensor)[..group.shared_axes];
        let mut trips = shared.to_vec();
        if let (Some(height), Some(rows)) = (group.row_tile, trips.last_mut()) {
            *rows = rows.ceil_div(height);
        }
        // Rows without elements need no work, however many of them there are.
        if let Some(dynamic) = trips.iter_mut().find(|trips| trips.as_int().is_none()) {
            let mut has_elements = self.b.boolean(false);
            for &result in &results {
                let row = &non_unit_extents(result)[group.shared_axes..];
                has_elements = has_elements | all_positive(self.b, row);
            }
            *dynamic = has_elements.select(*dynamic, 0);
        }

        let stored =
            self.fused(&trips, &destinations, Order::Any, |this, point, destinations| {
                for (&result, &memory) in results.iter().zip(destinations) {
                    this.storage.insert(result, Storage::Destination(memory));
                }
                match (group.row_tile, shared.last()) {
                    (Some(height), Some(&rows)) => this.tile_of_rows(&stages, point, height, rows),
                    _ => stages.iter().try_for_each(|stage| this.one_row(stage, point)),
                }
            })?;
        ensure!(self.awaiting_consumer.is_empty(), "a fused tensor was left unwritten");
        Ok(results.into_iter().zip(stored).collect())
    }

    /// Computes the part of a stage that belongs to one point of the shared loops.
    fn one_row(&mut self, stage: &Stage<'b>, point: &[Val<'b>]) -> Result<()> {
        let tensor = stage.tensor;
        if non_unit_rank(tensor) == point.len() {
            let element =
                self.compute_and_store(tensor, &with_unit_axes(&extents(tensor), point))?;
            self.storage.insert(tensor, Storage::Register(element));
            return Ok(());
        }
        self.begin_stage(stage, point.len(), None)?;
        if stage.is_computed_at_consumer { Ok(()) } else { self.store_row(tensor, point) }
    }

    /// Takes each stage in turn over a tile of the `rows`, which the last index of `point` numbers.
    fn tile_of_rows(
        &mut self,
        stages: &[&Stage<'b>],
        point: &[Val<'b>],
        height: i64,
        rows: Val<'b>,
    ) -> Result<()> {
        let (&tile_number, outer) = point.split_last().expect("the rows are a shared axis");
        let tile = RowTile { first_row: tile_number * height, height: self.b.index(height) };
        let has_only_whole_tiles = rows.as_int().is_some_and(|rows| rows % height == 0);
        let rows_in_tile =
            if has_only_whole_tiles { tile.height } else { (rows - tile.first_row).min(height) };
        for stage in stages {
            self.begin_stage(stage, point.len(), Some(tile))?;
            if !stage.is_computed_at_consumer {
                self.for_each(&[rows_in_tile], |this, row| {
                    this.store_row(stage.tensor, &[outer, &[tile.first_row + row[0]]].concat())
                })?;
            }
        }
        Ok(())
    }

    /// Gives a stage scratch memory, unless it has a destination, and leaves it to its consumer if
    /// the plan says so.
    fn begin_stage(
        &mut self,
        stage: &Stage<'b>,
        shared_axes: usize,
        tile: Option<RowTile<'b>>,
    ) -> Result<()> {
        let tensor = stage.tensor;
        if !stage.is_result {
            let mut sizes = Vec::from_iter(tile.map(|tile| tile.height));
            sizes.extend(&non_unit_extents(tensor)[shared_axes..]);
            let ty = self.b.type_of_extents(tensor.element()?, &sizes)?;
            let memory = self.b.emit_value(Op::Scratch, &sizes, ty.into());
            self.storage
                .insert(tensor, Storage::Scratch(ScratchRows { memory, shared_axes, tile }));
        }
        if stage.is_computed_at_consumer {
            self.awaiting_consumer.insert(tensor);
        }
        Ok(())
    }

    fn store_row(&mut self, tensor: Val<'b>, point: &[Val<'b>]) -> Result<()> {
        self.for_each(&non_unit_extents(tensor)[point.len()..], |this, within_row| {
            let index = with_unit_axes(&extents(tensor), &[point, within_row].concat());
            this.compute_and_store(tensor, &index).map(drop)
        })
    }
}

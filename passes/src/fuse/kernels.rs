//! The kernel for a group of stages.

use tenon_ir::build::{Result, Val};
use tenon_ir::{Op, Type, ensure};

use super::access::reduces_long_rows;
use super::elements::{Emitter, Home};
use super::groups::{Group, Stage};
use super::plan::{Fate, is_piecewise};
use super::views::{
    self, declared_type, extents, long_extents, position, spread_index, static_count,
};

/// A band of about this many elements hides each row's wait, and is still short enough for memory
/// to be fetched ahead.
const BAND_ELEMENTS: i64 = 768;
const MAX_BAND_ROWS: i64 = 16;
/// Next to the work on a longer row, the wait is small.
const MAX_BAND_ROW: i64 = 1024;

impl<'b> Emitter<'_, 'b> {
    /// Emits what runs in place of the op that makes `value`, and gives each value that this
    /// replaces.
    pub(super) fn replacements_of(&self, value: Val<'b>) -> Result<Vec<(Val<'b>, Val<'b>)>> {
        let (Some(fate), Some((op, operands))) = (self.plan.fate(value), value.producer()) else {
            return Ok(vec![]);
        };
        let replacement = match fate {
            Fate::Inline | Fate::BeforeEpilogue => return Ok(vec![]),
            Fate::Alias => self.alias(&op, &operands, value),
            Fate::Stored(stage) => match self.plan.groups.group_of(stage) {
                group if group.stages[0] != stage => return Ok(vec![]),
                &Group { product: Some(product), .. } => self.library_call(product, value)?,
                _ if is_piecewise(&op) => self.piecewise(&op, &operands, value)?,
                _ if value.ty().is_scalar() => self.compute(value, &[])?,
                group => return self.group(group),
            },
        };
        Ok(vec![(value, replacement)])
    }

    fn alias(&self, op: &Op, operands: &[Val<'b>], result: Val<'b>) -> Val<'b> {
        let origin = vec![self.b.index(0); extents(result).len()];
        let offset = match views::source_index(op, operands, result, &origin) {
            Some(first) => position(self.b, &first, &extents(operands[0])),
            // A reshape that merges axes starts where its operand does.
            None => self.b.index(0),
        };
        self.view(operands[0], offset, result)
    }

    /// Memory from `offset` on, with the shape of `like`.
    pub(super) fn view(&self, memory: Val<'b>, offset: Val<'b>, like: Val<'b>) -> Val<'b> {
        self.b.emit_value(
            Op::View,
            &[vec![memory, offset], extents(like)].concat(),
            declared_type(like),
        )
    }

    /// Memory for a tensor.
    pub(super) fn empty(&self, like: Val<'b>) -> Val<'b> {
        self.b.emit_value(Op::Empty, &extents(like), declared_type(like))
    }

    /// A `kernel.fused` over the sizes that are not 1. `body` gets an index for all of them, and
    /// the destinations.
    pub(super) fn kernel(
        &self,
        sizes: &[Val<'b>],
        destinations: &[Val<'b>],
        ordered: bool,
        body: impl FnOnce(&[Val<'b>], &[Val<'b>]) -> Result<()>,
    ) -> Result<Vec<Val<'b>>> {
        if sizes.iter().any(|size| size.as_int() == Some(0)) {
            return Ok(destinations.to_vec());
        }
        let long: Vec<_> = sizes.iter().copied().filter(|&size| !views::is_unit(size)).collect();
        let types: Vec<_> =
            destinations.iter().map(|&destination| declared_type(destination)).collect();
        let (region, _) =
            self.body(&[vec![Type::index(); long.len()], types.clone()].concat(), |args| {
                let (index, destinations) = args.split_at(long.len());
                body(&spread_index(sizes, index), destinations).map(|()| vec![])
            })?;
        let operands = [&long, destinations].concat();
        Ok(self.b.results(self.b.emit(
            Op::Fused { rank: long.len(), ordered },
            &operands,
            types,
            &[region],
        )))
    }

    fn group(&self, group: &Group<'b>) -> Result<Vec<(Val<'b>, Val<'b>)>> {
        let stages: Vec<_> =
            group.stages.iter().rev().map(|&stage| &self.plan.groups.stages[stage]).collect();
        let results: Vec<_> =
            stages.iter().filter(|stage| stage.is_result).map(|stage| stage.value).collect();
        let destinations: Vec<_> = results.iter().map(|&result| self.empty(result)).collect();
        let mut shared = long_extents(stages[stages.len() - 1].value)[..group.depth].to_vec();
        let band = band_height(&stages, &shared).and_then(|height| Some((height, shared.pop()?)));
        shared.extend(band.map(|(height, rows)| rows.ceil_div(height)));
        // Rows without elements need no work, however many of them there are.
        if let Some(extent) = shared.iter_mut().find(|extent| extent.as_int().is_none()) {
            *extent = self.has_filled_rows(&results, group.depth).select(*extent, 0);
        }
        let stored = self.kernel(&shared, &destinations, false, |point, destinations| {
            let homes = results
                .iter()
                .zip(destinations)
                .map(|(&result, &memory)| (result, Home::Whole(memory)));
            self.homes.borrow_mut().extend(homes);
            match band {
                Some((height, rows)) => self.band(&stages, point, height, rows),
                None => stages.iter().try_for_each(|stage| self.row(stage, point)),
            }
        })?;
        ensure!(self.hosted.borrow().is_empty(), "a fused tensor was left unwritten");
        Ok(results.into_iter().zip(stored).collect())
    }

    /// Whether some of these tensors has elements at each point of the `depth` loops that they
    /// share.
    fn has_filled_rows(&self, tensors: &[Val<'b>], depth: usize) -> Val<'b> {
        let mut any = self.b.boolean(false);
        for &tensor in tensors {
            let row = &long_extents(tensor)[depth..];
            any =
                any | row.iter().fold(self.b.boolean(true), |all, extent| all & extent.greater(0));
        }
        any
    }

    /// Computes the part of a stage that belongs to one point of the shared loops.
    fn row(&self, stage: &Stage<'b>, point: &[Val<'b>]) -> Result<()> {
        let value = stage.value;
        if long_extents(value).len() == point.len() {
            let element = self.compute_and_store(value, &spread_index(&extents(value), point))?;
            self.homes.borrow_mut().insert(value, Home::Register(element));
            return Ok(());
        }
        self.give_home(stage, point, &[])?;
        if stage.is_hosted { Ok(()) } else { self.store_row(value, point) }
    }

    /// Takes each stage in turn over a band of rows, which the last index of `point` numbers.
    fn band(
        &self,
        stages: &[&Stage<'b>],
        point: &[Val<'b>],
        height: i64,
        rows: Val<'b>,
    ) -> Result<()> {
        let outer = &point[..point.len() - 1];
        let first = point[point.len() - 1] * height;
        let is_even = rows.as_int().is_some_and(|rows| rows % height == 0);
        let height = self.b.index(height);
        let row = |index: Val<'b>| [outer, &[index]].concat();
        let count = if is_even { height } else { (rows - first).min(height) };
        for stage in stages {
            self.give_home(stage, &row(first), &[height])?;
            if !stage.is_hosted {
                self.inner_loops(&[], &[count], |index| {
                    self.store_row(stage.value, &row(first + index[0])).map(|()| vec![])
                })?;
            }
        }
        Ok(())
    }

    /// Finds room for a stage's row at `point`, or for `band` of them from there on.
    fn give_home(&self, stage: &Stage<'b>, point: &[Val<'b>], band: &[Val<'b>]) -> Result<()> {
        let value = stage.value;
        let long = long_extents(stage.value);
        if !stage.is_result {
            let (outer, row) = long.split_at(point.len());
            let sizes = [band, row].concat();
            let scratch = self.b.emit_value(
                Op::Scratch,
                &sizes,
                self.b.type_of_extents(value.element()?, &sizes)?.into(),
            );
            let start = position(self.b, point, outer) * self.b.product(row);
            self.homes.borrow_mut().insert(value, Home::Part(scratch, start));
        }
        self.hosted.borrow_mut().extend(stage.is_hosted.then_some(value));
        Ok(())
    }

    fn store_row(&self, value: Val<'b>, point: &[Val<'b>]) -> Result<()> {
        let store = |inner: &[Val<'b>]| {
            self.compute_and_store(value, &spread_index(&extents(value), &[point, inner].concat()))
                .map(|_| vec![])
        };
        match &long_extents(value)[point.len()..] {
            [] => store(&[]).map(drop),
            row => self.inner_loops(&[], row, store).map(drop),
        }
    }
}

/// How many rows go through each stage together, if more than one.
///
/// A stage that needs a reduction of its row must wait for the last of its steps. With several
/// rows, the machine has the next one to work on meanwhile.
fn band_height(stages: &[&Stage], shared: &[Val]) -> Option<i64> {
    let rows = shared.last()?.as_int()?;
    let points = shared[0].builder().product(shared).as_int()?;
    let length = |stage: &&Stage| static_count(stage.value)?.checked_div(points);
    let lengths = stages.iter().map(length).collect::<Option<Vec<_>>>()?;
    let longest =
        lengths.iter().copied().max().filter(|longest| (1..=MAX_BAND_ROW).contains(longest))?;
    let is_reduced = |stage: &&Stage| {
        stage.value.producer().is_some_and(|(op, from)| reduces_long_rows(&op, &from))
    };
    let waits =
        (longest > 1 || stages.iter().any(is_reduced)) && lengths[..lengths.len() - 1].contains(&1);
    let most = (BAND_ELEMENTS / longest).clamp(2, MAX_BAND_ROWS).min(rows / 2);
    (waits && most > 1)
        .then(|| (most / 2 + 1..=most).rfind(|height| rows % height == 0).unwrap_or(most))
}

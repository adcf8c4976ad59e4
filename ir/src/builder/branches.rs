//! Builds `core.if` and `core.switch`. Each result has the join of the arms' types, and keeps
//! whatever all arms agree on.

use super::complex::ArmLayout;
use super::extents::Naming;
use super::regions::OpenRegion;
use super::{Builder, Error, Result, Val};
use crate::{ElementType, Op, Region, Type, ensure};

impl Builder {
    /// Runs one of two computations, by a boolean scalar.
    pub fn if_else<'b>(
        &'b self,
        condition: Val<'b>,
        if_true: impl Fn() -> Result<Vec<Val<'b>>>,
        if_false: impl Fn() -> Result<Vec<Val<'b>>>,
    ) -> Result<Vec<Val<'b>>> {
        ensure!(
            condition.element()? == ElementType::Bool && condition.rank()? == 0,
            "the condition must be a boolean scalar"
        );
        match condition.as_int() {
            Some(0) => if_false(),
            Some(_) => if_true(),
            None => self.branch(Op::If, condition, 2, &|arm| {
                // Inside an arm, the condition is known.
                let holds = arm == 0;
                self.unify(condition, self.boolean(holds));
                if holds { if_true() } else { if_false() }
            }),
        }
    }

    /// Runs computation `index` of `count`, or the last if there is no such one.
    pub fn switch<'b>(
        &'b self,
        index: Val<'b>,
        count: usize,
        arm: impl Fn(usize) -> Result<Vec<Val<'b>>>,
    ) -> Result<Vec<Val<'b>>> {
        ensure!(
            index.element()?.is_integer() && index.rank()? == 0,
            "the branch index must be an integer scalar"
        );
        ensure!(count > 0, "a switch needs a branch");
        let last = count - 1;
        match index.as_int().map(usize::try_from) {
            Some(Ok(taken)) => arm(taken.min(last)),
            Some(Err(_)) => arm(last),
            None if count == 1 => arm(last),
            None => self.branch(Op::Switch, index.cast(ElementType::I64), count, &arm),
        }
    }

    fn branch<'b>(
        &'b self,
        op: Op,
        selector: Val<'b>,
        count: usize,
        build_arm: &dyn Fn(usize) -> Result<Vec<Val<'b>>>,
    ) -> Result<Vec<Val<'b>>> {
        let mut arms: Vec<OpenRegion> = Vec::new();
        let layout = ArmLayout::default();
        for index in 0..count {
            match self.open_region(&[], |_| layout.split(build_arm(index)?)) {
                Ok(arm) => arms.push(arm),
                Err(error) => return Err(self.abandon(arms.iter().map(|arm| arm.region), error)),
            }
        }

        // An arm that fails has no say in the results.
        let yields: Vec<_> = arms.iter().filter_map(|arm| arm.yielded.as_deref()).collect();
        let Some(types) = joined_types(&yields) else {
            let error = Error::invalid("the branches have different numbers of results");
            return Err(self.abandon(arms.iter().map(|arm| arm.region), error));
        };
        let regions: Vec<_> = arms.iter().map(|arm| self.close(arm, &types)).collect();
        let id = self.emit(op, &[selector], types, &regions);
        if yields.is_empty() {
            return Err(self.fail("every branch fails", &[]));
        }

        let mut results = self.results(id);
        for (position, result) in results.iter_mut().enumerate() {
            let sources = self.collect(yields.iter().map(|yielded| yielded[position].0));
            match self.common_value(&regions, &sources) {
                Some(common) => *result = common,
                None => {
                    let extents = self.common_extents(&regions, &sources, *result);
                    self.adopt_with(*result, &extents, Naming::Symbols);
                }
            }
        }
        Ok(layout.join(results))
    }

    /// The one value, from outside the regions, that all of `sources` are.
    fn common_value<'b>(&self, regions: &[Region], sources: &[Val<'b>]) -> Option<Val<'b>> {
        let first = sources[0];
        let is_outside = !regions.contains(&self.func().defining_region(first.value()));
        let is_common = sources.iter().all(|&source| source == first);
        (is_outside && is_common).then_some(first)
    }

    /// For each axis of a result, the extent that all of its sources have, if there is one.
    fn common_extents<'b>(
        &'b self,
        regions: &[Region],
        sources: &[Val<'b>],
        result: Val,
    ) -> Vec<Option<Val<'b>>> {
        let Some(rank) = result.ty().rank() else {
            return Vec::new();
        };
        let shapes: Vec<_> = sources.iter().map(|&source| self.recorded_extents(source)).collect();
        let common_along = |axis: usize| {
            let extents = self.collect(shapes.iter().map(|shape| shape[axis]));
            self.common_value(regions, &extents)
        };
        (0..rank).map(common_along).collect()
    }
}

/// The type of each result, unless the arms yield different numbers of values.
fn joined_types(yields: &[&[(Val, Type)]]) -> Option<Vec<Type>> {
    let Some((first, others)) = yields.split_first() else {
        return Some(Vec::new());
    };
    let mut types: Vec<_> = first.iter().map(|(_, ty)| ty.without_symbols()).collect();
    for other in others {
        if other.len() != types.len() {
            return None;
        }
        for (joined, (_, ty)) in types.iter_mut().zip(*other) {
            *joined = joined.join(&ty.without_symbols());
        }
    }
    Some(types)
}

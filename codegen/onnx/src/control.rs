//! Branches become balanced trees of If, since readers limit nesting, and a while becomes a Loop.

use tenon_ir::{ElementType, Op, OpId, Region, Type};

use crate::graph::Name;
use crate::{Exporter, Result, refuse, types};

impl Exporter<'_> {
    pub(crate) fn branch(&self, id: OpId, selector: &Name) -> Result<Vec<Name>> {
        let g = &self.g;
        let arms = self.func.regions(id);
        let index = match self.func.op(id) {
            Op::If => g.cast(&g.node("Not", &[selector]), ElementType::I64),
            _ => g.node(
                "Where",
                &[&g.node("Less", &[selector, &g.index(0)]), &g.index(arms.len() as i64), selector],
            ),
        };
        // An If needs a result even where only its checks matter, so the index comes along.
        let types = [self.func.types(self.func.results(id)), vec![Type::index()]].concat();
        self.choose(&index, arms, 0, &types)
    }

    /// Runs the arm that `index` names, among those numbered from `first`.
    fn choose(
        &self,
        index: &Name,
        arms: &[Region],
        first: usize,
        types: &[Type],
    ) -> Result<Vec<Name>> {
        let g = &self.g;
        let half = arms.len() / 2;
        if let &[arm] = arms {
            return Ok([
                self.arm(arm, &[], index, &types[..types.len() - 1])?,
                vec![index.clone()],
            ]
            .concat());
        }
        let is_low = g.node("Less", &[index, &g.index((first + half) as i64)]);
        let (low, high) = arms.split_at(half);
        g.if_else(&is_low, types, &|_| self.choose(index, low, first, types), &|_| {
            self.choose(index, high, first + half, types)
        })
    }

    pub(crate) fn while_loop(&self, id: OpId, initial: &[Name]) -> Result<Vec<Name>> {
        let g = &self.g;
        let regions = self.func.regions(id);
        let carried = self.func.types(self.func.results(id));
        if self.func.yielded(regions[0]).is_none() {
            return refuse("a loop whose condition always fails");
        }
        // A Loop needs a result even where only its checks matter, so an index comes along.
        let count = carried.len();
        let types = [&carried[..], &[Type::index()]].concat();
        let iterate = |args: &[Name]| {
            let next = self.arm(regions[1], &args[2..2 + count], &args[0], &carried)?;
            Ok([self.region(regions[0], &next)?, next, vec![args[0].clone()]].concat())
        };
        let starts = &self.region(regions[0], initial)?[0];
        g.repeat([&Name::new(), starts], &[initial, &[g.index(0)]].concat(), &types, &iterate)
    }

    /// A region's results. One that fails does so by way of `unknown`, an index that no runtime can
    /// fold ahead of time.
    fn arm(
        &self,
        region: Region,
        args: &[Name],
        unknown: &Name,
        types: &[Type],
    ) -> Result<Vec<Name>> {
        let g = &self.g;
        let results = self.region(region, args)?;
        let Some(Op::Fail { message }) = self.func.last_op(region).map(|id| self.func.op(id))
        else {
            return Ok(results);
        };
        g.assert(&g.node("Less", &[unknown, &g.index(0)]), message);
        types.iter().map(|ty| self.stand_in(ty)).collect()
    }

    fn stand_in(&self, ty: &Type) -> Result<Name> {
        let Some(element) = ty.element() else {
            return refuse(format!("a value of type {ty}"));
        };
        let g = &self.g;
        let element = types::carrier(element)?;
        Ok(match ty {
            Type::List(_) => g.empty_sequence(element),
            _ => {
                // Nothing reads it, so any extent will do where the type has none.
                let extents =
                    ty.dims().into_iter().flatten().map(|dim| dim.as_static().unwrap_or(0));
                g.zeros(element, &g.indices(extents))
            }
        })
    }
}

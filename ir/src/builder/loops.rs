//! Builds `core.while`, and finds the types of its carried values by an optimistic fixpoint.

use rustc_hash::FxHashMap;

use super::extents::Naming;
use super::regions::OpenRegion;
use super::{Builder, Result, Val};
use crate::{ElementType, Loc, Op, Type, ensure};

/// Where the fixpoint of each loop ended, by its origin and initial types. A loop inside another is
/// built once per round of the outer one; resuming from here keeps that from being exponential.
pub(super) type Fixpoints = FxHashMap<(Loc, Vec<Type>), Vec<Carried>>;

/// What is assumed of one value of a loop. Assumptions only ever widen, so the fixpoint ends.
#[derive(Clone, PartialEq)]
pub(super) enum Carried {
    /// The body passes it on unchanged, so the loop need not carry it at all.
    Invariant,
    Varying {
        ty: Type,
        /// For each axis, whether its extent stays that of the initial value.
        keeps_extent: Vec<bool>,
    },
}

impl Carried {
    /// Widens the assumption until it covers the body's result.
    fn admit(&mut self, initial: Val, next: Val) {
        if *self == Self::Invariant && next != initial {
            let ty = initial.ty().without_symbols();
            let rank = ty.rank().unwrap_or(0);
            *self = Self::Varying { ty, keeps_extent: vec![true; rank] };
        }
        let Self::Varying { ty, keeps_extent } = self else {
            return;
        };
        *ty = ty.join(&next.ty().without_symbols());
        // Only a ranked tensor has extents to keep.
        keeps_extent.truncate(ty.rank().unwrap_or(0));
        if let (Ok(before), Ok(after)) = (initial.extents(), next.extents()) {
            for (axis, keeps) in keeps_extent.iter_mut().enumerate() {
                *keeps &= before[axis] == after[axis];
            }
        }
    }

    fn varying_type(&self) -> Option<&Type> {
        match self {
            Self::Invariant => None,
            Self::Varying { ty, .. } => Some(ty),
        }
    }
}

impl Builder {
    /// Carries values through `body` for as long as `condition` gives true.
    ///
    /// Both are built several times. At first every value is taken to stay as it starts; each round
    /// widens what turns out not to. So constants and shapes survive a loop that only passes them
    /// through.
    pub fn while_loop<'b>(
        &'b self,
        initial: &[Val<'b>],
        condition: impl Fn(&[Val<'b>]) -> Result<Val<'b>>,
        body: impl Fn(&[Val<'b>]) -> Result<Vec<Val<'b>>>,
    ) -> Result<Vec<Val<'b>>> {
        self.status()?;
        if initial.iter().any(|value| value.is_complex()) {
            return self.while_loop_on_parts(initial, &condition, &body);
        }
        let (assumed, body) = self.solve_body(initial, body)?;
        let test = self.loop_region(initial, &assumed, |values| {
            Ok(vec![condition(values)?.item(ElementType::Bool)])
        });
        let test = test.map_err(|error| self.abandon([body.region], error))?;

        let types = varying_types(&assumed);
        let regions =
            [self.close(&test, &[Type::scalar(ElementType::Bool)]), self.close(&body, &types)];
        let mut operands = varying_only(&assumed, initial);
        for (operand, ty) in operands.iter_mut().zip(&types) {
            *operand = self.widen_at(self.point(), *operand, ty);
        }
        let id = self.emit(Op::While, &operands, types, &regions);
        Ok(self.with_invariants(initial, &assumed, &self.results(id)))
    }

    /// Runs `body` on each index below `count`, carrying values.
    pub fn for_loop<'b>(
        &'b self,
        count: Val<'b>,
        initial: &[Val<'b>],
        body: impl Fn(Val<'b>, &[Val<'b>]) -> Result<Vec<Val<'b>>>,
    ) -> Result<Vec<Val<'b>>> {
        // The index is carried first.
        let step = |carried: &[Val<'b>]| {
            let index = carried[0];
            let mut next = vec![index + 1];
            next.extend(body(index, &carried[1..])?);
            Ok(next)
        };
        let initial = self.joined(&[self.index(0)], initial);
        let mut results = self.while_loop(&initial, |carried| Ok(carried[0].less(count)), step)?;
        results.remove(0);
        Ok(results)
    }

    /// Builds the body again and again, until it bears out what was assumed to build it.
    fn solve_body<'b>(
        &'b self,
        initial: &[Val<'b>],
        body: impl Fn(&[Val<'b>]) -> Result<Vec<Val<'b>>>,
    ) -> Result<(Vec<Carried>, OpenRegion<'b>)> {
        let initial_types = initial.iter().map(|value| value.ty().without_symbols()).collect();
        let origin = (self.loc(), initial_types);
        let earlier = self.fixpoints.borrow().get(&origin).cloned();
        let mut assumed = earlier.unwrap_or_else(|| vec![Carried::Invariant; initial.len()]);
        // What such a list came to hold says nothing here: another loop of the same origin, or this
        // one on other captured values, may fill it with another kind of item.
        for (carried, value) in assumed.iter_mut().zip(initial) {
            if matches!(value.ty(), Type::List(list) if list.is_open()) {
                *carried = Carried::Invariant;
            }
        }
        loop {
            let mut widened = assumed.clone();
            let attempt = self.loop_region(initial, &assumed, |values| {
                let next = self.settle(body(values))?;
                ensure!(
                    next.len() == initial.len(),
                    "the body gives {} values for {}",
                    next.len(),
                    initial.len()
                );
                for (position, carried) in widened.iter_mut().enumerate() {
                    carried.admit(initial[position], next[position]);
                }
                Ok(varying_only(&assumed, &next))
            })?;
            if widened == assumed {
                self.fixpoints.borrow_mut().insert(origin, widened);
                return Ok((assumed, attempt));
            }
            self.func_mut().erase_region(attempt.region);
            assumed = widened;
        }
    }

    /// A region that takes the varying values. `build` gets the invariant ones too.
    fn loop_region<'b>(
        &'b self,
        initial: &[Val<'b>],
        assumed: &[Carried],
        build: impl FnOnce(&[Val<'b>]) -> Result<Vec<Val<'b>>>,
    ) -> Result<OpenRegion<'b>> {
        self.open_region(&varying_types(assumed), |args| {
            build(&self.with_invariants(initial, assumed, args))
        })
    }

    /// All of a loop's values, given those that vary, each of which learns the extents that it
    /// keeps.
    fn with_invariants<'b>(
        &'b self,
        initial: &[Val<'b>],
        assumed: &[Carried],
        varying: &[Val<'b>],
    ) -> Vec<Val<'b>> {
        let mut varying = varying.iter().copied();
        let mut values = initial.to_vec();
        for (value, carried) in values.iter_mut().zip(assumed) {
            let Carried::Varying { keeps_extent, .. } = carried else {
                continue;
            };
            let mut kept = Vec::new();
            if let Ok(extents) = value.extents() {
                kept.extend(
                    keeps_extent.iter().zip(extents).map(|(keeps, extent)| keeps.then_some(extent)),
                );
            }
            *value = varying.next().expect("there is a value for each that varies");
            // A symbol would claim that the extent is the same in every iteration.
            self.adopt_with(*value, &kept, Naming::Dynamic);
        }
        values
    }
}

fn varying_types(assumed: &[Carried]) -> Vec<Type> {
    assumed.iter().filter_map(Carried::varying_type).cloned().collect()
}

fn varying_only<'b>(assumed: &[Carried], values: &[Val<'b>]) -> Vec<Val<'b>> {
    let pairs = assumed.iter().zip(values);
    pairs.filter(|(carried, _)| **carried != Carried::Invariant).map(|(_, &value)| value).collect()
}

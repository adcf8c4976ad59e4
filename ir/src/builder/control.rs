//! Builds `core.if`, `core.switch` and `core.while`, and finds the types on their edges.

use rustc_hash::FxHashMap;

use super::{Builder, Error, Hoisting, Result, Val};
use crate::limits::MAX_NESTING;
use crate::{ElementType, Loc, NewOp, Op, Point, Region, Type, ensure};

/// Where the fixpoint of each loop ended, by its origin and initial types. A loop inside another is
/// built once per round of the outer one; resuming from here keeps that from being exponential.
pub(super) type Memory = FxHashMap<(Loc, Vec<Type>), Vec<Option<Varying>>>;

/// What is assumed of a carried value that the body changes.
#[derive(Clone, PartialEq)]
pub(super) struct Varying {
    ty: Type,
    /// For each axis, whether its extent stays that of the initial value.
    keeps_extent: Vec<bool>,
}

impl Varying {
    fn like(initial: Val) -> Self {
        let ty = initial.ty().without_symbols();
        Self { keeps_extent: vec![true; ty.rank().unwrap_or(0)], ty }
    }

    /// Widens the assumption until it covers the body's result.
    fn admit(&mut self, initial: Val, next: Val) {
        self.ty = self.ty.join(&next.ty().without_symbols());
        self.keeps_extent.truncate(self.ty.rank().unwrap_or(0));
        if let (Ok(before), Ok(after)) = (initial.dims(), next.dims()) {
            self.keeps_extent
                .iter_mut()
                .enumerate()
                .for_each(|(axis, keeps)| *keeps &= before[axis] == after[axis]);
        }
    }

    fn kept_extents<'b>(&self, initial: Val<'b>) -> Vec<Option<Val<'b>>> {
        // Only a ranked tensor has extents to keep.
        let Ok(extents) = initial.dims() else {
            return Vec::new();
        };
        self.keeps_extent
            .iter()
            .zip(extents)
            .map(|(&keeps, extent)| keeps.then_some(extent))
            .collect()
    }
}

/// A region that lacks only its `core.yield`; `yielded` is `None` if it ends in `core.fail`.
struct Arm<'b> {
    region: Region,
    yielded: Option<Vec<(Val<'b>, Type)>>,
}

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
        let taken = condition.as_int().map(|holds| usize::from(holds == 0));
        self.branch(Op::If, condition, 2, taken, &|arm| {
            self.unify(condition, self.boolean(arm == 0));
            if arm == 0 { if_true() } else { if_false() }
        })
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
        let taken = index
            .as_int()
            .map(|index| usize::try_from(index).map_or(count - 1, |index| index.min(count - 1)));
        self.branch(
            Op::Switch,
            index.cast(ElementType::I64),
            count,
            taken.or((count == 1).then_some(0)),
            &arm,
        )
    }

    fn branch<'b>(
        &'b self,
        op: Op,
        selector: Val<'b>,
        count: usize,
        taken: Option<usize>,
        build: &dyn Fn(usize) -> Result<Vec<Val<'b>>>,
    ) -> Result<Vec<Val<'b>>> {
        if let Some(taken) = taken {
            return build(taken);
        }
        let mut arms = Vec::new();
        for index in 0..count {
            match self.arm(&[], |_| build(index)) {
                Ok(arm) => arms.push(arm),
                Err(error) => return Err(self.abandon(&arms, error)),
            }
        }
        let live: Vec<_> = arms.iter().filter_map(|arm| arm.yielded.as_deref()).collect();
        let width = live.first().map_or(0, |yielded| yielded.len());
        if live.iter().any(|yielded| yielded.len() != width) {
            return Err(self
                .abandon(&arms, Error::invalid("the branches have different numbers of results")));
        }
        let column = |position: usize| live.iter().map(move |yielded| &yielded[position]);
        let joined = |position| {
            column(position).map(|(_, ty)| ty.without_symbols()).reduce(|a, b| a.join(&b))
        };
        let types: Vec<_> = (0..width).filter_map(joined).collect();
        let regions: Vec<_> = arms.iter().map(|arm| self.close(arm, &types)).collect();
        let id = self.emit(op, &[selector], types, &regions);
        if live.is_empty() {
            return Err(self.fail("every branch fails", &[]));
        }
        let result = |(position, result): (usize, Val<'b>)| {
            let sources: Vec<_> = column(position).map(|&(source, _)| source).collect();
            self.agreed(&regions, &sources).unwrap_or_else(|| {
                self.adopt_with(result, &self.agreed_extents(&regions, &sources, result), true);
                result
            })
        };
        Ok(self.results(id).into_iter().enumerate().map(result).collect())
    }

    /// The one value, from outside the regions, that all of `sources` are.
    fn agreed<'b>(&self, regions: &[Region], sources: &[Val<'b>]) -> Option<Val<'b>> {
        let first = sources[0];
        let is_outside = !regions.contains(&self.func().defining_region(first.value()));
        (is_outside && sources.iter().all(|&source| source == first)).then_some(first)
    }

    fn agreed_extents<'b>(
        &'b self,
        regions: &[Region],
        sources: &[Val<'b>],
        result: Val,
    ) -> Vec<Option<Val<'b>>> {
        let extents: Vec<_> = sources.iter().map(|&source| self.extents_of(source)).collect();
        let along = |axis: usize| extents.iter().map(|extents| extents[axis]).collect::<Vec<_>>();
        (0..result.ty().rank().unwrap_or(0))
            .map(|axis| self.agreed(regions, &along(axis)))
            .collect()
    }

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
        let key = (self.loc(), initial.iter().map(|value| value.ty().without_symbols()).collect());
        let remembered = self.loops.borrow().get(&key).cloned();
        let mut assumed = remembered.unwrap_or_else(|| vec![None; initial.len()]);
        let body = loop {
            let mut widened = assumed.clone();
            let arm = self.loop_arm(initial, &assumed, |carried| {
                let next = self.settle(body(carried))?;
                ensure!(
                    next.len() == initial.len(),
                    "the body gives {} values for {}",
                    next.len(),
                    initial.len()
                );
                for ((state, &initial), &next) in widened.iter_mut().zip(initial).zip(&next) {
                    if state.is_some() || next != initial {
                        state.get_or_insert_with(|| Varying::like(initial)).admit(initial, next);
                    }
                }
                Ok(varying(&assumed, &next).map(|(_, next)| next).collect())
            })?;
            if widened == assumed {
                break arm;
            }
            self.abandon(&[arm], Error::Diverged);
            assumed = widened;
        };
        self.loops.borrow_mut().insert(key, assumed.clone());

        let test = self.loop_arm(initial, &assumed, |carried| {
            Ok(vec![condition(carried)?.item(ElementType::Bool)])
        });
        let test = test.map_err(|error| self.abandon(std::slice::from_ref(&body), error))?;
        let types: Vec<_> = varying(&assumed, initial).map(|(state, _)| state.ty.clone()).collect();
        let regions =
            [self.close(&test, &[Type::scalar(ElementType::Bool)]), self.close(&body, &types)];
        let operands: Vec<_> = varying(&assumed, initial)
            .map(|(state, initial)| self.widen_at(self.point(), initial, &state.ty))
            .collect();
        let id = self.emit(Op::While, &operands, types, &regions);
        Ok(self.carried(initial, &assumed, &self.results(id)))
    }

    /// Runs `body` on each index below `count`, carrying values.
    pub fn for_loop<'b>(
        &'b self,
        count: Val<'b>,
        initial: &[Val<'b>],
        body: impl Fn(Val<'b>, &[Val<'b>]) -> Result<Vec<Val<'b>>>,
    ) -> Result<Vec<Val<'b>>> {
        let step = |carried: &[Val<'b>]| {
            Ok([vec![carried[0] + 1], body(carried[0], &carried[1..])?].concat())
        };
        let initial = [&[self.index(0)], initial].concat();
        Ok(self.while_loop(&initial, |carried| Ok(carried[0].less(count)), step)?.split_off(1))
    }

    /// Ends the current region by failing the run; the result is the error to return.
    pub fn fail(&self, message: &str, shown: &[Val]) -> Error {
        self.emit(Op::Fail { message: message.into() }, shown, vec![], &[]);
        Error::Diverged
    }

    /// Turns an invalid op into the end of the current region: `None` stands for a region that has
    /// ended.
    pub fn contain<T>(&self, built: Result<T>) -> Result<Option<T>> {
        match self.settle(built) {
            Ok(built) => Ok(Some(built)),
            Err(Error::Diverged) => Ok(None),
            Err(Error::Invalid(found)) => {
                let message = found.message().replace('{', "{{").replace('}', "}}");
                let loc =
                    if *found.loc() == Loc::default() { self.loc() } else { found.loc().clone() };
                self.contain(self.at(&loc, || Err(self.fail(&message, &[]))))
            }
            Err(error) => Err(error),
        }
    }

    fn loop_arm<'b>(
        &'b self,
        initial: &[Val<'b>],
        assumed: &[Option<Varying>],
        build: impl FnOnce(&[Val<'b>]) -> Result<Vec<Val<'b>>>,
    ) -> Result<Arm<'b>> {
        let types: Vec<_> = assumed.iter().flatten().map(|state| state.ty.clone()).collect();
        self.arm(&types, |args| build(&self.carried(initial, assumed, args)))
    }

    /// All of a loop's values, given those that vary.
    fn carried<'b>(
        &'b self,
        initial: &[Val<'b>],
        assumed: &[Option<Varying>],
        varying: &[Val<'b>],
    ) -> Vec<Val<'b>> {
        let mut varying = varying.iter().copied();
        let value = |(&initial, state): (&Val<'b>, &Option<Varying>)| {
            let Some((state, value)) =
                state.as_ref().and_then(|state| Some((state, varying.next()?)))
            else {
                return initial;
            };
            self.adopt_with(value, &state.kept_extents(initial), false);
            value
        };
        initial.iter().zip(assumed).map(value).collect()
    }

    fn arm<'b>(
        &'b self,
        args: &[Type],
        build: impl FnOnce(&[Val<'b>]) -> Result<Vec<Val<'b>>>,
    ) -> Result<Arm<'b>> {
        if self.depth() > MAX_NESTING {
            return Err(Error::unsupported(format!(
                "regions nest deeper than the limit of {MAX_NESTING}"
            )));
        }
        let typed = |values: Vec<Val<'b>>| {
            ensure!(!values.iter().any(|value| value.is_absent()), "a region's result is missing");
            Ok(values.into_iter().map(|value| (value, value.ty())).collect())
        };
        match self.region(args, Hoisting::Off, |args| self.contain(build(args).and_then(typed))) {
            (region, Ok(yielded)) => Ok(Arm { region, yielded }),
            (region, Err(error)) => Err(self.abandon(&[Arm { region, yielded: None }], error)),
        }
    }

    fn close(&self, arm: &Arm, types: &[Type]) -> Region {
        if let Some(yielded) = &arm.yielded {
            let end = Point::End(arm.region);
            let values: Vec<_> = yielded
                .iter()
                .zip(types)
                .map(|(&(value, _), ty)| self.widen_at(end, value, ty))
                .collect();
            let terminator = self.new_op(Op::Yield, &values);
            self.func_mut().insert(end, terminator);
        }
        arm.region
    }

    /// Gives a value the representation of a less precise type.
    pub(super) fn widen_at(&self, point: Point, value: Val, to: &Type) -> Val<'_> {
        let from = self.func().ty(value.value()).clone();
        if from.rank() == to.rank() && (from == Type::Any) == (*to == Type::Any) {
            return self.val(value.value());
        }
        let widen = NewOp::new(Op::Widen { to: to.clone() }, &[value.value()], &self.loc());
        self.val(self.func_mut().insert_value(point, widen, to.clone()))
    }

    /// Erases regions that will not be used, unless the error names a value in them that is still
    /// to be traced.
    fn abandon(&self, arms: &[Arm], error: Error) -> Error {
        let regions: Vec<_> = arms.iter().map(|arm| arm.region).collect();
        let holder =
            self.emit(Op::source("builtin.abandoned", Default::default()), &[], vec![], &regions);
        if !matches!(error, Error::Needs(..)) {
            self.func_mut().erase(holder);
        }
        error
    }
}

fn varying<'a, 'b>(
    assumed: &'a [Option<Varying>],
    values: &'a [Val<'b>],
) -> impl Iterator<Item = (&'a Varying, Val<'b>)> {
    assumed.iter().zip(values).filter_map(|(state, &value)| Some((state.as_ref()?, value)))
}

//! Builds the regions of control flow, for branches and loops alike.

use super::{Builder, Error, Hoisting, Result, Val};
use crate::limits::MAX_NESTING;
use crate::{Loc, NewOp, Op, Point, Region, Type, ensure};

/// A region that lacks only its `core.yield`, which waits until the types on its edge are known.
pub(super) struct OpenRegion<'b> {
    pub region: Region,
    /// Each value with its type as the checks inside the region refine it. `None` if the region
    /// ends in `core.fail`.
    pub yielded: Option<Vec<(Val<'b>, Type)>>,
}

impl Builder {
    /// Turns an invalid op into the end of the current region, where it is an error only if it
    /// runs. `None` stands for a region that has ended.
    #[doc(hidden)]
    pub fn contain<T>(&self, built: Result<T>) -> Result<Option<T>> {
        let invalid = match self.settle(built) {
            Ok(built) => return Ok(Some(built)),
            Err(Error::Diverged) => return Ok(None),
            Err(Error::Invalid(invalid)) => invalid,
            Err(error @ (Error::Unsupported(_) | Error::Needs(..))) => return Err(error),
        };
        let message = invalid.message().replace('{', "{{").replace('}', "}}");
        let has_loc = *invalid.loc() != Loc::default();
        let loc = if has_loc { invalid.loc().clone() } else { self.loc() };
        self.contain(self.at(&loc, || Err(self.fail(&message, &[]))))
    }

    pub(super) fn open_region<'b>(
        &'b self,
        args: &[Type],
        build: impl FnOnce(&[Val<'b>]) -> Result<Vec<Val<'b>>>,
    ) -> Result<OpenRegion<'b>> {
        if self.depth() > MAX_NESTING {
            let message = format!("regions nest deeper than the limit of {MAX_NESTING}");
            return Err(Error::unsupported(message));
        }
        let (region, built) =
            self.region(args, Hoisting::Off, |args| self.contain(build(args).and_then(with_types)));
        match built {
            Ok(yielded) => Ok(OpenRegion { region, yielded }),
            Err(error) => Err(self.abandon([region], error)),
        }
    }

    /// Ends a region by yielding its values as these types.
    pub(super) fn close(&self, open: &OpenRegion, types: &[Type]) -> Region {
        if let Some(yielded) = &open.yielded {
            let end = Point::End(open.region);
            let widened =
                yielded.iter().zip(types).map(|(&(value, _), ty)| self.widen_at(end, value, ty));
            let terminator = self.new_op(Op::Yield, &self.collect(widened));
            self.func_mut().insert(end, terminator);
        }
        open.region
    }

    /// Gives a value the representation of a less precise type.
    pub(super) fn widen_at(&self, point: Point, value: Val, to: &Type) -> Val<'_> {
        let value = value.value();
        if has_same_representation(self.func().ty(value), to) {
            return self.val(value);
        }
        let widen = NewOp::new(Op::Widen { to: to.clone() }, &[value], &self.loc());
        self.val(self.func_mut().insert_value(point, widen, to.clone()))
    }

    /// Gives up regions for an error, which it passes on.
    pub(super) fn abandon(&self, regions: impl IntoIterator<Item = Region>, error: Error) -> Error {
        let before = self.abandoned.borrow().len();
        self.abandoned.borrow_mut().extend(regions);
        // The value that is needed is still to be traced to its sources, through these regions.
        if !matches!(error, Error::Needs(..)) {
            self.erase_abandoned(before);
        }
        error
    }

    /// Erases all the abandoned regions but the first `kept`.
    pub(super) fn erase_abandoned(&self, kept: usize) {
        let mut abandoned = self.abandoned.borrow_mut();
        while abandoned.len() > kept {
            let region = abandoned.pop().expect("it is longer than some number");
            self.func_mut().erase_region(region);
        }
    }
}

fn with_types(values: Vec<Val>) -> Result<Vec<(Val, Type)>> {
    ensure!(!values.iter().any(|value| value.is_absent()), "a region's result is missing");
    ensure!(!values.iter().any(|value| value.is_complex()), "a real value becomes complex");
    Ok(values.into_iter().map(|value| (value, value.ty())).collect())
}

/// Extents may be forgotten for free. A rank, or the kind of value, has to be stored at run time.
fn has_same_representation(from: &Type, to: &Type) -> bool {
    from.rank() == to.rank() && (*from == Type::Any) == (*to == Type::Any)
}

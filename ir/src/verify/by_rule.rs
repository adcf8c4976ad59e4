//! Judges a `core` op by running its rule on stand-ins for its operands, and comparing the type
//! that the rule gives with the declared one.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::builder::{Builder, Error, Result};
use crate::ops::{Site, as_core, compatible};
use crate::{Func, Level, Op, Type, Value, ensure};

/// An op, with the types of its operands and then of its results.
type Signature<'a> = (&'a Op, SmallVec<[&'a Type; 4]>);

#[derive(Default)]
pub(super) struct RuleChecker<'a> {
    /// The ops with a scalar or vector result that have passed. Below `core` nearly every op is of
    /// this kind, and there are few distinct ones, so the verifier is cheap enough to always run.
    passed: FxHashSet<Signature<'a>>,
}

/// Whether a rule is told the values of the operands that are constant scalars.
#[derive(Clone, Copy, PartialEq)]
enum Constants {
    Known,
    Hidden,
}

impl<'a> RuleChecker<'a> {
    pub(super) fn check(&mut self, site: &Site<'a>) -> Result<()> {
        if let (Op::Constant { value }, []) = (site.op(), site.operands()) {
            // Building a constant would read all of its bytes, to find an equal one.
            let result = site.result()?;
            ensure!(!matches!(site.ty(result), Type::Vector(_)), "cannot be a vector");
            return has_result_type(site, value.ty().into());
        }
        if site.results().iter().any(|&result| site.ty(result).is_counted()) {
            return check_rule(site);
        }
        let values = site.operands().iter().chain(site.results());
        let signature = (site.op(), values.map(|&value| site.ty(value)).collect());
        if site.results().len() == 1 && self.passed.contains(&signature) {
            return Ok(());
        }
        check_rule(site)?;
        self.passed.insert(signature);
        Ok(())
    }
}

fn check_rule(site: &Site) -> Result<()> {
    fits_the_level(site)?;
    // Constant sizes make the result type precise. An op that only they make invalid is well
    // formed: it fails when it runs.
    let inferred =
        result_type(site, Constants::Known).or_else(|_| result_type(site, Constants::Hidden));
    match inferred {
        Ok(ty) => has_result_type(site, ty),
        // The rank that it waits for is found by legalisation.
        Err(Error::Needs(..)) if site.func.level() == Level::Source => Ok(()),
        Err(error) => Err(error),
    }
}

/// Below `core`, an elementwise op works on scalars alone or on vectors alone, and no other op has
/// to do with a vector.
fn fits_the_level(site: &Site) -> Result<()> {
    if site.func.level() <= Level::Core {
        return Ok(());
    }
    let types = || site.operands().iter().chain(site.results()).map(|&value| site.ty(value));
    let is_vector = |ty: &Type| matches!(ty, Type::Vector(_));
    if site.op().is_elementwise() {
        ensure!(
            types().all(Type::is_scalar) || types().all(is_vector),
            "works only on scalars, or only on vectors, at the {} level",
            site.func.level()
        );
    } else {
        ensure!(!types().any(is_vector), "does not work on vectors");
    }
    Ok(())
}

fn has_result_type(site: &Site, inferred: Type) -> Result<()> {
    let declared: Vec<_> = site.results().iter().map(|&result| as_core(site.ty(result))).collect();
    compatible(&declared, &[inferred], "the results of its rule")
}

fn result_type(site: &Site, constants: Constants) -> Result<Type> {
    let b = Builder::new(Func::new(""), None);
    let stand_in = |&operand: &Value| match site.func.constant(operand) {
        Some(constant) if constants == Constants::Known && constant.len() <= 1 => {
            b.constant(constant.clone())
        }
        _ => b.argument(as_core(site.ty(operand))),
    };
    let operands: Vec<_> = site.operands().iter().map(stand_in).collect();
    let ty = b.op(site.op().clone(), &operands).ty();
    b.status()?;
    Ok(ty.without_symbols())
}

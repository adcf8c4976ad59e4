//! Replays the ops of one function through a [`Builder`].
//!
//! Legalisation, shape inference and pattern rewriting all walk a function in this way. So none of
//! them trusts a declared type: each op gets its type, its checks and its extents afresh from its
//! rule.

use std::cell::RefCell;

use crate::builder::{Builder, Error, Result, Val};
use crate::{Func, Op, OpId, Region, Value, ValueMap, ensure};

/// One activation of a function that is being replayed: what each of its values has become.
pub struct Activation<'f> {
    func: &'f Func,
    values: RefCell<ValueMap>,
}

impl<'f> Activation<'f> {
    /// An activation in which no value is bound yet.
    pub fn new(func: &'f Func) -> Self {
        Self { func, values: RefCell::default() }
    }

    /// The function that is read.
    pub fn func(&self) -> &'f Func {
        self.func
    }

    /// What a value has become. It must have been bound.
    pub fn get(&self, old: Value) -> Value {
        self.values.borrow()[&old]
    }

    /// What some values have become.
    pub fn lookup(&self, old: &[Value]) -> Vec<Value> {
        let values = self.values.borrow();
        old.iter().map(|old| values[old]).collect()
    }

    /// What the operands of an op have become.
    pub fn operands<'b>(&self, b: &'b Builder, id: OpId) -> Vec<Val<'b>> {
        let values = self.values.borrow();
        self.func.operands(id).iter().map(|old| b.val(values[old])).collect()
    }

    /// Records what some values have become. A loop's body is replayed several times, and each
    /// binding replaces the one before.
    pub fn bind(&self, old: &[Value], new: &[Value]) -> Result<()> {
        ensure!(
            old.len() == new.len(),
            "{} values are given where {} are expected",
            new.len(),
            old.len()
        );
        self.values.borrow_mut().extend(old.iter().copied().zip(new.iter().copied()));
        Ok(())
    }

    /// Copies an op as it is, with its declared types, and gives the copy's results.
    pub fn copy(&self, b: &Builder, id: OpId) -> Vec<Value> {
        let point = b.point();
        let copy = b.func_mut().copy_op(point, self.func, id, &mut self.values.borrow_mut());
        let results = b.func().results(copy).to_vec();
        for &result in &results {
            b.adopt(result);
        }
        results
    }
}

/// Decides what becomes of each op of a function.
pub trait Walker {
    /// Where the new ops go.
    fn builder(&self) -> &Builder;

    /// Rebuilds a region's ops in place, on these arguments, and gives what it yields.
    fn region(&self, activation: &Activation, region: Region, args: &[Value])
    -> Result<Vec<Value>>;

    /// Rebuilds a function's ops in place, on these arguments, and gives what it returns.
    fn call(&self, callee: &str, _args: &[Value]) -> Result<Vec<Value>> {
        Err(Error::unsupported(format!("@{callee} cannot be called here")))
    }

    /// Hears that the meaning of a source op depends on the types that one of its regions declares.
    fn declared_types_matter(&self, _func: &Func, _region: Region) {}
}

/// Rebuilds a `core` op by its rule, and its regions by the walker.
pub fn replay(walker: &dyn Walker, activation: &Activation, id: OpId) -> Result<Vec<Value>> {
    let b = walker.builder();
    let func = activation.func();
    let operands = activation.operands(b, id);
    let regions = func.regions(id);
    let region = |position: usize, args: &[Val]| {
        let yielded = walker.region(activation, regions[position], &Val::values(args))?;
        Ok(b.vals(&yielded))
    };
    let results = match (func.op(id), &operands[..]) {
        (Op::If, &[condition]) => b.if_else(condition, || region(0, &[]), || region(1, &[]))?,
        (Op::Switch, &[index]) => {
            b.switch(index, regions.len(), |position| region(position, &[]))?
        }
        (Op::While, initial) => {
            b.while_loop(initial, |args| Ok(region(0, args)?[0]), |args| region(1, args))?
        }
        (Op::Check { message }, [condition, shown @ ..]) => {
            b.check(*condition, message, shown)?;
            Vec::new()
        }
        (Op::Fail { message }, shown) => return Err(b.fail(message, shown)),
        // These check their own types as they run.
        (
            Op::Dispatch { .. }
            | Op::CacheRead { .. }
            | Op::CacheLength { .. }
            | Op::CacheResize { .. }
            | Op::CacheWrite { .. },
            _,
        ) => return Ok(activation.copy(b, id)),
        // The builder refuses any op that has no rule.
        (op, operands) => return Ok(vec![b.op(op.clone(), operands).value()]),
    };
    Ok(Val::values(&results))
}

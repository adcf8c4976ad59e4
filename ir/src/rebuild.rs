//! Replays the ops of one function through a [`Builder`]. Inference, legalisation and pattern
//! rewriting all walk a function in this way, and so all get its types, guards and extents afresh.

use std::cell::RefCell;

use crate::builder::{Builder, Error, Result, Val};
use crate::{Func, Op, OpId, Region, Value, ValueMap, ensure};

/// One activation of a function that is being replayed: what each of its values has become.
pub struct Frame<'s> {
    func: &'s Func,
    values: RefCell<ValueMap>,
}

impl<'s> Frame<'s> {
    pub fn new(func: &'s Func) -> Self {
        Self { func, values: RefCell::default() }
    }

    pub fn func(&self) -> &'s Func {
        self.func
    }

    pub fn lookup(&self, old: &[Value]) -> Vec<Value> {
        let values = self.values.borrow();
        old.iter().map(|old| values[old]).collect()
    }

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

    /// Copies an op as it is, with its declared types.
    pub fn copy(&self, b: &Builder, id: OpId) -> Vec<Value> {
        let point = b.point();
        let copy = b.func_mut().copy_op(point, self.func, id, &mut self.values.borrow_mut());
        b.results(copy).into_iter().map(|result| b.adopt(result.value()).value()).collect()
    }
}

/// Decides what becomes of each op of a function.
pub trait Walker {
    fn builder(&self) -> &Builder;

    /// Rebuilds a region's ops in place, on these arguments, and gives what it yields.
    fn region(&self, frame: &Frame, region: Region, args: &[Value]) -> Result<Vec<Value>>;

    /// Rebuilds a function's ops in place, on these arguments, and gives what it returns.
    fn call(&self, callee: &str, _args: &[Value]) -> Result<Vec<Value>> {
        Err(Error::unsupported(format!("@{callee} cannot be called here")))
    }
}

/// Rebuilds a `core` op by its rule, and its regions by the walker.
pub fn replay(walker: &dyn Walker, frame: &Frame, id: OpId) -> Result<Vec<Value>> {
    let b = walker.builder();
    let func = frame.func();
    let operands = b.vals(&frame.lookup(func.operands(id)));
    let regions = func.regions(id);
    let region = |position: usize, args: &[Val]| {
        Ok(b.vals(&walker.region(frame, regions[position], &Val::values(args))?))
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
            b.check(*condition, message, shown).map(|()| vec![])?
        }
        (Op::Fail { message }, shown) => return Err(b.fail(message, shown)),
        (Op::Dispatch { .. }, _) => return Ok(frame.copy(b, id)),
        (op, operands) => vec![b.op(op.clone(), operands)],
    };
    Ok(Val::values(&results))
}

//! `count-references`: inserts `loop.retain` and `loop.release`, so that each reference is given up
//! exactly once on every path.
//!
//! ```mlir
//! %a = loop.alloc %n                            %a = loop.alloc %n
//!                                               loop.retain %a
//! %b = loop.unique %a                     =>    %b = loop.unique %a
//! %x = kernel.read %a, 0                        %x = kernel.read %a, 0
//!                                               loop.release %a
//! return %b, %x                                 return %b, %x
//! ```
//!
//! A reference *moves* into an op that consumes it at its last use, as `%b` does here. So a list or
//! a buffer with a single owner is updated in place. Which operands an op consumes, and which of
//! its results hold a reference, is in its definition.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use tenon_ir::ops::{Control, ResultOwner};
use tenon_ir::{Diagnostic, Func, Level, NewOp, Op, OpId, Point, Region, Type, Value};

use crate::ownership::{consumed_operands, owning_results};
use crate::{Context, Pass};

type Values = SmallVec<[Value; 4]>;

pub(super) fn pass() -> Pass {
    Pass::on_functions("count-references", "Retains and releases buffers and lists", run)
        .at(Level::Uncounted..=Level::Uncounted)
        .lowering_to(Level::Buffer)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    // A function is given its lists, so that the body of a dispatch updates them in place. It only
    // borrows its buffers.
    let body = func.body();
    let mut given = Values::from_slice(func.args(body));
    given.retain(|arg| matches!(func.ty(*arg), Type::List(_) | Type::Optional(_)));

    let mut counter = Counter { func, retains: 0, releases: 0 };
    counter.balance_region(body, &given);
    context.count("retains", counter.retains);
    context.count("releases", counter.releases);
    Ok(())
}

struct Counter<'f> {
    func: &'f mut Func,
    retains: usize,
    releases: usize,
}

impl Counter<'_> {
    /// Balances a region that starts with one reference to each of `given`.
    fn balance_region(&mut self, region: Region, given: &[Value]) {
        let ops: Vec<_> = self.func.ops(region).collect();
        // The references of this region for which no use has been seen. The walk goes backwards, so
        // the first use that it sees is the last.
        let mut unused: FxHashSet<Value> = given.iter().copied().collect();
        for &id in &ops {
            unused.extend(owning_results(self.func, id));
        }
        for &id in ops.iter().rev() {
            self.balance_op(id, &mut unused);
        }
        for value in given.iter().filter(|value| unused.contains(value)) {
            self.release(*value, Point::Start(region), ops[0]);
        }
    }

    fn balance_op(&mut self, id: OpId, unused: &mut FxHashSet<Value>) {
        let unused_results: Values =
            owning_results(self.func, id).filter(|result| unused.contains(result)).collect();

        // A view lives on the reference of what it views.
        let consumed = consumed_operands(self.func, id);
        let mut borrowed = Values::new();
        collect_owners(self.func, id, consumed, &mut borrowed);
        let borrowed_last: Values =
            borrowed.iter().copied().filter(|owner| unused.remove(owner)).collect();

        for position in 0..consumed {
            let operand = self.func.operands(id)[position];
            let owner = self.func.underlying(operand);
            // This fails if the op also borrows the value, or has consumed it as an earlier
            // operand.
            let moves = unused.remove(&owner);
            if !moves && is_reference_counted(self.func, owner) {
                self.retain(operand, id);
            }
        }

        let dying = self.balance_nested_regions(id, borrowed_last);
        for value in dying.into_iter().chain(unused_results) {
            self.release(value, Point::After(id), id);
        }
    }

    /// Balances the regions of an op that is the last to use `dying`, and gives back those that
    /// are still to be released after it.
    fn balance_nested_regions(&mut self, id: OpId, dying: Values) -> Values {
        let regions = SmallVec::<[Region; 2]>::from_slice(self.func.regions(id));
        if *self.func.op(id) == Op::While {
            // The condition only borrows the carried values, which go on to the body or out of the
            // loop.
            let mut carried = Values::from_slice(self.func.args(regions[1]));
            carried.retain(|arg| self.func.ty(*arg).is_counted());
            self.balance_region(regions[0], &[]);
            self.balance_region(regions[1], &carried);
            dying
        } else if self.func.op(id).definition().control == Control::Flows {
            // Exactly one arm of a branch runs, and only once, so it can take the references over.
            for arm in regions {
                self.balance_region(arm, &dying);
            }
            Values::new()
        } else {
            for region in regions {
                self.balance_region(region, &[]);
            }
            dying
        }
    }

    fn retain(&mut self, value: Value, user: OpId) {
        let retain = NewOp::new(Op::Retain, &[value], self.func.loc(user));
        self.func.insert(Point::Before(user), retain);
        self.retains += 1;
    }

    fn release(&mut self, value: Value, at: Point, origin: OpId) {
        let release = NewOp::new(Op::Release, &[value], self.func.loc(origin));
        self.func.insert(at, release);
        self.releases += 1;
    }
}

/// Whether a value has a count at all. Constants and slots outlive every use.
fn is_reference_counted(func: &Func, value: Value) -> bool {
    let owner = func.producer(value).map(|(op, _)| op.definition().results);
    func.ty(value).is_counted() && owner != Some(ResultOwner::Program)
}

/// Adds the owner of each counted value that an op uses: its operands from `first_operand` on, and
/// all operands in its regions.
fn collect_owners(func: &Func, id: OpId, first_operand: usize, owners: &mut Values) {
    for &operand in &func.operands(id)[first_operand..] {
        if func.ty(operand).is_counted() {
            owners.push(func.underlying(operand));
        }
    }
    for &region in func.regions(id) {
        for nested in func.ops(region) {
            collect_owners(func, nested, 0, owners);
        }
    }
}

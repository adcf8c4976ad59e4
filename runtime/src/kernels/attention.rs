//! `core.attention`, in memory that does not grow with the sequence.
//!
//! The queries of all heads that share a key head are the *rows* of one problem, so that its keys
//! and values are read once for them all. A task takes a *block* of rows through the keys that any
//! of them sees, a *tile* at a time, with an online softmax: each row keeps its greatest score so
//! far, and rescales its sums when that grows.
//!
//! Blocks and tiles follow from the sizes alone, so no result depends on the threads.

mod block;
mod plan;
mod softmax;

pub use self::plan::{Attention, View};
use super::linking::{Kernel, Linker};
use super::plan::{Needs, Plan, Run};
use super::sizes::Sizes;
use super::{Error, ShouldStop};

#[derive(Debug)]
pub(super) struct AttentionKernel {
    zeroes_masked_rows: bool,
}

impl Kernel for AttentionKernel {
    type Plan = Attention;

    fn link(linker: &mut Linker) -> Result<Self, Error> {
        Ok(Self { zeroes_masked_rows: linker.description().flag("zeroes_masked_rows") })
    }

    fn plan_bytes(&self, _: &Sizes) -> usize {
        0
    }

    fn plan(&self, sizes: &Sizes, _: Option<ShouldStop>) -> Result<Attention, Error> {
        let inputs = std::array::from_fn(|input| View {
            extents: sizes.extents(input).try_into().expect("it is verified"),
            strides: sizes.strides(input).try_into().expect("it is verified"),
        });
        let plan = Attention::new(&inputs, self.zeroes_masked_rows)?;
        if sizes.destination() != [plan.batch, plan.heads, plan.queries, plan.value_size] {
            return Err(Error::Invalid("the destination does not fit the operands of attention"));
        }
        Ok(plan)
    }
}

impl Plan for Attention {
    fn needs(&self) -> &Needs {
        &self.needs
    }

    fn execute(&self, run: &mut Run) -> Result<(), Error> {
        let run = &*run;
        run.for_each(self.tasks(), &|worker, task| block::attend(self, run, worker, task))
    }
}

//! `core.attention`, in memory that does not grow with the sequence.
//!
//! The queries of all heads that share a key head are the *rows* of one problem, so that its keys
//! and values are read once for them all. A task takes a *block* of rows through the keys, a *tile*
//! at a time, with an online softmax: each row keeps its greatest score so far, and rescales its
//! sums when that grows. A tile is packed once for the block. Then each *group* of a few rows meets
//! those of its keys that the group sees, so that the scores stay in the first cache.
//!
//! A step of decoding has too few rows to occupy the threads. There each task takes a *share* of
//! the keys, and the shares are merged.
//!
//! All of these follow from the sizes alone, so no result depends on the threads.

mod block;
mod lookahead;
mod operands;
mod plan;
mod products;
mod scoring;
mod skipping;
mod softmax;
mod tasks;
mod vectors;

pub use self::plan::{Attention, Masking, View};
use super::linking::{Kernel, Linker};
use super::plan::{Needs, Plan, Run};
use super::sizes::Sizes;
use super::{Error, ShouldStop};

#[derive(Debug)]
pub(super) struct AttentionKernel {
    masking: Masking,
}

impl Kernel for AttentionKernel {
    type Plan = Attention;

    fn link(linker: &mut Linker) -> Result<Self, Error> {
        let description = linker.description();
        let masking = Masking {
            adds_fill: description.flag("adds_fill"),
            zeroes_masked_rows: description.flag("zeroes_masked_rows"),
            zeroes_nan_weights: description.flag("zeroes_nan_weights"),
            zeroes_unseen_weights: description.flag("zeroes_unseen_weights"),
        };
        Ok(Self { masking })
    }

    fn plan_bytes(&self, _: &Sizes) -> usize {
        0
    }

    fn plan(&self, sizes: &Sizes, _: Option<ShouldStop>) -> Result<Attention, Error> {
        let inputs = std::array::from_fn(|input| View {
            extents: sizes.extents(input).try_into().expect("it is verified"),
            strides: sizes.strides(input).try_into().expect("it is verified"),
        });
        let plan = Attention::new(&inputs, self.masking)?;
        if sizes.destination() != [plan.batch, plan.queries, plan.heads, plan.value_size] {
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
        tasks::attend(self, run)
    }
}

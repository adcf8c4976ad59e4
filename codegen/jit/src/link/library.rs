//! Links the library calls of an image, on several threads at once. For a large model, packing
//! their weights takes longer than all else that this crate does.

use std::hash::BuildHasher;
use std::sync::OnceLock;

use bytes::Bytes;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use tenon_runtime::exec::LibraryCall;
use tenon_runtime::kernels::{Constants, Operand, Origin, PackedWeights, Packing};
use tenon_runtime::threads::Threads;

use super::weights::Weights;
use crate::externals::Constant;
use crate::image::CallSite;

/// About how fast one thread packs, which tells how many are worth waking.
const PACKED_BYTES_PER_NANO: usize = 2;

/// Which calls are linked by one thread, in their order.
#[derive(PartialEq, Eq, Hash)]
enum Group {
    /// Those whose first constant has this hash. Apart, two of them could both pack it.
    Sharing(u64),
    /// Those that may draw on the budget, so that the same ones are packed every time, and those
    /// that have nothing to pack.
    Rest,
}

pub(super) fn link_all(
    sites: &[CallSite],
    constants: &[Constant],
    weights: &Weights,
    threads: &Threads,
) -> Result<Vec<LibraryCall>, String> {
    let calls: Vec<_> = sites.iter().map(|site| CallToLink { site, constants, weights }).collect();
    let mut groups = IndexMap::<Group, Vec<usize>, FxBuildHasher>::default();
    let mut bytes: usize = 0;
    for (number, call) in calls.iter().enumerate() {
        groups.entry(call.group()).or_default().push(number);
        for (_, constant) in call.constant_inputs() {
            bytes = bytes.saturating_add(constant.len() * constant.element().size());
        }
    }

    let linked: Vec<_> = calls.iter().map(|_| OnceLock::new()).collect();
    threads.for_each(groups.len(), (bytes / PACKED_BYTES_PER_NANO) as u64, &|_, task| {
        for &number in &groups[task] {
            linked[number].get_or_init(|| calls[number].link());
        }
    });
    linked.into_iter().map(|call| call.into_inner().expect("each call is in a group")).collect()
}

#[derive(Clone, Copy)]
struct CallToLink<'a> {
    site: &'a CallSite,
    /// Those of the whole image.
    constants: &'a [Constant],
    weights: &'a Weights,
}

impl<'a> CallToLink<'a> {
    fn link(mut self) -> Result<LibraryCall, String> {
        let description = &self.site.description;
        LibraryCall::link(description, &mut self)
            .map_err(|error| format!("a call of '{}': {error}", description.kernel))
    }

    fn constant_inputs(&self) -> impl Iterator<Item = (&'a Operand, &'a Constant)> {
        let constants = self.constants;
        let inputs = self.site.description.inputs.iter().zip(&self.site.constants);
        inputs.filter_map(move |(input, &id)| Some((input, &constants[id?.index()])))
    }

    fn group(&self) -> Group {
        let are_weights = self
            .constant_inputs()
            .all(|(input, constant)| self.weights.is_weight(constant, distinct_elements(input)));
        match self.constant_inputs().next() {
            Some((_, first)) if are_weights => Group::Sharing(FxBuildHasher.hash_one(first)),
            _ => Group::Rest,
        }
    }

    fn constant_behind(&self, input: usize) -> &'a Constant {
        let id = self.site.constants[input].expect("the description says that it is a constant");
        &self.constants[id.index()]
    }
}

/// How many elements an input has, not counting repeats along a batch axis.
fn distinct_elements(input: &Operand) -> usize {
    let batch_rank = input.extents.len().saturating_sub(2);
    let mut count: usize = 1;
    for (axis, &extent) in input.extents.iter().enumerate() {
        let repeats = axis < batch_rank && input.strides.get(axis) == Some(&Some(0));
        if !repeats {
            count = count.saturating_mul(extent.map_or(usize::MAX, |extent| extent as usize));
        }
    }
    count
}

impl Constants for CallToLink<'_> {
    fn packed(
        &mut self,
        input: usize,
        packing: Packing,
        make: &dyn Fn(Origin) -> Option<PackedWeights>,
    ) -> Option<PackedWeights> {
        self.weights.pack(self.constant_behind(input), packing, make)
    }

    fn unpacked(&mut self, input: usize) -> Option<Bytes> {
        // Library kernels read any alignment.
        self.weights.bytes_to_read(&self.constant_behind(input).value_to_keep()?, false)
    }
}

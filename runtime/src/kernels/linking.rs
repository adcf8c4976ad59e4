//! From the description of a call to something that makes its plans.

use std::any::Any;
use std::borrow::Cow;
use std::fmt::Debug;
use std::sync::Arc;

use bytes::Bytes;
use smallvec::SmallVec;
use tenon_element::ElementType;

use super::description::Description;
use super::error::Error;
use super::layout::span;
use super::pacer::ShouldStop;
use super::plan::Plan;
use super::sizes::Sizes;

/// A library kernel with the attributes and the packed weights of one call.
pub(crate) trait Kernel: Debug + Send + Sync + Sized + 'static {
    type Plan: Plan + 'static;

    /// Reads the description, which is that of a verified call, and packs what it can.
    fn link(linker: &mut Linker) -> Result<Self, Error>;

    /// The most memory that a plan for these sizes holds, beyond a fixed amount.
    fn plan_bytes(&self, sizes: &Sizes) -> usize;

    /// Plans a call whose destination is not empty.
    fn plan(&self, sizes: &Sizes, should_stop: Option<ShouldStop>) -> Result<Self::Plan, Error>;
}

/// A [`Kernel`] of any type.
pub(crate) trait Planner: Debug + Send + Sync {
    fn plan_bytes(&self, sizes: &Sizes) -> usize;

    /// A plan to keep.
    fn lasting_plan(&self, sizes: &Sizes) -> Result<Box<dyn Plan>, Error>;

    /// Lends a plan to `user`. It stays on the stack, since a run that plans must not allocate.
    fn lend_plan(
        &self,
        sizes: &Sizes,
        should_stop: Option<ShouldStop>,
        user: &mut dyn FnMut(&dyn Plan),
    ) -> Result<(), Error>;
}

impl<K: Kernel> Planner for K {
    fn plan_bytes(&self, sizes: &Sizes) -> usize {
        Kernel::plan_bytes(self, sizes)
    }

    fn lasting_plan(&self, sizes: &Sizes) -> Result<Box<dyn Plan>, Error> {
        Ok(Box::new(self.plan(sizes, None)?))
    }

    fn lend_plan(
        &self,
        sizes: &Sizes,
        should_stop: Option<ShouldStop>,
        user: &mut dyn FnMut(&dyn Plan),
    ) -> Result<(), Error> {
        // By reference, since a plan is too large to move for nothing.
        match &self.plan(sizes, should_stop) {
            Ok(plan) => user(plan),
            Err(error) => return Err(*error),
        }
        Ok(())
    }
}

/// A constant in the layout that one kernel reads. Only that kernel knows its type.
pub trait Packed: Any + Send + Sync {
    /// The bytes from which the kernel restores it, in this or another process. It has more parts
    /// once a plan has derived another form from it.
    fn parts(&self) -> Vec<Cow<'_, [u8]>>;
}

pub type PackedWeights = Arc<dyn Packed>;

/// What packed weights are made from.
pub enum Origin<'a> {
    /// The bytes of the whole constant.
    Constant(&'a [u8]),
    /// The [parts](Packed::parts) of an equal packing of an equal constant, as this build made them
    /// for this target. Each starts on a cache line.
    Parts(&'a [Bytes]),
}

/// How a constant is packed. Calls that ask for equal packings of one constant can share the
/// result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Packing {
    kernel: String,
    /// Those of the destination and of each input.
    elements: SmallVec<[ElementType; 4]>,
    /// Whatever else the kernel's layout depends on.
    settings: Vec<i64>,
    offset: i64,
    extents: Vec<usize>,
    strides: Vec<isize>,
}

impl Packing {
    /// How many elements are packed, unless that overflows.
    pub fn element_count(&self) -> Option<usize> {
        self.extents.iter().try_fold(1_usize, |count, &extent| count.checked_mul(extent))
    }
}

/// The constants behind the inputs of one call. Whoever links it has them, and decides what is
/// shared and what it can afford.
pub trait Constants {
    /// The constant behind an input in packed form: from an earlier call with an equal `packing`,
    /// or else what `make` gives. `None` leaves it unpacked.
    fn packed(
        &mut self,
        input: usize,
        packing: Packing,
        make: &dyn Fn(Origin) -> Option<PackedWeights>,
    ) -> Option<PackedWeights>;

    /// The bytes of the constant behind an input. `None` for want of memory.
    fn unpacked(&mut self, input: usize) -> Option<Bytes>;
}

/// What a kernel is linked with.
pub(crate) struct Linker<'a> {
    description: &'a Description,
    constants: &'a mut dyn Constants,
    packed_inputs: SmallVec<[usize; 2]>,
}

impl<'a> Linker<'a> {
    pub fn new(description: &'a Description, constants: &'a mut dyn Constants) -> Self {
        Self { description, constants, packed_inputs: SmallVec::new() }
    }

    pub fn description(&self) -> &'a Description {
        self.description
    }

    pub(super) fn link<K: Kernel>(&mut self) -> Result<Box<dyn Planner>, Error> {
        Ok(Box::new(K::link(self)?))
    }

    /// Packs a view of an input, if that is a constant. `pack` is given bytes that start with the
    /// lowest element of the view, and may depend on nothing but those, the view, the call's
    /// element types and `settings`. `restore` is given the parts of what `pack` once made.
    ///
    /// Without a result, each run is given the input like any other.
    pub(super) fn pack<T: Packed>(
        &mut self,
        input: usize,
        (extents, strides): (&[usize], &[isize]),
        settings: &[i64],
        pack: impl Fn(&[u8]) -> Result<Arc<T>, Error>,
        restore: impl Fn(&[Bytes]) -> Result<T, Error>,
    ) -> Option<Arc<T>> {
        let Description { kernel, destination, inputs, .. } = self.description;
        let offset = inputs[input].constant_offset?;
        let size = inputs[input].element.size();
        let first_byte = (offset as isize).checked_mul(size as isize)?;
        let lowest_byte = first_byte.checked_add(span(extents, strides, size).ok()?.start)?;
        let lowest_byte = usize::try_from(lowest_byte).ok()?;

        let operands = [destination].into_iter().chain(inputs);
        let packing = Packing {
            kernel: kernel.clone(),
            elements: operands.map(|operand| operand.element).collect(),
            settings: settings.to_vec(),
            offset,
            extents: extents.to_vec(),
            strides: strides.to_vec(),
        };
        let make = |origin: Origin| -> Option<PackedWeights> {
            Some(match origin {
                Origin::Constant(bytes) => pack(bytes.get(lowest_byte..)?).ok()?,
                Origin::Parts(parts) => Arc::new(restore(parts).ok()?),
            })
        };
        let packed: Arc<dyn Any + Send + Sync> = self.constants.packed(input, packing, &make)?;
        self.packed_inputs.push(input);
        Some(packed.downcast().expect("a kernel packs into one type"))
    }

    /// Each constant input that has not been packed, by its position, with the constant's bytes.
    pub fn unpacked_constants(self) -> Result<Vec<(usize, Bytes)>, Error> {
        let mut unpacked = Vec::new();
        for (input, operand) in self.description.inputs.iter().enumerate() {
            if operand.constant_offset.is_some() && !self.packed_inputs.contains(&input) {
                unpacked.push((input, self.constants.unpacked(input).ok_or(Error::OutOfMemory)?));
            }
        }
        Ok(unpacked)
    }
}

//! Values as compiled code receives them: [in words](super::layout).
//!
//! Each method replaces the words by those of some values, and fails unless these have the types
//! that the code expects. Compiled code relies on that check, and on nothing else in safe code.

use smallvec::SmallVec;

use super::Result;
use super::boundary::import_input;
use super::heap::{Block, Heap};
use super::object::{Contents, Object};
use super::runtime_type::RuntimeType;
use super::tensor::{BoxedTensor, HostTensor};
use super::view::View;
use crate::host::{RunError, Value};

/// The operands or results of a call.
pub(super) type Objects<'r> = SmallVec<[Object<'r>; 8]>;

/// The word of a buffer that has no owner.
const NO_OWNER: usize = 0;

/// Whether words hold a reference of their own.
#[derive(Clone, Copy, PartialEq)]
enum Ownership {
    Given,
    Borrowed,
}

#[derive(Default)]
pub(super) struct Words(Vec<u64>);

impl Words {
    #[inline]
    pub fn as_ptr(&self) -> *const u64 {
        self.0.as_ptr()
    }

    #[inline]
    pub fn set_scalar(&mut self, bits: u64) {
        self.0.clear();
        self.0.push(bits);
    }

    /// A routine's result, with a reference of its own.
    #[inline]
    pub fn set_tensor<'r>(
        &mut self,
        heap: &mut Heap<'r>,
        view: &View<'_, 'r>,
        ty: &RuntimeType,
    ) -> Result<()> {
        self.0.clear();
        if ty.is_ranked() {
            return self.push_ranked(view, ty, Ownership::Given);
        }
        ty.check_tensor(view)?;
        let boxed = Object::from(BoxedTensor::new(heap, view)?);
        self.0.push(boxed.address() as u64);
        Ok(())
    }

    /// A routine's result, with a reference of its own.
    pub fn set_object(&mut self, object: &Object, ty: &RuntimeType) -> Result<()> {
        self.0.clear();
        self.push_object(object, ty, Ownership::Given)
    }

    /// The results of a dispatch, in exchange for the references to them.
    pub fn set_results<'r>(
        &mut self,
        heap: &mut Heap<'r>,
        results: Objects<'r>,
        types: &[RuntimeType],
    ) -> Result<()> {
        self.begin(results.len(), types)?;
        for (result, ty) in results.into_iter().zip(types) {
            self.push_object(&result, ty, Ownership::Given)?;
            result.release(heap);
        }
        Ok(())
    }

    /// The arguments of a dispatch's body. The words borrow from the objects that are handed back.
    pub fn set_arguments<'r>(
        &mut self,
        arguments: Objects<'r>,
        types: &[RuntimeType],
    ) -> Result<Objects<'r>> {
        self.begin(arguments.len(), types)?;
        let mut borrowed = Objects::new();
        for (argument, ty) in arguments.into_iter().zip(types) {
            self.push_argument(argument, ty, &mut borrowed)?;
        }
        Ok(borrowed)
    }

    /// The arguments of the entry function. The words borrow from the inputs, and from the objects
    /// that are added to `borrowed`.
    #[inline]
    pub fn set_inputs<'r>(
        &mut self,
        heap: &mut Heap<'r>,
        inputs: &'r [Value<'r>],
        types: &[RuntimeType],
        borrowed: &mut Objects<'r>,
    ) -> Result<()> {
        self.begin(inputs.len(), types)?;
        for (input, ty) in inputs.iter().zip(types) {
            if let Value::Tensor(tensor) = input
                && ty.is_ranked()
            {
                // The common case needs no box.
                let tensor = HostTensor::borrow(heap, tensor);
                self.push_ranked(&tensor.view(), ty, Ownership::Borrowed)?;
                tensor.release(heap);
            } else {
                self.push_argument(import_input(heap, input)?, ty, borrowed)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn begin(&mut self, count: usize, types: &[RuntimeType]) -> Result<()> {
        if count != types.len() {
            let expected = types.len();
            return Err(RunError::internal(format_args!(
                "expected {expected} values, but got {count}"
            )));
        }
        self.0.clear();
        Ok(())
    }

    /// The reference to `argument` goes to the callee, or else to `borrowed`.
    fn push_argument<'r>(
        &mut self,
        argument: Object<'r>,
        ty: &RuntimeType,
        borrowed: &mut Objects<'r>,
    ) -> Result<()> {
        self.push_object(&argument, ty, Ownership::Borrowed)?;
        if !ty.is_given_to_callee() {
            borrowed.push(argument);
        }
        Ok(())
    }

    fn push_object(
        &mut self,
        object: &Object,
        ty: &RuntimeType,
        ownership: Ownership,
    ) -> Result<()> {
        if let Contents::Tensor(view) = object.contents()
            && ty.is_ranked()
        {
            return self.push_ranked(view, ty, ownership);
        }
        ty.check_object(object)?;
        let address = match ownership {
            Ownership::Given => object.retain().address(),
            Ownership::Borrowed => object.address(),
        };
        self.0.push(address as u64);
        Ok(())
    }

    /// Appends a scalar or a buffer.
    #[inline]
    fn push_ranked(&mut self, view: &View, ty: &RuntimeType, ownership: Ownership) -> Result<()> {
        if ty.accepts_as_scalar(view) {
            self.0.push(scalar_bits(view.bytes()));
            return Ok(());
        }
        ty.check_tensor(view)?;
        let owner = match ownership {
            Ownership::Given => view.owner().map_or(NO_OWNER, |owner| owner.retain().address()),
            Ownership::Borrowed => view.owner().map_or(NO_OWNER, Block::address),
        };
        self.0.extend([view.data().expose_provenance() as u64, owner as u64]);
        // A loop, as extending by a slice would call `memcpy` for a word or two.
        for &extent in view.shape() {
            self.0.push(extent as u64);
        }
        Ok(())
    }
}

/// The bits of one element, without the call that copying a variable length would take.
#[inline]
fn scalar_bits(element: &[u8]) -> u64 {
    if let Ok(bytes) = element.try_into() {
        u64::from_le_bytes(bytes)
    } else if let Ok(bytes) = element.try_into() {
        u32::from_le_bytes(bytes).into()
    } else {
        element.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }
}

//! How values pass between the host and compiled code: as arguments and results, and through
//! `core.dispatch`.

use bytes::Bytes;
use smallvec::SmallVec;

use super::context::Context;
use super::heap::Block;
use super::list::List;
use super::object::Object;
use super::view::View;
use super::{Result, RuntimeType};
use crate::host::{self, Controls, Reservation, RunError, Tensor, Value, aligned_bytes};

type Extents<T> = SmallVec<[T; 8]>;

/// A result of up to this many words is cheaper to copy than to lend.
const COPIED_WORDS: usize = 16;
/// What an item of a host list takes besides large elements: its slot, a small copy, and that
/// copy's count and owner.
const BYTES_PER_HOST_ITEM: usize = size_of::<Option<Tensor>>() + 8 * COPIED_WORDS + 48;
/// How many items of a list go to the host between two polls.
const ITEMS_PER_POLL: usize = 1 << 12;

/// Who keeps the memory of a host tensor alive.
#[derive(Clone, Copy)]
enum Keeper {
    Caller,
    Run,
}

/// Which items of a list a host value has.
#[derive(Clone, Copy)]
pub(super) enum Items {
    All,
    /// Those of [`List::witnesses`].
    Witnesses,
}

impl Context {
    /// Makes the words of the entry function's arguments, and notes the `lent` objects to release
    /// when it has returned.
    #[inline]
    pub(super) fn push_arguments(
        &mut self,
        inputs: &[Value],
        patterns: &[RuntimeType],
        lent: &mut SmallVec<[Block; 4]>,
    ) -> Result<()> {
        self.begin_words(inputs.len(), patterns)?;
        for (value, pattern) in inputs.iter().zip(patterns) {
            if let (Value::Tensor(tensor), RuntimeType::Tensor(_, Some(_))) = (value, pattern) {
                self.with_view(tensor, Keeper::Caller, |context, view| {
                    context.push_tensor(view, pattern)
                })?;
            } else {
                let object = self.import(value, Keeper::Caller)?;
                self.push_object(object, pattern)?;
                self.heap.release(Some(object));
                if !pattern.is_given_to_callee() {
                    lent.push(object);
                }
            }
        }
        Ok(())
    }

    /// An object, with one reference, that keeps a result of a dispatch alive.
    pub(super) fn import_result(&mut self, value: &Value) -> Result<Block> {
        self.import(value, Keeper::Run)
    }

    #[inline]
    fn with_view<T>(
        &mut self,
        tensor: &Tensor,
        keeper: Keeper,
        then: impl FnOnce(&mut Self, &View) -> Result<T>,
    ) -> Result<T> {
        let (data, owner) = match keeper {
            Keeper::Caller => (tensor.bytes().as_ptr(), self.lasting.retain()),
            Keeper::Run => {
                let kept = tensor.clone().into_owned();
                (kept.bytes().as_ptr(), self.heap.adopt(kept)?)
            }
        };
        let shape: Extents<i64> = tensor.shape().iter().map(|&extent| extent as i64).collect();
        let outcome =
            then(self, &View::new(tensor.element_type(), &shape, data.cast_mut(), Some(owner)));
        self.heap.release(Some(owner));
        outcome
    }

    fn import(&mut self, value: &Value, keeper: Keeper) -> Result<Block> {
        match value {
            Value::Tensor(tensor) => {
                self.with_view(tensor, keeper, |context, view| context.heap.box_tensor(view))
            }
            Value::List(given) => {
                let mut list =
                    List::new(given.element_type(), given.slots().len() as i64, given.declared())?;
                for (position, item) in given.slots().iter().enumerate() {
                    let Some(item) = item else { continue };
                    self.with_view(item, keeper, |context, view| {
                        list.share(&mut context.heap, position, view)
                    })?;
                }
                self.heap.box_list(list)
            }
            Value::Optional(inner) => {
                let inner = inner.as_ref().map(|inner| self.import(inner, keeper)).transpose()?;
                self.heap.box_optional(inner)
            }
        }
    }

    /// A result, in exchange for the reference that `view` holds.
    #[inline]
    pub(super) fn export_tensor(&mut self, view: &View) -> Result<Tensor<'static>> {
        let size = view.size();
        let is_worth_lending = |owner: &Block| {
            size > 8 * COPIED_WORDS && owner.is_writable() && size >= owner.size() / 4
        };
        if let Some(owner) = view.owner.filter(is_worth_lending) {
            return shared(view, Bytes::from_owner(self.heap.lend(owner, view.data, size)));
        }
        let bytes = match view.owner.map(Block::object) {
            _ if size <= 8 * COPIED_WORDS => small_copy(view),
            Some(Object::Foreign(tensor)) if !view.owner.is_some_and(Block::is_shared) => {
                tensor.shared_bytes().slice_ref(view.elements())
            }
            _ => {
                let copy = self.heap.copy(view)?;
                self.heap.release(view.owner);
                return self.export_tensor(&copy);
            }
        };
        self.heap.release(view.owner);
        shared(view, bytes)
    }

    /// A result, in exchange for a reference to `block`.
    pub(super) fn export_object(&mut self, block: Block) -> Result<Value<'static>> {
        // However small the items are, the host's list takes memory for each.
        let list_bytes = list_length(block).saturating_mul(BYTES_PER_HOST_ITEM);
        self.heap.charge_result(list_bytes)?;
        let _reservation = Reservation::new(list_bytes)?;

        let controls = self.environment().controls;
        let value =
            to_host(block, !block.is_shared(), Items::All, controls, &mut |view, holder| {
                self.export_tensor(&holder.map_or_else(|| view.retained(), Block::take_view))
            });
        self.heap.release(Some(block));
        value
    }
}

/// The number of slots of the list that an object is or holds; 0 if there is none.
fn list_length(block: Block) -> usize {
    match block.object() {
        Object::List(list) => list.len,
        Object::Optional(Some(inner)) => list_length(inner),
        _ => 0,
    }
}

/// A value that is valid for as long as the object.
pub(super) fn borrow_object(
    block: Block,
    items: Items,
    controls: &Controls,
) -> Result<Value<'static>> {
    to_host(block, false, items, controls, &mut |view, _| {
        Tensor::from_valid_bytes(view.element, &host_shape(view), view.elements())
            .map_err(RunError::internal)
    })
}

/// The host value that has the structure of an object, with what `tensor` makes of each view. Where
/// the caller has the `sole` way to reach a view, `tensor` is also given its box, and may empty
/// that.
fn to_host(
    block: Block,
    sole: bool,
    items: Items,
    controls: &Controls,
    tensor: &mut dyn FnMut(&View, Option<Block>) -> Result<Tensor<'static>>,
) -> Result<Value<'static>> {
    let is_sole = |inner: &Block| sole && !inner.is_shared();
    Ok(match block.object() {
        Object::Tensor(view) => tensor(&{ *view }, sole.then_some(block))?.into(),
        Object::List(list) => {
            let mut slots = Vec::new();
            match items {
                Items::Witnesses => {
                    for item in list.witnesses() {
                        slots.push(Some(tensor(&item, None)?));
                    }
                }
                Items::All => {
                    slots.try_reserve_exact(list.len).map_err(|_| RunError::allocation(None))?;
                    for position in 0..list.len {
                        if (position + 1).is_multiple_of(ITEMS_PER_POLL) {
                            controls.poll()?;
                        }
                        let holder = list.boxed(position).filter(is_sole);
                        slots.push(
                            list.item(position).map(|item| tensor(&item, holder)).transpose()?,
                        );
                    }
                }
            }
            host::List::from_parts(list.element(), list.declared(), slots).into()
        }
        Object::Optional(None) => Value::Optional(None),
        Object::Optional(Some(inner)) => {
            Value::Optional(Some(to_host(inner, is_sole(&inner), items, controls, tensor)?.into()))
        }
        Object::Memory | Object::Foreign(_) => unreachable!("plain memory is not a value"),
    })
}

fn small_copy(view: &View) -> Bytes {
    let mut words = [0u64; COPIED_WORDS];
    let size = view.size();
    bytemuck::cast_slice_mut::<_, u8>(&mut words)[..size].copy_from_slice(view.elements());
    let mut bytes = aligned_bytes(words);
    bytes.truncate(size);
    bytes
}

#[inline]
fn shared(view: &View, bytes: Bytes) -> Result<Tensor<'static>> {
    Tensor::from_shared(view.element, &host_shape(view), bytes).map_err(RunError::internal)
}

#[inline]
fn host_shape(view: &View) -> Extents<usize> {
    view.shape().iter().map(|&extent| extent as usize).collect()
}

//! How values pass between the host and a run's memory: as inputs and results, and through a
//! `core.dispatch` whose body is not native.
//!
//! Nothing is copied on the way in. On the way out a large tensor's block is lent to the caller if
//! nothing else has it, and otherwise its elements are copied.

use bytes::Bytes;
use smallvec::SmallVec;

use super::Result;
use super::heap::Heap;
use super::list::List;
use super::object::{BoxedList, Contents, Object, OwnedContents};
use super::tensor::{BoxedTensor, HostTensor};
use super::view::{OwnedView, View};
use crate::host::{self, Controls, Reservation, RunError, Tensor, Value, aligned_bytes};

/// A result of up to this many bytes is cheaper to copy than to lend.
const MAX_COPIED_BYTES: usize = 128;
/// A result is not lent if it would keep a block of more than this many times its size alive.
const MAX_LENT_EXCESS: usize = 4;
/// What an item of a host list takes besides large elements: its slot, a small copy, and that
/// copy's count and owner.
const BYTES_PER_HOST_ITEM: usize = size_of::<Option<Tensor>>() + MAX_COPIED_BYTES + 48;
/// How many items of a list go to the host between two polls.
const ITEMS_PER_POLL: usize = 1 << 12;

/// An object that borrows the elements of an input.
pub(super) fn import_input<'r>(heap: &mut Heap<'r>, input: &'r Value<'r>) -> Result<Object<'r>> {
    import(heap, input, |heap, tensor| Ok(HostTensor::borrow(heap, tensor)))
}

/// An object that keeps a result of a dispatch alive.
pub(super) fn import_result<'r>(heap: &mut Heap<'r>, result: &Value) -> Result<Object<'r>> {
    import(heap, result, HostTensor::adopt)
}

/// `keep_alive` gives each tensor its owner.
fn import<'v, 'r>(
    heap: &mut Heap<'r>,
    value: &'v Value<'v>,
    keep_alive: fn(&mut Heap<'r>, &'v Tensor<'v>) -> Result<HostTensor<'r>>,
) -> Result<Object<'r>> {
    match value {
        Value::Tensor(tensor) => {
            let tensor = keep_alive(heap, tensor)?;
            let boxed = BoxedTensor::new(heap, &tensor.view())?;
            tensor.release(heap);
            Ok(boxed.into())
        }
        Value::List(given) => Ok(import_list(heap, given, keep_alive)?.into()),
        Value::Optional(None) => Object::optional(heap, None),
        Value::Optional(Some(inner)) => {
            let inner = import(heap, inner, keep_alive)?;
            Object::optional(heap, Some(inner))
        }
    }
}

fn import_list<'v, 'r>(
    heap: &mut Heap<'r>,
    given: &'v host::List<'v>,
    keep_alive: fn(&mut Heap<'r>, &'v Tensor<'v>) -> Result<HostTensor<'r>>,
) -> Result<BoxedList<'r>> {
    let nested = given.nested().unwrap_or_default();
    let len = given.slots().len().max(nested.len());
    let mut list = List::new(given.element_type(), len as i64, given.declared())?;
    for (position, slot) in given.slots().iter().enumerate() {
        let Some(item) = slot else { continue };
        let item = keep_alive(heap, item)?;
        list.set_shared(heap, position, &item.view())?;
        item.release(heap);
    }
    for (position, slot) in nested.iter().enumerate() {
        let Some(item) = slot else { continue };
        let item = import_list(heap, item, keep_alive)?;
        list.set_nested(heap, position as i64, item)?;
    }
    BoxedList::new(heap, list)
}

/// A result, in exchange for the reference to its elements.
#[inline]
pub(super) fn export_tensor<'r>(
    heap: &mut Heap<'r>,
    tensor: OwnedView<'_, 'r>,
) -> Result<Tensor<'static>> {
    let element = tensor.view().element();
    let shape = host_shape(tensor.view());
    let bytes = export_bytes(heap, tensor)?;
    Tensor::from_shared(element, &shape, bytes).map_err(RunError::internal)
}

#[inline]
fn export_bytes<'r>(heap: &mut Heap<'r>, tensor: OwnedView<'_, 'r>) -> Result<Bytes> {
    let view = tensor.view();
    let size = view.size();
    let sole_owner = view.owner().filter(|owner| !owner.is_shared());
    let fills_its_block = sole_owner.is_some_and(|owner| size >= owner.size() / MAX_LENT_EXCESS);

    let bytes = if size <= MAX_COPIED_BYTES {
        small_copy(view.bytes())
    } else if tensor.is_writable() && fills_its_block {
        return Ok(Bytes::from_owner(tensor.lend(heap)));
    } else if let Some(foreign) = sole_owner.and_then(|owner| owner.as_foreign()) {
        foreign.shared_bytes().slice_ref(view.bytes())
    } else {
        Bytes::from_owner(view.copy(heap)?.lend(heap))
    };
    tensor.release(heap);
    Ok(bytes)
}

/// A result, in exchange for the reference to it.
pub(super) fn export_object<'r>(heap: &mut Heap<'r>, object: Object<'r>) -> Result<Value<'static>> {
    Ok(match object.into_contents(heap) {
        OwnedContents::Tensor(tensor) => tensor.unbox(heap, export_tensor)?.into(),
        OwnedContents::List(list) => export_list(heap, list)?.into(),
        OwnedContents::Optional(None) => Value::Optional(None),
        OwnedContents::Optional(Some(inner)) => {
            Value::Optional(Some(export_object(heap, inner)?.into()))
        }
    })
}

fn export_list<'r>(heap: &mut Heap<'r>, mut list: BoxedList<'r>) -> Result<host::List<'static>> {
    // However small the items are, the host's list takes memory for each.
    let host_bytes = list.len().saturating_mul(BYTES_PER_HOST_ITEM);
    heap.charge_result(host_bytes)?;
    let _reservation = Reservation::new(host_bytes)?;

    if list.is_nested() {
        let slots = collect_slots(list.len(), heap.controls(), |position| {
            // Lists that share their items can stand for more than any run could go through.
            heap.controls().poll()?;
            list.nested_item(position).map(|item| export_list(heap, item.retain())).transpose()
        })?;
        list.release(heap);
        return Ok(host::List::from_nested(slots));
    }
    let slots = collect_slots(list.len(), heap.controls(), |position| {
        // With the list's own reference to an item, its block can be lent.
        if let Some(boxed) = list.get_mut().and_then(|list| list.take_boxed(position)) {
            return boxed.unbox(heap, export_tensor).map(Some);
        }
        list.item(position).map(|item| export_tensor(heap, item.retain())).transpose()
    })?;
    let exported = host::List::from_parts(list.element(), list.declared(), slots);
    list.release(heap);
    Ok(exported)
}

/// Which items of a list a borrowed value has.
#[derive(Clone, Copy)]
pub(super) enum Items {
    All,
    /// Those of [`List::witnesses`].
    Witnesses,
}

/// A host value that borrows the elements of an object.
pub(super) fn borrow_object<'a>(
    object: &'a Object,
    items: Items,
    controls: &Controls,
) -> Result<Value<'a>> {
    Ok(match object.contents() {
        Contents::Tensor(view) => borrow_tensor(view)?.into(),
        Contents::List(list) => borrow_list(list, items, controls, &mut 0)?.into(),
        Contents::Optional(None) => Value::Optional(None),
        Contents::Optional(Some(inner)) => {
            Value::Optional(Some(borrow_object(inner, items, controls)?.into()))
        }
    })
}

/// `nested_bytes` counts the memory of the host's inner lists. One list may be in many slots, so that
/// can be far more than the run holds.
fn borrow_list<'a>(
    list: &'a List,
    items: Items,
    controls: &Controls,
    nested_bytes: &mut usize,
) -> Result<host::List<'a>> {
    if list.is_nested() {
        let slots = collect_slots(list.len(), controls, |position| {
            controls.poll()?;
            let item = list.nested_item(position);
            let slots = item.map_or(0, |item| match items {
                Items::Witnesses if !item.is_nested() => item.witnesses().count(),
                Items::Witnesses | Items::All => item.len(),
            });
            let bytes = slots.saturating_add(1).saturating_mul(size_of::<Option<Value>>());
            *nested_bytes = nested_bytes.saturating_add(bytes);
            controls.admit(0, *nested_bytes)?;
            item.map(|item| borrow_list(item, items, controls, nested_bytes)).transpose()
        })?;
        return Ok(host::List::from_nested(slots));
    }
    let slots = match items {
        Items::All => collect_slots(list.len(), controls, |position| {
            list.item(position).map(|item| borrow_tensor(&item)).transpose()
        })?,
        Items::Witnesses => {
            let witnesses = list.witnesses().map(|item| borrow_tensor(&item).map(Some));
            witnesses.collect::<Result<_>>()?
        }
    };
    Ok(host::List::from_parts(list.element(), list.declared(), slots))
}

pub(super) fn borrow_tensor<'a>(view: &View<'a, '_>) -> Result<Tensor<'a>> {
    Tensor::from_valid_bytes(view.element(), &host_shape(view), view.bytes())
        .map_err(RunError::internal)
}

/// The slots of a host list, which may be too many to allocate or to make without a poll.
fn collect_slots<T>(
    len: usize,
    controls: &Controls,
    mut slot: impl FnMut(usize) -> Result<Option<T>>,
) -> Result<Vec<Option<T>>> {
    let mut slots = Vec::new();
    slots.try_reserve_exact(len).map_err(|_| RunError::allocation(None))?;
    for position in 0..len {
        if (position + 1).is_multiple_of(ITEMS_PER_POLL) {
            controls.poll()?;
        }
        slots.push(slot(position)?);
    }
    Ok(slots)
}

/// Takes one allocation, which is aligned for any element.
fn small_copy(bytes: &[u8]) -> Bytes {
    let mut words = [0u64; MAX_COPIED_BYTES / size_of::<u64>()];
    bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
    let mut copy = aligned_bytes(words);
    copy.truncate(bytes.len());
    copy
}

#[inline]
fn host_shape(view: &View) -> SmallVec<[usize; 8]> {
    view.shape().iter().map(|&extent| extent as usize).collect()
}

//! How values pass between the host and compiled code: as arguments and results, and through `core.dispatch`.

use bytes::Bytes;
use smallvec::SmallVec;

use super::context::Context;
use super::heap::Block;
use super::list::List;
use super::object::Object;
use super::view::View;
use super::{Pattern, Result, fail};
use crate::host::{self, Run, RunError, Tensor, Value, aligned_bytes};

type Extents<T> = SmallVec<[T; 8]>;

/// A result of up to this many words is cheaper to copy than to lend.
const COPIED_WORDS: usize = 16;

/// Who keeps the memory of a host tensor alive.
#[derive(Clone, Copy)]
enum Keeper {
    Caller,
    Run,
}

impl Context {
    /// Makes the words of the entry function's arguments, and notes the `objects` to release when it has returned.
    #[inline]
    pub(super) fn push_arguments(
        &mut self,
        inputs: &[Value],
        patterns: &[Pattern],
        objects: &mut SmallVec<[Block; 4]>,
    ) -> Result<()> {
        self.push_values(inputs, patterns, Keeper::Caller, |object| objects.push(object))
    }

    /// Calls the dispatcher on the values that were handed out, and makes the words of its results.
    pub(super) fn dispatch(&mut self, site: usize, patterns: &[Pattern]) -> Result<()> {
        let environment = self.environment();
        let mut run = Run::new(environment.controls);
        (run.random, run.memory_held) = (self.random.clone(), self.heap.used);
        let results = environment.dispatcher.dispatch(site, &self.values, &mut run);
        self.values.clear();
        self.random = run.random;
        self.push_values(&results?, patterns, Keeper::Run, drop)
    }

    /// The words hold a reference to each object, which is also shown to `note`.
    #[inline]
    fn push_values(
        &mut self,
        values: &[Value],
        patterns: &[Pattern],
        keeper: Keeper,
        mut note: impl FnMut(Block),
    ) -> Result<()> {
        if values.len() != patterns.len() {
            fail!("expected {} values, but got {}", patterns.len(), values.len());
        }
        self.words.clear();
        for (value, pattern) in values.iter().zip(patterns) {
            if let (Value::Tensor(tensor), Pattern::Tensor(_, Some(_))) = (value, pattern) {
                self.with_view(tensor, keeper, |context, view| context.push_tensor(view, pattern))?;
            } else {
                let object = self.import(value, keeper)?;
                self.push_object(object, pattern)?;
                self.heap.release(Some(object));
                note(object);
            }
        }
        Ok(())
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
        let outcome = then(self, &View::new(tensor.element_type(), &shape, data.cast_mut(), Some(owner)));
        self.heap.release(Some(owner));
        outcome
    }

    fn import(&mut self, value: &Value, keeper: Keeper) -> Result<Block> {
        match value {
            Value::Tensor(tensor) => self.with_view(tensor, keeper, |context, view| context.heap.box_tensor(view)),
            Value::List(given) => {
                let mut list = List::new(given.element_type(), given.slots().len() as i64, given.declared())?;
                for (position, item) in given.slots().iter().enumerate() {
                    let Some(item) = item else { continue };
                    self.with_view(item, keeper, |context, view| list.share(&mut context.heap, position, view))?;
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
        let is_worth_lending =
            |owner: &Block| size > 8 * COPIED_WORDS && owner.is_writable() && size >= owner.size() / 4;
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
        let value = to_host(block, !block.is_shared(), &mut |view, holder| {
            self.export_tensor(&holder.map_or_else(|| view.retained(), Block::take_view))
        });
        self.heap.release(Some(block));
        value
    }
}

/// A tensor that is valid for as long as the memory of `view`, or that is a copy of a scalar.
pub(super) fn borrow_tensor(view: &View) -> Result<Tensor<'static>> {
    if view.rank == 0 {
        return shared(view, small_copy(view));
    }
    Tensor::from_bytes(view.element, &host_shape(view), view.elements()).map_err(layout_error)
}

/// A value that is valid for as long as the object.
pub(super) fn borrow_object(block: Block) -> Result<Value<'static>> {
    to_host(block, false, &mut |view, _| borrow_tensor(view))
}

/// The host value that has the structure of an object, with what `tensor` makes of each view. Where the caller has the
/// `sole` way to reach a view, `tensor` is also given its box, and may empty that.
fn to_host(
    block: Block,
    sole: bool,
    tensor: &mut dyn FnMut(&View, Option<Block>) -> Result<Tensor<'static>>,
) -> Result<Value<'static>> {
    let is_sole = |inner: &Block| sole && !inner.is_shared();
    Ok(match block.object() {
        Object::Tensor(view) => tensor(&{ *view }, sole.then_some(block))?.into(),
        Object::List(list) => {
            let mut slots = Vec::new();
            slots.try_reserve_exact(list.len).map_err(|_| RunError::allocation(None))?;
            for position in 0..list.len {
                slots.push(
                    list.item(position).map(|item| tensor(&item, list.boxed(position).filter(is_sole))).transpose()?,
                );
            }
            host::List::from_parts(list.element(), list.declared(), slots).into()
        }
        Object::Optional(inner) => {
            Value::Optional(inner.map(|inner| to_host(inner, is_sole(&inner), tensor)).transpose()?.map(Box::new))
        }
        Object::Memory | Object::Foreign(_) => unreachable!("plain memory is not a value"),
    })
}

fn small_copy(view: &View) -> Bytes {
    let (mut words, size) = ([0u64; COPIED_WORDS], view.size());
    bytemuck::cast_slice_mut::<_, u8>(&mut words)[..size].copy_from_slice(view.elements());
    let mut bytes = aligned_bytes(words);
    bytes.truncate(size);
    bytes
}

#[inline]
fn shared(view: &View, bytes: Bytes) -> Result<Tensor<'static>> {
    Tensor::from_shared(view.element, &host_shape(view), bytes).map_err(layout_error)
}

#[inline]
fn host_shape(view: &View) -> Extents<usize> {
    view.shape().iter().map(|&extent| extent as usize).collect()
}

fn layout_error(error: host::LayoutError) -> RunError {
    RunError::Failed(error.to_string())
}

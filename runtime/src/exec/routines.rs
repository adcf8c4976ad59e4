//! The table of routines that compiled code calls.
//!
//! Every parameter and result is one word. A routine that takes the context returns 0 if it has
//! failed, and has then left the cause there, unless its description says otherwise. One that is
//! given a type returns the address of [words](super::layout), which hold a reference of their own
//! and stay valid until the next routine is called.
//!
//! Here compiled code is taken at its word. The Rust type of each parameter says what the code
//! promises: a `Block`, an `Object` or a `BoxedList` is a reference that it gives up, and a
//! `Borrowed` one or a `&View` is one that it keeps.
#![allow(unsafe_code)]

use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::slice;

use tenon_element::ElementType;

use super::Result;
use super::context::Context;
use super::heap::Block;
use super::library::LibraryCall;
use super::list::List;
use super::object::{BoxedList, Object, release_any};
use super::parallel::OWN_SITE;
use super::runtime_type::RuntimeType;
use super::shape::UNKNOWN;
use super::strings::StringCall;
use super::view::{OwnedView, View, allocate_elements};
use crate::host::RunError;

/// A function in the C calling convention.
#[derive(Clone, Copy, Debug)]
pub struct Routine {
    /// By which [`find`] finds it.
    pub name: &'static str,
    pub address: usize,
    pub takes_context: bool,
    /// Besides the context.
    pub parameters: usize,
}

/// The routine of this name.
pub fn find(name: &str) -> Option<Routine> {
    WITH_CONTEXT.iter().chain(PURE).map(|routine| routine()).find(|routine| routine.name == name)
}

/// A reference that compiled code keeps, so a routine can look through it but not give it up.
#[repr(transparent)]
struct Borrowed<T>(T);

impl<T> Deref for Borrowed<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

/// What a routine hands back.
trait Returned {
    /// The word that says that the routine has failed.
    const FAILED: usize = 0;

    fn into_word(self, context: &mut Context) -> usize;
}

/// A site, or any bits.
impl Returned for usize {
    const FAILED: usize = OWN_SITE;

    #[inline]
    fn into_word(self, _: &mut Context) -> usize {
        self
    }
}

/// The address of the context's words, which is never 0.
impl Returned for () {
    #[inline]
    fn into_word(self, context: &mut Context) -> usize {
        context.words.as_ptr().expose_provenance()
    }
}

impl Returned for Block<'_> {
    #[inline]
    fn into_word(self, _: &mut Context) -> usize {
        self.address()
    }
}

impl Returned for Object<'_> {
    #[inline]
    fn into_word(self, _: &mut Context) -> usize {
        self.address()
    }
}

impl Returned for BoxedList<'_> {
    #[inline]
    fn into_word(self, _: &mut Context) -> usize {
        Object::from(self).address()
    }
}

impl<T: Returned> Returned for Result<T> {
    const FAILED: usize = T::FAILED;

    #[inline]
    fn into_word(self, context: &mut Context) -> usize {
        match self {
            Ok(value) => value.into_word(context),
            Err(error) => {
                context.fault.error = Some(error);
                Self::FAILED
            }
        }
    }
}

#[cold]
fn panicked<T: Returned>(context: &mut Context, routine: &str) -> usize {
    let error = RunError::internal(format_args!("the routine '{routine}' panicked"));
    context.fault.error = Some(error);
    T::FAILED
}

/// Defines routines that take the context, whose lifetime their types may name as `'r`.
macro_rules! routines {
    ($(
        $(#[$doc:meta])*
        fn $name:ident($context:ident $(, $parameter:ident: $ty:ty)* $(,)?) -> $result:ty $body:block
    )*) => {$(
        $(#[$doc])*
        #[doc = concat!("\n\nTakes `(context", $(", ", stringify!($parameter),)* ")`.")]
        #[allow(clippy::needless_lifetimes, reason = "only some routines name the lifetime")]
        pub fn $name() -> Routine {
            #[inline(always)]
            unsafe fn body<'r>($context: &mut Context<'r> $(, $parameter: $ty)*) -> $result $body

            unsafe extern "C" fn $name<'r>(context: &mut Context<'r> $(, $parameter: $ty)*) -> usize {
                // SAFETY: only compiled code has the address, and it keeps the routine's terms.
                let call = || unsafe { body(context $(, $parameter)*) }.into_word(context);
                // A panic cannot unwind through compiled code, and must not end the process.
                catch_unwind(AssertUnwindSafe(call))
                    .unwrap_or_else(|_| panicked::<$result>(context, stringify!($name)))
            }

            Routine {
                name: stringify!($name),
                address: ($name as *const ()).expose_provenance(),
                takes_context: true,
                parameters: <[&str]>::len(&[$(stringify!($parameter)),*]),
            }
        }
    )*
        const WITH_CONTEXT: &[fn() -> Routine] = &[$($name),*];
    };
}

/// Defines routines that need no context, and cannot fail or panic.
macro_rules! pure_routines {
    ($(
        $(#[$doc:meta])*
        fn $name:ident($($parameter:ident: $ty:ty),*) -> $result:ty $body:block
    )*) => {$(
        $(#[$doc])*
        pub fn $name() -> Routine {
            unsafe extern "C" fn $name($($parameter: $ty),*) -> $result $body

            Routine {
                name: stringify!($name),
                address: ($name as *const ()).expose_provenance(),
                takes_context: false,
                parameters: <[&str]>::len(&[$(stringify!($parameter)),*]),
            }
        }
    )*
        const PURE: &[fn() -> Routine] = &[$($name),*];
    };
}

routines! {
    /// Called when the fuel has run out.
    fn poll(context) -> Result<()> {
        context.poll()
    }

    /// Keeps the bits that a failed check shows. It cannot fail.
    fn note_details(context, bits: *const u64, count: usize) -> () {
        // SAFETY: compiled code passes that many words.
        context.fault.details = unsafe { slice::from_raw_parts(bits, count) }.to_vec();
    }

    /// Returns any bits, and cannot fail.
    fn random(context, is_seeded: usize, seed: i64) -> usize {
        let seed = (is_seeded != 0).then_some(seed);
        let runs = context.environment().seeded_runs;
        context.random.draw(seed, runs) as usize
    }

    /// Returns how much of the stream had been reserved, and cannot fail.
    fn reserve(context, stream: i64, count: usize) -> usize {
        let runs = context.environment().seeded_runs;
        context.random.reserve(stream, count as u64, runs) as usize
    }

    /// Returns a block.
    fn allocate(context, size: usize) -> Result<Block<'r>> {
        context.heap.allocate(size)
    }

    /// Returns a block for a tensor, after checking its extents.
    fn allocate_tensor(
        context,
        element: ElementType,
        extents: *const i64,
        rank: usize,
    ) -> Result<Block<'r>> {
        // SAFETY: compiled code passes that many extents.
        let shape = unsafe { slice::from_raw_parts(extents, rank) };
        allocate_elements(&mut context.heap, element, shape)
    }

    /// Accepts null, and cannot fail.
    fn release(context, block: Option<Block<'r>>) -> () {
        if let Some(block) = block {
            release_any(&mut context.heap, block);
        }
    }

    /// Returns a block with a copy of the elements, and gives up the view's reference.
    fn detach(context, view: &View<'_, 'r>) -> Result<Block<'r>> {
        // SAFETY: compiled code gives up the reference.
        let original = unsafe { view.assume_owned() };
        let copy = original.view().copy(&mut context.heap)?.into_owner();
        original.release(&mut context.heap);
        Ok(copy)
    }

    /// As [`copy`], for a size that may be large enough to need polls.
    fn copy_polled(context, to: *mut u8, from: *const u8, size: isize) -> Result<()> {
        // SAFETY: compiled code passes valid memory.
        unsafe { context.heap.copy_raw(to, from, size.max(0) as usize) }
    }

    /// `core.widen` and `core.narrow` of a tensor.
    fn convert_tensor(context, view: &View<'_, 'r>, ty: &RuntimeType) -> Result<()> {
        context.words.set_tensor(&mut context.heap, view, ty)
    }

    /// `core.widen` and `core.narrow` of an object.
    fn convert_object(context, object: Borrowed<Object<'r>>, ty: &RuntimeType) -> Result<()> {
        context.words.set_object(&object, ty)
    }

    /// Returns an optional, which takes over the reference to `inner`, if that is not null.
    fn optional(context, inner: Option<Object<'r>>) -> Result<Object<'r>> {
        Object::optional(&mut context.heap, inner)
    }

    /// Adds a result, and gives up its reference. `remaining` counts it and those that will follow.
    fn return_tensor(context, view: &View<'_, 'r>, remaining: usize) -> Result<()> {
        // SAFETY: compiled code gives up the reference.
        context.return_tensor(unsafe { view.assume_owned() }, remaining)
    }

    /// Adds a result, and gives up its reference. `remaining` counts it and those that will follow.
    fn return_object(context, object: Object<'r>, remaining: usize) -> Result<()> {
        context.return_object(object, remaining)
    }

    /// Adds an argument for [`dispatch`], and gives up its reference.
    fn pass_tensor(context, view: &View<'_, 'r>) -> Result<()> {
        // SAFETY: compiled code gives up the reference.
        context.pass_tensor(unsafe { view.assume_owned() })
    }

    /// Adds an argument for [`dispatch`], and gives up its reference. It cannot fail.
    fn pass_object(context, object: Object<'r>) -> () {
        context.passed.push(object);
    }

    /// Returns the words of all the results.
    fn dispatch(context, site: usize, types: *const RuntimeType, count: usize) -> Result<()> {
        // SAFETY: compiled code passes that many types.
        super::dispatch::dispatch(context, site, unsafe { slice::from_raw_parts(types, count) })
    }

    /// Returns 0, or the site that failed: 1 for itself, or what the function returned.
    fn parallel(context, function: usize, captures: *const u64, count: i64, work: i64) -> usize {
        // SAFETY: compiled code passes the body of a parallel loop, with its captures.
        unsafe { context.parallel(function, captures, count, work) }
    }

    /// `words` are as the call's description lays them out. Returns as [`parallel`] does.
    fn call_library(context, call: &LibraryCall, words: *mut u64, captures: *const u64) -> usize {
        // SAFETY: compiled code passes the words and the captures of this call.
        unsafe { context.call_library(call, words, captures) }
    }

    fn nonzero(context, mask: &View<'_, 'r>, ty: &RuntimeType) -> Result<()> {
        let shape = super::nonzero::shape(&context.heap, mask)?;
        let found = super::nonzero::coordinates(&mut context.heap, mask, &shape)?;
        hand_over(context, found, ty)
    }

    /// Null stands for each operand that the op lacks.
    fn call_string_kernel(
        context,
        call: &StringCall,
        first: Option<&View<'_, 'r>>,
        second: Option<&View<'_, 'r>>,
        third: Option<&View<'_, 'r>>,
        fourth: Option<&View<'_, 'r>>,
        ty: &RuntimeType,
    ) -> Result<()> {
        context.call_string_kernel(call, &[first, second, third, fourth], ty)
    }

    fn cache_read(context, cache: usize, ty: &RuntimeType) -> Result<()> {
        context.read_cache(cache, ty)
    }

    /// Returns the words of an index.
    fn cache_length(context, cache: usize) -> Result<()> {
        let length = context.cache(cache)?.with_storage(|storage| storage.length());
        context.words.set_scalar(length as u64);
        Ok(())
    }

    fn cache_resize(context, cache: usize, length: i64) -> Result<()> {
        context.cache(cache)?.resize(length, &mut context.heap)
    }

    fn cache_write(
        context,
        cache: usize,
        blocks: &View<'_, 'r>,
        origins: &View<'_, 'r>,
        wrap: usize,
    ) -> Result<()> {
        context.write_cache(cache, blocks, origins, wrap != 0)
    }

    /// `element` is the discriminant of an element type, or any other number for none.
    fn list_new(
        context,
        element: usize,
        len: i64,
        declared: Option<&View<'_, 'r>>,
    ) -> Result<BoxedList<'r>> {
        let element = ElementType::ALL.get(element).copied();
        let list = List::new(element, len, partial_shape(declared))?;
        BoxedList::new(&mut context.heap, list)
    }

    fn list_from_tensor(
        context,
        x: &View<'_, 'r>,
        declared: Option<&View<'_, 'r>>,
    ) -> Result<BoxedList<'r>> {
        let list = List::from_tensor(&mut context.heap, x, partial_shape(declared))?;
        BoxedList::new(&mut context.heap, list)
    }

    /// Returns the words of an index, which is -1 if the extent is unknown.
    fn list_dim(context, list: Borrowed<BoxedList<'r>>, axis: usize) -> Result<()> {
        let extent = list.item_shape(None)?.and_then(|shape| shape.get(axis).copied());
        // A declared shape may spell an unknown extent as any negative number.
        context.words.set_scalar(extent.unwrap_or(UNKNOWN).max(UNKNOWN) as u64);
        Ok(())
    }

    /// Returns the words of a boolean.
    fn list_is_written(context, list: Borrowed<BoxedList<'r>>, position: i64) -> Result<()> {
        let position = list.checked_position(position)?;
        let is_written = list.item(position).is_some() || list.nested_item(position).is_some();
        context.words.set_scalar(is_written.into());
        Ok(())
    }

    fn list_get(
        context,
        list: Borrowed<BoxedList<'r>>,
        position: i64,
        fallback: Option<&View<'_, 'r>>,
        element: ElementType,
        ty: &RuntimeType,
    ) -> Result<()> {
        match list.item(list.checked_position(position)?) {
            Some(item) => context.words.set_tensor(&mut context.heap, &item, ty),
            None => hand_over_unwritten(context, &list, fallback, element, ty),
        }
    }

    fn list_set(
        context,
        list: BoxedList<'r>,
        position: i64,
        item: &View<'_, 'r>,
    ) -> Result<BoxedList<'r>> {
        list.edit(&mut context.heap, |list, heap| list.set(heap, position, item))
    }

    fn list_insert(
        context,
        list: BoxedList<'r>,
        position: i64,
        item: &View<'_, 'r>,
    ) -> Result<BoxedList<'r>> {
        list.edit(&mut context.heap, |list, heap| list.insert(heap, position, item))
    }

    fn list_get_list(context, list: Borrowed<BoxedList<'r>>, position: i64) -> Result<BoxedList<'r>> {
        match list.nested_item(list.checked_position(position)?) {
            Some(item) => Ok(item.retain()),
            None => BoxedList::new(&mut context.heap, List::new(None, 0, None)?),
        }
    }

    fn list_set_list(
        context,
        list: BoxedList<'r>,
        position: i64,
        item: Borrowed<BoxedList<'r>>,
    ) -> Result<BoxedList<'r>> {
        // Retained first, so that a list which is its own item is copied, and holds no cycle.
        let item = item.retain();
        list.edit(&mut context.heap, |list, heap| list.set_nested(heap, position, item))
    }

    fn list_insert_list(
        context,
        list: BoxedList<'r>,
        position: i64,
        item: Borrowed<BoxedList<'r>>,
    ) -> Result<BoxedList<'r>> {
        let item = item.retain();
        list.edit(&mut context.heap, |list, heap| list.insert_nested(heap, position, item))
    }

    fn list_erase(context, list: BoxedList<'r>, position: i64) -> Result<BoxedList<'r>> {
        list.edit(&mut context.heap, |list, heap| list.erase(heap, position))
    }

    fn list_resize(context, list: BoxedList<'r>, len: i64) -> Result<BoxedList<'r>> {
        list.edit(&mut context.heap, |list, heap| list.resize(heap, len))
    }

    fn list_stack(
        context,
        list: Borrowed<BoxedList<'r>>,
        fallback: Option<&View<'_, 'r>>,
        element: ElementType,
        ty: &RuntimeType,
    ) -> Result<()> {
        let joining = list.stacking(partial_shape(fallback))?;
        let stacked = list.join(&mut context.heap, element, &joining)?;
        hand_over(context, stacked, ty)
    }

    fn list_concat(
        context,
        list: Borrowed<BoxedList<'r>>,
        axis: usize,
        fallback: Option<&View<'_, 'r>>,
        element: ElementType,
        ty: &RuntimeType,
    ) -> Result<()> {
        let joining = list.concatenation(axis, partial_shape(fallback))?;
        let joined = list.join(&mut context.heap, element, &joining)?;
        hand_over(context, joined, ty)
    }
}

pure_routines! {
    /// `(to, from, size)`, which do not overlap.
    fn copy(to: *mut u8, from: *const u8, size: isize) -> () {
        if size > 0 {
            // SAFETY: compiled code passes valid memory.
            unsafe { to.copy_from_nonoverlapping(from, size as usize) }
        }
    }

    /// `(bits, from, to)`: `core.cast` between any two types.
    fn cast(bits: u64, from: ElementType, to: ElementType) -> u64 {
        to.encode(from.decode(bits))
    }

    /// `(base, exponent, is_signed)`: the wrapping power of integers that are extended to 64 bits.
    fn integer_power(base: i64, exponent: i64, is_signed: usize) -> i64 {
        // The reciprocal of anything but 1 and -1 truncates to zero.
        let is_reciprocal = is_signed != 0 && exponent < 0;
        if is_reciprocal && base.unsigned_abs() != 1 {
            return 0;
        }
        // Square and multiply, from the exponent's highest bit down.
        let mut power: i64 = 1;
        for bit in (0..i64::BITS - exponent.leading_zeros()).rev() {
            let factor = if exponent >> bit & 1 == 1 { base } else { 1 };
            power = power.wrapping_mul(power).wrapping_mul(factor);
        }
        power
    }
}

/// Makes the words of a routine's result, in exchange for the reference to it.
fn hand_over<'r>(
    context: &mut Context<'r>,
    result: OwnedView<'_, 'r>,
    ty: &RuntimeType,
) -> Result<()> {
    context.words.set_tensor(&mut context.heap, result.view(), ty)?;
    result.release(&mut context.heap);
    Ok(())
}

/// Makes the words of the zeros that an unwritten slot reads as.
#[inline(never)]
fn hand_over_unwritten(
    context: &mut Context,
    list: &List,
    fallback: Option<&View>,
    element: ElementType,
    ty: &RuntimeType,
) -> Result<()> {
    list.check_element(element)?;
    let shape = list.complete_item_shape(partial_shape(fallback))?;
    let zeros = OwnedView::zeros(&mut context.heap, element, &shape)?;
    hand_over(context, zeros, ty)
}

/// The extents that a tensor holds. What is not a vector says nothing, not even a rank.
fn partial_shape<'a>(tensor: Option<&View<'a, '_>>) -> Option<&'a [i64]> {
    let tensor = tensor?;
    let is_index_vector = tensor.shape().len() == 1 && tensor.element() == ElementType::I64;
    is_index_vector.then(|| tensor.elements())
}

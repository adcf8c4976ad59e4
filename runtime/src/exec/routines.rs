//! The table of routines that compiled code calls.
//!
//! Every parameter and result is one word. A routine that takes the context returns 0 if it has
//! failed, and has then left the cause there, unless its description says otherwise. One that is
//! given a pattern returns the address of [words](super::layout), which hold a reference of their
//! own and stay valid until the next routine is called.
#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};

use tenon_element::ElementType;

use super::context::Context;
use super::heap::{Block, Kind};
use super::list::List;
use super::parallel::OWN_SITE;
use super::view::View;
use super::{LibraryCall, Result, RuntimeType};
use crate::host::RunError;

/// A function in the C calling convention.
#[derive(Clone, Copy, Debug)]
pub struct Routine {
    pub address: usize,
    pub takes_context: bool,
    /// Besides the context.
    pub parameters: usize,
}

/// What a routine hands back.
trait Returned {
    /// The word that says that the routine has failed.
    const FAILED: usize = 0;

    fn into_word(self, context: &mut Context) -> usize;
}

impl Returned for usize {
    const FAILED: usize = OWN_SITE;

    #[inline]
    fn into_word(self, _: &mut Context) -> usize {
        self
    }
}

impl Returned for () {
    #[inline]
    fn into_word(self, context: &mut Context) -> usize {
        context.words.as_ptr().expose_provenance()
    }
}

impl Returned for Block {
    #[inline]
    fn into_word(self, _: &mut Context) -> usize {
        self.address()
    }
}

impl<T: Returned> Returned for Result<T> {
    #[inline]
    fn into_word(self, context: &mut Context) -> usize {
        match self {
            Ok(value) => value.into_word(context),
            Err(error) => {
                context.error = Some(error);
                0
            }
        }
    }
}

#[cold]
fn panicked<T: Returned>(context: &mut Context, routine: &str) -> usize {
    context.error = Some(RunError::internal(format_args!("the routine '{routine}' panicked")));
    T::FAILED
}

macro_rules! routines {
    ($($(#[$doc:meta])* fn $name:ident($context:ident $(, $parameter:ident: $ty:ty)*) -> $result:ty $body:block)*) => {$(
        $(#[$doc])*
        #[doc = concat!("\n\nTakes `(context", $(", ", stringify!($parameter),)* ")`.")]
        pub fn $name() -> Routine {
            #[inline(always)]
            fn body($context: &mut Context $(, $parameter: $ty)*) -> $result $body

            extern "C" fn $name(context: &mut Context $(, $parameter: $ty)*) -> usize {
                // A panic cannot unwind through compiled code, and must not end the process.
                let call = AssertUnwindSafe(|| body(context $(, $parameter)*).into_word(context));
                catch_unwind(call).unwrap_or_else(|_| panicked::<$result>(context, stringify!($name)))
            }
            let parameters = <[&str]>::len(&[$(stringify!($parameter)),*]);
            Routine { address: ($name as *const ()).expose_provenance(), takes_context: true, parameters }
        }
    )*};
}

macro_rules! pure_routines {
    ($($(#[$doc:meta])* fn $name:ident($($parameter:ident: $ty:ty),*) -> $result:ty $body:block)*) => {$(
        $(#[$doc])*
        pub fn $name() -> Routine {
            extern "C" fn $name($($parameter: $ty),*) -> $result $body

            let parameters = <[&str]>::len(&[$(stringify!($parameter)),*]);
            Routine { address: ($name as *const ()).expose_provenance(), takes_context: false, parameters }
        }
    )*};
}

routines! {
    /// Called when the fuel has run out.
    fn poll(context) -> Result<()> {
        context.poll()
    }

    /// Keeps the bits that a failed check shows. It cannot fail.
    fn note_details(context, bits: *const u64, count: usize) -> () {
        // SAFETY: compiled code passes that many words.
        context.details = unsafe { std::slice::from_raw_parts(bits, count) }.to_vec();
    }

    /// Returns any bits, and cannot fail.
    fn random(context, is_seeded: usize, seed: i64) -> usize {
        let runs = context.environment().seeded_runs;
        context.random.draw((is_seeded != 0).then_some(seed), runs) as usize
    }

    /// Returns a block.
    fn allocate(context, size: usize) -> Result<Block> {
        context.heap.allocate(size, Kind::Bytes)
    }

    /// Returns a block for a tensor, after checking its extents.
    fn allocate_tensor(context, element: ElementType, extents: *const i64, rank: usize) -> Result<Block> {
        let wanted = View { data: std::ptr::null_mut(), owner: None, extents, rank, element };
        Ok(context.heap.allocate_view(element, wanted.shape())?.owner.expect("new memory has an owner"))
    }

    /// Accepts null, and cannot fail.
    fn release(context, block: Option<Block>) -> () {
        context.heap.release(block)
    }

    /// Returns a block with a copy of the elements, and gives up the view's reference.
    fn detach(context, view: &View) -> Result<Block> {
        let copy = context.heap.copy(view)?;
        context.heap.release(view.owner);
        Ok(copy.owner.expect("a copy has an owner"))
    }

    /// As [`copy`], for a size that may be large enough to need polls.
    fn copy_polled(context, to: *mut u8, from: *const u8, size: isize) -> Result<()> {
        // SAFETY: compiled code passes valid memory.
        unsafe { context.heap.copy_bytes(to, from, size.max(0) as usize) }
    }

    /// `core.widen` and `core.narrow` of a tensor.
    fn convert_tensor(context, view: &View, pattern: &RuntimeType) -> Result<()> {
        context.words.clear();
        context.push_tensor(view, pattern)
    }

    /// `core.widen` and `core.narrow` of an object.
    fn convert_object(context, object: Block, pattern: &RuntimeType) -> Result<()> {
        context.words.clear();
        context.push_object(object, pattern)
    }

    /// Returns an optional, which takes over the reference to `inner`, if that is not null.
    fn optional(context, inner: Option<Block>) -> Result<Block> {
        context.heap.box_optional(inner)
    }

    /// Adds a result, and gives up its reference. `left` counts it and those that will follow.
    fn return_tensor(context, view: &View, left: usize) -> Result<()> {
        if context.is_in_body {
            return context.pass_tensor(view);
        }
        context.values.reserve_exact(left);
        context.export_tensor(view).map(|tensor| context.values.push(tensor.into()))
    }

    /// Adds a result, and gives up its reference. `left` counts it and those that will follow.
    fn return_object(context, object: Block, left: usize) -> Result<()> {
        if context.is_in_body {
            context.passed.push(object);
            return Ok(());
        }
        context.values.reserve_exact(left);
        context.export_object(object).map(|value| context.values.push(value))
    }

    /// Adds an argument for [`dispatch`], and gives up its reference.
    fn pass_tensor(context, view: &View) -> Result<()> {
        context.pass_tensor(view)
    }

    /// Adds an argument for [`dispatch`], and gives up its reference. It cannot fail.
    fn pass_object(context, object: Block) -> () {
        context.passed.push(object)
    }

    /// Returns the words of all the results.
    fn dispatch(context, site: usize, patterns: *const RuntimeType, count: usize) -> Result<()> {
        // SAFETY: compiled code passes that many patterns.
        context.dispatch(site, unsafe { std::slice::from_raw_parts(patterns, count) })
    }

    /// Returns 0, or the site that failed: 1 for itself, or what the function returned.
    fn parallel(context, function: usize, captures: *const u64, count: i64, work: i64) -> usize {
        context.parallel(function, captures, count, work)
    }

    /// `words` are as the call's description lays them out. Returns as [`parallel`] does.
    fn call_library(context, call: &LibraryCall, words: *mut u64, captures: *const u64) -> usize {
        // SAFETY: compiled code passes the words and the captures of this call.
        unsafe { context.call_library(call, words, captures) }
    }

    fn argsort(context, x: &View, descending: usize, pattern: &RuntimeType) -> Result<()> {
        let order = context.argsort(x, descending != 0)?;
        hand_over(context, order, pattern)
    }

    fn nonzero(context, mask: &View, pattern: &RuntimeType) -> Result<()> {
        let mut shape = [0; 2];
        let found = context.nonzero(mask, &mut shape)?;
        hand_over(context, found, pattern)
    }

    /// `element` is the discriminant of an element type, or any other number for none.
    fn list_new(context, element: usize, len: i64, declared: Option<&View>) -> Result<Block> {
        context.heap.box_list(List::new(ElementType::ALL.get(element).copied(), len, partial(declared))?)
    }

    fn list_from_tensor(context, x: &View, declared: Option<&View>) -> Result<Block> {
        let list = List::from_tensor(&mut context.heap, x, partial(declared))?;
        context.heap.box_list(list)
    }

    /// Returns the words of an index.
    fn list_dim(context, list: Block, axis: usize) -> Result<()> {
        let extent = list.list().item_shape(None)?.and_then(|shape| shape.get(axis).copied());
        context.words.clear();
        context.words.push(extent.map_or(-1, |extent| extent.max(-1)) as u64);
        Ok(())
    }

    /// Returns the words of a boolean.
    fn list_is_written(context, list: Block, position: i64) -> Result<()> {
        let item = list.list().item(list.list().position(position)?);
        context.words.clear();
        context.words.push(item.is_some().into());
        Ok(())
    }

    fn list_get(context, list: Block, position: i64, fallback: Option<&View>, element: ElementType, pattern: &RuntimeType) -> Result<()> {
        let list = list.list();
        let Some(item) = list.item(list.position(position)?) else {
            return unwritten_item(context, list, fallback, element, pattern);
        };
        context.words.clear();
        context.push_tensor(&item, pattern)
    }

    fn list_set(context, list: Block, position: i64, item: &View) -> Result<Block> {
        let (block, list) = context.heap.own_list(list)?;
        list.set(&mut context.heap, position, item).map(|()| block)
    }

    fn list_insert(context, list: Block, position: i64, item: &View) -> Result<Block> {
        let (block, list) = context.heap.own_list(list)?;
        list.insert(&mut context.heap, position, item).map(|()| block)
    }

    fn list_erase(context, list: Block, position: i64) -> Result<Block> {
        let (block, list) = context.heap.own_list(list)?;
        list.erase(&mut context.heap, position).map(|()| block)
    }

    fn list_resize(context, list: Block, len: i64) -> Result<Block> {
        let (block, list) = context.heap.own_list(list)?;
        list.resize(&mut context.heap, len).map(|()| block)
    }

    fn list_stack(context, list: Block, fallback: Option<&View>, element: ElementType, pattern: &RuntimeType) -> Result<()> {
        let shape = list.list().stacked_shape(partial(fallback))?;
        let stacked = list.list().join(&mut context.heap, element, &shape, 0, 1)?;
        hand_over(context, stacked, pattern)
    }

    fn list_concat(context, list: Block, axis: usize, fallback: Option<&View>, element: ElementType, pattern: &RuntimeType) -> Result<()> {
        let (shape, unwritten) = list.list().concatenated_shape(axis, partial(fallback))?;
        let joined = list.list().join(&mut context.heap, element, &shape, axis, unwritten)?;
        hand_over(context, joined, pattern)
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
        if is_signed != 0 && exponent < 0 && base.unsigned_abs() != 1 {
            return 0;
        }
        let square_and_multiply = |power: i64, bit: u32| {
            power.wrapping_mul(power).wrapping_mul(if exponent >> bit & 1 == 1 { base } else { 1 })
        };
        (0..64 - exponent.leading_zeros()).rev().fold(1, square_and_multiply)
    }
}

/// Makes the words of a view, and gives up the reference that the view holds.
fn hand_over(context: &mut Context, view: View, pattern: &RuntimeType) -> Result<()> {
    context.words.clear();
    context.push_tensor(&view, pattern)?;
    context.heap.release(view.owner);
    Ok(())
}

#[inline(never)]
fn unwritten_item(
    context: &mut Context,
    list: &List,
    fallback: Option<&View>,
    element: ElementType,
    pattern: &RuntimeType,
) -> Result<()> {
    list.expect_element(element)?;
    let shape = list.complete_item_shape(partial(fallback))?;
    let mut zeros = context.heap.allocate_view(element, &shape)?;
    context.heap.fill(zeros.elements_mut(), 0)?;
    hand_over(context, zeros, pattern)
}

/// The extents of a partial shape. What is not a vector says nothing, not even a rank.
fn partial(shape: Option<&View>) -> Option<&[i64]> {
    shape.filter(|shape| shape.rank == 1 && shape.element == ElementType::I64).map(View::elements)
}

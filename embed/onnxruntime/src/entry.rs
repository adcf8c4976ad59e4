//! Makes a Rust function an entry of the table.

#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};

use tenon_drop_in::{Code, Error};

use crate::abi::Result;
use crate::status::Status;

/// The address of a C function.
///
/// A function may take fewer arguments than it is given: on every Unix, the caller removes them.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Entry(*const ());

// SAFETY: it points to code.
unsafe impl Sync for Entry {}

/// The entry that calls `function`, whose arguments must have the layouts of C's.
pub const fn entry<Arguments, F: Handler<Arguments>>(_function: F) -> Entry {
    F::ENTRY
}

/// What a function returns, as C gets it.
pub trait Reply {
    type C;

    /// No panic may unwind into C.
    fn of(call: impl FnOnce() -> Self) -> Self::C;
}

impl Reply for Result {
    type C = Option<Box<Status>>;

    fn of(call: impl FnOnce() -> Self) -> Self::C {
        let panicked =
            |_| Err(Error::new(Code::RuntimeException, "internal error in Tenon: a panic"));
        let outcome = catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(panicked);
        outcome.err().map(|error| Box::new(error.into()))
    }
}

impl Reply for () {
    type C = ();

    fn of(call: impl FnOnce()) {
        // There is no way to tell the caller. The panic hook has printed the cause.
        _ = catch_unwind(AssertUnwindSafe(call));
    }
}

/// The result of an entry that returns no status. Those only read a field, and cannot panic.
pub struct Plain<T>(pub T);

impl<T> Reply for Plain<T> {
    type C = T;

    fn of(call: impl FnOnce() -> Self) -> T {
        call().0
    }
}

pub trait Handler<Arguments>: Copy {
    const ENTRY: Entry;
}

macro_rules! handlers {
    ($(($($argument:ident: $Type:ident),*))*) => {$(
        impl<F: Fn($($Type),*) -> R + Copy, R: Reply, $($Type),*> Handler<($($Type,)*)> for F {
            const ENTRY: Entry = {
                extern "C" fn call<F: Fn($($Type),*) -> R, R: Reply, $($Type),*>(
                    $($argument: $Type),*
                ) -> R::C {
                    const { assert!(size_of::<F>() == 0) };
                    // SAFETY: `F` has no size and is `Copy`, and `entry` was given one.
                    let function: F = unsafe { std::mem::zeroed() };
                    R::of(|| function($($argument),*))
                }
                Entry(call::<F, R, $($Type),*> as *const ())
            };
        }
    )*};
}

handlers! {
    ()
    (a: A)
    (a: A, b: B)
    (a: A, b: B, c: C)
    (a: A, b: B, c: C, d: D)
    (a: A, b: B, c: C, d: D, e: E)
    (a: A, b: B, c: C, d: D, e: E, g: G)
    (a: A, b: B, c: C, d: D, e: E, g: G, h: H)
    (a: A, b: B, c: C, d: D, e: E, g: G, h: H, i: I)
    (a: A, b: B, c: C, d: D, e: E, g: G, h: H, i: I, j: J, k: K)
}

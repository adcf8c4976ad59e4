//! The functions that running code calls: for memory, to poll, and to fail.
//!
//! A run ends early by unwinding through the generated frames, which hold nothing but memory that
//! is recorded here.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use rustc_hash::FxHashMap;
use tenon_element::{ElementType, format_message};
use tenon_runtime::host::{Controls, Run, RunError};

use crate::writer::Failure;

pub const DECLARATIONS: &str = "func.func private @tenon_show(i64)
func.func private @tenon_fail(i64)
func.func private @tenon_poll()";

pub fn symbols() -> [(&'static str, *mut ()); 6] {
    [
        ("tenon_show", show as _),
        ("tenon_fail", fail as _),
        ("tenon_poll", poll as _),
        ("_mlir_memref_to_llvm_alloc", allocate as _),
        ("_mlir_memref_to_llvm_free", free as _),
        ("__truncsfbf2", to_bfloat as _),
    ]
}

#[derive(Default)]
struct State {
    controls: Controls,
    /// By address. Each is empty: the code uses its capacity.
    blocks: FxHashMap<usize, Vec<u8>>,
    bytes_held: usize,
    /// The bit patterns for the message of the failure that comes next.
    shown: Vec<u64>,
}

thread_local! {
    static STATE: RefCell<State> = RefCell::default();
}

/// Why the code was left.
enum Stop {
    Failure(usize),
    Error(RunError),
}

/// Runs `call`, which enters generated code. Whatever that allocates lives until `call` returns.
pub fn supervise<T>(
    run: &Run,
    failures: &[Failure],
    call: impl FnOnce() -> T,
) -> Result<T, RunError> {
    STATE.set(State {
        controls: Controls::clone(&run.controls),
        bytes_held: run.memory_held,
        ..State::default()
    });
    let outcome = catch_unwind(AssertUnwindSafe(call));
    let shown = STATE.take().shown;
    outcome.map_err(|payload| {
        match *payload.downcast().unwrap_or_else(|panic| resume_unwind(panic)) {
            Stop::Error(error) => error,
            Stop::Failure(site) => {
                let Failure { loc, message, shown: types } = &failures[site];
                let values = types.iter().zip(shown).map(|(element, bits)| element.decode(bits));
                RunError::Failed(loc.describe(&format_message(message, values)))
            }
        }
    })
}

fn or_stop<T>(work: impl FnOnce(&mut State) -> Result<T, RunError>) -> T {
    STATE.with_borrow_mut(work).unwrap_or_else(|error| resume_unwind(Box::new(Stop::Error(error))))
}

extern "C-unwind" fn show(bits: u64) {
    STATE.with_borrow_mut(|state| state.shown.push(bits));
}

extern "C-unwind" fn fail(site: usize) {
    resume_unwind(Box::new(Stop::Failure(site)));
}

extern "C-unwind" fn poll() {
    or_stop(|state| state.controls.poll());
}

/// The code aligns each buffer within its block.
extern "C-unwind" fn allocate(bytes: usize) -> *mut u8 {
    or_stop(|state| {
        state.controls.poll()?;
        state.controls.admit(state.bytes_held, bytes)?;
        let mut block = Vec::<u8>::new();
        block.try_reserve_exact(bytes.max(1)).map_err(|_| RunError::allocation(Some(bytes)))?;
        let address = block.as_mut_ptr();
        state.bytes_held += block.capacity();
        state.blocks.insert(address.addr(), block);
        Ok(address)
    })
}

extern "C-unwind" fn free(address: *mut u8) {
    STATE.with_borrow_mut(|state| {
        state.bytes_held -=
            state.blocks.remove(&address.addr()).map_or(0, |block| block.capacity());
    });
}

/// LLVM calls this on `bf16` values that it holds as `f32`, and older C libraries lack it. The
/// result is the low half.
extern "C" fn to_bfloat(x: f32) -> f32 {
    let is_exact = x.to_bits() as u16 == 0;
    f32::from_bits(if is_exact {
        x.to_bits() >> 16
    } else {
        ElementType::BF16.encode(x.into()) as u32
    })
}

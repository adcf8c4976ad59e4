//! The reference interpreter: what `core` means. Internal to Tenon.
//!
//! It is plain and slow. Each op checks its own preconditions, whatever checks came before it, and each result is held
//! against its declared type. Floats are computed and summed in `f64`, and rounded once per op.
//!
//! ```
//! use tenon_ir::{Dense, ElementType::I32, Elementwise, Op};
//!
//! let operands = [Dense::vector(I32, [7, -7]), Dense::vector(I32, [2, 2])];
//! let quotient = tenon_interp::evaluate(&Op::Map(Elementwise::Div), &operands);
//! assert_eq!(quotient, Ok(vec![Dense::vector(I32, [3, -3])]));
//! ```

/// Ends an op with a failure.
macro_rules! fail {
    ($($message:tt)*) => { return Err(tenon_runtime::host::RunError::Failed(format!($($message)*))) };
}

/// Ends an op with a failure unless a precondition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            fail!($($message)*);
        }
    };
}

mod array;
mod combine;
mod datum;
mod elementwise;
mod indexing;
mod list;
mod machine;
mod meter;
mod products;
mod scalar;
mod tensor_ops;
mod views;

use tenon_ir::{Dense, Func, Module, Op};
use tenon_runtime::host::{Controls, Dispatcher, Run, RunError, Value};

use datum::Datum;
use machine::Machine;
use meter::Meter;

type Result<T> = std::result::Result<T, RunError>;

/// Runs `func`, whose callees are in `module`.
pub fn run(
    module: &Module,
    func: &Func,
    inputs: &[Value<'_>],
    run: &mut Run<'_>,
    dispatcher: &dyn Dispatcher,
) -> Result<Vec<Value<'static>>> {
    run.controls.poll()?;
    let meter = Meter::new(run.controls, run.memory_held);
    let inputs = inputs.iter().map(|input| Datum::from_value(&meter, input.clone())).collect::<Result<_>>()?;
    let results = Machine::new(module, &meter, run, dispatcher).call(func, inputs)?;
    Ok(results.iter().map(|result| result.to_value().into_owned()).collect())
}

/// The results of one op on constants. An op that has regions, draws random bits or makes no tensor is an error.
///
/// Splats are expanded, so the caller bounds the sizes of operands as well as of results.
pub fn evaluate(op: &Op, operands: &[Dense]) -> Result<Vec<Dense>> {
    let controls = Controls::new();
    let meter = Meter::new(&controls, 0);
    let operands = operands.iter().map(|dense| array::from_dense(&meter, dense)).collect::<Result<Vec<_>>>()?;
    tensor_ops::apply(&meter, op, &operands)?.iter().map(array::to_dense).collect()
}

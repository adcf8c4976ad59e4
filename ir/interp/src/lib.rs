//! The reference interpreter: what `core` means. Internal to Tenon.
//!
//! It is plain and slow. Each op checks its own preconditions, whatever checks came before it, and
//! each result is held against its declared type. Floats are computed and summed in `f64`, and
//! rounded once per op.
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
mod library;
mod list;
mod machine;
mod meter;
mod products;
mod scalar;
mod strings;
mod tensor_ops;
mod views;

use tenon_ir::{Dense, Func, Module, Op};
use tenon_runtime::exec::Dispatcher;
use tenon_runtime::host::{List, Run, RunError, Tensor, Value};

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
    let controls = run.controls.clone();
    let meter = Meter::new(&controls, run.memory_held);
    for input in inputs {
        meter.strings.borrow_mut().share_input(input);
    }
    let inputs = inputs
        .iter()
        .map(|input| Datum::from_value(&meter, input.clone()))
        .collect::<Result<_>>()?;
    let results = Machine::new(module, &meter, run, dispatcher).call(func, inputs)?;
    let owned = results.iter().map(|result| own_value(&meter, &result.to_value()));
    meter.export_strings(owned.collect::<Result<_>>()?)
}

/// A result that borrows nothing. Copies of inputs count as the run's memory and time.
fn own_value(meter: &Meter, value: &Value) -> Result<Value<'static>> {
    Ok(match value {
        Value::Tensor(tensor) => own_tensor(meter, tensor)?.into(),
        Value::List(list) => own_list(meter, list)?.into(),
        Value::Optional(Some(inner)) => Value::Optional(Some(own_value(meter, inner)?.into())),
        _ => Value::Optional(None),
    })
}

fn own_list(meter: &Meter, list: &List) -> Result<List<'static>> {
    if let Some(nested) = list.nested() {
        let slots =
            nested.iter().map(|slot| slot.as_ref().map(|it| own_list(meter, it)).transpose());
        return Ok(List::from_nested(slots.collect::<Result<_>>()?));
    }
    let slots = list.slots().iter();
    let slots = slots.map(|slot| slot.as_ref().map(|item| own_tensor(meter, item)).transpose());
    Ok(List::from_parts(list.element_type(), list.declared(), slots.collect::<Result<_>>()?))
}

fn own_tensor(meter: &Meter, tensor: &Tensor) -> Result<Tensor<'static>> {
    if !tensor.is_borrowed() {
        meter.spend(1)?;
        return Ok(tensor.clone().into_owned());
    }
    let mut copy = array::Output::new(meter, tensor.element_type(), tensor.shape())?;
    meter.copy(copy.bytes_mut(), tensor.bytes())?;
    copy.finish()
}

/// The results of one op on constants. An op that has regions, draws random bits or makes no tensor
/// is an error.
///
/// Splats are expanded, so the caller bounds the sizes of operands as well as of results. It cannot
/// foresee the length of strings, so an op that would make much longer ones is an error too.
pub fn evaluate(op: &Op, operands: &[Dense]) -> Result<Vec<Dense>> {
    let controls = strings::bounds_on_folding(op, operands)?;
    let meter = Meter::new(&controls, 0);
    let tensors = operands.iter().map(|dense| array::from_dense(&meter, dense));
    let Some(result) = tensor_ops::apply(&meter, op, &tensors.collect::<Result<Vec<_>>>()?)? else {
        return Ok(Vec::new());
    };
    let result = array::to_dense(&meter, &result)?;
    strings::check_growth(operands, &result)?;
    Ok(vec![result])
}

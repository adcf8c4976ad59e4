//! Gives each op on a TensorFlow 1 `TensorArray` the array as all earlier ops left it.
//!
//! In a file, an op's *flow* only orders it, and a control edge does that as well. Here the flow
//! operand is replaced by the current items. The array's ledger, which tells what has been read and
//! written, becomes further operands and results.

use tenon_ir::{Func, Module, OpId, Type, Value};

use super::calls::{append_operands, has_op};
use super::resources::{Kind, Resources, fault, thread_states};
use crate::Result;
use crate::ops::ledger_types;

pub(super) fn thread(module: &mut Module) -> Result<()> {
    if has_op(module, &["tf.TensorArrayV3"]) {
        thread_states(module, &mut TensorArrays)
    } else {
        Ok(())
    }
}

/// A state is the items, and then the ledger.
struct TensorArrays;

#[derive(PartialEq)]
enum Access {
    Write,
    Read,
    Size,
}

impl Kind for TensorArrays {
    fn state_types(&self) -> Vec<Type> {
        [Type::Variant(None)].into_iter().chain(ledger_types()).collect()
    }

    fn rewrite(&mut self, func: &mut Func, id: OpId, resources: &mut Resources) -> Result<()> {
        let (access, flow_position) = match func.op(id).name() {
            "tf.TensorArrayV3" => {
                let &[handle, items] = func.results(id) else {
                    return Err(fault(func, id, "it must have two results"));
                };
                resources.create(handle, with_new_ledger(func, id, items));
                return Ok(());
            }
            "tf.TensorArrayWriteV3" | "tf.TensorArrayScatterV3" | "tf.TensorArraySplitV3" => {
                (Access::Write, 3)
            }
            "tf.TensorArrayReadV3" | "tf.TensorArrayGatherV3" => (Access::Read, 2),
            "tf.TensorArrayConcatV3" => (Access::Read, 1),
            "tf.TensorArraySizeV3" => (Access::Size, 1),
            _ => return Ok(()),
        };
        if func.operands(id).len() != flow_position + 1 {
            return Err(fault(func, id, &format!("it must have {} inputs", flow_position + 1)));
        }
        let handle = func.operands(id)[0];
        let Some(&[items, ref ledger @ ..]) = resources.state(handle) else {
            // The result of an unknown op, such as a gradient's array, is refused with that op if
            // an output needs it.
            let is_unknown = *func.ty(handle) == Type::Any;
            return if is_unknown {
                Ok(())
            } else {
                Err(fault(func, id, "its handle cannot be traced to an array"))
            };
        };
        func.set_operand(id, flow_position, items);
        if access == Access::Size {
            return Ok(());
        }
        append_operands(func, id, ledger);
        if access == Access::Write {
            resources.write(handle, with_new_ledger(func, id, func.results(id)[0]));
        } else {
            resources.update(handle, with_new_ledger(func, id, items));
        }
        Ok(())
    }
}

/// Makes an op give a ledger, and returns the state that this makes with `items`.
fn with_new_ledger(func: &mut Func, id: OpId, items: Value) -> Vec<Value> {
    [items].into_iter().chain(ledger_types().map(|ty| func.add_result(id, ty))).collect()
}

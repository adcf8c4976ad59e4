//! Turns the stacks on which TensorFlow 1 saves a loop's values for its gradient into lists.
//!
//! Each op gets the stack's items as one more operand and, if it changes them, as one more result.

use tenon_ir::{Func, Module, OpId, Type};

use super::calls::{append_operands, has_op};
use super::resources::{Kind, Resources, fault, thread_states};
use crate::Result;

pub(super) fn thread(module: &mut Module) -> Result<()> {
    if has_op(module, &["tf.StackV2"]) {
        thread_states(module, &mut Stacks)?;
    }
    Ok(())
}

/// A state is the list of items.
struct Stacks;

impl Kind for Stacks {
    fn state_types(&self) -> Vec<Type> {
        vec![Type::Variant(None)]
    }

    fn rewrite(&mut self, func: &mut Func, id: OpId, resources: &mut Resources) -> Result<()> {
        let is_push = match func.op(id).name() {
            "tf.StackV2" => {
                let items = func.add_result(id, Type::Variant(None));
                resources.create(func.results(id)[0], vec![items]);
                return Ok(());
            }
            "tf.StackPushV2" => true,
            "tf.StackPopV2" => false,
            _ => return Ok(()),
        };
        let operands = func.operands(id).to_vec();
        if operands.len() != 1 + usize::from(is_push) {
            return Err(fault(func, id, "it has the wrong number of inputs"));
        }
        let handle = operands[0];
        let Some(&[items]) = resources.state(handle) else {
            return Err(fault(func, id, "its handle cannot be traced to a stack"));
        };
        if is_push {
            // What reads the item that is handed on does not need the stack.
            func.replace_all_uses(func.results(id)[0], operands[1]);
        }
        append_operands(func, id, &[items]);
        resources.write(handle, vec![func.add_result(id, Type::Variant(None))]);
        Ok(())
    }
}

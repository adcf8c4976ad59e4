//! Gives each op on a TensorFlow 1 `TensorArray` the array as all earlier ops left it.
//!
//! In a file, an op's *flow* only orders it, and a control edge does that as well. Here the flow
//! operand is replaced by the current items. The array's ledger, which tells what has been read and
//! written, becomes further operands and results.
//!
//! An array also holds the sums of its gradients: a list for each `source` that a
//! `TensorArrayGradV3` names. The ops on those get other names, which `ops::gradient_arrays` lowers.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use tenon_ir::{Attr, Attrs, Func, Module, NewOp, Op, OpId, Point, Type, Value};

use super::calls::{append_operands, has_op, return_op};
use super::resources::{Kind, Resources, fault, thread_states};
use crate::Result;
use crate::ops::{LEDGER_VALUES, ledger_types};

const GRADIENT: &str = "tf.TensorArrayGradV3";

pub(super) fn thread(module: &mut Module) -> Result<()> {
    if !has_op(module, &["tf.TensorArrayV3"]) {
        return Ok(());
    }
    let ops = module.funcs().flat_map(|func| func.ops(func.body()).map(|id| func.op(id)));
    let sources = ops.filter(|op| op.name() == GRADIENT).map(source_of).collect();
    thread_states(module, &mut TensorArrays { sources, gradients: FxHashMap::default() })?;
    Ok(())
}

fn source_of(op: &Op) -> Option<Attr> {
    op.attrs().remove("source")
}

/// A state is the items, the ledger, and the sums for each source.
struct TensorArrays {
    sources: IndexSet<Option<Attr>>,
    /// For each handle to a gradient's array in the current function, a handle to the forward array
    /// and the position of the sums in its state.
    gradients: FxHashMap<Value, (Value, usize)>,
}

/// The position in a state of the first sums.
const FIRST_SUMS: usize = 1 + LEDGER_VALUES;

#[derive(PartialEq)]
enum Access {
    Write,
    Read,
    Size,
}

impl Kind for TensorArrays {
    fn state_types(&self) -> Vec<Type> {
        let sums = self.sources.iter().map(|_| Type::Variant(None));
        [Type::Variant(None)].into_iter().chain(ledger_types()).chain(sums).collect()
    }

    fn rewrite(&mut self, func: &mut Func, id: OpId, resources: &mut Resources) -> Result<()> {
        if id == return_op(func) {
            self.gradients.clear();
        }
        let (access, flow_position) = match func.op(id).name() {
            "tf.TensorArrayV3" => {
                let &[handle, items] = func.results(id) else {
                    return Err(fault(func, id, "it must have two results"));
                };
                let sums: Vec<_> = self.sources.iter().map(|_| empty_list(func, id)).collect();
                resources.create(handle, with_new_ledger(func, id, items, &sums));
                return Ok(());
            }
            GRADIENT => return self.open_gradient(func, id, resources),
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
        if let Some(&(forward, position)) = self.gradients.get(&handle) {
            let mut state = resources.state(forward).expect("it has been traced").to_vec();
            let name = func.op(id).name().replace("tf.", "tf._Gradient");
            func.set_op(id, Op::source(name, func.op(id).attrs()));
            func.set_operand(id, 0, state[0]);
            func.set_operand(id, flow_position, state[position]);
            if access == Access::Write {
                state[position] = func.results(id)[0];
                resources.write(forward, state);
            }
            return Ok(());
        }
        let Some(state) = resources.state(handle).map(<[Value]>::to_vec) else {
            // The result of an unknown op is refused with that op if an output needs it.
            let is_unknown = *func.ty(handle) == Type::Any;
            return if is_unknown {
                Ok(())
            } else {
                Err(fault(func, id, "its handle cannot be traced to an array"))
            };
        };
        let items = state[0];
        let sums = &state[FIRST_SUMS..];
        func.set_operand(id, flow_position, items);
        if access == Access::Size {
            return Ok(());
        }
        append_operands(func, id, &state[1..FIRST_SUMS]);
        if access == Access::Write {
            resources.write(handle, with_new_ledger(func, id, func.results(id)[0], sums));
        } else {
            resources.update(handle, with_new_ledger(func, id, items, sums));
        }
        Ok(())
    }
}

impl TensorArrays {
    /// Nothing reads the op's results once its users have been rewritten, so pruning drops it.
    fn open_gradient(&mut self, func: &Func, id: OpId, resources: &Resources) -> Result<()> {
        let forward = func.operands(id).first().copied();
        if forward.is_some_and(|forward| self.gradients.contains_key(&forward)) {
            return Err(fault(func, id, "the gradient of a gradient's array is not supported"));
        }
        let Some(forward) = forward.filter(|&forward| resources.state(forward).is_some()) else {
            return Err(fault(func, id, "its handle cannot be traced to an array"));
        };
        let source = self.sources.get_index_of(&source_of(func.op(id)));
        let position = FIRST_SUMS + source.expect("every source has been listed");
        self.gradients.insert(func.results(id)[0], (forward, position));
        Ok(())
    }
}

/// Makes an op give a ledger, and returns the state that this makes with `items` and `sums`.
fn with_new_ledger(func: &mut Func, id: OpId, items: Value, sums: &[Value]) -> Vec<Value> {
    let ledger = ledger_types().map(|ty| func.add_result(id, ty));
    [&[items], &ledger[..], sums].concat()
}

fn empty_list(func: &mut Func, before: OpId) -> Value {
    // An empty optional is a list without an element type.
    let op = NewOp::new(Op::source("tf.OptionalNone", Attrs::new()), &[], func.loc(before));
    func.insert_value(Point::Before(before), op, Type::Variant(None))
}

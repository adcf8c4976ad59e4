//! Gathers the ops of a region that wait for a rank, a shape or a value into one `core.dispatch` at
//! its end.
//!
//! ```mlir
//! %sum = "onnx.ReduceSum"(%x, %axes) : (tensor<2x3xf32>, tensor<?xi64>) -> tensor<*xf32>
//! %y = "onnx.Relu"(%sum) : (tensor<*xf32>) -> tensor<*xf32>
//! ```
//!
//! becomes
//!
//! ```mlir
//! %y = core.dispatch %x, %axes {keys = ["rank", "value"]} : tensor<*xf32> (%x, %axes) {
//!   // Both ops, as they were.
//! }
//! ```

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::build::{Builder, PartLayout, Result, Val};
use tenon_ir::lower::PartsOp;
use tenon_ir::rebuild::Activation;
use tenon_ir::{
    Attrs, DispatchKey, Func, Loc, NewOp, Op, OpId, Point, TensorType, Type, Value, ValueMap,
};

use super::needs::Need;

/// The ops of one region that cannot be lowered yet, and all that depend on them.
pub(super) struct Waiting<'a> {
    b: &'a Builder,
    activation: &'a Activation<'a>,
    ops: Vec<OpId>,
    results: FxHashSet<Value>,
    /// What must be known of source values. Of all others, the rank is enough.
    keys: FxHashMap<Value, DispatchKey>,
}

/// A `core.dispatch` under construction.
struct Dispatch<'b> {
    body: Func,
    operands: Vec<Val<'b>>,
    keys: Vec<DispatchKey>,
    /// What each source value is in the body.
    values: ValueMap,
}

impl<'a> Waiting<'a> {
    pub(super) fn new(b: &'a Builder, activation: &'a Activation<'a>) -> Self {
        Self {
            b,
            activation,
            ops: Vec::new(),
            results: FxHashSet::default(),
            keys: FxHashMap::default(),
        }
    }

    /// Whether an op reads the result of one that waits.
    pub(super) fn is_awaited_by(&self, id: OpId) -> bool {
        let func = self.activation.func();
        !self.ops.is_empty() && func.inputs(id).iter().any(|input| self.results.contains(input))
    }

    /// Makes an op wait until its needs are met, and those of the ops before it.
    pub(super) fn push(&mut self, id: OpId, needs: &[Need]) {
        self.ops.push(id);
        self.results.extend(self.activation.func().results(id));
        for need in needs {
            let key = self.keys.entry(need.input).or_insert(need.key);
            *key = need.key.max(*key);
        }
    }

    /// Emits the dispatch, if any op waits, and binds those of `yielded` that it computes.
    pub(super) fn dispatch(self, yielded: &[Value]) -> Result<Option<OpId>> {
        let Some(&first) = self.ops.first() else {
            return Ok(None);
        };
        let b = self.b;
        let source = self.activation.func();
        let outputs = yielded.iter().copied().filter(|value| self.results.contains(value));
        let outputs = Vec::from_iter(outputs.collect::<IndexSet<_>>());

        let Dispatch { mut body, operands, keys, mut values } = self.with_inputs();
        for &id in &self.ops {
            body.copy_op(Point::End(body.body()), source, id, &mut values);
        }
        // A `core.fail` that shows a waiting value has come along, and ends the body.
        let is_ended = body.last_op(body.body()).is_some_and(|id| body.op(id).is_terminator());
        let mut layout = PartLayout::default();
        if !is_ended {
            let returned = outputs.iter().map(|output| values[output]);
            layout = returned.clone().map(|output| is_complex(body.ty(output))).collect();
            let parts = split_outputs(&mut body, returned);
            return_outputs(&mut body, parts.into_iter());
        }

        let types = body.result_types().to_vec();
        let op = Op::Dispatch { keys: keys.into(), body: body.into() };
        let id = b.at(source.loc(first), || Ok(b.emit(op, &operands, types, &[])))?;
        self.activation.bind(&outputs, &Val::values(&layout.join(&b.results(id))))?;
        Ok(Some(id))
    }

    /// A dispatch whose body has no source op yet, but all that they read.
    fn with_inputs(&self) -> Dispatch<'a> {
        let source = self.activation.func();
        let read = self.ops.iter().flat_map(|&id| source.inputs(id));
        let inputs: IndexSet<_> = read.filter(|input| !self.results.contains(input)).collect();

        let mut body = Func::new("dispatch");
        let mut operands = Vec::new();
        let mut keys = Vec::new();
        let mut values = ValueMap::default();
        let mut constants = ValueMap::default();
        for input in inputs {
            let lowered = self.b.val(self.activation.get(input));
            let inner = if lowered.is_absent() {
                let none =
                    NewOp::new(Op::source("builtin.none", Attrs::new()), &[], &Loc::default());
                body.insert_value(Point::End(body.body()), none, Type::None)
            } else if self.b.is_constant(lowered.value()) {
                copy_constant(&mut body, &self.b.func(), lowered.value(), &mut constants)
            } else {
                // A complex tensor is passed as its two parts.
                let (_, parts) = PartLayout::split(&[lowered]);
                let mut args = Vec::new();
                for part in parts {
                    operands.push(part);
                    keys.push(self.keys.get(&input).copied().unwrap_or(DispatchKey::Rank));
                    args.push(body.add_arg(body.body(), part.ty().without_symbols()));
                }
                if lowered.is_complex() {
                    let join = NewOp::new(PartsOp::Join.into(), &args, &Loc::default());
                    body.insert_value(Point::End(body.body()), join, lowered.ty().without_symbols())
                } else {
                    args[0]
                }
            };
            values.insert(input, inner);
        }
        Dispatch { body, operands, keys, values }
    }
}

fn is_complex(ty: &Type) -> bool {
    ty.as_tensor().is_some_and(|tensor| tensor.element().is_complex())
}

/// The outputs, with each complex one replaced by its two parts.
fn split_outputs(body: &mut Func, outputs: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut parts = Vec::new();
    for output in outputs {
        let Some(element) = body.ty(output).element().filter(|_| is_complex(body.ty(output)))
        else {
            parts.push(output);
            continue;
        };
        for op in [PartsOp::Real, PartsOp::Imag] {
            let op = NewOp::new(op.into(), &[output], &Loc::default());
            let ty = TensorType::unranked(element.part_type()).into();
            parts.push(body.insert_value(Point::End(body.body()), op, ty));
        }
    }
    parts
}

/// Ends the body. Of a declared type only the element type is relied on, and that is checked.
fn return_outputs(body: &mut Func, outputs: impl Iterator<Item = Value>) {
    let end = Point::End(body.body());
    let mut returned = Vec::new();
    let mut types = Vec::new();
    for output in outputs {
        let Some(declared) = body.ty(output).as_tensor() else {
            returned.push(output);
            types.push(Type::Any);
            continue;
        };
        let ty = Type::from(TensorType::unranked(declared.element()));
        let producer = body.def(output).expect("an output is the result of an op that waits");
        let narrow = NewOp::new(Op::Narrow { to: ty.clone() }, &[output], body.loc(producer));
        returned.push(body.insert_value(end, narrow, ty.clone()));
        types.push(ty);
    }
    body.insert(end, NewOp::new(Op::Return, &returned, &Loc::default()));
    body.set_result_types(types);
}

/// Copies a constant, or a view of constants, so that the body can fold and prepack it.
fn copy_constant(body: &mut Func, from: &Func, value: Value, copied: &mut ValueMap) -> Value {
    if !copied.contains_key(&value) {
        let id = from.def(value).expect("an op makes each constant");
        for &operand in from.operands(id) {
            copy_constant(body, from, operand, copied);
        }
        body.copy_op(Point::End(body.body()), from, id, copied);
    }
    copied[&value]
}

//! Gathers the ops of a region that wait for a rank, a shape or a value into one `core.dispatch` at
//! its end.

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::build::{Builder, Error, Mark, Result, Val};
use tenon_ir::rebuild::Frame;
use tenon_ir::{
    Attrs, DispatchKey, Func, Loc, NewOp, Op, OpId, Point, TensorType, Type, Value, ValueMap,
};

use super::specialize::SPECIALIZED;

/// The ops of one region that cannot be lowered yet, and all that depend on them.
pub(super) struct Deferred<'a> {
    b: &'a Builder,
    frame: &'a Frame<'a>,
    ops: Vec<OpId>,
    results: FxHashSet<Value>,
    /// What must be known of source values, where that is more than their rank.
    keys: FxHashMap<Value, DispatchKey>,
}

impl<'a> Deferred<'a> {
    pub(super) fn new(b: &'a Builder, frame: &'a Frame<'a>) -> Self {
        Self {
            b,
            frame,
            ops: Vec::new(),
            results: FxHashSet::default(),
            keys: FxHashMap::default(),
        }
    }

    /// Takes an op if it reads the result of one that waits.
    pub(super) fn absorbs(&mut self, id: OpId) -> bool {
        let func = self.frame.func();
        let waits = !self.ops.is_empty()
            && func.inputs(id).iter().any(|input| self.results.contains(input));
        if waits {
            self.push(id);
        }
        waits
    }

    /// Takes an op whose lowering, begun at `mark`, needs to know more of `needed`.
    pub(super) fn block(
        &mut self,
        id: OpId,
        needed: Value,
        key: DispatchKey,
        mark: Mark,
    ) -> Result<()> {
        let inputs = self.frame.func().inputs(id);
        let roots = trace(&self.b.func(), needed, key, mark);
        let mut helps = false;
        for (&input, lowered) in inputs.iter().zip(self.b.vals(&self.frame.lookup(&inputs))) {
            let wanted = roots
                .iter()
                .filter_map(|&(root, key)| key_for(lowered, root.map(|root| self.b.val(root)), key))
                .max();
            if let Some(wanted) = wanted.filter(|&wanted| self.can_learn(lowered, wanted)) {
                self.keys.entry(input).and_modify(|key| *key = wanted.max(*key)).or_insert(wanted);
                helps = true;
            }
        }
        if !helps {
            return Err(Error::unsupported(format!(
                "the {} of a value that the op depends on cannot be determined",
                key.name()
            )));
        }
        self.push(id);
        Ok(())
    }

    /// Whether compiling for each run-time case would tell more than is known now.
    fn can_learn(&self, value: Val, key: DispatchKey) -> bool {
        let ty = value.ty();
        match key {
            DispatchKey::Rank => {
                let func = self.b.func();
                let was_looked_at = func.attrs().contains_key(SPECIALIZED)
                    && func.args(func.body()).contains(&value.value());
                ty.rank().is_none() && !value.is_absent() && !was_looked_at
            }
            DispatchKey::Shape => {
                ty == Type::Any || ty.as_tensor().is_some_and(|ty| ty.static_shape().is_none())
            }
            DispatchKey::Value => {
                ty == Type::Any || ty.as_tensor().is_some() && !self.b.is_constant(value.value())
            }
        }
    }

    fn push(&mut self, id: OpId) {
        self.ops.push(id);
        self.results.extend(self.frame.func().results(id));
    }

    /// Emits the dispatch, if any op waits, and binds those of `yielded` that it computes.
    pub(super) fn dispatch(self, yielded: &[Value]) -> Result<()> {
        let b = self.b;
        let source = self.frame.func();
        let Some(&first) = self.ops.first() else {
            return Ok(());
        };
        let inputs = self
            .ops
            .iter()
            .flat_map(|&id| source.inputs(id))
            .filter(|input| !self.results.contains(input));
        let inputs = Vec::from_iter(inputs.collect::<IndexSet<_>>());
        let outputs = Vec::from_iter(
            yielded
                .iter()
                .copied()
                .filter(|value| self.results.contains(value))
                .collect::<IndexSet<_>>(),
        );

        let mut body = Func::new("dispatch");
        let mut map = ValueMap::default();
        let mut constants = ValueMap::default();
        let end = Point::End(body.body());
        let mut operands = Vec::new();
        let mut keys = Vec::new();
        for (&input, lowered) in inputs.iter().zip(b.vals(&self.frame.lookup(&inputs))) {
            let inner = if lowered.is_absent() {
                body.insert_value(
                    end,
                    NewOp::new(Op::source("builtin.none", Attrs::new()), &[], &Loc::default()),
                    Type::None,
                )
            } else if b.is_constant(lowered.value()) {
                copy_constant(&mut body, &b.func(), lowered.value(), &mut constants)
            } else {
                operands.push(lowered);
                keys.push(self.keys.get(&input).copied().unwrap_or(DispatchKey::Rank));
                body.add_arg(body.body(), lowered.ty().without_symbols())
            };
            map.insert(input, inner);
        }
        for &id in &self.ops {
            body.copy_op(end, source, id, &mut map);
        }
        if body.last_op(body.body()).is_none_or(|id| !body.op(id).is_terminator()) {
            return_outputs(
                &mut body,
                &outputs.iter().map(|output| map[output]).collect::<Vec<_>>(),
            );
        }
        let types = body.result_types().to_vec();
        let op = Op::Dispatch { keys: keys.into(), body: body.into() };
        let id = b.at(source.loc(first), || Ok(b.emit(op, &operands, types, &[])))?;
        self.frame.bind(&outputs, &Val::values(&b.results(id)))
    }
}

/// Ends the body. Of a declared type only the element type is relied on, and that is checked.
fn return_outputs(body: &mut Func, outputs: &[Value]) {
    let end = Point::End(body.body());
    let mut checked = |&output: &Value| {
        let Some(declared) = body.ty(output).as_tensor() else {
            return (output, Type::Any);
        };
        let to = Type::from(TensorType::unranked(declared.element()));
        let loc = body
            .loc(body.def(output).expect("an output is the result of an op that waits"))
            .clone();
        (
            body.insert_value(
                end,
                NewOp::new(Op::Narrow { to: to.clone() }, &[output], &loc),
                to.clone(),
            ),
            to,
        )
    };
    let (values, types): (Vec<_>, Vec<_>) = outputs.iter().map(&mut checked).unzip();
    body.insert(end, NewOp::new(Op::Return, &values, &Loc::default()));
    body.set_result_types(types);
}

/// Copies a constant, or a view of constants, so that the body can fold and prepack it.
fn copy_constant(body: &mut Func, from: &Func, value: Value, copied: &mut ValueMap) -> Value {
    if let Some(id) = from.def(value).filter(|_| !copied.contains_key(&value)) {
        from.operands(id)
            .iter()
            .for_each(|&operand| _ = copy_constant(body, from, operand, copied));
        body.copy_op(Point::End(body.body()), from, id, copied);
    }
    copied[&value]
}

/// Follows a need back through what a lowering has built, to values that were there before it
/// began. `None` stands for any input of the op, and is given where the trail leads into a loop.
fn trace(
    func: &Func,
    needed: Value,
    key: DispatchKey,
    mark: Mark,
) -> Vec<(Option<Value>, DispatchKey)> {
    let mut roots = Vec::new();
    let mut seen = FxHashSet::default();
    let mut pending = vec![(needed, key)];
    while let Some((value, key)) = pending.pop() {
        if !seen.insert((value, key)) {
            continue;
        }
        let is_new = |id: &OpId| mark.precedes(*id);
        let Some(id) = func.def(value).filter(is_new) else {
            let is_carried = mark.precedes_value(value);
            roots.push(((!is_carried).then_some(value), key));
            continue;
        };
        for (position, input) in func.inputs(id).into_iter().enumerate() {
            let sets_an_extent = key == DispatchKey::Shape
                && func.ty(input).is_scalar()
                && position > 0
                && !func.op(id).is_elementwise();
            pending.push(match func.op(id) {
                Op::Dim { .. } => (input, DispatchKey::Shape),
                Op::Dispatch { keys, .. } => (input, key.max(keys[position])),
                Op::Iota => (input, DispatchKey::Value),
                _ => (input, if sets_an_extent { DispatchKey::Value } else { key }),
            });
        }
    }
    roots
}

/// What must be known of an op's input for `key` to be known of `root`.
fn key_for<'b>(input: Val<'b>, root: Option<Val<'b>>, key: DispatchKey) -> Option<DispatchKey> {
    let Some(root) = root.filter(|&root| root != input) else {
        return Some(key);
    };
    if key == DispatchKey::Rank || root.as_int().is_some() {
        None
    } else if input.ty().rank().is_some()
        && input.dims().is_ok_and(|extents| extents.contains(&root))
    {
        Some(DispatchKey::Shape)
    } else {
        input.components()?.contains(&root).then_some(DispatchKey::Value)
    }
}

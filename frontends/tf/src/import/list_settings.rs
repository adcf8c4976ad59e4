//! Carries the settings that a tensor list was made with to the ops that read them.
//!
//! A TensorFlow list remembers its `max_num_elements` and its `element_shape` as they were given. A
//! `core` list has no bound, and refines its shape from its items. So both settings travel beside
//! each list as two values, through calls, branches and loops, and become a further operand of
//! `TensorListPushBack` and of `TensorListElementShape`. Pruning drops those that nothing reads,
//! and one that a loop only passes on costs nothing when it runs.

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::{
    Attrs, Dense, ElementType, Func, Module, NewOp, Op, OpId, Point, TensorType, Type, Value,
};

use super::calls::{self, Call, append_operands};

const PUSH: &str = "tf.TensorListPushBack";
const ELEMENT_SHAPE: &str = "tf.TensorListElementShape";

/// The `max_num_elements` of a list that has no bound.
const UNBOUNDED: i64 = -1;

/// Both are `i64` tensors.
#[derive(Clone, Copy)]
struct Settings {
    bound: Value,
    shape: Value,
}

pub(super) fn are_read(module: &Module) -> bool {
    calls::has_op(module, &[PUSH, ELEMENT_SHAPE])
}

pub(super) fn thread(module: &mut Module) {
    let calls = calls::all(module);
    let tests: FxHashSet<_> =
        calls.iter().flat_map(FxHashMap::values).filter_map(|call| call.test.as_ref()).collect();
    for (func, calls) in module.funcs_mut().zip(&calls) {
        let is_callee = !func.is_public();
        let returns_settings = is_callee && !tests.contains(func.name());
        let mut walk = Walk { func, settings: FxHashMap::default() };
        if is_callee {
            walk.take_settings();
        }
        for id in walk.func.walk(walk.func.body()) {
            match calls.get(&id) {
                Some(call) => walk.call(id, call),
                None => walk.op(id),
            }
        }
        if returns_settings {
            walk.return_settings();
        }
    }
}

/// The walk over one function.
struct Walk<'a> {
    func: &'a mut Func,
    settings: FxHashMap<Value, Settings>,
}

impl Walk<'_> {
    fn take_settings(&mut self) {
        let body = self.func.body();
        for arg in self.func.args(body).to_vec() {
            if is_list(self.func.ty(arg)) {
                let bound = self.func.add_arg(body, integers());
                let shape = self.func.add_arg(body, integers());
                self.settings.insert(arg, Settings { bound, shape });
            }
        }
    }

    fn return_settings(&mut self) {
        let end = calls::return_op(self.func);
        let mut lists = self.func.operands(end).to_vec();
        lists.retain(|&value| is_list(self.func.ty(value)));
        let settings = self.all_of(end, &lists);
        calls::append_results(self.func, &settings);
    }

    fn call(&mut self, id: OpId, call: &Call) {
        let args = &self.func.operands(id)[call.selectors..];
        let lists: Vec<_> =
            call.args_where(is_list).into_iter().map(|position| args[position]).collect();
        let settings = self.all_of(id, &lists);
        append_operands(self.func, id, &settings);
        for position in call.results_where(is_list) {
            let bound = self.func.add_result(id, integers());
            let shape = self.func.add_result(id, integers());
            self.settings.insert(self.func.results(id)[position], Settings { bound, shape });
        }
    }

    fn op(&mut self, id: OpId) {
        let op = self.func.op(id).clone();
        let operands = self.func.operands(id).to_vec();
        let Some(&result) = self.func.results(id).first() else {
            return;
        };
        let settings = match (op.name(), &*operands) {
            (ELEMENT_SHAPE, &[list]) => {
                let shape = self.of(id, list).shape;
                return append_operands(self.func, id, &[shape]);
            }
            ("tf.IdentityN", _) => {
                for (&result, operand) in self.func.results(id).iter().zip(&operands) {
                    if let Some(&settings) = self.settings.get(operand) {
                        self.settings.insert(result, settings);
                    }
                }
                return;
            }
            _ if !is_list(self.func.ty(result)) => return,
            // A list that has been inside another no longer knows how it was made.
            ("tf.TensorListGetItem" | "tf.OptionalGetValue" | "tf.OptionalFromValue", _) => return,
            (PUSH, &[list, _]) => {
                let settings = self.of(id, list);
                append_operands(self.func, id, &[settings.bound]);
                settings
            }
            ("tf.EmptyTensorList", &[shape, bound]) => {
                Settings { bound: self.widened(id, bound), shape: self.widened(id, shape) }
            }
            ("tf.TensorListReserve", &[shape, _])
            | ("tf.TensorListFromTensor" | "tf.TensorListSplit", &[_, shape, ..])
            | ("tf.TensorListScatter" | "tf.TensorListScatterV2", &[_, _, shape, ..]) => {
                Settings { bound: self.unbounded(id), shape: self.widened(id, shape) }
            }
            ("tf.ZerosLike" | "tf.AddN", &[first, ref others @ ..]) => {
                let mut shape = self.of(id, first).shape;
                for &other in others {
                    // An unknown extent is -1 and so is an unknown rank, so the greater of two is
                    // the better known.
                    let other = self.of(id, other).shape;
                    shape = self.insert(id, "tf.Maximum", Attrs::new(), &[shape, other]);
                }
                Settings { bound: self.unbounded(id), shape }
            }
            // Any other op gives its first operand back, with other items.
            (_, &[list, ..]) if is_list(self.func.ty(list)) => self.of(id, list),
            _ => return,
        };
        self.settings.insert(result, settings);
    }

    /// The settings of a list that the op `user` reads. One that the model is given has no bound,
    /// and tells its own shape.
    fn of(&mut self, user: OpId, list: Value) -> Settings {
        if let Some(&settings) = self.settings.get(&list) {
            return settings;
        }
        let shape = self.insert(
            user,
            ELEMENT_SHAPE,
            [("shape_type".into(), ElementType::I64.into())].into(),
            &[list],
        );
        Settings { bound: self.unbounded(user), shape }
    }

    fn all_of(&mut self, user: OpId, lists: &[Value]) -> Vec<Value> {
        lists
            .iter()
            .map(|&list| self.of(user, list))
            .flat_map(|settings| [settings.bound, settings.shape])
            .collect()
    }

    fn unbounded(&mut self, user: OpId) -> Value {
        let value = Dense::splat(ElementType::I64, &[], UNBOUNDED.into())
            .expect("a scalar is never too large");
        self.insert(user, "tf.Const", [("value".into(), value.into())].into(), &[])
    }

    fn widened(&mut self, user: OpId, value: Value) -> Value {
        self.insert(user, "tf.Cast", [("DstT".into(), ElementType::I64.into())].into(), &[value])
    }

    fn insert(&mut self, before: OpId, name: &str, attrs: Attrs, operands: &[Value]) -> Value {
        let op = NewOp::new(Op::source(name, attrs), operands, self.func.loc(before));
        self.func.insert_value(Point::Before(before), op, integers())
    }
}

fn is_list(ty: &Type) -> bool {
    matches!(ty, Type::Variant(_))
}

fn integers() -> Type {
    TensorType::unranked(ElementType::I64).into()
}

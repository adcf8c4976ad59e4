//! `shape-inference`: replaces declared types by those that hold for every call and iteration.
//!
//! ```mlir
//! %y = "onnx.Relu"(%x) : (tensor<2x3xf32>) -> tensor<*xf32>
//! ```
//!
//! becomes
//!
//! ```mlir
//! %y = "onnx.Relu"(%x) : (tensor<2x3xf32>) -> tensor<2x3xf32>
//! ```
//!
//! Each function is lowered into a scratch builder, of which only the types are kept. An op that is
//! unknown, or whose operands are too little known, keeps its declared types.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::build::{Builder, Error, Result};
use tenon_ir::lower::Dialect;
use tenon_ir::rebuild::Activation;
use tenon_ir::{Diagnostic, Dim, Func, Level, ListType, Module, Op, OpId, Region, Type, Value};

use crate::Pass;
use crate::lowerer::{Lowerer, Mode, callees_of, core_type, ops_of, roots, yielded_by};
use crate::rewrite::folding_builder;

pub(crate) fn pass() -> Pass {
    let summary = "Refines types through ops, regions and calls";
    Pass::on_module("shape-inference", summary, |module, context| {
        for (name, types) in infer(module, context.dialects())? {
            declare(module.func_mut(&name).expect("the walk has found it there"), types);
        }
        Ok(())
    })
}

/// For each value of one function, the join of the types that it took.
type Types = FxHashMap<Value, Type>;

#[derive(Default)]
struct Inference {
    types: RefCell<FxHashMap<Arc<str>, Types>>,
    /// Functions that an op which was not lowered may call, with any arguments.
    escaped: RefCell<Vec<Arc<str>>>,
}

fn infer(
    module: &Module,
    dialects: &[Dialect],
) -> std::result::Result<FxHashMap<Arc<str>, Types>, Diagnostic> {
    let inference = Inference::default();
    let mut pending = roots(module);
    let mut walked = FxHashSet::default();
    while let Some(name) = pending.pop() {
        if let Some(func) = module.func(&name)
            && func.level() <= Level::Core
            && walked.insert(name)
        {
            let b = folding_builder(func);
            let outcome = Lowerer::new(&b, module, dialects, &inference).entry(func);
            outcome.map_err(|error| error.into_diagnostic(func.own_loc()))?;
            pending.append(&mut inference.escaped.borrow_mut());
        }
    }
    Ok(inference.types.take())
}

impl Mode for Inference {
    fn lower_ops(&self, lowerer: &Lowerer, activation: &Activation, region: Region) -> Result<()> {
        let b = lowerer.b;
        let func = activation.func();
        self.record(b, activation, func.args(region));
        for id in ops_of(func, region) {
            let mark = b.mark();
            let results = match lowerer.op(activation, id) {
                Err(Error::Needs(..) | Error::Unsupported(_)) if !lowerer.is_exhausted() => {
                    b.roll_back(mark);
                    self.declared_results(b, func, id)
                }
                outcome => outcome?,
            };
            activation.bind(func.results(id), &results)?;
            self.record(b, activation, func.results(id));
        }
        Ok(())
    }
}

impl Inference {
    /// Joins the types that some values have now to those that they had before.
    fn record(&self, b: &Builder, activation: &Activation, values: &[Value]) {
        let func = activation.func();
        let mut by_function = self.types.borrow_mut();
        let types = by_function.entry(func.name().clone()).or_default();
        for &value in values {
            // The builder folds `core.widen` away, but its result must keep the type that it names.
            let is_widened = matches!(func.producer(value), Some((Op::Widen { .. }, _)));
            let ty =
                if is_widened { func.ty(value).clone() } else { b.val(activation.get(value)).ty() };
            types.entry(value).and_modify(|known| *known = known.join(&ty)).or_insert(ty);
        }
    }

    /// Stands in for the results of an op that cannot be lowered.
    fn declared_results(&self, b: &Builder, func: &Func, id: OpId) -> Vec<Value> {
        self.escaped.borrow_mut().extend(callees_of(func.op(id)));
        let results = func.results(id).iter();
        results.map(|&result| b.stand_in(core_type(func.ty(result))).value()).collect()
    }
}

fn declare(func: &mut Func, types: Types) {
    let yielded = yielded_to_source_ops(func);
    for (value, ty) in types {
        // A loop that never runs takes the shape of its stacked rows from what its body declares.
        if yielded.contains(&value) && declares_more(func.ty(value), &ty) {
            continue;
        }
        func.set_type(value, source_type(func.ty(value), ty));
    }
    if let Some(returned) = func.yielded(func.body()) {
        func.set_result_types(func.types(returned));
    }
}

fn yielded_to_source_ops(func: &Func) -> FxHashSet<Value> {
    let mut yielded = FxHashSet::default();
    for id in func.walk(func.body()) {
        if matches!(func.op(id), Op::Source { .. }) {
            yielded.extend(func.regions(id).iter().flat_map(|&region| yielded_by(func, region)));
        }
    }
    yielded
}

/// Whether a declared type has a rank or an extent that inference could not find.
fn declares_more(declared: &Type, inferred: &Type) -> bool {
    let Some(declared) = declared.dims() else {
        return false;
    };
    let Some(inferred) = inferred.dims() else {
        return true;
    };
    let is_lost = |(declared, inferred): (&Dim, &Dim)| {
        declared.as_static().is_some() && inferred.as_static().is_none()
    };
    declared.len() == inferred.len() && declared.iter().zip(inferred).any(is_lost)
}

/// An inferred type, spelled as the source spells its kind.
fn source_type(declared: &Type, inferred: Type) -> Type {
    match (declared, inferred) {
        (Type::Variant(_), Type::List(list)) => variant_type(&list),
        (Type::Resource(_), Type::Tensor(contents)) => Type::Resource(Some(contents)),
        (Type::Variant(_) | Type::Resource(_) | Type::Opaque(_), _) | (_, Type::Any) => {
            declared.without_symbols()
        }
        (_, inferred) => inferred,
    }
}

fn variant_type(list: &ListType) -> Type {
    Type::Variant(match list {
        ListType::Unwritten(_) => None,
        ListType::Of(item) => Some(Type::from(item.clone()).into()),
        ListType::Nested(item) => Some(variant_type(item).into()),
    })
}

//! Shape inference: lowers each function into a scratch builder, and keeps the types.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::build::{Builder, Result, Val};
use tenon_ir::lower::Dialect;
use tenon_ir::rebuild::Frame;
use tenon_ir::{Attrs, Diagnostic, Dim, Func, Level, ListType, Module, Op, OpId, Type, Value};

use super::walk::{Engine, Mode};
use crate::rewrite::folding_builder;

/// What the walks have found.
#[derive(Default)]
pub(super) struct Findings {
    /// For each function and value, the join of the types that it took.
    types: FxHashMap<Arc<str>, FxHashMap<Value, Type>>,
    /// Functions that an unknown op may call with any arguments.
    escaped: Vec<Arc<str>>,
}

/// Replaces declared types by inferred ones, which hold for every call and every iteration.
///
/// An op that is unknown, or whose operands are too little known, keeps its declared types.
pub(super) fn infer_shapes(
    module: &mut Module,
    dialects: &[&Dialect],
) -> std::result::Result<(), Diagnostic> {
    let called: FxHashSet<_> = module.funcs().flat_map(Func::callees).collect();
    let is_root = |func: &&Func| func.is_public() || !called.contains(func.name());
    let mut pending: Vec<_> =
        module.funcs().filter(is_root).map(|func| func.name().clone()).collect();
    let findings = RefCell::<Findings>::default();
    let mut walked = FxHashSet::default();
    while let Some(name) = pending.pop() {
        if let Some(func) = module
            .func(&name)
            .filter(|func| func.level() <= Level::Core && walked.insert(name.clone()))
        {
            Engine::new(&folding_builder(func), module, dialects, Mode::Infer(&findings))
                .run(func)?;
            pending.append(&mut findings.borrow_mut().escaped);
        }
    }
    for (name, types) in findings.take().types {
        let Some(func) = module.func_mut(&name) else {
            continue;
        };
        let yielded = yielded_to_source_ops(func);
        for (value, ty) in types {
            // A loop that never runs takes the shape of its stacked rows from what its body
            // declares.
            if yielded.contains(&value) && declares_more(func.ty(value), &ty) {
                continue;
            }
            func.set_type(value, source_type(func.ty(value), ty));
        }
        if let Some(returned) = func.yielded(func.body()) {
            func.set_result_types(func.types(returned));
        }
    }
    Ok(())
}

fn yielded_to_source_ops(func: &Func) -> FxHashSet<Value> {
    let source_ops =
        func.walk(func.body()).into_iter().filter(|&id| matches!(func.op(id), Op::Source { .. }));
    let regions = source_ops.flat_map(|id| func.regions(id));
    regions.filter_map(|&region| func.yielded(region)).flatten().copied().collect()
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

impl Findings {
    pub(super) fn record(&mut self, func: &Func, old: &[Value], new: &[Val]) {
        let types = self.types.entry(func.name().clone()).or_default();
        for (&old, new) in old.iter().zip(new) {
            let widened = func.producer(old).is_some_and(|(op, _)| matches!(op, Op::Widen { .. }));
            let ty = if widened { func.ty(old).clone() } else { new.ty() };
            types.entry(old).and_modify(|known| *known = known.join(&ty)).or_insert(ty);
        }
    }

    /// Gives an op's results their declared types.
    pub(super) fn keep_declared(&mut self, b: &Builder, frame: &Frame, id: OpId) -> Result<()> {
        let func = frame.func();
        if let Op::Source { attrs, .. } = func.op(id) {
            self.escaped.extend(attrs.values().flat_map(|attr| attr.symbols()).cloned());
        }
        let types = func.results(id).iter().map(|&result| core_type(func.ty(result))).collect();
        let stand_in = b.emit(Op::source("builtin.unknown", Attrs::new()), &[], types, &[]);
        let results: Vec<_> =
            b.results(stand_in).into_iter().map(|result| b.adopt(result.value())).collect();
        self.record(func, func.results(id), &results);
        frame.bind(func.results(id), &Val::values(&results))
    }
}

/// The `core` type of a source type: a variant is a list, and a read-only variable is its contents.
pub(super) fn core_type(source: &Type) -> Type {
    match source {
        Type::Variant(Some(item)) => Type::List(ListType::Of(item.without_symbols())),
        Type::Resource(Some(contents)) => contents.without_symbols().into(),
        Type::Variant(None) | Type::Resource(None) => Type::Any,
        other => other.without_symbols(),
    }
}

/// An inferred type, spelled as the source spells its kind.
fn source_type(declared: &Type, inferred: Type) -> Type {
    match (declared, inferred) {
        (Type::Variant(_), Type::List(list)) => Type::Variant(list.item().cloned()),
        (Type::Resource(_), Type::Tensor(contents)) => Type::Resource(Some(contents)),
        (Type::Variant(_) | Type::Resource(_) | Type::Opaque(_), _) | (_, Type::Any) => {
            declared.without_symbols()
        }
        (_, inferred) => inferred,
    }
}

//! Makes the module that one compilation starts from.

use tenon_ir::build::FOR_ONE_SHAPE;
use tenon_ir::{Attr, DispatchKey, Func, Module, Type};
use tenon_passes::Known;
use tenon_runtime::host::Value;

use crate::error::Error;
use crate::key::known;
use crate::port::Port;

/// Whether a compilation is for the shapes of the tensors that were given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shapes {
    Any,
    AsGiven,
}

/// What a compilation assumes of an input, which is given or else takes its default.
pub(crate) fn assumption(
    port: &Port,
    given: Option<&Value>,
    shapes: Shapes,
) -> Result<Known, Error> {
    match (given, &port.default) {
        (Some(tensor @ Value::Tensor(_)), _) if shapes == Shapes::AsGiven => {
            known(port.ty(), tensor, DispatchKey::Shape)
        }
        (None, Some(default)) => Ok(Known::Value(default.clone())),
        _ => Ok(Known::Type(port.ty().clone())),
    }
}

/// The entry function under these assumptions. It no longer takes the inputs that became constants.
pub(crate) fn assuming(entry: &Func, assumptions: &[Known]) -> Func {
    let stays = |position: usize| matches!(assumptions[position], Known::Type(_));
    let mut func = tenon_passes::specialize(entry, assumptions);
    func.retain_args(func.body(), stays);

    // That also drops the mark of a dispatch's body: an input's rank may still be learnt.
    let attrs = func.attrs_mut();
    attrs.retain(|name, _| &**name == "outputs");
    if let Some(names) = entry.attrs().get("inputs").and_then(Attr::as_array) {
        let kept = names.iter().enumerate().filter(|&(position, _)| stays(position));
        attrs.insert("inputs".into(), Attr::array(kept.map(|(_, name)| name.clone())));
    }
    let declared = entry.types(entry.args(entry.body()));
    let is_narrowed =
        |(known, declared): (&Known, &Type)| matches!(known, Known::Type(ty) if ty != declared);
    if assumptions.iter().zip(&declared).any(is_narrowed) {
        attrs.insert(FOR_ONE_SHAPE.into(), Attr::Unit);
    }
    func
}

/// A module whose entry is `func`, with the functions of `library` that it can reach.
pub(crate) fn extract(library: &Module, mut func: Func) -> Module {
    let mut module = Module::default();
    *module.attrs_mut() = library.attrs().clone();
    let mut pending = func.callees();
    func.set_name(Module::ENTRY.into());
    module.insert(func);
    while let Some(name) = pending.pop() {
        if module.func(&name).is_none()
            && let Some(callee) = library.func(&name)
        {
            let mut callee = callee.clone();
            pending.extend(callee.callees());
            callee.set_public(false);
            module.insert(callee);
        }
    }
    module
}

//! The variables that a model writes.
//!
//! They are the last arguments and results of the entry function, which sessions feed back. The
//! function [`Module::VARIABLES`] gives their first values, by name.

use tenon_ir::{Attr, Func, Loc, Module, NewOp, Op, Point};
use tenon_runtime::host::{Controls, Run, Value};
use tenon_runtime::threads::Threads;

use crate::compiler::Compiler;
use crate::error::Error;
use crate::guard::caught;
use crate::interface::{
    Interface, entry, input_names, keep_results, output_names, select_outputs, variable_count,
};
use crate::source::SourceModule;
use crate::specialization::extract;
use crate::variant::{Environment, Variant};

/// Makes a constant of each variable whose writes turn out never to run, such as those in a branch
/// for training. It then folds and packs as any weight, and runs need not take turns for it.
pub(crate) fn freeze_unchanged(module: &mut Module, compiler: &Compiler) -> Result<(), Error> {
    let mut func = entry(module)?.clone();
    let count = variable_count(&func)?;
    if count == 0 {
        return Ok(());
    }
    let mut lowered = extract(module, func.clone());
    compiler.passes_to_core().run(&mut lowered)?;
    let lowered = entry(&lowered)?;
    let Some(returned) = lowered.yielded(lowered.body()) else {
        return Ok(());
    };
    let arguments = lowered.args(lowered.body());
    let first_argument = arguments.len() - count;
    let first_result = returned.len() - count;
    let is_frozen =
        |variable: usize| arguments[first_argument + variable] == returned[first_result + variable];
    let frozen: Vec<_> = (0..count).filter(|&variable| is_frozen(variable)).collect();
    if frozen.is_empty() {
        return Ok(());
    }

    let initializer = initializer(module)?;
    let initialized = output_names(initializer)?;
    let call = NewOp::new(Op::Call { callee: Module::VARIABLES.into() }, &[], &Loc::default());
    let call = call.results(initializer.result_types().iter().cloned());
    let call = func.insert(Point::Start(func.body()), call);
    let names = input_names(&func)?;
    for position in frozen.iter().map(|variable| first_argument + variable) {
        let name = &names[position];
        let Some(result) = initialized.iter().position(|other| other == name) else {
            return Err(Error::model(format!("variable {name:?} has no first value")));
        };
        func.replace_all_uses(func.args(func.body())[position], func.results(call)[result]);
    }

    let stays = |position: usize, first| position < first || !is_frozen(position - first);
    let results: Vec<_> = (0..returned.len()).filter(|&at| stays(at, first_result)).collect();
    keep_results(&mut func, &results)?;
    func.retain_args(func.body(), |at| stays(at, first_argument));
    let inputs = (0..names.len()).filter(|&at| stays(at, first_argument));
    func.attrs_mut().insert("inputs".into(), Attr::array(inputs.map(|at| names[at].as_str())));
    func.attrs_mut().insert(Module::VARIABLES.into(), ((count - frozen.len()) as i64).into());
    module.insert(func);
    Ok(())
}

/// One for each variable of the interface.
pub(crate) fn first_values(
    source: &SourceModule,
    interface: &Interface,
    environment: &Environment,
) -> Result<Vec<Value<'static>>, Error> {
    let ports = interface.variables();
    if ports.is_empty() {
        return Ok(Vec::new());
    }
    let module = || {
        let mut func = initializer(source.whole())?.clone();
        let names: Vec<_> = ports.iter().map(|port| port.name().to_owned()).collect();
        select_outputs(&mut func, &names)?;
        Ok(extract(source.whole(), func))
    };
    // No helpers: a process that has only loaded models has no threads.
    let mut environment = environment.clone();
    environment.threads = Threads::default();
    environment.profiler = None;
    let variant = Variant::compile(module, None, &environment, &environment.threads)?;
    let mut values = caught(|| Ok(variant.run(&[], &mut Run::new(&Controls::new()))?))?;
    for (port, value) in ports.iter().zip(&mut values) {
        port.admit(value)
            .map_err(|cause| Error::model(format!("variable {:?}: {cause}", port.name())))?;
    }
    Ok(values)
}

fn initializer(module: &Module) -> Result<&Func, Error> {
    let func = module.func(Module::VARIABLES).filter(|func| func.args(func.body()).is_empty());
    func.ok_or_else(|| {
        let name = Module::VARIABLES;
        Error::model(format!("a module with variables needs a function @{name} without arguments"))
    })
}

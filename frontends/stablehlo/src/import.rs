//! From the tree of VHLO ops to functions of `stablehlo` ops. Every value is defined before its
//! uses, every region is terminated, and every function that an op names exists.

mod body;
mod properties;

use std::sync::Arc;

use bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::{Attr, Attrs, Dense, Func, Loc, Module, NewOp, Op, Point};

use crate::bytecode::{Block, File, RawOp};
use crate::{Result, damaged};

/// What JAX calls the first argument of a module for several platforms: the position among them of
/// the one that it runs on.
const PLATFORM_INDEX: &str = "_platform_index";

/// The entry of a StableHLO module.
const MAIN: &str = "main";

/// For each function's name in the file, its name in the IR.
type Symbols = FxHashMap<Arc<str>, Arc<str>>;

/// A function of the file.
struct Definition<'a> {
    name: Arc<str>,
    attrs: Attrs,
    body: &'a Block,
}

pub(crate) fn model(bytes: &Bytes, platforms: Option<&[&str]>) -> Result<Module> {
    let file = File::read(bytes)?;
    let top = file.top_level()?;
    let definitions = definitions(&file, &top)?;
    let mut funcs = functions(&file, &definitions, &mut |name| Ok(name.into()))?;
    funcs[0].set_public(true);
    let mut inputs = input_names(&file, &definitions, &funcs[0])?;
    if takes_platform(&definitions[0]) && !inputs.is_empty() {
        choose_platform(&mut funcs[0], &mut inputs, platforms)?;
    }
    let outputs = output_names(&definitions[0], &funcs[0]);
    for (attribute, names) in [("inputs", inputs), ("outputs", outputs)] {
        // Where one name is missing or repeated, all keep their defaults.
        if names.iter().flatten().filter(|name| !name.is_empty()).collect::<FxHashSet<_>>().len()
            == names.len()
        {
            funcs[0].attrs_mut().insert(attribute.into(), Attr::array(names.into_iter().flatten()));
        }
    }
    let mut module = Module::default();
    for func in funcs {
        module.insert(func);
    }
    module.drop_unreachable();
    Ok(module)
}

pub(crate) fn embedded(
    bytes: &Bytes,
    rename: &mut dyn FnMut(&str) -> Result<Arc<str>>,
) -> Result<Vec<Func>> {
    let file = File::read(bytes)?;
    let mut funcs = functions(&file, &definitions(&file, &file.top_level()?)?, rename)?;
    check_arguments(&mut funcs[0]);
    Ok(funcs)
}

/// Takes out the checks that JAX adds for symbolic shapes.
pub fn drop_shape_assertions(func: &mut Func) {
    for id in func.walk(func.body()) {
        let Op::Source { attrs, .. } = func.op(id) else {
            continue;
        };
        let is_assertion =
            attrs.get("call_target_name").and_then(Attr::as_str) == Some("shape_assertion");
        if is_assertion && func.results(id).is_empty() && func.regions(id).is_empty() {
            func.erase(id);
        }
    }
}

/// The functions of the one module, with its entry first. Anything else in it, such as a mesh of
/// devices, is a hint.
fn definitions<'a>(file: &File, top: &'a Block) -> Result<Vec<Definition<'a>>> {
    let [module] = &top.ops[..] else {
        return Err(damaged("it does not hold one module"));
    };
    let mut found = Vec::new();
    for op in module.regions.iter().flat_map(|block| &block.ops) {
        let name = file.op_name(op)?;
        match (&*name.dialect, &*name.name) {
            ("vhlo", "func_v1") => found.push(definition(file, op)?),
            ("vhlo", other) => {
                return Err(format!("vhlo.{other} is not supported at the top of a module"));
            }
            ("func", _) => {
                return Err(
                    "the MLIR bytecode is not a StableHLO portable artifact; from JAX, save \
                            `jax.export.export(..)(..).mlir_module_serialized`"
                        .into(),
                );
            }
            _ => {}
        }
    }
    let entry = found.iter().position(|found| &*found.name == MAIN);
    found[..=entry.ok_or("the StableHLO module has no function @main")?].rotate_right(1);
    Ok(found)
}

fn definition<'a>(file: &File, op: &'a RawOp) -> Result<Definition<'a>> {
    let attrs = body::attrs(file, op, properties::of("func_v1").expect("functions have a row"))?;
    match (attrs.get("sym_name").cloned(), &op.regions[..]) {
        (Some(Attr::String(name)), [body]) => Ok(Definition { name, attrs, body }),
        _ => Err(damaged("a function lacks its name or its body")),
    }
}

fn functions(
    file: &File,
    definitions: &[Definition],
    rename: &mut dyn FnMut(&str) -> Result<Arc<str>>,
) -> Result<Vec<Func>> {
    let mut symbols = Symbols::default();
    for Definition { name, .. } in definitions {
        if symbols.insert(name.clone(), rename(name)?).is_some() {
            return Err(damaged(format!("two functions are called {name:?}")));
        }
    }
    definitions
        .iter()
        .map(|found| body::function(file, &symbols, &symbols[&found.name], found.body))
        .collect()
}

fn takes_platform(entry: &Definition) -> bool {
    let first = entry.attrs.get("arg_attrs").and_then(Attr::as_array).and_then(<[_]>::first);
    let meaning = first.and_then(|attrs| attrs.as_dict()?.get("jax.global_constant")?.as_str());
    meaning == Some(PLATFORM_INDEX)
}

/// Binds the first argument to the CPU's position or, if there is no code for that, to the first.
/// A bare module does not name its `platforms`, so there the position stays an input, with a default.
fn choose_platform(
    entry: &mut Func,
    inputs: &mut Vec<Option<Arc<str>>>,
    platforms: Option<&[&str]>,
) -> Result<()> {
    let body = entry.body();
    let arg = entry.args(body)[0];
    let ty = entry.ty(arg).clone();
    let element = ty.element().filter(|element| element.is_integer() && ty.is_scalar());
    let element = element.ok_or_else(|| damaged("the platform is no integer"))?;
    let Some(platforms) = platforms else {
        let default = (PLATFORM_INDEX.into(), Dense::scalar(element, 0).into());
        entry.attrs_mut().insert("defaults".into(), Attrs::from_iter([default]).into());
        inputs[0] = Some(PLATFORM_INDEX.into());
        return Ok(());
    };
    let position = platforms.iter().position(|platform| platform.eq_ignore_ascii_case("cpu"));
    let value = Dense::scalar(element, position.unwrap_or(0));
    let constant = NewOp::new(Op::Constant { value }, &[], &Loc::default());
    let constant = entry.insert_value(Point::Start(body), constant, ty);
    entry.replace_all_uses(arg, constant);
    entry.retain_args(body, |position| position > 0);
    inputs.remove(0);
    Ok(())
}

/// JAX records the path of an argument as its location: in the entry or, with symbolic shapes, in
/// the function that the entry wraps.
fn input_names(
    file: &File,
    definitions: &[Definition],
    entry: &Func,
) -> Result<Vec<Option<Arc<str>>>> {
    let bodies: FxHashMap<_, _> =
        definitions.iter().map(|found| (&found.name, found.body)).collect();
    let name = |(&arg, own): (_, &(usize, Option<usize>))| {
        let passed = entry.uses(arg).iter().rev().find_map(|user| match entry.op(user.op) {
            Op::Call { callee } if callee.starts_with("_wrapped_jax_export") => {
                bodies[callee].args.get(user.operand)
            }
            _ => None,
        });
        passed.unwrap_or(own).1.map_or(Ok(None), |loc| file.location_name(loc))
    };
    entry.args(entry.body()).iter().zip(&definitions[0].body.args).map(name).collect()
}

fn output_names(definition: &Definition, entry: &Func) -> Vec<Option<Arc<str>>> {
    let results = definition.attrs.get("res_attrs").and_then(Attr::as_array).unwrap_or_default();
    let name = |position: usize| match results.get(position)?.as_dict()?.get("jax.result_info")? {
        Attr::String(path) => Some(result_key(path).map_or(path.clone(), Into::into)),
        _ => None,
    };
    (0..entry.result_types().len()).map(name).collect()
}

/// The key of a result that is an entry of a flat dictionary, as in `result['logits']`.
fn result_key(path: &str) -> Option<&str> {
    const MAX_KEY: usize = 1024;
    let key = path.strip_prefix("result").unwrap_or(path).strip_prefix("['")?.strip_suffix("']")?;
    (key.len() <= MAX_KEY && !key.contains('\'')).then_some(key)
}

/// A callee takes on its caller's types, but StableHLO is only right for the extents that it was
/// exported for.
fn check_arguments(func: &mut Func) {
    for arg in func.args(func.body()).to_vec() {
        let to = func.ty(arg).clone();
        let uses = func.uses(arg).to_vec();
        let narrow = NewOp::new(
            Op::Narrow { to: to.clone() },
            &[arg],
            &func.own_loc().with_node(func.name().clone()),
        );
        if to.as_tensor().is_some() {
            let checked = func.insert_value(Point::Start(func.body()), narrow, to);
            for user in uses {
                func.set_operand(user.op, user.operand, checked);
            }
        }
    }
}

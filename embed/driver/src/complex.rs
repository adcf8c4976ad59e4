//! Complex inputs and outputs. Compiled code knows only reals, so the entry function takes and
//! gives each as *pairs*: a real tensor with one more axis, of the two parts. The bytes are the
//! same, so a run only relabels them.

use std::sync::Arc;

use tenon_ir::lower::PartsOp;
use tenon_ir::{Attr, Dense, Dim, Func, NewOp, Point, TensorType, Type};

use crate::Error;
use crate::interface::{input_names, output_names};

/// The attributes of an entry function that name the inputs and the outputs that are pairs.
pub(crate) const COMPLEX_INPUTS: &str = "complex_inputs";
pub(crate) const COMPLEX_OUTPUTS: &str = "complex_outputs";

/// Makes the complex arguments and results of an entry function pairs.
pub(crate) fn pair_interface(func: &mut Func) -> Result<(), Error> {
    let inputs = pair_arguments(func)?;
    let outputs = pair_results(func)?;
    for (attribute, names) in [(COMPLEX_INPUTS, inputs), (COMPLEX_OUTPUTS, outputs)] {
        if !names.is_empty() {
            func.attrs_mut()
                .insert(attribute.into(), Attr::array(names.iter().map(String::as_str)));
        }
    }
    Ok(())
}

fn pair_arguments(func: &mut Func) -> Result<Vec<String>, Error> {
    let mut paired = Vec::new();
    for (arg, name) in func.args(func.body()).to_vec().into_iter().zip(input_names(func)?) {
        let complex = func.ty(arg).clone();
        let Some(pairs) = pairs_type(&complex) else { continue };
        let uses = func.uses(arg).to_vec();
        func.set_type(arg, pairs);
        let loc = func.own_loc().with_node(name.as_str());
        let op = NewOp::new(PartsOp::FromPairs.into(), &[arg], &loc);
        let value = func.insert_value(Point::Start(func.body()), op, complex);
        for user in uses {
            func.set_operand(user.op, user.operand, value);
        }
        pair_default(func, &name)?;
        paired.push(name);
    }
    Ok(paired)
}

fn pair_default(func: &mut Func, name: &str) -> Result<(), Error> {
    let Some(Attr::Dict(defaults)) = func.attrs_mut().get_mut("defaults") else {
        return Ok(());
    };
    if let Some(Attr::Dense(default)) = Arc::make_mut(defaults).get_mut(name) {
        let shape = [default.shape(), &[2]].concat();
        let part = default.element().part_type();
        let pairs = default.expanded().and_then(|bytes| Dense::new(part, &shape, bytes));
        *default =
            pairs.map_err(|cause| Error::model(format!("the default of {name:?}: {cause}")))?;
    }
    Ok(())
}

fn pair_results(func: &mut Func) -> Result<Vec<String>, Error> {
    let mut paired = Vec::new();
    let Some((end, returned)) = func.last_op(func.body()).zip(func.yielded(func.body())) else {
        return Ok(paired);
    };
    let returned = returned.to_vec();
    let mut types = func.result_types().to_vec();
    for (position, name) in output_names(func)?.into_iter().enumerate() {
        let Some(pairs) = pairs_type(&types[position]) else { continue };
        let loc = func.own_loc().with_node(name.as_str());
        let op = NewOp::new(PartsOp::ToPairs.into(), &[returned[position]], &loc);
        let value = func.insert_value(Point::Before(end), op, pairs.clone());
        func.set_operand(end, position, value);
        types[position] = pairs;
        paired.push(name);
    }
    func.set_result_types(types);
    Ok(paired)
}

/// The type of a complex tensor as pairs; `None` for any other.
fn pairs_type(ty: &Type) -> Option<Type> {
    let tensor = ty.as_tensor().filter(|tensor| tensor.element().is_complex())?;
    let part = tensor.element().part_type();
    Some(match tensor.dims() {
        Some(dims) => TensorType::ranked(part, dims.iter().copied().chain([Dim::Static(2)])).into(),
        None => TensorType::unranked(part).into(),
    })
}

/// The complex tensor that has this type as pairs, if there is one.
pub(crate) fn complex_type(pairs: &Type) -> Option<Type> {
    let tensor = pairs.as_shaped()?;
    let element = tensor.element().complex_type()?;
    match tensor.dims() {
        None => Some(TensorType::unranked(element).into()),
        Some([dims @ .., last]) if last.as_static().is_none_or(|count| count == 2) => {
            Some(TensorType::ranked(element, dims.iter().copied()).into())
        }
        Some(_) => None,
    }
}

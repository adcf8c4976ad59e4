//! Makes a failing case small, by returning less and by turning computed values into inputs.

use tenon_ir::{Dense, Dim, Op, TensorType, Value};

use crate::Case;
use crate::case::{PERIOD, Sample};
use crate::compare::interpret;

/// A case for which `fails` still holds, and from which no single step can take more.
pub fn shrink(mut case: Case, mut fails: impl FnMut(&Case) -> bool) -> Case {
    loop {
        let results = case.results();
        let computed = computed_tensors(&case);
        let without = |dropped: &Value| {
            results.iter().copied().filter(|result| result != dropped).collect::<Vec<_>>()
        };
        let fewer = results.iter().map(|&result| vec![result]).chain(results.iter().map(without));
        let earlier = computed.iter().map(|&value| vec![value]);
        let returning_less = fewer.chain(earlier).map(|results| case.clone().returning(&results));
        let cut = computed.iter().rev().filter_map(|&value| as_input(&case, value));
        let smaller = returning_less
            .chain(cut)
            .find(|candidate| size(candidate) < size(&case) && fails(candidate));
        match smaller {
            Some(smaller) => case = smaller,
            None => return case,
        }
    }
}

fn size(case: &Case) -> usize {
    case.func.walk(case.func.body()).len() + case.func.result_types().len()
}

/// What the function's own ops make, but for scalars: those are mostly extents.
fn computed_tensors(case: &Case) -> Vec<Value> {
    let func = &case.func;
    let is_tensor = |value: &Value| func.ty(*value).rank() > Some(0);
    let is_short = |value: &Value| matches!(func.producer(*value), Some((Op::Constant { value }, _)) if value.len() < 9);
    func.ops(func.body())
        .flat_map(|id| func.results(id))
        .copied()
        .filter(|v| is_tensor(v) && !is_short(v))
        .collect()
}

/// The case with a value replaced by an input of its shape, made of its first elements.
fn as_input(case: &Case, value: Value) -> Option<Case> {
    let probe = case.clone().returning(&[value]);
    let outputs = interpret(&probe.module(), &probe.inputs()).ok()?;
    let tensor = outputs[0].as_tensor()?;
    let element = tensor.element_type();
    let first = (0..tensor.len().min(PERIOD))
        .map(|index| element.decode(element.read_bits(tensor.bytes(), index)));
    // A pattern has an element even if the tensor has none.
    let pattern = Dense::vector(element, first.chain(tensor.is_empty().then_some(0.into())));
    let sample = Sample { shape: tensor.shape().to_vec(), pattern };
    let ty = TensorType::ranked(
        element,
        tensor.shape().iter().map(|&extent| Dim::Static(extent as i64)),
    );
    let mut cut = case.clone();
    let input = cut.add_input(ty.into(), sample);
    cut.func.replace_all_uses(value, input);
    let results = cut.results();
    Some(cut.returning(&results))
}

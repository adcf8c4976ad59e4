//! Ops that StableHLO leaves to a name: composites, which come with a function that defines them,
//! and custom calls, which do not.

use Elementwise::*;
use tenon_frontend_common::compose::Sorting;
use tenon_ir::Attr;
use tenon_ir::build::axis_in;

use super::body::Computation;
use super::factorizations;
use super::prelude::*;
use super::reductions::dynamic_reduce_window;
use super::sorting::top_k;

/// The functions that `core` has, by their names in CHLO.
const FUNCTIONS: [Elementwise; 12] =
    [Acos, Acosh, Asin, Asinh, Atan, Atanh, Cosh, Erf, Erfc, Sinh, Tan, Lgamma];

pub(super) fn rows() -> Vec<Lowering> {
    vec![Lowering::multi("composite", composite), Lowering::multi("custom_call", custom_call)]
}

/// Whether the composite of this name is lowered without its decomposition.
pub(crate) fn composed_in_core(name: &str) -> bool {
    name == "chlo.top_k" || function_named(name, "chlo.").is_some()
}

fn function_named(name: &str, prefix: &str) -> Option<Elementwise> {
    Elementwise::from_mnemonic(name.strip_prefix(prefix)?)
        .filter(|function| FUNCTIONS.contains(function))
}

fn composite<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let name = node.attr("name")?;
    match function_named(name, "chlo.") {
        Some(function) => Ok(vec![node.operand(0)?.map(function)]),
        None if name == "chlo.top_k" => fixed_top_k(node, "composite_attributes"),
        None => node.call(node.attr("decomposition")?, node.operands()),
    }
}

fn custom_call<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let target = node.attr("call_target_name")?;
    match target {
        "shape_assertion" => shape_assertion(node).map(|()| Vec::new()),
        "mhlo.topk" => fixed_top_k(node, "mhlo.attributes"),
        "stablehlo.dynamic_top_k" => top_k(node.operand(0)?, as_index(node.operand(1)?)),
        "stablehlo.dynamic_reduce_window" => dynamic_reduce_window(node),
        // These only say where data should live.
        "Sharding" | "LayoutConstraint" | "annotate_device_placement" => {
            Ok(node.operands().to_vec())
        }
        "ApproxTopK" => {
            let k = setting(node, "top_k").and_then(Attr::as_int);
            approximate_top_k(node, node.builder().index(k.ok_or(Error::invalid("k is missing"))?))
        }
        "stablehlo.dynamic_approx_top_k" => approximate_top_k(node, as_index(node.operand(4)?)),
        _ if let Some(lower) = factorizations::lowering_of(target) => lower(node),
        _ => match function_named(target, "mhlo.") {
            Some(function) => Ok(vec![node.operand(0)?.map(function)]),
            None => Err(Error::unsupported(format!("the custom call {target:?} is not supported"))),
        },
    }
}

/// An entry of a custom call's configuration, which has had two names.
pub(super) fn setting<'b>(node: &Node<'b>, name: &str) -> Option<&'b Attr> {
    let entry = |config| node.attr::<&Attr>(config).ok()?.as_dict()?.get(name);
    entry("backend_config").or_else(|| entry("mhlo.backend_config"))
}

/// The operands are values, their positions, and the identity of each. The result is exact, as it is
/// on the CPU.
fn approximate_top_k<'b>(node: &Node<'b>, k: Val<'b>) -> Result<Vec<Val<'b>>> {
    let [values, labels] = node.first()?;
    same_shape(&[values, labels])?;
    let axis = setting(node, "reduction_dim").and_then(Attr::as_int);
    let axis = axis_in(axis.ok_or(Error::invalid("reduction_dim is missing"))?, values.rank()?)?;
    let comparator = Computation::new(node, &[values, values, labels, labels])?;
    let wants_largest = comparator.trace(|args, results| match results {
        _ if results == [args[0].greater(args[1])] => Ok(true),
        _ if results == [args[0].less(args[1])] => Ok(false),
        _ => Err(Error::unsupported("only the largest or the smallest elements can be taken")),
    })?;
    // Without aggregation the result holds more than `k` candidates, and its type says how many.
    let declared = node.declared_types().first().and_then(|ty| ty.dims()?.get(axis)?.as_static());
    let count = declared.map_or(k, |count| k.like(count));
    let (best, positions) = values.top_k(axis, count, wants_largest);
    Ok(vec![best, labels.take_along(axis, positions, false)])
}

/// `settings` is the dictionary that holds `k`.
fn fixed_top_k<'b>(node: &Node<'b>, settings: &str) -> Result<Vec<Val<'b>>> {
    let setting = |name: &str| node.attr::<&Attr>(settings).ok()?.as_dict()?.get(name);
    if setting("largest").and_then(Attr::as_bool) == Some(false) {
        return Err(Error::unsupported("only the largest elements can be taken"));
    }
    let k = setting("k").and_then(Attr::as_int).ok_or_else(|| Error::invalid("k is missing"))?;
    top_k(node.operand(0)?, node.builder().index(k))
}

/// In the message, `{0}` stands for the operand after the condition, and so on.
fn shape_assertion(node: &Node) -> Result<()> {
    let escaped = |text: &str| text.replace('{', "{{").replace('}', "}}");
    let mut parts = node.attr_or("error_message", "a shape assertion failed")?.split('{');
    let mut message = escaped(parts.next().expect("a split has a first part"));
    let mut shown = Vec::new();
    for part in parts {
        let field = part.split_once('}').and_then(|(number, rest)| {
            Some((node.optional_operand(number.parse::<usize>().ok()?.checked_add(1)?)?, rest))
        });
        shown.extend(field.map(|(value, _)| value));
        message += &field.map_or_else(
            || format!("{{{{{}", escaped(part)),
            |(_, rest)| format!("{{}}{}", escaped(rest)),
        );
    }
    node.builder().check(node.operand(0)?, &message, &shown)
}

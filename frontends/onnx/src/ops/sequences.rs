//! Sequences, which are lists, and optionals.

use tenon_frontend_common::compose::Sequences;
use tenon_ir::build::{Error, Result, Val, axis_in};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{DispatchKey, ElementType, Elementwise, Op, Type};

use super::operands::{Settings, required};
use super::{multi, op};

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("ConcatFromSequence", 11, concat),
        op("Optional", 15, optional),
        op("OptionalGetElement", 15, get_element),
        op("OptionalHasElement", 15, has_element),
        op("SequenceAt", 11, |node| {
            item(node.operand(0)?, required(position(node, 1), "position")?)
        }),
        op("SequenceConstruct", 11, construct),
        op("SequenceEmpty", 11, empty),
        op("SequenceErase", 11, erase),
        op("SequenceInsert", 11, insert),
        op("SequenceLength", 11, |node| Ok(node.operand(0)?.list_length())),
        multi("SequenceMap", 17, map),
        op("SplitToSequence", 11, split),
    ]
}

fn element_of(list: Val) -> Result<ElementType> {
    list.list_type()?.element().ok_or_else(|| Error::invalid("the sequence is empty"))
}

fn item<'b>(list: Val<'b>, position: Val<'b>) -> Result<Val<'b>> {
    Ok(list.list_get(position, element_of(list)?, None))
}

/// A position in the first operand, which counts from the end if it is negative.
fn position<'b>(node: &Node<'b>, operand: usize) -> Result<Option<Val<'b>>> {
    let length = node.operand(0)?.list_length();
    Ok(node.index(operand)?.map(|position| position.less(0).select(position + length, position)))
}

fn empty<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    Ok(node.builder().list(Some(node.element_attr("dtype")?.unwrap_or(ElementType::F32)), 0, None))
}

fn construct<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let empty = node.builder().list(Some(node.operand(0)?.element()?), 0, None);
    Ok(node.operands().iter().fold(empty, |list, &item| list.list_push(item)))
}

fn insert<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [list, item] = node.first()?;
    Ok(list.list_insert(position(node, 2)?.unwrap_or(list.list_length()), item))
}

fn erase<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let list = node.operand(0)?;
    Ok(node
        .builder()
        .op(Op::ListErase, &[list, position(node, 1)?.unwrap_or(list.list_length() - 1)]))
}

fn concat<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let list = node.operand(0)?;
    let axis = node.attr("axis")?;
    let element = element_of(list)?;
    let rank = || {
        list.list_type()?.item().and_then(|item| item.rank()).ok_or(list.needed(DispatchKey::Rank))
    };
    if list.list_type()?.item().is_none() {
        return Err(Error::invalid("the sequence is empty"));
    }
    Ok(match (node.attr_or("new_axis", false)?, usize::try_from(axis)) {
        (true, Ok(0)) => list.list_stack(element, None),
        (true, _) => list.list_stack(element, None).move_axis(0, axis_in(axis, rank()? + 1)?),
        (false, Ok(axis)) => list.list_concat(element, axis, None),
        (false, Err(_)) => list.list_concat(element, axis_in(axis, rank()?)?, None),
    })
}

fn split<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let x = node.operand(0)?;
    let axis = node.axis(x, 0)?;
    let Some(given) = node.optional_operand(1).map(|given| given.cast(ElementType::I64)) else {
        let slices = x.move_axis(axis, 0);
        return Ok(if node.attr_or("keepdims", true)? {
            slices.unsqueeze(&[axis + 1])
        } else {
            slices
        }
        .to_list(None));
    };
    let extent = x.dim(axis);
    let sizes = if given.rank()? == 0 {
        b.check(given.greater(0), "the size of the parts must be positive, not {}", &[given])?;
        // Clamped, so that rounding up cannot wrap.
        let size = given.min(extent.max(1));
        (extent - b.iota(extent.ceil_div(size)) * size).min(size)
    } else {
        let total = given.sum(&[0], false);
        b.check(
            total.equal(extent),
            "the parts add up to {}, but the extent to split is {}",
            &[total, extent],
        )?;
        given
    };
    let starts = sizes.cumulative(Elementwise::Add, 0, true, false);
    let part = |at| x.slice(axis, starts.take(0, at, false), sizes.take(0, at, false), 1);
    let empty = b.list(Some(x.element()?), 0, None);
    Ok(b.for_loop(sizes.dim(0), &[empty], |at, list| Ok(vec![list[0].list_push(part(at))]))?[0])
}

fn map<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let length = node.operand(0)?.list_length();
    let is_list = |operand: &Val| operand.ty().as_tensor().is_none();
    for other in
        node.operands().iter().filter(|operand| is_list(operand)).map(|list| list.list_length())
    {
        b.check(
            other.equal(length),
            "the sequences differ in length: {} and {}",
            &[length, other],
        )?;
    }
    let lists: Vec<_> = (0..node.result_count()).map(|_| b.list(None, 0, None)).collect();
    b.for_loop(length, &lists, |at, lists| {
        let args = node
            .operands()
            .iter()
            .map(|operand| if is_list(operand) { item(*operand, at) } else { Ok(*operand) });
        let results = node.inline_region(0, &args.collect::<Result<Vec<_>>>()?)?;
        Ok(lists.iter().zip(results).map(|(list, result)| list.list_push(result)).collect())
    })
}

fn optional<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    Ok(match node.optional_operand(0) {
        Some(content) => node.builder().op(Op::OptionalSome, &[content]),
        None => {
            node.builder().op(Op::OptionalNone { of: node.attr::<&Type>("type")?.clone() }, &[])
        }
    })
}

/// Whether a value is an optional. From opset 18 on, a tensor or a list may stand for one that
/// holds it.
fn is_optional(x: Val) -> Result<bool> {
    match x.ty() {
        Type::Any => Err(x.needed(DispatchKey::Rank)),
        ty => Ok(matches!(ty, Type::Optional(_))),
    }
}

fn has_element<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    Ok(match node.optional_operand(0) {
        Some(x) if is_optional(x)? => node.builder().op(Op::OptionalIsSome, &[x]),
        given => node.builder().boolean(given.is_some()),
    })
}

fn get_element<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    Ok(if is_optional(x)? { node.builder().op(Op::OptionalGet, &[x]) } else { x })
}

//! Lists of tensors or of lists, which have value semantics.
//!
//! A slot may be unwritten, and then reads as zeros, or as an empty list. A position out of range fails when the op
//! runs. A list's type is the join of what is written to it.
//!
//! A *partial shape* is a tensor of `i64` of rank 1, in which a negative extent is unknown. A list
//! may declare one, which every write must fit. The *item shape* takes each extent from the first
//! of these that knows it: the declaration, the written items where they all agree, the op's
//! `fallback`. Where one is needed and unknown, the op fails.

use super::guards;
use crate::builder::{Error, Result, Val};
use crate::limits::{MAX_LIST_DEPTH, MAX_RANK};
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, anywhere, attributes,
    only_in_place,
};
use crate::ops::draft::{Draft, Outcome};
use crate::ops::operands::Operands;
use crate::{Dim, ElementType, Level, ListType, Op, TensorType, Type, ensure};

/// What a partial shape holds for an extent that it does not know.
const UNKNOWN_EXTENT: i64 = -1;

/// A list of unwritten slots. The length may not be negative.
pub static NEW: Definition = Definition {
    name: "core.list_new",
    signature: "(length, [declared]) -> list",
    levels: Level::ANY,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Shares,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(new),
};

fn new<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(&Op::ListNew { element } = draft.op);
    let (&[length], declared) = draft.with_optional()?;
    guards::are_sizes(&[length], "the length of a list")?;
    let Some(declared) = declared else {
        return Ok(list(ListType::Unwritten(element)));
    };
    let Some(element) = element else {
        return Err(Error::invalid("a list with a declared shape needs an element type"));
    };
    Ok(list(ListType::Of(described(element, declared)?)))
}

/// The slices of `x` along its first axis.
pub static FROM_TENSOR: Definition = Definition {
    name: "core.list_from_tensor",
    signature: "(x, [declared]) -> list",
    levels: Level::ANY,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Shares,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(from_tensor),
};

fn from_tensor<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let (&[x], declared) = draft.with_optional()?;
    guards::has_axis(x, 0)?;
    let element = x.element()?;
    let ty = x.ty().without_symbols();
    let dims = ty.dims().expect("a tensor with an axis has a rank");
    let item = TensorType::ranked(element, dims[1..].iter().copied());
    if let Some(declared) = declared {
        let expected = described(element, declared)?;
        ensure!(
            expected.is_compatible(&item),
            "the items of {ty} do not fit the list's {}",
            Type::from(expected)
        );
        for (declared, &extent) in declared.unpack()?.into_iter().zip(&x.extents()?[1..]) {
            let fits = declared.less(0) | declared.equal(extent);
            let message = "an item's extent of {} does not fit the list's {}";
            draft.builder.check(fits, message, &[extent, declared])?;
        }
    }
    Ok(list(ListType::Of(item)))
}

/// The number of slots.
pub static LENGTH: Definition = Definition {
    name: "core.list_length",
    signature: "(list) -> index",
    levels: Level::ANY,
    effects: Effects::Pure(anywhere),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(length),
};

fn length<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let &[list] = draft.exactly()?;
    list.list_type()?;
    Ok(match list.producer() {
        Some((Op::ListNew { .. }, operands)) => Outcome::Folded(operands[0]),
        Some((Op::ListFromTensor, operands)) => Outcome::Folded(operands[0].dim(0)),
        _ => Outcome::Typed(Type::index()),
    })
}

/// The extent of the item shape along `axis`, or -1.
pub static DIM: Definition = Definition {
    name: "core.list_dim",
    signature: "(list) -> index",
    levels: Level::ANY,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(dim),
};

fn dim<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(&Op::ListDim { axis } = draft.op);
    let &[list] = draft.exactly()?;
    let ty = list.list_type()?;
    let dims = ty.item().and_then(TensorType::dims);
    Ok(match dims.and_then(|dims| dims.get(axis)) {
        Some(&Dim::Static(extent)) => Outcome::Folded(draft.builder.index(extent)),
        _ => Outcome::Typed(Type::index()),
    })
}

/// Whether a slot holds an item.
pub static IS_WRITTEN: Definition = Definition {
    name: "core.list_is_written",
    signature: "(list, position) -> tensor<i1>",
    levels: Level::ANY,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(is_written),
};

fn is_written<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let &[list, position] = draft.exactly()?;
    list.list_type()?;
    guards::are_indices(&[position])?;
    Ok(Outcome::Typed(Type::scalar(ElementType::Bool)))
}

/// The list with `x` in place of the slot at a position.
pub static SET: Definition = Definition {
    name: "core.list_set",
    signature: "(list, position, x) -> list",
    levels: Level::ANY,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::ConsumesFirst,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(with_item),
};

/// The list with `x` before the slot at a position. At the list's length, this appends.
pub static INSERT: Definition = Definition {
    name: "core.list_insert",
    signature: "(list, position, x) -> list",
    levels: Level::ANY,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::ConsumesFirst,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(with_item),
};

fn with_item<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let &[old, position, x] = draft.exactly()?;
    guards::are_indices(&[position])?;
    let written = match x.ty() {
        Type::List(item) if item.depth() >= MAX_LIST_DEPTH => {
            let message = format!("lists nest deeper than the limit of {MAX_LIST_DEPTH}");
            return Err(Error::unsupported(message));
        }
        Type::List(item) => ListType::Nested(item.into()),
        Type::Tensor(item) => ListType::Of(item.without_symbols()),
        _ => ListType::Of(TensorType::unranked(x.element()?)),
    };
    match old.list_type()?.join(&written) {
        Some(joined) => Ok(list(joined)),
        None => Err(Error::invalid(format!("cannot put {} into {}", x.ty(), old.ty()))),
    }
}

/// The list without the slot at a position.
pub static ERASE: Definition = Definition {
    name: "core.list_erase",
    signature: "(list, position) -> list",
    levels: Level::ANY,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::ConsumesFirst,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(with_same_items),
};

/// The list with slots dropped from its end, or unwritten ones added.
pub static RESIZE: Definition = Definition {
    name: "core.list_resize",
    signature: "(list, length) -> list",
    levels: Level::ANY,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::ConsumesFirst,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(with_same_items),
};

fn with_same_items<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let &[old, index] = draft.exactly()?;
    guards::are_indices(&[index])?;
    Ok(list(old.list_type()?))
}

/// The item at a position.
pub static GET: Definition = Definition {
    name: "core.list_get",
    signature: "(list, position, [fallback]) -> tensor",
    levels: Level::ANY,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Shares,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(get),
};

fn get<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(&Op::ListGet { element } = draft.op);
    let (&[list, position], fallback) = draft.with_optional()?;
    guards::are_indices(&[position])?;
    let item = read_item(draft, element, fallback)?;
    Ok(match list.made_by(&Op::ListFromTensor) {
        Some(sliced) => Outcome::Folded(sliced[0].take(0, position, false)),
        None => Outcome::Typed(item.into()),
    })
}

/// The item at a position of a list of lists.
pub static GET_LIST: Definition = Definition {
    name: "core.list_get_list",
    signature: "(list, position) -> list",
    levels: Level::ANY,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Shares,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(get_list),
};

fn get_list<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let &[outer, position] = draft.exactly()?;
    guards::are_indices(&[position])?;
    match outer.list_type()? {
        ListType::Nested(item) => Ok(list(ListType::clone(&item))),
        ListType::Unwritten(None) => Ok(list(ListType::Unwritten(None))),
        _ => Err(Error::invalid(format!("{} does not hold lists", outer.ty()))),
    }
}

/// The items, which must have one shape, along a new first axis.
pub static STACK: Definition = Definition {
    name: "core.list_stack",
    signature: "(list, [fallback]) -> tensor",
    levels: Level::ANY,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Shares,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(stack),
};

fn stack<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(&Op::ListStack { element } = draft.op);
    let (&[list], fallback) = draft.with_optional()?;
    let item = read_item(draft, element, fallback)?;
    if let Some(sliced) = list.made_by(&Op::ListFromTensor) {
        return Ok(Outcome::Folded(sliced[0]));
    }
    let Some(dims) = item.dims() else {
        return Ok(Outcome::Typed(item.into()));
    };
    let stacked = [Dim::Dynamic].iter().chain(dims).copied();
    Ok(Outcome::Typed(TensorType::ranked(element, stacked).into()))
}

/// The items joined along `axis`. No items give extent 0 there.
pub static CONCAT: Definition = Definition {
    name: "core.list_concat",
    signature: "(list, [fallback]) -> tensor",
    levels: Level::ANY,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Shares,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(concat),
};

fn concat<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(&Op::ListConcat { element, axis } = draft.op);
    let (&[list], fallback) = draft.with_optional()?;
    let item = read_item(draft, element, fallback)?;
    let Some(dims) = item.dims() else {
        return Ok(Outcome::Typed(item.into()));
    };
    ensure!(axis < dims.len(), "axis {axis} is out of range for {}", list.ty());
    let mut joined = dims.to_vec();
    joined[axis] = Dim::Dynamic;
    Ok(Outcome::Typed(TensorType::ranked(element, joined).into()))
}

/// The type of the items that an op reads from its first operand.
///
/// The extents that the list's type knows are written into the op's fallback, its last operand,
/// since an empty list does not know them when it runs.
fn read_item<'b>(
    draft: &mut Draft<'_, 'b>,
    element: ElementType,
    fallback: Option<Val<'b>>,
) -> Result<TensorType> {
    let b = draft.builder;
    let list = draft.operands[0];
    let ty = list.list_type()?;
    ensure!(
        ty.depth() == 1 && ty.element().is_none_or(|held| held == element),
        "{} does not hold {element}",
        list.ty()
    );
    let fallback_type = match fallback {
        Some(fallback) => described(element, fallback)?,
        None => TensorType::unranked(element),
    };
    let Some(item) = ty.item() else {
        return Ok(fallback_type);
    };
    if !item.is_compatible(&fallback_type) {
        // Which of the two applies depends on what is written when the op runs.
        return Ok(item.join(&fallback_type).expect("both hold this element type"));
    }
    let Some(dims) = item.dims() else {
        return Ok(item.clone());
    };

    let mut extents = match fallback {
        Some(fallback) => {
            draft.operands.pop();
            fallback.unpack()?
        }
        None => vec![b.index(UNKNOWN_EXTENT); dims.len()],
    };
    for (extent, dim) in extents.iter_mut().zip(dims) {
        if let Some(known) = dim.as_static() {
            *extent = b.index(known);
        }
    }
    draft.operands.push(b.shape(&extents));
    Ok(item.clone())
}

/// The tensors that a partial shape describes.
fn described(element: ElementType, partial: Val) -> Result<TensorType> {
    ensure!(
        partial.element()? == ElementType::I64 && partial.rank()? == 1,
        "a partial shape cannot be {}",
        partial.ty()
    );
    let extents = partial.unpack()?;
    ensure!(
        extents.len() < MAX_RANK,
        "rank {} is above the limit for a list's items",
        extents.len()
    );
    let dims = extents.into_iter().map(|extent| match extent.as_int() {
        Some(extent) if extent >= 0 => Dim::Static(extent),
        _ => Dim::Dynamic,
    });
    Ok(TensorType::ranked(element, dims))
}

fn list<'b>(ty: ListType) -> Outcome<'b> {
    Outcome::Typed(Type::List(ty))
}

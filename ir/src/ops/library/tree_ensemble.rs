//! `core.tree_ensemble`.

use super::LibraryOp;
use super::row::{CallTypes, Epilogue, Input, Kernel, Layout, extents_agree};
use crate::ElementType::{self, F32, F64, U8, U16, U32, U64};
use crate::builder::Result;
use crate::ops::core::guards;
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, attributes,
    only_in_place,
};
use crate::ops::draft::{Draft, Outcome};
use crate::ops::operands::Operands;
use crate::{Dim, Level, Op, TensorType, ensure};

/// The columns of the table of trees.
pub const TREE_FIELDS: usize = 5;
/// The columns of the table of nodes.
pub const NODE_FIELDS: usize = 4;

/// Takes each row of `keys` down each decision tree, and adds up the weights of the leaves that it
/// reaches, in the order of the trees. With `keeps_maximum` it takes the greatest weight that is
/// not NaN instead, or minus infinity if there is none.
///
/// Keys are `ui8`, `ui32` or `ui64`, nodes have the [type that goes with those](node_element),
/// trees are `ui32`, and leaves are `f32` or `f64`.
///
/// | table | a row |
/// | --- | --- |
/// | `trees` | its first node, how many it has, the most steps to a leaf, its first leaf, its first target |
/// | `nodes` | `column`, `first`, `span`, `next` |
/// | `leaves` | the weights for `width` targets, from the tree's first on |
///
/// A walk starts at a tree's first node, from which it counts positions. It goes to `next` if the
/// key in `column` is one of the `span + 1` from `first` on, and else to the node after that. Both
/// lie after their parent. A leaf is its own `next` and spans all keys, so a walk stays there. Its
/// `first` is its row of `leaves`, counted from the tree's first.
///
/// On tables that break these rules, the op fails or gives any numbers.
pub static DEFINITION: Definition = Definition {
    name: "core.tree_ensemble",
    signature: "(keys: [rows, columns], trees: [t, 5], nodes: [n, 4], leaves: [l, width]) \
                -> [rows, targets]",
    levels: Level::TENSORS,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(rule),
};

/// The element type of the nodes that test keys of this type, if it is one of keys.
pub fn node_element(key: ElementType) -> Option<ElementType> {
    match key {
        U8 => Some(U16),
        U32 | U64 => Some(key),
        _ => None,
    }
}

fn rule<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(&Op::Library(LibraryOp::TreeEnsemble { targets, .. }) = draft.op);
    let &[keys, trees, nodes, leaves] = draft.exactly()?;
    let mut types = Vec::new();
    for operand in [keys, trees, nodes, leaves] {
        operand.rank()?;
        types.extend(operand.ty().as_tensor().cloned());
    }
    let [key_type, tree_type, node_type, leaf_type] = &types[..] else {
        return Err(draft.wrong_count());
    };
    check_types([key_type, tree_type, node_type, leaf_type])?;
    let extents = draft.builder.collect([keys.dim(0), draft.builder.index(targets as i64)]);
    guards::is_shape(&extents)?;
    Ok(Outcome::Tensor(leaf_type.element(), extents))
}

fn check_types(types @ [keys, trees, nodes, leaves]: [&TensorType; 4]) -> Result<()> {
    for ty in types {
        ensure!(ty.rank() == Some(2), "expected a matrix, found {ty}");
    }
    let is_table = |ty: &TensorType, element, fields: usize| {
        let has_fields = ty.dims().is_some_and(|dims| dims[1] == Dim::Static(fields as i64));
        has_fields && Some(ty.element()) == element
    };
    let of_nodes = node_element(keys.element());
    ensure!(of_nodes.is_some(), "keys cannot be {}", keys.element());
    ensure!(is_table(trees, Some(U32), TREE_FIELDS), "{trees} is no table of trees");
    ensure!(is_table(nodes, of_nodes, NODE_FIELDS), "{nodes} is no table of nodes for {keys}");
    ensure!(matches!(leaves.element(), F32 | F64), "leaves cannot be {}", leaves.element());
    Ok(())
}

/// A lowering lays the tables out as the kernel reads them, so none is packed.
pub static KERNEL: Kernel = Kernel {
    inputs: &[
        Input { name: "keys", layout: Layout::RowMajor, is_packed: false },
        Input { name: "trees", layout: Layout::RowMajor, is_packed: false },
        Input { name: "nodes", layout: Layout::RowMajor, is_packed: false },
        Input { name: "leaves", layout: Layout::RowMajor, is_packed: false },
    ],
    indices: &[],
    scalars: &[],
    takes_scratch: true,
    writes_columns: false,
    epilogue: Epilogue::None,
    arguments: |operands| operands,
    work_per_element: |counts| counts[2],
    verify,
};

fn verify(call: &CallTypes) -> Result<()> {
    call.have_one_rank(2)?;
    check_types(std::array::from_fn(|input| call.inputs[input]))?;
    let scores = call.destination.element();
    let weights = call.inputs[3].element();
    ensure!(scores == weights, "needs a destination of {weights}, not {scores}");
    extents_agree(&call.destination_dims()[..1], call.input_dims(0), "the number of rows")
}

//! TensorFlow 1's `TensorArray`.
//!
//! Each op takes a handle and a *flow*. Here the flow is the list of items, and the handle is the
//! array's flags. The importer adds the array's [`Ledger`] to the operands and the results; an op
//! without one checks nothing against it.

use super::ledger::Ledger;
use super::lists;
use super::prelude::*;

/// The array grows when it is written past its end.
const GROWS: i64 = 1;
/// A slot can be read only once.
const CLEARS: i64 = 2;
/// All items have the shape of the first.
const IS_UNIFORM: i64 = 4;

pub(super) fn rows() -> Vec<Row> {
    vec![
        multi("TensorArrayV3", "handle:handle flow:list", new),
        multi("TensorArrayWriteV3", "list", write),
        multi("TensorArrayScatterV3", "list", scatter),
        multi("TensorArraySplitV3", "list", split),
        multi("TensorArrayReadV3", "dtype", read),
        multi("TensorArrayGatherV3", "dtype", gather),
        multi("TensorArrayConcatV3", "value:dtype lengths:i64", concat),
        op("TensorArraySizeV3", |node| Ok(node.operand(1)?.list_length().cast(ElementType::I32)))
            .returns("i32"),
        multi("TensorArrayCloseV3", "", |_| Ok(Vec::new())),
    ]
}

fn new<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let size = index(node.operand(0)?);
    let items = if has_variants(node, "dtype") {
        b.list(None, size, None)
    } else {
        let element = result_element(node, "dtype", 1)?;
        b.list(Some(element), size, shape_attr(node, "element_shape")?.as_deref())
    };
    let mut flags = 0;
    for (flag, name, default) in [
        (GROWS, "dynamic_size", false),
        (CLEARS, "clear_after_read", true),
        (IS_UNIFORM, "identical_element_shapes", false),
    ] {
        if node.attr_or(name, default)? {
            flags |= flag;
        }
    }
    let mut results = vec![b.index(flags), items];
    if node.result_count() > results.len() {
        results.extend(Ledger::new(b).values());
    }
    Ok(results)
}

/// Whether the attribute that gives the array's element type says that it holds variants.
fn has_variants(node: &Node, attr: &str) -> bool {
    matches!(node.attr::<&Type>(attr), Ok(Type::Variant(_)))
}

/// An array, as one op sees it.
#[derive(Clone, Copy)]
struct Array<'b> {
    flags: Val<'b>,
    items: Val<'b>,
    ledger: Option<Ledger<'b>>,
}

impl<'b> Array<'b> {
    fn of(node: &Node<'b>, flow_position: usize) -> Result<Self> {
        let flags = index(node.operand(0)?);
        let items = node.operand(flow_position)?;
        let added = &node.operands()[flow_position + 1..];
        let ledger = if added.is_empty() { None } else { Some(Ledger::from_values(added)?) };
        Ok(Self { flags, items, ledger })
    }

    fn has(&self, flag: i64) -> Val<'b> {
        (self.flags & flag).not_equal(0)
    }

    /// The array, ready to be written up to `position`.
    fn reaching(self, position: Val<'b>) -> Self {
        let grows = self.has(GROWS);
        if grows.as_int() == Some(0) {
            return self;
        }
        Self { items: lists::reaching(self.items, grows.select(position, -1)), ..self }
    }

    /// Fails the run if the items must have one shape, and one with other extents is about to be
    /// written.
    fn check_uniform(&self, extents: &[Val<'b>]) -> Result<()> {
        let list_type = self.items.list_type()?;
        let (Some(ledger), Some(held)) = (self.ledger, list_type.item()) else {
            return Ok(());
        };
        // A rank that only a run can tell is not worth a dispatch at each write, and a gather
        // compares all shapes.
        if held.rank().is_none() {
            return Ok(());
        }
        let known: Option<Vec<_>> = extents.iter().map(|extent| extent.as_int()).collect();
        if held.static_shape().is_some_and(|shape| Some(&shape[..]) == known.as_deref()) {
            return Ok(());
        }
        let (has_items, position) = ledger.some_written();
        let compare = || {
            let earlier = self.items.list_get(position, held.element(), None).dims()?;
            check_shapes(&earlier, extents, "the items of a TensorArray with infer_shape")
                .map(|()| Vec::new())
        };
        position
            .builder()
            .if_else(self.has(IS_UNIFORM) & has_items, compare, || Ok(Vec::new()))
            .map(drop)
    }

    /// The values of the ledger, if the op has one, after an entry.
    fn enter(&self, entry: impl FnOnce(Ledger<'b>) -> Result<Ledger<'b>>) -> Result<Vec<Val<'b>>> {
        self.ledger.map_or(Ok(Vec::new()), |ledger| Ok(entry(ledger)?.values()))
    }
}

fn write<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let [_, position, item] = node.first()?;
    let position = index(position);
    let array = Array::of(node, 3)?.reaching(position);
    // A variant is a scalar, whatever the shape of the tensor that stands for it.
    if item.ty().rank().is_some() && !has_variants(node, "T") {
        array.check_uniform(&item.dims()?)?;
    }
    let ledger = array.enter(|ledger| ledger.write(array.items, position))?;
    Ok([vec![array.items.list_set(position, item)], ledger].concat())
}

fn scatter<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let [_, positions, x] = node.first()?;
    let array = Array::of(node, 3)?.reaching(lists::last_of(positions));
    let ledger = array.enter(|ledger| ledger.write_all(array.items, positions))?;
    let items = if has_variants(node, "T") {
        let variants = lists::from_variant_vector(x);
        check_shapes(
            &positions.dims()?,
            &[variants.list_length()],
            "the indices and the variants",
        )?;
        lists::fold_written(variants, array.items, |items, at, item| {
            items.list_set(index(positions.take(0, at, false)), item)
        })?
    } else {
        if let [_, extents @ ..] = &x.dims()?[..] {
            array.check_uniform(extents)?;
        }
        lists::scatter(array.items, positions, x)?
    };
    Ok([vec![items], ledger].concat())
}

fn split<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let [_, x, lengths] = node.first()?;
    let [count] = dims_of(lengths, "the lengths")?;
    let array = Array::of(node, 3)?.reaching(count - 1);
    let size = array.items.list_length();
    b.check(
        size.equal(count),
        "cannot split into {} items for a TensorArray of size {}",
        &[count, size],
    )?;
    let ledger = array.enter(|ledger| ledger.write_all(array.items, b.iota(count)))?;
    Ok([vec![lists::split(array.items, x, lengths)?], ledger].concat())
}

fn read<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let position = index(node.operand(1)?);
    let array = Array::of(node, 2)?;
    let item = if has_variants(node, "dtype") {
        lists::get_any(array.items, position)?
    } else {
        array.items.list_get(position, result_element(node, "dtype", 0)?, None)
    };
    Ok([vec![item], array.enter(|ledger| ledger.read(array.has(CLEARS), position))?].concat())
}

fn gather<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let positions = node.operand(1)?;
    let array = Array::of(node, 2)?;
    let stacked = if has_variants(node, "dtype") {
        let [count] = dims_of(positions, "the indices")?;
        let chosen = lists::fold(count, node.builder().list(None, 0, None), |chosen, at| {
            Ok(chosen.list_push(lists::get_any(array.items, index(positions.take(0, at, false)))?))
        })?;
        lists::to_variant_vector(chosen)
    } else {
        let element = result_element(node, "dtype", 0)?;
        lists::gather(array.items, positions, element, shape_attr(node, "element_shape")?)?
    };
    Ok([vec![stacked], array.enter(|ledger| ledger.read_all(array.has(CLEARS), positions))?]
        .concat())
}

fn concat<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let array = Array::of(node, 1)?;
    let fallback =
        shape_attr(node, "element_shape_except0")?.map(|row| [vec![b.index(-1)], row].concat());
    let results = lists::concat(node, array.items, result_element(node, "dtype", 0)?, fallback)?;
    let ledger = array
        .enter(|ledger| ledger.read_all(array.has(CLEARS), b.iota(array.items.list_length())))?;
    Ok([results, ledger].concat())
}

//! Lookup tables. The importer has given each op that reads one the table's keys and values in
//! place of its handle.

use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    let open = |name, result| op(name, number).returns(result).lacks(&["number"]);
    let exported = "keys:Tkeys values:Tvalues";
    vec![
        open("HashTable", "string"),
        open("HashTableV2", "handle"),
        open("MutableHashTable", "string"),
        open("MutableHashTableV2", "handle"),
        open("MutableHashTableOfTensors", "string"),
        open("MutableHashTableOfTensorsV2", "handle"),
        op("LookupTableFind", find).returns("Tout"),
        op("LookupTableFindV2", find).returns("Tout"),
        op("LookupTableSize", size).returns("i64"),
        op("LookupTableSizeV2", size).returns("i64"),
        multi("LookupTableExport", exported, export),
        multi("LookupTableExportV2", exported, export),
    ]
}

/// A handle is the table's number. The importer numbers tables only if some table is read.
fn number<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    Ok(node.builder().scalar(ElementType::I32, node.attr_or("number", 0i64)?))
}

/// The keys and the values of an op that has so many operands besides.
fn contents<'b>(node: &Node<'b>, other_operands: usize) -> Result<[Val<'b>; 2]> {
    if node.operands().len() != 2 + other_operands {
        return Err(Error::unsupported("a table cannot be filled from another one"));
    }
    let [keys, values] = node.first()?;
    let count = dims_of::<1>(keys, "the keys of the table")?;
    ensure!(values.rank()? > 0, "the values of the table are a scalar");
    check_shapes(&count, &[values.dim(0)], "the keys and the values of the table")?;
    Ok([keys, values])
}

fn find<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [keys, mut values] = contents(node, 2)?;
    let [_, _, x, default] = node.first()?;
    let b = node.builder();
    // A key that is absent reads the first value, so there must be one.
    if values.dim(0).as_int().is_none_or(|count| count == 0) {
        let mut amounts = vec![(b.index(0), b.index(0)); values.rank()?];
        amounts[0].1 = b.index(1);
        values = values.pad(0, &amounts);
    }
    let positions = x.position_in(keys);
    let found = values.take(0, positions.max(0), false);
    let value_axes: Vec<_> = (x.rank()?..found.rank()?).collect();
    Ok(positions.less(0).unsqueeze(&value_axes).select(default, found))
}

/// A key may be listed twice.
fn size<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [keys, _] = contents(node, 0)?;
    let is_first = keys.position_in(keys).equal(node.builder().iota(keys.dim(0)));
    Ok(is_first.cast(ElementType::I64).sum(&[0], false))
}

/// TensorFlow gives the entries in no defined order.
fn export<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    contents(node, 0).map(Vec::from)
}

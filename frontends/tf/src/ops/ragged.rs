//! Ragged tensors, which ops take as their values and one partition for each ragged axis.
//!
//! Values are only gathered and joined, so they may have any element type.

use super::partitions::Partition;
use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    vec![
        op("RaggedTensorToTensor", to_dense),
        multi(
            "RaggedTensorToSparse",
            "sparse_indices:i64 sparse_values:T sparse_dense_shape:i64",
            to_sparse,
        ),
        multi(
            "RaggedGather",
            "output_nested_splits:OUTPUT_RAGGED_RANK*Tsplits=i64 output_dense_values:Tvalues",
            gather,
        ),
        multi("RaggedRange", "rt_nested_splits:Tsplits=i64 rt_dense_values:T=i32", range),
    ]
}

pub(super) struct Ragged<'b> {
    /// From the outermost. Each divides the rows of the next, and the last divides the values.
    pub partitions: Vec<Partition<'b>>,
    pub values: Val<'b>,
}

impl<'b> Ragged<'b> {
    /// From operands that are the nested splits and then the values.
    pub fn from_operands(operands: &[Val<'b>]) -> Result<Self> {
        let Some((&values, splits)) = operands.split_last() else {
            return Err(Error::invalid("the values are missing"));
        };
        let partitions = splits.iter().map(|&splits| Partition::from_splits(splits));
        Self::new(partitions.collect::<Result<_>>()?, values)
    }

    fn new(partitions: Vec<Partition<'b>>, values: Val<'b>) -> Result<Self> {
        let ragged = Self { partitions, values };
        for (level, partition) in ragged.partitions.iter().enumerate() {
            partition.check_covers(ragged.count_at(level + 1))?;
        }
        Ok(ragged)
    }

    /// The number of rows of a partition or, after the last, of values.
    pub fn count_at(&self, level: usize) -> Val<'b> {
        self.partitions.get(level).map_or_else(|| self.values.dim(0), |rows| rows.row_count())
    }

    /// The least dense shape that holds it.
    fn bounding_shape(&self) -> Result<Vec<Val<'b>>> {
        let mut shape = vec![self.count_at(0)];
        shape.extend(self.partitions.iter().map(|partition| partition.width()));
        shape.extend(self.values.dims()?.into_iter().skip(1));
        Ok(shape)
    }
}

/// The partitions of a `RaggedTensorToTensor`, which may be in several forms.
fn described_partitions<'b>(node: &Node<'b>) -> Result<Vec<Partition<'b>>> {
    let forms: Vec<&str> = node.attr("row_partition_types")?;
    let tensors = &node.operands()[3..];
    ensure!(forms.len() == tensors.len(), "needs one row partition type for each such tensor");
    let mut partitions = Vec::new();
    let mut row_count = None;
    for (form, &tensor) in forms.into_iter().zip(tensors) {
        match (form, row_count) {
            ("FIRST_DIM_SIZE", None) => row_count = Some(index(tensor)),
            ("VALUE_ROWIDS", Some(rows)) => {
                partitions.push(Partition::from_row_ids(tensor, rows)?);
                row_count = Some(tensor.dim(0));
            }
            ("ROW_SPLITS", _) => {
                let partition = Partition::from_splits(tensor)?;
                partitions.push(partition);
                row_count = Some(partition.value_count());
            }
            _ => return Err(Error::invalid(format!("a row partition cannot be {form:?} here"))),
        }
    }
    ensure!(!partitions.is_empty(), "there is no row partition");
    Ok(partitions)
}

/// Rows are cut or padded to the extents of the operand `shape` that are not -1.
fn to_dense<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [wanted, values, default] = node.first()?;
    let ragged = Ragged::new(described_partitions(node)?, values)?;
    let mut shape = ragged.bounding_shape()?;
    if let Some(wanted) = partial_shape(wanted)? {
        ensure!(
            wanted.len() == shape.len(),
            "a shape of rank {} does not fit a ragged tensor of rank {}",
            wanted.len(),
            shape.len()
        );
        for (extent, wanted) in shape.iter_mut().zip(wanted) {
            *extent = wanted.less(0).select(*extent, wanted);
        }
    }
    let (outer, inner) = shape.split_at(ragged.partitions.len() + 1);
    check_shapes(inner, &values.dims()?[1..], "a value and the last axes of the result")?;

    // Each level gets one more row, which is empty, and the values one more, which is the default.
    // All padding leads to those.
    let with_empty_row = |vector: Val<'b>| vector.pad(0, &[(b.index(0), b.index(1))]);
    let mut sources = b.iota(outer[0]).min(ragged.count_at(0));
    for (level, partition) in ragged.partitions.iter().enumerate() {
        let of_row = |vector: Val<'b>| vector.take(0, sources, false).unsqueeze(&[level + 1]);
        let columns = b.iota(outer[level + 1]);
        let is_inside = columns.less(of_row(with_empty_row(partition.lengths())));
        sources = is_inside.select(of_row(partition.splits) + columns, ragged.count_at(level + 1));
    }
    let default = default.broadcast(&[&[b.index(1)], inner].concat());
    Ok(b.concat(&[values, default], 0).take(0, sources, false))
}

fn to_sparse<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let ragged = Ragged::from_operands(node.operands())?;
    let extents = ragged.values.dims()?;
    let along = |axis| b.positions(&extents, axis).flatten();

    // The columns of the indices, from the last.
    let mut columns: Vec<_> = (1..extents.len()).rev().map(along).collect();
    let mut positions = along(0);
    for (level, partition) in ragged.partitions.iter().enumerate().rev() {
        let (rows, offsets) = partition.coordinates(ragged.count_at(level + 1));
        columns.push(offsets.take(0, positions, false));
        positions = rows.take(0, positions, false);
    }
    columns.push(positions);
    columns.reverse();
    Ok(vec![b.stack(&columns, 1), ragged.values.flatten(), b.shape(&ragged.bounding_shape()?)])
}

fn gather<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let Some((&indices, params)) = node.operands().split_last() else {
        return Err(Error::invalid("the indices are missing"));
    };
    let ragged = Ragged::from_operands(params)?;
    let element = params[0].element()?;
    let extents = indices.dims()?;

    // The axes of the indices after the first become partitions into equal rows.
    let uniform = |axis: usize| b.iota(b.product(&extents[..axis]) + 1) * extents[axis];
    let mut all_splits: Vec<_> = (1..extents.len()).map(uniform).collect();
    let mut chosen = indices.flatten();
    for (level, partition) in ragged.partitions.iter().enumerate() {
        let gathered = Partition::from_lengths(partition.lengths().take(0, chosen, false));
        let (rows, offsets) = gathered.coordinates(gathered.value_count());
        chosen = partition.starts().take(0, chosen, false).take(0, rows, false) + offsets;
        // A scalar index takes the outermost axis away.
        if level > 0 || !extents.is_empty() {
            all_splits.push(gathered.splits);
        }
    }
    let mut results: Vec<_> = all_splits.into_iter().map(|splits| splits.cast(element)).collect();
    results.push(ragged.values.take(0, chosen, false));
    Ok(results)
}

/// Unlike in `Range`, a step that leads away from its limit gives an empty row.
fn range<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let given = node.first::<3>()?;
    let element = given[0].element()?;
    let wide = if element.is_float() { element.compute_type() } else { ElementType::I64 };
    let mut rows = None;
    for operand in given {
        if operand.rank()? > 0 {
            let extents = dims_of::<1>(operand, "a bound or a step")?;
            check_shapes(rows.get_or_insert(extents), &extents, "the starts, limits and steps")?;
        }
    }
    let rows = rows.unwrap_or([b.index(1)]);
    let [starts, limits, steps] = given.map(|operand| operand.cast(wide).broadcast(&rows));
    let all_move = reduce_all(steps.not_equal(0), Elementwise::And);
    b.check(all_move, "the step of a range is zero", &[])?;

    let distances = steps.greater(0).select(limits - starts, starts - limits).max(0);
    let lengths = if element.is_float() {
        (distances / steps.abs()).ceil().cast(ElementType::I64)
    } else {
        distances.ceil_div(steps.abs())
    };
    // The sum of the lengths could wrap, so it is first estimated.
    let total = reduce_all(lengths.cast(ElementType::F64).abs(), Elementwise::Add);
    let splits_element = result_element(node, "Tsplits", 0)?;
    let fits = total.less(finite_range(splits_element).1.to_f64());
    b.check(fits, &format!("the ranges have more elements than {splits_element} can count"), &[])?;

    let partition = Partition::from_lengths(lengths);
    let (rows, offsets) = partition.coordinates(partition.value_count());
    let values = starts.take(0, rows, false) + offsets.cast(wide) * steps.take(0, rows, false);
    Ok(vec![partition.splits.cast(splits_element), values.cast(element)])
}

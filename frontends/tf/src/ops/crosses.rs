//! Feature crosses: for each row, every way to take one value from each of several columns, joined
//! into a string or hashed.

use tenon_ir::{Attr, StringOp};

use super::partitions::Partition;
use super::prelude::*;
use super::strings::decimal;

const SEPARATOR: &str = "_X_";

pub(super) fn rows() -> Vec<Row> {
    vec![
        multi(
            "SparseCross",
            "output_indices:i64 output_values:out_type output_shape:i64",
            |node| {
                let cross = Cross::new(&sparse_and_dense(node, node.operands())?)?;
                Ok(cross.as_sparse(cross.values(node)?))
            },
        ),
        multi(
            "SparseCrossV2",
            "output_indices:i64 output_values:string output_shape:i64",
            |node| {
                let Some((&separator, operands)) = node.operands().split_last() else {
                    return Err(Error::invalid("the separator is missing"));
                };
                let cross = Cross::new(&sparse_and_dense(node, operands)?)?;
                Ok(cross.as_sparse(cross.joined(scalar(separator))?))
            },
        ),
        multi(
            "RaggedCross",
            "output_values:out_values_type output_row_splits:out_row_splits_type",
            ragged_cross,
        ),
    ]
}

/// One feature, with any number of values in each row.
#[derive(Clone, Copy)]
struct Column<'b> {
    rows: Partition<'b>,
    values: Val<'b>,
}

impl<'b> Column<'b> {
    fn dense(matrix: Val<'b>) -> Result<Self> {
        let [count, width] = dims_of(matrix, "a dense input")?;
        let splits = matrix.builder().iota(count + 1) * width;
        Ok(Self { rows: Partition { splits }, values: matrix.flatten() })
    }

    fn sparse(indices: Val<'b>, values: Val<'b>, shape: Val<'b>) -> Result<Self> {
        let b = indices.builder();
        let [count, _] = dims_of(indices, "the indices of a sparse input")?;
        check_shapes(&[count], &values.dims()?, "the indices and the values of a sparse input")?;
        let row_count = shape.unpack_counted(2, "the shape of a sparse input")?[0];
        Ok(Self {
            rows: Partition::from_row_ids(indices.take(1, b.index(0), false), row_count)?,
            values,
        })
    }
}

/// The columns of `count` sparse inputs, which are all their indices, values and shapes in turn,
/// and those of the dense inputs after them.
fn columns<'b>(operands: &[Val<'b>], count: usize) -> Result<[Vec<Column<'b>>; 2]> {
    let Some((sparse, dense)) = operands.split_at_checked(count.saturating_mul(3)) else {
        return Err(Error::invalid(format!("the operands are too few for {count} sparse inputs")));
    };
    let column = |at: usize| Column::sparse(sparse[at], sparse[count + at], sparse[2 * count + at]);
    Ok([
        (0..count).map(column).collect::<Result<_>>()?,
        dense.iter().copied().map(Column::dense).collect::<Result<_>>()?,
    ])
}

fn sparse_and_dense<'b>(node: &Node<'b>, operands: &[Val<'b>]) -> Result<Vec<Column<'b>>> {
    Ok(columns(operands, node.attr("N")?)?.concat())
}

fn ragged_cross<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let count = node.attr::<Vec<&Attr>>("ragged_values_types")?.len();
    let Some((ragged, others)) = node.operands().split_at_checked(2 * count) else {
        return Err(Error::invalid(format!("the operands are too few for {count} ragged inputs")));
    };
    let mut ragged_columns = Vec::new();
    for (&values, &splits) in ragged.iter().zip(&ragged[count..]) {
        let rows = Partition::from_splits(splits)?;
        rows.check_covers(dims_of::<1>(values, "the values of a ragged input")?[0])?;
        ragged_columns.push(Column { rows, values });
    }
    let [sparse, dense] = columns(others, node.attr("Nsparse")?)?;
    let mut kinds = [ragged_columns, sparse, dense].map(Vec::into_iter);
    let next = |letter| kinds["RSD".find(letter)?].next();
    let ordered: Option<Vec<_>> = node.attr::<&str>("input_order")?.chars().map(next).collect();
    let cross =
        Cross::new(&ordered.ok_or(Error::invalid("the input order does not fit the inputs"))?)?;
    Ok(vec![cross.values(node)?, cross.rows.splits.cast(node.attr("out_row_splits_type")?)])
}

/// The combinations of all the rows. The last column varies fastest.
struct Cross<'b> {
    rows: Partition<'b>,
    /// For each combination, its row and its position in that.
    coordinates: [Val<'b>; 2],
    /// For each column, its values, and the position among those for each combination.
    choices: Vec<(Val<'b>, Val<'b>)>,
}

impl<'b> Cross<'b> {
    fn new(columns: &[Column<'b>]) -> Result<Self> {
        let first = columns.first().ok_or(Error::invalid("there is nothing to cross"))?;
        let b = first.values.builder();
        let mut counts = first.rows.lengths().full_like(1);
        let mut estimates = counts.cast(ElementType::F64);
        for column in columns {
            check_shapes(
                &[first.rows.row_count()],
                &[column.rows.row_count()],
                "the batches of the inputs",
            )?;
            counts = counts * column.rows.lengths();
            estimates = estimates * column.rows.lengths().cast(ElementType::F64);
        }
        // The counts could have wrapped.
        let fits = reduce_all(estimates, Elementwise::Add).less(i64::MAX / 2);
        b.check(fits, "the cross has too many combinations", &[])?;

        let rows = Partition::from_lengths(counts);
        let (row, offset) = rows.coordinates(rows.value_count());
        let mut choices = Vec::new();
        let mut rest = offset;
        for column in columns.iter().rev() {
            let length = column.rows.lengths().take(0, row, false);
            choices.push((column.values, column.rows.starts().take(0, row, false) + rest % length));
            rest = rest / length;
        }
        choices.reverse();
        Ok(Self { rows, coordinates: [row, offset], choices })
    }

    fn values(&self, node: &Node<'b>) -> Result<Val<'b>> {
        let b = node.builder();
        if !node.attr("hashed_output")? {
            return self.joined(b.string(SEPARATOR));
        }
        let mut hash = b.scalar(ElementType::U64, node.attr::<i64>("hash_key")?);
        for &(values, positions) in &self.choices {
            let fingerprints = match values.element()? {
                ElementType::Str => values.map_strings(StringOp::FarmHash, &[]),
                _ => values.cast(ElementType::U64),
            };
            hash = combine(hash, fingerprints.take(0, positions, false));
        }
        let buckets: i64 = node.attr("num_buckets")?;
        Ok((hash % if buckets > 0 { buckets } else { i64::MAX }).cast(ElementType::I64))
    }

    fn joined(&self, separator: Val<'b>) -> Result<Val<'b>> {
        let chosen = |&(values, positions)| Ok(decimal(values)?.take(0, positions, false));
        let parts = self.choices.iter().map(chosen).collect::<Result<Vec<_>>>()?;
        Ok(separator.builder().concat_strings(&parts, separator))
    }

    fn as_sparse(&self, values: Val<'b>) -> Vec<Val<'b>> {
        let b = values.builder();
        vec![
            b.stack(&self.coordinates, 1),
            values,
            b.shape(&[self.rows.row_count(), self.rows.width()]),
        ]
    }
}

/// TensorFlow's `FingerprintCat64`, a round of MurmurHash.
fn combine<'b>(earlier: Val<'b>, next: Val<'b>) -> Val<'b> {
    const MULTIPLIER: u64 = 0xc6a4_a793_5bd1_e995;
    let scramble = |bits: Val<'b>| bits ^ (bits >> 47);
    let mixed = (earlier ^ MULTIPLIER ^ (scramble(next * MULTIPLIER) * MULTIPLIER)) * MULTIPLIER;
    scramble(scramble(mixed) * MULTIPLIER)
}

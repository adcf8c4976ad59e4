//! Reading and writing the diagonals of matrices.
//!
//! Diagonal `d` holds the elements whose column less row is `d`. A band of several is stored from
//! the highest down, each in a row as long as the longest, aligned to its left or right end.

use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    const LEFT: &str = "LEFT_LEFT";
    const MIXED: &str = "RIGHT_LEFT";
    vec![
        op("MatrixBandPart", band_part),
        op("Diag", diag),
        op("DiagPart", diag_part),
        op("MatrixDiag", |node| matrix_diag(node, LEFT)).lacks(&["align"]),
        op("MatrixDiagV2", |node| matrix_diag(node, LEFT)).lacks(&["align"]),
        op("MatrixDiagV3", |node| matrix_diag(node, MIXED)),
        op("MatrixDiagPart", |node| matrix_diag_part(node, LEFT)).lacks(&["align"]),
        op("MatrixDiagPartV2", |node| matrix_diag_part(node, LEFT)).lacks(&["align"]),
        op("MatrixDiagPartV3", |node| matrix_diag_part(node, MIXED)),
        op("MatrixSetDiag", |node| matrix_set_diag(node, LEFT)).lacks(&["align"]),
        op("MatrixSetDiagV2", |node| matrix_set_diag(node, LEFT)).lacks(&["align"]),
        op("MatrixSetDiagV3", |node| matrix_set_diag(node, MIXED)),
    ]
}

/// The batch extents, and the numbers of rows and columns.
fn matrices(x: Val) -> Result<(Vec<Val>, [Val; 2])> {
    let extents = x.dims()?;
    let (batch, &matrix) =
        extents.split_last_chunk().ok_or(Error::invalid(format!("{} is no matrix", x.ty())))?;
    Ok((batch.to_vec(), matrix))
}

/// The diagonal of each element of a matrix.
fn diagonal_numbers(matrix: [Val; 2]) -> Val {
    let b = matrix[0].builder();
    b.positions(&matrix, 1) - b.positions(&matrix, 0)
}

fn band_part<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, below, above] = node.first()?;
    let [below, above] = [below, above].map(index);
    let (_, matrix @ [rows, columns]) = matrices(x)?;
    let fits = below.less_equal(rows) & above.less_equal(columns);
    let message = "a band of {} below and {} above does not fit a matrix of {} by {}";
    node.builder().check(fits, message, &[below, above, rows, columns])?;
    let d = diagonal_numbers(matrix);
    let lowest = below.less(0).select(i64::MIN, -below);
    let highest = above.less(0).select(i64::MAX, above);
    Ok((d.greater_equal(lowest) & d.less_equal(highest)).select(x, 0))
}

fn diag<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    Ok(diagonal_numbers([x.count(); 2])
        .equal(0)
        .select(x.flatten(), 0)
        .reshape(&x.dims()?.repeat(2)))
}

fn diag_part<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let extents = node.operand(0)?.dims()?;
    let (shape, repeated) = extents.split_at(extents.len() / 2);
    check_shapes(shape, repeated, "the two halves of the axes")?;
    let count = node.builder().product(shape);
    Ok(x.flatten().slice(0, 0, count, count + 1).reshape(shape))
}

struct Band {
    lowest: i64,
    highest: i64,
    /// Whether the diagonals above, and those below, the main one are aligned to the right.
    is_right: [bool; 2],
}

impl Band {
    /// From the operand `k` at this position, if the op has one.
    fn of(node: &Node, position: usize, default_alignment: &str) -> Result<Self> {
        let (lowest, highest) =
            match *node.optional_operand(position).map_or(Ok(vec![0]), Val::ints)? {
                [only] => (only, only),
                [lowest, highest] if lowest <= highest => (lowest, highest),
                ref k => return Err(Error::invalid(format!("{k:?} is not a range of diagonals"))),
            };
        ensure!(
            i32::try_from(lowest).and(i32::try_from(highest)).is_ok(),
            "a diagonal is out of range"
        );
        let alignment = node.optional_attr("align")?.unwrap_or(default_alignment);
        Ok(Self {
            lowest,
            highest,
            is_right: [alignment.starts_with("RIGHT"), alignment.ends_with("RIGHT")],
        })
    }

    /// The extents of the stored form: the number of diagonals, and the length of the longest.
    fn stored<'b>(&self, [rows, columns]: [Val<'b>; 2]) -> Result<[Val<'b>; 2]> {
        let exists = |d: i64| {
            if d == 0 {
                rows.builder().boolean(true)
            } else {
                rows.greater(-d) & columns.greater(d)
            }
        };
        let message = "a diagonal is out of range for a matrix of {} by {}";
        rows.builder().check(
            exists(self.lowest) & exists(self.highest),
            message,
            &[rows, columns],
        )?;
        let longest = (rows + self.highest.min(0)).min(columns - self.lowest.max(0));
        Ok([rows.like(self.highest - self.lowest + 1), longest])
    }

    /// The shape that the ops take and give: a lone diagonal has no axis for the band.
    fn shape<'b>(&self, batch: &[Val<'b>], stored: [Val<'b>; 2]) -> Vec<Val<'b>> {
        [batch, &stored[usize::from(self.lowest == self.highest)..]].concat()
    }

    /// Where each diagonal `d` starts in its stored row, and its length.
    fn placement<'b>(
        &self,
        d: Val<'b>,
        [rows, columns]: [Val<'b>; 2],
        longest: Val<'b>,
    ) -> (Val<'b>, Val<'b>) {
        let length = (d.min(0) + rows).min(columns - d.max(0));
        let is_right = (d.less(0) | self.is_right[0]) & (d.greater(0) | self.is_right[1]);
        (is_right.select(longest - length, 0), length)
    }

    fn write<'b>(&self, x: Val<'b>, diagonals: Val<'b>) -> Result<Val<'b>> {
        let (batch, matrix) = matrices(x)?;
        let stored = self.stored(matrix)?;
        check_shapes(
            &diagonals.dims()?,
            &self.shape(&batch, stored),
            "the diagonals and their place",
        )?;
        let d = diagonal_numbers(matrix);
        let is_inside = d.greater_equal(self.lowest) & d.less_equal(self.highest);
        let position =
            x.builder().positions(&matrix, 1) - d.max(0) + self.placement(d, matrix, stored[1]).0;
        let at = [is_inside.select(-d + self.highest, 0), is_inside.select(position, 0)];
        Ok(is_inside.select(
            read(diagonals.reshape(&[&batch[..], &stored].concat()), &batch, at, matrix),
            x,
        ))
    }
}

/// From each matrix of a batch, the elements at these rows and columns.
fn read<'b>(x: Val<'b>, batch: &[Val<'b>], at: [Val<'b>; 2], shape: [Val<'b>; 2]) -> Val<'b> {
    let follows: Vec<_> = (0..batch.len()).map(Some).chain([None, None]).collect();
    x.gather(&follows, &at, &[batch, &shape].concat(), false)
}

fn matrix_set_diag<'b>(node: &Node<'b>, alignment: &str) -> Result<Val<'b>> {
    Band::of(node, 2, alignment)?.write(node.operand(0)?, node.operand(1)?)
}

/// The numbers of rows and columns are the least that fit where they are -1, and equal if both are.
fn matrix_diag<'b>(node: &Node<'b>, alignment: &str) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let band = Band::of(node, 1, alignment)?;
    let batch =
        &x.dims()?[..axis_in(if band.lowest == band.highest { -1 } else { -2 }, x.rank()?)?];
    let longest = x.dim(x.rank()? - 1);
    let least_rows = longest - band.highest.min(0);
    let least_columns = longest + band.lowest.max(0);
    let [rows, columns] =
        [2, 3].map(|position| node.optional_operand(position).map_or(longest.like(-1), index));
    let is_square = rows.equal(-1) & columns.equal(-1);
    let chosen = |given: Val<'b>, least| {
        is_square.select(least_rows.max(least_columns), given.equal(-1).select(least, given))
    };
    let padding = node.optional_operand(4).map_or(x.like(0), scalar);
    band.write(
        padding.broadcast(
            &[batch, &[chosen(rows, least_rows), chosen(columns, least_columns)]].concat(),
        ),
        x,
    )
}

fn matrix_diag_part<'b>(node: &Node<'b>, alignment: &str) -> Result<Val<'b>> {
    let b = node.builder();
    let x = node.operand(0)?;
    let band = Band::of(node, 1, alignment)?;
    let (batch, matrix) = matrices(x)?;
    let stored = band.stored(matrix)?;
    let d = -b.positions(&stored, 0) + band.highest;
    let (start, length) = band.placement(d, matrix, stored[1]);
    let position = b.positions(&stored, 1) - start;
    let is_inside = position.greater_equal(0) & position.less(length);
    let at = [is_inside.select(position - d.min(0), 0), is_inside.select(position + d.max(0), 0)];
    let padding = node.optional_operand(2).map_or(x.like(0), scalar);
    Ok(is_inside.select(read(x, &batch, at, stored), padding).reshape(&band.shape(&batch, stored)))
}

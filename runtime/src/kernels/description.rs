//! A call of a library kernel as plain data, with no address in it.

use serde::{Deserialize, Serialize};
use tenon_element::ElementType;

use super::error::Error;

/// All that is known of one `kernel.call` before it runs. A number is `None` if only the run knows
/// it.
///
/// Compiled code passes a block of words for each call:
///
/// 1. the address of the destination, and of each input's first element. That of an input with a
///    [`constant_offset`](Operand::constant_offset) is left to the runtime;
/// 2. each scalar, known or not;
/// 3. those of the [`sizes`](Self::sizes) that are unknown.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Description {
    /// The name of the `core` op, without its dialect.
    pub kernel: String,
    /// The op's attributes by name, as integers. A flag that is off is left out.
    pub attributes: Vec<(String, Vec<i64>)>,
    /// Whether the strict numerics hold, so that each result is a plain sum of its products.
    pub is_strict: bool,
    /// Whether the kernel may ask for scratch memory.
    pub takes_scratch: bool,
    pub destination: Operand,
    /// If the destination is some columns of a wider tensor: the elements in a row of that.
    pub row_pitch: Option<usize>,
    pub inputs: Vec<Operand>,
    /// The indices that the plan depends on.
    pub indices: Vec<Option<i64>>,
    /// The integers that each run of a plan is given.
    pub scalars: Vec<Option<i64>>,
    /// The number of the function to call on each finished block of the destination.
    pub epilogue: Option<usize>,
}

/// The destination or an input of a call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Operand {
    pub element: ElementType,
    pub extents: Vec<Option<i64>>,
    /// In elements. There are none if it is in row-major order.
    pub strides: Vec<Option<i64>>,
    /// If it is a constant that the kernel may pack: the position of its first element in that.
    pub constant_offset: Option<i64>,
}

impl Description {
    /// All that the plan depends on: the extents and then the strides of the destination and of
    /// each input, and last the indices.
    pub fn sizes(&self) -> impl Iterator<Item = Option<i64>> {
        self.size_groups().flatten().copied()
    }

    pub(super) fn size_groups(&self) -> impl Iterator<Item = &[Option<i64>]> {
        let operands = [&self.destination].into_iter().chain(&self.inputs);
        let groups = operands.flat_map(|operand| [&operand.extents[..], &operand.strides]);
        groups.chain([&self.indices[..]])
    }

    pub(super) fn flag(&self, name: &str) -> bool {
        self.attributes.iter().any(|(found, value)| found == name && *value == [1])
    }

    /// An attribute that lists numbers, none of which is negative.
    pub(super) fn numbers(&self, name: &str) -> Result<Vec<usize>, Error> {
        let (_, numbers) = self
            .attributes
            .iter()
            .find(|(found, _)| found == name)
            .ok_or(Error::Invalid("the call lacks an attribute"))?;
        Ok(numbers.iter().map(|&number| number as usize).collect())
    }
}

impl Operand {
    /// A batch of matrices without its broadcasts. One packed matrix then serves a whole batch,
    /// however large that is, and products of every rank.
    pub(super) fn distinct_matrices(&self) -> Self {
        let mut distinct = self.clone();
        let batch_rank = self.extents.len() - 2;
        for axis in 0..batch_rank {
            if self.strides[axis] == Some(0) {
                distinct.extents[axis] = Some(1);
            }
        }
        let batch = &distinct.extents[..batch_rank];
        let leading_units = batch.iter().take_while(|&&extent| extent == Some(1)).count();
        distinct.extents.drain(..leading_units);
        distinct.strides.drain(..leading_units);
        distinct
    }

    /// The extents and the strides, if all are known.
    pub(super) fn static_view(&self) -> Option<(Vec<usize>, Vec<isize>)> {
        let extents = self.extents.iter().map(|&extent| Some(extent? as usize));
        let strides = self.strides.iter().map(|&stride| Some(stride? as isize));
        Some((extents.collect::<Option<_>>()?, strides.collect::<Option<_>>()?))
    }
}

//! Pack and Unpack. Both regroup digits: codes into a number per group, those into bits, and bits
//! into words.

use tenon_ir::ElementType::{I64, U8, U32};
use tenon_ir::build::{Error, Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{Dense, ElementType, ensure};

use super::op;
use super::operands::{Settings, required};

pub(super) fn rows() -> Vec<Lowering> {
    vec![op("Pack", 29, pack), op("Unpack", 29, unpack)]
}

/// A way to write a number: `count` digits of base `radix`, the least significant first.
#[derive(Clone, Copy)]
struct Digits {
    radix: i64,
    count: u32,
}

impl Digits {
    fn bits(count: u32) -> Self {
        Self { radix: 2, count }
    }

    fn of_word(element: ElementType) -> Result<Self> {
        ensure!(matches!(element, U8 | U32), "words must be ui8 or ui32, not {element}");
        Ok(Self::bits(element.bits()))
    }

    /// A group as the node's codes, and as bits.
    fn of_group(node: &Node) -> Result<(Self, Self)> {
        let (radix, count) = match (
            node.optional_attr("bits")?,
            node.optional_attr("radix")?,
            node.optional_attr("group_size")?,
        ) {
            (Some(bits @ 1i64..=8), None, None) => (1i64 << bits, 1),
            (None, Some(radix @ 2..=256), Some(count @ 1i64..64)) => (radix, count as u32),
            _ => {
                return Err(Error::invalid(
                    "needs either 'bits' from 1 to 8, or 'radix' from 2 to 256 and 'group_size'",
                ));
            }
        };
        let values = radix
            .checked_pow(count)
            .ok_or_else(|| Error::invalid("a group does not fit an i64"))?;
        Ok((Self { radix, count }, Self::bits((values - 1).ilog2() + 1)))
    }

    fn powers<'b>(self, beside: Val<'b>) -> Val<'b> {
        beside
            .builder()
            .constant(Dense::vector(I64, (0..self.count).map(|place| self.radix.pow(place))))
    }

    /// Turns each run of digits in a matrix's rows into its number. The last run is filled with
    /// zeros.
    fn join(self, digits: Val) -> Val {
        let count = digits.like(i64::from(self.count));
        let zero = digits.like(0);
        let runs = digits.dim(1).ceil_div(count);
        let filled = digits.pad(0, &[(zero, zero), (zero, runs * count - digits.dim(1))]);
        (filled.reshape(&[digits.dim(0), runs, count]) * self.powers(digits)).sum(&[2], false)
    }

    /// The inverse of [`Self::join`].
    fn split(self, numbers: Val) -> Val {
        let digits = numbers.unsqueeze(&[2]) / self.powers(numbers) % self.radix;
        digits.reshape(&[numbers.dim(0), numbers.dim(1) * i64::from(self.count)])
    }
}

/// Applies `change` to an `i64` matrix whose rows are the input's sequences along its attribute
/// `axis`.
fn along_axis<'b>(
    node: &Node<'b>,
    change: impl FnOnce(Val<'b>) -> Result<Val<'b>>,
) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let axis = node.axis(x, -1)?;
    let mut others = x.dims()?;
    let length = others.remove(axis);
    let last = others.len();
    let changed = change(
        x.cast(I64).move_axis(axis, last).reshape(&[node.builder().product(&others), length]),
    )?;
    others.push(changed.dim(1));
    Ok(changed.reshape(&others).move_axis(last, axis))
}

fn pack<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let (codes, bits) = Digits::of_group(node)?;
    let element = node.element_attr("output_type")?.unwrap_or(U8);
    let word = Digits::of_word(element)?;
    along_axis(node, |rows| Ok(word.join(bits.split(codes.join(rows))).cast(element)))
}

fn unpack<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let (codes, bits) = Digits::of_group(node)?;
    let word = Digits::of_word(node.operand(0)?.element()?)?;
    let count = required(node.index(1), "count")?;
    along_axis(node, |rows| {
        let words = (count.ceil_div(i64::from(codes.count)) * i64::from(bits.count))
            .ceil_div(i64::from(word.count));
        node.builder().check(
            words.equal(rows.dim(1)),
            "{} codes take {} words, not {}",
            &[count, words, rows.dim(1)],
        )?;
        Ok(codes.split(bits.join(word.split(rows))).slice(1, 0, count, 1).cast(U8))
    })
}

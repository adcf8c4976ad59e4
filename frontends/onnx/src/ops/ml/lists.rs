//! Reads the attributes that list numbers or strings.
//!
//! An ensemble has millions of those, so the importer makes each list of this domain a tensor. It
//! is an array all the same in text that was written by hand, or if a function's call supplies it.

use tenon_ir::ElementType::{self, F32, F64, I64, Str};
use tenon_ir::build::{Error, Result, Val};
use tenon_ir::lower::Node;
use tenon_ir::{Attr, Dense, ensure};

pub(super) trait Lists<'b> {
    /// A list as a vector of any type, unless it is left out or empty.
    fn list(&self, name: &str) -> Result<Option<Dense>>;

    /// The one list among these that the node has.
    fn one_list(&self, names: &[&str]) -> Result<Dense>;

    /// A list of integers, which is empty if it is left out.
    fn ints(&self, name: &str) -> Result<Vec<i64>>;

    /// A list of floats, or else the tensor with `_as_tensor` after that name, or else none.
    fn floats(&self, name: &str) -> Result<Vec<f64>>;

    /// A list of `f32` that must be there.
    fn weights(&self, name: &str) -> Result<Val<'b>>;
}

impl<'b> Lists<'b> for Node<'b> {
    fn list(&self, name: &str) -> Result<Option<Dense>> {
        let misfit = |cause: String| Error::invalid(format!("attribute '{name}': {cause}"));
        let list = match self.optional_attr::<&Attr>(name)? {
            None => return Ok(None),
            Some(Attr::Dense(tensor)) => tensor.reshaped(&[tensor.len() as i64]).map_err(misfit)?,
            Some(Attr::Array(items)) => match items.first() {
                Some(Attr::Int(_)) => Dense::vector(I64, self.attr::<Vec<i64>>(name)?),
                Some(Attr::Float(_)) => Dense::vector(F32, self.attr::<Vec<f64>>(name)?),
                _ => {
                    let strings: Vec<&str> = self.attr(name)?;
                    Dense::from_strings(&[strings.len() as i64], strings).map_err(misfit)?
                }
            },
            Some(other) => return Err(misfit(format!("{other} is no list"))),
        };
        // In text, a few bytes can stand for any number of equal elements.
        list.expanded().map_err(misfit)?;
        Ok(Some(list).filter(|list| !list.is_empty()))
    }

    fn one_list(&self, names: &[&str]) -> Result<Dense> {
        let mut given = Vec::new();
        for name in names {
            given.extend(self.list(name)?);
        }
        ensure!(given.len() == 1, "exactly one of the attributes {names:?} must have elements");
        Ok(given.remove(0))
    }

    fn ints(&self, name: &str) -> Result<Vec<i64>> {
        let Some(list) = self.list(name)? else { return Ok(Vec::new()) };
        let element = list.element();
        ensure!(element.is_integer(), "attribute '{name}' must hold integers, not {element}");
        if element == I64 {
            return decoded(&list, i64::from_le_bytes);
        }
        Ok(list.numbers().map(|number| number.to_i64().unwrap_or(i64::MAX)).collect())
    }

    fn floats(&self, name: &str) -> Result<Vec<f64>> {
        let list = match (self.list(name)?, self.list(&format!("{name}_as_tensor"))?) {
            (None, None) => return Ok(Vec::new()),
            (Some(list), None) | (None, Some(list)) => list,
            _ => return Err(Error::invalid(format!("'{name}' is given as a tensor too"))),
        };
        match list.element() {
            F32 => decoded(&list, |bytes| f32::from_le_bytes(bytes).into()),
            F64 => decoded(&list, f64::from_le_bytes),
            element => {
                ensure!(element.is_float(), "attribute '{name}' must hold floats, not {element}");
                Ok(list.numbers().map(|number| number.to_f64()).collect())
            }
        }
    }

    fn weights(&self, name: &str) -> Result<Val<'b>> {
        let list = self.list(name)?;
        let list = list.ok_or_else(|| Error::invalid(format!("attribute '{name}' is missing")))?;
        ensure!(list.element() == F32, "attribute '{name}' must hold floats");
        Ok(self.builder().constant(list))
    }
}

fn decoded<T, const SIZE: usize>(list: &Dense, decode: impl Fn([u8; SIZE]) -> T) -> Result<Vec<T>> {
    let bytes = list.expanded().map_err(Error::invalid)?;
    Ok(bytes.as_chunks().0.iter().map(|&element| decode(element)).collect())
}

/// Requires each list, given by its name and length, to be as long as the first.
pub(super) fn have_one_length(lists: &[(&str, usize)]) -> Result<()> {
    let (first, expected) = lists[0];
    for &(name, len) in lists {
        ensure!(len == expected, "'{name}' has {len} elements, but '{first}' has {expected}");
    }
    Ok(())
}

/// The zero of a type, which for strings is the empty one.
pub(super) fn blank<'b>(node: &Node<'b>, element: ElementType) -> Val<'b> {
    if element == Str { node.builder().string("") } else { node.builder().scalar(element, 0) }
}

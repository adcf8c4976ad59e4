//! The keys of the maps that a `ZipMap` gives.
//!
//! To the compiler, its result is the matrix of its values. Users of ONNX Runtime get a map for each
//! row of that, whose keys are in order.

use std::collections::BTreeMap;

use prost::Message;
use tenon::{LayoutError, Tensor};
use tenon_onnx_format::wire::Attribute;

use crate::{Code, Error, wire};

#[derive(Clone, Debug)]
pub struct Labels {
    /// A vector of strings or of `int64`, ascending.
    pub keys: Tensor<'static>,
    /// For each key, the column of the matrix that has its values.
    columns: Vec<usize>,
}

impl Labels {
    pub(crate) fn of(zip_map: &wire::Node) -> Result<Self, Error> {
        let malformed = |cause: &dyn std::fmt::Display| {
            Error::new(Code::InvalidGraph, format!("ZipMap {:?}: {cause}", zip_map.name))
        };
        for bytes in &zip_map.attributes {
            let attribute = Attribute::decode(bytes.clone()).map_err(|cause| malformed(&cause))?;
            match attribute.name.as_str() {
                "classlabels_strings" if !attribute.strings.is_empty() => {
                    let (keys, columns) = sorted(attribute.strings);
                    return Ok(Self { keys: Tensor::from_strings(&[keys.len()], keys)?, columns });
                }
                "classlabels_int64s" if !attribute.ints.is_empty() => {
                    let (keys, columns) = sorted(attribute.ints);
                    return Ok(Self { keys: Tensor::from_vec(&[keys.len()], keys)?, columns });
                }
                _ => {}
            }
        }
        Err(malformed(&"it has no labels"))
    }

    /// A matrix with a row for each map, and a column for each key, from the `ZipMap`'s result.
    pub fn arrange(&self, result: &Tensor) -> Result<Tensor<'static>, Error> {
        let width = result.shape().last().copied().unwrap_or(0);
        if self.columns.iter().any(|&column| column >= width) {
            return Err(Error::new(
                Code::Fail,
                format!("a ZipMap has more labels than {result:?}"),
            ));
        }
        let gather = || -> Result<_, LayoutError> {
            let rows = result.as_slice::<f32>()?.chunks_exact(width);
            let shape = [rows.len(), self.columns.len()];
            let values = rows.flat_map(|row| self.columns.iter().map(|&column| row[column]));
            Tensor::from_vec(&shape, values.collect())
        };
        Ok(gather()?)
    }
}

/// The distinct labels in order, and where each was. Of equal ones, the last counts.
fn sorted<K: Ord>(labels: Vec<K>) -> (Vec<K>, Vec<usize>) {
    let mut columns = BTreeMap::new();
    columns.extend(labels.into_iter().zip(0..));
    columns.into_iter().unzip()
}

//! The shapes that a configuration gives an input or output: the one that clients see, and the
//! model's own.

use anyhow::{Result, bail};
use tenon_protobuf_text::{Field, Message};

/// `None` is an extent that may vary.
pub type Extents = Vec<Option<usize>>;

const VARIABLE: i64 = -1;

pub struct Shapes {
    /// With the batch axis, if the model has one.
    pub for_clients: Extents,
    /// Only if the configuration says to reshape.
    pub for_model: Option<Extents>,
}

impl Shapes {
    pub(super) fn read(port: &Message, has_batch_axis: bool) -> Result<Self> {
        let for_clients = extents(port.all("dims"), has_batch_axis)?;
        let Some(reshape) = port.one("reshape")? else {
            return Ok(Self { for_clients, for_model: None });
        };
        let for_model = extents(reshape.message_of(&["shape"])?.all("shape"), has_batch_axis)?;
        if size(&for_model) != size(&for_clients) {
            bail!(reshape.error("must have as many elements and variable extents as dims"));
        }
        Ok(Self { for_clients, for_model: Some(for_model) })
    }

    pub fn model_rank(&self) -> usize {
        self.for_model.as_ref().unwrap_or(&self.for_clients).len()
    }

    /// The shape that the model is to get, if that is another. One that the configuration does not
    /// describe is for the model to judge.
    pub fn to_model(&self, shape: &[usize]) -> Option<Vec<usize>> {
        convert(shape, &self.for_clients, self.for_model.as_ref()?)
    }

    /// The shape that the client is to get, unless the model gave one that cannot be reshaped as
    /// configured.
    pub fn to_client(&self, shape: &[usize]) -> Option<Vec<usize>> {
        match &self.for_model {
            Some(for_model) => convert(shape, for_model, &self.for_clients),
            None => Some(shape.to_vec()),
        }
    }
}

pub(super) fn extents<'a>(
    fields: impl Iterator<Item = &'a Field<'a>>,
    has_batch_axis: bool,
) -> Result<Extents> {
    let mut extents = if has_batch_axis { vec![None] } else { Vec::new() };
    for field in fields {
        extents.push(match field.integer()? {
            VARIABLE => None,
            extent => Some(extent.try_into().map_err(|_| field.error("must be -1 or more"))?),
        });
    }
    Ok(extents)
}

/// The product of the fixed extents, and the number of the others.
fn size(extents: &Extents) -> (usize, usize) {
    let product =
        extents.iter().flatten().fold(1, |product: usize, &extent| product.saturating_mul(extent));
    (product, extents.iter().filter(|extent| extent.is_none()).count())
}

/// If `shape` fits `from`: `to`, with the variable extents carried over in their order.
fn convert(shape: &[usize], from: &Extents, to: &Extents) -> Option<Vec<usize>> {
    if shape.len() != from.len() {
        return None;
    }
    let mut variable = Vec::new();
    for (&extent, &declared) in shape.iter().zip(from) {
        match declared {
            None => variable.push(extent),
            Some(declared) if declared != extent => return None,
            Some(_) => {}
        }
    }
    let mut variable = variable.into_iter();
    to.iter().map(|extent| extent.or_else(|| variable.next())).collect()
}

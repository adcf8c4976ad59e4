//! Random values for the inputs that the user has not given.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use tenon::{ElementType, Tensor, Value};
use tenon_cases::Named;
use tenon_drop_in::{Declaration, Extent, TensorType, ValueType};
use tenon_ir::Number;
use tenon_runtime::host::byte_size;

/// The size of an open extent other than the first, which is a batch of 1. Most networks for images
/// need a multiple of it.
const OPEN_EXTENT: usize = 32;
const MAX_BYTES: usize = 1 << 30;

#[derive(Args)]
pub struct RandomFlags {
    /// The shape of a random input, as in x=1,3,224,224 [default: an open first extent is 1, and
    /// any other 32].
    #[arg(long, value_name = "NAME=A,B", value_parser = shape)]
    shape: Vec<(String, Vec<usize>)>,
    /// The seed of the random inputs.
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

fn shape(text: &str) -> Result<(String, Vec<usize>)> {
    let (name, extents) = text.rsplit_once('=').context("expected NAME=A,B,...")?;
    let extents = extents.split_terminator(',').map(|extent| extent.trim().parse());
    Ok((name.to_owned(), extents.collect::<Result<_, _>>()?))
}

impl RandomFlags {
    /// Adds a value for each of `declarations` that needs one.
    pub fn complete(&self, inputs: &mut Named, declarations: &[Declaration]) -> Result<()> {
        for (name, _) in &self.shape {
            let is_random =
                !inputs.contains_key(name) && declarations.iter().any(|input| input.name == *name);
            ensure!(is_random, "--shape names {name:?}, which is none of the random inputs");
        }
        // Extents of one name get one size, so that a mask fits the tokens that are given.
        let mut sizes = HashMap::new();
        for input in declarations {
            let given = inputs.get(&input.name).and_then(Value::as_tensor).map(Tensor::shape);
            let known = given.or(self.shape_of(&input.name)).unwrap_or_default();
            let extents = input.ty.as_tensor().and_then(|tensor| tensor.shape.as_ref());
            let names = extents.into_iter().flatten().map(|extent| extent.name.as_str());
            sizes.extend(names.zip(known.iter().copied()));
        }

        let mut random = fastrand::Rng::with_seed(self.seed);
        for input @ Declaration { name, ty, .. } in declarations {
            let is_given_map =
                input.map_parts().is_some_and(|[keys, _]| inputs.contains_key(&keys));
            if inputs.contains_key(name) || is_given_map {
                continue;
            }
            let shape = match (self.shape_of(name), ty) {
                (Some(shape), _) => shape.to_vec(),
                (None, ValueType::Optional(_)) => continue,
                (None, ValueType::Tensor(TensorType { shape: Some(extents), .. })) => {
                    close(extents, &mut sizes)
                }
                (None, ValueType::Tensor(_)) => {
                    bail!("input {name:?} has no rank: give its --shape")
                }
                (None, _) => Vec::new(),
            };
            let Some(tensor) = ty.as_tensor() else {
                bail!("input {name:?} is a {ty}, which is not made at random: give it in --inputs");
            };
            let tensor = random_tensor(tensor.element, &shape, &mut random);
            inputs.insert(name.clone(), tensor.with_context(|| format!("input {name:?}"))?.into());
        }
        Ok(())
    }

    fn shape_of(&self, name: &str) -> Option<&[usize]> {
        self.shape.iter().rfind(|(other, _)| other == name).map(|(_, shape)| shape.as_slice())
    }
}

/// Gives each open extent a size.
fn close<'e>(extents: &'e [Extent], sizes: &mut HashMap<&'e str, usize>) -> Vec<usize> {
    let size = |(axis, extent): (usize, &'e Extent)| {
        let default = if axis == 0 { 1 } else { OPEN_EXTENT };
        match (extent.size, extent.name.as_str()) {
            (Some(size), _) => size,
            // Paddle's exporter calls every open extent "?".
            (None, "" | "?") => default,
            (None, name) => *sizes.entry(name).or_insert(default),
        }
    };
    extents.iter().enumerate().map(size).collect()
}

/// Floats are from 0 to 1, and bytes are pixels. Wider integers are 0 or 1, which are valid as most
/// indices, tokens and masks.
fn random_tensor(
    element: ElementType,
    shape: &[usize],
    random: &mut fastrand::Rng,
) -> Result<Tensor<'static>> {
    let size = byte_size(element, shape).filter(|&size| size <= MAX_BYTES);
    let size = size.with_context(|| format!("the shape {shape:?} takes more than 1 GiB"))?;
    let count = size / element.size();
    if element == ElementType::Str {
        let words = (0..count).map(|_| (0..4).map(|_| random.lowercase()).collect::<String>());
        return Ok(Tensor::from_strings(shape, words)?);
    }
    let mut bytes = Vec::with_capacity(size);
    for _ in 0..count {
        let number = match element {
            _ if element.is_float() => Number::Float(random.f64()),
            ElementType::U8 | ElementType::I8 => Number::Int(random.u8(..128).into()),
            _ => Number::Int(random.bool().into()),
        };
        element.push_bits(&mut bytes, element.encode(number));
    }
    Ok(Tensor::from_bytes(element, shape, &bytes)?.into_owned())
}

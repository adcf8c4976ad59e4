//! The arguments that a function is checked on: from a file, or random.

use std::ops::RangeInclusive;
use std::path::Path;

use fastrand::Rng;
use tenon_driver::{Port, Snapshot};
use tenon_ir::{Dim, ElementType, Number};
use tenon_runtime::host::{Tensor, Value, byte_size};

/// For each set of inputs, its every dynamic extent and its integers. The first two suit indices
/// and divisors.
const SETS: [(usize, RangeInclusive<i64>); 3] = [(2, 0..=1), (1, 1..=3), (9, -3..=3)];

/// The rank of an input that declares none.
const OPEN_RANK: usize = 2;

const MAX_BYTES: usize = 1 << 30;

pub(super) fn given(snapshot: &Snapshot, path: &Path) -> Result<Vec<Value<'static>>, String> {
    let interface = snapshot.interface().map_err(|error| error.to_string())?;
    let inputs =
        tenon_cases::npz::read(path, interface.inputs()).map_err(|error| format!("{error:#}"))?;
    snapshot.arguments(inputs.into_iter()).map_err(|error| error.to_string())
}

pub(super) fn random(snapshot: &Snapshot, seed: u64) -> Result<Vec<Vec<Value<'static>>>, String> {
    let interface = snapshot.interface().map_err(|error| error.to_string())?;
    let mut rng = Rng::with_seed(seed);
    let mut sets = Vec::new();
    for (extent, integers) in SETS {
        let mut inputs = Vec::new();
        for port in interface.inputs().iter().filter(|port| !port.is_optional()) {
            let name = port.name().to_owned();
            let Some(tensor) = tensor(port, extent, &integers, &mut rng) else {
                let ty = port.ty();
                return Err(format!(
                    "input {name:?} cannot be a random {ty}; give it with --check-inputs"
                ));
            };
            inputs.push((name, tensor.into()));
        }
        sets.push(snapshot.arguments(inputs.into_iter()).map_err(|error| error.to_string())?);
    }
    Ok(sets)
}

/// `None` for an input that is no tensor, or too large a one.
fn tensor(
    port: &Port,
    extent: usize,
    integers: &RangeInclusive<i64>,
    rng: &mut Rng,
) -> Option<Tensor<'static>> {
    let ty = port.ty().as_shaped()?;
    let dims = ty.dims().unwrap_or(&[Dim::Dynamic; OPEN_RANK]);
    let shape: Vec<_> =
        dims.iter().map(|dim| dim.as_static().map_or(extent, |extent| extent as usize)).collect();
    let element = ty.element();
    let size = byte_size(ty.element(), &shape).filter(|&size| size <= MAX_BYTES)?;
    if element == ElementType::Str {
        let strings = (0..size / element.size()).map(|_| rng.i64(integers.clone()).to_string());
        return Tensor::from_strings(&shape, strings).ok();
    }
    let mut bytes = Vec::with_capacity(size);
    while bytes.len() < size {
        let number = match element.integer_range() {
            None => Number::Float(4.0 * rng.f64() - 2.0),
            Some((_, 1)) => rng.bool().into(),
            Some((least, _)) => i128::from(rng.i64(integers.clone())).max(least).into(),
        };
        element.push_bits(&mut bytes, element.encode(number));
    }
    Tensor::from_bytes(element, &shape, &bytes).ok().map(Tensor::into_owned)
}

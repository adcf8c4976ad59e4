//! What one call to a one-op model costs: `cargo bench -p tenon`.

use std::hint::black_box;
use std::time::Instant;

use tenon::{Error, Model, Tensor};

const CALLS: u32 = 100_000;
const ROUNDS: usize = 15;

fn main() -> Result<(), Error> {
    for ty in ["tensor<4xf32>", "tensor<?xf32>"] {
        let model = Model::from_bytes(format!(
            r#"func.func @main(%x: {ty}) -> {ty} attributes {{inputs = ["x"]}} {{
                 %y = "onnx.Relu"(%x) : ({ty}) -> {ty}
                 return %y : {ty}
               }}"#
        ))?;
        let x = [1.0f32, -2.0, 3.0, -4.0];
        let round = || {
            let started = Instant::now();
            for _ in 0..CALLS {
                black_box(model.run([("x", Tensor::from_slice(&[4], black_box(&x))?)])?);
            }
            Ok(started.elapsed() / CALLS)
        };
        let mut times = (0..ROUNDS).map(|_| round()).collect::<Result<Vec<_>, Error>>()?;
        times.sort();
        println!("Relu on {ty}: least {:?}, median {:?}", times[0], times[ROUNDS / 2]);
    }
    Ok(())
}

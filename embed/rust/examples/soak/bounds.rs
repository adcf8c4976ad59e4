//! A run that would never end is stopped by its bounds, and the model answers the next call.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tenon::{Controls, Error, ErrorKind, List, Model, Outputs, Specialize, Tensor, Value};

use crate::request::{Fault, Request, load};

const TIMEOUT: Duration = Duration::from_millis(100);
const MEMORY_LIMIT: usize = 32 << 20;

/// How late each run ended, least first. The loops are an empty one, and ones around a small and a
/// large product.
pub fn stop_at_deadline(rounds: usize) -> Result<Vec<Duration>> {
    let mut lateness = Vec::new();
    let mut time = |run: &dyn Fn(&Controls) -> Result<Outputs, Error>| {
        let deadline = Instant::now() + TIMEOUT;
        let outcome = run(&Controls::new().deadline(deadline));
        lateness.push(deadline.elapsed());
        ensure!(Instant::now() >= deadline, "a run ended before its deadline, with {outcome:?}");
        expect(outcome, ErrorKind::Deadline)
    };
    let empty = Model::from_bytes(include_str!("../../../testdata/endless.mlir"))?;
    let recurrent = load(Specialize::Off)?;
    let mut random = fastrand::Rng::with_seed(3);
    let good = Request::new(2, 2, None, &mut random)?;
    let answer = good.send(&recurrent)?;
    for _ in 0..rounds {
        time(&|controls| empty.run_with([("go", Tensor::scalar(true))], controls))?;
        ensure!(
            empty.run([("go", Tensor::scalar(false))])?.tensor("count")? == &Tensor::scalar(0i64)
        );
        for batch in [2, 10_000] {
            let endless = Request::new(batch, 2, Some(Fault::Deadline), &mut random)?;
            time(&|controls| endless.send_with(&recurrent, controls))?;
            ensure!(good.send(&recurrent)? == answer);
        }
    }
    lateness.sort();
    Ok(lateness)
}

pub fn stop_at_memory_limit(rounds: usize) -> Result<()> {
    let model = Model::from_bytes(include_str!("../../../testdata/append.mlir"))?;
    let item = Tensor::from_vec(&[256], vec![0.5f32; 256])?;
    let grow_to = |length: i64| {
        let items = Value::from(List::default());
        let inputs = [
            ("items", items),
            ("x", item.view().into()),
            ("length", Tensor::scalar(length).into()),
        ];
        model.run_with(inputs, &Controls::new().memory_limit(MEMORY_LIMIT))
    };
    for _ in 0..rounds {
        expect(grow_to(i64::MAX), ErrorKind::OutOfMemory)?;
        ensure!(
            grow_to(2)?.get("longer") == Some(&List::from_iter([item.view(), item.view()]).into())
        );
    }
    Ok(())
}

fn expect(outcome: Result<Outputs, Error>, kind: ErrorKind) -> Result<()> {
    ensure!(
        outcome.as_ref().is_err_and(|error| error.kind() == kind),
        "expected {kind:?}, but got {outcome:?}"
    );
    Ok(())
}

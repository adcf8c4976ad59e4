//! Resident memory stays flat while models and shapes come and go.

use anyhow::{Context, Result};
use tenon::{Model, Specialize};

use crate::request::{Request, load};

/// Enough rows that a few models which kept their buffers would show.
const LARGE_BATCH: usize = 4096;
/// Prime, so that stepping by it visits every shape once, with large and small ones mixed.
const STRIDE: usize = 7919;

/// Each model is dropped while its specialisation is still under way in the background.
pub fn over_cycles(cycles: usize) -> Result<usize> {
    let mut random = fastrand::Rng::with_seed(4);
    let small = Request::new(2, 3, None, &mut random)?;
    let large = Request::new(LARGE_BATCH, 1, None, &mut random)?;
    growth(cycles, |_| {
        let model = load(Specialize::Background)?;
        large.send(&model)?;
        recur(&small, &model)
    })
}

pub fn over_shapes(shapes: usize, specialize: Specialize) -> Result<usize> {
    let model = load(specialize)?;
    let mut random = fastrand::Rng::with_seed(5);
    growth(shapes, |step| {
        let number = step * STRIDE % shapes;
        recur(&Request::new(1 + number / 4, 1 + number % 4, None, &mut random)?, &model)
    })
}

/// Sends a request often enough that its shapes count as recurring.
fn recur(request: &Request, model: &Model) -> Result<()> {
    Ok((0..3).try_for_each(|_| request.send(model).map(drop))?)
}

/// The most by which resident memory passes what it was after the first twentieth of the steps.
fn growth(steps: usize, mut step: impl FnMut(usize) -> Result<()>) -> Result<usize> {
    let warm_up = (steps / 20).max(2).min(steps);
    (0..warm_up).try_for_each(&mut step)?;
    let warm = resident_bytes()?;
    let mut most = 0;
    for number in warm_up..steps {
        step(number)?;
        most = most.max(resident_bytes()?.saturating_sub(warm));
    }
    Ok(most)
}

fn resident_bytes() -> Result<usize> {
    Ok(memory_stats::memory_stats()
        .context("this system does not tell a process its memory")?
        .physical_mem)
}

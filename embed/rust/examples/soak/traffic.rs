//! Threads that share a model get what each request gets alone, whatever the others send.

use std::thread;

use anyhow::{Result, bail, ensure};
use tenon::{Error, ErrorKind, Model, Outputs, Specialize};

use crate::request::{Fault, Request, load};

/// With the lengths, far more shapes than a model specialises for. The largest is worth a second
/// thread.
const BATCHES: [usize; 12] = [0, 1, 1, 1, 2, 2, 3, 4, 7, 16, 33, 200];
const MAX_LENGTH: usize = 4;
/// How many times each request is sent, on average.
const REPEATS: usize = 100;
/// Specialised code may order its sums differently. Every output lies between -1 and 1.
const TOLERANCE: f32 = 1e-5;

type Outcome = Result<Outputs, Error>;

#[derive(Default)]
pub struct Tally {
    pub good: usize,
    pub bad: usize,
}

pub fn share_a_model(threads: usize, calls: usize, specialize: Specialize) -> Result<Tally> {
    let cases = answered_alone((calls / REPEATS).max(10 * Fault::ALL.len()))?;
    let model = load(specialize)?;
    let mut order: Vec<_> = cases.iter().cycle().take(calls).collect();
    fastrand::Rng::with_seed(2).shuffle(&mut order);
    let tallies: Vec<_> = thread::scope(|scope| {
        let share = |thread| order.iter().copied().skip(thread).step_by(threads);
        let model = &model;
        let shares = (0..threads).map(share);
        let callers: Vec<_> =
            shares.map(|share| scope.spawn(move || call(model, share, specialize))).collect();
        callers
            .into_iter()
            .map(|caller| caller.join().expect("no call panics"))
            .collect::<Result<_>>()
    })?;
    Ok(Tally {
        good: tallies.iter().map(|tally| tally.good).sum(),
        bad: tallies.iter().map(|tally| tally.bad).sum(),
    })
}

/// Requests, of which every tenth is bad, with what each gets from a model that nobody else calls.
fn answered_alone(count: usize) -> Result<Vec<(Request, Outcome)>> {
    let model = load(Specialize::Off)?;
    let mut random = fastrand::Rng::with_seed(1);
    let case = |number: usize| {
        let fault = number.is_multiple_of(10).then(|| Fault::ALL[number / 10 % Fault::ALL.len()]);
        let batch = BATCHES[random.usize(..BATCHES.len())].max(if fault.is_some() { 2 } else { 0 });
        let request = Request::new(batch, random.usize(1..=MAX_LENGTH), fault, &mut random)?;
        let outcome = request.send(&model);
        ensure!(
            outcome.as_ref().err().map(Error::kind) == fault.map(Fault::kind),
            "{request:?} got {outcome:?}"
        );
        Ok((request, outcome))
    };
    (0..count).map(case).collect()
}

fn call<'c>(
    model: &Model,
    cases: impl Iterator<Item = &'c (Request, Outcome)>,
    mode: Specialize,
) -> Result<Tally> {
    let mut tally = Tally::default();
    for (request, alone) in cases {
        match (request.send(model), alone) {
            (Ok(got), Ok(alone))
                if got == *alone || (mode != Specialize::Off && close(&got, alone)?) =>
            {
                tally.good += 1
            }
            (Err(got), Err(alone)) if same_error(&got, alone, mode) => tally.bad += 1,
            (got, _) => bail!(
                "{request:?} got {got:?}, which differs from the {alone:?} that it gets alone"
            ),
        }
    }
    Ok(tally)
}

/// Specialised code may find a fault sooner, and so word it differently. How much memory was in use
/// may vary too.
fn same_error(got: &Error, alone: &Error, mode: Specialize) -> bool {
    got == alone
        || (got.kind() == alone.kind()
            && (mode != Specialize::Off || got.kind() == ErrorKind::OutOfMemory))
}

fn close(got: &Outputs, alone: &Outputs) -> Result<bool> {
    for (name, _) in alone.iter() {
        let got = got.tensor(name)?;
        let alone = alone.tensor(name)?;
        let mut pairs = got.as_slice::<f32>()?.iter().zip(alone.as_slice::<f32>()?);
        if got.shape() != alone.shape() || !pairs.all(|(a, b)| a == b || (a - b).abs() <= TOLERANCE)
        {
            return Ok(false);
        }
    }
    Ok(true)
}

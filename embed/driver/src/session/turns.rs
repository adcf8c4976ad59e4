//! Lets one run of a session go at a time.
//!
//! Unlike a thread that waits for a mutex, a run that waits here heeds its deadline and can be
//! cancelled. In the child of a fork it is nobody's turn.

use std::sync::{Condvar, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use tenon_runtime::host::Controls;
use tenon_runtime::process::{PerProcess, lock};

use crate::error::Error;

/// How often a run that waits looks at its controls.
const POLL_INTERVAL: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct Turns(PerProcess<Gate>);

#[derive(Default)]
struct Gate {
    holder: Mutex<Option<ThreadId>>,
    released: Condvar,
}

/// Keeps other runs waiting until it is dropped.
pub(super) struct Turn<'t>(&'t Gate);

impl Turns {
    /// Waits for this thread's turn. The `controls` must have been started.
    pub(super) fn take(&self, controls: &Controls) -> Result<Turn<'_>, Error> {
        let caller = thread::current().id();
        loop {
            let gate = self.0.get();
            let mut holder = lock(&gate.holder);
            match *holder {
                None => {
                    *holder = Some(caller);
                    return Ok(Turn(gate));
                }
                // Python runs its signal handlers in the middle of a run, and one may get here.
                Some(thread) if thread == caller => {
                    return Err(Error::input("the session is already running on this thread"));
                }
                // A poll may run the caller's code, so the lock is given up first.
                Some(_) => drop(gate.released.wait_timeout(holder, POLL_INTERVAL)),
            }
            controls.poll()?;
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        *lock(&self.0.holder) = None;
        self.0.released.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn a_run_waits_only_until_its_deadline_and_never_for_itself() {
        let turns = Turns::default();
        let take = || {
            let controls = Controls::new().timeout(Duration::from_millis(5));
            turns.take(&controls.started()).map(drop).map_err(|error| error.kind())
        };
        let take_on_another_thread = || thread::scope(|scope| scope.spawn(take).join().unwrap());

        let turn = turns.take(&Controls::new()).unwrap();
        assert_eq!(take(), Err(ErrorKind::Input));
        assert_eq!(take_on_another_thread(), Err(ErrorKind::Deadline));
        drop(turn);
        assert_eq!(take_on_another_thread(), Ok(()));
    }
}

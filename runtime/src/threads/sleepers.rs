//! The built-in pool: a thread starts when work finds none asleep, and all end when the pool is
//! dropped.

use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread;

use super::Pool;
use crate::process::PerProcess;

type Work = Box<dyn FnOnce() + Send>;

/// Holds the only way to reach each sleeping thread.
type Asleep = Mutex<Vec<Sender<Work>>>;

#[derive(Default)]
pub(super) struct Sleepers {
    asleep: PerProcess<Arc<Asleep>>,
}

impl Pool for Sleepers {
    fn spawn(&self, work: Work) {
        let sleeper = self.asleep.get().lock().unwrap_or_else(PoisonError::into_inner).pop();
        // Either failure drops the work, and leaves the loop to its caller.
        match sleeper {
            Some(sleeper) => drop(sleeper.send(work)),
            None => {
                let asleep = Arc::downgrade(self.asleep.get());
                drop(
                    thread::Builder::new().name("tenon".into()).spawn(move || serve(work, &asleep)),
                );
            }
        }
    }
}

fn serve(first: Work, asleep: &Weak<Asleep>) {
    let mut next = Some(first);
    while let Some(work) = next {
        work();
        let (sender, receiver) = channel();
        match asleep.upgrade() {
            Some(asleep) => asleep.lock().unwrap_or_else(PoisonError::into_inner).push(sender),
            None => return,
        }
        next = receiver.recv().ok();
    }
}

//! The built-in pool: a thread starts when work finds none idle, and all end when the pool is
//! dropped.

use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, Weak};
use std::thread;

use super::Pool;
use crate::process::{PerProcess, lock};

type Work = Box<dyn FnOnce() + Send>;

/// Holds the only way to reach each idle thread, so dropping it ends them.
type IdleThreads = Mutex<Vec<Sender<Work>>>;

#[derive(Default)]
pub(super) struct BuiltinPool {
    idle: PerProcess<Arc<IdleThreads>>,
}

impl Pool for BuiltinPool {
    fn spawn(&self, work: Work) {
        let idle = self.idle.get();
        let thread = lock(idle).pop();
        // Either failure drops the work, and leaves the loop to its caller.
        if let Some(thread) = thread {
            thread.send(work).ok();
        } else {
            let idle = Arc::downgrade(idle);
            thread::Builder::new().name("tenon".into()).spawn(move || serve(work, &idle)).ok();
        }
    }
}

/// The life of one thread.
fn serve(mut work: Work, idle: &Weak<IdleThreads>) {
    loop {
        work();
        let (sender, receiver) = channel();
        // The thread must not keep the pool alive while it sleeps.
        match idle.upgrade() {
            Some(idle) => lock(&idle).push(sender),
            None => return,
        }
        let Ok(next) = receiver.recv() else { return };
        work = next;
    }
}

//! Gives the system back the memory of a burst of requests, and of a model that has been replaced.
//!
//! glibc keeps what is freed below anything that is still in use, and each thread's heap keeps its
//! own. After many large bodies at once, that is hundreds of megabytes which no limit counts.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{io, thread};

/// So seldom that faulting the pages in again costs a busy server next to nothing.
const PERIOD: Duration = Duration::from_secs(1);
const WORTHWHILE_BYTES: usize = 16 << 20;

static FREED_SINCE_TRIM: AtomicUsize = AtomicUsize::new(0);

/// A body or a response of this size is no longer held.
pub fn note_freed(bytes: usize) {
    FREED_SINCE_TRIM.fetch_add(bytes, Ordering::Relaxed);
}

pub fn note_model_freed() {
    note_freed(WORTHWHILE_BYTES);
}

/// Starts a thread that lives as long as the process.
pub fn trim_in_background() -> io::Result<()> {
    thread::Builder::new().name("trim".to_owned()).spawn(|| {
        loop {
            thread::sleep(PERIOD);
            if FREED_SINCE_TRIM.load(Ordering::Relaxed) >= WORTHWHILE_BYTES {
                FREED_SINCE_TRIM.store(0, Ordering::Relaxed);
                trim();
            }
        }
    })?;
    Ok(())
}

#[allow(unsafe_code)]
fn trim() {
    // Other allocators unmap large blocks as they are freed.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes the allocator's own locks, and touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}

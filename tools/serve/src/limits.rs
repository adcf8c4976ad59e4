//! Divides `--total-memory` among connections, bodies, sequences and runs, and lowers each limit
//! that would not fit its part.
//!
//! Bodies have a pool apart from runs and responses, so that requests that wait for a worker can
//! never hold the memory that a worker needs.

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use tracing::warn;

use crate::flags::Flags;
use crate::listener::{CONNECTION_BYTES, GRPC_UNITS};
use crate::pool::Pool;

/// File descriptors that connections leave to the standard streams, the ports, the event loop and a
/// model that is being loaded.
const SPARE_DESCRIPTORS: u64 = 24;

pub struct Limits {
    pub connections: u32,
    /// The memory of all connections, in units of [`CONNECTION_BYTES`].
    pub connection_units: usize,
    /// The largest body, and what all bodies may take together.
    pub body: usize,
    pub all_bodies: usize,
    /// What the state of all sequences may take between their requests.
    pub all_state: usize,
    /// The most that a request may hold, and what all runs and unsent responses may take together.
    pub request: usize,
    pub all_runs: usize,
    /// What a request is given at first: so little that every worker can have it while one request
    /// has its whole limit.
    pub first_grant: usize,
}

impl Limits {
    pub fn new(flags: &Flags) -> Result<Self> {
        // The last quarter is for compilations, caches, stacks and the allocator's slack.
        let by_default =
            || tenon::available_memory().map_or(usize::MAX, |available| available / 4 * 3);
        let total = flags.total_memory.unwrap_or_else(by_default);
        let sixteenth = total.min(Pool::MAX_BYTES) / 16;
        let connection_units = sixteenth / CONNECTION_BYTES;
        let units_of_one = if flags.grpc_port.is_some() { GRPC_UNITS } else { 1 };
        ensure!(
            connection_units >= units_of_one as usize,
            "{} of memory is too little to serve with",
            ByteSize(total as u64)
        );
        let workers = flags.workers();
        let places = workers + usize::from(flags.queue);

        let wanted = u64::from(flags.connections.get());
        let descriptors = rlimit::increase_nofile_limit(wanted + SPARE_DESCRIPTORS)
            .context("cannot read the limit on open files")?;
        let connections = wanted.min(descriptors.saturating_sub(SPARE_DESCRIPTORS)).max(1);
        let connections = connections.min(connection_units as u64) as u32;

        let for_bodies = 3 * sixteenth;
        let body = flags.body_limit.min(for_bodies);
        let all_bodies = Pool::rounded(body).saturating_mul(places).min(for_bodies);

        let all_state = 2 * sixteenth;

        let for_runs = 10 * sixteenth;
        let request = flags.memory_limit.min(for_runs / 4 * 3);
        // One more than the workers, so that a response that is being sent holds up no run.
        let all_runs = Pool::rounded(request).saturating_mul(places.max(workers + 1)).min(for_runs);
        let is_ample = Pool::rounded(request).saturating_mul(workers) <= all_runs;
        let first_grant = if is_ample { request } else { (all_runs - request) / (workers + 1) };

        let limits = Self {
            connections,
            connection_units,
            body,
            all_bodies,
            all_state,
            request,
            all_runs,
            first_grant,
        };
        limits.log_what_was_lowered(flags);
        Ok(limits)
    }

    fn log_what_was_lowered(&self, flags: &Flags) {
        let sizes = [
            ("--body-limit", flags.body_limit, self.body),
            ("--memory-limit", flags.memory_limit, self.request),
        ];
        for (flag, asked, limit) in sizes {
            if limit < asked {
                warn!("{flag} is lowered to {}, to fit the memory", ByteSize(limit as u64));
            }
        }
        if self.connections < flags.connections.get() {
            warn!("--connections is lowered to {}, to fit memory and open files", self.connections);
        }
    }
}

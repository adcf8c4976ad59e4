//! An amount of memory that requests share. It only counts: those who reserve from it allocate for
//! themselves.

use std::pin::pin;
use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::connection::{Connections, SHORTAGE_POLL};

/// The bytes that one permit stands for. A semaphore hands out at most `u32::MAX` at once.
const UNIT: usize = 1024;

#[derive(Clone)]
pub struct Pool {
    units: usize,
    free: Arc<Semaphore>,
    connections: Arc<Connections>,
}

/// A part of a pool, which goes back when this is dropped.
pub struct Reservation {
    pool: Pool,
    permit: OwnedSemaphorePermit,
}

impl Pool {
    pub const MAX_BYTES: usize = (u32::MAX as usize).saturating_mul(UNIT);

    pub fn new(bytes: usize, connections: Arc<Connections>) -> Self {
        let units = bytes.div_ceil(UNIT);
        Self { units, free: Semaphore::new(units).into(), connections }
    }

    pub fn size(&self) -> usize {
        self.units * UNIT
    }

    pub fn reserved(&self) -> usize {
        (self.units - self.free.available_permits()) * UNIT
    }

    /// What a reservation of `bytes` takes.
    pub fn rounded(bytes: usize) -> usize {
        bytes.next_multiple_of(UNIT)
    }

    pub fn empty_reservation(&self) -> Reservation {
        let permit =
            self.free.clone().try_acquire_many_owned(0).expect("the semaphore is never closed");
        Reservation { pool: self.clone(), permit }
    }
}

impl Reservation {
    pub fn bytes(&self) -> usize {
        self.permit.num_permits() * UNIT
    }

    /// Whether it could grow to `bytes` at once.
    pub fn try_grow_to(&mut self, bytes: usize) -> bool {
        match self.pool.free.clone().try_acquire_many_owned(self.lacking(bytes)) {
            Ok(more) => {
                self.permit.merge(more);
                true
            }
            Err(_) => false,
        }
    }

    /// Waits its turn to grow to `bytes`. Meanwhile, clients that hold memory and lag lose their
    /// connections.
    pub async fn grow_to(&mut self, bytes: usize) {
        let mut turn = pin!(self.pool.free.clone().acquire_many_owned(self.lacking(bytes)));
        loop {
            match timeout(SHORTAGE_POLL, &mut turn).await {
                Ok(more) => {
                    return self.permit.merge(more.expect("the semaphore is never closed"));
                }
                Err(_) => self.pool.connections.evict_lagging_transfers(),
            }
        }
    }

    pub fn shrink_to(&mut self, bytes: usize) {
        let surplus = self.permit.num_permits().saturating_sub(bytes.div_ceil(UNIT));
        drop(self.permit.split(surplus));
    }

    /// Moves `bytes` into a reservation of their own, or all that there is if that is less.
    pub fn split_off(&mut self, bytes: usize) -> Self {
        let units = bytes.div_ceil(UNIT).min(self.permit.num_permits());
        let permit = self.permit.split(units).expect("it has that many");
        Self { pool: self.pool.clone(), permit }
    }

    fn lacking(&self, bytes: usize) -> u32 {
        let units = bytes.div_ceil(UNIT).saturating_sub(self.permit.num_permits());
        units.try_into().expect("no limit is above the size of a pool")
    }
}

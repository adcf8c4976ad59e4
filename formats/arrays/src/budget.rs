//! Bounds the memory that the arrays of one file may take, whatever their headers claim and however
//! well they compress.

use anyhow::{Result, anyhow, ensure};
use tenon_runtime::host::Reservation;
use tenon_runtime::pages::LineAligned;

const MAX_FILE_BYTES: usize = 16 << 30;

pub struct Budget {
    taken: usize,
    /// Linux would grant more than the machine has, and kill the process as the arrays are filled.
    under_ceiling: Reservation,
}

impl Budget {
    pub fn of_one_file() -> Self {
        Self { taken: 0, under_ceiling: Reservation::default() }
    }

    /// Fails if `bytes` more would not fit.
    pub fn admit(&self, bytes: usize) -> Result<()> {
        let taken = self.taken;
        ensure!(
            bytes <= MAX_FILE_BYTES - taken,
            "{bytes} bytes, with {taken} read before, pass the limit of {MAX_FILE_BYTES} for a file"
        );
        Ok(())
    }

    /// Room for `bytes`.
    pub fn zeroed(&mut self, bytes: usize) -> Result<LineAligned> {
        self.take(bytes)?;
        LineAligned::zeroed(bytes).ok_or_else(|| refused(bytes))
    }

    /// An empty vector with room for `count` items.
    pub fn vector<T>(&mut self, count: usize) -> Result<Vec<T>> {
        let bytes = count.saturating_mul(size_of::<T>());
        self.take(bytes)?;
        let mut vector = Vec::new();
        vector.try_reserve_exact(count).map_err(|_| refused(bytes))?;
        Ok(vector)
    }

    pub fn give_back(&mut self, bytes: usize) {
        self.taken -= bytes;
    }

    fn take(&mut self, bytes: usize) -> Result<()> {
        self.admit(bytes)?;
        self.taken += bytes;
        Ok(self.under_ceiling.grow_to(self.taken)?)
    }
}

fn refused(bytes: usize) -> anyhow::Error {
    anyhow!("cannot allocate {bytes} bytes for it")
}

//! Bounds the memory that the arrays of one file may take, whatever their headers claim and however well they compress.

use anyhow::{Result, anyhow, ensure};

const MAX_FILE_BYTES: usize = 16 << 30;

pub struct Budget {
    limit: usize,
    taken: usize,
}

impl Budget {
    pub fn of_one_file() -> Self {
        Self { limit: MAX_FILE_BYTES, taken: 0 }
    }

    /// Fails if `bytes` more would not fit.
    pub fn admit(&self, bytes: usize) -> Result<()> {
        let Self { limit, taken } = *self;
        ensure!(
            bytes <= limit - taken,
            "{bytes} bytes, with {taken} read before, pass the limit of {limit} for a file"
        );
        Ok(())
    }

    /// Room for `bytes`, aligned for any element type.
    pub fn zeroed_words(&mut self, bytes: usize) -> Result<Vec<u64>> {
        self.take(bytes)?;
        bytemuck::try_zeroed_vec(bytes.div_ceil(size_of::<u64>())).map_err(|()| refused(bytes))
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
        Ok(())
    }
}

fn refused(bytes: usize) -> anyhow::Error {
    anyhow!("cannot allocate {bytes} bytes for it")
}

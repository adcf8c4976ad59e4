//! The strings of one run.
//!
//! Inside a run, a tensor of strings is only its handles. The run keeps each pool that one may
//! point into: those of its inputs and constants, and one for each op that has made strings. The
//! last count against its memory limit until it ends. A tensor that leaves the run gets a pool of
//! its own, with just its strings.

use std::collections::BTreeMap;
use std::sync::Arc;

use tenon_element::{EMPTY_STRING, ElementType, StringPool};

use super::tally::RESERVED_AT_ONCE;
use super::{List, Reservation, RunError, Tally, Tensor, Value};

type Result<T> = std::result::Result<T, RunError>;

/// Generously, what a pool takes besides its own size: its counts and its entry in the map.
const POOL_OVERHEAD_BYTES: usize = 96;
/// Ending a string takes about as long as looking at this many bytes.
const WORK_PER_STRING: usize = 8;
/// What fits one vector register on any machine.
const SHORT_BYTES: usize = 16;

/// Computes one op on strings, whose attributes and constants it has prepared.
pub trait StringKernel: Send + Sync {
    /// The handles of `operands` are those of `strings`. A result of strings has its own pool.
    fn run(
        &self,
        operands: &[Tensor],
        strings: &RunStrings,
        tally: &mut Tally,
    ) -> Result<Tensor<'static>>;
}

/// The pools that the handles of one run point into.
#[derive(Debug, Default)]
pub struct RunStrings {
    /// By their first handles.
    pools: BTreeMap<u64, Arc<StringPool>>,
    bytes_made: usize,
    under_ceiling: Reservation,
}

impl RunStrings {
    /// Whether every string of the run is empty, if it has any.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.pools.is_empty()
    }

    /// Adds a pool that is not the run's to pay for: that of an input or of a constant.
    pub fn share(&mut self, pool: &Arc<StringPool>) {
        // A pool without strings has the same first handle as the next one.
        if !pool.handles().is_empty() {
            self.pools.entry(pool.handles().start).or_insert_with(|| pool.clone());
        }
    }

    /// Shares the pools of an input.
    #[inline]
    pub fn share_input(&mut self, input: &Value) {
        input.for_each_pool(&mut |pool| self.share(pool));
    }

    /// Adds the pools of a value that the run has made, and gives the bytes that it must count.
    pub fn keep(&mut self, made: &Value) -> Result<usize> {
        let mut bytes = 0;
        made.for_each_pool(&mut |pool| {
            bytes += pool.size() + POOL_OVERHEAD_BYTES;
            self.share(pool);
        });
        self.bytes_made += bytes;
        self.under_ceiling.grow_to(self.bytes_made - self.bytes_made % RESERVED_AT_ONCE)?;
        Ok(bytes)
    }

    pub fn reader(&self) -> StringReader<'_> {
        StringReader { strings: self, recent: None }
    }

    /// The same value, with each tensor of strings in a pool of its own.
    pub fn export<'v>(&self, value: Value<'v>, tally: &mut Tally) -> Result<Value<'v>> {
        Ok(match value {
            Value::Tensor(tensor) => self.export_tensor(tensor, tally)?.into(),
            Value::List(list)
                if list.element_type() == Some(ElementType::Str) || list.nested().is_some() =>
            {
                self.export_list(&list, tally)?.into()
            }
            Value::Optional(Some(inner)) => {
                Value::Optional(Some(self.export(*inner, tally)?.into()))
            }
            other => other,
        })
    }

    fn export_list<'v>(&self, list: &List<'v>, tally: &mut Tally) -> Result<List<'v>> {
        if let Some(nested) = list.nested() {
            let mut slots = tally.vector(nested.len())?;
            for slot in nested {
                slots.push(slot.as_ref().map(|item| self.export_list(item, tally)).transpose()?);
            }
            return Ok(List::from_nested(slots));
        }
        let mut slots = tally.vector(list.slots().len())?;
        for slot in list.slots() {
            slots.push(slot.clone().map(|item| self.export_tensor(item, tally)).transpose()?);
        }
        Ok(List::from_parts(list.element_type(), list.declared(), slots))
    }

    /// As [`Self::export`].
    pub fn export_tensor<'t>(&self, tensor: Tensor<'t>, tally: &mut Tally) -> Result<Tensor<'t>> {
        if tensor.element_type() != ElementType::Str {
            return Ok(tensor);
        }
        let mut reader = self.reader();
        let mut text_len: usize = 0;
        for &handle in tensor.handles() {
            tally.spend(WORK_PER_STRING)?;
            text_len = text_len.saturating_add(reader.get(handle)?.len());
        }
        let mut copy = StringWriter::new(tally, tensor.len(), text_len)?;
        for &handle in tensor.handles() {
            copy.push(tally, reader.get(handle)?)?;
        }
        copy.finish(tally, tensor.shape())
    }
}

/// Follows handles. Neighbours mostly lie in one pool, so it tries the last one first.
pub struct StringReader<'a> {
    strings: &'a RunStrings,
    recent: Option<&'a StringPool>,
}

impl<'a> StringReader<'a> {
    #[inline]
    pub fn get(&mut self, handle: u64) -> Result<&'a [u8]> {
        match self.recent.and_then(|pool| pool.get(handle)) {
            Some(string) => Ok(string),
            None => self.find(handle),
        }
    }

    fn find(&mut self, handle: u64) -> Result<&'a [u8]> {
        if handle == EMPTY_STRING {
            return Ok(&[]);
        }
        self.recent = self.strings.pools.range(..=handle).next_back().map(|(_, pool)| &**pool);
        let string = self.recent.and_then(|pool| pool.get(handle));
        string.ok_or_else(|| RunError::internal("a string belongs to no pool of the run"))
    }
}

/// A tensor of strings under construction.
pub struct StringWriter {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl StringWriter {
    /// With room for `count` strings of `text_len` bytes together. It grows as needed.
    pub fn new(tally: &mut Tally, count: usize, text_len: usize) -> Result<Self> {
        Ok(Self { bytes: tally.vector(text_len)?, ends: tally.vector(count)? })
    }

    /// Appends to the string that is being written.
    #[inline]
    pub fn append(&mut self, tally: &mut Tally, bytes: &[u8]) -> Result<()> {
        tally.reserve(&mut self.bytes, bytes.len())?;
        for piece in bytes.chunks(Tally::STRIDE) {
            tally.spend(piece.len())?;
            self.bytes.extend_from_slice(piece);
        }
        Ok(())
    }

    /// Appends the first `len` bytes of `source`.
    #[inline]
    pub fn append_prefix(&mut self, tally: &mut Tally, source: &[u8], len: usize) -> Result<()> {
        // A copy of a fixed size is one instruction. That of a word's own size branches on it, and
        // the branch is mostly mispredicted.
        let Some(block) = source.first_chunk::<SHORT_BYTES>().filter(|_| len <= SHORT_BYTES) else {
            return self.append(tally, &source[..len]);
        };
        tally.reserve(&mut self.bytes, SHORT_BYTES)?;
        let end = self.bytes.len() + len;
        self.bytes.extend_from_slice(block);
        self.bytes.truncate(end);
        Ok(())
    }

    /// As [`Self::append`], with each byte changed.
    #[inline]
    pub fn append_mapped(
        &mut self,
        tally: &mut Tally,
        bytes: &[u8],
        change: impl Fn(&u8) -> u8,
    ) -> Result<()> {
        tally.reserve(&mut self.bytes, bytes.len())?;
        for piece in bytes.chunks(Tally::STRIDE) {
            tally.spend(piece.len())?;
            self.bytes.extend(piece.iter().map(&change));
        }
        Ok(())
    }

    /// Ends the string that is being written.
    #[inline]
    pub fn end(&mut self, tally: &mut Tally) -> Result<()> {
        tally.spend(WORK_PER_STRING)?;
        tally.reserve(&mut self.ends, 1)?;
        self.ends.push(self.bytes.len());
        Ok(())
    }

    /// Appends a whole string.
    #[inline]
    pub fn push(&mut self, tally: &mut Tally, string: &[u8]) -> Result<()> {
        self.append(tally, string)?;
        self.end(tally)
    }

    /// How many strings have been ended.
    pub fn count(&self) -> usize {
        self.ends.len()
    }

    /// The strings, which must fill `shape`.
    pub fn finish(self, tally: &mut Tally, shape: &[usize]) -> Result<Tensor<'static>> {
        tally.take(self.ends.len() * ElementType::Str.size())?;
        Tensor::from_pool(shape, StringPool::new(self.bytes, self.ends)).map_err(RunError::internal)
    }
}

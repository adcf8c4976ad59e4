//! `core.lookup`: a hash table of positions in a vector of keys.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use tenon_ir::{Dense, ElementType};
use tenon_runtime::host::{Controls, RunError, Tally};

use crate::Result;
use crate::call::{Call, tensor};

/// The result for what is not among the keys.
const ABSENT: i64 = -1;
/// At most, with the table's spare room and its control bytes.
const BYTES_PER_KEY: usize = 58;
/// Probing the table takes about as long as looking at this many bytes.
const WORK_PER_PROBE: usize = 32;
/// A string of up to this many bytes is all in its [`Summary`].
const SHORT_BYTES: usize = 16;

/// What the table holds of a key. That is enough to tell integers and short strings apart, so most
/// lookups touch no other memory.
#[derive(Clone, Copy, PartialEq)]
struct Summary {
    words: [u64; 2],
    /// That of a string, or one more than [`SHORT_BYTES`] if it is longer.
    len: u32,
}

/// A key, with the bytes that its summary may leave out.
#[derive(Clone, Copy)]
struct Key<'k> {
    summary: Summary,
    long: Option<&'k [u8]>,
}

impl<'k> Key<'k> {
    #[inline]
    fn integer(value: i64) -> Self {
        Self { summary: Summary { words: [value.cast_unsigned(), 0], len: 0 }, long: None }
    }

    #[inline]
    fn string(bytes: &'k [u8]) -> Self {
        let len = bytes.len();
        let four =
            |at: usize| u64::from(u32::from_le_bytes(*bytes[at..].first_chunk().expect("it fits")));
        let words = match len {
            0 => [0; 2],
            1..4 => {
                [u64::from(bytes[0]) << 8 | u64::from(bytes[len / 2]), u64::from(bytes[len - 1])]
            }
            // Four reads that overlap cover a short string of any length, with no branch on that.
            _ => {
                let inward = if len >= 8 { 4 } else { 0 };
                [four(0) << 32 | four(inward), four(len - 4) << 32 | four(len - 4 - inward)]
            }
        };
        let summary = Summary { words, len: len.min(SHORT_BYTES + 1) as u32 };
        Self { summary, long: (len > SHORT_BYTES).then_some(bytes) }
    }
}

/// The first position of each distinct key. Its users say what string is at a position.
pub struct Index {
    entries: HashTable<Indexed>,
    /// Its seed is random, so a request cannot choose keys that collide.
    hasher: RandomState,
}

/// A [`Summary`], laid out so that the position fills its padding.
struct Indexed {
    words: [u64; 2],
    len: u32,
    position: u32,
}

impl Index {
    fn new<'k>(tally: &mut Tally, count: usize, key: impl Fn(usize) -> Key<'k>) -> Result<Self> {
        if u32::try_from(count).is_err() {
            fail!("{count} keys are above the limit of {}", u32::MAX);
        }
        tally.take(count * BYTES_PER_KEY)?;
        let mut index = Self { entries: HashTable::new(), hasher: RandomState::default() };
        let never_grows = |_: &Indexed| unreachable!("room is made once, while it is empty");
        index.entries.try_reserve(count, never_grows).map_err(|_| RunError::allocation(None))?;
        for position in 0..count {
            let new = key(position);
            if index.find(tally, new, &key)?.is_none() {
                let Summary { words, len } = new.summary;
                let entry = Indexed { words, len, position: position as u32 };
                index.entries.insert_unique(index.hash(new), entry, never_grows);
            }
        }
        Ok(index)
    }

    #[inline]
    fn hash(&self, key: Key) -> u64 {
        let Summary { words: [low, high], len } = key.summary;
        match key.long {
            Some(bytes) => self.hasher.hash_one(bytes),
            None => self.hasher.hash_one(u128::from(high) << 64 | u128::from(low)) ^ u64::from(len),
        }
    }

    #[inline]
    fn find<'k>(
        &self,
        tally: &mut Tally,
        wanted: Key,
        key: impl Fn(usize) -> Key<'k>,
    ) -> Result<Option<usize>> {
        tally.spend(WORK_PER_PROBE + wanted.long.map_or(0, <[u8]>::len))?;
        let is_equal = |&Indexed { words, len, position }: &Indexed| {
            Summary { words, len } == wanted.summary
                && (wanted.long.is_none() || key(position as usize).long == wanted.long)
        };
        Ok(self.entries.find(self.hash(wanted), is_equal).map(|entry| entry.position as usize))
    }
}

/// Keys that were indexed when the model was loaded.
pub struct ConstantKeys {
    keys: Dense,
    index: Index,
}

impl ConstantKeys {
    pub fn new(keys: &Dense) -> Result<Self> {
        let controls = Controls::new();
        let key = |position| match keys.element() {
            ElementType::Str => Key::string(keys.string(position)),
            _ => Key::integer(keys.bits(position) as i64),
        };
        let index = Index::new(&mut Tally::new(&controls, 0), keys.len(), key)?;
        Ok(Self { keys: keys.clone(), index })
    }
}

/// The first operand of a call, as strings to look up in.
pub enum StringKeys<'a> {
    Constant(&'a ConstantKeys),
    Computed { keys: Vec<&'a [u8]>, index: Index },
}

impl<'a> StringKeys<'a> {
    pub fn new<'s: 'a>(
        call: &mut Call<'s, '_, '_>,
        constant: Option<&'a ConstantKeys>,
    ) -> Result<Self> {
        if let Some(constant) = constant {
            return Ok(Self::Constant(constant));
        }
        let mut strings = call.strings(0)?;
        let mut keys = call.tally.vector(strings.len())?;
        for offset in 0..strings.len() {
            call.tally.spend(WORK_PER_PROBE)?;
            keys.push(strings.get(offset)?);
        }
        let index = Index::new(call.tally, keys.len(), |position| Key::string(keys[position]))?;
        Ok(Self::Computed { keys, index })
    }

    #[inline]
    pub fn find(&self, tally: &mut Tally, wanted: &[u8]) -> Result<Option<usize>> {
        let wanted = Key::string(wanted);
        match self {
            Self::Constant(ConstantKeys { keys, index }) => {
                index.find(tally, wanted, |position| Key::string(keys.string(position)))
            }
            Self::Computed { keys, index } => {
                index.find(tally, wanted, |position| Key::string(keys[position]))
            }
        }
    }
}

pub fn lookup(call: &mut Call, constant: Option<&ConstantKeys>) -> Result {
    let x = call.operand(1)?;
    let mut positions = call.tally.vector(x.len())?;
    let mut push = |found: Option<usize>| positions.push(found.map_or(ABSENT, |at| at as i64));
    if x.element_type() == ElementType::Str {
        let mut wanted = call.strings(1)?;
        let keys = StringKeys::new(call, constant)?;
        for offset in 0..x.len() {
            push(keys.find(call.tally, wanted.get(offset)?)?);
        }
    } else {
        let keys = call.numbers::<i64>(0)?;
        let key = |position| Key::integer(keys.get(position));
        let index = match constant {
            Some(constant) => &constant.index,
            None => &Index::new(call.tally, call.operands[0].len(), key)?,
        };
        let wanted = call.numbers::<i64>(1)?;
        for offset in 0..x.len() {
            push(index.find(call.tally, Key::integer(wanted.get(offset)), key)?);
        }
    }
    tensor(x.shape(), positions)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_that_differ_in_one_byte_or_in_length_are_told_apart() {
        let mut keys = Vec::new();
        for len in 0..40 {
            keys.push(vec![0; len]);
            keys.extend((0..len).map(|one| Vec::from_iter((0..len).map(|at| u8::from(at == one)))));
        }
        let controls = Controls::new();
        let tally = &mut Tally::new(&controls, 0);
        let key = |position: usize| Key::string(&keys[position]);
        let index = Index::new(tally, keys.len(), key).unwrap();
        for position in 0..keys.len() {
            assert_eq!(index.find(tally, key(position), key).unwrap(), Some(position));
        }
    }
}

//! `core.lookup`: a hash table of positions in a vector of keys.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use tenon_ir::{Dense, ElementType};
use tenon_runtime::host::{Controls, RunError, Tally};

use crate::Result;
use crate::call::{Call, tensor};

/// The result for what is not among the keys.
const ABSENT: i64 = -1;
/// At most, with the table's spare room and its control bytes.
const BYTES_PER_KEY: usize = 12;
/// Probing the table takes about as long as looking at this many bytes.
const WORK_PER_PROBE: usize = 32;

/// What can be looked up.
pub trait Key: Copy + Eq + Hash {
    /// How many bytes there are to hash.
    fn size(self) -> usize;
}

impl Key for i64 {
    fn size(self) -> usize {
        size_of::<Self>()
    }
}

impl Key for &[u8] {
    fn size(self) -> usize {
        self.len()
    }
}

/// The first position of each distinct key. It holds no key, so its users say what is at each
/// position.
pub struct Index {
    positions: HashTable<u32>,
    /// Its seed is random, so a request cannot choose keys that collide.
    hasher: RandomState,
}

impl Index {
    pub fn new<K: Key>(tally: &mut Tally, count: usize, key: impl Fn(usize) -> K) -> Result<Self> {
        if u32::try_from(count).is_err() {
            fail!("{count} keys are above the limit of {}", u32::MAX);
        }
        tally.take(count * BYTES_PER_KEY)?;
        let hasher = RandomState::default();
        let rehash = |&position: &u32| hasher.hash_one(key(position as usize));
        let mut positions = HashTable::new();
        positions.try_reserve(count, rehash).map_err(|_| RunError::allocation(None))?;
        for position in 0..count {
            let new = key(position);
            tally.spend(WORK_PER_PROBE + new.size())?;
            let is_equal = |&known: &u32| key(known as usize) == new;
            if let Entry::Vacant(entry) = positions.entry(hasher.hash_one(new), is_equal, rehash) {
                entry.insert(position as u32);
            }
        }
        Ok(Self { positions, hasher })
    }

    #[inline]
    fn find<K: Key>(
        &self,
        tally: &mut Tally,
        wanted: K,
        key: impl Fn(usize) -> K,
    ) -> Result<Option<usize>> {
        tally.spend(WORK_PER_PROBE + wanted.size())?;
        let is_equal = |&known: &u32| key(known as usize) == wanted;
        Ok(self.positions.find(self.hasher.hash_one(wanted), is_equal).map(|&at| at as usize))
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
        let tally = &mut Tally::new(&controls, 0);
        let index = match keys.element() {
            ElementType::Str => Index::new(tally, keys.len(), constant_strings(keys))?,
            _ => Index::new(tally, keys.len(), |position| keys.bits(position) as i64)?,
        };
        Ok(Self { keys: keys.clone(), index })
    }
}

/// As [`Dense::string`], but with one step less: a constant's handles are consecutive.
#[inline]
fn constant_strings<'k>(keys: &'k Dense) -> impl Fn(usize) -> &'k [u8] {
    let pool = keys.string_pool();
    move |position| {
        let string = pool.and_then(|pool| pool.get(pool.handles().start + position as u64));
        string.unwrap_or_else(|| keys.string(position))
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
        let index = Index::new(call.tally, keys.len(), |position| keys[position])?;
        Ok(Self::Computed { keys, index })
    }

    #[inline]
    pub fn find(&self, tally: &mut Tally, wanted: &[u8]) -> Result<Option<usize>> {
        match self {
            Self::Constant(ConstantKeys { keys, index }) => {
                let key = constant_strings(keys);
                index.find(tally, wanted, |position| key(position))
            }
            Self::Computed { keys, index } => index.find(tally, wanted, |position| keys[position]),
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
        let key = |position| keys.get(position);
        let index = match constant {
            Some(constant) => &constant.index,
            None => &Index::new(call.tally, call.operands[0].len(), key)?,
        };
        let wanted = call.numbers::<i64>(1)?;
        for offset in 0..x.len() {
            push(index.find(call.tally, wanted.get(offset), key)?);
        }
    }
    tensor(x.shape(), positions)
}

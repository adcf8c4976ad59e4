//! Constant tensors. Cloning one shares its bytes.

pub(crate) mod folding;

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use bytes::Bytes;
use once_cell::race::OnceBox;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use tenon_element::{EMPTY_STRING, ElementType, Number, StringPool};

use crate::WeakSet;
use crate::limits::{MAX_RANK, MAX_SPLAT_BYTES};
use crate::types::{TensorType, element_count};
use folding::Derivation;

type Shape = SmallVec<[i64; 4]>;

/// A prefix of this length tells weights apart without reading them whole.
const HASHED_BYTES: usize = 256;

/// A constant tensor: row-major, little-endian, with booleans as 0 and 1. Its bytes may lie
/// anywhere in a file, so they are not aligned.
///
/// A splat stores its one value once, whatever its shape. Of strings the bytes are handles, which
/// [`Self::strings`] follows.
#[derive(Clone)]
pub struct Dense {
    element: ElementType,
    shape: Shape,
    /// Empty only while this stands for a [fold](folding) whose bytes were freed, and nothing has
    /// read it.
    bytes: OnceLock<Arc<Bytes>>,
    contents: Arc<Contents>,
}

/// The identity of some stored bytes, and what is known of them without reading them.
struct Contents {
    len: usize,
    hash: u64,
    /// The bits of every element, if all have the same. It takes no lock, which a fork could leave
    /// held.
    uniform: OnceBox<Option<u64>>,
    resident: Mutex<Weak<Bytes>>,
    derivation: Option<Box<Derivation>>,
    /// What the handles refer to. Strings without one are all empty.
    pool: Option<Arc<StringPool>>,
    /// What has been folded from these bytes.
    folds: WeakSet<Contents>,
}

impl Dense {
    /// Takes the bytes of every element, and copies them only if they are booleans other than 0
    /// and 1.
    pub fn new(
        element: ElementType,
        shape: &[i64],
        bytes: impl Into<Bytes>,
    ) -> Result<Self, String> {
        let mut bytes = bytes.into();
        let count = checked_count(element, shape)?;
        if bytes.len() != count * element.size() {
            let needed = count * element.size();
            return Err(format!(
                "shape {shape:?} calls for {count} elements, {needed} bytes, but has {}",
                bytes.len()
            ));
        }
        if element == ElementType::Str && bytes.iter().any(|&byte| byte != 0) {
            return Err("strings cannot be given as raw bytes".into());
        }
        if element == ElementType::Bool && bytes.iter().any(|&byte| byte > 1) {
            let mut booleans = with_room_for(bytes.len())?;
            booleans.extend(bytes.iter().map(|&byte| u8::from(byte != 0)));
            bytes = booleans.into();
        }
        Ok(Self::from_parts(element, shape.into(), bytes, None))
    }

    fn from_parts(
        element: ElementType,
        shape: Shape,
        bytes: Bytes,
        derivation: Option<Box<Derivation>>,
    ) -> Self {
        let bytes = Arc::new(bytes);
        let contents = Contents { derivation, ..Contents::of(&bytes) };
        Self { element, shape, bytes: bytes.into(), contents: contents.into() }
    }

    /// A tensor of strings: one for each element, or one for all.
    pub fn from_strings(
        shape: &[i64],
        strings: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Self, String> {
        let element = ElementType::Str;
        let count = checked_count(element, shape)?;
        let pool = StringPool::from_iter(strings);
        let given = pool.handles().count();
        if given != count && given != 1 {
            return Err(format!("shape {shape:?} calls for {count} strings, but has {given}"));
        }
        if count == 0 || pool.text_len() == 0 {
            return Self::splat_bits(element, shape, EMPTY_STRING);
        }
        let handles: Bytes = pool.handles().flat_map(u64::to_le_bytes).collect();
        let bytes = Arc::new(handles);
        // Equal tensors have different handles, so the hash is of the strings.
        let mut hasher = FxBuildHasher.build_hasher();
        for handle in pool.handles().take(HASHED_BYTES / element.size()) {
            pool.get(handle).hash(&mut hasher);
        }
        let contents =
            Contents { hash: hasher.finish(), pool: Some(pool.into()), ..Contents::of(&bytes) };
        Ok(Self { element, shape: shape.into(), bytes: bytes.into(), contents: contents.into() })
    }

    /// A tensor of rank 0 that holds a string.
    pub fn scalar_string(string: impl AsRef<[u8]>) -> Self {
        Self::from_strings(&[], [string]).expect("one string fills a scalar")
    }

    /// The string at a row-major position. A tensor of numbers has only empty ones.
    pub fn string(&self, index: usize) -> &[u8] {
        match self.string_pool() {
            Some(pool) => pool.get(self.bits(index)).expect("a constant's handles are its pool's"),
            None => &[],
        }
    }

    /// The strings in row-major order, as [`Self::string`] gives them.
    pub fn strings(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        (0..self.len()).map(|index| self.string(index))
    }

    /// What its handles refer to, unless it has no strings but empty ones.
    #[doc(hidden)]
    pub fn string_pool(&self) -> Option<&Arc<StringPool>> {
        self.contents.pool.as_ref()
    }

    /// A tensor of any shape whose elements are all `value`, cast to `element`.
    pub fn splat(element: ElementType, shape: &[i64], value: Number) -> Result<Self, String> {
        Self::splat_bits(element, shape, element.encode(value))
    }

    /// A tensor of any shape whose elements all have one bit pattern.
    pub fn splat_bits(element: ElementType, shape: &[i64], bits: u64) -> Result<Self, String> {
        Self::splat_bytes(element, shape, &u128::from(bits).to_le_bytes()[..element.size()])
    }

    /// A tensor of any shape whose elements all have these bytes.
    pub fn splat_bytes(element: ElementType, shape: &[i64], one: &[u8]) -> Result<Self, String> {
        let one = one.to_vec();
        match checked_count(element, shape)? {
            0 => Self::new(element, shape, Bytes::new()),
            _ => Ok(Self { shape: shape.into(), ..Self::new(element, &[], one)? }),
        }
    }

    /// A tensor of rank 0 holding `value`, cast to `element`.
    pub fn scalar(element: ElementType, value: impl Into<Number>) -> Self {
        Self { shape: SmallVec::new(), ..Self::vector(element, [value]) }
    }

    /// A tensor of rank 1 holding `values`, cast to `element`.
    pub fn vector(
        element: ElementType,
        values: impl IntoIterator<Item = impl Into<Number>>,
    ) -> Self {
        let mut bytes = Vec::new();
        for value in values {
            element.push_bits(&mut bytes, element.encode(value.into()));
        }
        let shape = SmallVec::from_slice(&[(bytes.len() / element.size()) as i64]);
        Self::from_parts(element, shape, bytes.into(), None)
    }

    /// The same elements under another shape of the same size.
    pub fn reshaped(&self, shape: &[i64]) -> Result<Self, String> {
        if checked_count(self.element, shape)? != self.len() {
            return Err(format!("{} elements do not fill shape {shape:?}", self.len()));
        }
        Ok(Self { shape: shape.into(), ..self.clone() })
    }

    /// The stored elements of a complex tensor as reals, with the two parts along a last axis. That
    /// is the only axis for a splat.
    #[doc(hidden)]
    pub fn stored_pairs(&self) -> Self {
        debug_assert!(self.element.is_complex());
        let mut shape = if self.is_splat() { Shape::new() } else { self.shape.clone() };
        shape.push(2);
        Self::from_parts(self.element.part_type(), shape, self.bytes().clone(), None)
    }

    /// The type of its elements.
    pub fn element(&self) -> ElementType {
        self.element
    }

    /// Its extents.
    pub fn shape(&self) -> &[i64] {
        &self.shape
    }

    /// Its element type and shape.
    pub fn ty(&self) -> TensorType {
        TensorType::fixed(self.element, &self.shape)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        element_count(&self.shape).expect("the shape was checked when the tensor was made") as usize
    }

    /// Whether some extent is 0.
    pub fn is_empty(&self) -> bool {
        self.contents.len == 0
    }

    /// Whether one stored element stands for several.
    pub fn is_splat(&self) -> bool {
        self.contents.len < self.len() * self.element.size()
    }

    /// The stored elements: all of them, or the one of a splat.
    pub fn bytes(&self) -> &Bytes {
        self.try_bytes().expect("there is memory to fold a constant again")
    }

    /// As [`Self::bytes`], which may have to compute a folded constant again: `None` if there is no
    /// memory for that.
    #[doc(hidden)]
    pub fn try_bytes(&self) -> Option<&Bytes> {
        if let Some(bytes) = self.bytes.get() {
            return Some(bytes);
        }
        let recovered = self.contents.recover()?;
        Some(self.bytes.get_or_init(|| recovered))
    }

    /// The bytes of every element. A splat is written out, up to a limit.
    pub fn expanded(&self) -> Result<Bytes, String> {
        if !self.is_splat() {
            return Ok(self.bytes().clone());
        }
        let size = self.len() * self.element.size();
        if size > MAX_SPLAT_BYTES {
            return Err(format!(
                "a constant of one value in {size} bytes is above the limit of {MAX_SPLAT_BYTES}"
            ));
        }
        let mut bytes = with_room_for(size)?;
        bytes.extend_from_slice(self.bytes());
        while bytes.len() < size {
            bytes.extend_from_within(..bytes.len().min(size - bytes.len()));
        }
        Ok(bytes.into())
    }

    /// The bit pattern of the element at a row-major position.
    pub fn bits(&self, index: usize) -> u64 {
        self.element.read_bits(self.bytes(), if self.is_splat() { 0 } else { index })
    }

    /// The element at a row-major position.
    pub fn get(&self, index: usize) -> Number {
        self.element.decode(self.bits(index))
    }

    /// The elements in row-major order.
    pub fn numbers(&self) -> impl ExactSizeIterator<Item = Number> + '_ {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Whether one element can stand for all, of which there must be some.
    pub(crate) fn has_equal_elements(&self) -> bool {
        match self.string_pool() {
            _ if self.is_splat() => true,
            // Equal strings may have different handles.
            Some(_) => self.strings().all(|string| string == self.string(0)),
            None => self.uniform().is_some(),
        }
    }

    /// The value of every element, if there is at least one and all have the same bits. No number
    /// stands for a string, but 0 for the empty one.
    pub fn uniform(&self) -> Option<Number> {
        if self.element.is_complex() {
            return None;
        }
        if self.string_pool().is_some() {
            return None;
        }
        let find = || {
            let mut elements = self.bytes().chunks(self.element.size());
            let first = elements.next()?;
            elements.all(|other| other == first).then(|| self.bits(0))
        };
        self.contents.uniform.get_or_init(|| Box::new(find())).map(|bits| self.element.decode(bits))
    }
}

impl Contents {
    fn of(bytes: &Arc<Bytes>) -> Self {
        Self {
            len: bytes.len(),
            hash: FxBuildHasher.hash_one(&bytes[..bytes.len().min(HASHED_BYTES)]),
            uniform: OnceBox::new(),
            resident: Mutex::new(Arc::downgrade(bytes)),
            derivation: None,
            pool: None,
            folds: WeakSet::default(),
        }
    }
}

fn with_room_for(len: usize) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    bytes
        .try_reserve_exact(len)
        .map_err(|_| format!("there is no memory for a constant of {len} bytes"))?;
    Ok(bytes)
}

fn checked_count(element: ElementType, shape: &[i64]) -> Result<usize, String> {
    if shape.len() > MAX_RANK {
        return Err(format!("rank {} is above the limit of {MAX_RANK}", shape.len()));
    }
    if shape.iter().any(|&extent| extent < 0) {
        return Err(format!("shape {shape:?} has a negative extent"));
    }
    let count =
        element_count(shape).filter(|count| count.checked_mul(element.size() as i64).is_some());
    count
        .map(|count| count as usize)
        .ok_or_else(|| format!("shape {shape:?} has too many elements"))
}

impl PartialEq for Dense {
    fn eq(&self, other: &Self) -> bool {
        let key = |dense: &Self| (dense.element, dense.contents.len, dense.contents.hash);
        let same_bytes = || {
            if self.element == ElementType::Str {
                let stored = self.contents.len / self.element.size();
                return self.strings().take(stored).eq(other.strings().take(stored));
            }
            std::ptr::eq(&**self.bytes(), &**other.bytes()) || self.bytes() == other.bytes()
        };
        key(self) == key(other)
            && self.shape == other.shape
            && (Arc::ptr_eq(&self.contents, &other.contents) || same_bytes())
    }
}

impl Eq for Dense {}

impl Hash for Dense {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.element, &self.shape, self.contents.hash).hash(state);
    }
}

impl fmt::Debug for Dense {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { element, shape, .. } = self;
        f.debug_struct("Dense")
            .field("element", element)
            .field("shape", shape)
            .field("bytes", self.bytes())
            .finish()
    }
}

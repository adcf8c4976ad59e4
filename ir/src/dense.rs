//! Constant tensors. Cloning one shares its bytes.

use std::hash::{Hash, Hasher};

use bytes::Bytes;
use smallvec::SmallVec;
use tenon_element::{ElementType, Number};

use crate::limits::{MAX_RANK, MAX_SPLAT_BYTES};
use crate::types::{TensorType, element_count};

/// A constant tensor: row-major, little-endian, with booleans as 0 and 1. Its bytes may lie anywhere in a file, so
/// they are not aligned.
///
/// A splat stores its one value once, whatever its shape.
#[derive(Clone, Debug, Eq)]
pub struct Dense {
    element: ElementType,
    shape: SmallVec<[i64; 4]>,
    bytes: Bytes,
}

impl Dense {
    /// Takes the bytes of every element, and copies them only if they are booleans.
    pub fn new(element: ElementType, shape: &[i64], bytes: impl Into<Bytes>) -> Result<Self, String> {
        let mut bytes = bytes.into();
        let count = checked_count(element, shape)?;
        if bytes.len() != count * element.size() {
            let needed = count * element.size();
            return Err(format!("shape {shape:?} calls for {count} elements, {needed} bytes, but has {}", bytes.len()));
        }
        if element == ElementType::Bool {
            bytes = bytes.iter().map(|&byte| u8::from(byte != 0)).collect();
        }
        Ok(Self { element, shape: shape.into(), bytes })
    }

    /// A tensor of any shape whose elements are all `value`, cast to `element`.
    pub fn splat(element: ElementType, shape: &[i64], value: Number) -> Result<Self, String> {
        Self::splat_bits(element, shape, element.encode(value))
    }

    /// A tensor of any shape whose elements all have one bit pattern.
    pub fn splat_bits(element: ElementType, shape: &[i64], bits: u64) -> Result<Self, String> {
        let one = bits.to_le_bytes()[..element.size()].to_vec();
        match checked_count(element, shape)? {
            0 => Self::new(element, shape, Bytes::new()),
            _ => Ok(Self { shape: shape.into(), ..Self::new(element, &[], one)? }),
        }
    }

    pub fn scalar(element: ElementType, value: impl Into<Number>) -> Self {
        Self { shape: SmallVec::new(), ..Self::vector(element, [value]) }
    }

    /// A tensor of rank 1 holding `values`, cast to `element`.
    pub fn vector(element: ElementType, values: impl IntoIterator<Item = impl Into<Number>>) -> Self {
        let mut bytes = Vec::new();
        values.into_iter().for_each(|value| element.push_bits(&mut bytes, element.encode(value.into())));
        let shape = SmallVec::from_slice(&[(bytes.len() / element.size()) as i64]);
        Self { element, shape, bytes: bytes.into() }
    }

    /// The same elements under another shape of the same size.
    pub fn reshaped(&self, shape: &[i64]) -> Result<Self, String> {
        if checked_count(self.element, shape)? != self.len() {
            return Err(format!("{} elements do not fill shape {shape:?}", self.len()));
        }
        Ok(Self { shape: shape.into(), ..self.clone() })
    }

    pub fn element(&self) -> ElementType {
        self.element
    }

    pub fn shape(&self) -> &[i64] {
        &self.shape
    }

    pub fn ty(&self) -> TensorType {
        TensorType::fixed(self.element, &self.shape)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        element_count(&self.shape).unwrap_or(0) as usize
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Whether one stored element stands for several.
    pub fn is_splat(&self) -> bool {
        self.bytes.len() < self.len() * self.element.size()
    }

    /// The stored elements: all of them, or the one of a splat.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// The bytes of every element. A splat is written out, up to a limit.
    pub fn expanded(&self) -> Result<Bytes, String> {
        match self.len() * self.element.size() {
            _ if !self.is_splat() => Ok(self.bytes.clone()),
            ..=MAX_SPLAT_BYTES => Ok(self.bytes.repeat(self.len()).into()),
            size => Err(format!("a constant of one value in {size} bytes is above the limit of {MAX_SPLAT_BYTES}")),
        }
    }

    /// The bit pattern of the element at a row-major position.
    pub fn bits(&self, index: usize) -> u64 {
        self.element.read_bits(&self.bytes, if self.is_splat() { 0 } else { index })
    }

    pub fn get(&self, index: usize) -> Number {
        self.element.decode(self.bits(index))
    }

    pub fn numbers(&self) -> impl ExactSizeIterator<Item = Number> + '_ {
        (0..self.len()).map(|index| self.get(index))
    }

    /// The value of every element, if there is at least one and all have the same bits.
    pub fn uniform(&self) -> Option<Number> {
        let mut elements = self.bytes.chunks(self.element.size());
        let first = elements.next()?;
        elements.all(|other| other == first).then(|| self.get(0))
    }
}

fn checked_count(element: ElementType, shape: &[i64]) -> Result<usize, String> {
    if shape.len() > MAX_RANK {
        return Err(format!("rank {} is above the limit of {MAX_RANK}", shape.len()));
    }
    if shape.iter().any(|&extent| extent < 0) {
        return Err(format!("shape {shape:?} has a negative extent"));
    }
    let count = element_count(shape).filter(|count| count.checked_mul(element.size() as i64).is_some());
    count.map(|count| count as usize).ok_or_else(|| format!("shape {shape:?} has too many elements"))
}

impl PartialEq for Dense {
    fn eq(&self, other: &Self) -> bool {
        let same_bytes = || std::ptr::eq(&*self.bytes, &*other.bytes) || self.bytes == other.bytes;
        self.element == other.element && self.shape == other.shape && same_bytes()
    }
}

impl Hash for Dense {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // A prefix tells weights apart without reading them whole.
        (self.element, &self.shape, &self.bytes[..self.bytes.len().min(256)]).hash(state);
    }
}

//! Tensors in host memory. Making, cloning and dropping one of rank 5 or less copies no elements.

use std::fmt;
use std::sync::Arc;

use bytemuck::{CheckedBitPattern, NoUninit};
use bytes::Bytes;
use smallvec::SmallVec;
use tenon_element::{ElementType, StringPool};

/// A Rust type that is the element of a [`Tensor`]: `bool`, `f32`, `f64` and the integers of 8 to
/// 64 bits.
pub trait Element: NoUninit + CheckedBitPattern + Send + sealed::Sealed {
    /// The element type that this Rust type stands for.
    const TYPE: ElementType;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! elements {
    ($($rust:ty: $variant:ident),*) => {$(
        impl sealed::Sealed for $rust {}
        impl Element for $rust {
            const TYPE: ElementType = ElementType::$variant;
        }
    )*};
}
elements! {
    bool: Bool, f32: F32, f64: F64,
    i8: I8, i16: I16, i32: I32, i64: I64,
    u8: U8, u16: U16, u32: U32, u64: U64
}

/// Some memory is not that of a tensor of the shape and element type asked for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LayoutError(String);

/// An element type, a shape, and elements in row-major order, which are borrowed for `'a` or shared
/// between clones.
#[derive(Clone)]
pub struct Tensor<'a> {
    element: ElementType,
    shape: SmallVec<[usize; 5]>,
    /// Aligned to the size of an element, or of a complex one's part, unless empty. Booleans are 0 or 1.
    storage: Storage<'a>,
    /// What the handles of strings refer to. Without one they are all empty, or are those of a run
    /// that is under way.
    pool: Option<Arc<StringPool>>,
}

#[derive(Clone)]
enum Storage<'a> {
    Borrowed(&'a [u8]),
    Shared(Bytes),
}

impl<'a> Tensor<'a> {
    /// Borrows `elements`, which must fill `shape`.
    pub fn from_slice<T: Element>(shape: &[usize], elements: &'a [T]) -> Result<Self, LayoutError> {
        Self::new(T::TYPE, shape, Storage::Borrowed(bytemuck::cast_slice(elements)))
    }

    /// Borrows little-endian elements of any type but strings. One narrower than a byte takes the low bits of a
    /// byte.
    ///
    /// The bytes are copied only if they are misaligned, or are booleans other than 0 and 1.
    pub fn from_bytes(
        element: ElementType,
        shape: &[usize],
        bytes: &'a [u8],
    ) -> Result<Self, LayoutError> {
        refuse_strings(element)?;
        Self::new(element, shape, Storage::Borrowed(bytes)).map(Self::normalised)
    }

    /// As [`Self::from_bytes`] for a run's own memory, which needs no look at each boolean.
    pub(crate) fn from_valid_bytes(
        element: ElementType,
        shape: &[usize],
        bytes: &'a [u8],
    ) -> Result<Self, LayoutError> {
        Self::new(element, shape, Storage::Borrowed(bytes))
    }

    /// The type of the elements.
    #[inline]
    pub fn element_type(&self) -> ElementType {
        self.element
    }

    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        // Sizes are powers of two, and a shift is quicker than a division.
        self.bytes().len() >> self.element.size().trailing_zeros()
    }

    /// Whether some extent is 0.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes().is_empty()
    }

    /// The elements as [`Self::from_bytes`] takes them. Those of strings mean nothing outside
    /// Tenon: see [`Self::strings`].
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match &self.storage {
            Storage::Borrowed(bytes) => bytes,
            Storage::Shared(bytes) => bytes,
        }
    }

    /// The elements, which must be of type `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&[T], LayoutError> {
        self.expect_element(T::TYPE)?;
        // The address of no elements need not be aligned.
        Ok(if self.is_empty() { &[] } else { bytemuck::checked::cast_slice(self.bytes()) })
    }

    /// The elements, which must be strings, in row-major order.
    pub fn strings(
        &self,
    ) -> Result<impl ExactSizeIterator<Item = &[u8]> + DoubleEndedIterator + Clone, LayoutError>
    {
        self.expect_element(ElementType::Str)?;
        Ok((0..self.len()).map(|offset| self.string(offset)))
    }

    /// The string at a row-major offset, in a tensor of strings.
    #[doc(hidden)]
    pub fn string(&self, offset: usize) -> &[u8] {
        let handle = self.handles()[offset];
        self.pool.as_ref().and_then(|pool| pool.get(handle)).unwrap_or(&[])
    }

    /// The elements of a tensor of strings, as they are stored.
    #[doc(hidden)]
    #[inline]
    pub fn handles(&self) -> &[u64] {
        if self.is_empty() { &[] } else { bytemuck::cast_slice(self.bytes()) }
    }

    #[doc(hidden)]
    #[inline]
    pub fn string_pool(&self) -> Option<&Arc<StringPool>> {
        self.pool.as_ref()
    }

    /// The same handles, as those of a constant's pool.
    #[doc(hidden)]
    #[must_use]
    pub fn with_string_pool(self, pool: Option<&Arc<StringPool>>) -> Self {
        Self { pool: pool.cloned(), ..self }
    }

    /// The memory of its elements, and of any strings.
    #[doc(hidden)]
    #[inline]
    pub fn memory_size(&self) -> usize {
        self.bytes().len() + self.pool.as_ref().map_or(0, |pool| pool.size())
    }

    fn expect_element(&self, asked: ElementType) -> Result<(), LayoutError> {
        if self.element != asked {
            let held = self.element.numpy_name();
            return Err(LayoutError(format!(
                "the tensor holds {held}, not {}",
                asked.numpy_name()
            )));
        }
        Ok(())
    }

    /// A tensor that borrows this one's elements.
    #[inline]
    pub fn view(&self) -> Tensor<'_> {
        Tensor {
            element: self.element,
            shape: self.shape.clone(),
            storage: Storage::Borrowed(self.bytes()),
            pool: self.pool.clone(),
        }
    }

    /// A complex tensor as a real one, with the two parts of each number along a new last axis. It
    /// copies no elements. Any other tensor stays as it is.
    pub fn complex_to_pairs(mut self) -> Self {
        if self.element.is_complex() {
            self.element = self.element.part_type();
            self.shape.push(2);
        }
        self
    }

    /// Undoes [`Self::complex_to_pairs`]. The tensor must be of `f32` or `f64`, with a last extent
    /// of 2.
    pub fn pairs_to_complex(mut self) -> Result<Self, LayoutError> {
        let Some(element) = self.element.complex_type().filter(|_| self.shape.ends_with(&[2]))
        else {
            return Err(LayoutError(format!("{self:?} does not hold pairs of parts")));
        };
        self.element = element;
        self.shape.pop();
        Ok(self)
    }

    /// The same tensor, with its elements copied if they were borrowed.
    pub fn into_owned(self) -> Tensor<'static> {
        Tensor {
            element: self.element,
            storage: Storage::Shared(self.shared_bytes()),
            shape: self.shape,
            pool: self.pool,
        }
    }

    /// Whether [`Self::into_owned`] would copy the elements.
    #[doc(hidden)]
    pub fn is_borrowed(&self) -> bool {
        matches!(self.storage, Storage::Borrowed(_))
    }

    /// The bytes, copied if they were borrowed.
    #[doc(hidden)]
    pub fn shared_bytes(&self) -> Bytes {
        match &self.storage {
            Storage::Borrowed(bytes) => aligned_copy(bytes),
            Storage::Shared(bytes) => bytes.clone(),
        }
    }

    /// The elements from position `offset` on, as many as fill `shape`, without a copy.
    #[doc(hidden)]
    pub fn part(&self, offset: usize, shape: &[usize]) -> Result<Self, LayoutError> {
        // A part that is too large is cut short here, and then refused for not filling its shape.
        let size = byte_size(self.element, shape).unwrap_or(usize::MAX);
        let start = offset.saturating_mul(self.element.size()).min(self.bytes().len());
        let end = start.saturating_add(size).min(self.bytes().len());
        let storage = match &self.storage {
            Storage::Borrowed(bytes) => Storage::Borrowed(&bytes[start..end]),
            Storage::Shared(bytes) => Storage::Shared(bytes.slice(start..end)),
        };
        Ok(Self::new(self.element, shape, storage)?.with_string_pool(self.string_pool()))
    }

    #[inline]
    fn new(
        element: ElementType,
        shape: &[usize],
        storage: Storage<'a>,
    ) -> Result<Self, LayoutError> {
        let tensor = Self { element, shape: SmallVec::from_slice(shape), storage, pool: None };
        match byte_size(element, shape) {
            Some(needed) if needed == tensor.bytes().len() => Ok(tensor),
            needed => Err(tensor.size_mismatch(needed)),
        }
    }

    #[cold]
    fn size_mismatch(&self, needed: Option<usize>) -> LayoutError {
        LayoutError(match needed {
            Some(needed) => {
                format!("{self:?} takes {needed} bytes, but {} were given", self.bytes().len())
            }
            None => format!("{self:?} is too large"),
        })
    }

    /// Copies the elements if they are not as `storage` must have them.
    #[inline]
    fn normalised(mut self) -> Self {
        let bytes = self.bytes();
        // Without an early exit, the scan is vectorised.
        let has_invalid_booleans =
            self.element == ElementType::Bool && bytes.iter().fold(0, |all, byte| all | byte) > 1;
        let is_misaligned = bytes.as_ptr().addr() & (self.element.part_type().size() - 1) != 0;
        if has_invalid_booleans {
            self.storage = Storage::Shared(bytes.iter().map(|&byte| u8::from(byte != 0)).collect());
        } else if is_misaligned && !bytes.is_empty() {
            self.storage = Storage::Shared(aligned_copy(bytes));
        }
        self
    }
}

impl Tensor<'static> {
    /// Takes `elements`, which must fill `shape`.
    pub fn from_vec<T: Element>(shape: &[usize], elements: Vec<T>) -> Result<Self, LayoutError> {
        Self::new(T::TYPE, shape, Storage::Shared(aligned_bytes(elements)))
    }

    /// Copies `strings`, which must fill `shape`. Each is any bytes, such as a `&str`.
    ///
    /// ```
    /// # use tenon_runtime::host::Tensor;
    /// let words = Tensor::from_strings(&[2], ["to", "be"])?;
    /// assert!(words.strings()?.eq([b"to", b"be"]));
    /// # Ok::<(), tenon_runtime::host::LayoutError>(())
    /// ```
    pub fn from_strings(
        shape: &[usize],
        strings: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Self, LayoutError> {
        Self::from_pool(shape, StringPool::from_iter(strings))
    }

    /// All the strings of a pool, which must fill `shape`.
    #[doc(hidden)]
    pub fn from_pool(shape: &[usize], pool: StringPool) -> Result<Self, LayoutError> {
        let handles: Vec<u64> = pool.handles().collect();
        let given = handles.len();
        let tensor = Self::new(ElementType::Str, shape, Storage::Shared(aligned_bytes(handles)))
            .map_err(|_| LayoutError(format!("{given} strings do not fill the shape {shape:?}")))?;
        Ok(Self { pool: Some(pool.into()), ..tensor })
    }

    /// As [`Self::from_bytes`], on memory that `owner` holds. It is dropped with the tensor's last
    /// clone.
    pub fn from_owner(
        element: ElementType,
        shape: &[usize],
        owner: impl AsRef<[u8]> + Send + 'static,
    ) -> Result<Self, LayoutError> {
        refuse_strings(element)?;
        Self::from_shared(element, shape, Bytes::from_owner(owner))
    }

    /// As [`Self::from_owner`], for bytes that are shared already. They may be handles.
    #[doc(hidden)]
    #[inline]
    pub fn from_shared(
        element: ElementType,
        shape: &[usize],
        bytes: Bytes,
    ) -> Result<Self, LayoutError> {
        Self::new(element, shape, Storage::Shared(bytes)).map(Self::normalised)
    }

    /// A tensor of rank 0.
    pub fn scalar<T: Element>(value: T) -> Self {
        Self {
            element: T::TYPE,
            shape: SmallVec::new(),
            storage: Storage::Shared(aligned_bytes([value])),
            pool: None,
        }
    }
}

/// Two tensors are equal if they have the same element type, shape, and bits or strings.
impl PartialEq for Tensor<'_> {
    fn eq(&self, other: &Self) -> bool {
        if self.element != other.element || self.shape != other.shape {
            return false;
        }
        if self.element == ElementType::Str {
            return (0..self.len()).all(|offset| self.string(offset) == other.string(offset));
        }
        self.bytes() == other.bytes()
    }
}

/// Shows the element type and shape, as in `float32[2, 3]`.
impl fmt::Debug for Tensor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN_AXES: usize = 40;
        let (shown, rest) = self.shape.split_at(self.shape.len().min(SHOWN_AXES));
        write!(f, "{}{shown:?}", self.element.numpy_name())?;
        if !rest.is_empty() {
            write!(f, " and {} more axes", rest.len())?;
        }
        Ok(())
    }
}

#[inline]
fn refuse_strings(element: ElementType) -> Result<(), LayoutError> {
    if element == ElementType::Str {
        return Err(LayoutError("strings cannot be given as plain bytes".into()));
    }
    Ok(())
}

/// The bytes that a tensor takes, if they fit an `isize` and its shape is within the limits.
#[inline]
pub fn byte_size(element: ElementType, shape: &[usize]) -> Option<usize> {
    tenon_element::shape::volume(shape.iter().map(|&extent| extent as i64))?;
    let size = shape.iter().fold(element.size(), |size, &extent| size.saturating_mul(extent));
    (size <= isize::MAX as usize).then_some(size)
}

/// Shares the memory of `elements`, which keeps their alignment.
pub fn aligned_bytes<T: NoUninit + Send>(elements: impl AsRef<[T]> + Send + 'static) -> Bytes {
    struct Owner<E, T>(E, std::marker::PhantomData<T>);
    impl<E: AsRef<[T]>, T: NoUninit> AsRef<[u8]> for Owner<E, T> {
        fn as_ref(&self) -> &[u8] {
            bytemuck::cast_slice(self.0.as_ref())
        }
    }
    Bytes::from_owner(Owner(elements, std::marker::PhantomData))
}

/// A copy that is aligned for any element.
fn aligned_copy(bytes: &[u8]) -> Bytes {
    aligned_bytes(bytemuck::pod_collect_to_vec::<u8, u64>(bytes)).slice(..bytes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aligned_elements_are_borrowed_and_misaligned_ones_copied() {
        let words = [0x0403_0201u32, 0x0807_0605];
        let bytes: &[u8] = bytemuck::cast_slice(&words);
        let aligned = Tensor::from_bytes(ElementType::U32, &[2], bytes).unwrap();
        assert_eq!(aligned.bytes().as_ptr(), bytes.as_ptr());
        let shifted = Tensor::from_bytes(ElementType::U32, &[], &bytes[1..5]).unwrap();
        assert_eq!(shifted.as_slice::<u32>().unwrap(), [0x0504_0302]);
    }

    #[test]
    fn any_byte_but_zero_is_true() {
        let mask = Tensor::from_bytes(ElementType::Bool, &[3], &[0, 1, 255]).unwrap();
        assert_eq!(mask.as_slice::<bool>().unwrap(), [false, true, true]);
    }

    #[test]
    fn a_shape_must_fit_its_elements() {
        let error = Tensor::from_slice(&[2, 2], &[1.0f32; 3]).unwrap_err();
        assert_eq!(error.to_string(), "float32[2, 2] takes 16 bytes, but 12 were given");
        assert!(Tensor::from_slice::<f32>(&[1 << 62, 4], &[]).is_err());
        assert!(Tensor::from_slice::<f32>(&[1 << 31, 1 << 31, 0], &[]).unwrap().is_empty());
        assert!(Tensor::from_slice::<f32>(&[1 << 62, 1 << 62, 0], &[]).is_err());
        assert!(Tensor::scalar(1i32).as_slice::<f32>().is_err());
    }
}

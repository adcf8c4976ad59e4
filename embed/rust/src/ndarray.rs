//! Conversions between [`Tensor`] and the arrays of the `ndarray` crate.
//!
//! ```
//! let array = ndarray::array![[1.0f32, 2.0], [3.0, 4.0]];
//! let tensor = tenon::ndarray::from_view(array.t())?;
//! assert_eq!(tensor.as_slice::<f32>()?, [1.0, 3.0, 2.0, 4.0]);
//! assert_eq!(tenon::ndarray::view::<f32>(&tensor)?, array.t().into_dyn());
//! # Ok::<(), tenon::Error>(())
//! ```

use ndarray::{ArrayView, ArrayViewD, Dimension};

use crate::{Element, Error, ErrorKind, Tensor};

/// Borrows an array in standard layout, and copies any other.
pub fn from_view<T: Element, D: Dimension>(
    array: ArrayView<'_, T, D>,
) -> Result<Tensor<'_>, Error> {
    Ok(match array.to_slice() {
        Some(elements) => Tensor::from_slice(array.shape(), elements)?,
        None => Tensor::from_vec(array.shape(), array.iter().copied().collect())?,
    })
}

/// Borrows a tensor whose elements are of type `T`.
pub fn view<'a, T: Element>(tensor: &'a Tensor) -> Result<ArrayViewD<'a, T>, Error> {
    let view = ArrayViewD::from_shape(tensor.shape(), tensor.as_slice()?);
    view.map_err(|error| Error::new(ErrorKind::Input, format!("{tensor:?} is no array: {error}")))
}

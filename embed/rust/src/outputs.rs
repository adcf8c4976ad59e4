//! The results of a run, and buffers to put them in.

use std::fmt;
use std::sync::Arc;

use crate::{Element, ElementType, Error, ErrorKind, LayoutError, Port, Tensor, Value};

/// The names of ports, as [`Outputs`] shares them.
pub(crate) fn names<'p>(ports: impl IntoIterator<Item = &'p Port>) -> Arc<[Box<str>]> {
    ports.into_iter().map(|port| port.name().into()).collect()
}

/// The results of one run, or a session's state, by name. They stay valid after further runs, and
/// after the model is dropped.
#[derive(Clone, PartialEq)]
pub struct Outputs {
    names: Arc<[Box<str>]>,
    values: Vec<Value<'static>>,
}

impl Outputs {
    #[inline]
    pub(crate) fn new(names: Arc<[Box<str>]>, values: Vec<Value<'static>>) -> Self {
        Self { names, values }
    }

    /// The output of this name, if there is one.
    pub fn get(&self, name: &str) -> Option<&Value<'static>> {
        self.iter().find(|&(other, _)| other == name).map(|(_, value)| value)
    }

    /// The output of this name, which must be a tensor. Cloning it copies no elements.
    pub fn tensor(&self, name: &str) -> Result<&Tensor<'static>, Error> {
        let refuse = |message| Error::new(ErrorKind::Input, message);
        let unknown = || refuse(format!("there is no output {name:?}, only {:?}", self.names));
        self.get(name)
            .ok_or_else(unknown)?
            .as_tensor()
            .ok_or_else(|| refuse(format!("output {name:?} is no tensor")))
    }

    /// Each name and value, in the order of [`Model::outputs`](crate::Model::outputs), or in that
    /// in which a session's state was named.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Value<'static>)> {
        self.names.iter().map(|name| &**name).zip(&self.values)
    }

    /// The values, in the order of [`Self::iter`].
    pub fn into_values(self) -> Vec<Value<'static>> {
        self.values
    }

    pub(crate) fn write_to<'b>(
        &self,
        buffers: impl IntoIterator<Item = (impl AsRef<str>, TensorMut<'b>)>,
    ) -> Result<(), Error> {
        let mut copies = Vec::new();
        for (name, buffer) in buffers {
            let name = name.as_ref();
            let output = self.tensor(name)?;
            if (output.element_type(), output.shape()) != (buffer.element, buffer.shape) {
                let message =
                    format!("output {name:?} is {output:?}, but its buffer is {buffer:?}");
                return Err(Error::new(ErrorKind::Input, message));
            }
            copies.push((output, buffer));
        }
        for (output, buffer) in copies {
            buffer.bytes.copy_from_slice(output.bytes());
        }
        Ok(())
    }
}

impl fmt::Debug for Outputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

/// Your memory for one output of [`Model::run_into`](crate::Model::run_into).
pub struct TensorMut<'a> {
    element: ElementType,
    shape: &'a [usize],
    bytes: &'a mut [u8],
}

impl<'a> TensorMut<'a> {
    /// Borrows `elements`, which must fill `shape`. Booleans go through [`Self::from_bytes`].
    pub fn from_slice<T: Element + bytemuck::Pod>(
        shape: &'a [usize],
        elements: &'a mut [T],
    ) -> Result<Self, LayoutError> {
        Self::from_bytes(T::TYPE, shape, bytemuck::cast_slice_mut(elements))
    }

    /// Borrows room for elements of any type, laid out as [`Tensor::bytes`] has them.
    pub fn from_bytes(
        element: ElementType,
        shape: &'a [usize],
        bytes: &'a mut [u8],
    ) -> Result<Self, LayoutError> {
        Tensor::from_bytes(element, shape, bytes)?;
        Ok(Self { element, shape, bytes })
    }
}

impl fmt::Debug for TensorMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.element.numpy_name(), self.shape)
    }
}

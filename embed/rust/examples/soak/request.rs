//! Requests to `recurrent.mlir`, good and bad.

use std::time::Duration;

use tenon::{
    CancelHandle, Controls, Error, ErrorKind, Model, Options, Outputs, Specialize, Tensor,
};

/// The model's width, and the number of rows in its table.
const WIDTH: usize = 32;

/// Two threads on any machine, so that runs also compete for a helper.
pub fn load(specialize: Specialize) -> Result<Model, Error> {
    Options::new().threads(2).specialize(specialize).load_bytes(include_str!("recurrent.mlir"))
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    ElementType,
    UnknownInput,
    /// Found in the last step, when the run holds the most.
    Index,
    Batch,
    Axis,
    Memory,
    Deadline,
    Cancelled,
}

impl Fault {
    pub const ALL: [Self; 8] = {
        use Fault::*;
        [ElementType, UnknownInput, Index, Batch, Axis, Memory, Deadline, Cancelled]
    };

    pub fn kind(self) -> ErrorKind {
        match self {
            Self::ElementType | Self::UnknownInput => ErrorKind::Input,
            Self::Index | Self::Batch | Self::Axis => ErrorKind::Failed,
            Self::Memory => ErrorKind::OutOfMemory,
            Self::Deadline => ErrorKind::Deadline,
            Self::Cancelled => ErrorKind::Cancelled,
        }
    }
}

#[derive(Debug)]
pub struct Request {
    inputs: Vec<(&'static str, Tensor<'static>)>,
    pub fault: Option<Fault>,
}

impl Request {
    /// A fault needs a `batch` of 2 or more to be one.
    pub fn new(
        batch: usize,
        length: usize,
        fault: Option<Fault>,
        random: &mut fastrand::Rng,
    ) -> Result<Self, Error> {
        let mut ids: Vec<_> = (0..batch * length).map(|_| random.i64(0..WIDTH as i64)).collect();
        let mut rows = batch;
        let mut steps = length as i64;
        let mut axis = random.i64(0..2);
        match fault {
            Some(Fault::Index) => ids[batch * length - 1] = random.i64(WIDTH as i64..),
            Some(Fault::Batch) => rows += 1,
            Some(Fault::Axis) => axis = 2,
            Some(Fault::Memory | Fault::Deadline | Fault::Cancelled) => steps = i64::MAX,
            _ => {}
        }
        let mut inputs = vec![
            ("ids", Tensor::from_vec(&[batch, length], ids)?),
            (
                "state",
                Tensor::from_vec(
                    &[rows, WIDTH],
                    (0..rows * WIDTH).map(|_| random.f32()).collect(),
                )?,
            ),
            ("axes", Tensor::from_vec(&[1], vec![axis])?),
        ];
        inputs.push(match fault {
            Some(Fault::ElementType) => ("steps", Tensor::scalar(steps as f32)),
            Some(Fault::UnknownInput) => ("stops", Tensor::scalar(steps)),
            _ => ("steps", Tensor::scalar(steps)),
        });
        Ok(Self { inputs, fault })
    }

    pub fn send(&self, model: &Model) -> Result<Outputs, Error> {
        let controls = match self.fault {
            Some(Fault::Memory) => Controls::new().memory_limit(16 << 10),
            Some(Fault::Deadline) => Controls::new().timeout(Duration::from_micros(200)),
            Some(Fault::Cancelled) => {
                let handle = CancelHandle::new();
                handle.cancel();
                Controls::new().cancel_handle(handle)
            }
            _ => Controls::new(),
        };
        self.send_with(model, &controls)
    }

    pub fn send_with(&self, model: &Model, controls: &Controls) -> Result<Outputs, Error> {
        model.run_with(self.inputs.iter().map(|(name, tensor)| (name, tensor.view())), controls)
    }
}

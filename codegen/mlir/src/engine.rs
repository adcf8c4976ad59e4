//! Calls the code that MLIR's `ExecutionEngine` makes of a function.
//!
//! A tensor crosses as MLIR's descriptor, all of it words: two addresses, an offset, the extents
//! and the strides.
#![allow(unsafe_code)]

use melior::ExecutionEngine;
use tenon_ir::{Diagnostic, Func, TensorType, Type};
use tenon_runtime::host::{Run, RunError, Tensor, Value, byte_size};

use crate::writer::{Failure, Purpose, dims};
use crate::{host, translate, upstream};

/// Takes the address of each word of the arguments, and then that of the results.
type Packed = unsafe extern "C-unwind" fn(*const *mut usize);

/// The words of a descriptor before its extents.
const HEADER: usize = 3;

/// A function as native code.
pub struct Compiled {
    entry: Packed,
    /// Owns the code.
    _engine: ExecutionEngine,
    inputs: Vec<TensorType>,
    outputs: Vec<TensorType>,
    failures: Vec<Failure>,
}

// SAFETY: the engine is not tied to a thread, and after `new` it is only dropped.
unsafe impl Send for Compiled {}
// SAFETY: the code writes only to memory that its own run has allocated.
unsafe impl Sync for Compiled {}

impl Compiled {
    /// `func` must have been legalised, since its checks are what keeps the code in bounds.
    pub fn new(func: &Func) -> Result<Self, Diagnostic> {
        let translation = translate::function(func, Purpose::Run)?;
        let engine = upstream::engine(&translation.text)
            .map_err(|cause| Diagnostic::new(func.own_loc(), cause))?;
        for (name, address) in host::symbols() {
            // SAFETY: each is a function of the type with which the module declares it.
            unsafe { engine.register_symbol(name, address) };
        }
        // SAFETY: the engine wraps each function in a packed one of this name, and gives null if it
        // cannot link.
        let entry =
            unsafe { std::mem::transmute::<*mut (), Option<Packed>>(engine.lookup("_mlir_main")) };
        let tensors = |types: &[Type]| types.iter().filter_map(Type::as_tensor).cloned().collect();
        Ok(Self {
            entry: entry.ok_or_else(|| {
                Diagnostic::new(func.own_loc(), "MLIR's ExecutionEngine cannot link the code")
            })?,
            _engine: engine,
            inputs: tensors(&func.types(func.args(func.body()))),
            outputs: tensors(func.result_types()),
            failures: translation.failures,
        })
    }

    pub fn run(&self, arguments: &[Value], run: &Run) -> Result<Vec<Value<'static>>, RunError> {
        run.controls.poll()?;
        let mut words = self
            .descriptors(arguments)
            .ok_or(RunError::Failed("the arguments do not fit".into()))?;
        let mut results = vec![0; self.outputs.iter().map(descriptor_length).sum()];
        let addresses: Vec<_> =
            words.iter_mut().map(std::ptr::from_mut).chain([results.as_mut_ptr()]).collect();
        host::supervise(run, &self.failures, || {
            // SAFETY: the descriptors are those of live tensors of the function's types, and the
            // results have room.
            unsafe { (self.entry)(addresses.as_ptr()) };
            run.controls.poll()?;
            let mut rest = &results[..];
            let copy_next = |ty| {
                let descriptor = rest
                    .split_off(..descriptor_length(ty))
                    .expect("each result has its descriptor");
                // SAFETY: the code has just returned it, and its memory lives until this closure
                // ends.
                unsafe { copied(ty, descriptor) }
            };
            self.outputs.iter().map(copy_next).collect()
        })?
    }

    /// `None` unless the arguments have the function's types.
    fn descriptors(&self, arguments: &[Value]) -> Option<Vec<usize>> {
        let mut words = Vec::new();
        for (position, ty) in self.inputs.iter().enumerate() {
            let tensor = arguments.get(position)?.as_tensor()?;
            let shape = tensor.shape();
            let address = tensor.bytes().as_ptr().expose_provenance();
            let found = TensorType::fixed(
                tensor.element_type(),
                &Vec::from_iter(shape.iter().map(|&n| n as i64)),
            );
            ty.is_compatible(&found).then_some(())?;
            let stride = |axis: usize| {
                shape[axis + 1..].iter().fold(1usize, |all, &extent| all.wrapping_mul(extent))
            };
            words.extend(
                [address, address, 0]
                    .iter()
                    .chain(shape)
                    .copied()
                    .chain((0..shape.len()).map(stride)),
            );
        }
        Some(words)
    }
}

fn descriptor_length(ty: &TensorType) -> usize {
    HEADER + 2 * dims(ty).len()
}

/// # Safety
/// The descriptor must be that of a live, row-major buffer of this type.
unsafe fn copied(ty: &TensorType, descriptor: &[usize]) -> Result<Value<'static>, RunError> {
    let shape = &descriptor[HEADER..][..dims(ty).len()];
    let bytes = match byte_size(ty.element(), shape).ok_or_else(|| RunError::allocation(None))? {
        0 => &[],
        // SAFETY: the caller vouches for it.
        size => unsafe {
            std::slice::from_raw_parts(std::ptr::with_exposed_provenance(descriptor[1]), size)
        },
    };
    let tensor = Tensor::from_bytes(ty.element(), shape, bytes)
        .map_err(|error| RunError::Failed(error.to_string()))?;
    Ok(tensor.into_owned().into())
}

//! Reads safetensors files. The file is brought in as a model's is, and its arrays share that memory.

use std::path::Path;

use anyhow::{Context, Result, bail};
use safetensors::{Dtype, SafeTensors};
use tenon_ir::ElementType;
use tenon_runtime::host::Tensor;

use crate::{Arrays, Wish, array_called};

pub(crate) fn read(path: &Path, wish: impl Fn(&str) -> Wish) -> Result<Arrays> {
    let bytes = tenon_model_files::read_weights(path)?;
    let file = SafeTensors::deserialize(&bytes)
        .context("it is neither an .npz archive nor a sound safetensors file")?;
    let mut arrays = Arrays::new();
    for (name, view) in file.iter() {
        if let Wish::Read { .. } = wish(name) {
            let tensor = |element| {
                Ok(Tensor::from_shared(element, view.shape(), bytes.slice_ref(view.data()))?)
            };
            let array = element_type(view.dtype()).and_then(tensor);
            arrays.insert(name.to_owned(), array.with_context(|| array_called(name))?);
        }
    }
    // The library gives them in an order that changes from run to run.
    arrays.sort_keys();
    Ok(arrays)
}

fn element_type(dtype: Dtype) -> Result<ElementType> {
    Ok(match dtype {
        Dtype::BOOL => ElementType::Bool,
        Dtype::I8 => ElementType::I8,
        Dtype::I16 => ElementType::I16,
        Dtype::I32 => ElementType::I32,
        Dtype::I64 => ElementType::I64,
        Dtype::U8 => ElementType::U8,
        Dtype::U16 => ElementType::U16,
        Dtype::U32 => ElementType::U32,
        Dtype::U64 => ElementType::U64,
        Dtype::F8_E4M3 => ElementType::F8E4M3,
        Dtype::F8_E5M2 => ElementType::F8E5M2,
        Dtype::F8_E8M0 => ElementType::F8E8M0,
        Dtype::F16 => ElementType::F16,
        Dtype::BF16 => ElementType::BF16,
        Dtype::F32 => ElementType::F32,
        Dtype::F64 => ElementType::F64,
        Dtype::C64 => ElementType::C64,
        other => bail!("its element type {other} is not supported"),
    })
}

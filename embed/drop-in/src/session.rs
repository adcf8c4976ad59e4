//! A compiled model that takes inputs and describes itself as a session of ONNX Runtime does.

use std::path::Path;

use bytes::Bytes;
use rustc_hash::FxHashMap;
use tenon::{Controls, ErrorKind, Model, Outputs, Value};

use crate::{Code, Declaration, Error, Extent, Outline, Settings, ValueType, read_file};

/// Where an ONNX model is.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Path(&'a Path),
    Bytes(&'a [u8]),
}

pub struct Session {
    model: Model,
    outline: Outline,
    /// The position of each output, in the outline and in a run's results alike.
    positions: FxHashMap<String, usize>,
    /// The inputs that need more than the model's own checks. Most models have none.
    special_inputs: FxHashMap<String, Special>,
}

enum Special {
    /// It is declared a scalar. ONNX Runtime does not check that, so programs pass `[x]` too.
    Scalar,
    /// The settings give these sizes to these axes, which are open in the model.
    Overridden(Vec<(usize, usize)>),
}

impl Session {
    pub fn load(source: Source, settings: &Settings) -> Result<Self, Error> {
        let options = settings.options()?;
        let (bytes, path) = match source {
            Source::Path(path) => (read_file(path)?, Some(path)),
            Source::Bytes(bytes) => (Bytes::copy_from_slice(bytes), None),
        };
        let mut outline = Outline::decode(bytes.clone(), path)?;
        // A file is read again, since that finds its external data and lets its weights leave
        // memory. A pipe cannot be.
        let model = match path.filter(|path| path.is_file()) {
            Some(path) => {
                drop(bytes);
                options.load(path)?
            }
            None => options.load_bytes(bytes)?,
        };

        let declared = outline.outputs.iter().map(|output| output.name.as_str());
        if !declared.eq(model.outputs().iter().map(tenon::Port::name)) {
            return Err(Error::new(Code::Fail, "the model's file changed while it was loaded"));
        }
        let mut positions = FxHashMap::default();
        for (position, output) in outline.outputs.iter_mut().enumerate() {
            if output.ty.holds_maps() && output.labels.is_none() {
                return Err(Error::unsupported(format_args!(
                    "the maps of output {:?}, which no ZipMap of the main graph makes",
                    output.name
                )));
            }
            output.ty.refine(ValueType::of(&model.outputs()[position]));
            override_extents(output, settings)?;
            positions.insert(output.name.clone(), position);
        }

        let mut special_inputs = FxHashMap::default();
        for input in outline.inputs.iter_mut().chain(&mut outline.overridable) {
            let sizes = override_extents(input, settings)?;
            let shape = input.ty.as_tensor().and_then(|tensor| tensor.shape.as_ref());
            if shape.is_some_and(Vec::is_empty) {
                special_inputs.insert(input.name.clone(), Special::Scalar);
            } else if !sizes.is_empty() {
                special_inputs.insert(input.name.clone(), Special::Overridden(sizes));
            }
        }
        Ok(Self { model, outline, positions, special_inputs })
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The file's outline, with the overrides of the settings and the shapes that are inferred.
    pub fn outline(&self) -> &Outline {
        &self.outline
    }

    pub fn output_position(&self, name: &str) -> Result<usize, Error> {
        let unknown = || Error::invalid_argument(format!("the model has no output {name:?}"));
        self.positions.get(name).copied().ok_or_else(unknown)
    }

    /// Computes every output, as ONNX Runtime does whichever are asked for. An absent optional
    /// counts as left out.
    pub fn run(
        &self,
        mut inputs: Vec<(&str, Value)>,
        controls: &Controls,
    ) -> Result<Outputs, tenon::Error> {
        inputs.retain(|(_, value)| !matches!(value, Value::Optional(None)));
        for (name, value) in &mut inputs {
            let (Some(special), Value::Tensor(tensor)) = (self.special_inputs.get(*name), value)
            else {
                continue;
            };
            match special {
                Special::Scalar if tensor.len() == 1 => *tensor = tensor.part(0, &[])?,
                Special::Scalar => {}
                Special::Overridden(sizes) => {
                    let differs = |&&(axis, size): &&_| tensor.shape().get(axis) != Some(&size);
                    if let Some((axis, size)) = sizes.iter().find(differs) {
                        let message = format!(
                            "input {name:?} is {tensor:?}, but the session's options make the \
                             extent of axis {axis} {size}"
                        );
                        return Err(tenon::Error::new(ErrorKind::Input, message));
                    }
                }
            }
        }
        self.model.run_with(inputs, controls)
    }
}

/// Gives open extents the sizes that the settings have for them, and returns each axis and size.
fn override_extents(
    declaration: &mut Declaration,
    settings: &Settings,
) -> Result<Vec<(usize, usize)>, Error> {
    let shape = declaration.ty.as_tensor_mut().and_then(|tensor| tensor.shape.as_mut());
    let mut sizes = Vec::new();
    for (axis, extent) in shape.into_iter().flatten().enumerate() {
        if extent.size.is_none()
            && let Some(size) = settings.size_of(extent)?
        {
            *extent = Extent::of_size(Some(size));
            sizes.push((axis, size));
        }
    }
    Ok(sizes)
}

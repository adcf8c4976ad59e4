//! A compiled model, and the ways to call it.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use tenon_driver::{Program, Update};

use crate::outputs::names;
use crate::{Controls, Error, Options, Outputs, Port, Session, TensorMut, Value};

/// A compiled model. It is `Send + Sync`, clones share it, and the last one to drop frees its code
/// and memory.
#[derive(Clone)]
pub struct Model {
    program: Arc<Program>,
    /// Holds the variables of a model that writes any.
    own_session: Option<Arc<Session>>,
    output_names: Arc<[Box<str>]>,
}

impl Model {
    pub(crate) fn new(program: Program) -> Result<Self, Error> {
        let output_names = names(program.interface().outputs());
        let mut model = Self { program: program.into(), own_session: None, output_names };
        if !model.variables().is_empty() {
            model.own_session = Some(model.session(&[], &[])?.into());
        }
        Ok(model)
    }

    /// [`Options::load`] with the default options.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Options::new().load(path)
    }

    /// [`Options::load_bytes`] with the default options.
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Result<Self, Error> {
        Options::new().load_bytes(bytes)
    }

    /// The inputs, in the model's order.
    pub fn inputs(&self) -> &[Port] {
        self.program.interface().inputs()
    }

    /// The outputs, in the model's order. Their types are inferred or, if an input has a default,
    /// as declared.
    pub fn outputs(&self) -> &[Port] {
        self.program.interface().outputs()
    }

    /// The variables that a TensorFlow model writes, and reads again in a later run.
    pub fn variables(&self) -> &[Port] {
        self.program.interface().variables()
    }

    /// Whether its strings are UTF-8 text, as in ONNX, rather than any bytes, as in TensorFlow.
    /// Tenon holds no string to that.
    pub fn strings_are_text(&self) -> bool {
        self.program.interface().strings_are_text()
    }

    /// The inputs that `count` values without names stand for, by ONNX's convention.
    #[doc(hidden)]
    pub fn positional_inputs(&self, count: usize) -> Result<Vec<&Port>, Error> {
        self.program.interface().positional(count)
    }

    /// The model as it was imported, weights included, as IR text that [`Self::from_bytes`] loads.
    pub fn to_text(&self) -> Result<String, Error> {
        self.program.to_text()
    }

    /// Runs the model on named inputs, in any order. Element types are never converted.
    ///
    /// What a TensorFlow model writes to its variables lasts, and such a model's runs take turns.
    #[inline]
    pub fn run<'a>(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value<'a>>)>,
    ) -> Result<Outputs, Error> {
        self.run_with(inputs, &Controls::new())
    }

    /// As [`Self::run`], within bounds on time and memory.
    ///
    /// ```
    /// use std::time::Duration;
    /// use tenon::{Controls, ErrorKind, Model, Tensor};
    ///
    /// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../testdata/endless.mlir");
    /// let endless = Model::load(path)?;
    /// let controls = Controls::new().timeout(Duration::from_millis(10)).memory_limit(1 << 30);
    /// let error = endless.run_with([("go", Tensor::scalar(true))], &controls).unwrap_err();
    /// assert_eq!(error.kind(), ErrorKind::Deadline);
    /// assert!(endless.run([("go", Tensor::scalar(false))]).is_ok());
    /// # Ok::<(), tenon::Error>(())
    /// ```
    #[inline]
    pub fn run_with<'a>(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value<'a>>)>,
        controls: &Controls,
    ) -> Result<Outputs, Error> {
        let (outputs, update) = self.run_uncommitted(inputs, controls)?;
        if let Some(update) = update {
            update.commit();
        }
        Ok(outputs)
    }

    /// For a binding whose conversion of the outputs may still fail the run.
    #[doc(hidden)]
    #[inline]
    pub fn run_uncommitted<'a>(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value<'a>>)>,
        controls: &Controls,
    ) -> Result<(Outputs, Option<Update<'_>>), Error> {
        if let Some(session) = &self.own_session {
            let (outputs, update) = session.run_uncommitted(inputs, controls)?;
            return Ok((outputs, Some(update)));
        }
        let inputs = inputs.into_iter().map(|(name, value)| (name, value.into()));
        let values = self.program.run(inputs, controls)?;
        Ok((Outputs::new(self.output_names.clone(), values), None))
    }

    /// As [`Self::run_with`], but copies the named outputs into your buffers, so that the model
    /// reuses its own at once.
    ///
    /// Each buffer must have its output's element type and shape. After an error, no buffer has
    /// been written.
    ///
    /// ```
    /// use tenon::{Controls, Model, Tensor, TensorMut};
    ///
    /// let model = Model::from_bytes(
    ///     r#"func.func @main(%x: tensor<2xi32>) -> tensor<2xi32> attributes {inputs = ["x"], outputs = ["y"]} {
    ///          %y = core.neg %x : tensor<2xi32>
    ///          return %y : tensor<2xi32>
    ///        }"#,
    /// )?;
    /// let mut y = [0; 2];
    /// let x = Tensor::from_slice(&[2], &[3, -4])?;
    /// model.run_into([("x", x)], [("y", TensorMut::from_slice(&[2], &mut y)?)], &Controls::new())?;
    /// assert_eq!(y, [-3, 4]);
    /// # Ok::<(), tenon::Error>(())
    /// ```
    pub fn run_into<'a, 'b>(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value<'a>>)>,
        buffers: impl IntoIterator<Item = (impl AsRef<str>, TensorMut<'b>)>,
        controls: &Controls,
    ) -> Result<(), Error> {
        let (outputs, update) = self.run_uncommitted(inputs, controls)?;
        outputs.write_to(buffers)?;
        if let Some(update) = update {
            update.commit();
        }
        Ok(())
    }

    /// Starts a session. Each pair in `state` is an input, and the output that it takes in the next
    /// run.
    ///
    /// `initial` has first values for any of those inputs, and what it borrows is copied. The
    /// others start as their default, as zeros if their shape is fixed, or empty if they are
    /// caches, lists or optionals. Any other state is refused without a first value.
    ///
    /// A session also has its own copy of the [variables](Self::variables), as they were saved.
    ///
    /// ```
    /// use tenon::{Model, Tensor};
    ///
    /// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../testdata/decoder.mlir");
    /// let session = Model::load(path)?.session(&[("past", "present")], &[])?;
    /// for _ in 0..3 {
    ///     session.run([("x", Tensor::from_slice(&[1, 2, 1, 32], &[0.5f32; 64])?)])?;
    /// }
    /// assert_eq!(session.state()?.tensor("past")?.shape(), [1, 2, 3, 32]);
    /// # Ok::<(), tenon::Error>(())
    /// ```
    pub fn session(
        &self,
        state: &[(&str, &str)],
        initial: &[(&str, Value)],
    ) -> Result<Session, Error> {
        tenon_driver::Session::new(self.program.clone(), state, initial).map(Session::new)
    }

    /// Returns once the specialisation that is under way in the background, if any, is ready for
    /// use.
    ///
    /// One starts with the third run on the same shapes, so a server can warm up by three runs and
    /// this call.
    pub fn wait_for_specialization(&self) {
        self.program.wait_for_specialization();
    }

    /// Why a specialisation has failed, for shapes that the general code then answered. That costs
    /// only speed.
    pub fn specialization_fault(&self) -> Option<&Error> {
        self.program.specialization_fault()
    }

    /// Why the [cache](Options::cache) cannot be written, if a write has failed. That costs only
    /// the time of later loads.
    pub fn cache_fault(&self) -> Option<&str> {
        self.program.cache_fault()
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inputs: Vec<_> = self.inputs().iter().map(Port::name).collect();
        f.debug_struct("Model")
            .field("inputs", &inputs)
            .field("outputs", &self.output_names)
            .finish_non_exhaustive()
    }
}

//! A model with state that lasts from run to run.

use std::fmt;
use std::sync::Arc;

use tenon_driver::Update;

use crate::outputs::names;
use crate::{Controls, Error, Outputs, Value};

/// Runs a model and feeds some of its outputs back to its inputs, without a copy. It comes from
/// [`Model::session`](crate::Model::session), and keeps that model alive.
///
/// It is `Send + Sync`. The runs of one session take turns, and those of different sessions go on
/// side by side.
pub struct Session {
    session: tenon_driver::Session,
    state_names: Arc<[Box<str>]>,
    output_names: Arc<[Box<str>]>,
}

impl Session {
    pub(crate) fn new(session: tenon_driver::Session) -> Self {
        let state_names = names(session.state_ports());
        let output_names = names(session.output_ports());
        Self { session, state_names, output_names }
    }

    /// Runs the model on the inputs that are not state, and returns the outputs that are not. After
    /// an error, the state is as it was.
    pub fn run<'a>(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value<'a>>)>,
    ) -> Result<Outputs, Error> {
        self.run_with(inputs, &Controls::new())
    }

    /// As [`Self::run`], within bounds on time and memory. The wait for another thread's run counts
    /// as time, and the state as memory.
    pub fn run_with<'a>(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value<'a>>)>,
        controls: &Controls,
    ) -> Result<Outputs, Error> {
        let (outputs, update) = self.run_uncommitted(inputs, controls)?;
        update.commit();
        Ok(outputs)
    }

    /// For a binding whose conversion of the outputs may still fail the run.
    #[doc(hidden)]
    pub fn run_uncommitted<'a>(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value<'a>>)>,
        controls: &Controls,
    ) -> Result<(Outputs, Update<'_>), Error> {
        let inputs = inputs.into_iter().map(|(name, value)| (name, value.into()));
        let (values, update) = self.session.run(inputs, controls)?;
        Ok((Outputs::new(self.output_names.clone(), values), update))
    }

    /// The state after the last run that has ended, by the names of its inputs. Later runs do not
    /// change the values that this returns. For that a cache is copied, once between two runs, so
    /// this may run out of memory.
    pub fn state(&self) -> Result<Outputs, Error> {
        Ok(Outputs::new(self.state_names.clone(), self.session.state()?))
    }

    /// The names of the inputs that are state.
    pub fn state_names(&self) -> impl Iterator<Item = &str> {
        self.state_names.iter().map(|name| &**name)
    }

    /// Goes back to the initial state, at once. A run that is under way counts as having come
    /// before.
    pub fn reset(&self) {
        self.session.reset();
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session")
            .field("state", &self.state_names)
            .field("outputs", &self.output_names)
            .finish_non_exhaustive()
    }
}

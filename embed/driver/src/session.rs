//! Runs of one program that feed some outputs back to inputs.
//!
//! The state is replaced as a whole, once a run has succeeded, and its elements are never copied.
//! So a reader sees the state between two runs, and so does the child of a fork.

mod initial;
mod state;
mod turns;

use std::sync::{Arc, Mutex};

use tenon_runtime::host::{Controls, Value};
use tenon_runtime::process::{lock, without_fork};

use self::initial::Initial;
use self::state::State;
use self::turns::{Turn, Turns};
use crate::error::{Error, ErrorKind};
use crate::interface::Arguments;
use crate::port::Port;
use crate::program::Program;

/// An input and the output that feeds it, by their positions in the interface.
#[derive(Clone, Copy)]
struct Feedback {
    input: usize,
    output: usize,
}

/// A program with state. Any number of threads may use it, and their runs take turns.
pub struct Session {
    program: Arc<Program>,
    /// In the order of a state's values.
    feedbacks: Vec<Feedback>,
    /// For each output of the program, whether it is state.
    is_fed_back: Vec<bool>,
    initial: Initial,
    /// Locked only for a moment and within `without_fork`, so never in the child of a fork.
    current: Mutex<Arc<State>>,
    turns: Turns,
}

impl Session {
    /// `state` pairs inputs with the outputs that feed them. `initial` has first values for any of
    /// those inputs.
    pub fn new(
        program: Arc<Program>,
        state: &[(&str, &str)],
        initial: &[(&str, Value)],
    ) -> Result<Self, Error> {
        let interface = program.interface();
        let mut feedbacks = Vec::<Feedback>::new();
        let mut is_fed_back = vec![false; interface.outputs().len()];
        for &(input_name, output_name) in state {
            let input = interface.input_position(input_name)?;
            let output = interface.output_position(output_name)?;
            if feedbacks.iter().any(|feedback| feedback.input == input) {
                return Err(Error::input(format!("state {input_name:?} is named twice")));
            }
            let input_port = &interface.inputs()[input];
            let output_port = &interface.outputs()[output];
            if !input_port.may_take(output_port) {
                return Err(Error::input(format!(
                    "state {input_name:?} takes {input_port}, \
                     but output {output_name:?} is {output_port}"
                )));
            }
            feedbacks.push(Feedback { input, output });
            is_fed_back[output] = true;
        }
        let initial = Initial::new(&program, &feedbacks, initial)?;
        let current = Mutex::new(initial.state());
        Ok(Self { program, feedbacks, is_fed_back, initial, current, turns: Turns::default() })
    }

    /// The inputs that are state, in the order of [`Self::state`].
    pub fn state_ports(&self) -> impl Iterator<Item = &Port> {
        self.feedbacks.iter().map(|feedback| &self.program.interface().inputs()[feedback.input])
    }

    /// The outputs that are not state, in the order of a run's results.
    pub fn output_ports(&self) -> impl Iterator<Item = &Port> {
        let ports = self.program.interface().outputs().iter().zip(&self.is_fed_back);
        ports.filter(|&(_, &is_fed_back)| !is_fed_back).map(|(port, _)| port)
    }

    /// The values that the next run will start from. It does not wait for one that is under way.
    pub fn state(&self) -> Vec<Value<'static>> {
        self.current().values.clone()
    }

    /// Goes back to the initial state. A run that is under way counts as having come before.
    pub fn reset(&self) {
        let initial = self.initial.state();
        let old = without_fork(|| std::mem::replace(&mut *lock(&self.current), initial));
        // Freeing may take long, so it is left until forks and readers need not wait for it.
        drop(old);
    }

    /// The results that are not state, and the change of state, which the caller has yet to commit.
    pub fn run<'a, N: AsRef<str>>(
        &self,
        inputs: impl Iterator<Item = (N, Value<'a>)>,
        controls: &Controls,
    ) -> Result<(Vec<Value<'static>>, Update<'_>), Error> {
        // The wait for a turn counts against the timeout.
        let controls = controls.started();
        let interface = self.program.interface();
        let mut arguments = Arguments::new();
        interface.bind_some(inputs, &mut arguments)?;

        let turn = self.turns.take(&controls)?;
        let old = self.current();
        for (feedback, value) in self.feedbacks.iter().zip(&old.values) {
            if arguments[feedback.input].replace(value.clone()).is_some() {
                let name = interface.inputs()[feedback.input].name();
                return Err(Error::input(format!(
                    "input {name:?} is the session's state, so it cannot be given to a run"
                )));
            }
        }
        interface.fill(&mut arguments)?;
        controls.admit(0, old.bytes).map_err(|error| {
            error.map_message(|cause| format!("the session's state is too large: {cause}"))
        })?;

        let results = self
            .program
            .run_with_state(&mut arguments, &controls, old.bytes, old.has_steady_shapes)
            .map_err(|error| self.initial.explain(error, &old))?;
        let new = old.followed_by(self.next_values(&results)?).into();
        let results = results.into_iter().zip(&self.is_fed_back);
        let results = results.filter(|&(_, &is_fed_back)| !is_fed_back).map(|(value, _)| value);
        Ok((results.collect(), Update { current: &self.current, old, new, _turn: turn }))
    }

    fn current(&self) -> Arc<State> {
        without_fork(|| lock(&self.current).clone())
    }

    /// The results that are state. One that its input would refuse fails this run, or else no later
    /// run could succeed.
    fn next_values(&self, results: &[Value<'static>]) -> Result<Vec<Value<'static>>, Error> {
        let interface = self.program.interface();
        let mut values = Vec::with_capacity(self.feedbacks.len());
        for feedback in &self.feedbacks {
            let port = &interface.inputs()[feedback.input];
            let mut value = results[feedback.output].clone();
            if let Err(cause) = port.admit(&mut value) {
                let output = interface.outputs()[feedback.output].name();
                let input = port.name();
                let message = format!("output {output:?} cannot become state {input:?}: {cause}");
                return Err(Error::new(ErrorKind::Failed, message));
            }
            values.push(value);
        }
        Ok(values)
    }
}

/// The change of state that a run has computed. No other run of the session starts while it exists,
/// and dropping it leaves the state as it was.
#[must_use]
pub struct Update<'s> {
    current: &'s Mutex<Arc<State>>,
    old: Arc<State>,
    new: Arc<State>,
    _turn: Turn<'s>,
}

impl Update<'_> {
    /// The values of the new state.
    pub fn values(&self) -> &[Value<'static>] {
        &self.new.values
    }

    /// Makes it the session's state, unless that has been reset since the run began.
    pub fn commit(self) {
        without_fork(|| {
            let mut current = lock(self.current);
            if Arc::ptr_eq(&current, &self.old) {
                *current = self.new.clone();
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use tenon_runtime::host::Tensor;

    use super::*;
    use crate::{Settings, Specialize};

    fn program(text: &str, specialize: Specialize) -> Arc<Program> {
        let source = tenon_ir::text::parse("test", text).unwrap();
        Program::new(source, Settings { specialize, ..Settings::default() }).unwrap().into()
    }

    fn decoder(specialize: Specialize) -> Session {
        let program = program(include_str!("../../testdata/decoder.mlir"), specialize);
        Session::new(program, &[("past", "present")], &[]).unwrap()
    }

    fn append(session: &Session, steps: usize) -> Update<'_> {
        let x = Tensor::from_vec(&[1, 2, steps, 32], vec![1.0f32; steps * 64]).unwrap();
        session.run([("x", x.into())].into_iter(), &Controls::new()).unwrap().1
    }

    fn address(values: &[Value]) -> *const u8 {
        values[0].as_tensor().unwrap().bytes().as_ptr()
    }

    #[test]
    fn only_a_state_whose_shapes_stay_is_specialised_for() {
        for specialize in [Specialize::Eager, Specialize::Background] {
            let session = decoder(specialize);
            // Each length recurs, as it does from one text to the next.
            for _ in 0..=Program::RECURRENCES {
                session.reset();
                for _ in 0..4 {
                    append(&session, 1).commit();
                }
            }
            session.program.wait_for_specialization();
            assert_eq!(session.program.variant_count(), 1);

            for _ in 0..=Program::RECURRENCES {
                append(&session, 0).commit();
            }
            session.program.wait_for_specialization();
            assert_eq!(session.program.variant_count(), 2);
        }
    }

    #[test]
    fn an_output_becomes_the_state_where_it_lies_but_only_by_a_commit() {
        let session = decoder(Specialize::Off);
        let initial = session.state();
        drop(append(&session, 1));
        assert_eq!(session.state(), initial);

        let update = append(&session, 1);
        let output = address(update.values());
        update.commit();
        assert_eq!(address(&session.state()), output);
    }

    #[test]
    fn a_reset_outlasts_a_run_that_began_before_it() {
        let session = decoder(Specialize::Off);
        let initial = session.state();
        let update = append(&session, 1);
        session.reset();
        update.commit();
        assert_eq!(session.state(), initial);
    }
}

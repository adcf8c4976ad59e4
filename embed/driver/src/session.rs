//! Runs of one program that feed some outputs back to inputs.
//!
//! State that the model changes only in part is held in *caches*, which native code changes in
//! place. Any other is replaced by its output, where that lies. Either way a run's changes count
//! all at once, when it has succeeded. So a reader sees the state between two runs, and so does the
//! child of a fork.

mod initial;
mod state;
mod turns;

use std::sync::{Arc, Mutex};

use tenon_passes::Feedback;
use tenon_runtime::host::{Cache, Controls, Transaction, Value};
use tenon_runtime::process::{lock, without_fork};

use self::initial::Initial;
use self::state::{Held, InputTypes, State, tensor_type};
use self::turns::{Turn, Turns};
use crate::error::{Error, ErrorKind};
use crate::interface::Arguments;
use crate::port::Port;
use crate::program::Program;
use crate::request::{Outlook, Step};
use crate::variant::Variant;

/// A program with state. Any number of threads may use it, and their runs take turns.
pub struct Session {
    program: Arc<Program>,
    /// By positions in the interface, and in the order of a state's values.
    feedbacks: Vec<Feedback>,
    /// Those of them that may become caches.
    cacheable: Vec<Feedback>,
    /// For each input of the program, whether it is state.
    is_state: Vec<bool>,
    /// For each output, a position among the feedbacks if it is state.
    fed_back: Vec<Option<usize>>,
    initial: Initial,
    /// Locked only within `without_fork`, so never in the child of a fork. Its caches are committed
    /// and read only under this lock.
    current: Mutex<Arc<State>>,
    turns: Turns,
}

impl Session {
    /// `state` pairs inputs with the outputs that feed them. `initial` has first values for any of
    /// those inputs, and for the program's variables, which are state in every session.
    pub fn new(
        program: Arc<Program>,
        state: &[(&str, &str)],
        initial: &[(&str, Value)],
    ) -> Result<Self, Error> {
        let interface = program.interface();
        let mut feedbacks = Vec::new();
        let mut is_state = vec![false; interface.arguments().len()];
        let mut fed_back = vec![None; interface.results().len()];
        for &(input_name, output_name) in state {
            let input = interface.input_position(input_name)?;
            let output = interface.output_position(output_name)?;
            if input >= interface.inputs().len() {
                return Err(Error::input(format!("{input_name:?} is a variable, and no input")));
            }
            if is_state[input] {
                return Err(Error::input(format!("state {input_name:?} is named twice")));
            }
            let input_port = &interface.arguments()[input];
            let output_port = &interface.results()[output];
            if input_port.is_complex() || output_port.is_complex() {
                return Err(Error::input(format!("state {input_name:?} cannot be complex")));
            }
            if !input_port.may_take(output_port) {
                return Err(Error::input(format!(
                    "state {input_name:?} takes {input_port}, \
                     but output {output_name:?} is {output_port}"
                )));
            }
            is_state[input] = true;
            fed_back[output] = Some(feedbacks.len());
            feedbacks.push(Feedback { argument: input, result: output });
        }
        for variable in 0..interface.variables().len() {
            let argument = interface.inputs().len() + variable;
            let result = interface.outputs().len() + variable;
            is_state[argument] = true;
            fed_back[result] = Some(feedbacks.len());
            feedbacks.push(Feedback { argument, result });
        }
        let initial = Initial::new(&program, &feedbacks, initial)?;
        let cacheable = feedbacks.iter().copied().filter(|&it| program.may_cache(it)).collect();
        let current = Mutex::new(initial.state());
        let turns = Turns::default();
        let session =
            Self { program, feedbacks, cacheable, is_state, fed_back, initial, current, turns };

        let types = session.input_types(&[], &session.current());
        let step = Step { feedbacks: &session.cacheable, types: &types, outlook: Outlook::Unknown };
        session.program.prepare(step)?;
        Ok(session)
    }

    /// The inputs that are state, in the order of [`Self::state`].
    pub fn state_ports(&self) -> impl Iterator<Item = &Port> {
        self.feedbacks
            .iter()
            .map(|feedback| &self.program.interface().arguments()[feedback.argument])
    }

    /// The outputs that are not state, in the order of a run's results.
    pub fn output_ports(&self) -> impl Iterator<Item = &Port> {
        let ports = self.program.interface().results().iter().zip(&self.fed_back);
        ports.filter(|(_, fed_back)| fed_back.is_none()).map(|(port, _)| port)
    }

    /// The values that the next run will start from. It does not wait for one that is under way.
    pub fn state(&self) -> Result<Vec<Value<'static>>, Error> {
        without_fork(|| lock(&self.current).held.iter().map(|held| Ok(held.to_value()?)).collect())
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
        let mut arguments = Arguments::new();
        self.program.interface().bind_some(inputs, &mut arguments)?;

        let turn = self.turns.take(&controls)?;
        let old = self.current();
        self.complete(&mut arguments, &old)?;
        controls.admit(0, old.bytes()).map_err(|error| {
            error.map_message(|cause| format!("the session's state is too large: {cause}"))
        })?;

        let types = self.input_types(&arguments, &old);
        let (recurring, outlook) = self.outlook(&types, &old);
        let step = Step { feedbacks: &self.cacheable, types: &recurring, outlook };
        let run = |variant: &Variant, arguments: &mut Arguments| {
            let (transactions, bytes) = self.hand_over(&old, variant, arguments, &controls)?;
            let values =
                self.program.execute(variant, arguments, &transactions, bytes, &controls)?;
            Ok((all_results(variant, values, &transactions), transactions))
        };
        let (results, transactions) = self
            .program
            .with_variant(&mut arguments, step, &controls, run)
            .map_err(|error| self.initial.explain(error, &old))?;

        let new = State { held: self.next_state(&results)?, last_types: Some(types) }.into();
        let mut outputs = Vec::new();
        for (result, fed_back) in results.into_iter().zip(&self.fed_back) {
            if let (Held::Value(value), None) = (result, fed_back) {
                outputs.push(value);
            }
        }
        for (port, output) in self.output_ports().zip(&mut outputs) {
            port.present(output)?;
        }
        Ok((outputs, Update { current: &self.current, old, new, transactions, _turn: turn }))
    }

    fn current(&self) -> Arc<State> {
        without_fork(|| lock(&self.current).clone())
    }

    /// Adds the state that is no cache to the arguments, and sees that no other input is missing.
    fn complete(&self, arguments: &mut Arguments, state: &State) -> Result<(), Error> {
        let interface = self.program.interface();
        for (feedback, held) in self.feedbacks.iter().zip(&state.held) {
            let argument = &mut arguments[feedback.argument];
            if argument.is_some() {
                let name = interface.arguments()[feedback.argument].name();
                return Err(Error::input(format!(
                    "input {name:?} is the session's state, so it cannot be given to a run"
                )));
            }
            if let Held::Value(value) = held {
                *argument = Some(value.clone());
            }
        }
        interface.fill(arguments, |position| self.is_state[position])
    }

    fn input_types(&self, arguments: &[Option<Value>], state: &State) -> InputTypes {
        let mut types = vec![None; self.is_state.len()];
        for (position, argument) in arguments.iter().enumerate() {
            if !self.is_state[position] {
                types[position] = argument.as_ref().and_then(tensor_type);
            }
        }
        for (feedback, held) in self.feedbacks.iter().zip(&state.held) {
            types[feedback.argument] = held.tensor_type();
        }
        types
    }

    /// The extents that a run with these `types` is expected to share with later ones.
    ///
    /// Each length of a growing cache recurs from one text to the next, but code for it would serve
    /// a single step, and evict code that serves many.
    fn outlook(&self, types: &InputTypes, state: &State) -> (InputTypes, Outlook) {
        let Some(last_types) = &state.last_types else {
            // Only a run can show that an open shape stays.
            let is_open = self.state_ports().any(Port::is_dynamic);
            return (types.clone(), if is_open { Outlook::Unknown } else { Outlook::Steady });
        };
        // A cache of fixed size fills up all the same, and a mask grows with it.
        let has_caches = state.held.iter().any(|held| matches!(held, Held::Cache { .. }));
        let may_grow = |position: &usize| has_caches || self.is_state[*position];
        if (0..types.len()).filter(may_grow).all(|at| types[at] == last_types[at]) {
            return (types.clone(), Outlook::Steady);
        }
        let mut recurring = types.clone();
        for (ty, last) in recurring.iter_mut().zip(last_types) {
            if let (Some(ty), Some(last)) = (ty, last)
                && let Some(in_common) = ty.join(last)
            {
                *ty = in_common;
            }
        }
        (recurring, Outlook::Growing)
    }

    /// Puts the state in the form that a variant takes: as arguments, or as caches. The result is a
    /// transaction on each of those, and the bytes that all the state takes.
    fn hand_over(
        &self,
        state: &State,
        variant: &Variant,
        arguments: &mut Arguments,
        controls: &Controls,
    ) -> Result<(Vec<Transaction>, usize), Error> {
        let mut cached_as = vec![None; self.feedbacks.len()];
        for (number, cached) in variant.caches().iter().enumerate() {
            let position = self.fed_back[cached.result].expect("only state becomes a cache");
            cached_as[position] = Some((number, cached.axis));
        }

        let mut bytes = state.bytes();
        let mut caches = vec![None; variant.caches().len()];
        for ((feedback, held), cached_as) in self.feedbacks.iter().zip(&state.held).zip(cached_as) {
            if let Held::Cache { cache, .. } = held {
                if let Some((number, axis)) = cached_as
                    && axis == cache.growth_axis()
                {
                    caches[number] = Some(cache.clone());
                    continue;
                }
                // Compilations may differ in what they keep in caches, and to change takes a copy.
                controls.admit(bytes, held.bytes())?;
                bytes += held.bytes();
                arguments[feedback.argument] = Some(held.to_value()?);
            }
            if let Some((number, axis)) = cached_as {
                let Some(Value::Tensor(tensor)) = arguments[feedback.argument].take() else {
                    unreachable!("only a tensor is compiled to be a cache");
                };
                // It borrows nothing, so this is no copy.
                caches[number] = Some(Cache::new(tensor.into_owned(), axis).into());
            }
        }
        Ok((caches.into_iter().flatten().map(Transaction::begin).collect(), bytes))
    }

    /// The results that are state. One that its input would refuse fails this run, or else no later
    /// run could succeed.
    fn next_state(&self, results: &[Held]) -> Result<Vec<Held>, Error> {
        let interface = self.program.interface();
        let mut state = Vec::with_capacity(self.feedbacks.len());
        for feedback in &self.feedbacks {
            let port = &interface.arguments()[feedback.argument];
            let mut held = results[feedback.result].clone();
            let admitted = match &mut held {
                Held::Value(value) => port.admit(value),
                Held::Cache { ty, .. } => port.admit_type(ty),
            };
            if let Err(cause) = admitted {
                let output = interface.results()[feedback.result].name();
                let input = port.name();
                let message = format!("output {output:?} cannot become state {input:?}: {cause}");
                return Err(Error::new(ErrorKind::Failed, message));
            }
            state.push(held);
        }
        Ok(state)
    }
}

/// One for each output: the values that a variant has returned, and between them its caches.
fn all_results(
    variant: &Variant,
    values: Vec<Value<'static>>,
    transactions: &[Transaction],
) -> Vec<Held> {
    let mut caches = vec![None; values.len() + transactions.len()];
    for (cached, transaction) in variant.caches().iter().zip(transactions) {
        caches[cached.result] = Some(Held::of_cache(transaction));
    }
    let mut values = values.into_iter().map(Held::Value);
    caches.into_iter().filter_map(|cache| cache.or_else(|| values.next())).collect()
}

/// The change of state that a run has computed. No other run of the session starts while it exists,
/// and dropping it leaves the state as it was.
#[must_use]
pub struct Update<'s> {
    current: &'s Mutex<Arc<State>>,
    old: Arc<State>,
    new: Arc<State>,
    /// They come before the turn, so that they are rolled back before that ends.
    transactions: Vec<Transaction>,
    _turn: Turn<'s>,
}

impl Update<'_> {
    /// The values of the new state that may share memory with the run's outputs. No cache does.
    pub fn values(&self) -> impl Iterator<Item = &Value<'static>> {
        self.new.held.iter().filter_map(|held| match held {
            Held::Value(value) => Some(value),
            Held::Cache { .. } => None,
        })
    }

    /// The memory that the session's state takes once this is committed.
    pub fn state_bytes(&self) -> usize {
        self.new.bytes()
    }

    /// Makes it the session's state, unless that has been reset since the run began.
    pub fn commit(mut self) {
        without_fork(|| {
            let mut current = lock(self.current);
            if Arc::ptr_eq(&current, &self.old) {
                for transaction in &mut self.transactions {
                    transaction.commit();
                }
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

    #[test]
    fn a_growing_state_is_specialised_for_once_with_its_length_left_open() {
        let session = decoder(Specialize::Eager);
        // The general code, and that with a cache.
        assert_eq!(session.program.variant_count(), 2);
        // Each length recurs, as it does from one text to the next.
        for _ in 0..=Program::RECURRENCES {
            session.reset();
            for _ in 0..4 {
                append(&session, 1).commit();
            }
        }
        assert_eq!(session.program.variant_count(), 3);
        assert_eq!(session.program.specialization_fault(), None);
    }

    #[test]
    fn only_a_long_text_or_a_state_whose_shapes_stay_is_specialised_for_in_the_background() {
        for (steps, runs) in [(1, 1100), (0, 2 + Program::RECURRENCES)] {
            let session = decoder(Specialize::Background);
            for _ in 0..20 {
                append(&session, 1).commit();
            }
            session.program.wait_for_specialization();
            assert_eq!(session.program.variant_count(), 2);

            for _ in 0..runs {
                append(&session, steps).commit();
            }
            session.program.wait_for_specialization();
            assert_eq!(session.program.variant_count(), 3);
        }
    }

    #[test]
    fn an_output_becomes_the_state_where_it_lies_but_only_by_a_commit() {
        let program = program(include_str!("../../testdata/tally.mlir"), Specialize::Off);
        let session = Session::new(program, &[("count", "next")], &[]).unwrap();
        let count = || {
            let inputs = [("stall", Tensor::scalar(false).into())];
            session.run(inputs.into_iter(), &Controls::new()).unwrap().1
        };
        let address = |value: &Value| value.as_tensor().unwrap().bytes().as_ptr();
        let initial = session.state();
        drop(count());
        assert_eq!(session.state(), initial);

        let update = count();
        let output = address(update.values().next().unwrap());
        update.commit();
        assert_eq!(address(&session.state().unwrap()[0]), output);
    }

    #[test]
    fn a_change_to_a_cache_shows_only_once_it_is_committed() {
        let session = decoder(Specialize::Off);
        append(&session, 1).commit();
        let update = append(&session, 2);
        let before = session.state().unwrap();
        assert_eq!(before[0].as_tensor().unwrap().shape(), [1, 2, 1, 32]);
        drop(update);
        assert_eq!(session.state().unwrap(), before);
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

//! Models with state that lasts from run to run.

use std::ffi::c_char;

use tenon::{Model, Port, Session};

use crate::error::{TenonError, TenonStatus, report};
use crate::model::TenonModel;
use crate::pointers::{array, create, free, object, text};
use crate::run::{TenonControls, TenonOutputs, TenonTensor, read_controls, read_values};

/// One piece of a session's state: an input, and the output that it takes in the next run.
#[repr(C)]
pub struct TenonState {
    pub input: *const c_char,
    pub output: *const c_char,
}

/// A model with state. Many threads may use it at once, and their runs take turns.
pub struct TenonSession {
    session: Session,
    model: Model,
}

/// Makes a session, which keeps the model alive even after `tenon_model_free`.
///
/// `initial` is copied, and has first values for any of the state's inputs. The others start as
/// their default, as zeros if their shape is fixed, or empty if they are caches, lists or
/// optionals.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tenon_session_new(
    model: *const TenonModel,
    state: *const TenonState,
    state_count: usize,
    initial: *const TenonTensor,
    initial_count: usize,
    session: *mut *mut TenonSession,
    error: *mut TenonError,
) -> TenonStatus {
    // SAFETY: the header's contract.
    unsafe {
        let make = || {
            let model = &object(model, "model")?.model;
            let mut pairs = Vec::new();
            for pair in array(state, state_count, "state")? {
                let input = text(pair.input, "the input of a state")?;
                let output = text(pair.output, "the output of a state")?;
                pairs.push((input, output));
            }
            let initial = read_values(model, array(initial, initial_count, "initial")?, |_| true)?;
            Ok(TenonSession { session: model.session(&pairs, &initial)?, model: model.clone() })
        };
        report(error, || create(session, "session", make))
    }
}

/// As `tenon_run`, without the state's inputs and outputs. The state counts against the memory
/// limit.
///
/// After a failure, `*outputs` is null and the state is as it was.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tenon_session_run(
    session: *const TenonSession,
    inputs: *const TenonTensor,
    input_count: usize,
    controls: *const TenonControls,
    outputs: *mut *mut TenonOutputs,
    error: *mut TenonError,
) -> TenonStatus {
    // SAFETY: the header's contract.
    unsafe {
        let run = || {
            let TenonSession { session, model } = object(session, "session")?;
            let may_be_left_out = |port: &Port| {
                port.is_optional() || session.state_names().any(|name| name == port.name())
            };
            let values =
                read_values(model, array(inputs, input_count, "inputs")?, may_be_left_out)?;
            // Only a name could fail this after the run, and loading has checked those.
            TenonOutputs::new(session.run_with(values, &read_controls(controls))?)
        };
        report(error, || create(outputs, "outputs", run))
    }
}

/// The state, under the names of its inputs and in the order of `tenon_session_new`.
///
/// Later runs do not change it, for which a cache is copied. Free it with `tenon_outputs_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tenon_session_state(
    session: *const TenonSession,
    state: *mut *mut TenonOutputs,
    error: *mut TenonError,
) -> TenonStatus {
    // SAFETY: the header's contract.
    unsafe {
        let read = || TenonOutputs::new(object(session, "session")?.session.state()?);
        report(error, || create(state, "state", read))
    }
}

/// Goes back to the initial state. A run that is under way counts as having come before.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tenon_session_reset(session: *const TenonSession) {
    // SAFETY: the header's contract.
    if let Some(handle) = unsafe { session.as_ref() } {
        handle.session.reset();
    }
}

/// Frees a session, once no call on it is under way. What it has handed out stays valid. `session`
/// may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tenon_session_free(session: *mut TenonSession) {
    // SAFETY: the header's contract.
    unsafe { free(session) }
}

//! The search for the first inner tensor that differs.
//!
//! Together, a model's tensors can take far more memory than a run does. So they are compared a
//! window at a time, in their order. Their sizes are not known before a run: a window that passes
//! the limit on memory is halved, and the one after a window that fits is twice as long.

use std::io::Write;

use anyhow::Result;
use tenon::ErrorKind;
use tenon_cases::Named;
use tenon_drop_in::{InnerValue, inner_values, read_file};

use super::Compare;
use super::peer::Peer;
use crate::printable;

/// The tensors in the first window.
const FIRST_WINDOW: usize = 64;
/// The memory of a run that gives a window, unless `--memory-limit` says otherwise.
const DEFAULT_LIMIT: usize = 256 << 20;

impl Compare {
    pub(super) fn print_first_difference(
        &self,
        peer: &Peer,
        inputs: &Named,
        out: &mut dyn Write,
    ) -> Result<()> {
        let Some((tensor, difference)) = self.find_first_difference(peer, inputs)? else {
            return Ok(writeln!(
                out,
                "\nWith the inner tensors as outputs, all agree. So the difference comes from how \
                 one runtime fuses nodes: try --numerics strict."
            )?);
        };
        let InnerValue { name, node, operator } = tensor;
        let operator = printable(&operator);
        writeln!(
            out,
            "\nThe first tensor that differs is {name:?}, of the {operator} node {node:?}."
        )?;
        Ok(writeln!(out, "It {difference:#}.")?)
    }

    fn find_first_difference(
        &self,
        peer: &Peer,
        inputs: &Named,
    ) -> Result<Option<(InnerValue, anyhow::Error)>> {
        let inner = inner_values(read_file(&self.path)?)?;
        let mut rest = inner.as_slice();
        let mut length = FIRST_WINDOW;
        let mut limit = DEFAULT_LIMIT;
        while !rest.is_empty() {
            let (window, later) = rest.split_at(length.min(rest.len()));
            let names = window.iter().map(|tensor| tensor.name.as_str());
            let model = self.engine.for_any_model()?.fetch(names).load(&self.path)?;
            let can_shrink = window.len() > 1;
            let mut controls = self.engine.controls();
            if can_shrink && !self.engine.limits_memory() {
                controls = controls.memory_limit(limit);
            }

            // A window may need only some of the inputs.
            let is_needed = |name: &str| model.inputs().iter().any(|port| port.name() == name);
            let needed = inputs.iter().filter(|(name, _)| is_needed(name));
            let needed = needed.map(|(name, value)| (name, value.view()));
            let ours = match model.run_with(needed, &controls) {
                Err(error) if can_shrink && error.kind() == ErrorKind::OutOfMemory => {
                    length = window.len() / 2;
                    if length == 1 {
                        // The run itself needs about the limit, which leaves no room for a window.
                        limit = limit.saturating_mul(2);
                    }
                    continue;
                }
                outcome => outcome?,
            };

            let theirs = peer.fetch(model.outputs())?;
            for (tensor, (_, value)) in window.iter().zip(ours.iter()) {
                if let Some(right) = theirs.get(&tensor.name)
                    && let Err(difference) = self.agreement.check(value, right)
                {
                    return Ok(Some((tensor.clone(), difference)));
                }
            }
            rest = later;
            length = window.len() * 2;
        }
        Ok(None)
    }
}

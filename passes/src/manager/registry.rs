//! Passes by name.

use std::collections::BTreeMap;

use super::Pass;
use super::pass::Body;

/// The passes that a [`Pipeline`](super::Pipeline) may name. The default has none.
#[derive(Clone, Default)]
pub struct Registry {
    passes: BTreeMap<&'static str, Pass>,
}

impl Registry {
    /// Adds a pass, in place of any other of its name. A sequence brings its passes along.
    pub fn add(&mut self, pass: Pass) {
        if let Body::Sequence(members) = &pass.body {
            for member in members {
                self.add(member.clone());
            }
        }
        self.passes.insert(pass.name(), pass);
    }

    /// The pass of this name, or a message that suggests what was meant.
    pub fn find(&self, name: &str) -> Result<&Pass, String> {
        let hint = || suggestion(name, self.passes.keys().copied());
        self.passes.get(name).ok_or_else(|| format!("unknown pass '{name}'{}", hint()))
    }

    /// In order of name.
    pub fn passes(&self) -> impl Iterator<Item = &Pass> {
        self.passes.values()
    }
}

/// `; did you mean 'x'?`, if a candidate is close to `typed`.
pub(super) fn suggestion<'a>(typed: &str, candidates: impl Iterator<Item = &'a str>) -> String {
    let closest =
        candidates.map(|candidate| (strsim::osa_distance(typed, candidate), candidate)).min();
    match closest {
        Some((distance, candidate)) if distance <= typed.len().div_ceil(3) => {
            format!("; did you mean '{candidate}'?")
        }
        _ => String::new(),
    }
}

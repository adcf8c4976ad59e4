//! Tenon's own passes, and the order in which a model goes through them.

use crate::{
    Pass, Registry, bufferize, canonicalize, cse, dce, expand_for_export, fuse, inline,
    introduce_caches, legalize, licm, lower_to_loops, schedule, shape_inference, vectorize,
};

/// From a source dialect, or from `core` as text has it, to optimised `core`.
fn to_core() -> Vec<Pass> {
    vec![
        legalize::pass(),
        inline::pass(),
        canonicalize::pass(),
        cse::pass(),
        licm::pass(),
        // The manager skips this one unless the function has changed since the first.
        canonicalize::pass(),
    ]
}

/// From `core` to what the code generator takes.
fn to_loops() -> Vec<Pass> {
    vec![
        introduce_caches::pass(),
        fuse::pass(),
        bufferize::pass(),
        lower_to_loops::pass(),
        vectorize::pass(),
        schedule::pass(),
    ]
}

/// A place in the default pipeline for a pass of another crate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExtensionPoint {
    /// Before `legalize`. The pass sees the ops of the model's file.
    Source,
    /// After the first `canonicalize`. The pass sees `core` in canonical form, and `cse`, `licm`
    /// and `canonicalize` tidy up after it.
    Core,
}

impl ExtensionPoint {
    /// The pass of [`to_core`] that follows it.
    fn next_pass(self) -> &'static str {
        match self {
            Self::Source => "legalize",
            Self::Core => "cse",
        }
    }
}

impl Registry {
    /// The name of the sequence that every model goes through: [`Self::TO_CORE`], then
    /// [`Self::TO_LOOPS`].
    pub const DEFAULT_PIPELINE: &str = "default-pipeline";
    /// The name of its first half, after which the interpreter and the exports take over.
    pub const TO_CORE: &str = "to-core";
    /// The name of its second half.
    pub const TO_LOOPS: &str = "to-loops";

    /// Every pass of this crate, and no source dialect.
    pub fn standard() -> Self {
        let mut registry = Self::default();
        let to_core = to_core();
        let to_loops = to_loops();
        registry.add(dce::pass());
        registry.add(expand_for_export::pass());
        registry.add(shape_inference::pass());
        for pass in to_core.iter().chain(&to_loops) {
            registry.add(pass.clone());
        }
        registry.add_default_pipeline(to_core, to_loops);
        registry
    }

    /// Adds a pass, and puts it into the default pipeline after those that are already at this
    /// point. What it leaves is always verified.
    ///
    /// # Panics
    /// Unless the registry began as [`Self::standard`].
    pub fn add_at(&mut self, point: ExtensionPoint, pass: Pass) {
        let members = |half| self.find(half).expect("the registry is standard").members().to_vec();
        let mut to_core = members(Self::TO_CORE);
        let to_loops = members(Self::TO_LOOPS);
        let position = to_core.iter().position(|other| other.name() == point.next_pass());
        to_core.insert(position.expect("the registry is standard"), pass.clone().always_verified());
        self.add(pass);
        self.add_default_pipeline(to_core, to_loops);
    }

    fn add_default_pipeline(&mut self, to_core: Vec<Pass>, to_loops: Vec<Pass>) {
        let halves = [
            Pass::sequence(Self::TO_CORE, "From source ops to optimised core", to_core),
            Pass::sequence(Self::TO_LOOPS, "From core to the code generator's input", to_loops),
        ];
        for half in &halves {
            self.add(half.clone());
        }
        self.add(Pass::sequence(Self::DEFAULT_PIPELINE, "What every model goes through", halves));
    }
}

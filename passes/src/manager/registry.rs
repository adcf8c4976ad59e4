//! Passes and source dialects by name.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use tenon_ir::lower::Dialect;
use tenon_ir::suggestion;

use super::pass::Pass;

/// The passes that a [`Pipeline`](crate::Pipeline) may name, and the source dialects that they
/// know. The default has none of either.
///
/// Its [`Display`] is the text of `opt-tool --list-passes`.
#[derive(Clone, Default)]
pub struct Registry {
    passes: BTreeMap<&'static str, Pass>,
    /// The passes that were added themselves, and not only as members of a sequence.
    main_passes: BTreeSet<&'static str>,
    dialects: Vec<Dialect>,
}

impl Registry {
    /// Adds a pass, in place of any other of its name. A sequence brings its members along.
    pub fn add(&mut self, pass: Pass) {
        self.add_members(&pass);
        self.main_passes.insert(pass.name());
        self.passes.insert(pass.name(), pass);
    }

    fn add_members(&mut self, sequence: &Pass) {
        for member in sequence.members() {
            if !self.main_passes.contains(member.name()) {
                self.add_members(member);
                self.passes.insert(member.name(), member.clone());
            }
        }
    }

    /// Adds lowerings of source ops. They override those of the same ops that were added before.
    pub fn add_dialect(&mut self, dialect: Dialect) {
        self.dialects.push(dialect);
    }

    /// The pass of this name, or a message that suggests what was meant.
    pub fn find(&self, name: &str) -> Result<&Pass, String> {
        self.passes.get(name).ok_or_else(|| {
            format!("unknown pass '{name}'{}", suggestion(name, self.passes.keys().copied()))
        })
    }

    /// Every pass, in order of name.
    pub fn passes(&self) -> impl Iterator<Item = &Pass> {
        self.passes.values()
    }

    /// Whether a pass is known only as a member of a sequence.
    pub fn is_member_only(&self, pass: &Pass) -> bool {
        !self.main_passes.contains(pass.name())
    }

    /// The source dialects, in the order in which they were added.
    pub fn dialects(&self) -> &[Dialect] {
        &self.dialects
    }

    /// Lists the members of a sequence. Those with an entry of their own are only named.
    fn list_members(&self, f: &mut fmt::Formatter<'_>, of: &Pass, depth: usize) -> fmt::Result {
        for member in of.members() {
            if self.is_member_only(member) {
                writeln!(f, "{}", member.heading(depth))?;
                self.list_members(f, member, depth + 1)?;
            } else {
                writeln!(f, "{}{}", "  ".repeat(depth), member.name())?;
            }
        }
        Ok(())
    }
}

impl Display for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let main_passes = self.passes().filter(|pass| !self.is_member_only(pass));
        let (single, sequences): (Vec<_>, Vec<_>) =
            main_passes.partition(|pass| pass.members().is_empty());
        for pass in single {
            writeln!(f, "{pass}")?;
        }
        for sequence in sequences {
            writeln!(f, "\n{sequence}")?;
            self.list_members(f, sequence, 1)?;
        }
        Ok(())
    }
}

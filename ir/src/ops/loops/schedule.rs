//! How the code generator is to lay a `loop.for` out. No schedule changes what a loop computes,
//! beyond the order in which it combines its results.

use crate::builder::Result;
use crate::ops::fields::{Field, read_array, write_array};
use crate::ops::site::Site;
use crate::{Attr, Attrs, Op, ensure};

/// The `schedule` attribute of a `loop.for`. The default is a plain loop, which takes one index at
/// a time and polls at each.
///
/// A vector loop is emitted once for each of its *stages*, with all that it holds. So `interleave`
/// and `unroll` have an entry for each stage of the vector loop that this is or lies in, and a
/// single one elsewhere. A missing entry is 1.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Schedule {
    /// The lanes of each stage of a vector loop, in falling powers of two down to 1. A stage runs
    /// while enough indices are left to fill its lanes, and the next goes on from there.
    pub lanes: Box<[usize]>,
    /// How many partial results a serial loop keeps, each for one index of a step.
    pub interleave: Box<[usize]>,
    /// A loop that is known to take at most this many steps is written out in full.
    pub unroll: Box<[usize]>,
    /// Whether it runs without looking at the deadline and the cancellation of its run.
    pub no_poll: bool,
}

impl Schedule {
    /// The most that a lane count, an interleave count or an unroll count may be.
    pub const MAX_COUNT: usize = 32;

    /// The lanes of each stage, of which there is at least one.
    pub fn stages(&self) -> &[usize] {
        if self.lanes.is_empty() { &[1] } else { &self.lanes }
    }

    /// The interleave count in the stage of this number.
    pub fn interleave_in(&self, stage: usize) -> usize {
        self.interleave.get(stage).copied().unwrap_or(1)
    }

    /// The unroll count in the stage of this number.
    pub fn unroll_in(&self, stage: usize) -> usize {
        self.unroll.get(stage).copied().unwrap_or(1)
    }

    pub(super) fn verify(&self, site: &Site, is_vector: bool) -> Result<()> {
        let Self { lanes, interleave, unroll, no_poll: _ } = self;
        let mut counts = lanes.iter().chain(interleave).chain(unroll);
        ensure!(
            counts.all(|count| (1..=Self::MAX_COUNT).contains(count)),
            "needs the counts of its schedule to be from 1 to {}",
            Self::MAX_COUNT
        );

        ensure!(is_vector || lanes.is_empty(), "has lanes only as a vector loop");
        let is_ladder = lanes.iter().all(|count| count.is_power_of_two())
            && lanes.is_sorted_by(|wider, narrower| wider > narrower)
            && self.stages().last() == Some(&1);
        ensure!(is_ladder, "needs lanes that fall in powers of two to 1");

        if interleave.is_empty() && unroll.is_empty() {
            return Ok(());
        }
        ensure!(!is_vector || interleave.is_empty(), "is interleaved only as a serial loop");
        ensure!(
            interleave.iter().all(|count| count.is_power_of_two()),
            "needs powers of two as its interleave counts"
        );
        let around = site.ancestors().find_map(|op| match op {
            Op::For { vector: true, schedule, .. } => Some(schedule),
            _ => None,
        });
        let stages = around.unwrap_or(self).stages().len();
        ensure!(
            interleave.len() <= stages && unroll.len() <= stages,
            "has more interleave or unroll counts than its {stages} stages"
        );
        // Copies of copies would make the code exponentially larger than the IR.
        let func = site.func;
        let is_innermost = func.ops(site.region()?).all(|id| func.regions(id).is_empty());
        ensure!(is_innermost, "is interleaved or unrolled only if it holds no region");
        Ok(())
    }
}

impl Field for Schedule {
    const EXPECTED: &str =
        "a dictionary of the arrays 'lanes', 'interleave' and 'unroll', and the boolean 'no_poll'";

    fn to_attr(&self) -> Option<Attr> {
        let mut entries = Attrs::new();
        let lists =
            [("lanes", &self.lanes), ("interleave", &self.interleave), ("unroll", &self.unroll)];
        for (name, counts) in lists {
            if !counts.is_empty() {
                entries.insert(name.into(), write_array(counts));
            }
        }
        if self.no_poll {
            entries.insert("no_poll".into(), true.into());
        }
        (!entries.is_empty()).then(|| entries.into())
    }

    fn from_attr(attr: Option<&Attr>) -> Option<Self> {
        let mut schedule = Self::default();
        let Some(attr) = attr else {
            return Some(schedule);
        };
        for (name, value) in attr.as_dict()? {
            match &**name {
                "lanes" => schedule.lanes = read_array(value)?,
                "interleave" => schedule.interleave = read_array(value)?,
                "unroll" => schedule.unroll = read_array(value)?,
                "no_poll" => schedule.no_poll = value.as_bool()?,
                _ => return None,
            }
        }
        Some(schedule)
    }
}

//! How the code generator is to lay a `loop.for` out. No schedule changes what a loop computes,
//! beyond the order in which it combines its results.

use super::wide::{WideIsa, enclosing_isa};
use crate::builder::{Error, Result};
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
    /// In a `loop.wide`, the last stage may take up to this many indices at a time in place of one,
    /// with a mask on its loads and stores.
    pub masked_tail: Option<usize>,
    /// How many partial results a serial loop keeps, each for one index of a step.
    pub interleave: Box<[usize]>,
    /// A loop that is known to take at most this many steps is written out in full.
    pub unroll: Box<[usize]>,
    /// In a `loop.wide`, this many steps of a loop around vector loops run at once, with their
    /// instructions in turn. So no step may touch what another writes.
    pub jam: Option<usize>,
    /// Whether it runs without looking at the deadline and the cancellation of its run.
    pub no_poll: bool,
}

impl Schedule {
    /// The most that a lane count, an interleave count or an unroll count may be.
    pub const MAX_COUNT: usize = 32;
    /// The most lanes in a `loop.wide`.
    pub const MAX_WIDE_LANES: usize = 512;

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
        let Self { lanes, masked_tail, interleave, unroll, jam, no_poll: _ } = self;
        let isa = enclosing_isa(site);
        let most_lanes = if isa.is_some() { Self::MAX_WIDE_LANES } else { Self::MAX_COUNT };
        for (counts, most) in
            [(lanes, most_lanes), (interleave, Self::MAX_COUNT), (unroll, Self::MAX_COUNT)]
        {
            ensure!(
                counts.iter().all(|count| (1..=most).contains(count)),
                "needs the counts of its schedule to be from 1 to {most}"
            );
        }

        ensure!(is_vector || lanes.is_empty(), "has lanes only as a vector loop");
        let is_ladder = lanes.iter().all(|count| count.is_power_of_two())
            && lanes.is_sorted_by(|wider, narrower| wider > narrower)
            && self.stages().last() == Some(&1);
        ensure!(is_ladder, "needs lanes that fall in powers of two to 1");
        if let Some(tail) = *masked_tail {
            self.verify_masked_tail(site, tail, isa.filter(|_| is_vector))?;
        }

        if let Some(count) = *jam {
            ensure!(
                isa.is_some() && !is_vector,
                "is jammed only as a serial loop in a 'loop.wide'"
            );
            verify_jam(site, count)?;
        }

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

    fn verify_masked_tail(&self, site: &Site, tail: usize, isa: Option<WideIsa>) -> Result<()> {
        let Some(isa) = isa else {
            return Err(Error::invalid("has a masked tail only as a vector loop in a 'loop.wide'"));
        };
        let register_lanes = isa.register_bytes() / site.func.widest_lane_bytes(site.id);
        let previous_stage = self.stages().iter().rev().nth(1);
        let most = previous_stage.map_or(register_lanes, |&lanes| lanes.min(register_lanes));
        ensure!(
            tail.is_power_of_two() && tail <= most,
            "needs a power of two up to {most} as its masked tail"
        );
        ensure!(isa.can_mask(site.func, site.id), "has a load or a store that takes no mask");
        Ok(())
    }
}

fn verify_jam(site: &Site, count: usize) -> Result<()> {
    ensure!(
        count.is_power_of_two() && count <= Schedule::MAX_COUNT,
        "needs a power of two up to {} as its jam count",
        Schedule::MAX_COUNT
    );
    // Vector loops do not nest, so there are no copies of copies.
    let func = site.func;
    let mut nested = func.ops(site.region()?).filter(|&id| !func.regions(id).is_empty()).peekable();
    ensure!(
        nested.peek().is_some()
            && nested.all(|id| matches!(func.op(id), Op::For { vector: true, .. })),
        "is jammed only if it holds vector loops, and no other region"
    );
    Ok(())
}

impl Field for Schedule {
    const EXPECTED: &str = "a dictionary of the arrays 'lanes', 'interleave' and 'unroll', the \
                            integers 'masked_tail' and 'jam', and the boolean 'no_poll'";

    fn to_attr(&self) -> Option<Attr> {
        let mut entries = Attrs::new();
        let lists =
            [("lanes", &self.lanes), ("interleave", &self.interleave), ("unroll", &self.unroll)];
        for (name, counts) in lists {
            if !counts.is_empty() {
                entries.insert(name.into(), write_array(counts));
            }
        }
        for (name, count) in [("masked_tail", self.masked_tail), ("jam", self.jam)] {
            if let Some(count) = count.to_attr() {
                entries.insert(name.into(), count);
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
                "masked_tail" => schedule.masked_tail = Field::from_attr(Some(value))?,
                "interleave" => schedule.interleave = read_array(value)?,
                "unroll" => schedule.unroll = read_array(value)?,
                "jam" => schedule.jam = Field::from_attr(Some(value))?,
                "no_poll" => schedule.no_poll = value.as_bool()?,
                _ => return None,
            }
        }
        Some(schedule)
    }
}

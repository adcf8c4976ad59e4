//! Where buffers come from, and the counting of references.
//!
//! Buffers, lists, optionals and values of unknown rank are counted. Each op's definition says
//! which references it takes and gives. Of a function's arguments, the lists and optionals hold a
//! reference, and the others are borrowed.

use crate::builder::{Error, Result};
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, attributes,
};
use crate::ops::operands::Operands;
use crate::ops::site::{Site, compatible};
use crate::{Func, Level, Op, OpId, Region, ensure};

/// A buffer of unspecified contents. Fails if it is too large.
pub static ALLOC: Definition = Definition {
    name: "loop.alloc",
    signature: "(sizes..) -> buffer",
    levels: Level::Uncounted..=Level::Loop,
    effects: Effects::Unrepeatable,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(|site| site.result_has_sizes(site.operands()).map(drop)),
};

/// Says that the frame of the function, or of the outlined region that it stands in, takes `bytes`.
/// A frame lasts while its region runs, is aligned to 64 bytes, and is private to its thread.
pub static FRAME: Definition = Definition {
    name: "loop.frame",
    signature: "()",
    levels: Level::Buffer..=Level::Loop,
    effects: Effects::Arbitrary,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(frame),
};

fn frame(site: &Site) -> Result<()> {
    let [] = site.exactly()?;
    let region = site.func.parent_region(site.id);
    ensure!(
        site.func.frame_of(site.id) == region,
        "must stand directly in a function or an outlined region"
    );
    let first = site.func.ops(region).find(|&id| matches!(site.func.op(id), Op::Frame { .. }));
    ensure!(first == Some(site.id), "is the second of its region");
    site.has_no_result()
}

/// A buffer of static shape and unspecified contents, in the frame of the function or of the
/// outlined region around it. It has no `offset`, in bytes, until `layout-frames` chooses one.
pub static SLOT: Definition = Definition {
    name: "loop.slot",
    signature: "() -> buffer",
    levels: Level::Uncounted..=Level::Loop,
    effects: Effects::Unrepeatable,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Program,
    control: Control::Sequential,
    typing: Typing::Verifier(slot),
};

fn slot(site: &Site) -> Result<()> {
    attributes!(&Op::Slot { offset } = site.op());
    let [] = site.exactly()?;
    let buffer = site.memory(site.result()?, "its result")?;
    let bytes = buffer.static_bytes().ok_or_else(|| Error::invalid("needs a static shape"))?;
    let Some(offset) = offset else {
        return Ok(());
    };
    let element = buffer.element();
    ensure!(
        offset.is_multiple_of(element.size()),
        "has an offset that is not aligned for {element}"
    );
    let end = offset.saturating_add(bytes as usize);
    let frame_bytes = site.func.frame_bytes(site.func.frame_of(site.id));
    ensure!(end <= frame_bytes, "ends at byte {end} of a frame of {frame_bytes}");
    Ok(())
}

impl Func {
    /// The region whose frame an op uses: the nearest outlined one around it, or else the body.
    #[doc(hidden)]
    pub fn frame_of(&self, id: OpId) -> Region {
        let mut region = self.parent_region(id);
        while let Some(holder) = self.parent_op(region)
            && self.op(holder).definition().control != Control::Outlined
        {
            region = self.parent_region(holder);
        }
        region
    }

    /// The size of a region's frame, which is 0 if it has no `loop.frame`.
    #[doc(hidden)]
    pub fn frame_bytes(&self, region: Region) -> usize {
        for id in self.ops(region) {
            if let Op::Frame { bytes } = *self.op(id) {
                return bytes;
            }
        }
        0
    }
}

/// Takes one more reference to the memory behind `x`. Nothing happens to what the run does not own.
pub static RETAIN: Definition = Definition {
    name: "loop.retain",
    signature: "(x)",
    levels: Level::Buffer..=Level::Loop,
    effects: Effects::Arbitrary,
    mapping: Mapping::Opaque,
    operands: OperandUse::Shares,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(counts_a_reference),
};

/// Gives up one reference to the memory behind `x`.
pub static RELEASE: Definition = Definition {
    name: "loop.release",
    signature: "(x)",
    levels: Level::Buffer..=Level::Loop,
    effects: Effects::Arbitrary,
    mapping: Mapping::Opaque,
    operands: OperandUse::ConsumesFirst,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(counts_a_reference),
};

fn counts_a_reference(site: &Site) -> Result<()> {
    let &[x] = site.exactly()?;
    ensure!(site.ty(x).is_counted(), "cannot count references to {}", site.ty(x));
    site.has_no_result()
}

/// The same contents in memory that nothing else refers to, copied only if need be.
pub static UNIQUE: Definition = Definition {
    name: "loop.unique",
    signature: "(buffer) -> buffer",
    levels: Level::Uncounted..=Level::Loop,
    effects: Effects::Arbitrary,
    mapping: Mapping::Opaque,
    operands: OperandUse::ConsumesFirst,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(unique),
};

fn unique(site: &Site) -> Result<()> {
    let &[buffer] = site.exactly()?;
    site.memory(buffer, "its operand")?;
    compatible(&site.func.types(site.results()), &site.func.types(&[buffer]), "its operands")
}

//! The container that JAX's `Exported.serialize()` writes: a FlatBuffers table, of which two fields
//! matter here. The others describe the function to Python, or hold its derivative.
//!
//! In FlatBuffers, a reference is the distance from itself to its target. A table starts with the
//! distance back to its *vtable*, which holds its own size, the table's, and then the offset of each
//! field within the table. A vector starts with its length. All numbers are little-endian.

use crate::format::MLIR_BYTECODE_MAGIC;

/// The numbers of the fields.
const PLATFORMS: usize = 9;
const MODULE: usize = 13;

/// JAX knows a handful. References may share their target, so the size of a file is no bound on
/// what its names add up to.
const MAX_PLATFORMS: usize = 64;

/// A function as JAX saves it.
#[derive(Debug, PartialEq)]
pub struct JaxExport<'a> {
    /// A StableHLO portable artifact.
    pub module: &'a [u8],
    /// Those that the module has code for, such as `cpu` and `cuda`, in the module's order.
    pub platforms: Vec<&'a str>,
}

impl<'a> JaxExport<'a> {
    /// `None` if the bytes are anything else. The format has no mark of its own, but the module in
    /// it has.
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let buffer = Buffer(bytes);
        let table = buffer.follow(0)?;
        let module = buffer.vector(buffer.field(table, MODULE)?)?;
        let names = buffer.follow(buffer.field(table, PLATFORMS)?)?;
        let count = buffer.word(names)?;
        if !module.starts_with(MLIR_BYTECODE_MAGIC) || count > MAX_PLATFORMS {
            return None;
        }
        let name = |position| str::from_utf8(buffer.vector(names + 4 * position)?).ok();
        Some(Self { module, platforms: (1..=count).map(name).collect::<Option<_>>()? })
    }
}

/// Its methods take and give positions in the bytes.
struct Buffer<'a>(&'a [u8]);

impl<'a> Buffer<'a> {
    fn array<const N: usize>(&self, at: usize) -> Option<[u8; N]> {
        self.0.get(at..)?.first_chunk().copied()
    }

    fn word(&self, at: usize) -> Option<usize> {
        Some(u32::from_le_bytes(self.array(at)?) as usize)
    }

    fn follow(&self, reference: usize) -> Option<usize> {
        Some(reference + self.word(reference)?)
    }

    /// `None` if the table leaves the field out.
    fn field(&self, table: usize, number: usize) -> Option<usize> {
        let vtable =
            table.checked_add_signed(-(i32::from_le_bytes(self.array(table)?) as isize))?;
        let entry = |offset| Some(usize::from(u16::from_le_bytes(self.array(vtable + offset)?)));
        let offset = 4 + 2 * number;
        let within = if offset < entry(0)? { entry(offset)? } else { 0 };
        (within > 0).then_some(table + within)
    }

    /// The string or the vector of bytes behind a reference.
    fn vector(&self, reference: usize) -> Option<&'a [u8]> {
        let start = self.follow(reference)?;
        self.0.get(start + 4..)?.get(..self.word(start)?)
    }
}

//! The section of ops, as a tree whose names, types and attributes are still indices.

use tenon_ir::limits::{MAX_NESTING, MAX_OPS};

use super::cursor::Cursor;
use super::{File, since};
use crate::Result;

/// The bits that say which parts an op has.
mod has {
    pub const ATTRS: u8 = 0x01;
    pub const RESULTS: u8 = 0x02;
    pub const OPERANDS: u8 = 0x04;
    pub const SUCCESSORS: u8 = 0x08;
    pub const REGIONS: u8 = 0x10;
    pub const USE_ORDERS: u8 = 0x20;
    pub const PROPERTIES: u8 = 0x40;
}

const UNSTRUCTURED: &str = "regions of several blocks are not supported";

/// An op. Values are numbered block by block: first its arguments and its ops' results, then those
/// of nested blocks.
pub(crate) struct RawOp {
    pub(super) name: usize,
    pub(super) attrs: Option<usize>,
    pub(super) properties: Option<usize>,
    pub loc: usize,
    pub result_types: Vec<usize>,
    pub operands: Vec<usize>,
    pub regions: Vec<Block>,
    /// Whether the numbering of values starts afresh in the regions.
    pub is_isolated: bool,
}

/// The one block of a region.
#[derive(Default)]
pub(crate) struct Block {
    /// The type and the location of each argument.
    pub args: Vec<(usize, Option<usize>)>,
    pub ops: Vec<RawOp>,
}

impl File<'_> {
    /// The ops at the top of the file.
    pub fn top_level(&self) -> Result<Block> {
        Reader { version: self.version, op_count: 0 }.block(&mut { self.ops }, 0)
    }
}

struct Reader {
    version: usize,
    op_count: usize,
}

impl Reader {
    fn region(&mut self, cursor: &mut Cursor, depth: usize) -> Result<Block> {
        match cursor.number()? {
            0 => Ok(Block::default()),
            1 => cursor.number().and_then(|_value_count| self.block(cursor, depth)),
            _ => Err(UNSTRUCTURED.into()),
        }
    }

    fn block(&mut self, cursor: &mut Cursor, depth: usize) -> Result<Block> {
        if depth > MAX_NESTING {
            return Err(format!("regions nest deeper than the limit of {MAX_NESTING}"));
        }
        let (op_count, has_args) = cursor.flagged()?;
        let args = if has_args { self.args(cursor)? } else { Vec::new() };
        Ok(Block { args, ops: cursor.repeat(op_count, |cursor| self.op(cursor, depth))? })
    }

    fn args(&self, cursor: &mut Cursor) -> Result<Vec<(usize, Option<usize>)>> {
        let args = cursor.list(|cursor| {
            let (ty, has_loc) = cursor.flagged_if(self.version >= since::OPTIONAL_LOCATIONS)?;
            Ok((ty, has_loc.unwrap_or(true).then(|| cursor.number()).transpose()?))
        })?;
        if self.version >= since::USE_ORDERS && cursor.byte()? != 0 {
            skip_use_orders(cursor, args.len())?;
        }
        Ok(args)
    }

    fn op(&mut self, cursor: &mut Cursor, depth: usize) -> Result<RawOp> {
        self.op_count += 1;
        if self.op_count > MAX_OPS {
            return Err(format!("the module has more ops than the limit of {MAX_OPS}"));
        }
        let name = cursor.number()?;
        let parts = cursor.byte()?;
        let loc = cursor.number()?;
        let mut index = |part: u8| (parts & part != 0).then(|| cursor.number()).transpose();
        let attrs = index(has::ATTRS)?;
        let properties = index(has::PROPERTIES)?;
        let mut indices = |part: u8| {
            if parts & part != 0 { cursor.list(Cursor::number) } else { Ok(Vec::new()) }
        };
        let result_types = indices(has::RESULTS)?;
        let operands = indices(has::OPERANDS)?;
        if parts & has::SUCCESSORS != 0 {
            return Err(UNSTRUCTURED.into());
        }
        if parts & has::USE_ORDERS != 0 {
            skip_use_orders(cursor, result_types.len())?;
        }
        let (count, is_isolated) =
            if parts & has::REGIONS != 0 { cursor.flagged()? } else { (0, false) };
        let has_own_section = is_isolated && self.version >= since::REGION_SECTIONS;
        let cursor = if has_own_section { &mut cursor.section()?.1 } else { cursor };
        let regions = cursor.repeat(count, |cursor| self.region(cursor, depth + 1))?;
        Ok(RawOp { name, attrs, properties, loc, result_types, operands, regions, is_isolated })
    }
}

/// The order of each value's uses has no bearing on what a program means.
fn skip_use_orders(cursor: &mut Cursor, value_count: usize) -> Result<()> {
    let orders = if value_count > 1 { cursor.number()? } else { 1 };
    let skip = |cursor: &mut Cursor| {
        if value_count > 1 {
            let _value = cursor.number()?;
        }
        let (length, _is_in_pairs) = cursor.flagged()?;
        cursor.repeat(length, Cursor::number).map(drop)
    };
    cursor.repeat(orders, skip).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_nesting_is_refused() {
        // A block of one op with one region of one block, and so on.
        let level = [0x05, 0x01, has::REGIONS, 0x01, 0x05, 0x03, 0x01];
        let bytes = level.repeat(100_000);
        let refusal =
            Reader { version: since::LATEST, op_count: 0 }.block(&mut Cursor::new(&bytes), 0).err();
        assert_eq!(refusal, Some(format!("regions nest deeper than the limit of {MAX_NESTING}")));
    }
}

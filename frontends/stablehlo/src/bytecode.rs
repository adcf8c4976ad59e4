//! MLIR's bytecode container, versions 0 to 6: its tables, and its ops as indices into them.
//!
//! Reading takes time and memory in proportion to the file, and recurses only as deep as
//! [`MAX_NESTING`].
//!
//! [`MAX_NESTING`]: tenon_ir::limits::MAX_NESTING

mod attrs;
mod cursor;
mod tree;
mod types;

use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use bytes::Bytes;
use tenon_ir::Dense;

pub(crate) use tree::{Block, RawOp};

use crate::{Result, damaged};
use cursor::Cursor;

/// How a file of MLIR bytecode starts.
const MAGIC: &[u8] = b"ML\xefR";

/// The version of the container in which each feature came.
mod since {
    pub const DIALECT_VERSIONS: usize = 1;
    pub const REGION_SECTIONS: usize = 2;
    pub const USE_ORDERS: usize = 3;
    pub const OPTIONAL_LOCATIONS: usize = 4;
    pub const PROPERTIES: usize = 5;
    pub const LATEST: usize = 6;
}

mod section {
    pub const STRINGS: u8 = 0;
    pub const DIALECTS: u8 = 1;
    pub const ENTRIES: u8 = 2;
    pub const ENTRY_SIZES: u8 = 3;
    pub const OPS: u8 = 4;
    pub const PROPERTIES: u8 = 8;
}

/// The longest name of a dialect or an op.
const MAX_NAME: usize = 256;

pub(crate) struct File<'a> {
    bytes: &'a Bytes,
    version: usize,
    strings: Vec<Arc<str>>,
    dialects: Vec<Arc<str>>,
    op_names: Vec<OpName>,
    attrs: Vec<Entry<'a>>,
    types: Vec<Entry<'a>>,
    properties: Vec<Cursor<'a>>,
    ops: Cursor<'a>,
    /// How many items of arrays and dictionaries have been decoded.
    items_decoded: Cell<usize>,
}

pub(crate) struct OpName {
    pub dialect: Arc<str>,
    pub name: Arc<str>,
}

/// An attribute or a type, which is decoded when it is needed.
struct Entry<'a> {
    encoding: Encoding,
    data: Cursor<'a>,
    tensor: OnceCell<Box<Dense>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Builtin,
    Vhlo,
    /// Text, or another dialect's own.
    Foreign,
}

impl<'a> File<'a> {
    pub fn read(bytes: &'a Bytes) -> Result<Self> {
        let mut cursor = Cursor::new(bytes);
        let version = header(&mut cursor)?;
        let mut sections = [None; 128];
        while !cursor.rest().is_empty() {
            let (id, contents) = cursor.section()?;
            sections[usize::from(id)] = Some(contents);
        }
        let section = |id: u8| {
            sections[usize::from(id)].ok_or_else(|| damaged(format!("section {id} is missing")))
        };
        let mut file = Self {
            bytes,
            version,
            strings: strings(section(section::STRINGS)?)?,
            dialects: Vec::new(),
            op_names: Vec::new(),
            attrs: Vec::new(),
            types: Vec::new(),
            properties: section(section::PROPERTIES)
                .map_or(Ok(Vec::new()), |mut all| all.list(Cursor::blob))?,
            ops: section(section::OPS)?,
            items_decoded: Cell::new(0),
        };
        file.read_dialects(section(section::DIALECTS)?)?;
        file.read_entries(section(section::ENTRY_SIZES)?, section(section::ENTRIES)?)?;
        Ok(file)
    }

    pub fn op_name(&self, op: &RawOp) -> Result<&OpName> {
        lookup(&self.op_names, op.name, "op name")
    }

    fn read_dialects(&mut self, mut cursor: Cursor) -> Result<()> {
        self.dialects = cursor.list(|cursor| {
            let (name, has_version) = cursor.flagged_if(self.version >= since::DIALECT_VERSIONS)?;
            if has_version == Some(true) {
                cursor.section()?;
            }
            self.name(name)
        })?;
        if self.version >= since::OPTIONAL_LOCATIONS {
            let _op_count = cursor.number()?;
        }
        while !cursor.rest().is_empty() {
            let dialect = lookup(&self.dialects, cursor.number()?, "dialect")?;
            let names = cursor.list(|cursor| {
                self.name(cursor.flagged_if(self.version >= since::PROPERTIES)?.0)
            })?;
            self.op_names
                .extend(names.into_iter().map(|name| OpName { dialect: dialect.clone(), name }));
        }
        Ok(())
    }

    fn name(&self, index: usize) -> Result<Arc<str>> {
        let name = lookup(&self.strings, index, "string")?;
        if name.len() > MAX_NAME { Err(damaged("a name is too long")) } else { Ok(name.clone()) }
    }

    fn read_entries(&mut self, mut sizes: Cursor, mut data: Cursor<'a>) -> Result<()> {
        let attr_count = sizes.number()?;
        let _type_count = sizes.number()?;
        while !sizes.rest().is_empty() {
            let own_encoding = match &**lookup(&self.dialects, sizes.number()?, "dialect")? {
                "builtin" => Encoding::Builtin,
                "vhlo" => Encoding::Vhlo,
                _ => Encoding::Foreign,
            };
            for (size, is_binary) in sizes.list(Cursor::flagged)? {
                let encoding = if is_binary { own_encoding } else { Encoding::Foreign };
                let table =
                    if self.attrs.len() < attr_count { &mut self.attrs } else { &mut self.types };
                table.push(Entry { encoding, data: data.take(size)?, tensor: OnceCell::new() });
            }
        }
        Ok(())
    }
}

/// Gives the version.
fn header(cursor: &mut Cursor) -> Result<usize> {
    if cursor.take(MAGIC.len())?.rest() != MAGIC {
        return Err("the module is not MLIR bytecode".into());
    }
    let version = cursor.number()?;
    if version > since::LATEST {
        return Err(format!(
            "MLIR bytecode version {version} is not supported; the latest is {}",
            since::LATEST
        ));
    }
    // The producer's name.
    while cursor.byte()? != 0 {}
    Ok(version)
}

/// The lengths come first and in reverse order, and each counts a final zero byte.
fn strings(mut cursor: Cursor) -> Result<Vec<Arc<str>>> {
    let lengths = cursor.list(Cursor::number)?;
    let string = |length| {
        Ok(String::from_utf8_lossy(&cursor.take(length)?.rest()[..length.saturating_sub(1)]).into())
    };
    lengths.into_iter().rev().map(string).collect()
}

fn lookup<'t, T>(table: &'t [T], index: usize, what: &str) -> Result<&'t T> {
    table.get(index).ok_or_else(|| damaged(format!("there is no {what} {index}")))
}

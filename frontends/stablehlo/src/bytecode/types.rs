//! VHLO's types. One that Tenon lacks becomes opaque, and is refused where an op uses it.

use tenon_ir::ElementType::{self, *};
use tenon_ir::limits::{MAX_EXTENT, MAX_RANK};
use tenon_ir::{Dim, Dims, TensorType, Type};

use super::cursor::Cursor;
use super::{Encoding, File, lookup};
use crate::{Result, damaged};

mod code {
    pub const COMPLEX: usize = 1;
    pub const RANKED: usize = 20;
    pub const BOUNDED: usize = 21;
    pub const TOKEN: usize = 22;
    pub const TUPLE: usize = 23;
    pub const QUANTIZED: usize = 24;
    pub const UNRANKED: usize = 25;
    pub const QUANTIZED_PER_AXIS: usize = 30;
}

const ELEMENTS: [(usize, ElementType); 24] = [
    (0, Bool),
    (2, BF16),
    (3, F16),
    (4, F32),
    (5, F64),
    (6, F8E4M3),
    (7, F8E5M2),
    // `index`
    (9, I64),
    (10, I4),
    (11, I8),
    (12, I16),
    (13, I32),
    (14, I64),
    (15, U4),
    (16, U8),
    (17, U16),
    (18, U32),
    (19, U64),
    (27, F8E4M3Uz),
    (28, F8E5M2Uz),
    (31, I2),
    (32, U2),
    (37, F4E2M1),
    (40, F8E8M0),
];

impl<'a> File<'a> {
    /// The type of a value.
    pub fn ty(&self, index: usize) -> Result<Type> {
        let Some((code, mut data)) = self.type_entry(index)? else {
            return Ok(opaque(None));
        };
        if code == code::BOUNDED {
            let _bounds = data.number()?;
        }
        let dims = match code {
            code::RANKED | code::BOUNDED => Some(dims(&mut data)?),
            code::UNRANKED => None,
            _ => return Ok(opaque(Some(code))),
        };
        let element = data.number()?;
        Ok(match (self.element(element)?, dims) {
            (Some(element), Some(dims)) => TensorType::ranked(element, dims).into(),
            (Some(element), None) => TensorType::unranked(element).into(),
            (None, _) => opaque(self.type_entry(element)?.map(|(code, _)| code)),
        })
    }

    /// `None` for any type that is not one of Tenon's element types.
    pub(super) fn element(&self, index: usize) -> Result<Option<ElementType>> {
        let real = |(code, _)| ELEMENTS.iter().find(|row| row.0 == code).map(|row| row.1);
        Ok(match self.type_entry(index)? {
            Some((code::COMPLEX, mut data)) => {
                self.type_entry(data.number()?)?.and_then(real).and_then(ElementType::complex_type)
            }
            entry => entry.and_then(real),
        })
    }

    /// The code and the data of a type of VHLO.
    fn type_entry(&self, index: usize) -> Result<Option<(usize, Cursor<'a>)>> {
        let entry = lookup(&self.types, index, "type")?;
        let mut data = entry.data;
        Ok(if entry.encoding == Encoding::Vhlo { Some((data.number()?, data)) } else { None })
    }
}

fn dims(data: &mut Cursor) -> Result<Dims> {
    const DYNAMIC: i64 = i64::MIN;
    let rank = data.number()?;
    if rank > MAX_RANK {
        return Err(format!("rank {rank} is above the limit of {MAX_RANK}"));
    }
    let dim = |_| match data.signed()? {
        DYNAMIC => Ok(Dim::Dynamic),
        extent @ 0..=MAX_EXTENT => Ok(Dim::Static(extent)),
        extent => Err(damaged(format!("a type has the extent {extent}"))),
    };
    (0..rank).map(dim).collect()
}

fn opaque(code: Option<usize>) -> Type {
    Type::Opaque(match code {
        Some(code::COMPLEX) => "!stablehlo.complex".into(),
        Some(code::TOKEN) => "!stablehlo.token".into(),
        Some(code::TUPLE) => "!stablehlo.tuple".into(),
        Some(code::QUANTIZED | code::QUANTIZED_PER_AXIS) => "!stablehlo.quantized".into(),
        Some(code) => format!("!vhlo.type_{code}").into(),
        None => "!stablehlo.foreign".into(),
    })
}

//! Protobuf's wire format, read in place. A decoder that builds messages would allocate for each
//! feature of each record, and could neither be stopped nor held to a limit.

use tenon_runtime::host::{RunError, Tally};

use crate::call::WORK_PER_ELEMENT;

const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const DELIMITED: u64 = 2;
const FIXED32: u64 = 5;
/// A tag has the wire type in its low bits, and the field's number above them.
const TYPE_BITS: u32 = 3;

/// Why a message was not read to its end.
pub enum Fault {
    Malformed,
    Stopped(RunError),
}

impl Fault {
    /// `describe` says what is malformed.
    pub fn or_failure(self, describe: impl FnOnce() -> String) -> RunError {
        match self {
            Self::Malformed => RunError::Failed(describe()),
            Self::Stopped(error) => error,
        }
    }
}

impl From<RunError> for Fault {
    fn from(error: RunError) -> Self {
        Self::Stopped(error)
    }
}

pub enum Field<'m> {
    Varint(u64),
    Fixed64,
    Bytes(&'m [u8]),
    Fixed32([u8; 4]),
}

/// What is left to read of a message.
pub struct Message<'m>(pub &'m [u8]);

impl<'m> Message<'m> {
    /// The next field, with its number.
    #[inline]
    pub fn next(&mut self, tally: &mut Tally) -> Result<Option<(u64, Field<'m>)>, Fault> {
        if self.0.is_empty() {
            return Ok(None);
        }
        tally.spend(WORK_PER_ELEMENT)?;
        let tag = self.varint()?;
        let field = match tag % (1 << TYPE_BITS) {
            VARINT => Field::Varint(self.varint()?),
            FIXED64 => self.take(size_of::<u64>()).map(|_| Field::Fixed64)?,
            DELIMITED => {
                let len = self.varint()?;
                Field::Bytes(self.take(len as usize)?)
            }
            FIXED32 => Field::Fixed32(self.take(4)?.try_into().expect("four bytes were taken")),
            _ => return Err(Fault::Malformed),
        };
        Ok(Some((tag >> TYPE_BITS, field)))
    }

    /// The next field of this number that holds bytes. Others are skipped.
    #[inline]
    pub fn next_bytes(
        &mut self,
        tally: &mut Tally,
        wanted: u64,
    ) -> Result<Option<&'m [u8]>, Fault> {
        while let Some((number, field)) = self.next(tally)? {
            if let (true, Field::Bytes(bytes)) = (number == wanted, field) {
                return Ok(Some(bytes));
            }
        }
        Ok(None)
    }

    #[inline]
    pub fn varint(&mut self) -> Result<u64, Fault> {
        let mut value = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let &byte = self.0.split_off_first().ok_or(Fault::Malformed)?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Fault::Malformed)
    }

    #[inline]
    fn take(&mut self, len: usize) -> Result<&'m [u8], Fault> {
        self.0.split_off(..len).ok_or(Fault::Malformed)
    }
}

/// What stands before the `len` bytes of a field with a small number.
pub fn header(number: u64, mut len: usize) -> Vec<u8> {
    let mut header = vec![(number << TYPE_BITS | DELIMITED) as u8];
    while len >= 0x80 {
        header.push(len as u8 | 0x80);
        len >>= 7;
    }
    header.push(len as u8);
    header
}

//! The primitives of MLIR bytecode. No read leaves the bytes, and no count is trusted beyond the
//! bytes that are left.

use crate::{Result, damaged};

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    rest: &'a [u8],
    /// The position in the file, on which alignment depends.
    offset: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(file: &'a [u8]) -> Self {
        Self { rest: file, offset: 0 }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// Splits off the next `length` bytes.
    pub fn take(&mut self, length: usize) -> Result<Self> {
        let short = || damaged(format!("it is cut short after byte {}", self.offset));
        let (head, rest) = self.rest.split_at_checked(length).ok_or_else(short)?;
        let taken = Self { rest: head, offset: self.offset };
        *self = Self { rest, offset: self.offset + length };
        Ok(taken)
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?.rest[0])
    }

    /// The trailing zeros of the first byte count the bytes that follow it.
    fn varint(&mut self) -> Result<u64> {
        let first = self.byte()?;
        let following = first.trailing_zeros();
        let high = self
            .take(following as usize)?
            .rest
            .iter()
            .rfold(0, |high, &byte| high << 8 | u64::from(byte));
        Ok(if first == 0 { high } else { (high << 8 | u64::from(first)) >> (following + 1) })
    }

    pub fn number(&mut self) -> Result<usize> {
        self.varint()?.try_into().map_err(damaged)
    }

    pub fn signed(&mut self) -> Result<i64> {
        self.varint().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// A number with a flag in its lowest bit.
    pub fn flagged(&mut self) -> Result<(usize, bool)> {
        self.number().map(|number| (number >> 1, number & 1 == 1))
    }

    /// A number that has had a flag only since some version.
    pub fn flagged_if(&mut self, has_flag: bool) -> Result<(usize, Option<bool>)> {
        if has_flag {
            self.flagged().map(|(number, flag)| (number, Some(flag)))
        } else {
            Ok((self.number()?, None))
        }
    }

    /// A length, and that many bytes.
    pub fn blob(&mut self) -> Result<Self> {
        let length = self.number()?;
        self.take(length)
    }

    /// A count, and that many items.
    pub fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let count = self.number()?;
        self.repeat(count, item)
    }

    /// Each item must take at least one byte.
    pub fn repeat<T>(
        &mut self,
        count: usize,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        (0..count).map(|_| item(self)).collect()
    }

    /// The identifier and the contents of a section.
    pub fn section(&mut self) -> Result<(u8, Self)> {
        const IS_ALIGNED: u8 = 0x80;
        let id = self.byte()?;
        let length = self.number()?;
        if id & IS_ALIGNED != 0 {
            let alignment = self.number()?;
            let start = self
                .offset
                .checked_next_multiple_of(alignment)
                .ok_or_else(|| damaged("a bad alignment"))?;
            self.take(start - self.offset)?;
        }
        Ok((id & !IS_ALIGNED, self.take(length)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_width_are_read() {
        assert_eq!(Cursor::new(&[0xff]).number(), Ok(127));
        assert_eq!(Cursor::new(&[0x02, 0x02]).number(), Ok(128));
        assert_eq!(
            Cursor::new(&[0x80, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff]).varint(),
            Ok((1 << 56) - 1)
        );
        assert_eq!(
            Cursor::new(&[0, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff]).signed(),
            Ok(i64::MIN)
        );
    }

    #[test]
    fn a_huge_count_ends_with_the_bytes() {
        let list = Cursor::new(&[0, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f, 1, 1])
            .list(Cursor::byte);
        assert_eq!(list, Err(damaged("it is cut short after byte 11")));
    }
}

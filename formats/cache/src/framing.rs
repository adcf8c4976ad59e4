//! The bytes of an entry's file:
//!
//! ```text
//! part 0, padding | part 1, padding | .. | the length of each part | their number | checksum
//! ```
//!
//! Each part starts on a cache line, so kernels read it where it is mapped. Numbers are 64 bits,
//! little-endian.

use std::hash::Hasher;
use std::io::{self, Write};

use bytes::Bytes;

use crate::digest::Digester;

const ALIGNMENT: usize = 64;
const WORD: usize = size_of::<u64>();
const CHECKSUM_BYTES: usize = 16;

/// The length of the file that holds these parts.
pub(crate) fn framed_len(parts: &[&[u8]]) -> usize {
    let padded: usize = parts.iter().map(|part| part.len().next_multiple_of(ALIGNMENT)).sum();
    padded + (parts.len() + 1) * WORD + CHECKSUM_BYTES
}

/// `checksum` has been given the entry's name, so a file under another name does not pass.
pub(crate) fn write(
    file: &mut impl Write,
    parts: &[&[u8]],
    mut checksum: Digester,
) -> io::Result<()> {
    let mut append = |bytes: &[u8]| {
        Hasher::write(&mut checksum, bytes);
        file.write_all(bytes)
    };
    for part in parts {
        append(part)?;
        append(&[0; ALIGNMENT][..part.len().next_multiple_of(ALIGNMENT) - part.len()])?;
    }
    for number in parts.iter().map(|part| part.len()).chain([parts.len()]) {
        append(&(number as u64).to_le_bytes())?;
    }
    file.write_all(&checksum.digest().to_bytes())
}

pub(crate) fn is_intact(file: &[u8], mut checksum: Digester) -> bool {
    file.split_last_chunk::<CHECKSUM_BYTES>().is_some_and(|(checked, expected)| {
        Hasher::write(&mut checksum, checked);
        checksum.digest().to_bytes() == *expected
    })
}

/// The parts of a file that is intact.
pub(crate) fn parts(file: &Bytes) -> Vec<Bytes> {
    let (_, words) = file[..file.len() - CHECKSUM_BYTES].as_rchunks::<WORD>();
    let (count, earlier) = words.split_last().expect("`write` has made the file");
    let lengths = &earlier[earlier.len() - u64::from_le_bytes(*count) as usize..];
    let mut parts = Vec::new();
    let mut start = 0;
    for &length in lengths {
        let end = start + u64::from_le_bytes(length) as usize;
        parts.push(file.slice(start..end));
        start = end.next_multiple_of(ALIGNMENT);
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn framed(given: &[&[u8]]) -> Vec<u8> {
        let mut file = Vec::new();
        write(&mut file, given, Digester::of(7, &"name")).unwrap();
        file
    }

    #[test]
    fn parts_come_back_on_cache_lines() {
        let given: [&[u8]; 4] = [&[1; 65], &[], &[2; 64], &[3]];
        let file = Bytes::from(framed(&given));
        assert_eq!(file.len(), framed_len(&given));
        let found = parts(&file);
        assert_eq!(found, given);
        assert_eq!(found[3].as_ptr().addr() - file.as_ptr().addr(), 3 * ALIGNMENT);
    }

    #[test]
    fn any_change_fails_the_checksum() {
        let file = framed(&[b"code", b"weights"]);
        let passes = |file: &[u8]| is_intact(file, Digester::of(7, &"name"));
        assert!(passes(&file));
        assert!(!is_intact(&file, Digester::of(7, &"another name")));
        for position in 0..file.len() {
            let mut flipped = file.clone();
            flipped[position] ^= 1;
            assert!(!passes(&flipped) && !passes(&file[..position]), "{position}");
        }
    }
}

//! Base64 in the alphabet for URLs, a block at a time.

use base64::Engine;
use base64::alphabet::URL_SAFE;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use crate::Result;
use crate::call::{Call, shown};

/// A block is a whole number of groups, so only the last one of a string has padding.
const PLAIN_BLOCK: usize = 3 * 256;
const ENCODED_BLOCK: usize = 4 * 256;

const UNPADDED: GeneralPurposeConfig = GeneralPurposeConfig::new()
    .with_encode_padding(false)
    .with_decode_padding_mode(DecodePaddingMode::RequireNone)
    .with_decode_allow_trailing_bits(true);
static WITHOUT_PADDING: GeneralPurpose = GeneralPurpose::new(&URL_SAFE, UNPADDED);
static WITH_PADDING: GeneralPurpose =
    GeneralPurpose::new(&URL_SAFE, UNPADDED.with_encode_padding(true));

pub fn encode(call: &mut Call, pad: bool) -> Result {
    let engine = if pad { &WITH_PADDING } else { &WITHOUT_PADDING };
    let mut encoded = [0; ENCODED_BLOCK];
    call.string_for_each(|string, _, writer, tally| {
        for block in string.chunks(PLAIN_BLOCK) {
            let len = engine.encode_slice(block, &mut encoded).expect("a block fits");
            writer.append(tally, &encoded[..len])?;
        }
        Ok(())
    })
}

pub fn decode(call: &mut Call) -> Result {
    let mut plain = [0; PLAIN_BLOCK];
    call.string_for_each(|string, _, writer, tally| {
        // Padding counts only if it completes the last group.
        let unpadded = match string {
            [start @ .., b'=', b'='] | [start @ .., b'='] if string.len() % 4 == 0 => start,
            _ => string,
        };
        for block in unpadded.chunks(ENCODED_BLOCK) {
            let Ok(len) = WITHOUT_PADDING.decode_slice(block, &mut plain) else {
                fail!("{} is not Base64 in the alphabet for URLs", shown(string));
            };
            writer.append(tally, &plain[..len])?;
        }
        Ok(())
    })
}

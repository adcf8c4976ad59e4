//! The protobuf text format, with the bound on nesting that the binary decoder has.

use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage};

const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
const MAX_DEPTH: usize = 64;

/// Parses the message that `kind` names.
pub(super) fn parse<M: Message + Default>(bytes: &[u8], kind: &str) -> Result<M, String> {
    let invalid = |cause: &dyn std::fmt::Display| format!("not a valid text TensorFlow {kind}: {cause}");
    let text = str::from_utf8(bytes).map_err(|error| invalid(&error))?.trim_start_matches('\u{feff}');
    if depth(text) > MAX_DEPTH {
        return Err(invalid(&format_args!("messages nest deeper than the limit of {MAX_DEPTH}")));
    }
    let pool = DescriptorPool::decode(DESCRIPTORS).expect("the build script wrote these descriptors");
    let descriptor = pool.get_message_by_name(&format!("tf.{kind}")).expect("the kind is a declared message");
    let message = DynamicMessage::parse_text_format(descriptor, text).map_err(|error| invalid(&error))?;
    message.transcode_to().map_err(|error| invalid(&error))
}

/// How deep brackets nest outside of strings and comments. The parser recurses that deep.
fn depth(text: &str) -> usize {
    let (mut depth, mut deepest) = (0usize, 0);
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'{' | b'<' => depth += 1,
            b'}' | b'>' => depth = depth.saturating_sub(1),
            b'#' => _ = bytes.find(|&next| next == b'\n'),
            b'"' | b'\'' => {
                while bytes.find(|&next| next == byte || next == b'\\') == Some(b'\\') {
                    bytes.next();
                }
            }
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::GraphDef;

    #[test]
    fn brackets_in_strings_and_comments_do_not_nest() {
        assert_eq!(depth("a { # {{{\n b: \"}\\\"{{\" c < d: '{' > }"), 2);
    }

    #[test]
    fn a_byte_order_mark_and_crlf_change_nothing() {
        let clean: GraphDef = parse(b"node {\n name: 'x' # first\n op: 'NoOp'\n}\n", "GraphDef").unwrap();
        let saved = "\u{feff}node {\r\n name: 'x' # first\r\n op: 'NoOp'\r\n}\r\n";
        assert_eq!(parse(saved.as_bytes(), "GraphDef"), Ok(clean));
    }

    #[test]
    fn deep_nesting_is_refused() {
        let text = format!("node {{ experimental_type {{ {}", "args {".repeat(100_000));
        assert!(parse::<GraphDef>(text.as_bytes(), "GraphDef").unwrap_err().contains("limit of 64"));
    }
}

//! The protobuf text format, with the bound on nesting that the binary decoder has.

use miette::Diagnostic;
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage};

const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
const MAX_DEPTH: usize = 64;

/// The fields that hold messages which Tenon does not declare. The parser has no way to skip a field.
#[rustfmt::skip]
const UNREAD: [&str; 14] = [
    "any_info", "asset_file_def", "collection_def", "composite_tensor", "coo_sparse", "debug_info", "deprecation",
    "experimental_debug_info", "experimental_full_type", "experimental_type", "gradient", "object_graph_def",
    "registered_gradients", "stripped_op_list",
];

/// Parses the message that `kind` names.
pub(super) fn parse<M: Message + Default>(bytes: &[u8], kind: &str) -> Result<M, String> {
    let invalid = |cause: &dyn std::fmt::Display| format!("not a valid text TensorFlow {kind}: {cause}");
    let text = tenon_ir::text::decode(bytes).map_err(|cause| invalid(&cause))?.trim_start_matches('\u{feff}');
    let too_deep = || invalid(&format_args!("messages nest deeper than the limit of {MAX_DEPTH}"));
    let text = &without_unread(text).ok_or_else(too_deep)?;
    let pool = DescriptorPool::decode(DESCRIPTORS).expect("the build script wrote these descriptors");
    let descriptor = pool.get_message_by_name(&format!("tf.{kind}")).expect("the kind is a declared message");
    let message = DynamicMessage::parse_text_format(descriptor, text).map_err(|error| {
        let offset = error.labels().and_then(|mut labels| labels.next()).map_or(text.len(), |label| label.offset());
        let line = text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        invalid(&format_args!("line {line}: {error}"))
    })?;
    message.transcode_to().map_err(|error| invalid(&error))
}

/// The text less its unread messages, on the same lines; `None` if brackets nest too deep for the parser's recursion.
fn without_unread(text: &str) -> Option<String> {
    let (mut kept, mut copied_up_to) = (String::new(), 0);
    let (mut depth, mut name, mut unread_at_depth) = (0usize, 0..0, None);
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'{' | b'<' if depth == MAX_DEPTH => return None,
            b'{' | b'<' => {
                if unread_at_depth.is_none() && UNREAD.contains(&&text[name.clone()]) {
                    kept += &text[copied_up_to..name.start];
                    (copied_up_to, unread_at_depth) = (name.start, Some(depth));
                }
                depth += 1;
            }
            b'}' | b'>' => {
                (depth, name) = (depth.saturating_sub(1), 0..0);
                if unread_at_depth.take_if(|outer| *outer == depth).is_some() {
                    kept.extend(text[copied_up_to..at].matches('\n').chain([" "]));
                    copied_up_to = at + 1;
                }
            }
            b'#' => _ = bytes.find(|&(_, next)| next == b'\n'),
            b'"' | b'\'' => {
                while let Some((_, b'\\')) = bytes.find(|&(_, next)| next == byte || next == b'\\') {
                    bytes.next();
                }
            }
            b'a'..=b'z' | b'_' => name = if name.end == at { name.start } else { at }..at + 1,
            _ => {}
        }
    }
    Some(kept + &text[copied_up_to..])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::GraphDef;

    #[test]
    fn unread_messages_go_and_their_lines_stay() {
        let text =
            "a { s: 'gradient {' object_graph_def: { # }}\n b: \"}\\\"{{\" gradient < d: '{' > }my_gradient {} }";
        assert_eq!(without_unread(text).unwrap(), "a { s: 'gradient {' \n my_gradient {} }");
    }

    #[test]
    fn a_byte_order_mark_and_crlf_change_nothing() {
        let clean: GraphDef = parse(b"node {\n name: 'x' # first\n op: 'NoOp'\n}\n", "GraphDef").unwrap();
        let saved = "\u{feff}node {\r\n name: 'x' # first\r\n op: 'NoOp'\r\n}\r\n";
        assert_eq!(parse(saved.as_bytes(), "GraphDef"), Ok(clean));
    }

    #[test]
    fn an_error_names_its_line() {
        let message = parse::<GraphDef>("node {\r\n name: 'é'\r\n op: \u{a0}\r\n}".as_bytes(), "GraphDef").unwrap_err();
        assert!(message.ends_with("line 3: invalid token"), "{message}");
    }

    #[test]
    fn deep_nesting_is_refused() {
        let text = format!("node {{ experimental_type {{ {}", "args {".repeat(100_000));
        assert!(parse::<GraphDef>(text.as_bytes(), "GraphDef").unwrap_err().contains("limit of 64"));
    }
}

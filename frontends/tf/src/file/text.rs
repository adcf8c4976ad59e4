//! The protobuf text format. As in the binary format, undeclared fields are skipped.

use miette::Diagnostic;
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage};

use super::sieve;

const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// Parses the message that `kind` names.
pub(super) fn parse<M: Message + Default>(bytes: &[u8], kind: &str) -> Result<M, String> {
    let invalid =
        |cause: &dyn std::fmt::Display| format!("not a valid text TensorFlow {kind}: {cause}");
    let text = tenon_ir::text::decode(bytes)
        .map_err(|cause| invalid(&cause))?
        .trim_start_matches('\u{feff}');
    let pool =
        DescriptorPool::decode(DESCRIPTORS).expect("the build script wrote these descriptors");
    let descriptor =
        pool.get_message_by_name(&format!("tf.{kind}")).expect("the kind is a declared message");
    let text = &sieve::declared_fields(text, &descriptor).map_err(|cause| invalid(&cause))?;
    let message = DynamicMessage::parse_text_format(descriptor, text).map_err(|error| {
        let offset = error
            .labels()
            .and_then(|mut labels| labels.next())
            .map_or(text.len(), |label| label.offset());
        invalid(&format_args!("line {}: {error}", sieve::line_at(text, offset)))
    })?;
    message.transcode_to().map_err(|error| invalid(&error))
}

#[cfg(test)]
mod tests {
    use prost_reflect::MessageDescriptor;

    use super::*;
    use crate::proto::GraphDef;

    fn graph(text: &str) -> Result<GraphDef, String> {
        parse(text.as_bytes(), "GraphDef")
    }

    #[test]
    fn any_undeclared_field_is_skipped() {
        let plain = graph("node { name: 'x' op: 'device {' input: ['a', 'b'] }").unwrap();
        for field in [
            "device: '/cpu' \":0}\\\"\";",
            "later: -1.5e+3f,",
            "later: - inf",
            "later: [1, 2]",
            "later { # }\n name: '{' inner < a: 1 > }",
            "later: [{ a: 1 }, < b: [2] >]",
            "later { [type.googleapis.com/some.Message] { a: 1 } }",
            "[some.extension]: 3",
            "17: 0x1f 18 { 1: 2 }",
        ] {
            let text = format!(
                "{field} node {{ name: 'x' {field} op: 'device {{' input: ['a', 'b'] {field} }} {field}"
            );
            assert_eq!(graph(&text).as_ref(), Ok(&plain), "{field}");
        }
    }

    #[test]
    fn a_list_of_messages_needs_no_colon() {
        assert_eq!(
            graph("node [{ name: 'x' later: 1 }, { name: 'y' }]"),
            graph("node { name: 'x' } node { name: 'y' }")
        );
    }

    #[test]
    fn a_later_element_type_is_an_unsupported_one() {
        let typed = |name| {
            graph(&format!("node {{ attr {{ key: 'T' value {{ type: {name} }} }} }}")).unwrap()
        };
        assert_eq!(typed("DT_FLOAT3"), typed("DT_INVALID"));
        assert_ne!(typed("DT_FLOAT"), typed("DT_INVALID"));
    }

    #[test]
    fn malformed_text_is_refused_inside_skipped_fields_too() {
        for text in [
            "later {",
            "later { a: 'x }",
            "later: [1 }",
            "later",
            "node { } }",
            "node { name: { } }",
            "node: [",
        ] {
            assert!(graph(text).is_err(), "{text}");
        }
        let message = graph("later {\n a: 1\n}\nnode { name: 3 }").unwrap_err();
        assert!(message.contains("line 4"), "{message}");
    }

    #[test]
    fn a_byte_order_mark_and_crlf_change_nothing() {
        let clean: GraphDef =
            parse(b"node {\n name: 'x' # first\n op: 'NoOp'\n}\n", "GraphDef").unwrap();
        let saved = "\u{feff}node {\r\n name: 'x' # first\r\n op: 'NoOp'\r\n}\r\n";
        assert_eq!(parse(saved.as_bytes(), "GraphDef"), Ok(clean));
    }

    #[test]
    fn an_error_names_its_line() {
        let message =
            parse::<GraphDef>("node {\r\n name: 'é'\r\n op: \u{a0}\r\n}".as_bytes(), "GraphDef")
                .unwrap_err();
        assert!(message.ends_with("line 3: invalid token"), "{message}");
    }

    #[test]
    fn no_declared_message_contains_itself() {
        fn visit(message: &MessageDescriptor, depth: usize) {
            assert!(
                depth < 16,
                "{} lets a file decide how deep the parser recurses",
                message.name()
            );
            for field in message.fields() {
                if let Some(inner) = field.kind().as_message() {
                    visit(inner, depth + 1);
                }
            }
        }
        visit(
            &DescriptorPool::decode(DESCRIPTORS)
                .unwrap()
                .get_message_by_name("tf.SavedModel")
                .unwrap(),
            0,
        );
    }

    #[test]
    fn skipped_fields_nest_to_any_depth() {
        let text = format!(
            "node {{ experimental_type {{ {} {} }} }}",
            "args {".repeat(100_000),
            "}".repeat(100_000)
        );
        assert_eq!(graph(&text), graph("node {}"));
    }
}

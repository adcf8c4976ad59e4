//! The protobuf text format. A text file is turned into the binary one that it stands for, so both
//! are decoded alike, and undeclared fields are skipped in both.

use prost::encoding;
use prost_reflect::{DescriptorPool, Kind, MessageDescriptor};
use tenon_protobuf_text::{Field, Message, Result};

const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The binary form of the message that `kind` names.
pub(super) fn to_binary(bytes: &[u8], kind: &str) -> std::result::Result<Vec<u8>, String> {
    let text = tenon_ir::text::decode(bytes)?;
    let pool =
        DescriptorPool::decode(DESCRIPTORS).expect("the build script wrote these descriptors");
    let schema =
        pool.get_message_by_name(&format!("tf.{kind}")).expect("the kind is a declared message");
    Message::parse(text)
        .and_then(|message| encode_message(&message, &schema))
        .map_err(|error| error.to_string())
}

fn encode_message(message: &Message, schema: &MessageDescriptor) -> Result<Vec<u8>> {
    let mut binary = Vec::new();
    let mut chosen_oneofs = Vec::new();
    for field in message.fields() {
        let Some(declared) = schema.get_field_by_name(field.name()) else {
            continue;
        };
        // In the binary format the last of several values wins. In text, several are a mistake.
        if !declared.is_list() && !declared.is_map() {
            message.one(field.name())?;
        }
        if let Some(oneof) = declared.containing_oneof() {
            if chosen_oneofs.contains(&oneof) {
                return Err(field.error(&format!("is a second choice for {}", oneof.name())));
            }
            chosen_oneofs.push(oneof);
        }
        encode_field(field, declared.number(), &declared.kind(), &mut binary)?;
    }
    Ok(binary)
}

fn encode_field(field: &Field, number: u32, kind: &Kind, binary: &mut Vec<u8>) -> Result<()> {
    match kind {
        Kind::Message(schema) => {
            encoding::bytes::encode(number, &encode_message(field.message()?, schema)?, binary);
        }
        Kind::Enum(names) => {
            let value = match field.identifier() {
                // A name from a later TensorFlow becomes 0, the element type that is invalid.
                Some(name) => names.get_value_by_name(name).map_or(0, |value| value.number()),
                None => narrowed(field, field.integer()?)?,
            };
            encoding::int32::encode(number, &value, binary);
        }
        Kind::String => encoding::string::encode(number, &field.text()?, binary),
        Kind::Bytes => encoding::bytes::encode(number, &field.bytes()?, binary),
        Kind::Bool => encoding::bool::encode(number, &field.boolean()?, binary),
        Kind::Float => encoding::float::encode(number, &(field.float()? as f32), binary),
        Kind::Double => encoding::double::encode(number, &field.float()?, binary),
        Kind::Int32 => encoding::int32::encode(number, &narrowed(field, field.integer()?)?, binary),
        Kind::Int64 => encoding::int64::encode(number, &field.integer()?, binary),
        Kind::Uint32 => {
            encoding::uint32::encode(number, &narrowed(field, field.unsigned()?)?, binary);
        }
        Kind::Uint64 => encoding::uint64::encode(number, &field.unsigned()?, binary),
        Kind::Sint32
        | Kind::Sint64
        | Kind::Fixed32
        | Kind::Fixed64
        | Kind::Sfixed32
        | Kind::Sfixed64 => unreachable!("no graph has a field of type {kind:?}"),
    }
    Ok(())
}

fn narrowed<Wide, Narrow: TryFrom<Wide>>(field: &Field, value: Wide) -> Result<Narrow> {
    value.try_into().map_err(|_| field.error("does not fit 32 bits"))
}

#[cfg(test)]
mod tests {
    use crate::file::{Encoding, decode};
    use crate::proto::GraphDef;

    fn graph(text: &str) -> Result<GraphDef, String> {
        decode(text.to_owned().into(), Encoding::Text, "GraphDef")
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
            "node { name: 'x' name: 'y' }",
            "node { attr { value { i: 1 f: 2 } } }",
            "versions { producer: 2147483648 }",
        ] {
            assert!(graph(text).is_err(), "{text}");
        }
        let message = graph("later {\n a: 1\n}\nnode { name: 3 }").unwrap_err();
        assert!(message.contains("line 4"), "{message}");
    }

    #[test]
    fn a_byte_order_mark_and_crlf_change_nothing() {
        let clean = graph("node {\n name: 'x' # first\n op: 'NoOp'\n}\n").unwrap();
        let saved = "\u{feff}node {\r\n name: 'x' # first\r\n op: 'NoOp'\r\n}\r\n";
        assert_eq!(graph(saved), Ok(clean));
    }

    #[test]
    fn an_error_names_its_line() {
        let message = graph("node {\r\n name: 'é'\r\n op: \u{a0}\r\n}").unwrap_err();
        assert!(message.contains("line 3: unexpected token"), "{message}");
    }

    #[test]
    fn skipped_fields_nest_as_deep_as_any_protobuf_message() {
        let nested = |depth: usize| {
            graph(&format!("node {{ {} {} }}", "args {".repeat(depth), "}".repeat(depth)))
        };
        assert_eq!(nested(99), graph("node {}"));
        assert!(nested(100_000).unwrap_err().contains("recursion limit"));
    }
}

//! Compiles the description of the protocol's messages, with no need for `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(["service.proto"], ["proto"])?;
    let mut config = prost_build::Config::new();
    // What the server says of its models is spelled alike in JSON, so HTTP sends the same messages.
    config.btree_map(["."]).type_attribute(".", "#[derive(serde::Serialize)]");
    for enumerated in ["data_type", "format"] {
        let attribute = format!("#[serde(serialize_with = \"{enumerated}_by_name\")]");
        config.field_attribute(enumerated, attribute);
    }
    let optional = [
        "ModelConfig.dynamic_batching",
        "ModelConfig.sequence_batching",
        "Input.reshape",
        "Output.reshape",
        "SequenceBatching.oldest",
        "VersionPolicy.all",
        "VersionPolicy.latest",
        "VersionPolicy.specific",
    ];
    for field in optional {
        config.field_attribute(field, "#[serde(skip_serializing_if = \"Option::is_none\")]");
    }
    for field in ["IndexEntry.reason", "IndexEntry.version"] {
        config.field_attribute(field, "#[serde(skip_serializing_if = \"String::is_empty\")]");
    }
    Ok(config.compile_fds(descriptors)?)
}

//! The messages that `proto/` describes.

// The names of the data types are the protocol's.
#![allow(clippy::enum_variant_names)]

use serde::Serializer;

include!(concat!(env!("OUT_DIR"), "/wire.rs"));

fn data_type_by_name<S: Serializer>(number: &i32, serializer: S) -> Result<S::Ok, S::Error> {
    let data_type = DataType::try_from(*number).map_err(serde::ser::Error::custom)?;
    serializer.serialize_str(data_type.as_str_name())
}

fn format_by_name<S: Serializer>(number: &i32, serializer: S) -> Result<S::Ok, S::Error> {
    let format = Format::try_from(*number).map_err(serde::ser::Error::custom)?;
    serializer.serialize_str(format.as_str_name())
}

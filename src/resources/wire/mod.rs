//! The building blocks of wire types, which decode from protobuf, JSON and YAML alike.
//!
//! Wire types are lenient: every field may be absent or null, enumerations are strings, and fields that
//! are not declared are skipped without being copied, which keeps a pod's environment out of memory.

mod maps;
mod protobuf;
mod scalars;

pub(super) use maps::{Map, MapEntries, StringMap};
pub(super) use protobuf::{Field, Message, Value};
pub(super) use scalars::{Boolean, ImageName, IntOrString, Integer, Scalar, Text, Time};
use serde::{Deserialize, Deserializer};

/// Declares messages. A field is `protobuf number => name: type`, and is in camel case in JSON.
/// The number 0 marks a field that protobuf has in the enclosing message.
macro_rules! messages {
    ($($(#[$doc:meta])* $name:ident { $($(#[$attribute:meta])* $number:literal => $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Default, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase", expecting = "an object")]
        pub struct $name {$(
            $(#[$attribute])*
            #[serde(deserialize_with = "crate::resources::wire::deserialize_nullable")]
            pub $field: $type,
        )*}

        impl $crate::resources::wire::Message for $name {
            #[allow(unreachable_patterns, clippy::match_single_binding)]
            fn merge_field(&mut self, number: u32, _value: $crate::resources::wire::Value) -> anyhow::Result<()> {
                match number {
                    $($number => $crate::resources::wire::Field::merge(&mut self.$field, _value),)*
                    _ => Ok(()),
                }
            }
        }
    )*};
}

/// Declares a kind's top-level message, with `metadata` as its field 1.
macro_rules! resource {
    ($name:ident { $($fields:tt)* }) => {
        $crate::resources::wire::messages! {
            $name { 1 => metadata: $crate::resources::metadata::Metadata, $($fields)* }
        }

        impl $crate::resources::registry::HasMetadata for $name {
            fn get_metadata_mut(&mut self) -> &mut $crate::resources::metadata::Metadata {
                &mut self.metadata
            }
        }
    };
}

pub(super) use {messages, resource};

messages! {
    /// A message of which only the presence matters.
    Present {}
}

/// The metadata of a list.
#[derive(Clone, PartialEq, prost::Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListMeta {
    #[prost(string, tag = 2)]
    #[serde(deserialize_with = "deserialize_nullable")]
    pub resource_version: String,
    #[prost(string, tag = 3)]
    #[serde(deserialize_with = "deserialize_nullable")]
    pub r#continue: String,
}

/// The body of an error response.
#[derive(Clone, PartialEq, prost::Message, Deserialize)]
#[serde(default)]
pub struct Status {
    #[prost(string, tag = 3)]
    pub message: String,
    #[prost(string, tag = 4)]
    pub reason: String,
    #[prost(int32, tag = 6)]
    pub code: i32,
}

/// Reads null as the default value.
pub(super) fn deserialize_nullable<'de, T: Default + Deserialize<'de>, D: Deserializer<'de>>(
    from: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

/// The message of `error`, without its line and column.
pub fn format_json_error(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    text.strip_suffix(&position).unwrap_or(&text).into()
}

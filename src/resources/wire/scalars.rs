//! Strings, numbers, booleans and times.

use std::{fmt, ops::Deref};

use anyhow::Result;
use compact_str::{CompactString, ToCompactString};
use k8s_openapi::jiff::Timestamp;
use serde::{
    Deserialize, Deserializer,
    de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor},
};

use super::{Field, Message, Value};
use crate::model::{ImageId, IntOrPercent, Name};

/// A string. Most are short enough to need no allocation.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct Text(pub CompactString);

impl Text {
    pub fn to_name(&self) -> Name {
        (*self.0).into()
    }

    /// `None` for an empty string.
    pub fn to_optional_name(&self) -> Option<Name> {
        (!self.is_empty()).then(|| self.to_name())
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Field for Text {
    fn merge(&mut self, value: Value) -> Result<()> {
        self.0 = value.get_text()?.into();
        Ok(())
    }
}

/// An image's name, which is hashed as it is read.
#[derive(Default)]
pub struct ImageName(pub Option<ImageId>);

impl Field for ImageName {
    fn merge(&mut self, value: Value) -> Result<()> {
        self.0 = Some(ImageId::new(&value.get_text()?));
        Ok(())
    }
}

impl<'de> Deserialize<'de> for ImageName {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(Self(Some(ImageId::new(&Text::deserialize(from)?))))
    }
}

/// Any JSON or YAML value as text, so that the caller can parse it and name it if it is malformed.
/// In protobuf, a `Quantity` message.
#[derive(Default)]
pub struct Scalar(pub Text);

impl Message for Scalar {
    fn merge_field(&mut self, number: u32, value: Value) -> Result<()> {
        match number {
            1 => self.0.merge(value),
            _ => Ok(()),
        }
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(Self(Text(from.deserialize_any(ScalarVisitor)?)))
    }
}

struct ScalarVisitor;

impl<'de> Visitor<'de> for ScalarVisitor {
    type Value = CompactString;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string or a number")
    }

    fn visit_str<E>(self, text: &str) -> Result<CompactString, E> {
        Ok(text.into())
    }

    fn visit_bool<E>(self, boolean: bool) -> Result<CompactString, E> {
        Ok(boolean.to_compact_string())
    }

    fn visit_u64<E>(self, number: u64) -> Result<CompactString, E> {
        Ok(number.to_compact_string())
    }

    fn visit_i64<E>(self, number: i64) -> Result<CompactString, E> {
        Ok(number.to_compact_string())
    }

    fn visit_f64<E>(self, number: f64) -> Result<CompactString, E> {
        Ok(number.to_string().into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<CompactString, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| "[...]".into())
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<CompactString, A::Error> {
        IgnoredAny.visit_map(entries).map(|_| "{...}".into())
    }
}

/// An `int32` or an `int64`. It may be quoted, as it is in an object that `files` has buffered.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Integer(pub i64);

impl Integer {
    /// Clamped, so a negative number is 0.
    pub fn to_u32(self) -> u32 {
        self.0.clamp(0, u32::MAX.into()) as u32
    }

    /// Clamped.
    pub fn to_i32(self) -> i32 {
        self.0.clamp(i32::MIN.into(), i32::MAX.into()) as i32
    }
}

impl Field for Integer {
    fn merge(&mut self, value: Value) -> Result<()> {
        self.0 = value.get_integer()?;
        Ok(())
    }
}

impl<'de> Deserialize<'de> for Integer {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        parse_scalar(from, "an integer").map(Self)
    }
}

/// It may be quoted, as an [`Integer`] may.
#[derive(Clone, Copy, Default)]
pub struct Boolean(pub bool);

impl Field for Boolean {
    fn merge(&mut self, value: Value) -> Result<()> {
        self.0 = value.get_integer()? != 0;
        Ok(())
    }
}

impl<'de> Deserialize<'de> for Boolean {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        parse_scalar(from, "a boolean").map(Self)
    }
}

fn parse_scalar<'de, T: std::str::FromStr, D: Deserializer<'de>>(
    from: D,
    expected: &str,
) -> Result<T, D::Error> {
    let text = from.deserialize_any(ScalarVisitor)?;
    text.parse().map_err(|_| {
        D::Error::custom(format_args!(
            "invalid value \"{text}\", expected {expected}"
        ))
    })
}

#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct IntOrString(Scalar);

impl IntOrString {
    pub fn get_text(&self) -> &str {
        &self.0.0
    }

    /// The error starts with `field_name`.
    pub fn parse(&self, field_name: &str) -> Result<IntOrPercent, String> {
        self.0
            .0
            .parse()
            .map_err(|error| format!("{field_name}: {error}"))
    }
}

impl Field for IntOrString {
    fn merge(&mut self, value: Value) -> Result<()> {
        let (mut is_string, mut integer, mut string) =
            (Boolean(false), Integer(0), Text::default());
        value.visit_fields(|number, value| match number {
            1 => is_string.merge(value),
            2 => integer.merge(value),
            3 => string.merge(value),
            _ => Ok(()),
        })?;
        self.0.0 = if is_string.0 {
            string
        } else {
            Text(integer.0.to_compact_string())
        };
        Ok(())
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(from = "Timestamp")]
pub struct Time {
    /// Since 1970. `None` for the zero time, which is an empty message in protobuf and null in JSON.
    pub seconds: Option<i64>,
}

impl From<Timestamp> for Time {
    fn from(time: Timestamp) -> Self {
        Self {
            seconds: Some(time.as_second()),
        }
    }
}

impl Message for Time {
    fn merge_field(&mut self, number: u32, value: Value) -> Result<()> {
        if number == 1 {
            self.seconds = Some(value.get_integer()?);
        }
        Ok(())
    }
}

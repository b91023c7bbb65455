//! Dispatches protobuf fields to wire types.
//!
//! prost reads the keys and varints. Its derive macro is not used, because it allocates every string,
//! copies every annotation, and fails on text that is not UTF-8, which a protobuf client can store.

use std::borrow::Cow;

use anyhow::{Context, Result, bail};
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

/// The value of one field.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Varint(u64),
    Bytes(&'a [u8]),
}

impl<'a> Value<'a> {
    pub fn get_integer(self) -> Result<i64> {
        match self {
            Self::Varint(integer) => Ok(integer.cast_signed()),
            Self::Bytes(_) => bail!("a protobuf field is length-delimited, expected a varint"),
        }
    }

    pub fn get_bytes(self) -> Result<&'a [u8]> {
        match self {
            Self::Bytes(bytes) => Ok(bytes),
            Self::Varint(_) => bail!("a protobuf field is a varint, expected a length"),
        }
    }

    /// Replaces invalid UTF-8, as the API server does in JSON.
    pub fn get_text(self) -> Result<Cow<'a, str>> {
        let bytes = self.get_bytes()?;
        // `from_utf8` is several times faster on valid text.
        Ok(str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from))
    }

    /// The key and the value of this map entry.
    pub fn split_map_entry(self) -> Result<(Self, Self)> {
        let mut entry = (Self::Bytes(&[]), Self::Bytes(&[]));
        self.visit_fields(|number, value| {
            match number {
                1 => entry.0 = value,
                2 => entry.1 = value,
                _ => {}
            }
            Ok(())
        })?;
        Ok(entry)
    }

    /// Calls `visit` with the number and the value of each field of this message.
    pub fn visit_fields(self, mut visit: impl FnMut(u32, Value<'a>) -> Result<()>) -> Result<()> {
        let mut rest = self.get_bytes()?;
        while !rest.is_empty() {
            match decode_key(&mut rest)? {
                (number, WireType::Varint) => {
                    visit(number, Self::Varint(decode_varint(&mut rest)?))?
                }
                (number, WireType::LengthDelimited) => {
                    let length = decode_varint(&mut rest)?.try_into()?;
                    let bytes = rest
                        .split_off(..length)
                        .context("a protobuf field is truncated")?;
                    visit(number, Self::Bytes(bytes))?;
                }
                (number, other) => skip_field(other, number, &mut rest, DecodeContext::default())?,
            }
        }
        Ok(())
    }
}

/// The type of a message's field.
pub trait Field: Default {
    fn merge(&mut self, value: Value) -> Result<()>;
}

pub trait Message: Default {
    fn merge_field(&mut self, number: u32, value: Value) -> Result<()>;

    fn decode(bytes: &[u8]) -> Result<Self> {
        let mut message = Self::default();
        message.merge(Value::Bytes(bytes))?;
        Ok(message)
    }
}

impl<M: Message> Field for M {
    fn merge(&mut self, value: Value) -> Result<()> {
        value.visit_fields(|number, value| self.merge_field(number, value))
    }
}

impl<F: Field> Field for Option<F> {
    fn merge(&mut self, value: Value) -> Result<()> {
        self.get_or_insert_default().merge(value)
    }
}

impl<F: Field> Field for Vec<F> {
    fn merge(&mut self, value: Value) -> Result<()> {
        self.push_mut(F::default()).merge(value)
    }
}

impl<M: Message> Message for Box<M> {
    fn merge_field(&mut self, number: u32, value: Value) -> Result<()> {
        (**self).merge_field(number, value)
    }
}

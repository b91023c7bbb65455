//! Buffers an object's fields as JSON text, until its kind is known.
//!
//! Every scalar is written as a string, because a bare `16` in YAML may be a label's value. Wire types
//! accept a quoted number or boolean.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor},
};

use super::lines::{Lines, read_key};

/// No field that is read is nested deeper.
const MAX_DEPTH: usize = 32;

pub struct ObjectBuffer {
    json: Vec<u8>,
    /// See [`read_key`].
    line_offset: Option<usize>,
    pub lines: Lines,
}

impl ObjectBuffer {
    pub fn new(line_offset: Option<usize>) -> Self {
        Self {
            json: Vec::new(),
            line_offset,
            lines: Lines::default(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.json.is_empty()
    }

    /// Appends the next value of `map` as the field `key`.
    pub fn push_field<'de, A: MapAccess<'de>>(
        &mut self,
        key: &str,
        map: &mut A,
    ) -> Result<(), A::Error> {
        self.json.push(if self.is_empty() { b'{' } else { b',' });
        JsonWriter {
            buffer: self,
            depth: 0,
            is_spec: false,
        }
        .write_field(key, map)
    }

    pub fn into_json(mut self) -> Vec<u8> {
        self.json
            .extend(if self.is_empty() { &b"{}"[..] } else { b"}" });
        self.json
    }
}

struct JsonWriter<'a> {
    buffer: &'a mut ObjectBuffer,
    depth: usize,
    /// The value's key is `spec`.
    is_spec: bool,
}

impl JsonWriter<'_> {
    fn enter_child(&mut self) -> JsonWriter<'_> {
        JsonWriter {
            buffer: self.buffer,
            depth: self.depth + 1,
            is_spec: false,
        }
    }

    fn write_string<E: Error>(&mut self, text: &str) -> Result<(), E> {
        serde_json::to_writer(&mut self.buffer.json, text).map_err(E::custom)
    }

    fn write_field<'de, A: MapAccess<'de>>(
        &mut self,
        key: &str,
        map: &mut A,
    ) -> Result<(), A::Error> {
        self.write_string(key)?;
        self.buffer.json.push(b':');
        let mut value = self.enter_child();
        value.is_spec = key == "spec";
        // It is often most of an object.
        if key == "managedFields" {
            value.depth = MAX_DEPTH;
        }
        map.next_value_seed(value)
    }

    /// Ends an array or an object, each of whose members is followed by a comma.
    fn write_end(&mut self, bracket: u8) {
        self.buffer.json.pop_if(|last| *last == b',');
        self.buffer.json.push(bracket);
    }
}

impl<'de> DeserializeSeed<'de> for JsonWriter<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        if self.depth < MAX_DEPTH {
            return from.deserialize_any(self);
        }
        IgnoredAny::deserialize(from)?;
        self.visit_unit()
    }
}

impl<'de> Visitor<'de> for JsonWriter<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.buffer.json.extend(b"null");
        Ok(())
    }

    fn visit_none<E: Error>(self) -> Result<(), E> {
        self.visit_unit()
    }

    fn visit_str<E: Error>(mut self, text: &str) -> Result<(), E> {
        self.write_string(text)
    }

    fn visit_bool<E: Error>(self, boolean: bool) -> Result<(), E> {
        self.visit_str(&boolean.to_string())
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<(), E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<(), E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<(), E> {
        self.visit_str(&number.to_string())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        self.buffer.json.push(b'[');
        while items.next_element_seed(self.enter_child())?.is_some() {
            self.buffer.json.push(b',');
        }
        self.write_end(b']');
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        self.buffer.json.push(b'{');
        while let Some((key, line)) = read_key(&mut map, self.buffer.line_offset)? {
            match &*key {
                "affinity" if self.is_spec => self.buffer.lines.affinity = line,
                "topologySpreadConstraints" if self.is_spec => {
                    self.buffer.lines.topology_spread = line
                }
                _ => {}
            }
            self.write_field(&key, &mut map)?;
            self.buffer.json.push(b',');
        }
        self.write_end(b'}');
        Ok(())
    }
}

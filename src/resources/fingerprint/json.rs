//! Hashes a template in JSON.

use std::fmt;

use compact_str::{CompactString, ToCompactString};
use serde::{
    Deserializer,
    de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};

use super::{
    MessageHasher, Path,
    schema::{Field, Shape, TEMPLATE},
};
use crate::{model::Fingerprint, resources::wire::Scalar};

pub fn hash_json(template: &str) -> serde_json::Result<Fingerprint> {
    let mut fingerprint = Fingerprint::default();
    let root = Field {
        number: 0,
        name: "",
        shape: Shape::Inline(TEMPLATE),
    };
    ValueHasher {
        parent: &mut MessageHasher::new(&mut fingerprint, Path::default()),
        field: &root,
        item_index: 0,
    }
    .deserialize(&mut serde_json::Deserializer::from_str(template))?;
    Ok(fingerprint)
}

/// Hashes the value of `field`, or one of its items.
struct ValueHasher<'a, 'b> {
    parent: &'a mut MessageHasher<'b>,
    field: &'a Field,
    item_index: usize,
}

impl<'de> DeserializeSeed<'de> for ValueHasher<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ValueHasher<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.parent.add_scalar(self.field, self.item_index, text);
        Ok(())
    }

    fn visit_bool<E: serde::de::Error>(self, boolean: bool) -> Result<(), E> {
        self.visit_str(&boolean.to_compact_string())
    }

    fn visit_u64<E: serde::de::Error>(self, number: u64) -> Result<(), E> {
        self.visit_str(&number.to_compact_string())
    }

    fn visit_i64<E: serde::de::Error>(self, number: i64) -> Result<(), E> {
        self.visit_str(&number.to_compact_string())
    }

    fn visit_f64<E: serde::de::Error>(self, number: f64) -> Result<(), E> {
        self.visit_str(&number.to_string())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Self { parent, field, .. } = self;
        for item_index in 0.. {
            let item = ValueHasher {
                parent,
                field,
                item_index,
            };
            if items.next_element_seed(item)?.is_none() {
                break;
            }
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        match self.field.shape {
            Shape::Inline(fields) => hash_fields(self.parent, fields, map)?,
            Shape::Optional(fields) | Shape::Struct(fields) => {
                let mut child = self.parent.enter_message(self.field, self.item_index);
                hash_fields(&mut child, fields, map)?;
                child.finish();
            }
            _ => {
                while let Some((key, value)) = map.next_entry::<CompactString, Option<Scalar>>()? {
                    self.parent
                        .add_map_entry(self.field, &key, &value.unwrap_or_default().0);
                }
            }
        }
        Ok(())
    }
}

fn hash_fields<'de, A: MapAccess<'de>>(
    parent: &mut MessageHasher,
    fields: &'static [Field],
    mut map: A,
) -> Result<(), A::Error> {
    while let Some(key) = map.next_key::<CompactString>()? {
        match find_field(fields, &key) {
            Some(field) => map.next_value_seed(ValueHasher {
                parent,
                field,
                item_index: 0,
            })?,
            None => drop(map.next_value::<IgnoredAny>()?),
        }
    }
    Ok(())
}

fn find_field(fields: &'static [Field], name: &str) -> Option<&'static Field> {
    fields.iter().find_map(|field| match field.shape {
        Shape::Inline(inlined) => find_field(inlined, name),
        _ => (field.name == name).then_some(field),
    })
}

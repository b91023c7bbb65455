//! Maps with string keys, which protobuf encodes as repeated entries.

use std::{fmt, marker::PhantomData, ops::Deref};

use anyhow::Result;
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, IgnoredAny, MapAccess, Visitor},
};

use super::{Field, Text, Value};

/// What a [`Map`] decodes its entries into.
pub trait MapEntries: Default {
    type Value: Field + DeserializeOwned;

    /// The values of other keys are skipped.
    fn is_key_needed(_key: &str) -> bool {
        true
    }

    /// `value` is `None` for null.
    fn insert_entry(&mut self, key: &str, value: Option<Self::Value>);
}

#[derive(Default)]
pub struct Map<E>(E);

pub type StringMap = Map<Vec<(Text, Text)>>;

impl MapEntries for Vec<(Text, Text)> {
    type Value = Text;

    fn insert_entry(&mut self, key: &str, value: Option<Text>) {
        self.push((Text(key.into()), value.unwrap_or_default()));
    }
}

impl<E> Deref for Map<E> {
    type Target = E;

    fn deref(&self) -> &E {
        &self.0
    }
}

impl<E: MapEntries> Field for Map<E> {
    fn merge(&mut self, entry: Value) -> Result<()> {
        let (key, encoded) = entry.split_map_entry()?;
        let key = key.get_text()?;
        if E::is_key_needed(&key) {
            let mut value = E::Value::default();
            value.merge(encoded)?;
            self.0.insert_entry(&key, Some(value));
        }
        Ok(())
    }
}

impl<'de, E: MapEntries> Deserialize<'de> for Map<E> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(MapVisitor(PhantomData))
    }
}

struct MapVisitor<E>(PhantomData<E>);

impl<'de, E: MapEntries> Visitor<'de> for MapVisitor<E> {
    type Value = Map<E>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map of strings")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Map<E>, A::Error> {
        let mut entries = E::default();
        while let Some(key) = map.next_key::<Text>()? {
            if E::is_key_needed(&key) {
                entries.insert_entry(&key, map.next_value()?);
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(Map(entries))
    }
}

//! Visits one JSON or YAML document and converts each object as it passes, so that a dump is never held whole.

use std::fmt;

use compact_str::CompactString;
use serde::{
    Deserializer,
    de::{
        DeserializeSeed, Error, IgnoredAny, IntoDeserializer, MapAccess, SeqAccess, Visitor,
        value::MapAccessDeserializer,
    },
};

use super::{
    buffer::ObjectBuffer,
    header::{Category, Header},
    lines::{Lines, read_key},
    state::{Mode, ParseState},
};
use crate::{
    model::Kind,
    resources::{registry::deserialize_required, wire::ListMeta},
};

/// An object, a List, a watch event, or a plain array of them.
pub struct Entry<'a> {
    pub state: &'a mut ParseState,
    /// The kind of the enclosing typed list, such as a `PodList`.
    pub implied: Option<Kind>,
}

impl<'de> DeserializeSeed<'de> for Entry<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Entry<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a Kubernetes object or a List of them")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    // The default message would quote the text, which can be a whole file.
    fn visit_str<E: Error>(self, _: &str) -> Result<(), E> {
        self.state.has_non_object = true;
        Err(E::custom(
            "found plain text, not a Kubernetes object; save the output of kubectl get with -o yaml or -o json",
        ))
    }

    fn visit_bool<E: Error>(self, _: bool) -> Result<(), E> {
        self.visit_str("")
    }

    fn visit_u64<E: Error>(self, _: u64) -> Result<(), E> {
        self.visit_str("")
    }

    fn visit_i64<E: Error>(self, _: i64) -> Result<(), E> {
        self.visit_str("")
    }

    fn visit_f64<E: Error>(self, _: f64) -> Result<(), E> {
        self.visit_str("")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Self { state, implied } = self;
        state.item_number += 1;
        while items.next_element_seed(Entry { state, implied })?.is_some() {
            state.item_number += 1;
        }
        state.item_number -= 1;
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Self { state, implied } = self;
        let mut header = Header::default();
        let mut buffer = ObjectBuffer::new(state.yaml_line_offset);
        let (mut list_start, mut event_start, mut event_type) = (None, None, None);
        let mut first_line = None;
        while let Some((key, line)) = read_key(&mut map, state.yaml_line_offset)? {
            first_line = first_line.or(line);
            state.has_kubernetes_keys |= matches!(&*key, "kind" | "metadata" | "items");
            if let Some(field) = header.get_field_mut(&key) {
                if field.is_some() {
                    return Err(A::Error::custom(format_args!(
                        "duplicate key \"{key}\"; separate documents with ---"
                    )));
                }
                *field = map.next_value()?;
                continue;
            }
            match (header.classify(implied), &*key) {
                (category @ (Category::Unknown | Category::List(_)), "items") => {
                    list_start = state
                        .resumed_list_start
                        .take()
                        .or(Some(state.get_checkpoint()));
                    state.listed_kinds.extend(category.get_item_kind());
                    map.next_value_seed(Entry {
                        state,
                        implied: category.get_item_kind(),
                    })?;
                }
                (category, "metadata") if category.is_list(list_start.is_some()) => {
                    check_last_page(map.next_value()?).map_err(A::Error::custom)?;
                }
                (Category::Unknown, "type") => {
                    event_type = Some(map.next_value::<serde_json::Value>()?)
                }
                (Category::Unknown, "object")
                    if event_type.as_ref().is_none_or(|name| name != "BOOKMARK") =>
                {
                    event_start = Some(state.get_checkpoint());
                    map.next_value_seed(Entry {
                        state,
                        implied: None,
                    })?;
                }
                (Category::Object(kind), _)
                    if Kind::REQUIRED.contains(kind)
                        && buffer.is_empty()
                        && state.mode == Mode::Dump =>
                {
                    let fields = RemainingFields {
                        map,
                        first_key: Some(key),
                        header: &mut header,
                    };
                    let decoded = deserialize_required(
                        kind,
                        MapAccessDeserializer::new(fields),
                        &state.default_namespace,
                    );
                    if header.classify(implied) == Category::Skipped && decoded.is_ok() {
                        return Ok(());
                    }
                    return state.push_object(kind, decoded?).map_err(A::Error::custom);
                }
                (Category::Object(kind), _) if state.is_kind_needed(kind) => {
                    buffer.push_field(&key, &mut map)?
                }
                (Category::Skipped, _)
                    if state.mode == Mode::Manifests && header.may_be_autoscaler() =>
                {
                    buffer.push_field(&key, &mut map)?
                }
                (Category::Unknown, _) => buffer.push_field(&key, &mut map)?,
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        if let Some(object) = first_line {
            state.lines = Lines {
                object,
                ..buffer.lines
            };
        }
        let event_type = event_type.as_ref().and_then(serde_json::Value::as_str);
        let result = match (header.classify(implied), list_start, event_start) {
            (category, Some(start), _) => state.end_list(category, start),
            (category @ Category::List(_), None, _) => {
                state.end_list(category, state.get_checkpoint())
            }
            (Category::Object(kind), ..) => state.push_json(kind, &buffer.into_json()),
            (Category::Skipped, ..) => {
                if state.mode == Mode::Manifests {
                    state.skipped.add_object(
                        &header,
                        &buffer.into_json(),
                        &state.default_namespace,
                    );
                }
                header
                    .check_spelling()
                    .map_err(|error| state.add_item_number(error))
            }
            (Category::Unknown, _, Some(start)) if event_type == Some("DELETED") => {
                state.convert_to_deletions(start);
                Ok(())
            }
            (Category::Unknown, _, Some(_)) => Ok(()),
            (Category::Unknown, ..) if event_type == Some("BOOKMARK") => Ok(()),
            (Category::Unknown, ..) => {
                state.push_kindless(buffer.into_json());
                Ok(())
            }
        };
        result.map_err(A::Error::custom)
    }
}

/// Refuses a list that has a `continue` token.
pub fn check_last_page(metadata: Option<ListMeta>) -> Result<(), &'static str> {
    match metadata {
        Some(metadata) if !metadata.r#continue.is_empty() => {
            Err("the list is truncated: it is one page of several; save it without a limit")
        }
        _ => Ok(()),
    }
}

/// The fields of an object from `first_key` on. It ends early if `apiVersion` names another API group.
struct RemainingFields<'a, A> {
    map: A,
    first_key: Option<CompactString>,
    header: &'a mut Header,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for RemainingFields<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        let mut next_key = self.first_key.take();
        while next_key.is_none() {
            let Some(key) = self.map.next_key::<CompactString>()? else {
                return Ok(None);
            };
            if let Some(field) = self.header.get_field_mut(&key) {
                *field = self.map.next_value()?;
                if self.header.classify(None) == Category::Skipped {
                    while self.map.next_entry::<IgnoredAny, IgnoredAny>()?.is_some() {}
                    return Ok(None);
                }
            } else {
                next_key = Some(key);
            }
        }
        next_key
            .map(|key| seed.deserialize(key.as_str().into_deserializer()))
            .transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}

//! Hashes a pod template while it is read, so that templates can be compared and their secrets not kept.
//!
//! The hash is the sum of one term for each value that is not a default. So it does not depend on the
//! order of fields, on the encoding, or on whether the API server has filled the defaults in.

mod json;
mod protobuf;
mod schema;

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;
pub(super) use json::hash_json;
pub(super) use protobuf::hash_protobuf;

use self::schema::{Field, Shape};
use crate::model::{Fingerprint, Quantity};

const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

/// The hash of the field names, list indexes and map keys that lead to a value.
#[derive(Clone, Copy, Default)]
struct Path(u64);

impl Path {
    fn join(self, segment: impl Hash) -> Self {
        Self(FixedState::default().hash_one((self.0, segment)))
    }

    /// A field that is not a list has the `item_index` 0.
    fn join_field(self, field: &Field, item_index: usize) -> Self {
        self.join((field.name, item_index))
    }
}

/// Hashes the fields of one message.
struct MessageHasher<'a> {
    fingerprint: &'a mut Fingerprint,
    path: Path,
    /// The value of the message's [`Shape::Derived`] field, as written and as a sibling implies it.
    written: Option<Path>,
    implied: Option<Path>,
}

impl<'a> MessageHasher<'a> {
    fn new(fingerprint: &'a mut Fingerprint, path: Path) -> Self {
        Self {
            fingerprint,
            path,
            written: None,
            implied: None,
        }
    }

    fn enter_message(&mut self, field: &Field, item_index: usize) -> MessageHasher<'_> {
        let path = self.path.join_field(field, item_index);
        if matches!(field.shape, Shape::Optional(_)) {
            self.add_term(path);
        }
        MessageHasher::new(self.fingerprint, path)
    }

    fn add_scalar(&mut self, field: &Field, item_index: usize, text: &str) {
        let path = self.path.join_field(field, item_index);
        match field.shape {
            _ if text.is_empty() => {}
            Shape::Scalar(defaults) | Shape::Boolean(defaults) if defaults.contains(&text) => {}
            Shape::Quantity => match text.parse::<Quantity>() {
                Ok(quantity) if quantity == Quantity::default() => {}
                parsed => self.add_term(path.join(parsed.map(Quantity::to_millis))),
            },
            Shape::Derived => self.written = Some(self.path.join(text)),
            Shape::Alias => self.implied = Some(self.path.join(text)),
            Shape::Image => {
                self.implied = Some(self.path.join(get_default_pull_policy(text)));
                self.add_term(path.join(text));
            }
            _ => self.add_term(path.join(text)),
        }
    }

    fn add_map_entry(&mut self, field: &Field, key: &str, text: &str) {
        let path = self.path.join((field.name, key));
        match field.shape {
            Shape::QuantityMap => {
                self.add_term(path.join(text.parse().map(Quantity::to_millis)));
            }
            _ if key == RESTARTED_AT => self.fingerprint.restart = Some(path.join(text).0),
            _ => self.add_term(path.join(text)),
        }
    }

    fn finish(mut self) {
        if let Some(term) = self.written.or(self.implied) {
            self.add_term(term);
        }
    }

    fn add_term(&mut self, term: Path) {
        self.fingerprint.content = self.fingerprint.content.wrapping_add(term.0);
    }
}

/// Follows `SetDefaults_Container` upstream.
fn get_default_pull_policy(image: &str) -> &'static str {
    let (name, has_digest) = image
        .split_once('@')
        .map_or((image, false), |(name, _)| (name, true));
    let last_segment = name.rsplit('/').next().unwrap_or(name);
    match last_segment.split_once(':') {
        Some((_, "latest")) => "Always",
        None if !has_digest => "Always",
        _ => "IfNotPresent",
    }
}

//! Interned text: names, label keys and label values.

use std::{
    borrow::Cow, cell::RefCell, fmt, hash::BuildHasher, num::NonZeroUsize, ops::Deref, ptr::NonNull,
};

use compact_str::CompactString;
use foldhash::{fast, quality::FixedState};
use internment::ArcIntern;
use serde::{Serialize, Serializer};

/// A string that is stored once, compares by address and is freed once nothing refers to it.
///
/// It is bounded and has no control character, so it is safe in a terminal, a metric label and an Event.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name(ArcIntern<CompactString>);

/// Identifies a [`Name`] for as long as a copy of it exists. Copying one needs no atomic operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NameId(NonZeroUsize);

impl Name {
    pub fn get_id(&self) -> NameId {
        NameId(NonNull::<CompactString>::from_ref(&self.0).addr())
    }
}

const CACHE_SIZE: usize = 1024;

thread_local! {
    /// A direct-mapped cache. Consecutive objects repeat most names, and the shared table takes two locks.
    static RECENT_NAMES: RefCell<Vec<Option<Name>>> = RefCell::new(vec![None; CACHE_SIZE]);
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        let index = fast::FixedState::default().hash_one(text) as usize % CACHE_SIZE;
        RECENT_NAMES.with_borrow_mut(|names| match &mut names[index] {
            Some(name) if **name == *text => name.clone(),
            slot => slot
                .insert(Self(ArcIntern::new(bound_text(text).into())))
                .clone(),
        })
    }
}

impl Default for Name {
    fn default() -> Self {
        "".into()
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

/// The longest valid name or label key in Kubernetes: a 253-byte prefix, `/` and 63 bytes.
const MAX_TEXT_BYTES: usize = 317;

/// `text` with control characters escaped, in at most `MAX_TEXT_BYTES` bytes.
///
/// A truncated text ends in a hash of the whole, so that different texts stay different.
pub fn bound_text(text: &str) -> Cow<'_, str> {
    let escaped = escape_controls(text);
    if escaped.len() <= MAX_TEXT_BYTES {
        return escaped;
    }
    let suffix = format!("...{:016x}", FixedState::default().hash_one(text));
    let prefix = &escaped[..escaped.floor_char_boundary(253 - suffix.len())];
    format!("{prefix}{suffix}").into()
}

/// Escapes control characters and bidirectional overrides, which a terminal would interpret.
pub fn escape_controls(text: &str) -> Cow<'_, str> {
    let is_control =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) || !text.contains(is_control) {
        return text.into();
    }
    text.chars()
        .map(|c| {
            if is_control(c) {
                c.escape_default().to_string()
            } else {
                c.to_string()
            }
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_are_truncated_and_stay_distinct() {
        let [first, second] = ["a", "b"].map(|end| Name::from(&*("é".repeat(33_000) + end)));
        assert!(first.len() <= 253 && first.starts_with("éé"), "{first}");
        assert_ne!(first, second);
        assert_eq!(
            Name::from(&*"a".repeat(MAX_TEXT_BYTES)).len(),
            MAX_TEXT_BYTES
        );
    }

    #[test]
    fn control_characters_are_escaped_and_other_text_is_kept() {
        assert_eq!(
            &*Name::from("a\x1b[2J\n\u{9b}\u{202e}é"),
            r"a\u{1b}[2J\n\u{9b}\u{202e}é"
        );
    }
}

//! The objects that have been parsed so far.

use super::{header::Category, lines::Lines, skipped::SkippedObjects};
use crate::{
    model::Kinds,
    model::{Change, Kind, Object},
    resources::{Decoded, EMPTY_TOPOLOGY_KEY, get_descriptor, wire::format_json_error},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Dump,
    Manifests,
}

pub struct ParsedObject {
    pub change: Change,
    pub kind: Kind,
    /// The `resourceVersion`. `None` in a hand-written object.
    pub version: Option<u64>,
}

/// An object that waits for its list's `kind`.
struct KindlessObject {
    json: Vec<u8>,
    item_number: usize,
    lines: Lines,
}

pub struct ParseState {
    pub mode: Mode,
    pub default_namespace: String,
    /// The kind of objects that have none, if the file's path tells it.
    pub path_kind: Option<Kind>,
    pub objects: Vec<ParsedObject>,
    /// One for each of `objects`, in `Mode::Manifests` only.
    pub object_lines: Vec<Lines>,
    /// In `Mode::Manifests` only.
    pub skipped: SkippedObjects,
    /// The kinds of the typed lists, empty ones included.
    pub listed_kinds: Kinds,
    /// The number of the list item that is being parsed, or 0.
    pub item_number: usize,
    /// Those of the object that is being parsed.
    pub lines: Lines,
    /// The number of lines before the document, if the lines of its keys are needed.
    pub yaml_line_offset: Option<usize>,
    /// The start of the document's list, if its first items were parsed separately.
    pub resumed_list_start: Option<Checkpoint>,
    pub starts_with_bracket: bool,
    /// A `kind`, `metadata` or `items` key was seen.
    pub has_kubernetes_keys: bool,
    /// A scalar or a map without `kind` was found where an object was expected.
    pub has_non_object: bool,
    kindless: Vec<KindlessObject>,
    /// There are `items` without a list's `kind`. kubectl writes that last, so YAML was truncated.
    has_unterminated_list: bool,
}

#[derive(Clone, Copy)]
pub struct Checkpoint {
    object_count: usize,
    kindless_count: usize,
    item_number: usize,
}

impl ParseState {
    pub fn new(mode: Mode, default_namespace: &str) -> Self {
        Self {
            mode,
            default_namespace: default_namespace.into(),
            path_kind: None,
            objects: Vec::new(),
            object_lines: Vec::new(),
            skipped: SkippedObjects::default(),
            listed_kinds: Kinds::empty(),
            item_number: 0,
            lines: Lines::default(),
            yaml_line_offset: None,
            resumed_list_start: None,
            starts_with_bracket: false,
            has_kubernetes_keys: false,
            has_non_object: false,
            kindless: Vec::new(),
            has_unterminated_list: false,
        }
    }

    /// An empty state with the same settings.
    pub fn fork(&self) -> Self {
        Self::new(self.mode, &self.default_namespace)
    }

    /// Takes the list items that a fork has parsed.
    pub fn append_items(&mut self, mut fork: Self) {
        for object in &mut fork.kindless {
            object.item_number += self.item_number;
        }
        self.objects.append(&mut fork.objects);
        self.kindless.append(&mut fork.kindless);
        self.item_number += fork.item_number;
        self.listed_kinds |= fork.listed_kinds;
        self.has_unterminated_list |= fork.has_unterminated_list;
    }

    pub fn is_kind_needed(&self, kind: Kind) -> bool {
        self.mode == Mode::Manifests || !Kind::MANIFEST_ONLY.contains(kind)
    }

    /// Whether the parse failed because the file holds something other than Kubernetes objects.
    pub fn is_other_data(&self) -> bool {
        self.has_non_object && !self.has_kubernetes_keys
    }

    pub fn get_checkpoint(&self) -> Checkpoint {
        Checkpoint {
            object_count: self.objects.len(),
            kindless_count: self.kindless.len(),
            item_number: self.item_number,
        }
    }

    pub fn roll_back(&mut self, checkpoint: Checkpoint) {
        self.objects.truncate(checkpoint.object_count);
        self.object_lines.truncate(checkpoint.object_count);
        self.kindless.truncate(checkpoint.kindless_count);
        self.item_number = checkpoint.item_number;
    }

    pub fn push_object(&mut self, kind: Kind, decoded: Decoded) -> Result<(), String> {
        if !decoded.has_name {
            return Err(self.add_item_number(format!("a {kind} has no metadata.name")));
        }
        if let Change::Upsert(Object::Pod(pod)) = &decoded.change
            && self.mode == Mode::Dump
            && pod.rules.unreadable.as_deref() == Some(EMPTY_TOPOLOGY_KEY)
        {
            let error = format!(
                "pod {}: {EMPTY_TOPOLOGY_KEY}, which the API server refuses",
                pod.key
            );
            return Err(self.add_item_number(error));
        }
        if self.mode == Mode::Manifests {
            self.object_lines.push(self.lines);
        }
        self.objects.push(ParsedObject {
            change: decoded.change,
            kind,
            version: decoded.resource_version.parse().ok(),
        });
        Ok(())
    }

    /// A malformed object is an error if a dump requires its kind, and is otherwise marked unreadable.
    pub fn push_json(&mut self, kind: Kind, text: &[u8]) -> Result<(), String> {
        if !self.is_kind_needed(kind) {
            return Ok(());
        }
        let deduplicated;
        let mut text = text;
        // `Value` keeps the last of a repeated key, as kubectl does.
        if self.mode == Mode::Manifests
            && let Ok(value) = serde_json::from_slice::<serde_json::Value>(text)
        {
            deduplicated = value.to_string();
            text = deduplicated.as_bytes();
        }
        let descriptor = get_descriptor(kind);
        let decoded = if Kind::REQUIRED.contains(kind) && self.mode == Mode::Dump {
            descriptor.deserialize_json(
                &mut serde_json::Deserializer::from_slice(text),
                &self.default_namespace,
            )
        } else {
            descriptor.decode_json_in_namespace(text, &self.default_namespace)
        };
        let decoded = decoded.map_err(|error| {
            self.add_item_number(format!("a {kind}: {}", format_json_error(&error)))
        })?;
        self.push_object(kind, decoded)
    }

    pub fn push_kindless(&mut self, json: Vec<u8>) {
        self.kindless.push(KindlessObject {
            json,
            item_number: self.item_number,
            lines: self.lines,
        });
    }

    fn convert_kindless(&mut self, kind: Kind, start_index: usize) -> Result<(), String> {
        for object in self.kindless.split_off(start_index) {
            (self.item_number, self.lines) = (object.item_number, object.lines);
            self.push_json(kind, &object.json)?;
        }
        Ok(())
    }

    /// For the object of a `DELETED` watch event.
    pub fn convert_to_deletions(&mut self, start: Checkpoint) {
        for object in &mut self.objects[start.object_count..] {
            object.change = object.change.to_deletion();
        }
    }

    /// Converts the kindless items since `start`, now that their list's kind is known.
    pub fn end_list(&mut self, category: Category, start: Checkpoint) -> Result<(), String> {
        match category {
            Category::Unknown => self.has_unterminated_list = true,
            Category::List(None) => {}
            Category::List(Some(kind)) => {
                self.listed_kinds |= kind;
                self.convert_kindless(kind, start.kindless_count)?;
            }
            Category::Object(_) | Category::Skipped => self.kindless.truncate(start.kindless_count),
        }
        Ok(())
    }

    /// Returns whether the document had `items` without a list's `kind`.
    pub fn end_document(&mut self) -> Result<bool, String> {
        if let Some(kind) = self.path_kind {
            self.convert_kindless(kind, 0)?;
        }
        (self.item_number, self.resumed_list_start) = (0, None);
        if !self.kindless.is_empty() {
            self.has_non_object = true;
            return Err(
                "an object has no kind; expected the complete output of kubectl get -o json or -o yaml".into(),
            );
        }
        Ok(std::mem::take(&mut self.has_unterminated_list))
    }

    pub fn add_item_number(&self, error: String) -> String {
        match self.item_number {
            0 => error,
            number => format!("item {number}: {error}"),
        }
    }
}

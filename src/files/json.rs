//! Parses JSON documents from a stream, one field of a List or one item at a time.
//!
//! serde_json is several times faster on a slice than on a reader, and a dump can be too large for one
//! slice. So this file consumes a List's punctuation, and serde_json parses every value.

use std::{
    fmt::Display,
    io::{BufRead, Read},
};

use anyhow::{Error, Result, anyhow, ensure};
use compact_str::CompactString;
use serde::{
    Deserialize,
    de::{DeserializeSeed, IgnoredAny},
};

use super::{
    document::{Entry, check_last_page},
    header::{Category, Header},
    log_sections::{LOG_START, skip_log_section},
    state::{Mode, ParseState},
};
use crate::{
    model::{Kind, bound_text},
    resources::{get_descriptor, registry::JsonDeserializer, wire::format_json_error},
};

const REFILL_BYTES: usize = if cfg!(test) { 3 } else { 1 << 18 };
const MAX_VALUE_BYTES: usize = 64 << 20;

pub fn parse_json(input: &mut dyn BufRead, state: &mut ParseState) -> Result<()> {
    let mut parser = StreamParser {
        input,
        buffer: Vec::new(),
        offset: 0,
        mark: None,
        start: Position { line: 1, column: 0 },
    };
    while let Some(first) = parser.peek_byte()? {
        if first == LOG_START[0] {
            parser.skip_logs()?;
        } else if first == b'[' {
            parser.parse_members(b']', |parser| parser.parse_top_level(state))?;
        } else {
            parser.parse_top_level(state)?;
        }
        state
            .end_document()
            .map_err(|error| parser.locate_error(error))?;
    }
    Ok(())
}

struct StreamParser<'a> {
    input: &'a mut dyn BufRead,
    buffer: Vec<u8>,
    /// The first byte of `buffer` that is not parsed.
    offset: usize,
    /// An earlier offset that the parser may return to.
    mark: Option<usize>,
    /// The position of `buffer` in the input.
    start: Position,
}

#[derive(Clone, Copy)]
struct Position {
    line: usize,
    column: usize,
}

impl Position {
    fn advance_over(self, bytes: &[u8]) -> Self {
        let column =
            memchr::memrchr(b'\n', bytes).map_or(bytes.len(), |index| bytes.len() - index - 1);
        self.add_relative(Self {
            line: 1 + memchr::memchr_iter(b'\n', bytes).count(),
            column,
        })
    }

    /// Resolves a position that was counted from this one.
    fn add_relative(self, Self { line, column }: Self) -> Self {
        Self {
            line: self.line + line - 1,
            column: if line == 1 {
                self.column + column
            } else {
                column
            },
        }
    }

    fn locate_error(self, message: impl Display) -> Error {
        anyhow!(
            "{} at line {} column {}",
            bound_text(&message.to_string()),
            self.line,
            self.column
        )
    }
}

impl StreamParser<'_> {
    /// Streams the items of a List. Returns to the start of anything else, and parses it as one value.
    fn parse_top_level(&mut self, state: &mut ParseState) -> Result<()> {
        state.item_number = 0;
        if self.peek_byte()? != Some(b'{') {
            return self.parse_entries(state, None);
        }
        self.mark = Some(self.offset);
        let (mut header, mut list_start) = (Header::default(), None);
        let mut has_member = self.parse_opening(b'}')?;
        while has_member {
            let key = self.parse_key()?;
            let category = header.classify(None);
            if let Some(field) = header.get_field_mut(&key) {
                *field = self.parse_value(|from| Option::deserialize(from))?;
            } else if list_start.is_none() && matches!(category, Category::Object(_)) {
                break;
            } else if key == "items" {
                (self.mark, list_start) = (None, Some(state.get_checkpoint()));
                state.has_kubernetes_keys = true;
                state.listed_kinds.extend(category.get_item_kind());
                match category {
                    Category::Unknown | Category::List(_) => {
                        self.parse_entries(state, category.get_item_kind())?
                    }
                    Category::Object(_) | Category::Skipped => self.skip_items()?,
                }
            } else if key == "metadata" && category.is_list(list_start.is_some()) {
                let metadata = self.parse_value(|from| Option::deserialize(from))?;
                check_last_page(metadata).map_err(|error| self.locate_error(error))?;
            } else {
                self.skip_value()?;
            }
            has_member = self.parse_punctuation(b",}")? == b',';
        }
        if let Some(start) = list_start {
            return state
                .end_list(header.classify(None), start)
                .map_err(|error| self.locate_error(error));
        }
        self.return_to_mark();
        self.parse_entry(state, None)
    }

    /// An array of entries, or a single value instead of one.
    fn parse_entries(&mut self, state: &mut ParseState, implied: Option<Kind>) -> Result<()> {
        if self.peek_byte()? != Some(b'[') {
            return self.parse_entry(state, implied);
        }
        self.parse_members(b']', |parser| {
            state.item_number += 1;
            parser.parse_entry(state, implied)
        })
    }

    fn parse_entry(&mut self, state: &mut ParseState, implied: Option<Kind>) -> Result<()> {
        if state.mode == Mode::Manifests {
            self.peek_byte()?;
            state.lines.object = self.get_position().line;
        }
        // Most objects start with their kind and are well formed, and need neither a buffer nor `Entry`.
        if let Some(kind) = self
            .peek_kind(implied)?
            .filter(|kind| state.is_kind_needed(*kind))
        {
            let deserialize = |from: &mut JsonDeserializer| {
                get_descriptor(kind).deserialize_json(from, &state.default_namespace)
            };
            match self.parse_value(deserialize) {
                Ok(decoded) => {
                    return state
                        .push_object(kind, decoded)
                        .map_err(|error| self.locate_error(error));
                }
                Err(error) if error.is::<std::io::Error>() => return Err(error),
                Err(_) => {}
            }
        }
        let checkpoint = state.get_checkpoint();
        self.parse_value(|from| {
            state.roll_back(checkpoint);
            Entry { state, implied }.deserialize(from)
        })
    }

    /// The kind of the next object, if its first fields or `implied` determine it.
    fn peek_kind(&mut self, implied: Option<Kind>) -> Result<Option<Kind>> {
        if self.peek_byte()? != Some(b'{') {
            return Ok(None);
        }
        self.mark = Some(self.offset);
        let mut header = Header::default();
        let mut has_member = self.parse_opening(b'}')?;
        while has_member && !header.is_complete() {
            let key = self.parse_key()?;
            let Some(field) = header.get_field_mut(&key) else {
                break;
            };
            *field = self.parse_value(|from| Option::deserialize(from))?;
            has_member = self.parse_punctuation(b",}")? == b',';
        }
        self.return_to_mark();
        Ok(match header.classify(implied) {
            Category::Object(kind) if header.is_complete() || implied.is_some() => Some(kind),
            _ => None,
        })
    }

    fn return_to_mark(&mut self) {
        self.offset = self.mark.take().unwrap_or(self.offset);
    }

    /// Also consumes the colon.
    fn parse_key(&mut self) -> Result<CompactString> {
        let key = self.parse_value(|from| CompactString::deserialize(from))?;
        self.parse_punctuation(b":")?;
        Ok(key)
    }

    fn skip_logs(&mut self) -> Result<()> {
        let mut rest = &self.buffer[self.offset..];
        let mut input = Read::chain(&mut rest, &mut self.input);
        let mut start_line = Vec::new();
        input
            .by_ref()
            .take(MAX_VALUE_BYTES as u64)
            .read_until(b'\n', &mut start_line)?;
        if !start_line.starts_with(LOG_START) {
            return Err(
                self.locate_error("expected a JSON value or the start of a container's log")
            );
        }
        let line_count = 1 + skip_log_section(&start_line, &mut input)?;
        if rest.is_empty() {
            self.start = Position {
                line: self.get_position().line + line_count,
                column: 0,
            };
            (self.buffer, self.offset) = (Vec::new(), 0);
        } else {
            self.offset = self.buffer.len() - rest.len();
        }
        Ok(())
    }

    fn skip_items(&mut self) -> Result<()> {
        if self.peek_byte()? == Some(b'[') {
            self.parse_members(b']', Self::skip_value)
        } else {
            self.skip_value()
        }
    }

    fn skip_value(&mut self) -> Result<()> {
        self.parse_value(|from| IgnoredAny::deserialize(from))
            .map(drop)
    }

    /// Parses from an opening bracket through the closing one.
    fn parse_members(
        &mut self,
        closing: u8,
        mut parse_member: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let mut has_member = self.parse_opening(closing)?;
        while has_member {
            parse_member(self)?;
            has_member = self.parse_punctuation(&[b',', closing])? == b',';
        }
        Ok(())
    }

    /// Consumes an opening bracket, and `closing` if it follows. Returns whether there is a member.
    fn parse_opening(&mut self, closing: u8) -> Result<bool> {
        self.offset += 1;
        let is_empty = self.peek_byte()? == Some(closing);
        self.offset += usize::from(is_empty);
        Ok(!is_empty)
    }

    fn parse_punctuation(&mut self, allowed: &[u8]) -> Result<u8> {
        let byte = self
            .peek_byte()?
            .ok_or_else(|| self.build_truncation_error())?;
        self.offset += 1;
        if allowed.contains(&byte) {
            return Ok(byte);
        }
        let expected: Vec<_> = allowed
            .iter()
            .map(|byte| format!("`{}`", *byte as char))
            .collect();
        Err(self.locate_error(format_args!("expected {}", expected.join(" or "))))
    }

    /// Calls `parse` again with more input for as long as it reaches the end of the buffer.
    fn parse_value<T>(
        &mut self,
        mut parse: impl FnMut(&mut JsonDeserializer) -> serde_json::Result<T>,
    ) -> Result<T> {
        loop {
            let mut from = serde_json::Deserializer::from_slice(&self.buffer[self.offset..]);
            let result = parse(&mut from);
            let length = from.into_iter::<IgnoredAny>().byte_offset();
            // Even a value that parses may continue, if it is a number.
            let is_at_end = self.offset + length == self.buffer.len();
            if is_at_end && self.refill_buffer()? {
                continue;
            }
            return match result {
                Ok(value) => {
                    self.offset += length;
                    Ok(value)
                }
                Err(error) if is_at_end && !error.is_data() => Err(self.build_truncation_error()),
                Err(error) => Err(self.relocate_error(&error)),
            };
        }
    }

    /// The next byte that is not whitespace.
    fn peek_byte(&mut self) -> Result<Option<u8>> {
        loop {
            self.offset = self.buffer.len() - self.buffer[self.offset..].trim_ascii_start().len();
            if self.offset < self.buffer.len() || !self.refill_buffer()? {
                return Ok(self.buffer.get(self.offset).copied());
            }
        }
    }

    /// Drops the parsed bytes and at least doubles the rest. Returns whether there was more input.
    fn refill_buffer(&mut self) -> Result<bool> {
        let parsed_length = self.mark.unwrap_or(self.offset);
        self.start = self
            .start
            .advance_over(self.buffer.drain(..parsed_length).as_slice());
        self.offset -= parsed_length;
        self.mark = self.mark.and(Some(0));
        let length = self.buffer.len();
        ensure!(
            length < MAX_VALUE_BYTES,
            self.locate_error("an object is larger than the limit of 64 MiB")
        );
        let refill_length = length.min(MAX_VALUE_BYTES - length).max(REFILL_BYTES);
        let read_length = self
            .input
            .take(refill_length as u64)
            .read_to_end(&mut self.buffer)?;
        Ok(read_length > 0)
    }

    fn get_position(&self) -> Position {
        self.start.advance_over(&self.buffer[..self.offset])
    }

    fn locate_error(&self, message: impl Display) -> Error {
        self.get_position().locate_error(message)
    }

    fn build_truncation_error(&self) -> Error {
        self.start
            .advance_over(&self.buffer)
            .locate_error("the JSON is truncated: it ends")
    }

    /// serde_json counts from the start of the value.
    fn relocate_error(&self, error: &serde_json::Error) -> Error {
        let relative = Position {
            line: error.line().max(1),
            column: error.column(),
        };
        self.get_position()
            .add_relative(relative)
            .locate_error(format_json_error(error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Change;

    const LIST: &str = r#"{"apiVersion": "v1", "size": 12345, "items": [
        {"items": [{"metadata": {"name": "é"}}, {"metadata": {"name": "n2"}}], "kind": "NodeList"},
        {"kind": "Pod", "metadata": {"name": "web", "a": ["\u00e9\n", true]}, "spec": {"nodeName": "é", "weight": -1.5e3}}, null
    ], "kind": "List"}"#;

    fn collect_changes<E: Display>(
        parse: impl FnOnce(&mut ParseState) -> Result<(), E>,
    ) -> Result<Vec<Change>, String> {
        let mut state = ParseState::new(Mode::Dump, "default");
        parse(&mut state).map_err(|error| error.to_string())?;
        Ok(state
            .objects
            .into_iter()
            .map(|object| object.change)
            .collect())
    }

    fn parse_stream(text: &str) -> Result<Vec<Change>, String> {
        collect_changes(|state| parse_json(&mut text.as_bytes(), state))
    }

    fn parse_slice(text: &str) -> Result<Vec<Change>, String> {
        collect_changes(|state| {
            Entry {
                state,
                implied: None,
            }
            .deserialize(&mut serde_json::Deserializer::from_str(text))
        })
    }

    #[test]
    fn the_objects_equal_those_of_a_slice_wherever_the_buffer_ends() {
        let expected = parse_slice(LIST).unwrap();
        assert_eq!(expected.len(), 3);
        for padding in 0..40 {
            assert_eq!(
                parse_stream(&(" ".repeat(padding) + LIST)),
                Ok(expected.clone())
            );
        }
        assert_eq!(
            parse_stream(&format!("[{LIST}, {LIST}]")),
            Ok([&expected[..], &expected].concat())
        );
    }

    #[test]
    fn an_endless_value_is_refused() {
        let endless = br#"{"note": ""#.chain(std::io::repeat(b'a'));
        let error =
            collect_changes(|state| parse_json(&mut std::io::BufReader::new(endless), state))
                .unwrap_err();
        assert!(error.contains("64 MiB at line 1 column 8"), "{error}");
    }

    #[test]
    fn truncation_at_any_offset_is_reported() {
        for (end, _) in LIST.char_indices().skip(1) {
            let error = parse_stream(&LIST[..end]).unwrap_err();
            assert!(error.contains("truncated"), "{error} for {}", &LIST[..end]);
        }
    }

    #[test]
    fn an_error_has_the_same_position_as_in_a_slice() {
        for (valid, invalid) in [
            (r#""web""#, "7"),
            ("12345,", "12345;"),
            ("}}, null", "}} null"),
            ("\"size\":", "\"size\""),
        ] {
            let text = LIST.replace(valid, invalid);
            assert_eq!(parse_stream(&text), Err(parse_slice(&text).unwrap_err()));
        }
    }
}

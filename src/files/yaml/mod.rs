//! Parses a YAML stream, one document at a time.

mod documents;
mod parallel;

use std::io::{self, BufRead, Read};

use anyhow::{Error, Result, anyhow, ensure};
use serde::de::DeserializeSeed;
use serde_saphyr::{DuplicateKeyPolicy, MessageFormatter, Options, UserMessageFormatter};

use self::{documents::DocumentReader, parallel::parse_list_items};
use super::{
    document::Entry,
    state::{Mode, ParseState},
};
use crate::model::bound_text;

const MAX_DEPTH: usize = 100;
const MAX_ALIASES: usize = 1_000_000;
const MAX_ALIASED_EVENTS: usize = 10_000_000;

pub fn parse_yaml(input: &mut dyn BufRead, state: &mut ParseState) -> Result<()> {
    let mut reader = DocumentReader::new(input);
    let mut number = 0;
    while reader.start_document()? {
        number += 1;
        parse_document(&mut reader, state)
            .map_err(|error| anyhow!("document {number}: {error}"))?;
    }
    Ok(())
}

fn parse_document(reader: &mut DocumentReader, state: &mut ParseState) -> Result<()> {
    let line_offset = reader.get_line_number() - 1;
    let mut options = build_options(MAX_ALIASES);
    let mut consumed: Box<dyn Read> = Box::new(io::empty());
    match state.mode {
        Mode::Dump => consumed = Box::new(parse_list_items(reader, state)?),
        Mode::Manifests => {
            state.yaml_line_offset = Some(line_offset);
            // Charts repeat keys, labels above all, and kubectl takes the last.
            options.duplicate_keys = DuplicateKeyPolicy::LastWins;
            // kubectl reads YAML 1.1, where `defaultMode: 0644` is octal.
            options.legacy_octal_numbers = true;
        }
    }
    let input = consumed.chain(&mut *reader);
    let parse = |from: serde_saphyr::Deserializer| {
        Entry {
            state,
            implied: None,
        }
        .deserialize(from)
    };
    serde_saphyr::with_deserializer_from_reader_with_options(input, options, parse)
        .map_err(|error| locate_error(&error, line_offset))?;
    let has_unterminated_list = state.end_document().map_err(Error::msg)?;
    ensure!(
        !has_unterminated_list,
        "the List is truncated: its items are not followed by \"kind: List\""
    );
    Ok(())
}

/// A List is one document, so only the file's size bounds its scalars and nodes.
fn build_options(max_anchors: usize) -> Options {
    serde_saphyr::options! {
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_reader_input_bytes: None,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_total_scalar_bytes: usize::MAX,
            max_depth: MAX_DEPTH,
            max_aliases: MAX_ALIASES,
            max_anchors: max_anchors,
            max_merge_keys: MAX_ALIASES,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED_EVENTS },
    }
}

/// The parser counts lines from the start of the document.
fn locate_error(error: &serde_saphyr::Error, line_offset: usize) -> Error {
    let message = UserMessageFormatter.format_message(error.without_snippet());
    let message = bound_text(&message);
    match error.location() {
        Some(location) => anyhow!(
            "{message} at line {}, column {}",
            line_offset as u64 + location.line(),
            location.column()
        ),
        None => anyhow!("{message}"),
    }
}

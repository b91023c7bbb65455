//! Parses the items of a block-style List on several threads.
//!
//! The items are split into chunks at the lines that start one. A split inside a quoted scalar or a flow
//! collection leaves a chunk that does not parse, and so does an anchor, which a later chunk might need.
//! From the first such chunk on, the document goes to the sequential parser, which reports any error.

use std::{
    io::{self, Cursor, Read},
    num::NonZero,
    sync::LazyLock,
    thread,
};

use serde::de::DeserializeSeed;

use super::{build_options, documents::DocumentReader};
use crate::{
    files::{
        document::Entry,
        header::{Category, Header},
        state::ParseState,
    },
    model::Kind,
};

const CHUNK_BYTES: usize = if cfg!(test) { 1 } else { 1 << 18 };
/// Bounds the text before `items:`, and a chunk with a very large item.
const MAX_BUFFERED_BYTES: usize = 4 << 20;
const MAX_THREADS: usize = 16;
/// As on the main thread. The parser recurses once for each level of nesting.
const STACK_BYTES: usize = 8 << 20;

static THREAD_COUNT: LazyLock<usize> = LazyLock::new(|| {
    thread::available_parallelism()
        .map_or(1, NonZero::get)
        .min(MAX_THREADS)
});

/// Parses as many items into `state` as can be split off. Returns the text that was consumed from
/// `reader`, with blank lines for those items, so that the rest keeps its line numbers.
pub fn parse_list_items(
    reader: &mut DocumentReader,
    state: &mut ParseState,
) -> io::Result<impl Read + use<>> {
    let (mut head, mut unparsed, mut parsed_line_count) = (Vec::new(), Vec::new(), 0);
    if let Some((implied, item_prefix)) = read_list_head(reader, &mut head)? {
        state.resumed_list_start = Some(state.get_checkpoint());
        while unparsed.is_empty() {
            let mut chunks = Vec::new();
            while chunks.len() < *THREAD_COUNT
                && unparsed.is_empty()
                && starts_item(reader, &item_prefix)
            {
                let mut chunk = Vec::new();
                if read_chunk(reader, &item_prefix, &mut chunk)? {
                    chunks.push(chunk);
                } else {
                    unparsed = chunk;
                }
            }
            if chunks.is_empty() {
                break;
            }
            let results = parse_chunks(&chunks, implied, state);
            let parsed_count = results
                .into_iter()
                .map_while(|result| result.map(|parsed| state.append_items(parsed)))
                .count();
            let (parsed, failed) = chunks.split_at(parsed_count);
            parsed_line_count += parsed
                .iter()
                .map(|chunk| memchr::memchr_iter(b'\n', chunk).count())
                .sum::<usize>();
            unparsed = [failed.concat(), unparsed].concat();
        }
    }
    let blank_lines = io::repeat(b'\n').take(parsed_line_count as u64);
    Ok(Cursor::new(head)
        .chain(blank_lines)
        .chain(Cursor::new(unparsed)))
}

/// Reads through a top-level `items:` into `head`. If this may be a list to read, returns the kind
/// of its items and the prefix of their first lines, which is the indentation and `- `.
fn read_list_head(
    reader: &mut DocumentReader,
    head: &mut Vec<u8>,
) -> io::Result<Option<(Option<Kind>, Vec<u8>)>> {
    let mut is_at_items = false;
    while !is_at_items
        && head.len() < MAX_BUFFERED_BYTES
        && let Some((line, is_line_start)) = reader.peek_line()
    {
        is_at_items = is_line_start && line.trim_ascii_end() == b"items:";
        head.extend_from_slice(line);
        reader.advance_line()?;
    }
    let Some((first_line, true)) = reader.peek_line().filter(|_| is_at_items) else {
        return Ok(None);
    };
    let indentation = first_line.iter().take_while(|byte| **byte == b' ').count();
    let item_prefix = [&first_line[..indentation], b"- "].concat();
    let header = serde_saphyr::from_slice_with_options::<Header>(head, build_options(0));
    Ok(match header.map(|header| header.classify(None)) {
        Ok(category @ (Category::Unknown | Category::List(_))) => {
            Some((category.get_item_kind(), item_prefix))
        }
        _ => None,
    })
}

fn starts_item(reader: &DocumentReader, item_prefix: &[u8]) -> bool {
    reader
        .peek_line()
        .is_some_and(|(line, is_line_start)| is_line_start && line.starts_with(item_prefix))
}

/// Reads whole items into `chunk`. Returns false if it had to stop inside one.
fn read_chunk(
    reader: &mut DocumentReader,
    item_prefix: &[u8],
    chunk: &mut Vec<u8>,
) -> io::Result<bool> {
    while let Some((line, is_line_start)) = reader.peek_line() {
        let is_top_level_key = is_line_start && line[0].is_ascii_alphabetic();
        if is_top_level_key || (chunk.len() >= CHUNK_BYTES && starts_item(reader, item_prefix)) {
            break;
        }
        if chunk.len() > MAX_BUFFERED_BYTES {
            return Ok(false);
        }
        chunk.extend_from_slice(line);
        reader.advance_line()?;
    }
    Ok(true)
}

/// `None` for a chunk that does not parse by itself.
fn parse_chunks(
    chunks: &[Vec<u8>],
    implied: Option<Kind>,
    state: &ParseState,
) -> Vec<Option<ParseState>> {
    let parse_chunk = |chunk: &Vec<u8>| {
        let mut state = state.fork();
        let parse = |from: serde_saphyr::Deserializer| {
            Entry {
                state: &mut state,
                implied,
            }
            .deserialize(from)
        };
        serde_saphyr::with_deserializer_from_slice_with_options(chunk, build_options(0), parse)
            .ok()?;
        Some(state)
    };
    thread::scope(|scope| {
        let workers: Vec<_> = chunks[1..]
            .iter()
            .map(|chunk| {
                thread::Builder::new()
                    .stack_size(STACK_BYTES)
                    .spawn_scoped(scope, || parse_chunk(chunk))
            })
            .collect();
        let mut results = vec![parse_chunk(&chunks[0])];
        results.extend(workers.into_iter().map(|worker| worker.ok()?.join().ok()?));
        results
    })
}

#[cfg(test)]
mod tests {
    use crate::files::parse;

    fn list_names(yaml: &str) -> Result<Vec<String>, String> {
        let changes = parse(yaml.as_bytes()).map_err(|error| error.to_string())?;
        Ok(changes
            .iter()
            .map(|change| change.get_key().name.to_string())
            .collect())
    }

    fn build_node(name: &str) -> String {
        format!("- kind: Node\n  metadata:\n    name: {name}\n")
    }

    #[test]
    fn items_are_kept_in_order_whatever_stops_the_splitting() {
        let ghost = build_node("ghost");
        let large_note = "x".repeat(5 << 20);
        for middle in [
            build_node("m"),
            "# a comment\n\n-\n  kind: Node\n  metadata: {name: m}\n".into(),
            "- {kind: Secret, data: &m {name: m}}\n- {kind: Secret}\n- {kind: Node, metadata: *m}\n".into(),
            format!("{}  note: \"text\n{ghost}  \"\n", build_node("m")),
            format!("{}  note: |\n    items:\n    - kind: Node\n", build_node("m")),
            format!("{}  note: {large_note}\n", build_node("m")),
        ] {
            let items = [build_node("a"), build_node("b"), middle, build_node("y"), build_node("z")].concat();
            let names = list_names(&format!("apiVersion: v1\nitems:\n{items}kind: List\n"));
            assert_eq!(names.unwrap(), ["a", "b", "m", "y", "z"], "{items:.200}");
        }
    }

    #[test]
    fn kindless_and_indented_items_take_the_kind_before_or_after_them() {
        let items =
            "items:\n  - metadata: {name: a}\n  - metadata: {name: b}\n  - metadata: {name: c}\n";
        for yaml in [
            format!("kind: NodeList\n{items}"),
            format!("{items}kind: NodeList"),
        ] {
            assert_eq!(list_names(&yaml).unwrap(), ["a", "b", "c"], "{yaml}");
        }
        assert_eq!(list_names(&format!("{items}kind: EventList")), Ok(vec![]));
    }

    #[test]
    fn an_error_has_its_line_and_item_in_the_whole_stream() {
        let start = format!(
            "kind: Secret\n---\nitems:\n{}{}",
            build_node("a"),
            build_node("b")
        );
        for (rest, expected) in [
            ("- kind: Node\n  spec: {taints: 3}\nkind: List", "line 11"),
            (
                "- kind: Node\nkind: List",
                "document 2: item 3: a Node has no metadata.name",
            ),
            ("", "truncated"),
        ] {
            let error = list_names(&format!("{start}{rest}")).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}

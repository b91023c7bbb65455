//! Decodes a stream's text, and parses it as JSON or YAML.

use std::io::{self, BufReader, Cursor, Read};

use anyhow::{Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{
    json::parse_json,
    state::{Mode, ParseState},
    yaml::parse_yaml,
};
use crate::resources::registry::format_dump_command;

const HEAD_BYTES: usize = 1024;

pub fn parse_stream(input: &mut dyn Read, state: &mut ParseState) -> Result<()> {
    let text = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(input);
    let (head, text) = peek_head(text)?;
    let start = head.trim_ascii_start();
    if start.is_empty() && head.len() < HEAD_BYTES {
        ensure!(
            state.mode == Mode::Manifests,
            "it is empty, so it has no pods or nodes; check whether the command that wrote it failed"
        );
    }
    let table_headings: [&[u8]; 3] = [b"NAME ", b"NAMESPACE ", b"EVENT "];
    if table_headings
        .iter()
        .any(|heading| start.starts_with(heading))
    {
        bail!(
            "line 1: this is kubectl's table output, which has no rules in it. {}",
            format_dump_advice()
        );
    }
    state.starts_with_bracket = matches!(start.first(), Some(b'{' | b'['));
    // YAML can start with a bracket too, but seldom with a quoted key after it.
    let first_token = start.iter().find(|byte| !b"{[ \t\r\n".contains(byte));
    let reader = &mut BufReader::with_capacity(1 << 16, text);
    if state.starts_with_bracket && first_token == Some(&b'"') {
        parse_json(reader, state)
    } else {
        parse_yaml(reader, state)
    }
}

/// The first bytes of `input`, and a reader of all of it.
pub fn peek_head(mut input: impl Read) -> io::Result<(Vec<u8>, impl Read)> {
    let mut head = Vec::with_capacity(HEAD_BYTES);
    input
        .by_ref()
        .take(HEAD_BYTES as u64)
        .read_to_end(&mut head)?;
    Ok((head.clone(), Cursor::new(head).chain(input)))
}

pub fn format_dump_advice() -> String {
    format!("Save a whole cluster with: {}", format_dump_command())
}

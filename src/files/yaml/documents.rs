//! Splits a YAML stream into documents. A line that starts with `---` is a marker in any context.

use std::io::{self, BufRead, Read};

use anyhow::Result;

use crate::files::log_sections::{LOG_START, skip_log_section};

/// A longer line is read in parts.
const MAX_LINE_BYTES: usize = 1 << 20;

/// Reads as the current document.
pub struct DocumentReader<'a> {
    input: &'a mut dyn BufRead,
    /// The part of a line that is not consumed yet. Empty at the end of the input.
    line: Vec<u8>,
    line_number: usize,
    is_line_start: bool,
    /// `line` is a marker, but the document starts on it, as in `--- {}`.
    is_first_line: bool,
}

impl<'a> DocumentReader<'a> {
    pub fn new(input: &'a mut dyn BufRead) -> Self {
        Self {
            input,
            line: b"\n".into(),
            line_number: 0,
            is_line_start: true,
            is_first_line: false,
        }
    }

    pub fn get_line_number(&self) -> usize {
        self.line_number
    }

    /// Skips markers, directives, comments and logs. Returns whether a document follows.
    pub fn start_document(&mut self) -> Result<bool> {
        while !self.line.is_empty() {
            let content = strip_marker(&self.line)
                .unwrap_or(&self.line)
                .trim_ascii_start();
            if self.line.starts_with(LOG_START) {
                self.line_number += skip_log_section(&self.line, &mut self.input)?;
            } else if self.is_line_start && !matches!(content.first(), None | Some(b'#' | b'%')) {
                self.is_first_line = true;
                return Ok(true);
            }
            self.advance_line()?;
        }
        Ok(false)
    }

    /// The next line or part of one, and whether it starts a line. `None` at the end of the document.
    pub fn peek_line(&self) -> Option<(&[u8], bool)> {
        let is_boundary = strip_marker(&self.line).is_some() || self.line.starts_with(LOG_START);
        let is_end =
            self.line.is_empty() || (is_boundary && self.is_line_start && !self.is_first_line);
        (!is_end).then_some((&self.line, self.is_line_start))
    }

    pub fn advance_line(&mut self) -> io::Result<()> {
        self.is_line_start = self.line.ends_with(b"\n");
        self.line_number += usize::from(self.is_line_start);
        self.is_first_line = false;
        self.line.clear();
        let mut is_complete = false;
        while !is_complete && self.line.len() < MAX_LINE_BYTES {
            let available = self.input.fill_buf()?;
            let line_break = memchr::memchr2(b'\n', b'\r', available);
            let length = line_break.map_or(available.len(), |index| index + 1);
            self.line.extend_from_slice(&available[..length]);
            self.input.consume(length);
            is_complete = line_break.is_some() || length == 0;
        }
        // In YAML, CR and CRLF are line breaks too.
        if let Some(last @ b'\r') = self.line.last_mut() {
            *last = b'\n';
            let has_line_feed = self.input.fill_buf()?.starts_with(b"\n");
            self.input.consume(has_line_feed.into());
        }
        Ok(())
    }
}

impl Read for DocumentReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut length = 0;
        while length < buffer.len()
            && let Some((mut line, _)) = self.peek_line()
        {
            let copied_length = line.read(&mut buffer[length..])?;
            length += copied_length;
            if line.is_empty() {
                self.advance_line()?;
            } else {
                self.line.drain(..copied_length);
                self.is_line_start = false;
            }
        }
        Ok(length)
    }
}

/// What follows `---` or `...`. kubectl also accepts a comment without a space before it.
fn strip_marker(line: &[u8]) -> Option<&[u8]> {
    let rest = line
        .strip_prefix(b"---")
        .or_else(|| line.strip_prefix(b"..."))?;
    rest.first()
        .is_none_or(|byte| byte.is_ascii_whitespace() || *byte == b'#')
        .then_some(rest)
}

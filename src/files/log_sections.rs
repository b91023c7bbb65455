//! Skips the container logs that `kubectl cluster-info dump` writes between its lists.

use std::io::{BufRead, Read};

use anyhow::{Result, ensure};
use memchr::memmem;

pub const LOG_START: &[u8] = b"==== START logs for container ";
/// A longer line is read in parts.
const MAX_LINE_BYTES: u64 = 1 << 20;

/// Consumes `input` through the end of the section that `start_line` opens. Returns the number of lines.
pub fn skip_log_section(start_line: &[u8], input: &mut impl BufRead) -> Result<usize> {
    let container = start_line[LOG_START.len()..].trim_ascii_end();
    let end_marker = [b"==== END logs for container ", container].concat();
    let end_finder = memmem::Finder::new(&end_marker);
    let (mut line, mut line_count) = (Vec::new(), 0);
    // A log need not end in a newline, so the marker can be anywhere in a line.
    while end_finder.find(&line).is_none() {
        line.clear();
        ensure!(
            input.take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0,
            "the dump is truncated: it ends inside a container's log"
        );
        line_count += usize::from(line.ends_with(b"\n"));
    }
    Ok(line_count)
}
